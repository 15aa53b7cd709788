//! The providers that come with the library.
//!
//! Each turns one outside service into the flat set of files that [`Provider`](super::Provider)
//! asks for, and that service's failures into the kinds that sync acts on: `Unavailable` when
//! waiting may help, `Full` when removing a file may, and `Denied` when the game must renew
//! its credentials. None knows anything of saves.

mod folder;
#[cfg(feature = "object-store")]
mod object;
#[cfg(any(feature = "steam", test))]
mod steam;

pub use folder::FolderProvider;
#[cfg(feature = "object-store")]
pub use object::{ObjectStorage, ObjectStoreProvider};
#[cfg(feature = "steam")]
pub use steam::SteamProvider;
