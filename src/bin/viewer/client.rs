//! The page's end of one worker.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::{Rc, Weak};

use futures_channel::oneshot;
use gloo::events::{EventListener, EventListenerOptions};
use js_sys::{Array, ArrayBuffer, Uint8Array};
use leptos::prelude::*;
use stepscope::query::graph_requests::GraphQuestion;
use stepscope::query::protocol::{self, ToPage, ToWorker};
use stepscope::query::{Question, Response};
use wasm_bindgen::prelude::*;
use web_sys::{ErrorEvent, MessageEvent, Worker};

#[wasm_bindgen(js_namespace = stepscopeHost)]
extern "C" {
    #[wasm_bindgen(catch, js_name = startWorker)]
    async fn start_worker(name: &str) -> Result<JsValue, JsValue>;
}

pub enum Module {
    /// It owns a run.
    Worker,
    /// It owns a graph.
    Runner,
}

pub enum News {
    Message(ToPage),
    /// For another worker: see `ToWorker::Read`.
    Parcel(ArrayBuffer),
    /// With the cause, if it was a bug. Running out of memory leaves none.
    Died(Option<String>),
}

type Waiting = (u32, Box<dyn FnOnce(Response)>);

/// Dropping it ends the worker, and frees all that the worker held.
pub struct Client {
    worker: Worker,
    waiting: RefCell<HashMap<u32, Waiting>>,
    last_id: Cell<u32>,
    on_news: RefCell<Rc<dyn Fn(News)>>,
    is_dead: Cell<bool>,
    /// Whether any answer is outstanding.
    pub is_busy: ArcRwSignal<bool>,
    /// Workers that must not outlive it.
    pub helpers: RefCell<Vec<Rc<Client>>>,
    partner: RefCell<Weak<Client>>,
    _listeners: [EventListener; 2],
}

impl Client {
    pub async fn start(module: Module) -> Result<Rc<Client>, String> {
        let name = match module {
            Module::Worker => "worker",
            Module::Runner => "runner",
        };
        let worker: Worker = start_worker(name).await.map_err(|error| format!("{error:?}"))?.unchecked_into();
        Ok(Rc::new_cyclic(|client: &Weak<Client>| {
            let listener = |name, handle: fn(&Client, &web_sys::Event)| {
                let (client, options) = (client.clone(), EventListenerOptions::enable_prevent_default());
                EventListener::new_with_options(&worker, name, options, move |event| {
                    client.upgrade().inspect(|client| handle(client, event));
                })
            };
            Client {
                _listeners: [listener("message", Client::receive), listener("error", Client::fail)],
                worker: worker.clone(),
                waiting: RefCell::default(),
                last_id: Cell::new(0),
                on_news: RefCell::new(Rc::new(drop)),
                is_dead: Cell::new(false),
                is_busy: ArcRwSignal::new(false),
                helpers: RefCell::default(),
                partner: RefCell::default(),
            }
        }))
    }

    pub fn on_news(&self, handle: impl Fn(News) + 'static) {
        self.on_news.replace(Rc::new(handle));
    }

    /// Sends a message, and waits for the first reply that `pick` takes. Only for a worker that no one else listens to.
    pub async fn reply<T: 'static>(
        &self,
        send: impl FnOnce(),
        pick: fn(ToPage) -> Option<T>,
    ) -> Result<T, String> {
        let (sender, receiver) = oneshot::channel();
        let sender = Cell::new(Some(sender));
        self.on_news(move |news| {
            let outcome = match news {
                News::Message(message) => pick(message).map(Ok),
                News::Died(cause) => Some(Err(explain_death(cause))),
                News::Parcel(_) => None,
            };
            outcome.map(|outcome| sender.take().map(|sender| sender.send(outcome)));
        });
        send();
        receiver.await.unwrap_or(Err(explain_death(None)))
    }

    /// `ask`, on a channel of its own. None if the worker dies first.
    pub async fn answer<Q: Question>(&self, question: Q) -> Option<Q::Answer>
    where
        Q::Answer: 'static,
    {
        let (sender, receiver) = oneshot::channel();
        self.ask(self.new_id(), question, move |answer| _ = sender.send(answer));
        receiver.await.ok()
    }

    pub fn send(&self, message: &ToWorker, files: &Array) {
        let bytes = Uint8Array::from(protocol::encode(message).as_slice());
        if self.worker.post_message(&Array::of2(&bytes, files)).is_err() {
            self.die(Some("a message could not be sent".into()));
        }
    }

    pub fn pass_on(&self, parcel: &ArrayBuffer) {
        // If it is lost, the worker reads that file itself.
        self.worker.post_message_with_transfer(&Array::of2(parcel, &Array::new()), &Array::of1(parcel)).ok();
    }

    /// What either sends to its partner now reaches the other. By way of the page, no `FinishLoad` can overtake it.
    pub fn pair(self: &Rc<Client>, other: &Rc<Client>) {
        self.partner.replace(Rc::downgrade(other));
        other.partner.replace(Rc::downgrade(self));
    }

    fn forward(&self, message: &Array) {
        if let Some(partner) = self.partner.borrow().upgrade()
            && partner.worker.post_message_with_transfer(message, &message.get(1)).is_err()
        {
            partner.die(Some("a message could not be sent".into()));
        }
    }

    pub fn new_id(&self) -> u32 {
        self.last_id.set(self.last_id.get() + 1);
        self.last_id.get()
    }

    /// An earlier question on the channel is never answered.
    pub fn ask<Q: Question>(&self, channel: u32, question: Q, answered: impl FnOnce(Q::Answer) + 'static) {
        let (id, request) = (self.new_id(), Box::new(question.into()));
        let answered = move |response| Q::answer_in(response).map_or((), answered);
        self.await_answer(
            channel,
            (id, Box::new(answered)),
            &ToWorker::Ask { channel, id, request },
            &Array::new(),
        );
    }

    pub fn ask_graph<Q: GraphQuestion>(
        &self,
        channel: u32,
        question: Q,
        files: &Array,
        answered: impl FnOnce(Q::Answer) + 'static,
    ) {
        let (id, request) = (self.new_id(), Box::new(question.into()));
        let answered = move |response| {
            if let Response::Graph(bytes) = response {
                protocol::decode(&bytes).map_or((), answered)
            }
        };
        self.await_answer(
            channel,
            (id, Box::new(answered)),
            &ToWorker::AskGraph { channel, id, request },
            files,
        );
    }

    fn await_answer(&self, channel: u32, waiting: Waiting, message: &ToWorker, files: &Array) {
        if !self.is_dead.get() {
            self.waiting.borrow_mut().insert(channel, waiting);
            self.send(message, files);
            self.update_busy();
        }
    }

    pub fn cancel(&self, channel: u32) {
        if self.waiting.borrow_mut().remove(&channel).is_some() {
            self.send(&ToWorker::Cancel { channel }, &Array::new());
        }
        self.update_busy();
    }

    fn update_busy(&self) {
        let is_busy = !self.waiting.borrow().is_empty();
        if self.is_busy.get_untracked() != is_busy {
            self.is_busy.set(is_busy);
        }
    }

    fn receive(&self, event: &web_sys::Event) {
        let data = match event.unchecked_ref::<MessageEvent>().data().dyn_into() {
            Ok(parcel) => return self.tell(News::Parcel(parcel)),
            Err(data) if data.is_array() => return self.forward(data.unchecked_ref()),
            Err(data) => data,
        };
        match protocol::decode(&Uint8Array::new(&data).to_vec()) {
            Some(ToPage::Answer { channel, id, response }) => {
                let is_current =
                    self.waiting.borrow().get(&channel).is_some_and(|(awaited, _)| *awaited == id);
                let waiting = is_current.then(|| self.waiting.borrow_mut().remove(&channel));
                if let Some((_, answered)) = waiting.flatten() {
                    answered(response);
                }
                self.update_busy();
            }
            Some(ToPage::Panicked(cause)) => self.die(Some(cause)),
            Some(message) => self.tell(News::Message(message)),
            None => self.die(Some("a message could not be read".into())),
        }
    }

    fn fail(&self, event: &web_sys::Event) {
        event.prevent_default();
        // Rust traps when an allocation fails. A panic traps too, but has been reported by then.
        let message = event.dyn_ref::<ErrorEvent>().map_or("it did not start".into(), ErrorEvent::message);
        self.die(Some(message).filter(|message| !message.contains("unreachable")));
    }

    fn die(&self, cause: Option<String>) {
        if !self.is_dead.replace(true) {
            self.worker.terminate();
            self.waiting.take();
            self.update_busy();
            self.tell(News::Died(cause));
        }
    }

    fn tell(&self, news: News) {
        let handle = Rc::clone(&self.on_news.borrow());
        handle(news);
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.worker.terminate();
    }
}

pub fn explain_death(cause: Option<String>) -> String {
    match cause {
        Some(cause) => format!("the worker that reads it stopped ({cause}). Try again, or use the command line."),
        None => "the worker that reads it ran out of memory; a browser allows it 4 GiB. Load a part of it, or use the command line."
            .into(),
    }
}
