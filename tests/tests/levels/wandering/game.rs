//! The registry of a version: its types, its steps and its builders.

use std::sync::Arc;

use hecs::EntityBuilder;
use save_hecs::Registration;

use super::steps::{self, spelled, type_version};
use super::types::*;
use super::version::{Key, Link, POST, PREFAB_KEYS, ROOT, SCENE_KEYS, SCENES, Step, Version};
use crate::crossing::{Grudge, Route};
use crate::structure::Parent;
use crate::*;

/// The `StableId` that builders ask for. It moves from entity to entity.
pub const LEADER: &str = "leader";

pub fn registry(version: &Version) -> Registry {
    let mut registry = Registry::new();
    add_types(&mut registry, version);
    steps::register(&mut registry, &version.steps, version.has_mod);

    let shared = Arc::new(version.clone());
    let with_version = |builder: fn(&mut Builder, &Version) -> Result<()>| {
        let version = shared.clone();
        move |build: &mut Builder| builder(build, &version)
    };
    let name = |name| spelled(&version.steps, name);
    registry.add_prefab(&name("outpost"), with_version(build_outpost)).unwrap();
    registry.add_prefab(&name("camp"), with_version(build_camp)).unwrap();
    for scene in SCENES.into_iter().filter(|scene| version.has_scene(scene)) {
        registry.add_scene(&name(scene), with_version(build_scene)).unwrap();
    }
    registry
}

fn add_types(registry: &mut Registry, version: &Version) {
    let version_of = |step| type_version(&version.steps, step);
    let mut types = vec![
        Name::REGISTRATION,
        Health::REGISTRATION,
        Loot::REGISTRATION,
        Tile::REGISTRATION,
        Damage::REGISTRATION.version(version_of(Step::Damage)),
        Spot::REGISTRATION.version(version_of(Step::Spot)),
        Lair::REGISTRATION.version(version_of(Step::Lair)),
        Follows::REGISTRATION,
        Route::REGISTRATION,
        Grudge::REGISTRATION,
        SavedTether::REGISTRATION,
        Registration::relation::<Parent>("parent"),
    ];
    if version.has_mod {
        let curse = Curse::REGISTRATION.version(version_of(Step::Curse));
        types.extend([curse, Haunts::REGISTRATION, Omen::REGISTRATION]);
    }
    for registration in types {
        registry.register(registration).unwrap();
    }
    Progress::register(registry).unwrap();
    registry.declare_unsaved::<Sprite>();
    registry.declare_unsaved::<Wields>();
}

fn build_outpost(build: &mut Builder, version: &Version) -> Result<()> {
    spawn_parts(build, version, &PREFAB_KEYS);
    Ok(())
}

fn build_camp(build: &mut Builder, version: &Version) -> Result<()> {
    build.spawn("smoke", (Transient,));
    build.extend(&spelled(&version.steps, "outpost"))
}

fn build_scene(build: &mut Builder, version: &Version) -> Result<()> {
    spawn_parts(build, version, &SCENE_KEYS);
    build.spawn("mist", (Transient,));
    build.prefab(&spelled(&version.steps, POST), &spelled(&version.steps, "outpost"), ())?;
    Ok(())
}

fn spawn_parts(build: &mut Builder, version: &Version, keys: &[Key]) {
    for &key in keys {
        let Some(mut components) = components(build, version, key) else { continue };
        match key {
            ROOT => build.root(components.build()),
            _ => build.spawn(&spelled(&version.steps, key), components.build()),
        };
    }
}

fn components(build: &mut Builder, version: &Version, key: Key) -> Option<EntityBuilder> {
    let design = version.design(key)?;
    let followed = match design.follows {
        Link::Leader => build.named(LEADER),
        Link::Part(ROOT) => build.root(()),
        Link::Part(target) => build.entity(&spelled(&version.steps, target)),
    };
    let mut components = Stats::new(&design.values, version).into_components();
    components.add_bundle((Follows(followed), Sprite(1)));
    Some(components)
}
