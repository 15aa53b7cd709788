//! The builders' part in a commit: they run before anything changes, and what they made goes
//! into the world after the saved components.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hecs::{Entity, World};
use save_core::baseline::{Baseline, Baselines, Kept, Pins, Template};
use save_core::codec::Name;
use save_core::snapshot::Section;
use save_core::sort;

use super::awaited::{self, Arrivals};
use super::built::Placement;
use super::instances::{Instance, SavedInstances};
use super::namesakes::{self, Newcomers};
use super::rebase::{self, Rebased};
use super::scratch::{self, ScratchWorld};
use super::spawn::Named;
use super::survey::{AbsentPart, Survey};
use super::templates::builder_of;
use super::view::RestoreView;
use super::{as_built, mix, transient, variation};
use crate::context::Context;
use crate::ecs::census;
use crate::ecs::handles::placeholder;
use crate::extension::commit::OutsideMatch;
use crate::extension::incoming::Incoming;
use crate::levels::components::{InScene, Part};
use crate::levels::dormant::{self, Dormant};
use crate::levels::marks::FixedParts;
use crate::levels::state::LevelState;
use crate::report::{Restored, Unresolved, Warning, WarningKind};
use crate::world::game::Game;
use crate::{Result, relink};

/// All that the builders made for a restore.
#[derive(Default)]
pub(crate) struct Prepared {
    scratches: Vec<ScratchWorld>,
    today: Baselines,
    named: Named,
    rebased: Rebased,
    /// What the new parts refer to in vain.
    unresolved: Vec<Unresolved>,
}

impl Prepared {
    /// Runs the builders. Where a patch has changed what they make it changes `section`, and
    /// returns what each outside entity that it added there loads as.
    pub(super) fn build(
        &mut self,
        save: &SavedInstances,
        section: &mut Cow<'_, Section>,
        view: &RestoreView<'_>,
        mut context: Option<&mut dyn Context>,
    ) -> Result<Option<Vec<(u32, OutsideMatch)>>> {
        for template in save.instances.keys() {
            if builder_of(view.registry, template).is_ok() {
                let today = self.build_instances(save, template, view, context.as_deref_mut())?;
                self.today.insert(template.clone(), today.into());
            }
        }
        let survey = self.survey(save, view, context.as_deref_mut())?;
        let game = (view, context.as_deref());
        self.rebased = rebase::run(save, section, game, &self.scratches, &self.today, survey)?;
        if rebase::retire(save, &self.rebased.survey.orphans, section, &mut self.today)? {
            self.rebased.linked.get_or_insert_default();
        }
        // The prefab that such a key lay in may have no other part left.
        for (template, key) in &self.rebased.survey.unmatched {
            if let (Some(today), Some(saved)) =
                (self.today.get_mut(template), save.baselines.get(template))
            {
                Arc::make_mut(today).learn_prefabs_around(key, saved);
            }
        }
        self.rebased.formers.keep(save, &self.rebased.patched, &mut self.today);
        as_built::note(&mut self.scratches, save, section, &self.today, view)?;
        for scratch in &mut self.scratches {
            let today = &self.today[&scratch.template];
            // What a record does not have comes from the builder, whether that varies or not.
            if !view.is_entering(&scratch.template) {
                self.rebased.gone.extend(scratch.new_optional_parts(today.varied()));
            }
            awaited::wait_for_absent_parts(scratch, today, &mut self.named);
            let context = context.as_deref_mut();
            let lost = awaited::lose_destroyed_parts(scratch, today, view.registry, context);
            self.unresolved.extend(lost);
        }
        let mut found = awaited::new_parts_awaited(section, &self.scratches);
        found.append(&mut transient::rebuilt(save, section, &self.scratches));
        found.retain(|(position, _)| !view.outside.contains_key(position));
        if !found.is_empty() {
            self.rebased.linked.get_or_insert_default().append(&mut found);
        }
        Ok(self.rebased.linked.take())
    }

    /// Finds what a patch concerns. A scene that seems to have met one may only have rolled dice,
    /// so it is built a few more times.
    fn survey(
        &mut self,
        save: &SavedInstances,
        view: &RestoreView<'_>,
        mut context: Option<&mut dyn Context>,
    ) -> Result<Survey> {
        let survey = Survey::of(save, view, &self.scratches, &self.today)?;
        let mut has_learned = false;
        for scene in &survey.patched_scenes {
            let mut today = self.today.remove(scene).expect("it has just been surveyed");
            let known = today.varied().clone();
            self.run_trials(scene, 1, Arc::make_mut(&mut today), view, context.as_deref_mut())?;
            has_learned |= known != *today.varied();
            self.today.insert(scene.clone(), today);
        }
        if has_learned { Survey::of(save, view, &self.scratches, &self.today) } else { Ok(survey) }
    }

    /// Runs the builder of `template` for each of its instances, and returns today's baseline.
    fn build_instances(
        &mut self,
        save: &SavedInstances,
        template: &Template,
        view: &RestoreView<'_>,
        mut context: Option<&mut dyn Context>,
    ) -> Result<Baseline> {
        let RestoreView { registry, settings, .. } = *view;
        let saved = save.baselines.get(template).map(|saved| &**saved);
        let instances = &save.instances[template];
        // It is listed before it is filled, so that it is disposed of if a builder fails.
        self.scratches.push(ScratchWorld::new(template.clone()));
        let scratch = self.scratches.last_mut().expect("it has just been added");
        scratch.instances.reserve(instances.len());

        let mut today = Baseline::default();
        let is_scene = matches!(template, Template::Scene(_));
        let mut own_names: HashMap<Entity, bool> = HashMap::default();
        let mut looks_patched = false;
        for (index, instance) in instances.iter().enumerate() {
            let place = &mut |key: &Name| place(view, template, saved, instance, key);
            own_names.clear();
            let is_compared =
                index == 0 || looks_patched && variation::is_sampled(index, instances.len());
            let named = &mut |name: &str| {
                let holder = self.named.get(name, view.find);
                // Given one of its own parts, the baseline would take the reference for one to that
                // key, which looks like a patch. So it waits for the name, as on the first run.
                let is_own = || is_part_of(view, template, instance, holder);
                if is_compared && *own_names.entry(holder).or_insert_with(is_own) {
                    self.named.add_waiting(placeholder(name), name);
                    return placeholder(name);
                }
                holder
            };
            // A context may have to free what the components of a failed load hold.
            scratch.needs_saved_components = is_compared || is_scene || context.is_some();
            scratch.build(registry, context.as_deref_mut(), place, named)?;
            if index == 0 {
                today = scratch.baseline(registry, context.as_deref(), settings.threads)?;
                today.add_varied(&known_variation(view, template, saved));
                today.add_varied(&inherited_variation(
                    &today,
                    view,
                    [&save.baselines, &self.today],
                ));
            }
            if is_scene {
                continue;
            }
            if index == 0 {
                looks_patched =
                    saved.is_some_and(|saved| !today.varied().covers(&saved.differences(&today)));
                continue;
            }
            // What looks like a patch is none where today's runs differ among themselves too.
            today.add_varied(&scratch.keys_unlike_first());
            if is_compared {
                let sample = scratch.baseline(registry, context.as_deref(), settings.threads)?;
                today.add_varied(&today.differences(&sample));
            }
        }
        if looks_patched {
            self.run_trials(template, instances.len(), &mut today, view, context)?;
        }
        Ok(today)
    }

    /// Runs a builder a few more times if it has had too few `runs` to show that it rolls
    /// dice, and notes in `today` where it does.
    fn run_trials(
        &mut self,
        template: &Template,
        runs: usize,
        today: &mut Baseline,
        view: &RestoreView<'_>,
        mut context: Option<&mut dyn Context>,
    ) -> Result<()> {
        for _ in runs..variation::FEWEST_RUNS {
            let RestoreView { registry, settings, .. } = *view;
            let mut trial = ScratchWorld::new(template.clone());
            let named = &mut |name: &str| self.named.get(name, view.find);
            let sample = trial
                .build(registry, context.as_deref_mut(), &mut |_| None, named)
                .and_then(|()| trial.baseline(registry, context.as_deref(), settings.threads));
            // At once, since each run can hold a whole tile map.
            trial.discard(registry, context.as_deref_mut());
            today.add_varied(&today.differences(&sample?));
        }
        Ok(())
    }

    /// See [`Rebased::lost`].
    pub(super) fn take_lost(&mut self) -> Vec<(Option<u32>, String)> {
        std::mem::take(&mut self.rebased.lost)
    }

    /// Notes which of the `fixed` handles the builders have made a part for.
    pub(super) fn note_built(&self, fixed: &mut FixedParts) {
        let offered: HashSet<Entity> = fixed.handles.values().copied().collect();
        fixed.built.clear();
        for part in self.scratches.iter().flat_map(|scratch| &scratch.instances.parts) {
            if part.placement == Placement::New && offered.contains(&part.entity) {
                fixed.built.push(part.entity);
            }
        }
        sort::by_number(&mut fixed.built, |entity| entity.id().into());
        fixed.built.dedup();
    }

    /// Undoes [`Prepared::build`].
    pub(crate) fn abandon(self, game: &mut Game<'_>) {
        for scratch in self.scratches {
            scratch.abandon(game);
        }
    }

    /// Completes the entities that the commit has restored, and adds those that are new.
    pub(crate) fn deliver(
        mut self,
        save: &SavedInstances,
        incoming: &Incoming,
        is_entering: bool,
        game: &mut Game<'_>,
        restored: &mut Restored,
    ) {
        let Rebased { mut gone, renamed, survey, mut warnings, dropped, .. } = self.rebased;
        let mut new = Vec::new();
        for scratch in self.scratches {
            if let Err(error) = scratch.deliver(game, &mut new, &|_| false) {
                warnings.push(Warning::general(WarningKind::Prefab, error.to_string()));
            }
        }
        for part in &survey.absent {
            spawn_marker(game.world, part);
        }
        // First, since the names of these are free.
        scratch::despawn(game, &gone);
        let newcomers = Newcomers { restored, is_entering, renamed: &renamed, built: &new };
        for (unwanted, name) in newcomers.settle(game.world, &mut warnings) {
            scratch::despawn(game, &[unwanted]);
            // What the builder has pointed at it gets the saved entity.
            self.named.add_waiting(unwanted, name.as_str());
            gone.push(unwanted);
        }
        let world = &mut *game.world;
        if is_entering {
            namesakes::return_names(world);
        }
        self.named.wait(world, &game.registry);

        restored.unmatched.extend(survey.unmatched().chain(save.unmatched.iter().cloned()));
        sort::by(&mut restored.unmatched, Ord::cmp);
        restored.unmatched.dedup();
        restored.spawned.append(&mut new);
        restored.unresolved.append(&mut self.unresolved);
        if !gone.is_empty() || !restored.unmatched.is_empty() {
            let is_shown =
                |entity: &Entity| world.entity(*entity).is_ok_and(|of| !of.has::<Dormant>());
            restored.spawned.retain(is_shown);
            restored.kept.retain(is_shown);
            restored.retained.retain(|retained| is_shown(&retained.entity));
        }
        if world.query_mut::<&Part>().into_iter().next().is_some() {
            census::note::<Part>(world, restored.entities());
        }
        let arrivals = Arrivals::name(world);
        relink::resolve_in_restore(game, restored);
        if let Err(error) = arrivals.give_up(incoming, game, restored) {
            warnings.push(relink::still_waiting(&error));
        }
        relink::forget_linked(game.world, &mut restored.unresolved);
        arrivals.unname(game.world);
        restored.unknown.retain(|key| !dormant::is_own_key(key));
        restored.warnings.extend(save.warnings.iter().cloned().chain(warnings));
        for field in dropped {
            if !restored.dropped.contains(&field) {
                restored.dropped.push(field);
            }
        }
    }

    /// Makes the world remember what the instances that a commit brings were built from.
    pub(crate) fn remember_baselines(
        &mut self,
        save: &SavedInstances,
        levels: &mut LevelState,
        replaces_game: bool,
        entering: Option<&Name>,
    ) {
        let mut brought = std::mem::take(&mut self.today);
        for (template, saved) in &save.baselines {
            if save.instances.contains_key(template) {
                if brought.contains_key(template) {
                    continue;
                }
                // Without a builder, its entities stay as they were built then. A record has only
                // those of a scene's parts that are in it, and the world's others keep theirs.
                let is_partial = matches!(template, Template::Scene(_)) && !replaces_game;
                match Arc::make_mut(&mut levels.baselines).get_mut(template) {
                    Some(own) if is_partial => Arc::make_mut(own).overlay(saved),
                    _ => _ = brought.insert(template.clone(), saved.clone()),
                }
            } else if !saved.varied().is_empty() {
                // The parts may be from before a patch, and the next spawn must not go by them.
                brought.insert(template.clone(), saved.keeping(&|_| Kept::Nothing).into());
            }
        }
        for (template, mut new) in brought {
            // Whole instances that stay were built from the baseline that the world has.
            let is_in_use = match &template {
                Template::Prefab(_) => !replaces_game,
                Template::Scene(name) => levels.scenes.is_live(name),
            };
            if let Template::Scene(name) = &template
                && entering != Some(name)
            {
                levels.note_untidy(name.clone());
            }
            let baselines = Arc::make_mut(&mut levels.baselines);
            let Some(own) = baselines.get_mut(&template) else {
                baselines.insert(template, new);
                continue;
            };
            if matches!(template, Template::Prefab(_))
                && is_in_use
                && own.is_built()
                && new.is_built()
            {
                // Instances of both are about to be saved against one of them.
                let differences = own.differences(&new);
                Arc::make_mut(&mut new).add_varied(&differences);
            }
            if !new.is_built() || is_in_use && own.is_built() {
                learn(own, &new);
            } else {
                learn(&mut new, own);
                *own = new;
            }
        }
        variation::spread(&mut levels.baselines);
    }
}

/// Adds to `baseline` what `other` knows of their builder.
fn learn(baseline: &mut Arc<Baseline>, other: &Baseline) {
    // Most often there is nothing, and then the baseline is not to be copied.
    if baseline.can_learn_from(other) {
        Arc::make_mut(baseline).learn_from(other);
    }
}

/// The handle that the builder of `instance` is to give the part `key`, and what becomes of that
/// part. `None` if it is not in the world.
fn place(
    view: &RestoreView<'_>,
    template: &Template,
    saved: Option<&Baseline>,
    instance: &Instance,
    key: &Name,
) -> Option<(Entity, Placement)> {
    if let Some(row) = instance.rows.get(key) {
        return Some((view.handles[row as usize], view.placement(template, key, row)));
    }
    let is_new = saved.is_some_and(|saved| {
        !saved.parts().contains_key(key) && !saved.varied().within(key).is_all()
    });
    if is_new && instance.is_whole && !instance.markers.contains_key(key) {
        if let Some(carried) = view.carried_transient(template, instance.root, key) {
            return Some((carried, Placement::Live));
        }
        return Some((view.handle_for_new(template, instance.root, key), Placement::New));
    }
    view.part_elsewhere(template, instance.root, key).map(|entity| (entity, Placement::Live))
}

/// Where a builder has been seen to vary, by the save or by the running game.
fn known_variation(view: &RestoreView<'_>, template: &Template, saved: Option<&Baseline>) -> Pins {
    let mut places = view.seen_to_vary(template);
    if let Some(varied) = saved.map(Baseline::varied) {
        for key in varied.names() {
            places.add_within(key, &mix::pins_by_todays_keys(view.registry, varied.within(key)));
        }
    }
    places
}

/// Where `today` varies because its prefabs are known to, by the running game or by `others`.
fn inherited_variation(today: &Baseline, view: &RestoreView<'_>, others: [&Baselines; 2]) -> Pins {
    let in_game = |levels: &LevelState| variation::has_varying_prefab(&levels.baselines);
    if LevelState::read(view.world, in_game) != Some(true)
        && !others.into_iter().any(variation::has_varying_prefab)
    {
        return Pins::default();
    }
    today.variation_of_included(&|prefab| {
        let mut places = Pins::default();
        for baselines in others {
            places.add(&known_variation(view, prefab, baselines.get(prefab).map(|it| &**it)));
        }
        places
    })
}

fn spawn_marker(world: &mut World, AbsentPart { template, key, root }: &AbsentPart) {
    let marker = match template {
        Template::Scene(name) => world.spawn((Dormant, InScene::new(name.clone()))),
        Template::Prefab(_) => world.spawn((Dormant,)),
    };
    scratch::mark_as_part(world, marker, template, key.clone(), *root)
        .expect("it has just been spawned");
}

/// Whether `entity` is a part of `instance`: in the save, or carried off from its scene.
fn is_part_of(
    view: &RestoreView<'_>,
    template: &Template,
    instance: &Instance,
    entity: Entity,
) -> bool {
    let part = view.world.get::<&Part>(entity);
    part.is_ok_and(|part| part.root().is_none() && part.template() == *template)
        || instance.rows.rows().any(|row| view.handles[row as usize] == entity)
}
