//! UTF-16, as PowerShell writes it, read as UTF-8.

use std::io::{self, Cursor, Read};

const PIECE_BYTES: u64 = 64 << 10;

pub struct Utf16Reader<R> {
    inner: R,
    to_unit: fn([u8; 2]) -> u16,
    /// Half a unit, or half a surrogate pair, that waits for the next piece.
    pending: Vec<u8>,
    text: Cursor<Vec<u8>>,
}

impl<R: Read> Utf16Reader<R> {
    pub fn new(inner: R, to_unit: fn([u8; 2]) -> u16) -> Self {
        Utf16Reader { inner, to_unit, pending: Vec::new(), text: Cursor::default() }
    }
}

impl<R: Read> Read for Utf16Reader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        loop {
            let read = self.text.read(out)?;
            if read > 0 || (&mut self.inner).take(PIECE_BYTES).read_to_end(&mut self.pending)? == 0 {
                return Ok(read);
            }
            let mut units: Vec<u16> = self.pending.as_chunks().0.iter().copied().map(self.to_unit).collect();
            units.pop_if(|last| (0xd800..0xdc00).contains(last));
            self.pending.drain(..2 * units.len());
            self.text = Cursor::new(String::from_utf16_lossy(&units).into_bytes());
        }
    }
}
