//! A growable array that is stored in chunks. A wasm heap never shrinks, so a `Vec` that doubles would waste
//! half of it, whereas freed chunks are reused by the next column.

use std::ops::{Index, IndexMut, Range};

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub type Column<T> = ChunkedVec<T, 8192>;
/// A column of which a file can ask for any number, so that a short one must cost little.
pub type SmallColumn<T> = ChunkedVec<T, 64>;

#[derive(Clone, Debug)]
pub struct ChunkedVec<T, const CHUNK_LEN: usize> {
    /// The chunks have a fixed size, which saves a bounds check on every access.
    chunks: Vec<Box<[T; CHUNK_LEN]>>,
    len: u32,
}

impl<T, const CHUNK_LEN: usize> Default for ChunkedVec<T, CHUNK_LEN> {
    fn default() -> Self {
        Self { chunks: Vec::new(), len: 0 }
    }
}

impl<T: Copy, const CHUNK_LEN: usize> ChunkedVec<T, CHUNK_LEN> {
    pub fn filled(value: T, len: u32) -> Self {
        Self { chunks: (0..len.div_ceil(CHUNK_LEN as u32)).map(|_| filled_chunk(value)).collect(), len }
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
        match self.chunks.get_mut(self.len as usize / CHUNK_LEN) {
            Some(chunk) => chunk[self.len as usize % CHUNK_LEN] = value,
            None => self.chunks.push(filled_chunk(value)),
        }
        self.len += 1;
    }

    pub fn iter(&self) -> impl Iterator<Item = T> + '_ {
        (0..self.len).map(|index| self[index])
    }

    /// Returns the values in `range` chunk by chunk, each chunk with the index of its first value.
    pub fn chunks(&self, range: Range<u32>) -> impl Iterator<Item = (u32, &[T])> {
        let (start, end) = (range.start as usize, range.end.max(range.start) as usize);
        (start / CHUNK_LEN..end.div_ceil(CHUNK_LEN)).map(move |index| {
            let (first, from) = (index * CHUNK_LEN, start.saturating_sub(index * CHUNK_LEN));
            ((first + from) as u32, &self.chunks[index][from..(end - first).min(CHUNK_LEN)])
        })
    }

    /// Consumes the column like `drain`, but makes one call per chunk so that browsers optimize the loop. See
    /// `for_each_chunked`.
    pub fn drain_each(self, mut visit: impl FnMut(T)) {
        #[inline(never)]
        fn visit_chunk<T: Copy>(values: &[T], visit: &mut impl FnMut(T)) {
            values.iter().for_each(|value| visit(*value));
        }
        for (first, chunk) in (0..).step_by(CHUNK_LEN).zip(self.chunks) {
            visit_chunk(&chunk[..(self.len as usize - first).min(CHUNK_LEN)], &mut visit);
        }
    }

    /// Iterates over the values, and frees each chunk as soon as it has been read.
    pub fn drain(self) -> impl Iterator<Item = T> {
        self.chunks.into_iter().flat_map(|chunk| Vec::from(chunk as Box<[T]>)).take(self.len as usize)
    }

    /// Moves another column's values to the end. An empty column takes over the other's chunks without
    /// copying.
    pub fn append(&mut self, other: Self) {
        if self.is_empty() { *self = other } else { other.drain_each(|value| self.push(value)) }
    }

    /// Modifies the values in `range`, with one call per chunk so that browsers optimize the loop. See
    /// `for_each_chunked`.
    pub fn update(&mut self, range: Range<u32>, mut change: impl FnMut(&mut T)) {
        #[inline(never)]
        fn update_chunk<T>(values: &mut [T], change: &mut impl FnMut(&mut T)) {
            values.iter_mut().for_each(change);
        }
        let (start, end) = (range.start as usize, range.end as usize);
        for (index, chunk) in
            self.chunks.iter_mut().enumerate().take(end.div_ceil(CHUNK_LEN)).skip(start / CHUNK_LEN)
        {
            let first = index * CHUNK_LEN;
            update_chunk(&mut chunk[start.saturating_sub(first)..(end - first).min(CHUNK_LEN)], &mut change);
        }
    }

    /// Returns the first index in `range` for which `is_before` is false, by binary search.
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
fn filled_chunk<T: Copy, const CHUNK_LEN: usize>(value: T) -> Box<[T; CHUNK_LEN]> {
    // Allocating through a `Vec` keeps the chunk off the stack.
    vec![value; CHUNK_LEN].try_into().unwrap_or_else(|_| unreachable!("the length is CHUNK_LEN"))
}

impl<T, const CHUNK_LEN: usize> Index<u32> for ChunkedVec<T, CHUNK_LEN> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u32) -> &T {
        debug_assert!(index < self.len);
        &self.chunks[index as usize / CHUNK_LEN][index as usize % CHUNK_LEN]
    }
}

impl<T, const CHUNK_LEN: usize> IndexMut<u32> for ChunkedVec<T, CHUNK_LEN> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut T {
        debug_assert!(index < self.len);
        &mut self.chunks[index as usize / CHUNK_LEN][index as usize % CHUNK_LEN]
    }
}

impl<T: Copy, const CHUNK_LEN: usize> Extend<T> for ChunkedVec<T, CHUNK_LEN> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, values: I) {
        values.into_iter().for_each(|value| self.push(value));
    }
}

impl<T: Copy, const CHUNK_LEN: usize> FromIterator<T> for ChunkedVec<T, CHUNK_LEN> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut column = Self::default();
        column.extend(values);
        column
    }
}

impl<T: Copy + Serialize, const CHUNK_LEN: usize> Serialize for ChunkedVec<T, CHUNK_LEN> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.iter())
    }
}

impl<'de, T: Copy + Deserialize<'de>, const CHUNK_LEN: usize> Deserialize<'de> for ChunkedVec<T, CHUNK_LEN> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

/// A column is its own visitor, so that deserializing needs no intermediate `Vec`.
impl<'de, T: Copy + Deserialize<'de>, const CHUNK_LEN: usize> Visitor<'de> for ChunkedVec<T, CHUNK_LEN> {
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
            let pieces = column.chunks(range.clone()).flat_map(|(first, values)| (first..).zip(values));
            prop_assert!(pieces.eq(range.clone().map(|at| (at, &column[at]))));
            range.for_each(|at| plain[at as usize] += 1);
            prop_assert!(column.iter().eq(plain.iter().copied()));
            prop_assert!(column.drain().eq(plain));
        }
    }
}
