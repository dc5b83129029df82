//! Input pipelines as a diagram. Data flows from the sources down to the stage that is read from.

use stepscope::analysis::diagram::{self, Edge, Item};
use stepscope::model::Cell;
use stepscope::model::diagram::{Block, Diagram};
use stepscope::query::TablePage;

pub fn diagram(stages: &TablePage) -> Diagram {
    let longest = stages.values("self_us").into_iter().fold(1.0, f64::max);
    let (mut items, mut edges, mut readers) = (Vec::new(), Vec::new(), Vec::new());
    for (row, stage) in stages.rows.iter().enumerate() {
        readers.truncate(stage.branch.map_or(0, |branch| branch.depth as usize));
        edges.extend(readers.last().map(|&to| Edge { from: row, to, is_control: false }));
        readers.push(row);
        let cell = |key| stages.cell(row, key);
        let blocking = cell("blocking_us").as_f64().map(|_| format!(", blocking {}", cell("blocking_us")));
        let mark = if *cell("is_bottleneck") == Cell::Flag(true) { " · bottleneck" } else { "" };
        let block = Block {
            key: cell("name").as_str().unwrap_or_default().into(),
            title: format!("{}{mark}", cell("name")),
            note: format!("self {}{}", cell("self_us"), blocking.unwrap_or_default()),
            heat: Some((cell("self_us").as_f64().unwrap_or(0.0) / longest) as f32),
            ..Block::default()
        };
        items.push(Item { block, group: None });
    }
    diagram::draw(items, edges.into_iter())
}
