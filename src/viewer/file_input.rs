//! The ways to open files: the pickers, drag and drop, and `postMessage` from an embedding page.

use js_sys::{Array, Reflect};
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{DataTransfer, DragEvent, File, HtmlElement, HtmlInputElement, MessageEvent};

use protocol::messages::ChosenFile;

use crate::browser::listen;
use crate::opened_files::FileSelection;
use crate::session::Session;

#[wasm_bindgen(js_namespace = stepscopeHost)]
extern "C" {
    #[wasm_bindgen(js_name = droppedFiles)]
    fn dropped_files(transfer: &DataTransfer) -> js_sys::Promise;

}

pub fn selection_from(input: &HtmlInputElement) -> FileSelection {
    input
        .files()
        .iter()
        .flat_map(|list| (0..list.length()).filter_map(|at| list.get(at)))
        .map(with_path)
        .collect()
}

fn field(object: &JsValue, name: &str) -> JsValue {
    Reflect::get(object, &name.into()).unwrap_or_default()
}

/// A file from the folder picker has its path within that folder.
fn with_path(file: File) -> (File, ChosenFile) {
    let path = field(&file, "webkitRelativePath").as_string().filter(|path| !path.is_empty());
    let (is_picked, name) = (path.is_none(), file.name());
    (file, ChosenFile::new(path.unwrap_or(name), is_picked))
}

pub fn pick_files() {
    click("open-files");
}

pub fn pick_folder() {
    click("open-folder");
}

pub fn click(id: &str) {
    document().get_element_by_id(id).inspect(|input| input.unchecked_ref::<HtmlElement>().click());
}

#[component]
pub fn FileInput(session: Session) -> impl IntoView {
    let is_dragging = RwSignal::new(false);
    let has_files =
        |event: &DragEvent| event.data_transfer().filter(|data| data.types().includes(&"Files".into(), 0));
    listen(&window(), "dragover", move |event: &DragEvent| {
        if has_files(event).is_some() {
            event.prevent_default();
            is_dragging.set(true);
        }
    });
    listen(&window(), "dragleave", move |event: &DragEvent| {
        is_dragging.set(event.related_target().is_some())
    });
    listen(&window(), "drop", move |event: &DragEvent| {
        is_dragging.set(false);
        let Some(files) = has_files(event).map(|data| JsFuture::from(dropped_files(&data))) else { return };
        event.prevent_default();
        let to_selected_file = |item: JsValue| {
            let path = field(&item, "path").as_string().unwrap_or_default();
            let (is_picked, is_readable) =
                (field(&item, "isPicked").is_truthy(), field(&item, "isUnreadable").is_falsy());
            (field(&item, "file").unchecked_into(), ChosenFile { path, is_picked, is_readable })
        };
        spawn_local(async move {
            match files.await {
                Ok(files) => session.open(Array::from(&files).iter().map(to_selected_file).collect()),
                Err(_) => session
                    .fail("The browser would not read what was dropped. Use Open folder instead.".into()),
            }
        });
    });
    // This message is public, and docs/page.md describes it: `{ stepscope: "open", files: [File, ...] }`.
    listen(&window(), "message", move |event: &MessageEvent| {
        let parent = window().parent().ok().flatten().filter(|parent| *parent != window());
        let is_from_parent = parent.is_some_and(|parent| JsValue::from(parent) == field(event, "source"));
        let files = field(&event.data(), "files");
        if is_from_parent && field(&event.data(), "stepscope") == "open" && files.is_object() {
            session.open(
                Array::from(&files).iter().filter_map(|file| file.dyn_into().ok()).map(with_path).collect(),
            );
        }
    });

    view! {
        {hidden_pickers("open-files", "open-folder", Callback::new(move |selection| session.open(selection)))}
        <div class="drop-overlay" hidden=move || !is_dragging.get()>"Drop to open"</div>
    }
}

/// Renders two hidden inputs with these ids, one for files and one for a folder.
pub fn hidden_pickers(files: &'static str, folder: &'static str, open: Callback<FileSelection>) -> AnyView {
    let on_change = move |event: web_sys::Event| {
        let input: HtmlInputElement = event_target(&event);
        let selection = selection_from(&input);
        // Without a reset, picking the same file again would fire no event, and Chromium would copy the list
        // of files into every history entry, which slows each click.
        input.set_value("");
        if !selection.files.is_empty() {
            open.run(selection);
        }
    };
    view! {
        <input id=files type="file" multiple hidden on:change=on_change />
        {view! { <input id=folder type="file" hidden on:change=on_change /> }.attr("webkitdirectory", "")}
    }
    .into_any()
}
