//! Parked handles and links in a load or a merge.

use foldhash::HashMap;
use hecs::{Entity, World};
use save_core::snapshot::Target;
use save_core::sort;

use super::away::Away;
use super::links::Link;
use super::record::{EXITS_KEY, NAMED_KEY};
use super::returning::Returning;
use super::saved::{self, LABEL_PREFIX, LINKS_KEY, SavedParked};
use super::strays::{Promised, SavedStrays, Stray};
use crate::ecs::handles::bits;
use crate::extension::capture::Capture;
use crate::extension::commit::{Commit, Loaded, Matches, OutsideMatch};
use crate::extension::incoming::Incoming;
use crate::extension::{self, Extension, Order, RestoreSteps};
use crate::levels::marks::ParkedIds;
use crate::levels::prefab::view::{ParkedParts, StoredReferences};
use crate::levels::state::{LevelState, STRAYS_KEY};
use crate::markers::StableId;
use crate::registry::Registry;
use crate::relink::Replacements;
use crate::report::Restored;
use crate::world::ledger::Ledger;
use crate::world::names;
use crate::{Error, ErrorKind, Result, values};

/// A world can have stored scenes whatever registry a call is given, so every one has this.
pub(in crate::levels) fn install_default(registry: &mut Registry) {
    extension::install(registry, &Parking);
}

struct Parking;

impl Extension for Parking {
    fn order(&self) -> Order {
        Order::Parking
    }

    fn capture(&self, capture: &mut Capture<'_>) -> Result<()> {
        saved::capture(capture)
    }

    fn stage(&self, save: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        // A record that is loaded on its own, as in a test of old saves, has no world to link to.
        save.section.columns.retain(|column| ![EXITS_KEY, NAMED_KEY].contains(&&*column.info.key));
        let links: Vec<Link> = values::take_list(&mut save.section, LINKS_KEY)?;
        let strays: Vec<Stray> = values::take_list(&mut save.section, STRAYS_KEY)?;
        if !strays.is_empty() {
            save.settings.features.insert(SavedStrays(strays.clone()));
        }
        let mut parked = saved::take_parked(&mut save.section)?;
        let referred = find_referred(save, &parked);
        if !links.is_empty() {
            let targets = links.iter().map(|link| bits(link.target)).collect();
            save.settings.features.insert(StoredReferences(targets));
        }
        if !referred.is_empty() {
            save.settings.features.insert(parked_parts(&parked, &referred));
        }
        if save.keeps_outside_handles {
            save.settings.features.insert(ParkedIds(parked.handles().collect()));
        } else {
            save.absent = referred.iter().map(|(index, _)| *index).collect();
            parked.released.clear();
        }
        let (returning, awaited) = Default::default();
        Ok(Some(Box::new(ParkingRestore { links, strays, parked, referred, returning, awaited })))
    }

    fn after_relink(&self, world: &mut World, registry: &Registry, replaced: &Replacements) {
        Away::edit(world, registry, |away, _| {
            for (from, to) in replaced {
                if let (Some(from), Some(to)) = (Entity::from_bits(*from), Entity::from_bits(*to)) {
                    away.links.replace(from, to);
                }
            }
        });
    }
}

/// The index of each outside entity of `save` that is parked, and the handle that it had.
fn find_referred(save: &mut Incoming, parked: &SavedParked) -> Vec<(u32, u64)> {
    let mut by_label = HashMap::default();
    for entity in parked.scenes.iter().flat_map(|scene| &scene.entities) {
        by_label.insert(saved::label(entity.handle), entity.handle);
    }
    let mut referred = Vec::new();
    for (index, outside) in (0..).zip(&mut save.section.outside) {
        let Some(name) = outside.target.name().filter(|name| name.starts_with(LABEL_PREFIX)) else {
            continue;
        };
        match by_label.remove(name) {
            Some(handle) => referred.push((index, handle)),
            // An edit has taken its entry away. It must not wait for a name that others will get.
            None => outside.target = Target::Unsaved,
        }
    }
    sort::by_number(&mut referred, |(_, handle)| *handle);
    referred
}

/// Those of the `referred` entities that a scene built.
fn parked_parts(parked: &SavedParked, referred: &[(u32, u64)]) -> ParkedParts {
    let mut parts = ParkedParts::default();
    for scene in &parked.scenes {
        for entity in &scene.entities {
            if let Ok(at) = referred.binary_search_by_key(&entity.handle, |(_, handle)| *handle)
                && let Some(name) = entity.authored_name(&scene.scene)
            {
                parts.0.push((referred[at].0, name));
            }
        }
    }
    parts
}

struct ParkingRestore {
    /// Their targets are stored references until the swap.
    links: Vec<Link>,
    /// And so are the handles in these.
    strays: Vec<Stray>,
    /// With the saved world's handles until the commit.
    parked: SavedParked,
    /// See [`find_referred`].
    referred: Vec<(u32, u64)>,
    /// Handles for keys that a live scene lacked when it was saved. Today's builder may have them.
    returning: Vec<Returning>,
    /// The targets of `links` that wait for a name, which a builder may bring in this very load.
    awaited: Vec<(Entity, StableId)>,
}

impl RestoreSteps for ParkingRestore {
    fn match_live(&self, save: &Incoming, _: &World, matches: &mut Matches) {
        if save.keeps_outside_handles {
            for &(index, handle) in &self.referred {
                let handle = Entity::from_bits(handle).unwrap_or(Entity::DANGLING);
                matches.outside.insert(index, OutsideMatch::found(handle));
            }
        }
    }

    fn prepare(&mut self, commit: &mut Commit<'_>) -> Result<()> {
        if !commit.save.replaces_game() {
            self.check_merge(commit.game.world)?;
        }
        if !commit.save.keeps_outside_handles && !self.parked.scenes.is_empty() {
            self.give_new_handles(commit);
        }
        let save = &mut commit.save;
        for scene in std::mem::take(&mut self.parked.scenes) {
            // One that cannot be looked up keeps its handles. Entering it gives the error.
            if save.stored.view().contains(&scene.scene).unwrap_or(true) {
                self.parked.scenes.push(scene);
            } else {
                let returning = Returning::new(scene.scene, scene.entities);
                returning.offer_to_builders(save, &HashMap::default());
                self.returning.push(returning);
            }
        }
        Ok(())
    }

    fn before_swap(&mut self, commit: &mut Commit<'_>, loaded: &mut Loaded) {
        for link in &mut self.links {
            link.target = loaded.handle_of(link.target);
            self.awaited
                .extend(loaded.waiting.get(&link.target).map(|it| (link.target, it.clone())));
        }
        for stray in &mut self.strays {
            stray.entity = loaded.handle_of(stray.entity);
            if let Some(instance) = &mut stray.instance {
                instance.root = loaded.handle_of(instance.root);
            }
        }
        for returning in &mut self.returning {
            returning.spawn_for_builders(&commit.save, commit.game.world);
        }
    }

    fn after_swap(&mut self, commit: &mut Commit<'_>, restored: &mut Restored) {
        let Commit { game, save, .. } = commit;
        let brings_nothing = self.links.is_empty()
            && self.parked.handles().next().is_none()
            && self.returning.is_empty();
        if brings_nothing && Ledger::entity(game.world).is_none() {
            return;
        }
        let promised: Promised = save.settings.features.take();
        let has_scenes = LevelState::has_scenes(game.world);
        Away::edit(game.world, &save.registry, |away, world| {
            if save.keeps_outside_handles {
                // The world is about to be given the saved one's ids.
                *away = Away::default();
            } else if save.replaces_game() {
                away.clear();
            }
            for link in self.links.drain(..) {
                away.links.add(link);
            }
            for (handle, name) in &self.awaited {
                if let Some(arrived) = names::find(world, name.as_str()) {
                    away.links.replace(*handle, arrived);
                }
            }
            for mut scene in self.parked.scenes.drain(..) {
                scene.entities.append(&mut away.parked.take(&scene.scene));
                away.parked.insert(scene.scene, scene.entities, scene.counts);
            }
            for handle in self.parked.released.iter().filter_map(|bits| Entity::from_bits(*bits)) {
                away.parked.release(handle);
            }
            for returning in self.returning.drain(..) {
                for handle in returning.without_row(&[]) {
                    away.parked.release(handle);
                }
                returning.finish(world, &mut away.parked, restored);
            }
            away.add_strays(std::mem::take(&mut self.strays));
            // An edit of the save may have taken a parked entity's entry away.
            away.forget_returned_strays();
            promised.park(world, away);
            if !save.keeps_outside_handles {
                // A game without scenes has no later occasion to hand the ids over.
                away.parked.refill(world, if has_scenes { 0 } else { usize::MAX });
            }
        });
    }
}

impl ParkingRestore {
    /// Gives each parked entity that the save refers to a handle of this world, and forgets the rest.
    fn give_new_handles(&mut self, commit: &mut Commit<'_>) {
        commit.hold_ids();
        let Commit { save, ids, matches, .. } = commit;
        let mut new_handles = HashMap::default();
        for ((index, saved), new) in self.referred.iter().zip(Matches::absent_handles(save, ids)) {
            new_handles.insert(*saved, bits(new));
            // For the builders, which run before the references are decoded.
            matches.outside.insert(*index, OutsideMatch::found(new));
        }
        for scene in &mut self.parked.scenes {
            scene.counts = false;
            scene.entities.retain(|entity| new_handles.contains_key(&entity.handle));
            for entity in &mut scene.entities {
                entity.handle = new_handles[&entity.handle];
            }
        }
    }

    /// Refuses to give a lasting name of this world to another's entity. Names begin with that of
    /// a scene, so two worlds have the same only if one of them has renamed that scene.
    fn check_merge(&self, world: &World) -> Result<()> {
        let Some(away) = Away::of(world) else { return Ok(()) };
        match self.links.iter().find(|link| away.links.target(&link.name).is_some()) {
            Some(Link { name, .. }) => {
                let message = format!("the world and the snapshot both use the name {name:?}");
                Err(Error::new(ErrorKind::AlreadyExists, message))
            }
            None => Ok(()),
        }
    }
}
