//! Selects the steps that rules analyze, and separates them from the warm-up steps.

use model::{DAY, HostId, OrderedSet, Picos, Run, Scope, StepBasis, StepKind, StepRange, Tag, Total};

use super::analyzed_step::AnalyzedStep;
use super::batches;
use super::statistics::{mean, median, scaled};
use crate::rows::{self, HostStep};

/// A step at the start of a recording is warm-up if it takes over this multiple of the median.
const WARM_UP_FACTOR: f64 = 1.25;
/// After the first step, at most one in this many can be warm-up. More slow steps are the job's steady state.
const WARM_UP_ONE_IN: usize = 10;
/// A prefill that keeps the device busy for over this fraction is representative, even if it loads a kernel.
const MAX_COLD_BUSY_FRACTION: f64 = 0.25;
/// Ranks that wait for each other differ only by noise, so a host counts as slower only from this multiple.
const MIN_SLOWDOWN: f64 = 1.05;
/// A first step is incomplete if it lacks a wait that takes this fraction of the other steps.
const MIN_MISSING_FRACTION: f64 = 0.1;
/// Only a damaged file has a longer step, and sums of such steps could overflow.
const MAX_STEP_DURATION: Picos = 7 * DAY;

/// Returns a host's steps that overlap the scope.
pub fn on_host(run: &Run, scope: &Scope, host: HostId) -> Vec<AnalyzedStep> {
    let clamped = |HostStep { number, index, span, duration, precomputed_parts }| {
        let duration = duration.clamp(0, MAX_STEP_DURATION);
        let precomputed_parts = precomputed_parts.map(|parts| parts.map(|part| part.clamp(0, duration)));
        let marked =
            index.and_then(|index| run.steps[index as usize].on_host(host)).copied().unwrap_or_default();
        AnalyzedStep {
            number: Some(number),
            index,
            span,
            duration,
            precomputed_parts,
            on_cpu: marked.marked,
            kind: marked.kind,
            lead: marked.lead,
            batch: marked.batch,
        }
    };
    rows::host_steps(run, scope, host).into_iter().map(clamped).collect()
}

/// Removes and returns the slow steps at the start of a profiling cycle, or after the step numbers restart.
/// A first step whose wait came before the recording is removed too, since it would lower the mean.
pub fn remove_warm_up(run: &Run, host: HostId, steps: &mut Vec<AnalyzedStep>) -> Vec<AnalyzedStep> {
    let all = on_host(run, &Scope::default(), host);
    let recorded = run.recorded(|other| other == host);
    let cycle = |step: &AnalyzedStep| recorded.spans().partition_point(|span| span.end <= step.span.start);
    let (mut warm_up, mut incomplete) = (OrderedSet::default(), OrderedSet::default());
    for steps in all.chunk_by(|a, b| cycle(a) == cycle(b) && a.number < b.number) {
        let usual = |kind| median(steps.iter().filter(|step| step.kind == kind).map(|step| step.duration));
        let by_size = batches::medians(steps);
        let usual_like = |step: &AnalyzedStep| {
            step.batch.map_or(usual(step.kind), |batch| by_size[&(batch.phase, batch.size())])
        };
        // A prompt can have any length, so a long prefill is no warm-up.
        let is_slow = |step: &&AnalyzedStep| {
            step.kind != StepKind::Prefill && step.duration > scaled(usual_like(step), WARM_UP_FACTOR)
        };
        // An inferred step that is as slow as two later ones, such as the first of an epoch, is the job's steady state.
        let recurs = |step: &&AnalyzedStep| {
            let is_alike = |other: &&AnalyzedStep| {
                is_slow(other) && (other.duration - step.duration).abs() < step.duration / 3
            };
            matches!(run.step_basis, StepBasis::Inferred(_))
                && steps[1 + steps.len() / WARM_UP_ONE_IN..].iter().filter(is_alike).count() >= 2
        };
        // A cold prefill does not count against the limit, since the first decode step loads its own kernels too.
        let (cold, later) = steps.split_at(usize::from(is_cold_prefill(run, host, &steps[0])));
        warm_up.extend(cold.iter().map(|step| (step.number, step.index)));
        let first = later.iter().take(1 + steps.len() / WARM_UP_ONE_IN);
        warm_up.extend(
            first.take_while(|step| is_slow(step) && !recurs(step)).map(|step| (step.number, step.index)),
        );
        // A recording begins and ends anywhere in a loop that marks no steps.
        if let [first, _, _, .., last] = steps
            && matches!(run.step_basis, StepBasis::Inferred(_))
        {
            let is_cut = |step: &&AnalyzedStep| {
                step.duration < scaled(usual_like(step), 1.0 - MIN_MISSING_FRACTION * 2.0)
            };
            incomplete.extend([first, last].into_iter().filter(is_cut).filter_map(|step| step.index));
        }
        if let [first, rest @ ..] = steps
            && rest.len() > 1
            && first.lead == 0
        {
            let usual_lead = median(rest.iter().map(|step| step.lead));
            let lacks_wait = usual_lead > scaled(usual(first.kind), MIN_MISSING_FRACTION)
                && first.duration < usual(first.kind) - usual_lead / 2;
            incomplete.extend(first.index.filter(|_| lacks_wait));
        }
    }
    // A profiler whose buffer is full stops recording the device, and goes on with the CPU.
    let on_devices = run.tracks_on(true).filter(|track| run.processes[track.process as usize].host == host);
    let last_work =
        on_devices.filter_map(|track| Some(run.slices.span(track.slices.clone().next_back()?).end)).max();
    if let Some(last_work) = last_work.filter(|_| matches!(run.step_basis, StepBasis::Inferred(_))) {
        incomplete
            .extend(all.iter().filter(|step| step.span.start >= last_work).filter_map(|step| step.index));
    }
    let is_incomplete = |step: &AnalyzedStep| step.index.is_some_and(|index| incomplete.contains(&index));
    if !steps.iter().all(is_incomplete) {
        steps.retain(|step| !is_incomplete(step));
    }
    let is_warm_up = |step: &AnalyzedStep| warm_up.contains(&(step.number, step.index));
    // A user who selects only warm-up steps wants to know why they are slow.
    if steps.iter().all(is_warm_up) {
        return Vec::new();
    }
    steps.extract_if(.., |step| is_warm_up(step)).collect()
}

/// Whether a prefill loads modules or tunes kernels, and leaves the device idle for most of its time.
fn is_cold_prefill(run: &Run, host: HostId, step: &AnalyzedStep) -> bool {
    if step.kind != StepKind::Prefill {
        return false;
    }
    let (mut has_first_call, mut busy) = (false, 0);
    for track in (Scope { hosts: vec![host], range: Some(step.span), ..Scope::default() }).by_track(run) {
        for (slice, span) in track.candidates().filter_map(|slice| Some((slice, track.clip(slice)?))) {
            has_first_call |= run.tags_of(slice).tag == Some(Tag::FirstCall);
            busy += if run.role(slice).is_kernel() { Total::from(span.length()) } else { 0 };
        }
    }
    has_first_call && busy < scaled(step.duration, MAX_COLD_BUSY_FRACTION).into()
}

/// Returns each host in scope that has steps, with its mean step time after warm-up.
pub fn mean_by_host(run: &Run, scope: &Scope) -> Vec<(HostId, Picos)> {
    let mean_step = |host: HostId| {
        let mut steps = on_host(run, scope, host);
        remove_warm_up(run, host, &mut steps);
        batches::keep_usual(&mut steps);
        (!steps.is_empty()).then(|| (host, mean(&steps.iter().map(|step| step.duration).collect::<Vec<_>>())))
    };
    (0..run.hosts.len() as HostId).filter(|&host| scope.has_host(host)).filter_map(mean_step).collect()
}

/// Returns the first host in scope that has steps, or the slowest if that is clearly slower.
pub fn host_to_analyze(run: &Run, scope: &Scope) -> HostId {
    let means = mean_by_host(run, scope);
    match (means.first(), means.iter().max_by_key(|(_, time)| *time)) {
        (Some((_, first)), Some((slowest, time))) if *time > scaled(*first, MIN_SLOWDOWN) => *slowest,
        (Some((first, _)), _) => *first,
        _ => (0..run.hosts.len() as HostId).find(|&host| scope.has_host(host)).unwrap_or(0),
    }
}

/// Returns the indices of the host's steps in `range` that are not among `analyzed`.
pub fn excluded(run: &Run, host: HostId, range: StepRange, analyzed: &[AnalyzedStep]) -> Vec<u32> {
    let in_range =
        (0..).zip(&run.steps).filter(|(_, step)| range.contains(step.number) && step.on_host(host).is_some());
    let is_excluded = |index: &u32| analyzed.binary_search_by_key(&Some(*index), |step| step.index).is_err();
    in_range.map(|(index, _)| index).filter(is_excluded).collect()
}
