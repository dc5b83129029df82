//! Finds the time of a slice that none of its counted descendants covers, in one pass over a track.

use super::Side;
use crate::model::pace::Pace;
use crate::model::{Picos, Run, Scope, SliceId, Slices, Span};

pub struct Call<Key> {
    pub key: Key,
    /// Clipped to the scope, like `own`.
    pub total: Picos,
    pub own: Picos,
    pub only_child: Option<Key>,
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
        let whole = self.slices.span(slice);
        let correction =
            self.slices.corrections.get(&slice).filter(|_| clipped == whole).map_or(0, |change| *change);
        let total = clipped.length() + correction;
        while let Some(open) =
            self.open.pop_if(|open| !open.whole.contains(whole) || open.whole.length() == 0)
        {
            finished(open.call);
        }
        if let Some(parent) = self.open.last_mut() {
            let uncovered = Span::new(clipped.start.max(parent.covered_until), clipped.end);
            parent.call.own = (parent.call.own - uncovered.length() - correction).max(0);
            parent.covered_until = parent.covered_until.max(clipped.end);
            parent.call.only_child = (!parent.has_children).then_some(key);
            parent.has_children = true;
        }
        let call = Call { key, total, own: total, only_child: None };
        self.open.push(Open { call, whole, has_children: false, covered_until: Picos::MIN });
    }

    pub fn finish(self, finished: impl FnMut(Call<Key>)) {
        self.open.into_iter().rev().map(|open| open.call).for_each(finished);
    }
}

/// Hands `finished` each slice in scope that `counts`.
pub async fn each_call(
    run: &Run,
    scope: &Scope,
    counts: &dyn Fn(SliceId, Side) -> bool,
    finished: &mut dyn FnMut(Call<SliceId>, Side),
) {
    let mut pace = Pace::default();
    for track in scope.by_track(run) {
        let (mut stack, side) = (CallStack::new(&run.slices), Side::of(track.is_device));
        let visit = |slice, span: Span| match counts(slice, side) {
            // One kernel can run inside the time of another, but is never a part of it.
            true if run.role(slice).is_kernel() || run.role(slice).is_copy() => finished(
                Call { key: slice, total: span.length(), own: span.length(), only_child: None },
                side,
            ),
            true => stack.enter(slice, span, slice, |call| finished(call, side)),
            false => {}
        };
        track.visit(&mut pace, visit).await;
        stack.finish(|call| finished(call, side));
    }
}
