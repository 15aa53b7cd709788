//! The compatibility test, as a game's releases meet it.

use std::collections::HashMap;
use std::path::Path;

use save_hecs::compat::{self, Broken, Options, Report};

use super::*;

fn check(
    folder: &Path,
    registry: &Registry,
    sample: impl hecs::DynamicBundle,
) -> Result<Report, Broken> {
    let mut world = World::new();
    world.insert(world.reserve_entity(), sample).unwrap();
    let sample = world.snapshot_with(SnapshotOptions::new().registry(registry)).unwrap();
    compat::check_with(
        folder,
        &sample,
        &Options { registry: Some(registry.clone()), ..Options::default() },
    )
}

/// Records a release that declares `Old` and has no value of it, then checks one that has `New`.
fn declared<Old: Saved, New: Saved>() -> Vec<String> {
    let dir = tempfile::tempdir().unwrap();
    check(dir.path(), &registry_of::<Old>(), ()).unwrap();
    let broken = check(dir.path(), &registry_of::<New>(), ()).err();
    let problems = broken.into_iter().flat_map(|broken| broken.problems);
    problems.map(|problem| problem.what.replace("component \"value\", field ", "")).collect()
}

#[test]
fn a_fixture_is_recorded_when_and_only_when_something_is_new() {
    types! { struct More { current: u32, max: u32, regen: Option<u8> } }
    let dir = tempfile::tempdir().unwrap();
    let folder = dir.path().join("saves");
    let more = |regen| (More { current: 1, max: 2, regen },);
    let (first, second) = (registry_of::<Health>(), registry_of::<More>());
    let third = game([of::<More>("value")], [Migration::save(1, "", |_| Ok(()))]);
    let step = Migration::component("value", 2, "", |old: More| Ok(old));
    let fourth = game([of::<More>("value").version(2)], [step, Migration::save(1, "", |_| Ok(()))]);
    let recorded = [
        check(&folder, &first, (health(1),)),
        check(&folder, &first, (health(2),)),
        check(&folder, &second, more(None)),
        check(&folder, &second, more(Some(1))),
        check(&folder, &second, more(None)),
        check(&folder, &third, more(None)),
        check(&folder, &fourth, more(None)),
        check(&folder, &fourth, more(None)),
    ];
    let recorded = recorded.map(|report| report.unwrap().recorded.is_some());
    assert_eq!(recorded, [true, false, true, true, false, true, true, false]);

    std::fs::write(folder.join("README.md"), "Old saves").unwrap();
    assert_eq!(check(&folder, &fourth, more(None)).unwrap().loaded.len(), 5);
}

#[test]
fn frozen_fails_where_it_would_record() {
    let dir = tempfile::tempdir().unwrap();
    let options =
        Options { registry: Some(registry_of::<u8>()), frozen: true, ..Options::default() };
    assert!(compat::check_with(dir.path(), &Snapshot::default(), &options).is_err());
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 0);
}

#[test]
fn a_renamed_field_fails_with_the_alias_to_write() {
    types! {
        struct Renamed { #[serde(default)] now: u32, max: u32 }
        struct Mended { #[serde(alias = "current")] now: u32, max: u32 }
    }
    let dir = tempfile::tempdir().unwrap();
    let fixture =
        check(dir.path(), &registry_of::<Health>(), (health(1),)).unwrap().recorded.unwrap();
    let mut today = registry_of::<Renamed>();
    assert_eq!(
        check(dir.path(), &today, ()).unwrap_err().to_string(),
        format!(
            "old saves would break\n\n{}: component \"value\", field `current`: a load drops it\n  \
             help: if it was renamed, add `#[serde(alias = \"current\")]` to the new field; if it is \
             meant to go, write `save_hecs::dropped!(\"value\", \"current\");`\n",
            fixture.display()
        )
    );
    assert_eq!(std::fs::read_dir(dir.path()).unwrap().count(), 1, "a failure records nothing");
    today.declare_dropped("value", &["current"]);
    check(dir.path(), &today, ()).unwrap();

    let dir = tempfile::tempdir().unwrap();
    check(dir.path(), &registry_of::<Health>(), (health(1),)).unwrap();
    for _ in 0..2 {
        check(dir.path(), &registry_of::<Mended>(), ()).unwrap();
    }
}

#[test]
fn a_save_of_a_player_gets_advice_for_each_component() {
    types! {
        enum Old { Idle, Flee }
        enum New { Idle }
        struct More { current: u32, max: u32, regen: u8 }
    }
    let dir = tempfile::tempdir().unwrap();
    let mut world = World::new();
    world.spawn((Old::Flee, 300u32, health(1), Marker));
    let old =
        registry([of::<Old>("ai"), of::<u32>("gold"), of::<Health>("health"), of::<Marker>("tag")]);
    std::fs::write(dir.path().join("player.sav"), save(&world, &old).unwrap()).unwrap();

    let today = registry([of::<New>("ai"), of::<u8>("gold"), of::<More>("health")]);
    let problems = check(dir.path(), &today, ()).unwrap_err().problems;
    let advice = [
        "#[serde(alias = \"Flee\")]",
        "#[migration(\"gold\", to = 2)]",
        "#[serde(default)]",
        "dropped!(\"tag\")",
    ];
    assert_eq!(problems.len(), advice.len(), "{problems:?}");
    for (problem, advice) in problems.iter().zip(advice) {
        assert!(problem.advice.contains(advice), "{problem:?}");
    }
}

#[test]
fn a_variant_that_no_fixture_holds_may_not_go() {
    types! {
        enum Old { Idle, Flee(u8) }
        enum New { Idle }
        enum Renamed { Idle, #[serde(alias = "Flee")] Run(u8) }
        struct Deep<T> { at: (String, Option<HashMap<u8, Vec<T>>>), next: Option<Box<Deep<T>>> }
        #[serde(tag = "type")] enum OldTagged { Idle, Flee { speed: u8 } }
        #[serde(tag = "type")] enum NewTagged { Idle }
        #[serde(tag = "t", content = "c")] enum OldAdjacent { Idle, Flee(u8) }
        #[serde(tag = "t", content = "c")] enum NewAdjacent { Idle }
    }
    assert_eq!(declared::<Old, New>(), ["`Flee`: this variant is gone"]);
    assert_eq!(declared::<Deep<Old>, Deep<New>>(), ["`at[][][].Flee`: this variant is gone"]);
    assert_eq!(declared::<OldTagged, NewTagged>(), ["`Flee`: this variant is gone"]);
    assert_eq!(declared::<OldAdjacent, NewAdjacent>(), ["`t.Flee`: this variant is gone"]);
    assert_eq!(declared::<Deep<Old>, Deep<Renamed>>(), [""; 0]);
    assert_eq!(declared::<Renamed, Renamed>(), [""; 0]);
}

#[test]
fn other_changes_are_found_without_a_value_too() {
    types! {
        struct Old { #[serde(alias = "hp")] current: u32, at: (f32, f32), owner: Entity, mood: Option<u8> }
        struct Wider { owner: Option<Entity>, #[serde(alias = "hp")] current: i64, at: Vec<f64>, mood: Option<f32>, new: Option<u8> }
        struct Worse { #[serde(alias = "hp")] current: i32, at: (f32, f32, f32), mood: u8, new: u8 }
    }
    assert_eq!(declared::<Old, Wider>(), [""; 0]);
    assert_eq!(
        declared::<Old, Worse>(),
        [
            "`at`: it was a tuple of 2 and is now a tuple of 3",
            "`current`: it was u32 and is now i32",
            "`hp`: it was u32 and is now i32",
            "`mood`: it was an option and is now u8",
            "`owner`: a load drops it",
            "`new`: this field is new and has no default",
        ]
    );
}

#[test]
fn steps_mend_what_broke() {
    types! {
        enum Old { Idle, Flee }
        enum New { Idle }
    }
    let dir = tempfile::tempdir().unwrap();
    check(dir.path(), &registry([of::<Old>("ai"), of::<u8>("hp")]), (Old::Idle,)).unwrap();
    let today =
        |steps: &[Migration]| game([of::<New>("ai").version(2), of::<u8>("life")], steps.to_vec());
    let rename = Migration::save(1, "", |save| Ok(save.rename(("hp", 1), ("life", 1))?));
    let forgetful = Migration::component("ai", 2, "", |old: New| Ok(old));
    let calm = Migration::component("ai", 2, "", |_: Old| Ok(New::Idle));

    let what = |steps| check(dir.path(), &today(steps), ()).unwrap_err().problems.remove(0).what;
    let without_one =
        [[rename.clone()].to_vec(), [calm.clone()].to_vec(), [rename.clone(), forgetful].to_vec()];
    assert!(what(&without_one[0]).contains("#[migration(\"ai\", to = 2)]"));
    assert_eq!(what(&without_one[1]), "component \"hp\": no type has this key");
    assert!(what(&without_one[2]).ends_with("`Flee`: this variant is gone"));
    check(dir.path(), &today(&[rename, calm]), ()).unwrap();
}

#[test]
fn it_looks_into_stored_scenes_and_runs_the_checks() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("raid.save"), scenes::after_the_raid(true).to_bytes().unwrap())
        .unwrap();
    let what = |registry| check(dir.path(), &registry, ()).unwrap_err().problems.remove(0).what;

    let mut today = scenes::with_cave("cave", "goblin", Vec::new());
    today.unregister("gold");
    today.register(of::<bool>("gold")).unwrap();
    assert!(what(today).contains("expected a boolean, found u32 3"));
    assert!(what(scenes::with_cave("mine", "goblin", Vec::new())).contains("scene \"cave\""));

    let mut today = scenes::with_cave("cave", "goblin", Vec::new());
    today.add_check(|_, findings| {
        findings.error("no player");
        Ok(())
    });
    assert_eq!(what(today), "no player");
}

#[test]
fn a_file_that_is_no_save_fails() {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(
        dir.path().join("cut.save"),
        &save(&World::new(), &registry_of::<u8>()).unwrap()[..99],
    )
    .unwrap();
    let problems = check(dir.path(), &registry_of::<u8>(), ()).unwrap_err().problems;
    assert_eq!(problems[0].fixture, dir.path().join("cut.save"));
}

#[test]
fn unchanged_types_pass_whatever_they_hold() {
    types! {
        struct Point { x: i32, y: i32 }
        #[serde(tag = "is")] enum Order { Go { to: Point }, Wait }
        #[serde(tag = "t", content = "c")] enum Job { Dig { at: Point }, Rest }
        #[serde(untagged)] enum Aim { At(Point), Named(String) }
        struct Flat { id: u8, #[serde(flatten)] at: Point }
        struct Cached { #[serde(skip_deserializing)] sum: u8, at: Point }
        struct All {
            at: Point,
            order: Order,
            host: std::net::IpAddr,
            pair: (Order, Point, Aim, Point),
            job: Job,
            flat: Flat,
            seen: HashMap<std::net::Ipv4Addr, Point>,
            time: std::time::Duration,
            next: Vec<All>,
            owner: Entity,
        }
    }
    assert_eq!(declared::<All, All>(), [""; 0]);

    let dir = tempfile::tempdir().unwrap();
    for _ in 0..2 {
        let sample = Cached { sum: 3, at: Point { x: 1, y: 2 } };
        check(dir.path(), &registry_of::<Cached>(), (sample,)).unwrap();
    }
}

#[test]
fn every_new_field_is_found_beside_values_that_are_hard_to_make_up() {
    types! {
        #[serde(tag = "is")] enum Order { Go { to: u8 }, Wait }
        #[serde(untagged)] enum Aim { At(u8), Named(String) }
        struct Old { order: Order, aim: Aim, host: std::net::IpAddr }
        struct New { order: Order, aim: Aim, host: std::net::IpAddr, one: u8, fine: Option<u8>, two: u8 }
        struct Holder<T> { first: u8, inner: (Order, T), last: u8 }

        #[serde(tag = "is")] enum Never { Go { to: u8 } }
        struct Before { never: Never }
        struct Renamed { #[serde(alias = "never")] always: Never }
    }
    assert_eq!(
        declared::<Holder<Old>, Holder<New>>(),
        ["one", "two"].map(|it| format!("`inner[].{it}`: this field is new and has no default"))
    );
    assert_eq!(declared::<Before, Renamed>(), [""; 0]);
}

#[test]
fn changes_between_types_that_ask_for_the_same_are_found() {
    use std::collections::HashSet;
    types! {
        struct Holder<T> { it: T }
        struct Tree { kids: Vec<Tree> }
        struct Stump { kids: Vec<Health> }
    }
    assert_eq!(declared::<Holder<u64>, Holder<Entity>>(), ["`it`: it was u64 and is now entity"]);
    assert_eq!(declared::<Holder<Entity>, Holder<u128>>(), ["`it`: it was entity and is now u128"]);
    assert_eq!(
        declared::<Holder<Vec<u8>>, Holder<HashSet<u8>>>(),
        ["`it`: it was a sequence and is now a set"]
    );
    assert_eq!(declared::<HashSet<u8>, Vec<u8>>(), [""; 0]);
    assert_eq!(declared::<Health, HashMap<String, u32>>(), [""; 0]);
    assert_eq!(declared::<Health, HashMap<String, u8>>().len(), 2);
    assert_eq!(declared::<Tree, Stump>()[0], "`kids[].kids`: a load drops it");
}

#[test]
fn a_change_is_seen_behind_a_value_that_serde_buffers() {
    types! {
        enum Side { Left(u8), Right { by: f32 } }
        struct Spot { x: i32, inner: Health, name: String }
        #[serde(tag = "is")] enum Order { Go { to: Spot, x: Entity, by: glam::Vec2, side: Side } }
        #[serde(tag = "t", content = "c")] enum Job { Dig(Spot) }
        #[serde(untagged)] enum Area { Circle { radius: u32, at: Spot }, Square { side: u32 } }
        struct Flat { id: u8, #[serde(flatten)] spot: Spot }
        struct Holder { order: Order, address: std::net::IpAddr }
        enum Fewer { Left(u8) }
        struct Guard<T> { duty: T }
        struct Paid<T> { duty: T, wage: u32 }
    }
    fn behind<T: Saved>() {
        let name = std::any::type_name::<T>();
        assert_eq!(declared::<(T, Side), (T, Side)>(), [""; 0], "{name}");
        assert_eq!(
            declared::<(T, Side), (T, Fewer)>(),
            ["`[].Right`: this variant is gone"],
            "{name}"
        );
    }
    behind::<Order>();
    behind::<Job>();
    behind::<Area>();
    behind::<Flat>();
    behind::<(Holder, Area)>();
    assert_eq!(
        declared::<Guard<Order>, Paid<Order>>(),
        ["`wage`: this field is new and has no default"]
    );
}

#[test]
fn a_number_that_can_no_longer_be_zero_is_narrower() {
    use std::num::{NonZeroU8, NonZeroU16};
    assert_eq!(declared::<(u8,), (NonZeroU16,)>(), ["`[]`: it was u8 and is now non-zero u16"]);
    assert_eq!(declared::<NonZeroU16, NonZeroU8>().len(), 1);
    assert_eq!(declared::<(NonZeroU8, NonZeroU8), (NonZeroU16, u8)>(), [""; 0]);
}

#[test]
fn a_relation_as_version_0_1_declared_it_needs_no_new_fixture() {
    types! { struct Link { parent: Entity, place: u32 } }
    struct Tree;
    impl save_hecs::Relation for Tree {
        fn links(_: &World) -> Vec<(Entity, Entity)> {
            Vec::new()
        }
        fn attach(_: &mut World, _: Entity, _: Entity) {}
        fn detach(_: &mut World, _: Entity) {}
    }
    let dir = tempfile::tempdir().unwrap();
    check(dir.path(), &registry_of::<Link>(), ()).unwrap();
    let today = game([save_hecs::Registration::relation::<Tree>("value")], []);
    assert!(check(dir.path(), &today, ()).unwrap().recorded.is_none());
}
