//! Game systems that keep state of their own.

use hecs::World;
use save_core::codec::Values;
use save_core::snapshot::{Role, ScopeKind};

use crate::context::{self, Context};
use crate::extension::capture::Capture;
use crate::extension::commit::{Commit, Loaded};
use crate::extension::incoming::Incoming;
use crate::extension::{self, Extension, Order, RestoreSteps};
use crate::registry::Registry;
use crate::registry::registration::{Registration, TypeFeature};
use crate::report::Restored;
use crate::world::game::Game;
use crate::{Error, ErrorKind, Result};

/// The saved state of a game system: an economy, an AI planner, an RNG.
///
/// It is a named section of every snapshot that is not of a query or a list. A restore gives
/// each system its state, those it depends on first, before the world changes. If one fails,
/// all get back the state they had.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// use save_hecs::{Context, SavedSystem};
/// use serde::{Deserialize, Serialize};
///
/// struct Game { rng: u64 }
/// impl Context for Game {}
///
/// #[derive(Saveable, Serialize, Deserialize)]
/// #[saveable("dice", system)]
/// struct Dice { state: u64 }
///
/// impl SavedSystem for Dice {
///     type Context = Game;
///
///     fn save(game: &Game) -> Self {
///         Self { state: game.rng }
///     }
///
///     fn restore(saved: Option<Self>, game: &mut Game) -> save_hecs::Result<()> {
///         game.rng = saved.map_or(1, |dice| dice.state);
///         Ok(())
///     }
/// }
///
/// let (mut world, mut game) = (hecs::World::new(), Game { rng: 7 });
/// let snapshot = world.snapshot_with(SnapshotOptions::new().context(&game))?;
/// game.rng = 8;
/// world.restore_with(&snapshot, RestoreOptions::new().context(&mut game))?;
/// assert_eq!(game.rng, 7);
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[diagnostic::on_unimplemented(note = "`system` needs `impl save_hecs::SavedSystem for {Self}`")]
pub trait SavedSystem: Send + Sync + Sized + 'static {
    /// The type that the game passes as the context of a snapshot or restore.
    type Context: Context;

    /// The keys of the systems that must be restored before this one.
    const AFTER: &'static [&'static str] = &[];

    /// The system's state.
    fn save(context: &Self::Context) -> Self;

    /// Sets the system's state. `saved` is `None` for a save from before the system existed.
    /// Its references are final, but their entities are not yet in the world.
    ///
    /// # Errors
    ///
    /// Any error stops the restore. It must not fail for what [`SavedSystem::save`] has just given.
    fn restore(saved: Option<Self>, context: &mut Self::Context) -> Result<()>;

    /// Runs once the world and all systems are back, in the same order.
    fn restored(world: &mut World, context: &mut Self::Context) {
        let _ = (world, context);
    }
}

/// The functions of a [`SavedSystem`], without its type.
pub(crate) struct SystemFns {
    after: &'static [&'static str],
    /// A `Vec` of the one state.
    save: fn(Option<&dyn Context>) -> Result<Values>,
    /// Restores from the `Vec` of its type among those given, and empties it.
    restore: fn(&mut [Values], Option<&mut dyn Context>) -> Result<()>,
    restored: fn(&mut World, Option<&mut dyn Context>),
}

impl Registration {
    #[doc(hidden)]
    #[must_use]
    pub const fn system<S: SavedSystem>(self) -> Self {
        let system: &SystemFns = &const {
            SystemFns {
                after: S::AFTER,
                save: save::<S>,
                restore: restore::<S>,
                restored: restored::<S>,
            }
        };
        Self { feature: Some(system), ..self }
    }
}

fn save<S: SavedSystem>(context: Option<&dyn Context>) -> Result<Values> {
    Ok(Box::new(vec![S::save(context::downcast(context)?)]))
}

fn restore<S: SavedSystem>(states: &mut [Values], context: Option<&mut dyn Context>) -> Result<()> {
    let saved = states.iter_mut().find_map(|state| state.downcast_mut::<Vec<S>>()?.pop());
    S::restore(saved, context::downcast_mut(context)?)
}

fn restored<S: SavedSystem>(world: &mut World, context: Option<&mut dyn Context>) {
    let context = context::downcast_mut(context).expect("`restore` has had the same context");
    S::restored(world, context);
}

impl TypeFeature for SystemFns {
    fn install(&self, registry: &mut Registry) {
        extension::install(registry, &Systems);
    }
}

/// Systems belong to the whole game, so a query, a list or a merge leaves them out.
struct Systems;

impl Extension for Systems {
    fn order(&self) -> Order {
        Order::Systems
    }

    fn capture(&self, capture: &mut Capture<'_>) -> Result<()> {
        if capture.scope != ScopeKind::Custom {
            for system in in_order(capture.registry)? {
                let state = system.save(capture.context)?;
                capture.add_single(system.position, Role::System, &*state)?;
            }
        }
        Ok(())
    }

    fn stage(&self, save: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        Ok(if save.replaces_game() { Some(Box::new(SystemRestore::default())) } else { None })
    }
}

/// One registered system.
#[derive(Clone, Copy)]
struct System {
    /// In the registry.
    position: usize,
    key: &'static str,
    fns: &'static SystemFns,
}

impl System {
    fn with_key(registry: &Registry, key: &str) -> Option<Self> {
        let (position, entry) = registry.by_key(key)?;
        Some(Self { position, key: entry.key, fns: entry.feature()? })
    }

    fn save(self, context: Option<&dyn Context>) -> Result<Values> {
        Error::catch_panic(|| (self.fns.save)(context))
            .map_err(|error| error.in_component(self.key))
    }

    fn restore(self, states: &mut [Values], game: &mut Game<'_>) -> Result<()> {
        Error::catch_panic(|| (self.fns.restore)(states, game.context.as_deref_mut()))
            .map_err(|error| error.in_component(self.key))
    }
}

/// The systems, each after those it depends on, and otherwise in the registry's order.
fn in_order(registry: &Registry) -> Result<Vec<System>> {
    let mut order = Vec::new();
    for (position, entry, fns) in registry.entries_with() {
        visit(registry, System { position, key: entry.key, fns }, &mut Vec::new(), &mut order)?;
    }
    Ok(order)
}

/// Adds `system` to `order`, after what it depends on. `waiting` are those that depend on it.
fn visit(
    registry: &Registry,
    system: System,
    waiting: &mut Vec<&str>,
    order: &mut Vec<System>,
) -> Result<()> {
    let key = system.key;
    if let Some(start) = waiting.iter().position(|other| *other == key) {
        let cycle = waiting[start..].join(" -> ");
        let message = format!("the systems depend on each other in a cycle: {cycle} -> {key}");
        return Err(Error::new(ErrorKind::Registry, message).in_component(key));
    }
    if order.iter().any(|other| other.key == key) {
        return Ok(());
    }
    waiting.push(key);
    for needed in system.fns.after {
        let Some(needed) = System::with_key(registry, needed) else {
            let message = format!("it depends on the system {needed:?}, which is not registered");
            return Err(Error::new(ErrorKind::Registry, message).in_component(key));
        };
        visit(registry, needed, waiting, order)?;
    }
    waiting.pop();
    order.push(system);
    Ok(())
}

/// Systems that have their new state, and wait for the world.
#[derive(Default)]
pub(crate) struct SystemRestore(Vec<System>);

impl SystemRestore {
    /// Gives every system its state from `restored`, or after an error the state it had.
    pub(crate) fn start(game: &mut Game<'_>, restored: &mut Restored) -> Result<Self> {
        let systems = in_order(&game.registry)?;
        let mut before = Vec::new();
        for system in &systems {
            before.push(system.save(game.context())?);
        }
        for (done, system) in systems.iter().enumerate() {
            let Err(error) = system.restore(&mut restored.resources, game) else { continue };
            let mut errors = vec![error];
            // The one that failed may have changed half of its state.
            for system in &systems[..=done] {
                if let Err(error) = system.restore(&mut before, game) {
                    errors.push(error.prefixed("it refused its own state"));
                }
            }
            return Error::all_of(errors).map(|()| Self::default());
        }
        Ok(Self(systems))
    }
}

impl RestoreSteps for SystemRestore {
    fn begin(&mut self, commit: &mut Commit<'_>, loaded: &mut Loaded) -> Result<()> {
        *self = Self::start(&mut commit.game, &mut loaded.restored)?;
        Ok(())
    }

    fn finish(&mut self, game: &mut Game<'_>) {
        for system in &self.0 {
            (system.fns.restored)(game.world, game.context.as_deref_mut());
        }
    }
}
