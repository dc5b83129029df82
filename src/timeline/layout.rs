//! The groups, tracks and steps of a timeline: all that the page needs to lay one out.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{RowId, ZoomIndex};
use crate::model::{HostId, Process, Run, Span, TrackId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    pub groups: Vec<GroupLayout>,
    /// The run's extent, and the instants near it.
    pub reach: Span,
}

/// A process or a device.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GroupLayout {
    pub name: String,
    pub host: HostId,
    pub tracks: Vec<TrackLayout>,
    pub counters: Vec<CounterLayout>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackLayout {
    pub id: TrackId,
    pub name: String,
    pub rows: Range<RowId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterLayout {
    pub id: u32,
    pub name: String,
}

pub fn layout(run: &Run, index: &ZoomIndex) -> Layout {
    let group = |process: &Process| GroupLayout {
        name: run.process_path(process),
        host: process.host,
        tracks: Vec::new(),
        counters: Vec::new(),
    };
    let mut layout = Layout { groups: run.processes.iter().map(group).collect(), reach: run.shown_extent() };
    let near = Span::new(-run.extent.length(), run.extent.end.saturating_mul(2));
    // A report of a scope has tracks with no slices.
    for (id, track) in run.track_ids().zip(&run.tracks).filter(|(_, track)| !track.slices.is_empty()) {
        let rows = index.rows_of(id);
        layout.groups[track.process as usize].tracks.push(TrackLayout { id, name: track.name.clone(), rows });
        for span in [track.slices.start, track.slices.end - 1].map(|slice| run.slices.span(slice)) {
            if near.contains(span) && run.saved.is_none() {
                layout.reach = layout.reach.hull(span);
            }
        }
    }
    for (id, counter) in (0..).zip(&run.counters) {
        layout.groups[counter.process as usize]
            .counters
            .push(CounterLayout { id, name: counter.name.clone() });
    }
    layout
}
