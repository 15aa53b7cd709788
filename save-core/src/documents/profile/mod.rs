//! The player's profile, which adds up over devices and over copies of the game.
//!
//! A [`Profile`] (`values`) holds only totals, and two totals cannot be merged: nothing says how
//! much of them they share. So the truth is a `Ledger`, which knows what each launch added
//! (`history`) and which way each other statistic has moved (`statistic`). Joining ledgers is
//! commutative, associative and idempotent. `profile.json` shows the totals for people, with the
//! ledger on its last line (`contents`); a total that differs from the ledger is an edit, and is
//! entered into it. Every write, by the game (`open`) or by a sync, joins a ledger into the file.

mod contents;
mod history;
mod ledger;
mod open;
mod rescue;
mod statistic;
#[cfg(test)]
mod tests;
mod values;

use std::collections::BTreeMap;

pub(super) use open::{merge, open};
pub use values::{Achievement, Profile};

/// Adds the entries of `theirs` to `ours`, and leaves those that both have to `join`.
fn join_maps<K: Ord + Clone, V: Clone>(
    ours: &mut BTreeMap<K, V>,
    theirs: &BTreeMap<K, V>,
    join: impl Fn(&mut V, &V),
) {
    for (key, value) in theirs {
        match ours.get_mut(key) {
            Some(own) => join(own, value),
            None => {
                ours.insert(key.clone(), value.clone());
            }
        }
    }
}
