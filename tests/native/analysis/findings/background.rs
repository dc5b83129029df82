//! Python threads other than the loop's, whose calls the tracer records whether they work or wait.

use serde_json::json;

use super::loops::*;
use crate::support::*;

const WAIT: &str = "threading.py(323): wait";
const SAVE: &str = "torch/serialization.py(9): save";

/// Adds a call that starts now on a background thread. The loop does not wait for it.
fn in_background<'a>(job: &'a mut Loop, frame: &str, millis: f64) -> &'a mut Loop {
    if millis > 0.0 {
        job.events.push(slice("python_function", frame, (100, 101), job.now, micros(millis)));
    }
    job
}

#[test]
fn a_wait_is_not_a_stragglers_extra_work() {
    let file = |rank: i32| {
        let late = f64::from(rank) * 200.0;
        let job = Loop::of(6, |job, number| {
            in_background(job, WAIT, if rank == 1 && number == 1 { 1800.0 } else { 0.0 })
                .call("python_function", "train.py(7): augment", late)
                .compute(100.0)
                .range("gloo:all_reduce", 205.0 - late);
        });
        input(
            &format!("job/{rank}.json"),
            job.file(json!({ "distributedInfo": { "rank": rank, "world_size": 2 } })),
        )
    };
    let finding = findings(&try_open_all(&[0, 1].map(file)).unwrap()).remove(0);
    assert!(finding.summary.ends_with("it spends 200 ms more in augment."), "{finding:?}");
    assert_eq!(finding.source, "train.py(7): augment");
}

#[test]
fn a_wait_does_not_explain_slow_steps() {
    let job = Loop::of(12, |job, number| {
        in_background(job, WAIT, every(5, number, 200.0)).compute(100.0).call(
            "python_function",
            "train.py(7): upload",
            every(5, number, 120.0),
        );
    });
    assert_eq!(job.verdict(), ["!step-outliers: upload 20"]);
}

#[test]
fn a_call_with_the_name_of_the_cause_adds_no_cost() {
    let job =
        Loop::of(12, |job, number| {
            in_background(job, "train.py(7): upload", if number == 3 { 90.0 } else { 0.0 })
                .compute(100.0)
                .call("python_function", "train.py(7): upload", every(5, number, 120.0));
        });
    assert_eq!(job.verdict(), ["!step-outliers: upload 20"]);
    assert_eq!(job.findings()[0].steps, [5, 10]);
}

#[test]
fn only_the_loops_own_save_is_a_pause() {
    let job = |own| {
        Loop::of(12, |job, number| {
            in_background(job, SAVE, every(4, number, 90.0)).compute(100.0).call(
                "python_function",
                SAVE,
                every(4, number, own),
            );
        })
    };
    assert_eq!(job(0.0).verdict(), ["bound: host compute"]);
    let summary = job(80.0).findings().remove(0).summary;
    assert!(summary.ends_with("up to 80.0 ms, on average 20.0 ms of the 120 ms step (17%)."), "{summary}");
}
