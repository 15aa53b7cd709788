//! One migration step, as plain data.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::report::Applied;
use super::typed::Conversion;
use super::view::SaveData;
use crate::{Error, ErrorKind, Result};

/// What a step returns. `?` works on any error, and `Err("text".into())` makes one.
pub type StepResult<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A step for a [`Registry`](crate::Registry) of your own.
/// [`#[migration]`](macro@crate::migration) makes and registers one.
///
/// ```
/// use save_hecs::migrate::Migration;
/// use save_hecs::{Registration, Registry};
///
/// let mut registry = Registry::new();
/// registry.register(Registration::of::<u64>("gold").version(2))?;
/// registry.add_migration(Migration::component("gold", 2, "Coins to cents", |coins: u32| {
///     Ok(u64::from(coins) * 100)
/// }))?;
/// registry.add_migration(Migration::save(1, "Ghosts are gone", |save| {
///     save.entities_with("ghost").into_iter().for_each(|ghost| save.despawn(ghost));
///     Ok(())
/// }))?;
/// assert_eq!(registry.data_version(), 1);
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone)]
pub struct Migration {
    pub(super) name: Applied,
    pub(super) work: Work,
}

#[derive(Clone)]
pub(super) enum Work {
    Typed(Arc<Conversion>),
    Untyped(Arc<dyn Fn(&mut SaveData<'_>) -> StepResult + Send + Sync>),
}

impl Migration {
    /// The step that brings each value under `key` to version `to` from the one before.
    pub fn component<Old, New>(
        key: &str,
        to: u32,
        description: &str,
        step: impl Fn(Old) -> StepResult<New> + Send + Sync + 'static,
    ) -> Self
    where
        Old: Serialize + DeserializeOwned + Send + Sync + 'static,
        New: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        Self::new(Some(key), to, description, Work::Typed(Conversion::new(step).into()))
    }

    /// Like [`Migration::component`], with the whole save at hand. It runs when the save holds
    /// `key` at the version before `to`; what it leaves under that key is then version `to`.
    pub fn component_untyped(
        key: &str,
        to: u32,
        description: &str,
        step: impl Fn(&mut SaveData<'_>) -> StepResult + Send + Sync + 'static,
    ) -> Self {
        Self::new(Some(key), to, description, Work::Untyped(Arc::new(step)))
    }

    /// The step that brings a save to data version `to` from the one before.
    pub fn save(
        to: u32,
        description: &str,
        step: impl Fn(&mut SaveData<'_>) -> StepResult + Send + Sync + 'static,
    ) -> Self {
        Self::new(None, to, description, Work::Untyped(Arc::new(step)))
    }

    fn new(key: Option<&str>, to: u32, description: &str, work: Work) -> Self {
        let (component, description) = (key.map(str::to_owned), description.to_owned());
        Self { name: Applied { component, to, description }, work }
    }

    /// The type that it reads, unless it is untyped.
    #[cfg(feature = "compat")]
    pub(crate) fn old_type(&self) -> Option<save_core::codec::ValueType> {
        if let Work::Typed(conversion) = &self.work { Some(conversion.old) } else { None }
    }

    /// Blames this step for `error`, unless the file or the chain is at fault.
    pub(super) fn blame(&self, error: Error) -> Error {
        let kind = match error.kind() {
            kind @ (ErrorKind::Corrupt
            | ErrorKind::Limit
            | ErrorKind::MigrationGap
            | ErrorKind::NewerGame
            | ErrorKind::Panic) => kind,
            _ => ErrorKind::Migration,
        };
        error.prefixed(format_args!("{} failed", self.name)).with_kind(kind)
    }
}

/// A step's own error as ours. One of ours keeps its place.
pub(super) fn step_error(error: Box<dyn std::error::Error + Send + Sync>) -> Error {
    error.downcast().map_or_else(|other| Error::new(ErrorKind::Migration, other), |ours| *ours)
}

impl fmt::Debug for Migration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
