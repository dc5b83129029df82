//! Time by slice name, for an area of the timeline.

use std::cmp::Reverse;

use super::self_time::{Call, CallStack};
use crate::model::pace::Pace;
use crate::model::{Arrange, Map, Role, RowTarget, Run, Scope, Table, TextId, Total};

#[derive(Default)]
struct Sums {
    calls: u64,
    total: Total,
    own: Total,
}

pub async fn table<'run>(run: &'run Run, scope: &Scope) -> Table<'run> {
    let (mut names, mut pace) = (Map::<(TextId, Role), Sums>::default(), Pace::default());
    let mut add = |call: Call<(TextId, Role)>| {
        let sums = names.entry(call.key).or_default();
        (sums.calls, sums.total, sums.own) =
            (sums.calls + 1, sums.total + Total::from(call.total), sums.own + Total::from(call.own));
    };
    for track in scope.by_track(run) {
        let mut stack = CallStack::new(&run.slices);
        let enter = |slice, span| {
            let label = run.label(slice);
            if !matches!(label.role, Role::Mirror | Role::Instant) {
                stack.enter(slice, span, (label.name, label.role), &mut add);
            }
        };
        track.visit(&mut pace, enter).await;
        stack.finish(&mut add);
    }
    let mut rows: Vec<(&str, Role, Sums)> =
        names.into_iter().map(|((name, role), sums)| (&run.labels[name], role, sums)).collect();
    rows.arrange_by_key(|(name, role, sums)| (Reverse(sums.own), *name, *role));
    let all: Total = rows.iter().map(|(.., sums)| sums.own).sum();
    Table::of(rows)
        .text(("name", "Name", "Slices that only mirror other work are left out."), |(name, ..)| *name)
        .text(("role", "Role", "What kind of work it is."), |(_, role, _)| role.name())
        .count(("calls", "Calls", "How many overlap the area."), |(.., sums)| sums.calls)
        .time(("total_us", "Total", "Their time inside the area."), |(.., sums)| sums.total)
        .time(("self_us", "Self", "The total without the slices inside them."), |(.., sums)| sums.own)
        .time(("mean_us", "Mean", "The total divided by the calls."), |(.., sums)| {
            sums.total / Total::from(sums.calls)
        })
        .share(("self_percent", "Share", "Its share of all self time."), move |(.., sums)| {
            Some((sums.own, all))
        })
        .leading_to(|(name, ..)| RowTarget::Name((*name).into()))
        .build()
}
