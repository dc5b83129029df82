//! A file that one worker has read, on its way to the worker that owns the run.

use super::capture::Capture;
use super::draft::Demand;
use super::{Errand, json};
use crate::model::{ArgumentBlocks, EventNumber};
use crate::source::{CaptureFile, Format, Input, RunFiles};

/// Less is read before another worker has started.
const LEAST_IN_ALL: u64 = 1 << 20;
/// A file is held several times over on its way, so a larger one is read by the owner.
const LARGEST_FILE: u64 = 64 << 20;
/// The owner could not keep up with more.
const MOST_READERS: usize = 8;

type Contents = (Capture, (Vec<ArgumentBlocks>, Vec<(EventNumber, EventNumber)>));

/// Whether another worker can read it for the owner, whole or in pieces.
pub(super) fn can_travel(file: &CaptureFile) -> bool {
    file.format == Format::TraceEvents && file.job.is_none() && !file.is_in_archive()
}

/// The files that are worth reading side by side, in the order in which they are needed.
pub fn files_to_share(run: &RunFiles) -> Vec<CaptureFile> {
    let fits = |file: &&CaptureFile| can_travel(file) && file.size <= LARGEST_FILE;
    let files: Vec<CaptureFile> = run.in_reading_order().iter().filter(fits).cloned().collect();
    if files.len() > 1 && files.iter().map(|file| file.size).sum::<u64>() >= LEAST_IN_ALL {
        files
    } else {
        Vec::new()
    }
}

pub fn reader_count(files: usize, cores: usize) -> usize {
    if cores > 1 { files.min(cores).min(MOST_READERS) } else { 0 }
}

/// Empty if the file is unusable. The owner then reads it again, and says why.
pub fn pack(inputs: &[Input], file: &CaptureFile) -> Vec<u8> {
    let capture = Errand { file: file.clone(), demand: Demand::default() }.run(inputs).capture;
    let contents = capture.map(|mut capture| -> Contents {
        let arguments = std::mem::take(&mut capture.arguments).into_parts();
        (*capture, arguments)
    });
    contents.and_then(|contents| postcard::to_allocvec(&contents).ok()).unwrap_or_default()
}

pub(super) fn unpack(parcel: &[u8]) -> Option<Capture> {
    let (mut capture, (blocks, pairs)): Contents = postcard::from_bytes(parcel).ok()?;
    capture.format = json::FORMAT;
    blocks.into_iter().for_each(|blocks| capture.arguments.append(blocks, Box::new(json::JsonArguments)));
    pairs.into_iter().for_each(|(begin, end)| capture.arguments.join(begin, end));
    Some(capture)
}
