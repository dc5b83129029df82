//! One file for each question. Each takes a run and a scope and gives a table.
//!
//! Analyses read roles only, so they never learn which framework made the run.

mod breakdown;
pub mod devices;
pub mod environment;
pub mod kernels;
pub mod names;
pub mod ops;
mod self_time;
pub mod slices;
pub mod steps;

pub use breakdown::Part;
