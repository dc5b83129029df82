//! The web worker that owns one run. Closing the run ends the worker, since a wasm heap never shrinks. The
//! helpers of a load run this same module.

mod chunk_stream;
mod scheduler;

use std::rc::Rc;

use js_sys::ArrayBuffer;
use wasm_bindgen::prelude::*;

use engine::{Engine, export};
use import::{ChunkParser, Loading, ParseJob, ParseResult};
use protocol::load::LoadError;
use protocol::messages::{self, ToPage, ToWorker};
use source::browser::files;
use source::browser::link::{self, post};

use chunk_stream::{ChunkReader, Unpacker};
use scheduler::Scheduler;

/// Growing a wasm heap is slow, and the allocator would do it for each small chunk. Pages that are
/// never touched cost no memory.
fn reserve_heap() {
    let mut reserved = Vec::<u8>::new();
    reserved.try_reserve_exact(256 << 20).ok();
    std::hint::black_box(reserved);
}

/// Chromium keeps what a worker last read of a file, up to 32 MB, until it next collects garbage. An untouched buffer
/// of this size costs no memory, and makes it do so.
fn release_read_buffers() {
    drop(ArrayBuffer::new(256 << 20));
}

/// Finishes the load, and posts its outcome to the page.
fn finish(loading: Result<Loading, LoadError>, inputs: &[source::Input]) -> Option<Rc<Scheduler>> {
    // The run lives as long as the worker does.
    let run = loading.and_then(|loading| loading.finish(inputs)).map(|run| &*Box::leak(Box::new(run)));
    release_read_buffers();
    post(&ToPage::Loaded(run.clone().map(|run| Box::new(engine::run_info(run)))));
    Scheduler::new(Box::leak(Box::new(Engine::new(run.ok()?))))
}

#[wasm_bindgen(start)]
fn start() {
    let mut scheduler: Option<Rc<Scheduler>> = None;
    let (mut inputs, mut loading) = (Vec::new(), None);
    let (mut chunk_parser, mut unpacker) = (ChunkParser::default(), Unpacker::default());
    link::listen(move |message, rest, handles| {
        match (message, &scheduler) {
            (ToWorker::Discover(files), _) => post(&ToPage::Discovered(import::discovery::discover(
                &files::inputs_to_probe(files, &handles),
            ))),
            (ToWorker::Load { files, run, clocks, load_filter }, _) => {
                reserve_heap();
                inputs = files::inputs(files, &handles);
                loading = Some(Loading::begin(&inputs, &run, clocks, &load_filter));
            }
            (ToWorker::ParseResult, _) => {
                if let (Some(Ok(loading)), Some(result)) = (&mut loading, ParseResult::from_bytes(rest)) {
                    loading.accept(&inputs, result);
                }
            }
            (ToWorker::Chunk(header), _) => {
                let buffer: ArrayBuffer = handles.get(0).unchecked_into();
                let bytes = Box::new(ChunkReader::new(&header, buffer.clone()));
                if let Some(Ok(loading)) = &mut loading {
                    chunk_parser.feed(loading, &inputs, header, bytes);
                    link::send_to_partner(&ToWorker::ReturnBuffer, &buffer);
                }
            }
            (ToWorker::SetInputs(files), _) => inputs = files::inputs(files, &handles),
            (ToWorker::Parse(file), _) => {
                link::post_parse_result(&ParseJob::new(file).run(&inputs).into_bytes())
            }
            (ToWorker::Unpack(files), _) => unpacker = Unpacker::start(&inputs, files),
            (ToWorker::ReturnBuffer, _) => unpacker.send_chunk(&inputs, handles.get(0).unchecked_ref()),
            (ToWorker::FinishLoad, _) => {
                // If a helper crashed in the middle of a file, this frees the events parsed so far.
                chunk_parser = ChunkParser::default();
                if let Some(loading) = loading.take() {
                    scheduler = finish(loading, &inputs);
                }
            }
            (ToWorker::Pack { files, shared }, _) => {
                post(&ToPage::Packed(export::report::pack_files(&files::inputs(files, &handles), &shared)))
            }
            (ToWorker::Ask { channel, id }, Some(scheduler)) => {
                if let Some((request, _)) = messages::decode(rest) {
                    scheduler.ask(channel, id, request);
                }
            }
            (ToWorker::Cancel { channel }, Some(scheduler)) => scheduler.cancel(channel),
            _ => {}
        }
        // The page learns at once that the run is too large, without waiting for the helpers.
        if let Some(too_large) = loading.take_if(|loading| loading.as_ref().is_ok_and(Loading::is_too_large))
        {
            scheduler = finish(too_large, &inputs);
        }
    });
}
