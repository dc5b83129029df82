//! The arguments of an event that decide its role, its traits, its links and its step.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    // Values that repeat from event to event, and become part of a label. They come first: they
    // index `Hints::texts`.
    LongName,
    NodeName,
    FrameworkOp,
    EagerOp,
    HloOp,
    HloModule,
    HloCategory,
    ProgramId,
    KernelDetails,
    CopyDetails,
    InputCategory,
    Stack,
    SourceLine,
    Equation,
    Registers,
    SharedMemory,
    BlocksPerMultiprocessor,
    Occupancy,
    Bytes,
    Flops,
    ModelFlops,
    BatchSize,
    Allocator,
    DeviceType,
    Region,
    FunctionCall,
    Traffic,
    Collective,
    Elements,
    GroupSize,
    // These can be lists.
    Shapes,
    Types,
    Constants,
    Members,
    Grid,
    Block,
    // Only their presence matters.
    InputStage,
    StepName,
    // Numbers.
    StepNumber,
    Correlation,
    IsFunction,
    IsEager,
    ExternalId,
    Group,
    RunnerId,
    Iteration,
    ProducerType,
    Producer,
    ConsumerType,
    Consumer,
    RunId,
    QueueId,
    DeviceOrdinal,
    CoreType,
    DeviceDuration,
    Change,
    Requested,
    Address,
    Used,
    Pool,
    ForPrograms,
    Available,
    LifetimePeak,
    /// The bits of a real number.
    Fragmentation,
}

pub const TEXT_KEYS: usize = Key::Block as usize + 1;
const TEXT_BITS: u64 = (1 << TEXT_KEYS) - 1;
/// The hints whose presence alone can change a role.
pub const TELLING: u64 = (Key::Correlation.bit() << 1) - 1;
const KEYS: usize = Key::Fragmentation as usize + 1;
const _: () = assert!(KEYS <= 64, "each key is a bit");

impl Key {
    pub fn named(name: &[u8]) -> Option<Key> {
        Some(match name {
            b"long_name" => Key::LongName,
            b"name" => Key::NodeName,
            b"tf_op" | b"level 0" => Key::FrameworkOp,
            b"eager_op" => Key::EagerOp,
            b"hlo_op" => Key::HloOp,
            b"hlo_module" => Key::HloModule,
            b"hlo_category" => Key::HloCategory,
            b"program_id" => Key::ProgramId,
            b"kernel_details" => Key::KernelDetails,
            b"memcpy_details" | b"Memset_details" | b"memset_details" => Key::CopyDetails,
            b"_ipl_stage_cat" => Key::InputCategory,
            b"Call stack" | b"source_stack" => Key::Stack,
            b"source" => Key::SourceLine,
            b"equation" => Key::Equation,
            b"registers per thread" => Key::Registers,
            b"shared memory" => Key::SharedMemory,
            b"blocks per SM" => Key::BlocksPerMultiprocessor,
            b"est. achieved occupancy %" | b"theoretical_occupancy_pct" => Key::Occupancy,
            b"bytes" | b"bytes_accessed" => Key::Bytes,
            b"flops" => Key::Flops,
            b"model_flops" => Key::ModelFlops,
            b"batch_size" => Key::BatchSize,
            b"allocator_name" | b"index_on_host" | b"Device Id" => Key::Allocator,
            b"Device Type" => Key::DeviceType,
            b"region_type" => Key::Region,
            b"shape" | b"Input Dims" | b"Input dims" => Key::Shapes,
            b"data_type" | b"Input type" | b"dtype" => Key::Types,
            b"Concrete Inputs" => Key::Constants,
            b"memory_access_breakdown" => Key::Traffic,
            b"Collective name" => Key::Collective,
            b"Out msg nelems" => Key::Elements,
            b"Group size" | b"dcn_collective_info" => Key::GroupSize,
            b"Process Group Ranks" => Key::Members,
            b"grid" => Key::Grid,
            b"block" => Key::Block,
            b"tf_function_call" => Key::FunctionCall,
            b"_ipl_stage_name" | b"_ipl_stage_id" => Key::InputStage,
            b"step_name" => Key::StepName,
            b"step_num" => Key::StepNumber,
            b"correlation" | b"correlation_id" => Key::Correlation,
            b"is_func" => Key::IsFunction,
            b"is_eager" => Key::IsEager,
            b"External id" | b"external id" => Key::ExternalId,
            b"group_id" => Key::Group,
            b"id" => Key::RunnerId,
            b"iter_num" => Key::Iteration,
            b"_pt" => Key::ProducerType,
            b"_p" => Key::Producer,
            b"_ct" => Key::ConsumerType,
            b"_c" => Key::Consumer,
            b"run_id" => Key::RunId,
            b"queue_id" => Key::QueueId,
            b"device_ordinal" => Key::DeviceOrdinal,
            b"device_duration_ps" => Key::DeviceDuration,
            b"core_type" => Key::CoreType,
            b"Bytes" | b"allocation_bytes" => Key::Change,
            b"requested_bytes" => Key::Requested,
            b"Addr" | b"addr" => Key::Address,
            b"Total Allocated" | b"bytes_allocated" => Key::Used,
            b"Total Reserved" => Key::Pool,
            b"bytes_reserved" => Key::ForPrograms,
            b"bytes_available" => Key::Available,
            b"peak_bytes_in_use" => Key::LifetimePeak,
            b"fragmentation" => Key::Fragmentation,
            _ => return None,
        })
    }

    pub const fn bit(self) -> u64 {
        1 << self as u32
    }

    /// Whether its value is a whole number that has no bearing on a label.
    pub fn is_counted(self) -> bool {
        self as usize >= Key::StepNumber as usize
            && !matches!(self, Key::IsFunction | Key::IsEager | Key::Fragmentation)
    }

    pub fn can_be_list(self) -> bool {
        (Key::Shapes as usize..TEXT_KEYS).contains(&(self as usize))
    }
}

#[derive(Clone, PartialEq)]
pub struct Hints<'a> {
    present: u64,
    /// The text hints that came as numbers.
    numeric: u64,
    texts: [&'a [u8]; TEXT_KEYS],
    numbers: [i64; KEYS],
}

/// The value of a hint that becomes part of a label.
pub enum Repeated<'a> {
    Text(&'a [u8]),
    Number(i64),
}

impl Default for Hints<'_> {
    #[inline]
    fn default() -> Self {
        Hints { present: 0, numeric: 0, texts: [&[]; TEXT_KEYS], numbers: [0; KEYS] }
    }
}

impl<'a> Hints<'a> {
    /// Text where a number is wanted is read as one: TensorFlow's JSON quotes everything.
    #[inline]
    pub fn set_text(&mut self, key: Key, text: &'a [u8]) {
        if let Some(slot) = self.texts.get_mut(key as usize) {
            *slot = text;
            (self.present, self.numeric) = (self.present | key.bit(), self.numeric & !key.bit());
        } else if (key as usize) < Key::StepNumber as usize {
            self.present |= key.bit();
        } else if key == Key::Fragmentation {
            str::from_utf8(text)
                .ok()
                .and_then(|text| text.parse().ok())
                .inspect(|real| self.set_real(key, *real));
        } else if let Some(number) = parse_id(text) {
            self.set_number(key, number);
        }
    }

    #[inline]
    pub fn set_number(&mut self, key: Key, number: i64) {
        self.numbers[key as usize] =
            if key == Key::Fragmentation { (number as f64).to_bits() as i64 } else { number };
        (self.present, self.numeric) = (self.present | key.bit(), self.numeric | key.bit());
    }

    pub fn set_real(&mut self, key: Key, real: f64) {
        match key {
            Key::Fragmentation => {
                self.numbers[key as usize] = real.to_bits() as i64;
                self.present |= key.bit();
            }
            Key::Occupancy | Key::Flops | Key::ModelFlops | Key::Bytes => {
                self.set_number(key, real.round() as i64)
            }
            _ => {}
        }
    }

    #[inline]
    pub fn clear(&mut self, key: Key) {
        self.present &= !key.bit();
    }

    /// What was set stays in its place, but is never read.
    #[inline]
    pub fn clear_all(&mut self) {
        self.restart(0);
    }

    /// Says which keys are there, as bits. Their values are yet to be set.
    #[inline]
    pub fn restart(&mut self, keys: u64) {
        (self.present, self.numeric) = (keys, 0);
    }

    pub fn keys(&self) -> u64 {
        self.present
    }

    #[inline]
    pub fn has_numbers(&self) -> bool {
        self.present >= Key::StepNumber.bit()
    }

    #[inline]
    pub fn has(&self, key: Key) -> bool {
        self.present & key.bit() != 0
    }

    #[inline]
    pub fn number(&self, key: Key) -> Option<i64> {
        self.has(key).then(|| self.numbers[key as usize])
    }

    /// The type and id of the link that the event consumes.
    pub fn consumer(&self) -> Option<(i64, i64)> {
        Some((self.number(Key::ConsumerType).unwrap_or(0), self.number(Key::Consumer)?))
    }

    pub fn set_consumer(&mut self, (kind, id): (i64, i64)) {
        self.set_number(Key::ConsumerType, kind);
        self.set_number(Key::Consumer, id);
    }

    /// All that bears on an event's label, apart from its texts.
    #[inline]
    pub fn shape(&self) -> u64 {
        let flag = |key: Key| if self.number(key).is_some_and(|flag| flag != 0) { key.bit() } else { 0 };
        self.present & TELLING | flag(Key::IsFunction) | flag(Key::IsEager)
    }

    #[inline]
    pub fn has_text(&self) -> bool {
        self.present & TEXT_BITS != 0
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = (usize, Repeated<'a>)> {
        let mut rest = self.present & TEXT_BITS;
        std::iter::from_fn(move || {
            let index = rest.trailing_zeros() as usize;
            let text = *self.texts.get(index)?;
            rest &= rest - 1;
            let is_number = self.numeric & (1 << index) != 0;
            Some((
                index,
                if is_number { Repeated::Number(self.numbers[index]) } else { Repeated::Text(text) },
            ))
        })
    }
}

/// An integer as a 64-bit pattern: one id can be written signed here and unsigned there.
pub fn parse_id(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let add_digit = |sum: u64, digit: &u8| {
        digit.is_ascii_digit().then(|| sum.wrapping_mul(10).wrapping_add((digit - b'0').into()))
    };
    let size = digits.iter().try_fold(0, add_digit).filter(|_| !digits.is_empty())? as i64;
    Some(if digits.len() < text.len() { size.wrapping_neg() } else { size })
}
