//! Untyped steps over the whole save.

use save_hecs::migrate::{SaveData, SavedValue, StepResult};

use super::*;

types! {
    struct Stats { current: u32, max: u32, mana: u32 }
    struct Mana { mana: u32 }
}

/// A hero, a ghost that he follows, and a dog that follows him.
fn village() -> Vec<u8> {
    let mut world = World::new();
    let ghost =
        world.spawn((StableId::new("ghost"), Marker, Stats { current: 0, max: 1, mana: 2 }));
    let stats = Stats { current: 7, max: 10, mana: 3 };
    let hero = world.spawn((StableId::new("hero"), stats, Follows(ghost)));
    world.spawn((StableId::new("dog"), Follows(hero)));
    save(&world, &registry([of::<Stats>("stats"), of::<Follows>("follows"), of::<Marker>("ghost")]))
        .unwrap()
}

fn with_step(
    types: impl IntoIterator<Item = Registration>,
    step: impl Fn(&mut SaveData) -> StepResult + Send + Sync + 'static,
) -> Registry {
    let types = types.into_iter().chain([of::<Follows>("follows"), of::<Marker>("ghost")]);
    game(types, [Migration::save(1, "the step", step)])
}

/// The village after the step, and after one more save and load, in which it must not run again.
fn after(today: &Registry) -> World {
    let (world, restored) = load(&village(), today).unwrap();
    assert_eq!(descriptions(&restored), ["the step"]);
    assert!(restored.unknown().is_empty() && restored.dropped().is_empty(), "{restored:?}");
    let (world, restored) = load(&save(&world, today).unwrap(), today).unwrap();
    assert!(restored.is_lossless());
    assert_eq!(get::<Follows>(&world, named(&world, "dog")).0, named(&world, "hero"));
    world
}

#[test]
fn rename_split_and_merge() {
    let world = after(&with_step([of::<Health>("health"), of::<Mana>("mana")], |save| {
        save.split(("stats", 1), ("mana", 1), &["mana"])?;
        Ok(save.rename(("stats", 1), ("health", 1))?)
    }));
    let hero = named(&world, "hero");
    assert_eq!((get(&world, hero), get(&world, hero)), (health(7), Mana { mana: 3 }));

    let world = after(&with_step([of::<Stats>("stats")], |save| {
        save.split(("stats", 1), ("mana", 1), &["mana"])?;
        Ok(save.merge(("mana", 1), ("stats", 1))?)
    }));
    assert_eq!(get::<Stats>(&world, named(&world, "hero")).mana, 3);
}

#[test]
fn merging_or_renaming_over_data_is_an_error() {
    let error =
        refusal(&village(), &with_step([], |save| Ok(save.rename(("stats", 1), ("follows", 1))?)));
    assert_eq!((error.kind(), error.entity()), (ErrorKind::Migration, Some("\"hero\"")));

    let merge = |save: &mut SaveData| {
        save.add_where("ghost", ("mana", 1), SavedValue::new(Mana { mana: 9 })?)?;
        Ok(save.merge(("mana", 1), ("stats", 1))?)
    };
    assert_eq!(
        refusal(&village(), &with_step([], merge)).to_string(),
        "component \"stats\", entity \"ghost\", field `mana`: the step to data version 1 (the step) \
         failed: both values have this field"
    );
}

#[test]
fn add_a_component_where_another_is() {
    let world = after(&with_step([of::<Stats>("stats"), of::<Mana>("mana")], |save| {
        Ok(save.add_where("follows", ("mana", 1), SavedValue::empty().with("mana", 5)?)?)
    }));
    let has = |name| world.satisfies::<&Mana>(named(&world, name));
    assert_eq!([has("hero"), has("dog"), has("ghost")], [true, true, false]);
}

#[test]
fn move_a_component_onto_a_new_entity() {
    let world = after(&with_step([of::<Stats>("stats"), of::<Entity>("soul")], |save| {
        let hero = save.find("hero")?.ok_or("no hero")?;
        let (soul, stats) = (save.spawn_beside(hero)?, save.take(hero, ("stats", 1))?.unwrap());
        save.insert(soul, ("stats", 1), stats)?;
        save.set_name(soul, "soul")?;
        assert_eq!(save.find("soul")?, Some(soul));
        assert!(save.has(soul, "stats") && !save.has(hero, "stats"));
        Ok(save.insert(hero, ("soul", 1), SavedValue::new(soul)?)?)
    }));
    let (hero, soul) = (named(&world, "hero"), named(&world, "soul"));
    assert_eq!((get::<Entity>(&world, hero), get::<Stats>(&world, soul).current), (soul, 7));
    assert!(!world.satisfies::<&Stats>(hero));
}

#[test]
fn move_a_component_into_a_resource_and_back() {
    let to_resource = Migration::save(1, "", |save| {
        let Some(mut save) = save.whole() else { return Ok(()) };
        let dog = save.find("dog")?.unwrap();
        let follows = save.take(dog, ("follows", 1))?.unwrap();
        Ok(save.set_resource(("leader", 1), follows)?)
    });
    let (world, restored) =
        load(&village(), &game([of::<Entity>("leader")], [to_resource.clone()])).unwrap();
    assert_eq!(restored.resource::<Entity>(), Some(&named(&world, "hero")));

    let back = Migration::save(2, "", |save| {
        let Some(mut save) = save.whole() else { return Ok(()) };
        let (holder, leader) = (save.spawn()?, save.take_resource(("leader", 1))?.unwrap());
        Ok(save.insert(holder, ("leader", 1), leader)?)
    });
    let (world, restored) =
        load(&village(), &game([of::<Entity>("leader")], [to_resource, back])).unwrap();
    assert_eq!(
        (only::<Entity>(&world), restored.resource::<Entity>()),
        (named(&world, "hero"), None)
    );
}

#[test]
fn a_section_of_a_system_is_restructured_and_renamed() {
    let add = Migration::save(1, "", |save| {
        let stats = SavedValue::new(Stats { current: 7, max: 10, mana: 3 })?;
        Ok(save.whole().unwrap().set_system(("economy", 1), stats)?)
    });
    let restructure = Migration::save(2, "", |save| {
        save.split(("economy", 1), ("magic", 1), &["mana"])?;
        save.rename(("economy", 1), ("trade", 1))?;
        let mut save = save.whole().unwrap();
        let trade = save.take_system(("trade", 1))?.unwrap();
        Ok(save.set_resource(("health", 1), trade)?)
    });
    let bytes = resave(&village(), &game([of::<Health>("health")], [add.clone()]));
    let (_, restored) = load(&bytes, &game([of::<Health>("health")], [add, restructure])).unwrap();
    assert_eq!(restored.resource(), Some(&health(7)));
    assert_eq!(restored.unknown(), ["follows", "ghost", "magic", "stats"]);
}

#[test]
fn deleting_entities_keeps_the_other_references_right() {
    let world = after(&with_step([of::<Stats>("stats")], |save| {
        let ghost = save.entities_with("ghost")[0];
        save.despawn(ghost);
        assert!(!save.contains(ghost) && save.find("ghost")?.is_none());
        assert!(save.insert(ghost, ("stats", 1), SavedValue::empty()).is_err());
        assert_eq!(save.entities().len(), 2);
        Ok(())
    }));
    assert_eq!((world.len(), only::<Stats>(&world).current), (2, 7));
    assert!(!world.contains(get::<Follows>(&world, named(&world, "hero")).0));
}

#[test]
fn a_later_typed_step_never_sees_a_deleted_entity() {
    let delete = Migration::save(1, "", |save| {
        save.despawn(save.entities_with("ghost")[0]);
        Ok(save.edit(("stats", 2), |_| Ok(()))?)
    });
    let divide = Migration::component("stats", 2, "", |old: Stats| Ok(70 / old.current));
    let (world, _) =
        load(&village(), &game([of::<u32>("stats").version(2)], [delete, divide])).unwrap();
    assert_eq!(only::<u32>(&world), 10);
}

#[test]
fn renaming_an_entity_renames_the_references_to_it() {
    let mut world = World::new();
    let door = world.spawn((StableId::new("door"), Transient));
    world.spawn((StableId::new("hero"), Follows(door)));
    let bytes = save(&world, &registry([of::<Follows>("follows")])).unwrap();
    let today = with_step([of::<Entity>("home")], |save| {
        save.rename_entity("door", "gate")?;
        save.rename_entity("hero", "player")?;
        let inn = SavedValue::new(save.reference_to("inn")?)?;
        Ok(save.add_where("follows", ("home", 1), inn)?)
    });
    let (mut world, _) = load(&bytes, &today).unwrap();
    let [gate, inn] = ["gate", "inn"].map(|name| world.spawn((StableId::new(name),)));
    world.resolve_references().unwrap();
    let player = named(&world, "player");
    assert_eq!((get(&world, player), get(&world, player)), (Follows(gate), inn));
}

#[test]
fn new_entities_stay_in_the_persistent_scope() {
    let mut world = World::new();
    world.spawn((Persistent, Marker));
    let options = |registry| SnapshotOptions::new().scope(Scope::persistent()).registry(registry);
    let old = registry([of::<Marker>("ghost")]);
    let bytes = world.snapshot_with(options(&old)).unwrap().to_bytes().unwrap();
    let today = with_step([], |save| {
        save.spawn_beside(save.entities()[0])?;
        Ok(save.whole().unwrap().spawn().map(drop)?)
    });
    let (world, _) = load(&bytes, &today).unwrap();
    assert_eq!(world.snapshot_with(options(&today)).unwrap().entity_count().unwrap(), 3);
}

#[test]
fn pasting_a_selection_does_not_repeat_what_happens_once() {
    let mut world = World::new();
    let scope = Scope::entities([world.spawn((Marker,))]);
    let old = registry([of::<Marker>("ghost")]);
    let blueprint =
        world.snapshot_with(SnapshotOptions::new().scope(scope).registry(&old)).unwrap();
    let today = with_step([], |save| {
        Ok(save.whole().map(|mut save| save.spawn()).transpose().map(drop)?)
    });
    let restored = world.merge_with(&blueprint, RestoreOptions::new().registry(&today)).unwrap();
    assert_eq!(restored.spawned().len(), 1);
}

#[test]
fn a_live_entity_loses_what_the_save_says_it_lacked_under_the_old_key() {
    let mut world = World::new();
    world.spawn((StableId::new("hero"),));
    let snapshot = Snapshot::from_bytes(&save(&world, &registry([of::<Stats>("stats")])).unwrap());
    let today =
        with_step([of::<Health>("health"), of::<Mana>("mana"), of::<u8>("stats")], |save| {
            save.split(("stats", 1), ("mana", 1), &["mana"])?;
            Ok(save.rename(("stats", 1), ("health", 1))?)
        });
    let mut live = World::new();
    let hero = live.spawn((StableId::new("hero"), health(1), Mana { mana: 1 }, 5u8));
    live.restore_with(&snapshot.unwrap(), RestoreOptions::new().registry(&today)).unwrap();
    assert!(!live.satisfies::<&Health>(hero) && !live.satisfies::<&Mana>(hero));
    assert_eq!(get::<u8>(&live, hero), 5, "the key's new meaning is unknown to the save");
}

#[test]
fn values_are_edited_at_any_depth() {
    types! {
        enum Item { Sword { damage: u8 }, Stick }
        struct Old { bag: Option<Vec<Item>>, hp: u8 }
        enum NewItem { Sword { damage: u32 }, Club(u8) }
        struct New { bag: Option<Vec<NewItem>>, health: Health }
    }
    let mut world = World::new();
    world.spawn((Old { bag: Some(vec![Item::Sword { damage: 200 }, Item::Stick]), hp: 7 },));
    let edit = |value: &mut SavedValue| -> StepResult {
        value.rename("hp", "health.current")?;
        value.set("health.max", 10)?;
        assert_eq!(value.get::<u8>("bag.0.Sword.damage")?, 200);
        Ok(value.edit_each("bag", |item| match item.variant("") {
            Some("Stick") => Ok(item.set("", NewItem::Club(1))?),
            _ => Ok(item.set("Sword.damage", item.get::<u32>("Sword.damage")? * 10)?),
        })?)
    };
    let today = with_step([of::<New>("value")], move |save| Ok(save.edit(("value", 1), edit)?));
    let (world, _) = load(&save(&world, &registry_of::<Old>()).unwrap(), &today).unwrap();
    let bag = Some(vec![NewItem::Sword { damage: 2000 }, NewItem::Club(1)]);
    assert_eq!(only::<New>(&world), New { bag, health: health(7) });
}

#[test]
fn a_failure_names_the_step_the_entity_and_the_field() {
    let step = |save: &mut SaveData| {
        Ok(save.edit(("stats", 1), |stats| Ok(stats.get::<u8>("luck").map(drop)?))?)
    };
    assert_eq!(
        refusal(&village(), &with_step([], step)).to_string(),
        "component \"stats\", entity \"ghost\", field `luck`: the step to data version 1 (the step) \
         failed: expected a value, found none"
    );
    assert_eq!(refusal(&village(), &with_step([], |_| panic!("oh"))).kind(), ErrorKind::Panic);
}

#[test]
fn a_gap_and_a_newer_save_are_told_apart() {
    let step = |to| Migration::save(to, "", |_| Ok(()));
    let gapped = game([of::<Marker>("ghost")], [step(1), step(3)]);
    let newer = save(&World::new(), &gapped).unwrap();
    let older = game([of::<Marker>("ghost")], [step(1)]);
    for (bytes, registry, kind) in
        [(village(), &gapped, ErrorKind::MigrationGap), (newer, &older, ErrorKind::NewerGame)]
    {
        let by_meta = registry.can_load(Snapshot::from_bytes(&bytes).unwrap().meta()).unwrap_err();
        assert_eq!((by_meta.kind(), refusal(&bytes, registry).kind()), (kind, kind));
    }
    assert!(refusal(&village(), &gapped).message().contains("no step from 1 to 2"));
}

/// Health is tripled by its own step, then gets 5 from the save's, then is doubled by its own.
#[test]
fn the_two_kinds_interleave_over_three_versions() {
    let triple = Migration::component("hp", 2, "triple", |hp: u32| Ok(hp * 3));
    let add = Migration::save(1, "add", |save| {
        Ok(save.edit(("hp", 2), |hp| Ok(hp.set("", hp.to::<u32>()? + 5)?))?)
    });
    let double = Migration::component("hp", 3, "double", |hp: u32| Ok(hp * 2));
    let rename = Migration::save(2, "rename", |save| Ok(save.rename(("hp", 3), ("life", 1))?));
    let negate = Migration::component("life", 2, "negate", |life: i64| Ok(-life));
    let steps = [triple, add, double, rename, negate];
    let releases = [
        game([of::<u32>("hp")], []),
        game([of::<u32>("hp").version(2)], steps[..2].to_vec()),
        game([of::<i64>("life").version(2)], steps.clone()),
    ];

    let mut world = World::new();
    world.spawn((10u32,));
    let first = save(&world, &releases[0]).unwrap();
    let second = resave(&first, &releases[1]);
    let third = resave(&second, &releases[2]);
    let all = ["triple", "add", "double", "rename", "negate"];
    for (bytes, steps) in [(first, &all[..]), (second, &all[2..]), (third, &[])] {
        let (world, restored) = load(&bytes, &releases[2]).unwrap();
        assert_eq!((only::<i64>(&world), &descriptions(&restored)[..]), (-70, steps));
    }
}

#[test]
fn asking_for_a_version_that_is_past_is_an_error() {
    let step = Migration::save(1, "", |save| Ok(save.edit(("hp", 1), |_| Ok(()))?));
    let mut world = World::new();
    world.spawn((10u32,));
    let bytes = save(&world, &registry([of::<u32>("hp").version(2)])).unwrap();
    let error = refusal(&bytes, &game([of::<u32>("hp").version(2)], [step]));
    assert!(error.message().ends_with("version 1 is asked for, and it is at 2"), "{error}");
}

#[test]
fn an_edit_sees_each_saved_value_whatever_it_has_made_of_the_one_before() {
    let mut world = World::new();
    world.extend((0..40).map(|max| (Stats { current: max / 2, max, mana: 1 },)));
    let bytes = save(&world, &registry([of::<Stats>("stats")])).unwrap();
    let today = with_step([of::<Stats>("stats")], |save| {
        Ok(save.edit(("stats", 1), |stats| {
            let max: u32 = stats.get("max")?;
            assert_eq!(stats.to::<Stats>()?, Stats { current: max / 2, max, mana: 1 });
            match max % 4 {
                0 => stats.set("mana", 7u8)?,
                1 => stats.rename("current", "current")?,
                2 => stats.set("mana", 7u32)?,
                _ => {}
            }
            Ok(())
        })?)
    });
    let (mut world, _) = load(&bytes, &today).unwrap();
    let loaded = Vec::from_iter(world.query_mut::<&Stats>().into_iter().cloned());
    let mana = |max| if max % 2 == 0 { 7 } else { 1 };
    let expected = (0..40).map(|max| Stats { current: max / 2, max, mana: mana(max) });
    assert_eq!(loaded, Vec::from_iter(expected));
}

#[test]
fn an_edit_that_fails_leaves_the_same_values_whether_or_not_they_were_read_before() {
    let world = World::from_iter((0..4).map(|max| (Stats { current: 0, max, mana: 1 },)));
    let bytes = save(&world, &registry([of::<Stats>("stats")])).unwrap();
    fn step<const READS_FIRST: bool>(save: &mut SaveData) -> StepResult {
        if READS_FIRST {
            let first = save.entities()[0];
            save.get(first, ("stats", 1))?;
        }
        let edited = save.edit(("stats", 1), |stats| {
            if stats.get::<u32>("max")? == 2 {
                stats.get::<u32>("missing")?;
            }
            Ok(stats.set("mana", 7u32)?)
        });
        assert_eq!(edited.unwrap_err().component(), Some("stats"));
        Ok(())
    }
    for step in [step::<false>, step::<true>] {
        let (mut world, _) = load(&bytes, &with_step([of::<Stats>("stats")], step)).unwrap();
        let mana = Vec::from_iter(world.query_mut::<&Stats>().into_iter().map(|it| it.mana));
        assert_eq!(mana, [7, 7, 1, 1]);
    }
}
