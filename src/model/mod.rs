//! What a run holds, and the shapes of questions and answers. It knows no file format.

mod arguments;
mod column;
mod health;
mod intervals;
mod labels;
pub mod pace;
mod role;
mod run;
mod scope;
mod table;
mod time;
pub mod units;

pub use arguments::{Argument, ArgumentBlocks, ArgumentFormat, Arguments};
pub use column::Column;
pub use health::{Code, Health, Level, Note};
pub use intervals::Intervals;
pub use labels::{Label, LabelId, Labels, Op, OpId, TextId};
pub use role::Role;
pub use run::{
    Counter, EventNumber, Fact, Host, HostId, Link, LinkKind, MaybeIndex, Process, Run, SliceId, Slices,
    Source, Step, StepBasis, StepSpan, Track, TrackId,
};
pub use scope::{Scope, StepRange, TrackScope};
pub use table::{Cell, Heading, RowTarget, Table, Unit};
pub use time::{DAY, MICROSECOND, MILLISECOND, NANOSECOND, Picos, SECOND, Span, Total};

pub type Map<K, V> = foldhash::HashMap<K, V>;
