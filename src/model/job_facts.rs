//! What a capture shows of how its job is written and where it runs, so that advice can fit the job.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JobFact {
    /// The job has a backward pass or an optimizer.
    Trains,
    /// An inference engine runs the model, so the user does not write the loop.
    Serves,
    /// A loop of the user's own, or of a library such as transformers, generates tokens.
    Generates,
    HasStacks,
    /// The model is wrapped in `DistributedDataParallel`.
    Ddp,
    /// The model is wrapped in `FullyShardedDataParallel`.
    Fsdp1,
    /// The model is sharded with `fully_shard`.
    Fsdp2,
    /// The job saves with `torch.distributed.checkpoint`.
    DistributedCheckpoint,
    /// The job saves with `tf.train.CheckpointManager`.
    CheckpointManager,
    /// The device is a GPU of NVIDIA or AMD, which PyTorch calls `cuda`.
    CudaDevice,
    /// The GPU computes in BF16.
    Bf16Device,
    /// The capture is in a form that only TensorFlow 2.7 and earlier wrote.
    OldTensorFlow,
    RecordedWithNsight,
    Vllm,
    /// The release of vLLM is 0.13, which overlaps scheduling with the GPU's work only if asked to.
    VllmWithoutOverlap,
    Sglang,
    TensorRtLlm,
    /// Some matrix multiplication computes in 16 bits or fewer.
    MultipliesInHalf,
    /// The model has a layer of PyTorch whose inputs have the sequence before the batch, unless it is told otherwise.
    MayPutSequenceFirst,
    /// The model is an engine that TensorRT has built, which no other compiler can change.
    TensorRtEngine,
}
