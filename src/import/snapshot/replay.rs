//! Turns one device's final state and history into its allocations over time.
//!
//! The history is capped and can start late, so it is replayed backwards from the allocator's final state.

use model::{
    Allocator, Block, FailedAllocation, MICROSECOND, Map, MaybeIndex, MemoryPhase, Picos, ReservedKind,
    Sample, SmallColumn,
};

use super::free_ranges::FreeRanges;
use super::history::{Action, Entry};
use super::origins::Origins;
use crate::allocations::{Address, AllocationChange, AllocationTracker, AllocatorTotals};
use crate::limits::MAX_DURATION;
use crate::pickle::{Fields, Value, Values};

/// The caching allocator rounds every request up to a multiple of this.
const MIN_BLOCK_BYTES: u64 = 512;
/// Larger requests come from the large pool, which splits a block only if more than this would be left.
const MAX_SMALL_BYTES: u64 = 1 << 20;

/// A history has the sizes that were requested, and not those of the blocks.
fn rounded(requested: u64) -> u64 {
    requested.checked_next_multiple_of(MIN_BLOCK_BYTES).unwrap_or(requested)
}

pub struct Replay<'a> {
    origins: Origins<'a>,
    tracker: AllocationTracker,
    zero_micros: u64,
    free_ranges: FreeRanges,
    /// The live blocks by address, each with the frames of its free.
    live: Map<u64, (u32, Value)>,
    used: u64,
    reserved: u64,
}

impl<'a> Replay<'a> {
    pub fn new(
        values: &'a Values,
        device: u64,
        zero_micros: u64,
        mut history: impl Iterator<Item = Entry> + Clone,
    ) -> Self {
        let mut tracker = AllocationTracker::new(&format!("GPU {device} (snapshot)"));
        tracker.allocator.has_times = history.clone().next().is_some_and(|entry| entry.micros > 0);
        let origins = Origins::new(values, history.any(|entry| !values.items(entry.frames()).is_empty()));
        Replay {
            origins,
            tracker,
            zero_micros,
            free_ranges: FreeRanges::default(),
            live: Map::default(),
            used: 0,
            reserved: 0,
        }
    }

    fn time(&self, entry: Entry) -> Picos {
        entry.micros.saturating_sub(self.zero_micros).min((MAX_DURATION / MICROSECOND) as u64) as Picos
            * MICROSECOND
    }

    fn add_failure(&mut self, entry: Entry, sample: u32) {
        let origin = self.origins.of_entry(entry.frames(), &mut self.tracker);
        self.tracker.allocator.failures.push(FailedAllocation {
            sample,
            bytes: entry.bytes,
            device_free: Some(entry.address),
            origin,
        });
    }

    /// A truncated file lacks the end of its history, so it cannot be replayed from the final state.
    pub fn forwards(&mut self, history: impl Iterator<Item = Entry>) {
        for entry in history {
            match (entry.action, self.tracker.allocator.samples.len()) {
                (Action::OutOfMemory, samples @ 1..) => self.add_failure(entry, samples - 1),
                (Action::Allocate | Action::Free, _) => {
                    let origin = self.origins.of_entry(entry.frames(), &mut self.tracker);
                    self.tracker.record(AllocationChange {
                        time: self.time(entry),
                        is_free: entry.action == Action::Free,
                        bytes: rounded(entry.bytes),
                        requested: entry.bytes,
                        address: Address::At(entry.address),
                        origin,
                        totals: AllocatorTotals::default(),
                    })
                }
                _ => {}
            }
        }
    }

    pub fn backwards(
        &mut self,
        segments: &[Fields],
        history: impl DoubleEndedIterator<Item = Entry>,
        count: u32,
    ) {
        segments.iter().for_each(|segment| self.add_segment(*segment));
        // Sample 0 is the state before the history.
        let (mut samples, mut time) = (SmallColumn::filled(Sample::default(), count + 1), 0);
        for (index, entry) in (1..=count).rev().zip(history.rev()) {
            time = self.time(entry);
            samples[index] = self.sample(time);
            self.undo(entry, index);
        }
        samples[0] = self.sample(time);
        let allocator = &mut self.tracker.allocator;
        allocator.failures.reverse();
        let capacity =
            |failure: &FailedAllocation| samples[failure.sample].reserved.checked_add(failure.device_free?);
        allocator.capacity = allocator.failures.iter().filter_map(capacity).max();
        (allocator.samples, allocator.reserve) = (samples, ReservedKind::Pool);
    }

    fn sample(&self, time: Picos) -> Sample {
        Sample {
            time,
            used: self.used,
            reserved: self.reserved,
            fragmentation: Some(self.free_ranges.fragmentation()),
        }
    }

    fn add_block(&mut self, address: u64, block: Block, freed_by: Value) {
        self.live.insert(address, (self.tracker.allocator.blocks.len(), freed_by));
        self.tracker.allocator.blocks.push(block);
        self.used = self.used.saturating_add(block.bytes);
    }

    fn add_segment(&mut self, segment: Fields) {
        let (mut address, is_expandable) =
            (segment.number("address").unwrap_or(0), segment.number("is_expandable") == Some(1));
        self.tracker.allocator.is_expandable |= is_expandable;
        self.free_ranges.segment_starts.extend((!is_expandable).then_some(address));
        self.reserved = self.reserved.saturating_add(segment.number("total_size").unwrap_or(0));
        for block in segment.items("blocks").iter().map(|block| segment.values.fields(*block)) {
            let bytes = block.number("size").unwrap_or(0);
            address = block.number("address").unwrap_or(address);
            if block.text("state").starts_with(b"active") {
                // Early versions keep a block's frames and size in a list of its own.
                let details =
                    block.items("history").first().map_or(block, |details| segment.values.fields(*details));
                let requested =
                    block.number("requested_size").or(details.number("real_size")).unwrap_or(bytes);
                let origin = self.origins.of_block(details.get("frames"), &mut self.tracker);
                self.add_block(address, Block::new(bytes, requested, origin), Value::None);
            } else {
                self.free_ranges.free(address, bytes);
            }
            address = address.saturating_add(bytes);
        }
    }

    fn undo(&mut self, entry: Entry, sample: u32) {
        let (Entry { action, address, bytes, .. }, now) = (entry, MaybeIndex::some(sample));
        match action {
            Action::Allocate => {
                let Some((index, freed_by)) = self.live.remove(&address) else { return };
                let origin = self.origins.of_entry(entry.frames(), &mut self.tracker);
                let block = &mut self.tracker.allocator.blocks[index];
                (block.made, block.origin, self.used) = (now, origin, self.used.saturating_sub(block.bytes));
                // Unless `context` is "all", a free has the frames of its allocation.
                if freed_by == entry.frames() {
                    block.freed_in = MemoryPhase::Unknown;
                }
                self.free_ranges.free(address, block.bytes);
            }
            Action::Free => {
                let mut size = rounded(bytes);
                let remainder = self.free_ranges.free_from(address.saturating_add(size));
                if size > MAX_SMALL_BYTES
                    && remainder <= MAX_SMALL_BYTES
                    && !self.tracker.allocator.is_expandable
                {
                    size = size.saturating_add(remainder);
                }
                let block = Block::new(size, bytes, AllocationTracker::UNKNOWN_ORIGIN);
                let freed_in = self.origins.phase(entry.frames());
                self.add_block(address, Block { freed: now, freed_in, ..block }, entry.frames());
                self.free_ranges.occupy(address, size);
            }
            Action::AddSegment | Action::Map => {
                self.reserved = self.reserved.saturating_sub(bytes);
                self.free_ranges.segment_starts.remove(&address);
                self.free_ranges.occupy(address, bytes);
            }
            Action::FreeSegment | Action::Unmap => {
                self.reserved = self.reserved.saturating_add(bytes);
                if action == Action::FreeSegment {
                    self.free_ranges.segment_starts.extend([address, address.saturating_add(bytes)]);
                }
                self.free_ranges.free(address, bytes);
            }
            Action::OutOfMemory => self.add_failure(entry, sample),
        }
    }

    pub fn finish(self) -> Allocator {
        let mut allocator = self.tracker.finish();
        // Threads read the clock before they take the allocator's lock, so times can be out of order.
        let (mut number, mut latest, has_times) = (0.., 0, allocator.has_times);
        allocator.samples.update(0..allocator.samples.len(), |sample| {
            latest = if has_times { sample.time.max(latest) } else { number.next().unwrap_or(0) };
            sample.time = latest;
        });
        allocator
    }
}
