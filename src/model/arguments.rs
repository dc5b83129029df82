//! Each event's arguments, in the file's own encoding, in compressed blocks.
//!
//! There is one record for each event, in the order of reading, so an event's number finds its
//! record and no column has to point at it.

use std::ops::Range;

use lz4_flex::block::{compress_into, get_maximum_output_size};
use prost::encoding::{decode_varint, encode_varint};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{EventNumber, Map};

/// LZ4 looks back 64 KiB, so larger blocks gain little and cost more to open.
const BLOCK_BYTES: usize = 128 << 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    pub key: String,
    pub value: String,
}

/// Supplied by an importer, to read its records back.
pub trait ArgumentFormat {
    fn decode(&self, record: &[u8]) -> Vec<Argument>;
}

#[derive(Default, Serialize, Deserialize)]
pub struct ArgumentBlocks {
    /// The number of each block's first record, and its compressed bytes.
    sealed: Vec<(u32, ByteBuf)>,
    open: Vec<u8>,
    packed: Vec<u8>,
    first_open: u32,
    len: u32,
}

impl ArgumentBlocks {
    pub fn push(&mut self, record: &[u8]) {
        encode_varint(record.len() as u64, &mut self.open);
        self.open.extend_from_slice(record);
        self.len += 1;
        if self.open.len() >= BLOCK_BYTES {
            self.seal();
        }
    }

    pub fn count(&self) -> u32 {
        self.len
    }

    fn seal(&mut self) {
        if !self.open.is_empty() {
            // Through a buffer that is kept, since temporary ones would leave holes between the blocks.
            self.packed.resize(self.packed.len().max(get_maximum_output_size(self.open.len())), 0);
            let length = compress_into(&self.open, &mut self.packed).unwrap_or(0);
            let block = [&(self.open.len() as u32).to_le_bytes(), &self.packed[..length]].concat();
            self.sealed.push((self.first_open, ByteBuf::from(block.into_boxed_slice().into_vec())));
            self.open.clear();
            self.first_open = self.len;
        }
    }

    pub fn for_each(&mut self, mut visit: impl FnMut(&[u8])) {
        self.seal();
        for (_, block) in &self.sealed {
            records(&unpack(block)).for_each(&mut visit);
        }
    }

    /// The block that holds a record, unpacked.
    fn open(&self, number: u32) -> Option<OpenBlock> {
        let after = self.sealed.partition_point(|(first, _)| *first <= number);
        let (first, block) = self.sealed.get(after.checked_sub(1)?)?;
        let bytes = unpack(block);
        let place = |record: &[u8]| {
            let start = record.as_ptr().addr() - bytes.as_ptr().addr();
            start..start + record.len()
        };
        Some(OpenBlock { first: *first, records: records(&bytes).map(place).collect(), bytes })
    }
}

struct OpenBlock {
    first: u32,
    bytes: Vec<u8>,
    records: Vec<Range<usize>>,
}

fn unpack(block: &[u8]) -> Vec<u8> {
    lz4_flex::decompress_size_prepended(block).unwrap_or_default()
}

fn records(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let length = decode_varint(&mut rest).ok()?;
        rest.split_off(..length as usize)
    })
}

#[derive(Default)]
pub struct Arguments {
    segments: Vec<(EventNumber, ArgumentBlocks, Box<dyn ArgumentFormat>)>,
    /// For a slice written as two events: the end, whose arguments join those of the begin.
    ends: Map<EventNumber, EventNumber>,
    len: u32,
}

impl Arguments {
    pub fn append(&mut self, mut blocks: ArgumentBlocks, format: Box<dyn ArgumentFormat>) {
        blocks.seal();
        (blocks.open, blocks.packed) = (Vec::new(), Vec::new());
        let first = self.len;
        self.len += blocks.len;
        self.segments.push((first, blocks, format));
    }

    pub fn join(&mut self, begin: EventNumber, end: EventNumber) {
        self.ends.insert(begin, end);
    }

    pub fn absorb(&mut self, other: Arguments) {
        let first = self.len;
        self.ends.extend(other.ends.into_iter().map(|(begin, end)| (first + begin, first + end)));
        for (_, blocks, format) in other.segments {
            self.append(blocks, format);
        }
    }

    /// For a journey to another worker, which must be told their format.
    pub fn into_parts(self) -> (Vec<ArgumentBlocks>, Vec<(EventNumber, EventNumber)>) {
        (self.segments.into_iter().map(|(_, blocks, _)| blocks).collect(), self.ends.into_iter().collect())
    }

    pub fn reader(&self) -> ArgumentReader<'_> {
        ArgumentReader { arguments: self, open: Vec::new() }
    }
}

/// Keeps the latest blocks unpacked, since the events of a track lie close together.
pub struct ArgumentReader<'run> {
    arguments: &'run Arguments,
    /// Each with the index of its segment.
    open: Vec<(usize, OpenBlock)>,
}

impl ArgumentReader<'_> {
    pub fn of(&mut self, event: EventNumber) -> Vec<Argument> {
        let events = std::iter::once(event).chain(self.arguments.ends.get(&event).copied());
        events.filter_map(|event| self.decode(event)).flatten().collect()
    }

    fn decode(&mut self, event: EventNumber) -> Option<Vec<Argument>> {
        const KEPT_OPEN: usize = 4;
        let segment =
            self.arguments.segments.partition_point(|(first, ..)| *first <= event).checked_sub(1)?;
        let (first, blocks, format) = &self.arguments.segments[segment];
        let number = event - first;
        let holds = |(own, block): &(usize, OpenBlock)| {
            *own == segment && (block.first..block.first + block.records.len() as u32).contains(&number)
        };
        if !self.open.iter().any(holds) {
            self.open.truncate(KEPT_OPEN - 1);
            self.open.insert(0, (segment, blocks.open(number)?));
        }
        let (_, block) = self.open.iter().find(|open| holds(open))?;
        Some(format.decode(&block.bytes[block.records[(number - block.first) as usize].clone()]))
    }
}
