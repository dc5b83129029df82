//! Values over time. Each pixel column spans the least and the most of its samples.

use stepscope::analysis::curves::{Bin, Curve, Curves};
use stepscope::model::{Cell, Span, Unit, units};

use super::picture::{Axis, Frame, LEFT, Pen, Picture, RIGHT, Range, TOP, Tip};
use crate::theme::{self, Colour};

pub struct Lines {
    pub title: &'static str,
    pub data: Curves,
}

impl Lines {
    fn shown<'a>(&'a self, frame: &'a Frame) -> impl DoubleEndedIterator<Item = (&'a Curve, Colour)> {
        self.data.curves.iter().zip(theme::SERIES).filter(|(curve, _)| frame.shows(&curve.name))
    }

    fn bin_length(&self, curve: &Curve) -> f64 {
        self.data.window.length() as f64 / curve.bins.len() as f64
    }
}

impl Picture for Lines {
    fn extent(&self) -> Option<Range> {
        Some((self.data.extent.start as f64, self.data.extent.end as f64))
    }

    fn legend(&self) -> Vec<(String, Colour)> {
        self.data.curves.iter().map(|curve| curve.name.clone()).zip(theme::SERIES).collect()
    }

    fn draw(&self, frame: &Frame, pen: &Pen) -> Option<()> {
        let highs = self.shown(frame).flat_map(|(curve, _)| curve.bins.iter().flatten().map(|bin| bin.high));
        let (top, context) = (highs.fold(1.0, f64::max) * 1.06, &pen.context);
        let (title, unit) = if self.data.has_times { ("Time", Unit::Time) } else { ("Event", Unit::Count) };
        let values = Axis { title: self.title, range: (0.0, top), unit: Some(self.data.unit) };
        pen.axes(frame.size, (LEFT, RIGHT), Axis { title, range: frame.view, unit: Some(unit) }, values)?;
        let y = |value: f64| frame.floor() - value / top * (frame.floor() - TOP);
        for (curve, colour) in self.shown(frame).rev() {
            let x = |bin: usize| frame.x(self.data.window.start as f64 + bin as f64 * self.bin_length(curve));
            let bins = || {
                curve
                    .bins
                    .iter()
                    .enumerate()
                    .filter_map(|(at, bin)| Some((x(at), x(at + 1), (*bin)?)))
                    .filter(|(left, right, _)| left < right)
            };
            // On whole pixels and one by one: as a single path they are slow to fill.
            context.set_fill_style_str(&colour.towards(pen.theme.surface, 0.8).with_opacity(0.8));
            for (left, right, Bin { low, .. }) in bins() {
                context.fill_rect(left.round(), y(low), right.round() - left.round(), frame.floor() - y(low));
            }
            context.set_fill_style_str(&colour.css());
            for (left, right, Bin { low, high, .. }) in bins() {
                context.fill_rect(
                    left.round(),
                    y(high) - 0.75,
                    (right.round() - left.round()).max(1.0),
                    y(low) - y(high) + 1.5,
                );
            }
        }
        if let Some(mark) =
            self.data.mark.map(|mark| mark as f64).filter(|mark| (frame.view.0..=frame.view.1).contains(mark))
        {
            let x = frame.x(mark).round();
            pen.fill(pen.theme.text, (x - 0.5, x + 0.5), (TOP, frame.floor()));
            pen.fill(pen.theme.text, (x - 3.0, x + 3.0), (TOP - 4.0, TOP + 2.0));
        }
        Some(())
    }

    fn tip(&self, frame: &Frame, (x, _): (f64, f64)) -> Option<Tip> {
        let time = frame.contains(x).then(|| frame.position(x))?;
        let bin = |curve: &Curve| {
            *curve.bins.get(((time - self.data.window.start as f64) / self.bin_length(curve)) as usize)?
        };
        let value = |bin: Bin| {
            if self.data.unit == Unit::Bytes {
                Cell::Bytes(bin.high as u64)
            } else {
                Cell::Count(bin.high as u64)
            }
        };
        let line = |(curve, colour): (&Curve, Colour)| {
            Some((Some(colour), curve.name.clone(), value(bin(curve)?).to_string()))
        };
        let heading = match self.data.has_times {
            true => units::moment(time as i64, Span::length(self.data.window) / 1000),
            false => format!("Event {}", units::count(time as u64)),
        };
        let item = bin(self.data.curves.first()?).map_or(0, |bin| bin.sample as usize);
        Some(Tip { item, heading, lines: self.shown(frame).filter_map(line).collect() })
    }
}
