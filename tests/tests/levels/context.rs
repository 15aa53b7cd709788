//! Builders that take things from the game, which must get every one back.

use std::collections::BTreeSet;

use save_hecs::{Context, Error, ErrorKind, SavedForm};

use super::*;

#[derive(Default)]
struct Engine {
    /// By the entity that a builder made each for.
    sounds: BTreeSet<Entity>,
    joints: BTreeSet<u32>,
    made: u32,
    is_broken: bool,
}

impl Engine {
    fn joint(&mut self, to: Entity) -> Joint {
        self.made += 1;
        self.joints.insert(self.made);
        Joint(self.made, to)
    }

    /// Checks that it holds just what the world uses.
    fn matches(&self, world: &World) {
        assert_eq!(self.joints, world.query::<&Joint>().iter().map(|joint| joint.0).collect());
        assert_eq!(self.sounds, world.query::<Entity>().with::<&Sprite>().iter().collect());
    }
}

impl Context for Engine {
    fn removing(&mut self, _: &World, entities: &[Entity]) {
        self.sounds.retain(|owner| !entities.contains(owner));
    }
}

#[derive(Clone)]
struct Joint(u32, Entity);

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("joint", saved_form)]
struct SavedJoint(Entity);

impl SavedForm for SavedJoint {
    type Component = Joint;
    type Context = Engine;

    fn save(joint: &Joint, _: &Engine) -> Self {
        Self(joint.1)
    }

    fn load(self, _: Entity, engine: &mut Engine) -> Joint {
        engine.joint(self.0)
    }

    fn release(joint: &Joint, engine: &mut Engine) {
        assert!(engine.joints.remove(&joint.0));
    }
}

save_hecs::prefab!("bell", |build| {
    let bell = build.root((Sprite(1),));
    let clapper = build.spawn("clapper", (Sprite(2),));
    let engine = build.context::<Engine>()?;
    engine.sounds.extend([bell, clapper]);
    let (joint, is_broken) = (engine.joint(bell), engine.is_broken);
    build.insert(clapper, (joint,));
    if is_broken { Err(Error::new(ErrorKind::Io, "no such sound")) } else { Ok(()) }
});

save_hecs::scene!("belfry", |build| {
    ["left", "right"].into_iter().try_for_each(|key| build.prefab(key, "bell", ()).map(drop))
});

fn with(engine: &mut Engine) -> LevelOptions<'_> {
    LevelOptions::new().context(engine)
}

fn save(world: &World, engine: &Engine) -> Snapshot {
    through_bytes(&world.snapshot_with(SnapshotOptions::new().context(engine)).unwrap())
}

#[test]
fn loads_and_scene_changes_leave_no_ghosts() {
    let (mut world, mut engine) = (World::new(), Engine::default());
    world.spawn_prefab_with("bell", (StableId::new("kept"),), with(&mut engine)).unwrap();
    world.spawn_prefab_with("bell", (), with(&mut engine)).unwrap();
    world.enter_scene_with("belfry", with(&mut engine)).unwrap();
    let clapper = world.find_authored("belfry", "left/clapper").unwrap();
    engine.sounds.remove(&clapper);
    engine.joints.remove(&get::<Joint>(&world, clapper).0);
    world.despawn(clapper).unwrap();

    let save = save(&world, &engine);
    world.restore_with(&save, RestoreOptions::new().context(&mut engine)).unwrap();
    engine.matches(&world);
    for (scene, joints) in [("field/1", 2), ("belfry", 3)] {
        world.change_scene_with(scene, with(&mut engine)).unwrap();
        assert_eq!((engine.joints.len(), count::<Joint>(&world)), (joints, joints));
    }
}

#[test]
fn a_builder_that_fails_leaves_the_world_and_the_game_as_they_were() {
    let (mut world, mut engine) = (World::new(), Engine::default());
    let bell = world.spawn_prefab_with("bell", (), with(&mut engine)).unwrap();
    let (save, len) = (save(&world, &engine), world.len());
    engine.is_broken = true;

    let errors = [
        world.restore_with(&save, RestoreOptions::new().context(&mut engine)).unwrap_err(),
        world.spawn_prefab_with("bell", (), with(&mut engine)).unwrap_err(),
        world.enter_scene_with("belfry", with(&mut engine)).unwrap_err(),
    ];
    assert!(
        errors.iter().all(|error| error.to_string().ends_with(r#"prefab "bell": no such sound"#))
    );
    assert!(
        world.restore(&save).unwrap_err().to_string().contains("needs a `levels::context::Engine`")
    );
    assert!(world.contains(bell) && world.len() == len && !world.scene("belfry").is_visited());
    engine.matches(&world);
}

#[test]
fn a_saved_form_keeps_its_reference_without_the_context_and_is_not_loaded_again() {
    let (mut world, mut engine) = (World::new(), Engine::default());
    world.enter_scene("cave").unwrap();
    let rope = world.spawn((StableId::new("rope"), engine.joint(called(&world, "Rock"))));
    world.leave_scene("cave").unwrap();
    let save = save(&world, &engine);
    world.enter_scene("cave").unwrap();
    assert_eq!((get::<Joint>(&world, rope).1, engine.made), (called(&world, "Rock"), 1));

    world.restore_with(&save, RestoreOptions::new().context(&mut engine)).unwrap();
    world.enter_scene("cave").unwrap();
    assert_eq!(get::<Joint>(&world, rope).1, called(&world, "Rock"));
}

#[test]
fn no_handle_is_released_while_a_saved_form_cannot_be_looked_into() {
    let (mut world, mut engine) = (World::new(), Engine::default());
    world.enter_scene("cave").unwrap();
    let [rock, chest] = ["Rock", "Chest"].map(|id| called(&world, id));
    world.spawn((engine.joint(rock),));
    world.leave_scene_with("cave", LevelOptions::new().most_parked(0)).unwrap();
    world.enter_scene("cave").unwrap();
    assert!(world.contains(rock) && world.contains(chest));

    world.leave_scene_with("cave", with(&mut engine).most_parked(0)).unwrap();
    world.enter_scene("cave").unwrap();
    assert!(world.contains(rock) && !world.contains(chest));
}

#[test]
fn a_change_of_scene_that_fails_leaves_the_old_scene_live() {
    let (mut world, mut engine) = (World::new(), Engine::default());
    world.enter_scene_with("belfry", with(&mut engine)).unwrap();
    let before = save(&world, &engine).to_bytes().unwrap();
    let game = Game::new().scene("bad", |build| _ = build.root(()));
    world.change_scene_with("bad", game.options().context(&mut engine)).unwrap_err();
    assert_eq!(save(&world, &engine).to_bytes().unwrap(), before);
    engine.matches(&world);
}

#[test]
fn a_component_that_another_is_laid_over_is_released() {
    let game = Game::new()
        .prefab("hinge", |build| {
            let joint = build.context::<Engine>().unwrap().joint(Entity::DANGLING);
            build.root((joint,));
        })
        .scene("gate", |build| {
            let engine = build.context::<Engine>().unwrap();
            let [first, second] = [(); 2].map(|()| engine.joint(Entity::DANGLING));
            let hinge = build.prefab("hinge", "hinge", (first,)).unwrap();
            build.insert(hinge, (second,));
        });
    let (mut world, mut engine) = (World::new(), Engine::default());
    let own = engine.joint(Entity::DANGLING);
    world.spawn_prefab_with("hinge", (own,), game.options().context(&mut engine)).unwrap();
    engine.matches(&world);
    world.enter_scene_with("gate", game.options().context(&mut engine)).unwrap();
    engine.matches(&world);
}

#[test]
fn a_change_of_scene_says_why_it_has_released_no_handle() {
    let (mut world, mut engine) = (World::new(), Engine::default());
    world.enter_scene("cave").unwrap();
    world.spawn((engine.joint(Entity::DANGLING),));
    let restored = world.change_scene_with("field/1", LevelOptions::new().most_parked(0)).unwrap();
    assert!(restored.warnings()[0].message.contains("no handle of a stored scene"));
}
