//! Ops in their groupings, kernels, copies, and the overview's figures.

use serde_json::{Value, json};

use engine::Engine;
use model::Scope;
use protocol::options::{Options, Side};
use protocol::requests::GetRows;
use protocol::tables::{TableName, TableView};

use crate::import::xplane::plane;
use crate::support::*;

const GEMM: &str = "void cutlass::Kernel<cutlass_80_tensorop_f16_s16816gemm>(Params)";

/// The step takes 100 µs. It has two matmuls, of 2·8·16·4 and 2·8·4·2 FLOPs, with a view between them.
fn matmuls() -> Vec<Value> {
    let matmul = |at, shapes: Value, kernel: &str, length| {
        let [call, kernel] = launch(kernel, at + 2, at + 10, length);
        let details = json!({ "correlation": at + 2, "grid": [length, 1, 1], "block": [128, 1, 1], "registers per thread": 32, "shared memory": 512, "est. achieved occupancy %": length });
        let op = |name, start, length, shapes| {
            with_args(host("cpu_op", name, start, length), json!({ "Input Dims": shapes }))
        };
        let with_weights = json!([shapes[0], [shapes[1][1], shapes[1][0]]]);
        [
            host("python_function", &format!("model.py({at}): forward"), at, 9),
            op("aten::linear", at, 8, with_weights),
            op("aten::mm", at + 1, 5, shapes),
            call,
            with_args(kernel, details),
        ]
    };
    let rest = [host("user_annotation", "ProfilerStep#1", 0, 100), host("cpu_op", "aten::view", 20, 4)];
    [
        &matmul(0, json!([[8, 16], [16, 4]]), GEMM, 30)[..],
        &matmul(50, json!([[8, 4], [4, 2]]), "sgemm", 10),
        &rest,
    ]
    .concat()
}

#[test]
fn ops_are_grouped_by_shape_and_by_stack() {
    let run = open_events(matmuls());
    assert_eq!(
        rows(&run, TableName::OpShapes, "name shapes calls device_self_us flops")[..2],
        ["aten::mm | [[8, 16], [16, 4]] | 1 | 30 | 1024", "aten::mm | [[8, 4], [4, 2]] | 1 | 10 | 128"]
    );
    assert_eq!(
        rows(&run, TableName::OpStacks, "name stack device_self_us")[..2],
        ["aten::mm | model.py(0): forward | 30", "aten::mm | model.py(50): forward | 10"]
    );
    assert_eq!(
        rows(
            &run,
            TableName::Ops,
            "name self_us driver_us flops flops_per_s suits_tensor_cores tensor_core_percent"
        ),
        [
            "aten::mm | 6 | 4 | 1152 | 28800000 | true | 75.0",
            "aten::linear | 6 | 0 | 1152 | 28800000 | true | 75.0",
            "aten::view | 4 | 0 | null | null | null | null"
        ]
    );
}

#[test]
fn flop_rate_is_kept_in_a_range_that_has_a_kernel_but_not_its_op() {
    let run = open_events(matmuls());
    assert_eq!(
        rows_in(&run, TableName::Ops, between(25, 40), "name flops flops_per_s")[0],
        "aten::mm | 512 | 34133333.333"
    );
}

#[test]
fn each_side_can_list_its_idle_time_as_a_row() {
    let run = open_events(matmuls());
    let side = |side| {
        rows_with(
            &run,
            TableName::Ops,
            Options { side: Some(side), with_idle: true, ..Options::default() },
            "name self_us host_percent device_percent",
        )
    };
    assert_eq!(side(Side::Host)[0], "IDLE | 38 | 70.3704 | 0.0");
    assert_eq!(
        side(Side::Device),
        ["aten::mm | 40 | 50.0 | 66.6667", "IDLE | 20 | null | 33.3333", "aten::linear | 0 | 50.0 | 0.0"]
    );
}

#[test]
fn the_overview_gives_each_figure_or_the_reason_it_is_missing() {
    let keys = "device_ops_percent host_eager_percent half_percent tensor_core_percent flops_per_s flops_known_percent batch_size examples_per_s peak_percent";
    let run = open_events(matmuls());
    assert_eq!(
        rows(&run, TableName::Overview, keys),
        ["66.6667 | 100.0 | 75.0 | 75.0 | 11520000 | 100.0 | 8 | 80000 | null"]
    );

    let run = open_events([host("cpu_op", "aten::add", 0, 5)]);
    assert_eq!(
        rows(&run, TableName::Overview, keys),
        ["0.0 | 100.0 | null | null | null | null | null | null | null"]
    );
    let page = ask(
        &Engine::new(&run),
        GetRows { view: TableView::new(TableName::Overview, Scope::default()), rows: 0..1 },
    );
    assert_eq!(page.reason("half_percent"), "No GPU kernel was recorded.");
}

#[test]
fn there_is_no_throughput_if_the_samples_of_a_step_are_in_doubt() {
    let linear = |at, input: &[u32]| {
        with_args(host("cpu_op", "aten::linear", at, 5), json!({ "Input Dims": [input, [4, 4]] }))
    };
    let backward = |at| host("cpu_op", "autograd::engine::evaluate_function: MmBackward0", at, 5);
    let figures = |events: Vec<Value>| {
        let run = open_events(events.into_iter().chain([host("user_annotation", "ProfilerStep#1", 0, 100)]));
        rows(&run, TableName::Overview, "batch_size examples_per_s").remove(0)
    };
    assert_eq!(figures(vec![linear(0, &[8, 4]), linear(10, &[8, 4]), backward(20)]), "8 | 80000");
    assert_eq!(
        figures(vec![linear(0, &[8, 4]), backward(10), linear(20, &[8, 4]), backward(30)]),
        "8 | null"
    );
    assert_eq!(figures(vec![linear(0, &[35, 8, 4]), host("cpu_op", "aten::lstm", 10, 5)]), "null | null");
    assert_eq!(figures(vec![linear(0, &[4])]), "null | null");
}

#[test]
fn an_op_on_a_dtensor_has_the_flops_of_its_shard_once() {
    let op = |name, start, length, shapes: Value| {
        with_args(host("cpu_op", name, start, length), json!({ "Input Dims": shapes }))
    };
    let (global, shard) = (json!([[8, 4], [4, 16]]), json!([[8, 4], [4, 2]]));
    let ops = [
        op("aten::matmul", 0, 100, global.clone()),
        op("aten::mm", 1, 90, global.clone()),
        op("aten::mm", 5, 20, global.clone()),
        op("aten::mm", 6, 10, global),
        op("aten::mm", 50, 20, shard),
    ];
    let run = open_events(ops.into_iter().chain(launch("gemm", 55, 60, 40)));
    assert_eq!(rows(&run, TableName::Ops, "name flops"), ["aten::mm | 128", "aten::matmul | null"]);
}

#[test]
fn an_op_in_a_compiled_backward_graph_is_not_eager() {
    let ops = [
        host("cpu_op", "CompiledFunctionBackward", 0, 50),
        host("cpu_op", "aten::mm", 1, 20),
        host("cpu_op", "aten::add", 60, 20),
    ];
    let run = open_events([&ops[..], &launch("gemm", 2, 10, 30), &launch("add", 62, 70, 10)].concat());
    assert_eq!(rows(&run, TableName::Overview, "device_eager_percent"), ["25.0"]);
}

#[test]
fn kernels_have_their_launch_details_and_a_short_name() {
    let run = open_events(matmuls());
    assert_eq!(
        rows(
            &run,
            TableName::Kernels,
            "name op grid block registers shared_bytes occupancy_percent uses_tensor_cores"
        )[0],
        format!("{GEMM} | aten::mm | 30,1,1 | 128,1,1 | 32 | 512 | 30.0 | true")
    );
    let page = ask(
        &Engine::new(&run),
        GetRows { view: TableView::new(TableName::Kernels, Scope::default()), rows: 0..1 },
    );
    assert_eq!(page.cell(0, "name").to_string(), "Kernel<cutlass_80_tensorop_f16_s16816gemm>");

    let run = open(trace(matmuls()).replace(GEMM, "sgemm"));
    assert_eq!(
        rows(&run, TableName::Kernels, "calls variants grid occupancy_percent"),
        ["2 | 2 | 30,1,1 | 25.0"]
    );
    assert_eq!(rows(&run, TableName::KernelVariants, "calls grid"), ["1 | 30,1,1", "1 | 10,1,1"]);
}

#[test]
fn a_copy_that_is_cut_by_the_scope_keeps_its_bandwidth() {
    let copy = |name, start, args| with_args(slice("gpu_memcpy", name, (0, 7), start, 10), args);
    let run =
        open_events([copy("Memcpy HtoD", 0, json!({ "bytes": 4000 })), copy("Memcpy DtoH", 20, json!({}))]);
    let keys = "role total_bytes bytes_per_s";
    assert_eq!(
        rows(&run, TableName::Copies, keys),
        ["copy to host | null | null", "copy to device | 4000 | 400000000"]
    );
    assert_eq!(rows_in(&run, TableName::Copies, between(5, 15), keys), ["copy to device | 2000 | 400000000"]);
}

#[test]
fn an_op_with_several_kernels_runs_once_and_types_merge() {
    let kernel = |name, span, op| format!("{name} {span} correlation_id=1 kernel_details=regs:1 tf_op={op}");
    let kernels = [
        kernel("pad", "0..1", "a/Conv2D:Conv2D"),
        kernel("conv", "1..5", "a/Conv2D:Conv2D"),
        kernel("conv", "5..8", "b/Conv2D:Conv2D"),
    ];
    let run = open(plane("/device:GPU:0", 0, &[("Stream #1", &kernels.each_ref().map(String::as_str))]));
    assert_eq!(rows(&run, TableName::Ops, "name calls self_us"), ["a/Conv2D | 1 | 5", "b/Conv2D | 1 | 3"]);
    assert_eq!(rows(&run, TableName::OpTypes, "name calls self_us"), ["Conv2D | 2 | 8"]);
}

#[test]
fn tpu_ops_use_the_device_clock_and_keep_their_recorded_flops() {
    let ops = [
        "while.1 0..100 hlo_category=while flops=9000 device_duration_ps=70000000",
        "fusion.1 10..90 hlo_category=convolution flops=9000 tf_op=jit(f)/dense/dot_general: source_stack=inner.py:2\nouter.py:1 device_duration_ps=50000000",
    ];
    let run = open(plane("/device:TPU:0", 0, &[("XLA Ops", &ops)]));
    assert_eq!(
        rows(&run, TableName::FrameworkOps, "name self_us flops"),
        ["jit(f)/dense/dot_general | 50 | 9000", "while.1 | 20 | null"]
    );
    assert_eq!(rows(&run, TableName::OpStacks, "stack")[0], "outer.py:1\ninner.py:2");
    assert_eq!(rows(&run, TableName::Slices, "duration_us"), ["100", "80"]);
}
