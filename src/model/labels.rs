//! All that repeats from slice to slice, stored once. A slice holds one `LabelId`.

use std::ops::Index;

use indexmap::IndexSet;

use super::Role;

type Set<T> = IndexSet<T, foldhash::fast::RandomState>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextId(u32);
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LabelId(pub u32);
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OpId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    /// The name as the file has it.
    pub name: TextId,
    /// A shorter name for drawing, where the file has one.
    pub title: TextId,
    pub category: TextId,
    pub role: Role,
    /// The op that the slice is a call of or, for a kernel or a copy, says that it works for.
    pub op: Option<OpId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Op {
    pub name: TextId,
    /// Such as `MatMul` for `dense/MatMul`. Empty where the name is the type.
    pub kind: TextId,
    /// The compiled program in which the name is unique. Empty outside of one.
    pub program: TextId,
}

#[derive(Default)]
pub struct Labels {
    texts: Set<Box<str>>,
    ops: Set<Op>,
    labels: Set<Label>,
}

impl Labels {
    pub fn text(&mut self, text: &str) -> TextId {
        let index = self.texts.get_index_of(text).unwrap_or_else(|| self.texts.insert_full(text.into()).0);
        TextId(index as u32)
    }

    pub fn op(&mut self, name: &str, kind: &str, program: &str) -> OpId {
        let op = Op { name: self.text(name), kind: self.text(kind), program: self.text(program) };
        OpId(self.ops.insert_full(op).0 as u32)
    }

    pub fn add(&mut self, label: Label) -> LabelId {
        LabelId(self.labels.insert_full(label).0 as u32)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Label> {
        self.labels.iter()
    }

    pub fn name(&self, label: LabelId) -> &str {
        &self[self[label].name]
    }

    /// Takes in another table, and returns the new id of each of its labels.
    pub fn absorb(&mut self, other: &Labels) -> Vec<LabelId> {
        let mut copy = |label: &Label| {
            let op = label.op.map(|op| other[op]);
            let label = Label {
                name: self.text(&other[label.name]),
                title: self.text(&other[label.title]),
                category: self.text(&other[label.category]),
                role: label.role,
                op: op.map(|op| self.op(&other[op.name], &other[op.kind], &other[op.program])),
            };
            self.add(label)
        };
        other.iter().map(&mut copy).collect()
    }
}

impl Index<TextId> for Labels {
    type Output = str;

    fn index(&self, id: TextId) -> &str {
        &self.texts[id.0 as usize]
    }
}

impl Index<OpId> for Labels {
    type Output = Op;

    fn index(&self, id: OpId) -> &Op {
        &self.ops[id.0 as usize]
    }
}

impl Index<LabelId> for Labels {
    type Output = Label;

    #[inline]
    fn index(&self, id: LabelId) -> &Label {
        &self.labels[id.0 as usize]
    }
}
