//! Turns a run's files into a `Run`.
//!
//! A reader (`json`, `xplane`) decodes one file into a `Draft`. The draft applies its writer's
//! `conventions` and becomes a `Capture`, with roles and links. `assemble` joins the captures.

mod assemble;
mod capture;
mod conventions;
mod draft;
mod json;
mod xplane;

use crate::model::{Code, Health, Run, units};
use crate::source::{self, Fault, Format, Input, PassedOver, RunFiles, Stream};
use assemble::Assembly;
use capture::Capture;

/// Why one file gave nothing. Each completes a sentence that starts with the file's name.
#[derive(Debug, thiserror::Error)]
enum Unusable {
    #[error(
        "is cut short before its first whole {0}. Copy the file again, or record again with enough disk space."
    )]
    CutShort(&'static str),
    #[error("holds no trace events. Check that the profiler was on while the job did some work. {0}")]
    NoEvents(String),
    #[error("holds more than {} events. Record fewer steps.", units::count(draft::MOST_EVENTS))]
    TooLarge,
}

/// Reads one run. It fails only if no file is usable, with a line for each.
pub fn load(inputs: &[Input], run: &RunFiles, passed_over: &[PassedOver]) -> Result<Run, String> {
    let mut assembly = Assembly::default();
    let mut failures = Vec::new();
    let unreached = source::read_files(inputs, &run.files, |file, mut stream| {
        let result = read(file.format, &mut stream).and_then(|capture| assembly.add(capture, file));
        failures.extend(result.err().map(|why| format!("{} {why}", file.path).trim_end().to_owned()));
    });
    for (file, cause) in unreached {
        failures.push(format!("{} could not be read: {cause}. Choose it again.", file.path));
    }
    if failures.len() == run.files.len() {
        return Err(failures.join("\n"));
    }
    let mut run = assembly.finish(&run.name);
    note_unread(&mut run.health, failures, passed_over);
    Ok(run)
}

fn read(format: Format, stream: &mut Stream) -> Result<Capture, Unusable> {
    let (mut capture, part) = match format {
        Format::TraceEvents => (json::read(stream)?, "event"),
        Format::XPlane => (xplane::read(stream)?, "plane"),
    };
    let has = |health: &Health, code| health.notes().iter().any(|note| note.code == code);
    match stream.fault() {
        Some(Fault::Cut) if !has(&capture.health, Code::Truncated) => {
            capture.health.note(Code::Truncated, 1, "Its compressed stream ends early.".into());
        }
        Some(Fault::Damaged(cause)) => {
            capture.health.note(Code::DamagedCompression, 1, format!("Cause: {cause}."))
        }
        _ => {}
    }
    if !capture.is_empty() {
        Ok(capture)
    } else if has(&capture.health, Code::Truncated) {
        Err(Unusable::CutShort(part))
    } else {
        let reasons: Vec<String> = capture.health.notes().iter().map(|note| note.message()).collect();
        Err(Unusable::NoEvents(reasons.join(" ")))
    }
}

fn note_unread(health: &mut Health, failures: Vec<String>, passed_over: &[PassedOver]) {
    let (problems, others): (Vec<_>, Vec<_>) = passed_over.iter().partition(|file| file.is_problem);
    for failure in failures.into_iter().chain(problems.into_iter().map(PassedOver::explain)) {
        health.note(Code::UnusableFile, 1, failure);
    }
    if !others.is_empty() {
        const MOST_NAMED: usize = 10;
        let names: Vec<&str> =
            others.iter().take(MOST_NAMED).map(|file| source::file_name(&file.path)).collect();
        let rest = if others.len() > MOST_NAMED { " and others" } else { "" };
        health.note(Code::PassedOver, others.len() as u64, format!("They are {}{rest}.", names.join(", ")));
    }
}
