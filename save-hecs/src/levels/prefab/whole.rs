//! The game's own types that a patch must not take apart.

use std::any::type_name;
use std::sync::Arc;

use save_core::baseline::{FieldList, is_whole_type};
use save_core::codec::{Plain, TypeTest, ValueType, short_name};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::registry::Registry;

/// Declares that the fields of some types belong together, wherever they are nested.
///
/// If the player has changed such a value in an instance or a scene, a patch leaves all of it as it
/// was saved. For a type that derives [`Saveable`](crate::Saveable), the option `whole` does the same.
///
/// ```standalone_crate
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct Price { amount: u32, currency: String }
/// save_hecs::whole!(Price);
/// ```
#[macro_export]
macro_rules! whole {
    ($($type:ty),+ $(,)?) => {$(
        $crate::__submit! {
            ::core::concat!("whole ", ::core::stringify!($type)),
            $crate::__private::Declaration(::core::stringify!($type), |registry| {
                registry.declare_whole::<$type>();
                ::core::result::Result::Ok(())
            })
        }
    )+};
}

/// The types that were declared whole, with their names.
#[derive(Clone, Default)]
struct DeclaredWhole(Vec<(&'static str, ValueType)>);

impl Registry {
    /// Does what [`whole!`](crate::whole) does, for this registry.
    pub fn declare_whole<T: Serialize + DeserializeOwned + Send + Sync + 'static>(&mut self) {
        let declared = (type_name::<T>(), ValueType::of::<Plain<T>>());
        self.features_mut().get_mut::<DeclaredWhole>().0.push(declared);
    }
}

/// How to recognise the whole types of one game.
pub(super) struct WholeInGame {
    /// By the name of a Rust type, or the shorter one that it gives serde.
    pub test: TypeTest,
    pub fields: Vec<FieldList>,
}

impl WholeInGame {
    pub(super) fn of(registry: &Registry) -> Result<Self> {
        let mut types = registry.features().get::<DeclaredWhole>().cloned().unwrap_or_default().0;
        for entry in registry.entries().iter().filter(|entry| entry.is_whole) {
            types.push((entry.saved_type_name(), entry.value));
        }
        let mut names = Vec::new();
        let mut fields = Vec::new();
        for (name, value_type) in types {
            names.extend([name, short_name(name)]);
            fields.push(value_type.field_names()?);
        }
        let test = Arc::new(move |name: &str| is_whole_type(name) || names.contains(&name));
        Ok(Self { test, fields })
    }
}
