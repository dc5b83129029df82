//! Calls and self time by op and by kernel, as plain lists for findings and comparisons.

use model::{InputKind, LabelId, OrderedMap, OrderedSet, Purpose, Role, Run, Scope, Total};
use protocol::options::Side;

use crate::cache::AnalysisCache;
use crate::device_calls::CallStats;
use crate::labels::launching_op;
use crate::rows::{self, Sourced};

pub struct OpTime<'run> {
    pub name: &'run str,
    /// The op's type, or for a kernel the op that launched it. It is empty for an op that is named by its
    /// type, whose row therefore covers all of its call sites.
    pub op_type: &'run str,
    pub side: Side,
    pub label: LabelId,
    /// This is false for a wait, a copy or a collective, and for an op that only launches one.
    pub is_compute: bool,
    pub calls: u64,
    pub time: Total,
}

impl<'run> OpTime<'run> {
    pub fn type_or_name(&self) -> &'run str {
        if self.op_type.is_empty() { self.name } else { self.op_type }
    }
}

/// The ops that the steps ran. The work of input pipelines is omitted, and a wait for it counts in full.
pub async fn by_op<'run>(cache: &AnalysisCache<'run>, scope: &Scope) -> Sourced<Vec<OpTime<'run>>> {
    let (run, Sourced { data: totals, origin }) = (cache.run, rows::ops(cache, scope).await);
    let ops_launching = |role: Role| -> OrderedSet<&str> {
        run.labels.ids().filter(|&id| run.labels[id].role == role).map(|id| launching_op(run, id)).collect()
    };
    let (collective_ops, compute_ops) = (ops_launching(Role::CollectiveKernel), ops_launching(Role::Kernel));
    let mut ops = OrderedMap::<(&str, bool), OpTime>::default();
    for (id, stats) in totals.by_label() {
        let (label, op_metrics) = (run.labels[id], &run.labels.attributes(id).op_metrics);
        let is_wait = label.role == Role::InputWait;
        if !is_wait && op_metrics.input.is_some_and(|kind| kind != InputKind::Enqueueing) {
            continue;
        }
        let op = label.op.map(|op| run.labels[op]);
        let name = &run.labels[op.map_or(label.title, |op| op.name)];
        let op_type = op.filter(|op| op.kind != op.name).map_or("", |op| &run.labels[op.kind]);
        for side in Side::BOTH
            .into_iter()
            .filter(|&side| stats.ran_on(side) && (op.is_some() || side == Side::Device))
        {
            let is_compute = match (label.role, side) {
                (Role::Op, Side::Device) if stats.ran_on(Side::Host) => {
                    compute_ops.contains(name) && !collective_ops.contains(name)
                }
                (role, _) => {
                    matches!(role, Role::Op | Role::Kernel)
                        && !matches!(
                            op_metrics.purpose,
                            Some(Purpose::Checkpoint | Purpose::GarbageCollection)
                        )
                }
            };
            let empty = OpTime { name, op_type, side, label: id, is_compute, calls: 0, time: 0 };
            let (row, times) = (ops.entry((name, side == Side::Device)).or_insert(empty), stats.on(side));
            // Calls are counted on the CPU if possible, because one call of an op can launch several kernels.
            let calls = if stats.ran_on(Side::Host) { stats.on(Side::Host).calls } else { times.calls };
            row.calls = row.calls.saturating_add(calls);
            row.time += if is_wait { times.total } else { times.self_time };
        }
    }
    Sourced { data: ops.into_values().filter(|row| row.time > 0).collect(), origin }
}

/// A kernel has one row for each combination of launching op and launch configuration.
pub async fn by_kernel<'run>(run: &'run Run, scope: &Scope) -> Sourced<Vec<OpTime<'run>>> {
    let Sourced { data: kernels, origin } = rows::kernels(run, scope).await;
    let row = |(label, calls): (LabelId, CallStats)| OpTime {
        name: &run.labels[run.labels[label].title],
        op_type: launching_op(run, label),
        side: Side::Device,
        label,
        is_compute: run.labels[label].role == Role::Kernel,
        calls: calls.count,
        time: calls.total,
    };
    Sourced { data: kernels.into_iter().map(row).collect(), origin }
}
