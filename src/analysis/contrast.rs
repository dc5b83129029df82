//! The call that best explains why one group of steps is slower than another, such as slow steps against
//! the rest, or one rank against the others.

use model::yielding::Yielder;
use model::{Map, OrderedMap, Picos, Role, Run, Scope, SliceId, TextId};
use protocol::options::Side;

use crate::activity::is_background;
use crate::index::self_time::{Call, for_each_call};
use crate::threads::background_threads;

/// A caller is reported instead of the call inside it only if it has this share of that call's excess.
const MIN_CALLER_SHARE: f64 = 0.7;
/// A call counts as new if the second group spends at most this share of the first group's time in it.
const MAX_NEW_SHARE: f64 = 0.25;
/// An unannotated caller has a stricter limit, or the step's own function would be reported for everything.
const MAX_NEW_CALLER_SHARE: f64 = 0.02;

pub struct Difference {
    /// The longest instance of the call in the first group.
    pub slice: SliceId,
    /// The first group's extra time in the call, in picoseconds per step.
    pub excess: f64,
    /// Whether the second group hardly ran the call.
    pub is_new: bool,
}

/// One call's mean time per step in each group.
#[derive(Default)]
struct GroupTimes {
    self_time: [f64; 2],
    total: [f64; 2],
    longest: Option<(Picos, SliceId)>,
}

/// `group_of` assigns a slice to group 0, group 1 or neither. `step_counts` are the sizes of the groups.
pub async fn largest_difference(
    run: &Run,
    scope: &Scope,
    group_of: &dyn Fn(SliceId) -> Option<usize>,
    step_counts: [usize; 2],
) -> Option<Difference> {
    let key = |slice| {
        (run.label(slice).op.map_or(run.common_name(slice), |op| run.labels[op].name), run.role(slice))
    };
    let is_counted = |slice, side| match side {
        Side::Device => run.role(slice).is_device_work(),
        Side::Host => {
            !matches!(run.role(slice), Role::Mirror | Role::Instant | Role::Step)
                && !is_background(run, run.slices.label[slice])
        }
    };
    let mut times = OrderedMap::<(TextId, Role), GroupTimes>::default();
    let mut add = |call: Call<SliceId>| {
        let Some(group) = group_of(call.key) else { return };
        let (times, steps) = (times.entry(key(call.key)).or_default(), step_counts[group].max(1) as f64);
        times.self_time[group] += call.self_time as f64 / steps;
        times.total[group] += call.total as f64 / steps;
        times.longest = times.longest.max((group == 0).then_some((call.self_time, call.key)));
    };
    let (labels, mut yielder) = (run.labels.select(&|_| true), Yielder::default());
    // The tracer records the waits of a background thread as calls, and they can outlast any work of the loop.
    let background = background_threads(run, scope).await;
    for track in scope.by_track(run).into_iter().filter(|track| !background.contains(&track.id)) {
        let is_counted = |slice| is_counted(slice, Side::of(track.is_device));
        for_each_call(run, &track, &labels, &is_counted, &mut yielder, &mut add).await;
    }
    // Waits and the framework's runtime are symptoms: they last as long as the work that they wait for.
    let is_cause = |role| !matches!(role, Role::Sync | Role::Runtime);
    let causes = times.iter().filter(|((_, role), _)| is_cause(*role));
    let excesses =
        causes.filter_map(|(_, times)| Some((times.self_time[0] - times.self_time[1], times.longest?.1)));
    let (excess, inner) = excesses.filter(|(excess, _)| *excess > 0.0).max_by(|a, b| a.0.total_cmp(&b.0))?;
    let totals: Map<_, [f64; 2]> = times.into_iter().map(|(key, times)| (key, times.total)).collect();
    let is_new = |slice: &SliceId, max_share: f64| {
        let Some([first, second]) = totals.get(&key(*slice)) else { return false };
        first - second >= MIN_CALLER_SHARE * excess && *second <= max_share * first
    };
    let new_callers = |max_share| run.slices.ancestors(inner).filter(move |slice| is_new(slice, max_share));
    // The user's annotation is preferred, because it is more informative than a name such as `sleep`.
    let annotation = new_callers(MAX_NEW_SHARE).find(|&slice| run.role(slice) == Role::Annotation);
    let outer = annotation
        .or(new_callers(MAX_NEW_CALLER_SHARE).filter(|&slice| is_cause(run.role(slice))).last())
        .or(new_callers(MAX_NEW_SHARE).next());
    Some(Difference { slice: outer.unwrap_or(inner), excess, is_new: outer.is_some() })
}
