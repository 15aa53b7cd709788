//! Features together in one commit, and saves from a game that had a feature which this one lacks.

use hecs::{Entity, World};
use save_hecs::{Context, ErrorKind, Registration, Registry, Relation, Result};
use save_hecs::{SavedForm, SavedSystem, registration};
use save_tests::{load, registry, registry_of, save};

use super::*;

/// A registry of `u32`, the prefab "rat" and the scene "cave".
fn with_levels() -> Registry {
    let mut levels = registry_of::<u32>();
    levels.add_prefab("rat", |build| Ok(_ = build.root((1u32,)))).unwrap();
    levels.add_scene("cave", |build| Ok(_ = build.spawn("chest", (2u32,)))).unwrap();
    levels
}

#[test]
fn a_game_without_builders_refuses_a_save_that_needs_one() {
    let levels = with_levels();
    let mut with_prefab = World::new();
    with_prefab.spawn_prefab_with("rat", (), LevelOptions::new().registry(&levels)).unwrap();
    let mut with_scene = World::new();
    with_scene.enter_scene_with("cave", LevelOptions::new().registry(&levels)).unwrap();

    for (world, needed) in [(with_prefab, r#"prefab "rat""#), (with_scene, r#"scene "cave""#)] {
        let bytes = save(&world, &levels).unwrap();
        let error = load(&bytes, &registry_of::<u32>()).map(drop).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotFound);
        let expected = format!("the save cannot be built: the {needed} is not registered");
        assert_eq!(error.to_string(), expected);

        let mut loaded = World::new();
        let options = RestoreOptions::new().registry(&registry_of::<u32>()).keep_unknown_prefabs();
        let restored =
            loaded.restore_with(&Snapshot::from_bytes(&bytes).unwrap(), options).unwrap();
        assert_eq!(restored.unmatched().len(), 1);
        assert_eq!(loaded.query_mut::<&u32>().into_iter().count(), 1);
    }
}

#[test]
fn a_game_without_builders_carries_what_scenes_remember() {
    let levels = with_levels();
    let options = || LevelOptions::new().registry(&levels);
    let mut world = World::new();
    world.enter_scene_with("cave", options()).unwrap();
    world.insert_one(world.find_authored("cave", "chest").unwrap(), 9u32).unwrap();
    world.scene_mut("cave").set_flag("flooded", true);
    world.leave_scene_with("cave", options()).unwrap();

    let plain = registry_of::<u32>();
    let (between, restored) = load(&save(&world, &levels).unwrap(), &plain).unwrap();
    assert!(restored.unknown().is_empty() && between.scene("cave").flag("flooded"));
    let (mut again, _) = load(&save(&between, &plain).unwrap(), &levels).unwrap();
    again.enter_scene_with("cave", options()).unwrap();
    assert_eq!(*again.get::<&u32>(again.find_authored("cave", "chest").unwrap()).unwrap(), 9);
    assert!(again.scene("cave").flag("flooded"));
}

#[derive(Default)]
struct Log {
    events: Vec<&'static str>,
    refuses: bool,
}

impl Context for Log {
    fn removing(&mut self, world: &World, _: &[Entity]) {
        // A builder's entities are shown in a world of their own when a load fails.
        let is_attached = world.query::<&Parent>().iter().next().is_some();
        self.events.push(if is_attached { "removing" } else { "discarding" });
    }

    fn restored(&mut self, _: &mut World, _: &Restored) {
        self.events.push("restored");
    }
}

struct Body;

#[derive(Serialize, Deserialize)]
struct SavedBody;

impl SavedForm for SavedBody {
    type Component = Body;
    type Context = Log;

    fn save(_: &Body, _: &Log) -> Self {
        Self
    }

    fn load(self, _: Entity, log: &mut Log) -> Body {
        log.events.push("load");
        Body
    }

    fn release(_: &Body, log: &mut Log) {
        log.events.push("release");
    }
}

#[derive(Serialize, Deserialize)]
struct Weather;

impl SavedSystem for Weather {
    type Context = Log;

    fn save(_: &Log) -> Self {
        Self
    }

    fn restore(_: Option<Self>, log: &mut Log) -> Result<()> {
        log.events.push("system");
        if std::mem::take(&mut log.refuses) {
            return Err(save_hecs::Error::new(ErrorKind::Validation, "no"));
        }
        Ok(())
    }

    fn restored(world: &mut World, log: &mut Log) {
        let has_parent = world.query_mut::<&Parent>().into_iter().count() == 1;
        let has_sprite = world.query_mut::<&Sprite>().into_iter().count() == 1;
        log.events.push(if has_parent && has_sprite {
            "system sees all"
        } else {
            "system is early"
        });
    }
}

struct Parent(Entity);

impl Relation for Parent {
    fn links(world: &World) -> Vec<(Entity, Entity)> {
        world.query::<(&Self, Entity)>().iter().map(|(parent, child)| (parent.0, child)).collect()
    }

    fn attach(world: &mut World, parent: Entity, child: Entity) {
        world.insert_one(child, Self(parent)).unwrap();
    }

    fn detach(world: &mut World, child: Entity) {
        world.remove_one::<Self>(child).unwrap();
        // Another crate is free to use the world as it likes.
        let scratch = world.spawn(());
        world.despawn(scratch).unwrap();
    }
}

/// A registry with every feature of a commit, and a world that uses them.
fn everything() -> (Registry, World) {
    let mut types = registry([
        Registration::of::<u32>("number"),
        Registration::relation::<Parent>("parent"),
        registration!(SavedBody, "body", saved_form),
        registration!(Weather, "weather", system),
    ]);
    types.declare_unsaved::<Sprite>();
    types
        .add_prefab("rat", |build| {
            build.context::<Log>()?.events.push("build");
            build.root((1u32, Sprite(1)));
            Ok(())
        })
        .unwrap();
    let mut world = World::new();
    let mut log = Log::default();
    let options = LevelOptions::new().registry(&types).context(&mut log);
    let rat = world.spawn_prefab_with("rat", (), options).unwrap();
    world.spawn((Body, Parent(rat)));
    (types, world)
}

#[test]
fn a_commit_takes_its_features_in_the_documented_order() {
    for exact in [false, true] {
        let (types, mut world) = everything();
        let mut log = Log::default();
        let options = SnapshotOptions::new().registry(&types).context(&log).exact();
        let snapshot = world.snapshot_with(options).unwrap();

        let options = RestoreOptions::new().registry(&types).context(&mut log);
        world.restore_with(&snapshot, if exact { options.exact() } else { options }).unwrap();
        let expected =
            ["build", "system", "removing", "release", "load", "system sees all", "restored"];
        assert_eq!(log.events, expected);
    }
}

#[test]
fn when_the_last_step_that_may_fail_does_the_others_are_undone() {
    let (types, mut world) = everything();
    let mut log = Log { refuses: true, ..Log::default() };
    let options = SnapshotOptions::new().registry(&types).context(&log);
    let snapshot = world.snapshot_with(options).unwrap();
    let before: Vec<Entity> = world.query_mut::<Entity>().into_iter().collect();

    let options = RestoreOptions::new().registry(&types).context(&mut log);
    assert_eq!(world.restore_with(&snapshot, options).unwrap_err().kind(), ErrorKind::Validation);
    assert_eq!(log.events, ["build", "system", "system", "discarding"]);
    assert!(world.query_mut::<Entity>().into_iter().eq(before));
    assert_eq!(Parent::links(&world).len(), 1);
}

#[test]
fn a_relation_that_spawns_while_it_detaches_takes_no_handle_of_the_save() {
    let types =
        registry([Registration::of::<u32>("number"), Registration::relation::<Parent>("parent")]);
    let mut world = World::new();
    let ship = world.spawn((1u32,));
    world.spawn((2u32, Parent(ship)));
    let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&types)).unwrap();

    world.restore_with(&snapshot, RestoreOptions::new().registry(&types)).unwrap();
    let [(parent, child)] = Parent::links(&world)[..] else { panic!("there is one link") };
    assert_eq!([parent, child].map(|entity| *world.get::<&u32>(entity).unwrap()), [1, 2]);
    let later: Vec<Entity> = (0..4).map(|_| world.spawn(())).collect();
    assert!(later.iter().all(|entity| ![parent.id(), child.id()].contains(&entity.id())));
}
