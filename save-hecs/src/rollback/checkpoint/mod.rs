//! A ring of checkpoints in memory.
//!
//! | since the checkpoint | going back |
//! |---|---|
//! | no entity came, went or changed archetype | writes the values over the live ones |
//! | only entities of copied components did, no id is new and no relation changed | moves those back first |
//! | otherwise | builds a new `World`, and moves over what checkpoints do not hold |

pub(crate) mod back;
pub(crate) mod changes;
pub(crate) mod connections;
pub(crate) mod plan;
pub(crate) mod rows;
pub(crate) mod state;

use std::collections::VecDeque;
use std::fmt;
use std::sync::Arc;

use hecs::{Component, World};
use save_core::codec::Report;

use crate::capture::options::SnapshotOptions;
use crate::ecs::facts;
use crate::ecs::handles::HANDLES;
use crate::levels::prefab::spawn;
use crate::registry::Registry;
use crate::report::{Restored, Warning, WarningKind};
use crate::restore::options::{MaybeContext, RestoreOptions};
use crate::{Error, ErrorKind, Result};
use changes::Changes;
use plan::{Cloned, Plan};
use state::{Checkpoint, Contents, EntityLayout, Given};

/// The last so many states of a world, for rewind, undo and rollback netcode.
///
/// Removals back is exact: the same handles, the same handles for future spawns and, where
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
    cloned: Cloned,
    /// In the order of their ticks.
    ring: VecDeque<Checkpoint>,
    /// Buffers to fill again.
    spare_contents: Vec<Contents>,
    spare_layouts: Vec<EntityLayout>,
}

impl Checkpoints {
    /// A ring that holds the last `capacity` checkpoints, and at least one.
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity: capacity.max(1),
            cloned: Cloned::built_in(),
            ring: VecDeque::new(),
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

    /// [`Checkpoints::save`] with resources, a context or a registry.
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
        super::require_whole_world(options.scope.kind())?;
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

    /// [`Checkpoints::rollback`] with a [context](RestoreOptions::context), or one that
    /// [evicts](RestoreOptions::evict_unsaved) the entities in its way.
    ///
    /// # Errors
    ///
    /// As [`Checkpoints::rollback`].
    pub fn rollback_with(
        &mut self,
        tick: u64,
        world: &mut World,
        mut options: RestoreOptions<impl MaybeContext>,
    ) -> Result<Restored> {
        let position = self.position(tick)?;
        let (evict, mut game) = (options.settings.evict_unsaved, options.context.get());
        world.flush();
        let Checkpoint { plan, layout, contents, .. } = &self.ring[position];
        let (plan, mut restored) = (plan.clone(), Restored::default());
        for Given { entry, columns } in &contents.given {
            let entry = &plan.registry.entries()[*entry];
            let value = entry.value.decode(&HANDLES, columns, &Some, &mut Report::default());
            restored.resources.push(value.map_err(|error| error.in_component(entry.key))?);
        }

        let same_archetypes = plan.fits(world);
        let layout = layout.clone();
        let now = self.read_layout(world);
        let systems = if same_archetypes && now == *layout && now.has_same_ids(&layout) {
            self.spare_layouts.push(now);
            self.ring[position].overwrite(world, None, &mut restored, game.as_deref_mut())?
        } else {
            let other = (!same_archetypes).then(|| Plan::new(world, &plan.registry, &self.cloned));
            let live = (other.as_ref().unwrap_or(&plan), &now);
            let (checkpoint, game) = (&mut self.ring[position], game.as_deref_mut());
            let systems = Changes::since(checkpoint, world, live, evict).and_then(|changes| {
                match same_archetypes && checkpoint.can_reseat(world, &now, &changes) {
                    true => checkpoint.overwrite(world, Some((&now, changes)), &mut restored, game),
                    false => checkpoint.rebuild(world, live, changes, &mut restored, game),
                }
            });
            self.spare_layouts.push(now);
            systems?
        };
        facts::check()?;
        let furnished =
            spawn::rebuild_unsaved(world, &restored.spawned, &plan.registry, game.as_deref_mut());
        restored.warnings.extend(furnished.err().map(|error| Warning {
            kind: WarningKind::Prefab,
            entity: None,
            component: None,
            message: format!("entities are back without their unsaved components: {error}"),
        }));
        if let Some(game) = game {
            systems.finish(world, game);
            game.restored(world, &restored);
        }
        Ok(restored)
    }

    /// The ticks that have a checkpoint, oldest first.
    pub fn ticks(&self) -> impl DoubleEndedIterator<Item = u64> + ExactSizeIterator + '_ {
        self.ring.iter().map(|checkpoint| checkpoint.tick)
    }

    /// Forgets every checkpoint, as a game must when it loads a save or starts anew.
    pub fn clear(&mut self) {
        while let checkpoint @ Some(_) = self.ring.pop_back() {
            self.recycle(checkpoint);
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

impl fmt::Debug for Checkpoints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Checkpoints")
            .field("capacity", &self.capacity)
            .field("ticks", &self.ticks().collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}
