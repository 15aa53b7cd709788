//! Answers the slots' questions about which saves this game can load.

use save_core::file::{Content, Meta};
use save_core::store::{Judge, ProgramJudge};

use super::chain;
use crate::registry::Registry;
use crate::restore::misfits;
use crate::{Error, ErrorKind, Result, Snapshot, Threads, restore};

/// Goes by a registry of the game's own, or with `None` by the program-wide one.
pub(super) struct RegistryJudge(pub Option<Registry>);

impl RegistryJudge {
    /// `None` for a program without types of its own, such as a tool, which cannot judge a save.
    /// A fault in the program's types is not the save's: its first snapshot or restore returns that.
    fn registry(&self) -> Option<Registry> {
        self.0.clone().or_else(|| Registry::or_global(None).ok())
    }
}

impl Judge for RegistryJudge {
    fn can_load(&self, meta: &Meta) -> Result<()> {
        self.registry().map_or(Ok(()), |registry| registry.can_load(meta).map(drop))
    }

    fn can_restore(&self, meta: &Meta) -> Result<()> {
        let Some(registry) = self.registry().filter(Registry::refuses_unknown_keys) else {
            return Ok(());
        };
        let saved = &meta.component_versions;
        // An untyped step may rename or remove any key, so only a load can tell.
        if meta.data_version < registry.data_version()
            || saved
                .iter()
                .any(|(key, version)| chain::lacks_untyped_step(&registry, key, *version))
        {
            return Ok(());
        }
        let keys = saved.iter().map(|(key, _)| &**key);
        misfits::refuse_unknown_keys(
            &registry,
            &mut keys.filter(|key| !registry.is_dropped(key, "")),
        )
    }

    fn missing_content(&self, meta: &Meta) -> Vec<Content> {
        self.registry().map(|registry| registry.missing_content(meta)).unwrap_or_default()
    }

    fn has_steps_for(&self, meta: &Meta) -> bool {
        self.registry().is_some_and(|registry| meta.data_version < registry.data_version())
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
