//! `step-outliers`: a few steps are much slower than the rest, for a reason that no earlier rule found.

use model::{Intervals, JobFact, LabelId, Map, Picos, Role, SliceId, Span, StepKind, units};
use protocol::finding::{FindingKind, Severity};

use crate::activity::ActivityKind;
use crate::contrast;
use crate::diagnosis::advice::{Advice, When};
use crate::diagnosis::builder::FindingBuilder;
use crate::diagnosis::context::RuleContext;
use crate::diagnosis::gaps::{SCHEDULING_JITTER, between_markers, long_gaps};
use crate::diagnosis::names;
use crate::diagnosis::statistics::{mean, median, scaled};
use crate::diagnosis::thresholds::Thresholds;

/// A slow step exceeds the median by this fraction, and also by `MIN_DEVIATIONS`.
const MIN_EXCESS_FRACTION: f64 = 0.25;
/// The minimum excess of a slow step, in median absolute deviations.
const MIN_DEVIATIONS: Picos = 4;
/// With fewer steps, the typical ones cannot be distinguished from the outliers.
const MIN_STEPS: usize = 4;
/// A cause must explain this fraction of the slow steps' extra time.
const MIN_EXPLAINED_FRACTION: f64 = 0.5;
/// These thresholds are fractions of the time of all steps, and not only of the slow ones.
const THRESHOLDS: Thresholds = Thresholds { note: 0.01, problem: 0.02 };
/// Slow steps that run nothing new are usually caused by other load on the machine, so they must cost more.
const THRESHOLDS_WITHOUT_CAUSE: Thresholds = Thresholds { note: 0.05, problem: 0.10 };
/// Such steps are a problem from this slowdown, because other load seldom more than doubles a step.
const MIN_SLOWDOWN_WITHOUT_CAUSE: Picos = 4;
/// A call affects a step only if it costs over 1/N of what it costs in the worst step.
const NEGLIGIBLE_ONE_IN: Picos = 10;

const KNOWN_CAUSE: Advice = Advice::general(
    "Do it less often, or move it to a background thread so that it does not block the loop.",
);
const UNKNOWN_CAUSE: Advice = Advice {
    general: "Look for larger batches in those steps, other load on the machine, or throttling.",
    specific: &[(
        &[When::Lacks(JobFact::HasStacks)],
        "Look for larger batches in those steps, other load on the machine, or throttling. Recording \
             Python stacks shows what runs between the ops.",
        None,
    )],
};

const BETWEEN_MARKERS: Advice = Advice::general(
    "Between two steps a loop usually waits for its next batch. Give the loader more workers, and prefetch more batches. To be \
     sure, put a range around the fetch of the batch.",
);

pub async fn check(context: &mut RuleContext<'_>) -> Option<FindingBuilder> {
    let run = context.run;
    let (times, typical) = adjusted_step_times(context);
    let deviation = median(times.iter().map(|time| (time - typical).abs()));
    let limit = scaled(typical, MIN_EXCESS_FRACTION).max(deviation.saturating_mul(MIN_DEVIATIONS));
    let is_slow = |at: usize| times[at] - typical > limit && context.steps[at].duration - typical > limit;
    let excess: Vec<Picos> =
        (0..times.len()).map(|at| if is_slow(at) { times[at] - typical } else { 0 }).collect();
    if times.len() < MIN_STEPS || count_positive(&excess) == 0 {
        return None;
    }

    let difference = compare_slow_steps(context, &excess).await;
    let (mut cause, mut costs, mut thresholds) = (None, excess, THRESHOLDS_WITHOUT_CAUSE);
    if let Some(new_call) = difference.as_ref().filter(|difference| difference.is_new) {
        let call_costs = costs_of_calls_like(context, new_call.slice).await;
        let excess_with_call: Vec<Picos> = call_costs
            .iter()
            .zip(&times)
            .map(|(cost, time)| if *cost > 0 { time - typical } else { 0 })
            .collect();
        if 2 * count_positive(&call_costs) <= times.len()
            && mean(&call_costs) as f64 >= MIN_EXPLAINED_FRACTION * mean(&excess_with_call) as f64
            && context.step_fraction(&call_costs) >= THRESHOLDS.note
        {
            (cause, costs, thresholds) = (Some(new_call.slice), call_costs, THRESHOLDS);
        }
    }

    let slow: Vec<usize> = (0..costs.len()).filter(|&at| costs[at] > 0).collect();
    let mean_of_slow =
        |value: &dyn Fn(usize) -> Picos| mean(&slow.iter().map(|&at| value(at)).collect::<Vec<_>>());
    let slow_spans: Intervals = slow.iter().map(|&at| context.steps[at].span).collect();
    let gaps = long_gaps(context, &context.idle);
    let typical_idle = median(context.by_step(&gaps));
    let idle = context.claim_idle(&gaps.intersection(&slow_spans));
    let extra_idle = mean_of_slow(&|at| idle[at]) - typical_idle;
    let (slow_time, extra) = (mean_of_slow(&|at| context.steps[at].duration), mean_of_slow(&|at| costs[at]));
    let min_explained = MIN_EXPLAINED_FRACTION * extra as f64;
    let is_stall = !context.activity[ActivityKind::HostOp].is_empty() && extra_idle as f64 >= min_explained;

    let outside_of_markers = context.by_step(&gaps.intersection(&between_markers(context)));
    let is_between_markers = is_stall && mean_of_slow(&|at| outside_of_markers[at]) as f64 >= min_explained;
    // A single slow step can be noise, unless the user's own code names a long piece of work in it.
    let is_certain = match cause {
        Some(slice) => slow.len() > 1 || (extra > SCHEDULING_JITTER && run.role(slice) != Role::Op),
        None => {
            slow.len() > 1
                && extra > SCHEDULING_JITTER
                && (is_stall || slow_time / MIN_SLOWDOWN_WITHOUT_CAUSE >= typical)
        }
    };
    let severity = context.severity(&costs, thresholds)?;
    let severity = if is_certain { severity } else { Severity::Note };

    let slower_call = difference.filter(|difference| difference.excess >= min_explained);
    let name = |slice| names::display_name(run, names::user_call(run, slice));
    let explanation = match (cause, &slower_call) {
        (Some(slice), _) => {
            format!("{} goes to {}, which the other steps barely run", units::duration(extra), name(slice))
        }
        (None, Some(call)) => {
            format!("{} takes {} longer", name(call.slice), units::duration(call.excess as Picos))
        }
        (None, None) if is_between_markers => {
            format!("nothing is computed for {} more, between two step markers", units::duration(extra_idle))
        }
        (None, None) if is_stall => format!("nothing is computed for {} more", units::duration(extra_idle)),
        (None, None) => "no single recorded call explains it".into(),
    };
    let summary = format!(
        "{} of {} {} {} instead of {}: {explanation}.",
        slow.len(),
        units::counted(times.len(), "step"),
        if slow.len() == 1 { "takes" } else { "take" },
        units::duration(slow_time),
        units::duration(typical),
    );
    let worst = slow.iter().max_by_key(|&&at| costs[at]).and_then(|&at| context.steps[at].number)?;
    let slice = cause.or(slower_call.map(|call| call.slice));
    let subject = slice.map_or(format!("step {worst}"), name);
    let advice = match (cause, slice) {
        (Some(_), _) => KNOWN_CAUSE,
        (None, None) if is_between_markers => BETWEEN_MARKERS,
        _ => UNKNOWN_CAUSE,
    };
    let finding = FindingBuilder::new(FindingKind::StepOutliers, severity, subject, summary, advice);
    Some(finding.with_costs(costs).with_evidence(context.step_evidence(Some(worst))).at_slice(run, slice))
}

/// Returns the step times without what earlier findings explain, and their median. Steps after a restart of
/// the numbering, as for evaluation, have their own typical duration, and so are shifted to the same median.
fn adjusted_step_times(context: &RuleContext) -> (Vec<Picos>, Picos) {
    let mut times: Vec<Picos> = context
        .steps
        .iter()
        .zip(&context.explained_excess)
        .map(|(step, excess)| step.duration - excess)
        .collect();
    let (typical, mut start) = (median(times.iter().copied()), 0);
    for sequence in context.steps.chunk_by(|a, b| a.number < b.number) {
        let sequence_times = &mut times[start..start + sequence.len()];
        if sequence.len() >= MIN_STEPS {
            let shift = median(sequence_times.iter().copied()) - typical;
            sequence_times.iter_mut().for_each(|time| *time -= shift);
        }
        start += sequence.len();
    }
    // With gradient accumulation the steps that update have a median of their own. Prompts have no typical length.
    let kinds = || context.steps.iter().map(|step| step.kind);
    let medians = [StepKind::Plain, StepKind::Update].map(|kind| {
        median(times.iter().zip(kinds()).filter(|(_, other)| *other == kind).map(|(time, _)| *time))
    });
    for (time, kind) in times.iter_mut().zip(kinds()) {
        *time = match kind {
            StepKind::Plain => *time - medians[0] + typical,
            StepKind::Update => *time - medians[1] + typical,
            StepKind::Prefill => typical,
        };
    }
    (times, typical)
}

/// Finds the call whose time differs most between the steps that have an excess and the others.
async fn compare_slow_steps(context: &RuleContext<'_>, excess: &[Picos]) -> Option<contrast::Difference> {
    let groups: Map<u32, usize> = context
        .steps
        .iter()
        .zip(excess)
        .filter_map(|(step, excess)| Some((step.index?, usize::from(*excess == 0))))
        .collect();
    let group_of = |slice| groups.get(&context.run.slices.step[slice].get()?).copied();
    let slow = count_positive(excess);
    contrast::largest_difference(context.run, &context.scope, &group_of, [slow, excess.len() - slow]).await
}

/// Returns each step's extra time in calls with the name and role of `example`. A negligible time counts as
/// 0, so that a step that was slow for another reason is not listed.
async fn costs_of_calls_like(context: &RuleContext<'_>, example: SliceId) -> Vec<Picos> {
    let (run, mut calls) = (context.run, Vec::<Span>::new());
    let name = names::full_name(run, example);
    let is_alike = |label: LabelId, _| {
        run.labels[label].role == run.role(example) && names::full_label_name(run, label) == name
    };
    let mut add =
        |slice, _| calls.extend((!context.is_on_background_thread(slice)).then(|| run.slices.span(slice)));
    context.visit(&is_alike, &mut add).await;
    let times = context.by_step(&calls.into());
    let times: Vec<Picos> = times
        .iter()
        .zip(&context.explained_excess)
        .map(|(time, excess)| (time - excess.max(&0)).max(0))
        .collect();
    let (max, typical) = (times.iter().copied().max().unwrap_or(0), median(times.iter().copied()));
    times
        .into_iter()
        .map(|time| if time - typical > max / NEGLIGIBLE_ONE_IN { time - typical } else { 0 })
        .collect()
}

fn count_positive(costs: &[Picos]) -> usize {
    costs.iter().filter(|cost| **cost > 0).count()
}
