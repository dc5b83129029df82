//! The one surface through which the page and the command line question a run.

mod arrange;
mod engine;
#[cfg(feature = "graphs")]
pub mod graph_desk;
pub mod graph_requests;
mod info;
pub mod protocol;
mod recent;
mod requests;
mod tables;

pub use engine::Engine;
pub use info::RunInfo;
pub use requests::*;
pub use tables::{Branch, Sort, TableName, TablePage, TableRow, TableView};
