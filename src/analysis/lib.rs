//! The analyses, the timeline's index and the findings. An analysis takes a run and a scope, computes typed
//! rows, and makes its `Table` from them last. Other code reads the rows, and never the table.
//!
//! Analyses read only roles and attributes, so they work the same for every framework. `rows` alone chooses
//! between events and precomputed tables, and `AnalysisCache` holds the indexes that analyses share.

pub mod activity;
mod batch_size;
mod breakdown;
mod cache;
pub mod calls;
pub mod collective_waits;
pub mod contrast;
pub mod copies;
pub mod critical_path;
mod data_sheets;
mod device_calls;
pub mod devices;
pub mod diagnosis;
pub mod distributed;
pub mod environment;
pub mod filter;
pub mod flame;
mod flop_rates;
pub mod hangs;
pub mod idle;
mod index;
pub mod input;
pub mod iterations;
pub mod kernel_classes;
pub mod kernels;
mod labels;
pub mod lanes;
pub mod launches;
pub mod layer_classes;
pub mod layers;
pub mod memory;
pub mod names;
pub mod op_times;
pub mod ops;
pub mod overview;
mod peaks;
pub mod phases;
pub mod pipeline;
pub mod programs;
mod ranking;
pub mod roofline;
pub mod rows;
pub mod serving;
pub mod slice_groups;
pub mod slices;
pub mod standouts;
mod statistics;
pub mod steps;
pub mod system;
mod threads;
pub mod timeline;
pub mod waterfall;
mod work;

pub use cache::AnalysisCache;
