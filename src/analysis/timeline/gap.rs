//! The details of one gap in a device's work: what ended it, and what the CPU did meanwhile.

use model::{GapId, Role, Scope, SliceId};
use protocol::timeline::GapDetails;

use super::ZoomIndex;
use crate::cache::AnalysisCache;
use crate::idle;
use crate::index::queues::launch_of;
use crate::threads::slice_at;

const MAX_CALLERS: usize = 200;

pub async fn gap(cache: &AnalysisCache<'_>, index: &ZoomIndex, id: GapId) -> Option<GapDetails> {
    let (run, timelines) = (cache.run, cache.device_timelines().await);
    let (process, stream) =
        (run.tracks.get(id.track as usize)?.process, (!id.is_of_device).then_some(id.track));
    let timeline =
        timelines.iter().find(|timeline| timeline.process == process && timeline.stream == stream)?;
    let host = run.process_of(id.track).host;
    let recorded = Scope::default().time_on(run, host);
    let gap = idle::clipped_gaps(timeline, &recorded)
        .find(|gap| (gap.span.start..gap.span.end).contains(&id.time))?;
    let next = gap.next.get().filter(|&next| run.slices.start[next] == gap.span.end);
    let launch = next.and_then(|next| launch_of(run, next));
    let thread = launch.map(|launch| run.track_of(launch)).or(cache.phases(host).await.threads.main);
    let innermost = thread.and_then(|thread| slice_at(run, thread, gap.span.start + gap.span.length() / 2));
    let covers_most = |call: &SliceId| {
        run.role(*call) != Role::Step
            && run
                .slices
                .span(*call)
                .clip(gap.span)
                .is_some_and(|part| part.length() >= gap.span.length() / 2)
    };
    let callers = innermost.into_iter().flat_map(|call| run.slices.ancestors(call)).filter(covers_most);
    let threads = run
        .track_ids()
        .filter(|&track| run.process_of(track).host == host && !run.process_of(track).is_device);
    Some(GapDetails {
        span: gap.span,
        name: idle::names(run, timeline).1,
        tracks: run
            .track_ids()
            .filter(|&track| stream.map_or(run.track(track).process == process, |stream| stream == track))
            .collect(),
        cause: gap.cause,
        next: next.map(|next| index.named(run, next)),
        launch: launch.map(|launch| index.named(run, launch)),
        callers: callers.take(MAX_CALLERS).map(|call| index.named(run, call)).collect(),
        cpu: Scope {
            hosts: vec![host],
            range: Some(gap.span),
            tracks: Some(threads.collect()),
            ..Scope::default()
        },
    })
}
