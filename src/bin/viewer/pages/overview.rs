//! The first screen: how long a step takes, and where that time goes.

use std::ops::RangeInclusive;

use leptos::prelude::*;
use stepscope::analysis::Part;
use stepscope::model::{Cell, Code, Level, Scope, Span, StepBasis, units};
use stepscope::query::{GetRows, TableName, TablePage, TableView};

use super::ops::no_ops;
use crate::open_run::OpenRun;
use crate::route::{Link, Page};
use crate::shell::Recipes;
use crate::theme;
use crate::widgets::Swatch;
use crate::widgets::chart::{BarChart, Bars, Series};
use crate::widgets::table::DataTable;

type Answer = ReadSignal<Option<TablePage>>;

#[component]
pub fn Overview() -> impl IntoView {
    let run: OpenRun = expect_context();
    let (has_steps, has_device) = run.info.with_value(|info| (info.steps > 0, info.has_device));
    let (parts, devices) = (run.whole_table(TableName::StepParts), run.whole_table(TableName::Devices));
    let op_columns: &[&str] = match has_device {
        true => &["name", "type", "calls", "device_self_us", "device_percent"],
        false => &["name", "type", "calls", "self_us", "host_percent"],
    };
    let has_many_devices =
        Memo::new(move |_| devices.read().as_ref().is_some_and(|devices| devices.rows.len() > 1));
    view! {
        <div class="page scrolls">
            <Problems />
            <Figures parts devices />
            {has_steps.then(|| view! { <div class="split"><StepChart /><Parts parts /></div> })}
            <div class="split">
                <DataTable name=TableName::Ops title="Top ops" only=op_columns most_rows=10 when_empty=no_ops />
                <Environment />
            </div>
            <Show when=move || has_many_devices.get()>
                <DataTable name=TableName::Devices title="Devices" most_rows=8 when_empty=|| () />
            </Show>
            <Show when=move || has_steps>
                <DataTable name=TableName::Steps title="Steps" most_rows=12 when_empty=|| "No step overlaps this scope." />
            </Show>
            {(!has_steps).then(|| view! { <NoSteps /> })}
        </div>
    }
}

#[component]
fn NoSteps() -> impl IntoView {
    view! {
        <section class="card">
            <header><h2>"To see the time of each step"</h2></header>
            <p class="empty">"This capture marks no steps, and nothing in it repeats. Record like this:"</p>
            <Recipes />
        </section>
    }
}

/// The gravest thing that Health says, since it bears on every figure below.
#[component]
fn Problems() -> impl IntoView {
    let note = expect_context::<OpenRun>().info.read_value().health.first().cloned()?;
    (note.code.level() > Level::Info).then(|| {
        view! {
            <p class=format!("problem {}", note.code.level().name())>
                {note.meaning()} " " <Link to=|route| route.on(Page::Health)>"See Health"</Link>
            </p>
        }
    })
}

#[component]
fn Figures(parts: Answer, devices: Answer) -> impl IntoView {
    let run: OpenRun = expect_context();
    let spread = run.whole_table(TableName::StepSpread);
    let info = run.info;
    let stat = move |key| spread.read().as_ref().map_or(Cell::Absent, |spread| spread.cell(0, key).clone());
    let step_time = move || match (stat("steps"), &info.read_value().step_basis) {
        (Cell::Count(count @ 1..), basis) => {
            let noun = if matches!(basis, StepBasis::Inferred(_)) { "inferred step" } else { "step" };
            (stat("mean_us").to_string(), format!("mean of {}", units::counted(count as usize, noun)))
        }
        _ => ("–".into(), "no step in scope".into()),
    };
    let deviation = move || match stat("deviation_us") {
        Cell::Absent => ("–".into(), "needs two steps".into()),
        deviation => (
            format!("± {deviation}"),
            format!("{} to {}, median {}", stat("least_us"), stat("most_us"), stat("median_us")),
        ),
    };
    let busy = move || {
        let devices = devices.get().unwrap_or_default();
        let shares: Vec<f64> =
            (0..devices.rows.len()).filter_map(|row| devices.cell(row, "busy_percent").as_f64()).collect();
        let mean = Cell::Percent(shares.iter().sum::<f64>() / shares.len() as f64).to_string();
        match shares.len() {
            0 if info.read_value().health.iter().any(|note| note.code == Code::MissingKernels) => {
                ("–".into(), "GPU data is missing".into())
            }
            0 => ("–".into(), "no device activity was recorded".into()),
            1 if devices.rows.len() == 1 => {
                (mean, format!("of {} on {}", devices.cell(0, "span_us"), devices.cell(0, "device")))
            }
            count => (mean, format!("mean of {}", units::counted(count, "device"))),
        }
    };
    let largest = move || {
        let parts = parts.get().unwrap_or_default();
        let shares =
            (0..parts.rows.len()).filter_map(|row| Some((row, parts.cell(row, "share_percent").as_f64()?)));
        shares.max_by(|a, b| a.1.total_cmp(&b.1)).map_or(
            ("–".into(), "no step in scope".into()),
            |(row, _)| {
                (
                    parts.cell(row, "part").to_string(),
                    format!("{} of the step time", parts.cell(row, "share_percent")),
                )
            },
        )
    };
    let length = move || {
        (
            units::duration(run.recorded_length()),
            format!("of a run with {}", units::counted(info.read_value().slices as usize, "slice")),
        )
    };
    let figure = |id: &'static str, title: &'static str, words: Signal<(String, String)>| {
        view! { <div class="card" id=id><h2>{title}</h2><b>{move || words.get().0}</b><small>{move || words.get().1}</small></div> }
    };
    let has_steps = info.read_value().steps > 0;
    view! {
        <section class="figures">
            {has_steps.then(|| figure("step-time", "Step time", Signal::derive(step_time)))}
            {has_steps.then(|| figure("spread", "Spread", Signal::derive(deviation)))}
            {has_steps.then(|| figure("largest-part", "Most time goes to", Signal::derive(largest)))}
            {(!has_steps).then(|| figure("length", "Length", Signal::derive(length)))}
            {(!has_steps).then(|| figure("step-time", "Step time", Signal::stored(("–".into(), "no steps were recorded; see below".into()))))}
            {figure("device-busy", "Device busy", Signal::derive(busy))}
        </section>
    }
}

/// Shows every step, so that the scope can be seen among them and widened again.
#[component]
fn StepChart() -> impl IntoView {
    let run: OpenRun = expect_context();
    let all_steps =
        move || TableView::new(TableName::Steps, Scope { hosts: run.hosts.get(), ..Scope::default() });
    let steps = run.live(move || GetRows { view: all_steps(), rows: 0..u32::MAX });
    let bars = Memo::new(move |_| {
        steps.read().as_ref().map(|steps| step_bars(steps, &run.scope.read())).unwrap_or_default()
    });
    let select = move |chosen: RangeInclusive<usize>| {
        let numbers = &bars.read_untracked().numbers;
        if let (Some(&first), Some(&last)) = (numbers.get(*chosen.start()), numbers.get(*chosen.end())) {
            run.router.go(|route| route.scope_to_steps(first, last));
        }
    };
    view! { <BarChart id="step-chart" title="Time of each step" bars on_select=select /> }
}

fn step_bars(steps: &TablePage, scope: &Scope) -> Bars {
    let column = |key| (0..steps.rows.len()).map(move |row| steps.cell(row, key).as_f64().unwrap_or(0.0));
    let numbers: Vec<i64> = column("step").map(|number| number as i64).collect();
    let spans = column("start_us")
        .zip(column("duration_us"))
        .map(|(start, length)| Span::new(start as i64, (start + length) as i64));
    let is_chosen = |(number, span): (&i64, Span)| {
        scope.steps.is_none_or(|steps| steps.contains(*number))
            && scope.range.is_none_or(|range| span.clip(range).is_some())
    };
    let series = |part: Part| Series {
        name: part.naming().1,
        colour: theme::of_part(part),
        values: column(part.naming().0).collect(),
    };
    Bars {
        x_title: "Step",
        y_title: "Time",
        is_chosen: numbers.iter().zip(spans).map(is_chosen).collect(),
        numbers,
        series: Part::ALL
            .map(series)
            .into_iter()
            .filter(|series| series.values.iter().any(|value| *value > 0.0))
            .collect(),
    }
}

#[component]
fn Parts(parts: Answer) -> impl IntoView {
    let rows = move || {
        let parts = parts.get().unwrap_or_default();
        let share = |row: usize| parts.cell(row, "share_percent").as_f64().unwrap_or(0.0);
        let mut rows: Vec<(usize, Part)> =
            Part::ALL.into_iter().enumerate().filter(|(row, _)| share(*row) > 0.0).collect();
        rows.sort_by(|a, b| share(b.0).total_cmp(&share(a.0)));
        let row_view = |(row, part): (usize, Part)| {
            let ((_, title, help), colour) = (part.naming(), theme::of_part(part));
            view! {
                <li title=help>
                    <span><Swatch colour />{title}</span>
                    <span>{parts.cell(row, "mean_us").to_string()}</span>
                    <b>{parts.cell(row, "share_percent").to_string()}</b>
                    <span class="meter"><i style:width=format!("{}%", share(row)) style:background=colour.css()></i></span>
                </li>
            }
        };
        rows.into_iter().map(row_view).collect_view()
    };
    let run: OpenRun = expect_context();
    let is_of_many = move || run.info.read_value().hosts.len() > 1 && run.hosts.read().is_empty();
    view! {
        <section class="card">
            <header><h2>"The mean step"</h2></header>
            <ul class="parts">{rows}</ul>
            <p class="empty" hidden=move || !is_of_many()>
                <small>"Each step is that of the first host, or of a clearly slower one. Pick a host to see its own."</small>
            </p>
        </section>
    }
}

#[component]
fn Environment() -> impl IntoView {
    let run: OpenRun = expect_context();
    let facts = run.live(|| GetRows {
        view: TableView::new(TableName::Environment, Scope::default()),
        rows: 0..u32::MAX,
    });
    let rows = move || {
        let facts = facts.get().unwrap_or_default();
        let fact = |row| view! { <dt>{facts.cell(row, "name").to_string()}</dt><dd>{facts.cell(row, "value").to_string()}</dd> };
        (0..facts.rows.len()).map(fact).collect_view()
    };
    let inferred = match &run.info.read_value().step_basis {
        StepBasis::Inferred(what) => Some(format!("Inferred: each is one {what}")),
        _ => None,
    };
    view! {
        <section class="card" id="environment">
            <header><h2>"Environment"</h2></header>
            <dl class="facts">{rows} {inferred.map(|words| view! { <dt>"Steps"</dt><dd>{words}</dd> })}</dl>
        </section>
    }
}
