//! The records of a TensorBoard event file.

use std::io::{self, Read};

use super::Stream;
use super::protobuf::{enter, fields};

/// Its length and that length's checksum come before a record, and the record's checksum after it.
const HEADER: usize = 12;
const FOOTER: u64 = 4;
const LARGEST_RECORD: u64 = 1 << 30;

pub fn is_event_log(head: &[u8]) -> bool {
    memchr::memmem::find(&head[..head.len().min(64)], b"brain.Event").is_some()
}

/// An error means that the file ends within the record, or that its length is damaged.
pub fn next_record(stream: &mut Stream) -> io::Result<Option<Vec<u8>>> {
    if stream.peek(1).is_empty() {
        return Ok(None);
    }
    let (mut header, mut record) = ([0; HEADER], Vec::new());
    stream.read_exact(&mut header)?;
    let length = header.first_chunk().map_or(0, |length| u64::from_le_bytes(*length));
    if length > LARGEST_RECORD || (stream.take(length + FOOTER).read_to_end(&mut record)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    record.truncate(length as usize);
    Ok(Some(record))
}

/// Reads on until an event carries a `RunMetadata` with step stats.
pub fn has_step_stats(stream: &mut Stream) -> bool {
    fn inner(message: &[u8], wanted: u64) -> Option<&[u8]> {
        fields(message).find(|(number, _)| *number == wanted)?.1
    }
    let mut records = std::iter::from_fn(|| next_record(stream).ok().flatten());
    records.any(|event| inner(&event, 8).and_then(|tagged| enter(enter(inner(tagged, 2)?, 1)?, 1)).is_some())
}
