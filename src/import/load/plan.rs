//! Decides which of a run's files are worth the help of other web workers.

use protocol::load::LoadPlan;
use protocol::run_index::{CaptureFile, RunFiles};

use crate::importer::Importer;
use crate::registry;

/// Below this total size, one worker finishes before a second could start.
const MIN_PARALLEL_BYTES: u64 = 1 << 20;
/// A capture is in memory several times over while it is transferred, so the run's worker parses larger files.
const MAX_PARALLEL_FILE_BYTES: u64 = 64 << 20;
/// A smaller file is unpacked and parsed before a second worker could start.
const MIN_CHUNKED_FILE_BYTES: u64 = 4 << 20;

pub fn plan_load(run: &RunFiles) -> LoadPlan {
    let files_with = |has_support: fn(&Importer) -> bool| {
        run.files
            .iter()
            .filter(move |file| !file.is_in_archive() && registry::of_file(file).is_some_and(has_support))
    };
    let mut parallel: Vec<&CaptureFile> = files_with(|importer| importer.transfer.is_some())
        .filter(|file| file.size <= MAX_PARALLEL_FILE_BYTES)
        .collect();
    if parallel.iter().map(|file| file.size).sum::<u64>() < MIN_PARALLEL_BYTES {
        parallel.clear();
    }
    // The reader of chunks is not told which worker of a job wrote the file.
    let chunked = files_with(|importer| importer.read_chunks.is_some())
        .filter(|file| file.job.is_none() && file.size >= MIN_CHUNKED_FILE_BYTES);
    LoadPlan {
        parallel_inputs: parallel.into_iter().map(CaptureFile::input).collect(),
        chunked_inputs: chunked.map(CaptureFile::input).collect(),
    }
}
