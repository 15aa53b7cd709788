//! One saved type, as plain data.

use std::any::{Any, TypeId, type_name};
use std::fmt;

use hecs::{Component, EntityRef, TypeInfo};
use save_core::codec::{Form, Plain, ValueType, is_standard_type};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::access::{Access, Conversions, Direct, Handover};
use super::copy::CopyFn;
use super::{Registry, per_type};
use crate::Result;
use crate::context::Context;

/// A type that is saved under a key. Derive it.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// use serde::{Deserialize, Serialize};
///
/// #[derive(Saveable, Serialize, Deserialize)]
/// #[saveable("health", alias = "hp")]
/// struct Health { current: u32, max: u32 }
///
/// assert_eq!(Health::REGISTRATION.key(), "health");
/// ```
///
/// The key is what a file holds, so the Rust type can be renamed or moved. After the key come
/// any of these:
///
/// | option | meaning |
/// |---|---|
/// | `alias = "old"` | Loads values saved under an earlier key. Can be repeated. |
/// | `version = 2` | The version that migrations bring older values up to. |
/// | `validate = path` | A `fn(&T, &mut Findings)` that checks each value. |
/// | `with = module` | Uses the module's `serialize` and `deserialize`, as `#[serde(with)]` does. |
/// | `drop_if_lost` | Leaves the component out of a load if it refers to an entity that is lost. |
/// | `lossy` | Saves a value even if a load would give it another variant or lose a field of it. |
/// | `whole` | A patch to a prefab or scene never mixes its fields with those that the player has changed. |
/// | `saved_form` | The type stands in for a component: see [`SavedForm`](crate::SavedForm). |
/// | `system` | The type is the state of a game system: see [`SavedSystem`](crate::SavedSystem). |
/// | `shared` | The type is an `Arc`, or derefs as one: its data is stored once and comes back shared. |
/// | `manual` | Stays out of the program-wide registry, for a [`Registry`](crate::Registry) of your own. |
///
/// A field takes `#[saveable(saved_form = Type)]`, which saves it through that
/// [`SavedForm`](crate::SavedForm).
#[diagnostic::on_unimplemented(
    note = "derive `Saveable` for `{Self}`; a field of a `SavedState` can have a key instead: `#[saveable(\"key\")]`"
)]
pub trait Saveable {
    /// The type's entry in a registry.
    const REGISTRATION: Registration;
}

/// One saved type: its key, its version, and how to reach its values.
///
/// The derive and [`registration!`](crate::registration) make one.
#[derive(Clone, Copy)]
pub struct Registration {
    pub(crate) key: &'static str,
    pub(crate) aliases: &'static [&'static str],
    pub(crate) version: u32,
    pub(crate) drop_if_lost: bool,
    pub(crate) is_whole: bool,
    pub(crate) type_info: fn() -> TypeInfo,
    pub(crate) type_name: fn() -> &'static str,
    pub(crate) value: ValueType,
    pub(crate) access: Access,
    /// Whether an entity that has it is in `Scope::persistent`.
    pub(crate) is_persistent: bool,
    pub(crate) feature: Option<&'static dyn TypeFeature>,
    pub(crate) companion: Option<Companion>,
    /// For each field that a component keeps when one of its references is linked.
    pub(crate) kept_fields: &'static [SwapField],
}

/// Swaps one field between the components of one type that two entities have.
pub(crate) type SwapField = fn(EntityRef<'_>, EntityRef<'_>);

/// What a feature knows about a type that is more than a plain component.
///
/// Only that type's registration names the feature's code, so a game without one links none of it.
pub(crate) trait TypeFeature: Any + Sync {
    /// Called when the type is registered.
    fn install(&self, registry: &mut Registry);
}

/// A second type that is registered and unregistered along with one.
#[derive(Clone, Copy)]
pub(crate) struct Companion {
    pub key: &'static str,
    pub aliases: &'static [&'static str],
    pub registration: fn(&'static str) -> Registration,
}

inventory::collect!(Registration);

impl Registration {
    /// Registers `T` under `key`, also from generic code.
    ///
    /// [`registration!`](crate::registration) does the same for a concrete type, and also
    /// notices when `T` is `Copy`, which makes snapshots cheaper.
    pub const fn of<T: Component + Serialize + DeserializeOwned>(key: &'static str) -> Self {
        Self::direct::<Plain<T>>(key, None)
    }

    #[doc(hidden)]
    pub const fn direct<F: Form>(key: &'static str, copy: Option<CopyFn>) -> Self {
        Self::new::<F::Value>(key, per_type::value_type::<F>(), per_type::direct::<F>(copy))
    }

    pub(crate) const fn new<T: Component>(
        key: &'static str,
        value: ValueType,
        access: Access,
    ) -> Self {
        Self {
            key,
            aliases: &[],
            version: 1,
            drop_if_lost: false,
            is_whole: false,
            type_info: TypeInfo::of::<T>,
            type_name: type_name::<T>,
            value,
            access,
            is_persistent: false,
            feature: None,
            companion: None,
            kept_fields: &[],
        }
    }

    /// Also loads values that were saved under these earlier keys.
    #[must_use]
    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Sets the version, which starts at 1.
    #[must_use]
    pub const fn version(self, version: u32) -> Self {
        Self { version, ..self }
    }

    /// Leaves the component out of a load if it refers to an entity that is lost.
    #[must_use]
    pub const fn drop_if_lost(self) -> Self {
        Self { drop_if_lost: true, ..self }
    }

    /// Saves a value even if a load would give it another variant or lose a field of it.
    #[must_use]
    pub const fn lossy(self) -> Self {
        Self { value: self.value.lossy(), ..self }
    }

    /// Says that its fields belong together. If the player has changed such a value in an instance
    /// or a scene, a patch leaves all of it as it was saved, also where it is nested in another.
    #[must_use]
    pub const fn whole(self) -> Self {
        Self { is_whole: true, ..self }
    }

    #[doc(hidden)]
    #[must_use]
    pub const fn keeping(self, kept_fields: &'static [SwapField]) -> Self {
        Self { kept_fields, ..self }
    }

    /// The key that files hold.
    pub const fn key(&self) -> &'static str {
        self.key
    }

    pub(crate) fn keys(&self) -> impl Iterator<Item = &'static str> + use<> {
        [self.key].into_iter().chain(self.aliases.iter().copied())
    }

    pub(crate) fn type_info(&self) -> TypeInfo {
        (self.type_info)()
    }

    pub(crate) fn component_id(&self) -> TypeId {
        self.type_info().id()
    }

    pub(crate) fn type_name(&self) -> &'static str {
        (self.type_name)()
    }

    /// The name of the type that serde writes: the component's, or its saved form's.
    pub(crate) fn saved_type_name(&self) -> &'static str {
        self.conversions().map_or(self.type_name, |conversions| conversions.type_name)()
    }

    /// Whether a value of this type is one of this key wherever it is. A `u64` in a struct is not gold
    /// only because `u64` is registered as "gold". Nor can a game put the derive's mirror of a
    /// component in another value, since it cannot name that.
    pub(crate) fn can_nest(&self) -> bool {
        let name = self.saved_type_name();
        !is_standard_type(name) && !name.ends_with("::__SavedForm")
    }

    pub(crate) const fn persistent(self) -> Self {
        Self { is_persistent: true, ..self }
    }

    /// Its [`TypeFeature`], if that is a `T`.
    pub(crate) fn feature<T: TypeFeature>(&self) -> Option<&'static T> {
        (self.feature? as &dyn Any).downcast_ref()
    }

    /// How its values are copied, if they can be.
    pub(crate) fn copy_fn(&self) -> Option<CopyFn> {
        match self.access {
            Access::Direct(Direct { handover: Handover::Copied(copy), .. }) => Some(copy),
            _ => None,
        }
    }

    /// How its components are converted, if they are not saved as they are.
    pub(crate) fn conversions(&self) -> Option<Conversions> {
        match self.access {
            Access::Converted(conversions) => Some(conversions),
            Access::Direct(_) => None,
        }
    }

    /// Fails if its components are converted, and `context` is not what that needs.
    pub(crate) fn check_context(&self, context: Option<&dyn Context>) -> Result<()> {
        let Some(conversions) = self.conversions() else { return Ok(()) };
        (conversions.check_context)(context).map_err(|error| error.in_component(self.key))
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.key.starts_with('$')
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} v{} ({})", self.key, self.version, self.type_name())
    }
}
