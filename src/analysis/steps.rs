//! How long each step took and on what, and how much the steps differ.

use std::collections::BTreeMap;

use super::breakdown::{self, Part, Parts};
use crate::model::pace::Pace;
use crate::model::{HostId, Picos, RowTarget, Run, Scope, Span, Step, StepSpan, Table, Total};

struct Row {
    number: i64,
    span: StepSpan,
    parts: Parts,
}

/// One row for each step, on one host: see `Scope::steps_of`.
pub async fn table<'run>(run: &'run Run, scope: &Scope) -> Table<'run> {
    let row = |(step, span): (&Step, _)| Row { number: step.number, span, parts: Parts::default() };
    let mut rows: Vec<Row> = scope.steps_of(run).into_iter().map(row).collect();
    let mut by_host: BTreeMap<HostId, Vec<&mut Row>> = BTreeMap::new();
    rows.iter_mut().for_each(|row| by_host.entry(row.span.host).or_default().push(row));
    let mut pace = Pace::default();
    for (host, rows) in by_host {
        let spans: Vec<Span> = rows.iter().map(|row| row.span.whole).collect();
        for (row, parts) in rows.into_iter().zip(breakdown::parts(run, host, &spans, &mut pace).await) {
            row.parts = parts;
        }
    }

    let duration_help = "From when the device was free for it until its last work ended.";
    let mut table = Table::of(rows)
        .number(("step", "Step", "Its number in the capture or, if steps are inferred, from 1."), |row| {
            row.number
        })
        .time(("start_us", "Start", "From the start of the run."), |row| row.span.whole.start)
        .time(("duration_us", "Duration", duration_help), |row| row.span.whole.length());
    for part in Part::ALL {
        table = table.time(part.naming(), move |row| row.parts[part as usize]);
    }
    table
        .time(("marked_us", "Marked", "The length of the step's marker alone."), |row| {
            row.span.marked.length()
        })
        .text(("host", "Host", "The first host in scope, or the slowest if it took over 5% longer."), |row| {
            run.hosts[row.span.host as usize].name.as_str()
        })
        .leading_to(|row| RowTarget::Step(row.number))
        .build()
}

/// One row, which describes the step times.
pub fn spread<'run>(run: &Run, scope: &Scope) -> Table<'run> {
    let mut times: Vec<Picos> = scope.steps_of(run).iter().map(|(_, span)| span.whole.length()).collect();
    times.sort_unstable();
    let median = |times: &Vec<Picos>| {
        let (low, high) = (times.get(times.len().checked_sub(1)? / 2)?, times.get(times.len() / 2)?);
        Some((Total::from(*low) + Total::from(*high)) / 2)
    };
    Table::of(vec![times])
        .count(("steps", "Steps", "How many steps overlap the scope."), |times| times.len() as u64)
        .maybe_time(("mean_us", "Mean", "The mean step time."), |times| mean(times))
        .maybe_time(("deviation_us", "Deviation", "The sample standard deviation."), |times| deviation(times))
        .maybe_time(("median_us", "Median", "Half of the steps are shorter."), median)
        .maybe_time(("least_us", "Least", "The shortest step."), |times| {
            times.first().map(|&time| time.into())
        })
        .maybe_time(("most_us", "Most", "The longest step."), |times| times.last().map(|&time| time.into()))
        .build()
}

/// One row for each part of a step, from the table of steps.
pub fn parts<'run>(steps: &Table) -> Table<'run> {
    let times =
        |part: Part| (part, steps.times(part.naming().0).map(|time| time as Picos).collect::<Vec<_>>());
    let all: Total = steps.times("duration_us").sum();
    Table::of(Part::ALL.map(times).into())
        .text(("part", "Part", "Each moment of a step counts to one part."), |(part, _)| part.naming().1)
        .maybe_time(("mean_us", "Mean", "Its mean time in a step."), |(_, times)| mean(times))
        .maybe_time(("deviation_us", "Deviation", "The sample standard deviation."), |(_, times)| {
            deviation(times)
        })
        .share(("share_percent", "Share", "Its share of the steps' time."), move |(_, times)| {
            Some((sum(times), all))
        })
        .build()
}

fn sum(times: &[Picos]) -> Total {
    times.iter().map(|&time| Total::from(time)).sum()
}

fn mean(times: &[Picos]) -> Option<Total> {
    sum(times).checked_div(times.len() as Total)
}

fn deviation(times: &[Picos]) -> Option<Total> {
    let mean = mean(times).filter(|_| times.len() > 1)? as f64;
    let squares: f64 = times.iter().map(|&time| (time as f64 - mean).powi(2)).sum();
    Some((squares / (times.len() - 1) as f64).sqrt() as Total)
}
