//! The conventions of PyTorch's profiler, Kineto, old and new, and of the autograd profiler before it. The events of
//! Nsight Systems are given the same categories.

use model::{InputKind, LEVEL_SEPARATOR, Precision, Purpose, Role};

use super::classification::Classification;
use super::communication_kernels::kernel_role;
use super::device_calls::{copy_role, device_call_role};
use super::names::{contains_any, starts_with_any, step_number};
use super::track_kind::TrackKind;
use super::{engines, flops, precision, work};
use crate::capture::ProcessPlace;
use crate::raw::{ArgKey, RawLabel, TrackDescriptor};

const HOST_CATEGORIES: [&str; 6] =
    ["cpu_op", "operator", "user_annotation", "python_function", "cuda_runtime", "cuda_driver"];
const DEVICE_CATEGORIES: [&str; 11] = [
    "kernel",
    "gpu_memcpy",
    "gpu_memset",
    "memcpy",
    "memset",
    "gpu_user_annotation",
    "cuda_sync",
    "cuda_profiler_range",
    "mtia_ccp_events",
    "gpu_op",
    "cuda_graph",
];

pub fn is_device_category(category: &str) -> bool {
    DEVICE_CATEGORIES.iter().any(|known| known.eq_ignore_ascii_case(category))
}

/// Autograd records these ops around the forward and the backward graph of `torch.compile`.
pub fn is_compiled_function(name: &str) -> bool {
    name.starts_with("CompiledFunction")
}

pub fn is_kineto_category(category: &str) -> bool {
    HOST_CATEGORIES.iter().any(|known| known.eq_ignore_ascii_case(category))
}

pub fn track_kind(
    process: &TrackDescriptor,
    has_device_events: bool,
    is_kineto: bool,
    place: &mut ProcessPlace,
) -> TrackKind {
    let is_named_device = |name: &str| starts_with_any(name, &["GPU", "MTIA", "XPU", "NPU"]);
    match process.id.as_str() {
        "CPU functions" => TrackKind::AutogradHost,
        "CUDA functions" => TrackKind::AutogradDevice,
        id if has_device_events => {
            // A device's process has the same name as the host's, and only its label names the device.
            let name = [&process.label, &process.name].into_iter().find(|name| is_named_device(name));
            // A merged file has the rank in front of the id. ONNX Runtime gives every GPU the id -1.
            let number = id.rsplit("] ").next().filter(|number| *number != "-1");
            place.name =
                name.cloned().unwrap_or(number.map_or("GPU".into(), |number| format!("GPU {number}")));
            TrackKind::KinetoDevice
        }
        _ if is_kineto => TrackKind::KinetoHost,
        _ => TrackKind::Plain,
    }
}

/// Recognizes the ranges that PyTorch itself records. Old versions file them as ops, new ones as annotations.
pub fn by_name(name: &str) -> Option<Classification> {
    Some(if name.starts_with("ProfilerStep#") && step_number(name).is_some() {
        Role::Step.into()
    } else if starts_with_any(name, &["enumerate(DataLoader)#", "enumerate(DataPipe)#"]) {
        Classification::named_op(Role::InputWait, name)
    } else if name.starts_with("Optimizer.step#") {
        Role::Optimizer.into()
    } else if starts_with_any(name, &["gloo:", "mpi:"]) {
        // With no device, the range is the transfer itself.
        Classification::named_op(Role::Collective, name)
    } else if name.ends_with("(dynamo_timed)") {
        Role::Compile.into()
    } else if starts_with_any(name, &["Torch-Compiled Region", "## Call CompiledFxGraph"]) {
        Role::Program.into()
    } else if name.starts_with("nn.Module: ") {
        Classification { title: name.strip_prefix("nn.Module: ").map(String::from), ..Role::Layer.into() }
    } else if let Some((_, module)) = name.strip_prefix("[pl][module]").and_then(|name| name.split_once(": "))
    {
        Classification { title: Some(module.into()), ..Role::Layer.into() }
    } else if starts_with_any(name, &["Optimizer.", "nccl:", "[pl][profile]"])
        || name.ends_with("DataParallel.forward")
    {
        Role::Annotation.into()
    } else {
        return None;
    })
}

pub fn on_host(raw: &RawLabel) -> Classification {
    let category = raw.category.to_ascii_lowercase();
    match category.as_str() {
        // Intel's records of synchronization repeat the runtime's calls.
        "trace" | "overhead" | "user" | "xpu_sync" => Role::Mirror.into(),
        // Most calls into the OS are the waits of idle threads, or parts of a CUDA call.
        "os_call" => Classification::with_purpose(Role::Mirror, Purpose::OsCall),
        "profiler_overhead" => Classification::with_purpose(Role::Mirror, Purpose::Profiling),
        "user_annotation" if raw.has(ArgKey::StepNumber) => Role::Step.into(),
        // On an Ascend NPU, a second thread takes each op from a queue and launches it.
        "enqueue" | "dequeue" => Role::Runtime.into(),

        _ if category.ends_with("runtime") || category.ends_with("_driver") => {
            device_call_role(raw.name).into()
        }
        _ => by_name(raw.name).unwrap_or_else(|| match category.as_str() {
            "cpu_op" | "operator" => Classification::named_op(Role::Op, raw.name),
            "python_function" => Role::Python.into(),
            _ if engines::marker_batch(raw.name).is_some() => {
                Classification::with_purpose(Role::Step, Purpose::EngineStep)
            }
            _ => Role::Annotation.into(),
        }),
    }
}

pub fn on_device(raw: &RawLabel) -> Classification {
    match raw.category.to_ascii_lowercase().as_str() {
        "kernel" => kernel_role(raw.name).into(),
        "gpu_memcpy" | "gpu_memset" | "memcpy" | "memset" => {
            copy_role(raw.text(ArgKey::CopyKind).unwrap_or(raw.name)).into()
        }
        "cuda_sync" => Role::Sync.into(),
        "mtia_ccp_events" if raw.name.starts_with("event_") => Role::Sync.into(),
        "mtia_ccp_events" if raw.name.starts_with("dma") => Role::Copy.into(),
        "mtia_ccp_events" | "gpu_op" | "cuda_graph" => Classification::named_op(Role::Op, raw.name),
        // The rest are copies of annotations, and counter ranges whose times are synthetic.
        _ => Role::Mirror.into(),
    }
}

/// Tensor Cores can run these `aten::` ops. Convolutions are recognized separately, by their names.
const MATRIX_OPS: [&str; 26] = [
    "mm",
    "bmm",
    "mv",
    "matmul",
    "linear",
    "addmm",
    "addmv",
    "addr",
    "addbmm",
    "baddbmm",
    "chain_matmul",
    "linalg_multi_dot",
    "_scaled_mm",
    "_scaled_mm_v2",
    "_int_mm",
    "_grouped_mm",
    "_scaled_grouped_mm",
    "_scaled_grouped_mm_v2",
    "prelu",
    "_thnn_fused_lstm_cell",
    "_thnn_fused_gru_cell",
    "lstm_cell",
    "gru_cell",
    "rnn_tanh_cell",
    "rnn_relu_cell",
    "_cudnn_rnn",
];
const ALLOCATING_OPS: [&str; 6] =
    ["empty", "empty_like", "empty_strided", "new_empty", "new_empty_strided", "resize_"];

pub fn describe(raw: &RawLabel, track_kind: TrackKind, class: &mut Classification) {
    let (name, attributes) = (raw.name, &mut class.attributes);
    if let Some(device) = raw.text(ArgKey::Allocator).filter(|_| matches!(name, "[memory]" | "[OutOfMemory]"))
    {
        attributes.allocator = match raw.text(ArgKey::DeviceType) {
            Some("0") => "CPU".into(),
            // These are the numbers of CUDA, HIP and XPU in `c10::DeviceType`.
            Some("1" | "6" | "12") => format!("GPU {device}"),
            _ => format!("Device {device}"),
        };
    }
    if class.op.is_none() {
        return;
    }
    let op_metrics = &mut attributes.op_metrics;
    if class.role == Role::InputWait {
        // Worker processes are not recorded, so a loader that has workers shows only the wait.
        op_metrics.input = Some(if name.contains("MultiProcessing") {
            InputKind::Waiting
        } else {
            InputKind::Preprocessing
        });
    }
    let short = name.strip_prefix("aten::").unwrap_or_default();
    let is_convolution =
        starts_with_any(short, &["conv1d", "conv2d", "conv3d", "conv_t"]) || short.contains("convolution");
    op_metrics.is_eager = matches!(track_kind, TrackKind::KinetoHost | TrackKind::AutogradHost)
        && !name.starts_with("triton_")
        && !is_compiled_function(name);
    op_metrics.is_backward = name.starts_with("autograd::engine::evaluate_function");
    let types = raw.text(ArgKey::Types).unwrap_or_default();
    op_metrics.precision =
        if short == "_int_mm" { Some(Precision::Int8) } else { precision::of_types(types) };
    op_metrics.is_half = op_metrics.precision.is_some_and(|precision| precision <= Precision::Half);
    op_metrics.only_allocates = ALLOCATING_OPS.contains(&short);
    op_metrics.is_tensor_core_eligible =
        is_convolution || MATRIX_OPS.contains(&short) || short.contains("scaled_dot_product");

    let lists = |key| flops::read_lists(raw.text(key).unwrap_or_default());
    let shapes = lists(ArgKey::Shapes);
    let recorded = raw.parse(ArgKey::Flops).filter(|flops| *flops > 0);
    // NVTX has only the shapes, and so does not say whether attention is causal.
    let is_ambiguous = types.is_empty() && short.contains("scaled_dot_product");
    op_metrics.flops = recorded.or_else(|| {
        // The shapes of an FP4 tensor count pairs of elements.
        let packing = if op_metrics.precision == Some(Precision::Fp4) { 2 } else { 1 };
        flops::of_pytorch(name, &shapes, &lists(ArgKey::Constants))
            .filter(|_| !is_ambiguous)?
            .checked_mul(packing)
    });
    op_metrics.are_flops_estimated = recorded.is_none();
    op_metrics.work = work::estimate(
        short,
        &shapes,
        types,
        op_metrics.flops.filter(|_| op_metrics.is_tensor_core_eligible),
    );
    let batch = match short {
        "embedding" => shapes.get(1),
        // An input with fewer dimensions is a single sample.
        "linear" => shapes.first().filter(|shape| shape.len() >= 2),
        "conv1d" | "conv2d" | "conv3d" => {
            shapes.first().filter(|shape| Some(shape.len()) == shapes.get(1).map(|weights| weights.len()))
        }
        _ => None,
    };
    op_metrics.batch_size = batch.and_then(|shape| u32::try_from(*shape.first()?).ok());
    let shapes_text: String = raw.text(ArgKey::Shapes).unwrap_or_default().split_whitespace().collect();
    if contains_any(&shapes_text, &["[[", "[]]"]) {
        attributes.shapes = shapes_text.replace(',', ", ");
    }
    let frames = raw.text(ArgKey::Stack).unwrap_or_default().rsplit(';').filter(|frame| !frame.is_empty());
    attributes.stack = frames.collect::<Vec<_>>().join(LEVEL_SEPARATOR);
}
