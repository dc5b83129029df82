use model::{BatchFilter, EnginePhase, Scope};
use protocol::tables::TableName;

use super::*;

const KEYS: &str = "step phase requests tokens";

#[test]
fn empty_and_doubled_markers_are_no_steps() {
    let mut job = server();
    job.around("user_annotation", &prefill(30, 0), |job| step(job, "step[EXTEND bs=1 toks=30]", 5.0));
    job.range(&decode(0), 0.1);
    step(&mut job, "step[DECODE bs=1]", 2.0);
    job.range("step[IDLE bs=0]", 0.1);
    assert_eq!(rows(&job.run(), TableName::Iterations, KEYS), ["1 | prefill | 1 | 30", "2 | decode | 1 | 1"]);
}

#[test]
fn a_count_that_is_not_recorded_is_absent() {
    let run =
        steps(&[("execute_new_2_cached_0".into(), 1, 9.0), ("execute_new_0_cached_2".into(), 1, 3.0)]).run();
    assert_eq!(rows(&run, TableName::Iterations, KEYS), ["1 | prefill | 2 | null", "2 | decode | 2 | 2"]);
}

#[test]
fn work_belongs_to_the_step_that_launched_it_although_it_runs_in_the_next() {
    let marker = |(at, name): (i64, String)| host("user_annotation", &name, at, 100);
    let markers = [(1000, prefill(64, 0)), (2000, decode(1)), (9000, decode(1))].map(marker);
    let work =
        [launch("gemm", 1010, 1500, 7000), launch("gemm", 2010, 8500, 1000), launch("gemm", 9010, 9500, 900)];
    let run = open_events(markers.into_iter().chain(work.concat()));
    assert_eq!(
        rows(&run, TableName::Iterations, "phase device_us"),
        ["prefill | 7000", "decode | 1000", "decode | 900"]
    );
}

#[test]
fn the_ranges_of_tensorrt_llm_in_nsight_are_steps() {
    let mut recording = crate::import::nsight::recording::Recording::new();
    for (at, name) in [(1000, "0: 2 ctx reqs, 0 gen reqs"), (2000, "1: 0 ctx reqs, 2 gen reqs")] {
        recording.range(&format!("[Executor] _forward_step {name}"), at, 500);
        recording.launch("gemm", at + 10, at + 20, 700);
    }
    assert_eq!(
        rows(&open(recording.export()), TableName::Iterations, KEYS),
        ["1 | prefill | 2 | null", "2 | decode | 2 | 2"]
    );
}

#[test]
fn generate_has_one_prefill_and_then_decodes() {
    let job = Loop::of(4, |job, number| {
        let ids = json!({ "Input Dims": [[1000, 64], [2, if number == 1 { 9 } else { 1 }]] });
        job.events.push(with_args(host("cpu_op", "aten::embedding", job.now, 100), ids));
        job.pause(0.1).kernel("aten::mm", "gemm", 5.0);
    });
    assert_eq!(
        rows(&job.run(), TableName::Iterations, KEYS),
        ["1 | prefill | 2 | 18", "2 | decode | 2 | 2", "3 | decode | 2 | 2", "4 | decode | 2 | 2"]
    );
}

#[test]
fn the_steps_of_two_calls_of_generate_are_their_tokens() {
    let run = open_path("tests/fixtures/samples/server.json.zst");
    assert_eq!(
        rows(&run, TableName::IterationSizes, "phase requests steps"),
        ["prefill | 2 | 1", "prefill | 16 | 1", "decode | 2 | 3", "decode | 16 | 3"]
    );
}

#[test]
fn a_scope_takes_one_phase_and_size_and_by_default_all() {
    let run = steps(&[
        (decode(4), 2, 10.0),
        (prefill(900, 4), 1, 70.0),
        (decode(5), 1, 11.0),
        (decode(4), 1, 13.0),
    ])
    .run();
    let spread = |phase, requests| {
        let scope = BatchFilter { phase, requests }.narrow(Scope::default(), &run.engine_batches());
        [
            rows_in(&run, TableName::StepSpread, scope.clone(), "steps mean_us"),
            rows_in(&run, TableName::Kernels, scope, "calls total_us"),
        ]
        .concat()
    };
    assert_eq!(spread(None, None), ["5 | 22800", "5 | 114000"]);
    assert_eq!(spread(Some(EnginePhase::Mixed), None), ["1 | 70000", "1 | 70000"]);
    assert_eq!(spread(Some(EnginePhase::Decode), Some(4)), ["3 | 11000", "3 | 33000"]);
    assert_eq!(
        rows(&run, TableName::IterationSizes, "phase requests steps duration_us tokens_per_s"),
        ["mixed | 5 | 1 | 70000 | 12914", "decode | 4 | 3 | 11000 | 364", "decode | 5 | 1 | 11000 | 455"]
    );
}

#[test]
fn compare_goes_by_steps_of_equal_size() {
    let file = |rows: &[(String, usize, f64)]| steps(rows).file(json!({}));
    let files = [
        ("base.json", file(&[(prefill(512, 0), 2, 30.0), (decode(4), 20, 10.0), (decode(64), 3, 20.0)])),
        (
            "other-load.json",
            file(&[(prefill(512, 0), 2, 30.0), (decode(4), 3, 10.0), (decode(64), 20, 20.0)]),
        ),
        ("slow-prefill.json", file(&[(prefill(512, 0), 2, 45.0), (decode(4), 20, 10.0)])),
        ("unlike.json", file(&[(decode(16), 20, 10.0)])),
    ];
    let root = folder("engine-compare", &files.each_ref().map(|(name, text)| (*name, text.as_bytes())));
    let check = |after: &str| run_in(&root, &format!("compare base.json {after} --fail-over 5"));
    assert_eq!(check("other-load.json").0, Some(0));
    for (after, reason) in [
        ("slow-prefill.json", "prefill steps are 50.0% slower"),
        ("unlike.json", "decode step of 16 requests in the later"),
    ] {
        let (status, message) = check(after);
        assert!(status == Some(1) && message.contains(reason), "{message}");
    }
    assert_eq!(check("slow-prefill.json --phase decode").0, Some(0));
    assert!(
        run_in(&root, "table steps unlike.json --phase prefill")
            .1
            .contains("has no step of an inference engine")
    );
}
