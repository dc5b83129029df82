//! Recognizes the framework, the way that the job is written and its kind of device, from the names in a run.

use model::{Framework, JobFact, OrderedSet, Purpose, Role, Run, TextId};

use super::engines::ENGINES;
use super::names::{contains_any, starts_with_any};

/// A fact holds if the name of any slice contains one of its parts.
const NAMES: [(JobFact, &[&str]); 7] = [
    (JobFact::Ddp, &["DistributedDataParallel.forward", "distributed::reducer::", "ddp.reducer::"]),
    (JobFact::Fsdp1, &["FullyShardedDataParallel."]),
    (JobFact::Fsdp2, &["FSDP::"]),
    (JobFact::DistributedCheckpoint, &["state_dict_saver.py"]),
    (JobFact::CheckpointManager, &["checkpoint_management.py"]),
    (JobFact::TensorRtEngine, &["TRTModule", "TensorRTModule", "tensorrt::execute_engine"]),
    (
        JobFact::MayPutSequenceFirst,
        &["aten::lstm", "aten::gru", "aten::rnn_", "multi_head_attention", "nn.Module: MultiheadAttention"],
    ),
];

const NSIGHT: &str = "Nsight Systems";
const KERNEL_NAMESPACES: [(Framework, &str); 2] =
    [(Framework::PyTorch, "at::native::"), (Framework::TensorFlow, "tensorflow::")];

/// BF16 came with this compute capability. AMD's GPUs report a higher one, and have it too.
const MIN_BF16_CAPABILITY: f64 = 8.0;

/// `is_old_format` says that the files have stored groups or precomputed tables.
pub fn job_facts(run: &Run, engine: Option<JobFact>, is_old_format: bool) -> Vec<JobFact> {
    let labels = &run.labels;
    let (mut facts, mut has_cuda_calls) = (Vec::new(), false);
    let mut add = |fact, holds: bool| {
        if holds && !facts.contains(&fact) {
            facts.push(fact);
        }
    };
    for label in labels.ids() {
        let (name, role, attributes) = (labels.name(label), labels[label].role, labels.attributes(label));
        let (is_backward, purpose) = (attributes.op_metrics.is_backward, attributes.op_metrics.purpose);
        add(
            JobFact::Trains,
            is_backward || role == Role::Optimizer || purpose == Some(Purpose::WeightUpdate),
        );
        add(JobFact::VllmWithoutOverlap, name.starts_with("execute_new_"));
        add(JobFact::MultipliesInHalf, attributes.op_metrics.is_half && run.tags(label).class.is_matrix());
        add(JobFact::HasStacks, role == Role::Python);
        if !role.is_kernel() {
            NAMES.iter().for_each(|(fact, parts)| add(*fact, contains_any(name, parts)));
        }
        has_cuda_calls |= role == Role::Launch && starts_with_any(name, &["cu", "hip"]);
    }
    engine.into_iter().flat_map(|engine| [JobFact::Serves, engine]).for_each(|fact| add(fact, true));
    add(
        JobFact::Serves,
        run.labels
            .ids()
            .any(|label| labels.attributes(label).op_metrics.purpose == Some(Purpose::EngineStep)),
    );
    add(JobFact::Generates, engine.is_none() && !run.engine_batches().is_empty());
    let capability = run.environment_value("Compute capability").and_then(|text| text.parse::<f64>().ok());
    add(
        JobFact::HasStacks,
        run.environment_value("Recorded with").is_some_and(|options| options.contains("stacks")),
    );
    add(JobFact::CudaDevice, has_cuda_calls || capability.is_some());
    add(JobFact::Bf16Device, capability.is_some_and(|capability| capability >= MIN_BF16_CAPABILITY));
    add(
        JobFact::RecordedWithNsight,
        run.environment_value("Profiler").is_some_and(|name| name.starts_with(NSIGHT)),
    );
    add(JobFact::OldTensorFlow, is_old_format);
    facts
}

/// Returns the inference engine that runs the model. SGLang can use vLLM's ops, and a trainer can hold an engine.
pub fn engine(run: &Run) -> Option<JobFact> {
    let labels = &run.labels;
    if labels
        .ids()
        .any(|label| labels.attributes(label).op_metrics.is_backward || labels[label].role == Role::Optimizer)
    {
        return None;
    }
    let names: OrderedSet<TextId> = labels.iter().map(|label| label.name).collect();
    let finders = ENGINES
        .map(|(engine, parts)| (engine, Vec::from_iter(parts.iter().map(memchr::memmem::Finder::new))));
    let is_used = |parts: &[memchr::memmem::Finder]| {
        names.iter().any(|name| parts.iter().any(|part| part.find(labels[*name].as_bytes()).is_some()))
    };
    finders.into_iter().find(|(_, parts)| is_used(parts)).map(|(engine, _)| engine)
}

/// TensorFlow and JAX share a profiler, and a job's timeline names no framework, so event names must decide.
pub fn framework(run: &Run) -> Option<Framework> {
    let has_entry = |name: &str, value: &str| {
        run.environment.iter().any(|entry| entry.name == name && entry.value.starts_with(value))
    };
    let has =
        |prefixes: &[&str]| run.labels.ids().any(|label| starts_with_any(run.labels.name(label), prefixes));
    if has_entry("Profiler", "PyTorch")
        || has(&["aten::", "ProfilerStep#", "DataLoaderIter", "enumerate(Data"])
    {
        Some(Framework::PyTorch)
    } else if has_entry("JAX", "") || has(&["PjitFunction(", "JaxCompiledFunction(", "jit_"]) {
        Some(Framework::Jax)
    } else if has_entry("Profiler", NSIGHT) {
        // Without NVTX, only the kernels show the framework.
        let mut known = KERNEL_NAMESPACES.into_iter();
        known
            .find(|(_, part)| run.labels.ids().any(|label| contains_any(run.labels.name(label), &[part])))
            .map(|(framework, _)| framework)
    } else {
        (has_entry("Profiler", "") || has(&["IteratorGetNext"])).then_some(Framework::TensorFlow)
    }
}
