//! A worker's end of the line to the page.

use js_sys::{Array, ArrayBuffer, Uint8Array};
use serde::Serialize;
use stepscope::query::protocol::{self, ToPage, ToWorker};
use wasm_bindgen::prelude::*;
use web_sys::{DedicatedWorkerGlobalScope, MessageEvent};

fn global() -> DedicatedWorkerGlobalScope {
    js_sys::global().unchecked_into()
}

fn encoded(message: &impl Serialize) -> Uint8Array {
    Uint8Array::from(protocol::encode(message).as_slice())
}

pub fn post(message: &ToPage) {
    let bytes = encoded(message);
    // This fails only if the page is gone.
    global().post_message_with_transfer(&bytes, &Array::of1(&bytes.buffer())).ok();
}

/// For another worker, by way of the page.
#[allow(dead_code, reason = "the runner shares this file")]
pub fn pass_on(message: &ToWorker) {
    let buffer = encoded(message).buffer();
    global().post_message_with_transfer(&buffer, &Array::of1(&buffer)).ok();
}

/// For the worker that the page has paired it with. The buffer moves, and is not copied.
#[allow(dead_code, reason = "the runner shares this file")]
pub fn send_to_partner(message: &ToWorker, buffer: &ArrayBuffer) {
    let (bytes, cargo) = (encoded(message), Array::of1(buffer));
    global().post_message_with_transfer(&Array::of2(&bytes, &cargo), &cargo).ok();
}

/// `handle` gets each message, and the files or the buffer that go with it.
pub fn listen(mut handle: impl FnMut(ToWorker, Array) + 'static) {
    std::panic::set_hook(Box::new(|panic| post(&ToPage::Panicked(panic.to_string()))));
    let on_message = Closure::<dyn FnMut(MessageEvent)>::new(move |event: MessageEvent| {
        let parts: Array = event.data().unchecked_into();
        if let Some(message) = protocol::decode(&Uint8Array::new(&parts.get(0)).to_vec()) {
            handle(message, parts.get(1).unchecked_into());
        }
    });
    global().set_onmessage(Some(on_message.into_js_value().unchecked_ref()));
}
