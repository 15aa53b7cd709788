//! A look at hecs's table of entity ids, which its public methods do not give.
//!
//! Its length is the next id that the world has never used, and `&World` has no other way to
//! that. Comparing its bytes shows that no entity came, went or moved, five times as fast
//! as comparing handles does.
#![allow(unsafe_code)]

use hecs::{Entity, EntityMeta, Query, World};

/// What hecs keeps for an id: its generation, archetype and row, in some order.
pub(crate) type Slot = [u32; 3];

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

/// The slot of every id that `world` has used, or none if it has no entity.
pub(crate) fn slots(world: &World) -> &[Slot] {
    let Some(table) = world.query::<Table>().iter().next() else { return &[] };
    // SAFETY: the table belongs to `world`, and only `&mut World` changes or moves it.
    // An `EntityMeta` is three 32-bit integers, so with this size it has no padding.
    unsafe { &*(table as *const [Slot]) }
}
