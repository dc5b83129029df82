//! Rules on event names that several profilers share.

use std::borrow::Cow;

/// Returns the number at the end of a step marker's name.
pub fn step_number(name: &str) -> Option<i64> {
    name.rsplit(['#', ' ']).next()?.parse().ok()
}

pub fn starts_with_any(text: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| text.starts_with(prefix))
}

pub fn contains_any(text: &str, parts: &[&str]) -> bool {
    // `str::contains` has no SIMD in WebAssembly, and kernels have long names.
    parts.iter().any(|part| {
        part.len() <= text.len() && memchr::memmem::find(text.as_bytes(), part.as_bytes()).is_some()
    })
}

/// A frame that was recorded on Windows has backslashes, whereas the tables of frames have slashes.
pub fn with_slashes(path: &str) -> Cow<'_, str> {
    if path.contains('\\') { path.replace('\\', "/").into() } else { path.into() }
}
