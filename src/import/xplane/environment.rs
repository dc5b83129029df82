//! What a plane's own stats say about the machine and the recording.

use super::names::value_of;
use super::plane::Plane;
use crate::import::draft::Draft;
use crate::model::{Code, units};

fn stat(plane: &Plane, name: &str) -> Option<String> {
    let stat = plane.stats.iter().find(|stat| plane.names.stat_name(stat.metadata_id) == name.as_bytes())?;
    Some(plane.names.text(value_of(stat)))
}

pub fn start_time(plane: &Plane) -> Option<i64> {
    stat(plane, "profile_start_time")?.parse().ok()
}

pub fn describe(plane: &Plane, draft: &mut Draft) {
    let text = |name| stat(plane, name).unwrap_or_default();
    let bytes = |name| text(name).parse().map(units::bytes).unwrap_or_default();
    for (name, title) in
        [("jax_version", "JAX"), ("jaxlib_version", "jaxlib"), ("cuda_runtime_version", "CUDA runtime")]
    {
        draft.fact(title, text(name));
    }
    if let Ok(dropped @ 1..) = text("dropped_traces").parse::<u64>() {
        let detail = format!("It says that {} dropped {} events.", plane.name, units::count(dropped));
        draft.capture.health.note(Code::CaptureWarning, 1, detail);
    }
    // A file lists every device of its machine, used or not.
    if plane.lines.is_empty() {
        return;
    }
    draft.fact("Profiler", "TensorFlow or JAX");
    let is_gpu = plane.name.starts_with("/device:GPU");
    let vendor = || format!("{} GPU", stat(plane, "device_vendor").unwrap_or("Nvidia".into()));
    let device = stat(plane, "device_type_string").or(stat(plane, "gpu_device_name")).or(is_gpu.then(vendor));
    draft.fact("Device", device.unwrap_or_default());
    draft.fact("Device memory", bytes("memory_size"));
    if let (Some(major), Some(minor)) = (stat(plane, "compute_cap_major"), stat(plane, "compute_cap_minor")) {
        draft.fact("Compute capability", format!("{major}.{minor}"));
    }
    draft.fact("Multiprocessors", text("core_count"));
}
