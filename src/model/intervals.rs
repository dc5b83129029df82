//! A set of moments, for questions such as "how long was anything running?".

use super::{Picos, Span};

/// Spans that are sorted and do not touch.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Intervals(Vec<Span>);

impl Intervals {
    /// Adds a span that starts no earlier than any before it.
    #[inline]
    pub fn push(&mut self, span: Span) {
        match self.0.last_mut() {
            Some(last) if span.start <= last.end => last.end = last.end.max(span.end),
            _ if span.start < span.end => self.0.push(span),
            _ => {}
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn union(&self, other: &Intervals) -> Intervals {
        let mut union = Intervals::default();
        let mut others = other.0.iter().copied().peekable();
        for &span in &self.0 {
            while let Some(earlier) = others.next_if(|other| other.start < span.start) {
                union.push(earlier);
            }
            union.push(span);
        }
        others.for_each(|span| union.push(span));
        union
    }

    /// Merges in pairs, so that many sets cost no more than a sort.
    pub fn union_of(mut sets: Vec<Intervals>) -> Intervals {
        sets.retain(|set| !set.is_empty());
        while sets.len() > 1 {
            let mut rest = sets.into_iter();
            let merge_next = || rest.next().map(|first| first.union(&rest.next().unwrap_or_default()));
            sets = std::iter::from_fn(merge_next).collect();
        }
        sets.pop().unwrap_or_default()
    }

    pub fn intersection(&self, other: &Intervals) -> Intervals {
        let (mut common, mut others) = (Intervals::default(), other.spans());
        for &span in &self.0 {
            others = &others[others.iter().take_while(|other| other.end <= span.start).count()..];
            others.iter().map_while(|other| other.clip(span)).for_each(|part| common.push(part));
        }
        common
    }

    pub fn without(&self, other: &Intervals) -> Intervals {
        let (mut rest, mut others) = (Intervals::default(), other.spans());
        for &span in &self.0 {
            others = &others[others.iter().take_while(|other| other.end <= span.start).count()..];
            let mut start = span.start;
            for hole in others.iter().map_while(|other| other.clip(span)) {
                rest.push(Span::new(start, hole.start));
                start = hole.end;
            }
            rest.push(Span::new(start, span.end));
        }
        rest
    }

    pub fn length(&self) -> Picos {
        self.0.iter().map(|span| span.length()).sum()
    }

    /// What lies between its spans.
    pub fn gaps(&self) -> impl Iterator<Item = Span> {
        self.0.windows(2).map(|pair| Span::new(pair[0].end, pair[1].start))
    }

    pub fn forget_before(&mut self, time: Picos) {
        self.0.drain(..self.0.partition_point(|span| span.end <= time));
    }

    pub fn spans(&self) -> &[Span] {
        &self.0
    }

    /// How much of `window` is in the set.
    pub fn length_within(&self, window: Span) -> Picos {
        let first = self.0.partition_point(|span| span.end <= window.start);
        self.0[first..].iter().map_while(|span| span.clip(window)).map(Span::length).sum()
    }
}

/// From spans in any order.
impl FromIterator<Span> for Intervals {
    fn from_iter<I: IntoIterator<Item = Span>>(spans: I) -> Intervals {
        let mut spans: Vec<Span> = spans.into_iter().collect();
        spans.sort_unstable();
        let mut set = Intervals::default();
        spans.into_iter().for_each(|span| set.push(span));
        set
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
            #[test]
            fn agrees_with_counting_moments(
                sets in vec(vec((0..100i64, 0..20i64), 0..8), 0..6),
                (from, length) in (0..110i64, 0..110i64),
            ) {
                let build = |spans: &Vec<(i64, i64)>| spans.iter().map(|&(start, length)| Span::new(start, start + length)).collect();
    let union = Intervals::union_of(sets.iter().map(build).collect());
                let is_covered = |moment: &i64| sets.iter().flatten().any(|(s, l)| (*s..s + l).contains(moment));
                let expected = (from..from + length).filter(is_covered).count() as i64;
                prop_assert_eq!(union.length_within(Span::new(from, from + length)), expected);
                let window: Intervals = [Span::new(from, from + length)].into_iter().collect();
                prop_assert_eq!([union.intersection(&window).length(), window.intersection(&union).length()], [expected; 2]);
            prop_assert_eq!(window.without(&union).length(), length - expected);
            }
        }
}
