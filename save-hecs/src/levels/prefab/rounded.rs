//! Changes that a migration step hides. If it divides by ten, a baseline's 15 and the player's 11 both
//! become 1, and a patch would take the field for left alone. So such a place is pinned.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use save_core::baseline::{Baseline, Baselines, Members, PINS_KEY, Pins, own_column, sections_in};
use save_core::codec::Value;
use save_core::snapshot::{Column, ColumnInfo, Role, Section};

use super::instances::SavedInstances;
use crate::Result;
use crate::extension::incoming::Incoming;
use crate::levels::dormant::with_dormant_exposed;
use crate::levels::marks::BeforeSteps;
use crate::registry::Registry;

/// Pins the places of `save` that differed from their baseline `before` its steps, and no longer do.
pub(super) fn pin_hidden_changes(
    save: &mut Incoming,
    instances: &SavedInstances,
    before: &BeforeSteps,
) -> Result<()> {
    if before.section.rows == 0 || instances.baselines.is_empty() {
        return Ok(());
    }
    // Steps add and remove rows, and each keeps its handle.
    let rows: HashMap<u64, u32> = save.section.handles()?.into_iter().zip(0..).collect();
    let rows = before.section.handles()?.into_iter().map(|handle| rows.get(&handle).copied());
    let changes = changes_before(save, instances, before, &Vec::from_iter(rows))?;
    if changes.is_empty() {
        return Ok(());
    }
    let (registry, threads) = (&save.registry, save.settings.threads);
    let after = Built { registry, instances, baselines: &instances.baselines };
    with_dormant_exposed(&mut save.section, |section| {
        let mut hidden: BTreeMap<u32, Pins> = BTreeMap::new();
        for column in &section.columns {
            let key = registry.canonical(&column.info.key);
            let Some(changes) = changes.get(key) else { continue };
            for (row, mine) in column.owners.iter().zip(column.values(threads)?) {
                let Some(change) = changes.get(&row) else { continue };
                let Some((_, base)) = after.component(&instances.members, row, row, key) else {
                    continue;
                };
                let same =
                    change.where_same(&without_references(base.clone()), &without_references(mine));
                if !same.is_empty() {
                    hidden.entry(row).or_default().add_within(key, &same);
                }
            }
        }
        add_pins(section, hidden)
    })
}

/// By key and by today's row, where the components that steps have changed differed from their
/// baselines before. `rows` has today's row for each of those that the save had.
fn changes_before(
    save: &Incoming,
    instances: &SavedInstances,
    before: &BeforeSteps,
    rows: &[Option<u32>],
) -> Result<HashMap<String, HashMap<u32, Pins>>> {
    let (registry, threads) = (&save.registry, save.settings.threads);
    let members = Members::of(&before.section, threads)?;
    let mut baselines = Baselines::new();
    for (template, section) in sections_in(&before.section, |_| true, save.limits, threads)? {
        let baseline = Baseline::read(&template, section)?;
        baselines.insert(template, baseline.into());
    }
    let built = Built { registry, instances, baselines: &baselines };

    let mut changes: HashMap<String, HashMap<u32, Pins>> = HashMap::default();
    for column in before.section.columns.iter().filter(|it| has_had_steps(it, before, registry)) {
        if column.owners.iter().all(|row| members.get(row).is_none()) {
            continue;
        }
        let key = registry.canonical(&column.info.key);
        for (old_row, mine) in column.owners.iter().zip(column.values(threads)?) {
            let Some(row) = rows[old_row as usize] else { continue };
            let Some((info, base)) = built.component(&members, old_row, row, key) else { continue };
            // `edit_scene` brings a record's entities ahead of its baselines.
            let is_comparable = (info.version, info.data_version)
                == (column.info.version, column.info.data_version);
            if !is_comparable || base.is_same(&mine) {
                continue;
            }
            let [base, mine] = [base.clone(), mine].map(without_references);
            let change = Pins::between(Some(&base), Some(&mine));
            if !change.is_empty() {
                changes.entry(key.to_owned()).or_default().insert(row, change);
            }
        }
    }
    Ok(changes)
}

/// Whether a step may have changed the values of `column`, which is one of those `before`.
fn has_had_steps(column: &Column, before: &BeforeSteps, registry: &Registry) -> bool {
    let info = &column.info;
    let Some((_, entry)) = registry.by_key(&info.key) else { return false };
    let today = registry.column_info(entry, Role::Component);
    info.role == Role::Component
        && !entry.is_built_in()
        && (before.changed.contains(entry.key)
            || info.version != today.version
            || info.nested != today.nested)
}

/// The bits of a reference mean one thing in a baseline, and another in a section.
fn without_references(mut value: Value) -> Value {
    value.map_refs(|_| 0);
    value
}

/// What the entities of a save were built as, before its steps or after them.
struct Built<'a> {
    registry: &'a Registry,
    instances: &'a SavedInstances,
    baselines: &'a Baselines,
}

impl Built<'_> {
    /// The component `key` of the one of `members` in `row`, which is now in `todays_row`.
    fn component(
        &self,
        members: &Members,
        row: u32,
        todays_row: u32,
        key: &str,
    ) -> Option<(&ColumnInfo, &Value)> {
        let (template, part) = members.part(members.get(row)?);
        let baseline = self.baselines.get(template)?;
        let [stamped, former] =
            [self.instances.stamp(todays_row), self.instances.former(todays_row)]
                .map(|stamp| baseline.retired(part, stamp?));
        let versions = [stamped.or_else(|| baseline.parts().get(part)), former];
        let mut components = versions.into_iter().flatten().flat_map(|version| &version.0);
        let (info, value) =
            components.find(|(info, _)| self.registry.canonical(&info.key) == key)?;
        Some((info, value))
    }
}

/// Adds `pins` to those that the rows of `section` have.
fn add_pins(section: &mut Section, mut pins: BTreeMap<u32, Pins>) -> Result<()> {
    if pins.is_empty() {
        return Ok(());
    }
    let info = Arc::new(own_column(Role::Component, PINS_KEY.into(), section.data_version));
    let mut rows = section.take_rows(|row| pins.contains_key(&row))?;
    for (row, components) in &mut rows {
        let mut all = pins.remove(row).unwrap_or_default();
        if let Some((_, earlier)) = components.take(PINS_KEY) {
            all.add(&Pins::from_value(&earlier).map_err(|error| error.in_component(PINS_KEY))?);
        }
        components.0.push((info.clone(), all.to_value()));
    }
    section.put_rows(rows)
}
