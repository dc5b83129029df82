//! `tensor-cores`: matmuls and convolutions run in FP32 without Tensor Cores. Precision is the user's choice,
//! so this is only ever a note.

use model::{JobFact, OrderedMap, Precision, Tag, Total};
use protocol::finding::FindingKind;
use protocol::snippets::Snippet;

use crate::diagnosis::advice::{Advice, JAX, PYTORCH, TENSORFLOW, When};
use crate::diagnosis::builder::FindingBuilder;
use crate::diagnosis::context::RuleContext;
use crate::diagnosis::names;
use crate::diagnosis::thresholds::Thresholds;
use crate::op_times::OpTime;

/// Below this, changing the precision saves less than a tenth of the step.
const THRESHOLDS: Thresholds = Thresholds { note: 0.20, problem: f64::INFINITY };
/// Tensor Cores were introduced with this compute capability.
const MIN_COMPUTE_CAPABILITY: f64 = 7.0;
/// Tensor Cores have eight or more times the peak FLOP/s, but real kernels become memory-bound long before.
const SAVED_FRACTION: f64 = 0.5;

const ADVICE: Advice = Advice {
    general: "If the model allows it, compute in FP16 or BF16, with sizes that are multiples of 8.",
    specific: &[
        (
            &[PYTORCH, When::Has(JobFact::Bf16Device)],
            "If the model allows it, use mixed precision, with sizes that are multiples of 8. To keep \
             FP32 tensors, allow TF32 instead with `torch.set_float32_matmul_precision(\"high\")`.",
            Some(Snippet::TorchBf16),
        ),
        (
            &[PYTORCH, When::Has(JobFact::Trains)],
            "If the model allows it, use mixed precision, with sizes that are multiples of 8. FP16 needs \
             loss scaling:",
            Some(Snippet::TorchFp16Training),
        ),
        (
            &[PYTORCH],
            "If the model allows it, use mixed precision, with sizes that are multiples of 8:",
            Some(Snippet::TorchFp16),
        ),
        (
            &[TENSORFLOW, When::Has(JobFact::Bf16Device), When::Lacks(JobFact::OldTensorFlow)],
            "If the model allows it, use mixed precision, with sizes that are multiples of 8. Set this \
             before building the model:",
            Some(Snippet::TensorFlowBf16),
        ),
        (
            &[TENSORFLOW, When::Lacks(JobFact::OldTensorFlow)],
            "If the model allows it, use mixed precision, with sizes that are multiples of 8. Set this \
             before building the model. `fit` then scales the loss; your own loop needs a \
             `LossScaleOptimizer`.",
            Some(Snippet::TensorFlowFp16),
        ),
        (
            &[JAX, When::Has(JobFact::Bf16Device)],
            "If the model allows it, cast the inputs of matmuls to `jnp.bfloat16`, or allow TF32:",
            Some(Snippet::JaxTf32),
        ),
    ],
};

pub fn check(context: &mut RuleContext<'_>) -> Option<FindingBuilder> {
    let run = context.run;
    let capability = run.environment_value("Compute capability").and_then(|text| text.parse::<f64>().ok());
    if !capability
        .map_or(run.has_fact(JobFact::CudaDevice), |capability| capability >= MIN_COMPUTE_CAPABILITY)
    {
        return None;
    }
    let is_in_fp32 = |kernel: &OpTime| {
        let metrics = run.labels.attributes(kernel.label).op_metrics;
        let is_eligible =
            metrics.is_tensor_core_eligible || run.tags(kernel.label).tag == Some(Tag::PlainFp32);
        is_eligible
            && !metrics.uses_tensor_cores
            && !metrics.is_half
            && metrics.precision != Some(Precision::Fp64)
    };
    let mut by_op = OrderedMap::<&str, Total>::default();
    for kernel in context.kernels.data.iter().filter(|kernel| is_in_fp32(kernel)) {
        *by_op.entry(kernel.type_or_name()).or_default() += kernel.time;
    }
    let times = context.in_each_step(by_op.values().sum());
    let severity = context.severity(&times, THRESHOLDS)?;
    let (op, _) = by_op.into_iter().max_by_key(|(_, time)| *time)?;
    context.claim_kernels(&is_in_fp32);
    let caveat = if capability.is_some() {
        ""
    } else {
        ", though the capture does not say whether the device has any"
    };
    let summary = format!(
        "Matmuls (GEMMs) and convolutions, mostly {}, run in FP32 without Tensor Cores for {}{caveat}.",
        names::truncated(op),
        context.describe_cost(&times),
    );
    let finding = FindingBuilder::new(FindingKind::TensorCores, severity, op, summary, ADVICE)
        .with_costs(context.saving_of_faster_kernels(&times, SAVED_FRACTION))
        .with_assumed_saving();
    Some(finding.with_evidence(context.evidence("kernels").with_filter(op)))
}
