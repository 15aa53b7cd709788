//! Cloud sync, over a cloud in memory that can fail in every way, and over a folder.

mod auto_cloud;
mod choices;
mod conflicts;
mod deletions;
mod encrypted;
mod faults;
mod folder;
mod healing;
mod histories;
mod packs;
mod profile;
mod rig;
mod room;
mod rotation;
mod scenes;
mod service;
mod simulation;
mod support;
mod syncing;
