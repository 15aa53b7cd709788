//! Changes that a migration step hides. If it divides by ten, a baseline's 15 and the player's 11 both
//! become 1, and a patch would take the field for left alone. So such a place is pinned.
//!
//! The places that differ are found before the steps, and follow their values to other keys. A step
//! can run on a stored scene long before its baselines get theirs, so its record then keeps them.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use foldhash::HashMap;
use save_core::baseline::{Baseline, Baselines, Members, PINS_KEY, Pins, own_column, sections_in};
use save_core::codec::Value;
use save_core::file::Limits;
use save_core::snapshot::{ColumnInfo, Role, Section};

use super::instances::{SavedInstances, values_by_row};
use super::mix::pins_by_todays_keys;
use crate::extension::incoming::Incoming;
use crate::levels::dormant::{FORMER_KEY, STAMP_KEY, with_dormant_exposed};
use crate::levels::marks::{BeforeSteps, KeyMove};
use crate::registry::Registry;
use crate::{Result, Threads};

/// In a record whose entities are ahead of its baselines, where each differed from its own before.
const CHANGED_KEY: &str = "$changed";

/// By row, places that begin with the key of a component.
type PlacesByRow = BTreeMap<u32, Pins>;

/// Lets `run_steps` change the entities of `record` alone, and makes that remember where they
/// differed from their baselines. It returns what it has moved to other keys.
#[cfg(feature = "migrations")]
pub(crate) fn keeping_changes(
    record: &mut Section,
    registry: &Registry,
    threads: Threads,
    run_steps: impl FnOnce(&mut Section) -> Result<Vec<KeyMove>>,
) -> Result<()> {
    let changes = changes_in(record, registry, (Limits::default(), threads), &|_| true)?;
    add_places(record, CHANGED_KEY, changes)?;
    let moves = run_steps(record)?;
    let mut changes = take_noted(record, registry, threads)?;
    follow(&mut changes, &moves);
    add_places(record, CHANGED_KEY, changes)
}

/// Pins the places of `save` that differed from their baseline `before` its steps, and no longer do.
pub(super) fn pin_hidden_changes(
    save: &mut Incoming,
    instances: &SavedInstances,
    before: &BeforeSteps,
) -> Result<()> {
    let mut changes = changes_before(save, instances, before)?;
    // That of a hidden part has a prefix.
    let has_noted = save.section.columns.iter().any(|it| it.info.key.ends_with(CHANGED_KEY));
    if changes.is_empty() && !has_noted {
        return Ok(());
    }
    let (registry, threads) = (&save.registry, save.settings.threads);
    with_dormant_exposed(&mut save.section, |section| {
        for (row, noted) in take_noted(section, registry, threads)? {
            changes.entry(row).or_default().add(&noted);
        }
        follow(&mut changes, &before.moves);
        let keys: HashSet<&str> = changes.values().flat_map(Pins::names).collect();
        let after =
            Built::of(section, registry, &instances.members, &instances.baselines, threads)?;
        let mut hidden = PlacesByRow::new();
        for column in &section.columns {
            let key = registry.canonical(&column.info.key);
            if !keys.contains(key) {
                continue;
            }
            for (row, mine) in column.owners.iter().zip(column.values(threads)?) {
                let change = changes.get(&row).map(|change| change.within(key));
                let Some(change) = change.filter(|change| !change.is_empty()) else { continue };
                let Some((_, base)) = after.component(row, key) else { continue };
                let [base, mine] = [base.clone(), mine].map(without_references);
                let same = change.where_same(&base, &mine);
                if !same.is_empty() {
                    hidden.entry(row).or_default().add_within(key, &same);
                }
            }
        }
        add_places(section, PINS_KEY, hidden)
    })
}

/// By today's row, where the components that steps have changed differed from their baselines before.
fn changes_before(
    save: &Incoming,
    instances: &SavedInstances,
    before: &BeforeSteps,
) -> Result<PlacesByRow> {
    let mut changes = PlacesByRow::new();
    if before.section.rows == 0 || instances.baselines.is_empty() {
        return Ok(changes);
    }
    let has_had_steps = |info: &ColumnInfo| {
        let is_behind = save.registry.by_key(&info.key).is_some_and(|(_, entry)| {
            let today = save.registry.column_info(entry, Role::Component);
            info.version != today.version || info.nested != today.nested
        });
        is_behind || before.changed.contains(save.registry.canonical(&info.key))
    };
    let reading = (save.limits, save.settings.threads);
    // Steps add and remove rows, and each keeps its handle.
    let rows: HashMap<u64, u32> = save.section.handles()?.into_iter().zip(0..).collect();
    let handles = before.section.handles()?;
    for (row, change) in changes_in(&before.section, &save.registry, reading, &has_had_steps)? {
        changes.extend(rows.get(&handles[row as usize]).map(|row| (*row, change)));
    }
    Ok(changes)
}

/// Where the components of `section` that are `wanted` differ from the baselines in it.
fn changes_in(
    section: &Section,
    registry: &Registry,
    (limits, threads): (Limits, Threads),
    wanted: &dyn Fn(&ColumnInfo) -> bool,
) -> Result<PlacesByRow> {
    let members = Members::of(section, threads)?;
    let mut baselines = Baselines::new();
    for (template, inner) in sections_in(section, |_| true, limits, threads)? {
        let baseline = Baseline::read(&template, inner)?;
        baselines.insert(template, baseline.into());
    }
    let built = Built::of(section, registry, &members, &baselines, threads)?;

    let mut changes = PlacesByRow::new();
    for column in &section.columns {
        let own = &column.info;
        if own.role != Role::Component || own.key.starts_with('$') || !wanted(own) {
            continue;
        }
        if column.owners.iter().all(|row| members.get(row).is_none()) {
            continue;
        }
        let key = registry.canonical(&own.key);
        for (row, mine) in column.owners.iter().zip(column.values(threads)?) {
            let Some((info, base)) = built.component(row, key) else { continue };
            // If they are ahead of their baselines, their changes have been noted.
            let is_comparable =
                (info.version, info.data_version) == (own.version, own.data_version);
            if !is_comparable || base.is_same(&mine) {
                continue;
            }
            let [base, mine] = [base.clone(), mine].map(without_references);
            let change = Pins::between(Some(&base), Some(&mine));
            if !change.is_empty() {
                changes.entry(row).or_default().add_within(key, &change);
            }
        }
    }
    Ok(changes)
}

/// Takes out what [`keeping_changes`] has left in `section`.
fn take_noted(section: &mut Section, registry: &Registry, threads: Threads) -> Result<PlacesByRow> {
    let mut changes = PlacesByRow::new();
    for (row, value) in values_by_row(section, CHANGED_KEY, threads)? {
        let change = Pins::from_value(&value).map_err(|error| error.in_component(CHANGED_KEY))?;
        changes.insert(row, pins_by_todays_keys(registry, &change));
    }
    section.columns.retain(|column| column.info.key != CHANGED_KEY);
    Ok(changes)
}

/// Makes `changes` follow their values to other keys.
fn follow(changes: &mut PlacesByRow, moves: &[KeyMove]) {
    for change in changes.values_mut() {
        for KeyMove { from, to, is_whole } in moves {
            let moved =
                if *is_whole { change.take_within(from) } else { change.within(from).clone() };
            change.add_within(to, &moved);
        }
    }
}

/// The bits of a reference mean one thing in a baseline, and another in a section.
fn without_references(mut value: Value) -> Value {
    value.map_refs(|_| 0);
    value
}

/// What the entities of a section were built as.
struct Built<'a> {
    registry: &'a Registry,
    members: &'a Members,
    baselines: &'a Baselines,
    /// By row, the values of [`STAMP_KEY`] and of [`FORMER_KEY`].
    stamps: [HashMap<u32, Value>; 2],
}

impl<'a> Built<'a> {
    fn of(
        section: &Section,
        registry: &'a Registry,
        members: &'a Members,
        baselines: &'a Baselines,
        threads: Threads,
    ) -> Result<Self> {
        let [stamps, formers] =
            [STAMP_KEY, FORMER_KEY].map(|key| values_by_row(section, key, threads));
        Ok(Self { registry, members, baselines, stamps: [stamps?, formers?] })
    }

    fn component(&self, row: u32, key: &str) -> Option<(&ColumnInfo, &Value)> {
        let (template, part) = self.members.part(self.members.get(row)?);
        let baseline = self.baselines.get(template)?;
        let [stamped, former] = self
            .stamps
            .each_ref()
            .map(|stamps| baseline.retired(part, stamps.get(&row)?.as_str()?));
        let versions = [stamped.or_else(|| baseline.parts().get(part)), former];
        let mut components = versions.into_iter().flatten().flat_map(|version| &version.0);
        let (info, value) =
            components.find(|(info, _)| self.registry.canonical(&info.key) == key)?;
        Some((info, value))
    }
}

/// Adds `pins` to the places that the rows of `section` have under `key`.
fn add_places(section: &mut Section, key: &str, mut pins: PlacesByRow) -> Result<()> {
    if pins.is_empty() {
        return Ok(());
    }
    let info = Arc::new(own_column(Role::Component, key.into(), section.data_version));
    let mut rows = section.take_rows(|row| pins.contains_key(&row))?;
    for (row, components) in &mut rows {
        let mut all = pins.remove(row).unwrap_or_default();
        if let Some((_, earlier)) = components.take(key) {
            all.add(&Pins::from_value(&earlier).map_err(|error| error.in_component(key))?);
        }
        components.0.push((info.clone(), all.to_value()));
    }
    section.put_rows(rows)
}
