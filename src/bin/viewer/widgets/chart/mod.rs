//! Stacked bars of time along an axis of steps, with a tooltip, zoom, pan, box select and save.

mod plot;

use std::ops::RangeInclusive;

use leptos::html::Canvas;
use leptos::prelude::*;
use stepscope::model::units;
use web_sys::{KeyboardEvent, PointerEvent, WheelEvent};

use super::{Swatch, Tooltip};
use crate::browser::{self, Size, Wheel};
use crate::keys::{Action, action_of};
use crate::theme::{Colour, Theme};
use plot::Plot;

/// A shorter drag is a click.
const LEAST_DRAG: f64 = 4.0;

#[derive(Clone, Default, PartialEq)]
pub struct Bars {
    /// What one bar is, and what its height is.
    pub x_title: &'static str,
    pub y_title: &'static str,
    pub numbers: Vec<i64>,
    /// The others are drawn faintly.
    pub is_chosen: Vec<bool>,
    pub series: Vec<Series>,
}

#[derive(Clone, PartialEq)]
pub struct Series {
    pub name: &'static str,
    pub colour: Colour,
    /// In picoseconds, one for each bar.
    pub values: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
struct Drag {
    from: f64,
    to: f64,
    is_pan: bool,
}

#[component]
pub fn BarChart(
    id: &'static str,
    title: &'static str,
    bars: Memo<Bars>,
    /// Takes the indices of the bars that were clicked or dragged over.
    #[prop(into)]
    on_select: Callback<RangeInclusive<usize>>,
) -> impl IntoView {
    let (canvas, theme) = (NodeRef::<Canvas>::new(), Theme::current());
    let size = browser::size_of(canvas);
    let (zoom, hidden) = (RwSignal::new(None::<(f64, f64)>), RwSignal::new(Vec::<&str>::new()));
    let (drag, hover) = (RwSignal::new(None::<Drag>), RwSignal::new(None::<(f64, (f64, f64))>));
    let count = move || bars.read().numbers.len() as f64;
    let plot = move || Plot { size: size.get(), view: zoom.get().unwrap_or((0.0, count().max(1.0))) };
    let shown = Memo::new(move |_| {
        let mut shown = bars.get();
        shown.series.retain(|series| !hidden.read().contains(&series.name));
        shown
    });
    Effect::new(move |_| plot().draw(&canvas.get()?, &shown.read(), theme.get(), false));
    let save = move |_| {
        let picture = browser::new_canvas()?;
        let size = Size { width: size.get().width.max(900.0), height: 360.0 };
        Plot { size, ..plot() }.draw(&picture, &shown.read(), theme.get(), true)?;
        browser::save_url(&format!("{id}.png"), &picture.to_data_url().ok()?);
        Some(())
    };

    // Both keep `anchor`, a place on the canvas, under the pointer.
    let zoom_by = move |factor: f64, anchor: f64| {
        let ((from, to), at) = (plot().view, plot().position(anchor));
        let length = ((to - from) * factor).min(count()).max(1.0);
        let from = (at - (at - from) * length / (to - from)).min(count() - length).max(0.0);
        zoom.set((length < count()).then_some((from, from + length)));
    };
    let pan_by = move |pixels: f64| {
        let (from, to) = plot().view;
        let shift = (plot().position(pixels) - plot().position(0.0)).min(count() - to).max(-from);
        zoom.update(|zoom| *zoom = zoom.map(|_| (from + shift, to + shift)));
    };
    let on_wheel = move |event: WheelEvent| {
        match browser::wheel(&event, document().active_element().is_some_and(|focus| focus.id() == id)) {
            Wheel::Zoom(factor) => zoom_by(factor, browser::pointer(&event).0),
            Wheel::Pan(pixels) => pan_by(pixels),
            Wheel::Scroll => return,
        }
        event.prevent_default();
    };
    let on_key = move |event: KeyboardEvent| match action_of(&event) {
        Some(Action::ZoomIn) => zoom_by(0.8, size.get().width / 2.0),
        Some(Action::ZoomOut) => zoom_by(1.25, size.get().width / 2.0),
        Some(Action::PanLeft) => pan_by(-80.0),
        Some(Action::PanRight) => pan_by(80.0),
        Some(Action::ShowAll) => zoom.set(None),
        _ => {}
    };
    let press = move |event: PointerEvent| {
        browser::capture(&event);
        let (x, _) = browser::pointer(&event);
        drag.set((event.button() == 0).then_some(Drag { from: x, to: x, is_pan: event.shift_key() }));
    };
    let point = move |event: PointerEvent| {
        let (x, _) = browser::pointer(&event);
        hover.set(
            Some((x, (event.client_x().into(), event.client_y().into()))).filter(|_| plot().contains(x)),
        );
        if let Some(old) = drag.get() {
            drag.set(Some(Drag { to: x, ..old }));
            if old.is_pan {
                pan_by(old.to - x);
            }
        }
    };
    let release = move |_| {
        if let Some(Drag { from, to, is_pan: false }) = drag.get().filter(|_| count() > 0.0) {
            let bar = |x: f64| plot().position(x).clamp(0.0, count() - 1.0) as usize;
            match (to - from).abs() < LEAST_DRAG {
                true => {
                    plot().bar_at(&shown.read(), from).into_iter().for_each(|bar| on_select.run(bar..=bar))
                }
                false => on_select.run(bar(from.min(to))..=bar(from.max(to))),
            }
        }
        drag.set(None);
    };

    let tooltip = move || {
        let (x, at) = hover.get()?;
        let (bar, bars) = (plot().bar_at(&shown.read(), x)?, bars.read());
        let total: f64 = bars.series.iter().map(|series| series.values[bar]).sum();
        let line = |series: &Series| {
            let (name, colour, time) =
                (series.name, series.colour, units::duration(series.values[bar] as i64));
            view! { <p><Swatch colour />{name}<span>{time}</span></p> }
        };
        let lines =
            bars.series.iter().rev().filter(|series| series.values[bar] > 0.0).map(line).collect_view();
        let heading = format!("{} {}", bars.x_title, bars.numbers[bar]);
        Some(view! {
            <div class="crosshair" style:left=format!("{x}px")></div>
            <Tooltip at><p><b>{heading}</b><span><b>{units::duration(total as i64)}</b></span></p>{lines}</Tooltip>
        })
    };
    let box_select = move || {
        let Drag { from, to, .. } = drag.get().filter(|drag| !drag.is_pan)?;
        Some(
            view! { <div class="chosen" style:left=format!("{}px", from.min(to)) style:width=format!("{}px", (to - from).abs())></div> },
        )
    };
    let legend_entry = move |&Series { name, colour, .. }: &Series| {
        let is_shown = move || !hidden.read().contains(&name);
        let toggle = move |_| {
            if is_shown() { hidden.write().push(name) } else { hidden.write().retain(|other| *other != name) }
        };
        view! { <button aria-pressed=move || is_shown().to_string() on:click=toggle><Swatch colour />{name}</button> }
    };
    view! {
        <section class="chart card">
            <header>
                <h2>{title}</h2>
                <span class="tally">"Click or drag to set the scope"</span>
                <button disabled=move || zoom.get().is_none() on:click=move |_| zoom.set(None)>"Reset zoom"</button>
                <button title="Save as PNG" on:click=move |event| { save(event); }>"PNG"</button>
            </header>
            <div class="plot">
                <canvas id=id node_ref=canvas tabindex="0" role="img" aria-label=title on:wheel=on_wheel on:keydown=on_key
                    on:pointerdown=press on:pointermove=point on:pointerup=release on:pointerleave=move |_| hover.set(None)></canvas>
                {box_select}
                {tooltip}
            </div>
            <div class="legend">{move || bars.read().series.iter().map(legend_entry).collect_view()}</div>
        </section>
    }
}
