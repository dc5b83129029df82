//! How busy each device was.

use std::collections::BTreeMap;

use crate::model::pace::Pace;
use crate::model::{Intervals, Picos, Run, Scope, Span, Table, Total};

#[derive(Default)]
struct Device {
    work: Vec<Intervals>,
    computes: bool,
}

struct Row {
    name: String,
    /// None if the capture lacks the device's kernels.
    busy: Option<Total>,
    span: Picos,
}

/// Unless the scope has a range of time, it is narrowed to the steps: a device is idle before the
/// first and after the last only because the profiler is starting and stopping.
pub async fn table<'run>(run: &'run Run, scope: &Scope) -> Table<'run> {
    let spans = scope.spans_by_host(run);
    let (mut devices, mut pace) = (BTreeMap::<u32, Device>::new(), Pace::default());
    for track in scope.by_track(run).into_iter().filter(|track| track.is_device) {
        let mut work = Intervals::default();
        let add = |slice, span| {
            if run.role(slice).is_device_work() {
                work.push(span);
            }
        };
        track.visit(&mut pace, add).await;
        let mut roles = run.track(track.id).slices.clone().map(|slice| run.role(slice));
        let device = devices.entry(run.track(track.id).process).or_default();
        device.computes = device.computes || roles.any(|role| role.is_device_work() && !role.is_copy());
        device.work.push(work);
    }
    let row = |(process, device): (u32, Device)| {
        let process = &run.processes[process as usize];
        let span: Span = spans[process.host as usize]?;
        let busy = device.computes.then(|| Intervals::union_of(device.work).length_within(span).into());
        Some(Row { name: run.process_path(process), busy, span: span.length() })
    };
    let busy_help = "Time in which any stream ran a kernel, op or copy. Absent if no kernel was recorded.";
    let span_help = "The time looked at: the scope's range of time if it has one, else its steps.";
    Table::of(devices.into_iter().filter_map(row).collect())
        .text(("device", "Device", "A GPU, TPU core or other accelerator."), |row| row.name.clone())
        .share(("busy_percent", "Busy", "The busy time, as a share of the span."), |row| {
            Some((row.busy?, row.span.into()))
        })
        .maybe_time(("busy_us", "Busy time", busy_help), |row| row.busy)
        .time(("span_us", "Span", span_help), |row| row.span)
        .build()
}
