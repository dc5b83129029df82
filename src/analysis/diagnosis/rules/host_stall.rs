//! `host-stall`: long gaps in which nothing is computed, and which no earlier rule explains.

use model::{
    Intervals, JobFact, LabelId, MILLISECOND, OrderedMap, Picos, Purpose, Role, SliceId, Span, Tag, TextId,
    units,
};
use protocol::finding::FindingKind;
use protocol::options::Side;
use protocol::snippets::Snippet;

use crate::activity::{ActivityKind, is_background};
use crate::diagnosis::advice::{Advice, PYTORCH, TENSORFLOW, When};
use crate::diagnosis::builder::{Basis, FindingBuilder};
use crate::diagnosis::context::RuleContext;
use crate::diagnosis::culprit;
use crate::diagnosis::gaps::{between_markers, long_gaps};
use crate::diagnosis::names;
use crate::diagnosis::thresholds::Thresholds;
use crate::index::phases::Phase;

/// Logging and bookkeeping take a small part of any step.
const THRESHOLDS: Thresholds = Thresholds { note: 0.15, problem: 0.30 };
/// Dispatching an op never takes this long, so one that does and launches nothing computes on the CPU.
const MIN_CPU_OP: Picos = MILLISECOND;

/// Python runs for this long between two ops only if it does something else than calling them.
const MIN_OTHER_WORK: Picos = 2 * MILLISECOND;

const ADVICE: Advice = Advice {
    general: "That time goes to CPU work, or to a wait that the profiler does not record. Move it into \
              the input pipeline, or to another thread.",
    specific: &[
        (
            &[When::Has(JobFact::RecordedWithNsight)],
            "That time goes to CPU work or to a wait. Move it into the input pipeline, or to another thread. To see \
             more exactly what it is, wrap the parts of the loop in NVTX ranges.",
            None,
        ),
        (
            &[PYTORCH, When::Lacks(JobFact::HasStacks)],
            "That time goes to CPU work, or to a wait that the profiler does not record. Move it into the \
             loader's workers or to another thread. To see what it is, record with stacks:",
            Some(Snippet::TorchRecordStacks),
        ),
        // TensorFlow 2.22 ignores `python_tracer_level`, so the Python tracer is not offered.
        (
            &[TENSORFLOW, When::Lacks(JobFact::HasStacks), When::Lacks(JobFact::OldTensorFlow)],
            "That time goes to CPU work, or to a wait that the profiler does not record. Move it into the \
             input pipeline or to another thread. To see what it is, name each part of the loop:",
            Some(Snippet::TensorFlowAnnotate),
        ),
    ],
};
const CPU_OP: Advice = Advice::general(
    "The device has nothing to do while that op runs on the CPU. Create its tensors on the device, so \
     that it runs there, or move it into the input pipeline.",
);
const SLOW_CALL: Advice = Advice::general(
    "A first launch loads or compiles its kernel, and a first convolution may try out algorithms. Run a \
     few steps before recording. If the pause recurs, look for changing shapes or for allocations.",
);

pub async fn check(context: &mut RuleContext<'_>) -> Option<FindingBuilder> {
    let (run, is_on_device) = (context.run, context.side == Side::Device);
    // Without recorded ops the whole step would look like a gap, as would a part of the capture that is lost.
    let has_ops = is_on_device || !context.activity[ActivityKind::HostOp].is_empty();
    if !has_ops || context.data_loss().is_some() {
        return None;
    }
    let outside_of_syncs = long_gaps(context, &context.idle).without(&context.activity[ActivityKind::Sync]);
    // Removing a synchronization can split a long gap into short ones, so the gaps are filtered again.
    let mut gaps = long_gaps(context, &outside_of_syncs);
    // No dispatch spends this long outside of ops, so such a gap is other work, however small a part of the step.
    let in_calls = context.activity.any_of(&[ActivityKind::HostOp, ActivityKind::Sync]);

    // The user cannot move a wait for results, and what it waits for is not recorded.
    let waits: Intervals = context.tagged(Tag::Wait).map(|wait| run.slices.span(wait)).collect();
    let outside_of_ops = context.idle.without(&in_calls);
    gaps = gaps.union(&outside_of_ops.filtered(|gap| gap.length() >= MIN_OTHER_WORK));
    let other_calls = calls_beside_the_model(context, &outside_of_ops).await;
    gaps = gaps.union(&other_calls.intersection(&outside_of_ops));
    // In a short capture, the gaps before the first op and after the last may be the profiler's start and stop.
    if context.is_short
        && let Some(ops) = in_calls.hull()
    {
        gaps = gaps.intersection(&vec![ops].into());
    }
    let cpu_ops = long_cpu_ops(context).await;
    let in_cpu_ops = context.idle.intersection(&cpu_ops.iter().map(|&op| run.slices.span(op)).collect());
    let gaps = gaps.union(&in_cpu_ops).without(&waits);
    let severity = context.severity(&context.by_step(&gaps), THRESHOLDS)?;
    // Moving such a function out of the loop also takes its ops with it.
    let own_ops = context.cost_of_calls(other_calls).await;
    let costs = context.claim_idle(&gaps);
    let savings = costs.iter().zip(&own_ops.work).map(|(idle, work)| idle + work).collect();
    context.claim_calls(&own_ops);

    let longest = gaps.spans().iter().copied().max_by_key(|gap| gap.length())?;
    let time_in_gap = |op: &SliceId| run.slices.span(*op).clip(longest).map_or(0, Span::length);
    let cpu_op =
        cpu_ops.into_iter().filter(|op| time_in_gap(op) > longest.length() / 2).max_by_key(time_in_gap);
    let call = call_during(context, longest).await;
    let slow_call = call.filter(|&call| match run.role(call) {
        // A library loads or tunes the kernels of a matrix op in calls that are not recorded.
        Role::Op => is_on_device && run.tags_of(call).class.is_matrix(),
        role => matches!(role, Role::Launch | Role::DeviceCall),
    });
    let calling_op =
        slow_call.and_then(|call| run.slices.ancestors(call).find(|&outer| run.role(outer) == Role::Op));
    let is_in_one_call = cpu_op.or(slow_call).is_some();
    let culprit = culprit::of(context, &gaps).await;
    let is_exact =
        |call: &SliceId| culprit.is_specific || run.role(*call) == Role::Annotation || !is_in_one_call;
    let user_call = culprit.call.filter(is_exact);
    let (slice, advice) = match (cpu_op, slow_call) {
        (None, None) if user_call.is_some() => (user_call, ADVICE),
        _ if call.is_some_and(|call| run.role(call) == Role::Annotation) => (call, ADVICE),
        (Some(op), _) => (Some(op), CPU_OP),
        (None, Some(_)) => (calling_op.or(call), SLOW_CALL),
        (None, None) => (call.map(|call| names::user_call(run, call)), ADVICE),
    };
    let is_in_ops = context.activity[ActivityKind::HostOp].length_within(longest) > longest.length() / 2;
    let by_phase = context.phases.divide(&vec![longest].into());
    let phase = Phase::ALL.into_iter().max_by_key(|&phase| by_phase[phase as usize])?;
    let located = context.located_by_stacks(FindingKind::HostStall, "").filter(|_| !is_in_one_call);
    let subject = match slice {
        Some(slice) => names::display_name(run, slice),
        None if is_in_ops => "ops on the host".into(),
        None if phase != Phase::Other => format!("the {} phase", phase.name()),
        None => "unrecorded code".into(),
    };
    let subject = located.map_or(subject, |located| located.subject.clone());
    let frame = slice.filter(|&slice| run.role(slice) == Role::Python && run.tags_of(slice).is_user_code);
    let frame = frame.map(|frame| run.name(frame)).or(located.map(|located| &*located.source));
    // The name of a module's own code has its file already.
    let file = frame
        .filter(|_| !subject.contains(".py"))
        .and_then(|frame| frame.trim_start_matches('$').rsplit_once(' '));
    let summary = format!(
        "{} for {}; {} is {}in {subject}{}.{}",
        if is_on_device { "The device is idle" } else { "No op runs" },
        context.describe_cost(&costs),
        if located.is_some() || (slice.is_some() && slice == user_call) {
            "most of that".into()
        } else {
            format!("the longest gap, of {},", units::duration(longest.length()))
        },
        if between_markers(context).length_within(longest) > longest.length() / 2 {
            "between two step markers, "
        } else {
            ""
        },
        file.map_or(String::new(), |(file, _)| format!(
            ", at {}",
            names::truncated(file.trim_end_matches(':'))
        )),
        in_os_call(context, &gaps).await.unwrap_or_default(),
    );
    let finding = FindingBuilder::new(FindingKind::HostStall, severity, subject, summary, advice);
    let finding = FindingBuilder {
        basis: if slice.is_some() || located.is_some() { Basis::Measured } else { Basis::Unnamed },
        ..finding
    };
    Some(
        finding
            .with_costs(savings)
            .with_evidence(context.typical_step_evidence())
            .at_slice(run, slice)
            .caused_by(culprit.innermost),
    )
}

/// Returns a sentence on the call into the OS that the loop's thread is in for much of the gaps.
async fn in_os_call(context: &RuleContext<'_>, gaps: &Intervals) -> Option<String> {
    const MIN_PERCENT: f64 = 30.0;
    let (run, mut times) = (context.run, OrderedMap::<TextId, Picos>::default());
    let thread = &run.track(context.phases.threads.main?).slices;
    let is_os_call = |label, _| run.labels.attributes(label).op_metrics.purpose == Some(Purpose::OsCall);
    let mut add = |call, _| {
        if thread.contains(&call) {
            *times.entry(run.label(call).name).or_default() += gaps.length_within(run.slices.span(call));
        }
    };
    context.visit(&is_os_call, &mut add).await;
    let (name, time) = times.into_iter().max_by_key(|(_, time)| *time)?;
    let percent = units::percent(time.min(gaps.length()).into(), gaps.length().into())
        .filter(|percent| *percent >= MIN_PERCENT)?;
    Some(format!(
        " For {percent:.0}% of that time, the thread is in the OS call {}.",
        names::truncated(&run.labels[name])
    ))
}

/// Returns the calls of the user's function that has most of `outside_of_ops`, if that does not run the model.
/// Such a function can call small ops, whose dispatch is not what makes it slow.
async fn calls_beside_the_model(context: &RuleContext<'_>, outside_of_ops: &Intervals) -> Intervals {
    let (run, mut calls) = (context.run, Vec::new());
    if context.severity(&context.by_step(outside_of_ops), THRESHOLDS).is_none()
        || context.phases.matrix_ops.is_empty()
    {
        return Intervals::default();
    }
    let culprit = culprit::of(context, outside_of_ops).await;
    if let Some(call) = culprit.call.filter(|_| culprit.is_specific) {
        context
            .visit(
                &|label, is_device| !is_device && run.labels[label].name == run.label(call).name,
                &mut |call, _| calls.push(run.slices.span(call)),
            )
            .await;
    }
    let calls = Intervals::from(calls);
    let runs_model = context.phases.divide(&calls)[Phase::Backward as usize] > 0
        || !calls.intersection(&context.phases.matrix_ops).is_empty();
    if runs_model { Intervals::default() } else { calls }
}

/// Returns the ops that compute on the CPU, in a job with a device, for far longer than a dispatch takes.
async fn long_cpu_ops(context: &RuleContext<'_>) -> Vec<SliceId> {
    let (run, mut ops) = (context.run, Vec::new());
    let is_op = |label: LabelId, is_device: bool| {
        context.side == Side::Device
            && !is_device
            && run.labels[label].role == Role::Op
            && !is_background(run, label)
    };
    let mut add = |op, _| {
        let uses_device = |inner| matches!(run.role(inner), Role::Launch | Role::DeviceCall | Role::Sync);
        if run.slices.duration[op] >= MIN_CPU_OP
            && run.slices.parent[op].get().is_none_or(|outer| ops.last() != Some(&outer))
            && !run.slices.within(op, &run.track(run.track_of(op)).slices).any(uses_device)
        {
            ops.push(op);
        }
    };
    context.visit(&is_op, &mut add).await;
    // Where launches are not recorded as calls, any op may be one.
    if run.labels.iter().any(|label| label.role == Role::Launch) { ops } else { Vec::new() }
}

/// Returns the shortest CPU slice that covers the middle half of a gap, preferring the user's annotations.
async fn call_during(context: &RuleContext<'_>, gap: Span) -> Option<SliceId> {
    let (run, mut best) = (context.run, None);
    let middle = Span::new(gap.start + gap.length() / 4, gap.end - gap.length() / 4);
    let is_call = |label: LabelId, is_device: bool| {
        !is_device
            && !matches!(run.labels[label].role, Role::Step | Role::Mirror | Role::Runtime)
            && !is_background(run, label)
    };
    let mut consider = |slice, _| {
        let duration = run.slices.duration[slice];
        // A slice that is much longer than the gap, such as an idle thread's wait, is not its cause.
        if duration <= gap.length().saturating_mul(2) && run.slices.span(slice).contains(middle) {
            best = best.max(Some((run.role(slice) == Role::Annotation, -duration, slice)));
        }
    };
    context.visit(&is_call, &mut consider).await;
    best.map(|(.., slice)| slice)
}
