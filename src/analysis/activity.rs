//! The time intervals in which one host did each kind of activity, over all of its threads and devices.

use model::yielding::Yielder;
use model::{HostId, InputKind, Intervals, LabelId, OrderedSet, Purpose, Role, Run, Scope, SliceId, Span};

use crate::threads::background_threads;

#[derive(Clone, Copy, PartialEq)]
pub enum ActivityKind {
    DeviceCompute,
    /// A memcpy within or between devices, or a memset.
    DeviceCopy,
    /// A memcpy between the host and a device.
    Transfer,
    Collective,
    /// A CPU op that is not part of an input pipeline.
    HostOp,
    InputWait,
    Tracing,
    Compiling,
    /// The CPU waits for a device.
    Sync,
    /// A device is in an op that only waits.
    DeviceWait,
    GarbageCollection,
    Checkpoint,
    Profiling,
}

const KIND_COUNT: usize = ActivityKind::Profiling as usize + 1;

#[derive(Default)]
pub struct Activity([Intervals; KIND_COUNT]);

impl std::ops::Index<ActivityKind> for Activity {
    type Output = Intervals;

    fn index(&self, kind: ActivityKind) -> &Intervals {
        &self.0[kind as usize]
    }
}

/// Whether the label is the work of an input pipeline, which delays a step only if the step waits for it.
#[inline]
pub fn is_background(run: &Run, label: LabelId) -> bool {
    let role = run.labels[label].role;
    let is_input =
        run.labels.attributes(label).op_metrics.input.is_some_and(|kind| kind != InputKind::Enqueueing);
    role == Role::InputStage || (is_input && role != Role::InputWait)
}

pub fn activity_kind(run: &Run, label: LabelId, is_device: bool) -> Option<ActivityKind> {
    Some(match (run.labels[label].role, run.labels.attributes(label).op_metrics.purpose) {
        (Role::InputWait, _) => ActivityKind::InputWait,
        (Role::Collective | Role::CollectiveKernel, _) => ActivityKind::Collective,
        (Role::CopyToDevice | Role::CopyToHost, _) => ActivityKind::Transfer,
        (Role::Copy, _) => ActivityKind::DeviceCopy,
        (Role::Kernel | Role::Op, _) if is_device => ActivityKind::DeviceCompute,
        (Role::Sync, _) if is_device && run.labels[label].op.is_some() => ActivityKind::DeviceWait,
        _ if is_device || is_background(run, label) => return None,
        (_, Some(Purpose::Tracing)) => ActivityKind::Tracing,
        (_, Some(Purpose::GarbageCollection)) => ActivityKind::GarbageCollection,
        (_, Some(Purpose::Checkpoint)) => ActivityKind::Checkpoint,
        (_, Some(Purpose::Profiling)) => ActivityKind::Profiling,
        (Role::Compile, _) => ActivityKind::Compiling,
        (Role::Sync, _) | (_, Some(Purpose::BlockingCopy)) => ActivityKind::Sync,
        _ if run.labels.is_work(label) => ActivityKind::HostOp,
        _ => return None,
    })
}

impl Activity {
    pub async fn of(run: &Run, host: HostId, window: Span) -> Activity {
        Activity::within(run, &Scope { hosts: vec![host], range: Some(window), ..Scope::default() }).await
    }

    pub async fn within(run: &Run, scope: &Scope) -> Activity {
        let mut by_kind = <[Vec<Intervals>; KIND_COUNT]>::default();
        let mut yielder = Yielder::default();
        let label_kinds = [false, true].map(|is_device| {
            run.labels.ids().map(|label| activity_kind(run, label, is_device)).collect::<Vec<_>>()
        });
        let has_checkpoints = label_kinds[0].contains(&Some(ActivityKind::Checkpoint));
        let background =
            if has_checkpoints { background_threads(run, scope).await } else { OrderedSet::default() };
        for track in scope.by_track(run) {
            let label_kinds = &label_kinds[usize::from(track.is_device)];
            let mut on_track = Activity::default();
            let add = |slice, span: Span| {
                let Some(kind) = label_kinds[run.slices.label[slice].0 as usize] else { return };
                on_track.0[kind as usize].push(span);
            };
            track.visit(&mut yielder, add).await;
            // The loop runs on while a background thread saves.
            if background.contains(&track.id) {
                on_track.0[ActivityKind::Checkpoint as usize] = Intervals::default();
            }
            on_track.0.iter_mut().for_each(Intervals::shrink_to_fit);
            for (tracks, intervals) in by_kind.iter_mut().zip(on_track.0) {
                tracks.extend((!intervals.is_empty()).then_some(intervals));
            }
        }
        // The range is dropped here, because a call can block inside it for a copy that runs outside it.
        let copies = run.labels.with_role(|role| role == Role::CopyToHost);
        let mut blocking_calls = Vec::new();
        for track in (Scope { range: None, ..scope.clone() }).by_track(run) {
            let blocked = |copy| run.slices.span(blocking_copy_call(run, copy)?).clip(scope.window());
            track.visit_only(&copies, &mut yielder, |copy, _| blocking_calls.extend(blocked(copy))).await;
        }
        by_kind[ActivityKind::Sync as usize].push(blocking_calls.into());
        Activity(by_kind.map(Intervals::union_of))
    }

    pub fn clipped(&self, window: Span) -> Activity {
        let window = Intervals::from(vec![window]);
        Activity(self.0.each_ref().map(|intervals| intervals.intersection(&window)))
    }

    pub fn any_of(&self, kinds: &[ActivityKind]) -> Intervals {
        kinds.iter().fold(Intervals::default(), |union, &kind| union.union(&self[kind]))
    }
}

/// The asynchronous call of a device-to-host copy, if it was still running when the copy began. Such a call
/// is an implicit synchronization.
#[inline]
pub fn blocking_copy_call(run: &Run, copy: SliceId) -> Option<SliceId> {
    let call = run.slices.cause[copy].get().filter(|_| run.role(copy) == Role::CopyToHost)?;
    let is_asynchronous = run.role(call) == Role::DeviceCall
        && run.attributes(call).op_metrics.purpose != Some(Purpose::BlockingCopy);
    (is_asynchronous && run.slices.span(call).end > run.slices.start[copy]).then_some(call)
}
