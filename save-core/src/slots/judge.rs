//! How the slots, which know no ECS, ask the game what it can load.

use std::sync::Arc;

use crate::file::{Content, Meta};
use crate::parallel::Threads;
use crate::{Result, Snapshot};

/// Says which saves the game can load. `Registry::loadable` gives one, and so does any
/// `Fn(&Meta) -> Result<()>`.
pub trait Judge: Send + Sync {
    /// Judges a save from its metadata. It is asked for each save that is listed or loaded.
    ///
    /// # Errors
    ///
    /// Why the game cannot load the save.
    fn can_load(&self, meta: &Meta) -> Result<()>;

    /// Judges whether a restore with the usual options will take the save. It is asked for each save
    /// that is listed, and stops no load: a restore can be told to salvage.
    ///
    /// # Errors
    ///
    /// Why such a restore will refuse it.
    fn can_restore(&self, _meta: &Meta) -> Result<()> {
        Ok(())
    }

    /// Those of [`Meta::needs`] that the game lacks. It is asked for each save that is listed, and
    /// stops no load: the restore decides, since it can be told to do without them.
    fn missing_content(&self, _meta: &Meta) -> Vec<Content> {
        Vec::new()
    }

    /// Whether steps of the whole save will run when it is restored. Those may read any stored scene.
    fn has_steps_for(&self, meta: &Meta) -> bool {
        AskProgram.has_steps_for(meta)
    }

    /// Judges a whole save that comes from outside, before an import stores it. `threads` is that
    /// of the slots' options for reading.
    ///
    /// # Errors
    ///
    /// Why the game cannot load the save, or that it is another game's.
    #[allow(unused_variables, reason = "the name is for those who implement it")]
    fn can_import(&self, snapshot: &Snapshot, threads: Threads) -> Result<()> {
        self.can_load(snapshot.meta())
    }
}

impl<F: Fn(&Meta) -> Result<()> + Send + Sync> Judge for F {
    fn can_load(&self, meta: &Meta) -> Result<()> {
        self(meta)
    }
}

/// The [`Judge`] of a set of slots.
pub type Loadable = Arc<dyn Judge>;

/// The judge of the program-wide registry. `save-hecs` submits it through
/// `inventory`, since `Slots::new` has no other way to name a type of that crate.
pub struct ProgramJudge(pub &'static dyn Judge);

inventory::collect!(ProgramJudge);

/// The default: asks the [`ProgramJudge`], and without one accepts everything.
pub(super) struct AskProgram;

impl AskProgram {
    fn judge() -> Option<&'static dyn Judge> {
        inventory::iter::<ProgramJudge>().next().map(|submitted| submitted.0)
    }
}

impl Judge for AskProgram {
    fn can_load(&self, meta: &Meta) -> Result<()> {
        Self::judge().map_or(Ok(()), |judge| judge.can_load(meta))
    }

    fn can_restore(&self, meta: &Meta) -> Result<()> {
        Self::judge().map_or(Ok(()), |judge| judge.can_restore(meta))
    }

    fn missing_content(&self, meta: &Meta) -> Vec<Content> {
        Self::judge().map(|judge| judge.missing_content(meta)).unwrap_or_default()
    }

    fn has_steps_for(&self, meta: &Meta) -> bool {
        Self::judge().is_some_and(|judge| judge.has_steps_for(meta))
    }

    fn can_import(&self, snapshot: &Snapshot, threads: Threads) -> Result<()> {
        Self::judge().map_or(Ok(()), |judge| judge.can_import(snapshot, threads))
    }
}
