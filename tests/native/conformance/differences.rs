//! Each place where a reference tool's answer is not ours, and why.

pub struct Difference {
    /// Its row in `docs/from-tensorboard.md`.
    pub topic: &'static str,
    pub reason: &'static str,
    pub figures: &'static [&'static str],
    pub cases: &'static [&'static str],
}

pub const DIFFERENCES: &[Difference] = &[];
