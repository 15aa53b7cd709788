//! The part of levels that needs no builder: the scenes' marks go through saves, and what belongs to
//! a replaced scene or instance goes with it.

use std::collections::HashSet;

use hecs::{Entity, World};
use save_core::baseline::{BASELINE_PREFIX, Members, PART_KEY, PREFAB_KEY, Template};
use save_core::codec::{Name, Plain};
use save_core::snapshot::{Role, ScopeKind, Section, Target};

use super::components::{IN_SCENE_KEY, InScene, Part, Prefab};
use super::dormant::{DORMANT_KEY, Dormant};
use super::left_out::LeftOut;
use super::state::{LevelState, OLD_RECORDS_KEY, SCENES_KEY, Scene, Scenes};
use crate::extension::capture::{Capture, Purpose};
use crate::extension::commit::{Commit, Loaded};
use crate::extension::incoming::Incoming;
use crate::extension::{self, Extension, Order, RestoreSteps};
use crate::markers::{LASTING_KEY, Lasting, Transient};
use crate::registry::Registry;
use crate::registry::copy::Copier;
use crate::registry::registration::Registration;
use crate::report::{Restored, Unmatched};
use crate::world::PARALLEL_ENTITIES;
use crate::world::game::Game;
use crate::world::ledger::Ledger;
use crate::{Error, ErrorKind, Result, values};

/// Registers the components, and what stands in for levels until a prefab or scene is declared.
pub(crate) fn install_default(registry: &mut Registry) {
    registry.insert(Registration::of::<InScene>(IN_SCENE_KEY).persistent());
    if cfg!(not(feature = "levels")) {
        return extension::install(registry, &LeftOut);
    }
    registry.insert(Registration::of::<Prefab>(PREFAB_KEY));
    registry.insert(Registration::of::<Part>(PART_KEY));
    registry.insert(Registration::direct::<Plain<Dormant>>(DORMANT_KEY, Copier::<Dormant>::COPY));
    extension::install(registry, &NoBuilders);
    #[cfg(feature = "levels")]
    super::scene::loading::install_default(registry);
}

struct NoBuilders;

impl Extension for NoBuilders {
    fn order(&self) -> Order {
        Order::Levels
    }

    fn capture(&self, capture: &mut Capture<'_>) -> Result<()> {
        capture_state(capture)
    }

    /// Refuses a save that has anything to build, since its entities would be incomplete.
    fn stage(&self, save: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        let (marks, members) = MarkRestore::take_from(save)?;
        let live = marks.scenes.live().map(|name| Template::Scene(name.into()));
        match members.parts.into_iter().map(|(template, _)| template).chain(live).min() {
            Some(template) => Err(not_registered(&template).prefixed(CANNOT_BUILD)),
            None => Ok(Some(Box::new(marks))),
        }
    }
}

pub(super) const CANNOT_BUILD: &str = "the save cannot be built";

pub(super) fn not_registered(template: &Template) -> Error {
    Error::new(ErrorKind::NotFound, format_args!("the {template} is not registered"))
}

/// Adds what the world remembers of scenes and baselines to a capture.
pub(super) fn capture_state(capture: &mut Capture<'_>) -> Result<()> {
    if capture.scope != ScopeKind::Custom {
        Ledger::check_scenes(capture.world)?;
    }
    let Some(levels) = LevelState::read(capture.world, LevelState::clone) else { return Ok(()) };
    match capture.purpose {
        Purpose::Save => {
            capture.finishing.needs = super::content::needed_by(capture, &levels);
            // Values that equal their prefab's are left out when the section is written.
            capture.finishing.skips_compression |= levels.has_prefabs();
            capture.finishing.additions.push(Box::new(move |section| levels.append_to(section)));
        }
        Purpose::Compare if capture.scope != ScopeKind::Custom && !levels.scenes.is_empty() => {
            capture.add_own(SCENES_KEY, values::encode_one(&levels.scenes)?);
        }
        Purpose::Compare | Purpose::Entities => {}
    }
    Ok(())
}

/// In the options of a restore that enters the scene of this name.
#[derive(Clone)]
pub(super) struct Entering(pub Name);

/// In the options of a restore that has handles ready for parts which the save has no row for.
#[derive(Clone, Default)]
pub(crate) struct FixedParts {
    /// By the name of the part's template, its root and its key.
    pub handles: foldhash::HashMap<(Name, Option<Entity>, Name), Entity>,
    /// Whether they are those of the saved world, so that saved references to them stay right.
    pub are_exact: bool,
    /// Once the builders have run, those of the handles that they have made a part for, ascending.
    /// Only these are spawned: a child would be attached to any other, though it is not to stay.
    pub built: Vec<Entity>,
}

/// In the options of a restore whose save has had migration steps.
#[derive(Clone, Default)]
pub(crate) struct BeforeSteps {
    /// As it was saved, with hidden components under their own keys.
    pub section: Section,
    /// The keys that untyped steps have changed.
    pub changed: HashSet<String>,
    pub moves: Vec<KeyMove>,
}

/// Values that a step has moved to another key, where their fields have the same names.
#[derive(Clone)]
pub(crate) struct KeyMove {
    pub from: String,
    pub to: String,
    /// Whether nothing is left under `from`.
    pub is_whole: bool,
}

/// In the options of a restore whose save version 0.1 wrote.
#[derive(Clone)]
pub(crate) struct FromFirstVersion;

/// In the options of an exact restore, the bits of the handles that stored scenes keep.
pub(crate) struct ParkedIds(pub Vec<u64>);

/// The scenes' marks in a save, on their way to the world.
pub(super) struct MarkRestore {
    pub scenes: Scenes,
    /// The stored scenes that no builder makes.
    pub unclaimed: Vec<Unmatched>,
    /// See [`LevelState::has_old_records`].
    pub has_old_records: bool,
}

impl MarkRestore {
    /// Takes the scenes and the baselines out of `save`, and finds the entities that were built.
    pub(super) fn take_from(save: &mut Incoming) -> Result<(Self, Members)> {
        save.settings.features.take::<BeforeSteps>();
        let scenes = values::take_own(&mut save.section, SCENES_KEY)?.unwrap_or_default();
        let is_marked = values::take_own::<()>(&mut save.section, OLD_RECORDS_KEY)?.is_some();
        let is_old = save.settings.features.get::<FromFirstVersion>().is_some();
        let has_old_records = (is_marked || is_old) && !save.stored.is_empty();
        // A copy of an entity is not the one that others wait for.
        let is_copy = save.is_fragment && save.settings.features.get::<Entering>().is_none();
        save.section.columns.retain(|column| {
            let key = &column.info.key;
            // The resource under that key is there only for version 0.1 to refuse.
            let is_unwanted_name =
                key == LASTING_KEY && (is_copy || column.info.role != Role::Component);
            !(key.starts_with(BASELINE_PREFIX) || is_unwanted_name)
        });
        if is_copy {
            // They may be another world's, and lead to strangers in this one.
            for outside in &mut save.section.outside {
                if outside.target.name().is_some_and(Scene::is_lasting_name) {
                    outside.target = Target::Unsaved;
                }
            }
        }
        let threads = save.settings.threads.when(save.section.rows as usize >= PARALLEL_ENTITIES);
        Ok((
            Self { scenes, unclaimed: super::content::unclaimed(save), has_old_records },
            Members::of(&save.section, threads)?,
        ))
    }
}

impl RestoreSteps for MarkRestore {
    fn prepare(&mut self, commit: &mut Commit<'_>) -> Result<()> {
        let Commit { game, save, removed, .. } = commit;
        if !save.replaces_game() {
            self.scenes.prepare_merge(&save.stored, game.world)?;
        }
        removed.extend(replaced_transients(game.world, save));
        Ok(())
    }

    /// A load begins afresh: it makes up for lost scenes, and takes the lasting names of the world's
    /// scenes from the entities that outlive those.
    fn before_swap(&mut self, commit: &mut Commit<'_>, _: &mut Loaded) {
        if commit.save.replaces_game() && Ledger::has_lost_scenes(commit.game.world) {
            commit.hold_ids();
            let Game { world, registry, .. } = &mut commit.game;
            Ledger::edit(world, registry, |ledger| ledger.has_lost_scenes = false);
        }
        if commit.save.replaces_game() && commit.save.section.scope != ScopeKind::All {
            let world = &mut *commit.game.world;
            let named: Vec<Entity> =
                world.query_mut::<Entity>().with::<&Lasting>().into_iter().collect();
            for entity in named {
                world.remove_one::<Lasting>(entity).expect("the query has just found it");
            }
        }
    }

    fn after_swap(&mut self, commit: &mut Commit<'_>, restored: &mut Restored) {
        restored.unmatched.append(&mut self.unclaimed);
        let Commit { game, save, .. } = commit;
        if !self.scenes.is_empty() || Ledger::entity(game.world).is_some() {
            LevelState::edit(game.world, &save.registry, |levels, _| {
                levels.forget_replaced(save);
                levels.scenes.extend(&self.scenes);
                levels.has_old_records |= self.has_old_records;
            });
        }
    }
}

/// Whether `entity` is a [`Transient`] part that goes with a scene or an instance which `save`
/// replaces, so that a builder may make it anew.
#[cfg(feature = "levels")]
pub(super) fn is_made_anew(world: &World, save: &Incoming, entity: Entity) -> bool {
    let Ok(part) = world.get::<&Part>(entity) else { return false };
    let is_replaced = match part.root() {
        Some(root) => save.scope.is_some() && save.replaces(world, root),
        None => save.replaces_game(),
    };
    is_replaced && world.satisfies::<&Transient>(entity)
}

/// The [`Transient`] entities that go with the instances and scenes that `save` replaces. They are
/// out of its scope, and builders make them anew.
pub(crate) fn replaced_transients(world: &World, save: &Incoming) -> Vec<Entity> {
    let mut replaced = Vec::new();
    if save.scope.is_none() || LevelState::read(world, |_| ()).is_none() {
        return replaced;
    }
    let mut transients = world.query::<(Entity, hecs::Or<&Part, &InScene>)>().with::<&Transient>();
    for (entity, marks) in transients.iter() {
        let (part, scene) = marks.split();
        let with_root = part.and_then(Part::root).is_some_and(|root| save.replaces(world, root));
        let has_scene = scene.is_some() || part.is_some_and(|part| part.scene().is_some());
        if with_root || has_scene && save.replaces_game() {
            replaced.push(entity);
        }
    }
    replaced
}
