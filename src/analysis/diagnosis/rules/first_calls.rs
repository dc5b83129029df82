//! `first-call`: work that is done once, such as loading modules, autotuning and the first allocations.

use model::{Intervals, MICROSECOND, MILLISECOND, OrderedMap, Picos, Role, SliceId, Span, Tag};
use protocol::finding::{FindingKind, Severity};

use crate::activity::ActivityKind;
use crate::diagnosis::advice::Advice;
use crate::diagnosis::builder::FindingBuilder;
use crate::diagnosis::context::RuleContext;
use crate::diagnosis::names;
use crate::diagnosis::thresholds::Thresholds;

/// It is a problem only if it recurs.
const THRESHOLDS: Thresholds = Thresholds { note: 0.05, problem: 0.10 };
/// A launch takes microseconds, unless it loads its kernel or waits for room in the queue of a busy device.
const MIN_LOADING_LAUNCH: Picos = MILLISECOND / 2;

/// Libraries also make these calls with each launch, and then they return at once.
const MIN_CALL: Picos = 100 * MICROSECOND;

const AUTOTUNING: &str = "autotuning";
const START_UP: &str = "the program's start, before its first work on the device";
const LOADING: &str = "loading modules and setting up";

const ONCE: Advice = Advice::general(
    "That is not the job's steady state. Run a few steps before recording, and before taking any times.",
);
const RECURRING: Advice = Advice::general(
    "That should happen once, but does in most steps. Pad batches to a few fixed shapes, turn autotuning \
     off if shapes must vary, and create streams, handles and pinned buffers outside of the loop.",
);

pub async fn check(context: &mut RuleContext<'_>) -> Option<FindingBuilder> {
    let run = context.run;
    let matrix_op = |call: SliceId| {
        run.slices
            .ancestors(call)
            .find(|&outer| run.role(outer) == Role::Op && run.tags_of(outer).class.is_matrix())
    };
    let mut calls: Vec<(&str, SliceId)> =
        context.tagged(Tag::FirstCall).map(|call| (LOADING, call)).collect();
    calls.extend(context.tagged(Tag::Timing).filter_map(matrix_op).map(|op| (AUTOTUNING, op)));
    // With more steps, the rules on compilation and on the allocator tell whether these recur.
    if context.is_short {
        let allocations = context.tagged(Tag::Malloc).chain(context.tagged(Tag::Free));
        let churns = super::allocator::churns(context);
        calls.extend(allocations.filter(|_| !churns).map(|call| ("first allocations", call)));
        calls.extend(context.tagged(Tag::WarmUp).map(|range| ("your warm-up", range)));
        calls.extend(
            weight_copies(context).await.into_iter().map(|copy| ("copying the model to the device", copy)),
        );
        let mut add = |call, _| match run.role(call) {
            Role::Compile => calls.push(("compilation", call)),
            _ if run.slices.duration[call] >= MIN_LOADING_LAUNCH
                && is_mostly_idle(context, run.slices.span(call)) =>
            {
                calls.push((LOADING, call))
            }
            _ => {}
        };
        context
            .visit(
                &|label, is_device| {
                    !is_device && matches!(run.labels[label].role, Role::Compile | Role::Launch)
                },
                &mut add,
            )
            .await;
    }

    calls.retain(|(_, call)| {
        run.slices.duration[*call] >= MIN_CALL && run.tags_of(*call).tag != Some(Tag::GraphLaunch)
    });
    let mut by_cause = OrderedMap::<&str, Vec<Span>>::default();
    calls.iter().for_each(|(cause, call)| by_cause.entry(cause).or_default().push(run.slices.span(*call)));
    if let Some((call, span)) = start_up(context) {
        calls.push((START_UP, call));
        by_cause.insert(START_UP, vec![span]);
    }
    let by_cause: Vec<(&str, Intervals)> =
        by_cause.into_iter().map(|(cause, spans)| (cause, spans.into())).collect();
    let spans = Intervals::union_of(by_cause.iter().map(|(_, spans)| spans.clone()).collect());
    let spans =
        spans.union(&ops_that_set_up(context, &calls)).without(&context.activity[ActivityKind::InputWait]);
    let cost = context.cost_of_calls(spans).await;
    let (cause, _) = by_cause.iter().max_by_key(|(_, spans)| spans.length())?;
    // Only the kernels that autotuning tries out are not needed later.
    let is_tuning = *cause == AUTOTUNING;
    let costs = if is_tuning { cost.total() } else { cost.idle.clone() };
    let severity = context.severity(&costs, THRESHOLDS)?;
    if is_tuning {
        context.claim_calls(&cost)
    } else {
        _ = context.claim_idle(&cost.calls)
    }

    let (_, call) = calls
        .iter()
        .filter(|(other, _)| other == cause)
        .max_by_key(|(_, call)| run.slices.duration[*call])?;
    let call = run.slices.ancestors(*call).find(|&outer| run.role(outer) == Role::Op).unwrap_or(*call);
    let subject = if *cause == START_UP { "start-up".into() } else { names::display_name(run, call) };
    let longest = if *cause == START_UP { String::new() } else { format!(", and longest in {subject}") };
    let summary = format!("First calls take {}, mostly {cause}{longest}.", context.describe_cost(&costs));
    let (severity, advice) =
        if context.recurs(&costs) { (severity, RECURRING) } else { (Severity::Note, ONCE) };
    let finding = FindingBuilder::new(FindingKind::FirstCall, severity, subject, summary, advice);
    Some(finding.with_costs(costs).at_slice(run, Some(call)))
}

/// Returns the copies to the device before its first kernel, if they are too many to be a batch.
async fn weight_copies(context: &RuleContext<'_>) -> Vec<SliceId> {
    const MIN_COPIES: usize = 32;
    let (run, mut copies) = (context.run, Vec::new());
    let Some(compute) = context.activity[ActivityKind::DeviceCompute].hull() else { return copies };
    let mut add = |copy, _| copies.extend((run.slices.span(copy).end <= compute.start).then_some(copy));
    context
        .visit(&|label, is_device| is_device && run.labels[label].role == Role::CopyToDevice, &mut add)
        .await;
    if copies.len() >= MIN_COPIES { copies } else { Vec::new() }
}

/// A recording of a whole program begins long before the device has anything to do.
fn start_up(context: &RuleContext) -> Option<(SliceId, Span)> {
    let run = context.run;
    let call = context
        .tagged(Tag::StartUp)
        .min_by_key(|&call| run.slices.start[call])
        .filter(|_| context.is_short)?;
    let first_work =
        context.activity.any_of(&[ActivityKind::DeviceCompute, ActivityKind::Transfer]).hull()?.start;
    let start = context.idle.hull()?.start;
    (run.slices.start[call] < first_work && start < first_work)
        .then_some((call, Span::new(start, first_work)))
}

/// A device that copies is not idle here, since launches then wait for room in its queue.
fn is_mostly_idle(context: &RuleContext, span: Span) -> bool {
    let copies = [ActivityKind::Transfer, ActivityKind::DeviceCopy, ActivityKind::Collective];
    let copying =
        copies.map(|kind| context.activity[kind].length_within(span)).into_iter().max().unwrap_or(0);
    context.idle.length_within(span) - copying > span.length() / 2
}

/// A library also sets itself up between its recorded calls, so the whole op counts if the device idles through it.
fn ops_that_set_up(context: &RuleContext, calls: &[(&str, SliceId)]) -> Intervals {
    let run = context.run;
    let ops = calls
        .iter()
        .filter_map(|(_, call)| run.slices.ancestors(*call).find(|&outer| run.role(outer) == Role::Op));
    ops.map(|op| run.slices.span(op))
        .filter(|span| context.is_short && span.length() >= MILLISECOND && is_mostly_idle(context, *span))
        .collect::<Intervals>()
        .without(&context.activity[ActivityKind::Sync])
}
