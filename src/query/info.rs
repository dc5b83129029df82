//! What is known of a run as soon as it is open.

use serde::{Deserialize, Serialize};

use crate::analysis::memory;
use crate::model::{Bounds, FileRange, HostId, Note, Run, Span, StepBasis, TrackId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunInfo {
    pub name: String,
    pub hosts: Vec<String>,
    /// Each file's path, format and host.
    pub sources: Vec<[String; 3]>,
    pub files: Vec<FileRange>,
    /// Each host's first track, and at last the number of tracks.
    pub first_tracks: Vec<TrackId>,
    /// Only a report of a scope has bounds.
    pub bounds: Option<Bounds>,
    pub slices: u32,
    pub instants: u32,
    pub counters: u32,
    pub samples: u64,
    pub steps: u32,
    pub step_basis: StepBasis,
    pub extent: Span,
    /// The parts of the extent in which the profiler was on.
    pub recorded: Vec<Span>,
    pub has_device: bool,
    pub allocators: Vec<String>,
    /// Whether any slice is a compiled instruction, whose program need not be in the capture.
    pub has_instructions: bool,
    pub has_programs: bool,
    pub has_collectives: bool,
    pub has_transfers: bool,
    pub has_requests: bool,
    pub health: Vec<Note>,
}

impl RunInfo {
    pub fn has_only_programs(&self) -> bool {
        self.has_programs && self.slices == 0 && self.steps == 0 && self.samples == 0
    }

    /// The hosts that can be chosen. A report of some hosts has only the collectives of the others.
    pub fn shown_hosts(&self) -> impl Iterator<Item = (HostId, &String)> {
        (0..)
            .zip(&self.hosts)
            .filter(|(host, _)| self.bounds.as_ref().is_none_or(|bounds| bounds.scope.has_host(*host)))
    }

    pub fn of(run: &Run) -> RunInfo {
        let hosts: Vec<String> = run.hosts.iter().map(|host| host.name.clone()).collect();
        let sources = run.sources.iter();
        let first_track = |host| {
            run.tracks.partition_point(|track| run.processes[track.process as usize].host < host) as TrackId
        };
        RunInfo {
            name: run.name.clone(),
            sources: sources
                .map(|file| [file.path.clone(), file.format.clone(), hosts[file.host as usize].clone()])
                .collect(),
            hosts,
            files: run.file_ranges(),
            first_tracks: (0..=run.hosts.len() as HostId).map(first_track).collect(),
            bounds: run.saved.as_ref().map(|saved| saved.bounds.clone()),
            slices: run.slice_count(),
            instants: run.instants,
            counters: run.counters.len() as u32,
            samples: run.metrics.samples(),
            steps: run.step_numbers().into_iter().filter(|&number| run.shows_step(number)).count() as u32,
            step_basis: run.step_basis.clone(),
            extent: run.shown_extent(),
            recorded: run.shown().spans().into(),
            has_device: run.has_device(),
            allocators: run.allocators.iter().map(|allocator| memory::name(run, allocator)).collect(),
            has_instructions: run.labels.ids().any(|label| !run.labels.traits(label).program.is_empty()),
            has_programs: !run.programs.is_empty(),
            has_collectives: !run.collectives.is_empty(),
            has_transfers: !run.transfers.is_empty(),
            has_requests: !run.serving.requests.is_empty(),
            health: run.health.notes(),
        }
    }
}
