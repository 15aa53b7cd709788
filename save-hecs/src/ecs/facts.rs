//! What this crate relies on that hecs does not promise, each with a trial on a scratch world.
//!
//! A game chooses its own hecs, which can be newer than any that this crate was tested with.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use hecs::World;

use super::handles::{bits, handle};
use super::index::EntityIndex;
use super::{batch, id_table};
use crate::{Error, ErrorKind, Result};

/// What is relied on, and whether it holds for a new world.
type Fact = (&'static str, fn(&mut World) -> bool);

const FACTS: [Fact; 10] = [
    ("a handle's bits are its generation and then its id", bits_are_generation_and_id),
    ("a spawn takes the last handle of the free list", spawn_takes_the_last_free_handle),
    ("a batch takes the free list from the front", batch_takes_the_free_list_in_order),
    ("listing an id as free uses up the ids below it", listing_an_id_uses_up_lower_ones),
    ("setting the free list cancels reservations", setting_the_list_cancels_reservations),
    ("queries go by archetype, blank entities first", queries_go_by_archetype),
    ("a despawn fills its gap with the last row", despawn_moves_the_last_row),
    ("the table of ids has the generation of each id", id_table_has_generations),
    ("an id that is taken off the free list can come back as it was", parked_handle_comes_back),
    ("clearing a world keeps its archetypes and no generation", clearing_forgets_generations),
];

static FIRST_BROKEN: LazyLock<Option<&str>> = LazyLock::new(|| first_broken(&FACTS));

/// Set for good once hecs has spawned an entity under another handle than it was told to.
static GAVE_WRONG_HANDLE: AtomicBool = AtomicBool::new(false);

/// Fails unless hecs behaves as this module needs.
///
/// Call it before reading or changing a world. After spawning under chosen handles, call it again:
/// that is done where nothing can be undone any more, so a wrong handle is only noted there.
pub(crate) fn check() -> Result<()> {
    verdict(*FIRST_BROKEN, GAVE_WRONG_HANDLE.load(Ordering::Relaxed))
}

/// Makes [`check`] fail from now on.
#[cold]
pub(super) fn note_wrong_handle() {
    GAVE_WRONG_HANDLE.store(true, Ordering::Relaxed);
}

fn verdict(broken: Option<&str>, gave_wrong_handle: bool) -> Result<()> {
    let why = match broken {
        Some(fact) => format!("it no longer holds that {fact}"),
        None if gave_wrong_handle => {
            "it gave a loaded entity a wrong handle, so that world must not be used".to_owned()
        }
        None => return Ok(()),
    };
    let message = format!(
        "this version of hecs cannot be used: {why}; update save-hecs, or go back to hecs 0.11.2"
    );
    Err(Error::new(ErrorKind::Unsupported, message))
}

fn first_broken(facts: &[Fact]) -> Option<&'static str> {
    for (fact, holds) in facts {
        // A later hecs may well assert what it now only documents.
        let tried = Error::catch_panic(|| Ok(holds(&mut World::new())));
        if !matches!(tried, Ok(true)) {
            return Some(fact);
        }
    }
    None
}

fn bits_are_generation_and_id(world: &mut World) -> bool {
    let first = world.spawn(());
    world.despawn(first).is_ok()
        && bits(world.spawn(())) == 2 << 32
        && bits(world.spawn(())) == 1 << 32 | 1
}

fn spawn_takes_the_last_free_handle(world: &mut World) -> bool {
    world.set_freelist(&[handle(3, 7), handle(1, 2)]);
    world.spawn(()) == handle(1, 2) && world.spawn(()) == handle(3, 7)
}

fn batch_takes_the_free_list_in_order(world: &mut World) -> bool {
    let Ok(blanks) = batch::new([], 4).build() else { return false };
    world.set_freelist(&[handle(3, 7), handle(1, 2)]);
    world.spawn_column_batch(blanks).eq([handle(3, 7), handle(1, 2), handle(4, 1), handle(5, 1)])
}

fn listing_an_id_uses_up_lower_ones(world: &mut World) -> bool {
    world.set_freelist(&[handle(9, 1)]);
    world.set_freelist(&[]);
    world.spawn(()) == handle(10, 1) && world.len() == 1
}

fn setting_the_list_cancels_reservations(world: &mut World) -> bool {
    let reserved = world.reserve_entity();
    world.set_freelist(&[]);
    world.flush();
    world.is_empty() && world.spawn(()) == reserved
}

fn queries_go_by_archetype(world: &mut World) -> bool {
    let first = world.spawn((0u8,));
    let blank = world.spawn(());
    let second = world.spawn((0u8,));
    let index = EntityIndex::take(world);
    index.blank() == [blank] && index.archetype(1) == [first, second]
}

fn despawn_moves_the_last_row(world: &mut World) -> bool {
    let [first, second, last] = [world.spawn(()), world.spawn(()), world.spawn(())];
    world.despawn(first).is_ok() && EntityIndex::take(world).all() == [last, second]
}

fn id_table_has_generations(world: &mut World) -> bool {
    world.set_freelist(&[handle(2, 77), handle(0, 1)]);
    world.spawn(());
    let reserved = world.reserve_entity();
    id_table::len(world) == Some(3) && id_table::live_handle(world, 2) == Some(reserved)
}

fn parked_handle_comes_back(world: &mut World) -> bool {
    let parked = world.spawn((0u8,));
    let was_despawned = world.despawn(parked).is_ok();
    world.set_freelist(&[]);
    let stays_unused = world.spawn(()).id() != parked.id() && !world.contains(parked);
    world.set_freelist(&[parked]);
    was_despawned && stays_unused && world.spawn(()) == parked && world.len() == 2
}

fn clearing_forgets_generations(world: &mut World) -> bool {
    world.set_freelist(&[handle(0, 77)]);
    let entity = world.spawn((0u8,));
    let counts_on = world.despawn(entity).is_ok() && world.freelist().eq([handle(0, 78)]);
    world.clear();
    counts_on && world.spawn(()) == handle(0, 1) && world.archetypes().any(|it| it.has::<u8>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_fact_holds() {
        for (fact, holds) in FACTS {
            assert!(holds(&mut World::new()), "it no longer holds that {fact}");
        }
        check().unwrap();
    }

    #[test]
    fn a_fact_that_fails_or_panics_is_an_error_that_names_it() {
        let failing: Fact = ("pigs fly", |_| false);
        let panicking: Fact = ("pigs fly", |_| panic!("they do not"));
        for broken in [failing, panicking] {
            let error = verdict(first_broken(&[FACTS[0], broken]), false).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Unsupported);
            assert!(error.to_string().contains("no longer holds that pigs fly"), "{error}");
        }
    }

    #[test]
    fn a_wrong_handle_is_an_error() {
        assert_eq!(verdict(None, true).unwrap_err().kind(), ErrorKind::Unsupported);
    }
}
