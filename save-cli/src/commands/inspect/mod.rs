//! `inspect`, on one save or on a player's folder.

pub mod file;
pub mod folder;
mod survey;
mod untouched;
