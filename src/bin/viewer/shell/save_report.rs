//! The button that saves a report, and the dialog that first says what it will hold.

use std::rc::Rc;

use js_sys::Promise;
use leptos::html::Dialog;
use leptos::prelude::*;
use leptos::task::spawn_local;
use stepscope::export::report::{self, LARGEST, PackedFile};
use stepscope::model::{Scope, units};
use stepscope::query::PackScope;
use stepscope::query::protocol::{ToPage, ToWorker};
use stepscope::source::{RunFiles, file_name};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;

use crate::browser;
use crate::client::{Client, Module, News};
use crate::compared::Compared;
use crate::open_run::OpenRun;
use crate::route::{Page, Route};
use crate::session::{Loaded, Session, explain_death};

#[wasm_bindgen(js_namespace = stepscopeHost)]
extern "C" {
    #[wasm_bindgen(js_name = pristinePage)]
    fn pristine_page() -> String;
}

const MOST_NAMED: usize = 200;

type Packed = Result<Vec<PackedFile>, String>;

/// Graphs hold a model's weights, so they go along only if the report is about one.
fn files_of(loaded: &Loaded, page: Page) -> RunFiles {
    let (catalogue, mut run) = (&loaded.shelf.catalogue, loaded.shelf.catalogue.runs[loaded.index].clone());
    let graphs = catalogue.graphs.iter().filter(|_| page == Page::Graph || run.has_only_graphs());
    let parts = graphs.flat_map(|files| files.variables.iter().chain([&files.graph]));
    let parts: Vec<_> =
        parts.filter(|part| run.files.iter().all(|own| own.path != part.path)).cloned().collect();
    run.files.extend(parts);
    run
}

/// In a worker of its own, so that the page's questions are still answered.
async fn pack(loaded: &Loaded, page: Page) -> Packed {
    let (client, shelf) = (Client::start(Module::Worker).await?, &loaded.shelf);
    let outcome = Rc::new(std::cell::RefCell::new(Ok(Vec::new())));
    let done = Promise::new(&mut |resolve, _| {
        let outcome = Rc::clone(&outcome);
        client.on_news(move |news| {
            *outcome.borrow_mut() = match news {
                News::Message(ToPage::Packed(packed)) => packed,
                News::Died(cause) => {
                    Err(format!("The capture could not be packed: {}", explain_death(cause)))
                }
                News::Message(_) | News::Parcel(_) => return,
            };
            resolve.call0(&JsValue::NULL).ok();
        });
    });
    let run = files_of(loaded, page);
    client.send(&ToWorker::Pack { files: shelf.chosen.files.clone(), run }, &shelf.chosen.handles);
    JsFuture::from(done).await.ok();
    outcome.replace(Ok(Vec::new()))
}

async fn page_with(own: Packed, other: Option<Loaded>, view: &Route) -> Result<Vec<u8>, String> {
    let mut files = own?;
    if let Some(other) = other {
        let mut others = pack(&other, view.page).await?;
        others.iter_mut().for_each(|file| file.listed.is_compared = true);
        files.append(&mut others);
    }
    if files.iter().map(|file| file.gzip.len()).sum::<usize>() > LARGEST {
        return Err("The two runs together are too large for a report. Narrow the scope.".into());
    }
    let mut page = Vec::new();
    report::write(&pristine_page(), &view.hash(), &files, &mut page).map_err(|error| error.to_string())?;
    Ok(page)
}

#[component]
pub fn SaveReport() -> impl IntoView {
    let (run, session, compared): (OpenRun, Session, Compared) =
        (expect_context(), expect_context(), expect_context());
    let (dialog, channel) = (NodeRef::<Dialog>::new(), run.channel());
    let (wants_scope, is_saving, error) =
        (RwSignal::new(false), RwSignal::new(false), RwSignal::new(String::new()));
    let is_comparing = run.router.part(|route| route.page == Page::Compare);
    let page = run.router.part(|route| route.page);
    let other = move || compared.loaded.get().filter(|_| is_comparing.get());
    // Two ranges of one run need both.
    let has_scope =
        move || *run.scope.read() != Scope::default() && (!is_comparing.get() || other().is_some());
    let is_scoped = move || wants_scope.get() && has_scope();
    let finish = move |own: Packed, other: Option<Loaded>, view: Route| async move {
        let page = page_with(own, other, &view).await;
        // The dialog has been closed, or the run.
        if is_saving.try_update(std::mem::take) != Some(true) {
            return;
        }
        match page {
            Ok(page) => {
                browser::save_bytes(
                    &format!("{}.stepscope.html", file_name(&run.info.read_value().name)),
                    &page,
                );
                dialog.get_untracked().inspect(|dialog| dialog.close());
            }
            Err(why) => error.set(why),
        }
    };
    let save = move |_| {
        let (view, other) = (Route { run: None, ..run.router.now() }, untrack(other));
        is_saving.set(true);
        error.set(String::new());
        if untrack(is_scoped) {
            let question = PackScope { scope: run.scope.get_untracked(), clock: view.options.clock };
            channel.ask(question, move |(files, range)| {
                let mut view = Route { range, host: None, event: None, ..view };
                (view.options.at, view.options.allocator) = (None, None);
                spawn_local(finish(files, other, view));
            });
        } else if let Some(loaded) = session.loaded.get_untracked() {
            spawn_local(async move { finish(pack(&loaded, view.page).await, other, view).await });
        }
    };
    let files = move || {
        let own = session.loaded.get_untracked().filter(|_| !is_scoped());
        let all: Vec<_> =
            own.into_iter().chain(other()).flat_map(|loaded| files_of(&loaded, page.get()).files).collect();
        let more = all.len().checked_sub(MOST_NAMED + 1).map(|more| format!("and {} more", more + 1));
        let names = all.into_iter().take(MOST_NAMED).map(|file| match file.size {
            0 => file.path,
            size => format!("{} ({})", file.path, units::bytes(size)),
        });
        names.chain(more).map(|name| view! { <li class="path">{name}</li> }).collect_view()
    };
    let contents = move || match is_scoped() {
        true => {
            "The events of the steps and the time in scope, as trace-event JSON. System metrics become counters; snapshots, compiled programs and the environment are left out."
        }
        false => "These files, whole:",
    };
    let show = move |_| {
        error.set(String::new());
        dialog.get_untracked().and_then(|dialog| dialog.show_modal().ok());
    };
    view! {
        <button id="save-report" title="Save the viewer, the capture and this view as one HTML file" on:click=show>"Save report"</button>
        <dialog id="report-dialog" node_ref=dialog aria-labelledby="report-title" on:close=move |_| is_saving.set(false)>
            <h2 id="report-title">"Save a report"</h2>
            <p>"One HTML file that holds this viewer, the current view and the capture. It opens offline in any browser."</p>
            <div class="choices">
                <label><input type="radio" name="extent" prop:checked=move || !is_scoped() on:change=move |_| wants_scope.set(false) />"The whole run"</label>
                <label><input type="radio" name="extent" id="report-scope" disabled=move || !has_scope() prop:checked=is_scoped on:change=move |_| wants_scope.set(true) />"Only the scope"</label>
            </div>
            <p>{contents} {move || (is_scoped() && other().is_some()).then_some(" Of the other run, these files:")}</p>
            <ul tabindex="0">{files}</ul>
            <p class="caution warning">"Whoever gets it can read all that the capture holds: names of ops and hosts, shapes, arguments, and paths of source files."</p>
            <p class="caution error" role="status" hidden=move || error.read().is_empty()>{error}</p>
            <footer>
                <button on:click=move |_| _ = dialog.get_untracked().inspect(|dialog| dialog.close())>"Cancel"</button>
                <button class="primary" id="confirm-report" disabled=is_saving on:click=save>{move || if is_saving.get() { "Packing…" } else { "Save" }}</button>
            </footer>
        </dialog>
    }
    .into_any()
}
