//! Storage in the browser and on game portals.
//!
//! A game built with wasm-bindgen turns on the `wasm-bindgen` feature. A macroquad page
//! serves `save-hecs.js`, which lies beside this file, and adds its `plugin`.
//!
//! That script holds all that touches the browser: the stores, the portals' SDKs and the lock
//! that the tabs of a game hand to each other. `bridge` carries requests to it, `storage` and
//! `page` are the typed calls, and `tasks` runs the futures that wait for its replies.
//! `slices` keeps a large save from holding up the page.

mod bridge;
#[cfg(feature = "slots")]
mod local;
mod page;
#[cfg(feature = "service")]
mod slices;
mod storage;
mod tasks;

#[cfg(feature = "encryption")]
pub(crate) use bridge::fill_random;
#[cfg(feature = "slots")]
pub(crate) use local::Local;
pub(crate) use page::is_hiding;
pub use page::{download, on_hide, request_persistence, upload};
#[cfg(feature = "service")]
pub(crate) use slices::in_slices;
pub use storage::WebStorage;
pub use tasks::spawn;
