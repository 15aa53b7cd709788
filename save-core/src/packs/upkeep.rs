//! Picks the packs that an update empties, so that a save has few packs and little waste.

use std::collections::BTreeMap;

use super::pack::{Pack, Usage};
use crate::sort;

/// So many small packs of about one size become one. Each byte is then rewritten once for each
/// eightfold growth.
const JOINED_AT_ONCE: usize = 16;
/// Below this share of live bytes, in percent, the emptiest packs are rewritten.
const LEAST_LIVE: u128 = 72;

/// The numbers of the packs to empty, beside an update of `new_bytes`.
pub(super) fn packs_to_empty(packs: &[Pack], new_bytes: u64, pack_size: u64) -> Vec<u32> {
    let usages = Vec::from_iter(packs.iter().map(|pack| &pack.usage).filter(|it| !it.is_stuck));
    let small = small_ones(&usages, pack_size);
    if small.is_empty() { emptiest(usages, new_bytes.min(pack_size)) } else { small }
}

fn small_ones(usages: &[&Usage], pack_size: u64) -> Vec<u32> {
    let mut by_size: BTreeMap<u32, Vec<&Usage>> = BTreeMap::new();
    for usage in usages.iter().filter(|usage| usage.live < pack_size / 4) {
        by_size.entry(usage.live.max(1).ilog2() / 3).or_default().push(usage);
    }
    match by_size.values().find(|alike| alike.len() >= JOINED_AT_ONCE) {
        Some(alike) => first_ones(alike, pack_size),
        None => Vec::new(),
    }
}

fn emptiest(mut usages: Vec<&Usage>, budget: u64) -> Vec<u32> {
    let live: u128 = usages.iter().map(|usage| u128::from(usage.live)).sum();
    let total: u128 = usages.iter().map(|usage| u128::from(usage.total)).sum();
    if live * 100 >= total * LEAST_LIVE {
        return Vec::new();
    }
    let percent_live =
        |usage: &Usage| u128::from(usage.live) * 100 / u128::from(usage.total.max(1));
    usages.retain(|usage| percent_live(usage) < LEAST_LIVE);
    sort::by_number(&mut usages, |usage| percent_live(usage) as u64);
    // An update kills at most as much as it brings, so with three times that the waste shrinks.
    first_ones(&usages, budget.saturating_mul(3))
}

/// The first of `usages`, and more until their live bytes reach `budget`.
fn first_ones(usages: &[&Usage], budget: u64) -> Vec<u32> {
    let mut numbers = Vec::new();
    let mut live = 0u64;
    for usage in usages {
        numbers.push(usage.number);
        live = live.saturating_add(usage.live);
        if live >= budget {
            break;
        }
    }
    numbers
}
