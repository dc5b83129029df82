//! Completes the attributes that depend on a slice's parents and cause, so that analyses need only its label.

use crate::conventions;

use model::yielding::for_each_chunked;
use model::{Column, InputKind, Label, LabelId, Map, OpId, Precision, Role, Run, SliceId};

#[inline(never)]
pub fn complete(run: &mut Run) {
    mark_leaf_loops(run);
    mark_compiled(run);
    super::wrapped_ops::keep_local_flops(run);
    inherit_from_launches(run);
    count_flops_once(run);
    mark_input_work(run);
}

fn for_each_slice_on(run: &mut Run, device: bool, mut visit: impl FnMut(&mut Run, SliceId)) {
    for slices in run.tracks_on(device).map(|track| track.slices.clone()).collect::<Vec<_>>() {
        for_each_chunked(slices, |slice| visit(run, slice));
    }
}

/// A compiler can turn a small loop into one piece of code. With no ops inside it, the loop itself computes.
fn mark_leaf_loops(run: &mut Run) {
    let loops = run.labels.with_role(|role| role == Role::ControlFlow);

    for track in run.tracks.iter().filter(|_| !loops.is_empty()) {
        for_each_chunked(track.slices.clone(), |slice| {
            let label = run.slices.label[slice];
            let has_op = |inner: SliceId| run.labels[run.slices.label[inner]].op.is_some();
            if loops.has(label) && !run.slices.within(slice, &track.slices).skip(1).any(has_op) {
                run.slices.label[slice] = run.labels.add(Label { role: Role::Op, ..run.labels[label] });
            }
        });
    }
}

/// An op inside a compiled region is called by generated code, so it is not eager.
fn mark_compiled(run: &mut Run) {
    let is_region = |run: &Run, label: LabelId| {
        (run.labels[label].role == Role::Program && !run.labels.attributes(label).op_metrics.is_eager)
            || conventions::is_compiled_function(run.labels.name(label))
    };
    let regions_by_label = run.labels.select(&|label| is_region(run, label));
    if regions_by_label.is_empty()
        || !run.labels.ids().any(|label| run.labels.attributes(label).op_metrics.is_eager)
    {
        return;
    }
    let (mut variants, mut regions) = (Map::default(), Vec::new());
    for_each_slice_on(run, false, |run, slice| {
        let (label, parent) = (run.slices.label[slice], run.slices.parent[slice].get());
        while regions.pop_if(|region| parent.is_none_or(|parent| parent < *region)).is_some() {}
        if regions_by_label.has(label) {
            regions.push(slice);
        } else if !regions.is_empty() && run.labels[label].op.is_some() {
            run.slices.label[slice] = *variants.entry(label).or_insert_with(|| {
                run.labels.with_attributes(label, |attributes| attributes.op_metrics.is_eager = false)
            });
        }
    });
}

/// A kernel or a memcpy inherits the attributes that it lacks from its launch, and from the op around that.
fn inherit_from_launches(run: &mut Run) {
    let (mut variants, mut enqueueing, mut on_tensor_cores) =
        (Map::default(), Map::default(), Map::default());
    for_each_slice_on(run, true, |run, slice| {
        let (role, Some(launch)) = (run.role(slice), run.slices.cause[slice].get()) else { return };
        if !role.is_kernel() && !role.is_copy() {
            return;
        }
        let op_slice = run.slices.ancestors(launch).find(|&outer| run.label(outer).op.is_some());
        let key @ (label, call, op) =
            (run.slices.label[slice], run.slices.label[launch], op_slice.map(|op| run.slices.label[op]));
        run.slices.label[slice] = *variants.entry(key).or_insert_with(|| {
            let labels = &mut run.labels;
            let (call, enclosing) =
                (*labels.attributes(call), op.map(|op| *labels.attributes(op)).unwrap_or_default());
            let launcher: Option<OpId> =
                op.and_then(|op| labels[op].op).filter(|_| labels[label].op.is_none());
            labels.with_attributes(label, |inherited| {
                (inherited.grid, inherited.block, inherited.source) = (
                    inherited.grid.or(call.grid),
                    inherited.block.or(call.block),
                    inherited.source.or(launcher),
                );
                inherited.shapes = inherited.shapes.or(enclosing.shapes);
                let op_metrics = &mut inherited.op_metrics;
                op_metrics.bytes = op_metrics.bytes.or(call.op_metrics.bytes.filter(|_| role.is_copy()));
                op_metrics.shared_bytes = op_metrics.shared_bytes.or(call.op_metrics.shared_bytes);
                op_metrics.is_eager |= enclosing.op_metrics.is_eager;
                op_metrics.is_half |= enclosing.op_metrics.is_half;
                op_metrics.precision = op_metrics.precision.or(enclosing.op_metrics.precision);
                op_metrics.is_tensor_core_eligible |=
                    enclosing.op_metrics.is_tensor_core_eligible && role.is_kernel();
            })
        });
        if let Some((op_slice, op)) =
            op_slice.zip(op).filter(|_| run.labels.attributes(label).op_metrics.uses_tensor_cores)
        {
            // An op with FP32 inputs can compute in TF32, which only its kernel shows.
            run.slices.label[op_slice] = *on_tensor_cores.entry((op, label)).or_insert_with(|| {
                let of_op = run.labels.attributes(op).op_metrics.precision;
                let of_kernel = conventions::kernel_precision(run.labels.name(label), true, of_op);
                let precision =
                    if of_op.is_none_or(|of_op| of_op == Precision::Fp32) { of_kernel } else { of_op };
                run.labels.with_attributes(op, |attributes| attributes.op_metrics.precision = precision)
            });
        }
        if role == Role::CopyToDevice && run.labels[call].role == Role::DeviceCall {
            let enqueue = || {
                run.labels.with_attributes(call, |attributes| {
                    attributes.op_metrics.input = Some(InputKind::Enqueueing)
                })
            };
            run.slices.label[launch] = *enqueueing.entry(call).or_insert_with(enqueue);
        }
    });
}

/// Each kernel of a compiled op carries the op's FLOPs. Only the one that takes longest keeps them.
fn count_flops_once(run: &mut Run) {
    let has_flops = |run: &Run, label: LabelId| {
        let role = run.labels[label].role;
        (role.is_kernel() || role.is_copy()) && run.labels.attributes(label).op_metrics.flops.is_some()
    };
    if !run.labels.ids().any(|label| has_flops(run, label)) {
        return;
    }
    let mut times = vec![0; run.labels.iter().count()];
    for_each_slice_on(run, true, |run, slice| {
        let time = &mut times[run.slices.label[slice].0 as usize];
        *time = run.slices.duration[slice].saturating_add(*time);
    });
    let key = |run: &Run, label: LabelId| {
        // Programs can share a name, and so can their ops.
        let attributes = run.labels.attributes(label);
        (run.labels[label].op, attributes.shapes, attributes.op_metrics.flops)
    };
    let mut longest: Map<_, LabelId> = Map::default();
    for label in run.labels.ids().filter(|&label| has_flops(run, label)) {
        let best = longest.entry(key(run, label)).or_insert(label);
        *best = if times[label.0 as usize] > times[best.0 as usize] { label } else { *best };
    }
    let mut replacements: Vec<LabelId> = run.labels.ids().collect();
    for label in &mut replacements {
        if has_flops(run, *label) && run.labels[longest[&key(run, *label)]].name != run.labels[*label].name {
            *label = run.labels.with_attributes(*label, |attributes| attributes.op_metrics.flops = Some(0));
        }
    }
    for_each_slice_on(run, true, |run, slice| {
        run.slices.label[slice] = replacements[run.slices.label[slice].0 as usize]
    });
}

/// Everything that an input stage or a loader calls, on any thread, is input work.
fn mark_input_work(run: &mut Run) {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        Unknown,
        Inside,
        Outside,
    }
    let calls_functions = |label| {
        run.labels.attributes(label).op_metrics.input.is_some_and(|kind| kind != InputKind::Enqueueing)
    };
    let is_caller: Vec<bool> = run.labels.ids().map(calls_functions).collect();
    if !is_caller.contains(&true) {
        return;
    }
    let (mut states, mut chain) = (Column::filled(State::Unknown, run.slices.start.len()), Vec::new());
    let mut variants: Vec<Option<LabelId>> = vec![None; is_caller.len()];
    for_each_slice_on(run, false, |run, slice| {
        let mut next = Some(slice);
        let state = loop {
            match next {
                None => break State::Outside,
                Some(known) if states[known] != State::Unknown => break states[known],
                Some(earlier) => {
                    // Marking the slice before following its links ends the walk if they form a cycle.
                    states[earlier] = State::Outside;
                    chain.push(earlier);
                    if is_caller.get(run.slices.label[earlier].0 as usize) == Some(&true) {
                        break State::Inside;
                    }
                    next = run.slices.cause[earlier].get().or(run.slices.parent[earlier].get());
                }
            }
        };
        chain.drain(..).for_each(|member| states[member] = state);
        let label = run.slices.label[slice];
        if state == State::Inside
            && let Some(variants) = variants.get_mut(label.0 as usize)
        {
            let mark = || {
                run.labels.with_attributes(label, |attributes| {
                    attributes.op_metrics.input = attributes.op_metrics.input.or(Some(InputKind::Function))
                })
            };
            run.slices.label[slice] = *variants.get_or_insert_with(mark);
        }
    });
}
