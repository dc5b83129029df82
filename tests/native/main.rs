//! The engine and the command line, tested through their public doors. One binary, to link once.

#![allow(clippy::unwrap_used, clippy::panic, reason = "helpers of tests may fail as tests do")]

mod command_line;
mod compare;
mod conformance;
mod corpus;
mod critical_path;
mod damage;
mod dialects;
mod distributed;
mod findings;
mod graphs;
mod idle;
mod input;
mod jobs;
mod layers;
mod limits;
mod memory;
mod metric_logs;
mod neighbours;
mod old_formats;
mod ops;
mod outputs;
mod programs;
mod project;
mod properties;
mod questions;
mod relay;
mod report;
mod riegeli;
mod saved_scope;
mod server;
mod serving;
mod sharing;
mod sites;
mod snapshot;
mod sources;
mod steps;
mod support;
mod system;
mod tables;
mod timeline;
mod trace_export;
mod xplane;
