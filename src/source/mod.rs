//! Chosen files as byte streams: unpacked, told apart by content, and grouped into runs.
//!
//! Surveying reads only the first bytes of each file. Nothing here parses events.

mod catalogue;
mod checksum;
pub(crate) mod event_log;
mod fallbacks;
mod foreign;
mod graph_format;
mod grouping;
mod gzip;
pub(crate) mod metric_log;
mod notes;
pub(crate) mod protobuf;
pub mod relay;
pub mod report;
mod sagemaker;
pub mod sharing;
pub mod site;
mod sniff;
mod survey;
mod trace_head;
mod unpack;
mod utf16;
mod walk;
mod withhold_reason;
mod zstd;

use std::io::{self, Read, Seek};

use highway::{HighwayHash, PortableHash};

use crate::model::FileId;
pub use catalogue::{CaptureFile, Catalogue, GraphFiles, PassedOver, RunFiles, SenderNotes};
pub use foreign::has_capture_name;
pub use graph_format::GraphFormat;
pub use sagemaker::JobPlace;
pub use sniff::{Format, SAVED_SCOPE_SIGNATURE, Summary};
pub use survey::survey;
pub use trace_head::EXPORT_MARK;
pub use unpack::{Fault, LARGEST_RATIO, Stream};
pub use walk::read_files;
pub use withhold_reason::WithholdReason;

pub trait ReadSeek: Read + Seek {}
impl<T: Read + Seek> ReadSeek for T {}

/// A file that the user gave, by itself or in a folder.
pub struct Input {
    /// With `/` between its parts.
    pub path: String,
    pub size: u64,
    /// Picked by itself, not found in a folder: the user expects it to open.
    pub is_picked: bool,
    pub open: Box<dyn Fn() -> io::Result<Box<dyn ReadSeek>>>,
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders that hold a path, from the innermost to the empty one at the top.
fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder(path)), |&path| (!path.is_empty()).then(|| folder(path)))
}

/// This hash is the same on every machine and in every release, so it can be stored.
pub fn stable_hash(bytes: &[u8]) -> u64 {
    PortableHash::default().hash64(bytes)
}

/// `head` is the start of the file's unpacked bytes. Links store the result, so never change how it is made.
fn file_id(file: &CaptureFile, head: &[u8]) -> FileId {
    let content = stable_hash(&head[..head.len().min(256 << 10)]);
    FileId(match file.format {
        Format::TraceEvents => content,
        // Event files and step stats are rewritten when they are handed out.
        Format::EventLog | Format::StepStats => stable_hash(file_name(&file.path).as_bytes()),
        // The xplanes of a job's hosts can all begin with the same compiled program.
        _ => content ^ stable_hash(file.host.as_bytes()),
    } as u32)
}
