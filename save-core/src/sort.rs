//! Stable sorts that are compiled once.
//!
//! The standard library's sorts are compiled anew for every element type and every closure, and
//! so is the one inside `collect` for a `BTreeMap` or `BTreeSet`. Each copy takes about 1 kB of a
//! gzipped `.wasm` and a tenth of a second of a release build. These sort positions instead, and
//! then move the items.

use std::cmp::Ordering;

/// As [`slice::sort_by`], with an indirect call for each comparison.
pub fn by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let order = order_by(items.len(), &|a, b| compare(&items[a], &items[b]));
    rearrange(items, order);
}

/// As [`slice::sort_by_cached_key`] for a key that is a number, and as fast.
pub fn by_number<T>(items: &mut [T], key: impl Fn(&T) -> u64) {
    let mut keys = Vec::with_capacity(items.len());
    for (position, item) in items.iter().enumerate() {
        keys.push((key(item), position));
    }
    rearrange(items, order_of_keys(keys));
}

#[inline(never)]
fn order_by(len: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order: Vec<usize> = (0..len).collect();
    order.sort_by(|&a, &b| compare(a, b));
    order
}

#[inline(never)]
fn order_of_keys(mut keys: Vec<(u64, usize)>) -> Vec<usize> {
    keys.sort_unstable();
    keys.iter().map(|&(_, position)| position).collect()
}

/// Moves the item at `order[n]` to `n`, for every `n`.
fn rearrange<T>(items: &mut [T], order: Vec<usize>) {
    follow_cycles(order, &mut |a, b| items.swap(a, b));
}

#[inline(never)]
fn follow_cycles(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..order.len() {
        // The item that was at `start` travels along its cycle until it reaches its place.
        // A position that has its item names itself, so a finished cycle is not run again.
        let mut at = start;
        while order[at] != start {
            let from = std::mem::replace(&mut order[at], at);
            swap(at, from);
            at = from;
        }
        order[at] = at;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn both_sort_as_the_standard_stable_sort_does() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in 0..200 {
            let items: Vec<(u8, usize)> = (0..len).map(|at| (rng.u8(..20), at)).collect();
            let [mut expected, mut compared, mut keyed] = [items.clone(), items.clone(), items];
            expected.sort_by_key(|item| item.0);
            super::by(&mut compared, |a, b| a.0.cmp(&b.0));
            super::by_number(&mut keyed, |item| item.0.into());
            assert_eq!(compared, expected);
            assert_eq!(keyed, expected);
        }
    }
}
