//! Protobuf's text format, turned into the binary one and back by a schema.

mod parse;
mod print;
pub mod schema;
mod tokens;

pub use parse::parse;
pub use print::{print, write};

/// Real graphs nest a dozen deep. Each level takes some stack.
const DEEPEST: usize = 100;
