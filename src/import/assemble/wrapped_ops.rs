//! Keeps the FLOPs of an op on a tensor subclass, such as DTensor, from being counted several times.
//!
//! Such an op has the global shapes, and calls the same op again: on fake tensors to find the result's shape, and last on
//! this rank's shard.

use model::yielding::for_each_chunked;
use model::{Map, Role, Run, SliceId};

/// Walks over callers and callees stop after this many slices, since a file can nest them to any depth.
const MAX_DEPTH: usize = 32;

pub fn keep_local_flops(run: &mut Run) {
    let with_flops = run.labels.select(&|label| {
        run.labels[label].role == Role::Op && run.labels.attributes(label).op_metrics.flops.is_some()
    });
    let mut not_counted = Vec::new();
    for track in run.tracks_on(false).filter(|_| !with_flops.is_empty()) {
        // Each outermost call has the calls of the same op inside it.
        let mut wrappers = Map::<SliceId, Vec<SliceId>>::default();
        for_each_chunked(track.slices.clone(), |slice| {
            if with_flops.has(run.slices.label[slice]) {
                let callers = run.slices.ancestors(slice).skip(1).take(MAX_DEPTH);
                let wrapper = callers.filter(|&outer| run.label(outer).op == run.label(slice).op).last();
                wrapper.into_iter().for_each(|wrapper| wrappers.entry(wrapper).or_default().push(slice));
            }
        });
        for (wrapper, calls) in wrappers {
            let Some((&local, earlier)) = calls.split_last() else { continue };
            let flops = |slice| run.attributes(slice).op_metrics.flops;
            let launches = |&call: &SliceId| {
                run.slices
                    .within(call, &track.slices)
                    .take(MAX_DEPTH)
                    .any(|inner| run.role(inner) == Role::Launch)
            };
            let is_wrapper = |call: &SliceId| run.slices.span(*call).contains(run.slices.span(local));
            not_counted.extend(earlier.iter().filter(|call| is_wrapper(call) || !launches(call)));
            let callers = if flops(wrapper) == flops(local) { 1 } else { MAX_DEPTH };
            not_counted
                .extend(run.slices.ancestors(wrapper).take(callers).filter(|&outer| flops(outer).is_some()));
        }
    }
    // Labels are numbered in the order in which they are added, which must not depend on the hasher.
    not_counted.sort_unstable();
    for slice in not_counted {
        run.slices.label[slice] = run.labels.with_attributes(run.slices.label[slice], |attributes| {
            (attributes.op_metrics.flops, attributes.op_metrics.work) = (None, None)
        });
    }
}
