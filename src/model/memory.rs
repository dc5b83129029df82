//! Each allocator's memory usage over time, and its individual allocations.

use serde::{Deserialize, Serialize};

use crate::{HostId, MaybeIndex, Picos, SmallColumn};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Allocator {
    pub name: String,
    /// The owning host, or `None` for a snapshot that was opened with a trace and does not name its host.
    pub host: Option<HostId>,
    /// The totals after each allocation or free, in order.
    pub samples: SmallColumn<Sample>,
    /// The number of earlier samples that a saved scope omits.
    pub skipped_samples: u32,
    pub blocks: SmallColumn<Block>,
    pub origins: Vec<Origin>,
    pub reserve: ReservedKind,
    pub coverage: Coverage,
    /// Whether the samples have timestamps. Without them, a sample's time is its index.
    pub has_times: bool,
    pub capacity: Option<u64>,
    /// The allocator's all-time peak, which can predate the capture.
    pub lifetime_peak: Option<u64>,
    /// The allocations that failed, in order.
    #[serde(default)]
    pub failures: Vec<FailedAllocation>,
    /// Whether the pool's segments can grow, which avoids most fragmentation.
    #[serde(default)]
    pub is_expandable: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Sample {
    pub time: Picos,
    pub used: u64,
    pub reserved: u64,
    /// The fraction of the free memory that is outside of the largest free block.
    pub fragmentation: Option<f32>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Block {
    pub bytes: u64,
    pub requested: u64,
    /// An index into `Allocator::origins`.
    pub origin: u32,
    /// `made` is the first sample that includes the block, and `freed` the first that no longer does. Either
    /// is unset if it is outside of the capture.
    pub made: MaybeIndex,
    pub freed: MaybeIndex,
    #[serde(default)]
    pub category: MemoryCategory,
    #[serde(default)]
    pub freed_in: MemoryPhase,
}

/// The op and the call stack that allocated a block. An empty string means unknown.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    pub op: String,
    pub shape: String,
    pub region: String,
    /// The stack frames, outermost first.
    pub stack: String,
    /// The user's innermost frame.
    pub source: String,
    /// The modules around the allocation, outermost first.
    pub layer: String,
    pub phase: MemoryPhase,
    /// What the stack says that the memory is for.
    pub hint: Option<MemoryCategory>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FailedAllocation {
    /// The sample that has the allocator's state at that moment.
    pub sample: u32,
    pub bytes: u64,
    /// The memory that the device had left, outside of the pool.
    pub device_free: Option<u64>,
    /// An index into `Allocator::origins`.
    pub origin: u32,
}

/// The part of a training step in which a block is allocated or freed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MemoryPhase {
    #[default]
    Unknown,
    Forward,
    Backward,
    Optimizer,
    Other,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum MemoryCategory {
    Parameters,
    Optimizer,
    Gradients,
    KvCache,
    Communication,
    Activations,
    Temporary,
    #[default]
    Unknown,
}

/// The bytes of each `MemoryCategory`.
pub type CategoryBytes = [u64; MemoryCategory::ALL.len()];

impl MemoryCategory {
    pub const ALL: [MemoryCategory; 8] = {
        use MemoryCategory::*;
        [Parameters, Optimizer, Gradients, KvCache, Communication, Activations, Temporary, Unknown]
    };

    /// Returns the public name, and the words for it in a sentence.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            MemoryCategory::Parameters => ("parameters", "parameters"),
            MemoryCategory::Optimizer => ("optimizer", "optimizer state"),
            MemoryCategory::Gradients => ("gradients", "gradients"),
            MemoryCategory::KvCache => ("kv-cache", "KV cache"),
            MemoryCategory::Communication => ("communication", "communication buffers"),
            MemoryCategory::Activations => ("activations", "activations"),
            MemoryCategory::Temporary => ("temporary", "temporaries"),
            MemoryCategory::Unknown => ("unknown", "unknown"),
        }
    }
}

/// The meaning of `Sample::reserved`, which differs between allocators.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum ReservedKind {
    #[default]
    Unknown,
    /// Everything that the allocator obtained from the device, whether allocated or cached.
    Pool,
    /// The part of the allocated memory that is reserved for running programs.
    Programs,
}

/// How complete an allocator's samples and blocks are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Coverage {
    #[default]
    Whole,
    /// The file records no totals, so they exclude memory that stayed allocated throughout the capture.
    Relative,
    /// The file has only some of the samples, and at most the blocks that were live at the peak.
    Sampled,
    /// The file has only the total of each category, which stands for a block.
    Totals,
}

impl Block {
    /// Makes a block that is live throughout the capture.
    pub fn new(bytes: u64, requested: u64, origin: u32) -> Block {
        let (category, freed_in) = Default::default();
        Block {
            bytes,
            requested,
            origin,
            made: MaybeIndex::NONE,
            freed: MaybeIndex::NONE,
            category,
            freed_in,
        }
    }

    pub fn is_live_at(&self, sample: u32) -> bool {
        self.made.get().is_none_or(|made| made <= sample)
            && self.freed.get().is_none_or(|freed| sample < freed)
    }
}

impl Coverage {
    pub fn has_all_blocks(self) -> bool {
        matches!(self, Coverage::Whole | Coverage::Relative)
    }
}
