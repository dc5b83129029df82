//! Time by GPU kernel, over all devices.

use std::cmp::Reverse;

use crate::model::pace::Pace;
use crate::model::{Map, Picos, RowTarget, Run, Scope, Span, Table, TextId, Total};

struct Sums {
    calls: u64,
    total: Total,
    least: Picos,
    most: Picos,
}

pub async fn table<'run>(run: &'run Run, scope: &Scope) -> Table<'run> {
    let (mut kernels, mut pace) = (Map::<TextId, Sums>::default(), Pace::default());
    for track in scope.by_track(run).into_iter().filter(|track| track.is_device) {
        let add = |slice, span: Span| {
            let (label, whole) = (run.label(slice), run.slices.duration[slice]);
            if label.role.is_kernel() {
                let sums = kernels.entry(label.name).or_insert(Sums {
                    calls: 0,
                    total: 0,
                    least: whole,
                    most: whole,
                });
                (sums.calls, sums.total) = (sums.calls + 1, sums.total + Total::from(span.length()));
                (sums.least, sums.most) = (sums.least.min(whole), sums.most.max(whole));
            }
        };
        track.visit(&mut pace, add).await;
    }
    let mut rows: Vec<(&str, Sums)> =
        kernels.into_iter().map(|(name, sums)| (&run.labels[name], sums)).collect();
    rows.sort_unstable_by_key(|(name, sums)| (Reverse(sums.total), *name));
    let all: Total = rows.iter().map(|(_, sums)| sums.total).sum();
    Table::of(rows)
        .text(("name", "Kernel", "As the capture has it."), |(name, _)| *name)
        .count(("calls", "Calls", "How often it ran."), |(_, sums)| sums.calls)
        .time(("total_us", "Total", "Its time, summed over streams and devices."), |(_, sums)| sums.total)
        .time(("mean_us", "Mean", "The total divided by the calls."), |(_, sums)| {
            sums.total / Total::from(sums.calls)
        })
        .time(("least_us", "Least", "Its shortest call."), |(_, sums)| sums.least)
        .time(("most_us", "Most", "Its longest call."), |(_, sums)| sums.most)
        .share(("total_percent", "Share", "Its share of all kernel time."), move |(_, sums)| {
            Some((sums.total, all))
        })
        .leading_to(|(name, _)| RowTarget::Name((*name).into()))
        .build()
}
