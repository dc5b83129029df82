//! The indexes and running totals that several analyses share. `AnalysisCache` builds them on first use.

pub mod argument_keys;
pub mod block_totals;
pub mod call_tree;
pub mod closures;
mod derived_metrics;
pub mod flops;
pub mod gaps;
pub mod kernel_titles;
pub mod layer_tree;
pub mod metrics;
pub mod op_totals;
pub mod owners;
pub mod phases;
pub mod queues;
pub mod self_time;
pub mod stack_steps;
pub mod tree;
