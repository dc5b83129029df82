//! The parts of an instruction's text that its opcode decides, as XLA spells them.

use prost::Message;

use super::proto::window::Dimension;
use super::proto::{ConvolutionDimensions, Instruction, Literal};
use super::shapes::listed;

/// A constant is spelled out only if it is about this small.
const LARGEST_LITERAL: usize = 80;

pub fn content(own: &Instruction) -> String {
    match own.opcode.as_str() {
        "parameter" => own.parameter.to_string(),
        "constant" => scalar(own).unwrap_or("{...}".into()),
        _ => String::new(),
    }
}

fn scalar(own: &Instruction) -> Option<String> {
    (own.literal.len() <= LARGEST_LITERAL && own.shape.as_ref()?.dimensions.is_empty()).then_some(())?;
    let Literal { flags, s32, s64, u32, u64, f32, f64, bf16 } =
        Literal::decode(own.literal.as_slice()).ok()?;
    let narrow = bf16.first_chunk().map(|bytes| f32::from_bits(u32::from(u16::from_le_bytes(*bytes)) << 16));
    let whole = s32.first().map(|number| i128::from(*number)).or(s64.first().map(|number| (*number).into()));
    let whole =
        whole.or(u32.first().map(|number| (*number).into())).or(u64.first().map(|number| (*number).into()));
    let real = f32
        .first()
        .or(narrow.as_ref())
        .map(|number| format!("{number:?}"))
        .or(f64.first().map(|number| format!("{number:?}")));
    flags
        .first()
        .map(bool::to_string)
        .or(whole.map(|number| number.to_string()))
        .or(real.map(|text| text.trim_end_matches(".0").into()))
}

pub fn attributes(own: &Instruction, called: &[&str]) -> String {
    let mut text = String::new();
    let mut add =
        |key: &str, is_there: bool, value: String| text.extend(is_there.then(|| format!(", {key}={value}")));
    let braced = |numbers: &[i64]| format!("{{{}}}", listed(numbers));
    add("index", own.opcode == "get-tuple-element", own.tuple_index.to_string());
    add("channel_id", own.channel != 0, own.channel.to_string());
    add("dimensions", !own.dimensions.is_empty() || own.opcode == "broadcast", braced(&own.dimensions));
    let cuts = own.cuts.iter().map(|cut| {
        format!(
            "[{}:{}{}]",
            cut.start,
            cut.limit,
            if cut.stride == 1 { String::new() } else { format!(":{}", cut.stride) }
        )
    });
    add("slice", !own.cuts.is_empty(), format!("{{{}}}", cuts.collect::<Vec<_>>().join(", ")));
    add("direction", !own.direction.is_empty(), own.direction.clone());
    own.window.iter().for_each(|own| add("window", !own.dimensions.is_empty(), window(&own.dimensions)));
    own.convolution.iter().for_each(|axes| add("dim_labels", true, labels(axes)));
    add("feature_group_count", own.feature_groups > 1, own.feature_groups.to_string());
    if let Some(dot) = &own.dot {
        for (side, batch, contracting) in [
            ("lhs", &dot.left_batch, &dot.left_contracting),
            ("rhs", &dot.right_batch, &dot.right_contracting),
        ] {
            add(&format!("{side}_batch_dims"), !batch.is_empty(), braced(batch));
            add(&format!("{side}_contracting_dims"), true, braced(contracting));
        }
    }
    add("custom_call_target", !own.call_target.is_empty(), format!("\"{}\"", own.call_target));
    add("kind", !own.fusion_kind.is_empty(), own.fusion_kind.clone());
    match (own.opcode.as_str(), called) {
        (_, []) => {}
        ("while", [body, condition]) => [("condition", condition), ("body", body)]
            .into_iter()
            .for_each(|(key, name)| add(key, true, format!("%{name}"))),
        ("fusion" | "async-start", [only]) => add("calls", true, format!("%{only}")),
        (opcode, [only]) if opcode != "custom-call" => add("to_apply", true, format!("%{only}")),
        (opcode, all) => add(
            if opcode == "conditional" { "branch_computations" } else { "called_computations" },
            true,
            format!("{{%{}}}", all.join(", %")),
        ),
    }
    text
}

fn window(axes: &[Dimension]) -> String {
    let part = |key: &str, usual: &str, of: &dyn Fn(&Dimension) -> String| {
        let values: Vec<String> = axes.iter().map(of).collect();
        values.iter().any(|value| value != usual).then(|| format!("{key}={}", values.join("x")))
    };
    let parts = [
        part("size", "", &|axis| axis.size.to_string()),
        part("stride", "1", &|axis| axis.stride.to_string()),
        part("pad", "0_0", &|axis| format!("{}_{}", axis.padding_low, axis.padding_high)),
        part("lhs_dilate", "1", &|axis| axis.base_dilation.to_string()),
        part("rhs_dilate", "1", &|axis| axis.window_dilation.to_string()),
    ];
    format!("{{{}}}", parts.into_iter().flatten().collect::<Vec<_>>().join(" "))
}

/// Such as `b01f_01io->b01f`.
fn labels(axes: &ConvolutionDimensions) -> String {
    let spelled = |named: [(i64, &str); 2], spatial: &[i64]| -> String {
        let label = |axis| named.iter().find(|(own, _)| *own == axis).map(|(_, letter)| (*letter).to_owned());
        let label = |axis| {
            label(axis).or(spatial.iter().take(10).position(|own| *own == axis).map(|at| at.to_string()))
        };
        (0..spatial.len() as i64 + 2).filter_map(label).collect()
    };
    let input = spelled([(axes.input_batch, "b"), (axes.input_feature, "f")], &axes.input_spatial);
    let kernel =
        spelled([(axes.kernel_input_feature, "i"), (axes.kernel_output_feature, "o")], &axes.kernel_spatial);
    format!(
        "{input}_{kernel}->{}",
        spelled([(axes.output_batch, "b"), (axes.output_feature, "f")], &axes.output_spatial)
    )
}
