//! The importers of trace-event JSON and of SageMaker's system metrics.

use std::hash::BuildHasher;

use memchr::memmem;
use model::yielding::block_on;
use protocol::file_properties::{FileKind, JobPlace, WithholdReason};
use protocol::paths::file_name;

use super::collector::{FORMAT, PHASES_FORMAT};
use super::reader::read;
use super::samples;
use super::text::JsonArguments;
use crate::importer::{Derivation, Detection, FileHead, Grouping, IdSource, Importer, Reader, Transfer};
use crate::naming::{is_in_session_folder, timeline_worker};
use crate::other_profile;
use crate::probe::{LONG_HEAD_BYTES, Probe, contains, contains_quoted, json_value};

/// An export states its version under this key, within its first bytes.
pub const EXPORT_MARK: &str = "stepscope_export";
/// These keys come before the events in the traces of known profilers.
const HEADER_KEYS: [&str; 6] =
    ["schemaVersion", "deviceProperties", "distributedInfo", "displayTimeUnit", "stackFrames", "otherData"];
const PYTORCH_CPU_CATEGORIES: [&str; 4] =
    ["\"cpu_op\"", "\"user_annotation\"", "\"Operator\"", "\"python_function\""];
/// TensorFlow, JAX and XProf write one of these when they convert an xplane.
const XPLANE_MARKS: [&str; 3] = ["highres-ticks", "/host:CPU", "/device:"];

pub static TRACE_EVENTS: Importer = Importer {
    kind: FileKind::Trace,
    read_head: read_trace_head,
    id_source: IdSource::Head,
    withhold_reason: |head| (!is_certainly_a_trace(head)).then_some(WithholdReason::Uncertain),
    transfer: Some(Transfer {
        formats: &[FORMAT, PHASES_FORMAT],
        argument_format: || Box::new(JsonArguments),
    }),
    read_chunks: Some(|chunks, options| Box::pin(read(chunks, None, options))),
    ..Importer::new(
        "trace-events",
        detect_trace,
        Reader::Capture(|stream, request| block_on(read(stream, request.worker, request.options))),
    )
};

pub static SYSTEM_SAMPLES: Importer = Importer {
    record: "sample",
    read_head: |probe| FileHead {
        host: json_value(probe.head(), "NodeId").map(String::from),
        job: Some(JobPlace::default()),
        ..FileHead::default()
    },
    withhold_reason: |head| (!contains_quoted(head, "NodeId")).then_some(WithholdReason::Table),
    transfer: Some(Transfer { formats: &[samples::FORMAT], argument_format: || Box::new(JsonArguments) }),
    ..Importer::new("system-samples", detect_samples, Reader::Capture(|stream, _| samples::read(stream)))
};

fn detect_samples(probe: &mut Probe) -> Detection {
    let head = probe.head();
    let has_keys = ["Dimension", "Value", "Timestamp"].iter().all(|key| contains_quoted(head, key));
    // A CSV file can have the same words as quoted titles.
    let is_json = head.contains(&b'{');
    (is_json && has_keys && !contains_quoted(head, "ph")).into()
}

fn detect_trace(probe: &mut Probe) -> Detection {
    match probe.json_head() {
        Some(head) if looks_like_trace(head) => Detection::Yes,
        // The events could come after the head.
        Some(head) if head.len() >= LONG_HEAD_BYTES && other_profile::identify(head).is_none() => {
            Detection::Unsure
        }
        Some(_) => Detection::No,
        None => {
            // A trace can follow other text, such as a line of a log.
            let head = probe.head();
            let is_markup = head.trim_ascii_start().starts_with(b"<");
            if !is_markup && contains_quoted(head, "traceEvents") { Detection::Unsure } else { Detection::No }
        }
    }
}

/// Whether the head of a JSON file has an event, or a trace's header that is too long to see past.
pub fn looks_like_trace(head: &[u8]) -> bool {
    let has_key = |key: &str| contains_quoted(head, key);
    has_key("traceEvents")
        || json_value(head, "ph").is_some_and(|phase| phase.len() == 1)
        || (head.len() >= LONG_HEAD_BYTES && HEADER_KEYS.into_iter().any(has_key))
}

/// This test is stricter than detection, since other data can have a key `ph` too.
fn is_certainly_a_trace(head: &[u8]) -> bool {
    let is_key = |key: &str| {
        let key = format!("\"{key}\"");
        memmem::find_iter(head, &key).any(|at| head[at + key.len()..].trim_ascii_start().starts_with(b":"))
    };
    let has_phase = json_value(head, "ph")
        .is_some_and(|phase| matches!(phase.as_bytes(), [letter] if letter.is_ascii_alphabetic()));
    ["traceEvents", "deviceProperties", "distributedInfo", "displayTimeUnit"].into_iter().any(is_key)
        || (has_phase && (is_key("ts") || is_key("pid")))
}

fn read_trace_head(probe: &mut Probe) -> FileHead {
    let (path, head) = (probe.path, probe.long_head());
    let job =
        timeline_worker(path).map(|worker| JobPlace { worker: Some(worker.into()), ..JobPlace::default() });
    // An export is a run by itself, and must not join the run that it was made from. Only in the reports of
    // an older release is it one rank of several.
    if contains(&head[..head.len().min(128)], EXPORT_MARK)
        && json_value(&head[..head.len().min(256)], "rank").is_none()
    {
        return FileHead { job, ..FileHead::default() };
    }
    let starting_at = |text: &str| memmem::find(head, text.as_bytes()).map(|at| &head[at..]);
    let distributed_info = starting_at("\"distributedInfo\"").unwrap_or_default();
    let first_op = PYTORCH_CPU_CATEGORIES.into_iter().find_map(starting_at).unwrap_or_default();
    let is_from_xplane = XPLANE_MARKS.into_iter().any(|mark| contains(head, mark));
    let is_per_host = is_from_xplane && (is_in_session_folder(path) || path.ends_with(".trace.json.gz"));
    let derivation = match file_name(path).contains(".trace.json") {
        true => Derivation::FromSameHost,
        false => Derivation::FromAnyHost,
    };
    FileHead {
        grouping: is_per_host.then_some(Grouping::ByHost),
        rank: json_value(distributed_info, "rank").and_then(|rank| rank.parse().ok()),
        world_size: json_value(distributed_info, "world_size").and_then(|size| size.parse().ok()),
        process: json_value(first_op, "pid").map(String::from),
        start_seconds: json_value(first_op, "ts")
            .and_then(|ts| ts.parse().ok())
            .map(|micros: f64| micros / 1e6),
        fingerprint: foldhash::quality::FixedState::default()
            .hash_one(&head[..head.len().min(LONG_HEAD_BYTES)]),
        derivation: is_from_xplane.then_some(derivation),
        job,
        ..FileHead::default()
    }
}
