//! `gemm-shapes`: GEMMs whose sizes are not aligned, or too small to fill the device.

use model::{KernelClass, Tag};
use protocol::finding::FindingKind;

use crate::diagnosis::advice::Advice;
use crate::diagnosis::builder::FindingBuilder;
use crate::diagnosis::context::RuleContext;
use crate::diagnosis::names;
use crate::diagnosis::thresholds::Thresholds;
use crate::op_times::OpTime;

const UNALIGNED_THRESHOLDS: Thresholds = Thresholds { note: 0.05, problem: 0.20 };
/// The model decides most sizes, so small GEMMs are never a problem by themselves.
const SMALL_THRESHOLDS: Thresholds = Thresholds { note: 0.20, problem: f64::INFINITY };
/// With fewer thread blocks for each multiprocessor, at least half of them have no work.
const MAX_SMALL_BLOCKS: f64 = 0.5;
/// An aligned kernel is at least twice as fast, and a small one does twice the work in the same time.
const SAVED_FRACTION: f64 = 0.5;

const UNALIGNED: Advice = Advice::general(
    "Pad the vocabulary, the hidden sizes and the sequence length to multiples of 8, or better of 64.",
);
const SMALL: Advice = Advice::general(
    "Raise the batch size, or merge GEMMs that share an input, such as those for queries, keys and values.",
);

type Filter<'a> = &'a dyn Fn(&OpTime) -> bool;

pub async fn check(context: &mut RuleContext<'_>) -> Option<FindingBuilder> {
    let run = context.run;
    let is_unaligned = |kernel: &OpTime| run.tags(kernel.label).tag == Some(Tag::Unaligned);
    let is_small = |kernel: &OpTime| {
        let blocks = run.labels.attributes(kernel.label).op_metrics.blocks_per_multiprocessor;
        run.tags(kernel.label).class == KernelClass::Gemm
            && blocks.is_some_and(|blocks| blocks.get() > 0.0 && blocks.get() < MAX_SMALL_BLOCKS)
    };
    let cases: [(Filter, _, _, _); 2] = [
        (
            &is_unaligned,
            UNALIGNED_THRESHOLDS,
            "have sizes that are not aligned, and so use slow kernels,",
            UNALIGNED,
        ),
        (&is_small, SMALL_THRESHOLDS, "are too small to fill half of the device's multiprocessors", SMALL),
    ];
    for (is_affected, thresholds, what, advice) in cases {
        let times = context.in_each_step(context.kernel_time(is_affected));
        let Some(severity) = context.severity(&times, thresholds) else { continue };
        let top = context
            .kernels
            .data
            .iter()
            .filter(|kernel| is_affected(kernel))
            .max_by_key(|kernel| kernel.time)?;
        let (label, subject) = (top.label, top.type_or_name());
        context.claim_kernels(is_affected);
        let summary = format!(
            "GEMMs, mostly of {}, {what} for {}.",
            names::truncated(subject),
            context.describe_cost(&times)
        );
        let example = context.longest_slice(&|other, _| other == label).await;
        let finding = FindingBuilder::new(FindingKind::GemmShapes, severity, subject, summary, advice);
        return Some(
            finding
                .with_costs(context.saving_of_faster_kernels(&times, SAVED_FRACTION))
                .with_assumed_saving()
                .at_slice(run, example),
        );
    }
    None
}
