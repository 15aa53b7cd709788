//! What a game does with scenes that it does not enter: their data, the list, resets and older versions.

use save_hecs::migrate::{Migration, SavedValue};
use save_hecs::{ErrorKind, Missing, Registration};

use super::*;

fn data<T: 'static>(game: &Game, world: &World, scene: &str) -> Option<T> {
    world.scene_data_with(scene, game.options()).unwrap()
}

fn hash(world: &World) -> u64 {
    world.state_hash().unwrap()
}

#[test]
fn a_scene_holds_a_value_for_each_key_whether_or_not_it_is_live() {
    let mut world = World::new();
    assert_eq!(world.scene_data::<Damage>("cave").unwrap(), None);
    world.set_scene_data("cave", &Damage(1)).unwrap();
    world.set_scene_data("cave", &health(2, 3)).unwrap();
    world.set_scene_data("field/1", &Damage(4)).unwrap();
    assert!(!world.scene("cave").is_visited());

    world.enter_scene("cave").unwrap();
    world.set_scene_data("cave", &Damage(5)).unwrap();
    assert_eq!(world.stored_scenes().unwrap(), ["field/1"]);
    let mut world = reloaded(&world);
    world.leave_scene("cave").unwrap();
    let (mut world, restored) = Game::new().load(&Game::new().save(&world)).unwrap();
    assert_eq!(restored.unmatched(), []);
    assert_eq!(world.stored_scenes().unwrap(), ["cave", "field/1"]);
    assert_eq!(world.scene_data("cave").unwrap(), Some(Damage(5)));
    assert_eq!(world.scene_data("field/1").unwrap(), Some(Damage(4)));

    world.remove_scene_data::<Damage>("cave").unwrap();
    world.remove_scene_data::<Damage>("field/1").unwrap();
    assert_eq!(world.scene_data::<Damage>("cave").unwrap(), None);
    assert_eq!(world.scene_data("cave").unwrap(), Some(health(2, 3)));
    assert_eq!(world.stored_scenes().unwrap(), ["cave"]);
}

#[test]
fn data_counts_for_the_hash_in_any_order_and_is_rolled_back() {
    let (mut one, mut other) = (World::new(), World::new());
    one.set_scene_data("cave", &Damage(1)).unwrap();
    one.set_scene_data("cave", &health(2, 3)).unwrap();
    other.set_scene_data("cave", &health(2, 3)).unwrap();
    assert_ne!(hash(&one), hash(&other));
    other.set_scene_data("cave", &Damage(1)).unwrap();
    assert_eq!(hash(&one), hash(&other));

    let mut checkpoints = Checkpoints::new(1);
    checkpoints.save(0, &mut one).unwrap();
    one.set_scene_data("cave", &Damage(9)).unwrap();
    one.prepare_scene("cave");
    assert_eq!(one.scene_data("cave").unwrap(), Some(Damage(9)));
    checkpoints.rollback(0, &mut one).unwrap();
    assert_eq!(one.scene_data("cave").unwrap(), Some(Damage(1)));
}

#[test]
fn data_that_cannot_be_kept_is_refused_and_changes_nothing() {
    let mut world = World::new();
    world.set_scene_data("cave", &Damage(1)).unwrap();
    let (before, dead) = (hash(&world), world.spawn(()));
    world.despawn(dead).unwrap();
    let error = world.set_scene_data("cave", &Follows(dead)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsavable);
    assert!(error.to_string().contains("\"cave\""), "{error}");
    assert_eq!(world.set_scene_data("cave", &7u8).unwrap_err().kind(), ErrorKind::Registry);
    assert_eq!(world.set_scene_data("cove", &Damage(2)).unwrap_err().kind(), ErrorKind::NotFound);
    let error = world.scene_data_with::<Damage>("cave", LevelOptions::new().salvage()).unwrap_err();
    assert!(error.to_string().contains("salvage"), "{error}");
    assert_eq!(hash(&world), before);

    let any = Game::new().scene("*", |_| {});
    let error = world.enter_scene_with("$data:cave", any.options()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
}

#[test]
fn data_gets_each_step_once_and_follows_a_renamed_scene() {
    let (old, mut world) = (Game::new(), World::new());
    world.set_scene_data("field/1", &Damage(1)).unwrap();
    world.set_scene_data("field/1", &health(2, 3)).unwrap();

    let mut new = Game::new();
    let step = Migration::save(1, "", |save| {
        save.edit(("damage", 1), |damage| {
            *damage = SavedValue::new(Damage(damage.to::<Damage>()?.0 + 10))?;
            Ok(())
        })?;
        Ok(save.rename_scene("field/1", "field/2")?)
    });
    new.0.add_migration(step).unwrap();
    let (mut world, _) = new.load(&old.save(&world)).unwrap();
    assert_eq!(world.stored_scenes().unwrap(), ["field/2"]);
    assert_eq!(data(&new, &world, "field/2"), Some(Damage(11)));
    world.set_scene_data_with("field/2", &health(4, 5), new.options()).unwrap();
    let (world, _) = new.load(&new.save(&world)).unwrap();
    assert_eq!(data(&new, &world, "field/2"), Some(Damage(11)));
    assert_eq!(data(&new, &world, "field/2"), Some(health(4, 5)));
}

#[test]
fn the_data_of_a_missing_mod_survives_writes_beside_it() {
    #[derive(Serialize, Deserialize, Debug, PartialEq)]
    struct Ore(Vec<u8>);

    let (plain, mut world) = (Game::new(), World::new());
    let mut modded = Game::new().scene("mine", |_| {});
    modded.0.register(Registration::of::<Ore>("ore")).unwrap();
    for scene in ["cave", "mine"] {
        world.set_scene_data_with(scene, &Ore(vec![1, 2]), modded.options()).unwrap();
    }
    let (mut world, restored) = plain.load(&modded.save(&world)).unwrap();
    assert_eq!(Vec::from_iter(restored.unmatched().iter().map(|it| &it.name)), ["mine"]);
    world.set_scene_data("cave", &Damage(1)).unwrap();
    world.remove_scene_data::<Damage>("cave").unwrap();

    let (world, _) = modded.load(&plain.save(&world)).unwrap();
    for scene in ["cave", "mine"] {
        assert_eq!(data(&modded, &world, scene), Some(Ore(vec![1, 2])));
    }
}

#[test]
fn a_scene_that_is_reset_is_built_as_authored_and_its_entities_are_dead() {
    let mut world = World::new();
    let player = world.spawn((StableId::new("player"),));
    world.enter_scene("cave").unwrap();
    let (chest, rock) = (called(&world, "Chest"), called(&world, "Rock"));
    set(&mut world, player, Follows(chest));
    set(&mut world, chest, Follows(player));
    set(&mut world, rock, name("Taken"));
    world.move_to_scene(rock, None);
    world.despawn_prefab(called(&world, "Goblin"));
    world.scene_mut("cave").add("alarms", 1);
    world.set_scene_data("cave", &Damage(1)).unwrap();
    assert_eq!(world.reset_scene("cave").unwrap_err().kind(), ErrorKind::AlreadyExists);

    world.leave_scene("cave").unwrap();
    world.reset_scene("cave").unwrap();
    assert_eq!(world.scene("cave"), save_hecs::Scene::default());
    assert!(world.stored_scenes().unwrap().is_empty());
    for mut world in [reloaded(&world), world] {
        world.enter_scene("cave").unwrap();
        world.leave_scene("cave").unwrap();
        let mut world = reloaded(&world);
        world.enter_scene("cave").unwrap();
        let followed = get::<Follows>(&world, world.find_stable("player").unwrap()).0;
        assert!(!world.contains(followed));
        assert!(!world.satisfies::<&Follows>(called(&world, "Chest")));
        assert!(world.satisfies::<&InScene>(called(&world, "Rock")));
        assert!(!world.satisfies::<&InScene>(called(&world, "Taken")));
        assert_eq!(get::<Health>(&world, called(&world, "Goblin")), health(10, 10));
    }
}

#[test]
fn a_diff_compares_references_out_of_a_stored_scene_by_their_targets() {
    let mut world = World::new();
    let gap = world.spawn(());
    let friends = ["Ada", "Bo"].map(|friend| world.spawn((name(friend),)));
    let player = world.spawn((StableId::new("player"),));
    world.despawn(gap).unwrap();
    world.enter_scene("field/1").unwrap();
    world.spawn((name("Dog"), Follows(friends[0]), InScene::new("field/1")));
    world.spawn((name("Cat"), Follows(player), InScene::new("field/1")));
    world.leave_scene("field/1").unwrap();
    let before = world.snapshot().unwrap();
    let after_visit = |visit: &dyn Fn(&mut World)| {
        let mut world = reloaded(&world);
        world.enter_scene("field/1").unwrap();
        visit(&mut world);
        world.leave_scene("field/1").unwrap();
        let found = before.diff(&world.snapshot().unwrap(), &Default::default()).unwrap();
        Vec::from_iter(found.iter().map(ToString::to_string))
    };

    assert_eq!(after_visit(&|_| {}), [""; 0]);
    let changed =
        after_visit(&|world| set(world, called(world, "Dog"), Follows(called(world, "Bo"))));
    let expected = r#"section "field/1", entity #0 (5v1), component "follows": entity #0 (1v1) -> entity #1 (2v1)"#;
    assert_eq!(changed, [expected]);
}

#[test]
fn a_diff_sees_that_equal_stored_scenes_refer_to_different_entities() {
    let [ada, bo] = ["Ada", "Bo"].map(|followed| {
        let mut world = World::new();
        let friend = world.spawn((name(followed), StableId::new("friend")));
        let other = world.spawn((StableId::new("other"),));
        world.enter_scene("field/1").unwrap();
        world.spawn((Follows(friend), InScene::new("field/1")));
        world.leave_scene("field/1").unwrap();
        if followed == "Bo" {
            set(&mut world, friend, StableId::new("other"));
            set(&mut world, other, StableId::new("friend"));
        }
        world.snapshot().unwrap()
    });
    let found = ada.diff(&bo, &Default::default()).unwrap();
    let in_scene = Vec::from_iter(found.iter().filter(|it| it.section.is_some()));
    assert_eq!(in_scene.len(), 1, "{found:?}");
    assert_eq!(in_scene[0].sides(), [r#"entity "friend""#, r#"entity "other""#]);
}

#[test]
fn resetting_the_only_scene_leaves_nothing_behind() {
    let mut world = World::new();
    let player = world.spawn((name("Player"),));
    let before = hash(&world);
    world.enter_scene("field/1").unwrap();
    world.spawn((Follows(player), InScene::new("field/1")));
    world.leave_scene("field/1").unwrap();
    world.reset_scene("field/1").unwrap();
    world.reset_scene("field/2").unwrap();
    assert_eq!((world.len(), hash(&world)), (1, before));
}

#[test]
fn an_older_scene_reaches_no_stranger() {
    let mut world = World::new();
    let player = world.spawn((StableId::new("player"),));
    world.enter_scene("field/1").unwrap();
    let start = world.snapshot().unwrap();
    // Two lines of play from one save give one lasting name to different entities.
    let mut play = |friend: &str, damage| {
        world.restore(&start).unwrap();
        let friend = world.spawn((name(friend),));
        world.spawn((name("Dog"), Follows(friend), InScene::new("field/1")));
        world.spawn((name("Cat"), Follows(player), InScene::new("field/1")));
        world.set_scene_data("field/1", &Damage(damage)).unwrap();
        world.leave_scene("field/1").unwrap();
        world.enter_scene("field/2").unwrap();
        world.spawn((Follows(friend), InScene::new("field/2")));
        world.leave_scene("field/2").unwrap();
        through_bytes(&world.snapshot().unwrap())
    };
    let older = play("Ada", 1);
    play("Stranger", 2);

    let error = world.accept_older_scene("field/1", &start).unwrap_err();
    assert!(error.kind() == ErrorKind::NotFound && error.to_string().contains("live"), "{error}");
    assert_eq!(world.accept_older_scene("cave", &older).unwrap_err().kind(), ErrorKind::NotFound);
    world.accept_older_scene("field/1", &older).unwrap();
    for mut world in [reloaded(&world), world] {
        assert_eq!(world.scene_data("field/1").unwrap(), Some(Damage(1)));
        let restored = world.enter_scene("field/1").unwrap();
        let lost = Vec::from_iter(restored.unresolved().iter().map(|it| (it.owner, &it.target)));
        assert_eq!(lost, [(Some(called(&world, "Dog")), &Missing::Lost)]);
        let followed = get::<Follows>(&world, called(&world, "Cat")).0;
        assert_eq!(Some(followed), world.find_stable("player"));
    }
}
