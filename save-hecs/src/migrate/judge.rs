//! Answers the slots' questions about which saves this game can load.

use save_core::file::{Content, Meta};
use save_core::store::{Judge, ProgramJudge};

use crate::registry::Registry;
use crate::{Error, ErrorKind, Result, Snapshot, Threads, restore};

/// Goes by a registry of the game's own, or with `None` by the program-wide one.
pub(super) struct RegistryJudge(pub Option<Registry>);

impl RegistryJudge {
    /// A program without types of its own, or with a fault in them, cannot judge a save. Its
    /// first snapshot or restore reports that.
    fn registry(&self) -> Option<Registry> {
        self.0.clone().or_else(|| Registry::or_global(None).ok())
    }
}

impl Judge for RegistryJudge {
    fn can_load(&self, meta: &Meta) -> Result<()> {
        self.registry().map_or(Ok(()), |registry| registry.can_load(meta).map(drop))
    }

    fn missing_content(&self, meta: &Meta) -> Vec<Content> {
        self.registry().map(|registry| registry.missing_content(meta)).unwrap_or_default()
    }

    fn can_import(&self, snapshot: &Snapshot, threads: Threads) -> Result<()> {
        let Some(registry) = self.registry() else { return Ok(()) };
        // The trial runs the steps, which may rename every key of an old save.
        let loads_own_type = restore::trial(snapshot, &registry, threads)?;
        let keys = &snapshot.meta().component_versions;
        if loads_own_type
            || keys.is_empty()
            || keys.iter().any(|it| registry.by_key(&it.0).is_some())
        {
            return Ok(());
        }
        let message = format!(
            "it is another game's save: this one knows none of its keys, such as {:?}",
            keys[0].0
        );
        Err(Error::new(ErrorKind::Foreign, message))
    }
}

#[allow(unsafe_code, reason = "the macro exports a symbol on wasm")]
const _: () = {
    static PROGRAM: RegistryJudge = RegistryJudge(None);
    crate::__submit! { "loadable", ProgramJudge(&PROGRAM) }
};
