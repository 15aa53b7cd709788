//! Saves that meet a later version of their prefabs and scenes.

use std::collections::BTreeMap;

use save_hecs::{Findings, WarningKind};

use save_hecs::{Registration, Relation};

use super::*;
use crate::structure::Parent;

fn orc(components: impl hecs::DynamicBundle + Clone + Send + Sync + 'static) -> Game {
    Game::new().prefab("orc", move |build| _ = build.root(components.clone()))
}

/// What an orc that was `before` and that the player made `mine` is after a patch.
fn patched<T: Component + Clone>(before: T, mine: T, after: T) -> (T, Restored) {
    let (old, mut world) = (orc((before,)), World::new());
    let entity = old.spawn(&mut world, "orc", "orc");
    set(&mut world, entity, mine);
    let (world, restored) = orc((after,)).load(&old.save(&world)).unwrap();
    (get(&world, world.find_stable("orc").unwrap()), restored)
}

fn unmatched(restored: &Restored) -> Vec<&str> {
    restored.unmatched().iter().filter_map(|unmatched| unmatched.key.as_deref()).collect()
}

#[test]
fn untouched_fields_follow_each_patch_and_changed_ones_stay() {
    let (mut game, mut world) = (orc((health(10, 10),)), World::new());
    let hurt = game.spawn(&mut world, "orc", "hurt");
    game.spawn(&mut world, "orc", "whole");
    set(&mut world, hurt, health(3, 10));
    for max in [20, 30] {
        let save = game.save(&world);
        game = orc((health(max, max),));
        world = game.load(&save).unwrap().0;
        let now = ["hurt", "whole"].map(|id| get::<Health>(&world, world.find_stable(id).unwrap()));
        assert_eq!(now, [health(3, max), health(max, max)]);
    }
}

#[test]
fn components_come_and_go_with_a_patch_unless_the_player_had_a_say() {
    let (old, mut world) = (orc((health(1, 1), Damage(1))), World::new());
    let own = old.spawn(&mut world, "orc", "own");
    old.spawn(&mut world, "orc", "stock");
    world.remove_one::<Health>(own).unwrap();
    set(&mut world, own, Damage(2));

    let (world, _) = orc((health(2, 2), name("Orc"))).load(&old.save(&world)).unwrap();
    let has = |id| {
        let mut all = world
            .query_one::<(Option<&Health>, Option<&Damage>, &Name)>(world.find_stable(id).unwrap());
        all.get().map(|(health, damage, _)| (health.copied(), damage.copied())).unwrap()
    };
    assert_eq!([has("own"), has("stock")], [(None, Some(Damage(2))), (Some(health(2, 2)), None)]);
}

#[derive(Saveable, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[saveable("deep")]
struct Deep {
    stats: BTreeMap<String, u32>,
    shield: Option<Health>,
    pair: (u8, u8),
    heading: [f32; 2],
    loot: Vec<u8>,
}

#[test]
fn fields_merge_at_any_depth_but_lists_and_vectors_are_one_value() {
    let deep = |a: u8, b: u8| Deep {
        stats: [("a".into(), a.into()), ("b".into(), b.into())].into(),
        shield: Some(health(a.into(), b.into())),
        pair: (a, b),
        heading: [a.into(), b.into()],
        loot: vec![a, b],
    };
    let (merged, _) = patched(deep(1, 1), deep(2, 1), deep(3, 3));
    assert_eq!(merged, Deep { heading: [2.0, 1.0], loot: vec![2, 1], ..deep(2, 3) });
}

#[derive(Saveable, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[saveable("tank", validate = not_overfull)]
struct Tank {
    fuel: u32,
    size: u32,
}

fn not_overfull(tank: &Tank, findings: &mut Findings) {
    if tank.fuel > tank.size {
        findings.error("it is overfull");
    }
}

#[test]
fn a_mix_that_fails_its_check_keeps_the_saved_value_and_says_so() {
    let tank = |fuel, size| Tank { fuel, size };
    let (merged, restored) = patched(tank(9, 9), tank(8, 9), tank(5, 5));
    assert_eq!((merged, restored.warnings()[0].kind), (tank(8, 9), WarningKind::Prefab));
}

#[test]
fn a_patch_changes_references_by_key() {
    let version = |target: &'static str| {
        Game::new().prefab("orc", move |build| {
            build.spawn("axe", ());
            if target == "bow" {
                build.spawn("bow", (Sprite(1),));
            }
            let target =
                if target == "player" { build.named(target) } else { build.entity(target) };
            build.root((Follows(target),));
        })
    };
    let mut world = World::new();
    world.spawn((StableId::new("player"),));
    version("axe").spawn(&mut world, "orc", "orc");
    let save = version("axe").save(&world);
    for target in ["bow", "player"] {
        let (world, restored) = version(target).load(&save).unwrap();
        let orc = world.find_stable("orc").unwrap();
        let expected = world.find_part(orc, target).or(world.find_stable(target)).unwrap();
        assert_eq!(get::<Follows>(&world, orc).0, expected);
        assert!(restored.spawned().contains(&expected));
    }
}

fn armed(keys: &'static [&str]) -> Game {
    let parts = |build: &mut Builder| {
        keys.iter().for_each(|key| _ = build.spawn(key, (name(key), Damage(1))))
    };
    Game::new().prefab("orc", parts).scene("hall", parts)
}

#[test]
fn children_match_by_key_and_a_removed_key_keeps_what_the_player_did() {
    let (old, mut world) = (armed(&["axe", "bow"]), World::new());
    let [changed, broke, _] =
        ["changed", "broke", "stock"].map(|id| old.spawn(&mut world, "orc", id));
    let [axe, broken] = [changed, broke].map(|root| world.find_part(root, "axe").unwrap());
    set(&mut world, axe, Damage(7));
    world.despawn(broken).unwrap();

    let (new, mut save) = (armed(&["club", "bow"]), old.save(&world));
    for _ in 0..2 {
        let (world, restored) = new.load(&save).unwrap();
        assert_eq!((unmatched(&restored), restored.unknown()), (vec!["axe"], &[][..]));
        assert_eq!(world.query::<&Damage>().iter().map(|damage| damage.0).sum::<u32>(), 6);
        save = new.save(&world);
    }
    let (world, restored) = armed(&["bow", "club", "axe"]).load(&save).unwrap();
    let axe = |id| {
        world
            .find_part(world.find_stable(id).unwrap(), "axe")
            .map(|axe| get::<Damage>(&world, axe).0)
    };
    assert_eq!(["changed", "broke", "stock"].map(axe), [Some(7), None, Some(1)]);
    assert!(restored.unmatched().is_empty());
}

#[test]
fn a_patched_scene_gains_entities_and_keeps_records_that_match_nothing() {
    for is_left in [false, true] {
        let pass = |game: &Game, save: &Snapshot| {
            let (mut world, mut restored) = game.load(save).unwrap();
            if is_left {
                restored = game.enter(&mut world, "hall");
            }
            let mut all: Vec<_> = world
                .query_mut::<(&Name, &Damage)>()
                .into_iter()
                .map(|(name, damage)| format!("{}{}", name.0, damage.0))
                .collect();
            all.sort();
            if is_left {
                game.leave(&mut world, "hall");
            }
            (all.join(" "), unmatched(&restored).join(" "), game.save(&world))
        };
        let (old, mut world) = (armed(&["a", "b", "c", "d", "e"]), World::new());
        old.enter(&mut world, "hall");
        for key in ["a", "d"] {
            let entity = called(&world, key);
            set(&mut world, entity, Damage(7));
        }
        ["b", "e"].into_iter().for_each(|key| world.despawn(called(&world, key)).unwrap());
        if is_left {
            old.leave(&mut world, "hall");
        }

        let mut save = old.save(&world);
        for _ in 0..2 {
            let (all, unmatched, next) = pass(&armed(&["f", "e", "d"]), &save);
            assert_eq!((&*all, &*unmatched), ("d7 f1", "a b"));
            save = next;
        }
        let (all, unmatched, _) = pass(&armed(&["a", "b", "c", "d", "e", "f"]), &save);
        assert_eq!((&*all, &*unmatched), ("a7 c1 d7 f1", ""));
    }
}

#[test]
fn what_the_player_carries_outlasts_its_key() {
    let (old, mut world) = (armed(&["key", "door"]), World::new());
    old.enter(&mut world, "hall");
    world.move_to_scene(called(&world, "key"), None);
    let (world, restored) = armed(&["door"]).load(&old.save(&world)).unwrap();
    assert_eq!(
        (get(&world, called(&world, "key")), unmatched(&restored)),
        (Damage(1), vec!["key"])
    );
}

#[test]
fn parts_that_different_versions_have_hidden_each_get_the_patches_since() {
    let version = |max: Option<u32>| {
        let orc = move |build: &mut Builder| {
            if let Some(max) = max {
                build.spawn("pet", (health(max, max), Damage(max)));
            }
        };
        Game::new().prefab("orc", orc).scene("hall", |_| {})
    };
    let (mut game, mut world) = (version(Some(1)), World::new());
    game.enter(&mut world, "hall");
    for id in ["stored", "free"] {
        let orc = game.spawn(&mut world, "orc", id);
        let pet = world.find_part(orc, "pet").unwrap();
        // As the second version builds it, so the wrong base would take it for left alone.
        set(&mut world, pet, Damage(if id == "stored" { 2 } else { 9 }));
        world.move_to_scene(orc, (id == "stored").then_some("hall"));
    }
    game.leave(&mut world, "hall");
    for max in [Some(2), None, None, Some(3)] {
        let save = game.save(&world);
        game = version(max);
        let restored;
        (world, restored) = game.load(&save).unwrap();
        assert!(restored.unknown().is_empty());
        if max.is_none() && !world.scene("hall").is_live() {
            game.enter(&mut world, "hall");
        }
    }
    for (id, damage) in [("stored", 2), ("free", 9)] {
        let pet = world.find_part(world.find_stable(id).unwrap(), "pet").unwrap();
        assert_eq!((get(&world, pet), get(&world, pet)), (health(3, 3), Damage(damage)), "{id}");
    }
}

/// Makes a component of any value.
#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Held<T> {
    value: T,
    charges: u32,
}

/// What a value becomes that the player changed, inside a component that a patch reaches.
fn mixed<T>(before: T, mine: T, after: T) -> T
where
    T: Component + Clone + Serialize + serde::de::DeserializeOwned,
{
    let version = |value: T, charges| {
        let mut game = orc((Held { value, charges },));
        game.0.register(save_hecs::Registration::of::<Held<T>>("held")).unwrap();
        game
    };
    let (old, mut world) = (version(before, 1), World::new());
    let entity = old.spawn(&mut world, "orc", "orc");
    world.get::<&mut Held<T>>(entity).unwrap().value = mine;
    let (world, restored) = version(after, 2).load(&old.save(&world)).unwrap();
    let held = get::<Held<T>>(&world, world.find_stable("orc").unwrap());
    assert_eq!((held.charges, restored.warnings()), (2, &[][..]));
    held.value
}

/// The player changes the first number of `make`, and a patch the second.
#[track_caller]
fn assert_whole<T>(make: impl Fn(u8, u8) -> T)
where
    T: Component + Clone + Serialize + serde::de::DeserializeOwned + PartialEq + std::fmt::Debug,
{
    assert_eq!(mixed(make(1, 5), make(2, 5), make(1, 9)), make(2, 5));
    assert_eq!(mixed(make(1, 5), make(1, 5), make(1, 9)), make(1, 9));
}

#[test]
fn times_ranges_vectors_colours_and_rotations_are_one_value() {
    #[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
    struct Colour {
        r: u8,
        g: u8,
        b: u8,
    }
    #[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
    struct Turn {
        yaw: f32,
        pitch: f32,
    }
    let time = |a: u8, b: u8| std::time::Duration::new(a.into(), b.into());
    assert_whole(time);
    assert_whole(|a, b| std::time::UNIX_EPOCH + time(a, b) * 1000);
    assert_whole(|a, b| a..b);
    assert_whole(|a, b| a..=b);
    assert_whole(|a, b| glam::uvec2(a.into(), b.into()));
    assert_whole(|a, b| Some(Box::new(glam::uvec3(a.into(), b.into(), 0))));
    assert_whole(|a, b| (i32::from(a), i32::from(b)));
    assert_whole(|a, b| [u16::from(a), u16::from(b)]);
    assert_whole(|a, b| [[f32::from(a), 0.0], [0.0, f32::from(b)]]);
    assert_whole(|r, g| Colour { r, g, b: 0 });
    assert_whole(|a, b| Turn { yaw: a.into(), pitch: b.into() });
    assert_eq!(mixed(health(1, 5), health(2, 5), health(1, 9)), health(2, 9));
}

#[derive(Saveable, Serialize, Deserialize, Clone, Debug, PartialEq)]
#[saveable("dice", whole)]
struct Dice {
    count: u8,
    sides: u8,
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Price(u8, u8);
save_hecs::whole!(Price);

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Offer {
    price: Price,
    next: Option<Box<Offer>>,
}

#[test]
fn a_type_that_the_game_marks_is_one_value_wherever_it_is() {
    let dice = |count, sides| Dice { count, sides };
    assert_eq!(patched(dice(1, 6), dice(2, 6), dice(1, 8)).0, dice(2, 6));
    assert_whole(dice);
    assert_whole(|a, b| BTreeMap::from([(7, Ok::<_, ()>(Price(a, b)))]));
    assert_whole(|a, b| {
        let last = Offer { price: Price(a, b), next: None };
        (0..3).fold(last, |next, _| Offer { price: Price(0, 0), next: Some(next.into()) })
    });
}

macro_rules! values {
    ($($item:item)*) => { $(#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)] $item)* };
}

values! {
    #[serde(transparent)]
    struct Transparent<T>(T);

    #[serde(untagged)]
    enum Untagged<T> { Only(T) }

    #[serde(tag = "kind")]
    enum Tagged<T> { Only(T) }

    struct Flattened<T> { name: String, #[serde(flatten)] inner: T, level: u8 }

    enum Bet { On { horse: u8, stake: u8 } }
}
save_hecs::whole!(Bet);

fn flattened<T>(inner: T, level: u8) -> Flattened<T> {
    Flattened { name: "Orc".into(), inner, level }
}

#[test]
fn a_whole_value_stays_whole_where_serde_hides_its_type() {
    let dice = |count, sides| Dice { count, sides };
    assert_whole(|a, b| Transparent(dice(a, b)));
    assert_whole(|a, b| Transparent(Price(a, b)));
    assert_whole(|horse, stake| Transparent(Bet::On { horse, stake }));
    assert_whole(|a, b| Untagged::Only(dice(a, b)));
    assert_whole(|a, b| Untagged::Only(Price(a, b)));
    assert_whole(|a, b| Tagged::Only(dice(a, b)));
    assert_whole(|a, b| Tagged::Only(a..b));
    assert_whole(|a, b| flattened(a..b, 0));
    assert_whole(|a, b| flattened(dice(a, b), 0));

    // A patch still reaches the fields beside it, and those of other structs in such places.
    let merged = mixed(flattened(1..10, 1), flattened(8..10, 1), flattened(1..7, 2));
    assert_eq!(merged, flattened(8..10, 2));
    let [before, mine, after, merged] = [(1, 5), (2, 5), (1, 9), (2, 9)].map(|(a, b)| health(a, b));
    let flat = |health| flattened(health, 0);
    assert_eq!(mixed(flat(before), flat(mine), flat(after)), flat(merged));
    let tagged = Tagged::Only;
    assert_eq!(mixed(tagged(before), tagged(mine), tagged(after)), tagged(merged));
}

/// `gold` and `gems` make two variants of an enum, each from two numbers.
#[track_caller]
fn assert_variants_do_not_mix<T>(gold: impl Fn(u8, u8) -> T, gems: impl Fn(u8, u8) -> T)
where
    T: Component + Clone + Serialize + serde::de::DeserializeOwned + PartialEq + std::fmt::Debug,
{
    assert_eq!(mixed(gold(1, 1), gold(9, 1), gems(1, 2)), gold(9, 1));
    assert_eq!(mixed(gold(1, 1), gems(1, 1), gold(1, 5)), gems(1, 1));
    assert_eq!(mixed(gold(1, 1), gems(9, 1), gems(1, 2)), gems(9, 1));
    assert_eq!(mixed(gold(1, 1), gold(1, 1), gems(1, 2)), gems(1, 2));
    assert_eq!(mixed(gold(1, 1), gold(9, 1), gold(1, 2)), gold(9, 2));
}

#[test]
fn the_fields_of_two_variants_never_mix_however_the_enum_is_tagged() {
    macro_rules! check {
        ($own_field:ident, $($attribute:tt)*) => {{
            values! {
                $($attribute)*
                enum Loot { Gold { amount: u8, cost: u8 }, Gems { $own_field: u8, cost: u8 } }
            }
            let gold = |amount, cost| Loot::Gold { amount, cost };
            let gems = |amount, cost| Loot::Gems { $own_field: amount, cost };
            assert_variants_do_not_mix(gold, gems);
            assert_variants_do_not_mix(
                |a, b| flattened(gold(a, b), 0),
                |a, b| flattened(gems(a, b), 0),
            );
        }};
    }
    check!(amount,);
    check!(amount, #[serde(tag = "kind")]);
    check!(amount, #[serde(tag = "kind", content = "data")]);
    check!(carats, #[serde(untagged)]);
}

#[test]
fn a_change_stays_the_players_after_a_patch_has_made_the_same_one() {
    let (mut game, mut world) = (orc((health(9, 9), Damage(1))), World::new());
    let entity = game.spawn(&mut world, "orc", "orc");
    set(&mut world, entity, health(5, 9));
    world.remove_one::<Damage>(entity).unwrap();
    for next in [orc((health(5, 5),)), orc((health(5, 5),)), orc((health(20, 20), Damage(1)))] {
        let restored;
        (world, restored) = next.load(&game.save(&world)).unwrap();
        assert!(restored.unknown().is_empty() && restored.is_lossless());
        game = next;
    }
    let entity = world.find_stable("orc").unwrap();
    assert_eq!((get(&world, entity), count::<Damage>(&world)), (health(5, 20), 0));
}

#[test]
fn an_instance_that_is_spawned_after_a_patch_is_not_patched_again() {
    let version = |damage, has_axe| {
        let orc = move |build: &mut Builder| {
            build.root((Damage(damage),));
            if has_axe {
                build.spawn("axe", (name("Axe"),));
            }
        };
        Game::new().prefab("orc", orc).scene("hall", |build| _ = build.prefab("boss", "orc", ()))
    };
    let (old, new, mut world) = (version(1, false), version(2, true), World::new());
    old.enter(&mut world, "hall");
    let first = old.spawn(&mut world, "orc", "first");
    world.despawn_prefab(first);

    let (mut world, _) = new.load(&old.save(&world)).unwrap();
    let late = new.spawn(&mut world, "orc", "late");
    new.spawn(&mut world, "orc", "stock");
    set(&mut world, late, Damage(1));
    world.despawn(world.find_part(late, "axe").unwrap()).unwrap();
    for (game, stock_damage) in [(&new, 2), (&version(3, true), 3)] {
        let (world, _) = game.load(&new.save(&world)).unwrap();
        let [late, stock] = ["late", "stock"].map(|id| world.find_stable(id).unwrap());
        assert_eq!((get(&world, late), world.parts(late).len()), (Damage(1), 0));
        assert_eq!(get::<Damage>(&world, stock), Damage(stock_damage));
    }
}

/// A hall whose guard follows one of its other entities.
fn guarding(target: &'static str, has_spy: bool) -> Game {
    Game::new().scene("hall", move |build| {
        for key in ["crown", "ring"] {
            build.spawn(key, (name(key),));
        }
        let target = build.entity(target);
        build.spawn("guard", (name("guard"), Follows(target)));
        if has_spy {
            build.spawn("spy", (name("spy"), Follows(target)));
        }
    })
}

#[test]
fn a_patch_reaches_references_to_parts_that_were_carried_off() {
    for carried in ["crown", "ring", "guard"] {
        for destination in [None, Some("field/1")] {
            let (old, new) = (guarding("crown", false), guarding("ring", true));
            let mut world = World::new();
            old.enter(&mut world, "hall");
            old.enter(&mut world, "field/1");
            world.move_to_scene(called(&world, carried), destination);
            old.leave(&mut world, "hall");
            old.leave(&mut world, "field/1");

            let (mut world, _) = new.load(&old.save(&world)).unwrap();
            new.enter(&mut world, "hall");
            let (mut world, _) = new.load(&new.save(&world)).unwrap();
            new.enter(&mut world, "field/1");
            let targets = ["guard", "spy"].map(|id| get::<Follows>(&world, called(&world, id)).0);
            assert_eq!(targets, [called(&world, "ring"); 2], "{carried} in {destination:?}");
        }
    }
}

#[test]
fn a_reference_to_a_mods_entity_outlasts_a_session_without_the_mod() {
    let (with, without) = (armed(&["door", "pet", "tree"]), armed(&["door"]));
    let mut world = World::new();
    with.enter(&mut world, "hall");
    world.spawn((name("Player"), Follows(called(&world, "pet"))));

    let (world, restored) = without.load(&with.save(&world)).unwrap();
    assert_eq!((unmatched(&restored), count::<Damage>(&world)), (vec!["pet"], 1));
    let (world, _) = with.load(&without.save(&world)).unwrap();
    assert_eq!(get::<Follows>(&world, called(&world, "Player")).0, called(&world, "pet"));
    assert_eq!(count::<Damage>(&world), 3);
}

#[test]
fn a_stored_scenes_reference_to_a_mods_entity_outlasts_a_session_without_the_mod() {
    let (with, without) = (armed(&["door", "pet"]), armed(&["door"]));
    let mut world = World::new();
    with.enter(&mut world, "hall");
    with.enter(&mut world, "field/1");
    world.spawn((name("Farmer"), Follows(called(&world, "pet")), InScene::new("field/1")));
    with.leave(&mut world, "field/1");

    let (world, _) = without.load(&with.save(&world)).unwrap();
    let (mut world, _) = with.load(&without.save(&world)).unwrap();
    with.enter(&mut world, "field/1");
    assert_eq!(get::<Follows>(&world, called(&world, "Farmer")).0, called(&world, "pet"));
}

#[test]
fn what_the_player_took_from_a_mod_is_not_built_a_second_time() {
    let (with, without) = (armed(&["door", "gem", "apple"]), armed(&["door"]));
    let mut world = World::new();
    with.enter(&mut world, "hall");
    for key in ["gem", "apple"] {
        world.move_to_scene(called(&world, key), None);
    }

    let (mut world, _) = without.load(&with.save(&world)).unwrap();
    world.despawn(called(&world, "apple")).unwrap();
    without.leave(&mut world, "hall");
    let (mut world, _) = with.load(&without.save(&world)).unwrap();
    with.enter(&mut world, "hall");
    assert_eq!(world.find_authored("hall", "gem"), Some(called(&world, "gem")));
    assert_eq!(count::<Name>(&world), 2);
}

#[test]
fn a_destroyed_part_of_a_mod_stays_gone_though_its_prefab_is_taken_out_of_the_scene() {
    let version = |keys: &'static [&str]| {
        let cart = move |build: &mut Builder| {
            build.root((name("Cart"),));
            keys.iter().for_each(|key| _ = build.spawn(key, (name(key), Damage(1))));
        };
        let hall = |build: &mut Builder| _ = build.prefab("cart", "cart", ()).unwrap();
        Game::new().prefab("cart", cart).scene("hall", hall)
    };
    let (with, without) = (version(&["gem"]), version(&[]));
    let mut world = World::new();
    with.enter(&mut world, "hall");
    world.despawn(called(&world, "gem")).unwrap();
    let save = with.save(&world);

    let carry_off = |world: &mut World, cart| world.move_to_scene(cart, None);
    for take in [carry_off, World::despawn_prefab] {
        let (mut world, _) = without.load(&save).unwrap();
        let cart = called(&world, "Cart");
        take(&mut world, cart);
        without.leave(&mut world, "hall");
        let (mut world, _) = with.load(&without.save(&world)).unwrap();
        with.enter(&mut world, "hall");
        assert_eq!(count::<Damage>(&world), 0);
    }
}

#[test]
fn a_destroyed_part_whose_key_returns_while_its_scene_is_stored_is_no_loss() {
    let (with, without) = (armed(&["door", "pet"]), armed(&["door"]));
    let mut world = World::new();
    with.enter(&mut world, "hall");
    world.despawn(called(&world, "pet")).unwrap();
    let (mut world, _) = without.load(&with.save(&world)).unwrap();
    without.leave(&mut world, "hall");
    assert_eq!(with.enter(&mut world, "hall").warnings(), []);
    assert_eq!(count::<Name>(&world), 1);
}

#[test]
fn references_and_children_wait_for_a_parked_entity_until_its_key_returns() {
    let [with, without] = [&["door", "pet"][..], &["door"]].map(|keys| {
        let mut game = armed(keys);
        game.0.register(Registration::relation::<Parent>("parent")).unwrap();
        game
    });
    let mut world = World::new();
    with.enter(&mut world, "hall");
    let pet = called(&world, "pet");
    let flea = world.spawn((name("Flea"), Follows(pet)));
    Parent::attach(&mut world, pet, flea);
    with.leave(&mut world, "hall");
    without.enter(&mut world, "hall");
    assert_eq!(Parent::links(&world), []);

    let save = world.snapshot_with(SnapshotOptions::new().registry(&without.0).exact()).unwrap();
    for options in [RestoreOptions::new(), RestoreOptions::new().exact()] {
        let mut world = World::new();
        world.restore_with(&save, options.registry(&with.0)).unwrap();
        let [pet, flea] = ["pet", "Flea"].map(|text| called(&world, text));
        assert_eq!((get(&world, flea), Parent::links(&world)), (Follows(pet), vec![(pet, flea)]));
    }
}

#[test]
fn a_component_that_a_patch_gives_a_kept_entity_is_not_listed_as_retained() {
    let old = Game::new().prefab("mage", |build| _ = build.root((Damage(1),)));
    let mut new = Game::new().prefab("mage", |build| _ = build.root((Damage(1), 5u16)));
    new.0.register(Registration::of::<u16>("mana")).unwrap();
    let mut world = World::new();
    old.spawn(&mut world, "mage", "mage");
    let save = old.save(&world);

    let (mut world, _) = new.load(&save).unwrap();
    let mage = world.find_stable("mage").unwrap();
    set(&mut world, mage, 0u16);
    let restored = world.restore_with(&save, RestoreOptions::new().registry(&new.0)).unwrap();
    assert_eq!((restored.retained(), get::<u16>(&world, mage)), (&[][..], 5));
}

#[test]
fn a_patch_that_refers_to_a_name_means_the_entity_that_has_it_now() {
    let version = |is_patched: bool| {
        let guard = move |build: &mut Builder| {
            let root = build.root((Damage(1),));
            let target = if is_patched { build.named("king") } else { root };
            build.root((Follows(target),));
        };
        let hall = |build: &mut Builder| _ = build.prefab("guard", "guard", ()).unwrap();
        Game::new().prefab("guard", guard).scene("hall", hall)
    };
    let (old, new) = (version(false), version(true));
    let mut world = World::new();
    let king = world.spawn((StableId::new("king"),));
    old.enter(&mut world, "hall");
    // The record knows the old king by that name.
    let guard = world.find_authored("hall", "guard").unwrap();
    set(&mut world, guard, crossing::Grudge(king));
    old.leave(&mut world, "hall");
    world.remove_one::<StableId>(king).unwrap();
    // The new one is himself an instance, and not the first.
    for id in ["first", "king"] {
        old.spawn(&mut world, "guard", id);
    }

    let (mut world, _) = new.load(&old.save(&world)).unwrap();
    new.enter(&mut world, "hall");
    let king = world.find_stable("king").unwrap();
    assert_eq!(Vec::from_iter(world.query_mut::<&Follows>()), [&Follows(king); 3]);
}

#[test]
fn parts_of_a_missing_scene_that_meet_again_still_get_its_patches() {
    let version = |damage: Option<u32>| match damage {
        None => Game::new(),
        Some(damage) => Game::new().scene("isle", move |build| {
            ["oar", "net"].iter().for_each(|key| _ = build.spawn(key, (name(key), Damage(damage))));
        }),
    };
    let (first, without, patched) = (version(Some(1)), version(None), version(Some(2)));
    let mut world = World::new();
    for scene in ["isle", "field/1"] {
        first.enter(&mut world, scene);
    }
    world.move_to_scene(called(&world, "oar"), None);
    world.move_to_scene(called(&world, "net"), Some("field/1"));
    for scene in ["isle", "field/1"] {
        first.leave(&mut world, scene);
    }

    let options = RestoreOptions::new().registry(&without.0).keep_unknown_prefabs();
    world.restore_with(&first.save(&world), options).unwrap();
    world.enter_scene_with("field/1", without.options().keep_unknown_prefabs()).unwrap();
    let (mut world, _) = patched.load(&without.save(&world)).unwrap();
    assert_eq!(Vec::from_iter(world.query_mut::<&Damage>()), [&Damage(2); 2]);
}

#[test]
fn a_hidden_part_returns_without_a_component_that_has_lost_its_target() {
    let (with, without) = (armed(&["door", "pet"]), armed(&["door"]));
    let mut world = World::new();
    with.enter(&mut world, "hall");
    let [door, pet] = ["door", "pet"].map(|text| called(&world, text));
    set(&mut world, pet, crossing::Grudge(door));
    let (mut world, _) = without.load(&with.save(&world)).unwrap();
    world.despawn(called(&world, "door")).unwrap();
    let (world, _) = with.load(&without.save(&world)).unwrap();
    assert_eq!((count::<Name>(&world), count::<crossing::Grudge>(&world)), (1, 0));
}

#[test]
fn a_patch_turns_a_reference_to_a_named_entity_that_was_destroyed_while_the_scene_was_stored() {
    let old = Game::new().scene("hall", |build| {
        let king = build.named("king");
        build.spawn("guard", (Follows(king),));
    });
    let new = Game::new().scene("hall", |build| {
        let guard = build.entity("guard");
        build.spawn("guard", (Follows(guard),));
    });
    let mut world = World::new();
    let king = world.spawn((StableId::new("king"),));
    old.enter(&mut world, "hall");
    old.leave(&mut world, "hall");
    world.despawn(king).unwrap();
    new.enter(&mut world, "hall");
    let guard = world.find_authored("hall", "guard").unwrap();
    assert_eq!(get::<Follows>(&world, guard).0, guard);
}

#[test]
fn a_hidden_part_in_a_stored_scene_keeps_a_dead_reference_that_the_player_gave_it() {
    let with = Game::new().scene("hall", |build| {
        let door = build.spawn("door", (name("door"),));
        build.spawn("pet", (name("pet"), Follows(door)));
    });
    let without = Game::new().scene("hall", |build| _ = build.spawn("door", (name("door"),)));
    let mut world = World::new();
    with.enter(&mut world, "hall");
    let (pet, ball) = (called(&world, "pet"), world.spawn((name("ball"),)));
    set(&mut world, pet, Follows(ball));
    world.despawn(ball).unwrap();
    let (mut world, _) = without.load(&with.save(&world)).unwrap();
    without.leave(&mut world, "hall");
    with.enter(&mut world, "hall");
    assert!(!world.contains(get::<Follows>(&world, called(&world, "pet")).0));
}

#[test]
fn a_kept_part_that_a_patch_removes_is_not_listed_as_retained() {
    let old = Game::new().prefab("mage", |build| _ = build.spawn("hat", (name("Hat"),)));
    let mut new = Game::new().prefab("mage", |_| {});
    new.0.register(Registration::of::<u16>("mana")).unwrap();
    let mut world = World::new();
    old.spawn(&mut world, "mage", "mage");
    let save = old.save(&world);
    let hat = called(&world, "Hat");
    set(&mut world, hat, 3u16);
    let restored = world.restore_with(&save, RestoreOptions::new().registry(&new.0)).unwrap();
    assert_eq!((restored.retained(), count::<Name>(&world)), (&[][..], 0));
}
