//! The start screen, which is shown before anything is open.

use leptos::prelude::*;

use model::units;
use protocol::site::ListedRun;

use super::brand::Brand;
use crate::file_input;
use crate::samples::{SAMPLES, Sample};
use crate::session::Session;
use crate::site::{self, Site};
use crate::widgets::{EngineRecipes, Recipes};

const MAX_UNFILTERED: usize = 8;

#[component]
pub fn Start() -> impl IntoView {
    let (session, site): (Session, Site) = (expect_context(), expect_context());
    let sample_button = move |sample: Sample| view! { <button on:click=move |_| open_sample(session, sample)>{sample.title}</button> };
    view! {
        <main class="start">
            <h1><Brand /></h1>
            <p>"See where a training step's time goes. Your capture is read in this browser and never leaves it."</p>
            {move || site.runs.get().map(listed_runs)}
            <section class="drop-zone">
                <h2>"Drop a capture or a log folder here"</h2>
                <p>"TensorFlow, JAX, PyTorch, Nsight Systems and SageMaker captures, Chrome traces, nvidia-smi logs and TensorFlow graphs; also as gzip, zstd, zip or tar"</p>
                <div>
                    <button class="primary" on:click=|_| file_input::pick_files()>"Open files"</button>
                    <button on:click=|_| file_input::pick_folder()>"Open folder"</button>
                    <button on:click=move |_| open_sample(session, SAMPLES[0])>"Try a sample"</button>
                </div>
            </section>
            <div id="samples" role="group" aria-label="Samples"><span>"All samples"</span>{SAMPLES.map(sample_button)}</div>
            <h2>"No capture yet? Put this before your command, with no edit to the script"</h2>
            <pre id="record-command" tabindex="0">"stepscope record -- python train.py"</pre>
            <h2>"Or record a few steps by hand, then open the folder " <code>"logs"</code> " or the " <code>".nsys-rep"</code></h2>
            <Recipes />
            <h2>"Serving an LLM? Record while requests arrive"</h2>
            <EngineRecipes />
        </main>
    }
}

fn open_sample(session: Session, sample: Sample) {
    match (sample.selection(), sample.route) {
        (Some(selection), "") => session.open(selection),
        (Some(selection), route) => session.open_at(selection, route.into()),
        (None, _) => {}
    }
}

fn listed_runs(runs: Vec<ListedRun>) -> AnyView {
    let (filter, count) = (RwSignal::new(String::new()), runs.len());
    let row = move |run: ListedRun| {
        let (size, lower) = (
            format!("{}, {}", units::counted(run.files.len(), "file"), units::bytes(run.size())),
            run.name.to_lowercase(),
        );
        let date = run.modified_unix_s.map(|seconds| local_time(seconds as f64));
        view! {
            <li hidden=move || !lower.contains(&*filter.read())>
                <a href=site::run_query(&run.name)><span>{run.name.clone()}</span><small>{size}</small><small>{date}</small></a>
            </li>
        }
    };
    view! {
        <section class="card" id="site-runs">
            <header>
                <h2>{units::counted(count, "run")}</h2>
                <input type="search" placeholder="Filter" aria-label="Filter the runs" hidden={count < MAX_UNFILTERED}
                    on:input=move |event| filter.set(event_target_value(&event).to_lowercase()) />
            </header>
            {(count == 0).then(|| view! { <p class="empty">"There is no capture here yet. Record one, then reload this page."</p> })}
            <ul class="runs">{runs.into_iter().map(row).collect_view()}</ul>
        </section>
    }
    .into_any()
}

fn local_time(unix_seconds: f64) -> String {
    let date = js_sys::Date::new(&(unix_seconds * 1e3).into());
    let (year, month, day) = (date.get_full_year(), date.get_month() + 1, date.get_date());
    format!("{year}-{month:02}-{day:02} {:02}:{:02}", date.get_hours(), date.get_minutes())
}
