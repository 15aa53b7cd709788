//! The game's own types that a patch must not take apart.

use std::any::type_name;
use std::sync::Arc;

use save_core::baseline::is_whole_type;
use save_core::codec::TypeTest;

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

/// The names of the types that were declared whole.
#[derive(Clone, Default)]
struct DeclaredWhole(Vec<&'static str>);

impl Registry {
    /// Does what [`whole!`](crate::whole) does, for this registry.
    pub fn declare_whole<T: ?Sized>(&mut self) {
        self.features_mut().get_mut::<DeclaredWhole>().0.push(type_name::<T>());
    }
}

/// Tells by its name whether a type is whole in the game of `registry`.
pub(super) fn test_for(registry: &Registry) -> TypeTest {
    let mut names = registry.features().get::<DeclaredWhole>().cloned().unwrap_or_default().0;
    for entry in registry.entries().iter().filter(|entry| entry.is_whole) {
        names.push(entry.type_name());
    }
    Arc::new(move |name| is_whole_type(name) || names.contains(&name))
}
