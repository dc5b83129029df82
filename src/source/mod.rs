//! Chosen files as byte streams: unpacked, told apart by content, and grouped into runs.
//!
//! Surveying reads only the first bytes of each file. Nothing here parses events.

mod catalogue;
mod checksum;
pub(crate) mod event_log;
mod foreign;
mod graph_format;
mod grouping;
mod gzip;
pub(crate) mod metric_log;
pub(crate) mod protobuf;
pub mod relay;
pub mod report;
mod sagemaker;
pub mod site;
mod sniff;
mod trace_head;
mod unpack;
mod utf16;
mod walk;
mod zstd;

use std::io::{self, Read, Seek};

pub use catalogue::{CaptureFile, Catalogue, GraphFiles, PassedOver, RunFiles, survey};
pub use graph_format::GraphFormat;
pub use sagemaker::JobPlace;
pub use sniff::{Format, Summary};
pub use unpack::{Fault, LARGEST_RATIO, Stream};
pub use walk::read_files;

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

fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}
