//! Steps, checks and drops that the linker collects.

use save_core::migrate::LoadableByGame;

use crate::Result;
use crate::registry::Registry;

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
            $crate::migrate::Declaration($key, |registry| {
                registry.declare_dropped($key, &[$($path),*]);
                ::core::result::Result::Ok(())
            })
        }
    };
}

/// A name to sort by, and what to add to the program-wide registry.
pub struct Declaration(pub &'static str, pub fn(&mut Registry) -> Result<()>);

inventory::collect!(Declaration);

pub(crate) fn declare_all(registry: &mut Registry) -> Result<()> {
    let mut found: Vec<_> = inventory::iter::<Declaration>().collect();
    // The linker's order is arbitrary, and that of checks and messages should not be.
    found.sort_by_key(|declaration| declaration.0);
    found.into_iter().try_for_each(|declaration| declaration.1(registry))
}

// A program without types of its own, or with a fault in them, cannot judge a save.
#[allow(unsafe_code, reason = "the macro exports a symbol on wasm")]
const _: () = {
    crate::__submit! {
        "loadable",
        LoadableByGame(|meta| {
            Registry::or_global(None).map_or(Ok(()), |registry| registry.can_load(meta).map(drop))
        })
    }
};
