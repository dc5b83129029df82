//! Divides a host's CPU time into the phases of a training step.
//!
//! The user's own annotations decide where they name a phase. Otherwise a backward pass lasts from its first op to
//! its last, and the ops that lead up to it are the forward pass.

use model::yielding::Yielder;
use model::{
    HostId, Intervals, LabelId, Map, Picos, Purpose, Role, Run, SavedPhases, Scope, SliceId, Span, Tag,
};

use crate::activity::is_background;
use crate::threads::Threads;

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Input,
    Forward,
    Backward,
    Optimizer,
    Other,
}

impl Phase {
    pub const ALL: [Phase; 5] =
        [Phase::Input, Phase::Forward, Phase::Backward, Phase::Optimizer, Phase::Other];

    pub fn name(self) -> &'static str {
        ["input", "forward", "backward", "optimizer", "other"][self as usize]
    }
}

pub struct Phases {
    pub threads: Threads,
    /// The time of each phase but `Other`. They do not overlap.
    times: [Intervals; 4],
    /// Each optimizer call, and its time after its closure.
    pub updates: Vec<(SliceId, Span)>,
    /// The batches whose forward pass has no backward pass, in a job that trains.
    pub forward_only: Intervals,
    /// The ops of the main thread that multiply matrices.
    pub matrix_ops: Intervals,
}

#[derive(Clone, Copy)]
enum Evidence {
    Input,
    NamedForward,
    NamedBackward,
    Update,
    BackwardOp,
    Layer,
    MatrixOp,
    Op,
}

fn evidence(run: &Run, label: LabelId, is_main: bool) -> Option<Evidence> {
    let (role, tags, metrics) =
        (run.labels[label].role, run.tags(label), &run.labels.attributes(label).op_metrics);
    Some(match (role, tags.tag) {
        (Role::InputWait, _) => Evidence::Input,
        _ if is_background(run, label) => return None,
        _ if run.is_backward_op(label) => Evidence::BackwardOp,
        (_, Some(Tag::Forward)) if is_main => Evidence::NamedForward,
        (_, Some(Tag::Backward)) if is_main => Evidence::NamedBackward,
        (_, Some(Tag::Update)) => Evidence::Update,
        _ if metrics.purpose == Some(Purpose::WeightUpdate) => Evidence::Update,

        (Role::Layer, _) | (_, Some(Tag::ReplicaForward)) if is_main => Evidence::Layer,
        (Role::Op, _) if is_main && tags.class.is_matrix() => Evidence::MatrixOp,
        // A graph's ops run on a worker pool. Eager ops on another thread are not the loop's.
        (Role::Op | Role::Program, _) if is_main || !metrics.is_eager => Evidence::Op,
        _ => return None,
    })
}

impl Phases {
    /// `closure_ends` says when the closure of an optimizer call ends.
    pub async fn of(run: &Run, host: HostId, closure_ends: &Map<SliceId, Picos>) -> Phases {
        let saved = run.saved.as_ref().and_then(|saved| saved.phases.get(host as usize));
        let mut threads = Threads::of(run, host).await;
        threads.main = saved.map_or(threads.main, |saved| saved.main);
        let by_label = [false, true]
            .map(|is_main| run.labels.ids().map(|label| evidence(run, label, is_main)).collect::<Vec<_>>());
        let (mut found, mut updates, mut yielder) =
            (<[Vec<Intervals>; 8]>::default(), Vec::new(), Yielder::default());
        for track in (Scope { hosts: vec![host], ..Scope::default() })
            .by_track(run)
            .into_iter()
            .filter(|track| !track.is_device)
        {
            let (by_label, mut on_track) =
                (&by_label[usize::from(threads.main == Some(track.id))], <[Intervals; 8]>::default());
            let add = |slice: SliceId, span: Span| match by_label[run.slices.label[slice].0 as usize] {
                Some(evidence) => on_track[evidence as usize].push(span),
                None if run.role(slice) == Role::Optimizer => updates.push((
                    slice,
                    Span::new(closure_ends.get(&slice).copied().unwrap_or(span.start), span.end),
                )),
                None => {}
            };
            track.visit(&mut yielder, add).await;
            found.iter_mut().zip(on_track).for_each(|(tracks, intervals)| tracks.push(intervals));
        }
        let [input, named_forward, named_backward, named_update, backward_ops, layers, matrix_ops, ops] =
            found.map(Intervals::union_of);

        if let Some(SavedPhases { times, forward_only, .. }) = saved {
            // A file can hold any spans, whereas phases must lie in the run and must not overlap.
            let mut free = Intervals::from(vec![run.extent]);
            let times = times.each_ref().map(|phase| {
                let phase = phase.intersection(&free);
                free = free.without(&phase);
                phase
            });
            return Phases {
                threads,
                times,
                updates,
                forward_only: forward_only.intersection(&vec![run.extent].into()),
                matrix_ops,
            };
        }

        let optimizer = named_update.union(&updates.iter().map(|(_, span)| *span).collect()).without(&input);
        let forward_ops = Intervals::union_of(vec![ops, matrix_ops.clone()]).without(&backward_ops);
        let is_quiet =
            |gap: &Span| [&forward_ops, &input, &optimizer].iter().all(|it| it.length_within(*gap) == 0);
        let between_ops = backward_ops.gaps().filter(is_quiet).collect();
        // A range for the backward pass often encloses the optimizer's call.
        let is_inside = |update: Span| named_backward.length_within(update) == update.length();
        let named_backward = named_backward.without(&optimizer.filtered(is_inside));
        let mut backward = backward_ops.union(&between_ops).union(&named_backward).without(&input);
        if backward.is_empty() {
            backward = inferred_backward(&named_forward, &optimizer).without(&input);
        }
        let optimizer = optimizer.without(&backward).without(&named_forward);
        let others = input.union(&backward).union(&optimizer);

        // Without name scopes, a compiled program could be a forward pass as well as a whole training step.
        let shows_passes = !backward.is_empty()
            || run
                .labels
                .ids()
                .map(|label| run.labels.attributes(label))
                .any(|it| it.op_metrics.is_eager || !it.path.is_empty());
        let step_starts: Vec<Picos> =
            run.steps.iter().filter_map(|step| Some(step.on_host(host)?.marked.start)).collect();
        let (mut forward, mut forward_only) = (Vec::new(), Vec::new());
        for segment in
            Intervals::from(vec![run.extent]).without(&others).spans().iter().filter(|_| shows_passes)
        {
            let (before, after) =
                (Span::new(segment.start - 1, segment.start), Span::new(segment.end, segment.end + 1));
            let (leads_to_backward, has_model) =
                (backward.length_within(after) > 0, matrix_ops.length_within(*segment) > 0);
            if leads_to_backward || has_model || backward.is_empty() {
                for part in split(*segment, &step_starts) {
                    let (in_layers, in_ops) = (hull_within(&layers, part), hull_within(&forward_ops, part));
                    forward.extend(match (in_layers, in_ops) {
                        // The loss comes after the last layer.
                        (Some(layers), Some(ops)) if leads_to_backward && part.end == segment.end => {
                            Some(Span::new(layers.start, ops.end.max(layers.end)))
                        }
                        _ => in_layers.or(in_ops),
                    });
                }
            }
            if has_model
                && !backward.is_empty()
                && input.length_within(before) > 0
                && input.length_within(after) > 0
            {
                let wait = input.spans()[input.spans().partition_point(|wait| wait.end < segment.start)];
                forward_only.push(wait.hull(*segment));
            }
        }
        let forward = if named_forward.is_empty() { forward.into() } else { named_forward.without(&others) };
        Phases {
            threads,
            times: [input, forward, backward, optimizer],
            updates,
            forward_only: forward_only.into(),
            matrix_ops,
        }
    }

    pub fn within(&self, time: &Intervals) -> SavedPhases {
        SavedPhases {
            main: self.threads.main,
            times: self.times.each_ref().map(|phase| phase.intersection(time)),
            forward_only: self.forward_only.intersection(time),
        }
    }

    /// Returns how much of `time` is in each phase.
    pub fn divide(&self, time: &Intervals) -> [Picos; 5] {
        let [input, forward, backward, optimizer] =
            self.times.each_ref().map(|phase| phase.intersection(time).length());
        [input, forward, backward, optimizer, time.length() - input - forward - backward - optimizer]
    }

    pub fn time_in(&self, phase: Phase, span: Span) -> Picos {
        self.times.get(phase as usize).map_or(0, |times| times.length_within(span))
    }

    /// Returns the phase at a time, and when it ends.
    #[inline]
    fn at(&self, time: Picos) -> (Phase, Picos) {
        let mut next_start = Picos::MAX;
        for (phase, times) in Phase::ALL.into_iter().zip(&self.times) {
            match times.spans().get(times.spans().partition_point(|span| span.end <= time)) {
                Some(span) if span.start <= time => return (phase, span.end),
                Some(span) => next_start = next_start.min(span.start),
                None => {}
            }
        }
        (Phase::Other, next_start)
    }

    /// Returns the phase that contains all of a span of the CPU's time.
    #[inline]
    pub fn around(&self, span: Span) -> Option<Phase> {
        let (phase, end) = self.at(span.start);
        (span.end <= end).then_some(phase)
    }

    /// Device work belongs to the phase that its own op is in or, if that is unknown, to the one that launched it.
    pub fn of_device_work(&self, run: &Run, work: SliceId) -> Phase {
        let attributes = run.attributes(work);
        let is_update = attributes.op_metrics.purpose == Some(Purpose::WeightUpdate)
            || run.tags_of(work).tag == Some(Tag::Update);
        match run.slices.cause[work].get() {
            _ if attributes.op_metrics.is_backward => Phase::Backward,
            _ if is_update => Phase::Optimizer,
            _ if !attributes.path.is_empty() => Phase::Forward,
            Some(launch) => self.at(run.slices.start[launch]).0,
            None => Phase::Other,
        }
    }
}

fn hull_within(intervals: &Intervals, window: Span) -> Option<Span> {
    let spans = intervals.spans();
    let first = spans.partition_point(|span| span.end <= window.start);
    let inside = spans.get(first..spans.partition_point(|span| span.start < window.end))?;
    inside.first()?.hull(*inside.last()?).clip(window)
}

/// Returns the time from each forward pass to the optimizer's call, where that is what comes next.
fn inferred_backward(forward: &Intervals, optimizer: &Intervals) -> Intervals {
    let is_between = |gap: &Span| {
        forward.length_within(Span::new(gap.start - 1, gap.start)) > 0
            && optimizer.length_within(Span::new(gap.end, gap.end + 1)) > 0
    };
    forward.union(optimizer).gaps().filter(is_between).collect()
}

/// Cuts a span at each of the sorted `times`.
fn split(span: Span, times: &[Picos]) -> impl Iterator<Item = Span> {
    let cuts = times[times.partition_point(|time| *time <= span.start)..]
        .iter()
        .copied()
        .take_while(move |time| *time < span.end);
    std::iter::once(span.start)
        .chain(cuts.clone())
        .zip(cuts.chain([span.end]))
        .map(|(start, end)| Span::new(start, end))
}
