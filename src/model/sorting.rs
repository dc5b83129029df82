//! Sorting for lists that are short or seldom sorted. The standard sort is compiled anew for each
//! use, which adds several kilobytes to the page each time. These share one copy.

use std::cmp::Ordering;

/// Both are stable.
pub trait Arrange<T> {
    fn arrange_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn arrange_by_key<Key: Ord>(&mut self, key: impl Fn(&T) -> Key) {
        self.arrange_by(|a, b| key(a).cmp(&key(b)));
    }
}

impl<T> Arrange<T> for [T] {
    fn arrange_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let mut sources = order(self.len(), &|a, b| compare(&self[a], &self[b]));
        for start in 0..self.len() {
            let mut place = start;
            while sources[place] != start {
                let source = std::mem::replace(&mut sources[place], place);
                self.swap(place, source);
                place = source;
            }
            sources[place] = place;
        }
    }
}

#[inline(never)]
fn order(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order: Vec<usize> = (0..length).collect();
    order.sort_by(|&a, &b| compare(a, b));
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #[test]
        fn agrees_with_the_standard_sort(mut ours in proptest::collection::vec((0..9u8, 0..99u8), 0..40)) {
            let mut standard = ours.clone();
            ours.arrange_by_key(|pair| pair.0);
            standard.sort_by_key(|pair| pair.0);
            proptest::prop_assert_eq!(ours, standard);
        }
    }
}
