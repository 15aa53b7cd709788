//! What a world remembers of the entities that are away with their scenes.

use std::sync::Arc;

use hecs::{Entity, World};

use super::links::Links;
use super::parked::Parked;
use super::strays::Stray;
use crate::registry::Registry;
use crate::world::ledger::Ledger;

/// The ledger's part for references that cross the edge of a stored scene. A clone is free.
#[derive(Clone, Default)]
pub(crate) struct Away {
    /// For the references that lead into stored scenes.
    pub parked: Parked,
    /// For those that lead out of them.
    pub(super) links: Links,
    /// For those that builders and patches make. Each is parked.
    pub(in crate::levels) strays: Arc<Vec<Stray>>,
}

impl Away {
    /// A copy of that of `world`. Drop it before [`Away::edit`], which would else copy pages.
    pub(crate) fn of(world: &World) -> Option<Self> {
        Ledger::read(world, |ledger| ledger.features.get().cloned()).flatten()
    }

    /// Lets `edit` change that of `world`, and the world with it.
    pub(super) fn edit<R>(
        world: &mut World,
        registry: &Registry,
        edit: impl FnOnce(&mut Self, &mut World) -> R,
    ) -> R {
        // Not through `Ledger::edit`, which would despawn a ledger that holds nothing else.
        let mut away = Self::default();
        if let Some(ledger) = world.query_mut::<&mut Ledger>().into_iter().next() {
            away = ledger.features.take();
        }
        let result = edit(&mut away, world);
        Ledger::edit(world, registry, |ledger| {
            if !away.parked.is_empty() || !away.links.is_empty() {
                ledger.features.insert(away);
            }
        });
        result
    }

    /// Whether `entity` is in `world`, or will be back with its scene.
    pub(super) fn exists(&self, world: &World, entity: Entity) -> bool {
        world.contains(entity) || self.parked.find(entity).is_some()
    }

    /// The id after the highest that a stray has.
    #[cfg(feature = "rollback")]
    pub(crate) fn past_strays(&self) -> u32 {
        self.strays.iter().map(|stray| stray.entity.id().saturating_add(1)).max().unwrap_or(0)
    }

    pub(super) fn add_strays(&mut self, strays: Vec<Stray>) {
        if !strays.is_empty() {
            Arc::make_mut(&mut self.strays).extend(strays);
        }
    }

    /// Forgets the strays that are no longer parked.
    pub(super) fn forget_returned_strays(&mut self) {
        if !self.strays.is_empty() {
            let parked = &self.parked;
            Arc::make_mut(&mut self.strays).retain(|stray| parked.find(stray.entity).is_some());
        }
    }

    /// Forgets the stored scenes. Their handles stay dead.
    pub(super) fn clear(&mut self) {
        self.parked.release_all();
        self.links = Links::default();
        self.strays = Arc::default();
    }
}
