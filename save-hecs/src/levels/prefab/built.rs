//! The parts that the runs of one builder have made.

use std::any::TypeId;
use std::ops::{Index, Range};

use hecs::Entity;
use save_core::codec::Name;

/// What becomes of an entity that a builder made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    /// It goes into the world as it is.
    New,
    /// The world has its saved components, and gets the others.
    Saved,
    /// The world has all of it already, here or elsewhere.
    Live,
    /// It was destroyed, or is in a scene that was left.
    Unwanted,
}

pub(super) struct BuiltPart {
    pub key: Name,
    /// The handle that the builder knows it by.
    pub entity: Entity,
    /// Its handle in the scratch world. That is dangling if the save has all its instance's components.
    pub holder: Entity,
    pub placement: Placement,
    /// The saved types whose component equals the saved one, and takes its place.
    pub as_saved: Vec<TypeId>,
}

/// The parts of each instance of a template. A prefab's root comes first.
///
/// They are in one list, since a load can have a great many instances of one part each.
#[derive(Default)]
pub(super) struct BuiltInstances {
    /// Those of all, in order.
    pub parts: Vec<BuiltPart>,
    /// Where those of each end.
    ends: Vec<usize>,
}

impl BuiltInstances {
    /// Makes room for so many more.
    pub(super) fn reserve(&mut self, instances: usize) {
        self.parts.reserve(instances);
        self.ends.reserve(instances);
    }

    /// Makes the parts that were added since the last call an instance.
    pub(super) fn end_instance(&mut self) {
        self.ends.push(self.parts.len());
    }

    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &[BuiltPart]> {
        (0..self.len()).map(|instance| &self[instance])
    }

    pub(super) fn first_mut(&mut self) -> &mut [BuiltPart] {
        let range = self.range(0);
        &mut self.parts[range]
    }

    pub(super) fn latest(&self) -> &[BuiltPart] {
        self.len().checked_sub(1).map_or(&[], |last| &self[last])
    }

    fn range(&self, instance: usize) -> Range<usize> {
        instance.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[instance]
    }
}

impl Index<usize> for BuiltInstances {
    type Output = [BuiltPart];

    fn index(&self, instance: usize) -> &[BuiltPart] {
        &self.parts[self.range(instance)]
    }
}
