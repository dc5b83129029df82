//! Wraps a browser `File` in a blocking reader, which posts its progress to the page.

use std::cell::Cell;
use std::io::{self, Read, Seek, SeekFrom};
use std::rc::Rc;

use js_sys::{Array, ArrayBuffer, Date, Uint8Array};
use wasm_bindgen::prelude::*;
use web_sys::{File, FileReaderSync};

use crate::input::{Input, ReadSeek};
use protocol::messages::{ChosenFile, ToPage};

/// Each read is a round trip to another process. Reads start small if most files are only probed, and
/// grow while a file is read sequentially.
const MIN_READ_BYTES: u32 = 16 << 10;
const USUAL_READ_BYTES: u32 = 2 << 20;
/// Chromium reads a large file twice as fast in pieces of this size as in those of the usual size.
const MAX_READ_BYTES: u32 = 16 << 20;
/// A read is extended to the end of the file if the rest is at most this long, or at most as long as the read.
const MIN_REST_BYTES: u32 = 128 << 10;
/// Chromium keeps what a `FileReaderSync` has read until it collects garbage, and a worker that is busy in
/// wasm gives it no reason to, so the whole file would pile up. An untouched buffer that is this many times
/// as large as the read costs no memory, and triggers a collection every few reads.
const GC_PRESSURE_FACTOR: u32 = 8;
const PROGRESS_INTERVAL_MILLIS: f64 = 100.0;

#[derive(Default)]
struct Progress {
    bytes: Cell<u64>,
    posted_at: Cell<f64>,
}

impl Progress {
    fn add(&self, bytes: u64) {
        self.bytes.update(|total| total + bytes);
        if Date::now() - self.posted_at.get() > PROGRESS_INTERVAL_MILLIS {
            self.posted_at.set(Date::now());
            super::link::post(&ToPage::Progress(self.bytes.get()));
        }
    }
}

/// Returns inputs that are to be read to their end.
pub fn inputs(files: Vec<ChosenFile>, handles: &Array) -> Vec<Input> {
    inputs_with(USUAL_READ_BYTES, files, handles)
}

pub fn inputs_to_probe(files: Vec<ChosenFile>, handles: &Array) -> Vec<Input> {
    inputs_with(MIN_READ_BYTES, files, handles)
}

fn inputs_with(first_read_bytes: u32, files: Vec<ChosenFile>, handles: &Array) -> Vec<Input> {
    let progress = Rc::new(Progress::default());
    let input = |(ChosenFile { path, is_picked, is_readable }, handle): (ChosenFile, JsValue)| {
        let (file, progress): (File, _) = (handle.unchecked_into(), Rc::clone(&progress));
        let size = file.size() as u64;
        let open = move || -> io::Result<Box<dyn ReadSeek>> {
            if !is_readable {
                return Err(unreadable(JsValue::NULL));
            }
            let (file, progress) = (file.clone(), Rc::clone(&progress));
            let mut reader = FileReader { file, size, position: 0, chunk: None, progress };
            // A file that no longer exists must fail here, so that it is not mistaken for a damaged one.
            reader.chunk = Some(reader.fetch(first_read_bytes).map_err(unreadable)?);
            Ok(Box::new(reader))
        };
        Input { path, size, is_picked, open: Box::new(open) }
    };
    files.into_iter().zip(handles.iter()).map(input).collect()
}

fn unreadable(_: JsValue) -> io::Error {
    io::Error::other("the file has changed, moved or may not be read")
}

struct FileReader {
    file: File,
    size: u64,
    position: u64,
    chunk: Option<Chunk>,
    progress: Rc<Progress>,
}

struct Chunk {
    start: u64,
    length: u32,
    buffer: ArrayBuffer,
}

impl FileReader {
    fn fetch(&mut self, min_bytes: u32) -> Result<Chunk, JsValue> {
        let previous =
            self.chunk.take().filter(|chunk| chunk.start + u64::from(chunk.length) == self.position);
        let length = previous.map_or(min_bytes, |chunk| match chunk.length {
            ..USUAL_READ_BYTES => (16 * chunk.length).clamp(MIN_READ_BYTES, USUAL_READ_BYTES),
            length => (2 * length).min(MAX_READ_BYTES),
        });
        let rest = u32::try_from(self.size.saturating_sub(self.position)).unwrap_or(u32::MAX);
        let length = if rest <= length + length.max(MIN_REST_BYTES) { rest.max(length) } else { length };
        let start = self.position as f64;
        let blob = self.file.slice_with_f64_and_f64(start, start + f64::from(length))?;
        let buffer = FileReaderSync::new()?.read_as_array_buffer(&blob)?;
        let chunk = Chunk { start: self.position, length: buffer.byte_length(), buffer };
        drop(ArrayBuffer::new(GC_PRESSURE_FACTOR * chunk.length));
        Ok(chunk)
    }
}

impl Read for FileReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.position >= self.size {
            return Ok(0);
        }
        let position = self.position;
        let chunk = match self
            .chunk
            .take_if(|chunk| (chunk.start..chunk.start + u64::from(chunk.length)).contains(&position))
        {
            Some(chunk) => chunk,
            None => self.fetch(MIN_READ_BYTES).map_err(unreadable)?,
        };
        let offset = (position - chunk.start) as u32;
        let length = out.len().min((chunk.length - offset) as usize);
        Uint8Array::new_with_byte_offset_and_length(&chunk.buffer, offset, length as u32)
            .copy_to(&mut out[..length]);
        self.position += length as u64;
        self.progress.add(length as u64);
        self.chunk = Some(chunk);
        Ok(length)
    }
}

impl Seek for FileReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.size.checked_add_signed(offset),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
