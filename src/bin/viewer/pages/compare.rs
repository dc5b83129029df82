//! The Compare page: the open run in its scope, against another run or other steps.

use std::rc::Rc;

use leptos::prelude::*;
use stepscope::diagnosis::compare::{Comparison, Fate, Verdict, signed};
use stepscope::diagnosis::digest::Digest;
use stepscope::diagnosis::{Finding, Severity};
use stepscope::model::{LogClock, Scope, units};
use stepscope::query::{Compare, GetDigest, TableName};

use super::parts::{prose, table};
use crate::compared::Compared;
use crate::intake;
use crate::open_run::OpenRun;
use crate::session::{Session, Shelf};
use crate::site::Site;
use crate::widgets::figure;
use crate::widgets::tabs::{self, Tab};

const TABS: [Tab; 3] = [
    (TableName::ChangedOps, "Ops"),
    (TableName::ChangedKernels, "Kernels"),
    (TableName::ChangedLayers, "Layers"),
];
const HOW: &str = "Open another run to see what a change did to the step time, and why.\n\
    Or compare two parts of this run: set the scope to one range of steps, and type the other above, such as `20-29`.";
const NOTHING: &str = "One of the two sides has no steps or events in its scope.";
/// The other run's worker is asked nothing else.
const OTHERS_CHANNEL: u32 = 0;

pub fn page() -> AnyView {
    let (run, compared): (OpenRun, Compared) = (expect_context(), expect_context());
    let (against, is_swapped) =
        (run.router.part(|route| route.against), run.router.part(|route| route.is_swapped));
    let clock = run.router.part(|route| route.options.clock);
    let own = run.live(move || GetDigest { scope: run.scope.get(), clock: clock.get() });
    let (other, channel) = (RwSignal::new(None::<Box<Digest>>), run.channel());
    Effect::new(move || {
        let (scope, answered) = (Scope { steps: against.get(), ..Scope::default() }, move |digest| {
            _ = other.try_set(Some(digest))
        });
        channel.cancel();
        other.set(None);
        match compared.loaded.get() {
            Some(loaded) => {
                loaded.client.ask(OTHERS_CHANNEL, GetDigest { scope, clock: LogClock::default() }, answered)
            }
            None if scope.steps.is_none() => {}
            None => channel.ask(
                GetDigest { scope: Scope { hosts: run.hosts.get(), ..scope }, clock: clock.get() },
                answered,
            ),
        }
    });
    let (comparison, channel) = (RwSignal::new(None::<Comparison>), run.channel());
    Effect::new(move || match own.get().zip(other.get()) {
        Some((own, other)) => {
            let sides = Box::new(if is_swapped.get() { [*other, *own] } else { [*own, *other] });
            channel.ask(Compare { sides }, move |answer| comparison.set(Some(answer)));
        }
        None => {
            channel.cancel();
            comparison.set(None);
        }
    });
    let outcome = move || match comparison.get() {
        Some(comparison) if comparison.step_times.contains(&0) => hint(NOTHING),
        Some(comparison) => untrack(|| result(comparison, is_swapped.get())),
        None if compared.is_loading.get() || compared.loaded.read().is_some() || against.get().is_some() => {
            hint("Working…")
        }
        None => hint(HOW),
    };
    let title = move |is_other: bool| move || if is_other == is_swapped.get() { "Before" } else { "After" };
    view! {
        <div class="page scrolls">
            <div class="sides" class:swapped=is_swapped>
                <section class="card" id="own-side">
                    <h2>{title(false)}</h2>
                    <p class="path">{run.info.read_value().name.clone()}</p>
                    <small>{move || described(own.get())} " in the scope"</small>
                </section>
                <button id="swap" title="Swap before and after" aria-label="Swap before and after"
                    on:click=move |_| run.router.go(|route| route.is_swapped = !route.is_swapped)>"⇄"</button>
                <section class="card" id="other-side">
                    <h2>{title(true)}</h2>
                    {choices()}
                    <small>{move || other.get().map(|other| described(Some(other)))}</small>
                </section>
            </div>
            {outcome}
        </div>
    }
    .into_any()
}

fn hint(text: &'static str) -> AnyView {
    view! { <section class="card"><header><h2>"Compare"</h2></header><div class="empty">{prose(text)}</div></section> }.into_any()
}

fn described(digest: Option<Box<Digest>>) -> String {
    digest.map_or("Working…".into(), |digest| {
        format!("{} after warm-up", units::counted(digest.steps as usize, "step"))
    })
}

/// Which run, and which of its steps.
fn choices() -> AnyView {
    let (run, compared, session): (OpenRun, Compared, Session) =
        (expect_context(), expect_context(), expect_context());
    let runs = move || -> Vec<(Rc<Shelf>, usize)> {
        let (own, other) = (session.loaded.get_untracked(), compared.loaded.get());
        let other =
            other.filter(|other| own.as_ref().is_none_or(|own| !Rc::ptr_eq(&own.shelf, &other.shelf)));
        let own = own.filter(|own| own.shelf.catalogue.runs.len() > 1);
        let shelves = own.into_iter().chain(other).map(|loaded| loaded.shelf);
        shelves
            .flat_map(|shelf| (0..shelf.catalogue.runs.len()).map(move |index| (Rc::clone(&shelf), index)))
            .collect()
    };
    let site: Site = expect_context();
    let not_downloaded = move || {
        let open = [session.loaded.get_untracked(), compared.loaded.get()]
            .map(|loaded| loaded?.shelf.chosen.listed_run.clone());
        site.names().into_iter().filter(move |name| !open.iter().flatten().any(|open| open == name))
    };
    let options = move || {
        let option = |(shelf, index): (Rc<Shelf>, usize)| {
            let is_chosen = compared
                .loaded
                .read()
                .as_ref()
                .is_some_and(|other| Rc::ptr_eq(&other.shelf, &shelf) && other.index == index);
            (shelf.catalogue.runs[index].name.clone(), is_chosen)
        };
        let this = (
            if compared.is_loading.get() { "Reading…" } else { "This run" }.to_owned(),
            compared.loaded.read().is_none(),
        );
        let all = std::iter::once(this)
            .chain(runs().into_iter().map(option))
            .chain(not_downloaded().map(|name| (name, false)));
        all.map(|(name, is_chosen)| view! { <option prop:selected=is_chosen>{name}</option> }).collect_view()
    };
    let choose = move |event| {
        let place =
            (event_target::<web_sys::HtmlSelectElement>(&event).selected_index() as usize).checked_sub(1);
        let (Some(place), runs) = (place, untrack(runs)) else { return compared.close() };
        match runs.get(place) {
            Some((shelf, index)) => compared.switch(Rc::clone(shelf), *index),
            None => {
                let remote = untrack(not_downloaded).nth(place - runs.len()).and_then(|name| site.run(&name));
                remote.map_or((), |remote| compared.download(remote))
            }
        }
    };
    let steps = run.router.part(|route| route.against.map(|steps| steps.to_string()).unwrap_or_default());
    let type_steps =
        move |event| run.router.go(|route| route.against = event_target_value(&event).parse().ok());
    view! {
        <div class="choices">
            <select id="compare-run" aria-label="The other run" on:change=choose>{options}</select>
            <input id="compare-steps" placeholder="Steps: 20-29" aria-label="The other side's steps" prop:value=steps on:change=type_steps />
            <button on:click=|_| intake::click("compare-files")>"Open files"</button>
            <button on:click=|_| intake::click("compare-folder")>"Open folder"</button>
            <button hidden=move || !compared.is_loading.get() on:click=move |_| compared.cancel()>"Cancel"</button>
            {intake::pickers("compare-files", "compare-folder", Callback::new(move |chosen| compared.open(chosen)))}
        </div>
    }
    .into_any()
}

fn result(comparison: Comparison, is_swapped: bool) -> AnyView {
    let Comparison { step_times, noise, verdict, are_related, .. } = comparison;
    let (level, words) = match verdict {
        _ if !are_related => ("warning", "between unrelated runs"),
        Verdict::Slower => ("error", "slower"),
        Verdict::Faster => ("info", "faster"),
        Verdict::WithinNoise => ("plain", "within the noise"),
        Verdict::Unknown => ("warning", "of unknown weight"),
    };
    let fixed =
        |id, title, value: String, detail: String| figure(id, title, move || (value.clone(), detail.clone()));
    let percent = format!("{:+.1}%", comparison.percent().unwrap_or(0.0));
    let noise = noise.map_or("–".into(), |noise| format!("± {}", units::duration(noise)));
    let row = |(fate, finding): &(Fate, Finding)| {
        let level = match fate {
            _ if finding.severity == Severity::Note => "plain",
            Fate::Fixed => "info",
            Fate::New => "error",
            Fate::Remains => "warning",
        };
        super::findings::row(finding, Some((level, fate.name())), false, (*fate == Fate::Fixed) != is_swapped)
    };
    let findings = (!comparison.findings.is_empty()).then(|| {
        view! { <section class="card findings" id="fates"><header><h2>"Findings"</h2></header>{comparison.findings.iter().map(row).collect_view()}</section> }
    });
    let (tabs, chosen) = tabs::tables(&TABS);
    view! {
        <p id="verdict" class=format!("problem {level}")>{comparison.summary.clone()}</p>
        <section class="figures">
            {fixed("before", "Before", units::duration(step_times[0]), "the mean step".into())}
            {fixed("after", "After", units::duration(step_times[1]), "the mean step".into())}
            {fixed("change", "Change", percent, format!("{}, {words}", signed(comparison.change())))}
            {fixed("noise", "Noise", noise, "the 95% interval".into())}
        </section>
        {findings}
        {table(TableName::ChangedParts, "Parts of the step", 9, "Neither side has steps.")}
        <div class="choices">{tabs}</div>
        {move || table(chosen.get().0, chosen.get().1, 12, "Neither side recorded any.")}
    }
    .into_any()
}
