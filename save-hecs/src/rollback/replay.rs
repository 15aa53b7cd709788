//! Command logs, which a save carries and a replay verifies.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::inexact::{LOG_KEY, RECORD_KEY};
use crate::{Error, ErrorKind, Result, Snapshot, Threads, values};

/// The commands of each tick since some state of a game, with a hash every so many ticks.
///
/// Tick `n` is the step that leads from the state at `n - 1` to the state at `n`. Commands can
/// hold entities: they keep their handles, as an exact restore does.
///
/// ```standalone_crate
/// use hecs::World;
/// use save_hecs::prelude::*;
/// use save_hecs::rollback::{CommandLog, Replayed};
/// # #[derive(Saveable, serde::Serialize, serde::Deserialize)]
/// # #[saveable("score")]
/// # struct Score(u32);
///
/// fn step(world: &mut World, _tick: u64, points: &[u32]) {
///     world.extend(points.iter().map(|points| (Score(*points),)));
/// }
///
/// let mut world = World::new();
/// let mut start = world.snapshot_with(SnapshotOptions::new().exact())?;
/// let mut log = CommandLog::new(0, world.state_hash()?, 1);
/// for tick in 1..=3 {
///     step(&mut world, tick, &[7]);
///     log.record([7], || world.state_hash())?;
/// }
/// log.attach(&mut start)?;
///
/// let save = Snapshot::from_bytes(&start.to_bytes()?)?;
/// let mut world = World::new();
/// world.restore_with(&save, RestoreOptions::new().exact())?;
/// let replayed = CommandLog::of(&save)?.replay(&mut world, step, World::state_hash)?;
/// assert_eq!(replayed, Replayed::Verified { through: 3 });
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandLog<C> {
    first_tick: u64,
    first_hash: u64,
    hash_every: u32,
    steps: Vec<Tick<C>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Tick<C> {
    commands: Vec<C>,
    hash: Option<u64>,
}

/// What a replay found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use = "the replay may have diverged"]
pub enum Replayed {
    /// Every tick has run, and every hash was the recorded one.
    Verified {
        /// The last tick that has a hash.
        through: u64,
    },
    /// The replay has stopped at the first hash that is not the recorded one.
    Diverged {
        /// The tick of that hash.
        tick: u64,
        /// The last tick whose hash was right; `None` if the game began in another state.
        /// The cause lies after it.
        last_match: Option<u64>,
    },
}

impl fmt::Display for Replayed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Verified { through } => write!(f, "verified through tick {through}"),
            Self::Diverged { tick, last_match: None } => {
                write!(f, "the state at tick {tick} is not the one that the log starts from")
            }
            Self::Diverged { tick, last_match: Some(last) } => {
                write!(f, "diverged at tick {tick}, after a match at tick {last}")
            }
        }
    }
}

impl<C> CommandLog<C> {
    /// A log that starts from the state at `tick`, whose hash is `hash`.
    ///
    /// It keeps a hash `hash_every` so many ticks, or with 0 only those of
    /// [`CommandLog::set_hash`]. With 1 a replay names the very tick that went wrong.
    pub fn new(tick: u64, hash: u64, hash_every: u32) -> Self {
        Self { first_tick: tick, first_hash: hash, hash_every, steps: Vec::new() }
    }

    /// The tick that it starts from.
    pub fn first_tick(&self) -> u64 {
        self.first_tick
    }

    /// The tick that it leads to.
    pub fn last_tick(&self) -> u64 {
        self.first_tick.saturating_add(self.steps.len() as u64)
    }

    /// Adds the tick that has just run with `commands`, and calls `hash` if one is due.
    ///
    /// # Errors
    ///
    /// What `hash` returns. The tick is then recorded without a hash.
    pub fn record(
        &mut self,
        commands: impl IntoIterator<Item = C>,
        hash: impl FnOnce() -> Result<u64>,
    ) -> Result<()> {
        self.steps.push(Tick { commands: commands.into_iter().collect(), hash: None });
        if self.steps.len().is_multiple_of(self.hash_every as usize) {
            self.set_hash(hash()?);
        }
        Ok(())
    }

    /// Gives the last tick a hash though none is due, so that a replay checks the very end.
    pub fn set_hash(&mut self, hash: u64) {
        match self.steps.last_mut() {
            Some(step) => step.hash = Some(hash),
            None => self.first_hash = hash,
        }
    }

    /// Forgets the ticks after `tick`, as a game must when it rolls back to that.
    pub fn truncate(&mut self, tick: u64) {
        self.steps.truncate(tick.saturating_sub(self.first_tick).try_into().unwrap_or(usize::MAX));
    }

    /// Each tick with its commands, for a game that plays them back at its own pace.
    pub fn ticks(&self) -> impl Iterator<Item = (u64, &[C])> {
        let ticks = (self.first_tick..=u64::MAX).skip(1);
        ticks.zip(&self.steps).map(|(tick, step)| (tick, &*step.commands))
    }

    /// Runs `step` on `game` for each tick, and compares `hash` wherever one was recorded.
    /// `game` must be in the state that the log starts from.
    ///
    /// # Errors
    ///
    /// What `hash` returns.
    pub fn replay<G>(
        &self,
        game: &mut G,
        mut step: impl FnMut(&mut G, u64, &[C]),
        mut hash: impl FnMut(&G) -> Result<u64>,
    ) -> Result<Replayed> {
        let mut through = self.first_tick;
        if hash(game)? != self.first_hash {
            return Ok(Replayed::Diverged { tick: through, last_match: None });
        }
        for ((tick, commands), recorded) in self.ticks().zip(&self.steps) {
            step(game, tick, commands);
            let Some(recorded) = recorded.hash else { continue };
            if hash(game)? != recorded {
                return Ok(Replayed::Diverged { tick, last_match: Some(through) });
            }
            through = tick;
        }
        Ok(Replayed::Verified { through })
    }
}

impl<C: Serialize + DeserializeOwned + Send + Sync + 'static> CommandLog<C> {
    /// Puts the log in `snapshot`, in place of any other. A restore passes over it.
    ///
    /// # Errors
    ///
    /// [`Scope`](ErrorKind::Scope) if the snapshot is not [exact](crate::SnapshotOptions::exact),
    /// and those of [`Snapshot::to_bytes`].
    pub fn attach(&self, snapshot: &mut Snapshot) -> Result<()> {
        let mut body = snapshot.body(Threads::All)?.clone();
        if !body.world.columns.iter().any(|column| column.info.key == RECORD_KEY) {
            let message = "a replay needs an exact snapshot; take it with `SnapshotOptions::exact`";
            return Err(Error::new(ErrorKind::Scope, message));
        }
        let encoded = values::encode_one(self).map_err(|error| error.in_component(LOG_KEY))?;
        values::try_loading(&values::type_of::<Self>(), &encoded)
            .map_err(|error| error.in_component(LOG_KEY))?;
        values::put_own(&mut body.world, LOG_KEY, encoded)?;
        *snapshot = Snapshot::from_body(snapshot.meta().clone(), body);
        Ok(())
    }

    /// The log that `snapshot` carries.
    ///
    /// # Errors
    ///
    /// [`NotFound`](ErrorKind::NotFound) if it has none, and
    /// [`Mismatch`](ErrorKind::Mismatch) if its commands are not `C`s.
    pub fn of(snapshot: &Snapshot) -> Result<Self> {
        values::get_own(&snapshot.body(Threads::All)?.world, LOG_KEY)?
            .ok_or_else(|| Error::new(ErrorKind::NotFound, "the save carries no command log"))
    }
}
