//! Named rows of events over time.

use stepscope::analysis::lanes::{Bar, Lanes};
use stepscope::model::units;

use super::picture::{Axis, BOTTOM, Frame, Pen, Picture, RIGHT, Range, TOP, Tip, when};
use crate::theme::{self, Colour};

const ROW: f64 = 24.0;
/// A wider bar has its name on it and a line before it.
const LEAST_CAPTIONED: f64 = 60.0;
const LEAST_PARTED: f64 = 4.0;
/// The colours of roles are light in both themes.
const CAPTION: Colour = Colour::hex(0x1a212c);

pub struct Events {
    pub data: Lanes,
    pub origin_unix_nanos: Option<i64>,
}

/// On whole pixels, and at least one wide. None if it is out of view.
fn across(bar: &Bar, frame: &Frame) -> Option<Range> {
    let (start, end) = (bar.span.start as f64, bar.span.end as f64);
    let left = frame.x(start).floor();
    (end >= frame.view.0 && start <= frame.view.1).then(|| (left, frame.x(end).round().max(left + 1.0)))
}

impl Picture for Events {
    fn extent(&self) -> Option<Range> {
        Some((self.data.extent.start as f64, self.data.extent.end as f64))
    }

    fn height(&self) -> Option<f64> {
        Some(TOP + BOTTOM + ROW * self.data.rows.len().max(1) as f64)
    }

    fn draw(&self, frame: &Frame, pen: &Pen) -> Option<()> {
        pen.axes(frame.size, (frame.left, RIGHT), Axis::of_time(frame), Axis::UNLABELLED)?;
        for (row, lane) in self.data.rows.iter().enumerate() {
            let middle = TOP + (row as f64 + 0.5) * ROW;
            let height = (middle - ROW / 2.0 + 3.0, middle + ROW / 2.0 - 3.0);
            pen.write(&lane.name, (frame.left - 8.0, middle), "right", pen.theme.text, frame.left - 14.0);
            // Thin neighbours of one colour are filled together, since each fill is a call to the browser.
            let mut fills: Vec<(&Bar, Range)> = Vec::new();
            for (bar, (left, right)) in lane.bars.iter().filter_map(|bar| Some((bar, across(bar, frame)?))) {
                match fills.last_mut() {
                    Some((last, (_, end)))
                        if last.role == bar.role && left <= *end && right - left < LEAST_PARTED =>
                    {
                        *end = end.max(right)
                    }
                    _ => fills.push((bar, (left, right))),
                }
            }
            for (at, &(bar, (left, right))) in fills.iter().enumerate() {
                pen.fill(theme::of_role(bar.role), (left, right), height);
                let own_end = across(bar, frame).map_or(left, |(_, end)| end);
                let room = fills.get(at + 1).map_or(own_end, |(_, (next, _))| next.min(own_end)) - left;
                if own_end - left >= LEAST_PARTED {
                    pen.fill(pen.theme.surface, (left, left + 1.0), height);
                }
                if room >= LEAST_CAPTIONED {
                    pen.write(
                        &self.data.names[bar.name as usize],
                        (left + 5.0, middle + 0.5),
                        "left",
                        CAPTION,
                        room - 8.0,
                    );
                }
            }
        }
        Some(())
    }

    fn tip(&self, frame: &Frame, (x, y): (f64, f64)) -> Option<Tip> {
        /// In pixels, so that a thin bar can be pointed at.
        const NEAR: f64 = 2.0;
        let lane =
            self.data.rows.get(((y - TOP) / ROW) as usize).filter(|_| frame.contains(x) && y >= TOP)?;
        let under = |near: f64| {
            lane.bars.iter().rfind(|bar| {
                across(bar, frame).is_some_and(|(left, right)| (left - near..right + near).contains(&x))
            })
        };
        let bar = under(0.0).or_else(|| under(NEAR))?;
        let lines = [
            Some((Some(theme::of_role(bar.role)), lane.name.clone(), units::duration(bar.span.length()))),
            Some((None, "Start".into(), when(bar.span.start as f64, frame, self.origin_unix_nanos))),
            bar.step.map(|step| (None, "Step".into(), step.to_string())),
            (bar.others > 0).then(|| (None, "Shorter ones in this pixel".into(), units::count(bar.others))),
        ];
        let heading = self.data.names[bar.name as usize].clone();
        Some(Tip { item: bar.event as usize, heading, lines: lines.into_iter().flatten().collect() })
    }
}
