//! What a capture's compiled programs say about the instructions that ran.

use std::cell::OnceCell;

use prost::Message;

use super::draft::parse_id;
use super::wire::lossy;
use crate::model::{LEVEL, Map};
use proto::{Computation, Instruction, Metadata, Module, Shape};

mod proto {
    include!(concat!(env!("OUT_DIR"), "/hlo.rs"));
}

/// Damaged frames can form a cycle.
const DEEPEST_STACK: usize = 200;

/// Most programs in a capture did not run in it, so each is decoded when it is first needed.
#[derive(Default)]
pub struct Programs {
    by_id: Map<i64, (Vec<u8>, OnceCell<Option<Program>>)>,
    ids: Map<String, i64>,
}

struct Program {
    module: Module,
    /// The indices of each instruction's computation and of the instruction in it.
    by_name: Map<String, (usize, usize)>,
    by_id: Map<(usize, i64), usize>,
    computations: Map<i64, usize>,
}

#[derive(Default)]
pub struct Described {
    pub op_name: String,
    pub op_type: String,
    /// Outermost first.
    pub stack: String,
    /// Such as `bf16[8,128]`.
    pub operands: Vec<String>,
    /// Of its matrix products and convolutions.
    pub flops: Option<u64>,
}

impl Programs {
    /// `name` is `<module>(<id>)`.
    pub fn add(&mut self, name: &str, metadata_id: i64, bytes: Vec<u8>) {
        let (module, id) =
            name.strip_suffix(')').and_then(|name| name.rsplit_once('(')).unwrap_or((name, ""));
        let id = parse_id(id.as_bytes()).unwrap_or(metadata_id);
        self.ids.insert(module.into(), id);
        self.by_id.entry(id).or_insert((bytes, OnceCell::new()));
    }

    pub fn describe(&self, id: Option<i64>, module: &str, instruction: &str) -> Option<Described> {
        let (bytes, program) = self.by_id.get(&id.or_else(|| self.ids.get(module).copied())?)?;
        let program = program.get_or_init(|| Program::decode(bytes)).as_ref()?;
        let &(computation, index) = program.by_name.get(instruction)?;
        let instruction = &program.module.computations[computation].instructions[index];
        let fused = instruction.called.first().filter(|_| instruction.opcode == "fusion");
        let flops = match fused.and_then(|id| program.computations.get(id)) {
            Some(&body) => {
                let instructions = program.module.computations[body].instructions.iter();
                instructions.filter_map(|inner| program.flops(body, inner)).reduce(u64::saturating_add)
            }
            None => program.flops(computation, instruction),
        };
        let metadata = instruction.metadata.clone().unwrap_or_default();
        Some(Described {
            op_name: lossy(&metadata.op_name),
            op_type: lossy(&metadata.op_type),
            stack: program.stack(&metadata),
            operands: program.operands(computation, instruction).map(spell).collect(),
            flops,
        })
    }
}

impl Program {
    fn decode(bytes: &[u8]) -> Option<Program> {
        let module = proto::Program::decode(bytes).ok()?.module?;
        let (mut by_name, mut by_id, mut computations) = (Map::default(), Map::default(), Map::default());
        for (computation, Computation { id, instructions }) in module.computations.iter().enumerate() {
            computations.insert(*id, computation);
            for (index, instruction) in instructions.iter().enumerate() {
                by_name.insert(instruction.name.clone(), (computation, index));
                by_id.insert((computation, instruction.id), index);
            }
        }
        Some(Program { module, by_name, by_id, computations })
    }

    fn operands<'a>(
        &'a self,
        computation: usize,
        instruction: &'a Instruction,
    ) -> impl Iterator<Item = &'a Shape> {
        let instructions = &self.module.computations[computation].instructions;
        instruction
            .operands
            .iter()
            .filter_map(move |id| instructions[*self.by_id.get(&(computation, *id))?].shape.as_ref())
    }

    fn flops(&self, computation: usize, instruction: &Instruction) -> Option<u64> {
        let mut operands = self.operands(computation, instruction);
        let (left, right, result) = (operands.next()?, operands.next()?, instruction.shape.as_ref()?);
        // A library's call returns its scratch space too.
        let result = result.members.first().unwrap_or(result);
        let size = |shape: &Shape, axis: i64| {
            u64::try_from(*shape.dimensions.get(usize::try_from(axis).ok()?)?).ok()
        };
        let target = instruction.call_target.as_str();
        let (outputs, products) = if let Some(convolution) = &instruction.convolution {
            let (output, filter) = match () {
                () if target.contains("BackwardInput") => (left, right),
                () if target.contains("BackwardFilter") => (right, result),
                () => (result, right),
            };
            // Products with the zeros between the elements of a dilated input are not work.
            let mut dilations = instruction.window.iter().flat_map(|window| &window.dimensions);
            let dilation =
                dilations.try_fold(1u64, |all, axis| all.checked_mul(axis.base_dilation.max(1) as u64))?;
            (
                elements(output)? / dilation,
                elements(filter)?.checked_div(size(filter, convolution.kernel_output_feature)?)?,
            )
        } else {
            let contracted = match &instruction.dot {
                Some(dot) => dot.left_contracting.clone(),
                None => contracted_in_config(&instruction.backend_config)?,
            };
            (
                elements(result)?,
                contracted.iter().try_fold(1u64, |all, axis| all.checked_mul(size(left, *axis)?))?,
            )
        };
        outputs.checked_mul(products)?.checked_mul(2)
    }

    fn stack(&self, metadata: &Metadata) -> String {
        fn nth<T>(list: &[T], id: i64) -> Option<&T> {
            list.get(usize::try_from(id).ok()?.checked_sub(1)?)
        }
        let Some(index) = self.module.frame_index.as_ref().filter(|_| metadata.frame != 0) else {
            let is_known = !metadata.source_file.is_empty();
            return if is_known {
                format!("{}:{}", lossy(&metadata.source_file), metadata.source_line)
            } else {
                String::new()
            };
        };
        let frames = std::iter::successors(nth(&index.frames, metadata.frame), |frame| {
            nth(&index.frames, frame.parent)
        });
        let line = |frame: &proto::frame_index::Frame| {
            let place = nth(&index.locations, frame.location)?;
            let (file, function) = (nth(&index.files, place.file)?, nth(&index.functions, place.function)?);
            Some(format!("{}({}): {}", lossy(file), place.line, lossy(function)))
        };
        let mut lines: Vec<String> = frames.take(DEEPEST_STACK).filter_map(line).collect();
        lines.reverse();
        lines.join(LEVEL)
    }
}

/// A call of a matrix library keeps its dimensions in JSON.
fn contracted_in_config(config: &[u8]) -> Option<Vec<i64>> {
    let list =
        str::from_utf8(config).ok()?.split_once("\"lhs_contracting_dimensions\":[")?.1.split_once(']')?.0;
    list.split(',').map(|axis| axis.trim_matches(['"', ' ']).parse().ok()).collect()
}

fn elements(shape: &Shape) -> Option<u64> {
    shape.dimensions.iter().try_fold(1u64, |all, size| all.checked_mul(u64::try_from(*size).ok()?))
}

fn spell(shape: &Shape) -> String {
    const TYPES: [&str; 19] = [
        "", "pred", "s8", "s16", "s32", "s64", "u8", "u16", "u32", "u64", "f16", "f32", "f64", "tuple",
        "opaque", "c64", "bf16", "token", "c128",
    ];
    let name = match shape.element_type {
        19 | 20 | 23..=25 | 28 | 29 | 33 => "f8",
        other => usize::try_from(other).ok().and_then(|index| TYPES.get(index)).unwrap_or(&""),
    };
    format!("{name}[{}]", shape.dimensions.iter().map(i64::to_string).collect::<Vec<_>>().join(","))
}
