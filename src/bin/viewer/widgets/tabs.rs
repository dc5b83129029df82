//! Choices within a page. They are links, so the address keeps them and Back undoes them.

use leptos::prelude::*;
use stepscope::analysis::Side;
use stepscope::query::TableName;

use crate::open_run::OpenRun;
use crate::route::{Link, Route, Router};

/// A table, and the title of its tab. The first of a page's is shown by default.
pub type Tab = (TableName, &'static str);

fn tab(
    title: &'static str,
    is_current: Signal<bool>,
    change: Box<dyn Fn(&mut Route) + Send + Sync>,
) -> AnyView {
    let to = move |route: &Route| {
        let mut route = route.clone();
        change(&mut route);
        route
    };
    view! { <Link to attr:aria-current=move || is_current.get().then_some("true")>{title}</Link> }.into_any()
}

fn group(label: &'static str, tabs: Vec<AnyView>) -> AnyView {
    view! { <div class="tabs" role="group" aria-label=label>{tabs}</div> }.into_any()
}

/// The tabs, and which is chosen.
pub fn tables(tabs: &'static [Tab]) -> (AnyView, Memo<Tab>) {
    let router: Router = expect_context();
    let chosen = router.part(|route| {
        *tabs.iter().find(|(name, _)| Some(name.name()) == route.table.as_deref()).unwrap_or(&tabs[0])
    });
    let link = |&(name, title): &Tab| {
        let choose = move |route: &mut Route| route.table = (name != tabs[0].0).then(|| name.name().into());
        tab(title, Signal::derive(move || chosen.get().0 == name), Box::new(choose))
    };
    (group("Table", tabs.iter().map(link).collect()), chosen)
}

/// Nothing for a run with no device.
pub fn sides(choices: &[(Option<Side>, &'static str)]) -> Option<AnyView> {
    let run: OpenRun = expect_context();
    let link = |&(side, title): &(Option<Side>, _)| {
        tab(
            title,
            Signal::derive(move || run.options.read().side == side),
            Box::new(move |route| route.options.side = side),
        )
    };
    run.info.read_value().has_device.then(|| group("Side", choices.iter().map(link).collect()))
}

pub fn idle() -> AnyView {
    let run: OpenRun = expect_context();
    let link = |(with_idle, title)| {
        tab(
            title,
            Signal::derive(move || run.options.read().with_idle == with_idle),
            Box::new(move |route| route.options.with_idle = with_idle),
        )
    };
    group("Idle time", [(false, "Without idle"), (true, "With idle")].map(link).into())
}
