//! Divides idle time into short gaps, which come from dispatching ops, and long gaps, which have other causes.

use model::{Intervals, MILLISECOND, Picos, Span, StepSpan};
use protocol::options::Side;

use super::context::RuleContext;
use super::statistics::scaled;

/// A gap of this fraction of the step is too long to be the dispatch of an op.
const LONG_GAP_FRACTION: f64 = 0.15;
/// A busy machine can keep a thread from running for about this long.
pub const SCHEDULING_JITTER: Picos = 20 * MILLISECOND;

pub fn short_gaps(context: &RuleContext, idle: &Intervals) -> Intervals {
    let limit = min_long_gap(context);
    idle.filtered(|gap| gap.length() < limit)
}

pub fn long_gaps(context: &RuleContext, idle: &Intervals) -> Intervals {
    let limit = min_long_gap(context);
    idle.filtered(|gap| gap.length() >= limit)
}

fn min_long_gap(context: &RuleContext) -> Picos {
    // Dispatching one program to several devices takes a few milliseconds.
    let min = if context.side == Side::Device { 5 * MILLISECOND } else { MILLISECOND };
    scaled(context.step_time, LONG_GAP_FRACTION).clamp(min, SCHEDULING_JITTER)
}

/// Returns the time that belongs to the analyzed steps, but lies outside of their markers.
pub fn between_markers(context: &RuleContext) -> Intervals {
    let spans =
        context.steps.iter().filter_map(|step| context.run.steps[step.index? as usize].on_host(context.host));
    let outside = |step: &StepSpan| {
        let Span { start, end } = step.marked;
        [Span::new(start, start + step.lead), Span::new(end - step.trail, end)]
    };
    spans.flat_map(outside).collect()
}
