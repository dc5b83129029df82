//! Turns the allocations and frees among a run's events into its allocators.

use indexmap::IndexMap;
use model::{Column, EventNumber, FailedAllocation, HostId, LabelSet, Map, MaybeIndex, Run, SliceId, TextId};

use super::memory_origins::{self, Origins};
use crate::allocations::{Address, AllocationChange, AllocationTracker};
use crate::capture::MemoryEvent;

pub type Limits = Column<(EventNumber, (u64, Option<u64>))>;

#[inline(never)]
pub fn build(run: &mut Run, slice_of: &Column<MaybeIndex>, events: Column<MemoryEvent>, limits: Limits) {
    let locate = |event: EventNumber| {
        let slice = slice_of[event].get()?;
        let name = Some(run.attributes(slice).allocator).filter(|name| !name.is_empty())?;
        Some((slice, (run.process_of(run.track_of(slice)).host, name)))
    };
    let mut by_allocator: IndexMap<(HostId, TextId), Vec<(SliceId, u32)>> = IndexMap::new();
    for (index, event) in (0..).zip(events.iter()) {
        if let Some((slice, key)) = locate(event.event) {
            by_allocator.entry(key).or_default().push((slice, index));
        }
    }
    let mut maxima: Map<(HostId, TextId), (u64, Option<u64>)> = Map::default();
    for (key, (capacity, peak)) in
        limits.drain().filter_map(|(event, limits)| Some((locate(event)?.1, limits)))
    {
        let maxima = maxima.entry(key).or_default();
        *maxima = (maxima.0.max(capacity), maxima.1.max(peak));
    }

    let (mut allocators, mut failures, is_failure) = (Vec::new(), failures(run), failure_labels(run));
    let clues = if by_allocator.is_empty() { Vec::new() } else { memory_origins::clues(run) };
    for (key @ (host, name), mut members) in by_allocator {
        members.sort_by_key(|(slice, _)| run.slices.start[*slice]);
        let (mut tracker, mut origins) =
            (AllocationTracker::new(&run.labels[name]), Origins::new(run, &clues));
        for (slice, index) in members {
            let MemoryEvent { change, requested, address, totals, .. } = events[index];
            if is_failure.has(run.slices.label[slice]) {
                tracker.sample(run.slices.start[slice], totals);
                continue;
            }
            let (bytes, is_free) =
                (change.unsigned_abs(), change < 0 || run.attributes(slice).op_metrics.frees);
            let origin = origins.of(slice, is_free, &mut tracker);
            let (time, address) = (run.slices.start[slice], Address::or_by_size(address, bytes));
            tracker.record(AllocationChange { time, is_free, bytes, requested, address, origin, totals });
        }
        let is_its = |(slice, _): &mut (SliceId, u64)| {
            run.host_of(*slice) == host && run.attributes(*slice).allocator == name
        };
        for (slice, bytes) in failures.extract_if(.., is_its) {
            let samples = &tracker.allocator.samples;
            let sample = samples
                .partition_point(0..samples.len(), |sample| sample.time <= run.slices.start[slice])
                .saturating_sub(1);
            let origin = origins.of(slice, false, &mut tracker);
            tracker.allocator.failures.push(FailedAllocation { sample, bytes, device_free: None, origin });
        }
        let mut allocator = tracker.finish();
        allocator.host = Some(host);
        (allocator.capacity, allocator.lifetime_peak) =
            maxima.get(&key).map_or((None, None), |(capacity, peak)| (Some(*capacity), *peak));
        allocators.push(allocator);
    }
    run.allocators.extend(allocators);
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
