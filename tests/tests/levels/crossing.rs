//! References that cross the edge of a scene, and the handles that come back for them.

use save_hecs::{Missing, WarningKind};

use super::*;

#[derive(Saveable, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[saveable("route")]
pub struct Route {
    pub to: Entity,
    #[serde(skip)]
    pub steps: u32,
}

#[derive(Saveable, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[saveable("grudge", drop_if_lost)]
pub struct Grudge(pub Entity);

fn followed(world: &World, id: &str) -> Entity {
    get::<Follows>(world, called(world, id)).0
}

fn in_the_cave() -> World {
    let mut world = World::new();
    world.enter_scene("cave").unwrap();
    world
}

fn sorted(world: &World) -> Vec<Entity> {
    let mut all = Vec::from_iter(world.query::<Entity>().with::<&InScene>().iter());
    all.sort();
    all
}

#[test]
fn every_entity_comes_back_under_its_handle_which_nobody_gets_meanwhile() {
    let game = Game::new()
        .prefab("lamp", |build| _ = [build.root((Damage(1),)), build.spawn("glow", (Transient,))])
        .scene("hall", |build| {
            build.spawn("untouched", (Damage(1),));
            build.spawn("changed", (Damage(2), name("Changed")));
            build.spawn("mist", (Transient,));
        });
    let mut world = World::new();
    game.enter(&mut world, "hall");
    world.spawn_prefab_with("lamp", (InScene::new("hall"),), game.options()).unwrap();
    let changed = called(&world, "Changed");
    set(&mut world, changed, Damage(3));
    let before = sorted(&world);
    assert_eq!(before.len(), 5);

    for _ in 0..2 {
        game.leave(&mut world, "hall");
        let others = [(); 8].map(|()| world.spawn(()).id());
        assert!(before.iter().all(|it| !world.contains(*it) && !others.contains(&it.id())));
        game.enter(&mut world, "hall");
        assert_eq!((sorted(&world), called(&world, "Changed")), (before.clone(), changed));
    }
}

#[test]
fn walking_out_and_back_touches_nothing_outside() {
    let mut world = in_the_cave();
    let rock = called(&world, "Rock");
    let route = Route { to: rock, steps: 9 };
    let [hero, twin] = [(); 2].map(|()| world.spawn((route.clone(), Wields(rock))));
    set(&mut world, rock, Follows(hero));
    for scene in ["field/1", "cave"] {
        world.change_scene(scene).unwrap();
    }
    assert_eq!(Vec::from_iter(world.query_mut::<Entity>().with::<&Route>()), [hero, twin]);
    assert_eq!((get(&world, hero), world.entity(hero).unwrap().len()), (route, 2));
    assert_eq!((called(&world, "Rock"), followed(&world, "Rock")), (rock, hero));
}

#[test]
fn components_and_resources_find_a_stored_scenes_entities_after_any_number_of_loads() {
    let mut world = in_the_cave();
    let coin = world.spawn((name("Coin"), InScene::new("cave")));
    world.spawn((name("Miser"), Follows(coin)));
    let mut quest = Follows(called(&world, "Rock"));
    world.leave_scene("cave").unwrap();
    for _ in 0..3 {
        let save = world.snapshot_with(SnapshotOptions::new().resource(&quest)).unwrap();
        assert_eq!(save.lost_references().unwrap(), []);
        let (loaded, mut restored) = Game::new().load(&through_bytes(&save)).unwrap();
        assert_eq!((restored.unresolved(), restored.unknown()), (&[][..], &[][..]));
        (world, quest) = (loaded, restored.take_resource().unwrap());
        world.spawn((Damage(0),));
        assert!(!world.contains(quest.0));
    }
    world.enter_scene("cave").unwrap();
    assert_eq!(quest.0, called(&world, "Rock"));
    assert_eq!(followed(&world, "Miser"), called(&world, "Coin"));
}

#[test]
fn a_reference_follows_its_entity_when_the_name_moves_on() {
    let game = Game::new().scene("camp", |build| {
        let leader = build.named("leader");
        build.spawn("squire", (name("Squire"), Follows(leader)));
    });
    let mut world = World::new();
    let knight = world.spawn((StableId::new("leader"), name("Knight")));
    game.enter(&mut world, "camp");
    world.spawn((name("Page"), Follows(knight), InScene::new("camp")));
    game.leave(&mut world, "camp");
    world.remove_one::<StableId>(knight).unwrap();
    world.spawn((StableId::new("leader"),));

    for mut world in [game.load(&game.save(&world)).unwrap().0, world] {
        game.enter(&mut world, "camp");
        let knight = called(&world, "Knight");
        assert_eq!(["Squire", "Page"].map(|id| followed(&world, id)), [knight; 2]);
    }
}

#[test]
fn a_reference_to_a_destroyed_entity_does_not_turn_to_the_authored_one() {
    let game = Game::new().scene("camp", |build| {
        let leader = build.named("leader");
        build.spawn("squire", (name("Squire"), Follows(leader)));
    });
    let mut world = World::new();
    world.spawn((StableId::new("leader"),));
    game.enter(&mut world, "camp");
    let (squire, decoy) = (called(&world, "Squire"), world.spawn((Damage(0),)));
    set(&mut world, squire, Follows(decoy));
    world.despawn(decoy).unwrap();
    game.leave(&mut world, "camp");
    game.enter(&mut world, "camp");
    assert!(!world.contains(followed(&world, "Squire")));
}

#[test]
fn a_target_that_died_while_the_scene_was_away_is_reported_and_its_namesake_not_taken() {
    let mut world = in_the_cave();
    let enemy = world.spawn((StableId::new("enemy"),));
    world.spawn((name("Wolf"), Grudge(enemy), Follows(enemy), InScene::new("cave")));
    world.leave_scene("cave").unwrap();
    world.despawn(enemy).unwrap();
    world.spawn((StableId::new("enemy"),));

    for mut world in [reloaded(&world), world] {
        let restored = world.enter_scene("cave").unwrap();
        let wolf = Some(called(&world, "Wolf"));
        let reported =
            restored.unresolved().iter().map(|it| (it.owner, &*it.component, &it.target));
        assert_eq!(
            Vec::from_iter(reported),
            [(wolf, "follows", &Missing::Lost), (wolf, "grudge", &Missing::ComponentDropped)]
        );
        assert!(count::<Grudge>(&world) == 0 && !world.contains(followed(&world, "Wolf")));
    }
}

#[test]
fn a_stored_scene_finds_an_unsaved_entity_by_its_name_after_a_load() {
    let mut world = in_the_cave();
    let camera = world.spawn((StableId::new("camera"), Transient));
    world.spawn((name("Actor"), Follows(camera), InScene::new("cave")));
    world.leave_scene("cave").unwrap();
    for is_linked_first in [true, false] {
        let mut world = reloaded(&reloaded(&world));
        let camera = world.spawn((StableId::new("camera"), Transient));
        if is_linked_first {
            world.resolve_references().unwrap();
        }
        world.enter_scene("cave").unwrap();
        assert_eq!(followed(&world, "Actor"), camera);
    }
}

#[test]
fn a_handle_from_before_a_quickload_never_comes_back() {
    let mut world = in_the_cave();
    let coin = world.spawn((name("Coin"), InScene::new("cave")));
    world.spawn((name("Miser"), Follows(coin)));
    let stale = sorted(&world);
    world.leave_scene("cave").unwrap();
    let save = world.snapshot().unwrap();
    for _ in 0..50 {
        world.restore(&save).unwrap();
        world.enter_scene("cave").unwrap();
        assert_eq!(followed(&world, "Miser"), called(&world, "Coin"));
        assert!(stale.iter().all(|entity| !world.contains(*entity)));
        world.leave_scene("cave").unwrap();
    }
    assert!(world.spawn(()).id() < 30, "the ids are used again");
}

#[test]
fn a_snapshot_of_some_entities_never_reaches_into_another_worlds_scene() {
    let [mut ours, mut theirs] = [in_the_cave(), in_the_cave()];
    let visitor = theirs.spawn((name("Visitor"), Follows(called(&theirs, "Rock"))));
    ours.leave_scene("cave").unwrap();
    theirs.leave_scene("cave").unwrap();
    let options = SnapshotOptions::new().scope(Scope::entities([visitor]));
    let restored = ours.merge(&theirs.snapshot_with(options).unwrap()).unwrap();
    assert_eq!(restored.unresolved()[0].target, Missing::Lost);
    ours.enter_scene("cave").unwrap();
    assert!(!ours.contains(followed(&ours, "Visitor")));
}

#[test]
fn a_merged_world_brings_the_references_into_and_out_of_its_scenes() {
    let played = |scene: &str, id: &str| {
        let mut world = World::new();
        let sign = world.enter_scene(scene).unwrap().spawned()[0];
        let reader = world.spawn((name(id), Follows(sign)));
        set(&mut world, sign, Follows(reader));
        world.leave_scene(scene).unwrap();
        world
    };
    let mut world = played("field/1", "One");
    world.merge(&played("field/2", "Two").snapshot().unwrap()).unwrap();
    for (scene, id) in [("field/1", "One"), ("field/2", "Two")] {
        world.enter_scene(scene).unwrap();
        assert_eq!(followed(&world, id), called(&world, scene));
        assert_eq!(followed(&world, scene), called(&world, id));
    }
}

#[test]
fn two_scenes_that_are_not_live_together_can_use_one_name() {
    let exit = |damage| {
        move |build: &mut Builder| {
            let exit = build.named("exit");
            build.spawn("exit", (StableId::new("exit"), Damage(damage)));
            build.spawn("arrow", (name("Arrow"), Follows(exit)));
        }
    };
    let game = Game::new().scene("attic", exit(10)).scene("cellar", exit(20));
    let mut world = World::new();
    for (scene, damage) in [("attic", 10), ("cellar", 20), ("attic", 11), ("cellar", 21)] {
        let restored = world.change_scene_with(scene, game.options()).unwrap();
        assert_eq!(restored.warnings(), []);
        let exit = world.find_stable("exit").unwrap();
        assert_eq!((get(&world, exit), followed(&world, "Arrow")), (Damage(damage), exit));
        set(&mut world, exit, Damage(damage + 1));
        world = game.load(&game.save(&world)).unwrap().0;
    }
}

#[test]
fn past_the_bound_only_saved_references_return_and_ids_are_used_again() {
    let mut world = in_the_cave();
    let [rock, chest, goblin] = ["Rock", "Chest", "Goblin"].map(|id| called(&world, id));
    let sword = world.find_part(goblin, "sword").unwrap();
    world.spawn((Follows(rock), Wields(sword)));
    let mut quest = Follows(goblin);
    for field in 0..100 {
        let scene = format!("field/{field}");
        let options = LevelOptions::new().most_parked(8).resource(&mut quest);
        world.change_scene_with(&scene, options).unwrap();
        if field == 0 {
            world.spawn((Follows(chest), InScene::new(scene)));
        }
    }
    assert!(world.reserve_entity().id() < 20);

    let spawned = world.change_scene("cave").unwrap().spawned().len();
    assert_eq!(["Rock", "Chest", "Goblin"].map(|id| called(&world, id)), [rock, chest, goblin]);
    assert!(spawned == 4 && !world.contains(sword));
}

#[test]
fn a_reference_to_a_key_that_a_patch_removes_is_reported_and_works_when_the_key_returns() {
    let with = Game::new().scene("yard", |build| _ = build.spawn("dog", (name("Dog"),)));
    let without = Game::new().scene("yard", |_| {});
    let mut world = World::new();
    with.enter(&mut world, "yard");
    world.spawn((name("Owner"), Follows(called(&world, "Dog"))));
    with.leave(&mut world, "yard");

    let (mut world, _) = without.load(&with.save(&world)).unwrap();
    let restored = without.enter(&mut world, "yard");
    assert_eq!(restored.unmatched()[0].key.as_deref(), Some("dog"));
    assert!(!world.contains(followed(&world, "Owner")));
    let while_live = without.save(&world);
    without.leave(&mut world, "yard");

    let (mut world, _) = with.load(&without.save(&world)).unwrap();
    with.enter(&mut world, "yard");
    for world in [world, with.load(&while_live).unwrap().0] {
        assert_eq!(followed(&world, "Owner"), called(&world, "Dog"));
    }
}

#[test]
fn a_component_that_cannot_be_linked_is_reported_and_stops_no_other() {
    #[derive(Serialize, Deserialize)]
    struct Spell(#[serde(deserialize_with = "refuse")] u8, Entity);

    fn refuse<'de, D: serde::Deserializer<'de>>(_: D) -> std::result::Result<u8, D::Error> {
        Err(serde::de::Error::custom("it has fizzled"))
    }

    let mut game = Game::new()
        .prefab("fan", |build| {
            let star = build.named("star");
            build.root((name("Fan"), Follows(star)));
        })
        .scene("stage", |build| _ = build.spawn("star", (StableId::new("star"),)));
    game.0.register(save_hecs::Registration::of::<Spell>("spell")).unwrap();
    let mut world = World::new();
    game.spawn(&mut world, "fan", "fan");
    world.spawn((Spell(0, followed(&world, "Fan")),));

    let restored = game.enter(&mut world, "stage");
    assert_eq!(Some(followed(&world, "Fan")), world.find_stable("star"));
    let [warning] = restored.warnings() else { panic!("{restored:?}") };
    assert!(warning.kind == WarningKind::Reference && warning.message.contains("it has fizzled"));
}

#[test]
fn the_references_that_version_0_1_saved_across_scenes_still_link() {
    // Version 0.1.0 wrote it after leaving both fields.
    let bytes = include_bytes!("crossing-0.1.save");
    let (mut world, _) = Game::new().load(&Snapshot::from_bytes(bytes).unwrap()).unwrap();
    for scene in ["field/1", "field/2", "field/1"] {
        world.change_scene(scene).unwrap();
        world = reloaded(&world);
    }
    world.enter_scene("field/2").unwrap();
    for [from, to] in [["Reader", "field/1"], ["field/1", "field/2"], ["field/2", "Reader"]] {
        assert_eq!(followed(&world, from), called(&world, to));
    }
}

#[test]
fn a_name_that_one_of_the_builders_own_parts_has_had_is_not_taken_for_a_patch() {
    let game = Game::new().scene("camp", |build| {
        let leader = build.named("leader");
        build.spawn("knight", (name("Knight"), StableId::new("leader")));
        build.spawn("squire", (name("Squire"), Follows(leader)));
    });
    let mut world = World::new();
    game.enter(&mut world, "camp");
    let (mut world, _) = game.load(&game.save(&world)).unwrap();
    let leader = world.remove_one::<StableId>(called(&world, "Knight")).unwrap();
    world.spawn((leader,));
    let (world, _) = game.load(&game.save(&world)).unwrap();
    assert_eq!(followed(&world, "Squire"), called(&world, "Knight"));
}

#[test]
fn a_patch_that_removes_an_entity_of_a_live_scene_says_so_if_the_player_refers_to_it() {
    let with = Game::new().scene("yard", |build| _ = build.spawn("dog", (name("Dog"),)));
    let mut world = World::new();
    with.enter(&mut world, "yard");
    world.spawn((Follows(called(&world, "Dog")),));
    let (_, restored) = Game::new().scene("yard", |_| {}).load(&with.save(&world)).unwrap();
    assert_eq!(restored.unmatched()[0].key.as_deref(), Some("dog"));
}

#[test]
fn a_scenes_component_that_refers_to_a_name_keeps_the_builders_skipped_fields() {
    let game = Game::new().scene("road", |build| {
        let to = build.named("player");
        build.spawn("scout", (name("Scout"), Route { to, steps: 5 }));
    });
    let mut world = World::new();
    world.spawn((StableId::new("player"),));
    game.enter(&mut world, "road");
    game.leave(&mut world, "road");
    game.enter(&mut world, "road");
    for world in [&game.load(&game.save(&world)).unwrap().0, &world] {
        let to = world.find_stable("player").unwrap();
        assert_eq!(get::<Route>(world, called(world, "Scout")), Route { to, steps: 5 });
    }
}

#[test]
fn linking_a_waiting_reference_keeps_skipped_fields_and_shared_data() {
    use std::sync::Arc;

    #[derive(Saveable, Serialize, Deserialize, Clone)]
    #[saveable("fan")]
    struct Fan {
        idol: Entity,
        #[serde(skip)]
        cheers: u32,
        song: Arc<String>,
        rival: Option<Arc<Entity>>,
    }

    let game = Game::new()
        .prefab("ticket", |build| {
            let star = build.named("star");
            build.root((name("Ticket"), Follows(star)));
        })
        .scene("stage", |build| _ = build.spawn("star", (StableId::new("star"),)));
    for is_built in [false, true] {
        let mut world = World::new();
        let ticket = game.spawn(&mut world, "ticket", "ticket");
        let (idol, song) = (followed(&world, "Ticket"), Arc::new("la".to_owned()));
        let rivals = [Arc::new(idol), Arc::new(ticket)];
        let fans = [0, 1].map(|n| {
            let rival = Some(rivals[n].clone());
            world.spawn((Fan { idol, cheers: 5 + n as u32, song: song.clone(), rival },))
        });
        if is_built {
            game.enter(&mut world, "stage");
        } else {
            world.spawn((StableId::new("star"),));
            world.resolve_references().unwrap();
        }
        let star = world.find_stable("star").unwrap();
        let [first, second] = fans.map(|fan| get::<Fan>(&world, fan));
        assert_eq!([first.idol, second.idol, *first.rival.unwrap()], [star; 3]);
        assert_eq!([first.cheers, second.cheers], [5, 6]);
        assert!(Arc::ptr_eq(&first.song, &song) && Arc::ptr_eq(&second.song, &song));
        assert!(Arc::ptr_eq(&second.rival.unwrap(), &rivals[1]));
    }
}

#[test]
fn a_diff_compares_references_into_a_stored_scene_by_what_they_lead_to() {
    use save_hecs::diff::DiffOptions;

    // Each of the `earlier` entities shifts the handles of all that follow.
    let save = |earlier: usize, wanted: &str| {
        let mut world = World::new();
        for _ in 0..earlier {
            world.spawn((Transient,));
        }
        world.enter_scene("cave").unwrap();
        world.spawn((name("Coin"), Damage(70), InScene::new("cave")));
        world.spawn((name("Gem"), Damage(71), InScene::new("cave")));
        world.spawn((Damage(72), Follows(called(&world, wanted))));
        world.leave_scene("cave").unwrap();
        through_bytes(&world.snapshot().unwrap())
    };
    let by_damage = DiffOptions { id_component: Some("damage".into()), ..Default::default() };
    for options in [DiffOptions::default(), by_damage] {
        for left in ["Coin", "Gem", "Rock", "Chest"] {
            for right in ["Coin", "Rock"] {
                let mut found = save(0, left).diff(&save(3, right), &options).unwrap();
                found.retain(|difference| difference.section.is_none());
                assert_eq!(found.len(), usize::from(left != right), "{found:#?}");
                if (left, right) == ("Gem", "Coin") && options.id_component.is_some() {
                    let targets =
                        [71, 70].map(|id| format!(r#"entity damage={id} in section "cave""#));
                    assert_eq!(found[0].sides().map(str::to_owned), targets);
                }
            }
        }
    }
}
