//! A look at hecs's table of entity ids, through items that hecs leaves out of its docs.
//!
//! An exact snapshot has only `&World`, and must know two things that no public method tells then:
//! the next id that was never used, and whether a used id has been reserved again. And only the
//! table shows the generation of an id that is reserved or held back.
#![allow(unsafe_code)]

use hecs::{Entity, EntityMeta, Query, World};

use super::handles::handle;

/// What hecs keeps for an id: its generation, archetype and row, in some order.
type Slot = [u32; 3];

const _: () = assert!(
    size_of::<EntityMeta>() == size_of::<Slot>() && align_of::<EntityMeta>() == align_of::<Slot>()
);

/// A query that matches every entity, and yields the table that hecs hands it.
struct Table;

impl Query for Table {
    type Item<'a> = *const [EntityMeta];
    type Fetch = <Entity as Query>::Fetch;

    unsafe fn get<'a>(meta: &[EntityMeta], _: &Self::Fetch, _: usize) -> Self::Item<'a> {
        meta
    }
}

fn slots(world: &World) -> Option<&[Slot]> {
    let table = world.query::<Table>().iter().next()?;
    // SAFETY: the table belongs to `world`, and only `&mut World` changes or moves it.
    // An `EntityMeta` is three 32-bit integers, so with this size it has no padding.
    Some(unsafe { &*(table as *const [Slot]) })
}

/// How many ids `world` has ever used. A world without entities does not show its table.
pub(super) fn len(world: &World) -> Option<u32> {
    slots(world).map(|slots| slots.len() as u32)
}

/// The handle under which `id` is alive or reserved.
pub(super) fn live_handle(world: &World, id: u32) -> Option<Entity> {
    // Each word is tried as the generation and hecs judges the result, so their order is no matter.
    let words = slots(world)?.get(id as usize)?;
    words.iter().map(|&word| handle(id, word)).find(|&entity| world.contains(entity))
}

/// Whether an id other than `except` has a generation that passes `test`. That must be one which no
/// number of an archetype or a row passes.
pub(super) fn has_generation(world: &World, except: Option<u32>, test: fn(u32) -> bool) -> bool {
    for (id, words) in (0..).zip(slots(world).unwrap_or_default()) {
        if Some(id) != except && words.iter().any(|word| test(*word)) {
            return true;
        }
    }
    false
}
