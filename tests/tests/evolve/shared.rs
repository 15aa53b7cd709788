//! Steps and checks see shared data on every entity that has it.

use std::sync::Arc;

use save_hecs::migrate::{SaveData, SavedValue, StepResult};
use save_hecs::registration;

use super::*;

types! {
    struct Loot { gold: u32, #[serde(default)] gems: u32 }
    struct Gems { gems: u32 }
}

const CHESTS: usize = 8;

/// Chests named by their numbers, of which the even ones share one value and the odd ones another.
fn chests() -> Vec<u8> {
    let tables = [0, 1].map(|gold| Arc::new(Loot { gold, gems: 5 }));
    let chests = (0..CHESTS).map(|at| (StableId::new(at.to_string()), tables[at % 2].clone()));
    save(&World::from_iter(chests), &registry([registration!(Arc<Loot>, "loot", shared)])).unwrap()
}

fn loot_of(world: &World, chest: usize) -> Option<Arc<Loot>> {
    let entity = world.find_stable(&chest.to_string())?;
    world.get::<&Arc<Loot>>(entity).ok().map(|loot| Arc::clone(&loot))
}

/// The gold of each chest, and which allocation it is in.
type Model = [Option<(u32, usize)>; CHESTS];

/// Makes random changes to `save`, if there is one, and returns what they must lead to.
fn play(seed: u64, mut save: Option<&mut SaveData>) -> StepResult<Model> {
    let rng = &mut fastrand::Rng::with_seed(seed);
    let mut model: Model = std::array::from_fn(|at| Some((at as u32 % 2, at % 2)));
    let (mut is_alive, mut key) = ([true; CHESTS], "loot");
    for turn in 2..10 {
        let (action, at) = (rng.u8(..5), rng.usize(..CHESTS));
        let other_key = if key == "loot" { "table" } else { "loot" };
        if let Some(save) = &mut save {
            assert_eq!(save.entities_with(key).len(), model.iter().flatten().count());
            let chest = save.find(&at.to_string())?;
            if let Some(chest) = chest.filter(|_| turn % 3 == 0) {
                assert_eq!(save.has(chest, key), model[at].is_some());
                let gold =
                    save.get(chest, (key, 1))?.map(|it| it.get::<u32>("gold")).transpose()?;
                assert_eq!(gold, model[at].map(|(gold, _)| gold));
            }
            match (action, chest) {
                (0, Some(chest)) => save.despawn(chest),
                (1, Some(chest)) => drop(save.take(chest, (key, 1))?),
                (2, Some(chest)) => {
                    save.insert(chest, (key, 1), SavedValue::new(Loot { gold: 9, gems: 5 })?)?;
                }
                (3, _) => {
                    save.edit((key, 1), |it| Ok(it.set("gold", it.get::<u32>("gold")? + 10)?))?
                }
                (4, _) => save.rename((key, 1), (other_key, 1))?,
                _ => {}
            }
        }
        match action {
            0 => (is_alive[at], model[at]) = (false, None),
            1 => model[at] = None,
            2 if is_alive[at] => model[at] = Some((9, turn)),
            3 => model.iter_mut().flatten().for_each(|(gold, _)| *gold += 10),
            4 => key = other_key,
            _ => {}
        }
    }
    if let Some(save) = save {
        save.rename((key, 1), ("table", 1))?;
    }
    Ok(model)
}

#[test]
fn a_step_changes_shared_data_as_a_model_does() {
    let bytes = chests();
    for seed in 0..100 {
        let step = Migration::save(1, "", move |save| play(seed, Some(save)).map(drop));
        let today = game([registration!(Arc<Loot>, "table", shared)], [step]);
        let (world, _) =
            load(&bytes, &today).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let loaded: Vec<_> = (0..CHESTS).map(|at| loot_of(&world, at)).collect();
        let model = play(seed, None).unwrap();
        for (loot, expected) in loaded.iter().zip(model) {
            assert_eq!(loot.as_ref().map(|it| it.gold), expected.map(|it| it.0), "seed {seed}");
            for (other, other_expected) in loaded.iter().flatten().zip(model.iter().flatten()) {
                let is_shared = loot.as_ref().is_some_and(|loot| Arc::ptr_eq(loot, other));
                assert_eq!(is_shared, expected == Some(*other_expected), "seed {seed}");
            }
        }
    }
}

#[test]
fn each_sharer_gets_what_is_split_off_or_merged() {
    let with = |work: fn(&mut SaveData) -> StepResult| {
        let types = [registration!(Arc<Loot>, "loot", shared), of::<Gems>("gems")];
        let mut today = game(types, [Migration::save(1, "", work)]);
        today.declare_dropped("gems", &["gold"]);
        let (mut world, _) = load(&chests(), &today).unwrap();
        assert_eq!(
            world.query_mut::<&Gems>().into_iter().filter(|it| it.gems == 5).count(),
            CHESTS
        );
        world
    };
    let world = with(|save| Ok(save.split(("loot", 1), ("gems", 1), &["gems"])?));
    assert!(Arc::ptr_eq(&loot_of(&world, 0).unwrap(), &loot_of(&world, 2).unwrap()));
    let world = with(|save| Ok(save.merge(("loot", 1), ("gems", 1))?));
    assert_eq!(loot_of(&world, 2), None);
}

#[test]
fn a_type_that_is_no_longer_shared_or_is_dropped() {
    let mut today = registry([of::<Loot>("loot")]);
    today.refuse_unknown_keys();
    let (mut world, restored) = load(&chests(), &today).unwrap();
    assert_eq!(
        (world.query_mut::<&Loot>().into_iter().count(), restored.unknown()),
        (CHESTS, &[][..])
    );

    today = registry([of::<Gems>("gems")]);
    today.declare_dropped("loot", &[]);
    let (_, restored) = load(&chests(), &today).unwrap();
    assert!(restored.is_lossless() && restored.unknown().is_empty());
}

#[test]
fn a_check_sees_every_sharer() {
    let mut today = registry([registration!(Arc<Loot>, "loot", shared)]);
    today.add_check(|save, findings| {
        let all = save.all::<Arc<Loot>>()?;
        let found = all.iter().filter(|(chest, loot)| save.has(*chest, "loot") && loot.gold == 1);
        findings.warning(found.count());
        Ok(())
    });
    assert_eq!(load(&chests(), &today).unwrap().1.warnings()[0].message, "4");
}
