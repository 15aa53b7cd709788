//! The game's state outside the world, declared once on a struct of its own.
//!
//! Each field is saved as a resource, so versions, steps and checks reach it like any other. The
//! declaration adds a [`check`] before a restore changes anything, after which filling the struct
//! from the report cannot fail.

use std::any::{Any, type_name};
use std::fmt;
use std::marker::PhantomData;

use hecs::Component;
use save_core::codec::{Columns, Form, ValueType};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::registry::registration::{Registration, Saveable};
use crate::registry::{Registry, TypeStatus};
use crate::report::Restored;
use crate::{Error, ErrorKind, Result, values};

/// What a game keeps outside its world and saves with it. Derive it.
///
/// A restore checks all of it before anything changes, and sets it along with the world. After an
/// error both are as they were.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
///
/// #[derive(SavedState)]
/// struct Progress {
///     #[saveable("turn")]
///     turn: u64,
///     #[saveable("log", default)]
///     log: Vec<String>,
/// }
///
/// let mut world = hecs::World::new();
/// let mut progress = Progress { turn: 7, log: Vec::new() };
/// let snapshot = world.snapshot_with(SnapshotOptions::new().state(&progress))?;
///
/// progress.turn += 1;
/// world.restore_with(&snapshot, RestoreOptions::new().state(&mut progress))?;
/// assert_eq!(progress.turn, 7);
///
/// // A menu has no game yet.
/// let mut progress: Option<Progress> = None;
/// world.restore_with(&snapshot, RestoreOptions::new().state(&mut progress))?;
/// assert_eq!(progress.unwrap().turn, 7);
/// # Ok::<(), save_hecs::Error>(())
/// ```
///
/// | on a field | meaning |
/// |---|---|
/// | nothing | Its type derives [`Saveable`], and it is saved under that type's key. |
/// | `#[saveable("key")]` | It is saved under this key, and can have any serde type. `version` and `alias` may follow. |
/// | `default` | A save without it gives it its `Default`. Otherwise such a save is refused. |
/// | `skip` | It is not saved, and a restore leaves it alone. A state that was `None` gets its `Default`. |
///
/// `#[saveable(manual)]` on the struct keeps its keys out of the program-wide registry.
pub trait SavedState: Sized + 'static {
    /// The fields that are saved.
    #[doc(hidden)]
    const FIELDS: &'static [StateField];

    /// The value of each of those, unless there is no state yet.
    #[doc(hidden)]
    fn values(&self) -> Option<Vec<&dyn Any>>;

    /// The state in a report that has passed the check.
    #[doc(hidden)]
    fn from_restored(restored: &mut Restored) -> Self;

    /// Sets the saved fields from such a report.
    #[doc(hidden)]
    fn fill(&mut self, restored: &mut Restored);

    /// Adds the keys of its fields to a [`Registry`] of your own, unless that has them.
    ///
    /// # Errors
    ///
    /// As [`Registry::register`].
    fn register(registry: &mut Registry) -> Result<()> {
        for field in Self::FIELDS {
            if registry.by_type(field.registration.component_id()).is_none() {
                registry.register(field.registration)?;
            }
        }
        declare_required(registry, Self::FIELDS);
        Ok(())
    }
}

/// The fields without a default, of all the states that a registry knows. The compatibility test
/// looks for them in old saves.
#[derive(Clone, Default)]
pub(crate) struct RequiredFields(pub Vec<StateField>);

/// Tells `registry` which of `fields` a save must have.
pub fn declare_required(registry: &mut Registry, fields: &[StateField]) {
    let required = &mut registry.features_mut().get_mut::<RequiredFields>().0;
    required.extend(fields.iter().filter(|field| field.is_required));
}

/// `None` is the state before there is a game. It cannot be saved, and a restore makes it `Some`.
impl<S: SavedState> SavedState for Option<S> {
    const FIELDS: &'static [StateField] = S::FIELDS;

    fn values(&self) -> Option<Vec<&dyn Any>> {
        self.as_ref()?.values()
    }

    fn from_restored(restored: &mut Restored) -> Self {
        Some(S::from_restored(restored))
    }

    fn fill(&mut self, restored: &mut Restored) {
        match self {
            Some(state) => state.fill(restored),
            None => *self = Self::from_restored(restored),
        }
    }
}

/// One saved field of a [`SavedState`].
#[derive(Clone, Copy)]
pub struct StateField {
    /// That of its type, or of its [`Keyed`].
    pub registration: Registration,
    /// Such as `Progress::turn`.
    pub(crate) name: &'static str,
    is_required: bool,
    is_in: fn(&Restored) -> bool,
    /// Writes a borrowed field as its [`Keyed`] is written, if it has one.
    borrowed: Option<ValueType>,
}

impl StateField {
    /// A field that is saved under the key of its type.
    pub const fn of<T: Saveable + 'static>(name: &'static str, is_required: bool) -> Self {
        Self { registration: T::REGISTRATION, name, is_required, is_in: is_in::<T>, borrowed: None }
    }

    /// Encodes the field's `value`, if it has a key of its own.
    pub(crate) fn encode_keyed(&self, value: &dyn Any) -> Option<Result<Columns>> {
        let encoded = values::encode(self.borrowed.as_ref()?, value, 1);
        Some(encoded.map_err(|error| error.in_component(self.registration.key)))
    }
}

fn is_in<T: Any>(restored: &Restored) -> bool {
    restored.resource::<T>().is_some()
}

impl fmt::Debug for StateField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// The `N`th field of the state `S`, as a type of its own. A registry has one key for each type, and
/// two fields may both be a `u64`.
pub struct Keyed<T, S, const N: usize>(pub T, PhantomData<fn() -> S>);

impl<T: Component + Serialize + DeserializeOwned, S: 'static, const N: usize> Keyed<T, S, N> {
    /// The field's declaration.
    pub const fn field(
        name: &'static str,
        is_required: bool,
        key: &'static str,
        aliases: &'static [&'static str],
        version: u32,
    ) -> StateField {
        let registration =
            Registration::direct::<Self>(key, None).aliases(aliases).version(version);
        StateField {
            registration: Registration { type_name: type_name::<S>, ..registration },
            name,
            is_required,
            is_in: is_in::<Self>,
            borrowed: Some(ValueType::of::<Wrapped<T>>()),
        }
    }
}

impl<T: Component + Serialize + DeserializeOwned, S: 'static, const N: usize> Form
    for Keyed<T, S, N>
{
    type Value = Self;

    fn serialize<W: Serializer>(keyed: &Self, serializer: W) -> Result<W::Ok, W::Error> {
        <Wrapped<T> as Form>::serialize(&keyed.0, serializer)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <Wrapped<T> as Form>::deserialize(deserializer).map(|value| Self(value, PhantomData))
    }
}

/// Saves a `T` as the field of a newtype. That leaves no trace in a file, but it shows the codec
/// the type, which may be an `Entity` or a registered one.
#[derive(Deserialize)]
struct Wrapped<T>(T);

impl<T: Component + Serialize + DeserializeOwned> Form for Wrapped<T> {
    type Value = T;

    fn serialize<W: Serializer>(value: &T, serializer: W) -> Result<W::Ok, W::Error> {
        serializer.serialize_newtype_struct("Wrapped", value)
    }

    fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<T, D::Error> {
        <Self as Deserialize>::deserialize(deserializer).map(|wrapped| wrapped.0)
    }
}

/// The position of the entry of `field` in `registry`.
pub(crate) fn position(field: &StateField, registry: &Registry) -> Result<usize> {
    let problem = match registry.status(field.registration.component_id()) {
        TypeStatus::Saved(position) if registry.entries()[position].feature.is_none() => {
            return Ok(position);
        }
        TypeStatus::Saved(_) => "has a type that is marked `system`, `saved_form` or `shared`",
        TypeStatus::Unsaved | TypeStatus::Forgotten => {
            "is not registered; give the registry to `SavedState::register`"
        }
    };
    Err(Error::new(ErrorKind::Registry, format_args!("`{}` {problem}", field.name)))
}

/// Fails unless `restored` has a value for each of `fields` that needs one.
pub(crate) fn check(fields: &[StateField], registry: &Registry, restored: &Restored) -> Result<()> {
    let mut seen = Vec::new();
    let mut absent = Vec::new();
    for field in fields {
        let key = registry.entries()[position(field, registry)?].key;
        if seen.contains(&key) {
            let message =
                format!("`{}` is the second field of its type; give it a key", field.name);
            return Err(Error::new(ErrorKind::Registry, message).in_component(key));
        }
        seen.push(key);
        if field.is_required && !(field.is_in)(restored) {
            absent.push(why_absent(field, key, restored));
        }
    }
    Error::all_of(absent)
}

fn why_absent(field: &StateField, key: &str, restored: &Restored) -> Error {
    let name = field.name;
    match restored.skipped.iter().find(|it| it.owner.is_none() && it.component == key) {
        Some(skipped) => skipped.error.clone().prefixed(format_args!("`{name}` has no default")),
        None => {
            let message = format!(
                "the save has no value for `{name}`; mark it `#[saveable(default)]`, or add one in a step"
            );
            Error::new(ErrorKind::Mismatch, message).in_component(key)
        }
    }
}
