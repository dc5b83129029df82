//! What the names in a run say about its labels. Tags are derived whenever a run is opened and are never stored,
//! so a saved scope gains from what later versions know.

use crate::{EngineStage, TextId};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tags {
    /// The class of a kernel or of an op.
    pub class: KernelClass,
    /// Whether a Python frame or an annotation is the user's own, and not a library's.
    pub is_user_code: bool,
    /// Whether a Python frame is the user's, or that of a library which is built on the framework.
    pub is_outside_framework: bool,
    pub tag: Option<Tag>,
    /// The class of a layer, if the capture records it.
    pub layer_class: TextId,
    /// For a range that is named anew in each iteration, such as `load 17`, its name with `#` for the number.
    pub numbered_name: TextId,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum KernelClass {
    Gemm,
    Attention,
    Moe,
    Convolution,
    Norm,
    Elementwise,
    Reduction,
    Layout,
    Indexing,
    Sort,
    Optimizer,
    Communication,
    #[default]
    Other,
}

impl KernelClass {
    pub const ALL: [KernelClass; 13] = {
        use KernelClass::*;
        [
            Gemm,
            Attention,
            Moe,
            Convolution,
            Norm,
            Elementwise,
            Reduction,
            Layout,
            Indexing,
            Sort,
            Optimizer,
            Communication,
            Other,
        ]
    };

    /// Returns the public name, and the words for it in a sentence.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            KernelClass::Gemm => ("gemm", "GEMM"),
            KernelClass::Attention => ("attention", "attention"),
            KernelClass::Moe => ("moe", "MoE"),
            KernelClass::Convolution => ("convolution", "convolution"),
            KernelClass::Norm => ("norm", "normalization"),
            KernelClass::Elementwise => ("elementwise", "elementwise"),
            KernelClass::Reduction => ("reduction", "reduction"),
            KernelClass::Layout => ("layout", "layout conversion"),
            KernelClass::Indexing => ("indexing", "embedding and indexing"),
            KernelClass::Sort => ("sort", "sort and top-k"),
            KernelClass::Optimizer => ("optimizer", "optimizer"),
            KernelClass::Communication => ("communication", "communication"),
            KernelClass::Other => ("other", "other"),
        }
    }

    /// Whether the class multiplies matrices, which is where nearly all of a model's FLOPs are.
    pub fn is_matrix(self) -> bool {
        matches!(
            self,
            KernelClass::Gemm | KernelClass::Attention | KernelClass::Moe | KernelClass::Convolution
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tag {
    /// An annotation, a frame, an op or a name scope that says which phase it is.
    Forward,
    Backward,
    Update,
    Evaluation,
    /// An optimizer that has a fused implementation.
    FusableOptimizer,
    /// The forward pass of a wrapper for data parallelism.
    ReplicaForward,
    Broadcast,
    /// An op that packs buffers for a collective, or unpacks them.
    Packing,
    /// The op that ends the search for parameters that got no gradient.
    UnusedParameterSearch,
    /// A frame that saves a traceback for anomaly detection, or that checks a result for NaN.
    DebugFrame,
    NanCheck,
    /// A frame that waits for the results of asynchronous work.
    Wait,
    /// An op that reduces flags to one, or reads that on the CPU.
    ReadFlag,
    /// The op with which a loader draws the seed of an epoch.
    Seed,
    /// A call that allocates device memory from the driver.
    Malloc,
    Free,
    /// A call that loads a module, creates a handle or tries out kernels.
    FirstCall,
    /// The call with which a program begins to use the driver.
    StartUp,
    /// A call that reads how long device work took. Inside an op, that is autotuning.
    Timing,
    /// A range that the user has named as a warm-up.
    WarmUp,
    /// A kernel that only converts between NCHW and NHWC.
    LayoutConversion,
    Softmax,
    BatchedGemm,
    /// A GEMM or a convolution whose name says that it computes in FP32 on the ordinary cores.
    PlainFp32,
    /// A Tensor Core kernel that loads under 8 bytes at a time, because its sizes are not aligned.
    Unaligned,
    /// A kernel of one elementwise op or reduction, which a compiler could fuse with its neighbours.
    Unfused,
    /// An op that looks up the embeddings of a model's input.
    Embedding,
    /// A frame or a range of an inference engine's loop.
    Engine(EngineStage),
    GraphLaunch,
}
