//! Adds each trace event to the builder, according to its phase (`ph`).

use model::{ArgumentBlocks, Code, EventNumber, LabelId, LinkKind, MICROSECOND, Map, MaybeIndex, Picos};

use super::event::Event;
use super::flows::{self, Binding, FlowPhase, FlowPoint, FlowTemplate};
use super::header::Header;
use super::number::parse_micros;
use super::pairs::{self, Edge};
use super::scan::Value;
use super::text::{self, JsonArguments};
use crate::builder::{LabelNames, TraceBuilder, WordKey};
use crate::capture::Capture;
use crate::conventions::{ASYNC_LABEL, merged_ranks};
use crate::raw::{ArgKey, KnownArgs, RawTimestamp, TrackDescriptor, hash_ids};
use crate::read_options::EventSelection;
use crate::text::abbreviate;

pub const FORMAT: &str = "trace events";
pub const PHASES_FORMAT: &str = "timeline of phases";

type Location<'a> = &'a dyn Fn() -> String;
/// A slice's track, start, duration and raw label.
pub type Slice = (u32, RawTimestamp, Picos, LabelId);

#[derive(Default)]
pub struct Collector {
    pub builder: TraceBuilder,
    pub header: Header,
    pub arguments: ArgumentBlocks,
    processes: Map<Box<[u8]>, u32>,
    tracks: Map<WordKey, u32>,
    track_key: WordKey,
    edges: Vec<Edge>,
    /// Whether each open begin was selected, by the key of its edge. It is unused if all events are selected.
    open_begins: Map<u64, Vec<bool>>,
    flow_points: Vec<FlowPoint>,
    pub latest_correlation: Option<i64>,
    /// The Unix time of the file's time 0, which SageMaker's and Horovod's timelines give.
    start_unix_picos: Option<i128>,
}

impl Collector {
    pub fn add(&mut self, event: &mut Event, location: Location) {
        match event.phase {
            b'M' => return self.metadata(event),
            0 if event.ts == Value::Null => return,
            0 => return self.builder.capture.health.count(Code::DamagedEvent, location),
            b's' | b't' | b'f' if self.repeats_correlation(event) => return,
            b'X' | b'B' | b'E' | b'i' | b'I' | b'R' | b'P' | b'C' => {}
            b'b' | b'n' | b'e' | b'S' | b'T' | b'p' | b'F' | b's' | b't' | b'f' => {}
            _ => return self.builder.capture.health.count(Code::NotDrawn, location),
        }
        let Some(time) = parse_micros(event.ts.bytes()) else {
            return self.builder.capture.health.count(Code::BadTimestamp, location);
        };
        match event.phase {
            b'C' => self.counter(event, time),
            b's' | b't' | b'f' => self.flow(event, time),
            b'b' | b'n' | b'e' | b'S' | b'T' | b'p' | b'F' => self.add_async(event, time),
            _ if self.builder.worker.is_some() => self.add_to_phase(event, time, location),
            _ => self.add_to_thread(event, time, location),
        }
    }

    /// In a SageMaker or Horovod timeline, the thread is an argument, and the phase serves as the category.
    #[cold]
    fn add_to_phase(&mut self, event: &mut Event, time: RawTimestamp, location: Location) {
        let arguments = event.args.members();
        let get = |key: &[u8]| arguments.iter().find(|(name, _)| *name == key).map(|(_, value)| *value);
        let process = self.process(event.pid);
        let phase = self.builder.processes[process as usize].name.clone();

        let thread = get(b"worker_id").or(get(b"thread_id")).or(get(b"tid")).unwrap_or(event.tid);
        let mut event = std::mem::take(event);
        (event.category, event.tid) = (Value::Verbatim(phase.as_bytes()), thread);
        if get(b"worker_id").or(get(b"bytes_fetched")).is_some() {
            event.known_args.set_text(ArgKey::InputStage, b"");
        }
        self.add_to_thread(&mut event, time, location);
    }

    fn add_to_thread(&mut self, event: &mut Event, time: RawTimestamp, location: Location) {
        let track = self.track(event.pid, event.tid, false);
        let duration = match event.phase {
            b'X' => parse_micros(event.dur.bytes()).and_then(RawTimestamp::as_duration),
            _ => Some(0),
        };
        if duration.is_none() {
            self.builder.capture.health.count(Code::BadDuration, location);
        }
        let duration = duration.unwrap_or(0);
        let Some(number) = self.push(event, track.into(), track, time, duration) else { return };
        self.note_phase(event.phase, number, track, (time, duration), event.has_arguments());
        if !matches!(event.bind_id, Value::Null) {
            let (key, binding) = (hash_ids(event.bind_id.bytes()), Binding::Event(number));
            let part = match (event.flows_in, event.flows_out) {
                (true, true) => FlowPhase::Step,
                (true, false) => FlowPhase::End,
                (false, _) => FlowPhase::Start,
            };
            self.flow_points.push(FlowPoint { key, time, part, binding, kind: LinkKind::Flow });
        }
    }

    /// Notes an event on a thread that is one half of a pair, or whose times are both 0.
    #[inline(always)]
    pub fn note_phase(
        &mut self,
        phase: u8,
        event: EventNumber,
        track: u32,
        times: (RawTimestamp, Picos),
        has_arguments: bool,
    ) {
        match phase {
            b'X' if times == (RawTimestamp::default(), 0) => self.builder.note_zero_timestamp(event),
            b'B' | b'E' => {
                self.edges.push(Edge { key: track.into(), event, is_begin: phase == b'B', has_arguments })
            }
            _ => {}
        }
    }

    fn add_async(&mut self, event: &mut Event, time: RawTimestamp) {
        let group = if event.category.bytes().is_empty() { event.name } else { event.category };
        let track = self.track(event.pid, group, true);
        // The legacy async phases do not nest, and are also matched by name.
        let name = event.phase.is_ascii_uppercase().then(|| event.name.bytes());
        let key = hash_ids((event.category.bytes(), name, scoped_id(event)));
        if let (Some(number), Some(is_begin)) = (self.push(event, key, track, time, 0), begins(event.phase)) {
            self.edges.push(Edge { key, event: number, is_begin, has_arguments: event.has_arguments() });
        }
    }

    /// `key` pairs the event if it is a begin or an end. Returns `None` if the event is not selected.
    fn push(
        &mut self,
        event: &mut Event,
        key: u64,
        track: u32,
        time: RawTimestamp,
        duration: Picos,
    ) -> Option<EventNumber> {
        if event.category.bytes() != b"Op" && !event.known_args.has(ArgKey::HloOp) {
            event.known_args.clear(ArgKey::NodeName);
        }
        // Only convolutions and attention need their constants. Those of other ops change between calls, and
        // would each make a label.
        if event.known_args.has(ArgKey::Constants)
            && !event.name.bytes().windows(4).any(|part| part == b"conv" || part == b"_dot")
        {
            event.known_args.clear(ArgKey::Constants);
        }
        let raw_label = self.raw_label(event);
        if !self.selects(event.phase, key, (track, time, duration, raw_label), &event.known_args) {
            return None;
        }
        let number = self.builder.push(MaybeIndex::some(track), time, duration, raw_label);
        self.builder.observe(number, &event.known_args);
        self.arguments.push(event.args.bytes());
        Some(number)
    }

    pub fn raw_label(&mut self, &Event { phase, name, category, ref known_args, .. }: &Event) -> LabelId {
        let is_instant = phase != b'X' && begins(phase).is_none();
        let form = [u8::from(is_instant), u8::from(matches!(name, Value::Verbatim(_)))];
        self.builder.intern_label(&[&form, name.bytes(), category.bytes()], known_args, || LabelNames {
            name: name.text(),
            display_name: String::new(),
            category: category.text(),
            shared: Vec::new(),
            is_instant,
            decode: text::decode,
        })
    }

    #[inline(always)]
    pub fn selects(&mut self, phase: u8, key: u64, slice: Slice, known_args: &KnownArgs) -> bool {
        self.latest_correlation = known_args.number(ArgKey::Correlation);
        matches!(self.builder.options.selection, EventSelection::All) || self.filter(phase, key, slice)
    }

    /// An end is selected if its begin was.
    #[inline(never)]
    fn filter(&mut self, phase: u8, key: u64, (track, time, duration, raw_label): Slice) -> bool {
        let is_selected = self.builder.selects(track, time, duration, raw_label);
        let Some(is_begin) = begins(phase) else { return is_selected };
        let open = self.open_begins.entry(key).or_default();
        open.push(is_selected);
        if is_begin {
            return is_selected;
        }
        let was_selected = open.drain(open.len().saturating_sub(2)..).next();
        if open.is_empty() {
            self.open_begins.remove(&key);
        }
        was_selected == Some(true)
    }

    /// PyTorch follows each launch and kernel with a flow event that only repeats their `correlation`.
    fn repeats_correlation(&self, event: &Event) -> bool {
        flows::kind_of(event.category.bytes(), event.name.bytes()) == LinkKind::Cause
            && self.latest_correlation.is_some()
            && parse_micros(event.id.bytes()).map(|id| id.micros) == self.latest_correlation
    }

    fn flow(&mut self, event: &Event, time: RawTimestamp) {
        let track = self.track(event.pid, event.tid, false);
        self.flow_point(FlowTemplate::of(event).at(track, flows::id_of(scoped_id(event)), time));
    }

    pub fn flow_point(&mut self, point: FlowPoint) {
        self.flow_points.extend(self.builder.options.selection.includes(point.time).then_some(point));
    }

    fn counter(&mut self, event: &Event, time: RawTimestamp) {
        let process = self.process(event.pid);
        for (key, value) in event.args.members() {
            let Some(value) = value.parse().filter(|value: &f64| value.is_finite()) else {
                let code = if value == Value::Null { Code::MissingReadings } else { Code::UnreadableValue };
                self.builder
                    .capture
                    .health
                    .count(code, || format!("the counter {}", abbreviate(&event.name.text())));
                continue;
            };
            let mut parts = vec![event.name.text(), event.id.text(), text::decode(key)];
            parts.retain(|part| !part.is_empty());
            parts.dedup();
            self.builder.add_sample(process, parts.join(" "), time, value);
        }
    }

    fn metadata(&mut self, event: &Event) {
        let start = event.args.get("start_time_since_epoch_in_micros").parse::<i64>();
        self.start_unix_picos =
            start.map(|micros| i128::from(micros) * i128::from(MICROSECOND)).or(self.start_unix_picos);
        // Only SageMaker's and Horovod's timelines begin with a start time. Horovod's file names have no
        // worker.
        if start.is_some() && self.builder.capture.events.start.is_empty() {
            self.builder.worker.get_or_insert_default();
        }
        let name = event.name.bytes();
        let (descriptor, field) = if let Some(field) = name.strip_prefix(b"process_") {
            let process = self.process(event.pid);
            (&mut self.builder.processes[process as usize], field)
        } else if let Some(field) = name.strip_prefix(b"thread_") {
            let track = self.track(event.pid, event.tid, false);
            (&mut self.builder.tracks[track as usize].1, field)
        } else {
            return;
        };
        match field {
            b"name" if start.is_none() => descriptor.name = event.args.get("name").text(),
            b"labels" if name.starts_with(b"process_") => descriptor.label = event.args.get("labels").text(),
            b"sort_index" => descriptor.order = event.args.get("sort_index").parse(),
            _ => {}
        }
    }

    fn process(&mut self, pid: Value) -> u32 {
        *self.processes.entry(pid.bytes().into()).or_insert_with(|| self.builder.add_process(pid.text(), ""))
    }

    /// Ids are compared as text, so `5` and `"5"` are one thread.
    fn track(&mut self, pid: Value, tid: Value, is_async: bool) -> u32 {
        self.set_track_key(pid, tid, is_async);
        self.tracks.get(&self.track_key).copied().unwrap_or_else(|| self.add_track(pid, tid, is_async))
    }

    pub fn known_track(&mut self, pid: Value, tid: Value) -> Option<u32> {
        self.set_track_key(pid, tid, false);
        self.tracks.get(&self.track_key).copied()
    }

    #[inline]
    fn set_track_key(&mut self, pid: Value, tid: Value, is_async: bool) {
        self.track_key.clear();
        self.track_key.add_word(is_async.into());
        self.track_key.add(pid.bytes());
        self.track_key.add(tid.bytes());
    }

    #[cold]
    fn add_track(&mut self, pid: Value, tid: Value, is_async: bool) -> u32 {
        let mut descriptor = TrackDescriptor { id: tid.text(), ..TrackDescriptor::default() };
        if is_async {
            (descriptor.name, descriptor.label) = (format!("{} (async)", descriptor.id), ASYNC_LABEL.into());
        }
        let (process, track) = (self.process(pid), self.builder.tracks.len() as u32);
        self.builder.tracks.push((process, descriptor));
        self.tracks.insert(self.track_key.clone(), track);
        track
    }

    #[inline(never)]
    pub fn finish(mut self) -> Capture {
        let mut builder = self.builder;
        builder.capture.format = if builder.worker.is_some() { PHASES_FORMAT } else { FORMAT };
        builder.capture.arguments.append(self.arguments, Box::new(JsonArguments));
        let with_tracks: foldhash::HashSet<String> = builder
            .tracks
            .iter()
            .map(|(process, _)| builder.processes[*process as usize].id.clone())
            .collect();
        self.header.describe(&mut builder, |device| with_tracks.contains(device));

        let base = self.header.base().or(self.start_unix_picos).unwrap_or(0);
        let clock = builder.rebase(base);
        pairs::match_edges(&mut builder, self.edges);
        let ranks = merged_ranks(&builder.processes);
        if !ranks.is_empty() {
            flows::separate_ranks(&mut self.flow_points, |track| {
                ranks[builder.tracks[track as usize].0 as usize]
            });
        }
        builder.capture.arrows = flows::arrows(self.flow_points, clock);
        builder.finish()
    }
}

/// Tells whether the phase is a begin or an end. Returns `None` if it is neither.
#[inline]
fn begins(phase: u8) -> Option<bool> {
    match phase {
        b'B' | b'b' | b'S' => Some(true),
        b'E' | b'e' | b'F' => Some(false),
        _ => None,
    }
}

/// An id is global unless `id2` says that it is local to its process.
fn scoped_id<'a>(event: &Event<'a>) -> (&'a [u8], &'a [u8]) {
    match event.id2.members().first() {
        Some(&(b"local", id)) => (event.pid.bytes(), id.bytes()),
        Some((_, id)) => (&[], id.bytes()),
        None => (&[], event.id.bytes()),
    }
}
