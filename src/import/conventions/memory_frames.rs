//! What the frames around an allocation say about its memory. The names are those in PyTorch's source, and in that of
//! transformers, vLLM and SGLang. A Python frame reads `path(line): function`.

use model::{MemoryCategory, MemoryPhase, Origin};

use super::names::{contains_any, starts_with_any, with_slashes};

const BACKWARD_FUNCTIONS: [&str; 7] = [
    "backward",
    "_engine_run_backward",
    "recompute_fn",
    "unpack_hook",
    "pre_backward",
    "post_backward",
    "_post_backward_hook",
];

/// A row has parts of frames. The first row that fits counts.
const CATEGORIES: [(MemoryCategory, &[&str]); 3] = [
    (
        MemoryCategory::Communication,
        &[
            "c10d::Reducer",
            "_ddp_init_helper",
            "distributed_c10d.py",
            "_functional_collectives.py",
            "_fsdp_collectives.py",
            "_alloc_padded_unsharded",
        ],
    ),
    (MemoryCategory::KvCache, &["cache_utils.py", "_allocate_kv_cache", "mem_cache/memory_pool.py"]),
    (
        MemoryCategory::Parameters,
        &[
            "): __init__",
            "): _apply",
            "): from_pretrained",
            "): load_state_dict",
            "): load_model",
            "): create_weights",
        ],
    ),
];

/// Ops that begin like this make or move a tensor, which set-up does as well as a forward pass.
const FACTORIES: [&str; 12] = [
    "empty", "zeros", "ones", "full", "rand", "arange", "normal", "clone", "to", "_to_copy", "new_", "resize",
];

pub fn phase_of_frame(frame: &str) -> Option<MemoryPhase> {
    let (file, function) = frame.rsplit_once("): ").unwrap_or_default();
    Some(match function {
        "" if frame.starts_with("torch::autograd::Engine::") => MemoryPhase::Backward,
        _ if BACKWARD_FUNCTIONS.contains(&function) => MemoryPhase::Backward,
        "forward" | "_call_impl" => MemoryPhase::Forward,
        "zero_grad" => MemoryPhase::Other,
        _ if with_slashes(file).contains("/optim/") => MemoryPhase::Optimizer,
        _ => return None,
    })
}

pub fn category_of_frame(frame: &str) -> Option<MemoryCategory> {
    CATEGORIES
        .iter()
        .find(|(_, parts)| contains_any(&with_slashes(frame), parts))
        .map(|(category, _)| *category)
}

/// Takes the phases of the callers, innermost first. The flag says that a forward pass is recomputed in the backward pass.
pub fn phase(mut callers: impl Iterator<Item = MemoryPhase>) -> (MemoryPhase, bool) {
    match callers.next() {
        Some(MemoryPhase::Forward) if callers.any(|outer| outer == MemoryPhase::Backward) => {
            (MemoryPhase::Backward, true)
        }
        innermost => (innermost.unwrap_or(MemoryPhase::Other), false),
    }
}

/// `op` is the framework's op that allocates, if that is known.
pub fn complete(
    origin: &mut Origin,
    (phase, is_recomputed): (MemoryPhase, bool),
    hint: Option<MemoryCategory>,
    op: Option<&str>,
) {
    let computes = op.is_some_and(|op| {
        op.strip_prefix("aten::").is_none_or(|op| op == "topk" || !starts_with_any(op, &FACTORIES))
    });
    // An object that a pass constructs holds no parameters.
    let hint = hint.filter(|hint| *hint != MemoryCategory::Parameters || phase == MemoryPhase::Other);
    origin.phase =
        if phase == MemoryPhase::Other && computes && hint.is_none() { MemoryPhase::Forward } else { phase };
    origin.hint = hint.or(is_recomputed.then_some(MemoryCategory::Activations));
}
