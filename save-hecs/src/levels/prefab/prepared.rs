//! The builders' part in a commit: they run before anything changes, and what they made goes
//! into the world after the saved components.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hecs::{Entity, World};
use save_core::baseline::{Baselines, Template};
use save_core::codec::Name;
use save_core::snapshot::{ScopeKind, Section};

use super::instances::{Instance, SavedInstances};
use super::rebase::{Rebase, Rebased};
use super::scratch::{self, Placement, ScratchWorld};
use super::spawn::Named;
use super::{Part, Prefab};
use crate::levels::dormant::{self, Dormant};
use crate::levels::scene::InScene;
use crate::markers::{StableId, Transient};
use crate::registry::Registry;
use crate::report::{Restored, Warning, WarningKind};
use crate::restore::options::{Context, Settings};
use crate::rollback::exact::Exact;
use crate::world::ledger::Ledger;
use crate::{Result, relink};

/// What the builders must know of a restore.
pub(crate) struct RestoreView<'a> {
    pub registry: &'a Registry,
    pub settings: &'a Settings,
    pub exact: Option<&'a Exact>,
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
        arriving: &SavedInstances,
        section: &mut Section,
        world: &World,
        site: &RestoreView<'_>,
        mut context: Option<&mut dyn Context>,
    ) -> Result<Option<Vec<(u32, Entity)>>> {
        if site.settings.merge {
            Ledger::read(world, |ledger| ledger.levels.scenes.check_merge(&arriving.scenes))
                .transpose()?;
        }
        let RestoreView { registry, .. } = *site;
        for (template, instances) in &arriving.instances {
            if registry.templates().get(template).is_err() {
                continue;
            }
            self.scratches.push(ScratchWorld::new(template.clone()));
            let (last, saved) = (self.scratches.len() - 1, arriving.baselines.get(template));
            let scratch = &mut self.scratches[last];
            for Instance { rows, is_whole } in instances {
                let is_new =
                    |key: &str| saved.is_some_and(|saved| !saved.parts().contains_key(key));
                let place = &mut |key: &str| match rows.get(key) {
                    Some(&row) => Some((
                        site.handles[row as usize],
                        site.placement(world, template, key, row),
                    )),
                    None => (*is_whole && is_new(key)).then(|| {
                        let root = rows.get("").map(|row| site.handles[*row as usize]);
                        let saved = site.exact.and_then(|exact| exact.part(template, root, key));
                        (saved.unwrap_or_else(|| world.reserve_entity()), Placement::New)
                    }),
                };
                let named = &mut |name: &str| self.named.get(name, site.find);
                scratch.build(registry, context.as_deref_mut(), place, named)?;
                if scratch.instances.len() == 1 {
                    let today = scratch.baseline(registry, context.as_deref())?;
                    self.today.insert(template.clone(), today.into());
                }
            }
        }
        let named = &mut |name: &str| self.named.get(name, site.find);
        self.rebased =
            Rebase::new(arriving, section, site, named).run(&mut self.scratches, &self.today)?;
        Ok(self.rebased.linked.take())
    }

    /// Undoes [`Prepared::build`].
    pub(crate) fn abandon(
        self,
        world: &mut World,
        registry: &Registry,
        mut context: Option<&mut dyn Context>,
    ) {
        self.scratches
            .into_iter()
            .for_each(|scratch| scratch.abandon(world, registry, context.as_deref_mut()));
    }

    /// The [`Transient`] entities that go with the instances and scenes that a restore
    /// replaces. Their builders make them anew.
    pub(crate) fn transients(
        world: &World,
        replaces_scenes: bool,
        is_replaced: impl Fn(Entity) -> bool,
    ) -> Vec<Entity> {
        let mut all = world.query::<(Entity, hecs::Or<&Part, &InScene>)>().with::<&Transient>();
        let goes = |(entity, of): (Entity, hecs::Or<&Part, &InScene>)| {
            let (part, scene) = of.split();
            let with_root = part.and_then(Part::root).is_some_and(&is_replaced);
            let with_scene = scene.is_some() || part.is_some_and(|part| part.scene().is_some());
            (with_root || with_scene && replaces_scenes).then_some(entity)
        };
        all.iter().filter_map(goes).collect()
    }

    /// Completes the entities that the commit has restored, and adds those that are new.
    pub(crate) fn deliver(
        self,
        arriving: &SavedInstances,
        world: &mut World,
        registry: &Registry,
        restored: &mut Restored,
        mut context: Option<&mut dyn Context>,
    ) {
        let Rebased { mut gone, destroyed, mut unmatched, mut warnings, mut dropped, .. } =
            self.rebased;
        let mut new = Vec::new();
        for scratch in self.scratches {
            new.extend(scratch.deliver(world, registry, context.as_deref_mut()));
        }
        for (template, key, root) in destroyed {
            let record = world.spawn((Dormant,));
            scratch::mark_as_part(world, record, &template, key, root);
            if let Template::Scene(name) = template {
                world.insert_one(record, InScene::new(name)).ok();
            }
        }
        gone.extend(namesakes(world, &new, &mut warnings));
        scratch::despawn(world, registry, &gone, context.as_deref_mut());
        self.named.wait(world, registry);

        restored.spawned.append(&mut new);
        if !gone.is_empty() || !unmatched.is_empty() {
            let is_shown =
                |entity: &Entity| world.entity(*entity).is_ok_and(|of| !of.has::<Dormant>());
            restored.spawned.retain(is_shown);
            restored.kept.retain(is_shown);
        }
        // If this fails the references go on waiting, and `resolve_references` says why.
        if relink::resolve(world, context).is_ok() {
            relink::forget_linked(world, &mut restored.unresolved);
        }
        restored.unknown.retain(|key| !key.starts_with(dormant::HIDDEN));
        unmatched.extend_from_slice(&arriving.unmatched);
        unmatched.sort_unstable();
        unmatched.dedup();
        restored.unmatched = unmatched;
        restored.warnings.extend(arriving.warnings.iter().cloned().chain(warnings));
        dropped.retain(|field| !restored.dropped.contains(field));
        restored.dropped.append(&mut dropped);
    }

    /// Brings what the world remembers of scenes and baselines in step with a commit.
    pub(crate) fn remember(
        &mut self,
        arriving: Option<&SavedInstances>,
        ledger: &mut Ledger,
        replaced: Option<ScopeKind>,
        entering: Option<&str>,
    ) {
        let levels = &mut ledger.levels;
        replaced.into_iter().for_each(|scope| levels.forget(scope));
        let Some(arriving) = arriving else { return };
        let unbuilt = arriving.baselines.iter().filter(|(of, _)| !self.today.contains_key(of));
        let unbuilt: Vec<_> =
            unbuilt.map(|(of, baseline)| (of.clone(), baseline.clone())).collect();
        let baselines = Arc::make_mut(&mut levels.baselines);
        for (template, baseline) in std::mem::take(&mut self.today).into_iter().chain(unbuilt) {
            // Whole instances that stay were built from the baseline that the world has.
            let is_in_use = match &template {
                Template::Prefab(_) => replaced.is_none(),
                Template::Scene(name) => levels.scenes.get(name).is_live(),
            };
            if !is_in_use || !baselines.contains_key(&template) {
                baselines.insert(template, baseline);
            }
        }
        levels.scenes.extend(&arriving.scenes);
        if let Some(name) = entering {
            levels.enter(name);
            Arc::make_mut(&mut ledger.stored).remove(name);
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
        let stays =
            self.settings.merge && self.settings.on_duplicate == crate::OnDuplicate::KeepLive;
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
