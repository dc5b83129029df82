//! Tells what a file is from its first bytes.

use memchr::memmem;
use prost::encoding::decode_varint;
use serde::{Deserialize, Serialize};

use super::Stream;
use super::trace_head::value_of;

/// Enough to rule out nearly every unrelated file.
const FIRST_LOOK: usize = 4 << 10;
/// Enough to get past the header of a PyTorch trace and into its events.
pub const HEAD_BYTES: usize = 256 << 10;

/// Keys that come before the events in the traces of known writers.
const TRACE_HEADER_KEYS: [&str; 6] =
    ["schemaVersion", "deviceProperties", "distributedInfo", "displayTimeUnit", "stackFrames", "otherData"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    XPlane,
    TraceEvents,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Capture(Format),
    Zip,
    Tar,
    /// Worth a try if the user picked it: JSON whose events might come after its head, or other
    /// text with a trace in it, as when a log line precedes one.
    Doubtful,
    Other,
}

pub fn sniff(stream: &mut Stream) -> Content {
    let head = stream.peek(FIRST_LOOK);
    if head.starts_with(b"PK\x03\x04") {
        return if is_torch_checkpoint(head) { Content::Other } else { Content::Zip };
    }
    if head.get(257..262) == Some(b"ustar") {
        return Content::Tar;
    }
    if is_xplane(head) {
        return Content::Capture(Format::XPlane);
    }
    match head.trim_ascii_start().first() {
        Some(b'{' | b'[') | None => sniff_json(stream.peek(HEAD_BYTES)),
        Some(first) if *first != b'<' && memmem::find(head, b"\"traceEvents\"").is_some() => {
            Content::Doubtful
        }
        _ => Content::Other,
    }
}

fn sniff_json(head: &[u8]) -> Content {
    let has = |key: &str| memmem::find(head, format!("\"{key}\"").as_bytes()).is_some();
    let has_event = value_of(head, "ph").is_some_and(|phase| phase.len() == 1);
    let is_long = head.len() >= HEAD_BYTES;
    if has("traceEvents") || has_event || (is_long && TRACE_HEADER_KEYS.into_iter().any(has)) {
        Content::Capture(Format::TraceEvents)
    } else if is_long && !is_execution_trace(head) {
        Content::Doubtful
    } else {
        Content::Other
    }
}

pub fn is_execution_trace(head: &[u8]) -> bool {
    value_of(head, "schema").is_some() && memmem::find(head, b"\"nodes\"").is_some()
}

pub fn is_torch_checkpoint(head: &[u8]) -> bool {
    head.starts_with(b"PK") && memmem::find(&head[..head.len().min(512)], b"/data.pkl").is_some()
}

/// An XSpace has no magic number. It opens with a plane, whose id and name come first; other
/// protobuf files of this field have a nested message where the id stands.
fn is_xplane(mut head: &[u8]) -> bool {
    // Errors, warnings and host names, which a few writers put first.
    while let Some((2..=4, _)) = field(&mut { head }).filter(|(_, value)| value.is_some_and(is_text)) {
        field(&mut head);
    }
    let Some(mut plane) = head.strip_prefix(&[0x0a]) else { return false };
    if decode_varint(&mut plane).is_err() {
        return false;
    }
    let name = match field(&mut plane) {
        Some((1, None)) => field(&mut plane),
        first => first,
    };
    let Some((2, Some(name))) = name else { return false };
    let is_known =
        ["/", "#", "Task Environment", "Host", "Syscalls"].iter().any(|p| name.starts_with(p.as_bytes()));
    is_text(name) && (is_known || matches!(plane.first(), Some(0x1a)))
}

fn is_text(bytes: &[u8]) -> bool {
    let is_printable =
        |text: &str| text.chars().all(|character| !character.is_control() || character == '\n');
    !bytes.is_empty() && str::from_utf8(bytes).is_ok_and(is_printable)
}

/// The next protobuf field: its number, and its bytes if it has a length.
pub fn field<'a>(bytes: &mut &'a [u8]) -> Option<(u64, Option<&'a [u8]>)> {
    let tag = decode_varint(bytes).ok()?;
    let value = match tag & 7 {
        0 => decode_varint(bytes).map(|_| None).ok()?,
        1 => bytes.split_off(..8).map(|_| None)?,
        2 => {
            let length = usize::try_from(decode_varint(bytes).ok()?).ok()?;
            Some(bytes.split_off(..length)?)
        }
        5 => bytes.split_off(..4).map(|_| None)?,
        _ => return None,
    };
    Some((tag >> 3, value))
}
