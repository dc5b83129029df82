//! The few arguments of an event that decide its role, its links and its step.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    // Text. These come first: they index `Hints::texts`.
    LongName,
    NodeName,
    FrameworkOp,
    EagerOp,
    HloOp,
    HloModule,
    HloCategory,
    // Only their presence matters.
    KernelDetails,
    CopyDetails,
    FunctionCall,
    InputStage,
    StepName,
    // Numbers.
    StepNumber,
    Correlation,
    IsFunction,
    ExternalId,
    Group,
    RunnerId,
    Iteration,
    ProducerType,
    Producer,
    ConsumerType,
    Consumer,
    ProgramId,
    RunId,
    QueueId,
    DeviceOrdinal,
    CoreType,
}

pub const TEXT_KEYS: usize = Key::HloCategory as usize + 1;
/// The hints whose presence alone can change a role.
pub const TELLING: u32 = (Key::Correlation.bit() << 1) - 1;
const KEYS: usize = Key::CoreType as usize + 1;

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
            b"kernel_details" => Key::KernelDetails,
            b"memcpy_details" | b"Memset_details" | b"memset_details" => Key::CopyDetails,
            b"tf_function_call" => Key::FunctionCall,
            b"_ipl_stage_name" | b"_ipl_stage_id" => Key::InputStage,
            b"step_name" => Key::StepName,
            b"step_num" => Key::StepNumber,
            b"correlation" | b"correlation_id" => Key::Correlation,
            b"is_func" => Key::IsFunction,
            b"External id" | b"external id" => Key::ExternalId,
            b"group_id" => Key::Group,
            b"id" => Key::RunnerId,
            b"iter_num" => Key::Iteration,
            b"_pt" => Key::ProducerType,
            b"_p" => Key::Producer,
            b"_ct" => Key::ConsumerType,
            b"_c" => Key::Consumer,
            b"program_id" => Key::ProgramId,
            b"run_id" => Key::RunId,
            b"queue_id" => Key::QueueId,
            b"device_ordinal" => Key::DeviceOrdinal,
            b"core_type" => Key::CoreType,
            _ => return None,
        })
    }

    pub const fn bit(self) -> u32 {
        1 << self as u32
    }
}

#[derive(Clone, Default)]
pub struct Hints<'a> {
    present: u32,
    texts: [&'a [u8]; TEXT_KEYS],
    numbers: [i64; KEYS - Key::StepNumber as usize],
}

impl<'a> Hints<'a> {
    /// Text where a number is wanted is read as one: TensorFlow's JSON quotes everything.
    pub fn set_text(&mut self, key: Key, text: &'a [u8]) {
        if let Some(slot) = self.texts.get_mut(key as usize) {
            *slot = text;
            self.present |= key.bit();
        } else if (key as usize) < Key::StepNumber as usize {
            self.present |= key.bit();
        } else if let Some(number) = parse_id(text) {
            self.set_number(key, number);
        }
    }

    #[inline]
    pub fn set_number(&mut self, key: Key, number: i64) {
        if let Some(index) = (key as usize).checked_sub(Key::StepNumber as usize) {
            self.numbers[index] = number;
        }
        self.present |= key.bit();
    }

    pub fn clear(&mut self, key: Key) {
        self.present &= !key.bit();
    }

    pub fn has(&self, key: Key) -> bool {
        self.present & key.bit() != 0
    }

    pub fn number(&self, key: Key) -> Option<i64> {
        let index = (key as usize).checked_sub(Key::StepNumber as usize)?;
        self.has(key).then(|| self.numbers[index])
    }

    /// The type and id of the link that the event consumes.
    pub fn consumer(&self) -> Option<(i64, i64)> {
        Some((self.number(Key::ConsumerType).unwrap_or(0), self.number(Key::Consumer)?))
    }

    pub fn set_consumer(&mut self, (kind, id): (i64, i64)) {
        self.set_number(Key::ConsumerType, kind);
        self.set_number(Key::Consumer, id);
    }

    /// All that bears on an event's role, apart from its texts.
    pub fn shape(&self) -> u32 {
        let is_function = self.number(Key::IsFunction).is_some_and(|flag| flag != 0);
        self.present & TELLING | if is_function { Key::IsFunction.bit() } else { 0 }
    }

    pub fn has_text(&self) -> bool {
        self.present & ((1 << TEXT_KEYS) - 1) != 0
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = (usize, &'a [u8])> {
        let texts = self.texts.iter().copied().enumerate().take(if self.has_text() { TEXT_KEYS } else { 0 });
        texts.filter(|(index, _)| self.present & (1 << index) != 0)
    }
}

/// An integer as a 64-bit pattern: one id can be written signed here and unsigned there.
fn parse_id(text: &[u8]) -> Option<i64> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let add_digit = |sum: u64, digit: &u8| {
        digit.is_ascii_digit().then(|| sum.wrapping_mul(10).wrapping_add((digit - b'0').into()))
    };
    let size = digits.iter().try_fold(0, add_digit).filter(|_| !digits.is_empty())? as i64;
    Some(if digits.len() < text.len() { size.wrapping_neg() } else { size })
}
