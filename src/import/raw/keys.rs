//! The event arguments that import interprets. To interpret another, add a row to the table.

use std::sync::LazyLock;

use model::Map;

use super::bit_set::BitSet;

/// What a key's value is, which decides how it is parsed and whether it is part of the event's label.
#[derive(Clone, Copy, PartialEq)]
pub enum ArgKind {
    /// The value repeats from event to event, and is kept in the label as text.
    Text,
    /// The value is a `Text` that may also be written as a JSON array or object.
    List,
    /// The value is a `Text` that an xplane may store as a float, which is then rounded.
    Quantity,
    /// The label records that the key is present, and the value is ignored.
    Presence,
    /// The label records whether the value is nonzero.
    Flag,
    /// The value is an integer that differs from event to event. The label records that it is present.
    RoleInteger,
    /// The value is an integer that differs from event to event, and has no effect on the label.
    Integer,
    /// The value is a float that has no effect on the label.
    Float,
}

/// A set of keys, indexed by `ArgKey::index`. It is as many words wide as the table needs.
pub type KeySet = BitSet<{ ArgKey::COUNT.div_ceil(64) }>;

macro_rules! arg_keys {
    ($($key:ident: $kind:ident = $($name:literal)|+,)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum ArgKey {
            $($key,)+
        }

        impl ArgKey {
            pub const COUNT: usize = [$(ArgKey::$key),+].len();
            pub const ALL: [ArgKey; ArgKey::COUNT] = [$(ArgKey::$key),+];
            const NAMES: &[(&[u8], ArgKey)] = &[$($(($name, ArgKey::$key)),+),+];

            #[inline]
            pub const fn kind(self) -> ArgKind {
                match self {
                    $(ArgKey::$key => ArgKind::$kind,)+
                }
            }
        }
    };
}

// Each row has a key, its kind, and the names under which profilers write it. The order has no meaning.
arg_keys! {
    LongName: Text = b"long_name",
    NodeName: Text = b"name",
    FrameworkOp: Text = b"tf_op" | b"level 0",
    EagerOp: Text = b"eager_op",
    HloOp: Text = b"hlo_op",
    HloModule: Text = b"hlo_module",
    HloCategory: Text = b"hlo_category",
    ProgramId: Text = b"program_id",
    KernelDetails: Text = b"kernel_details",
    CopyDetails: Text = b"memcpy_details" | b"Memset_details" | b"memset_details",
    InputCategory: Text = b"_ipl_stage_cat",
    Stack: Text = b"Call stack" | b"source_stack",
    SourceLine: Text = b"source",
    Equation: Text = b"equation",
    Registers: Text = b"registers per thread",
    SharedMemory: Text = b"shared memory",
    BlocksPerMultiprocessor: Text = b"blocks per SM",
    Occupancy: Quantity = b"est. achieved occupancy %" | b"theoretical_occupancy_pct",
    Bytes: Quantity = b"bytes" | b"bytes_accessed",
    Flops: Quantity = b"flops",
    ModelFlops: Quantity = b"model_flops",
    BatchSize: Text = b"batch_size",
    Allocator: Text = b"allocator_name" | b"index_on_host" | b"Device Id",
    DeviceType: Text = b"Device Type",
    Region: Text = b"region_type",
    FunctionCall: Text = b"tf_function_call",
    Traffic: Text = b"memory_access_breakdown",
    Collective: Text = b"Collective name",
    Elements: Text = b"Out msg nelems",
    InputElements: Text = b"In msg nelems",
    GroupName: Text = b"Process Group Name",
    Peer: Text = b"Src Rank" | b"Dst Rank",
    CopyKind: Text = b"copy kind",
    SourceMemory: Text = b"src kind",
    DestinationMemory: Text = b"dst kind",
    OpType: Text = b"op_name",
    ParentNode: Text = b"parent_name",
    GroupSize: Text = b"Group size" | b"dcn_collective_info",
    Shapes: List = b"shape" | b"Input Dims" | b"Input dims",
    Types: List = b"data_type" | b"Input type" | b"dtype",
    Constants: List = b"Concrete Inputs",
    Members: List = b"Process Group Ranks",
    Grid: List = b"grid",
    Block: List = b"block",
    InputStage: Presence = b"_ipl_stage_name" | b"_ipl_stage_id",
    StepName: Presence = b"step_name",
    StepNumber: RoleInteger = b"step_num",
    Correlation: RoleInteger = b"correlation" | b"correlation_id",
    IsFunction: Flag = b"is_func",
    IsEager: Flag = b"is_eager",
    ExternalId: Integer = b"External id" | b"external id",
    Group: Integer = b"group_id",
    RunnerId: Integer = b"id",
    Iteration: Integer = b"iter_num",
    ProducerType: Integer = b"_pt",
    Producer: Integer = b"_p",
    ConsumerType: Integer = b"_ct",
    Consumer: Integer = b"_c",
    RunId: Integer = b"run_id",
    QueueId: Integer = b"queue_id",
    DeviceOrdinal: Integer = b"device_ordinal",
    CoreType: Integer = b"core_type",
    DeviceDuration: Integer = b"device_duration_ps",
    Change: Integer = b"Bytes" | b"allocation_bytes",
    Requested: Integer = b"requested_bytes",
    Address: Integer = b"Addr" | b"addr",
    Used: Integer = b"Total Allocated" | b"bytes_allocated",
    Pool: Integer = b"Total Reserved",
    ForPrograms: Integer = b"bytes_reserved",
    Available: Integer = b"bytes_available",
    LifetimePeak: Integer = b"peak_bytes_in_use",
    Fragmentation: Float = b"fragmentation",
}

impl ArgKey {
    /// The keys whose values are kept in labels.
    pub const TEXTS: KeySet = keys_of(&[ArgKind::Text, ArgKind::List, ArgKind::Quantity]);
    /// The keys whose presence alone can change a label.
    pub const IN_LABEL: KeySet = ArgKey::TEXTS.union(keys_of(&[ArgKind::Presence, ArgKind::RoleInteger]));
    pub const FLAGS: KeySet = keys_of(&[ArgKind::Flag]);
    /// The keys from which links, steps and allocations are found.
    pub const NUMBERS: KeySet = keys_of(&[ArgKind::RoleInteger, ArgKind::Integer, ArgKind::Float]);

    pub fn named(name: &[u8]) -> Option<ArgKey> {
        static BY_NAME: LazyLock<Map<&[u8], ArgKey>> =
            LazyLock::new(|| ArgKey::NAMES.iter().copied().collect());
        BY_NAME.get(name).copied()
    }

    #[inline]
    pub const fn index(self) -> usize {
        self as usize
    }

    /// Tells whether the value is an integer that can change without changing the event's label.
    pub fn is_varying_integer(self) -> bool {
        matches!(self.kind(), ArgKind::RoleInteger | ArgKind::Integer)
    }
}

const fn keys_of(kinds: &[ArgKind]) -> KeySet {
    let [kind, other_kinds @ ..] = kinds else { return KeySet::EMPTY };
    let (mut keys, mut index) = (keys_of(other_kinds), 0);
    while index < ArgKey::COUNT {
        // `==` on an enum is not available in a constant.
        if ArgKey::ALL[index].kind() as u8 == *kind as u8 {
            keys.insert(index);
        }
        index += 1;
    }
    keys
}
