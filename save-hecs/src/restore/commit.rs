//! Swaps the decoded entities into the world. Everything that can fail comes first.

use std::any::{Any, TypeId};
use std::borrow::Cow;
use std::sync::Arc;

use hecs::{ColumnBatch, Entity, World};
use save_core::snapshot::ScopeKind;

use super::decode::{Built, Decoded};
use super::options::{Context, OnDuplicate};
use super::removals::Removals;
use super::reserve::Reserved;
use super::stage::Staged;
use crate::ecs::filter::ComponentFilter;
use crate::ecs::{batch, facts, free_list};
use crate::levels::prefab::prepared::Prepared;
use crate::markers::{RestoredFrom, StableId};
use crate::report::Restored;
use crate::structure::system::Restoring;
use crate::world::layout::Batch;
use crate::world::ledger::{Ledger, UnknownResource};
use crate::world::unknown::Unknown;
use crate::{Error, Result, relink, structure};

impl Staged {
    /// All remaining steps at once.
    pub(crate) fn apply(
        self,
        world: &mut World,
        context: Option<&mut dyn Context>,
    ) -> Result<Restored> {
        self.pick_handles(world)?.decode().finish(world, context)
    }
}

impl Decoded {
    /// Puts the entities in the world. If entities that the save names have come or gone
    /// since the handles were reserved, it decodes again first.
    ///
    /// # Errors
    ///
    /// Those of [`restore`](crate::SaveWorld::restore). The world is then as it was.
    pub fn commit(self, world: &mut World) -> Result<Restored> {
        self.finish(world, None)
    }

    /// [`Decoded::commit`] with the game's hooks.
    ///
    /// # Errors
    ///
    /// As [`Decoded::commit`].
    pub fn commit_with(self, world: &mut World, context: &mut dyn Context) -> Result<Restored> {
        self.finish(world, Some(context))
    }

    /// Gives the handles back, and restores nothing.
    pub fn cancel(self, world: &mut World) {
        self.reserved.cancel(world);
    }

    fn finish(self, world: &mut World, mut context: Option<&mut dyn Context>) -> Result<Restored> {
        world.flush();
        let Self { mut reserved, built } = self;
        let Reserved { staged, matches, ids } = &reserved;
        let mut is_stale =
            || !ids.are_intact(world) || staged.matches(world).ok().as_ref() != Some(matches);
        // Instances that do not decode as they were saved may do so on today's prefab.
        if (built.is_ok() || staged.arriving.is_some()) && ids.is_held() && is_stale() {
            reserved.ids.give_back(world);
            return reserved.staged.apply(world, context);
        }
        let in_the_way = reserved.clear_way(world)?;
        let mut prepared = Prepared::default();
        let built =
            reserved.prepare(&mut prepared, world, context.as_deref_mut()).and_then(|is_patched| {
                if is_patched { Error::catch_panic(|| reserved.build()) } else { built }
            });
        let Reserved { staged, matches, mut ids } = reserved;
        let checked = built.and_then(|mut built| {
            let going = Removals::find(&staged, world, &built, context.as_deref()).and(in_the_way);
            staged.check_context(
                world,
                &built,
                &going,
                context.as_deref().map(|context| context as &dyn Any),
            )?;
            let systems = staged.restore_systems(&mut built, context.as_deref_mut())?;
            Ok((built, going, systems))
        });
        let (mut built, going, systems) = match checked {
            Ok(checked) => checked,
            Err(error) => {
                prepared.abandon(world, &staged.registry, context);
                ids.give_back(world);
                return Err(error);
            }
        };

        // A hook can reserve entities, which must not be ours.
        if context.is_some() || staged.exact.is_some() {
            ids.hold(world);
        }
        if let Some(context) = &mut context {
            context.removing(world, &going.removed);
            staged.convert(world, &mut built, &going, *context);
            world.flush();
        }
        staged.forget_lasting(world);
        structure::detach(world, &staged.registry, &going.removed, |key| {
            staged.losing(key, &built).to_vec()
        });
        let waiting = staged.begin_exact(&mut built, &matches);
        let mut new = std::mem::take(&mut built.layout.batches);
        let kept: Vec<Batch> = new.extract_if(.., |batch| batch.kept).collect();
        let mut removed = &going.removed[..];
        if let Some(exact) = &staged.exact {
            free_list::despawn_all(world, std::mem::take(&mut removed));
            exact.make_room(world, &matches.kept);
        }
        ids.spend(world, removed, |world| {
            free_list::spawn_batches(world, new.into_iter().map(|batch| built.open(batch)));
            kept.into_iter()
                .filter(|_| staged.overwrites())
                .for_each(|batch| staged.overwrite(world, built.open(batch)));
        });
        matches
            .unnamed
            .iter()
            .for_each(|&row| drop(world.remove_one::<StableId>(built.handles[row as usize])));
        staged.update_ledger(world, &mut built, &going, context.as_deref_mut());

        let Built { mut handles, mut restored, .. } = built;
        if !matches.kept.is_empty() {
            let (mut kept_rows, mut row) = (matches.kept.iter().map(|(row, _)| *row).peekable(), 0);
            handles.retain(|_| {
                row += 1;
                kept_rows.next_if_eq(&(row - 1)).is_none()
            });
        }
        restored.spawned = handles;
        staged.deliver(prepared, world, &mut restored, context.as_deref_mut());
        structure::settle(world, &staged.registry);
        staged.end_exact(world, &mut restored, waiting, context.as_deref_mut());
        facts::check()?;
        if !restored.is_lossless() {
            staged.origin.keep_original();
        }
        if let Some(context) = context {
            systems.finish(world, context);
            context.restored(world, &restored);
        }
        if let Some(fingerprint) = staged.fingerprint {
            for &entity in &restored.spawned {
                if !staged.replaces(world, entity) {
                    world.insert_one(entity, RestoredFrom(fingerprint)).ok();
                }
            }
        }
        Ok(restored)
    }
}

impl Built {
    /// The handles of a batch's rows, and the batch.
    fn open(&self, batch: Batch) -> (Cow<'_, [Entity]>, ColumnBatch) {
        let slice =
            |rows: std::ops::Range<u32>| &self.handles[rows.start as usize..rows.end as usize];
        let handles = match batch.rows.1[..] {
            [] => slice(batch.rows.0).into(),
            _ => batch.rows.iter().flat_map(slice).copied().collect(),
        };
        (handles, batch.builder.build().expect("every column has a value for each of its rows"))
    }
}

impl Staged {
    pub(super) fn overwrites(&self) -> bool {
        !self.settings.merge || self.settings.on_duplicate != OnDuplicate::KeepLive
    }

    /// The kept entities that lose what they have under `key`.
    pub(super) fn losing<'a>(&self, key: &str, built: &'a Built) -> &'a [Entity] {
        let kept = &built.restored.kept;
        if !kept.is_empty() && self.overwrites() && self.knew(key) { kept } else { &[] }
    }

    /// Systems belong to the whole game, so only a restore of that reaches them.
    fn restore_systems(
        &self,
        built: &mut Built,
        context: Option<&mut dyn Context>,
    ) -> Result<Restoring> {
        if self.scope.is_none() || self.section.scope == ScopeKind::Custom {
            return Ok(Restoring::default());
        }
        Restoring::begin(&self.registry, &mut built.restored, context.map(|context| context as _))
    }

    /// Whether a restore replaces this type on an entity that it keeps.
    fn is_replaced(&self, id: TypeId) -> bool {
        id == TypeId::of::<Unknown>()
            || self.registry.by_type(id).is_some_and(|entry| self.knew(entry.key))
    }

    /// Gives live entities the components of a batch, in place of their saved ones.
    /// The free list must be set aside, as `spawn_at` searches it.
    fn overwrite(&self, world: &mut World, (entities, batch): (Cow<'_, [Entity]>, ColumnBatch)) {
        let mut filter = ComponentFilter::default();
        batch::for_each_row(batch, &entities, |entity, new, coming| {
            let stays = |id| coming.contains(&id) || !self.is_replaced(id);
            let Ok(live) = world.entity(entity) else { return };
            if live.component_types().all(stays) {
                world.insert(entity, new).ok();
            } else {
                let components = filter.take(world, entity, stays).add_bundle(new).build();
                world.spawn_at(entity, components);
            }
        });
    }

    fn update_ledger(
        &self,
        world: &mut World,
        built: &mut Built,
        going: &Removals,
        context: Option<&mut dyn Context>,
    ) {
        let custom = self.section.scope == ScopeKind::Custom;
        let replaces = self.scope.is_some();
        let brings_nothing = built.waiting.is_empty()
            && built.unknown_resources.is_empty()
            && self.stored.is_empty();
        if brings_nothing && Ledger::read(world, |_| ()).is_none() {
            return;
        }
        let had_waiting = Ledger::edit(world, &self.registry, |ledger| {
            going.forgotten.iter().for_each(|handle| drop(ledger.waiting.remove(handle)));
            let had_waiting = !ledger.waiting.is_empty();
            ledger.registry = self.registry.clone();
            ledger.wait(std::mem::take(&mut built.waiting));

            if replaces && !custom {
                ledger.resources.retain(|resource| resource.custom);
                ledger.stored = self.stored.clone();
            } else if !self.stored.is_empty() {
                let stored = Arc::make_mut(&mut ledger.stored);
                self.stored.iter().for_each(|(name, section)| {
                    _ = stored.entry(name.clone()).or_insert_with(|| section.clone())
                });
            }
            for carried in built.unknown_resources.drain(..) {
                let same = |old: &UnknownResource| {
                    (old.custom, old.carried.info.role, &old.carried.info.key)
                        == (custom, carried.info.role, &carried.info.key)
                };
                match ledger.resources.iter().position(same) {
                    Some(at) if replaces => ledger.resources[at].carried = carried,
                    Some(_) => {}
                    None => ledger.resources.push(UnknownResource { carried, custom }),
                }
            }
            had_waiting
        });
        if had_waiting {
            // If this fails the references go on waiting, and `resolve_references` says why.
            relink::resolve(world, context).ok();
        }
    }
}
