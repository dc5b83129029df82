//! PyTorch's profiler, Kineto, in its old and new categories; and the autograd profiler before it.

use super::{Lane, Verdict, copy_role, device_call_role, kernel_role, starts_with_any, step_number};
use crate::import::capture::ProcessPlace;
use crate::import::draft::{Entity, Sketch};
use crate::model::Role;

const HOST_CATEGORIES: [&str; 6] =
    ["cpu_op", "operator", "user_annotation", "python_function", "cuda_runtime", "cuda_driver"];
const DEVICE_CATEGORIES: [&str; 10] = [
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
];

pub fn is_device_category(category: &str) -> bool {
    DEVICE_CATEGORIES.iter().any(|known| known.eq_ignore_ascii_case(category))
}

pub fn is_kineto_category(category: &str) -> bool {
    HOST_CATEGORIES.iter().any(|known| known.eq_ignore_ascii_case(category))
}

pub fn lane(process: &Entity, has_device_events: bool, is_kineto: bool, place: &mut ProcessPlace) -> Lane {
    let is_named_device = |name: &str| starts_with_any(name, &["GPU", "MTIA", "XPU", "NPU"]);
    match process.id.as_str() {
        "CPU functions" => Lane::AutogradHost,
        "CUDA functions" => Lane::AutogradDevice,
        id if has_device_events => {
            // A device's process has the name of the host's; its label says what it is.
            let name = [&process.label, &process.name].into_iter().find(|name| is_named_device(name));
            place.name = name.cloned().unwrap_or(format!("GPU {id}"));
            Lane::KinetoDevice
        }
        _ if is_kineto => Lane::KinetoHost,
        _ => Lane::Plain,
    }
}

/// The ranges that PyTorch itself records, which were ops before they were annotations.
pub fn by_name(name: &str) -> Option<Verdict> {
    Some(if name.starts_with("ProfilerStep#") && step_number(name).is_some() {
        Role::Step.into()
    } else if starts_with_any(name, &["enumerate(DataLoader)#", "enumerate(DataPipe)#"]) {
        Verdict::named_op(Role::InputWait, name)
    } else if name.starts_with("Optimizer.step#") {
        Role::Optimizer.into()
    } else if starts_with_any(name, &["gloo:", "mpi:"]) {
        // With no device, the range is the transfer itself.
        Verdict::named_op(Role::Collective, name)
    } else if name.ends_with("(dynamo_timed)") {
        Role::Compile.into()
    } else if starts_with_any(name, &["Torch-Compiled Region", "## Call CompiledFxGraph"]) {
        Role::Program.into()
    } else if name.starts_with("nn.Module: ") {
        Role::Layer.into()
    } else if starts_with_any(name, &["Optimizer.", "nccl:"]) || name.ends_with("DataParallel.forward") {
        Role::Annotation.into()
    } else {
        return None;
    })
}

pub fn on_host(sketch: &Sketch) -> Verdict {
    let category = sketch.category.to_ascii_lowercase();
    match category.as_str() {
        "trace" | "overhead" | "user" => Role::Mirror.into(),
        _ if category.ends_with("runtime") || category.ends_with("_driver") => {
            device_call_role(sketch.name).into()
        }
        _ => by_name(sketch.name).unwrap_or_else(|| match category.as_str() {
            "cpu_op" | "operator" => Verdict::named_op(Role::Op, sketch.name),
            "python_function" => Role::Python.into(),
            _ => Role::Annotation.into(),
        }),
    }
}

pub fn on_device(sketch: &Sketch) -> Verdict {
    match sketch.category.to_ascii_lowercase().as_str() {
        "kernel" => kernel_role(sketch.name).into(),
        "gpu_memcpy" | "gpu_memset" | "memcpy" | "memset" => copy_role(sketch.name).into(),
        "cuda_sync" => Role::Sync.into(),
        "mtia_ccp_events" if sketch.name.starts_with("event_") => Role::Sync.into(),
        "mtia_ccp_events" if sketch.name.starts_with("dma") => Role::Copy.into(),
        "mtia_ccp_events" | "gpu_op" => Verdict::named_op(Role::Op, sketch.name),
        // Copies of annotations, and counter ranges, whose times are made up.
        _ => Role::Mirror.into(),
    }
}
