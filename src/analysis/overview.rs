//! Summary figures for a whole scope: op placement, eager execution, precision and throughput.

use model::units::{per_second, percent};
use model::{ColumnSpec, OpMetrics, OverviewMetric, Role, Scope, Table, Total, Unit};
use protocol::columns;
use protocol::options::Side;

use crate::batch_size::{self, BatchSize};
use crate::cache::AnalysisCache;
use crate::flop_rates::{self, FlopRates};
use crate::ops::{Grouping, OpRow, group_ops};

use crate::rows::{self, Origin, Sourced};
use crate::statistics;

/// Arrays are indexed by `Side`. A figure is `None` if the capture lacks the data for it.
struct OverviewRow {
    device_ops_percent: Option<f64>,
    /// Whether launches were recorded without their kernels, which makes op placement unknown.
    lacks_kernels: bool,
    eager_percent: [Option<f64>; 2],
    idle_percent: [Option<f64>; 2],
    half_precision_percent: Option<f64>,
    tensor_core_percent: Option<f64>,
    matrix_unit_percent: Option<f64>,
    flop_rates: FlopRates,
    batch_size: Option<BatchSize>,
    samples_per_second: Option<f64>,
    origin: Origin,
}

async fn overview(cache: &AnalysisCache<'_>, scope: &Scope) -> OverviewRow {
    let (run, Sourced { data: totals, origin }) = (cache.run, rows::ops(cache, scope).await);
    let ops = group_ops(run, &totals, Grouping::Source);
    let figure = |figure, measured| rows::overview_figure(run, scope, figure, measured);
    let sum = |amount: &dyn Fn(&OpRow) -> Total| ops.iter().map(amount).sum::<Total>();

    // The CPU call of an op that launches device work is not a CPU op. Only events link the two.
    let is_launcher = |row: &OpRow| origin == Origin::Events && row.stats.ran_on(Side::Device);
    let cpu_calls = sum(&|row| if is_launcher(row) { 0 } else { row.stats.on(Side::Host).calls.into() });
    let device_calls = sum(&|row| row.stats.on(Side::Device).calls.into());
    let lacks_kernels = device_calls == 0 && run.labels.iter().any(|label| label.role == Role::Launch);
    let device_ops = percent(device_calls, cpu_calls + device_calls).filter(|_| !lacks_kernels);

    let op_time = [
        sum(&|row| row.stats.on(Side::Host).self_time + row.stats.driver_time),
        sum(&|row| row.stats.on(Side::Device).self_time),
    ];
    let eager = |side: Side| {
        percent(sum(&|row| row.eager_time[side as usize]), op_time[side as usize])
            .filter(|_| rows::records_eager_mode(run))
    };
    let idle_time = rows::time_between_ops(run, scope).await;
    let idle =
        |side: Side| percent(idle_time[side as usize], idle_time[side as usize] + op_time[side as usize]);

    let kernels = rows::kernels(run, scope).await.data;
    let kernel_time = |is_counted: fn(&OpMetrics) -> bool| {
        let compute = kernels.iter().filter(|(label, _)| run.labels[*label].role == Role::Kernel);
        compute
            .filter(|(label, _)| is_counted(&run.labels.attributes(*label).op_metrics))
            .map(|(_, calls)| calls.total)
            .sum::<Total>()
    };
    let kernel_percent =
        |is_counted: fn(&OpMetrics) -> bool| percent(kernel_time(is_counted), kernel_time(|_| true));

    let flop_rates = flop_rates::of(cache, scope).await;
    let batch_size = batch_size::of(cache, scope).await;
    let samples = batch_size.as_ref().filter(|batch| batch.is_of_whole_step).map(|batch| batch.size);
    let step_time = statistics::mean(&rows::step_durations(run, scope));
    OverviewRow {
        device_ops_percent: figure(OverviewMetric::DeviceOps, device_ops),
        lacks_kernels,
        eager_percent: [
            figure(OverviewMetric::HostEager, eager(Side::Host)),
            figure(OverviewMetric::DeviceEager, eager(Side::Device)),
        ],
        idle_percent: [
            figure(OverviewMetric::HostIdle, idle(Side::Host)),
            figure(OverviewMetric::DeviceIdle, idle(Side::Device)),
        ],
        half_precision_percent: figure(OverviewMetric::Half, kernel_percent(|op_metrics| op_metrics.is_half)),
        tensor_core_percent: kernel_percent(|op_metrics| op_metrics.uses_tensor_cores),
        matrix_unit_percent: figure(OverviewMetric::MatrixUnit, None),
        flop_rates,
        batch_size,
        samples_per_second: samples.zip(step_time).and_then(|(samples, time)| per_second(samples, time)),
        origin: rows::overview_origin(run, !ops.is_empty()),
    }
}

const NO_CPU_OPS: &str = "No CPU op was recorded.";
const NO_DEVICE_WORK: &str = "No device work was recorded.";
const NO_KERNELS: &str = "No GPU kernel was recorded.";
const NO_FLOPS: &str = "The capture records no FLOPs, and no shapes to estimate them from.";
const NO_BATCH_SIZE: &str = "The capture does not record the batch size.";

const CPU_OPS: ColumnSpec = (
    "host_ops_percent",
    "Ops on CPU",
    "Share of the op calls that launched nothing, such as views. It counts calls, not time.",
);
const DEVICE_OPS: ColumnSpec =
    ("device_ops_percent", "Ops on device", "Share of the op calls that ran on a device.");
const CPU_EAGER: ColumnSpec = (
    "host_eager_percent",
    "Eager on CPU",
    "Share of the ops' CPU time in eager mode, outside of traced or compiled functions.",
);
const DEVICE_EAGER: ColumnSpec =
    ("device_eager_percent", "Eager on device", "Share of the device time that eager ops launched.");
const HALF_PRECISION: ColumnSpec = (
    "half_percent",
    "16-bit compute",
    "Share of the compute kernels' time at 16 bits or fewer, judged by names and input types.",
);
const SINGLE_PRECISION: ColumnSpec =
    ("single_percent", "32-bit compute", "Share of the compute kernels' time that is not 16-bit compute.");
const TENSOR_CORES: ColumnSpec = (
    "tensor_core_percent",
    "On Tensor Cores",
    "Share of the compute kernels' time in kernels that use Tensor Cores.",
);
const CPU_IDLE: ColumnSpec = (
    "host_idle_percent",
    "CPU between ops",
    "Share of each thread's time, from its first op to its last, in which no op ran.",
);
const DEVICE_IDLE: ColumnSpec = (
    "device_idle_percent",
    "Device between ops",
    "Idle time between device work, as a share of that plus the summed time of the work.",
);
const MATRIX_UNIT: ColumnSpec = (
    "matrix_unit_percent",
    "MXU utilization",
    "Matrix unit utilization as the capture records it, over the whole capture.",
);
const UTILIZATION: ColumnSpec = (
    "peak_percent",
    "FLOPS utilization (MFU)",
    "Achieved FLOP/s as a share of the devices' 16-bit peak, or that of FP8 or FP4 for such ops. Recomputed ops count too.",
);
const COVERAGE: ColumnSpec = (
    "flops_known_percent",
    "FLOP coverage",
    "Share of the device compute time whose FLOPs are known and counted.",
);
const ACHIEVED: ColumnSpec = (
    columns::FLOPS_PER_S,
    "Achieved FLOP/s",
    "Known FLOPs of all devices, divided by the time of the steps or of the chosen range.",
);
const THROUGHPUT: ColumnSpec =
    ("examples_per_s", "Throughput (samples/s)", "Batch size divided by the mean step time, for one host.");

pub async fn table<'run>(cache: &AnalysisCache<'run>, scope: &Scope) -> Table<'run> {
    let row = overview(cache, scope).await;
    let no_placement =
        if row.lacks_kernels { "Launches were recorded, but no device work." } else { NO_CPU_OPS };
    let no_eager = |otherwise| match rows::records_eager_mode(cache.run) {
        true => otherwise,
        false => "The precomputed files do not record it.",
    };
    let (no_peak, no_coverage) = match row.flop_rates.achieved {
        Some(_) if row.flop_rates.lacks_most_flops => {
            ("The FLOPs of most GEMMs, convolutions and attention are not known.", NO_DEVICE_WORK)
        }
        Some(_) => ("The device's peak FLOP/s is not known.", NO_DEVICE_WORK),
        None => (NO_FLOPS, NO_FLOPS),
    };
    let no_throughput = match &row.batch_size {
        Some(batch) if batch.is_of_whole_step => "No step is in the scope.",
        Some(_) => "A step has several passes, and the capture does not say whether they share a batch.",
        None => NO_BATCH_SIZE,
    };
    let complement = |percent: Option<f64>| percent.map(|percent| 100.0 - percent);
    let percentages = [
        (CPU_OPS, complement(row.device_ops_percent), no_placement),
        (DEVICE_OPS, row.device_ops_percent, no_placement),
        (CPU_EAGER, row.eager_percent[Side::Host as usize], no_eager(NO_CPU_OPS)),
        (DEVICE_EAGER, row.eager_percent[Side::Device as usize], no_eager(NO_DEVICE_WORK)),
        (HALF_PRECISION, row.half_precision_percent, NO_KERNELS),
        (SINGLE_PRECISION, complement(row.half_precision_percent), NO_KERNELS),
        (TENSOR_CORES, row.tensor_core_percent, NO_KERNELS),
        (CPU_IDLE, row.idle_percent[Side::Host as usize], NO_CPU_OPS),
        (DEVICE_IDLE, row.idle_percent[Side::Device as usize], NO_DEVICE_WORK),
        (MATRIX_UNIT, row.matrix_unit_percent, "The capture does not record it. Some TPU captures do."),
        (UTILIZATION, row.flop_rates.utilization_percent, no_peak),
        (COVERAGE, row.flop_rates.coverage_percent, no_coverage),
    ];
    let caveat = row.origin.caveat(scope);
    let mut table = Table::of(vec![row]);
    for (column, value, missing_reason) in percentages {
        table = table.percent(column, move |_| value).missing_because(missing_reason);
    }
    table
        .real(ACHIEVED, Unit::FlopRate, |row| row.flop_rates.achieved)
        .missing_because(NO_FLOPS)
        .real(THROUGHPUT, Unit::Plain, |row| row.samples_per_second)
        .missing_because(no_throughput)
        .count(("batch_size", "Batch size", "Batch size on one host."), |row| {
            row.batch_size.as_ref().map(|batch| batch.size as u64)
        })
        .missing_because(NO_BATCH_SIZE)
        .optional_text(("batch_basis", "Batch size from", "Where the batch size was found."), |row| {
            row.batch_size.as_ref().map_or("", |batch| batch.basis)
        })
        .missing_because(NO_BATCH_SIZE)
        .build_record()
        .with_caveat(caveat)
}
