//! One migration step, as plain data.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::chain::{self, Chain};
use super::data::SaveData;
use super::nesting::{Effect, Nesting};
use super::run;
use super::typed::Conversion;
use super::upgrade::Migrations;
use super::versions::Declared;
use crate::context::{self, Context};
use crate::registry::Registry;
use crate::registry::registration::Registration;
use crate::report::Applied;
use crate::{Error, ErrorKind, Result, extension};

/// What a step returns. `?` works on any error, and `Err("text".into())` makes one.
pub type StepResult<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A step for a [`Registry`] of your own.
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
    pub(super) nesting: Nesting,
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
        let nesting = Nesting::of(std::any::type_name_of_val(&step));
        let conversion = Conversion::new(move |old, _| step(old));
        Self { nesting, ..Self::new(Some(key), to, description, Work::Typed(conversion.into())) }
    }

    /// [`Migration::component`] for a step that reads the game's [`Context`]. A save that needs
    /// such a step is migrated on the game's thread.
    pub fn component_with<Old, New, C: Context>(
        key: &str,
        to: u32,
        description: &str,
        step: impl Fn(Old, &C) -> StepResult<New> + Send + Sync + 'static,
    ) -> Self
    where
        Old: Serialize + DeserializeOwned + Send + Sync + 'static,
        New: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let nesting = Nesting::of(std::any::type_name_of_val(&step));
        let mut conversion = Conversion::new(move |old, it| step(old, context::downcast(it)?));
        conversion.check_context = Some(|it| context::downcast::<C>(it).map(drop));
        Self { nesting, ..Self::new(Some(key), to, description, Work::Typed(conversion.into())) }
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

    /// [`Migration::component_untyped`] for a step that reads the game's [`Context`].
    pub fn component_untyped_with<C: Context>(
        key: &str,
        to: u32,
        description: &str,
        step: impl Fn(&mut SaveData<'_>, &C) -> StepResult + Send + Sync + 'static,
    ) -> Self {
        Self::component_untyped(key, to, description, move |save| {
            step(save, context::downcast(save.run.context)?)
        })
    }

    /// The step that brings a save to data version `to` from the one before.
    pub fn save(
        to: u32,
        description: &str,
        step: impl Fn(&mut SaveData<'_>) -> StepResult + Send + Sync + 'static,
    ) -> Self {
        Self::new(None, to, description, Work::Untyped(Arc::new(step)))
    }

    /// [`Migration::save`] for a step that reads the game's [`Context`].
    pub fn save_with<C: Context>(
        to: u32,
        description: &str,
        step: impl Fn(&mut SaveData<'_>, &C) -> StepResult + Send + Sync + 'static,
    ) -> Self {
        Self::save(to, description, move |save| step(save, context::downcast(save.run.context)?))
    }

    fn new(key: Option<&str>, to: u32, description: &str, work: Work) -> Self {
        let (component, description) = (key.map(str::to_owned), description.to_owned());
        Self { name: Applied { component, to, description }, work, nesting: Nesting::default() }
    }

    /// Says that this step runs before the steps of the type `key` that is nested in the values
    /// that it changes. It passes those on as they are, and makes no new ones.
    #[must_use]
    pub fn before(mut self, key: &str) -> Self {
        self.nesting.effects.push((key.to_owned(), Effect::Before));
        self
    }

    /// Says that this typed step runs after the steps of the nested type `key`. It takes and
    /// returns today's form of that.
    ///
    /// ```
    /// use save_hecs::migrate::Migration;
    /// use serde::{Deserialize, Serialize};
    ///
    /// #[derive(Serialize, Deserialize)]
    /// struct Pos { x: f32, y: f32 }
    /// #[derive(Serialize, Deserialize)]
    /// struct DoorV1 { to: Pos }
    /// #[derive(Serialize, Deserialize)]
    /// struct Door { exits: Vec<Pos> }
    ///
    /// let step = |old: DoorV1| Ok(Door { exits: vec![old.to] });
    /// let step = Migration::component("door", 2, "Doors have several exits", step).after("pos");
    /// save_hecs::Registry::new().add_migration(step)?;
    /// # Ok::<(), save_hecs::Error>(())
    /// ```
    #[must_use]
    pub fn after(mut self, key: &str) -> Self {
        self.nesting.effects.push((key.to_owned(), Effect::After));
        self
    }

    /// Says that this step itself brings the nested values of the type `key` to version `to` from
    /// the one before, so that the step of `key` must not do it again.
    #[must_use]
    pub fn converts(mut self, key: &str, to: u32) -> Self {
        self.nesting.effects.push((key.to_owned(), Effect::Converts(to)));
        self
    }

    /// Says whether this step of a component also runs where its type is nested in other values.
    ///
    /// A typed step of a type from its own crate does, unless this says otherwise. Any other must
    /// say, because not every `Vec3` is a position. An untyped one can only say `false`.
    #[must_use]
    pub fn nested(mut self, reaches: bool) -> Self {
        self.nesting.reaches = Some(reaches);
        self
    }

    /// The step of `registry` that brings `key`, or with `None` the whole save, to version `to`.
    pub(crate) fn find<'r>(registry: &'r Registry, key: Option<&str>, to: u32) -> Option<&'r Self> {
        let name = chain::step_to(registry, key, to)?;
        registry.features().get::<Steps>()?.0.iter().find(|step| step.name == *name)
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

/// The code of the steps that a registry's [`Chain`] names.
#[derive(Clone, Default)]
struct Steps(Vec<Migration>);

impl Registry {
    /// Adds a step.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Registry`] if there is a step to that version already, if it leads to the
    /// version that things start at, or if it leads past the version of the registered type.
    pub fn add_migration(&mut self, step: Migration) -> Result<()> {
        let name = &step.name;
        let key = name.component.as_deref();
        let start = u32::from(key.is_some());
        if name.to <= start {
            let message = format!("{name} leads nowhere: versions start at {start}");
            return Err(Error::new(ErrorKind::Registry, message));
        }
        if let (Work::Untyped(_), Some(option)) = (&step.work, step.nesting.needs_types()) {
            let message = format!("{name} is untyped, and only a typed step can have `{option}`");
            return Err(Error::new(ErrorKind::Registry, message));
        }
        if let Some(twin) = chain::step_to(self, key, name.to) {
            let message = format!("{name} has a twin, {twin}; give one the next version");
            return Err(Error::new(ErrorKind::Registry, message));
        }
        if let Some((_, entry)) = key.and_then(|key| self.by_key(key)) {
            check_not_ahead(&step, entry)?;
        }

        if self.features().get::<Steps>().is_none() {
            extension::install(self, &Migrations(Some(run::run_steps)));
            self.add_admission_check(check_steps_of);
        }
        if key.is_none() {
            self.raise_data_version(name.to);
        }
        self.features_mut().get_mut::<Chain>().0.push(name.clone());
        self.features_mut().get_mut::<Steps>().0.push(step);
        Ok(())
    }

    /// Does what [`nested_version!`](crate::nested_version) does, for this registry.
    pub fn declare_nested_version(&mut self, key: &str, version: u32) {
        self.features_mut().get_mut::<Declared>().0.push((key.to_owned(), version));
    }
}

/// Declares which version a type has inside other values, in the saves that do not tell.
///
/// Those are saves and stored scenes from version 0.1 of this library that have no component of
/// that type. A load that needs this fails with
/// [`MigrationGap`](crate::ErrorKind::MigrationGap), and says so.
///
/// ```standalone_crate
/// save_hecs::nested_version!("pos", 1);
/// ```
#[macro_export]
macro_rules! nested_version {
    ($key:literal, $version:literal $(,)?) => {
        $crate::__submit! {
            ::core::concat!("nested ", $key),
            $crate::__private::Declaration($key, |registry| {
                registry.declare_nested_version($key, $version);
                ::core::result::Result::Ok(())
            })
        }
    };
}

/// Refuses a type that is registered after its steps, and whose version was not raised with them.
fn check_steps_of(registry: &Registry, entry: &Registration) -> Result<()> {
    for step in registry.features().get::<Steps>().iter().flat_map(|steps| &steps.0) {
        if entry.keys().any(|key| step.name.component.as_deref() == Some(key)) {
            check_not_ahead(step, entry)?;
        }
    }
    Ok(())
}

/// Such a step would never run, and old values would pass for new ones.
fn check_not_ahead(step: &Migration, entry: &Registration) -> Result<()> {
    if step.name.to <= entry.version {
        return Ok(());
    }
    let message = format!(
        "{} leads past `{}`, which has version {}; give it `version = {}`",
        step.name,
        entry.type_name(),
        entry.version,
        step.name.to
    );
    Err(Error::new(ErrorKind::Registry, message))
}

/// A step's own error as ours. One of ours keeps its place.
pub(super) fn step_error(error: Box<dyn std::error::Error + Send + Sync>) -> Error {
    error
        .downcast()
        .map_or_else(|other| Error::from_game(ErrorKind::Migration, other), |ours| *ours)
}

impl fmt::Debug for Migration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}
