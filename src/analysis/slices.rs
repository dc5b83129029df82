//! Every slice that overlaps the scope, whole.

use std::rc::Rc;

use crate::model::pace::Pace;
use crate::model::{Role, Run, Scope, SliceId, Table};

pub async fn table<'run>(run: &'run Run, scope: &Scope) -> Table<'run> {
    let (mut slices, mut pace) = (Vec::new(), Pace::default());
    for track in scope.by_track(run) {
        let keep = |slice, _| slices.extend((run.role(slice) != Role::Instant).then_some(slice));
        track.visit(&mut pace, keep).await;
    }
    let paths: Rc<[String]> = run.track_ids().map(|track| run.track_path(track)).collect();
    let step = |&slice: &SliceId| run.slices.step[slice].get().map(|step| run.steps[step as usize].number);
    Table::of(slices)
        .text(("name", "Name", "As the capture has it."), |&slice| run.name(slice))
        .text(("track", "Track", "Its process and thread, or device and stream."), move |&slice| {
            paths[run.track_of(slice) as usize].clone()
        })
        .time(("start_us", "Start", "From the start of the run."), |&slice| run.slices.start[slice])
        .time(("duration_us", "Duration", "Its whole length."), |&slice| run.slices.duration[slice])
        .text(("role", "Role", "What kind of work it is."), |&slice| run.role(slice).name())
        .number(("step", "Step", "The step that it belongs to, or that launched it."), step)
        .build()
}
