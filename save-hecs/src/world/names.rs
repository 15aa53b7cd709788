//! Finds an entity by its [`StableId`].

use hecs::{Entity, World};

use super::ledger::Ledger;
use crate::ecs::census::{self, Lookup};
use crate::markers::StableId;

/// The entity that has this name. Of several, it is the one that a query gives first.
pub(crate) fn find(world: &World, name: &str) -> Option<Entity> {
    // The ledger has a `StableId` for each handle that waits for the name.
    let elsewhere = Ledger::read(world, |ledger| ledger.waiting.handles_for(name).len());
    let lookup = Lookup {
        key: StableId::census_key(name),
        is_wanted: |id: &StableId| id.as_str() == name,
        elsewhere: elsewhere.unwrap_or(0),
        most: 1,
    };
    census::find(world, lookup).pop()
}
