//! Playing without a mod, and with it again.

use save_hecs::migrate::SavedValue;

use super::*;

types! {
    struct Pet { owner: Entity, tricks: u32 }
    struct Kennel(Vec<Entity>);
}

fn base() -> Registration {
    of::<Health>("health")
}

fn modded() -> Registry {
    registry([base(), of::<Pet>("pets/pet"), of::<Kennel>("pets/kennel")])
}

/// A rat, a hero, and the hero's cat and dog, which the mod's resource lists.
fn with_pets() -> Vec<u8> {
    let mut world = World::new();
    world.spawn((health(0),));
    let owner = world.spawn((StableId::new("hero"), health(7)));
    let cat = world.spawn((Pet { owner, tricks: 1 },));
    let dog = world.spawn((StableId::new("dog"), health(3), Pet { owner, tricks: 2 }));
    let kennel = Kennel(vec![cat, dog]);
    let options = SnapshotOptions::new().registry(&modded()).resource(&kennel);
    world.snapshot_with(options).unwrap().to_bytes().unwrap()
}

/// The tricks of each pet in the kennel that is alive, after checking its owner.
fn tricks(bytes: &[u8], registry: &Registry) -> Vec<u32> {
    let (world, restored) = load(bytes, registry).unwrap();
    assert!(restored.unknown().is_empty());
    let pets = restored.resource::<Kennel>().unwrap().0.iter().filter(|pet| world.contains(**pet));
    let pets: Vec<Pet> = pets.map(|pet| get(&world, *pet)).collect();
    assert!(pets.iter().all(|pet| pet.owner == named(&world, "hero")));
    pets.iter().map(|pet| pet.tricks).collect()
}

#[test]
fn playing_without_the_mod_loses_nothing() {
    let plain = registry([base()]);
    let (mut world, restored) = load(&with_pets(), &plain).unwrap();
    assert_eq!(restored.unknown(), ["pets/kennel", "pets/pet"]);
    assert!(restored.is_lossless());
    world.spawn((health(1),));
    world.insert_one(named(&world, "hero"), Persistent).unwrap();
    let twice = resave(&save(&world, &plain).unwrap(), &plain);
    assert_eq!(tricks(&twice, &modded()), [1, 2]);
}

#[test]
fn unknown_components_go_with_their_entity() {
    let plain = registry([base()]);
    let (mut world, _) = load(&with_pets(), &plain).unwrap();
    world.despawn(named(&world, "dog")).unwrap();
    world.spawn((health(1),));
    assert_eq!(tricks(&save(&world, &plain).unwrap(), &modded()), [1]);
}

#[test]
fn one_call_purges_them() {
    let plain = registry([base()]);
    let (mut world, _) = load(&with_pets(), &plain).unwrap();
    assert_eq!(world.purge_unknown(), 3);
    let (world, restored) = load(&save(&world, &plain).unwrap(), &plain).unwrap();
    assert_eq!((world.len(), restored.unknown().len()), (3, 0));
}

#[test]
fn a_returning_mod_gets_the_steps_that_it_missed() {
    let no_rats = Migration::save(1, "no rats", |save| {
        for entity in save.entities_with("health") {
            if save.get(entity, ("health", 1))?.unwrap().get::<u32>("current")? == 0 {
                save.despawn(entity);
            }
        }
        Ok(())
    });
    let meanwhile = resave(&with_pets(), &game([base()], [no_rats.clone()]));

    let typed = Migration::component("pets/pet", 2, "", |old: Pet| {
        Ok(Pet { tricks: old.tricks * 10, ..old })
    });
    let untyped = Migration::component_untyped("pets/pet", 3, "", |save| {
        assert!(save.whole().is_none());
        save.add_where("pets/pet", ("pets/tame", 1), SavedValue::empty())?;
        Ok(save
            .edit(("pets/pet", 2), |pet| Ok(pet.set("tricks", pet.get::<u32>("tricks")? + 1)?))?)
    });
    let types = [
        base(),
        of::<Pet>("pets/pet").version(3),
        of::<Kennel>("pets/kennel"),
        of::<Marker>("pets/tame"),
    ];
    let today = game(types, [no_rats, typed, untyped]);
    for bytes in [with_pets(), meanwhile] {
        assert_eq!(tricks(&bytes, &today), [11, 21]);
        let (mut world, _) = load(&bytes, &today).unwrap();
        // The fourth entity carries the kennel, which nobody has taken.
        assert_eq!((world.query_mut::<&Marker>().into_iter().count(), world.len()), (2, 4));
    }
}

fn one_more_trick() -> Migration {
    Migration::save(1, "", |save| {
        if let Some(mut save) = save.whole() {
            let weather = save.spawn()?;
            save.set_name(weather, "weather")?;
        }
        save.edit(("health", 1), |it| Ok(it.set("max", it.get::<u32>("max")? + 1)?))?;
        Ok(save
            .edit(("pets/pet", 1), |pet| Ok(pet.set("tricks", pet.get::<u32>("tricks")? + 1)?))?)
    })
}

#[test]
fn a_step_of_the_game_reaches_a_missing_mod_once() {
    let mut today = modded();
    today.add_migration(one_more_trick()).unwrap();
    let meanwhile = resave(&with_pets(), &game([base()], [one_more_trick()]));
    assert_eq!(tricks(&meanwhile, &today), [2, 3]);
}

#[test]
fn data_that_was_carried_past_a_step_gets_it_alone() {
    let (world, _) = load(&with_pets(), &registry([base()])).unwrap();
    let carried = save(&world, &game([base()], [one_more_trick()])).unwrap();

    let mut today = modded();
    today.add_migration(one_more_trick()).unwrap();
    assert_eq!(tricks(&carried, &today), [2, 3]);
    let (world, _) = load(&carried, &today).unwrap();
    assert_eq!(get::<Health>(&world, named(&world, "hero")).max, 10);
    assert!(world.find_stable("weather").is_none());
}

#[test]
fn carried_and_new_values_of_two_versions_each_get_their_own_steps() {
    let step = Migration::component("pets/pet", 2, "", |old: Pet| Ok(Pet { tricks: 50, ..old }));
    let today =
        game([base(), of::<Pet>("pets/pet").version(2), of::<Kennel>("pets/kennel")], [step]);
    let (mut world, _) = load(&with_pets(), &registry([base()])).unwrap();
    let pet = Pet { owner: named(&world, "hero"), tricks: 9 };
    world.insert_one(named(&world, "dog"), pet).unwrap();
    assert_eq!(tricks(&save(&world, &today).unwrap(), &today), [50, 9]);
}

#[test]
fn a_newer_version_of_a_missing_mod_is_no_obstacle() {
    let mut world = World::new();
    world.spawn((5u8,));
    let newer = registry([of::<u8>("pets/age").version(9)]);
    let plain = registry([base()]);
    let bytes = resave(&save(&world, &newer).unwrap(), &plain);
    assert!(plain.can_load(Snapshot::from_bytes(&bytes).unwrap().meta()).is_ok());
    assert_eq!(only::<u8>(&load(&bytes, &newer).unwrap().0), 5);
}
