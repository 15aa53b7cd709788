//! Handles that are dead for a while, and then come back.
//!
//! An id that is neither alive nor on the free list is given to nobody, so its entity can be spawned
//! again under the handle that it had. hecs can only replace its free list as a whole, so each
//! function here takes time in proportion to that list.

use hecs::{Entity, World};

use super::free_list;
use super::handles::{bits, handle, split};

/// Takes the ids of `despawned`, which must ascend, off the free list.
pub(crate) fn park(world: &mut World, despawned: &[Entity]) {
    world.flush();
    let mut free: Vec<Entity> = world.freelist().collect();
    let is_despawned =
        |free: &Entity| despawned.binary_search_by_key(&free.id(), |it| it.id()).is_ok();
    // Most often they are the last that hecs has put there.
    let others = free.len().saturating_sub(despawned.len());
    if free[others..].iter().all(is_despawned) {
        free.truncate(others);
    } else {
        free.retain(|free| !is_despawned(free));
    }
    world.set_freelist(&free);
}

/// Spawns an entity without components under each of the `parked` handles.
pub(crate) fn spawn_blank(world: &mut World, parked: &[Entity]) {
    world.flush();
    let free: Vec<Entity> = world.freelist().collect();
    for &entity in parked {
        free_list::spawn_as(world, entity, ());
    }
    world.set_freelist(&free);
}

/// Lets other entities have the ids of `parked`, after those that are free now. They get the next
/// generation, so the parked handles stay dead.
pub(crate) fn release(world: &mut World, parked: &[Entity]) {
    world.flush();
    let mut free = Vec::with_capacity(parked.len() + world.freelist().len());
    for &entity in parked.iter().rev() {
        let (id, generation) = split(bits(entity));
        free.push(handle(id, generation.wrapping_add(1)));
    }
    free.extend(world.freelist());
    world.set_freelist(&free);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_parked_handle_is_dead_until_it_comes_back_and_for_good_once_it_is_released() {
        let mut world = World::new();
        let [back, freed, released] = [(); 3].map(|()| world.spawn(()));
        free_list::despawn_all(&mut world, &[back, freed, released]);
        park(&mut world, &[back, released]);
        assert_eq!([(); 2].map(|()| world.spawn(()).id()), [freed.id(), 3]);
        assert!(!world.contains(back) && world.len() == 2);

        spawn_blank(&mut world, &[back]);
        release(&mut world, &[released]);
        assert_eq!(world.spawn(()).id(), released.id());
        assert!(world.contains(back) && !world.contains(released));
    }
}
