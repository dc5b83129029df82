//! The samples of one file of metrics, on the file's own clock.

use model::{Code, Health, Metric, MetricKind, OrderedMap, Span};
use serde::{Deserialize, Serialize};

use crate::timestamps::DAY_NANOS;

/// A sample may be this far from the median time, as an event may, so that its time fits `Picos`.
const MAX_DISTANCE_NANOS: u64 = 45 * DAY_NANOS as u64;

#[derive(Default, Serialize, Deserialize)]
pub struct Readings {
    /// Times are in nanoseconds until `settle`, and then in picoseconds from the capture's zero.
    pub series: OrderedMap<SeriesName, Vec<(i64, f64)>>,
    pub clock: TimeBasis,
    /// The nanoseconds to add to the times if the dates turn out to have the day before the month.
    pub if_day_first: Option<i64>,
    /// Sentences for the user that say what was assumed about the times.
    pub assumptions: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SeriesName {
    /// The node is empty if the file does not name it.
    pub node: String,
    pub metric: Metric,
    pub member: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum TimeBasis {
    #[default]
    Unix,
    /// The file has dates and times, in an unknown zone.
    Local,
    /// The file has times of day in an unknown zone, and no dates.
    TimeOfDay,
    Elapsed,
}

/// Looks up the titles of the metrics of SageMaker and `nvidia-smi`. `unit` is the file's, or is empty.
pub fn metric(name: &str, unit: &str, is_nvidia_smi: bool) -> Metric {
    let (title, default_unit, subject) = match name {
        "CPUUtilization" => ("CPU utilisation", "%", MetricKind::HostLoad),
        "GPUUtilization" | "utilization.gpu" | "DCGM_FI_DEV_GPU_UTIL" => {
            ("GPU utilisation", "%", MetricKind::DeviceLoad)
        }
        "sm" if is_nvidia_smi => ("GPU utilisation", "%", MetricKind::DeviceLoad),
        "GPUMemoryUtilization" => ("GPU memory", "%", MetricKind::DeviceMemory),
        "DCGM_FI_DEV_FB_USED" => ("GPU memory used", "MiB", MetricKind::DeviceMemory),
        "I/OWaitPercentage" => ("I/O wait", "%", MetricKind::StorageWait),
        "MemoryUsedPercent" => ("Memory used", "%", MetricKind::Other),
        "IOPS" => ("Disk operations", "1/s", MetricKind::Other),
        "ReadThroughputInBytesPerSecond" => ("Disk reads", "B/s", MetricKind::Other),
        "WriteThroughputInBytesPerSecond" => ("Disk writes", "B/s", MetricKind::Other),
        "ReceiveBytesPerSecond" => ("Network received", "B/s", MetricKind::Other),
        "TransmitBytesPerSecond" => ("Network sent", "B/s", MetricKind::Other),
        _ if !is_nvidia_smi => (name, "", MetricKind::Other),
        // This metric is the share of time with memory traffic, and is often mistaken for the memory in use.
        "utilization.memory" | "mem" => ("GPU memory traffic", "%", MetricKind::Other),
        "memory.used" | "fb" => ("GPU memory used", "MiB", MetricKind::DeviceMemory),
        "power.draw" | "pwr" => ("GPU power", "W", MetricKind::Other),
        "temperature.gpu" | "gtemp" => ("GPU temperature", "C", MetricKind::Other),
        _ => (name, "", MetricKind::Other),
    };
    let unit = if unit.is_empty() { default_unit } else { unit };
    Metric { name: name.into(), title: title.into(), unit: unit.into(), subject }
}

impl Readings {
    pub fn is_empty(&self) -> bool {
        self.series.is_empty()
    }

    /// The index of a series in `series`, to which it is added if it is new.
    pub fn series_index(&mut self, name: SeriesName) -> usize {
        let entry = self.series.entry(name);
        let place = entry.index();
        entry.or_default();
        place
    }

    /// Makes the times relative to their median, so that an outlier costs only its own sample. It returns
    /// that median in picoseconds.
    pub fn rebase_times(&mut self, health: &mut Health) -> i128 {
        const MEDIAN_SAMPLES: usize = 1001;
        let count: usize = self.series.values().map(Vec::len).sum();
        let times = self.series.values().flatten().map(|(time, _)| *time);
        let mut times: Vec<i64> = times.step_by((count / MEDIAN_SAMPLES).max(1)).collect();
        times.sort_unstable();
        let zero = times.get(times.len() / 2).copied().unwrap_or(0);
        self.series.retain(|name, samples| {
            samples.retain_mut(|(time, _)| {
                let is_near = time.abs_diff(zero) <= MAX_DISTANCE_NANOS;
                match is_near {
                    true => *time = (*time - zero) * 1000,
                    false => health.count(Code::BadTimestamp, || format!("a sample of {}", name.metric.name)),
                }
                is_near
            });
            !samples.is_empty()
        });
        i128::from(zero) * 1000
    }

    pub fn extent(&self) -> Option<Span> {
        self.series.values().flatten().map(|(time, _)| Span::new(*time, *time)).reduce(Span::hull)
    }
}
