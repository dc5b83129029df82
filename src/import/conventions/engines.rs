//! What inference engines add to a trace: the ranges that mark a step, the functions of their loops, and the kernels
//! whose grid is the number of tokens. The names are those in each engine's source.

use model::{EngineBatch, EnginePhase, EngineStage, JobFact, Role};

use super::names::{contains_any, starts_with_any, with_slashes};

/// Reads the batch from the rest of a marker's name.
type ReadBatch = fn(&str) -> Option<EngineBatch>;

/// A row has how a marker's name begins. Markers have no step number.
const MARKERS: [(&str, ReadBatch); 4] = [
    ("execute_new_", of_old_vllm),
    ("execute_", of_vllm),
    ("step[", of_sglang),
    ("[Executor] _forward_step", of_tensorrt_llm),
];

/// Returns the batch of a step's marker. An engine also marks the steps in which it schedules nothing.
pub fn marker_batch(name: &str) -> Option<EngineBatch> {
    MARKERS.iter().find_map(|(prefix, read)| read(name.strip_prefix(prefix)?))
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn number_after(text: &str, key: &str) -> Option<u32> {
    leading_number(text.split_once(key)?.1)
}

fn of_requests(prefills: u32, decodes: u32, tokens: Option<u32>) -> EngineBatch {
    let phase = match (prefills, decodes) {
        (0, _) => EnginePhase::Decode,
        (_, 0) => EnginePhase::Prefill,
        _ => EnginePhase::Mixed,
    };
    EngineBatch {
        phase: Some(phase),
        requests: prefills.checked_add(decodes),
        tokens,
        ..EngineBatch::default()
    }
}

/// vLLM 0.13 writes `execute_new_2_cached_12`. A cached request decodes, or else is a later chunk of a prompt.
fn of_old_vllm(rest: &str) -> Option<EngineBatch> {
    let (new, cached) = (leading_number(rest)?, number_after(rest, "_cached_")?);
    Some(EngineBatch { is_inferred: cached > 0, ..of_requests(new, cached, None) })
}

/// Later releases write `execute_context_1(512)_generation_3(3)`, or `execute_9_context_1(sq9sk9...)_generation_...`.
fn of_vllm(rest: &str) -> Option<EngineBatch> {
    let side = |key| {
        let (requests, tokens) = rest.split_once(key)?.1.split_once('(')?;
        Some((requests.parse::<u32>().ok()?, leading_number(tokens.trim_start_matches("sq"))))
    };
    let (context, generation) = (side("context_")?, side("_generation_")?);
    let tokens = context.1.zip(generation.1).and_then(|(a, b)| a.checked_add(b));
    Some(of_requests(context.0, generation.0, tokens))
}

/// SGLang writes `step[DECODE bs=8]` or `step[EXTEND bs=15 toks=15360]`, and can add sums such as `c_sq=`.
fn of_sglang(rest: &str) -> Option<EngineBatch> {
    let (mode, requests) = (rest.split(' ').next()?, number_after(rest, " bs=")?);
    let sums = [" c_sq=", " g_sq="]
        .into_iter()
        .filter_map(|key| number_after(rest, key))
        .reduce(u32::saturating_add);
    let (phase, tokens) = match mode {
        "EXTEND" => (EnginePhase::Prefill, None),
        "MIXED" => (EnginePhase::Mixed, None),
        "DECODE" => (EnginePhase::Decode, Some(requests)),
        // Speculative decoding verifies several tokens of each request.
        _ if mode.ends_with("VERIFY") => (EnginePhase::Decode, None),
        "IDLE" => return Some(of_requests(0, 0, None)),
        // A draft model's passes are a part of the step.
        _ => return None,
    };
    let tokens = number_after(rest, " toks=").or(sums).or(tokens);
    Some(EngineBatch { phase: Some(phase), requests: Some(requests), tokens, ..EngineBatch::default() })
}

/// TensorRT-LLM writes `[Executor] _forward_step 7: 1 ctx reqs, 8 gen reqs`, and lately its `ctx tokens` too.
fn of_tensorrt_llm(rest: &str) -> Option<EngineBatch> {
    let before = |key| rest.split_once(key)?.0.rsplit(' ').next()?.parse::<u32>().ok();
    let decodes = before(" gen reqs")?;
    Some(of_requests(
        before(" ctx reqs")?,
        decodes,
        before(" ctx tokens").and_then(|tokens| tokens.checked_add(decodes)),
    ))
}

/// A row has parts of the names that only this engine has: of its markers, its files, its ops or its kernels.
pub const ENGINES: [(JobFact, &[&str]); 3] = [
    (JobFact::TensorRtLlm, &["[Executor] _forward_step", "tensorrt_llm/_torch/pyexecutor/"]),
    (
        JobFact::Sglang,
        &["step[DECODE ", "step[EXTEND ", "sglang/srt/managers/", "create_flashinfer_kv_indices"],
    ),
    (
        JobFact::Vllm,
        &[
            "execute_new_",
            "execute_context_",
            ")_generation_",
            "vllm/v1/worker/",
            "vllm/worker/",
            "vllm::unified_attention",
            "vllm::reshape_and_cache",
        ],
    ),
];

/// Returns the function of a frame in one of the engines' own files, and that file.
fn engine_function(frame: &str) -> Option<(&str, &str)> {
    frame.rsplit_once(": ").filter(|(file, _)| contains_any(file, &["vllm/", "sglang/", "tensorrt_llm/"]))
}

/// Tells whether a frame runs one step's forward pass, which stands for the step where there are no markers.
pub fn is_step_frame(frame: &str) -> bool {
    engine_function(frame).is_some_and(|(file, function)| match function {
        "execute_model" => file.contains("model_runner"),
        "run_batch" | "forward_batch_generation" => file.contains("sglang/"),
        _ => function == "_forward_step",
    })
}

/// Returns the phase that a frame runs in only.
pub fn phase_of_frame(frame: &str) -> Option<EnginePhase> {
    let (file, function) =
        engine_function(frame).filter(|(file, _)| file.contains("sglang/srt/model_executor/"))?;
    match function {
        "forward_extend" => Some(EnginePhase::Prefill),
        "forward_decode" => Some(EnginePhase::Decode),
        "replay" if file.contains("/cuda_graph_runner") => Some(EnginePhase::Decode),
        _ => None,
    }
}

/// Tells whether a frame is the loop of Hugging Face's `generate`.
pub fn is_generate_frame(frame: &str) -> bool {
    frame.ends_with(": generate") && with_slashes(frame).contains("generation/utils.py")
}

/// A row has the stage's functions, which TensorRT-LLM also uses as the names of its ranges, and how other ranges begin.
const STAGES: [(EngineStage, &str, &[&str]); 5] = [
    (
        EngineStage::Schedule,
        "schedule _schedule get_next_batch_to_run process_input_requests _fetch_new_requests prepare_resources",
        &["schedule: ", "scheduler.get_next_batch_to_run", "scheduler.recv_requests"],
    ),
    (
        EngineStage::Prepare,
        "_update_states _prepare_inputs _build_attention_metadata _preprocess prepare_inputs prepare_attn prepare_model_input \
         init_new init_forward_metadata replay_prepare",
        &["gpu_model_runner: preprocess"],
    ),
    (
        EngineStage::Forward,
        "_model_forward compute_logits forward_decode forward_extend replay _forward_raw model_forward",
        &["gpu_model_runner: forward", "gpu_model_runner: postprocess"],
    ),
    (
        EngineStage::Sample,
        "_sample sample _sample_async",
        &["gpu_model_runner: sample", "gpu_model_runner: draft"],
    ),
    (
        EngineStage::Results,
        "_bookkeeping_sync update_from_output process_batch_result _update_requests _handle_responses",
        &["gpu_model_runner: bookkeep", "scheduler.process_batch_result", "llm_engine step: process_outputs"],
    ),
];

pub fn stage(name: &str, role: Role) -> Option<EngineStage> {
    let has = |functions: &str, function: &str| functions.split(' ').any(|known| known == function);
    let row = match role {
        Role::Step if name.starts_with("step[") => return Some(EngineStage::Forward),
        Role::Python => {
            let (_, function) = engine_function(name)?;
            STAGES.iter().find(|(_, functions, _)| has(functions, function))
        }
        // A plain word such as `sample` can be anyone's range.
        Role::Annotation => STAGES.iter().find(|(_, functions, ranges)| {
            starts_with_any(name, ranges) || (name.starts_with('_') && has(functions, name))
        }),
        _ => None,
    };
    row.map(|(stage, ..)| *stage)
}

/// These kernels of vLLM run one block for each token.
pub fn has_block_per_token(kernel: &str) -> bool {
    contains_any(
        kernel,
        &[
            "reshape_and_cache",
            "rotary_embedding_kernel",
            "fused_add_rms_norm_kernel",
            "vllm::act_and_mul_kernel",
        ],
    )
}

/// Returns the number of tokens in the range around a graph's capture, such as `capture_32_FULL`.
pub fn captured_size(range: &str) -> Option<u32> {
    leading_number(range.strip_prefix("capture_")?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_engines_markers() {
        use EnginePhase::*;
        for (marker, phase, requests, tokens) in [
            ("execute_new_2_cached_0", Prefill, 2, None),
            ("execute_new_0_cached_12", Decode, 12, None),
            ("execute_context_1(512)_generation_3(3)", Mixed, 4, Some(515)),
            ("execute_4_context_0(sq0sk0sqsq0sqsk0)_generation_4(sq4sk9sqsq4sqsk9)", Decode, 4, Some(4)),
            ("step[EXTEND bs=15 toks=15360]", Prefill, 15, Some(15360)),
            ("step[MIXED bs=3 g=2 g_sq=2 c=1 c_sq=70]", Mixed, 3, Some(72)),
            ("step[DECODE bs=8]", Decode, 8, Some(8)),
            ("step[TARGET_VERIFY bs=8]", Decode, 8, None),
            ("[Executor] _forward_step 6: 10 ctx reqs, 0 gen reqs", Prefill, 10, None),
            ("[Executor] _forward_step 7: 1 ctx reqs, 90 ctx tokens, 8 gen reqs", Mixed, 9, Some(98)),
        ] {
            let batch = marker_batch(marker).unwrap();
            assert_eq!(
                (batch.phase, batch.requests, batch.tokens),
                (Some(phase), Some(requests), tokens),
                "{marker}"
            );
        }
        assert_eq!(["execute_model", "step[3]", "step[DRAFT bs=2]"].map(marker_batch), [None; 3]);
    }
}
