//! A site is the page, an index of runs and their captures. It is written to a folder or served over HTTP.

mod existing;
mod guard;
mod listing;
mod peer;
pub mod publish;
pub mod serve;
mod server;
pub mod tensorboard;
