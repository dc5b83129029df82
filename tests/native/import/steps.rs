//! Tests which time belongs to which step, and which markers are steps at all.

use serde_json::json;

use model::Run;
use protocol::tables::TableName;

use crate::analysis::findings::loops::*;
use crate::support::*;

/// Builds one iteration for each of `numbers`. Its body must add the marker.
fn job(numbers: &[i64], mut iteration: impl FnMut(&mut Loop, i64)) -> Loop {
    let mut job = Loop::of(0, |_, _| {});
    numbers.iter().for_each(|&number| iteration(&mut job, number));
    job
}

fn marked(job: &mut Loop, number: i64, millis: f64) -> &mut Loop {
    job.around("user_annotation", &format!("ProfilerStep#{number}"), |job| {
        _ = job.kernel("aten::mm", "k", millis)
    })
}

fn millis(run: &Run) -> Vec<f64> {
    rows(run, TableName::Steps, "duration_us")
        .iter()
        .map(|time| (time.parse::<f64>().unwrap() / 100.0).round() / 10.0)
        .collect()
}

#[test]
fn a_wait_belongs_to_the_marker_after_it() {
    let loading = |name: &'static str| {
        job(&[1, 2, 3, 4], move |job, number| _ = marked(job.range(name, 10.0 * number as f64), number, 10.0))
    };
    for name in [LOADER, "fetch"] {
        assert_eq!(millis(&loading(name).run()), [20.0, 30.0, 40.0, 50.0], "{name}");
    }
}

#[test]
fn what_follows_from_a_markers_work_stays_with_it() {
    let job = job(&[1, 2, 3], |job, number| {
        marked(job.range(LOADER, 5.0), number, 10.0).kernel("aten::argmax", "sample", number as f64);
    });
    assert_eq!(millis(&job.run()), [16.0, 17.0, 18.0]);
    assert_eq!(rows(&job.run(), TableName::Steps, "marked_us"), ["10000"; 3]);
}

#[test]
fn an_engine_keeps_its_bookkeeping_but_not_its_wait_for_requests() {
    let names = ["step[EXTEND bs=1 toks=90]", "step[DECODE bs=1]", "step[DECODE bs=2]", "step[IDLE bs=0]"];
    let job = job(&[0, 1, 2, 3], |job, at| {
        job.pause(if at == 2 { 100.0 } else { 0.0 }).around("user_annotation", names[at as usize], |job| {
            match at {
                3 => _ = job.pause(0.1),
                _ => _ = job.kernel("aten::mm", "k", 5.0),
            }
        });
        if at < 3 {
            job.kernel("aten::argmax", "sample", 1.0).range("bookkeep", 2.0);
        }
    });
    assert_eq!(millis(&job.run()), [8.0, 8.0, 108.0]);
}

#[test]
fn a_pause_between_cycles_in_one_file_is_no_step_and_not_idle() {
    let job = job(&[2, 3, 4, 8, 9, 10], |job, number| {
        _ = marked(job.pause(if number == 8 { 500.0 } else { 0.0 }), number, 10.0)
    });
    assert_eq!(millis(&job.run()), [10.0; 6]);
    assert_eq!(rows(&job.run(), TableName::Idle, "idle_us span_us")[0], "0 | 60000");
}

#[test]
fn numbers_that_count_samples_skip_no_steps() {
    let job = job(&[256, 512, 768], |job, number| _ = marked(job.range(LOADER, 30.0), number, 10.0));
    assert_eq!(millis(&job.run()), [40.0; 3]);
}

#[test]
fn a_last_marker_in_which_the_loader_ends_is_no_step() {
    let job = Loop::of(4, |job, number| match number {
        4 => _ = job.range(LOADER, 80.0),
        _ => _ = job.range(LOADER, 1.0).compute(10.0),
    });
    assert_eq!(millis(&job.run()), [11.0; 3]);
}

#[test]
fn several_optimizers_make_one_step() {
    let update = |job: &mut Loop, name: &str| _ = job.range(&format!("Optimizer.step#{name}.step"), 1.0);
    let critic = job(&[1, 2, 3], |job, _| {
        (0..3).for_each(|_| update(job.range(LOADER, 1.0).compute(4.0), "RMSprop"));
        update(job.call("cpu_op", "aten::conv2d", 1.0), "RMSprop");
    });
    assert_eq!(millis(&critic.run()), [20.0; 3]);
    let side_by_side = job(&[1, 2, 3], |job, _| {
        update(job.compute(8.0), "Adam");
        update(job, "Adam");
    });
    assert_eq!(millis(&side_by_side.run()), [10.0; 3]);
    let logging = job(&[1, 2, 3, 4, 5, 6], |job, number| {
        update(job.range(LOADER, 1.0).compute(every(2, number, 2.0)).call("cpu_op", "aten::mm", 8.0), "SGD")
    });
    assert_eq!(millis(&logging.run()).len(), 6);
}

#[test]
fn numbered_annotations_are_steps_unless_they_are_parts_of_one() {
    let steps = |prefix: &str, numbers: &[i64]| {
        let body = |job: &mut Loop, number| {
            _ = job.around("user_annotation", &format!("{prefix}{number}"), |job| {
                _ = job.kernel(&format!("op{number}"), "k", 5.0)
            })
        };
        job(numbers, body).run().steps.len()
    };
    assert_eq!(steps("iteration ", &[8, 9, 10, 11]), 4);
    assert_eq!(steps("layer_", &[0, 1, 2, 3]), 0);
    assert_eq!(steps("encoder.", &[0, 1, 2, 0, 1, 2]), 2);
}

#[test]
fn a_closure_is_not_the_optimizers_time_without_lightnings_ranges_either() {
    let job = Loop::of(3, |job, _| {
        job.around("user_annotation", "Optimizer.step#SGD.step", |job| {
            job.kernel("aten::mm", "k", 5.0).kernel(
                "autograd::engine::evaluate_function: MmBackward0",
                "k",
                9.0,
            );
            job.kernel("aten::add_", "k", 1.0);
        });
    });
    let layers = rows(&open(job.file(json!({}))), TableName::Layers, "name total_us");
    assert_eq!(layers, ["(no layer) | 42000", "Optimizer.step#SGD.step | 3000"]);
}

#[test]
fn a_first_step_begins_once_the_device_has_finished_its_unrecorded_work() {
    let job = |delay: i64| {
        let marker = host("user_annotation", "ProfilerStep#1", 0, 2000);
        millis(&open_events([marker].into_iter().chain(launch("k", 1000, 1000 + delay, 10_000))))
    };
    assert_eq!([job(90_000), job(100)], [[10.0], [11.1]]);
}

#[test]
fn repeated_blocks_collectives_and_a_pools_tasks_are_no_steps() {
    let blocks = |name: &'static str, kernel: &'static str| {
        let job = job(&[0, 1, 2, 3], move |job, _| {
            _ = job.around("user_annotation", name, |job| _ = job.device("kernel", kernel, 5.0).pause(5.0))
        });
        open_events(job.events.into_iter().chain(launch("k", 99_000, 99_000, 1000))).steps.len()
    };
    assert_eq!(
        [
            blocks("predict", "k"),
            blocks("decoder_block", "k"),
            blocks("nccl:all_reduce", "ncclKernel_AllReduce")
        ],
        [4, 0, 0]
    );
    let task = |at: i64| with(slice("rollout", "rollout", (1, 1), 1000 * at, 900), "tid", "worker:1".into());
    let tasks = (0..8).map(task);
    assert!(open_events(tasks).steps.is_empty());
}

#[test]
fn what_repeats_inside_numbered_layers_is_no_step() {
    let pass = job(&[0, 1, 2, 3], |job, layer| {
        job.around("user_annotation", &format!("TransformerLayer_{layer}"), |job| {
            job.around("user_annotation", "FeedForward", |job| _ = job.kernel("aten::mm", "k", 5.0));
        });
    });
    assert_eq!(pass.run().steps.len(), 0);
}

#[test]
fn what_repeats_inside_one_call_of_an_optimizer_is_no_step() {
    let update = job(&[1], |job, _| {
        job.around("user_annotation", "Optimizer.step#Muon.step", |job| {
            (0..9).for_each(|_| _ = job.compute(1.0))
        });
    });
    assert_eq!(update.run().steps.len(), 0);
}
