//! Input pipelines as a graph. Data flows upwards, from the sources to the stage that is read from.

use leptos::prelude::*;
use stepscope::model::Cell;
use stepscope::query::TablePage;

/// A box and the room around it. The box's own size is in the style sheet.
const COLUMN: u32 = 212;
const ROW: u32 = 64;

pub fn graph(stages: &TablePage) -> impl IntoView + use<> {
    let depths: Vec<u32> =
        stages.rows.iter().map(|row| row.branch.map_or(0, |branch| branch.depth)).collect();
    let longest = stages.values("self_us").into_iter().fold(1.0, f64::max);
    // A stage stands right under the one that reads it, unless that place is taken.
    let (mut column, mut columns_above) = (0, Vec::new());
    let stage = |(row, &depth): (usize, &u32)| {
        column += u32::from(row > 0 && depth <= depths[row - 1]);
        columns_above.truncate(depth as usize);
        let reach = columns_above.last().map(|above| (column - above) * COLUMN);
        columns_above.push(column);
        let cell = |key| stages.cell(row, key);
        let is_bottleneck = *cell("is_bottleneck") == Cell::Flag(true);
        let blocking = cell("blocking_us")
            .as_f64()
            .map(|_| format!(", blocking {}", cell("blocking_us")))
            .unwrap_or_default();
        view! {
            <li class:bottleneck=is_bottleneck style:left=format!("{}px", column * COLUMN) style:top=format!("{}px", depth * ROW)
                title=cell("name").as_str().map(String::from)>
                <i class="edge" hidden=reach.is_none() style:width=format!("{}px", reach.unwrap_or(0))></i>
                <b>{cell("name").to_string()}</b>
                <em hidden=!is_bottleneck>"bottleneck"</em>
                <small>{format!("self {}{blocking}", cell("self_us"))}</small>
                <span class="meter"><i style:width=format!("{}%", 100.0 * cell("self_us").as_f64().unwrap_or(0.0) / longest)></i></span>
            </li>
        }
    };
    let boxes = depths.iter().enumerate().map(stage).collect_view();
    let height = depths.iter().max().map_or(0, |depth| (depth + 1) * ROW);
    view! { <ul class="stages" style:width=format!("{}px", (column + 1) * COLUMN) style:height=format!("{height}px")>{boxes}</ul> }
}
