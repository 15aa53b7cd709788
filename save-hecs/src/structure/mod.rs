//! State that is more than one value on one entity: game systems, another crate's relations,
//! and data that entities share.

pub(crate) mod relation;
pub(crate) mod shared;
pub(crate) mod system;

use std::collections::HashMap;

use hecs::{Entity, World};
use save_core::codec::Value;
use save_core::snapshot::RowSet;

use crate::ecs::index::{EntityIndex, Span};
use crate::registry::Registry;
use crate::world::extents::Extent;
use relation::RelationFns;
use shared::SharedFns;
use system::SystemFns;

/// What a registered type is besides a component.
#[derive(Clone, Copy)]
pub(crate) enum Structure {
    None,
    System(&'static SystemFns),
    Relation(&'static RelationFns),
    /// With the key and the aliases of the column that says who shares with whom.
    Shared(&'static SharedFns, &'static str, &'static [&'static str]),
}

/// A column that no component holds. It comes back as one, which [`settle`] then takes away.
pub(crate) struct StandIn {
    pub entry: usize,
    pub owners: RowSet,
    pub values: Vec<Value>,
}

/// The columns for the relations and shared data of `selection`. With `shares`, takes the
/// entities that only share another's value out of `extents`.
pub(crate) fn stand_ins(
    world: &World,
    registry: &Registry,
    selection: &[Span],
    extents: &mut [Extent],
    shares: bool,
) -> Vec<StandIn> {
    let mut entity_index = None;
    let mut rows: Option<HashMap<Entity, u32>> = None;
    let mut columns = Vec::new();
    for (entry, registration) in registry.entries().iter().enumerate() {
        match registration.structure {
            Structure::Relation(relation) => {
                let entity_index = entity_index.get_or_insert_with(|| EntityIndex::take(world));
                let rows =
                    rows.get_or_insert_with(|| entity_index.spans(selection).zip(0..).collect());
                columns.push(relation.column(world, entry, rows));
            }
            Structure::Shared(shared, key, _) if shares => {
                let entity_index = entity_index.get_or_insert_with(|| EntityIndex::take(world));
                let extent = extents.iter_mut().find(|extent| extent.entry == entry);
                columns.extend(extent.zip(registry.by_key(key)).map(|(extent, (entry, _))| {
                    shared::column(entry, &shared.split(world, entity_index, extent))
                }));
            }
            _ => {}
        }
    }
    columns.retain(|column| !column.values.is_empty());
    columns
}

/// Takes the entities that a restore removes or overwrites out of their relations.
pub(crate) fn detach(
    world: &mut World,
    registry: &Registry,
    removed: &[Entity],
    overwritten: impl Fn(&str) -> Vec<Entity>,
) {
    for entry in registry.entries() {
        if let Structure::Relation(relation) = entry.structure {
            relation.detach(world, removed, &overwritten(entry.key));
        }
    }
}

/// Turns the stand-ins whose targets are in the world into what they stand for.
pub(crate) fn settle(world: &mut World, registry: &Registry) {
    for entry in registry.entries() {
        match entry.structure {
            Structure::Relation(relation) => (relation.attach)(world),
            Structure::Shared(shared, ..) => (shared.hand_out)(world),
            Structure::None | Structure::System(_) => {}
        }
    }
}
