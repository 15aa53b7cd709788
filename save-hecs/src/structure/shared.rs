//! Components that are an `Arc`. The first entity that has an allocation saves the data, and
//! the others save a reference to that entity, so a section needs no table beside its rows.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::ops::Deref;

use hecs::{Component, Entity, World};
use save_core::codec::{Name, Value};
use save_core::file::Meta;
use save_core::snapshot::{Role, RowSet};
use serde::{Deserialize, Serialize};

use super::shared_check;
use crate::Result;
use crate::ecs::handles::bits;
use crate::ecs::index::{EntityIndex, Span};
use crate::extension::capture::{Capture, ColumnSource, Purpose};
use crate::extension::commit::Commit;
use crate::extension::incoming::Incoming;
use crate::extension::{self, Extension, Follower, Order, RestoreSteps};
use crate::registry::Registry;
use crate::registry::registration::{Companion, Registration, TypeFeature};
use crate::report::Restored;
use crate::world::edit::{insert_if_alive, take_if_present};
use crate::world::extents::Extent;

/// On a loaded entity until it has been given the other's `T`.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct SameAs<T> {
    entity: Entity,
    #[serde(skip)]
    component: PhantomData<fn() -> T>,
}

/// The functions of a shared type, without that type.
pub(crate) struct SharedFns {
    /// Where the data of an entity's component is.
    pub address: fn(&World, Entity) -> usize,
    /// Gives the second entity the pointer that the first has.
    pub share: fn(&mut World, Entity, Entity),
    share_pending: fn(&mut World),
    /// Another pointer to the data of the component that is given.
    #[cfg(feature = "migrations")]
    pub clone: fn(&dyn std::any::Any) -> Box<dyn std::any::Any>,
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
        let shared: &SharedFns = &const {
            SharedFns {
                address: address::<T>,
                share: share::<T>,
                share_pending: share_pending::<T>,
                #[cfg(feature = "migrations")]
                clone: |it| Box::new(it.downcast_ref::<T>().expect("it is a `T`").clone()),
            }
        };
        let companion = Companion { key, aliases, registration: Self::of::<SameAs<T>> };
        Self { feature: Some(shared), companion: Some(companion), ..self }
    }
}

fn address<T: Component + Deref>(world: &World, entity: Entity) -> usize {
    world.get::<&T>(entity).map_or(0, |pointer| std::ptr::from_ref(T::deref(&pointer)).addr())
}

fn share<T: Component + Clone>(world: &mut World, holder: Entity, entity: Entity) {
    if let Ok(pointer) = world.get::<&T>(holder).map(|pointer| T::clone(&pointer)) {
        insert_if_alive(world, entity, (pointer,));
    }
}

/// Turns each [`SameAs`] into the pointer that it stands for.
fn share_pending<T: Component + Clone>(world: &mut World) {
    let pending = world.query_mut::<(Entity, &SameAs<T>)>().into_iter();
    let pending: Vec<_> = pending.map(|(entity, same)| (entity, same.entity)).collect();
    for (entity, holder) in pending {
        share::<T>(world, holder, entity);
        take_if_present::<SameAs<T>>(world, entity);
    }
}

impl SharedFns {
    /// Leaves in `extent` only the first entity for each allocation, and returns the others with
    /// their rows.
    fn split(
        &self,
        world: &World,
        entity_index: &EntityIndex,
        extent: &mut Extent,
    ) -> Vec<(u32, Follower)> {
        let spans = std::mem::take(&mut extent.spans);
        let owners = std::mem::take(&mut extent.owners);
        let mut rows = owners.iter();
        let mut holders = HashMap::new();
        let mut followers = Vec::new();
        for span in spans {
            let entities = (span.start..).zip(entity_index.span(span));
            for ((start, &entity), row) in entities.zip(&mut rows) {
                let holder = *holders.entry((self.address)(world, entity)).or_insert(entity);
                if holder == entity {
                    extent.spans.push(Span { start, len: 1, ..span });
                    extent.owners.push(row..row + 1);
                } else {
                    followers.push((row, Follower { entity, holder, follow: self.share }));
                }
            }
        }
        followers
    }
}

impl TypeFeature for SharedFns {
    fn install(&self, registry: &mut Registry) {
        extension::install(registry, &SharedData);
    }
}

struct SharedData;

impl Extension for SharedData {
    fn order(&self) -> Order {
        Order::SharedData
    }

    fn capture(&self, capture: &mut Capture<'_>) -> Result<()> {
        // Who holds the data depends on the order of entities, so each keeps its own copy then.
        if capture.purpose == Purpose::Compare {
            return Ok(());
        }
        let field = Name::from("entity");
        let mut extents = std::mem::take(&mut capture.extents);
        for extent in &mut extents {
            let entry = &capture.registry.entries()[extent.entry];
            let Some(shared) = entry.feature::<SharedFns>() else { continue };
            let same_as = entry.companion.and_then(|it| capture.registry.by_key(it.key));
            let Some((position, _)) = same_as else { continue };

            let mut owners = RowSet::default();
            let mut values = Vec::new();
            for (row, follower) in shared.split(capture.world, capture.entity_index(), extent) {
                owners.push(row..row + 1);
                values
                    .push(Value::Struct(vec![(field.clone(), Value::Ref(bits(follower.holder)))]));
            }
            capture.add_values(
                ColumnSource::Registered(position, Role::Component),
                owners,
                &values,
            )?;
        }
        capture.extents = extents;
        Ok(())
    }

    fn stage(&self, _: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        Ok(Some(Box::new(Self)))
    }

    /// Rewriting each holder would give each an allocation of its own.
    fn before_relink(
        &self,
        world: &World,
        registry: &Registry,
        extents: &mut [Extent],
    ) -> Vec<Follower> {
        let mut entity_index = None;
        let mut followers = Vec::new();
        for extent in extents {
            if let Some(shared) = registry.entries()[extent.entry].feature::<SharedFns>() {
                let entity_index = entity_index.get_or_insert_with(|| EntityIndex::take(world));
                let split = shared.split(world, entity_index, extent);
                followers.extend(split.into_iter().map(|(_, follower)| follower));
            }
        }
        followers
    }

    fn after_relink(&self, world: &mut World, registry: &Registry, _: &HashMap<u64, u64>) {
        for (.., shared) in registry.entries_with::<SharedFns>() {
            (shared.share_pending)(world);
        }
    }
}

impl RestoreSteps for SharedData {
    fn review(&mut self, save: &mut Incoming, _: &Meta) -> Result<()> {
        shared_check::secure_followers(save)
    }

    fn after_swap(&mut self, commit: &mut Commit<'_>, _: &mut Restored) {
        self.after_relink(commit.game.world, &commit.save.registry, &HashMap::new());
    }
}
