//! SageMaker's `profiler-output`: its files on one clock, its steps, and its damage.

use serde_json::{Value, json};

use import::{Loading, ParseJob, ParseResult};
use model::{Run, Scope};
use protocol::export::ExportFormat;
use protocol::load::Clocks;
use protocol::tables::TableName;
use source::Input;

use crate::support::*;

pub const START_SECONDS: i64 = 1_767_225_600;
const START_MICROS: i64 = START_SECONDS * 1_000_000;

/// The system metrics of a node, with a line for each core at each second.
pub fn samples(
    node: &str,
    cores: u32,
    seconds: impl IntoIterator<Item = i64>,
    value: impl Fn(u32, i64) -> f64,
) -> String {
    let line = |second: i64, core: u32| {
        let sample = json!({
            "Type": "cpu", "Name": format!("cpu{core}"), "Dimension": "CPUUtilization",
            "Value": value(core, second), "NodeId": node, "Timestamp": START_SECONDS + second,
        });
        format!("{sample}\n")
    };
    seconds.into_iter().flat_map(|second| (0..cores).map(move |core| line(second, core))).collect()
}

pub fn sample_file(node: &str, minute: i64, text: impl AsRef<[u8]>) -> Input {
    input(&format!("job/system/incremental/2026010100/{}.{node}.json", START_SECONDS + 60 * minute), text)
}

/// A timeline whose times count from `base` microseconds into the job. Each event comes with its phase.
fn timeline(name: &str, base: i64, events: &[(&str, Value)]) -> Input {
    let naming =
        |pid: usize, args: Value| json!({ "name": "process_name", "ph": "M", "pid": pid, "args": args });
    let mut all = vec![naming(0, json!({ "start_time_since_epoch_in_micros": START_MICROS + base }))];
    for (phase, event) in events {
        let pid = events.iter().position(|(other, _)| other == phase).unwrap();
        all.extend([naming(pid, json!({ "name": phase })), with(event.clone(), "pid", pid.into())]);
    }
    let path = format!("job/framework/pevents/2026010100/{}_{name}.json", START_MICROS + base);
    input(&path, Value::from(all).to_string())
}

fn event(name: &str, start: i64, length: i64, args: Value) -> Value {
    json!({ "name": name, "ph": "X", "ts": start, "dur": length, "args": args })
}

fn step(number: i64, start: i64, length: i64) -> (&'static str, Value) {
    let name = "Step:ModeKeys.TRAIN";
    (name, event(name, start, length, json!({ "pid": 7, "step_num": number.to_string() })))
}

/// A job of ten one-second steps, of which step 5 waits four more seconds for its batch while the cores are
/// idle.
pub fn stalled_job() -> Run {
    let (mut events, mut now) = (Vec::new(), 0);
    for number in 0..10 {
        let wait = if number == 5 { 4_100_000 } else { 100_000 };
        events.extend([
            (
                "DataLoaderWorker",
                event("DataLoaderWorker::Fetch", now, wait, json!({ "worker_id": number % 2 })),
            ),
            ("DataLoaderIter", event("DataLoaderIter::GetNext", now, wait, json!({}))),
            ("Forward", event("Net", now + wait, 300_000, json!({}))),
            ("Backward(post-forward)", event("Net", now + wait + 300_000, 600_000, json!({}))),
            step(number, now + wait, 900_000),
        ]);
        now += wait + 900_000;
    }
    let load = samples("algo-1", 2, 0..14, |_, second| if (5..9).contains(&second) { 2.0 } else { 90.0 });
    try_open_all(&[timeline("7-algo-1_pythontimeline", 0, &events), sample_file("algo-1", 0, load)]).unwrap()
}

#[test]
fn the_wait_between_two_steps_counts_to_the_later() {
    let run = stalled_job();
    assert_eq!(
        rows(&run, TableName::Steps, "step start_us duration_us input_us marked_us")[4..7],
        [
            "4 | 4000000 | 1000000 | 100000 | 900000",
            "5 | 5000000 | 5000000 | 4100000 | 900000",
            "6 | 10000000 | 1000000 | 100000 | 900000",
        ]
    );
    assert_eq!(problems(&run), [""; 0]);
}

#[test]
fn every_kind_of_file_lands_on_one_clock() {
    let detailed = "job/framework/tensorflow/detailed_profiling/2026010100/000000001";
    let fetch = event("dataset::GetNext", 500_000, 10, json!({}));
    let edge = |name: &str, phase: &str, at: i64| ("grad_0", json!({ "name": name, "ph": phase, "ts": at }));
    let files = [
        timeline("7-algo-1_pythontimeline", 1_000_000, &[step(1, 0, 5_000_000)]),
        timeline("7-algo-1_model_timeline", 1_500_000, &[("DataIterator", fetch)]),
        timeline("7-algo-1_horovod_timeline", 3_000_000, &[edge("ALLREDUCE", "B", 0)]),
        timeline("7-algo-1_horovod_timeline", 3_500_000, &[edge("", "E", 0)]),
        timeline(
            "9-algo-2_smdataparallel_timeline",
            4_000_000,
            &[edge("BROADCAST", "B", 0), edge("", "E", 20)],
        ),
        input(
            &format!(
                "{detailed}/7-algo-1_{}_{}.metadata",
                START_MICROS + 5_000_000,
                START_MICROS + 6_000_000
            ),
            "",
        ),
        input(
            &format!("{detailed}/plugins/profile/2026_01_01_00_00_05/ip-10.trace.json.gz"),
            gzip(trace([host("", "MatMul", 250, 30)])),
        ),
        input(&format!("job/{START_MICROS}_7-algo-1_merged_timeline.json"), trace([host("", "copy", 0, 1)])),
        sample_file("algo-2", 0, samples("algo-2", 1, 1..3, |_, _| 50.0)),
        sample_file("algo-1", 0, samples("algo-1", 1, 0..2, |_, _| 60.0)),
    ];
    let run = try_open_all(&files).unwrap();
    let mut slices = rows(&run, TableName::Slices, "start_us duration_us name");
    slices.sort();
    assert_eq!(
        slices,
        [
            "1000000 | 5000000 | Step:ModeKeys.TRAIN",
            "2000000 | 10 | dataset::GetNext",
            "3000000 | 500000 | ALLREDUCE",
            "4000000 | 20 | BROADCAST",
            "5000250 | 30 | MatMul",
        ]
    );
    assert_eq!(
        rows(&run, TableName::System, "node time_us"),
        ["algo-1 | 0", "algo-1 | 1000000", "algo-2 | 1000000", "algo-2 | 2000000"]
    );
    assert_eq!(rows(&run, TableName::Dataloaders, "name"), ["dataset::GetNext"]);
    assert_eq!(run.hosts.iter().map(|host| &host.name).collect::<Vec<_>>(), ["algo-1", "algo-2"]);
    assert_eq!(problems(&run), [""; 0]);
    assert!(note(&run, "passed-over").contains("merged_timeline"));

    let run_files = &import::discovery::discover(&files).runs[0];
    let mut loading = Loading::new(run_files, Clocks::Aligned);
    loading.delegate_all();
    for file in &run_files.files {
        let bytes = ParseJob::new(file.clone()).run(&files).into_bytes();
        loading.accept(&[], ParseResult::from_bytes(&bytes).unwrap());
    }
    let contents = |run: &Run| {
        let tables = [TableName::Slices, TableName::System, TableName::Steps]
            .map(|name| export(run, name, Scope::default(), ExportFormat::Csv));
        (tables, Vec::from_iter(run.sources.iter().map(|source| source.format.clone())), run.health.notes())
    };
    assert!(contents(&loading.finish(&[]).unwrap()) == contents(&run), "workers must give the same run");
}

#[test]
fn a_series_is_named_by_its_metric_and_what_was_measured() {
    let line = |(kind, name, dimension): (&str, &str, &str)| {
        format!(
            r#"{{"Type":"{kind}","Name":"{name}","Dimension":"{dimension}","Value":1,"NodeId":"a","Timestamp":1591748109.2321954}}"#
        )
    };
    let kinds = [
        ("memory", "MemoryUsedPercent", ""),
        ("cpu", "cpu10", "CPUUtilization"),
        ("cpu", "cpu2", "CPUUtilization"),
        ("gpu", "gpu0", "GPUUtilization"),
        ("network", "ReceiveBytesPerSecond", "Algorithm"),
        ("fan", "Speed", ""),
    ];
    let run = open(kinds.map(line).join("\n"));
    assert_eq!(
        rows(&run, TableName::System, "metric unit"),
        [
            "GPUUtilization/gpu0 | %",
            "CPUUtilization/cpu2 | %",
            "CPUUtilization/cpu10 | %",
            "MemoryUsedPercent | %",
            "ReceiveBytesPerSecond/Algorithm | B/s",
            "Speed | ",
        ]
    );
    assert_eq!(run.origin(Default::default()), Some(1_591_748_109_232_195_400));
}

#[test]
fn damaged_samples_load_with_a_note_each() {
    let of = |node, cores, seconds| samples(node, cores, seconds, |_, second| second as f64);
    let last = of("algo-1", 2, 180..184);
    let files = [
        sample_file("algo-1", 3, &last[..last.len() - 30]),
        sample_file("algo-1", 1, of("algo-1", 2, 0..31)),
        sample_file("algo-1", 0, of("algo-1", 2, 30..50) + "upload failed\n" + &of("algo-1", 2, 50..60)),
        sample_file("algo-2", 0, of("algo-2", 3, 0..60)),
    ];
    let run = try_open_all(&files).unwrap();
    assert_eq!(
        rows(&run, TableName::SystemSummary, "node metric samples")[..3],
        [
            "algo-1 | CPUUtilization/cpu0 | 64",
            "algo-1 | CPUUtilization/cpu1 | 63",
            "algo-2 | CPUUtilization/cpu0 | 60",
        ]
    );
    let mut warnings = problems(&run);
    warnings.sort();
    assert_eq!(warnings, ["metric-gaps 1", "repeated-samples 2", "skipped-lines 1", "truncated 1"]);
    assert!(note(&run, "metric-gaps").contains("121 s on algo-1, from 59.0 s"));
    assert!(note(&run, "uneven-nodes").contains("2 on algo-1 and 3 on algo-2"));
    assert!(note(&run, "unordered-samples").contains("CPUUtilization cpu0 on algo-1"));
    assert!(run.metrics.gauges[0].series[0].values.is_sorted());
}
