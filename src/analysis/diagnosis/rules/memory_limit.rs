//! `memory-limit` and `memory-peak`: an allocator has run out of memory or is nearly full, or a snapshot only has its peak.

use std::cmp::Reverse;

use model::{Code, FailedAllocation, JobFact, MemoryCategory, MemoryPhase, Origin, Sample, units};
use protocol::finding::{FindingKind, Severity};
use protocol::snippets::Snippet;

use crate::diagnosis::advice::{Advice, JAX, TENSORFLOW};
use crate::diagnosis::builder::FindingBuilder;
use crate::diagnosis::context::RuleContext;
use crate::diagnosis::evidence::Evidence;
use crate::diagnosis::names;
use crate::memory::savings::{self, Change};
use crate::memory::{self, AllocatorView};

/// From this fraction of the capacity, a slightly larger batch or some fragmentation makes an allocation fail.
const NEARLY_FULL: f64 = 0.9;
/// A category or a saving under 1/N of the total is not worth naming.
const NAMED_ONE_IN: u64 = 20;

const SMALLER_BATCH: Advice =
    Advice::general("Use a smaller batch. In training, accumulate gradients to keep the batch's effect.");
const SMALLER_MODEL: Advice =
    Advice::general("Use a smaller batch or a lower precision, or split the model over more devices.");
const SMALLER_WEIGHTS: Advice = Advice::general(
    "A smaller batch would save little. Keep the weights in a lower precision, train fewer of them, or split the model over more devices.",
);
const NO_GRADIENTS: Advice = Advice::general(
    "The forward pass keeps its activations, but no backward pass was recorded. If the job does not train, run it under \
     `torch.no_grad()`, which frees them. If it does, checkpoint each repeated block with `torch.utils.checkpoint`.",
);
const CHECKPOINTING: Advice = Advice {
    general: "Checkpoint each repeated block with `torch.utils.checkpoint`, or in transformers call `gradient_checkpointing_enable()`. That \
              costs one more forward pass. The Memory page has what other changes would save.",
    specific: &[
        (&[JAX], "Wrap each repeated block in `jax.checkpoint`. That costs one more forward pass.", None),
        (
            &[TENSORFLOW],
            "Wrap each repeated block in `tf.recompute_grad`. That costs one more forward pass.",
            None,
        ),
    ],
};
const SMALLER_STATE: Advice = Advice::general(
    "Use an optimizer with 8-bit state, or shard the state over the ranks. The Memory page has what other changes would save.",
);
const FRAGMENTATION: Advice = Advice {
    general: "",
    specific: &[(
        &[],
        "Let the allocator's segments grow. Set this before the first use of the GPU:",
        Some(Snippet::TorchExpandableSegments),
    )],
};

pub fn check(context: &RuleContext) -> Option<FindingBuilder> {
    let run = context.run;
    let views = AllocatorView::all(run, &context.requested_scope);
    let failed = Vec::from_iter(views.iter().filter_map(|view| Some((view, view.last_failure()?))));
    if let Some(&(view, failure)) =
        failed.iter().min_by_key(|(view, failure)| view.sample(failure.sample).time)
    {
        return Some(explain_failure(context, view, failure, failed.len() - 1));
    }
    if run.health.has(Code::OutOfMemory)
        && run.allocators.iter().all(|allocator| allocator.failures.is_empty())
    {
        let summary = "An allocation failed: out of memory.".into();
        let finding = FindingBuilder::new(
            FindingKind::MemoryLimit,
            Severity::Problem,
            "memory",
            summary,
            SMALLER_MODEL,
        );
        return Some(finding.with_evidence(Evidence::page("health")).independent_of_steps());
    }
    let fraction = |view: &AllocatorView| {
        view.allocator
            .capacity
            .filter(|bytes| *bytes > 0)
            .map(|bytes| view.peak_bytes() as f64 / bytes as f64)
    };
    let view = views.iter().max_by(|a, b| {
        fraction(a)
            .unwrap_or(0.0)
            .total_cmp(&fraction(b).unwrap_or(0.0))
            .then(a.peak_bytes().cmp(&b.peak_bytes()))
    })?;
    let kind = match fraction(view) {
        // A leak already explains why the memory fills up.
        Some(NEARLY_FULL..) if !context.has_finding(FindingKind::MemoryLeak) => FindingKind::MemoryLimit,
        _ if run.slice_count() == 0 && !context.has_steps() => FindingKind::MemoryPeak,
        _ => return None,
    };
    let capacity = view.allocator.capacity.zip(fraction(view));
    let capacity = capacity.map_or(String::new(), |(bytes, fraction)| {
        format!(" of {} ({:.0}%)", units::bytes(bytes), 100.0 * fraction)
    });
    let (prediction, advice) = best_change(context, view);
    let summary = format!(
        "Memory peaks at {}{capacity} on {}.{}{prediction}",
        units::bytes(view.peak_bytes()),
        view.name,
        holders(view, view.peak)
    );
    let source = line_worth_naming(view, view.peak).map_or("", |(line, _)| line);
    Some(finish(FindingBuilder::new(kind, Severity::Note, &view.name, summary, advice), view, source))
}

fn finish(finding: FindingBuilder, view: &AllocatorView, source: &str) -> FindingBuilder {
    let evidence = Evidence::page("memory").with("allocator", &view.name);
    FindingBuilder { source: source.into(), ..finding.with_evidence(evidence).independent_of_steps() }
}

fn explain_failure(
    context: &RuleContext,
    view: &AllocatorView,
    failure: FailedAllocation,
    other_failures: usize,
) -> FindingBuilder {
    let (origin, Sample { used, reserved, .. }) =
        (&view.allocator.origins[failure.origin as usize], view.sample(failure.sample));
    let caller = match (origin.source.as_str(), origin.op.as_str()) {
        ("", "") => "An allocation".into(),
        ("", op) => names::truncated(op),
        (line, _) => names::file_and_line(line),
    };
    let free =
        failure.device_free.map_or(String::new(), |free| format!(", which had {} free", units::bytes(free)));
    let mut summary = format!(
        "{caller} asked for {} on {}{free}, and ran out of memory with {} allocated.",
        units::bytes(failure.bytes),
        view.name,
        units::bytes(used)
    );
    summary += &holders(view, failure.sample);
    let (unused, is_fragmented) = (view.unused_bytes(failure.sample), view.is_fragmented(failure));
    summary += &match (is_fragmented, reserved) {
        (_, 0) => String::new(),
        (true, _) => format!(
            " Fragmentation is the cause: {} was reserved but unused, in pieces that were too small.",
            units::bytes(unused)
        ),
        (false, _) => {
            format!(" Fragmentation is not the cause: only {} was reserved but unused.", units::bytes(unused))
        }
    };
    let (prediction, advice) = if is_fragmented && !view.allocator.is_expandable {
        (String::new(), FRAGMENTATION)
    } else {
        best_change(context, view)
    };
    summary += &prediction;
    if other_failures > 0 {
        summary += &format!(" {} failed too.", units::counted(other_failures, "other allocator"));
    }
    finish(
        FindingBuilder::new(FindingKind::MemoryLimit, Severity::Problem, &view.name, summary, advice),
        view,
        &origin.source,
    )
}

/// Returns the line that holds the most memory, unless that is a small part of it.
fn line_worth_naming<'a>(view: &AllocatorView<'a>, sample: u32) -> Option<(&'a str, u64)> {
    memory::largest_line(view.allocator, sample)
        .filter(|(_, bytes)| *bytes > view.sample(sample).used / NAMED_ONE_IN)
}

/// Returns a sentence on the categories and one on the line that holds the most, each after a space.
fn holders(view: &AllocatorView, sample: u32) -> String {
    let (bytes, total) = (memory::by_category(view.allocator, sample), view.sample(sample).used);
    let mut categories = Vec::from_iter(
        MemoryCategory::ALL.into_iter().zip(bytes).filter(|(_, bytes)| *bytes > total / NAMED_ONE_IN),
    );
    categories.sort_by_key(|(_, bytes)| Reverse(*bytes));
    let words = Vec::from_iter(
        categories.iter().map(|(category, bytes)| format!("{} {}", category.names().1, units::bytes(*bytes))),
    );
    let is_known = categories.iter().any(|(category, _)| *category != MemoryCategory::Unknown);
    let line = line_worth_naming(view, sample).map(|(line, bytes)| {
        format!(" {} holds the most, {}.", names::file_and_line(line), units::bytes(bytes))
    });
    is_known.then(|| format!(" By category: {}.", words.join(", "))).into_iter().chain(line).collect()
}

/// Returns a sentence on the change that saves the most, and the advice for it.
fn best_change(context: &RuleContext, view: &AllocatorView) -> (String, Advice) {
    let is_backward = |origin: &Origin| origin.phase == MemoryPhase::Backward;
    let may_only_infer = view.last_failure().is_none()
        && !context.run.has_fact(JobFact::Trains)
        && !view.allocator.origins.iter().any(is_backward);
    let advice = |change| match change {
        Change::Checkpointing if may_only_infer => Some(NO_GRADIENTS),
        Change::Checkpointing => Some(CHECKPOINTING),
        Change::HalfBatch => Some(SMALLER_BATCH),
        Change::EightBitOptimizer => Some(SMALLER_STATE),
        _ => None,
    };
    let savings = savings::predict(context.run, view, None);
    let mut worthwhile =
        savings.iter().filter(|saving| saving.saved > Some(view.peak_bytes() / NAMED_ONE_IN));
    let Some((saving, advice)) = worthwhile.find_map(|saving| Some((saving, advice(saving.change)?))) else {
        let bytes = memory::by_category(view.allocator, view.peak);
        let weights =
            [MemoryCategory::Parameters, MemoryCategory::Gradients].map(|category| bytes[category as usize]);
        let is_mostly_weights = weights[0].saturating_add(weights[1]) > view.peak_bytes() / 2;
        return (String::new(), if is_mostly_weights { SMALLER_WEIGHTS } else { SMALLER_MODEL });
    };
    let until = if view.last_failure().is_some() { " up to there" } else { "" };
    (
        format!(
            " With {}, the peak{until} would be about {}.",
            saving.change.names().1,
            units::bytes(saving.peak)
        ),
        advice,
    )
}
