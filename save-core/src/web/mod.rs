//! Storage in the browser and on game portals.
//!
//! A game built with wasm-bindgen turns on the `wasm-bindgen` feature. A macroquad page
//! serves `save-hecs.js`, which lies beside this file, and adds its `plugin`.

mod bridge;
mod page;
mod storage;
mod tasks;

pub(crate) use bridge::{fill_random, now};
pub(crate) use page::is_hiding;
pub use page::{download, on_hide, request_persistence, upload};
pub use storage::WebStorage;
pub use tasks::spawn;
