//! Accumulates the captures of a run, and then calls each stage in order.

use model::yielding::{for_each_chunked, for_each_item_chunked};
use model::{Column, EventNumber, MaybeIndex, Picos, Role, Run, Span};
use protocol::file_properties::FileKind;
use protocol::load::Clocks;
use protocol::run_index::CaptureFile;

use super::captured_graphs::CapturedGraph;
use super::part::Part;
use super::{
    alignment, captured_graphs, checks, clocks, collectives, context, edges, engine_steps, graph_replays,
    hosts, memory, memory_categories, metrics, order, precomputed, ranks, recording, serving, steps, tracks,
    transfers,
};
use crate::capture::{
    Anchor, Arrow, Capture, Events, HostRelation, LooseEdge, MarkKind, MemoryEvent, Sampling, StepMark,
};
use crate::conventions;
use crate::limits::MAX_RUN_DURATION;

#[derive(Default)]
pub struct Assembly {
    run: Run,
    events: Events,
    causes: Column<(EventNumber, EventNumber)>,
    corrections: Column<(EventNumber, Picos)>,
    memory_events: Column<MemoryEvent>,
    memory_limits: memory::Limits,
    samples: metrics::Pool,
    parts: Vec<Part>,
    world_size: Option<u32>,
    /// It is set if the run has traces of the capture of CUDA graphs.
    graphs: Option<Vec<CapturedGraph>>,
    /// The origin of the whole run, if only a part of it is loaded.
    pub origin: Option<i128>,
    /// Whether the captures have little but their step markers.
    pub is_outline: bool,
}

impl Assembly {
    pub fn event_count(&self) -> u32 {
        self.events.start.len()
    }

    pub fn add(&mut self, mut capture: Capture, file: &CaptureFile) {
        if file.kind == FileKind::GraphCapture {
            return self.add_graphs(capture, file);
        }
        if let Some(rank) = file.rank.filter(|_| capture.has_local_ranks) {
            ranks::renumber(&mut capture, rank, &self.parts);
        }
        let first = self.event_count();
        let events = first..first + capture.events.start.len();
        let (extent, detail, is_used) = measure(&capture);
        let (has_events, labels) =
            (capture.has_events(), self.run.labels.absorb(std::mem::take(&mut capture.labels)));
        capture.precomputed.labels_mut().for_each(|label| *label = labels[label.0 as usize]);
        self.corrections.extend(capture.corrections.drain().map(|(event, change)| (first + event, change)));
        capture.memory_events.drain_each(|memory_event| {
            self.memory_events.push(MemoryEvent { event: first + memory_event.event, ..memory_event })
        });
        self.memory_limits
            .extend(capture.memory_limits.drain().map(|(event, limits)| (first + event, limits)));
        self.events.start.append(capture.events.start);
        self.events.duration.append(capture.events.duration);
        self.events.track.append(capture.events.track);
        self.events.label.append(capture.events.label);
        self.events.label.update(events.clone(), |label| *label = labels[label.0 as usize]);
        capture.causes.drain_each(|(effect, cause)| self.causes.push((first + effect, first + cause)));
        self.run.arguments.absorb(capture.arguments);
        self.run.health.absorb(capture.health, &file.path);
        self.run.flight_recorder.absorb(capture.flight_recorder);
        self.world_size = self.world_size.max(capture.world_size);
        self.run.peak_byte_rate = self.run.peak_byte_rate.or(capture.peak_byte_rate);
        for program in capture.programs {
            if self.run.program(&program.name).is_none() {
                self.run.programs.push(program);
            }
        }
        for entry in capture.environment {
            if !self.run.environment.contains(&entry) {
                self.run.environment.push(entry);
            }
        }
        self.parts.push(Part {
            file: file.clone(),
            format: capture.format,
            host_relation: capture.host_relation,
            sampling: capture.sampling,
            // A job's nodes keep the names that SageMaker gives them.
            host_name: capture.host.filter(|_| file.job.is_none()),
            rank: capture.rank,
            zero: capture.zero,
            raw_zero: capture.raw_zero,
            extent,
            detail,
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
            precomputed: capture.precomputed,
            peak_rates: capture.peak_rates,
            capacities: capture.capacities,
            loose_edges: capture.loose_edges,
            time_basis: capture.readings.clock,
            if_day_first: capture.readings.if_day_first,
            assumptions: std::mem::take(&mut capture.readings.assumptions),
            log: None,
        });
        self.samples.add(capture.readings, self.parts.len() - 1, capture.sampling == Sampling::External);
    }

    /// A capture trace is of the job's start, so only its graphs are kept.
    fn add_graphs(&mut self, capture: Capture, file: &CaptureFile) {
        let mut assembly = Assembly::default();
        assembly.add(capture, &CaptureFile { kind: FileKind::Trace, ..file.clone() });
        self.graphs
            .get_or_insert_default()
            .extend(captured_graphs::list(&assembly.finish("", Clocks::AsRecorded)));
    }

    pub fn finish(mut self, name: &str, clocks: Clocks) -> Run {
        self.run.name = name.into();
        let hosts = hosts::build(&mut self.run, &self.parts);
        // A job's files and its samples share one wall clock.
        let may_align = clocks == Clocks::Aligned && self.parts.iter().all(|part| part.file.job.is_none());
        clocks::place(&mut self.run, &mut self.parts, hosts, self.origin);
        self.samples.build(&mut self.run, &self.parts);
        let further_sources = hosts::further_sources(&self.run, &self.parts);
        let track_ids = tracks::build(&mut self.run, &mut self.parts);
        let (mut arrows, mut marks, mut capacities) = (Vec::new(), Vec::new(), Vec::new());
        let mut loose_edges = Vec::new();
        for ((part, source), ids) in self.parts.into_iter().zip(&self.run.sources).zip(track_ids) {
            let shift =
                |time: Picos| time.saturating_add(source.offset).clamp(-MAX_RUN_DURATION, MAX_RUN_DURATION);
            self.events.start.update(part.events.clone(), |start| *start = shift(*start));
            let is_its_rank = part.rank.is_some() && part.rank == self.run.hosts[source.host as usize].rank;
            for mut allocator in part.allocators {
                if allocator.has_times {
                    allocator
                        .samples
                        .update(0..allocator.samples.len(), |sample| sample.time = shift(sample.time));
                }
                allocator.host = Some(source.host).filter(|_| {
                    part.host_relation != HostRelation::Unknown || self.run.hosts.len() == 1 || is_its_rank
                });
                self.run.allocators.push(allocator);
            }
            let further = further_sources.iter().filter(|further| further.path == source.path);
            for host in further.map(|further| further.host).chain([source.host]) {
                capacities.extend(part.capacities.iter().map(|(name, bytes)| (host, name.clone(), *bytes)));
            }
            precomputed::add(&mut self.run.precomputed, part.precomputed, source.host);
            let renumber =
                |track: &mut MaybeIndex| *track = track.get().and_then(|track| ids[track as usize]).into();
            self.events.track.update(part.events.clone(), renumber);
            loose_edges.extend(part.loose_edges.iter().filter_map(|edge| {
                Some(LooseEdge {
                    event: part.events.start + edge.event,
                    track: ids[edge.track as usize]?,
                    ..*edge
                })
            }));
            let anchor = |anchor| match anchor {
                Anchor::Event(event) => Some(Anchor::Event(part.events.start + event)),
                Anchor::Around(track, time) => Some(Anchor::Around(ids[track as usize]?, shift(time))),
                Anchor::Next(track, time) => Some(Anchor::Next(ids[track as usize]?, shift(time))),
            };
            let arrow =
                |arrow: Arrow| Some(Arrow { from: anchor(arrow.from)?, to: anchor(arrow.to)?, ..arrow });
            for_each_item_chunked(&part.arrows, |in_part| arrows.extend(arrow(in_part)));
            marks.extend(part.marks.into_iter().map(|mark| {
                let event = mark.event.map(|event| part.events.start + event);
                let track = event.and_then(|event| self.events.track[event].get());
                let host = track.map_or(source.host, |track| self.run.process_of(track).host);
                (host, StepMark { span: mark.span.shifted(source.offset), event, ..mark })
            }));
        }

        let mut run = self.run;
        run.sources.extend(further_sources);
        let is_old_format =
            !run.precomputed.ops.is_empty() || marks.iter().any(|(_, mark)| mark.kind == MarkKind::Group);
        edges::pair(&mut run, &mut self.events, loose_edges);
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
        context::complete(&mut run);
        conventions::tag(&mut run);
        memory::build(&mut run, slice_of, self.memory_events, self.memory_limits);
        memory::add_capacities(&mut run, &capacities);
        memory_categories::assign(&mut run);
        steps::build(&mut run, marks, self.is_outline);
        let engine = conventions::engine(&run);
        engine_steps::add_batches(&mut run, engine.is_some());
        graph_replays::open(&mut run, self.graphs.as_deref());
        recording::find_active_time(&mut run);
        precomputed::keep_needed(&mut run);
        run.ranks = ranks::list(&run);
        run.collectives = collectives::find(&run);
        alignment::align(&mut run, may_align);
        collectives::sort(&mut run);
        run.transfers = transfers::find(&run);
        run.serving = serving::find(&run);
        ranks::check(&mut run, self.world_size);
        checks::check(&mut run);
        run.framework = conventions::framework(&run);
        run.job_facts = conventions::job_facts(&run, engine, is_old_format);
        run
    }
}

/// Returns a capture's extent, the extent of its ops and kernels, and which of its tracks have events. The
/// times of instants can be far off, so they count only if there is nothing else.
fn measure(capture: &Capture) -> (Span, Option<Span>, Vec<bool>) {
    let events = &capture.events;
    let mut is_used = vec![false; capture.tracks.len()];
    let [mut slices, mut instants, mut detail] = [capture.readings.extent(), None, None];
    let widen = |extent: &mut Option<Span>, span: Span| *extent = Some(extent.unwrap_or(span).hull(span));
    for_each_chunked(events.numbers(), |event| {
        if let Some(track) = events.track[event].get() {
            is_used[track as usize] = true;
            let role = capture.labels[events.label[event]].role;
            widen(if role == Role::Instant { &mut instants } else { &mut slices }, events.span(event));
            if matches!(role, Role::Op | Role::Kernel) {
                widen(&mut detail, events.span(event));
            }
        }
    });
    // Such an end has no slice in this file, but the slice that it ends is on this track.
    for edge in capture.loose_edges.iter().filter(|edge| !edge.is_begin) {
        is_used[edge.track as usize] = true;
        widen(&mut slices, events.span(edge.event));
    }
    for (time, _) in capture.counters.iter().flat_map(|(_, counter)| &counter.samples) {
        widen(&mut slices, Span::new(*time, *time));
    }
    let timed = capture.allocators.iter().filter(|allocator| allocator.has_times);
    let samples = timed
        .flat_map(|allocator| allocator.samples.iter())
        .map(|sample| Span::new(sample.time, sample.time));
    let extent = slices.or(instants).or_else(|| samples.reduce(Span::hull)).unwrap_or_default();
    (capture.window.and_then(|window| extent.clip(window)).unwrap_or(extent), detail, is_used)
}
