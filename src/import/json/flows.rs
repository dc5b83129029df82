//! Flow events, joined into arrows.

use crate::import::capture::{Anchor, Arrow};
use crate::import::draft::{Clock, Stamp};
use crate::model::{EventNumber, LinkKind};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    Start,
    Step,
    End,
}

#[derive(Clone, Copy)]
pub enum Binding {
    Event(EventNumber),
    Around { track: u32 },
    Next { track: u32 },
}

#[derive(Clone, Copy)]
pub struct FlowPoint {
    pub key: u64,
    pub time: Stamp,
    pub part: Part,
    pub binding: Binding,
    pub kind: LinkKind,
}

pub fn kind_of(category: &[u8], name: &[u8]) -> LinkKind {
    match (category, name) {
        (b"ac2g" | b"async_gpu" | b"async_cpu_to_gpu" | b"cpu_to_cuda", _)
        | (b"async", b"launch" | b"ac2g") => LinkKind::Cause,
        (b"fwdbwd" | b"forward_backward", _) => LinkKind::Backward,
        _ => LinkKind::Flow,
    }
}

/// An end with no start is normal, and makes no arrow.
pub fn arrows(mut points: Vec<FlowPoint>, clock: Clock) -> Vec<Arrow> {
    points.sort_unstable_by_key(|point| (point.key, point.time, point.part));
    let anchor = |point: &FlowPoint| {
        Some(match point.binding {
            Binding::Event(event) => Anchor::Event(event),
            Binding::Around { track } => Anchor::Around(track, clock.offset(point.time)?),
            Binding::Next { track } => Anchor::Next(track, clock.offset(point.time)?),
        })
    };
    let mut arrows = Vec::new();
    for flow in points.chunk_by_mut(|a, b| a.key == b.key) {
        // Unless the id is reused, the start comes first even if the clocks disagree.
        if flow.iter().filter(|point| point.part == Part::Start).count() == 1 {
            flow.sort_by_key(|point| point.part);
        }
        let mut from = None;
        for point in &*flow {
            if let (Some(from), Some(to), Part::Step | Part::End) = (from, anchor(point), point.part) {
                arrows.push(Arrow { from, to, kind: point.kind });
            }
            // One start can have many ends, as when a graph is launched.
            if point.part != Part::End {
                from = anchor(point);
            }
        }
    }
    arrows
}
