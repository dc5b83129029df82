//! `launch-bound`: the device finishes its kernels faster than the CPU launches them.

use model::{Intervals, JobFact, MICROSECOND, Part, Picos, units};
use protocol::finding::FindingKind;
use protocol::options::Side;
use protocol::snippets::Snippet;

use crate::activity::{ActivityKind, activity_kind};
use crate::diagnosis::advice::{Advice, GENERATE, JAX, PYTORCH, TENSORFLOW, When};
use crate::diagnosis::builder::FindingBuilder;
use crate::diagnosis::context::RuleContext;
use crate::diagnosis::culprit;
use crate::diagnosis::gaps::short_gaps;
use crate::diagnosis::statistics::median;
use crate::diagnosis::thresholds::Thresholds;
use crate::index::phases::Phase;
use crate::rows::Origin;

/// Even a full queue leaves a few microseconds between kernels, which adds up to as much as 10%.
const THRESHOLDS: Thresholds = Thresholds { note: 0.15, problem: 0.30 };
/// A launch from Python takes tens of microseconds, so kernels of this duration keep the queue full.
const SMALL_KERNEL_BELOW: Picos = 100 * MICROSECOND;

const ADVICE: Advice = Advice {
    general: "Launch fewer and larger kernels: raise the batch size, or compile the step so that ops are \
              fused.",
    specific: &[
        (&[PYTORCH, When::Has(JobFact::Generates)], GENERATE, None),
        (
            &[When::Has(JobFact::TensorRtEngine)],
            "Raise the batch size, or capture the call of the TensorRT engine in a CUDA graph and replay that.",
            None,
        ),
        (
            &[PYTORCH, When::Has(JobFact::CudaDevice), When::Has(JobFact::Trains)],
            "Launch fewer and larger kernels: raise the batch size, use a fused optimizer, or fuse ops \
             and replay them as a CUDA graph:",
            Some(Snippet::TorchCudaGraphs),
        ),
        (
            &[PYTORCH, When::Has(JobFact::CudaDevice)],
            "Launch fewer and larger kernels: raise the batch size, or fuse ops and replay them as a CUDA \
             graph:",
            Some(Snippet::TorchCudaGraphs),
        ),
        (
            &[PYTORCH],
            "Launch fewer and larger kernels: raise the batch size, or fuse ops:",
            Some(Snippet::TorchCompile),
        ),
        (
            &[TENSORFLOW, When::Has(JobFact::CudaDevice)],
            "Launch fewer and larger kernels: raise the batch size, or let XLA fuse ops. Set this before \
             the first step:",
            Some(Snippet::TensorFlowJit),
        ),
        (
            &[JAX],
            "Give each call more work: put the whole step under one `jax.jit`, or several steps under \
             `jax.lax.scan`.",
            None,
        ),
    ],
};

pub async fn check(context: &mut RuleContext<'_>) -> Option<FindingBuilder> {
    // Compiling the step fixes both this and eager execution, so one finding is enough.
    if context.side != Side::Device || context.has_finding(FindingKind::EagerExecution) {
        return None;
    }
    let gaps = short_gaps(context, &context.idle).without(&context.activity[ActivityKind::Sync]);
    let costs = context.claim_idle(&gaps);
    let costs = context.fill_in_precomputed(costs, Part::Launch);
    let severity = context.severity(&costs, THRESHOLDS)?;

    let (run, mut durations) = (context.run, Vec::new());
    let is_compute =
        |label, is_device| activity_kind(run, label, is_device) == Some(ActivityKind::DeviceCompute);
    context.visit(&is_compute, &mut |slice, _| durations.push(run.slices.duration[slice])).await;
    let kernels_per_step = durations.len() / context.steps_covered(Origin::Events);
    let median_duration = median(durations);
    let (subject, kernels, page) = match kernels_per_step {
        // If the kernels are linked to no step, the gaps cannot be attributed to their launches.
        0 if !context.has_precomputed_steps() => return None,
        0 => ("kernel launches", "its kernels".into(), "overview"),
        count => (
            if median_duration < SMALL_KERNEL_BELOW { "small kernels" } else { "kernel launches" },
            format!(
                "{} with a median duration of {}",
                units::counted(count, "kernel"),
                units::duration(median_duration)
            ),
            "idle",
        ),
    };
    let culprit = culprit::of(context, &gaps).await;
    let summary = format!(
        "The device is idle for {} while the CPU prepares and launches {kernels}{}.{}",
        context.describe_cost(&costs),
        culprit.clause(run),
        by_phase(context, &gaps)
    );
    let subject = culprit.name(run).filter(|_| culprit.is_specific).unwrap_or(subject.into());
    let finding = FindingBuilder::new(FindingKind::LaunchBound, severity, subject, summary, ADVICE);
    Some(finding.with_costs(costs).caused_by(culprit.innermost).with_evidence(context.evidence(page)))
}

/// Returns a sentence that divides the idle time among the phases, if several have a part in it.
fn by_phase(context: &RuleContext, gaps: &Intervals) -> String {
    /// A phase with under 1/N of the time is not worth naming.
    const ONE_IN: Picos = 20;
    let times = Phase::ALL.into_iter().zip(context.phases.divide(gaps));
    let named = times.filter(|&(phase, time)| phase != Phase::Other && time > gaps.length() / ONE_IN);
    let steps = context.steps.len().max(1) as Picos;
    let words: Vec<String> =
        named.map(|(phase, time)| format!("{} {}", phase.name(), units::duration(time / steps))).collect();
    if words.len() > 1 { format!(" By phase: {}.", words.join(", ")) } else { String::new() }
}
