//! Recognises a text that differs from a known one only in some runs of digits.
//!
//! A trace says the same few thousand things over and over, with other times and ids. The known
//! texts are a radix tree: each is stored from where it first differs from those before it.

use crate::model::{Digits, HOLE, Map};

pub const MOST_HOLES: usize = 48;
/// A place in the tree must fit 24 bits.
const MOST_BYTES: usize = 12 << 20;
/// Ends a text, and is followed by its number. Like `HOLE` it is no byte of UTF-8.
const END: u8 = 0xfe;
const ONES: u64 = u64::from_le_bytes([1; 8]);
const HIGH_BITS: u64 = ONES * 0x80;

pub type Holes = [Digits; MOST_HOLES];

#[derive(Default)]
pub struct Stencils {
    texts: Vec<u8>,
    /// From a place in `texts` and another byte than is there, to where the text with that byte goes on.
    branches: Map<u32, u32>,
    bytes_added: usize,
}

impl Stencils {
    pub fn is_full(&self) -> bool {
        self.bytes_added >= MOST_BYTES
    }

    /// `text` is UTF-8 but for its holes, and no digit follows a hole. False if it is known or too large.
    pub fn add(&mut self, text: &[u8], number: u32) -> bool {
        if self.bytes_added + text.len() > MOST_BYTES {
            return false;
        }
        let (mut at, mut rest) = (0, text);
        while let Some(&own) = self.texts.get(at) {
            let Some(&byte) = rest.first().filter(|_| own != END) else { return false };
            if own == byte {
                (at, rest) = (at + 1, &rest[1..]);
                continue;
            }
            at = *self.branches.entry(fork(at, byte)).or_insert(self.texts.len() as u32) as usize;
        }
        self.texts.extend_from_slice(rest);
        self.texts.extend_from_slice(&(u64::from(number) << 8 | u64::from(END)).to_le_bytes());
        self.bytes_added += text.len() + 8;
        true
    }

    /// The number and length of the text that `bytes` starts with. Eight more bytes must follow it.
    #[inline(always)]
    pub fn fit(&self, bytes: &[u8], holes: &mut Holes) -> Option<(u32, usize)> {
        let (mut at, mut read, mut filled) = (0, 0, 0);
        loop {
            let (own, given) = (word(&self.texts, at)?, word(bytes, read)?);
            let stops = (own ^ given) | (own & HIGH_BITS);
            if stops == 0 {
                (at, read) = (at + 8, read + 8);
                continue;
            }
            let same = stops.trailing_zeros() as usize / 8;
            (at, read) = (at + same, read + same);
            match ((own >> (8 * same)) as u8, (given >> (8 * same)) as u8) {
                (HOLE, b'0'..=b'9') => {
                    let digits = digits(bytes, read)?;
                    *holes.get_mut(filled)? = digits;
                    (at, read, filled) = (at + 1, read + digits.count, filled + 1);
                }
                (END, _) => return Some(((word(&self.texts, at)? >> 8) as u32, read)),
                (_, END | HOLE) => return None,
                (own, given) if own == given => (at, read) = (at + 1, read + 1),
                (_, given) => {
                    let branch = |byte| self.branches.get(&fork(at, byte));
                    at = *branch(given).or_else(|| branch(given.is_ascii_digit().then_some(HOLE)?))? as usize;
                }
            }
        }
    }
}

#[inline(always)]
fn fork(at: usize, byte: u8) -> u32 {
    (at as u32) << 8 | u32::from(byte)
}

#[inline(always)]
fn word(bytes: &[u8], at: usize) -> Option<u64> {
    bytes.get(at..at + 8)?.try_into().ok().map(u64::from_le_bytes)
}

/// Eight at a time.
#[inline(always)]
fn digits(bytes: &[u8], at: usize) -> Option<Digits> {
    let mut digits = Digits::default();
    loop {
        let word = word(bytes, at + digits.count)? ^ (ONES * 0x30);
        let count = ((word.wrapping_add(ONES * 0x76) | word) & HIGH_BITS).trailing_zeros() as usize / 8;
        if digits.count + count > Digits::MOST {
            return None;
        }
        let word = word.unbounded_shl(64 - 8 * count as u32);
        let pairs = (word * 10 + (word >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        let value = digits.value * Digits::POWERS[count] + (fours & 0xffff) * 10_000 + (fours >> 32);
        digits = Digits { value, count: digits.count + count };
        if count < 8 {
            return Some(digits);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    /// The text with holes for its digits, and those.
    fn punched(text: &str) -> (Vec<u8>, Vec<Digits>) {
        let (mut shape, mut holes) = (Vec::new(), Vec::new());
        for part in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()) {
            let value = str::from_utf8(part).ok().and_then(|part| part.parse().ok());
            holes.extend(value.map(|value| Digits { value, count: part.len() }));
            shape.push(if value.is_some() { HOLE } else { part[0] });
        }
        (shape, holes)
    }

    proptest! {
        #[test]
        fn agrees_with_a_list_of_shapes(texts in vec("(a|b|é|a longer part|[0-9]{1,18},){0,4};", 1..60)) {
            let (mut stencils, mut list) = (Stencils::default(), Vec::new());
            for text in texts {
                let ((shape, digits), mut holes) = (punched(&text), [Digits::default(); MOST_HOLES]);
                let known = list.iter().position(|known| *known == shape);
                let fit = stencils.fit(format!("{text}12345678").as_bytes(), &mut holes);
                prop_assert_eq!(fit, known.map(|number| (number as u32, text.len())));
                prop_assert!(known.is_none() || holes.starts_with(&digits));
                prop_assert_eq!(stencils.add(&shape, list.len() as u32), known.is_none());
                prop_assert_eq!(stencils.fit(&[&shape[..], &[END; 16]].concat(), &mut holes).is_some(), digits.is_empty());
                list.extend(known.is_none().then_some(shape));
            }
        }
    }
}
