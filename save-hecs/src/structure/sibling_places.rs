//! The places of children whose siblings are away with their scenes.
//!
//! A record has the place that each of its children had when the scene was left, and is not rewritten.
//! So those that stay must not move up. A save needs nothing more: it has each child's place.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::Arc;

use hecs::{Entity, World};

use crate::world::ledger::Ledger;

/// By parent and child, the places that are greater than the child's position among those present.
pub(super) type Places = HashMap<(Entity, Entity), u32>;

/// The ledger's part, with the [`Places`] of each relation that has any.
#[derive(Clone, Default)]
struct SiblingPlaces(Vec<(TypeId, Arc<Places>)>);

/// What `world` remembers for a relation.
pub(super) fn get(world: &World, relation: TypeId) -> Option<Arc<Places>> {
    let find = |ledger: &Ledger| {
        let all = &ledger.features.get::<SiblingPlaces>()?.0;
        all.iter().find(|(of, _)| *of == relation).map(|(_, places)| places.clone())
    };
    Ledger::read(world, find).flatten()
}

/// Replaces what `world` remembers for a relation.
pub(super) fn set(world: &mut World, relation: TypeId, places: Places) {
    let Some(ledger) = world.query_mut::<&mut Ledger>().into_iter().next() else { return };
    let mut all: SiblingPlaces = ledger.features.take();
    all.0.retain(|(of, _)| *of != relation);
    if !places.is_empty() {
        all.0.push((relation, Arc::new(places)));
    }
    // Without a stored scene no sibling will come back.
    if !all.0.is_empty() && !ledger.stored.is_empty() {
        ledger.features.insert(all);
    }
}

/// Forgets the places of every relation.
pub(crate) fn forget(ledger: &mut Ledger) {
    ledger.features.take::<SiblingPlaces>();
}
