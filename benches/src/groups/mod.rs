//! One module for each group of benchmarks.

mod bulk;
pub mod first;
mod frames;
mod genres;
mod json;
mod levels;
mod lookups;
mod migrations;
#[cfg(feature = "open-world")]
pub mod open_world;
mod records;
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
    ("frames", frames::run),
    ("first", first::run),
    ("records", records::run),
    ("genres", genres::run),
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
    #[cfg(feature = "open-world")]
    ("open-world", open_world::run),
];
