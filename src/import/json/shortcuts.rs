//! Skips the text between one value and the next in a single comparison.
//!
//! Half of a trace is the same few stretches, such as `,\n  "ts": `, in the same order. Each stretch
//! that was scanned without repair is remembered, with those that followed it. Equal bytes scan
//! equally, so taking a shortcut never changes the result.

use std::cell::Cell;

use super::scan::{Cursor, Scan};

const LONGEST: usize = 32;
const FOLLOWERS: usize = 4;

#[derive(Clone, Copy, Default)]
struct Stretch {
    words: [u64; LONGEST / 8],
    masks: [u64; LONGEST / 8],
    /// 0 for an unused entry.
    length: u8,
    key: (u8, u8),
}

pub struct Shortcuts {
    stretches: Box<[Cell<Stretch>; 256]>,
    followers: Box<[Cell<[u8; FOLLOWERS]>; 256]>,
    latest: Cell<u8>,
}

impl Default for Shortcuts {
    fn default() -> Self {
        let stretches = Box::new(std::array::from_fn(|_| Cell::default()));
        Shortcuts {
            stretches,
            followers: Box::new(std::array::from_fn(|_| Cell::default())),
            latest: Cell::new(0),
        }
    }
}

#[inline(always)]
fn words_at(bytes: &[u8], at: usize) -> Option<[u64; LONGEST / 8]> {
    let (words, _) = bytes.get(at..)?.first_chunk::<LONGEST>()?.as_chunks::<8>();
    Some(std::array::from_fn(|index| u64::from_le_bytes(words[index])))
}

impl Shortcuts {
    /// `Cursor::object`, but quicker.
    #[inline(always)]
    pub fn object<'a>(
        &self,
        cursor: &mut Cursor<'a>,
        mut member: impl FnMut(&mut Cursor<'a>, &'a [u8]) -> Scan<()>,
    ) -> Scan<()> {
        let mut opener = b'{';
        loop {
            let key = match self.take(cursor, opener) {
                Some(key) => key,
                None if opener == b',' && cursor.peek()? == b'}' => break,
                None => match self.scan(cursor, opener)? {
                    Some(key) => key,
                    None => break,
                },
            };
            member(cursor, key)?;
            opener = b',';
        }
        cursor.at += 1;
        Ok(())
    }

    #[inline(always)]
    fn take<'a>(&self, cursor: &mut Cursor<'a>, opener: u8) -> Option<&'a [u8]> {
        let ahead = words_at(cursor.bytes, cursor.at).filter(|ahead| ahead[0] as u8 == opener)?;
        for index in self.followers[usize::from(self.latest.get())].get() {
            let Stretch { words, masks, length, key } = self.stretches[usize::from(index)].get();
            let difference = (0..words.len()).fold(0, |sum, at| sum | (ahead[at] & masks[at]) ^ words[at]);
            if difference == 0 && length > 0 {
                let key = cursor.bytes.get(cursor.at + usize::from(key.0)..cursor.at + usize::from(key.1))?;
                cursor.at += usize::from(length);
                self.latest.set(index);
                return Some(key);
            }
        }
        None
    }

    /// The plain way to the next key. None at the end of the object.
    #[inline(never)]
    fn scan<'a>(&self, cursor: &mut Cursor<'a>, opener: u8) -> Scan<Option<&'a [u8]>> {
        cursor.peek()?;
        let start = cursor.at;
        if !cursor.opens_member(opener)? {
            return Ok(None);
        }
        let (key_start, key) = (cursor.at + 1 - start, cursor.key()?);
        let length = cursor.at - start;
        if let Some(ahead) =
            words_at(cursor.bytes, start).filter(|_| length <= LONGEST && cursor.repairs.is_empty())
        {
            let mask =
                |word: usize| u64::MAX.checked_shr(64 - 8 * length.saturating_sub(8 * word).min(8) as u32);
            let masks = std::array::from_fn(|word| mask(word).unwrap_or(0));
            let words = std::array::from_fn(|word| ahead[word] & masks[word]);
            self.learn(Stretch {
                words,
                masks,
                length: length as u8,
                key: (key_start as u8, (key_start + key.len()) as u8),
            });
        }
        Ok(Some(key))
    }

    fn learn(&self, stretch: Stretch) {
        let hash = stretch
            .words
            .iter()
            .fold(0u64, |hash, word| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let index = (hash >> 56) as u8;
        self.stretches[usize::from(index)].set(stretch);
        let followers = &self.followers[usize::from(self.latest.replace(index))];
        let mut known = followers.get();
        if !known.contains(&index) {
            known.rotate_right(1);
            known[0] = index;
            followers.set(known);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn agrees_with_the_plain_scan(objects in vec(r#"\{( ?"(ts|dur|a\\x|a key that is longer than any stretch)" ?: ?(1|"a"|)( ?,|,\n |,,)?){0,5}\}"#, 1..30)) {
            let shortcuts = Shortcuts::default();
            for object in objects {
                let text = format!("{object}{:40}", "");
                let [mut quick, mut plain] = [Cursor::new(text.as_bytes(), true); 2];
                let (mut quick_members, mut plain_members) = (Vec::new(), Vec::new());
                let quick_end = shortcuts.object(&mut quick, |cursor, key| cursor.value().map(|value| quick_members.push((key, value))));
                let plain_end = plain.object(|cursor, key| cursor.value().map(|value| plain_members.push((key, value))));
                prop_assert_eq!((quick_end, quick_members, quick.at), (plain_end, plain_members, plain.at));
                prop_assert!(quick.repairs == plain.repairs);
            }
        }
    }
}
