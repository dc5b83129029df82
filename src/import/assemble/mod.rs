//! Joins a run's captures: one clock, one set of tracks, then nesting, links and steps.
//!
//! The stages are `#[inline(never)]`, because a browser would take long to compile them as one function.

mod alignment;
mod assembly;
mod captured_graphs;
mod checks;
mod clocks;
mod collectives;
mod context;
mod edges;
mod engine_steps;
mod graph_replays;
mod host_steps;
mod hosts;
mod infer;
mod kernel_patterns;
mod layer_patterns;
mod logs;
mod memory;
mod memory_categories;
mod memory_origins;
mod metrics;

mod op_patterns;
mod optimizer_rounds;
mod order;
mod part;
mod precomputed;
mod queued_work;
mod ranks;
mod recording;
mod sends;
mod serving;
mod step_assignment;
mod step_gaps;
mod step_work;
mod steps;
mod tracks;
mod transfers;
mod wrapped_ops;

pub use assembly::Assembly;
pub use order::nest;
