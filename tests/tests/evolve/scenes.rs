//! Steps that rename a scene or a prefab, or reach into a scene that is not live.

use save_hecs::file::Content;
use save_hecs::migrate::SavedValue;
use save_hecs::store::{MemoryStorage, Shelf, SlotOptions, SlotStatus};

use super::*;

/// A game whose scene has a chest and a guard, made from a prefab with a sword.
pub fn with_cave(scene: &str, prefab: &'static str, steps: Vec<Migration>) -> Registry {
    let mut registry =
        game([of::<Health>("health"), of::<Follows>("follows"), of::<u32>("gold")], steps);
    let goblin = move |build: &mut Builder| {
        let goblin = build.root((health(10),));
        build.spawn("sword", (Follows(goblin),));
        Ok(())
    };
    let cave = move |build: &mut Builder| {
        build.spawn("chest", (100u32,));
        build.prefab("guard", prefab, ()).map(drop)
    };
    registry.add_prefab(prefab, goblin).unwrap();
    registry.add_scene(scene, cave).unwrap();
    registry
}

/// The chest is looted, the guard is hurt, and a second goblin has come.
pub fn after_the_raid(leave: bool) -> Snapshot {
    let (mut world, old) = (World::new(), with_cave("cave", "goblin", Vec::new()));
    let options = || LevelOptions::new().registry(&old);
    world.enter_scene_with("cave", options()).unwrap();
    world.insert_one(world.find_authored("cave", "chest").unwrap(), 3u32).unwrap();
    world.insert_one(world.find_authored("cave", "guard").unwrap(), health(1)).unwrap();
    world.spawn_prefab_with("goblin", (health(2), InScene::new("cave")), options()).unwrap();
    world.scene_mut("cave").set_flag("raided", true);
    if leave {
        world.leave_scene_with("cave", options()).unwrap();
    }
    world.snapshot_with(SnapshotOptions::new().registry(&old)).unwrap()
}

pub fn enter(bytes: &[u8], scene: &str, registry: &Registry) -> World {
    let (mut world, _) = load(&resave(bytes, registry), registry).unwrap();
    if !world.scene(scene).is_live() {
        world.enter_scene_with(scene, LevelOptions::new().registry(registry)).unwrap();
    }
    world
}

#[test]
fn a_scene_and_a_prefab_are_renamed() {
    let step = Migration::save(1, "", |save| {
        save.rename_scene("cave", "mine.1")?;
        Ok(save.rename_prefab("goblin", "orc")?)
    });
    let today = with_cave("mine.1", "orc", vec![step]);
    for leave in [false, true] {
        let mut world = enter(&after_the_raid(leave).to_bytes().unwrap(), "mine.1", &today);
        assert!(world.scene("mine.1").flag("raided") && !world.scene("cave").is_visited());
        assert_eq!(only::<u32>(&world), 3);
        assert_eq!(
            get::<Health>(&world, world.find_authored("mine.1", "guard").unwrap()),
            health(1)
        );
        assert_eq!(world.query_mut::<&Follows>().into_iter().count(), 2);
        world.leave_scene_with("mine.1", LevelOptions::new().registry(&today)).unwrap();
        assert_eq!(world.query_mut::<&Health>().into_iter().count(), 0);
    }
}

#[test]
fn a_step_moves_data_out_of_a_stored_scene() {
    let step = Migration::save(1, "", |save| {
        save.edit(("gold", 1), |gold| Ok(gold.set("", gold.to::<u32>()? * 10)?))?;
        let Some(mut save) = save.whole() else { return Ok(()) };
        let mut total = 0;
        for name in save.stored_scenes()? {
            save.edit_scene(&name, |scene| {
                for chest in scene.entities_with("gold") {
                    total += scene.take(chest, ("gold", 1))?.unwrap().to::<u32>()?;
                }
                Ok(())
            })?;
        }
        Ok(save.set_resource(("gold", 1), SavedValue::new(total)?)?)
    });
    let (bytes, today) =
        (after_the_raid(true).to_bytes().unwrap(), with_cave("cave", "goblin", vec![step]));
    assert_eq!(load(&bytes, &today).unwrap().1.resource::<u32>(), Some(&30));
    assert_eq!(enter(&bytes, "cave", &today).query_mut::<&u32>().into_iter().count(), 0);
}

#[test]
fn a_reference_cannot_be_carried_out_of_its_scene() {
    let step = Migration::save(1, "", |save| {
        let (Some(mut save), mut stray) = (save.whole(), None) else { return Ok(()) };
        save.edit_scene("cave", |scene| {
            stray = scene.entities().pop();
            Ok(())
        })?;
        Ok(save.set_resource(("follows", 1), SavedValue::new(stray.unwrap())?)?)
    });
    let error = refusal(
        &after_the_raid(true).to_bytes().unwrap(),
        &with_cave("cave", "goblin", vec![step]),
    );
    assert!(error.message().contains("an entity of another section"), "{error}");
}

#[test]
fn a_gap_for_a_stored_scene_is_found_at_the_load() {
    let step = |to| Migration::save(to, "", |_| Ok(()));
    let bytes = after_the_raid(true).to_bytes().unwrap();
    let bytes = resave(&bytes, &with_cave("cave", "goblin", vec![step(1)]));
    let error = refusal(&bytes, &with_cave("cave", "goblin", vec![step(2)]));
    assert_eq!(error.kind(), ErrorKind::MigrationGap);
}

fn slots_of(registry: &Registry, storage: &MemoryStorage) -> Slots {
    let options = SlotOptions { loadable: registry.loadable(), ..SlotOptions::default() };
    Slots::new(storage.clone()).with_options(options)
}

#[test]
fn the_menu_knows_which_content_a_save_lacks() {
    let storage = MemoryStorage::new();
    let slots = slots_of(&with_cave("cave", "goblin", Vec::new()), &storage);
    slots.save("inside", &after_the_raid(false)).unwrap();
    slots.save("outside", &after_the_raid(true)).unwrap();
    let needs = [Content::Prefab("goblin".into()), Content::Scene("cave".into())];
    let inside = slots.info("inside").unwrap().unwrap();
    assert_eq!((inside.status(), &inside.meta.unwrap().needs[..]), (SlotStatus::Good, &needs[..]));

    let other = with_cave("mine", "orc", Vec::new());
    let slots = slots_of(&other, &storage);
    for info in slots.list().unwrap() {
        let snapshot = slots.load(&info.slot).unwrap().snapshot;
        let restored = World::new().restore_with(&snapshot, RestoreOptions::new().registry(&other));
        if info.slot == "inside" {
            assert_eq!(
                (info.status(), &info.missing[..]),
                (SlotStatus::MissingContent, &needs[..])
            );
            assert!(info.problem.unwrap().message().contains(r#"the scene "cave""#));
            assert_eq!(restored.unwrap_err().kind(), ErrorKind::NotFound);
        } else {
            assert!(info.status() == SlotStatus::Good && restored.is_ok());
        }
    }

    // A game that plays on without the content makes backups as usual.
    slots.save("inside", &after_the_raid(false)).unwrap();
    assert!(slots.archived(Shelf::Kept).unwrap().is_empty());
}

/// How the menu lists a save of `then` in the game `today`, which must be what a restore does.
#[track_caller]
fn listed(then: &Registry, today: &Registry) -> SlotStatus {
    let world = World::from_iter([(health(1), Marker)]);
    let snapshot = world.snapshot_with(SnapshotOptions::new().registry(then)).unwrap();
    assert_eq!(through_json(&snapshot).meta(), snapshot.meta());
    let storage = MemoryStorage::new();
    slots_of(then, &storage).save("a", &snapshot).unwrap();
    let info = slots_of(today, &storage).list().unwrap().remove(0);
    let refusal = load(&snapshot.to_bytes().unwrap(), today).err();
    assert_eq!(info.problem.as_ref().map(Error::kind), refusal.map(|error| error.kind()));
    info.status()
}

#[test]
fn the_menu_knows_of_a_newer_type_that_has_no_component() {
    let release =
        |version| registry([of::<Health>("health"), of::<Follows>("pet").version(version)]);
    assert_eq!(listed(&release(2), &release(2)), SlotStatus::Good);
    assert_eq!(listed(&release(3), &release(2)), SlotStatus::TooNew);
    assert_eq!(listed(&release(3), &registry([of::<Health>("health")])), SlotStatus::Good);
}

#[test]
fn the_menu_knows_which_keys_are_refused() {
    let then = registry([of::<Health>("health"), of::<Marker>("marker")]);
    let strict = |version, steps: Option<Migration>| {
        let mut today = game([of::<Health>("health").version(version)], steps);
        today.refuse_unknown_keys();
        today
    };
    let typed = Migration::component("health", 2, "", |old: Health| Ok(old));
    assert_eq!(listed(&then, &strict(1, None)), SlotStatus::Unreadable);
    assert_eq!(listed(&then, &strict(2, Some(typed))), SlotStatus::Unreadable);

    let remove = |save: &mut save_hecs::migrate::SaveData| {
        save.remove_all("marker");
        Ok(())
    };
    let untyped = Migration::component_untyped("health", 2, "", remove);
    assert_eq!(listed(&then, &strict(2, Some(untyped))), SlotStatus::Good);
    assert_eq!(listed(&then, &strict(1, Some(Migration::save(1, "", remove)))), SlotStatus::Good);
    let mut declared = strict(1, None);
    declared.declare_dropped("marker", &[]);
    assert_eq!(listed(&then, &declared), SlotStatus::Good);

    // The file still loads, for a restore that salvages.
    let storage = MemoryStorage::new();
    let world = World::from_iter([(Marker,)]);
    let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&then)).unwrap();
    slots_of(&then, &storage).save("a", &snapshot).unwrap();
    slots_of(&strict(1, None), &storage).load("a").unwrap();
}

#[test]
fn content_that_a_step_renames_is_not_missing() {
    let step = Migration::save(1, "", |save| Ok(save.rename_scene("cave", "mine")?));
    let meta = after_the_raid(false).meta().clone();
    assert_eq!(with_cave("mine", "goblin", vec![step.clone()]).missing_content(&meta), []);
    let missing = with_cave("mine", "orc", vec![step]).missing_content(&meta);
    assert_eq!(missing, [Content::Prefab("goblin".into())]);
}

#[test]
fn a_save_does_not_need_a_prefab_whose_instances_are_gone() {
    let (mut world, game) = (World::new(), with_cave("cave", "goblin", Vec::new()));
    let options = || LevelOptions::new().registry(&game);
    world.enter_scene_with("cave", options()).unwrap();
    let goblin = world.spawn_prefab_with("goblin", (), options()).unwrap();
    world.despawn_prefab(goblin);
    let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&game)).unwrap();
    assert_eq!(snapshot.meta().needs, [Content::Scene("cave".into())]);
}

#[test]
fn a_stored_scene_that_nothing_builds_is_reported_and_kept() {
    let (bytes, other) =
        (after_the_raid(true).to_bytes().unwrap(), with_cave("mine", "orc", vec![]));
    let without_builders = game([of::<Health>("health")], []);
    for registry in [&other, &without_builders] {
        let (_, restored) = load(&bytes, registry).unwrap();
        let unmatched = Vec::from_iter(restored.unmatched().iter().map(|it| (&*it.name, &it.key)));
        assert_eq!(unmatched, [("cave", &None)]);
        let world = enter(&resave(&bytes, registry), "cave", &with_cave("cave", "goblin", vec![]));
        assert_eq!(only::<u32>(&world), 3);
    }
    assert_eq!(load(&bytes, &with_cave("cave", "goblin", vec![])).unwrap().1.unmatched(), []);
}

#[test]
fn a_field_that_is_dropped_on_entering_a_scene_keeps_the_original_file() {
    types! {
        struct Life { current: u32 }
    }
    let mut today = game([of::<Life>("health"), of::<Follows>("follows"), of::<u32>("gold")], []);
    today.add_prefab("goblin", |_| Ok(())).unwrap();
    today.add_scene("cave", |_| Ok(())).unwrap();
    let slots = slots_of(&today, &MemoryStorage::new());
    slots.save("slot", &after_the_raid(true)).unwrap();
    let mut world = World::new();
    let loaded = slots.load("slot").unwrap().snapshot;
    world.restore_with(&loaded, RestoreOptions::new().registry(&today)).unwrap();
    let save_and_count_kept = |world: &World| {
        let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&today)).unwrap();
        slots.save("slot", &snapshot).unwrap();
        slots.archived(Shelf::Kept).unwrap().len()
    };
    assert_eq!(save_and_count_kept(&world), 0);

    let restored = world.enter_scene_with("cave", LevelOptions::new().registry(&today)).unwrap();
    assert_eq!((dropped(&restored), save_and_count_kept(&world)), (vec!["max"], 1));
}
