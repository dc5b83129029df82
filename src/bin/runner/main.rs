//! The worker that owns one graph. It is a module of its own, since most captures have none.

#[path = "../worker/files.rs"]
mod files;
#[path = "../worker/link.rs"]
mod link;

use link::post;
use stepscope::query::Response;
use stepscope::query::graph_desk::{self, Services};
use stepscope::query::protocol::{ToPage, ToWorker};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_namespace = performance)]
    fn now() -> f64;
}

unsafe extern "C" {
    fn __wasm_call_ctors();
}

fn main() {
    // SAFETY: it is called once, before all else. tract's kernels register themselves in constructors.
    unsafe { __wasm_call_ctors() };
    let mut desk = None;
    link::listen(move |message, handles| {
        if let ToWorker::AskGraph { channel, id, request } = message {
            let services =
                Services { nanos: &|| (now() * 1e6) as u64, inputs: &|files| files::inputs(files, &handles) };
            let answer = graph_desk::answer(&mut desk, *request, &services).unwrap_or_default();
            post(&ToPage::Answer { channel, id, response: Response::Graph(answer) });
        }
    });
}
