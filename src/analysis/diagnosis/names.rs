//! The names by which findings refer to slices, and the location of a slice in the user's code.

use model::{LabelId, Role, Run, SliceId};

const MAX_NAME_LENGTH: usize = 120;

/// Returns the name for a sentence. For a loader or a compiled function, this is the part in parentheses:
/// `enumerate(DataLoader)` becomes `DataLoader`. For the user's own frame it is the function's name.
pub fn display_name(run: &Run, slice: SliceId) -> String {
    let (full, numbered) = (full_name(run, slice), run.tags_of(slice).numbered_name);
    if !numbered.is_empty() {
        return truncated(&run.labels[numbered]);
    }
    if let Some((_, function)) = full.rsplit_once(' ').filter(|(_, function)| {
        run.role(slice) == Role::Python && run.tags_of(slice).is_user_code && !function.starts_with('<')
    }) {
        return truncated(function);
    }
    let inner = || Some(full.split_once('(')?.1.split_once(')')?.0).filter(|inner| !inner.is_empty());
    truncated(inner().filter(|_| matches!(run.role(slice), Role::InputWait | Role::Program)).unwrap_or(full))
}

/// Returns the name of a slice's op, or else its title, in the form that the timeline's search matches.
pub fn full_name(run: &Run, slice: SliceId) -> &str {
    full_label_name(run, run.slices.label[slice])
}

pub fn full_label_name(run: &Run, label: LabelId) -> &str {
    let label = run.labels[label];
    &run.labels[label.op.map_or(label.title, |op| run.labels[op].name)]
}

pub fn truncated(name: &str) -> String {
    name.char_indices().nth(MAX_NAME_LENGTH).map_or(name.into(), |(at, _)| format!("{}…", &name[..at]))
}

/// Returns the user's function or annotation that a library's frame is in, and any other slice as it is.
pub fn user_call(run: &Run, slice: SliceId) -> SliceId {
    let callers = run.slices.ancestors(slice).take_while(|_| run.role(slice) == Role::Python);
    callers.into_iter().find(|&call| run.tags_of(call).is_user_code).unwrap_or(slice)
}

/// Returns the user's innermost function that takes most of an op, as in an op that calls back into Python.
pub fn user_callee(run: &Run, op: SliceId) -> Option<SliceId> {
    run.slices.within(op, &run.track(run.track_of(op)).slices).rfind(|&inner| {
        run.role(inner) == Role::Python
            && run.tags_of(inner).is_user_code
            && run.slices.duration[inner] > run.slices.duration[op] / 2
    })
}

/// Returns the user's innermost frame among `callers`, and the frame or op that it calls. Either can be empty.
pub fn source_location(run: &Run, callers: impl Iterator<Item = SliceId>) -> (String, String) {
    let (mut callee, text) = ("", |frame: &str| {
        truncated(&builtin_name(frame).unwrap_or_else(|| frame.trim_start_matches('$').into()))
    });
    for call in callers {
        match run.role(call) {
            Role::Python if run.tags_of(call).is_user_code => {
                return (run.name(call).trim_start_matches('$').into(), text(callee));
            }
            Role::Python | Role::Op | Role::Layer | Role::Program => callee = full_name(run, call),
            _ => {}
        }
        if let Some(frame) = run.user_frames.get(&run.attributes(call).stack) {
            return (frame.to_string(), text(callee));
        }
    }
    Default::default()
}

/// Turns `<built-in method sort of Tensor object at 0x7f19>` into `Tensor.sort`. A function of `torch` is a method of `type`.
fn builtin_name(frame: &str) -> Option<String> {
    match frame.strip_prefix("<built-in ")?.strip_suffix('>')?.split(' ').collect::<Vec<_>>()[..] {
        ["function", name] | ["method", name, "of", "type" | "PyCapsule", ..] => Some(name.into()),
        ["method", name, "of", class, ..] => Some(format!("{class}.{name}")),
        _ => None,
    }
}

/// Turns a frame such as `/src/loss.py(21): entropy` into `loss.py:21`.
pub fn file_and_line(frame: &str) -> String {
    let place = frame.split_once("): ").map_or(frame, |(place, _)| place);
    truncated(&place.rsplit(['/', '\\']).next().unwrap_or(place).replace('(', ":"))
}
