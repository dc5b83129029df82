//! The records of a TensorBoard event file.

use std::io::{self, Read};

use super::Stream;
use super::protobuf::{enter, fields};

/// Its length and that length's checksum come before a record, and the record's checksum after it.
const HEADER: usize = 12;
const FOOTER: u64 = 4;
const LARGEST_RECORD: u64 = 1 << 30;

/// What the first event names as its writer if the file holds the runs of our own benchmark.
pub const BENCHMARK_WRITER: &str = "stepscope benchmark_model";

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

fn inner(message: &[u8], wanted: u64) -> Option<&[u8]> {
    fields(message).find(|(number, _)| *number == wanted)?.1
}

fn follow<'a>(message: &'a [u8], path: &[u64]) -> Option<&'a [u8]> {
    path.iter().try_fold(message, |message, number| inner(message, *number))
}

#[derive(Clone, Copy, Default)]
pub struct Contents {
    pub has_step_stats: bool,
    pub has_graph: bool,
}

/// Looks at no more than so many records, and at none after the first with step stats.
pub fn contents(stream: &mut Stream, most_records: usize) -> Contents {
    let mut contents = Contents::default();
    for event in std::iter::from_fn(|| next_record(stream).ok().flatten()).take(most_records) {
        contents.has_graph |= graph_in(&event).is_some();
        contents.has_step_stats = follow(&event, &[8, 2]).and_then(|run| enter(enter(run, 1)?, 1)).is_some();
        if contents.has_step_stats {
            break;
        }
    }
    contents
}

/// A `GraphDef` by itself, in a `MetaGraphDef`, or in the summary that TensorFlow 2 makes of a traced function.
pub fn graph_in(event: &[u8]) -> Option<&[u8]> {
    let traced = || {
        let value = follow(event, &[5, 1]).filter(|value| {
            follow(value, &[9, 1, 1]).is_some_and(|plugin| plugin.starts_with(b"graph_run_metadata"))
        })?;
        follow(value, &[8, 8, 4, 2])
    };
    inner(event, 4).or_else(|| follow(event, &[9, 2])).or_else(traced).filter(|graph| !graph.is_empty())
}
