//! Tests the comparison of two runs, or of two ranges of steps.

use serde_json::{Value, json};

use crate::analysis::findings::loops::*;
use crate::import::corpus::list;
use crate::support::*;

/// Writes a capture whose steps take 100 ms ± `jitter`, plus whatever `more` adds.
fn capture(name: &str, steps: i64, jitter: f64, more: impl Fn(&mut Loop, i64)) -> String {
    let job = Loop::of(steps, |job, number| {
        more(job.compute(100.0 - jitter + every(2, number, 2.0 * jitter)), number)
    });
    write(&format!("compare/{name}.json"), job.file(json!({})))
}

fn compare(arguments: &[&str]) -> Value {
    stepscope_json(&[&["compare", "--json"], arguments].concat())
}

fn rows(changes: &Value, table: &str, keys: &str) -> Vec<String> {
    let line = |row: &Value| {
        keys.split(' ').map(|key| row[key].to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
    };
    list(&changes[table]).iter().map(line).collect()
}

#[test]
fn changes_are_per_step_and_the_cause_comes_first() {
    let before = capture("loader", 6, 1.0, |job, _| _ = job.range(LOADER, 50.0));
    let after = capture("cast", 20, 1.0, |job, _| _ = job.call("cpu_op", "aten::to", 2.0));
    let changes = compare(&[&before, &after]);
    assert_eq!(
        [&changes["verdict"], &changes["change_us"], &changes["change_percent"]],
        [&json!("faster"), &json!(-48000.0), &json!(-32.0)]
    );
    assert_eq!(rows(&changes, "parts", "name change_us"), ["Input -50000", "Host compute 2000"]);
    let ops = rows(&changes, "ops", "name before_us after_us status");
    assert_eq!(
        [&ops[0], &ops[2], &ops[1]],
        [
            &format!("{LOADER} 50000 null disappeared"),
            "aten::op0 10000 10000 null",
            "aten::to null 2000 appeared"
        ]
    );
    assert_eq!(rows(&changes, "findings", "status kind"), ["fixed input-bound"]);
    assert_eq!(rows(&compare(&[&after, &before]), "findings", "status kind"), ["new input-bound"]);
    assert_eq!(rows(&compare(&[&before, &before]), "findings", "status kind"), ["remains input-bound"]);
}

#[test]
fn kernels_and_layers_change_between_two_ranges_of_one_run() {
    let path = capture("ranges", 12, 0.0, |job, number| {
        job.around("python_function", "nn.Module: Head_0", |job| {
            _ = job.kernel("aten::mm", "gemm", if number > 6 { 30.0 } else { 10.0 })
        });
    });
    let changes = compare(&[&path, &path, "--before-steps", "1-4", "--after-steps", "7-12"]);
    assert_eq!(rows(&changes, "kernels", "name before_us after_us calls_after"), ["gemm 10000 30000 1"]);
    assert_eq!(rows(&changes, "layers", "name change_us"), ["Head_0 20000"]);
}

#[test]
fn the_check_fails_on_a_slow_down_whatever_the_noise() {
    let status = |before: &str, after: &str| {
        stepscope(&["compare", before, after, "--fail-over", "5"]).status.code().unwrap()
    };
    let slower = |name, jitter, by| capture(name, 8, jitter, |job, _| _ = job.compute(by));
    let (steady, noisy) = (slower("steady", 1.0, 0.0), slower("noisy", 15.0, 0.0));
    assert_eq!(status(&steady, &slower("by-8", 1.0, 8.0)), 1);
    assert_eq!(status(&slower("by-8", 1.0, 8.0), &steady), 0);
    assert_eq!(status(&steady, &slower("by-4", 1.0, 4.0)), 0);
    assert_eq!(status(&noisy, &slower("noisy-by-8", 15.0, 8.0)), 1);
    assert_eq!(status(&noisy, &slower("noisy-again", 12.0, 0.0)), 0);
    assert_eq!(status(&noisy, &slower("noisy-by-3", 15.0, 3.0)), 0);
    let warm_up =
        capture("warm-up", 9, 1.0, |job, number| _ = job.compute(if number == 1 { 900.0 } else { 0.0 }));
    assert_eq!(status(&steady, &warm_up), 0);
    // Slow steps with a known cause are not noise, however much they increase the variance.
    assert_eq!(
        status(
            &steady,
            &capture("uploads", 16, 1.0, |job, number| _ = job.range("upload", every(8, number, 400.0)))
        ),
        1
    );
    let single = capture("single", 1, 0.0, |_, _| {});
    assert_eq!((status(&single, &single), &compare(&[&single, &single])["verdict"]), (1, &json!("unknown")));
    assert_eq!(stepscope(&["compare", &steady, &steady, "--fail-over", "NaN"]).status.code(), Some(2));
}

#[test]
fn the_noise_is_welchs_interval() {
    // Both runs have 8 steps and a standard deviation of 10.69 ms, which gives 14 degrees of freedom.
    // The interval is 2.145 × 10.69 × √(2/8) ms.
    let path = capture("welch", 8, 10.0, |_, _| {});
    assert_eq!((compare(&[&path, &path])["noise_us"].as_f64().unwrap() / 100.0).round(), 115.0);
}

#[test]
fn unrelated_runs_and_empty_scopes_are_reported() {
    let changes = compare(&[PYTORCH, TENSORFLOW]);
    assert!(
        changes["are_related"] == false && changes["summary"].as_str().unwrap().contains("little in common")
    );
    assert_eq!(compare(&[PYTORCH, PYTORCH])["are_related"], true);
    let output = stepscope(&["compare", PYTORCH, PYTORCH, "--after-steps", "900"]);
    assert!(
        output.status.code() == Some(1)
            && String::from_utf8_lossy(&output.stderr).contains("no steps or events")
    );
}

/// Writes a capture with steps of these durations, in ms.
fn steps_of(name: &str, durations: &[f64]) -> String {
    let job = Loop::of(durations.len() as i64, |job, number| _ = job.compute(durations[number as usize - 1]));
    write(&format!("compare/{name}.json"), job.file(json!({})))
}

/// Writes a folder in which each rank's steps take the given time, and returns its path.
fn ranks_of(name: &str, durations: &[f64]) -> String {
    let file = |(rank, duration): (usize, &f64)| {
        let header = json!({ "distributedInfo": { "rank": rank, "world_size": 4 } });
        write(
            &format!("compare/{name}/{rank}.json"),
            Loop::of(6, |job, _| _ = job.compute(*duration)).file(header),
        )
    };
    let paths: Vec<String> = durations.iter().enumerate().map(file).collect();
    paths[0].trim_end_matches("/0.json").into()
}

#[track_caller]
fn assert_fails(before: &str, after: &str, reason: &str) {
    let output = stepscope(&["compare", before, after, "--fail-over", "5"]);
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && said.contains(reason), "{:?}: {said}", output.status);
}

#[test]
fn the_check_fails_on_a_slow_down_in_few_steps_on_one_rank_or_between_markers() {
    assert_fails(&steps_of("two", &[10.0, 10.4]), &steps_of("two-slower", &[14.6, 17.6]), "57.8% slower");
    let even = steps_of("even", &[10.0; 8]);
    assert_fails(
        &even,
        &steps_of("one-slow", &[10.0, 10.0, 10.0, 10.0, 90.0, 10.0, 10.0, 10.0]),
        "100.0% slower",
    );
    assert_fails(
        &ranks_of("ranks", &[10.0; 4]),
        &ranks_of("last-slow", &[10.0, 10.0, 10.0, 20.0]),
        "100.0% slower on rank 3",
    );
    let mut spaced = Loop::of(0, |_, _| {});
    for number in 1..=8 {
        spaced
            .around("user_annotation", &format!("ProfilerStep#{number}"), |job| _ = job.compute(10.0))
            .pause(40.0);
    }
    assert_fails(&even, &write("compare/spaced.json", spaced.file(json!({}))), "400.0% slower");
}

#[test]
fn the_check_fails_if_it_cannot_judge() {
    let even = steps_of("even-again", &[10.0; 8]);
    let slowing =
        std::fs::read(steps_of("slowing", &[10.0, 10.0, 10.0, 10.0, 50.0, 50.0, 50.0, 50.0])).unwrap();
    let cut = write("compare/cut.json", &slowing[..slowing.len() * 2 / 5]);
    assert_fails(&even, &cut, "The later run has a file that is cut short");
    assert_eq!(compare(&[&even, &cut])["after"]["health"][0]["code"], "truncated");
    let other = Loop::of(8, |job, _| _ = job.call("cpu_op", "aten::svd", 10.0));
    assert_fails(&even, &write("compare/other.json", other.file(json!({}))), "different jobs");
    let all = ranks_of("all-ranks", &[10.0; 4]);
    assert_fails(&all, &ranks_of("three-ranks", &[10.0; 3]), "lacks some of its ranks");
    assert_fails(&all, &ranks_of("one-rank", &[10.0]), "steps of 4 ranks, and the later of 1");
    let on_device = |name, recorded_steps| {
        let job = Loop::of(6, |job, number| {
            job.kernel("aten::add", "k", 10.0).events.pop_if(|_| number > recorded_steps);
        });
        write(&format!("compare/{name}.json"), job.file(json!({})))
    };
    assert_fails(&on_device("all-kernels", 6), &on_device("lost-kernels", 3), "lacks kernels");
}

#[test]
fn a_finding_is_not_fixed_by_recording_less() {
    let leaking = capture("leaking", 8, 0.0, |job, number| {
        _ = job.allocate(1 << 20, number, number << 20).compute(1.0)
    });
    let steady = capture("not-leaking", 8, 0.0, |job, number| _ = job.allocate(8, number, 8).compute(1.0));
    let unrecorded = capture("no-memory-events", 8, 0.0, |job, _| _ = job.compute(1.0));
    assert_eq!(rows(&compare(&[&leaking, &steady]), "findings", "status kind"), ["fixed memory-leak"]);
    assert_eq!(rows(&compare(&[&leaking, &unrecorded]), "findings", "status kind"), ["unknown memory-leak"]);
    let waiting = capture("waiting", 8, 0.0, |job, _| _ = job.range(LOADER, 50.0));
    let single = capture("one-step", 1, 0.0, |_, _| {});
    assert_eq!(rows(&compare(&[&waiting, &single]), "findings", "status kind"), ["unknown input-bound"]);
}

#[test]
fn kernels_without_ops_that_change_their_precision_are_of_the_same_job() {
    let job =
        |kernel: &str| Loop::of(4, |job, _| _ = job.device("kernel", kernel, 5.0).pause(5.0)).file(json!({}));
    let (before, after) = (
        write("fp32.json", job("ampere_sgemm_128x64_nn")),
        write("bf16.json", job("ampere_bf16_s16816gemm_bf16_128x128")),
    );
    assert_eq!(stepscope_json(&["compare", &before, &after, "--json"])["are_related"], true);
}
