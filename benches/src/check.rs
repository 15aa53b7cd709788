//! Checks a loaded world by its values, without help from any contestant.

use std::collections::{BTreeMap, HashMap};

use hecs::{Archetype, Entity, World};

use crate::peers::Types;

/// Panics unless `loaded` has the entities, values and references of `original`.
///
/// Not every loader keeps the handles, but all keep the order of the entities in an archetype.
pub fn same<L: Types>(original: &World, loaded: World) {
    let sides = [original, &loaded].map(archetypes::<L>);
    assert!(sides[0].keys().eq(sides[1].keys()), "other archetypes were loaded");
    let pairs = || sides[0].values().zip(sides[1].values());

    let mut loaded_as = HashMap::new();
    for ((_, before), (_, after)) in pairs() {
        assert_eq!(before.len(), after.len(), "another number of entities was loaded");
        loaded_as.extend(before.iter().copied().zip(after.iter().copied()));
    }

    // Each reference that is right gets its original bits, so that `==` can compare the rest.
    let mut targets = Vec::new();
    for (&before, &after) in &loaded_as {
        targets.clear();
        L::references(original.entity(before).unwrap(), &mut |target| targets.push(*target));
        let mut targets = targets.iter();
        L::references(loaded.entity(after).unwrap(), &mut |found| {
            let target = *targets.next().expect("a reference was added");
            match loaded_as.get(&target) {
                Some(expected) => assert_eq!(found, expected, "a reference has another target"),
                None => assert!(!loaded.contains(*found), "a dead reference has a target"),
            }
            *found = target;
        });
    }
    for ((before, _), (after, _)) in pairs() {
        assert!(L::are_equal(before, after), "other values were loaded");
    }
}

/// The archetypes that have saved components, by those, each with its entities.
fn archetypes<L: Types>(world: &World) -> BTreeMap<Vec<u16>, (&Archetype, Vec<Entity>)> {
    let mut found = BTreeMap::new();
    let mut query = world.query::<Entity>();
    let mut entities = query.iter();
    for archetype in world.archetypes() {
        let own = Vec::from_iter(entities.by_ref().take(archetype.len() as usize));
        let mut ids = Vec::new();
        L::ids(archetype, |id| ids.push(id));
        if !ids.is_empty() && !own.is_empty() {
            assert!(found.insert(ids, (archetype, own)).is_none(), "an archetype was split");
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::*;
    use crate::peers;
    use crate::worlds::{self, Game, Health, Target};

    #[test]
    fn the_tuned_loader_passes_and_a_changed_world_does_not() {
        let world = worlds::village();
        let bytes = peers::save_columns::<Game>(&world, 0);
        let passes = |change: fn(&mut World)| {
            let mut loaded = peers::load_columns::<Game>(&bytes).unwrap();
            change(&mut loaded);
            catch_unwind(AssertUnwindSafe(|| same::<Game>(&world, loaded))).is_ok()
        };
        assert!(passes(|_| ()));
        assert!(!passes(|it| it.query_mut::<&mut Health>().into_iter().last().unwrap().max += 1));
        assert!(!passes(|it| {
            let (entity, target) =
                it.query_mut::<(Entity, &mut Target)>().into_iter().last().unwrap();
            target.0 = entity;
        }));
    }
}
