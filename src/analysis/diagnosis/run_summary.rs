//! Reduces a run to the few lists that a comparison needs, so that the run does not have to stay open.

use model::{JobFact, KernelClass, LogClock, OrderedMap, Part, Picos, Role, Scope, Total};
use protocol::comparison::{Recorded, RunSummary, SummaryItem};
use protocol::finding::{Finding, FindingKind, Severity};
use protocol::options::{Options, Side};

use super::context::RuleContext;
use super::rules;
use super::statistics::{mean, variance};
use crate::memory::{self, AllocatorView};
use crate::op_times::{self, OpTime};
use crate::{AnalysisCache, layers, rows, steps};

pub async fn of(cache: &AnalysisCache<'_>, scope: &Scope, clock: LogClock) -> RunSummary {
    let (run, context) = (cache.run, rules::apply(cache, scope, clock).await);
    let op_steps = context.steps_covered(context.ops.origin);
    let item = |name: String, time| SummaryItem { name, side: None, time, calls: None };

    let step_rows = rows::steps(cache, &context.scope).await.data;
    let parts = Part::ALL
        .into_iter()
        .map(|part| {
            item(part.column_spec().1.into(), per_step(steps::part_total(&step_rows, part), step_rows.len()))
        })
        .filter(|part| part.time > 0)
        .collect();

    let times = layers::times(cache, &context.scope, &Options::default()).await;
    let layers = times
        .rows
        .iter()
        .map(|row| item(times.path(row), per_step(row.self_time, op_steps)))
        .filter(|layer| times.has_layers && layer.time > 0)
        .collect();

    let ops = items_by_name(&context.ops.data, op_steps);
    let kernels = op_times::by_kernel(cache.run, &context.scope).await;
    let kernels = items_by_name(&kernels.data, context.steps_covered(kernels.origin));
    // Every kernel is on a device, so its side needs no mention.
    let kernels = kernels.into_iter().map(|kernel| SummaryItem { side: None, ..kernel }).collect();

    let durations: Vec<Picos> = context.steps.iter().map(|step| step.duration).collect();
    // The rules judge a short capture without its first calls, but its tables have them.
    let is_set_apart =
        |finding: &&Finding| context.is_without_first_calls && finding.kind == FindingKind::FirstCall;
    let first_calls = context.findings.iter().find(is_set_apart).map_or(0, |finding| finding.saving);
    let timed = cache.stack_steps(scope).map_or(scope.clone(), |steps| steps.narrow(scope, false));
    RunSummary {
        name: cache.run.name.clone(),
        steps: if context.has_steps() { context.steps.len() as u32 } else { 0 },
        step_time: mean(&durations) + first_calls,
        variance: unexplained_variance(&context, &durations),
        items: [parts, ops, kernels, layers],
        types: op_types(&context),
        health: run.health.notes(),
        hosts: super::steps::mean_by_host(run, &timed)
            .into_iter()
            .map(|(host, time)| (run.hosts[host as usize].name.clone(), time))
            .collect(),
        recorded: recorded(&context),
        batch: context.batch,
        memory: AllocatorView::selected(run, scope, &Options::default())
            .map(|view| memory::by_category(view.allocator, view.peak)),
        batches: super::batches::by_kind(&context.engine_steps),
        findings: context.findings,
    }
}

/// A kernel that has no op is grouped by its class, since its name changes with its precision and its shapes.
fn op_types(context: &RuleContext) -> Vec<(String, f64)> {
    let times = context.compute_time_by(|op| {
        let (label, class) = (context.run.labels[op.label], context.run.tags(op.label).class);
        let is_by_class = label.role.is_kernel() && label.op.is_none() && class != KernelClass::Other;
        if is_by_class { class.names().0 } else { op.type_or_name() }
    });
    times
        .into_iter()
        .map(|(op_type, time)| (format!("{} {op_type}", context.side.name()), time as f64))
        .collect()
}

fn recorded(context: &RuleContext) -> Vec<Recorded> {
    let run = context.run;
    let has_role = |is_wanted: fn(Role) -> bool| !run.labels.with_role(is_wanted).is_empty();
    let kinds = [
        (Recorded::Ops, !context.ops.data.is_empty()),
        (Recorded::DeviceWork, context.side == Side::Device),
        (Recorded::InputWaits, has_role(|role| role == Role::InputWait) || context.has_precomputed_steps()),
        (Recorded::Collectives, !run.collectives.is_empty()),
        (Recorded::Stacks, run.has_fact(JobFact::HasStacks)),
        (Recorded::Allocations, !run.allocators.is_empty()),
        (Recorded::SystemMetrics, !run.metrics.gauges.is_empty()),
    ];
    kinds.into_iter().filter(|(_, is_recorded)| *is_recorded).map(|(kind, _)| kind).collect()
}

/// Returns the variance of the step time. If a problem explains a minority of slow steps, their excess is
/// part of the job and not noise, so it is subtracted first.
fn unexplained_variance(context: &RuleContext, durations: &[Picos]) -> Option<f64> {
    let is_intermittent = |finding: &Finding| {
        finding.severity == Severity::Problem
            && finding.kind != FindingKind::MemoryLeak
            && 2 * finding.steps.len() <= durations.len()
    };
    if !context.findings.iter().any(is_intermittent) {
        return variance(durations);
    }
    let unexplained = durations.iter().zip(&context.explained_excess).map(|(time, excess)| time - excess);
    variance(&unexplained.collect::<Vec<_>>())
}

fn per_step(total: Total, steps: usize) -> Picos {
    (total / steps.max(1) as Total).clamp(0, Picos::MAX.into()) as Picos
}

/// Adds up the rows that have the same name and side, and divides them by the number of steps.
fn items_by_name(rows: &[OpTime], steps: usize) -> Vec<SummaryItem> {
    let mut totals = OrderedMap::<(&str, bool), (Total, f64)>::default();
    for row in rows {
        let (time, calls) = totals.entry((row.name, row.side == Side::Device)).or_default();
        *time += row.time;
        *calls += row.calls as f64;
    }
    let item = |((name, is_device), (time, calls)): ((&str, bool), (Total, f64))| SummaryItem {
        name: name.into(),
        side: Some(Side::of(is_device)),
        time: per_step(time, steps),
        calls: Some(calls / steps as f64),
    };
    totals.into_iter().map(item).collect()
}
