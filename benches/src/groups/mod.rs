//! One module for each group of benchmarks.

mod bulk;
mod frames;
mod json;
mod levels;
mod lookups;
mod migrations;
#[cfg(feature = "open-world")]
pub mod open_world;
mod rollback;
#[cfg(feature = "untuned")]
mod scaling;
mod slots;
mod sync;
#[cfg(feature = "untuned")]
mod untuned;
mod worlds;

pub const ALL: &[(&str, fn())] = &[
    // One line for each group.
    ("worlds", worlds::run),
    ("migrations", migrations::run),
    ("bulk", bulk::run),
    ("rollback", rollback::run),
    ("levels", levels::run),
    ("lookups", lookups::run),
    #[cfg(feature = "untuned")]
    ("untuned", untuned::run),
    #[cfg(feature = "untuned")]
    ("scaling", scaling::run),
    ("slots", slots::run),
    ("json", json::run),
    ("sync", sync::run),
    ("frames", frames::run),
    #[cfg(feature = "open-world")]
    ("open-world", open_world::run),
];
