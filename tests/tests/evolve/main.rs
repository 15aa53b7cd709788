//! Old saves in a game that has changed.

mod attributes;
mod compat;
mod compat_generated;
mod component_steps;
mod fixtures;
mod legacy;
mod losses;
mod mods;
mod nested;
mod no_code;
mod save_steps;
mod scenes;
mod shared;
mod validation;

use hecs::{Entity, World};
use save_hecs::migrate::Migration;
use save_hecs::prelude::*;
use save_hecs::{Error, ErrorKind, Registration, Registry};
use save_tests::*;
use serde::{Deserialize, Serialize};

/// Declares types with all the derives that a test needs.
macro_rules! types {
    ($($item:item)*) => {$(
        #[derive(serde::Serialize, serde::Deserialize, Clone, Debug, PartialEq)]
        $item
    )*};
}
use types;

types! {
    struct Health { current: u32, max: u32 }
    struct Follows(Entity);
    struct Marker;
}

fn health(current: u32) -> Health {
    Health { current, max: 10 }
}

fn of<T: Saved>(key: &'static str) -> Registration {
    Registration::of::<T>(key)
}

/// One release of a game.
fn game(
    types: impl IntoIterator<Item = Registration>,
    steps: impl IntoIterator<Item = Migration>,
) -> Registry {
    let mut registry = registry(types);
    steps.into_iter().for_each(|step| registry.add_migration(step).unwrap());
    registry
}

fn named(world: &World, name: &str) -> Entity {
    world.find_stable(name).unwrap_or_else(|| panic!("there is no {name:?}"))
}

/// Why `bytes` do not load.
fn refusal(bytes: &[u8], registry: &Registry) -> Error {
    load(bytes, registry).map(|(_, restored)| restored).unwrap_err()
}

/// Loads `bytes` and saves again, as a session of play does.
fn resave(bytes: &[u8], registry: &Registry) -> Vec<u8> {
    save(&load(bytes, registry).unwrap().0, registry).unwrap()
}

fn descriptions(restored: &Restored) -> Vec<&str> {
    restored.migrations().iter().map(|step| &*step.description).collect()
}

fn dropped(restored: &Restored) -> Vec<&str> {
    restored.dropped().iter().map(|dropped| &*dropped.field).collect()
}
