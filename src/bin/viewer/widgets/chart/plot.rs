//! Draws a bar chart, and maps places on it back to bars.

use std::ops::Range;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use plotters_canvas::CanvasBackend;
use stepscope::model::units;
use web_sys::HtmlCanvasElement;

use super::Bars;
use crate::browser::{self, Size};
use crate::theme::{Colour, Theme};

const LEFT: u32 = 58;
const RIGHT: u32 = 10;
const TOP: u32 = 10;
const BOTTOM: u32 = 40;
const LEGEND_HEIGHT: u32 = 26;
/// Narrower bars are gathered, and the tallest stands for them, so that no spike is lost.
const NARROWEST_BAR: f64 = 2.0;
const WIDEST_BAR: f64 = 90.0;

#[derive(Clone, Copy)]
pub struct Plot {
    pub size: Size,
    /// Bar `n` stands between `n` and `n + 1`.
    pub view: (f64, f64),
}

fn ink(Colour(red, green, blue): Colour) -> RGBColor {
    RGBColor(red, green, blue)
}

fn height(bars: &Bars, bar: usize) -> f64 {
    bars.series.iter().map(|series| series.values[bar]).sum()
}

impl Plot {
    fn pixels_per_bar(&self) -> f64 {
        (self.size.width - f64::from(LEFT + RIGHT)).max(1.0) / (self.view.1 - self.view.0)
    }

    pub fn contains(&self, x: f64) -> bool {
        (f64::from(LEFT)..self.size.width - f64::from(RIGHT)).contains(&x)
    }

    pub fn position(&self, x: f64) -> f64 {
        self.view.0 + (x - f64::from(LEFT)) / self.pixels_per_bar()
    }

    /// The bars in view in groups, each with the bar that is drawn for it.
    fn groups(&self, bars: &Bars) -> Vec<(Range<usize>, usize)> {
        let size = (NARROWEST_BAR / self.pixels_per_bar()).ceil().max(1.0) as usize;
        let (first, end) =
            (self.view.0 as usize / size * size, (self.view.1.ceil() as usize).min(bars.numbers.len()));
        let tallest = |group: Range<usize>| {
            Some((group.clone(), group.max_by(|&a, &b| height(bars, a).total_cmp(&height(bars, b)))?))
        };
        (first..end)
            .step_by(size)
            .filter_map(|start| tallest(start..(start + size).min(bars.numbers.len())))
            .collect()
    }

    pub fn bar_at(&self, bars: &Bars, x: f64) -> Option<usize> {
        let at = self.contains(x).then(|| self.position(x) as usize)?;
        self.groups(bars).into_iter().find(|(group, _)| group.contains(&at)).map(|(_, bar)| bar)
    }

    /// On the page the legend is buttons; a saved picture needs its own.
    pub fn draw(
        &self,
        canvas: &HtmlCanvasElement,
        bars: &Bars,
        theme: Theme,
        with_legend: bool,
    ) -> Option<()> {
        let context = browser::sharp_context(canvas, self.size)?;
        context.set_fill_style_str(&theme.surface.css());
        context.fill_rect(0.0, 0.0, self.size.width, self.size.height);
        // plotters measures the canvas in its own pixels, which the context scales.
        let size = (self.size.width as u32, self.size.height as u32);
        let area =
            CanvasBackend::with_canvas_object(canvas.clone())?.into_drawing_area().shrink((0, 0), size);
        let font = ("system-ui, sans-serif", 12).into_font().color(&ink(theme.muted));

        let groups = self.groups(bars);
        let tallest = groups.iter().map(|(_, bar)| height(bars, *bar)).fold(1.0, f64::max);
        let (unit, unit_name) = units::time_unit(tallest);
        let mut chart = ChartBuilder::on(&area)
            .margin_top(TOP + if with_legend { LEGEND_HEIGHT } else { 0 })
            .margin_right(RIGHT)
            .x_label_area_size(BOTTOM)
            .y_label_area_size(LEFT)
            .build_cartesian_2d(self.view.0..self.view.1, 0.0..tallest / unit as f64 * 1.04)
            .ok()?;
        chart
            .configure_mesh()
            .disable_x_mesh()
            .x_labels(0)
            .y_labels(6)
            .y_label_formatter(&|value| format!("{}", (value * 1000.0).round() / 1000.0))
            .x_desc(bars.x_title)
            .y_desc(format!("{} ({unit_name})", bars.y_title))
            .max_light_lines(0)
            .bold_line_style(ink(theme.line))
            .axis_style(ink(theme.line))
            .label_style(font.clone())
            .draw()
            .ok()?;

        let width = self.pixels_per_bar();
        let gap = if width > 5.0 { (1.0 - (WIDEST_BAR / width).min(0.8)) / 2.0 } else { 0.0 };
        let mut rectangles = Vec::new();
        for (group, bar) in &groups {
            let (left, right) =
                ((group.start as f64 + gap).max(self.view.0), (group.end as f64 - gap).min(self.view.1));
            let fading = if bars.is_chosen[group.clone()].contains(&true) { 0.0 } else { 0.72 };
            let mut floor = 0.0;
            for series in bars.series.iter().filter(|series| left < right && series.values[*bar] > 0.0) {
                let top = floor + series.values[*bar] / unit as f64;
                rectangles.push(Rectangle::new(
                    [(left, floor), (right, top)],
                    ink(series.colour.towards(theme.surface, fading)).filled(),
                ));
                floor = top;
            }
        }
        chart.draw_series(rectangles).ok()?;

        // Step numbers need not be evenly spaced, so each label is put under its own bar.
        let longest = bars.numbers.last().map_or(1, |number| number.to_string().len());
        let every = ((longest as f64 * 7.0 + 16.0) / width).ceil() as usize;
        for bar in ((self.view.0 as usize).next_multiple_of(every)..bars.numbers.len()).step_by(every) {
            if (self.view.0..self.view.1).contains(&(bar as f64 + 0.5)) {
                let (x, y) = chart.backend_coord(&(bar as f64 + 0.5, 0.0));
                area.draw_text(
                    &bars.numbers[bar].to_string(),
                    &font.pos(Pos::new(HPos::Center, VPos::Top)),
                    (x, y + 6),
                )
                .ok()?;
            }
        }
        let mut x = LEFT as i32;
        for series in bars.series.iter().filter(|_| with_legend) {
            area.draw(&Rectangle::new([(x, 10), (x + 10, 20)], ink(series.colour).filled())).ok()?;
            area.draw_text(series.name, &font.pos(Pos::new(HPos::Left, VPos::Center)), (x + 14, 16)).ok()?;
            x += 26 + 6 * series.name.len() as i32;
        }
        Some(())
    }
}
