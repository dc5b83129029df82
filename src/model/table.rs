//! The one shape of an answer: named columns with units.
//!
//! A table keeps its rows in the analysis's own compact form and makes a cell only when asked, so
//! a listing of every slice costs four bytes a row.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Total, units};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    Text,
    /// A number that names something, such as a step's.
    Number,
    Count,
    Time,
    Percent,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Heading {
    /// The key in JSON and CSV. It ends in its unit, and is public: never rename one.
    pub key: String,
    pub title: String,
    pub help: String,
    pub unit: Unit,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cell<'run> {
    /// The capture cannot tell. Never shown as 0.
    Absent,
    Text(Cow<'run, str>),
    Number(i64),
    Count(u64),
    Time(Total),
    Percent(f64),
}

/// What a row leads to on the timeline.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum RowTarget {
    /// The slices, or the calls of the op, with this name.
    Name(String),
    Step(i64),
}

type PerRow<'run, T> = Box<dyn Fn(usize) -> T + 'run>;

pub struct Table<'run> {
    pub headings: Vec<Heading>,
    pub len: usize,
    columns: Vec<PerRow<'run, Cell<'run>>>,
    target: Option<PerRow<'run, RowTarget>>,
}

impl<'run> Table<'run> {
    pub fn of<Row: 'run>(rows: Vec<Row>) -> TableBuilder<'run, Row> {
        let table = Table { headings: Vec::new(), len: rows.len(), columns: Vec::new(), target: None };
        TableBuilder { rows: Rc::new(rows), table }
    }

    pub fn cell(&self, row: usize, column: usize) -> Cell<'run> {
        self.columns.get(column).map_or(Cell::Absent, |cell| cell(row))
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = Cell<'run>> {
        self.columns.iter().map(move |cell| cell(row))
    }

    /// The times under a key.
    pub fn times(&self, key: &str) -> impl Iterator<Item = Total> {
        let column = self.headings.iter().position(|heading| heading.key == key);
        (0..self.len).filter_map(move |row| {
            if let Cell::Time(time) = self.cell(row, column?) { Some(time) } else { None }
        })
    }

    /// The columns worth a reader's eye. After the first, one with nothing in any row is left out.
    pub fn telling_columns(&self) -> impl Iterator<Item = usize> {
        let is_telling =
            |cell: Cell| !matches!(cell, Cell::Absent | Cell::Time(0)) && cell != Cell::Text("".into());
        let is_shown = move |&column: &usize| {
            column == 0 || self.len == 0 || (0..self.len).any(|row| is_telling(self.cell(row, column)))
        };
        (0..self.columns.len()).filter(is_shown)
    }

    pub fn target(&self, row: usize) -> Option<RowTarget> {
        self.target.as_ref().map(|target| target(row))
    }
}

pub struct TableBuilder<'run, Row> {
    rows: Rc<Vec<Row>>,
    table: Table<'run>,
}

/// A column's key, title and explanation.
type Naming<'a> = (&'a str, &'a str, &'a str);

impl<'run, Row: 'run> TableBuilder<'run, Row> {
    pub fn text<T: Into<Cow<'run, str>>>(self, naming: Naming, value: impl Fn(&Row) -> T + 'run) -> Self {
        self.column(naming, Unit::Text, move |row| Some(Cell::Text(value(row).into())))
    }

    pub fn number(self, naming: Naming, value: impl Fn(&Row) -> i64 + 'run) -> Self {
        self.column(naming, Unit::Number, move |row| Some(Cell::Number(value(row))))
    }

    pub fn maybe_number(self, naming: Naming, value: impl Fn(&Row) -> Option<i64> + 'run) -> Self {
        self.column(naming, Unit::Number, move |row| value(row).map(Cell::Number))
    }

    pub fn count(self, naming: Naming, value: impl Fn(&Row) -> u64 + 'run) -> Self {
        self.column(naming, Unit::Count, move |row| Some(Cell::Count(value(row))))
    }

    pub fn time<T: Into<Total>>(self, naming: Naming, value: impl Fn(&Row) -> T + 'run) -> Self {
        self.column(naming, Unit::Time, move |row| Some(Cell::Time(value(row).into())))
    }

    pub fn maybe_time(self, naming: Naming, value: impl Fn(&Row) -> Option<Total> + 'run) -> Self {
        self.column(naming, Unit::Time, move |row| value(row).map(Cell::Time))
    }

    /// `value` gives a part and its whole.
    pub fn share(self, naming: Naming, value: impl Fn(&Row) -> Option<(Total, Total)> + 'run) -> Self {
        self.column(naming, Unit::Percent, move |row| {
            let (part, whole) = value(row).filter(|(_, whole)| *whole > 0)?;
            Some(Cell::Percent(100.0 * part as f64 / whole as f64))
        })
    }

    fn column(
        mut self,
        (key, title, help): Naming,
        unit: Unit,
        cell: impl Fn(&Row) -> Option<Cell<'run>> + 'run,
    ) -> Self {
        let rows = Rc::clone(&self.rows);
        self.table.headings.push(Heading { key: key.into(), title: title.into(), help: help.into(), unit });
        self.table.columns.push(Box::new(move |row| rows.get(row).and_then(&cell).unwrap_or(Cell::Absent)));
        self
    }

    pub fn leading_to(mut self, target: impl Fn(&Row) -> RowTarget + 'run) -> Self {
        let rows = Rc::clone(&self.rows);
        self.table.target = Some(Box::new(move |row| target(&rows[row])));
        self
    }

    pub fn build(self) -> Table<'run> {
        self.table
    }
}

impl Cell<'_> {
    pub fn into_owned(self) -> Cell<'static> {
        match self {
            Cell::Absent => Cell::Absent,
            Cell::Text(text) => Cell::Text(Cow::Owned(text.into_owned())),
            Cell::Number(number) => Cell::Number(number),
            Cell::Count(count) => Cell::Count(count),
            Cell::Time(time) => Cell::Time(time),
            Cell::Percent(percent) => Cell::Percent(percent),
        }
    }

    /// Times come as picoseconds.
    pub fn as_f64(&self) -> Option<f64> {
        match *self {
            Cell::Absent | Cell::Text(_) => None,
            Cell::Number(number) => Some(number as f64),
            Cell::Count(count) => Some(count as f64),
            Cell::Time(time) => Some(time as f64),
            Cell::Percent(percent) => Some(percent),
        }
    }

    /// Absent cells come first.
    pub fn compare(&self, other: &Cell) -> Ordering {
        match (self, other) {
            (Cell::Text(left), Cell::Text(right)) => left.cmp(right),
            (Cell::Time(left), Cell::Time(right)) => left.cmp(right),
            _ => self.as_f64().partial_cmp(&other.as_f64()).unwrap_or(Ordering::Equal),
        }
    }
}

/// For people to read.
impl std::fmt::Display for Cell<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Cell::Absent => out.write_str("–"),
            Cell::Text(text) => out.write_str(text),
            Cell::Number(number) => write!(out, "{number}"),
            Cell::Count(count) => out.write_str(&units::count(*count)),
            Cell::Time(time) => out.write_str(&units::duration(*time)),
            Cell::Percent(percent) => write!(out, "{percent:.1}%"),
        }
    }
}
