//! Memory usage over time, its peak, and the live blocks.

use serde_json::{Value, json};

use engine::Engine;
use model::{MICROSECOND, Scope};
use protocol::curves::ChartWindow;
use protocol::options::{MemoryPosition, Options};
use protocol::requests::{GetCurves, GetRows};
use protocol::tables::{TableName, TableView};

use crate::import::xplane::plane;
use crate::support::*;

fn memory_event(at: i64, address: u64, bytes: i64, used: u64) -> Value {
    let args = json!({ "Device Type": 1, "Device Id": 0, "Addr": address, "Bytes": bytes, "Total Allocated": used, "Total Reserved": 2000 });
    json!({ "ph": "i", "name": "[memory]", "pid": 100, "tid": 100, "ts": at, "args": args })
}

/// 100 bytes were allocated before the capture. The matmul's result outlives a large temporary.
fn events() -> Vec<Value> {
    vec![
        with_args(host("cpu_op", "aten::mm", 0, 10), json!({ "Input Dims": [[2, 3], [3, 4]] })),
        host("cpu_op", "aten::empty", 1, 2),
        memory_event(2, 16, 400, 500),
        host("cpu_op", "aten::sort", 20, 10),
        memory_event(21, 32, 1000, 1500),
        memory_event(22, 32, -1000, 500),
        host("cpu_op", "aten::add", 90, 10),
        memory_event(95, 8, -100, 400),
    ]
}

#[test]
fn the_order_of_events_in_the_file_changes_nothing() {
    let curve = |events| {
        let samples = open_events(events).allocators[0].samples.clone();
        Vec::from_iter(samples.iter().map(|sample| (sample.time / MICROSECOND, sample.used)))
    };
    let expected = [(2, 500), (21, 1500), (22, 500), (95, 400)];
    assert_eq!([events(), events().into_iter().rev().collect()].map(curve), [expected; 2]);
}

#[cfg(target_os = "linux")]
#[test]
fn thousands_of_allocators_fit_in_little_memory() {
    let on_device = |device: i64| {
        let mut event = memory_event(device + 1, 16, 400, 400);
        event["args"]["Device Id"] = device.into();
        event
    };
    let path = write("memory/allocators.json", trace(events().into_iter().chain((1..5000).map(on_device))));
    let limited = r#"ulimit -d 300000 && exec "$0" table memory --format json "$1""#;
    let output = std::process::Command::new("sh")
        .args(["-c", limited, env!("CARGO_BIN_EXE_stepscope"), &path])
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(serde_json::from_slice::<Vec<Value>>(&output.stdout).unwrap().len(), 5000);
}

#[test]
fn live_blocks_add_up_to_the_allocated_memory() {
    let run = open_events(events());
    assert_eq!(
        rows(
            &run,
            TableName::Memory,
            "allocator peak_bytes time_us reserved_bytes unused_percent fragmentation_percent allocations frees"
        ),
        ["GPU 0 | 1500 | 21 | 2000 | 25.0 | null | 2 | 2"]
    );
    let live = |at| {
        rows_with(&run, TableName::MemoryLive, Options { at, ..Options::default() }, "op shape total_bytes")
    };
    assert_eq!(
        live(None),
        [
            "aten::sort | null | 1000",
            "aten::mm | [[2, 3], [3, 4]] | 400",
            "(allocated before the capture) | null | 100"
        ]
    );
    assert_eq!(live(Some(MemoryPosition::Time(99 * MICROSECOND))), ["aten::mm | [[2, 3], [3, 4]] | 400"]);
    assert_eq!(
        rows(&run, TableName::MemoryOps, "op total_bytes kept_bytes"),
        ["aten::sort | 1000 | 0", "aten::mm | 400 | 400"]
    );
}

#[test]
fn a_gpus_capacity_comes_from_the_header() {
    let trace = json!({ "deviceProperties": [{ "id": 1, "totalGlobalMem": 9 }, { "id": 0, "totalGlobalMem": 4096 }], "traceEvents": events() });
    assert_eq!(rows(&open(trace.to_string()), TableName::Memory, "capacity_bytes"), ["4096"]);
}

#[test]
fn a_range_without_memory_events_still_has_a_peak() {
    let run = open_events(events());
    assert_eq!(rows_in(&run, TableName::Memory, between(40, 60), "peak_bytes allocations"), ["500 | 0"]);
    assert_eq!(rows_in(&run, TableName::MemoryCurve, between(22, 99), "used_bytes"), ["500", "400"]);
}

#[test]
fn a_curve_keeps_a_spike_that_is_narrower_than_a_bin() {
    let run = open_events(events());
    let curves = ask(
        &Engine::new(&run),
        GetCurves {
            view: TableView::new(TableName::MemoryCurve, Scope::default()),
            chart_window: ChartWindow { window: None, bins: 2 },
        },
    );
    let bins: Vec<_> =
        curves.curves[0].bins.iter().flatten().map(|bin| (bin.low, bin.high, bin.sample)).collect();
    assert_eq!(bins, [(500.0, 1500.0, 1), (400.0, 500.0, 2)]);
}

#[test]
fn a_capture_with_no_totals_says_that_its_figures_are_relative() {
    let run = open(trace(events()).replace("Total ", "No "));
    let page = ask(
        &Engine::new(&run),
        GetRows { view: TableView::new(TableName::Memory, Scope::default()), rows: 0..1 },
    );
    assert_eq!(page.cell(0, "peak_bytes").as_f64(), Some(1400.0));
    assert!(page.caveats[0].contains("no totals"));
}

#[test]
fn a_free_in_an_xplane_needs_no_size() {
    let events = [
        "MemoryAllocation 1..1 index_on_host=0 bytes_reserved=10 bytes_allocated=300 bytes_available=690 allocation_bytes=256 addr=5 tf_op=a/b shape=[64] data_type=1",
        "MemoryDeallocation 2..2 index_on_host=0 bytes_reserved=10 bytes_allocated=44 bytes_available=946 addr=5",
    ];
    let run = open(plane("/host:CPU", 0, &[("main", &events)]));
    assert_eq!(
        rows(&run, TableName::Memory, "allocator peak_bytes capacity_bytes frees"),
        ["Device 0 | 310 | 1000 | 1"]
    );
    assert_eq!(rows(&run, TableName::MemoryLive, "op shape total_bytes")[0], "a/b | float[64] | 256");
    assert_eq!(rows(&run, TableName::MemoryOps, "kept_bytes"), ["0"]);
}

#[test]
fn the_command_line_selects_an_allocator_and_a_time() {
    let path = write("memory/trace.json", trace(events()));
    let live = stepscope_json(&[
        "table",
        "memory-live",
        &path,
        "--allocator",
        "GPU 0",
        "--at",
        "50us",
        "--format",
        "json",
    ]);
    assert_eq!((&live[0]["op"], live.as_array().unwrap().len()), (&json!("aten::mm"), 2));
    let refused = stepscope(&["table", "memory-live", &path, "--allocator", "GPU 1"]);
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8(refused.stderr).unwrap().contains("Its allocators are: GPU 0."));
}
