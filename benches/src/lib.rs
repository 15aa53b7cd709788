//! The benchmark worlds and the peers. `main.rs` times them.

pub mod check;
pub mod peers;
#[cfg(feature = "untuned")]
pub mod untuned;
pub mod worlds;
