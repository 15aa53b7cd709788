//! Components that are an `Arc`. The first entity that has an allocation saves the data, and
//! the others save a reference to that entity, so a section needs no table beside its rows.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::Deref;

use hecs::{Component, Entity, World};
use save_core::codec::Value;
use serde::{Deserialize, Serialize};

use super::{StandIn, Structure};
use crate::ecs::handles::bits;
use crate::ecs::index::{EntityIndex, Span};
use crate::registry::registration::Registration;
use crate::world::extents::Extent;

/// What the derive appends to a shared type's key, for the entities that only share.
pub(crate) const SAME_AS: &str = "/same-as";

/// On a loaded entity until it has been given the other's `T`.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct SameAs<T> {
    entity: Entity,
    #[serde(skip)]
    component: PhantomData<fn() -> T>,
}

pub(crate) struct SharedFns {
    pub(crate) same_as: fn(&'static str) -> Registration,
    pub(crate) address: fn(&World, Entity) -> usize,
    /// Gives the second entity the pointer that the first has.
    pub(crate) share: fn(&mut World, Entity, Entity),
    pub(super) hand_out: fn(&mut World),
    /// Gives the first entity a clone of the second one's pointer.
    pub(super) point_at: fn(&mut World, Entity, Entity),
}

impl Registration {
    #[doc(hidden)]
    #[must_use]
    pub const fn shared<T: Component + Clone + Deref>(
        self,
        key: &'static str,
        aliases: &'static [&'static str],
    ) -> Self {
        const {
            let is_only_a_pointer = size_of::<T>() == size_of::<&T::Target>();
            assert!(
                is_only_a_pointer,
                "`shared` is for an `Arc`, or a struct of nothing else that derefs to its data"
            );
        }
        let shared = &const {
            SharedFns {
                same_as: |key| Self::of::<SameAs<T>>(key),
                address: |world, entity| {
                    world
                        .get::<&T>(entity)
                        .map_or(0, |pointer| std::ptr::from_ref(T::deref(&pointer)).addr())
                },
                share: |world, from, to| {
                    if let Ok(pointer) = world.get::<&T>(from).map(|pointer| T::clone(&pointer)) {
                        world.insert_one(to, pointer).ok();
                    }
                },
                hand_out: hand_out::<T>,
                point_at: point_at::<T>,
            }
        };
        Self { structure: Structure::Shared(shared, key, aliases), ..self }
    }
}

fn hand_out<T: Component + Clone>(world: &mut World) {
    let wanted: Vec<_> = world
        .query_mut::<(Entity, &SameAs<T>)>()
        .into_iter()
        .map(|(entity, same)| (entity, same.entity))
        .collect();
    for (entity, source) in wanted {
        point_at::<T>(world, entity, source);
        drop(world.remove_one::<SameAs<T>>(entity));
    }
}

fn point_at<T: Component + Clone>(world: &mut World, entity: Entity, source: Entity) {
    if let Ok(pointer) = world.get::<&T>(source).map(|pointer| T::clone(&pointer)) {
        world.insert_one(entity, pointer).ok();
    }
}

/// An entity whose data another one holds.
pub(crate) struct Sharer {
    row: u32,
    pub entity: Entity,
    pub holder: Entity,
    shared: &'static SharedFns,
}

impl Sharer {
    /// Lets it share again, after the holder's data has been replaced.
    pub(crate) fn follow(&self, world: &mut World) {
        (self.shared.point_at)(world, self.entity, self.holder);
    }
}

impl SharedFns {
    /// Leaves in `extent` only the first entity for each allocation, and returns the others.
    pub(crate) fn split(
        &'static self,
        world: &World,
        entity_index: &EntityIndex,
        extent: &mut Extent,
    ) -> Vec<Sharer> {
        let (spans, owners) =
            (std::mem::take(&mut extent.spans), std::mem::take(&mut extent.owners));
        let places = spans.iter().flat_map(|span| {
            (span.start..span.start + span.len).map(|start| Span { start, len: 1, ..*span })
        });
        let (mut first, mut sharers) = (HashMap::new(), Vec::new());
        for ((place, entity), row) in places.zip(entity_index.spans(&spans)).zip(owners.iter()) {
            let holder = *first.entry((self.address)(world, entity)).or_insert(entity);
            if holder == entity {
                extent.spans.push(place);
                extent.owners.push(row..row + 1);
            } else {
                sharers.push(Sharer { row, entity, holder, shared: self });
            }
        }
        sharers
    }
}

/// The column that says whose data each of `sharers` has.
pub(super) fn column(entry: usize, sharers: &[Sharer]) -> StandIn {
    let name = save_core::codec::Name::from("entity");
    let value =
        |sharer: &Sharer| Value::Struct(vec![(name.clone(), Value::Ref(bits(sharer.holder)))]);
    StandIn {
        entry,
        owners: sharers.iter().map(|sharer| sharer.row).collect(),
        values: sharers.iter().map(value).collect(),
    }
}
