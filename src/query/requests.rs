//! Every question, paired with the type of its answer.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{TablePage, TableView};
use crate::analysis::curves::{Curves, Framing};
use crate::analysis::flame::Flame;
use crate::export;
use crate::model::{EventNumber, HostId};
use crate::timeline::{
    Activity, Details, Found, Grid, Hit, Layout, Move, Needle, Place, RowId, Seek, Viewport,
};

pub trait Question: Into<Request> {
    type Answer;

    fn answer_in(response: Response) -> Option<Self::Answer>;
}

macro_rules! questions {
    ($($name:ident { $($field:ident: $type:ty),* } -> $answer:ty;)*) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Request { $($name($name)),* }

        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub enum Response { $($name($answer)),* }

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

questions! {
    GetRows { view: TableView, rows: Range<u32> } -> TablePage;
    ExportTable { view: TableView, format: export::Format } -> Vec<u8>;
    GetFlame { view: TableView, focus: Option<u32> } -> Flame;
    GetCurves { view: TableView, framing: Framing } -> Curves;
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
