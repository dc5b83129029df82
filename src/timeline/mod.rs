//! The zoom index, and the questions that a timeline asks. Nothing here draws.

mod activity;
mod details;
mod index;
mod layout;
mod pyramid;
mod search;
mod strip;
mod viewport;

pub use activity::{Activity, activity};
pub use details::{Details, Move, Related, details, neighbour};
pub use index::{Place, RowId, ZoomIndex};
pub use layout::{CounterLayout, GroupLayout, Layout, TrackLayout, layout};
pub use search::{Found, Matches, Needle, Seek};
pub use strip::Strip;
pub use viewport::{Caption, CounterPixels, Grid, Hit, Ink, RowPixels, Viewport, hit, viewport};
