//! Finds the thread that runs a host's loop and its background threads, and follows a call from autograd's threads
//! back to the loop.

use model::yielding::{Yielder, for_each_chunked};
use model::{HostId, OrderedMap, OrderedSet, Picos, Role, Run, Scope, SliceId, TrackId};

#[derive(Default)]
pub struct Threads {
    pub main: Option<TrackId>,
    /// The threads that run a backward pass while the main thread waits for them.
    autograd: Vec<TrackId>,
}

impl Threads {
    pub async fn of(run: &Run, host: HostId) -> Threads {
        /// A thread with an earlier one of these roles is more likely the loop's.
        const LOOP_ROLES: [Role; 3] = [Role::Step, Role::Optimizer, Role::Program];
        let (mut scores, mut yielder) = (Vec::new(), Yielder::default());
        for id in
            run.track_ids().filter(|&id| run.process_of(id).host == host && !run.process_of(id).is_device)
        {
            let (mut counts, mut is_autograd) = ([0u32; Role::ALL.len()], false);
            for chunk in Yielder::chunks(run.track(id).slices.clone()) {
                yielder.tick(chunk.len() / 4).await;
                for_each_chunked(chunk, |slice| {
                    counts[run.role(slice) as usize] += 1;
                    is_autograd = is_autograd
                        || (run.slices.parent[slice].get().is_none()
                            && run.is_backward_op(run.slices.label[slice]));
                });
            }
            let calls = counts[Role::Op as usize] + counts[Role::Launch as usize];
            scores.push((
                LOOP_ROLES.map(|role| counts[role as usize] > 0),
                calls > 0 && !is_autograd,
                calls,
                id,
                is_autograd,
            ));
        }
        let main = scores.iter().max().map(|&(.., id, _)| id);
        let autograd = scores.iter().filter(|&&(.., id, is_autograd)| is_autograd && Some(id) != main);
        Threads { main, autograd: autograd.map(|&(.., id, _)| id).collect() }
    }

    /// Whether a track is a Python thread other than the loop's, such as a logger's or a progress bar's.
    pub fn is_background_thread(&self, run: &Run, track: TrackId) -> bool {
        self.main != Some(track) && is_python_thread(run, track)
    }

    /// Returns the slice and everything that led to it, innermost first.
    pub fn callers<'a>(&'a self, run: &'a Run, slice: SliceId) -> impl Iterator<Item = SliceId> + 'a {
        let is_on_autograd =
            |call: &SliceId| self.autograd.iter().any(|&id| run.track(id).slices.contains(call));
        // A kernel's launch is the next in its chain.
        let call = run.slices.causal_chain(slice).take(2).find(is_on_autograd);
        let waiting =
            call.zip(self.main).and_then(|(call, main)| slice_at(run, main, run.slices.start[call]));
        run.slices.causal_chain(slice).chain(waiting.into_iter().flat_map(|call| run.slices.ancestors(call)))
    }
}

/// Only the first slice is tested, because a framework's own thread can call back into Python from an op.
fn is_python_thread(run: &Run, track: TrackId) -> bool {
    run.track(track).slices.clone().next().is_some_and(|first| run.role(first) == Role::Python)
}

/// Returns the background threads of the hosts in scope.
pub async fn background_threads(run: &Run, scope: &Scope) -> OrderedSet<TrackId> {
    let mut by_host = OrderedMap::<HostId, Vec<TrackId>>::default();
    for track in run.track_ids().filter(|&track| is_python_thread(run, track)) {
        by_host.entry(run.process_of(track).host).or_default().push(track);
    }
    let mut background = OrderedSet::default();
    for (host, tracks) in by_host.into_iter().filter(|&(host, _)| scope.has_host(host)) {
        let threads = Threads::of(run, host).await;
        background.extend(tracks.into_iter().filter(|&track| threads.is_background_thread(run, track)));
    }
    background
}

/// Returns the innermost slice of a track that is running at `time`.
pub fn slice_at(run: &Run, track: TrackId, time: Picos) -> Option<SliceId> {
    let slices = run.track(track).slices.clone();
    let begun = run.slices.start.partition_point(slices.clone(), |start| start <= time);
    let latest = begun.checked_sub(1).filter(|latest| slices.contains(latest))?;
    run.slices.ancestors(latest).find(|&slice| run.slices.span(slice).end > time)
}
