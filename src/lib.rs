//! Stepscope's engine. It never touches a browser, a file system or a clock.
//!
//! This library is internal: it exists to be shared by the page and the command line, and can
//! change in any release. The modules stand in the order in which data flows through them.

pub mod model;

pub mod source;

pub mod import;

pub mod analysis;
#[cfg(feature = "graphs")]
pub mod graph;
pub mod timeline;

pub mod diagnosis;

pub mod export;

pub mod query;
