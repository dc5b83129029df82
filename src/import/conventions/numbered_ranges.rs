//! Tells which annotations are one kind of step although their names have different numbers.

use super::names::contains_any;

use model::{LabelId, Labels, OrderedMap, Role, Run, SliceId, Span, TextId};

/// Ranges with one of these words are the parts of a model or of a batch.
const PART_WORDS: [&str; 11] =
    ["attention", "attn", "mlp", "layer", "block", "stage", "expert", "head", "chunk", "bucket", "micro"];

/// Returns an annotation's name with `#` for each number, or `None` if it has none.
pub fn pattern(labels: &Labels, label: LabelId) -> Option<String> {
    let name = labels.name(label);
    if labels[label].role != Role::Annotation || !name.contains(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let mut pattern: Vec<char> = name.chars().map(|c| if c.is_ascii_digit() { '#' } else { c }).collect();
    pattern.dedup_by(|a, b| (*a, *b) == ('#', '#'));
    Some(pattern.into_iter().collect())
}

pub fn names_a_part(name: &str) -> bool {
    let lower = name.to_ascii_lowercase();
    let words = || lower.split(|c: char| !c.is_ascii_alphabetic());
    words().any(|word| PART_WORDS.iter().any(|part| word.starts_with(part) || word.ends_with(part)))
}

/// Tells whether a range is one of a model's numbered layers, such as `TransformerLayer_0`.
pub fn names_a_layer(name: &str) -> bool {
    name.ends_with(|c: char| c.is_ascii_digit())
        && contains_any(&name.to_ascii_lowercase(), &["layer", "block"])
}

/// Tells whether the names go through the same sequence again and again, as those of a model's parts do.
pub fn is_cyclic(names: &[TextId]) -> bool {
    let period = names.iter().skip(1).position(|name| *name == names[0]).map(|at| at + 1);
    period.is_some_and(|period| period > 1 && names.iter().zip(&names[period..]).all(|(a, b)| a == b))
}

/// Tells whether the repeats are a model's blocks: a range such as `decoder_block` is around one, or ranges such as
/// `blocks.3` and `blocks.4` come about once with each. A step has all of them.
pub fn are_blocks(run: &Run, slices: impl Iterator<Item = SliceId>, repeats: &[Span]) -> bool {
    let [first, second, ..] = *repeats else { return false };
    let hull = repeats.iter().copied().fold(first, Span::hull);
    let parts = run
        .labels
        .select(&|label| run.labels[label].role == Role::Annotation && names_a_part(run.labels.name(label)));
    let patterns: Vec<Option<String>> = run.labels.ids().map(|label| pattern(&run.labels, label)).collect();
    let mut names = OrderedMap::<&str, Vec<TextId>>::default();
    for slice in slices.take_while(|_| !parts.is_empty()).filter(|&slice| parts.has(run.slices.label[slice]))
    {
        let span = run.slices.span(slice);
        if span.contains(first) && !span.contains(second) {
            return true;
        }
        if let Some(pattern) =
            patterns[run.slices.label[slice].0 as usize].as_ref().filter(|_| hull.contains(span))
        {
            names.entry(pattern).or_default().push(run.label(slice).name);
        }
    }
    names
        .values()
        .any(|names| names.len().abs_diff(repeats.len()) <= 1 && names.iter().any(|name| *name != names[0]))
}
