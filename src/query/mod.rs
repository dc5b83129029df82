//! The one surface through which the page and the command line question a run.

mod engine;
mod info;
pub mod protocol;
mod requests;
mod tables;

pub use engine::Engine;
pub use info::RunInfo;
pub use requests::*;
pub use tables::{Sort, TableName, TablePage, TableRow, TableView};
