//! Levels in a restore, for a game that has builders.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::HashMap;

use hecs::{Entity, World};
use save_core::codec::Name;

use super::instances::SavedInstances;
use super::prepared::Prepared;
use super::view::RestoreView;
use super::{awaited, lost_baselines, rounded, transient};
use crate::Result;
use crate::context::Context;
use crate::ecs::free_list;
use crate::extension::capture::{Capture, Purpose};
use crate::extension::commit::{Commit, Loaded, Matches};
use crate::extension::incoming::Incoming;
use crate::extension::{Extension, Order, RestoreSteps};
use crate::levels::marks::{self, BeforeSteps, Entering, FixedParts, MarkRestore};
use crate::levels::state::LevelState;
use crate::markers::StableId;
use crate::report::Restored;
use crate::restore::options::{OptionalContext, RestoreOptions};
use crate::world::game::Game;
use crate::world::names;

/// Installed by the first prefab or scene, or by the option to keep unknown ones.
pub(super) struct Builders;

/// In the options of a restore, for [`RestoreOptions::keep_unknown_prefabs`].
pub(crate) struct KeepUnknownPrefabs;

impl<C: OptionalContext> RestoreOptions<C> {
    /// Loads the entities of a prefab or scene that is not registered, as when a mod is missing,
    /// with their saved components alone. They are listed in [`Restored::unmatched`], and later
    /// saves keep them as instances. Without this, such a save is refused.
    pub fn keep_unknown_prefabs(mut self) -> Self {
        self.settings.features.insert(KeepUnknownPrefabs);
        self.settings.extensions.install(&Builders);
        self
    }
}

impl Extension for Builders {
    fn order(&self) -> Order {
        Order::Levels
    }

    fn capture(&self, capture: &mut Capture<'_>) -> Result<()> {
        awaited::name_transient_parts(capture);
        transient::name_parts(capture);
        marks::capture_state(capture)?;
        if capture.purpose == Purpose::Save {
            lost_baselines::check(capture.world, capture.registry, Some(capture.selection))?;
        }
        Ok(())
    }

    fn stage_with(
        &self,
        save: &mut Incoming,
        context: Option<&dyn Context>,
    ) -> Result<Option<Box<dyn RestoreSteps>>> {
        let threads = save.settings.threads;
        let baselines =
            save_core::baseline::sections_in(&save.section, |_| true, save.limits, threads)?;
        let before: BeforeSteps = save.settings.features.take();
        let (marks, members) = MarkRestore::take_from(save)?;
        let entering = save.settings.features.get::<Entering>().map(|scene| scene.0.clone());
        if members.parts.is_empty()
            && marks.scenes.is_empty()
            && entering.is_none()
            && baselines.is_empty()
        {
            return Ok(Some(Box::new(marks)));
        }
        let live = marks.scenes.live().chain(entering.as_deref());
        let instances = SavedInstances::new(save, members, live, baselines, context)?;
        rounded::pin_hidden_changes(save, &instances, &before)?;
        Ok(Some(Box::new(InstanceRestore {
            marks,
            entering,
            instances,
            prepared: Prepared::default(),
            promised: Vec::new(),
        })))
    }
}

/// The instances and scenes in a save, on their way to the world.
struct InstanceRestore {
    marks: MarkRestore,
    /// The scene whose record the save is.
    entering: Option<Name>,
    instances: SavedInstances,
    prepared: Prepared,
    /// The blank entities of the parts that are promised.
    promised: Vec<Entity>,
}

impl RestoreSteps for InstanceRestore {
    fn match_live(&self, save: &Incoming, world: &World, matches: &mut Matches) {
        // An exact restore goes by handles, and a merge replaces nothing.
        if save.fixed_handles.is_none() && save.replaces_game() {
            matches.kept.retain(|&(row, entity)| {
                let goes =
                    || save.replaces(world, entity) || marks::is_made_anew(world, save, entity);
                !(self.instances.are_strangers((&save.section, row), (world, entity)) && goes())
            });
        }
        if save.fixed_handles.is_none() {
            // The name of such a one will be that of the part that is built.
            matches.outside.retain(|_, found| !marks::is_made_anew(world, save, found.handle));
        }
        self.instances.keep_children(world, &mut matches.kept, |child| save.replaces(world, child));
    }

    /// Runs the builders. Where a patch has changed what they make, the save changes with it.
    fn prepare(&mut self, commit: &mut Commit<'_>) -> Result<()> {
        self.marks.prepare(commit)?;
        if !commit.save.replaces_game() {
            lost_baselines::check(commit.game.world, &commit.save.registry, None)?;
        }
        // The parts that a patch has added take handles, which must not be those of the rows.
        commit.hold_ids();
        let Commit { game, save, matches, ids, .. } = commit;
        let handles = matches.row_handles(save, ids);
        let world = &*game.world;
        // Most builders ask for no name.
        let rows = LazyCell::new(|| rows_by_name(save));
        let find = |name: &str| match (*rows).get(name) {
            Some(row) => Some(handles[*row as usize]),
            None => staying_holder(world, save, name),
        };
        let view = RestoreView::new(world, save, matches, &handles, &find);
        let mut section = Cow::Borrowed(&save.section);
        let context = game.context.as_deref_mut();
        let added = self.prepared.build(&self.instances, &mut section, &view, context);
        let promised = view.into_promised();
        game.world.flush();
        if save.settings.features.get::<FixedParts>().is_some() {
            self.prepared.note_built(save.settings.features.get_mut());
        }
        if !promised.0.is_empty() {
            self.promised.extend(promised.0.iter().map(|(entity, _)| *entity));
            save.settings.features.insert(promised);
        }
        if let Some(added) = added? {
            let section = section.into_owned();
            matches.outside.extend(added);
            save.report.lost.append(&mut self.prepared.take_lost());
            save.replace_section(section);
            commit.must_decode_again = true;
        }
        Ok(())
    }

    fn abort(&mut self, game: &mut Game<'_>) {
        std::mem::take(&mut self.prepared).abandon(game);
        free_list::despawn_all(game.world, &self.promised);
    }

    fn before_swap(&mut self, commit: &mut Commit<'_>, loaded: &mut Loaded) {
        self.marks.before_swap(commit, loaded);
    }

    fn after_swap(&mut self, commit: &mut Commit<'_>, restored: &mut Restored) {
        let Commit { game, save, .. } = commit;
        let mut prepared = std::mem::take(&mut self.prepared);
        let mut origin = None;
        LevelState::edit(game.world, &save.registry, |levels, ledger| {
            levels.forget_replaced(save);
            let entering = self.entering.as_ref();
            prepared.remember_baselines(&self.instances, levels, save.replaces_game(), entering);
            levels.scenes.extend(&self.marks.scenes);
            levels.has_old_records |= self.marks.has_old_records;
            if let Some(name) = &self.entering {
                levels.enter(name);
                origin = ledger.stored.remove(name);
            }
        });
        restored.unmatched.append(&mut self.marks.unclaimed);
        prepared.deliver(&self.instances, save, self.entering.is_some(), game, restored);
        if let Some(origin) = origin.filter(|_| !restored.is_lossless()) {
            origin.keep_original();
        }
        LevelState::tidy(game.world, &save.registry);
    }
}

/// The first row that has each name.
fn rows_by_name(save: &Incoming) -> HashMap<&str, u32> {
    save.names.iter().rev().map(|(row, name)| (name.as_str(), *row)).collect()
}

/// The live entity that has `name`, and that is still there once the restore is done.
fn staying_holder(world: &World, save: &Incoming, name: &str) -> Option<Entity> {
    let goes = |entity| save.replaces(world, entity) || marks::is_made_anew(world, save, entity);
    let first = names::find(world, name)?;
    if !goes(first) {
        return Some(first);
    }
    let mut live = world.query::<(Entity, &StableId)>();
    let holder = live.iter().find(|(entity, live)| live.as_str() == name && !goes(*entity));
    holder.map(|(entity, _)| entity)
}
