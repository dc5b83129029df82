//! The traits of TensorFlow's and JAX's events, and of the rows of their stored summaries.

use super::tsl::{framework_op, hands_batch_on};
use super::{OpName, Verdict, contains_any, flops, kernel_role, kernels, pipeline, scopes, starts_with_any};
use crate::import::draft::{Key, Sketch, parse_id};
use crate::import::hlo::Programs;
use crate::model::{InputKind, LEVEL, Role};

/// Parts of the types of the ops that Tensor Cores can run.
const MATRIX_TYPES: [&str; 9] = [
    "MatMul",
    "Conv2D",
    "Conv3D",
    "DepthwiseConv2d",
    "CudnnRNN",
    "Einsum",
    "XlaDot",
    "dot_general",
    "conv_general",
];

pub fn describe(sketch: &Sketch, programs: &Programs, verdict: &mut Verdict) {
    let name = sketch.text(Key::LongName).unwrap_or(sketch.name);
    if let Some(allocator) = sketch.text(Key::Allocator).filter(|_| name.starts_with("Memory")) {
        return describe_allocation(sketch, allocator, verdict);
    }
    let measures = &mut verdict.traits.measures;
    measures.batch_size =
        sketch.parse(Key::BatchSize).filter(|_| matches!(verdict.role, Role::Step | Role::InputStage));
    measures.is_eager =
        sketch.has(Key::IsEager) || (sketch.has(Key::EagerOp) && !sketch.has(Key::IsFunction));
    // Here each op says for itself whether it is eager, whatever function is around it.
    measures.is_eager |= verdict.role == Role::Program;
    if name.starts_with("InstantiatedCapturedFunction::") {
        measures.input = Some(InputKind::Function);
    } else if verdict.role == Role::InputStage {
        verdict.traits.path = name.into();
        measures.input = Some(match sketch.text(Key::InputCategory) {
            Some("read") => InputKind::Reading,
            Some("enqueue") => InputKind::Enqueueing,
            _ => InputKind::Preprocessing,
        });
    }
    let Some(op) = verdict.op.clone() else { return };
    verdict.traits.shapes = sketch.text(Key::Shapes).unwrap_or_default().into();
    if sketch.has(Key::HloOp) || sketch.has(Key::HloCategory) {
        describe_instruction(sketch, &op, programs, verdict);
    } else if verdict.role == Role::Op {
        let (shapes, measures) = (flops::read_lists(&verdict.traits.shapes), &mut verdict.traits.measures);
        (measures.flops, measures.are_flops_estimated) =
            (flops::of_tensorflow(&op.kind, &shapes, sketch.text(Key::Equation)), true);
    }
    describe_op(verdict);
}

/// What follows from the name and the type of the framework's op.
fn describe_op(verdict: &mut Verdict) {
    let Some(op) = verdict.traits.source.clone().or(verdict.op.clone()) else { return };
    if op.name.starts_with("Iterator::") {
        return pipeline::describe(&op.name, verdict);
    }
    let traits = &mut verdict.traits;
    if verdict.role != Role::InputStage {
        (traits.path, traits.measures.is_backward) = scopes::read(&op.name);
    }
    traits.measures.suits_tensor_cores |= contains_any(&op.kind, &MATRIX_TYPES);
    traits.measures.is_half = kernels::is_half(&traits.shapes) || traits.shapes.contains("f8");
    if starts_with_any(&op.kind, &["InfeedEnqueue", "MemcpyHToD"]) || hands_batch_on(&op) {
        traits.measures.input = Some(InputKind::Enqueueing);
    }
}

fn describe_instruction(sketch: &Sketch, op: &OpName, programs: &Programs, verdict: &mut Verdict) {
    let program = sketch.text(Key::ProgramId).and_then(|id| parse_id(id.as_bytes()));
    let described = programs.describe(program, &op.program, &op.name).unwrap_or_default();
    let traits = &mut verdict.traits;
    let typed = |name: &str, kind: &str| {
        framework_op(&format!("{name}:{kind}"))
            .or_else(|| framework_op(&format!("{}:", name.split(':').next()?)))
    };
    traits.source = typed(&described.op_name, &described.op_type)
        .or_else(|| typed(sketch.text(Key::NodeName)?, ""))
        .or_else(|| framework_op(sketch.text(Key::FrameworkOp)?));

    // It lists the innermost frame first.
    let stated_stack = sketch.text(Key::Stack).or(sketch.text(Key::SourceLine));
    traits.stack =
        stated_stack.map_or(described.stack, |stack| stack.lines().rev().collect::<Vec<_>>().join(LEVEL));
    let expression = sketch.text(Key::LongName).unwrap_or(sketch.name);
    let operands = if described.operands.is_empty() {
        operands_in(expression).join(";")
    } else {
        described.operands.join(";")
    };
    if !operands.is_empty() {
        traits.shapes = format!("({operands})");
    }
    let stated = sketch.parse(Key::ModelFlops).filter(|flops| *flops > 0).or(sketch.parse(Key::Flops));
    let measures = &mut traits.measures;
    // The figures of a loop or a call are those of the ops inside it, which are slices too.
    if !["while", "call", "conditional"].contains(&op.kind.as_str()) {
        (measures.flops, measures.are_flops_estimated) = (stated.or(described.flops), stated.is_none());
        measures.bytes = sketch.parse(Key::Bytes);
    }
    measures.suits_tensor_cores = described.flops.is_some();
}

/// The shapes after the opcode in `%sum = f32[8]{0} add(f32[8]{0} %a, f32[8]{0} %b)`.
fn operands_in(expression: &str) -> Vec<&str> {
    let is_opcode = |word: &&str| {
        word.split_once('(').is_some_and(|(opcode, _)| {
            !opcode.is_empty() && opcode.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
        })
    };
    let words = expression.split(' ').skip_while(|word| !is_opcode(word));
    words
        .filter_map(|word| word[..=word.find(']')?].rsplit('(').next())
        .filter(|shape| !shape.contains('='))
        .collect()
}

fn describe_allocation(sketch: &Sketch, allocator: &str, verdict: &mut Verdict) {
    let traits = &mut verdict.traits;
    traits.allocator =
        if allocator.parse::<u32>().is_ok() { format!("Device {allocator}") } else { allocator.into() };
    traits.region = sketch.text(Key::Region).unwrap_or_default().into();
    traits.source = sketch
        .text(Key::FrameworkOp)
        .filter(|name| !["", "(null)"].contains(name))
        .map(|name| OpName::new(name, "", ""));
    traits.measures.frees = sketch.name == "MemoryDeallocation";
    if let Some(shape) = sketch.text(Key::Shapes) {
        traits.shapes = format!("{}{shape}", data_type(sketch.parse(Key::Types).unwrap_or(0)));
    }
}

/// The name of one of TensorFlow's types. A reference to one is numbered 100 higher.
pub fn data_type(number: u64) -> &'static str {
    const NAMES: [&str; 24] = [
        "",
        "float",
        "double",
        "int32",
        "uint8",
        "int16",
        "int8",
        "string",
        "complex64",
        "int64",
        "bool",
        "qint8",
        "quint8",
        "qint32",
        "bfloat16",
        "qint16",
        "quint16",
        "uint16",
        "complex128",
        "half",
        "resource",
        "variant",
        "uint32",
        "uint64",
    ];
    NAMES.get((number % 100) as usize).unwrap_or(&"")
}

pub fn stated_op(name: &str, kind: &str) -> Verdict {
    let is_stage = name.starts_with("Iterator::");
    let op = OpName::new(name, if is_stage { "Dataset" } else { kind }, "");
    let mut verdict = Verdict::op(if is_stage { Role::InputStage } else { Role::Op }, op);
    describe_op(&mut verdict);
    verdict
}

pub fn stated_kernel(name: &str, op: &str) -> Verdict {
    let mut verdict = Verdict::op(kernel_role(name), framework_op(&format!("{op}:")));
    describe_op(&mut verdict);
    kernels::describe(&Sketch::named(name), &mut verdict);
    verdict
}
