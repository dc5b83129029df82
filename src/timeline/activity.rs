//! The whole run at a glance, for the scope bar and the step ruler.

use serde::{Deserialize, Serialize};

use super::Strip;
use crate::model::pace::Pace;
use crate::model::{Arrange, HostId, Picos, Role, Run, Scope, Span, Step};

const BINS: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub strip: Strip,
    /// For each of some equal parts of the strip, the share in which the busiest thread ran ops.
    pub host: Vec<f32>,
    /// Likewise for the busiest stream. Empty with no device.
    pub device: Vec<f32>,
    /// Each step's number and span on the first host that has it, in order of start.
    pub steps: Vec<(i64, Span)>,
}

pub async fn activity(run: &Run, hosts: Vec<HostId>) -> Activity {
    let scope = Scope { hosts, ..Scope::default() };
    let first_span =
        |step: &Step| Some((step.number, step.spans.iter().find(|span| scope.has_host(span.host))?.whole));
    let mut activity =
        Activity { steps: run.steps.iter().filter_map(first_span).collect(), ..Activity::default() };
    activity.steps.arrange_by_key(|(_, span)| *span);
    let (strip, mut pace) = (Strip::new(run.recorded(|_| true).spans()), Pace::default());
    for track in scope.by_track(run) {
        let (mut shares, mut covered_until) = (Vec::new(), Picos::MIN);
        let add = |slice, span: Span| {
            let role = run.role(slice);
            let is_work = role.is_device_work() || matches!(role, Role::Launch | Role::Compile);
            if is_work && span.end > covered_until.max(span.start) {
                shares.resize(BINS, 0.0);
                let [start, end] =
                    [span.start.max(covered_until), span.end].map(|time| strip.place(time) * BINS as f64);
                spread(&mut shares, start, end);
                covered_until = span.end;
            }
        };
        track.visit(&mut pace, add).await;
        let busiest = if track.is_device { &mut activity.device } else { &mut activity.host };
        busiest.resize(busiest.len().max(shares.len()), 0.0);
        busiest.iter_mut().zip(shares).for_each(|(most, share)| *most = most.max(share));
    }
    Activity { strip, ..activity }
}

/// Adds to each bin its overlap with a range that is measured in bins.
fn spread(shares: &mut [f32], start: f64, end: f64) {
    for (bin, share) in shares.iter_mut().enumerate().take(end.ceil() as usize).skip(start as usize) {
        *share += (end.min(bin as f64 + 1.0) - start.max(bin as f64)) as f32;
    }
}
