//! The result of reading one file: plain columns in the file's order, independent of its format.

use model::{
    Allocator, Arguments, Column, Counter, EnvironmentEntry, EventNumber, FlightRecorder, Health, LabelId,
    Labels, LinkKind, MaybeIndex, Picos, Precomputed, Program, Span,
};
use serde::{Deserialize, Serialize};

use crate::allocations::AllocatorTotals;
use crate::readings::Readings;

/// A worker serializes a capture to hand it to another. The format and the arguments are sent beside it, and
/// the other skipped fields keep their defaults in the formats that are sent.
#[derive(Default, Serialize, Deserialize)]
pub struct Capture {
    #[serde(skip)]
    pub format: &'static str,
    pub host: Option<String>,
    #[serde(skip)]
    pub host_relation: HostRelation,
    pub sampling: Sampling,
    pub rank: Option<u32>,
    /// Whether the ranks of its processes count from 0 in each file of a job.
    #[serde(skip)]
    pub has_local_ranks: bool,
    /// The number of ranks in the job.
    pub world_size: Option<u32>,
    /// The file's clock at the capture's time 0, in picoseconds. It is Unix time if the file gives one.
    pub zero: i128,
    /// This is `zero` without the base time that the file gives apart from its events.
    pub raw_zero: i128,
    /// The time range that was selected, unless the whole file was read.
    pub window: Option<Span>,
    pub events: Events,
    pub labels: Labels,
    #[serde(skip)]
    pub arguments: Arguments,
    pub tracks: Vec<TrackPlace>,
    /// Each pair is an effect and its cause.
    pub causes: Column<(EventNumber, EventNumber)>,
    pub arrows: Vec<Arrow>,
    pub marks: Vec<StepMark>,
    pub counters: Vec<(ProcessPlace, Counter)>,
    /// These become `Slices::corrections`.
    pub corrections: Column<(EventNumber, Picos)>,
    pub memory_events: Column<MemoryEvent>,
    /// An allocator's capacity and lifetime peak, for each event that reports them.
    pub memory_limits: Column<(EventNumber, (u64, Option<u64>))>,
    /// The capacity of each allocator by name, from the file's header.
    pub capacities: Vec<(String, u64)>,
    /// The allocators of a file whose allocations are not events on any track.
    #[serde(skip)]
    pub allocators: Vec<Allocator>,
    #[serde(skip)]
    pub flight_recorder: FlightRecorder,
    pub readings: Readings,
    /// Begin and end events whose other halves may be in the worker's other files.
    pub loose_edges: Vec<LooseEdge>,
    #[serde(skip)]
    pub precomputed: Precomputed,
    /// The peak FLOP/s of each device, by the name of its process.
    pub peak_rates: Vec<(String, f64)>,
    pub peak_byte_rate: Option<f64>,
    #[serde(skip)]
    pub programs: Vec<Program>,
    pub environment: Vec<EnvironmentEntry>,
    pub health: Health,
}

/// How a file relates to the hosts of its run.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum HostRelation {
    /// The file was recorded on one host, and adds that host to the run.
    #[default]
    Own,
    /// The file does not say on which host it was recorded, so it adds a host only to a run that has none.
    Unknown,
    /// The file is the same for every host, as a compiled program is. All such files share one host.
    Independent,
}

/// What sampled the system metrics in a file, which decides whose clock they follow.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum Sampling {
    #[default]
    None,
    /// The job sampled them for its whole duration, on the same clock as its traces.
    Job,
    /// A separate tool logged them, so their times must be fitted to the run's.
    External,
}

/// Columns of equal length, indexed by `EventNumber`.
#[derive(Default, Serialize, Deserialize)]
pub struct Events {
    pub start: Column<Picos>,
    pub duration: Column<Picos>,
    pub label: Column<LabelId>,
    /// The track is `None` for an event that was dropped, or that only ends another.
    pub track: Column<MaybeIndex>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MemoryEvent {
    pub event: EventNumber,
    /// The change in bytes. A free is negative, unless the event's name already says that it is a free.
    pub change: i64,
    pub requested: u64,
    pub address: u64,
    pub totals: AllocatorTotals,
}

/// Identifies and orders a process. Equal values on one host are one process, even in different files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProcessPlace {
    /// Devices sort first, because they have few tracks and matter most.
    pub is_host: bool,
    pub order: i64,
    pub name: String,
    /// The rank that the process belongs to, in a file that has several.
    pub rank: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TrackPlace {
    pub process: ProcessPlace,
    pub order: i64,
    pub name: String,
    /// This becomes `Track::is_flat`.
    pub is_flat: bool,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct LooseEdge {
    pub event: EventNumber,
    pub track: u32,
    pub is_begin: bool,
}

/// A link whose ends can be resolved only after the slices are sorted.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Arrow {
    pub from: Anchor,
    pub to: Anchor,
    pub kind: LinkKind,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Anchor {
    Event(EventNumber),
    /// The innermost slice that contains this time on this track.
    Around(u32, Picos),
    /// The first slice on this track that starts at this time or later.
    Next(u32, Picos),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct StepMark {
    pub kind: MarkKind,
    pub number: i64,
    pub span: Span,
    pub event: Option<EventNumber>,
}

/// The sources of steps, the most trusted first. Each host uses marks of one kind only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum MarkKind {
    /// The mark is from a timeline of the whole job, which covers more than any detailed trace beside it.
    Job,
    /// The mark is one step of an inference engine. It has no number until the host's marks are counted.
    Engine,
    Host,
    Device,
    /// The mark spans all the events that the file assigns to one step.
    Group,
    /// The mark is an iteration of a loop inside a function, which may not be the training loop.
    Iteration,
}

impl Capture {
    pub fn is_empty(&self) -> bool {
        !self.has_events()
            && self.allocators.is_empty()
            && self.flight_recorder.dumps.is_empty()
            && self.readings.is_empty()
            && self.precomputed.is_empty()
            && self.programs.is_empty()
    }

    pub fn has_events(&self) -> bool {
        !self.counters.is_empty() || self.events.track.iter().any(|track| track.get().is_some())
    }
}

impl Events {
    pub fn numbers(&self) -> std::ops::Range<EventNumber> {
        0..self.start.len()
    }

    #[inline]
    pub fn span(&self, event: EventNumber) -> Span {
        Span::new(self.start[event], self.start[event] + self.duration[event])
    }
}
