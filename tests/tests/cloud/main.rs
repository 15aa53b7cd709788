//! Cloud sync, over a cloud in memory that can fail in every way, and over a folder.

mod auto_cloud;
mod conflicts;
mod deletions;
mod encrypted;
mod faults;
mod folder;
mod rig;
mod rotation;
mod service;
mod simulation;
mod support;
mod syncing;
