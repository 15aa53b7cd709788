//! The builders' part in a commit: they run before anything changes, and what they made goes
//! into the world after the saved components.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hecs::{Entity, World};
use save_core::baseline::{Baselines, Template};
use save_core::codec::Name;
use save_core::snapshot::Section;
use save_core::sort;

use super::instances::{Instance, SavedInstances};
use super::rebase::{Rebase, Rebased};
use super::scratch::{self, Placement, ScratchWorld};
use super::spawn::Named;
use super::templates::builder_of;
use crate::context::Context;
use crate::extension::settings::RestoreSettings;
use crate::levels::components::{InScene, Part, Prefab};
use crate::levels::dormant::{self, Dormant};
use crate::levels::marks::FixedParts;
use crate::levels::state::LevelState;
use crate::markers::StableId;
use crate::registry::Registry;
use crate::report::{Restored, Warning, WarningKind};
use crate::world::game::Game;
use crate::{Result, relink};

/// What the builders must know of a restore.
pub(crate) struct RestoreView<'a> {
    pub registry: &'a Registry,
    pub settings: &'a RestoreSettings,
    pub fixed_parts: Option<&'a FixedParts>,
    /// The handle of each row.
    pub handles: &'a [Entity],
    /// The rows that are live entities, in order.
    pub kept: &'a [(u32, Entity)],
    /// The entity that will have a name once the restore is done.
    pub find: &'a dyn Fn(&str) -> Option<Entity>,
}

/// All that the builders made for a restore.
#[derive(Default)]
pub(crate) struct Prepared {
    scratches: Vec<ScratchWorld>,
    today: Baselines,
    named: Named,
    rebased: Rebased,
}

impl Prepared {
    /// Runs the builders. Where a patch has changed what they make it changes `section`, and
    /// returns the handle of each outside entity that it added there.
    pub(crate) fn build(
        &mut self,
        saved_instances: &SavedInstances,
        section: &mut Section,
        world: &World,
        view: &RestoreView<'_>,
        mut context: Option<&mut dyn Context>,
    ) -> Result<Option<Vec<(u32, Entity)>>> {
        let RestoreView { registry, .. } = *view;
        for (template, instances) in &saved_instances.instances {
            if builder_of(registry, template).is_err() {
                continue;
            }
            self.scratches.push(ScratchWorld::new(template.clone()));
            let (last, saved) = (self.scratches.len() - 1, saved_instances.baselines.get(template));
            let scratch = &mut self.scratches[last];
            for Instance { rows, is_whole } in instances {
                let is_new =
                    |key: &str| saved.is_some_and(|saved| !saved.parts().contains_key(key));
                let place = &mut |key: &str| match rows.get(key) {
                    Some(&row) => Some((
                        view.handles[row as usize],
                        view.placement(world, template, key, row),
                    )),
                    None => (*is_whole && is_new(key)).then(|| {
                        let root = rows.get("").map(|row| view.handles[*row as usize]);
                        let saved = view.fixed_parts.and_then(|fixed| {
                            fixed
                                .handles
                                .get(&(template.name().to_string(), root, key.to_owned()))
                                .copied()
                        });
                        (saved.unwrap_or_else(|| world.reserve_entity()), Placement::New)
                    }),
                };
                let named = &mut |name: &str| self.named.get(name, view.find);
                scratch.build(registry, context.as_deref_mut(), place, named)?;
                if scratch.instances.len() == 1 {
                    let today =
                        scratch.baseline(registry, context.as_deref(), view.settings.threads)?;
                    self.today.insert(template.clone(), today.into());
                }
            }
        }
        let named = &mut |name: &str| self.named.get(name, view.find);
        self.rebased = Rebase::new(saved_instances, section, view, named)
            .run(&mut self.scratches, &self.today)?;
        Ok(self.rebased.linked.take())
    }

    /// Undoes [`Prepared::build`].
    pub(crate) fn abandon(self, game: &mut Game<'_>) {
        for scratch in self.scratches {
            scratch.abandon(game);
        }
    }

    /// Completes the entities that the commit has restored, and adds those that are new.
    pub(crate) fn deliver(
        self,
        saved_instances: &SavedInstances,
        game: &mut Game<'_>,
        restored: &mut Restored,
    ) {
        let Rebased { mut gone, destroyed, mut unmatched, mut warnings, mut dropped, .. } =
            self.rebased;
        let mut new = Vec::new();
        for scratch in self.scratches {
            new.extend(scratch.deliver(game));
        }
        let world = &mut *game.world;
        for (template, key, root) in destroyed {
            let record = world.spawn((Dormant,));
            scratch::mark_as_part(world, record, &template, key, root);
            if let Template::Scene(name) = template {
                world.insert_one(record, InScene::new(name)).ok();
            }
        }
        gone.extend(namesakes(world, &new, &mut warnings));
        scratch::despawn(game, &gone);
        let world = &mut *game.world;
        self.named.wait(world, &game.registry);

        restored.spawned.append(&mut new);
        if !gone.is_empty() || !unmatched.is_empty() {
            let is_shown =
                |entity: &Entity| world.entity(*entity).is_ok_and(|of| !of.has::<Dormant>());
            restored.spawned.retain(is_shown);
            restored.kept.retain(is_shown);
        }
        relink::resolve_in_restore(game, restored);
        relink::forget_linked(game.world, &mut restored.unresolved);
        restored.unknown.retain(|key| !key.starts_with(dormant::HIDDEN));
        unmatched.extend_from_slice(&saved_instances.unmatched);
        sort::by(&mut unmatched, Ord::cmp);
        unmatched.dedup();
        restored.unmatched = unmatched;
        restored.warnings.extend(saved_instances.warnings.iter().cloned().chain(warnings));
        dropped.retain(|field| !restored.dropped.contains(field));
        restored.dropped.append(&mut dropped);
    }

    /// Makes the world remember what the instances that a commit brings were built from.
    pub(crate) fn remember_baselines(
        &mut self,
        saved_instances: &SavedInstances,
        levels: &mut LevelState,
        replaces_game: bool,
    ) {
        let unbuilt =
            saved_instances.baselines.iter().filter(|(of, _)| !self.today.contains_key(of));
        let unbuilt: Vec<_> =
            unbuilt.map(|(of, baseline)| (of.clone(), baseline.clone())).collect();
        let baselines = Arc::make_mut(&mut levels.baselines);
        for (template, baseline) in std::mem::take(&mut self.today).into_iter().chain(unbuilt) {
            // Whole instances that stay were built from the baseline that the world has.
            let is_in_use = match &template {
                Template::Prefab(_) => !replaces_game,
                Template::Scene(name) => levels.scenes.get(name).is_live(),
            };
            if !is_in_use || !baselines.contains_key(&template) {
                baselines.insert(template, baseline);
            }
        }
    }
}

impl RestoreView<'_> {
    fn placement(&self, world: &World, template: &Template, key: &str, row: u32) -> Placement {
        let Ok(at) = self.kept.binary_search_by_key(&row, |(row, _)| *row) else {
            return Placement::Saved;
        };
        let Ok(live) = world.entity(self.kept[at].1) else { return Placement::Saved };
        let is_same = match live.get::<&Part>() {
            Some(part) => part.key() == key && part.template() == *template,
            None => live.get::<&Prefab>().is_some_and(|prefab| {
                key.is_empty() && *template == Template::Prefab(Name::from(prefab.name()))
            }),
        };
        let stays = self.settings.keeps_live();
        if stays || is_same && !live.has::<Dormant>() { Placement::Live } else { Placement::Saved }
    }
}

/// Those of `new` whose `StableId` an older entity has.
fn namesakes(world: &World, new: &[Entity], warnings: &mut Vec<Warning>) -> Vec<Entity> {
    let name = |entity: &Entity| Some(((*world.get::<&StableId>(*entity).ok()?).clone(), *entity));
    let mut named: HashMap<StableId, Entity> = new.iter().filter_map(name).collect();
    if named.is_empty() {
        return Vec::new();
    }
    let new: HashSet<&Entity> = new.iter().collect();
    let mut all = world.query::<(Entity, &StableId)>();
    let namesake = |(older, name): (Entity, &StableId)| {
        let newer = named.remove(name)?;
        let message =
            format!("{:?} was not built, because an entity has that StableId", name.as_str());
        warnings.push(Warning {
            kind: WarningKind::Prefab,
            entity: Some(older),
            component: None,
            message,
        });
        Some(newer)
    };
    all.iter().filter(|(entity, _)| !new.contains(entity)).filter_map(namesake).collect()
}
