//! The data model: a `Run` and its contents, the `Scope` of a query, and the `Table` that answers it.
//!
//! This crate knows no file format, and depends on no other crate of the workspace.

mod arguments;
mod attributes;
mod cell;
mod collections;
mod collective;
mod column;
pub mod diagram;
mod engine_step;
mod event_link;
mod flight_recorder;
mod health;
mod ids;
mod intervals;
mod job_facts;
mod labels;
mod memory;
mod merge_sort;
mod metrics;
mod part;
mod precomputed;
mod program;
mod role;
mod run;
mod run_scope;
mod saved_scope;
mod scope;
mod search;
mod serving;
mod table;
mod tags;
mod time;
mod track_scope;
pub mod units;
pub mod yielding;

pub use arguments::{
    Argument, ArgumentBlocks, ArgumentFormat, ArgumentReader, ArgumentScan, ArgumentTemplate, Arguments,
    Digits, Records, SLOT,
};
pub use attributes::{Attributes, InputKind, LEVEL_SEPARATOR, OpMetrics, Precision, Purpose, Real, Work};
pub use cell::{Cell, Unit};
pub use collections::{Map, OrderedMap, OrderedSet};
pub use collective::{ClockOffset, Collective, Direction, Member, Message, Pattern, Rank, RankId, Transfer};
pub use column::{Column, SmallColumn};
pub use engine_step::{BatchFilter, EngineBatch, EnginePhase, EngineStage, REPEATED_LAYER};
pub use event_link::{FileId, FileRange, locate_event};
pub use flight_recorder::{Dump, DumpEntry, EntryState, FlightRecorder, ProcessGroup, RecordedCall};
pub use health::{Code, Health, Level, Note, StoredNote};
pub use ids::{AttributesId, EventNumber, HostId, LabelId, MaybeIndex, OpId, SliceId, TextId, TrackId};
pub use intervals::Intervals;
pub use job_facts::JobFact;
pub use labels::{Label, LabelSet, Labels, Op};
pub use memory::{
    Allocator, Block, CategoryBytes, Coverage, FailedAllocation, MemoryCategory, MemoryPhase, Origin,
    ReservedKind, Sample,
};
pub use merge_sort::merge_runs;
pub use metrics::{Gauge, Log, LogClock, Metric, MetricKind, Metrics, Series};
pub use part::{Part, Parts};
pub use precomputed::{OverviewMetric, Precomputed, PrecomputedStep, PrecomputedTotal};
pub use program::{Allocation, Buffer, Computation, HeapChange, HeapEvent, Instruction, Module, Program};
pub use role::Role;
pub use run::{
    Counter, EnvironmentEntry, Framework, Host, Link, LinkKind, Process, Run, Slices, Source, Step,
    StepBasis, StepKind, StepSpan, Track,
};
pub use saved_scope::{SavedBounds, SavedPhases, SavedScope};
pub use scope::{Scope, StepRange};
pub use search::gallop;
pub use serving::{Batch, Request, Serving, Stage};
pub use table::{ColumnHeader, ColumnSpec, GapId, Nesting, RowTarget, Table, TableBuilder};
pub use tags::{KernelClass, Tag, Tags};
pub use time::{DAY, MICROSECOND, MILLISECOND, MINUTE, NANOSECOND, Picos, SECOND, Span, Total};
pub use track_scope::{SliceExtent, TrackScope};
