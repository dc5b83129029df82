//! The size and the spelling of a shape.

use super::proto::Shape;

const TUPLE: i64 = 13;
/// By number, each with its bits.
const TYPES: [(&str, u64); 37] = [
    ("", 0),
    ("pred", 8),
    ("s8", 8),
    ("s16", 16),
    ("s32", 32),
    ("s64", 64),
    ("u8", 8),
    ("u16", 16),
    ("u32", 32),
    ("u64", 64),
    ("f16", 16),
    ("f32", 32),
    ("f64", 64),
    ("tuple", 0),
    ("opaque", 0),
    ("c64", 64),
    ("bf16", 16),
    ("token", 0),
    ("c128", 128),
    ("f8e5m2", 8),
    ("f8e4m3fn", 8),
    ("s4", 4),
    ("u4", 4),
    ("f8e4m3b11fnuz", 8),
    ("f8e5m2fnuz", 8),
    ("f8e4m3fnuz", 8),
    ("s2", 2),
    ("u2", 2),
    ("f8e4m3", 8),
    ("f8e3m4", 8),
    ("s1", 1),
    ("u1", 1),
    ("f4e2m1fn", 4),
    ("f8e8m0fnu", 8),
    ("buffer", 0),
    ("f6e3m2fn", 6),
    ("f6e2m3fn", 6),
];

pub fn listed(numbers: &[i64]) -> String {
    numbers.iter().map(i64::to_string).collect::<Vec<_>>().join(",")
}

impl Shape {
    fn element(&self) -> (&'static str, u64) {
        usize::try_from(self.element_type)
            .ok()
            .and_then(|number| TYPES.get(number))
            .copied()
            .unwrap_or_default()
    }

    pub fn is_tuple(&self) -> bool {
        self.element_type == TUPLE
    }

    pub fn size(&self, axis: i64) -> Option<u64> {
        u64::try_from(*self.dimensions.get(usize::try_from(axis).ok()?)?).ok()
    }

    pub fn elements(&self) -> Option<u64> {
        self.dimensions.iter().try_fold(1u64, |all, size| all.checked_mul(u64::try_from(*size).ok()?))
    }

    /// Without padding. Those of a tuple are those of its members.
    pub fn bytes(&self) -> u64 {
        let own = self.elements().unwrap_or(0).saturating_mul(self.element().1).div_ceil(8);
        self.members.iter().map(Shape::bytes).fold(own, u64::saturating_add)
    }

    pub fn spelled(&self, with_layout: bool) -> String {
        if self.is_tuple() {
            return format!(
                "({})",
                self.members.iter().map(|member| member.spelled(with_layout)).collect::<Vec<_>>().join(", ")
            );
        }
        let layout = self.layout.as_ref().filter(|_| with_layout).and_then(|layout| {
            let tiles: String =
                layout.tiles.iter().map(|tile| format!("({})", listed(&tile.dimensions))).collect();
            let tiles = if tiles.is_empty() { tiles } else { format!("T{tiles}") };
            let marks = if layout.space == 0 { tiles } else { format!("{tiles}S({})", layout.space) };
            let order = listed(&layout.minor_to_major);
            if marks.is_empty() {
                (!order.is_empty()).then_some(order)
            } else {
                Some(format!("{order}:{marks}"))
            }
        });
        format!(
            "{}[{}]{}",
            self.element().0,
            listed(&self.dimensions),
            layout.map(|layout| format!("{{{layout}}}")).unwrap_or_default()
        )
    }
}
