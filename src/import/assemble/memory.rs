//! Turns the allocations and frees among a run's events into its allocators.

use model::{
    Column, EventNumber, FailedAllocation, HostId, LabelSet, MaybeIndex, OrderedMap, Run, SliceId, TextId,
    merge_runs,
};

use super::memory_origins::{self, Origins};
use crate::allocations::{Address, AllocationChange, AllocationTracker};
use crate::capture::MemoryEvent;

pub type Limits = Column<(EventNumber, (u64, Option<u64>))>;

/// An allocator's host and name.
type Key = (HostId, TextId);

fn key_of(run: &Run, slice: SliceId) -> Key {
    (run.host_of(slice), run.attributes(slice).allocator)
}

/// The events are consumed as the allocators grow, so that the two are not in memory together.
#[inline(never)]
pub fn build(run: &mut Run, slice_of: Column<MaybeIndex>, events: Column<MemoryEvent>, limits: Limits) {
    let locate = |event: EventNumber| {
        slice_of[event].get().filter(|&slice| !run.attributes(slice).allocator.is_empty())
    };
    let clues = if events.is_empty() { Vec::new() } else { memory_origins::clues(run) };
    let (mut trackers, mut located) = (OrderedMap::default(), Column::default());
    events.drain_each(|event| {
        if let Some(slice) = locate(event.event) {
            trackers.entry(key_of(run, slice)).or_insert_with_key(|&(host, name)| {
                let mut tracker = AllocationTracker::new(&run.labels[name]);
                tracker.allocator.host = Some(host);
                (tracker, Origins::new(run, &clues))
            });
            located.push(MemoryEvent { event: slice, ..event });
        }
    });
    for (event, (capacity, peak)) in limits.drain() {
        if let Some((tracker, _)) = locate(event).and_then(|slice| trackers.get_mut(&key_of(run, slice))) {
            let allocator = &mut tracker.allocator;
            allocator.capacity = allocator.capacity.max(Some(capacity));
            allocator.lifetime_peak = allocator.lifetime_peak.max(peak);
        }
    }
    drop(slice_of);

    let is_failure = failure_labels(run);
    in_time_order(run, located).drain_each(
        |MemoryEvent { event: slice, change, requested, address, totals }| {
            let ((tracker, origins), time) = (&mut trackers[&key_of(run, slice)], run.slices.start[slice]);
            if is_failure.has(run.slices.label[slice]) {
                return tracker.sample(time, totals);
            }
            let (bytes, is_free) =
                (change.unsigned_abs(), change < 0 || run.attributes(slice).op_metrics.frees);
            let (origin, address) =
                (origins.of(slice, is_free, tracker), Address::or_by_size(address, bytes));
            tracker.record(AllocationChange { time, is_free, bytes, requested, address, origin, totals });
        },
    );
    for (slice, bytes) in failures(run) {
        let Some((tracker, origins)) = trackers.get_mut(&key_of(run, slice)) else { continue };
        let samples = &tracker.allocator.samples;
        let sample = samples
            .partition_point(0..samples.len(), |sample| sample.time <= run.slices.start[slice])
            .saturating_sub(1);
        let origin = origins.of(slice, false, tracker);
        tracker.allocator.failures.push(FailedAllocation { sample, bytes, device_free: None, origin });
    }
    let allocators = Vec::from_iter(trackers.into_values().map(|(tracker, _)| tracker.finish()));
    run.allocators.extend(allocators);
}

/// Sorts each host's events, whose `event` is their slice. PyTorch writes them in this order.
fn in_time_order(run: &Run, events: Column<MemoryEvent>) -> Column<MemoryEvent> {
    let key = |at: u32| (run.host_of(events[at].event), run.slices.start[events[at].event]);
    if (0..events.len()).is_sorted_by_key(key) {
        return events;
    }
    let mut order = Vec::from_iter(0..events.len());
    merge_runs(&mut order, |a, b| key(a) < key(b));
    order.into_iter().map(|at| events[at]).collect()
}

pub fn add_capacities(run: &mut Run, recorded: &[(HostId, String, u64)]) {
    for allocator in &mut run.allocators {
        let capacity =
            recorded.iter().find(|(host, name, _)| (Some(*host), name) == (allocator.host, &allocator.name));
        allocator.capacity = allocator.capacity.or(capacity.map(|(.., bytes)| *bytes));
    }
}

fn failure_labels(run: &Run) -> LabelSet {
    run.labels.select(&|label| run.labels.name(label) == "[OutOfMemory]")
}

/// Returns each event of a failed allocation, with the size that was asked for.
pub fn failures(run: &Run) -> Vec<(SliceId, u64)> {
    let failures = failure_labels(run);
    let mut arguments = run.arguments.reader();
    let with_size = |slice: SliceId| {
        let size = arguments
            .of(run.slices.event[slice as usize])
            .into_iter()
            .find(|argument| argument.key == "Bytes");
        (slice, size.and_then(|size| size.value.parse().ok()).unwrap_or(0))
    };
    let slices = 0..if failures.is_empty() { 0 } else { run.slices.start.len() };
    slices.filter(|&slice| failures.has(run.slices.label[slice])).map(with_size).collect()
}
