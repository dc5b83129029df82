//! A growable array in chunks. A wasm heap never shrinks, so a `Vec` that doubles would waste
//! half of it, while freed chunks are reused by the next column.

use std::ops::{Index, IndexMut, Range};

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

const CHUNK_BITS: u32 = 13;
const CHUNK: usize = 1 << CHUNK_BITS;

#[derive(Clone, Debug)]
pub struct Column<T> {
    /// Of a fixed size, which spares a bounds check on every access.
    chunks: Vec<Box<[T; CHUNK]>>,
    len: u32,
}

impl<T> Default for Column<T> {
    fn default() -> Self {
        Column { chunks: Vec::new(), len: 0 }
    }
}

impl<T: Copy> Column<T> {
    pub fn filled(value: T, len: u32) -> Self {
        Column { chunks: (0..len.div_ceil(CHUNK as u32)).map(|_| chunk_of(value)).collect(), len }
    }

    #[inline]
    pub fn len(&self) -> u32 {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub fn push(&mut self, value: T) {
        match self.chunks.get_mut((self.len >> CHUNK_BITS) as usize) {
            Some(chunk) => chunk[self.len as usize % CHUNK] = value,
            None => self.chunks.push(chunk_of(value)),
        }
        self.len += 1;
    }

    pub fn iter(&self) -> impl Iterator<Item = T> + '_ {
        (0..self.len).map(|index| self[index])
    }

    /// The values in `range`, as slices, each with the index of its first.
    pub fn pieces(&self, range: Range<u32>) -> impl Iterator<Item = (u32, &[T])> {
        let (start, end) = (range.start as usize, range.end.max(range.start) as usize);
        (start / CHUNK..end.div_ceil(CHUNK)).map(move |index| {
            let (first, from) = (index * CHUNK, start.saturating_sub(index * CHUNK));
            ((first + from) as u32, &self.chunks[index][from..(end - first).min(CHUNK)])
        })
    }

    /// `drain`, with a call for each chunk: see `pace::each`.
    pub fn drain_each(self, mut visit: impl FnMut(T)) {
        #[inline(never)]
        fn visit_piece<T: Copy>(piece: &[T], visit: &mut impl FnMut(T)) {
            piece.iter().for_each(|value| visit(*value));
        }
        for (first, chunk) in (0..).step_by(CHUNK).zip(self.chunks) {
            visit_piece(&chunk[..(self.len as usize - first).min(CHUNK)], &mut visit);
        }
    }

    /// Frees each chunk as soon as it has been read.
    pub fn drain(self) -> impl Iterator<Item = T> {
        self.chunks.into_iter().flat_map(|chunk| Vec::from(chunk as Box<[T]>)).take(self.len as usize)
    }

    /// Moves another column's values to the end. The first to be appended is not even copied.
    pub fn append(&mut self, other: Column<T>) {
        if self.is_empty() { *self = other } else { other.drain_each(|value| self.push(value)) }
    }

    /// Changes the values in `range`, with a call for each chunk: see `pace::each`.
    pub fn update(&mut self, range: Range<u32>, mut change: impl FnMut(&mut T)) {
        #[inline(never)]
        fn update_piece<T>(piece: &mut [T], change: &mut impl FnMut(&mut T)) {
            piece.iter_mut().for_each(change);
        }
        let (start, end) = (range.start as usize, range.end as usize);
        for (index, chunk) in self.chunks.iter_mut().enumerate().take(end.div_ceil(CHUNK)).skip(start / CHUNK)
        {
            let first = index * CHUNK;
            update_piece(&mut chunk[start.saturating_sub(first)..(end - first).min(CHUNK)], &mut change);
        }
    }

    /// The first index in `range` whose value fails `is_before`.
    #[inline]
    pub fn partition_point(&self, range: Range<u32>, is_before: impl Fn(T) -> bool) -> u32 {
        let Range { mut start, mut end } = range;
        while start < end {
            let middle = start + (end - start) / 2;
            if is_before(self[middle]) {
                start = middle + 1;
            } else {
                end = middle;
            }
        }
        start
    }
}

#[cold]
#[inline(never)]
fn chunk_of<T: Copy>(value: T) -> Box<[T; CHUNK]> {
    // Through a `Vec`, so that the chunk is never on the stack.
    vec![value; CHUNK].try_into().unwrap_or_else(|_| unreachable!("the length is CHUNK"))
}

impl<T> Index<u32> for Column<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u32) -> &T {
        debug_assert!(index < self.len);
        &self.chunks[(index >> CHUNK_BITS) as usize][index as usize % CHUNK]
    }
}

impl<T> IndexMut<u32> for Column<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut T {
        debug_assert!(index < self.len);
        &mut self.chunks[(index >> CHUNK_BITS) as usize][index as usize % CHUNK]
    }
}

impl<T: Copy> Extend<T> for Column<T> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.push(value));
    }
}

impl<T: Copy> FromIterator<T> for Column<T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut column = Column::default();
        column.extend(values);
        column
    }
}

impl<T: Copy + Serialize> Serialize for Column<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de, T: Copy + Deserialize<'de>> Deserialize<'de> for Column<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Column::default())
    }
}

/// It fills itself, with no `Vec` in between.
impl<'de, T: Copy + Deserialize<'de>> Visitor<'de> for Column<T> {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a column")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut values: A) -> Result<Self, A::Error> {
        while let Some(value) = values.next_element()? {
            self.push(value);
        }
        Ok(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn behaves_like_a_vec(first in 0..20_000u32, second in 0..20_000u32, a in 0..40_000u32, b in 0..40_000u32) {
            let (mut column, mut plain) = (Column::filled(7, first), vec![7; first as usize]);
            column.append((0..second).collect());
            plain.extend(0..second);
            let range = a.min(b).min(column.len())..a.max(b).min(column.len());
            column.update(range.clone(), |value| *value += 1);
            let pieces = column.pieces(range.clone()).flat_map(|(first, piece)| (first..).zip(piece));
            prop_assert!(pieces.eq(range.clone().map(|at| (at, &column[at]))));
            range.for_each(|at| plain[at as usize] += 1);
            prop_assert!(column.iter().eq(plain.iter().copied()));
            prop_assert!(column.drain().eq(plain));
        }
    }
}
