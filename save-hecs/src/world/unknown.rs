//! Saved data whose key is not registered, as when a mod is missing. It stays in the world,
//! untyped and with live references, and the next snapshot writes it back.

use std::collections::BTreeMap;
use std::sync::Arc;

use hecs::{Entity, World};
use save_core::codec::Value;
use save_core::snapshot::{ColumnInfo, RowSet};

use super::ledger::Ledger;
use crate::ecs::free_list;
use crate::ecs::index::Span;
use crate::markers::{Unknown, UnknownValue};
use crate::registry::Registry;

/// The unknown components in `selection`, as columns.
pub(crate) fn columns(
    world: &World,
    registry: &Registry,
    selection: &[Span],
) -> BTreeMap<Arc<ColumnInfo>, (RowSet, Vec<Value>)> {
    let mut columns: BTreeMap<_, (RowSet, Vec<Value>)> = BTreeMap::new();
    let mut first_row = 0;
    for span in selection {
        let archetype = span.archetype(world);

        if let Some(unknown) = archetype.get::<&Unknown>() {
            for (row, Unknown(carried)) in (first_row..).zip(&unknown[span.range()]) {
                for UnknownValue { info, value } in carried {
                    // If the mod has come back and given the entity its component anew, that counts.
                    if let Some((_, entry)) = registry.by_key(&info.key)
                        && archetype.has_dynamic(entry.component_id())
                    {
                        continue;
                    }
                    let (owners, values) = columns.entry(info.clone()).or_default();
                    owners.push(row..row + 1);
                    values.push(value.clone());
                }
            }
        }
        first_row += span.len;
    }
    columns
}

/// Forgets all unknown data, and returns how many values that was.
pub(crate) fn purge(world: &mut World, registry: &Registry) -> usize {
    let owners: Vec<Entity> =
        world.query_mut::<(Entity, &Unknown)>().into_iter().map(|(entity, _)| entity).collect();
    let mut purged = 0;
    for entity in owners {
        purged += world.remove_one::<Unknown>(entity).map_or(0, |unknown| unknown.0.len());
        // Nothing of an entity that was the mod's alone is left, so it goes too.
        if world.entity(entity).is_ok_and(|entity| entity.is_empty()) {
            free_list::despawn_all(world, &[entity]);
        }
    }
    purged + Ledger::edit(world, registry, |ledger| std::mem::take(&mut ledger.resources).len())
}
