//! Takes components from an entity by their `TypeId`, and tells those of a bundle.
//!
//! hecs removes them only by type, and compiling that for each saved type would add a quarter to
//! the code that a game builds for it. So this takes a bundle apart, through the methods of
//! `DynamicBundle` that hecs leaves out of its docs.
#![allow(unsafe_code)]

use std::any::TypeId;

use hecs::{DynamicBundle, Entity, EntityBuilder, TypeInfo, World};

/// One component that is on its way out of a bundle.
struct Moving(*mut u8, TypeInfo);

// SAFETY: all three methods describe the one value, which only `take` provides.
unsafe impl DynamicBundle for Moving {
    fn with_ids<T>(&self, f: impl FnOnce(&[TypeId]) -> T) -> T {
        f(&[self.1.id()])
    }

    fn type_info(&self) -> Vec<TypeInfo> {
        vec![self.1]
    }

    unsafe fn put(self, mut f: impl FnMut(*mut u8, TypeInfo)) {
        f(self.0, self.1);
    }
}

/// Sorts the components of entities into those that stay and those that are dropped.
#[derive(Default)]
pub(crate) struct ComponentFilter {
    staying: EntityBuilder,
    dropped: EntityBuilder,
}

impl ComponentFilter {
    /// Despawns `entity`, and returns its components whose type `stays`.
    pub(crate) fn take(
        &mut self,
        world: &mut World,
        entity: Entity,
        stays: impl Fn(TypeId) -> bool,
    ) -> &mut EntityBuilder {
        self.staying.clear();
        self.dropped.clear();
        if let Ok(components) = world.take(entity) {
            let sort = |value, info: TypeInfo| {
                let builder = if stays(info.id()) { &mut self.staying } else { &mut self.dropped };
                builder.add_bundle(Moving(value, info));
            };
            // SAFETY: `put` gives up each value, and a builder moves it before the next comes.
            unsafe { components.put(sort) };
        }
        &mut self.staying
    }
}

/// Calls `visit` with the types in `bundle`. hecs hides the method that tells them from its docs.
#[cfg(feature = "levels")]
pub(crate) fn with_types_of(bundle: &impl hecs::DynamicBundle, visit: &mut dyn FnMut(&[TypeId])) {
    bundle.with_ids(visit);
}

/// What tells one type of bundle from another, unless its components are known only at run time.
#[cfg(feature = "levels")]
pub(crate) fn static_type_of(bundle: &impl hecs::DynamicBundle) -> Option<TypeId> {
    bundle.key()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn each_component_is_moved_or_dropped_once() {
        let (staying, going) = (Arc::new(7u8), Arc::new("going"));
        let mut world = World::new();
        let entity = world.spawn((staying.clone(), going.clone()));

        let mut filter = ComponentFilter::default();
        let kept = filter.take(&mut world, entity, |id| id == TypeId::of::<Arc<u8>>());
        let moved = world.spawn(kept.build());
        drop(filter);
        assert!(!world.contains(entity));
        assert_eq!(world.entity(moved).unwrap().len(), 1);
        assert!(Arc::ptr_eq(&world.get::<&Arc<u8>>(moved).unwrap(), &staying));
        assert_eq!((Arc::strong_count(&staying), Arc::strong_count(&going)), (2, 1));
    }
}
