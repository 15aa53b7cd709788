//! References that a patch makes to a part which is nowhere to be seen. A scene's may be in a scene
//! that was left, so they wait for a name that is made of its scene and its key. A prefab's has been
//! destroyed, or it would be among the strays.
//!
//! A save refers to a scene's `Transient` part by such a name too.

use std::collections::{HashMap, HashSet};

use hecs::{Entity, World};
use save_core::baseline::{Baseline, Link, Members, Template};
use save_core::codec::Name;
use save_core::snapshot::{ScopeKind, Section, Target};

use super::built::Placement;
use super::scratch::ScratchWorld;
use super::spawn::Named;
use super::{stored_parts, transient};
use crate::context::Context;
use crate::ecs::handles::bits;
use crate::extension::capture::{Capture, Purpose};
use crate::extension::commit::OutsideMatch;
use crate::extension::incoming::Incoming;
use crate::levels::components::{AUTHORED_PREFIX, Part, take_component};
use crate::levels::components::{authored_name, split_authored_name};
use crate::levels::dormant::Dormant;
use crate::levels::scene::away::Away;
use crate::levels::state::LevelState;
use crate::markers::{Lasting, StableId, Transient};
use crate::registry::Registry;
use crate::report::{Missing, Restored, Unresolved};
use crate::world::game::Game;
use crate::world::ledger::Ledger;
use crate::{Result, relink};

/// Lets a save refer to the parts that scenes build `Transient`, since a load makes those anew.
pub(super) fn name_transient_parts(capture: &mut Capture<'_>) {
    // An exact save brings them back under their handles.
    let is_exact = capture.finishing.keeps_waiting;
    if !matches!(capture.purpose, Purpose::Save) || capture.scope == ScopeKind::Custom || is_exact {
        return;
    }
    let mut parts = Vec::new();
    for (entity, part) in capture.world.query::<(Entity, &Part)>().with::<&Transient>().iter() {
        if part.scene().is_some() {
            parts.push((bits(entity), part.clone()));
        }
    }
    if parts.is_empty() {
        return;
    }
    let baselines = LevelState::read(capture.world, |it| it.baselines.clone()).unwrap_or_default();
    capture.finishing.additions.push(Box::new(move |section: &mut Section| {
        let parts: HashMap<u64, Part> = parts.into_iter().collect();
        for outside in section.outside.iter_mut().filter(|it| it.target == Target::Unsaved) {
            let Some(part) = parts.get(&outside.handle) else { continue };
            // If it was the game that made it `Transient`, it counts as destroyed.
            let baseline = baselines.get(&part.template());
            if baseline.is_some_and(|baseline| !baseline.parts().contains_key(part.key())) {
                outside.target = Target::Named(authored_name(part.built_by(), part.key()));
            }
        }
        Ok(())
    }));
}

/// The outside entities of `section` that are new parts in `scratches`, by position. Linking them
/// now spares the search through the world that a reference which waits would take.
pub(super) fn new_parts_awaited(
    section: &Section,
    scratches: &[ScratchWorld],
) -> Vec<(u32, OutsideMatch)> {
    let mut awaited = Vec::new();
    for (position, outside) in (0..).zip(&section.outside) {
        let name = outside.target.name().filter(|name| name.starts_with(AUTHORED_PREFIX));
        awaited.extend(name.map(|name| (position, name)));
    }
    let mut found = Vec::new();
    if awaited.is_empty() {
        return found;
    }
    let mut new_parts = HashMap::new();
    for scratch in scratches {
        let Template::Scene(scene) = &scratch.template else { continue };
        for part in scratch.instances[0].iter().filter(|part| part.placement == Placement::New) {
            new_parts.insert(authored_name(scene, &part.key), part.entity);
        }
    }
    for (position, name) in awaited {
        found.extend(new_parts.get(name).map(|part| (position, OutsideMatch::found(*part))));
    }
    found
}

/// Makes the references wait that lead from the new parts in `scratch` to such an entity.
pub(super) fn wait_for_absent_parts(scratch: &ScratchWorld, today: &Baseline, named: &mut Named) {
    let (Template::Scene(scene), true) = (&scratch.template, today.has_links()) else { return };
    for parts in scratch.instances.iter() {
        if parts.iter().all(|part| part.placement != Placement::Unwanted) {
            continue;
        }
        let mut wanted_by_new = HashSet::new();
        for part in parts.iter().filter(|part| part.placement == Placement::New) {
            for bits in today.parts().references(&part.key) {
                if let Link::Part(key) = today.link(*bits) {
                    wanted_by_new.insert(key);
                }
            }
        }
        for part in parts.iter().filter(|part| part.placement == Placement::Unwanted) {
            if wanted_by_new.contains(&part.key) {
                named.add_waiting(part.entity, &authored_name(scene, &part.key));
            }
        }
    }
}

/// Lists the references that lead from the new parts of prefab instances to destroyed ones, and
/// applies `drop_if_lost` to them.
pub(super) fn lose_destroyed_parts(
    scratch: &mut ScratchWorld,
    today: &Baseline,
    registry: &Registry,
    mut context: Option<&mut dyn Context>,
) -> Vec<Unresolved> {
    let (mut unresolved, mut dropped) = (Vec::new(), Vec::new());
    if !matches!(scratch.template, Template::Prefab(_)) || !today.has_links() {
        return unresolved;
    }
    for parts in scratch.instances.iter() {
        let destroyed = parts.iter().filter(|part| part.placement == Placement::Unwanted);
        let destroyed: HashSet<&Name> = destroyed.map(|part| &part.key).collect();
        if destroyed.is_empty() {
            continue;
        }
        for part in parts.iter().filter(|part| part.placement == Placement::New) {
            for (info, value) in today.parts().get(&part.key).iter().flat_map(|row| &row.0) {
                let mut is_lost = false;
                value.visit_refs(&mut |bits| {
                    is_lost |=
                        matches!(today.link(bits), Link::Part(key) if destroyed.contains(key));
                });
                let Some((_, entry)) = registry.by_key(&info.key).filter(|_| is_lost) else {
                    continue;
                };
                let mut target = Missing::Lost;
                if entry.drop_if_lost {
                    dropped.push((part.holder, entry));
                    target = Missing::ComponentDropped;
                }
                let component = entry.key.to_owned();
                unresolved.push(Unresolved { owner: Some(part.entity), component, target });
            }
        }
    }
    for (holder, entry) in dropped {
        scratch.leave_out(holder, entry, context.as_deref_mut());
    }
    unresolved
}

/// What has become of the parts that references wait for.
pub(super) struct Arrivals {
    /// Those that have been given such a name for a moment, with the lasting name of each.
    named: Vec<(Entity, Option<Lasting>)>,
    /// The names of those that are not in the world.
    absent: HashSet<StableId>,
}

impl Arrivals {
    /// Gives each entity that is waited for its name, so that the references can be linked.
    pub(super) fn name(world: &mut World) -> Self {
        let mut awaited: HashSet<StableId> = HashSet::new();
        Ledger::read(world, |ledger| {
            for prefix in [AUTHORED_PREFIX, transient::NAME_PREFIX] {
                awaited.extend(ledger.waiting.names_with_prefix(prefix).cloned());
            }
        });
        let mut named = Vec::new();
        if awaited.is_empty() {
            return Self { named, absent: awaited };
        }
        let mut found = Vec::new();
        for (entity, part) in world.query_mut::<(Entity, &Part)>().without::<&Dormant>() {
            if let Some(name) = part.scene().map(|scene| authored_name(scene, part.key()))
                && let Some(name) = awaited.take(&*name)
            {
                found.push((entity, name));
            }
        }
        for (entity, name) in found {
            named.push((entity, take_component(world, entity)));
            world.insert_one(entity, Lasting(name)).expect("the query has just found it");
        }
        Self { named, absent: awaited }
    }

    /// Ends the wait for the parts that will never come, and reports the references as lost.
    pub(super) fn give_up(
        &self,
        save: &Incoming,
        game: &mut Game<'_>,
        restored: &mut Restored,
    ) -> Result<()> {
        if self.absent.is_empty() {
            return Ok(());
        }
        // Such a name means nothing after this restore.
        let unbuilt =
            self.absent.iter().filter(|it| it.as_str().starts_with(transient::NAME_PREFIX));
        Self::lose(&unbuilt.collect(), game, restored);
        let destroyed = self.destroyed(save, game, restored)?;
        Self::lose(&destroyed, game, restored);
        Ok(())
    }

    /// The names of the absent parts of scenes that have been destroyed.
    fn destroyed(
        &self,
        save: &Incoming,
        game: &Game<'_>,
        restored: &Restored,
    ) -> Result<HashSet<&StableId>> {
        let levels = LevelState::read(game.world, LevelState::clone).unwrap_or_default();
        let away = Away::of(game.world).unwrap_or_default();
        let strays = away.strays.iter().filter_map(|stray| away.parked.authored_name(stray.entity));
        let strays: HashSet<String> = strays.collect();
        // Earlier restores have opened the records for the other names.
        let mut new_names = HashSet::new();
        for reference in &restored.unresolved {
            if let Missing::Waiting(name) = &reference.target {
                new_names.insert(name);
            }
        }
        let mut gone_by_scene = HashMap::new();
        let mut destroyed = HashSet::new();
        for name in self.absent.iter().filter(|name| !strays.contains(name.as_str())) {
            let Some((scene, key)) = split_authored_name(name.as_str()) else { continue };
            let is_gone = if levels.scenes.is_live(scene) {
                // A key that the builder lacks may come back with a mod.
                let baseline = levels.baselines.get(&Template::Scene(scene.into()));
                baseline.is_some_and(|baseline| baseline.parts().contains_key(key))
            } else if new_names.contains(name) {
                if !gone_by_scene.contains_key(scene) {
                    let gone = stored_parts::gone_from(scene, save, game.world, game.context())?;
                    gone_by_scene.insert(scene, gone.unwrap_or_default());
                }
                gone_by_scene[scene].contains(key)
            } else {
                false
            };
            if is_gone {
                destroyed.insert(name);
            }
        }
        if !destroyed.is_empty()
            && levels.has_old_records
            && count_stored_strays(game)? > strays.len()
        {
            destroyed.clear();
        }
        Ok(destroyed)
    }

    fn lose(destroyed: &HashSet<&StableId>, game: &mut Game<'_>, restored: &mut Restored) {
        if destroyed.is_empty() {
            return;
        }
        let mut lost = Vec::new();
        Ledger::edit(game.world, &game.registry, |ledger| {
            for name in destroyed {
                lost.extend_from_slice(ledger.waiting.handles_for(name.as_str()));
            }
            for handle in &lost {
                ledger.waiting.remove(handle);
                ledger.linked.remove(handle);
            }
        });
        // Resources are not searched, and the report already has those that hold such a handle.
        for reference in restored.unresolved.iter_mut().filter(|it| it.owner.is_none()) {
            if matches!(&reference.target, Missing::Waiting(name) if destroyed.contains(name)) {
                reference.target = Missing::Lost;
            }
        }
        relink::list_lost(game, &lost, restored);
    }

    /// Undoes [`Arrivals::name`].
    pub(super) fn unname(self, world: &mut World) {
        for (entity, earlier) in self.named {
            // Linking runs the game's code for saved forms, which cannot despawn.
            world.remove_one::<Lasting>(entity).expect("it has just been named");
            if let Some(name) = earlier {
                world.insert_one(entity, name).expect("it is alive");
            }
        }
    }
}

/// How many parts of scenes the records of other scenes hold. Version 0.1 did not list those as
/// strays, so a part that is nowhere to be seen can be one of them.
fn count_stored_strays(game: &Game<'_>) -> Result<usize> {
    let stored = Ledger::read(game.world, |ledger| ledger.stored.clone()).unwrap_or_default();
    let mut count = 0;
    stored.view().for_each(&mut |name, record| {
        let members = Members::of(&record.open(game.threads)?, game.threads)?;
        for (template, _) in &members.parts {
            count += usize::from(matches!(template, Template::Scene(of) if **of != *name));
        }
        Ok(())
    })?;
    Ok(count)
}
