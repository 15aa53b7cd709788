//! Exact mode. An exact snapshot adds a [`Record`]. An exact restore is an ordinary one that is told
//! its handles, after which the entities move, in the saved order, to a world that gives out the
//! saved handles.

use std::collections::{BTreeMap, HashSet};

use hecs::{Entity, World};
use save_core::file::Meta;
use save_core::snapshot::Target;

use super::conflicts;
use super::inexact::{EvictUnsaved, RECORD_KEY, remove_own_columns};
use super::record::{Record, require_whole_world};
use super::saved_handles::SavedHandles;
use crate::capture::options::SnapshotOptions;
use crate::ecs::free_list::{self, ReservedIds};
use crate::ecs::handles::placeholder;
use crate::ecs::index::{self, EntityIndex};
use crate::extension::capture::{Capture, Purpose};
use crate::extension::commit::{Commit, Loaded, Matches, OutsideMatch};
use crate::extension::incoming::Incoming;
use crate::extension::{Extension, Order, RestoreSteps};
use crate::levels::marks::{FixedParts, ParkedIds, replaced_transients};
use crate::levels::state::TRANSIENT_PARTS_KEY;
use crate::markers::StableId;
use crate::report::{Missing, Restored, Warning, WarningKind};
use crate::restore::options::{OptionalContext, RestoreOptions};
use crate::world::ledger::Ledger;
use crate::{Error, ErrorKind, Result, values};

impl SnapshotOptions<'_> {
    /// Also saves what an [exact](crate::RestoreOptions::exact) restore needs: the handles of
    /// future spawns, the order of archetypes, and every entity without components.
    ///
    /// Checkpoints and the state hash go by handles in any case.
    pub fn exact(mut self) -> Self {
        self.extensions.install(&ExactCapture);
        self
    }
}

impl<C: OptionalContext> RestoreOptions<C> {
    /// Gives every entity the handle that it had, and the world the same handles for future
    /// spawns and, where all components are saved, the same order in queries.
    ///
    /// A snapshot that is not [exact](crate::SnapshotOptions::exact), such as one from before the
    /// game made exact saves, loads the ordinary way with a [`WarningKind::Inexact`].
    ///
    /// An unsaved entity that has an id which this needs is a
    /// [`HandleTaken`](crate::ErrorKind::HandleTaken) error.
    pub fn exact(mut self) -> Self {
        self.settings.extensions.install(&ExactLoad);
        self
    }

    /// Lets an exact restore or a rollback despawn the unsaved entities whose ids it needs,
    /// which are mostly those spawned since. [`Context::removing`](crate::Context::removing) sees them.
    pub fn evict_unsaved(mut self) -> Self {
        self.settings.features.insert(EvictUnsaved);
        self
    }
}

struct ExactCapture;

impl Extension for ExactCapture {
    fn order(&self) -> Order {
        Order::Exact
    }

    fn capture(&self, capture: &mut Capture<'_>) -> Result<()> {
        require_whole_world(capture.scope)?;
        if capture.purpose == Purpose::Save {
            // A reference must wait until the game links it, as it does in this world.
            capture.finishing.keeps_waiting = true;
            let record = Record::take(capture)?;
            capture.add_own(RECORD_KEY, values::encode_one(&record)?);
        }
        Ok(())
    }
}

struct ExactLoad;

impl Extension for ExactLoad {
    fn order(&self) -> Order {
        Order::Exact
    }

    fn stage(&self, save: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        if save.settings.merge {
            return Err(Error::new(ErrorKind::Scope, "a merge cannot be exact"));
        }
        let record = Record::of(&save.section)?;
        remove_own_columns(&mut save.section);
        let Some(record) = record else {
            let message = "the save is not exact, so its entities have new handles".to_owned();
            save.report.warnings.push(Warning::general(WarningKind::Inexact, message));
            return Ok(None);
        };
        require_whole_world(save.section.scope)?;
        save.forbids_ledger = record.ledger.is_none();
        save.keeps_outside_handles = true;
        // A step that renames a prefab, a scene or a key must reach these too.
        if save.section.data_version < save.registry.data_version() && !record.built.is_empty() {
            let parts = values::encode_one(&record.built)?;
            values::put_own(&mut save.section, TRANSIENT_PARTS_KEY, parts)?;
        }
        Ok(Some(Box::new(ExactRestore { record, ..ExactRestore::default() })))
    }
}

#[derive(Default)]
struct ExactRestore {
    /// Becomes `saved` once migrations have added and removed their rows.
    record: Record,
    saved: SavedHandles,
    /// The references that wait. They are kept from the ledger until the end, so that the restore
    /// links nothing that the saved game had yet to link.
    waiting: BTreeMap<Entity, StableId>,
}

impl RestoreSteps for ExactRestore {
    fn review(&mut self, save: &mut Incoming, _: &Meta) -> Result<()> {
        if let Some(renamed) = values::take_own(&mut save.section, TRANSIENT_PARTS_KEY)? {
            self.record.built = renamed;
        }
        let parked = save.settings.features.get::<ParkedIds>().map_or(&[][..], |ids| &ids.0);
        self.saved = SavedHandles::new(std::mem::take(&mut self.record), &save.section, parked)?;
        save.fixed_handles = Some(self.saved.rows.clone());
        save.settings.features.insert(self.saved.parts.clone());
        Ok(())
    }

    /// Lets the references to outside entities keep their handles, unless those would now mean
    /// another entity than the one they name.
    fn match_live(&self, save: &Incoming, world: &World, matches: &mut Matches) {
        for (index, outside) in (0..).zip(&save.section.outside) {
            let Some(saved) = Entity::from_bits(outside.handle) else { continue };
            let stays_alive = world.contains(saved) && !save.replaces(world, saved);
            let new = match &outside.target {
                _ if self.saved.is_rebuilt(saved) => OutsideMatch::found(saved),
                Target::Named(name) => {
                    let was_waiting = self.saved.was_waiting(saved);
                    let by_name = matches.outside.get(&index);
                    if !was_waiting && by_name.is_some_and(|live| !self.saved.needs(live.handle)) {
                        continue;
                    }
                    // An entity without that name has the saved handle now.
                    let handle =
                        if stays_alive && !was_waiting { placeholder(name) } else { saved };
                    OutsideMatch {
                        handle,
                        missing: Some(Missing::Waiting(StableId::new(name.as_str()))),
                    }
                }
                Target::Unsaved if !stays_alive => {
                    OutsideMatch { handle: saved, missing: Some(Missing::Lost) }
                }
                Target::Unsaved | Target::Dead => OutsideMatch::found(saved),
            };
            matches.outside.insert(index, new);
        }
    }

    /// Checks that the handles can be had, and lists what must go although it is out of scope.
    fn prepare(&mut self, commit: &mut Commit<'_>) -> Result<()> {
        let Commit { game, save, matches, ids, removed, .. } = commit;
        let world = &mut *game.world;
        let entity_index = EntityIndex::take(world);
        let mut accounted_for: HashSet<Entity> = matches.kept_entities().collect();
        accounted_for.extend(replaced_transients(world, save));
        accounted_for.extend(entity_index.blank());
        accounted_for.extend(Ledger::entity(world));
        let out_of_scope = index::without(index::everything(world), &save.select(world));
        let unsaved: Vec<Entity> = entity_index
            .spans(&out_of_scope)
            .filter(|entity| !accounted_for.contains(entity))
            .collect();

        let evict = save.settings.features.get::<EvictUnsaved>().is_some();
        let allocator = &self.saved.allocator;
        removed.extend(conflicts::in_the_way(
            world,
            allocator,
            self.saved.entities(),
            &|id| self.saved.is_parked(id),
            &unsaved,
            evict,
        )?);
        removed.extend(entity_index.blank());
        *ids = ReservedIds::all_below(world, allocator.next_id);
        Ok(())
    }

    fn before_swap(&mut self, commit: &mut Commit<'_>, loaded: &mut Loaded) {
        commit.hold_ids();
        let Commit { game, save, matches, removed, .. } = commit;
        // Here and not in the swap, since a kept entity may be about to move to one of these handles.
        free_list::despawn_all(game.world, &std::mem::take(removed));
        let parts = save.settings.features.get::<FixedParts>().map_or(&[][..], |it| &it.built);
        self.saved.make_room(game.world, &matches.kept, parts);
        loaded.restored.kept =
            matches.kept.iter().map(|(row, _)| self.saved.rows[*row as usize]).collect();
        self.waiting = std::mem::take(&mut loaded.waiting);
    }

    fn after_swap(&mut self, commit: &mut Commit<'_>, restored: &mut Restored) {
        let game = &mut commit.game;
        // The builders also make the `Transient` parts that the saved game had despawned.
        #[cfg(feature = "levels")]
        {
            let despawned = restored.spawned.extract_if(.., |entity| {
                !self.saved.is_rebuilt(*entity) && game.world.satisfies::<(&crate::levels::components::Part, &crate::markers::Transient)>(*entity)
            });
            let despawned: Vec<Entity> = despawned.collect();
            crate::levels::prefab::scratch::despawn(game, &despawned);
        }
        let waiting = std::mem::take(&mut self.waiting);
        restored.spawned.extend(self.saved.arrange(game.world, &game.registry, waiting));
    }
}
