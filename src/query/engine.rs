//! Answers requests about one run, and keeps what the next request is likely to need again.

use std::cell::{OnceCell, RefCell};
use std::io::{self, Write};
use std::rc::Rc;

use super::{
    ExportTable, GetActivity, GetDetails, GetNeighbour, GetRows, GetViewport, HitTest, Request, Response,
    Search, TableName, TablePage, TableRow, TableView,
};
use crate::model::{Run, Scope, Table};
use crate::timeline::{self, Matches, Needle, ZoomIndex};
use crate::{analysis, export};

/// Enough for the tables of a page in two scopes, so that Back is instant.
const KEPT: usize = 16;

pub struct Engine<'run> {
    run: &'run Run,
    tables: Recent<(TableName, Scope), (Table<'run>, Vec<usize>)>,
    views: Recent<TableView, Vec<u32>>,
    index: OnceCell<ZoomIndex>,
    matches: RefCell<Option<Rc<Matches>>>,
}

impl<'run> Engine<'run> {
    pub fn new(run: &'run Run) -> Self {
        Engine {
            run,
            tables: Recent::new(),
            views: Recent::new(),
            index: OnceCell::new(),
            matches: RefCell::new(None),
        }
    }

    /// Several answers can be under way at once, and any can be dropped; see `model::pace`.
    pub async fn answer(&self, request: Request) -> Response {
        let run = self.run;
        match request {
            Request::GetRows(question) => Response::GetRows(self.rows(question).await),
            Request::ExportTable(ExportTable { view, format }) => {
                let mut bytes = Vec::new();
                // Writing to memory cannot fail.
                self.export(&view, format, &mut bytes).await.ok();
                Response::ExportTable(bytes)
            }
            Request::GetActivity(GetActivity { hosts }) => {
                Response::GetActivity(timeline::activity(run, hosts).await)
            }
            Request::GetLayout(_) => Response::GetLayout(timeline::layout(run, self.index().await)),
            Request::GetViewport(GetViewport { grid, rows, counters, needle }) => {
                let (index, matches) = (self.index().await, self.maybe_matches(needle).await);
                Response::GetViewport(timeline::viewport(
                    run,
                    index,
                    grid,
                    &rows,
                    &counters,
                    matches.as_deref(),
                ))
            }
            Request::HitTest(HitTest { grid, row, x, needle }) => {
                let (index, matches) = (self.index().await, self.maybe_matches(needle).await);
                Response::HitTest(timeline::hit(run, index, grid, row, x, matches.as_deref()))
            }
            Request::GetDetails(GetDetails { event }) => {
                Response::GetDetails(timeline::details(run, self.index().await, event).await.map(Box::new))
            }
            Request::GetNeighbour(GetNeighbour { place, direction }) => {
                Response::GetNeighbour(timeline::neighbour(run, self.index().await, place, direction))
            }
            Request::Search(Search { needle, seek }) => {
                Response::Search(self.matches(needle).await.seek(run, self.index().await, seek).await)
            }
        }
    }

    /// `ExportTable`, for an answer that need not fit in memory.
    pub async fn export(
        &self,
        view: &TableView,
        format: export::Format,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let table = self.table(view.name, &view.scope).await;
        let rows = self.views.get_or(view, view.rows(&table.0)).await;
        export::write(&table.0, &rows, format, out).await
    }

    async fn table(&self, name: TableName, scope: &Scope) -> Rc<(Table<'run>, Vec<usize>)> {
        let run = self.run;
        let compute = async {
            let table = match name {
                TableName::Slices => analysis::slices::table(run, scope).await,
                TableName::Steps => analysis::steps::table(run, scope).await,
                TableName::Ops => analysis::ops::table(run, scope).await,
                TableName::Kernels => analysis::kernels::table(run, scope).await,
                TableName::StepSpread => analysis::steps::spread(run, scope),
                TableName::StepParts => {
                    analysis::steps::parts(&Box::pin(self.table(TableName::Steps, scope)).await.0)
                }
                TableName::Devices => analysis::devices::table(run, scope).await,
                TableName::Environment => analysis::environment::table(run),
                TableName::Names => analysis::names::table(run, scope).await,
            };
            let telling = table.telling_columns().collect();
            (table, telling)
        };
        self.tables.get_or(&(name, scope.clone()), compute).await
    }

    async fn rows(&self, GetRows { view, rows }: GetRows) -> TablePage {
        let (table, telling) = &*self.table(view.name, &view.scope).await;
        let order = self.views.get_or(&view, view.rows(table)).await;
        let row = |&row: &u32| TableRow {
            cells: table.row(row as usize).map(|cell| cell.into_owned()).collect(),
            target: table.target(row as usize),
        };
        TablePage {
            headings: table.headings.clone(),
            telling: telling.clone(),
            first: rows.start,
            rows: order.iter().skip(rows.start as usize).take(rows.len()).map(row).collect(),
            matching: order.len() as u32,
            unfiltered: table.len as u32,
        }
    }

    async fn index(&self) -> &ZoomIndex {
        if let Some(index) = self.index.get() {
            return index;
        }
        let index = ZoomIndex::build(self.run).await;
        self.index.get_or_init(|| index)
    }

    async fn maybe_matches(&self, needle: Option<Needle>) -> Option<Rc<Matches>> {
        Some(self.matches(needle?).await)
    }

    async fn matches(&self, needle: Needle) -> Rc<Matches> {
        if let Some(matches) = self.matches.borrow().as_ref().filter(|matches| matches.needle == needle) {
            return Rc::clone(matches);
        }
        let matches = Rc::new(Matches::find(self.run, self.index().await, needle).await);
        self.matches.replace(Some(Rc::clone(&matches)));
        matches
    }
}

struct Recent<Key, Value>(RefCell<Vec<(Key, Rc<Value>)>>);

impl<Key: Clone + PartialEq, Value> Recent<Key, Value> {
    fn new() -> Self {
        Recent(RefCell::new(Vec::new()))
    }

    async fn get_or(&self, key: &Key, compute: impl Future<Output = Value>) -> Rc<Value> {
        let known = self.0.borrow().iter().find(|(known, _)| known == key).map(|(_, value)| Rc::clone(value));
        let value = match known {
            Some(value) => value,
            None => Rc::new(compute.await),
        };
        let mut entries = self.0.borrow_mut();
        entries.retain(|(known, _)| known != key);
        entries.insert(0, (key.clone(), Rc::clone(&value)));
        entries.truncate(KEPT);
        value
    }
}
