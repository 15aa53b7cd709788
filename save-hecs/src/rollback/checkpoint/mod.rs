//! A ring of checkpoints in memory.
//!
//! A checkpoint is a [`Plan`] of how each archetype's components are held, an [`EntityLayout`] of
//! which entity is where, and the [`Contents`]. Neighbours share the first two while those stay the
//! same. Going back takes the cheapest of three ways:
//!
//! | since the checkpoint | going back |
//! |---|---|
//! | no entity came, went or changed archetype | writes the values over the live ones |
//! | only entities whose components are all held, and have no saved form, did; no id is new and no relation changed | moves those back first |
//! | otherwise | builds a new `World`, and moves over what has not changed or is not held |

mod carried;
mod changes;
mod compare;
mod connections;
mod plan;
mod rebuild;
mod single;
mod state;
mod strangers;
mod uncounted;

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use foldhash::HashSet;
use hecs::{Component, World};

use super::inexact::EvictUnsaved;
use super::record::require_whole_world;
use crate::capture::notes;
use crate::capture::options::SnapshotOptions;
use crate::ecs::facts;
use crate::extension::settings::{RestoreSettings, refuse_option};
use crate::registry::{Registry, TypeStatus};
use crate::report::{Restored, Warning, WarningKind};
use crate::restore::options::{OptionalContext, RestoreOptions};
use crate::structure::system::SystemRestore;
use crate::world::game::Game;
use crate::{Error, ErrorKind, Result, Threads};
use changes::Changes;
use plan::{ClonedTypes, Plan};
use single::Checkpoint;
use state::{Contents, EntityLayout, occupied, whole_archetype};

/// The last so many states of a world, for rewind, undo and rollback netcode.
///
/// Going back is exact: the same handles, the same handles for future spawns and, where
/// checkpoints hold all components, the same order in queries. Scenes, systems and waiting
/// references go back too. An entity that lived throughout keeps its unsaved components as they are.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// # #[derive(Saveable, serde::Serialize, serde::Deserialize, Clone, Copy)]
/// # #[saveable("health")]
/// # struct Health(u32);
///
/// let mut world = hecs::World::new();
/// let mut checkpoints = Checkpoints::new(60);
/// let hero = world.spawn((Health(7),));
/// checkpoints.save(0, &mut world)?;
///
/// world.despawn(hero).unwrap();
/// checkpoints.rollback(0, &mut world)?;
/// assert_eq!(world.get::<&Health>(hero).unwrap().0, 7);
/// # Ok::<(), save_hecs::Error>(())
/// ```
pub struct Checkpoints {
    capacity: usize,
    cloned: ClonedTypes,
    /// In the order of their ticks.
    ring: VecDeque<Checkpoint>,
    /// The position of the checkpoint that the world has gone on from, after a rollback.
    rolled_back_to: Option<usize>,
    /// Buffers to fill again.
    spare_contents: Vec<Contents>,
    spare_layouts: Vec<EntityLayout>,
}

impl Checkpoints {
    /// A ring that holds the last `capacity` checkpoints, and at least one.
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity: capacity.max(1),
            cloned: ClonedTypes::built_in(),
            ring: VecDeque::new(),
            rolled_back_to: None,
            spare_contents: Vec::new(),
            spare_layouts: Vec::new(),
        }
    }

    /// Holds the components of type `T` as clones, and forgets all checkpoints so far.
    ///
    /// An unsaved type, such as a sprite, is then rolled back too. A saved type that is not
    /// `Copy` is no longer encoded, which is faster and keeps its `#[serde(skip)]` fields.
    /// A clone must not share state that changes, as an `Arc<Mutex<_>>` does.
    #[must_use]
    pub fn cloning<T: Component + Clone>(self) -> Self {
        Self { cloned: self.cloned.with::<T>(), ..Self::new(self.capacity) }
    }

    /// Records `world` as it is at `tick`, after [flushing](World::flush) it. This replaces
    /// the checkpoints at and after `tick`, or else the oldest if the ring is full.
    ///
    /// # Errors
    ///
    /// As [`snapshot`](crate::SaveWorld::snapshot). The ring is then as it was.
    pub fn save(&mut self, tick: u64, world: &mut World) -> Result<()> {
        self.save_with(tick, world, SnapshotOptions::new())
    }

    /// [`Checkpoints::save`] with options. [`strict`](SnapshotOptions::strict) also accepts the types
    /// that are [cloned](Checkpoints::cloning). It always runs on the calling thread alone.
    ///
    /// # Errors
    ///
    /// As [`Checkpoints::save`], and [`Scope`](ErrorKind::Scope) if the options name one.
    pub fn save_with(
        &mut self,
        tick: u64,
        world: &mut World,
        options: SnapshotOptions<'_>,
    ) -> Result<()> {
        require_whole_world(options.scope.kind())?;
        facts::check()?;
        world.flush();
        let registry = Registry::or_global(options.registry.as_ref())?;
        let earlier = self.ring.partition_point(|checkpoint| checkpoint.tick < tick);
        let now = self.read_layout(world);
        let previous = earlier.checked_sub(1).map(|index| &self.ring[index]);
        let plan = previous.map(|previous| &previous.plan);
        let plan = plan.filter(|plan| plan.registry.is(&registry) && plan.fits(world)).cloned();
        let layout = match previous {
            Some(previous) if *previous.layout == now => {
                self.spare_layouts.push(now);
                previous.layout.clone()
            }
            _ => Arc::new(now),
        };
        let plan = plan.unwrap_or_else(|| Plan::new(world, &registry, &self.cloned).into());

        if options.strict {
            crate::ecs::type_names::learn(world);
            refuse_forgotten(world, &plan, &layout)?;
        }
        let mut contents = self.spare_contents.pop().unwrap_or_default();
        Error::catch_panic(|| contents.read(world, &plan, &layout, &options))?;
        while self.ring.len() > earlier {
            let later = self.ring.pop_back();
            self.recycle(later);
        }
        if self.ring.len() == self.capacity {
            let oldest = self.ring.pop_front();
            self.recycle(oldest);
        }
        self.ring.push_back(Checkpoint { tick, plan, layout, contents });
        self.rolled_back_to = None;
        Ok(())
    }

    /// Puts `world` back as it was at `tick`. Later checkpoints stay until the next
    /// [`Checkpoints::save`], so an undo can be redone.
    ///
    /// The result has the resources, and as [`Restored::spawned`] the entities that had gone
    /// and are back. They lack their unsaved components, unless a prefab or scene built those.
    ///
    /// # Errors
    ///
    /// [`NotFound`](ErrorKind::NotFound) if there is no checkpoint at `tick`, and
    /// [`HandleTaken`](ErrorKind::HandleTaken) if an unsaved entity has an id that is needed,
    /// now or for a future spawn. The world is then as it was.
    pub fn rollback(&mut self, tick: u64, world: &mut World) -> Result<Restored> {
        self.rollback_with(tick, world, RestoreOptions::new())
    }

    /// [`Checkpoints::rollback`] with options, such as a [context](RestoreOptions::context) or one that
    /// [evicts](RestoreOptions::evict_unsaved) the entities in its way. It is always exact, keeps
    /// unknown prefabs, and runs on the calling thread alone.
    ///
    /// # Errors
    ///
    /// As [`Checkpoints::rollback`], and [`Unsupported`](ErrorKind::Unsupported) for `scope`,
    /// `on_duplicate`, `salvage`, or a registry with other types than the checkpoint's.
    pub fn rollback_with(
        &mut self,
        tick: u64,
        world: &mut World,
        mut options: RestoreOptions<impl OptionalContext>,
    ) -> Result<Restored> {
        let position = self.position(tick)?;
        let (settings, context) = options.parts();
        let registry = registry_for_rollback(&settings, &self.ring[position].plan)?;
        let evict = settings.features.get::<EvictUnsaved>().is_some();
        world.flush();
        let mut game = Game { world, registry, context, threads: Threads::ONE };
        let checkpoint = &self.ring[position];
        let mut restored = Restored { resources: checkpoint.resources()?, ..Restored::default() };
        crate::state::check(&settings.state, &game.registry, &restored)?;
        if settings.map_handles {
            for (_, group, entities) in occupied(&checkpoint.plan, &checkpoint.layout) {
                if !group.is_hidden {
                    restored.handles.extend(entities.iter().map(|entity| (*entity, *entity)));
                }
            }
        }

        let now = self.read_layout(game.world);
        let outcome = self.put_back(position, &mut game, &now, evict, &mut restored);
        self.spare_layouts.push(now);
        let mut systems = outcome?;
        self.rolled_back_to = Some(position);
        facts::check()?;
        #[cfg(feature = "levels")]
        if let Err(error) =
            crate::levels::prefab::spawn::rebuild_unsaved(&mut game, &restored.spawned, &|id| {
                self.cloned.contains(id)
            })
        {
            let message = format!("entities are back without their unsaved components: {error}");
            restored.warnings.push(Warning::general(WarningKind::Prefab, message));
        }
        crate::extension::RestoreSteps::finish(&mut systems, &mut game);
        if let Some(context) = game.context {
            context.restored(game.world, &restored);
        }
        Ok(options.fill_state(restored))
    }

    /// The ticks that have a checkpoint, oldest first.
    pub fn ticks(&self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + '_ {
        self.ring.iter().map(|checkpoint| checkpoint.tick)
    }

    /// Forgets every checkpoint, as a game must when it loads a save or starts anew.
    pub fn clear(&mut self) {
        self.rolled_back_to = None;
        while let checkpoint @ Some(_) = self.ring.pop_back() {
            self.recycle(checkpoint);
        }
    }

    /// Takes the cheapest way from a world whose layout is `now` to the checkpoint at `position`.
    fn put_back(
        &mut self,
        position: usize,
        game: &mut Game<'_>,
        now: &EntityLayout,
        evict: bool,
        restored: &mut Restored,
    ) -> Result<SystemRestore> {
        let strangers = match self.rolled_back_to {
            Some(earlier) if earlier < position => {
                strangers::find(&self.ring[earlier], &self.ring[position], game.world)
            }
            _ => HashSet::default(),
        };
        let checkpoint = &mut self.ring[position];
        let plan = checkpoint.plan.clone();
        if !strangers.is_empty() || !plan.fits(game.world) {
            let live = Plan::new(game.world, &plan.registry, &self.cloned);
            let changes = Changes::since(checkpoint, game.world, (&live, now), strangers, evict)?;
            return rebuild::rebuild(checkpoint, game, (&live, now), changes, restored);
        }
        if now.has_same_ids(&checkpoint.layout) && *now == *checkpoint.layout {
            return checkpoint.overwrite(game, None, restored);
        }
        let changes = Changes::since(checkpoint, game.world, (&plan, now), strangers, evict)?;
        if checkpoint.can_stay_in_place(game.world, now, &changes) {
            checkpoint.overwrite(game, Some((now, changes)), restored)
        } else {
            rebuild::rebuild(checkpoint, game, (&plan, now), changes, restored)
        }
    }

    fn position(&self, tick: u64) -> Result<usize> {
        self.ring.binary_search_by_key(&tick, |checkpoint| checkpoint.tick).map_err(|_| {
            let held = match self.ticks().next().zip(self.ticks().next_back()) {
                Some((first, last)) => format!("the oldest is at {first} and the newest at {last}"),
                None => "none has been saved".to_owned(),
            };
            Error::new(ErrorKind::NotFound, format_args!("no checkpoint at tick {tick}; {held}"))
        })
    }

    fn read_layout(&mut self, world: &World) -> EntityLayout {
        let mut layout = self.spare_layouts.pop().unwrap_or_default();
        layout.read(world);
        layout
    }

    fn recycle(&mut self, checkpoint: Option<Checkpoint>) {
        let Some(Checkpoint { layout, contents, .. }) = checkpoint else { return };
        self.spare_contents.push(contents);
        self.spare_layouts.extend(Arc::into_inner(layout));
    }
}

/// Fails for a component on a saved entity that is neither held nor declared unsaved.
fn refuse_forgotten(world: &World, plan: &Plan, layout: &EntityLayout) -> Result<()> {
    let mut forgotten = Vec::new();
    for (index, group, entities) in occupied(plan, layout) {
        if group.is_transient || group.is_complete() {
            continue;
        }
        for &id in &group.types {
            let is_held = group.held_types.iter().any(|held| held.info.id() == id);
            if !is_held && plan.registry.status(id) == TypeStatus::Forgotten {
                forgotten.push((id, whole_archetype(index, entities)[0]));
            }
        }
    }
    let everything = crate::Scope::default();
    let mut passed_over =
        notes::passed_over(world, &plan.registry, &everything, &layout.entity_index);
    passed_over.retain(|(_, span)| !plan.groups[span.archetype as usize].in_scope);
    forgotten.append(&mut passed_over);
    notes::forgotten(world, &plan.registry, &layout.entity_index, forgotten, true).map(drop)
}

/// The registry of a rollback to a checkpoint with `plan`, unless `settings` cannot be honoured.
fn registry_for_rollback(settings: &RestoreSettings, plan: &Plan) -> Result<Registry> {
    if settings.scope.is_some() {
        return Err(refuse_option("scope", "a rollback puts the whole world back"));
    }
    if settings.on_duplicate.is_some() {
        return Err(refuse_option("on_duplicate", "a rollback goes by handles and not by names"));
    }
    if settings.salvage {
        return Err(refuse_option("salvage", "a rollback is exact, so it can leave nothing out"));
    }
    let Some(given) = &settings.registry else { return Ok(plan.registry.clone()) };
    let [given_types, saved_types] = [given, &plan.registry]
        .map(|it| it.entries().iter().map(|entry| (entry.key, entry.component_id())));
    if given.is(&plan.registry) || given_types.eq(saved_types) {
        Ok(given.clone())
    } else {
        Err(refuse_option("registry", "the checkpoint was saved with other types"))
    }
}

impl fmt::Debug for Checkpoints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoints")
            .field("capacity", &self.capacity)
            .field("ticks", &self.ticks().collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}
