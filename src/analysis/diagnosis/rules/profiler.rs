//! `profiler-overhead`: profiling lengthens the steps. That is not the job's fault, so it is never a problem.

use model::{Code, NANOSECOND, Picos, Role, units};
use protocol::finding::FindingKind;
use protocol::snippets::Snippet;

use crate::activity::ActivityKind;
use crate::diagnosis::advice::{Advice, JAX, PYTORCH, TENSORFLOW};
use crate::diagnosis::builder::FindingBuilder;
use crate::diagnosis::context::RuleContext;
use crate::diagnosis::statistics::mean;
use crate::diagnosis::thresholds::Thresholds;
use crate::rows::Origin;

/// With less overhead than this, the other figures are still approximately right.
const THRESHOLDS: Thresholds = Thresholds { note: 0.08, problem: f64::INFINITY };
/// The assumed cost of recording one Python call. Captures do not record it, so this is a low estimate.
const PYTHON_CALL_COST: Picos = 500 * NANOSECOND;

const STACKS: Advice = Advice {
    general: "Steps are shorter without the profiler. For accurate times, record again without Python \
              stacks.",
    specific: &[
        (
            &[PYTORCH],
            "Steps are shorter without the profiler. For accurate times, record again without stacks:",
            Some(Snippet::TorchRecord),
        ),
        (
            &[TENSORFLOW],
            "Steps are shorter without the profiler. For accurate times, record again without the Python \
             tracer:",
            Some(Snippet::TensorFlowRecord),
        ),
        (
            &[JAX],
            "Steps are shorter without the profiler. For accurate times, record again without the Python \
             tracer, which takes JAX 0.6.2 or later:",
            Some(Snippet::JaxRecordWithoutStacks),
        ),
    ],
};
const OWN_WORK: Advice = Advice::general(
    "Steps are shorter without the profiler. For accurate times, record again for fewer steps, and let \
     the profiler warm up first.",
);

pub async fn check(context: &mut RuleContext<'_>) -> Option<FindingBuilder> {
    let (run, mut python_calls) = (context.run, 0usize);
    // With nothing else recorded, all time would count as idle.
    if run.health.has(Code::NoCudaData) {
        return None;
    }
    let idle = context.by_step(&context.idle);
    let recorded = context.claim_idle_during(ActivityKind::Profiling);
    context.visit(&|label, _| run.labels[label].role == Role::Python, &mut |_, _| python_calls += 1).await;
    python_calls /= context.steps_covered(Origin::Events);
    // CPU overhead is free while a device computes, so it costs at most the step's idle time.
    let assumed = python_calls as Picos * PYTHON_CALL_COST;
    let costs: Vec<Picos> =
        recorded.iter().zip(idle).map(|(recorded, idle)| idle.min(recorded + assumed)).collect();
    let severity = context.severity(&costs, THRESHOLDS)?;
    context.tracer_cost = mean(&costs) - mean(&recorded);
    let (advice, subject, work, slice) =
        match 2.0 * context.step_fraction(&recorded) >= context.step_fraction(&costs) {
            true => (
                OWN_WORK,
                "the profiler",
                "The profiler's own work".into(),
                context.longest_slice_of(ActivityKind::Profiling).await,
            ),
            false => (
                STACKS,
                "the Python tracer",
                format!("Recording {}", units::counted(python_calls, "Python call")),
                None,
            ),
        };
    let summary = format!("{work} takes about {}.", context.describe_cost(&costs));
    let finding = FindingBuilder::new(FindingKind::ProfilerOverhead, severity, subject, summary, advice);
    Some(finding.with_costs(costs).with_evidence(context.evidence("timeline")).at_slice(run, slice))
}

/// The tracer's cost is a part of the gaps between ops, so a finding about those gaps saves that much less.
pub fn deduct_tracer_cost(context: &mut RuleContext) {
    let claimed_twice = (context.tracer_cost - mean(&context.by_step(&context.idle))).max(0);
    let is_about_gaps = |kind| matches!(kind, FindingKind::LaunchBound | FindingKind::EagerExecution);
    let findings = context.findings.iter_mut().filter(|finding| is_about_gaps(finding.kind));
    if let Some(finding) = findings.max_by_key(|finding| finding.saving) {
        finding.saving = (finding.saving - claimed_twice).max(0);
    }
}
