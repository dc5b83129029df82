//! Runs requests in short time slices, so that a newer or more urgent one never waits long.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::future::ready;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll, Waker};

use gloo::events::EventListener;
use js_sys::Date;
use wasm_bindgen::JsValue;
use web_sys::{MessageChannel, MessagePort};

use engine::Engine;
use protocol::requests::{GetFindings, Request, Response};
use source::browser::link;

const TIME_SLICE_MILLIS: f64 = 10.0;
/// By then the page has built its first view, and has asked for the findings if it shows them.
const PREFETCH_MILLIS: f64 = 200.0;

type Work = Pin<Box<dyn Future<Output = Response>>>;

struct Task {
    channel: u32,
    id: u32,
    is_urgent: bool,
    work: Work,
}

pub struct Scheduler {
    engine: &'static Engine<'static>,
    tasks: RefCell<VecDeque<Task>>,
    /// The findings of the whole run, which are begun while the page builds its first view and has no requests.
    prefetched: RefCell<Option<Work>>,
    prefetch_until: Cell<f64>,
    /// The scheduler wakes itself with a message, which lets other messages in without a timer's minimum
    /// delay.
    wake: MessagePort,
    is_waking: Cell<bool>,
}

impl Scheduler {
    pub fn new(engine: &'static Engine<'static>) -> Option<Rc<Scheduler>> {
        let ports = MessageChannel::new().ok()?;
        let scheduler = Rc::new(Scheduler {
            engine,
            tasks: RefCell::default(),
            prefetched: RefCell::new(Some(engine.answer(first_findings().into()))),
            prefetch_until: Cell::new(Date::now() + PREFETCH_MILLIS),
            wake: ports.port1(),
            is_waking: Cell::new(false),
        });
        let woken = Rc::clone(&scheduler);
        EventListener::new(&ports.port2(), "message", move |_| {
            woken.is_waking.set(false);
            woken.run_time_slice(false);
        })
        .forget();
        ports.port2().start();
        scheduler.run_time_slice(false);
        Some(scheduler)
    }

    pub fn ask(&self, channel: u32, id: u32, request: Request) {
        self.cancel(channel);
        let is_urgent = request.is_urgent();
        let is_prefetched = matches!(&request, Request::GetFindings(query) if *query == first_findings());
        let prefetched = self.prefetched.borrow_mut().take_if(|_| is_prefetched);
        let task =
            Task { channel, id, is_urgent, work: prefetched.unwrap_or_else(|| self.engine.answer(request)) };
        let mut tasks = self.tasks.borrow_mut();
        let position = if is_urgent { tasks.partition_point(|task| task.is_urgent) } else { tasks.len() };
        tasks.insert(position, task);
        drop(tasks);
        self.run_time_slice(true);
    }

    pub fn cancel(&self, channel: u32) {
        self.tasks.borrow_mut().retain(|task| task.channel != channel);
    }

    /// Tasks are finished in order, so that a later one finds what an earlier one has cached.
    fn run_time_slice(&self, urgent_only: bool) {
        let (mut tasks, start) = (self.tasks.borrow_mut(), Date::now());
        while let Some(task) = tasks.front_mut().filter(|task| task.is_urgent || !urgent_only) {
            if let Poll::Ready(response) = poll(&mut task.work) {
                link::respond(task.channel, task.id, &response);
                tasks.pop_front();
            }
            if Date::now() - start >= TIME_SLICE_MILLIS {
                break;
            }
        }
        let has_work = !tasks.is_empty() || self.prefetch(start + TIME_SLICE_MILLIS);
        if has_work && !self.is_waking.replace(true) {
            self.wake.post_message(&JsValue::NULL).ok();
        }
    }

    /// Returns whether to go on in another time slice.
    fn prefetch(&self, end_of_slice: f64) -> bool {
        let mut prefetched = self.prefetched.borrow_mut();
        while let Some(work) = prefetched.as_mut().filter(|_| Date::now() < self.prefetch_until.get()) {
            if Date::now() >= end_of_slice {
                return true;
            }
            if let Poll::Ready(response) = poll(work) {
                *work = Box::pin(ready(response));
                self.prefetch_until.set(0.0);
            }
        }
        false
    }
}

fn poll(work: &mut Work) -> Poll<Response> {
    work.as_mut().poll(&mut Context::from_waker(Waker::noop()))
}

fn first_findings() -> GetFindings {
    GetFindings { scope: Default::default(), clock: Default::default() }
}
