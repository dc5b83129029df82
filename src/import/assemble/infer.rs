//! Infers the steps of a host that marks none, from what repeats.

use model::{Map, OrderedMap, Picos, Role, Run, SliceId, Span, TextId, Total, TrackId};

use super::host_steps::{HostStep, HostSteps};
use super::{engine_steps, kernel_patterns, op_patterns, optimizer_rounds};
use crate::conventions::numbered_ranges;
use crate::text::abbreviate;

/// A repeated call is the loop's body only if it holds this fraction of the work. Occasional helpers fall far
/// below it, while a step that waits for input three quarters of the time still passes.
const MIN_WORK_FRACTION: f64 = 0.2;
/// A pattern of ops, or a loop, must cover this fraction of the recording, because layers repeat too.
const MIN_TIME_FRACTION: f64 = 0.6;
/// The outermost slices of one name, or of one pattern of names, on one track.
struct RepeatedCalls {
    name: String,
    /// The name of each call, which may differ from the others in its numbers.
    names: Vec<TextId>,
    is_on_device: bool,
    spans: Vec<Span>,
    /// The device time that they launched.
    launched: Total,
}

/// Returns a description of one step, and the steps. `iterations` are those of a loop in the file.
#[inline(never)]
pub fn infer(run: &Run, tracks: &[TrackId], iterations: Option<HostSteps>) -> Option<(String, HostSteps)> {
    // The tasks of a worker pool run side by side, and make no loop.
    if tracks.iter().any(|&track| crate::conventions::names_a_worker(&run.track(track).name)) {
        return None;
    }
    let activity = activity(run, tracks)?;
    if let Some((first, calls)) = engine_steps::frames(run, tracks) {
        let function = run.name(first).rsplit(' ').next().unwrap_or_default();
        return Some((
            format!("call of {function}"),
            numbered(extend_to_next_call(&calls, activity.end), false),
        ));
    }
    let optimizers = optimizer_rounds::last_calls(run, tracks);
    if let [_, .., last] = optimizers[..] {
        let ends = optimizer_rounds::ends(run, &optimizers).into_iter();
        let spans =
            std::iter::once(activity.start).chain(ends.clone()).zip(ends).map(|(a, b)| Span::new(a, b));
        return Some((
            format!("round that ends with {}", abbreviate(run.name(last))),
            numbered(spans, false),
        ));
    }

    let (calls, device_time) = find_repeated_calls(run, tracks);
    let total_time =
        |calls: &RepeatedCalls| calls.spans.iter().map(|span| Total::from(span.length())).sum::<Total>();
    let heaviest = |on_device: bool, weight: &dyn Fn(&RepeatedCalls) -> Total, whole: Total| {
        let candidates = calls.iter().filter(|calls| calls.is_on_device == on_device);
        // Among calls of equal weight, the one that lasts longest is the outermost.
        let best = candidates.max_by_key(|calls| (weight(calls), total_time(calls)))?;
        (whole > 0 && weight(best) as f64 >= MIN_WORK_FRACTION * whole as f64).then_some(best)
    };
    let devices = run.processes.iter().filter(|process| process.is_device).count().max(1) as Total;
    let body = heaviest(false, &|calls| calls.launched, device_time)
        .or_else(|| heaviest(true, &total_time, device_time / devices))
        .or_else(|| heaviest(false, &total_time, activity.length().into()).filter(|_| device_time == 0));
    if let Some(body) = body {
        let steps = numbered(extend_to_next_call(&body.spans, activity.end), body.is_on_device);
        return Some((format!("call of {}", abbreviate(&body.name)), steps));
    }

    let covers_most = |steps: &HostSteps| {
        let hull = steps.steps.iter().map(|step| step.span).reduce(Span::hull).unwrap_or_default();
        steps.steps.len() > 1 && hull.length() as f64 >= MIN_TIME_FRACTION * activity.length() as f64
    };
    if let Some(iterations) = iterations.filter(covers_most) {
        return Some(("iteration of the graph's loop".into(), iterations));
    }
    let as_steps = |(first, spans): (SliceId, Vec<Span>)| {
        (first, numbered(extend_to_next_call(&spans, activity.end), false))
    };
    let is_loop =
        |(_, spans): &(SliceId, Vec<Span>)| !numbered_ranges::are_blocks(run, slices(run, tracks), spans);
    let by_ops =
        op_patterns::find(run, tracks).filter(is_loop).map(as_steps).filter(|(_, steps)| covers_most(steps));
    if let Some((first, steps)) = by_ops.min_by_key(|(first, _)| run.slices.start[*first]) {
        return Some((format!("repeat of the ops that begin with {}", abbreviate(run.name(first))), steps));
    }
    let (first, steps) = kernel_patterns::find(run, tracks).filter(is_loop).map(as_steps)?;
    Some((
        format!("repeat of the launches that begin with {}", abbreviate(&run.labels[run.label(first).title])),
        steps,
    ))
}

fn numbered(spans: impl Iterator<Item = Span>, are_on_device: bool) -> HostSteps {
    let steps = (1..).zip(spans).map(|(number, span)| HostStep::new(number, span));
    HostSteps { steps: steps.collect(), are_on_device }
}

/// Each step runs up to the next. The last gets the median length, if the recording lasts that long.
fn extend_to_next_call(bodies: &[Span], end_of_activity: Picos) -> impl Iterator<Item = Span> {
    let mut periods: Vec<Picos> = bodies.windows(2).map(|pair| pair[1].start - pair[0].start).collect();
    periods.sort_unstable();
    let median = periods.get(periods.len().saturating_sub(1) / 2).copied().unwrap_or(0);
    bodies.iter().enumerate().map(move |(index, body)| {
        let last_end = || body.start.saturating_add(median).min(end_of_activity).max(body.end);
        Span::new(body.start, bodies.get(index + 1).map_or_else(last_end, |next| next.start))
    })
}

fn slices<'a>(run: &'a Run, tracks: &'a [TrackId]) -> impl Iterator<Item = SliceId> + 'a {
    tracks.iter().flat_map(|&track| run.track(track).slices.clone())
}

/// Returns the span in which the job did any work, which excludes the profiler's start and stop.
fn activity(run: &Run, tracks: &[TrackId]) -> Option<Span> {
    let is_active =
        |&slice: &SliceId| !matches!(run.role(slice), Role::Mirror | Role::Instant | Role::Python);
    slices(run, tracks).filter(is_active).map(|slice| run.slices.span(slice)).reduce(Span::hull)
}

/// Returns the repeated calls, and the total time of device work.
fn find_repeated_calls(run: &Run, tracks: &[TrackId]) -> (Vec<RepeatedCalls>, Total) {
    let can_be_body = |slice| matches!(run.role(slice), Role::Program | Role::Annotation | Role::Layer);
    let patterns: Vec<Option<String>> =
        run.labels.ids().map(|label| numbered_ranges::pattern(&run.labels, label)).collect();
    let mut found: OrderedMap<(TrackId, &str, Role), RepeatedCalls> = OrderedMap::default();
    let mut launched: Map<SliceId, Total> = Map::default();
    let mut device_time = 0;
    let (devices, _): (Vec<TrackId>, Vec<TrackId>) =
        tracks.iter().partition(|&&track| run.process_of(track).is_device);
    // A collective repeats with each block, and its wait can outlast all compute.
    let is_local =
        |role: Role| role.is_device_work() && !matches!(role, Role::CollectiveKernel | Role::Collective);
    for work in slices(run, &devices).filter(|&slice| is_local(run.role(slice))) {
        if run.slices.parent[work].get().is_none_or(|parent| run.role(parent) != Role::Op) {
            let duration = Total::from(run.slices.duration[work]);
            device_time += duration;
            for caller in run.slices.causal_chain(work).filter(|&slice| can_be_body(slice)) {
                *launched.entry(caller).or_default() += duration;
            }
        }
    }
    for &track in tracks {
        // What repeats within one call of a model is its blocks.
        let mut model_until = Picos::MIN;
        for slice in run.track(track).slices.clone().filter(|&slice| can_be_body(slice)) {
            if run.slices.start[slice] < model_until {
                continue;
            }
            if run.role(slice) == Role::Annotation && numbered_ranges::names_a_part(run.name(slice)) {
                if numbered_ranges::names_a_layer(run.name(slice)) {
                    model_until = run.slices.span(slice).end;
                }
                continue;
            }
            if run.role(slice) == Role::Layer {
                model_until = run.slices.span(slice).end;
            }
            let (label, span, is_on_device) =
                (run.slices.label[slice], run.slices.span(slice), run.process_of(track).is_device);
            let (role, name) = (run.labels[label].role, run.labels[label].name);
            for key in [Some(&run.labels[name]), patterns[label.0 as usize].as_deref()].into_iter().flatten()
            {
                let new = || RepeatedCalls {
                    name: key.into(),
                    names: Vec::new(),
                    is_on_device,
                    spans: Vec::new(),
                    launched: 0,
                };
                let calls = found.entry((track, key, role)).or_insert_with(new);
                if span.length() > 0 && calls.spans.last().is_none_or(|last| last.end <= span.start) {
                    calls.spans.push(span);
                    calls.names.push(name);
                    calls.launched += launched.get(&slice).unwrap_or(&0);
                }
            }
        }
    }
    let is_repeated =
        |calls: &RepeatedCalls| calls.spans.len() > 1 && !numbered_ranges::is_cyclic(&calls.names);
    // A pattern that stands for a single name adds nothing to it.
    let adds_calls = |calls: &RepeatedCalls| {
        calls.names.iter().any(|name| *name != calls.names[0]) || run.labels[calls.names[0]] == calls.name
    };
    (found.into_values().filter(is_repeated).filter(adds_calls).collect(), device_time)
}
