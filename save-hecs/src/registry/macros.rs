//! Declarations that the linker collects.

use std::any::TypeId;

use super::Registry;
use crate::Result;

/// Declares that some component types are left out of saves on purpose, so that snapshots
/// do not list them as [forgotten](crate::SnapshotNotes::forgotten).
///
/// ```standalone_crate
/// struct Sprite;
/// struct Velocity;
/// save_hecs::unsaved!(Sprite, Velocity);
/// ```
#[macro_export]
macro_rules! unsaved {
    ($($type:ty),+ $(,)?) => {$(
        $crate::__submit! {
            ::core::stringify!($type),
            $crate::__private::Unsaved(::core::any::TypeId::of::<$type>)
        }
    )+};
}

/// The entry of [`unsaved!`].
#[derive(Debug)]
pub struct Unsaved(pub fn() -> TypeId);

inventory::collect!(Unsaved);

/// Declares saved data that the game no longer wants.
///
/// With paths, it names removed fields or variants as [`Dropped::field`](crate::Dropped) does. A
/// load leaves out a removed field in any case; declaring it tells the compatibility test, and
/// [`Restored::is_lossless`](crate::Restored::is_lossless), that this is meant.
///
/// With a key alone, it names a removed component or resource. A load then discards it, where
/// it would otherwise keep it like the data of a missing mod.
///
/// ```standalone_crate
/// save_hecs::dropped!("inventory", "capacity", "items[].weight");
/// save_hecs::dropped!("stamina");
/// ```
#[macro_export]
macro_rules! dropped {
    ($key:literal $(, $path:literal)* $(,)?) => {
        $crate::__submit! {
            ::core::concat!("dropped ", $key $(, " ", $path)*),
            $crate::__private::Declaration($key, |registry| {
                registry.declare_dropped($key, &[$($path),*]);
                ::core::result::Result::Ok(())
            })
        }
    };
}

/// Declares that the game has no mods, so that a key which is not registered can only be a mistake,
/// such as a rename without an `alias`.
///
/// A load then fails with [`Mismatch`](crate::ErrorKind::Mismatch) and lists such keys, where it
/// would otherwise carry their data along. Keys that are [`dropped!`](crate::dropped) are no error,
/// and a [salvage](crate::RestoreOptions::salvage) load refuses none.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// # save_hecs::register!(u8, "level");
///
/// save_hecs::refuse_unknown_keys!();
///
/// # let mut old = save_hecs::Registry::new();
/// # old.register(save_hecs::registration!(u16, "mana"))?;
/// # let options = SnapshotOptions::new().registry(&old);
/// # let save_with_mana = hecs::World::from_iter([(7u16,)]).snapshot_with(options)?;
/// let error = hecs::World::new().restore(&save_with_mana).unwrap_err();
/// assert_eq!(error.component(), Some("mana"));
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[macro_export]
macro_rules! refuse_unknown_keys {
    () => {
        $crate::__submit! {
            "refuse_unknown_keys",
            $crate::__private::Declaration("", |registry| {
                registry.refuse_unknown_keys();
                ::core::result::Result::Ok(())
            })
        }
    };
}

/// What a macro adds to the program-wide registry once all types are in it, and a name to sort by.
#[derive(Debug)]
pub struct Declaration(pub &'static str, pub fn(&mut Registry) -> Result<()>);

inventory::collect!(Declaration);

/// Puts a constant in its `inventory`. `$name` must be unique on its line.
#[doc(hidden)]
#[macro_export]
macro_rules! __submit {
    ($name:expr, $constant:expr) => {
        $crate::__private::inventory::submit! { $constant }

        // On wasm the linker drops the entries of a module that exports nothing.
        #[cfg(target_family = "wasm")]
        const _: () = {
            #[unsafe(export_name = ::core::concat!(
                                "__save_", ::core::module_path!(), ":", ::core::line!(), ":", $name
                            ))]
            extern "C" fn keep() {}
        };
    };
}
