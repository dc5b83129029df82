//! The worker that owns one run. Closing the run ends the worker, since a wasm heap never shrinks.

mod files;
mod link;
mod scheduler;

use std::rc::Rc;

use stepscope::import::{Loading, parcel};
use stepscope::query::protocol::{ToPage, ToWorker};
use stepscope::query::{Engine, RunInfo};
use stepscope::{export, source};

use link::post;
use scheduler::Scheduler;

/// Growing a wasm heap is slow, and the allocator would do it for each small chunk. Pages that are
/// never touched cost no memory.
fn reserve_heap() {
    let mut room = Vec::<u8>::new();
    room.try_reserve_exact(256 << 20).ok();
    std::hint::black_box(room);
}

fn main() {
    let mut scheduler: Option<Rc<Scheduler>> = None;
    let (mut inputs, mut loading) = (Vec::new(), None);
    link::listen(move |message, handles| {
        match (message, &scheduler) {
            (ToWorker::Survey(files), _) => {
                post(&ToPage::Surveyed(source::survey(&files::inputs(files, &handles))))
            }
            (ToWorker::Load { files, catalogue, run, clocks }, _) => {
                reserve_heap();
                inputs = files::inputs(files, &handles);
                loading = catalogue.runs.get(run).map(|run| Loading::new(&catalogue, run, clocks));
            }
            (ToWorker::Take { input, parcel }, _) => {
                if let Some(loading) = &mut loading {
                    loading.take(&inputs, input, parcel);
                }
            }
            (ToWorker::Help(files), _) => inputs = files::inputs(files, &handles),
            (ToWorker::Read(file), _) => {
                link::pass_on(&ToWorker::Take { input: file.input(), parcel: parcel::pack(&inputs, &file) })
            }
            (ToWorker::FinishLoad, _) => {
                let loaded = loading
                    .take()
                    .map_or(Err("There is no such run.".into()), |loading| loading.finish(&inputs));
                post(&ToPage::Loaded(loaded.map(|run| {
                    // The run lives as long as the worker does.
                    let run = &*Box::leak(Box::new(run));
                    scheduler = Scheduler::new(Box::leak(Box::new(Engine::new(run))));
                    RunInfo::of(run)
                })));
            }
            (ToWorker::Pack { files, run }, _) => {
                post(&ToPage::Packed(export::report::pack_files(&files::inputs(files, &handles), &run.files)))
            }
            (ToWorker::Ask { channel, id, request }, Some(scheduler)) => scheduler.ask(channel, id, *request),
            (ToWorker::Cancel { channel }, Some(scheduler)) => scheduler.cancel(channel),
            _ => {}
        }
    });
}
