//! Every question, paired with the type of its answer.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{TablePage, TableView};
use crate::analysis::Options;
use crate::analysis::curves::{Curves, Framing};
use crate::analysis::flame::Flame;
use crate::analysis::lanes::Lanes;
use crate::analysis::programs::neighbourhood::{Focus, Neighbourhood};
use crate::analysis::slices::Family;
use crate::analysis::system::Outline;
use crate::analysis::system::heat::HeatMap;
use crate::analysis::system::histogram::Histogram;
use crate::diagnosis::Finding;
use crate::diagnosis::compare::Comparison;
use crate::diagnosis::digest::Digest;
use crate::export;
use crate::export::report::PackedFile;
use crate::export::saved_scope::View;
use crate::model::{EventNumber, HostId, LogClock, Scope};
use crate::timeline::{
    Activity, Details, Found, Grid, Hit, Layout, Move, Needle, Place, RowId, Seek, Viewport,
};

/// `ExportTrace` fails if the file would be as large as this, since it is copied on its way to the page.
pub const LARGEST_EXPORT: u64 = 512 << 20;

pub trait Question: Into<Request> {
    type Answer;

    fn answer_in(response: Response) -> Option<Self::Answer>;
}

macro_rules! questions {
    ($($name:ident { $($field:ident: $type:ty),* } -> $answer:ty;)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Request { $($name($name)),* }

        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Response {
            $($name($answer),)*
            /// The encoded answer to a `GraphQuestion`.
            Graph(Vec<u8>),
        }

        $(
            #[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
            pub struct $name { $(pub $field: $type),* }

            impl From<$name> for Request {
                fn from(question: $name) -> Request {
                    Request::$name(question)
                }
            }

            impl Question for $name {
                type Answer = $answer;

                fn answer_in(response: Response) -> Option<$answer> {
                    if let Response::$name(answer) = response { Some(answer) } else { None }
                }
            }
        )*
    };
}

// Where a metric is optional, none stands for the steps' durations.
// `Compare` takes before and after, and the tables of changes answer for its latest pair.
questions! {
    GetRows { view: TableView, rows: Range<u32> } -> TablePage;
    ExportTable { view: TableView, format: export::Format } -> Vec<u8>;
    GetFlame { view: TableView, focus: Option<u32> } -> Flame;
    GetCurves { view: TableView, framing: Framing } -> Curves;
    GetProgramName { scope: Scope, options: Options } -> Option<String>;
    GetProgramText { scope: Scope, options: Options } -> String;
    GetNeighbourhood { scope: Scope, options: Options, focus: Focus } -> Option<Box<Neighbourhood>>;
    GetOutline { scope: Scope, options: Options } -> Outline;
    GetMetricCurves { scope: Scope, options: Options, metric: Option<usize>, framing: Framing } -> Curves;
    GetHeatMap { scope: Scope, options: Options, metric: usize, framing: Framing } -> HeatMap;
    GetHistogram { scope: Scope, options: Options, metric: Option<usize> } -> Histogram;
    GetLanes { scope: Scope, family: Family, framing: Framing } -> Lanes;
    ExportTrace { scope: Scope, clock: LogClock } -> Result<Vec<u8>, String>;
    GetFindings { scope: Scope, clock: LogClock } -> Vec<Finding>;
    GetDigest { scope: Scope, clock: LogClock } -> Box<Digest>;
    Compare { sides: Box<[Digest; 2]> } -> Comparison;
    PackScope { view: View } -> Result<PackedFile, String>;
    GetActivity { hosts: Vec<HostId> } -> Activity;
    GetLayout {} -> Layout;
    GetViewport { grid: Grid, rows: Vec<RowId>, counters: Vec<u32>, needle: Option<Needle> } -> Viewport;
    HitTest { grid: Grid, row: RowId, x: u32, needle: Option<Needle> } -> Option<Hit>;
    GetDetails { event: EventNumber } -> Option<Box<Details>>;
    GetNeighbour { place: Place, direction: Move } -> Option<Place>;
    Search { needle: Needle, seek: Seek } -> Found;
}

impl Request {
    /// Someone is moving the pointer or holding a key, and waits for this to see it.
    pub fn is_urgent(&self) -> bool {
        matches!(self, Request::GetViewport(_) | Request::HitTest(_))
    }
}
