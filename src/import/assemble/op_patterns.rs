//! Finds a loop in the sequence of a thread's ops, where no call or annotation shows it.

use model::{OrderedMap, Picos, Role, Run, SliceId, Span, Tag, TrackId};

use super::engine_steps::shape_of_ids;

/// Two repeats at the end of a longer sequence can be chance.
const MIN_REPEATS: usize = 3;

/// Returns the first op of an iteration, and the span of each iteration's ops.
pub fn find(run: &Run, tracks: &[TrackId]) -> impl Iterator<Item = (SliceId, Vec<Span>)> {
    let threads = tracks.iter().copied().filter(|&track| !run.process_of(track).is_device);
    let busiest = threads.max_by_key(|&track| outermost_ops(run, track).count());
    let ops: Vec<SliceId> = busiest.into_iter().flat_map(|track| outermost_ops(run, track)).collect();
    // What repeats within one call of a model is its blocks, and within one call of an optimizer its parameters.
    let is_loop = move |(first, spans): &(SliceId, Vec<Span>)| {
        let spans_two = |outer: SliceId| {
            matches!(run.role(outer), Role::Layer | Role::Optimizer)
                && run.slices.span(outer).end > spans[1].start
        };
        spans.len() > 1 && !run.slices.ancestors(*first).any(spans_two)
    };
    let passes = same_passes(run, &ops);
    // Whole calls of `generate` repeat too, but a step is a token.
    let tail = same_tail(run, &ops).filter(|_| passes.is_none() || !mostly_decodes(run, &ops));
    tail.into_iter().chain(passes).filter(is_loop)
}

/// Tells whether most embeddings look up one token for each request.
fn mostly_decodes(run: &Run, ops: &[SliceId]) -> bool {
    let embeddings = || ops.iter().filter(|&&op| run.tags_of(op).tag == Some(Tag::Embedding));
    let decodes = |&&op: &&SliceId| matches!(shape_of_ids(run, run.slices.label[op]), Some((_, Some(1))));
    2 * embeddings().filter(decodes).count() > embeddings().count()
}

fn outermost_ops(run: &Run, track: TrackId) -> impl Iterator<Item = SliceId> {
    let mut covered_until = Picos::MIN;
    run.track(track).slices.clone().filter(move |&slice| {
        let span = run.slices.span(slice);
        let is_outermost = run.role(slice) == Role::Op && span.start >= covered_until;
        covered_until = if is_outermost { span.end } else { covered_until };
        is_outermost
    })
}

/// Finds repeats of one sequence at the end of the ops. A loop may follow some setup, whereas a model's repeated
/// blocks are followed by its head.
fn same_tail(run: &Run, ops: &[SliceId]) -> Option<(SliceId, Vec<Span>)> {
    let backwards = |index: usize| run.label(ops[ops.len() - 1 - index]).op;

    // The prefix function of the reversed sequence gives the shortest period of every tail.
    let mut borders = vec![0u32; ops.len()];
    let mut best = None;
    for index in 1..ops.len() {
        let mut border = borders[index - 1] as usize;
        while border > 0 && backwards(index) != backwards(border) {
            border = borders[border - 1] as usize;
        }
        border += usize::from(backwards(index) == backwards(border));
        borders[index] = border as u32;
        let (length, period) = (index + 1, index + 1 - border);
        let min_repeats = if length == ops.len() { 2 } else { MIN_REPEATS };
        if length % period == 0 && length / period >= min_repeats {
            best = Some((length, period));
        }
    }
    let (length, period) = best?;
    let tail = &ops[ops.len() - length..];
    // A model without a head ends with its blocks, but its embedding comes before them.
    let has_embedding = |ops: &[SliceId]| ops.iter().any(|&op| run.tags_of(op).tag == Some(Tag::Embedding));
    if has_embedding(ops) && !has_embedding(tail) {
        return None;
    }
    let hull = |ops: &[SliceId]| ops.iter().map(|&op| run.slices.span(op)).reduce(Span::hull);
    Some((*tail.first()?, tail.chunks(period).filter_map(hull).collect()))
}

/// Finds passes through a model that differ in their other ops, as the tokens of a generation do. The embeddings and
/// matrix ops must divide into equal parts, which a stem or a head prevents for the blocks of a single pass.
fn same_passes(run: &Run, ops: &[SliceId]) -> Option<(SliceId, Vec<Span>)> {
    let is_model =
        |&op: &SliceId| run.tags_of(op).class.is_matrix() || run.tags_of(op).tag == Some(Tag::Embedding);
    let model: Vec<SliceId> = ops.iter().copied().filter(is_model).collect();
    let mut calls = OrderedMap::<_, usize>::default();
    ops.iter().for_each(|&op| *calls.entry(run.label(op).op).or_default() += 1);
    let mut votes = OrderedMap::<usize, usize>::default();
    calls.into_values().for_each(|count| *votes.entry(count).or_default() += 1);
    let divides = |count: usize| {
        let later = &model[model.len() / count..];
        model.len() > count
            && model.len().is_multiple_of(count)
            && model.iter().zip(later).all(|(&a, &b)| run.label(a).op == run.label(b).op)
    };
    // More kinds of op run once in each iteration than any other number of times.
    let candidates = votes.into_iter().filter(|&(count, _)| count >= MIN_REPEATS && divides(count));
    let (count, _) = candidates.max_by_key(|&(count, kinds)| (kinds, std::cmp::Reverse(count)))?;
    let hull = |pass: &[SliceId]| run.slices.span(pass[0]).hull(run.slices.span(pass[pass.len() - 1]));
    Some((model[0], model.chunks(model.len() / count).map(hull).collect()))
}
