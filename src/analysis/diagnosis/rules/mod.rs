//! The rules, and the order in which they run.
//!
//! Each rule claims the idle time that it explains, so a cause must come before all of its possible symptoms.

mod allocator;
mod attention;
mod bound;
mod communication;
mod compilation;
mod copies;
mod data_parallel;
mod debug_mode;
mod device_wait;
mod dominant_op;
mod eager;
mod elementwise;
mod evaluation;
mod first_calls;
mod gemm_shapes;
mod graph_breaks;
mod hang;
mod host_stall;
mod host_sync;
mod inconclusive;
mod input;
mod launch_bound;
mod layout;
mod load_imbalance;
mod memory_growth;
mod memory_leak;
mod memory_limit;
mod merging;
mod optimizer;
mod outliers;
mod pauses;
mod profiler;
mod promotion;
mod serving;
mod slow_start;
mod straggler;
mod tensor_cores;
mod utilization;
mod warm_up;

use std::cmp::Reverse;
use std::future::ready;
use std::pin::Pin;

use model::{LogClock, Scope};
use protocol::finding::FindingKind;

use super::builder::FindingBuilder;
use super::context::RuleContext;
use crate::AnalysisCache;

/// A rule returns its finding, if it has one. It is a future so that it can yield during a pass over slices.
type Rule = for<'a> fn(&'a mut RuleContext<'_>) -> Pin<Box<dyn Future<Output = Option<FindingBuilder>> + 'a>>;

/// These rules explain the step time from the trace.
const STEP_TIME_RULES: &[Rule] = &[
    |context| Box::pin(first_calls::check(context)),
    |context| Box::pin(compilation::check(context)),
    |context| Box::pin(evaluation::check(context)),
    |context| Box::pin(debug_mode::check_values(context)),
    |context| Box::pin(pauses::check_checkpoints(context)),
    |context| Box::pin(pauses::check_garbage_collection(context)),
    |context| Box::pin(input::restart::check(context)),
    |context| Box::pin(input::check(context)),
    |context| Box::pin(straggler::check(context)),
    |context| Box::pin(ready(data_parallel::check_buffers(context))),
    |context| Box::pin(communication::check(context)),
    |context| Box::pin(allocator::check(context)),
    |context| Box::pin(copies::check(context)),
    |context| Box::pin(device_wait::check(context)),
    |context| Box::pin(profiler::check(context)),
    |context| Box::pin(ready(data_parallel::check_unused_parameters(context))),
    |context| Box::pin(optimizer::check(context)),
    |context| Box::pin(outliers::check(context)),
    |context| Box::pin(debug_mode::check_launches(context)),
    |context| Box::pin(ready(serving::graphs::check(context))),
    |context| Box::pin(ready(serving::overhead::check(context))),
    |context| Box::pin(host_sync::check(context)),
    |context| Box::pin(host_stall::check(context)),
    |context| Box::pin(graph_breaks::check(context)),
    |context| Box::pin(eager::check(context)),
    |context| Box::pin(launch_bound::check(context)),
    |context| Box::pin(dominant_op::check(context)),
    |context| Box::pin(attention::check(context)),
    |context| Box::pin(ready(layout::check(context))),
    |context| Box::pin(ready(tensor_cores::check(context))),
    |context| Box::pin(gemm_shapes::check(context)),
    |context| Box::pin(ready(serving::sampling::check(context))),
    |context| Box::pin(ready(serving::batch::check_padding(context))),
    |context| Box::pin(ready(serving::batch::check_size(context))),
    |context| Box::pin(ready(serving::prefills::check(context))),
];

/// These rules are about memory, system metrics and the capture itself.
const OTHER_RULES: &[Rule] = &[
    |context| Box::pin(ready(hang::check(context))),
    |context| Box::pin(memory_leak::check(context)),
    |context| Box::pin(ready(memory_limit::check(context))),
    |context| Box::pin(ready(memory_growth::check(context))),
    |context| Box::pin(ready(load_imbalance::check(context))),
    |context| Box::pin(ready(utilization::check(context))),
    |context| Box::pin(ready(slow_start::check(context))),
    |context| Box::pin(ready(warm_up::check(context))),
    |context| Box::pin(ready(serving::other_steps::check(context))),
    |context| Box::pin(inconclusive::check(context)),
];

/// An engine splits its compiled graph at attention, and the model decides its ops and their shapes.
const BY_DESIGN_IN_ENGINES: [FindingKind; 3] =
    [FindingKind::GraphBreaks, FindingKind::DominantOp, FindingKind::GemmShapes];

/// Runs every rule, and returns the context with its findings sorted: a failure, and then by descending saving.
pub async fn apply<'run>(cache: &AnalysisCache<'run>, scope: &Scope, clock: LogClock) -> RuleContext<'run> {
    let Some(steps) = cache.stack_steps(scope) else {
        return apply_all(cache, RuleContext::new(cache, scope, clock).await).await;
    };
    let judge = async |needs_stacks, with_stacks| {
        let mut context = RuleContext::new(cache, &steps.narrow(scope, needs_stacks), clock).await;
        (context.requested_scope, context.with_stacks) = (scope.clone(), with_stacks);
        apply_all(cache, context).await
    };
    let with_stacks = judge(true, Vec::new()).await.findings;
    judge(false, with_stacks).await
}

async fn apply_all<'run>(cache: &AnalysisCache<'run>, mut context: RuleContext<'run>) -> RuleContext<'run> {
    let mut left = context.step_time;
    apply_each(STEP_TIME_RULES, &mut context).await;
    if let Some(finding) = elementwise::check(cache, &context).await {
        context.record(finding);
    }
    profiler::deduct_tracer_cost(&mut context);
    merging::add_causes_from_stacks(&mut context.findings, &context.with_stacks);
    promotion::promote_largest_note(&mut context);
    apply_each(OTHER_RULES, &mut context).await;
    merging::merge_same_cause(&mut context.findings);
    if let Some(finding) = bound::check(cache, &context).await {
        context.record(finding);
    }
    context
        .findings
        .sort_by_key(|finding| (!finding.is_failure(), Reverse(finding.saving), finding.severity));
    // Estimates can overlap, but all fixes together cannot save more than the step.
    for finding in &mut context.findings {
        finding.saving = finding.saving.min(left);
        left -= finding.saving;
    }
    context
}

async fn apply_each(rules: &[Rule], context: &mut RuleContext<'_>) {
    for rule in rules {
        if let Some(finding) = rule(context)
            .await
            .filter(|finding| !(context.serves() && BY_DESIGN_IN_ENGINES.contains(&finding.kind)))
        {
            context.record(finding);
        }
    }
}
