//! Carrying a player's changes over to a new baseline.
//!
//! Three versions of a value take part: the `base` in the save's baseline, the player's own
//! (`mine`), and what the builder makes `today`. Any of them can be absent.

use super::Pins;
use super::entries::{Entries, are_pairable, are_same, assemble, names_in};
use super::whole::WholeTypes;
use crate::codec::Value;

/// What a value is after a patch.
pub struct Merged {
    /// `None` if it is absent.
    pub value: Option<Value>,
    /// The places that are the player's, though a comparison with today's value would not show it.
    pub pins: Pins,
}

/// The merge of a value that only the player or only the patch has changed, if it is one.
pub fn merge_one_sided([base, mine, today]: [Option<&Value>; 3], pins: &Pins) -> Option<Merged> {
    if !pins.is_empty() {
        return None;
    }
    let value = if are_same(base, today) {
        mine
    } else if are_same(base, mine) {
        today
    } else {
        return None;
    };
    Some(Merged { value: value.cloned(), pins: Pins::default() })
}

/// Today's value, with the player's wherever that differs from the base or is pinned.
pub fn merge(values: [Option<&Value>; 3], pins: &Pins, whole: WholeTypes<'_>) -> Merged {
    if let Some(merged) = merge_one_sided(values, pins) {
        return merged;
    }
    let [base, mine, today] = values;
    let mut would_be_split = false;
    if let (Some(mine), Some(today)) = (mine, today)
        && are_pairable(mine, today)
        && !whole.is_whole(today)
        && !whole.are_other_variants(mine, today)
    {
        would_be_split = true;
        if let Some(base) = base.filter(|base| are_pairable(base, mine))
            && !whole.are_other_variants(base, mine)
            && let Some(merged) = merge_entries([base, mine, today], pins, whole)
        {
            return merged;
        }
    }
    if let (Some(mine), None) = (mine, today) {
        // The pins are needed again if a later patch brings the value back.
        return Merged { value: Some(mine.clone()), pins: pins.clone() };
    }
    // The player's value stays. Where it equals today's, the next patch would take it for left
    // alone: a gem that was taken would be back as soon as the mod that put it there is.
    let is_pinned = would_be_split || are_same(mine, today);
    Merged { value: mine.cloned(), pins: if is_pinned { Pins::all() } else { Pins::default() } }
}

/// Merges entry by entry, unless the pins may be on any of them.
fn merge_entries(values: [&Value; 3], pins: &Pins, whole: WholeTypes<'_>) -> Option<Merged> {
    if pins.is_all() {
        return None;
    }
    let [base, mine, today] = values.map(Entries::of);
    let names = if mine.is_ordered_like(&base) && !today.is_ordered_like(&base) {
        names_in(&[&today, &mine, &base])
    } else {
        names_in(&[&mine, &today, &base])
    };

    // Where the player has changed one field of a whole value, its other fields are theirs too.
    let mut held = whole.spilled(&today);
    held.retain(|set| {
        set.iter().any(|&name| {
            !are_same(base.get(name), mine.get(name)) || !pins.within(&name.step()).is_empty()
        })
    });
    let all = Pins::all();

    let mut entries = Vec::new();
    let mut new_pins = Pins::default();
    let mut unused_pins = pins.clone();
    for name in names {
        let step = name.step();
        let versions = [base.get(name), mine.get(name), today.get(name)];
        let is_held = held.iter().any(|set| set.contains(&name));
        let own_pins = if is_held { &all } else { pins.within(&step) };
        let merged = merge(versions, own_pins, whole.within(name));
        if let Some(value) = merged.value {
            entries.push((name, value));
        }
        new_pins.add_within(&step, &merged.pins);
        unused_pins.take_within(&step);
    }
    // A map's key can come back. A field that none of the three has was renamed, to who knows what.
    if !unused_pins.is_empty() && matches!(values[2], Value::Struct(_)) {
        return None;
    }
    new_pins.add(&unused_pins);
    Some(Merged { value: Some(assemble(values[2], entries)), pins: new_pins })
}
