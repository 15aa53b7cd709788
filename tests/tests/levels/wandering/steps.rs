//! The migrations of a version, and the numbers and names that it uses because of them.
//!
//! A step changes every number that it reaches. So one that misses a value, or runs on it twice,
//! leaves another number than the version would have written itself.

use save_hecs::Registry;
use save_hecs::migrate::{Migration, SaveData, StepResult};

use super::types::{Lair, Spot};
use super::version::{SCENES, Step};
use crate::Damage;

/// What any step does to a number.
fn convert(number: u32) -> u32 {
    number * 2 + 5
}

fn times(steps: &[Step], step: Step) -> u32 {
    steps.iter().filter(|it| **it == step).count() as u32
}

/// The version of the type that `step` is for.
pub fn type_version(steps: &[Step], step: Step) -> u32 {
    1 + times(steps, step)
}

/// What `steps` have made of a `number` that is reached by `step`.
pub fn converted(steps: &[Step], step: Step, mut number: u32) -> u32 {
    for _ in 0..times(steps, step) {
        number = convert(number);
    }
    number
}

/// What a key, a scene or a prefab is called after `steps`. Each renaming adds a `+`.
pub fn spelled(steps: &[Step], name: &str) -> String {
    if let Some((outer, inner)) = name.split_once('/') {
        return format!("{}/{}", spelled(steps, outer), spelled(steps, inner));
    }
    let mut spelled = name.to_owned();
    for step in steps {
        if let Step::RenameSceneKey(old)
        | Step::RenamePrefabKey(old)
        | Step::RenameScene(old)
        | Step::RenamePrefab(old) = step
            && *old == name
        {
            spelled.push('+');
        }
    }
    spelled
}

pub fn register(registry: &mut Registry, steps: &[Step], has_mod: bool) {
    for (position, &step) in steps.iter().enumerate() {
        let to = type_version(&steps[..=position], step);
        let migration = match step {
            Step::Damage => Migration::component("damage", to, "", convert_damage),
            Step::Spot => Migration::component("spot", to, "", convert_spot),
            Step::Lair => Migration::component("lair", to, "", convert_lair).before("spot"),
            Step::Curse if !has_mod => continue,
            Step::Curse => Migration::component_untyped("mod/curse", to, "", move |save| {
                convert_fields(save, ("mod/curse", to - 1), &["power"])
            }),
            _ => {
                let earlier = steps[..position].to_vec();
                let to = registry.data_version() + 1;
                let migration =
                    Migration::save(to, "", move |save| change_save(save, step, &earlier));
                // A purse has a spot in it.
                if step == Step::HealthAndGold { migration.before("spot") } else { migration }
            }
        };
        registry.add_migration(migration).unwrap();
    }
}

fn convert_damage(old: Damage) -> StepResult<Damage> {
    Ok(Damage(convert(old.0)))
}

fn convert_spot(old: Spot) -> StepResult<Spot> {
    Ok(Spot { x: convert(old.x), y: convert(old.y) })
}

fn convert_lair(old: Lair) -> StepResult<Lair> {
    Ok(Lair { depth: convert(old.depth), ..old })
}

fn convert_fields(save: &mut SaveData, key: (&str, u32), fields: &[&str]) -> StepResult {
    Ok(save.edit(key, |value| {
        for field in fields {
            value.set(field, convert(value.get(field)?))?;
        }
        Ok(())
    })?)
}

/// Runs a step of the whole save, which was written after the `earlier` ones.
fn change_save(save: &mut SaveData, step: Step, earlier: &[Step]) -> StepResult {
    let old = |name: &str| spelled(earlier, name);
    let new = |name: &str| old(name) + "+";
    match step {
        Step::HealthAndGold => {
            convert_fields(save, ("health", 1), &["current", "max"])?;
            convert_fields(save, ("purse", 1), &["gold"])?;
        }
        Step::RenameSceneKey(key) => {
            for scene in SCENES {
                save.rename_scene_key(&old(scene), &old(key), &new(key))?;
            }
        }
        Step::RenamePrefabKey(key) => {
            save.rename_prefab_key(&old("outpost"), &old(key), &new(key))?
        }
        Step::RenameScene(scene) => save.rename_scene(&old(scene), &new(scene))?,
        Step::RenamePrefab(prefab) => save.rename_prefab(&old(prefab), &new(prefab))?,
        Step::Damage | Step::Spot | Step::Lair | Step::Curse => unreachable!("it is of one type"),
    }
    Ok(())
}
