//! What the memory is for, why it ran out, and what would make it fit.

use serde_json::{Value, json};

use model::{Run, Scope};
use protocol::finding::Finding;
use protocol::options::Options;
use protocol::tables::TableName;

use super::findings::loops::findings;
use crate::support::*;

const MIB: u64 = 1 << 20;

fn table(name: &str, path: &str) -> Vec<Value> {
    stepscope_json(&["table", name, path, "--format", "json"]).as_array().unwrap().clone()
}

fn cell(rows: &[Value], [key, name, column]: [&str; 3]) -> f64 {
    rows.iter().find(|row| row[key] == name).map_or(0.0, |row| row[column].as_f64().unwrap())
}

#[test]
fn categories_and_predicted_peaks_agree_with_real_runs() {
    for model in ["transformer", "convolutions"] {
        let truth: Value =
            serde_json::from_slice(&read_unzipped(format!("tests/fixtures/memory/{model}/truth.json")))
                .unwrap();
        let path = format!("tests/fixtures/memory/{model}/trace.json.zst");
        let [categories, savings] = ["memory-categories", "memory-savings"].map(|name| table(name, &path));
        for (name, bytes) in truth["categories"].as_object().unwrap() {
            let ratio = cell(&categories, ["name", name, "total_bytes"]) / bytes.as_f64().unwrap();
            assert!((0.9..1.1).contains(&ratio), "{model} {name}: {ratio}");
        }
        for change in ["activation-checkpointing", "half-batch"] {
            let ratio =
                cell(&savings, ["change", change, "peak_bytes"]) / truth["peaks"][change].as_f64().unwrap();
            assert!((0.8..1.2).contains(&ratio), "{model} {change}: {ratio}");
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn a_real_snapshot_has_adams_state_and_the_gradients() {
    let path = corpus("public/other/cuda-snapshot-training");
    let rows = table("memory-categories", path.to_str().unwrap());
    let gibibytes = |bytes: f64| format!("{:.2}", bytes / f64::from(1 << 30));
    let recorded = |name| {
        gibibytes(cell(&rows, ["name", name, "total_bytes"]) - cell(&rows, ["name", name, "before_bytes"]))
    };
    let before = gibibytes(rows.iter().map(|row| row["before_bytes"].as_f64().unwrap()).sum());
    assert_eq!([recorded("optimizer"), recorded("gradients"), before], ["3.16", "1.58", "1.67"], "{rows:?}");
    assert_eq!(
        stepscope_json(&["diagnose", path.to_str().unwrap(), "--json"])["findings"][0]["kind"],
        "memory-peak"
    );
}

/// Returns a snapshot of one segment that is full but for `unused` MiB, in which 64 MiB cannot be allocated.
fn failed(unused: u64, activations: u64) -> Vec<u8> {
    let frames = |file: &str, line: u64, function: &str| {
        json!([
            { "filename": "/env/site-packages/torch/nn/functional.py", "line": 9, "name": "op" },
            { "filename": format!("/env/site-packages/myjob/{file}"), "line": line, "name": function },
        ])
    };
    let (mut blocks, mut history) = (Vec::new(), Vec::new());
    for index in 0..40 {
        let (address, size) = (index * (activations + unused) * MIB / 40, activations * MIB / 40);
        let frames = frames("model.py", 340, "forward");
        blocks
            .push(json!({ "address": address, "size": size, "state": "active_allocated", "frames": frames }));
        blocks.push(json!({ "address": address + size, "size": unused * MIB / 40, "state": "inactive" }));
        history.push(json!({ "action": "alloc", "addr": address, "size": size, "frames": frames }));
    }
    history.push(json!({ "action": "oom", "device_free": 60 * MIB, "size": 64 * MIB, "frames": frames("loss.py", 21, "loss") }));
    pickle(
        &json!({ "segments": [{ "total_size": (activations + unused) * MIB, "blocks": blocks }], "device_traces": [history] }),
    )
}

fn first_finding(run: &Run) -> Finding {
    findings(run).remove(0)
}

#[test]
fn a_failure_names_its_line_the_holder_and_whether_fragmentation_is_the_cause() {
    let full = first_finding(&open(failed(20, 1000)));
    assert!(full.is_failure() && full.source.ends_with("loss.py(21): loss"), "{full:?}");
    for words in [
        "loss.py:21 asked for 64.0 MiB",
        "had 60.0 MiB free",
        "activations 1000 MiB",
        "model.py:340 holds the most",
        "Fragmentation is not the cause",
    ] {
        assert!(full.summary.contains(words), "{words}: {}", full.summary);
    }
    let fragmented = first_finding(&open(failed(400, 600)));
    assert!(
        fragmented.summary.contains("Fragmentation is the cause")
            && fragmented.code.contains("expandable_segments"),
        "{fragmented:?}"
    );
}

#[test]
fn the_largest_batch_fills_the_capacity() {
    let options = Options { capacity: Some(532 * MIB), ..Options::default() };
    let savings = rows_with(
        &open(failed(20, 1000)),
        TableName::MemorySavings,
        options,
        "change peak_bytes fits batch_factor",
    );
    assert!(savings.contains(&format!("half-batch | {} | true | 0.5", 532 * MIB)), "{savings:?}");
    assert_eq!(savings.last(), Some(&format!("largest-batch | {} | true | 0.5", 532 * MIB)));
}

#[test]
fn a_failure_in_a_trace_names_the_users_function() {
    let event = |name: &str, at: i64, bytes: u64| {
        let args = json!({ "Device Type": 1, "Device Id": 0, "Addr": at, "Bytes": bytes, "Total Allocated": MIB, "Total Reserved": MIB });
        json!({ "ph": "i", "name": name, "pid": 100, "tid": 100, "ts": at, "args": args })
    };
    let run = open_events([
        host("python_function", "train.py(7): step", 0, 100),
        event("[memory]", 10, MIB),
        event("[OutOfMemory]", 20, 8 * MIB),
    ]);
    assert!(
        first_finding(&run).summary.starts_with("train.py:7 asked for 8.00 MiB on GPU 0"),
        "{:?}",
        findings(&run)
    );
}

/// The sample's last forward pass fails, and the exception then frees its activations.
#[test]
fn at_a_failure_the_forward_pass_holds_activations_and_the_failed_block_is_not_live() {
    let path = "tests/fixtures/samples/memory.json.zst";
    let [categories, lines, savings] =
        ["memory-categories", "memory-lines", "memory-savings"].map(|name| table(name, path));
    assert!(cell(&categories, ["name", "activations", "total_percent"]) > 85.0, "{categories:?}");
    assert!(
        lines.iter().map(|line| line["total_percent"].as_f64().unwrap()).sum::<f64>() <= 100.001,
        "{lines:?}"
    );
    assert_eq!(savings[0]["change"], "activation-checkpointing");
}

/// Returns a snapshot in which each of these frames has allocated a block of so many MiB.
fn allocated_by(frames: &[(&str, &str, u64)]) -> Run {
    let (mut blocks, mut history, mut address) = (Vec::new(), Vec::new(), 0);
    for (file, function, size) in frames {
        let (frames, size) = (json!([{ "filename": file, "line": 7, "name": function }]), size * MIB);
        blocks
            .push(json!({ "address": address, "size": size, "state": "active_allocated", "frames": frames }));
        history.push(json!({ "action": "alloc", "addr": address, "size": size, "frames": frames }));
        address += size;
    }
    open(pickle(
        &json!({ "segments": [{ "total_size": address, "blocks": blocks }], "device_traces": [history] }),
    ))
}

#[test]
fn frames_from_windows_have_their_phases() {
    let run = allocated_by(&[(r"C:\env\site-packages\torch\optim\adam.py", "step", 8)]);
    assert_eq!(rows(&run, TableName::MemoryCategories, "name"), ["optimizer"]);
}

#[test]
fn the_advice_for_a_peak_fits_what_it_consists_of() {
    let layers = [("model.py", "forward", 8), ("attention.py", "forward", 30)].repeat(12);
    let advice = first_finding(&allocated_by(&layers)).advice;
    assert!(advice.contains("no_grad"), "{advice}");
    let advice =
        first_finding(&allocated_by(&[("model.py", "__init__", 900), ("model.py", "forward", 2)])).advice;
    assert!(advice.starts_with("A smaller batch would save little"), "{advice}");
}

#[test]
fn snapshots_of_ranks_are_one_run_and_two_can_be_compared() {
    let (small, large) = (failed(20, 600), failed(20, 1000));
    let run =
        try_open_all(&[input("job/rank0_memory.pickle", &small), input("job/rank1_memory.pickle", &large)])
            .unwrap();
    let of_rank = |host| {
        rows_in(
            &run,
            TableName::Memory,
            Scope { hosts: vec![host], ..Scope::default() },
            "allocator peak_bytes",
        )
    };
    assert_eq!(of_rank(1), [format!("rank 1 / GPU 0 (snapshot) | {}", 1000 * MIB)]);

    let changes = stepscope_json(&[
        "compare",
        &write("snapshots/large.pickle", large),
        &write("snapshots/small.pickle", small),
        "--json",
    ]);
    assert_eq!(
        changes["summary"],
        "Peak memory went from 1000 MiB to 600 MiB, and activations from 1000 MiB to 600 MiB."
    );
    assert_eq!(
        changes["memory"][0],
        json!({ "name": "peak", "before_bytes": 1000 * MIB, "after_bytes": 600 * MIB, "change_percent": -40.0 })
    );
}

#[test]
fn a_block_is_followed_from_its_allocation_to_its_free() {
    let run = open(std::fs::read("tests/fixtures/memory/convolutions/trace.json.zst").unwrap());
    let blocks = records(
        &engine::Engine::new(&run),
        &protocol::tables::TableView::new(TableName::MemoryBlocks, Scope::default()),
    );
    let peak: f64 = rows(&run, TableName::Memory, "time_us")[0].parse().unwrap();
    let activation = blocks.iter().find(|block| block["category"] == "activations").unwrap();
    assert!(
        activation["allocated_us"].as_f64() <= Some(peak) && Some(peak) < activation["freed_us"].as_f64(),
        "{activation}"
    );
}

#[test]
fn both_forms_of_the_memory_timeline_keep_their_categories() {
    let summed = "[[1700000000000000, 1700000000000005], [[0, 100, 0, 0, 0, 0, 0, 0, 0], [0, 100, 0, 10, 0, 50, 30, 0, 0]]]";
    let raw = "[[-1, 1, 100, 0], [1700000000000000000, 2, 60, 4], [1700000000000000001, 2, 30, 6], \
        [1700000000000000002, 3, -30, 6], [1700000000000000002, 3, 30, 5], [1700000000000000003, 4, -60, 4]]";
    for text in [summed, raw] {
        assert_eq!(
            rows(&open(text), TableName::MemoryCategories, "name total_bytes"),
            ["parameters | 100", "activations | 60", "gradients | 30"]
        );
    }
}

#[test]
fn a_failure_in_the_first_forward_pass_is_no_fit_and_checkpointing_helps() {
    let savings = rows(&open(failed(20, 1000)), TableName::MemorySavings, "change fits");
    for row in ["activation-checkpointing | true", "expandable-segments | false"] {
        assert!(savings.contains(&row.to_owned()), "{savings:?}");
    }
}
