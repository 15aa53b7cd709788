//! Migration steps that read the game's context.

use std::rc::Rc;

use hecs::World;
use save_hecs::migrate::Migration;
use save_hecs::prelude::*;
use save_hecs::{Context, Registration, Registry, Staged, compat, migration};
use save_tests::{only, registry, through_bytes};

/// It is neither `Send` nor `Sync`.
struct Icons(Rc<[&'static str]>);

impl Context for Icons {}

fn icons() -> Icons {
    Icons(["sword.png", "shield.png"].into())
}

#[derive(Saveable, serde::Serialize, serde::Deserialize, Clone)]
#[saveable("icon", version = 2)]
struct Icon(String);

#[migration("icon", to = 2)]
fn numbers_become_paths(number: u32, icons: &Icons) -> Icon {
    Icon(icons.0[number as usize].into())
}

fn old_save() -> Snapshot {
    let old = registry([Registration::of::<u32>("icon")]);
    let options = SnapshotOptions::new().registry(&old);
    through_bytes(&World::from_iter([(1u32,)]).snapshot_with(options).unwrap())
}

/// A game for each kind of step, which all do the same.
fn games() -> [Registry; 3] {
    let to_path = |save: &mut save_hecs::migrate::SaveData, icons: &Icons| {
        Ok(save
            .edit(("icon", 1), |icon| Ok(icon.set("", icons.0[icon.to::<usize>()?].to_owned())?))?)
    };
    let mut of_component = registry([Icon::REGISTRATION]);
    of_component.add_migration(Migration::component_untyped_with("icon", 2, "", to_path)).unwrap();
    let mut of_save = registry([Registration::of::<Icon>("icon")]);
    of_save.add_migration(Migration::save_with(1, "", to_path)).unwrap();
    [Registry::global().unwrap(), of_component, of_save]
}

#[test]
fn every_kind_of_step_reads_the_context_also_when_the_load_began_on_another_thread() {
    for game in games() {
        let options = RestoreOptions::new().registry(&game);
        let mut world = World::new();
        world.restore_with(&old_save(), options.clone().context(&mut icons())).unwrap();
        assert_eq!(only::<Icon>(&world).0, "shield.png");

        let staged = std::thread::spawn(|| Staged::new(&old_save(), options)).join().unwrap();
        let decoded = staged.unwrap().reserve(&mut world).unwrap().decode();
        let restored = decoded.commit_with(&mut world, &mut icons()).unwrap();
        assert_eq!((&*only::<Icon>(&world).0, restored.migrations().len()), ("shield.png", 1));
    }
}

#[test]
fn without_the_context_even_a_salvage_load_fails_and_says_what_to_pass() {
    for game in games() {
        let mut world = World::from_iter([(Icon("live.png".into()),)]);
        let options = RestoreOptions::new().registry(&game).salvage();
        let error = world.restore_with(&old_save(), options).unwrap_err();
        assert!(error.message().contains("Icons`; pass one"), "{error}");
        assert_eq!(only::<Icon>(&world).0, "live.png");
    }
}

#[test]
fn an_import_and_the_compatibility_test_accept_a_save_that_needs_the_context() {
    let [_, _, game] = games();
    let bytes = old_save().to_bytes().unwrap();
    let slots = Slots::new(save_hecs::store::MemoryStorage::new());
    slots.import("old", bytes.clone(), save_hecs::store::Replace::Anything).unwrap();

    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("old.save"), bytes).unwrap();
    let sample = World::new().snapshot_with(SnapshotOptions::new().registry(&game)).unwrap();
    let mut options = compat::Options { registry: Some(game), ..Default::default() };
    assert!(compat::check_with(folder.path(), &sample, &options).is_err());
    options.context = Some(|| Box::new(icons()));
    compat::check_with(folder.path(), &sample, &options).unwrap();
}
