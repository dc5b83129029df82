//! A file that is parsed on another thread or web worker, and the result that comes back.

use model::{ArgumentBlocks, EventNumber};
use protocol::run_index::CaptureFile;
use source::Input;

use super::read_file::read_capture;
use crate::capture::Capture;
use crate::error::ImportError;
use crate::read_options::ReadOptions;
use crate::registry;

/// The file must not be in an archive, since results are matched to files by their input.
pub struct ParseJob {
    pub(super) file: CaptureFile,
    pub(super) options: ReadOptions,
}

pub struct ParseResult {
    pub(super) input: u32,
    importer: String,
    pub(super) outcome: Outcome,
}

pub(super) enum Outcome {
    Parsed(Box<Capture>),
    TooManyEvents,
    /// The loader reads the file again itself, and reports the error that it gets.
    Failed,
}

/// A result's input, its importer's name and, if parsing succeeded, its capture and the name of its format.
type SerializedResult = (u32, String, Option<(Box<Capture>, String, SerializedArguments)>);
type SerializedArguments = (Vec<ArgumentBlocks>, Vec<(EventNumber, EventNumber)>);

impl ParseJob {
    /// Makes a job that keeps all of the file's events.
    pub fn new(file: CaptureFile) -> ParseJob {
        ParseJob { file, options: ReadOptions::default() }
    }

    pub fn run(&self, inputs: &[Input]) -> ParseResult {
        let mut result = self.result(Outcome::Failed);
        source::read_files(inputs, std::slice::from_ref(&self.file), |file, mut stream| {
            result.outcome = read_capture(file, &mut stream, self.options).into();
        });
        result
    }

    pub(super) fn result(&self, outcome: Outcome) -> ParseResult {
        ParseResult { input: self.file.input(), importer: self.file.importer.clone(), outcome }
    }
}

impl From<Result<Capture, ImportError>> for Outcome {
    fn from(result: Result<Capture, ImportError>) -> Outcome {
        match result {
            Ok(capture) => Outcome::Parsed(Box::new(capture)),
            Err(ImportError::TooManyEvents) => Outcome::TooManyEvents,
            Err(_) => Outcome::Failed,
        }
    }
}

impl ParseResult {
    /// Serializes the result, for web workers, which share no memory. Anything but a capture whose importer
    /// has a `Transfer` arrives as a failure, so that the loader reads the file itself.
    pub fn into_bytes(self) -> Vec<u8> {
        let capture = match self.outcome {
            Outcome::Parsed(mut capture) => {
                let arguments = std::mem::take(&mut capture.arguments).into_parts();
                let format = capture.format.into();
                Some((capture, format, arguments))
            }
            Outcome::TooManyEvents | Outcome::Failed => None,
        };
        let serialized: SerializedResult = (self.input, self.importer, capture);
        postcard::to_allocvec(&serialized).unwrap_or_default()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<ParseResult> {
        let (input, importer, capture): SerializedResult = postcard::from_bytes(bytes).ok()?;
        let transfer = registry::by_name(&importer).and_then(|importer| importer.transfer.as_ref());
        let outcome = match capture.zip(transfer) {
            Some(((mut capture, format, (segments, pairs)), transfer)) => {
                capture.format = transfer.formats.iter().find(|known| **known == format)?;
                for blocks in segments {
                    capture.arguments.append(blocks, (transfer.argument_format)());
                }
                pairs.into_iter().for_each(|(begin, end)| capture.arguments.join(begin, end));
                Outcome::Parsed(capture)
            }
            None => Outcome::Failed,
        };
        Some(ParseResult { input, importer, outcome })
    }
}
