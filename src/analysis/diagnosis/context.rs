//! The state that all rules share: one host's steps, the time that is not yet explained, and the findings so far.

use std::rc::Rc;

use model::yielding::Yielder;
use model::{
    Code, EngineBatch, HostId, Intervals, JobFact, LabelId, LogClock, OrderedMap, Picos, Run, Scope, SliceId,
    Span, StepRange, Tag, Total, units,
};
use protocol::finding::{Finding, FindingKind, Severity};
use protocol::options::Side;
use protocol::snippets::Snippet;

use super::analyzed_step::AnalyzedStep;
use super::builder::FindingBuilder;
use super::evidence::Evidence;
use super::statistics::{mean, median, ratio};
use super::steps;
use super::thresholds::Thresholds;
use super::{batches, confidence, names, serving_advice, stragglers};
use crate::AnalysisCache;
use crate::activity::{Activity, ActivityKind, activity_kind};
use crate::collective_waits::{self, CollectiveWaits};
use crate::index::phases::Phases;
use crate::iterations::{self, EngineTime, Iteration};
use crate::op_times::{self, OpTime};
use crate::rows::{self, Origin, Sourced};

/// A finding affects a step if it costs this fraction of the step. A smaller cost is within the noise.
const MIN_AFFECTED_FRACTION: f64 = 0.02;
/// The CPU waiting for an idle device for this fraction of the step means that device work is missing from
/// the capture. Waking up after a wait takes far less.
const MIN_UNRECORDED_FRACTION: f64 = 0.2;

/// These activities are not compute, even though they can contain ops or be called by an op.
pub const NON_COMPUTE: [ActivityKind; 5] = [
    ActivityKind::InputWait,
    ActivityKind::Tracing,
    ActivityKind::Compiling,
    ActivityKind::GarbageCollection,
    ActivityKind::Checkpoint,
];

const WORK: [ActivityKind; 8] = {
    use ActivityKind::*;
    [HostOp, DeviceCompute, DeviceCopy, Transfer, Collective, Compiling, InputWait, Checkpoint]
};

pub struct RuleContext<'run> {
    pub run: &'run Run,
    pub requested_scope: Scope,
    pub clock: LogClock,
    /// The one host that is analyzed.
    pub host: HostId,
    /// The requested scope, narrowed to `host` and `steps`.
    pub scope: Scope,
    /// The analyzed steps, which exclude `warm_up`. Every list of costs has one entry for each.
    pub steps: Vec<AnalyzedStep>,
    pub warm_up: Vec<AnalyzedStep>,
    /// All steps of an inference engine after warm-up. `steps` has only those that are like `batch`.
    pub engine_steps: Vec<AnalyzedStep>,
    pub batch: Option<EngineBatch>,
    /// It has one entry for each of `steps` if they are an engine's.
    pub iterations: Vec<Iteration>,
    pub engine_time: EngineTime,
    /// Whether the capture has too few steps to show what recurs.
    pub is_short: bool,
    /// Whether the time of first calls has been taken off `steps`, so that other costs are shares of the rest.
    pub is_without_first_calls: bool,
    /// The mean duration of `steps`.
    pub step_time: Picos,
    /// Whether the model computes on a device or on the CPU.
    pub side: Side,
    pub activity: Rc<Activity>,
    pub waits: CollectiveWaits,
    pub ops: Sourced<Vec<OpTime<'run>>>,
    /// The time of each kernel that no rule has claimed yet.
    pub kernels: Sourced<Vec<OpTime<'run>>>,
    compute_kernels: Vec<(LabelId, Total)>,
    /// The number of the host's devices that compute, which is at least 1. Device totals must be divided by it before
    /// they are compared with the step time.
    pub device_count: usize,
    pub phases: Rc<Phases>,
    /// The calls on the CPU that have a tag which is rare enough to list.
    tagged: Vec<SliceId>,
    /// The calls on the CPU whose compute a rule has claimed.
    pub claimed_calls: Intervals,
    /// The time within the steps in which `side` did not compute, and which no rule has claimed yet.
    pub idle: Intervals,
    /// For each step, how much more the findings so far cost in it than in the median step.
    pub explained_excess: Vec<Picos>,
    /// The assumed cost of the Python tracer in the mean step. It is an estimate with no span, so no rule can claim it.
    pub tracer_cost: Picos,
    pub findings: Vec<Finding>,
    /// The findings of the steps that have stacks, if the analyzed steps have none.
    pub with_stacks: Vec<Finding>,
}

impl<'run> RuleContext<'run> {
    pub async fn new(cache: &AnalysisCache<'run>, requested: &Scope, clock: LogClock) -> RuleContext<'run> {
        let run = cache.run;
        let mut host = steps::host_to_analyze(run, requested);
        let mut steps = steps::on_host(run, requested, host);
        let mut warm_up = steps::remove_warm_up(run, host, &mut steps);
        let indices: Vec<u32> = steps.iter().filter_map(|step| step.index).collect();
        let waits = collective_waits::by_step(run, requested, &indices).await;
        // On the straggler itself, other rules would report the same delay again as a different problem.
        if stragglers::find(run, &waits).is_some_and(|straggler| straggler.host == host) {
            host = waits.hosts.iter().copied().find(|&other| other != host).unwrap_or(host);
            steps = steps::on_host(run, requested, host);
            warm_up = steps::remove_warm_up(run, host, &mut steps);
        }

        let engine_steps = Vec::from_iter(steps.iter().copied().filter(|step| step.batch.is_some()));
        batches::keep_usual(&mut steps);
        let numbers = || steps.iter().filter_map(|step| step.number);
        let range = numbers().min().zip(numbers().max()).map(|(first, last)| StepRange { first, last });
        let scope = match range {
            Some(range) => Scope {
                hosts: vec![host],
                steps: Some(range),
                excluded_steps: steps::excluded(run, host, range, &steps),
                ..Scope::default()
            },
            None => Scope { hosts: vec![host], ..requested.clone() },
        };
        let time = if run.hosts.is_empty() { Intervals::default() } else { scope.time_on(run, host) };
        let span = time.hull().unwrap_or_default();
        let activity = cache.activity(host, span).await;
        if steps.is_empty() && run.slice_count() > 0 && !time.is_empty() {
            // Stopping the profiler can take long, and shows as a wait for the device.
            let last_work = WORK.iter().filter_map(|&kind| Some(activity[kind].hull()?.end)).max();
            let span =
                Span::new(span.start, last_work.filter(|_| requested.is_whole_time()).unwrap_or(span.end));
            steps.push(AnalyzedStep {
                span,
                on_cpu: span,
                duration: time.length_within(span),
                ..AnalyzedStep::default()
            });
        }
        let side = rows::compute_side(run, &activity);
        let compute = match side {
            Side::Device => &activity[ActivityKind::DeviceCompute],
            Side::Host => &activity[ActivityKind::HostOp].without(&activity.any_of(&NON_COMPUTE)),
        };
        // A job's steps and input waits can be recorded for longer than its ops.
        let recorded = time.union(&activity[ActivityKind::InputWait]);
        let step_spans: Intervals = steps.iter().map(|step| step.span).collect();
        // A device whose kernels are lost only looks idle.
        let lacks_kernels = side == Side::Device && run.health.has(Code::MissingKernels);
        let idle = if lacks_kernels {
            Intervals::default()
        } else {
            step_spans.intersection(&recorded).without(compute)
        };
        let kernels = op_times::by_kernel(run, &scope).await;
        let mut context = RuleContext {
            compute_kernels: kernels
                .data
                .iter()
                .filter(|kernel| kernel.is_compute)
                .map(|kernel| (kernel.label, kernel.time))
                .collect(),
            is_without_first_calls: false,
            is_short: steps::on_host(run, &Scope::default(), host).len() < warm_up.len() + 2,
            kernels,
            device_count: device_count(run, host),
            phases: cache.phases(host).await,
            tagged: Vec::new(),
            claimed_calls: Intervals::default(),
            run,
            requested_scope: requested.clone(),
            clock,
            host,
            ops: op_times::by_op(cache, &scope).await,
            iterations: iterations::rows(cache, &scope).await,
            engine_time: if engine_steps.is_empty() {
                EngineTime::default()
            } else {
                EngineTime::of(cache, host).await
            },
            batch: batches::usual(&steps),
            engine_steps,
            scope,
            step_time: mean(&steps.iter().map(|step| step.duration).collect::<Vec<_>>()),
            explained_excess: vec![0; steps.len()],
            steps,
            warm_up,
            side,
            activity,
            waits,
            idle,
            tracer_cost: 0,
            findings: Vec::new(),
            with_stacks: Vec::new(),
        };
        let is_rare = |tag| {
            !matches!(
                tag,
                Tag::Packing | Tag::ReadFlag | Tag::Embedding | Tag::Update | Tag::Backward | Tag::Engine(_)
            )
        };
        let mut tagged = Vec::new();
        context
            .visit(
                &|label, is_device| !is_device && run.tags(label).tag.is_some_and(is_rare),
                &mut |call, _| tagged.push(call),
            )
            .await;
        context.tagged = tagged;
        context
    }

    /// Returns the calls on the CPU in the analyzed steps that have a tag, by thread and then in order.
    pub fn tagged(&self, tag: Tag) -> impl Iterator<Item = SliceId> + Clone {
        self.tagged.iter().copied().filter(move |&call| self.run.tags_of(call).tag == Some(tag))
    }

    /// Returns the time of some compute kernels, whether or not a rule has claimed it.
    pub fn all_kernel_time(&self, is_counted: &dyn Fn(LabelId) -> bool) -> Total {
        self.compute_kernels.iter().filter(|(label, _)| is_counted(*label)).map(|(_, time)| time).sum()
    }

    /// Whether a cost affects two steps or more, and at least half of them.
    pub fn recurs(&self, costs: &[Picos]) -> bool {
        let affected =
            costs.iter().filter(|cost| ratio(**cost, self.step_time) >= MIN_AFFECTED_FRACTION).count();
        affected >= costs.len().div_ceil(2).max(2)
    }

    /// Returns how much of `time` is in each step.
    pub fn by_step(&self, time: &Intervals) -> Vec<Picos> {
        self.steps.iter().map(|step| time.length_within(step.span)).collect()
    }

    /// Returns the mean cost as a fraction of the step time.
    pub fn step_fraction(&self, costs: &[Picos]) -> f64 {
        ratio(mean(costs), self.step_time)
    }

    pub fn severity(&self, costs: &[Picos], thresholds: Thresholds) -> Option<Severity> {
        thresholds.severity(self.step_fraction(costs))
    }

    /// Describes the mean cost, as in `405 ms of the 606 ms step (67%)`.
    pub fn describe_cost(&self, costs: &[Picos]) -> String {
        let (cost, total) = (units::duration(mean(costs)), units::duration(self.step_time));
        let noun = match self.has_steps() {
            _ if self.is_without_first_calls => "without first calls".into(),
            _ => self.noun("recorded"),
        };
        format!("{cost} of the {total} {noun} ({:.0}%)", 100.0 * self.step_fraction(costs))
    }

    /// Returns the word for one of the analyzed steps, or `without_steps`.
    pub fn noun(&self, without_steps: &str) -> String {
        self.batch.map_or(if self.has_steps() { "step" } else { without_steps }.into(), EngineBatch::noun)
    }

    pub fn serves(&self) -> bool {
        self.run.has_fact(JobFact::Serves)
    }

    pub fn has_steps(&self) -> bool {
        self.steps.iter().any(|step| step.number.is_some())
    }

    pub fn has_precomputed_steps(&self) -> bool {
        self.steps.iter().any(|step| step.precomputed_parts.is_some())
    }

    /// Returns the number of steps that a total over `scope` covers, which is at least 1. A precomputed
    /// total covers all of the host's steps, whatever the scope.
    pub fn steps_covered(&self, origin: Origin) -> usize {
        match origin {
            Origin::Precomputed => steps::on_host(self.run, &Scope::default(), self.host).len().max(1),
            Origin::Events => self.steps.len().max(1),
        }
    }

    /// Returns the entry of Health that makes the steps too unreliable for a finding about them to be a problem.
    pub fn data_loss(&self) -> Option<Code> {
        [Code::MissingKernels, Code::Truncated, Code::DamagedCompression]
            .into_iter()
            .find(|&code| self.run.health.has(code))
    }

    /// Returns whether the CPU spends much of the step waiting for a device on which no work was recorded.
    pub fn lacks_device_work(&self) -> bool {
        let unrecorded = self.by_step(&self.idle.intersection(&self.activity[ActivityKind::Sync]));
        self.side == Side::Device && self.step_fraction(&unrecorded) >= MIN_UNRECORDED_FRACTION
    }

    /// Returns the self time of the compute ops, grouped by `key`.
    pub fn compute_time_by(&self, key: impl Fn(&OpTime<'run>) -> &'run str) -> OrderedMap<&'run str, Total> {
        let mut times = OrderedMap::default();
        for op in self.ops.data.iter().filter(|op| op.side == self.side && op.is_compute) {
            *times.entry(key(op)).or_default() += op.time;
        }
        times
    }

    /// Returns a clause such as `; MatMul takes 4.50 ms, 45% of the op time`, or `None` if no op computes.
    pub fn describe_top_op_type(&self) -> Option<String> {
        let times = self.compute_time_by(OpTime::type_or_name);
        let (name, time) = times.iter().max_by_key(|(_, time)| **time)?;
        let percent = units::percent(*time, times.values().sum())?;
        let devices = if self.side == Side::Device { self.device_count } else { 1 };
        let time = time / (self.steps_covered(self.ops.origin) * devices) as Total;
        // A sum over threads, or over cores that the capture does not list, can exceed the step.
        let time = if time <= self.step_time.into() { units::duration(time) + ", " } else { String::new() };
        Some(format!("; {} takes {time}{percent:.0}% of the op time", names::truncated(name)))
    }

    /// Visits the slices in `scope` whose labels pass `filter`. The second argument of both callbacks is
    /// whether the slice is on a device.
    pub async fn visit(&self, filter: &dyn Fn(LabelId, bool) -> bool, visit: &mut dyn FnMut(SliceId, bool)) {
        let labels = [false, true].map(|is_device| self.run.labels.select(&|label| filter(label, is_device)));
        let mut yielder = Yielder::default();
        for track in self.scope.by_track(self.run) {
            let labels = &labels[usize::from(track.is_device)];
            track.visit_only(labels, &mut yielder, |slice, _| visit(slice, track.is_device)).await;
        }
    }

    pub fn is_on_background_thread(&self, slice: SliceId) -> bool {
        self.phases.threads.is_background_thread(self.run, self.run.track_of(slice))
    }

    /// A slice of a background thread is returned only if there is no other.
    pub async fn longest_slice(&self, filter: &dyn Fn(LabelId, bool) -> bool) -> Option<SliceId> {
        let mut longest = None;
        let mut keep_longest = |slice, _| {
            longest = longest.max(Some((
                !self.is_on_background_thread(slice),
                self.run.slices.duration[slice],
                slice,
            )))
        };
        self.visit(filter, &mut keep_longest).await;
        longest.map(|(.., slice)| slice)
    }

    pub async fn longest_slice_of(&self, kind: ActivityKind) -> Option<SliceId> {
        self.longest_slice(&|label, is_device| activity_kind(self.run, label, is_device) == Some(kind)).await
    }

    /// Links to a page, scoped to the analyzed host and steps.
    pub fn evidence(&self, page: &'static str) -> Evidence {
        let host = (self.run.hosts.len() > 1).then(|| self.run.hosts[self.host as usize].name.clone());
        let phase =
            self.batch.and_then(|batch| batch.phase).filter(|_| self.steps.len() < self.engine_steps.len());
        Evidence { host, steps: self.scope.steps, phase, ..Evidence::page(page) }
    }

    /// Links to one step on the timeline, or on the overview if the run has no slices.
    pub fn step_evidence(&self, number: Option<i64>) -> Evidence {
        self.evidence(if self.run.slice_count() > 0 { "timeline" } else { "overview" }).in_step(number)
    }

    /// Links to the step whose duration is closest to the mean.
    pub fn typical_step_evidence(&self) -> Evidence {
        let typical = self.steps.iter().min_by_key(|step| (step.duration - self.step_time).abs());
        self.step_evidence(typical.and_then(|step| step.number))
    }

    pub fn has_finding(&self, kind: FindingKind) -> bool {
        self.findings.iter().any(|finding| finding.kind == kind)
    }

    /// Returns what the steps with stacks show of the same cause, if that is in the user's code.
    pub fn located_by_stacks(&self, kind: FindingKind, subject: &str) -> Option<&Finding> {
        let is_about_one_op =
            matches!(kind, FindingKind::DominantOp | FindingKind::GemmShapes | FindingKind::StepOutliers);
        let is_same = |other: &&Finding| other.kind == kind && (!is_about_one_op || other.subject == subject);
        self.with_stacks.iter().find(is_same).filter(|other| !other.source.is_empty())
    }

    pub fn has_problem(&self) -> bool {
        self.findings.iter().any(|finding| finding.severity == Severity::Problem)
    }

    /// Computes a finding's saving, affected steps and link, and adds it to `findings`.
    pub fn record(&mut self, finding: FindingBuilder) {
        let steps_with_costs = || {
            self.steps
                .iter()
                .zip(&finding.costs)
                .map(|(step, cost)| (step, (*cost).min(step.duration).max(0)))
        };
        let costs: Vec<Picos> = steps_with_costs().map(|(_, cost)| cost).collect();
        // A step that is slow for another reason is affected as much as the usual one.
        let usual = median(self.steps.iter().map(|step| step.duration));
        let affected: Vec<i64> = steps_with_costs()
            .filter(|(step, cost)| ratio(*cost, step.duration.min(usual)) >= MIN_AFFECTED_FRACTION)
            .filter_map(|(step, _)| step.number)
            .collect();
        let median_cost = median(costs.iter().copied());
        self.explained_excess.iter_mut().zip(&costs).for_each(|(excess, cost)| *excess += cost - median_cost);

        let is_unreliable = finding.needs_reliable_steps && self.data_loss().is_some();
        let steps = if self.has_steps() { self.steps.len() } else { 0 };
        let is_selected = steps > 0 && !self.requested_scope.is_whole_time();
        let (confidence, to_confirm) =
            confidence::of(&finding, steps, is_selected, self.data_loss().is_some());
        let callers =
            finding.slice.into_iter().flat_map(|slice| self.phases.threads.callers(self.run, slice));
        let located = self.located_by_stacks(finding.kind, &names::truncated(&finding.subject));
        // A stall shows as a gap in the steps without stacks, and as a call in the others.
        let link =
            located.filter(|_| finding.kind == FindingKind::HostStall).map(|located| located.link.clone());
        let (source, callee) = match located {
            Some(located) => (located.source.clone(), located.callee.clone()),
            None => names::source_location(self.run, callers),
        };
        let of_engine = serving_advice::for_kind(finding.kind).filter(|_| self.serves());
        let (advice, code) = of_engine.unwrap_or(finding.advice).for_job(self.run);
        self.findings.push(Finding {
            kind: finding.kind,
            severity: if is_unreliable { Severity::Note } else { finding.severity },
            subject: names::truncated(&finding.subject),
            source: if finding.source.is_empty() { source } else { finding.source },
            ranks: finding.ranks,
            callee,
            confidence,
            to_confirm: to_confirm.into(),
            summary: finding.summary,
            advice: advice.into(),
            code: code.map(Snippet::code).unwrap_or_default(),
            saving: mean(&costs),
            has_steps: self.has_steps(),
            steps: finding.steps.unwrap_or(affected),
            link: link.unwrap_or_else(|| finding.evidence.link(&self.run.file_ranges())),
        });
        if finding.kind == FindingKind::FirstCall && self.is_short {
            self.steps.iter_mut().zip(&costs).for_each(|(step, cost)| step.duration -= cost);
            (self.step_time, self.is_without_first_calls) = (self.step_time - mean(&costs), true);
        }
    }
}

fn device_count(run: &Run, host: HostId) -> usize {
    let is_compute =
        |slice| activity_kind(run, run.slices.label[slice], true) == Some(ActivityKind::DeviceCompute);
    let on_host = run.tracks_on(true).filter(|track| run.processes[track.process as usize].host == host);
    let mut processes: Vec<u32> =
        on_host.filter(|track| track.slices.clone().any(is_compute)).map(|track| track.process).collect();
    processes.dedup();
    processes.len().max(1)
}
