//! Trace-event JSON, read as a stream and repaired where it is not quite JSON.

mod collector;
mod document;
mod event;
mod flows;
mod header;
mod number;
mod pairs;
mod scan;
mod shortcuts;
mod text;

use super::Unusable;
use super::capture::Capture;
use crate::source::Stream;

pub fn read(stream: &mut Stream) -> Result<Capture, Unusable> {
    let mut collector = collector::Collector::default();
    document::read(stream, &mut collector)?;
    Ok(collector.finish())
}
