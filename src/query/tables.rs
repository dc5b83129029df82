//! The tables by name, and how one is filtered, sorted and paged.

use serde::{Deserialize, Serialize};

use crate::model::pace::Pace;
use crate::model::{Cell, Heading, RowTarget, Scope, Table, Unit};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum TableName {
    Slices,
    Steps,
    Ops,
    Kernels,
    StepSpread,
    StepParts,
    Devices,
    Environment,
    Names,
}

impl TableName {
    /// The tables that the command line offers, each with what it holds. Never take one away.
    pub const PUBLIC: [(TableName, &str); 4] = [
        (TableName::Slices, "every slice, with its track, start and duration"),
        (TableName::Steps, "each step's duration, and its parts"),
        (TableName::Ops, "calls, total and self time by op, on host and device"),
        (TableName::Kernels, "calls and time by GPU kernel"),
    ];

    pub fn name(self) -> &'static str {
        match self {
            TableName::Slices => "slices",
            TableName::Steps => "steps",
            TableName::Ops => "ops",
            TableName::Kernels => "kernels",
            TableName::StepSpread => "step-spread",
            TableName::StepParts => "step-parts",
            TableName::Devices => "devices",
            TableName::Environment => "environment",
            TableName::Names => "selection",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableView {
    pub name: TableName,
    pub scope: Scope,
    /// Keeps the rows in which some text has this in it, in any case.
    pub filter: String,
    /// None for the table's own order.
    pub sort: Option<Sort>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sort {
    pub key: String,
    pub is_descending: bool,
}

/// Some consecutive rows of a view.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TablePage {
    pub headings: Vec<Heading>,
    /// The indices of the columns that hold anything.
    pub telling: Vec<usize>,
    pub first: u32,
    pub rows: Vec<TableRow>,
    pub matching: u32,
    pub unfiltered: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableRow {
    pub cells: Vec<Cell<'static>>,
    pub target: Option<RowTarget>,
}

impl TableView {
    pub fn new(name: TableName, scope: Scope) -> TableView {
        TableView { name, scope, filter: String::new(), sort: None }
    }

    /// The table's rows that the view shows, in its order.
    pub(super) async fn rows(&self, table: &Table<'_>) -> Vec<u32> {
        let (filter, mut pace, mut rows) = (self.filter.to_lowercase(), Pace::default(), Vec::new());
        let is_searched = |unit| matches!(unit, Unit::Text | Unit::Number);
        let searched: Vec<usize> =
            (0..table.headings.len()).filter(|&at| is_searched(table.headings[at].unit)).collect();
        for piece in Pace::pieces(0..table.len as u32) {
            pace.worked(piece.len()).await;
            let has_filter = |row: u32, column| {
                table.cell(row as usize, column).to_string().to_lowercase().contains(&filter)
            };
            rows.extend(
                piece.filter(|&row| {
                    filter.is_empty() || searched.iter().any(|&column| has_filter(row, column))
                }),
            );
        }
        let Some(sort) = &self.sort else { return rows };
        if let Some(column) = table.headings.iter().position(|heading| heading.key == sort.key) {
            rows.sort_by(|&a, &b| {
                let order = table.cell(a as usize, column).compare(&table.cell(b as usize, column));
                if sort.is_descending { order.reverse() } else { order }
            });
        }
        rows
    }
}

impl TablePage {
    /// The cell of a row under a key.
    pub fn cell(&self, row: usize, key: &str) -> &Cell<'static> {
        let column = self.headings.iter().position(|heading| heading.key == key);
        column.and_then(|column| self.rows.get(row)?.cells.get(column)).unwrap_or(&Cell::Absent)
    }
}
