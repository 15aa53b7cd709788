//! One saved type, as plain data.

use std::any::{Any, TypeId, type_name};
use std::fmt;

use hecs::{Component, Entity, TypeInfo};
use save_core::codec::{Form, Plain, ValueType};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::access::{self, Access};
use super::copy::CopyFn;
use crate::structure::Structure;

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
/// | `saved_form` | The type stands in for a component: see [`SavedForm`]. |
/// | `system` | The type is the state of a game system: see [`SavedSystem`](crate::SavedSystem). |
/// | `shared` | The type is an `Arc`, or derefs as one: its data is stored once and comes back shared. |
/// | `manual` | Stays out of the program-wide registry, for a [`Registry`](super::Registry) of your own. |
pub trait Saveable {
    /// The type's entry in a registry.
    const REGISTRATION: Registration;
}

/// What is saved in place of a component that needs the game: a texture, a physics body,
/// a function pointer. Both conversions run on the thread that calls the world's methods.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// use save_hecs::{Context, SavedForm};
/// use serde::{Deserialize, Serialize};
///
/// struct Sprite(usize);
/// struct Assets(Vec<String>);
/// impl Context for Assets {}
///
/// #[derive(Saveable, Serialize, Deserialize)]
/// #[saveable("sprite", saved_form)]
/// struct SavedSprite(String);
///
/// impl SavedForm for SavedSprite {
///     type Component = Sprite;
///     type Context = Assets;
///
///     fn save(sprite: &Sprite, assets: &Assets) -> Self {
///         Self(assets.0[sprite.0].clone())
///     }
///
///     fn load(self, _: hecs::Entity, assets: &mut Assets) -> Sprite {
///         assets.0.push(self.0);
///         Sprite(assets.0.len() - 1)
///     }
/// }
///
/// let mut world = hecs::World::new();
/// world.spawn((Sprite(1),));
/// let assets = Assets(vec!["tree.png".into(), "hero.png".into()]);
/// let snapshot = world.snapshot_with(SnapshotOptions::new().context(&assets))?;
///
/// let mut assets = Assets(Vec::new());
/// world.restore_with(&snapshot, RestoreOptions::new().context(&mut assets))?;
/// assert_eq!(assets.0, ["hero.png"]);
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[diagnostic::on_unimplemented(note = "`saved_form` needs `impl save_hecs::SavedForm for {Self}`")]
pub trait SavedForm: Sized {
    /// The component in the world.
    type Component: Component;

    /// The type that the game passes as the context of a snapshot or restore.
    type Context: Any;

    /// What to save for `component`.
    fn save(component: &Self::Component, context: &Self::Context) -> Self;

    /// The component for `entity`. It cannot fail, because the world is already being
    /// changed; refuse bad values with `validate`.
    fn load(self, entity: Entity, context: &mut Self::Context) -> Self::Component;

    /// Frees what `component` holds, before a restore removes or replaces it.
    fn release(component: &Self::Component, context: &mut Self::Context) {
        let _ = (component, context);
    }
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
    pub(crate) type_info: fn() -> TypeInfo,
    pub(crate) type_name: fn() -> &'static str,
    pub(crate) value: ValueType,
    pub(crate) access: Access,
    pub(crate) structure: Structure,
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
        Self::new::<F::Value>(key, access::value_type::<F>(), access::direct::<F>(copy))
    }

    #[doc(hidden)]
    pub const fn converted<F: Form<Value: SavedForm>>(key: &'static str) -> Self {
        Self::new::<<F::Value as SavedForm>::Component>(
            key,
            ValueType::of::<F>(),
            access::converted::<F::Value>(),
        )
    }

    const fn new<T: Component>(key: &'static str, value: ValueType, access: Access) -> Self {
        Self {
            key,
            aliases: &[],
            version: 1,
            drop_if_lost: false,
            type_info: TypeInfo::of::<T>,
            type_name: type_name::<T>,
            value,
            access,
            structure: Structure::None,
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

    pub(crate) fn is_built_in(&self) -> bool {
        self.key.starts_with('$')
    }
}

impl fmt::Debug for Registration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} v{} ({})", self.key, self.version, self.type_name())
    }
}
