//! The handles that stand in references until an entity of some name appears.
//!
//! Any value of the game's may hold such a handle, so a name is kept until it appears or a game is
//! loaded. Long play can gather many, and nothing that runs often may go through all of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use hecs::Entity;

use crate::markers::StableId;

/// Handles that are not alive, and the name of the entity that each stands for. A clone is cheap.
#[derive(Clone, Default)]
pub(crate) struct Waiting(Arc<Tables>);

#[derive(Clone, Default)]
struct Tables {
    name_of: BTreeMap<Entity, StableId>,
    /// The reverse. No list is empty.
    handles_for: BTreeMap<Box<str>, Vec<Entity>>,
}

impl Waiting {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.name_of.is_empty()
    }

    /// The name that `handle` waits for.
    pub(crate) fn get(&self, handle: &Entity) -> Option<&StableId> {
        self.0.name_of.get(handle)
    }

    pub(crate) fn handles_for(&self, name: &str) -> &[Entity] {
        self.0.handles_for.get(name).map_or(&[], Vec::as_slice)
    }

    /// In the order of the handles.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Entity, &StableId)> {
        self.0.name_of.iter()
    }

    /// Each name that starts with `prefix`.
    #[cfg(feature = "levels")]
    pub(crate) fn names_with_prefix(&self, prefix: &str) -> impl Iterator<Item = &StableId> {
        use std::ops::Bound::{Included, Unbounded};

        let from_prefix = self.0.handles_for.range::<str, _>((Included(prefix), Unbounded));
        let matching = from_prefix.take_while(move |(name, _)| name.starts_with(prefix));
        matching.map(|(_, handles)| &self.0.name_of[&handles[0]])
    }

    pub(crate) fn insert(&mut self, handle: Entity, name: StableId) {
        // Each instance of a prefab waits anew, which must not copy tables that a checkpoint shares.
        if self.get(&handle) == Some(&name) {
            return;
        }
        self.remove(&handle);
        let tables = Arc::make_mut(&mut self.0);
        tables.handles_for.entry(name.as_str().into()).or_default().push(handle);
        tables.name_of.insert(handle, name);
    }

    pub(crate) fn remove(&mut self, handle: &Entity) {
        let Some(name) = self.get(handle).cloned() else { return };
        let tables = Arc::make_mut(&mut self.0);
        tables.name_of.remove(handle);
        let handles = tables.handles_for.get_mut(name.as_str()).expect("the tables agree");
        handles.retain(|other| other != handle);
        if handles.is_empty() {
            tables.handles_for.remove(name.as_str());
        }
    }
}
