//! The view, as the address's hash holds it: `#/timeline?steps=5-8&event=120`.
//!
//! Links live on in tickets, so a page's name and a parameter's meaning never change.

use leptos::prelude::*;
use leptos::reactive::graph::{Observer, Source, ToAnySource};
use stepscope::analysis::{At, Options, Side};
use stepscope::import::Clocks;
use stepscope::model::{EventNumber, LogClock, Span, StepRange, units};
use wasm_bindgen::JsValue;
use web_sys::{MouseEvent, UrlSearchParams};

use crate::browser::listen;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Page {
    #[default]
    Overview,
    Timeline,
    Ops,
    Layers,
    Kernels,
    Idle,
    Input,
    Memory,
    Roofline,
    Xla,
    Distributed,
    Inference,
    System,
    Graph,
    Compare,
    Health,
}

impl Page {
    pub const ALL: [Page; 16] = {
        use Page::*;
        [
            Overview,
            Timeline,
            Ops,
            Layers,
            Kernels,
            Idle,
            Input,
            Memory,
            Roofline,
            Xla,
            Distributed,
            Inference,
            System,
            Graph,
            Compare,
            Health,
        ]
    };

    pub fn title(self) -> &'static str {
        match self {
            Page::Overview => "Overview",
            Page::Timeline => "Timeline",
            Page::Ops => "Ops",
            Page::Layers => "Layers",
            Page::Kernels => "Kernels",
            Page::Idle => "Idle",
            Page::Input => "Input",
            Page::Memory => "Memory",
            Page::Roofline => "Roofline",
            Page::Xla => "XLA",
            Page::Distributed => "Distributed",
            Page::Inference => "Inference",
            Page::System => "System",
            Page::Graph => "Graph",
            Page::Compare => "Compare",
            Page::Health => "Health",
        }
    }

    fn path(self) -> String {
        format!("#/{}", self.title().to_lowercase())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    pub page: Page,
    pub run: Option<String>,
    pub host: Option<String>,
    pub steps: Option<StepRange>,
    pub range: Option<Span>,
    /// The selected slice.
    pub event: Option<EventNumber>,
    /// What the timeline searches for: a part of a name, or with `is_exact` a whole one.
    pub find: String,
    pub is_exact: bool,
    /// Whether the timeline shows the scope's critical path.
    pub shows_path: bool,
    pub clocks: Clocks,
    /// What the page's table is filtered by.
    pub filter: String,
    /// The name of the table that the page shows, where it has several.
    pub table: Option<String>,
    /// The file of the graph that is shown, and the node, group or instruction that is chosen.
    pub graph: Option<String>,
    pub item: Option<String>,
    pub options: Options,
    /// On the Compare page: the other side's steps, and whether that side is the earlier one.
    pub against: Option<StepRange>,
    pub is_swapped: bool,
}

impl Route {
    pub fn parse(hash: &str) -> Route {
        let (path, query) = hash.split_once('?').unwrap_or((hash, ""));
        let parameters = UrlSearchParams::new_with_str(query).ok();
        let get = |name| parameters.as_ref()?.get(name);
        let all = |name| {
            parameters
                .iter()
                .flat_map(|all| all.get_all(name))
                .filter_map(|value| value.as_string())
                .collect()
        };
        let time = |name| units::parse_duration(&get(name)?);
        Route {
            page: Page::ALL.into_iter().find(|page| page.path() == path).unwrap_or_default(),
            run: get("run"),
            host: get("host"),
            steps: get("steps").and_then(|steps| steps.parse().ok()),
            range: time("from")
                .zip(time("to"))
                .filter(|(from, to)| from < to)
                .map(|(from, to)| Span::new(from, to)),
            event: get("event").and_then(|event| event.parse().ok()),
            find: get("name").or(get("find")).unwrap_or_default(),
            is_exact: get("name").is_some(),
            shows_path: get("path").is_some(),
            clocks: if get("clocks").as_deref() == Some("own") {
                Clocks::AsRecorded
            } else {
                Clocks::Aligned
            },
            filter: get("filter").unwrap_or_default(),
            table: get("table"),
            graph: get("graph"),
            item: get("item"),
            against: get("against").and_then(|steps| steps.parse().ok()),
            is_swapped: get("swap").is_some(),
            options: Options {
                side: get("side").and_then(|name| Side::BOTH.into_iter().find(|side| side.name() == name)),
                with_idle: get("idle").is_some(),
                allocator: get("allocator"),
                at: get("sample").and_then(|sample| sample.parse().ok()).map(At::Sample),
                clock: LogClock {
                    zone: get("zone").and_then(|zone| units::parse_zone(&zone)),
                    offset: time("offset").unwrap_or(0),
                },
                nodes: all("node"),
                metrics: all("metric"),
                program: get("program"),
                space: get("space").and_then(|space| space.parse().ok()).unwrap_or(0),
                peak_flop_rate: get("tflops").and_then(|rate| units::parse_rate(&rate, 1e12)),
                peak_byte_rate: get("gbps").and_then(|rate| units::parse_rate(&rate, 1e9)),
            },
        }
    }

    pub fn hash(&self) -> String {
        let time = |time: i64| format!("{}us", units::exact_micros(time.into()));
        let text = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
        let parameters = [
            ("run", self.run.clone()),
            ("host", self.host.clone()),
            ("steps", self.steps.map(|steps| steps.to_string())),
            ("from", self.range.map(|range| time(range.start))),
            ("to", self.range.map(|range| time(range.end))),
            ("event", self.event.map(|event| event.to_string())),
            (if self.is_exact { "name" } else { "find" }, text(&self.find)),
            ("path", self.shows_path.then(|| "1".into())),
            ("clocks", (self.clocks == Clocks::AsRecorded).then(|| "own".into())),
            ("filter", text(&self.filter)),
            ("table", self.table.clone()),
            ("graph", self.graph.clone()),
            ("item", self.item.clone()),
            ("against", self.against.map(|steps| steps.to_string())),
            ("swap", self.is_swapped.then(|| "1".into())),
            ("side", self.options.side.map(|side| side.name().into())),
            ("idle", self.options.with_idle.then(|| "1".into())),
            ("allocator", self.options.allocator.clone()),
            ("program", self.options.program.clone()),
            ("space", (self.options.space != 0).then(|| self.options.space.to_string())),
            ("tflops", self.options.peak_flop_rate.map(|rate| (rate as f64 / 1e12).to_string())),
            ("gbps", self.options.peak_byte_rate.map(|rate| (rate as f64 / 1e9).to_string())),
            ("zone", self.options.clock.zone.map(units::zone)),
            ("offset", Some(self.options.clock.offset).filter(|offset| *offset != 0).map(time)),
            (
                "sample",
                if let Some(At::Sample(sample)) = self.options.at { Some(sample.to_string()) } else { None },
            ),
        ];
        let encode = |(name, value): (&str, Option<String>)| {
            Some(format!("{name}={}", js_sys::encode_uri_component(&value?)))
        };
        let lists = [("node", &self.options.nodes), ("metric", &self.options.metrics)];
        let listed = lists
            .into_iter()
            .flat_map(|(name, values)| values.iter().map(move |value| (name, Some(value.clone()))));
        let query: Vec<String> = parameters.into_iter().chain(listed).filter_map(encode).collect();
        format!("{}{}{}", self.page.path(), if query.is_empty() { "" } else { "?" }, query.join("&"))
    }

    pub fn scope_to_steps(&mut self, first: i64, last: i64) {
        (self.steps, self.range) = (Some(StepRange { first: first.min(last), last: first.max(last) }), None);
    }

    pub fn scope_to_range(&mut self, range: Option<Span>) {
        (self.steps, self.range) = (None, range);
    }

    /// A graph goes with every run, so its tab stays.
    pub fn for_another_run(&self) -> Route {
        let table = self.table.clone().filter(|_| self.page == Page::Graph);
        Route { page: self.page, table, graph: self.graph.clone(), clocks: self.clocks, ..Route::default() }
    }

    /// The same scope and selection on another page.
    pub fn on(&self, page: Page) -> Route {
        let Options { clock, peak_flop_rate, peak_byte_rate, .. } = self.options;
        let options = Options { clock, peak_flop_rate, peak_byte_rate, ..Options::default() };
        // The two pages that have items mean different things by them.
        let item = self.item.clone().filter(|_| (page == Page::Xla) == (self.page == Page::Xla));
        Route { page, filter: String::new(), table: None, item, options, ..self.clone() }
    }
}

/// The signal is the truth and the address follows it, since a `srcdoc` frame has no address.
#[derive(Clone, Copy)]
pub struct Router(RwSignal<Route>);

impl Router {
    pub fn new() -> Router {
        let current = || Route::parse(&location().hash().unwrap_or_default());
        let route = RwSignal::new(current());
        listen(&window(), "hashchange", move |_: &web_sys::Event| route.set(current()));
        Router(route)
    }

    pub fn now(self) -> Route {
        self.0.get_untracked()
    }

    /// One part of the route, which notifies only when it changes.
    pub fn part<T: PartialEq + Send + Sync + 'static>(
        self,
        part: impl Fn(&Route) -> T + Send + Sync + 'static,
    ) -> Memo<T> {
        Memo::new(move |_| {
            // A signal remembers even its dead readers, and this one outlives every run.
            if let Some(reader) = Observer::get() {
                let source = self.0.to_any_source();
                on_cleanup(move || source.remove_subscriber(&reader));
            }
            self.0.with(&part)
        })
    }

    /// A change that Back undoes.
    pub fn go(self, change: impl FnOnce(&mut Route)) {
        if self.change(change) {
            self.write(true);
        }
    }

    /// Like `go`, but the address follows only when the result is called. A new address keeps the
    /// browser busy for a frame or two.
    pub fn go_ahead(self, change: impl FnOnce(&mut Route) + 'static) -> impl FnOnce() + 'static {
        let changed = self.change(change).then(|| self.now());
        move || {
            if changed.is_some() && changed == self.0.try_get_untracked() {
                self.write(true);
            }
        }
    }

    /// A change that is one of many, as in typing.
    pub fn replace(self, change: impl FnOnce(&mut Route)) {
        if self.change(change) {
            self.write(false);
        }
    }

    fn change(self, change: impl FnOnce(&mut Route)) -> bool {
        let mut route = self.now();
        change(&mut route);
        let is_new = route != self.now();
        if is_new {
            self.0.set(route);
        }
        is_new
    }

    fn write(self, is_undoable: bool) {
        if let Ok(history) = window().history() {
            let write = if is_undoable {
                web_sys::History::push_state_with_url
            } else {
                web_sys::History::replace_state_with_url
            };
            // A frame with no address refuses, and so does a browser that is asked too often.
            write(&history, &JsValue::NULL, "", Some(&self.now().hash())).ok();
        }
    }
}

/// A link to the route that `to` makes of the current one.
#[component]
pub fn Link(to: impl Fn(&Route) -> Route + Send + Sync + 'static, children: Children) -> impl IntoView {
    link(Box::new(to), children())
}

/// Apart from `Link`, so that there is one copy of it in the page and not one for each use.
fn link(to: Box<dyn Fn(&Route) -> Route + Send + Sync>, content: AnyView) -> impl IntoView {
    let router: Router = expect_context();
    let target = router.part(to);
    let follow = move |event: MouseEvent| {
        if !(event.ctrl_key() || event.meta_key() || event.shift_key()) {
            event.prevent_default();
            router.go(|route| *route = target.get_untracked());
        }
    };
    view! { <a href=move || target.read().hash() on:click=follow>{content}</a> }
}
