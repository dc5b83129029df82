//! Finds the time of a slice that none of its counted descendants covers, in one pass over a track.

use crate::model::{Picos, SliceId, Slices, Span};

pub struct Call<Key> {
    pub key: Key,
    /// Clipped to the scope, like `own`.
    pub total: Picos,
    pub own: Picos,
    /// The key and total of its child, if it has exactly one.
    pub only_child: Option<(Key, Picos)>,
}

struct Open<Key> {
    call: Call<Key>,
    whole: Span,
    has_children: bool,
    /// Children can overlap each other, and must not be subtracted twice.
    covered_until: Picos,
}

pub struct CallStack<'run, Key> {
    slices: &'run Slices,
    open: Vec<Open<Key>>,
}

impl<'run, Key: Copy> CallStack<'run, Key> {
    pub fn new(slices: &'run Slices) -> Self {
        CallStack { slices, open: Vec::new() }
    }

    /// Takes a track's counted slices in order. Each goes to `finished` once its children are known.
    pub fn enter(&mut self, slice: SliceId, clipped: Span, key: Key, mut finished: impl FnMut(Call<Key>)) {
        let (whole, total) = (self.slices.span(slice), clipped.length());
        while let Some(open) =
            self.open.pop_if(|open| !open.whole.contains(whole) || open.whole.length() == 0)
        {
            finished(open.call);
        }
        if let Some(parent) = self.open.last_mut() {
            let uncovered = Span::new(clipped.start.max(parent.covered_until), clipped.end);
            parent.call.own -= uncovered.length();
            parent.covered_until = parent.covered_until.max(clipped.end);
            parent.call.only_child = (!parent.has_children).then_some((key, total));
            parent.has_children = true;
        }
        let call = Call { key, total, own: total, only_child: None };
        self.open.push(Open { call, whole, has_children: false, covered_until: Picos::MIN });
    }

    pub fn finish(self, finished: impl FnMut(Call<Key>)) {
        self.open.into_iter().map(|open| open.call).for_each(finished);
    }
}
