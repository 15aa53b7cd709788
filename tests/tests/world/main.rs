//! Snapshots and restores, through the public API.

#[path = "../common/components.rs"]
mod components;
mod context_fields;
mod context_steps;
mod features;
mod files;
mod large;
mod misfits;
mod options;
mod random_worlds;
mod references;
mod registry;
mod restore;
mod scopes;
mod serde_forms;
mod state;
mod structure;
mod systems;
mod unloadable;
mod untaken;

use components::{Follows, Name, Sprite};
use save_hecs::prelude::*;
use save_tests::through_bytes;
use serde::{Deserialize, Serialize};

#[derive(Saveable, Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
#[saveable("health")]
struct Health {
    current: u32,
    max: u32,
}

fn health(current: u32) -> Health {
    Health { current, max: 10 }
}
