//! Protobuf fields from a stream, for messages that are too large to hold.

use std::io::{BufRead, BufReader, Read};

use super::event;
use crate::source::Stream;

/// The largest field that is held in memory: an event, a name or a message to the user.
const LARGEST_FIELD: u64 = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    Cut,
    Broken,
}

pub enum Field {
    /// Fixed-width values, which no streamed message uses, read as 0.
    Number { number: u64, value: u64 },
    /// Its bytes are next in the stream, up to `end`.
    Bytes { number: u64, end: u64 },
}

pub struct Wire<'s, 'a> {
    reader: BufReader<&'s mut Stream<'a>>,
    scratch: Vec<u8>,
    pub position: u64,
}

impl<'s, 'a> Wire<'s, 'a> {
    pub fn new(stream: &'s mut Stream<'a>) -> Self {
        Wire { reader: BufReader::with_capacity(256 << 10, stream), scratch: Vec::new(), position: 0 }
    }

    #[inline]
    fn buffer(&mut self) -> &[u8] {
        self.reader.fill_buf().unwrap_or_default()
    }

    #[inline]
    fn consume(&mut self, length: usize) {
        self.reader.consume(length);
        self.position += length as u64;
    }

    pub fn is_at_end(&mut self) -> bool {
        self.buffer().is_empty()
    }

    #[inline(always)]
    fn varint(&mut self) -> Result<u64, Stop> {
        let mut rest = self.reader.buffer();
        let Some(value) = event::varint(&mut rest) else { return self.varint_across_buffers() };
        self.consume(self.reader.buffer().len() - rest.len());
        Ok(value)
    }

    #[cold]
    fn varint_across_buffers(&mut self) -> Result<u64, Stop> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.buffer().first().ok_or(Stop::Cut)?;
            self.consume(1);
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Stop::Broken)
    }

    /// The next field of a message that ends at `limit`.
    #[inline]
    pub fn field(&mut self, limit: u64) -> Result<Field, Stop> {
        let tag = self.varint()?;
        let number = tag >> 3;
        let length = match tag & 7 {
            _ if number == 0 => return Err(Stop::Broken),
            0 => return Ok(Field::Number { number, value: self.varint()? }),
            1 => 8,
            2 => self.varint()?,
            5 => 4,
            _ => return Err(Stop::Broken),
        };
        let end = self.position.checked_add(length).filter(|end| *end <= limit).ok_or(Stop::Broken)?;
        match tag & 7 {
            2 => Ok(Field::Bytes { number, end }),
            _ => self.skip_to(end).map(|()| Field::Number { number, value: 0 }),
        }
    }

    #[inline]
    pub fn bytes<T>(&mut self, end: u64, take: impl FnOnce(&[u8]) -> T) -> Result<T, Stop> {
        let length = end - self.position;
        if length > LARGEST_FIELD {
            return Err(Stop::Broken);
        }
        if let Some(bytes) = self.buffer().get(..length as usize) {
            let result = take(bytes);
            self.consume(length as usize);
            return Ok(result);
        }
        // This grows with the bytes that are really there, not with the length that is claimed.
        self.scratch.clear();
        self.position += (&mut self.reader).take(length).read_to_end(&mut self.scratch).unwrap_or(0) as u64;
        if self.position < end { Err(Stop::Cut) } else { Ok(take(&self.scratch)) }
    }

    pub fn text(&mut self, end: u64) -> Result<String, Stop> {
        self.bytes(end, |bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    pub fn skip_to(&mut self, end: u64) -> Result<(), Stop> {
        while self.position < end {
            match (self.buffer().len() as u64).min(end - self.position) {
                0 => return Err(Stop::Cut),
                length => self.consume(length as usize),
            }
        }
        Ok(())
    }
}
