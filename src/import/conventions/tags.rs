//! Derives the tags of a run's labels from their names.

use model::{
    KernelClass, LEVEL_SEPARATOR, LabelId, Labels, Map, OpId, OrderedMap, Role, Run, Tag, Tags, TextId,
};

use super::names::{contains_any, starts_with_any, with_slashes};
use super::{engines, kernel_classes, numbered_ranges, user_code};

/// An annotation names a phase if it has one of that phase's words, and otherwise only `FILLER_WORDS`.
const PHASE_WORDS: [(Tag, &[&str]); 4] = [
    (Tag::Forward, &["forward", "fwd"]),
    (Tag::Backward, &["backward", "bwd", "backprop"]),
    (Tag::Update, &["optimizer", "optimiser", "optim", "opt"]),
    (Tag::Evaluation, &["eval", "evaluate", "evaluation", "validate", "validation", "val", "valid"]),
];
const FILLER_WORDS: [&str; 12] =
    ["pass", "model", "step", "train", "loss", "and", "run", "do", "loop", "epoch", "one", "update"];

const OPS: [(Tag, &[&str]); 7] = [
    (Tag::Broadcast, &["c10d::broadcast_", "nccl:broadcast", "gloo:broadcast"]),
    (
        Tag::Packing,
        &[
            "aten::flatten_dense_tensors",
            "aten::unflatten_dense_tensors",
            "aten::copy_",
            "record_param_comms",
        ],
    ),
    (Tag::UnusedParameterSearch, &["_DDPSink"]),
    (Tag::NanCheck, &["aten::isnan", "aten::isinf", "aten::isfinite", "CheckNumerics", "CheckNumericsV2"]),
    (Tag::ReadFlag, &["aten::any", "aten::all", "aten::_is_any_true", "aten::item", "aten::is_nonzero"]),
    (Tag::Seed, &["aten::random_"]),
    (Tag::Embedding, &["aten::embedding", "aten::embedding_bag"]),
];

/// The calls of CUDA and HIP, by how they begin after the runtime's prefix. The first row that fits wins.
const DEVICE_CALLS: [(Tag, &[&str]); 5] = [
    (Tag::StartUp, &["Init", "ModuleGetLoadingMode"]),
    (
        Tag::FirstCall,
        &[
            "ModuleLoad",
            "LibraryLoad",
            "GetDeviceProperties",
            "FuncGetAttributes",
            "StreamCreate",
            "CtxCreate",
            "DevicePrimaryCtxRetain",
            "GraphInstantiate",
            "HostAlloc",
            "HostMalloc",
            "MallocHost",
            "GetSymbolAddress",
        ],
    ),
    (Tag::Malloc, &["Malloc", "MemAlloc_", "MemCreate", "MemMap", "MemSetAccess"]),
    (Tag::Free, &["Free", "MemFree_", "MemRelease", "MemUnmap"]),
    (Tag::Timing, &["EventElapsedTime"]),
];
const FIRST_CALLS: [&str; 6] = [
    "Lazy Function Loading",
    "Runtime Triggered Module Loading",
    "CachingAutotuner.",
    "InductorBenchmarker.",
    "TritonBenchmarker.",
    "cudnnFind",
];

/// A row has a part of a frame's file, and the names of functions in it.
const LIBRARY_FRAMES: [(Tag, &str, &[&str]); 10] = [
    (Tag::Wait, "$api.py", &["block_until_ready"]),
    (Tag::Backward, "torch/autograd/__init__.py", &["backward"]),
    (Tag::Evaluation, "transformers/trainer.py", &["evaluate"]),
    (Tag::Evaluation, "loops/evaluation_loop.py", &["run"]),
    (Tag::Evaluation, "$trainer.py", &["evaluate"]),
    (Tag::DebugFrame, "torch/fx/traceback.py", &["format_stack"]),
    (Tag::DebugFrame, "$dispatch.py", &["check_special"]),
    (Tag::FirstCall, "triton/runtime/autotuner.py", &["_bench"]),
    (Tag::FirstCall, "triton/compiler/compiler.py", &["compile"]),
    (Tag::FirstCall, "<frozen importlib._bootstrap>", &["_find_and_load"]),
];

/// PyTorch has `fused=True` for these.
const FUSABLE_OPTIMIZERS: [&str; 4] = ["#Adam.step", "#AdamW.step", "#SGD.step", "#Adagrad.step"];
/// Keras puts an optimizer's ops in a name scope that is named after it.
const OPTIMIZER_SCOPES: [&str; 7] = ["adam", "adamw", "sgd", "rmsprop", "adagrad", "adadelta", "lamb"];

#[inline(never)]
pub fn tag(run: &mut Run) {
    let (labels, bare_user_files) = (&run.labels, user_code::bare_user_files(run));
    // Many labels differ only in their shapes or their launch configuration.
    let mut known = Map::<(Role, TextId, Option<OpId>, Option<OpId>), Tags>::default();
    let of_label = |id: LabelId| {
        let (label, name) = (labels[id], labels.name(id));
        *known.entry((label.role, label.name, label.op, labels.attributes(id).source)).or_insert_with(|| {
            let is_user_code = match label.role {
                Role::Python => user_code::is_user_frame(name, &bare_user_files),
                Role::Annotation => user_code::is_user_annotation(name),
                _ => false,
            };
            let (class, tag) = match label.role {
                Role::Kernel | Role::Op => of_work(labels, id),
                Role::CollectiveKernel => (KernelClass::Communication, None),
                Role::Collective => (KernelClass::Communication, of_op(name)),
                role => (KernelClass::Other, of_call(name, role, is_user_code)),
            };
            let is_outside_framework =
                label.role == Role::Python && (is_user_code || user_code::is_outside_framework(name));
            Tags { class, is_user_code, is_outside_framework, tag, ..Tags::default() }
        })
    };
    run.tags = labels.ids().map(of_label).collect();
    for id in run.labels.ids() {
        if run.labels[id].role == Role::Layer {
            let class = layer_class(run.labels.name(id)).unwrap_or_default().to_owned();
            run.tags[id.0 as usize].layer_class = run.labels.text(&class);
        }
    }
    name_numbered_ranges(run);
    let stacks = run.labels.ids().map(|id| run.labels.attributes(id).stack).filter(|stack| !stack.is_empty());
    let innermost_user_frame = |stack: TextId| {
        let is_users = |frame: &&str| user_code::is_user_frame(frame, &Default::default());
        Some((stack, run.labels[stack].rsplit(LEVEL_SEPARATOR).find(is_users)?.into()))
    };
    run.user_frames =
        stacks.collect::<model::OrderedSet<_>>().into_iter().filter_map(innermost_user_frame).collect();
}

fn name_numbered_ranges(run: &mut Run) {
    /// Two names, such as `conv1` and `conv2`, are more likely two things.
    const MIN_NAMES: usize = 5;
    let mut by_pattern = OrderedMap::<String, Vec<LabelId>>::default();
    for id in run.labels.ids() {
        let pattern = numbered_ranges::pattern(&run.labels, id)
            .filter(|pattern| !numbered_ranges::names_a_part(pattern));
        pattern.into_iter().for_each(|pattern| by_pattern.entry(pattern).or_default().push(id));
    }
    for (pattern, labels) in by_pattern.into_iter().filter(|(_, labels)| labels.len() >= MIN_NAMES) {
        let name = run.labels.text(&pattern);
        labels.into_iter().for_each(|label| run.tags[label.0 as usize].numbered_name = name);
    }
}

fn of_op(op: &str) -> Option<Tag> {
    OPS.iter().find(|(_, names)| names.contains(&op)).map(|(tag, _)| *tag)
}

fn of_work(labels: &Labels, id: LabelId) -> (KernelClass, Option<Tag>) {
    let (label, attributes) = (labels[id], labels.attributes(id));
    let op_type = |op: Option<OpId>| op.map_or("", |op| &labels[labels[op].kind.or(labels[op].name)]);
    let (own, source, category) =
        (op_type(label.op), op_type(attributes.source), &labels[attributes.category]);
    let source_name = attributes.source.map_or("", |op| &labels[labels[op].name]);
    let last_part =
        source_name.rsplit('/').next().and_then(|part| part.split(['[', ':']).next()).unwrap_or("");
    // On a TPU a matmul is a convolution, so only the source op tells them apart.
    let is_dot = category.contains("convolution") && last_part == "dot_general";
    let name = &labels[label.title];
    let (class, tag) = match label.role {
        _ if is_dot => (KernelClass::Gemm, None),
        // A fusion's source is only its last op, so its own name says more.
        Role::Kernel if !category.is_empty() => kernel_classes::of_kernel(labels.name(id), &[category, own]),
        Role::Kernel => kernel_classes::of_kernel(labels.name(id), &[own, source]),
        _ => {
            let class = [category, own, if name == own { "" } else { name }, last_part]
                .into_iter()
                .filter(|op| !op.is_empty())
                .find_map(kernel_classes::of_op);
            (class.unwrap_or_default(), None)
        }
    };
    let scope = labels[attributes.path].split(LEVEL_SEPARATOR).next().unwrap_or_default();
    let is_update = OPTIMIZER_SCOPES.iter().any(|known| scope.eq_ignore_ascii_case(known));
    // Before PyTorch 1.10, only its name shows that an op is a node of the backward pass.
    let is_node = label.role == Role::Op
        && attributes.op_metrics.is_eager
        && (own.trim_end_matches(|c: char| c.is_ascii_digit()).ends_with("Backward")
            || own.ends_with("AccumulateGrad"));
    (class, is_update.then_some(Tag::Update).or(is_node.then_some(Tag::Backward)).or(tag).or(of_op(own)))
}

fn of_call(name: &str, role: Role, is_user_code: bool) -> Option<Tag> {
    if let Some(stage) = engines::stage(name, role) {
        return Some(Tag::Engine(stage));
    }
    match role {
        _ if starts_with_any(name, &FIRST_CALLS) => Some(Tag::FirstCall),
        Role::Launch => name.contains("GraphLaunch").then_some(Tag::GraphLaunch),
        // These are slow only when they make the pool grow.
        Role::DeviceCall if contains_any(name, &["MallocAsync", "MemAllocAsync", "FromPoolAsync"]) => {
            Some(Tag::FirstCall)
        }
        Role::DeviceCall if !name.contains("Async") => {
            let call = ["cuda", "cu", "hip"].into_iter().find_map(|prefix| name.strip_prefix(prefix))?;
            DEVICE_CALLS.iter().find(|(_, calls)| starts_with_any(call, calls)).map(|(tag, _)| *tag)
        }
        Role::Optimizer => contains_any(name, &FUSABLE_OPTIMIZERS).then_some(Tag::FusableOptimizer),
        Role::Annotation if is_user_code && is_warm_up(name) => Some(Tag::WarmUp),
        Role::Annotation if is_user_code => phase(name),
        Role::Annotation if name == "DistributedDataParallel.forward" => Some(Tag::ReplicaForward),
        Role::Annotation => of_op(name),
        Role::Python => {
            let (file, function) = name.rsplit_once(' ')?;
            let library = LIBRARY_FRAMES.iter().find(|(_, part, functions)| {
                functions.contains(&function) && with_slashes(file).contains(part)
            });
            // A function called `forward` or `backward` is a module's, and not the whole pass.
            library
                .map(|(tag, ..)| *tag)
                .or_else(|| phase(function).filter(|tag| is_user_code && *tag == Tag::Evaluation))
        }
        _ => None,
    }
}

fn is_warm_up(name: &str) -> bool {
    name.to_ascii_lowercase().replace([' ', '_', '-'], "").starts_with("warmup")
}

fn phase(name: &str) -> Option<Tag> {
    let name = name.to_ascii_lowercase();
    let mut words = name
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|word| !word.is_empty() && !FILLER_WORDS.contains(word));
    let word = words.next().filter(|_| words.next().is_none())?;
    PHASE_WORDS.iter().find(|(_, known)| known.contains(&word)).map(|(tag, _)| *tag)
}

/// Reads `nn.Module: Linear_3`, and Lightning's `[pl][module]torch.nn.Linear: head`.
fn layer_class(name: &str) -> Option<&str> {
    match name.strip_prefix("nn.Module: ") {
        Some(instance) => Some(instance.rsplit_once('_').map_or(instance, |(class, _)| class)),
        None => name.strip_prefix("[pl][module]")?.split_once(": ")?.0.rsplit('.').next(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_annotation_names_a_phase_only_if_it_says_nothing_else() {
        let names = ["## forward ##", "Backward Pass", "optimizer_step", "run_validation"];
        assert_eq!(names.map(phase), [Tag::Forward, Tag::Backward, Tag::Update, Tag::Evaluation].map(Some));
        assert_eq!(["forward_backward", "attention_forward", "evaluate_actions"].map(phase), [None; 3]);
    }
}
