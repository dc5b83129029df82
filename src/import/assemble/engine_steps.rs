//! Finds the batch of each step of an inference engine, or of a loop that generates tokens.

use model::yielding::for_each_chunked;
use model::{
    EngineBatch, EnginePhase, HostId, LabelId, Map, Picos, Purpose, Role, Run, SliceId, Span, StepKind, Tag,
    TrackId,
};

use crate::conventions::{engines, read_shapes};

/// Returns the engine's calls that launch a step's work, with the first of them, for a capture with no markers.
pub fn frames(run: &Run, tracks: &[TrackId]) -> Option<(SliceId, Vec<Span>)> {
    let frames = run.labels.select(&|label| {
        run.labels[label].role == Role::Python && engines::is_step_frame(run.labels.name(label))
    });
    if frames.is_empty() || crate::conventions::engine(run).is_none() {
        return None;
    }
    let on_track = |&track: &TrackId| {
        let (slices, mut calls) = (&run.track(track).slices, Vec::<SliceId>::new());
        for_each_chunked(slices.clone(), |slice| {
            if frames.has(run.slices.label[slice])
                && calls.last().is_none_or(|&outer| run.slices.span(outer).end <= run.slices.start[slice])
                && run.slices.within(slice, slices).any(|inner| run.role(inner) == Role::Launch)
            {
                calls.push(slice);
            }
        });
        calls
    };
    let calls = tracks.iter().map(on_track).max_by_key(Vec::len)?;
    Some((*calls.first()?, calls.iter().map(|&call| run.slices.span(call)).collect()))
}

/// The shape of the ids that an embedding looks up: the tokens, or the requests and the tokens of each.
type IdsShape = (u32, Option<u32>);

/// What a label says about the batch of the step that it is in.
#[derive(Clone, Copy)]
enum Clue {
    Marker(EngineBatch),
    Phase(EnginePhase),
    Blocks(u32),
    Ids(IdsShape),
    GraphLaunch,
    Generate,
}

#[derive(Default)]
struct Evidence {
    marker: Option<EngineBatch>,
    phase: Option<EnginePhase>,
    /// The grids of kernels that have a block for each token, outside of graphs and in them.
    eager_blocks: Option<u32>,
    replayed_blocks: Option<u32>,
    ids: Option<IdsShape>,
    graph_launches: u32,
}

fn clue(run: &Run, label: LabelId) -> Option<Clue> {
    let (name, attributes) = (run.labels.name(label), run.labels.attributes(label));
    match (run.labels[label].role, run.tags(label).tag) {
        (Role::Step, _) if attributes.op_metrics.purpose == Some(Purpose::EngineStep) => {
            engines::marker_batch(name).filter(|batch| batch.requests != Some(0)).map(Clue::Marker)
        }
        (Role::Python, _) if engines::is_generate_frame(name) => Some(Clue::Generate),
        (Role::Python, _) => engines::phase_of_frame(name).map(Clue::Phase),
        (Role::Kernel, _) if engines::has_block_per_token(name) => {
            run.labels[attributes.grid].split(',').next()?.parse().ok().map(Clue::Blocks)
        }
        (_, Some(Tag::GraphLaunch)) => Some(Clue::GraphLaunch),
        (Role::Op, Some(Tag::Embedding)) => shape_of_ids(run, label).map(Clue::Ids),
        _ => None,
    }
}

pub fn shape_of_ids(run: &Run, embedding: LabelId) -> Option<IdsShape> {
    let size = |size: u64| u32::try_from(size).ok();
    match read_shapes(&run.labels[run.labels.attributes(embedding).shapes]).get(1)?[..] {
        [tokens] => Some((size(tokens)?, None)),
        [requests, length] => Some((size(requests)?, Some(size(length)?))),
        _ => None,
    }
}

#[inline(never)]
pub fn add_batches(run: &mut Run, is_served: bool) {
    let trains = |label| {
        run.labels.attributes(label).op_metrics.is_backward || run.labels[label].role == Role::Optimizer
    };
    if run.steps.is_empty() || (!is_served && run.labels.ids().any(trains) && !has_markers(run)) {
        return;
    }
    let clues: Vec<Option<Clue>> = run.labels.ids().map(|label| clue(run, label)).collect();
    let (mut found, mut generations) = (Map::<(HostId, u32), Evidence>::default(), Vec::new());
    for track in run.tracks.iter().take_while(|_| clues.iter().any(Option::is_some)) {
        let host = run.processes[track.process as usize].host;
        for_each_chunked(track.slices.clone(), |slice| {
            match (clues[run.slices.label[slice].0 as usize], run.slices.step[slice].get()) {
                (Some(Clue::Generate), _) => generations.push((host, run.slices.span(slice))),
                (Some(clue), Some(step)) => found.entry((host, step)).or_default().add(run, slice, clue),
                _ => {}
            }
        });
    }
    // Without stacks, generation shows as passes of one token for each request.
    let decodes = found.values().filter(|evidence| matches!(evidence.ids, Some((_, Some(1))))).count();
    let has_prompt = found.values().any(|evidence| matches!(evidence.ids, Some((_, Some(2..)))));
    let generates = has_prompt && 2 * decodes > found.len();

    let mut latest_generation = Map::<HostId, Picos>::default();
    for (index, step) in (0..).zip(&mut run.steps) {
        for span in &mut step.spans {
            let evidence = found.remove(&(span.host, index)).unwrap_or_default();
            let is_around = |(host, call): &&(HostId, Span)| {
                *host == span.host && call.contains(Span::new(span.marked.start, span.marked.start))
            };
            let call = generations.iter().find(is_around).map(|(_, call)| call.start);
            let is_first = call.map(|call| latest_generation.insert(span.host, call) != Some(call));
            span.batch = match evidence.marker {
                _ if is_served || evidence.marker.is_some() => Some(evidence.of_engine()),
                _ => (generates || is_first.is_some()).then(|| evidence.of_generation(is_first)),
            };
            if span
                .batch
                .is_some_and(|batch| matches!(batch.phase, Some(EnginePhase::Prefill | EnginePhase::Mixed)))
            {
                span.kind = StepKind::Prefill;
            }
        }
    }
}

fn has_markers(run: &Run) -> bool {
    run.labels.ids().any(|label| run.labels.attributes(label).op_metrics.purpose == Some(Purpose::EngineStep))
}

impl Evidence {
    fn add(&mut self, run: &Run, slice: SliceId, clue: Clue) {
        let is_replayed = || {
            run.slices.cause[slice]
                .get()
                .is_some_and(|launch| run.tags_of(launch).tag == Some(Tag::GraphLaunch))
        };
        match clue {
            // One step can have two markers, of which one may lack a count.
            Clue::Marker(batch) => {
                let marker = self.marker.get_or_insert(batch);
                marker.tokens = marker.tokens.or(batch.tokens);
            }
            Clue::Phase(phase) => _ = self.phase.get_or_insert(phase),
            Clue::Blocks(blocks) if is_replayed() => _ = self.replayed_blocks.get_or_insert(blocks),
            Clue::Blocks(blocks) => _ = self.eager_blocks.get_or_insert(blocks),
            Clue::Ids(shape) => _ = self.ids.get_or_insert(shape),
            Clue::GraphLaunch => self.graph_launches += 1,
            Clue::Generate => {}
        }
    }

    fn of_engine(&self) -> EngineBatch {
        // Engines capture a graph of the whole model only for decoding.
        let phase = self.phase.or((self.graph_launches == 1).then_some(EnginePhase::Decode));
        let mut batch =
            self.marker.unwrap_or(EngineBatch { phase, is_inferred: true, ..EngineBatch::default() });
        let counted =
            self.eager_blocks.or(self.ids.and_then(|(tokens, length)| length.is_none().then_some(tokens)));
        if batch.is_inferred && batch.phase == Some(EnginePhase::Decode) && self.graph_launches != 1 {
            // More tokens than requests are the later chunk of a prompt.
            match (batch.requests, counted) {
                (Some(1), Some(2..)) => batch.phase = Some(EnginePhase::Prefill),
                (Some(requests), Some(tokens)) if tokens > requests => batch.phase = Some(EnginePhase::Mixed),
                _ => {}
            }
        }
        let is_decode = batch.phase == Some(EnginePhase::Decode);
        // A graph that is far larger than the batch verifies several speculated tokens of each request.
        let one_each = batch.requests.filter(|requests| {
            is_decode && self.replayed_blocks.is_none_or(|blocks| is_padded(*requests, blocks))
        });
        batch.tokens = batch.tokens.or(counted).or(one_each);
        batch.padded_tokens =
            self.replayed_blocks.filter(|blocks| batch.tokens.is_none_or(|tokens| tokens <= *blocks));
        batch
    }

    /// `is_first` says whether the step is the first of a call of `generate`, if there are stacks.
    fn of_generation(&self, is_first: Option<bool>) -> EngineBatch {
        let shape = self.ids.and_then(|(requests, length)| Some((requests, length?)));
        let is_prefill = shape.map(|(_, length)| length > 1).or(is_first);
        EngineBatch {
            phase: is_prefill
                .map(|is_prefill| if is_prefill { EnginePhase::Prefill } else { EnginePhase::Decode }),
            is_inferred: true,
            requests: shape.map(|(requests, _)| requests),
            tokens: shape.and_then(|(requests, length)| requests.checked_mul(length)),
            padded_tokens: None,
        }
    }
}

/// Tells whether an engine would pad a batch to a graph of this size. Its sizes are at most a factor of two apart.
pub fn is_padded(tokens: u32, size: u32) -> bool {
    tokens <= size && size / 2 < tokens
}
