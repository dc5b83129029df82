//! Joins a run's captures: one clock, one set of tracks, then nesting, links and steps.

mod checks;
mod context;
mod infer;
mod memory;
mod order;
mod stated;
mod steps;
mod tracks;

use std::ops::Range;

use super::Unusable;
use super::capture::{Anchor, Arrow, Capture, Events, MemoryEvent, ProcessPlace, StepMark, TrackPlace};
use super::draft::MOST_EVENTS;
use crate::model::{
    Allocator, Arrange, Code, Column, Counter, DAY, EventNumber, Host, HostId, MaybeIndex, NANOSECOND, Picos,
    Role, Run, SECOND, Source, Span, Stated,
};
use crate::source::{CaptureFile, Format};

/// The longest run that `Picos` holds with room to spare.
const LONGEST_RUN: Picos = 98 * DAY;
/// A clock that reads later than the year 2001 is taken for Unix time.
const EARLIEST_UNIX_TIME: i128 = 1_000_000_000 * SECOND as i128;

#[derive(Default)]
pub struct Assembly {
    run: Run,
    events: Events,
    causes: Column<(EventNumber, EventNumber)>,
    corrections: Column<(EventNumber, Picos)>,
    memory_events: Column<MemoryEvent>,
    memory_limits: memory::Limits,
    parts: Vec<Part>,
}

/// What is left of a capture once its columns are in the assembly's. Its numbers and times are
/// still its own.
struct Part {
    file: CaptureFile,
    format: &'static str,
    stated_host: Option<String>,
    rank: Option<u32>,
    zero: i128,
    extent: Span,
    events: Range<EventNumber>,
    /// None for a track with no events.
    tracks: Vec<Option<TrackPlace>>,
    arrows: Vec<Arrow>,
    marks: Vec<StepMark>,
    counters: Vec<(ProcessPlace, Counter)>,
    has_events: bool,
    allocators: Vec<Allocator>,
    stated: Stated,
    peak_rates: Vec<(String, f64)>,
    capacities: Vec<(String, u64)>,
}

impl Assembly {
    pub fn add(&mut self, mut capture: Capture, file: &CaptureFile) -> Result<(), Unusable> {
        let first = self.events.start.len();
        let end = first.checked_add(capture.events.start.len()).filter(|end| *end < MOST_EVENTS);
        let events = first..end.ok_or(Unusable::TooLarge)?;
        let (extent, is_used) = measure(&capture);
        let (has_events, labels) = (capture.has_events(), self.run.labels.absorb(&capture.labels));
        stated::relabel(&mut capture.stated, &labels);
        self.corrections.extend(capture.corrections.drain().map(|(event, change)| (first + event, change)));
        self.memory_events
            .extend(capture.memory_events.drain().map(|own| MemoryEvent { event: first + own.event, ..own }));
        self.memory_limits
            .extend(capture.memory_limits.drain().map(|(event, limits)| (first + event, limits)));
        self.events.start.append(capture.events.start);
        self.events.duration.append(capture.events.duration);
        self.events.track.append(capture.events.track);
        self.events.label.append(capture.events.label);
        self.events.label.update(events.clone(), |label| *label = labels[label.0 as usize]);
        self.causes.extend(capture.causes.drain().map(|(effect, cause)| (first + effect, first + cause)));
        self.run.arguments.absorb(capture.arguments);
        self.run.health.absorb(capture.health, &file.path);
        for fact in capture.environment {
            if !self.run.environment.contains(&fact) {
                self.run.environment.push(fact);
            }
        }
        self.parts.push(Part {
            file: file.clone(),
            format: capture.format,
            stated_host: capture.host,
            rank: capture.rank,
            zero: capture.zero,
            extent,
            events,
            tracks: capture
                .tracks
                .into_iter()
                .zip(is_used)
                .map(|(track, used)| used.then_some(track))
                .collect(),
            arrows: capture.arrows,
            marks: capture.marks,
            counters: capture.counters,
            has_events,
            allocators: capture.allocators,
            stated: capture.stated,
            peak_rates: capture.peak_rates,
            capacities: capture.capacities,
        });
        Ok(())
    }

    pub fn finish(mut self, name: &str) -> Run {
        self.run.name = name.into();
        self.place_sources();
        let track_ids = tracks::build(&mut self.run, &mut self.parts);
        let (mut arrows, mut marks, mut capacities) = (Vec::new(), Vec::new(), Vec::new());
        for ((part, source), ids) in self.parts.into_iter().zip(&self.run.sources).zip(track_ids) {
            let shift = |time: Picos| time.saturating_add(source.offset).clamp(-LONGEST_RUN, LONGEST_RUN);
            self.events.start.update(part.events.clone(), |start| *start = shift(*start));
            for mut allocator in part.allocators {
                if allocator.has_times {
                    allocator
                        .samples
                        .update(0..allocator.samples.len(), |sample| sample.time = shift(sample.time));
                }
                allocator.host = Some(source.host)
                    .filter(|_| part.file.format != Format::Snapshot || self.run.hosts.len() == 1);
                self.run.allocators.push(allocator);
            }
            capacities.extend(part.capacities.into_iter().map(|(name, bytes)| (source.host, name, bytes)));
            stated::add(&mut self.run.stated, part.stated, source.host);
            let renumber =
                |track: &mut MaybeIndex| *track = track.get().and_then(|track| ids[track as usize]).into();
            self.events.track.update(part.events.clone(), renumber);
            let anchor = |anchor| match anchor {
                Anchor::Event(event) => Some(Anchor::Event(part.events.start + event)),
                Anchor::Around(track, time) => Some(Anchor::Around(ids[track as usize]?, shift(time))),
                Anchor::Next(track, time) => Some(Anchor::Next(ids[track as usize]?, shift(time))),
            };
            let arrow =
                |arrow: Arrow| Some(Arrow { from: anchor(arrow.from)?, to: anchor(arrow.to)?, ..arrow });
            arrows.extend(part.arrows.into_iter().filter_map(arrow));
            marks.extend(part.marks.into_iter().map(|mark| {
                let event = mark.event.map(|event| part.events.start + event);
                (source.host, StepMark { span: mark.span.shifted(source.offset), event, ..mark })
            }));
        }

        let mut run = self.run;
        let slice_of = order::sort(&mut run, self.events);
        order::nest(&mut run);
        order::link(&mut run, &slice_of, self.causes, arrows);
        let marks =
            marks.into_iter().map(|(host, mark)| (host, mark.event.and_then(|e| slice_of[e].get()), mark));
        let marks = marks.collect();
        run.slices.corrections = self
            .corrections
            .drain()
            .filter_map(|(event, change)| Some((slice_of[event].get()?, change)))
            .collect();
        memory::build(&mut run, &slice_of, self.memory_events, self.memory_limits);
        memory::add_capacities(&mut run, &capacities);
        drop(slice_of);
        steps::build(&mut run, marks);
        context::complete(&mut run);
        stated::keep_needed(&mut run);
        checks::check(&mut run);
        run
    }

    /// Gives each file its host, and its offset on a clock that starts with the first event.
    fn place_sources(&mut self) {
        let start = |part: &Part| part.zero + i128::from(part.extent.start);
        let is_unix = |part: &Part| start(part) > EARLIEST_UNIX_TIME;
        // Files with no events go by the clock of those that have some, and do not move it.
        let has_events = self.parts.iter().any(|part| part.has_events);
        let sets_clock = |part: &&Part| if has_events { part.has_events } else { part.extent.length() > 0 };
        let has_unix_time = self.parts.iter().filter(sets_clock).any(is_unix);
        let on_common_clock =
            self.parts.iter().filter(sets_clock).filter(|part| is_unix(part) == has_unix_time);
        let origin = on_common_clock.map(start).min().unwrap_or(0);
        let clocks = self.parts.iter().filter(|part| part.has_events).count();
        let unix_nanos = i64::try_from(origin / i128::from(NANOSECOND)).ok();
        self.run.origin_unix_nanos = unix_nanos.filter(|_| has_unix_time);

        let host_ids = self.name_hosts();
        for (part, host) in self.parts.iter().zip(host_ids) {
            let latest = i128::from(LONGEST_RUN - part.extent.length());
            let earliest = if sets_clock(&part) { 0 } else { -latest };
            let aligned = Some(start(part) - origin).filter(|start| (earliest..=latest).contains(start));
            let is_astray = match part.has_events {
                true => clocks > 1 && (aligned.is_none() || !is_unix(part)),
                false => aligned.is_none() && part.extent.length() > 0,
            };
            if is_astray {
                self.run.health.count(Code::UnalignedClock, || part.file.path.clone());
            }
            let offset = aligned.unwrap_or(0) as Picos - part.extent.start;
            let extent = if sets_clock(&part) { part.extent.shifted(offset) } else { Span::default() };
            self.run.extent = self.run.extent.hull(extent);
            self.run.sources.push(Source {
                path: part.file.path.clone(),
                format: part.format,
                host,
                events: part.events.len() as u32,
                offset,
                extent,
            });
        }
    }

    /// A host is a rank, or else the worker in a file's name. Returns each part's.
    fn name_hosts(&mut self) -> Vec<HostId> {
        fn key(part: &Part) -> (Option<u32>, &str) {
            (part.rank, if part.rank.is_some() { "" } else { &part.file.host })
        }
        // A snapshot does not say whose it is, and adds no host to a run that has one.
        let is_alone = self.parts.iter().all(|part| part.file.format == Format::Snapshot);
        let mut hosts: Vec<&Part> =
            self.parts.iter().filter(|part| is_alone || part.file.format != Format::Snapshot).collect();
        hosts.arrange_by(|a, b| key(a).cmp(&key(b)));
        hosts.dedup_by(|a, b| key(a) == key(b));
        let is_unique =
            |name: &&String| hosts.iter().filter(|part| part.stated_host.as_ref() == Some(name)).count() == 1;
        let host = |part: &&Part| {
            let name = match (part.rank, part.stated_host.as_ref().filter(is_unique)) {
                (Some(rank), _) => format!("rank {rank}"),
                (None, None) if part.file.host.is_empty() => "localhost".into(),
                (None, stated) => stated.unwrap_or(&part.file.host).clone(),
            };
            Host { name, rank: part.rank }
        };
        self.run.hosts = hosts.iter().map(host).collect();
        self.parts
            .iter()
            .map(|part| hosts.binary_search_by(|host| key(host).cmp(&key(part))).unwrap_or(0) as HostId)
            .collect()
    }
}

/// A capture's extent, and which of its tracks have events. Instants can have wild times, so they
/// count only where there is nothing else.
fn measure(capture: &Capture) -> (Span, Vec<bool>) {
    let events = &capture.events;
    let mut is_used = vec![false; capture.tracks.len()];
    let [mut slices, mut instants]: [Option<Span>; 2] = [None; 2];
    let widen = |extent: &mut Option<Span>, span: Span| *extent = Some(extent.unwrap_or(span).hull(span));
    for event in events.numbers() {
        if let Some(track) = events.track[event].get() {
            is_used[track as usize] = true;
            let is_instant = capture.labels[events.label[event]].role == Role::Instant;
            widen(if is_instant { &mut instants } else { &mut slices }, events.span(event));
        }
    }
    for (time, _) in capture.counters.iter().flat_map(|(_, counter)| &counter.samples) {
        widen(&mut slices, Span::new(*time, *time));
    }
    let timed = capture.allocators.iter().filter(|allocator| allocator.has_times);
    let samples = timed
        .flat_map(|allocator| allocator.samples.iter())
        .map(|sample| Span::new(sample.time, sample.time));
    (slices.or(instants).or_else(|| samples.reduce(Span::hull)).unwrap_or_default(), is_used)
}
