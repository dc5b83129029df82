//! The worker that owns one run. Closing the run ends the worker, since a wasm heap never shrinks.

mod files;
mod scheduler;

use std::rc::Rc;

use js_sys::{Array, Uint8Array};
use stepscope::query::protocol::{self, ToPage, ToWorker};
use stepscope::query::{Engine, RunInfo};
use stepscope::{export, import, source};
use wasm_bindgen::prelude::*;
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};

use scheduler::Scheduler;

fn global() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

fn post(message: &ToPage) {
    let bytes = Uint8Array::from(protocol::encode(message).as_slice());
    // This fails only if the page is gone.
    global().post_message_with_transfer(&bytes, &Array::of1(&bytes.buffer())).ok();
}

/// Growing a wasm heap is slow, and the allocator would do it for each small chunk. Pages that are
/// never touched cost no memory.
fn reserve_heap() {
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(256 << 20).ok();
    std::hint::black_box(room);
}

fn main() {
    std::panic::set_hook(Box::new(|panic| post(&ToPage::Panicked(panic.to_string()))));
    let mut scheduler: Option<Rc<Scheduler>> = None;
    // A message is its encoded bytes and the files that go with them.
    let on_message = Closure::<dyn FnMut(MessageEvent)>::new(move |event: MessageEvent| {
        let parts: Array = event.data().unchecked_into();
        let (bytes, handles) = (Uint8Array::new(&parts.get(0)).to_vec(), parts.get(1).unchecked_into());
        match (protocol::decode(&bytes), &scheduler) {
            (Some(ToWorker::Survey(files)), _) => {
                post(&ToPage::Surveyed(source::survey(&files::inputs(files, &handles))))
            }
            (Some(ToWorker::Load { files, catalogue, run }), _) => {
                reserve_heap();
                let inputs = files::inputs(files, &handles);
                let files = catalogue.runs.get(run).ok_or_else(|| "There is no such run.".to_owned());
                let loaded = files.and_then(|files| import::load(&inputs, files, &catalogue.passed_over));
                post(&ToPage::Loaded(loaded.map(|run| {
                    // The run lives as long as the worker does.
                    let run = &*Box::leak(Box::new(run));
                    scheduler = Scheduler::new(Box::leak(Box::new(Engine::new(run))));
                    RunInfo::of(run)
                })));
            }
            (Some(ToWorker::Pack { files, run }), _) => {
                post(&ToPage::Packed(export::report::pack_files(&files::inputs(files, &handles), &run.files)))
            }
            (Some(ToWorker::Ask { channel, id, request }), Some(scheduler)) => {
                scheduler.ask(channel, id, *request)
            }
            (Some(ToWorker::Cancel { channel }), Some(scheduler)) => scheduler.cancel(channel),
            _ => {}
        }
    });
    global().set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
}
