//! Game systems that keep state of their own.

use std::any::{Any, type_name};

use hecs::World;
use save_core::codec::Values;

use super::Structure;
use crate::registry::Registry;
use crate::registry::access::needs_context;
use crate::registry::registration::Registration;
use crate::report::Restored;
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
    type Context: Any;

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

pub(crate) struct SystemFns {
    after: &'static [&'static str],
    /// A `Vec` of the one state.
    save: fn(Option<&dyn Any>) -> Result<Values>,
    /// Restores from the `Vec` of its type among those given, and empties it.
    restore: fn(&mut [Values], &mut dyn Any) -> Result<()>,
    restored: fn(&mut World, &mut dyn Any),
}

impl Registration {
    #[doc(hidden)]
    #[must_use]
    pub const fn system<S: SavedSystem>(self) -> Self {
        let system = &const {
            SystemFns {
                after: S::AFTER,
                save: |context| match context.and_then(<dyn Any>::downcast_ref) {
                    Some(context) => Ok(Box::new(vec![S::save(context)])),
                    None => Err(needs_context(type_name::<S::Context>())),
                },
                restore: |states, context| {
                    let saved =
                        states.iter_mut().find_map(|state| state.downcast_mut::<Vec<S>>()?.pop());
                    context.downcast_mut().map_or(Ok(()), |context| S::restore(saved, context))
                },
                restored: |world, context| {
                    context
                        .downcast_mut()
                        .into_iter()
                        .for_each(|context| S::restored(world, context))
                },
            }
        };
        Self { structure: Structure::System(system), ..self }
    }
}

/// A system's position in the registry, its key, and its functions.
type System = (usize, &'static str, &'static SystemFns);

/// The systems, each after those it depends on, and otherwise in the registry's order.
fn in_order(registry: &Registry) -> Result<Vec<System>> {
    let mut order = Vec::new();
    for position in 0..registry.entries().len() {
        if let Some(system) = system_at(registry, position) {
            visit(registry, system, &mut Vec::new(), &mut order)?;
        }
    }
    Ok(order)
}

fn system_at(registry: &Registry, position: usize) -> Option<System> {
    let entry = &registry.entries()[position];
    if let Structure::System(system) = entry.structure {
        Some((position, entry.key, system))
    } else {
        None
    }
}

fn visit(
    registry: &Registry,
    system: System,
    waiting: &mut Vec<&str>,
    order: &mut Vec<System>,
) -> Result<()> {
    let (_, key, SystemFns { after, .. }) = system;
    let refuse = |message: String| Error::new(ErrorKind::Registry, message).in_component(key);
    if let Some(start) = waiting.iter().position(|other| *other == key) {
        return Err(refuse(format!(
            "the systems depend on each other in a cycle: {} -> {key}",
            waiting[start..].join(" -> ")
        )));
    }
    if order.iter().all(|(_, other, _)| *other != key) {
        waiting.push(key);
        for needed in *after {
            let found =
                registry.by_key(needed).and_then(|(position, _)| system_at(registry, position));
            let missing =
                || refuse(format!("it depends on the system {needed:?}, which is not registered"));
            visit(registry, found.ok_or_else(missing)?, waiting, order)?;
        }
        waiting.pop();
        order.push(system);
    }
    Ok(())
}

/// The state of each system, with its position in the registry.
pub(crate) fn save_systems(
    registry: &Registry,
    context: Option<&dyn Any>,
) -> Result<Vec<(usize, Values)>> {
    let save = |(position, key, system): System| match Error::catch_panic(|| (system.save)(context))
    {
        Ok(state) => Ok((position, state)),
        Err(error) => Err(error.in_component(key)),
    };
    in_order(registry)?.into_iter().map(save).collect()
}

/// Systems that have their new state, and wait for the world.
#[derive(Default)]
pub(crate) struct Restoring(Vec<System>);

impl Restoring {
    /// Gives every system its state from `restored`, or after an error the state it had.
    pub(crate) fn begin(
        registry: &Registry,
        restored: &mut Restored,
        context: Option<&mut dyn Any>,
    ) -> Result<Self> {
        let mut before: Vec<Values> = save_systems(registry, context.as_deref())?
            .into_iter()
            .map(|(_, state)| state)
            .collect();
        let (systems, Some(context)) = (in_order(registry)?, context) else {
            return Ok(Self::default());
        };
        for (done, (_, key, system)) in systems.iter().enumerate() {
            if let Err(error) =
                Error::catch_panic(|| (system.restore)(&mut restored.resources, context))
            {
                for (_, key, system) in &systems[..=done] {
                    if let Err(error) =
                        Error::catch_panic(|| (system.restore)(&mut before, context))
                    {
                        log::error!(
                            "{}",
                            error.prefixed("it refused its own state").in_component(key)
                        );
                    }
                }
                return Err(error.in_component(key));
            }
        }
        Ok(Self(systems))
    }

    pub(crate) fn finish(self, world: &mut World, context: &mut dyn Any) {
        self.0.into_iter().for_each(|(_, _, system)| (system.restored)(world, context));
    }
}
