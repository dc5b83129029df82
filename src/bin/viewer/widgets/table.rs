//! Any table, of any length: only the rows in view are asked for and drawn.

use leptos::html::Div;
use leptos::prelude::*;
use stepscope::export::Format;
use stepscope::model::{Cell, Heading, RowTarget, Scope, Unit, units};
use stepscope::query::{ExportTable, GetRows, Sort, TableName, TablePage, TableRow, TableView};

use crate::browser;
use crate::open_run::OpenRun;
use crate::route::{Link, Page, Route};

/// As in the style sheet.
const ROW_HEIGHT: f64 = 28.0;
/// Rows are fetched in blocks, so that most scrolling asks for nothing.
const BLOCK: u32 = 64;
const NUMBER_WIDTH: usize = 84;
const TEXT_WIDTH: usize = 110;
const LEAST_NAME_WIDTH: usize = 180;

#[component]
pub fn DataTable(
    name: TableName,
    #[prop(into)] title: String,
    /// Shown in place of a table with no rows.
    #[prop(into)]
    when_empty: ViewFn,
    /// The run's scope, unless given.
    #[prop(optional, into)]
    scope: Option<Signal<Scope>>,
    /// The keys of the columns to show; all by default. Exports always have all.
    #[prop(optional)]
    only: &'static [&'static str],
    /// The most rows to show at once. By default the table fills its box.
    #[prop(optional)]
    most_rows: Option<u32>,
    /// Keeps the filter in the address.
    #[prop(optional)]
    is_routed: bool,
) -> impl IntoView {
    let run: OpenRun = expect_context();
    let scope = scope.unwrap_or(run.scope.into());
    let (own_filter, sort) = (RwSignal::new(String::new()), RwSignal::new(None::<Sort>));
    let filter =
        run.router.part(move |route| if is_routed { route.filter.clone() } else { own_filter.get() });
    let set_filter = move |text: String| {
        if is_routed { run.router.replace(|route| route.filter = text) } else { own_filter.set(text) }
    };
    let view =
        Memo::new(move |_| TableView { name, scope: scope.get(), filter: filter.get(), sort: sort.get() });

    let scroller = NodeRef::<Div>::new();
    let (size, first) = (browser::size_of(scroller), RwSignal::new(0u32));
    let in_view = Memo::new(move |_| (size.get().height / ROW_HEIGHT).ceil() as u32);
    let wanted = Memo::new(move |_| {
        let start = first.get() / BLOCK * BLOCK;
        start.saturating_sub(BLOCK)..start + 2 * BLOCK + in_view.get() / BLOCK * BLOCK
    });
    let page = run.live(move || GetRows { view: view.get(), rows: wanted.get() });
    let counts = Memo::new(move |_| page.read().as_ref().map(|page| (page.matching, page.unfiltered)));
    let matching = move || counts.get().map_or(0, |(matching, _)| matching);
    let columns =
        Memo::new(move |_| page.read().as_ref().map(|page| shown_columns(page, only)).unwrap_or_default());
    Effect::new(move || {
        view.track();
        scroller.get_untracked().inspect(|scroller| scroller.set_scroll_top(0));
    });
    // One row more than there are, so that the last can be scrolled wholly into view.
    let fits = move || most_rows.is_some_and(|most| matching() <= most);
    let extent = move || {
        browser::scroll_extent(
            f64::from(matching() + if fits() { 1 } else { 2 }) * ROW_HEIGHT,
            size.get().height,
        )
    };
    let on_scroll = move |event| {
        let scrolled = f64::from(event_target::<web_sys::Element>(&event).scroll_top());
        first.set((scrolled * extent().1 / ROW_HEIGHT).round() as u32);
    };

    let export = run.channel();
    let save = move |format, ending| {
        let file = format!("{}.{ending}", name.name());
        export.ask(ExportTable { view: view.get_untracked(), format }, move |bytes| {
            browser::save_bytes(&file, &bytes)
        });
    };
    let tally = move || match counts.get() {
        Some((matching, all)) if matching < all => {
            format!("{} of {}", units::count(matching), units::count(all))
        }
        Some((_, all)) => units::counted(all as usize, "row"),
        None => "Working…".into(),
    };
    let rows = move || {
        let (page, columns) = (page.read(), columns.read());
        let page = page.as_ref()?;
        let rows = page
            .rows
            .iter()
            .skip(first.get().saturating_sub(page.first) as usize)
            .take(in_view.get().max(1) as usize);
        Some(rows.map(|row| row_view(row, &columns)).collect_view())
    };
    let least_width = move || {
        let widths: usize = columns.read().iter().skip(1).map(|(_, heading)| width_of(heading)).sum();
        format!(
            "{}px",
            widths
                + if columns.read().first().is_some_and(|(_, first)| first.unit == Unit::Text) {
                    LEAST_NAME_WIDTH
                } else {
                    NUMBER_WIDTH
                }
        )
    };
    let is_empty = move || counts.get().is_some_and(|(_, all)| all == 0);
    let most_height =
        most_rows.map_or(String::new(), |most| format!("{}px", f64::from(most + 1) * ROW_HEIGHT + 16.0));
    view! {
        <section class="table card" class:fills=most_rows.is_none() data-table=name.name()>
            <header>
                <h2>{title.clone()}</h2>
                <span class="tally">{tally}</span>
                <input type="search" placeholder="Filter" aria-label=format!("Filter {title}") prop:value=filter
                    on:input=move |event| set_filter(event_target_value(&event)) />
                <button title="Save all rows as CSV" on:click=move |_| save(Format::Csv, "csv")>"CSV"</button>
                <button title="Save all rows as JSON" on:click=move |_| save(Format::Json, "json")>"JSON"</button>
            </header>
            <div class="scroller" node_ref=scroller tabindex="0" hidden=is_empty style:max-height=most_height on:scroll=on_scroll>
                <div style:height=move || format!("{}px", extent().0) style:min-width=least_width>
                    <table aria-label=title aria-rowcount=matching>
                        <thead><tr>{move || columns.get().into_iter().map(|column| heading_view(column, sort)).collect_view()}</tr></thead>
                        <tbody>{rows}</tbody>
                    </table>
                </div>
            </div>
            {move || is_empty().then(|| view! { <div class="empty">{when_empty.run()}</div> })}
        </section>
    }
}

fn shown_columns(page: &TablePage, only: &[&str]) -> Vec<(usize, Heading)> {
    let columns = page.telling.iter().map(|&column| (column, page.headings[column].clone()));
    columns.filter(|(_, heading)| only.is_empty() || only.contains(&heading.key.as_str())).collect()
}

fn width_of(heading: &Heading) -> usize {
    match heading.unit {
        Unit::Text if heading.key == "side" => 70,
        Unit::Text => TEXT_WIDTH,
        Unit::Percent => TEXT_WIDTH,
        _ => NUMBER_WIDTH.max(heading.title.len() * 7 + 26),
    }
}

fn heading_view((column, heading): (usize, Heading), sort: RwSignal<Option<Sort>>) -> impl IntoView {
    let (is_text, key) = (heading.unit == Unit::Text, StoredValue::new(heading.key.clone()));
    let direction =
        move || sort.get().filter(|sort| sort.key == *key.read_value()).map(|sort| sort.is_descending);
    // Numbers start with the largest, and a third click restores the table's own order.
    let cycle = move |_| {
        let next = direction()
            .map_or(Some(!is_text), |is_descending| (is_descending != is_text).then_some(!is_descending));
        sort.set(next.map(|is_descending| Sort { key: key.get_value(), is_descending }));
    };
    let width = if column == 0 && is_text { "auto".into() } else { format!("{}px", width_of(&heading)) };
    view! {
        <th scope="col" class:number=!is_text style:width=width title=heading.help
            aria-sort=move || direction().map(|is_descending| if is_descending { "descending" } else { "ascending" })>
            <button on:click=cycle>{heading.title}</button>
        </th>
    }
}

fn row_view(row: &TableRow, columns: &[(usize, Heading)]) -> impl IntoView + use<> {
    let cell_view = |(column, heading): &(usize, Heading)| {
        let cell = &row.cells[*column];
        let text = cell.to_string();
        let exact = match cell {
            Cell::Time(time) => format!("{} µs", units::exact_micros(*time)),
            Cell::Absent => "The capture does not tell".into(),
            _ => text.clone(),
        };
        let content = match (cell, row.target.clone().filter(|_| *column == 0)) {
            (_, Some(target)) => {
                view! { <Link to=move |route| on_timeline(route, &target)>{text}</Link> }.into_any()
            }
            (Cell::Percent(percent), _) => {
                view! { <span class="meter"><i style:width=format!("{percent:.1}%")></i></span> {text} }
                    .into_any()
            }
            _ => text.into_any(),
        };
        view! { <td class:number=heading.unit != Unit::Text title=exact>{content}</td> }
    };
    view! { <tr>{columns.iter().map(cell_view).collect_view()}</tr> }
}

fn on_timeline(route: &Route, target: &RowTarget) -> Route {
    let mut route = Route { event: None, ..route.on(Page::Timeline) };
    match target {
        RowTarget::Name(name) => (route.find, route.is_exact) = (name.clone(), true),
        RowTarget::Step(number) => route.scope_to_steps(*number, *number),
    }
    route
}
