//! Finds the batch size, and whether a step has one batch.

use model::yielding::Yielder;
use model::{JobFact, KernelClass, LabelId, OverviewMetric, Picos, Role, Scope, SliceId, Span, TrackScope};

use crate::cache::AnalysisCache;
use crate::index::phases::Phase;
use crate::rows;

pub struct BatchSize {
    pub size: f64,
    pub basis: &'static str,
    /// A step with several forward and backward passes may have a batch for each, or share one among them.
    pub is_of_whole_step: bool,
}

const BASES: [(Role, &str); 3] = [
    (Role::Step, "the step's marker"),
    (Role::InputStage, "the pipeline's batching stage"),
    (Role::Op, "the first dimension of the first layer's input"),
];

pub async fn of(cache: &AnalysisCache<'_>, scope: &Scope) -> Option<BatchSize> {
    let run = cache.run;
    let labels_with_size = |(role, basis)| {
        let has_size = |label: LabelId| {
            run.labels[label].role == role && run.labels.attributes(label).op_metrics.batch_size.is_some()
        };
        Some((run.labels.select(&has_size), basis)).filter(|(labels, _)| !labels.is_empty())
    };
    let Some((labels, basis)) = BASES.into_iter().find_map(labels_with_size) else {
        let size = rows::overview_figure(run, scope, OverviewMetric::BatchSize, None)?;
        return Some(BatchSize { size, basis: "the precomputed files", is_of_whole_step: true });
    };
    let (mut earliest, mut yielder) = (None::<(Picos, SliceId, &TrackScope)>, Yielder::default());
    let tracks = scope.by_track(run);
    for track in tracks.iter().filter(|track| !track.is_device) {
        let keep_earliest = |slice: SliceId, span: Span| {
            if earliest.is_none_or(|(start, ..)| span.start < start) {
                earliest = Some((span.start, slice, track));
            }
        };
        track.visit_only(&labels, &mut yielder, keep_earliest).await;
    }
    let (_, first, track) = earliest?;
    let size = run.attributes(first).op_metrics.batch_size.filter(|size| *size > 0)?.into();
    if run.role(first) != Role::Op {
        return Some(BatchSize { size, basis, is_of_whole_step: true });
    }
    let label = run.slices.label[first];
    if run.has_fact(JobFact::MayPutSequenceFirst) && run.tags(label).class != KernelClass::Convolution {
        return None;
    }
    let phases = cache.phases(run.process_of(track.id).host).await;
    let (mut latest, mut is_of_whole_step) = (first, true);
    let check_pass = |slice: SliceId, span: Span| {
        let between = Span::new(run.slices.start[latest].min(span.start), span.start);
        let is_same_step =
            run.slices.step[slice].get().is_some_and(|step| run.slices.step[latest].get() == Some(step));
        is_of_whole_step &= !is_same_step || phases.time_in(Phase::Backward, between) == 0;
        latest = slice;
    };
    track.visit_only(&run.labels.select(&|other| other == label), &mut yielder, check_pass).await;
    Some(BatchSize { size, basis, is_of_whole_step })
}
