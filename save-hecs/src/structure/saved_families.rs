//! The [`Family`]s of one relation in a save.

use std::any::TypeId;
use std::collections::HashMap;
use std::sync::Arc;

use hecs::{Entity, World};
use serde::{Deserialize, Serialize};

use super::sibling_places::{self, Families, Family};
use crate::ecs::handles::bits;
use crate::extension::capture::Capture;
use crate::extension::commit::Loaded;
use crate::extension::incoming::Incoming;
use crate::markers::StableId;
use crate::world::names;
use crate::{Result, values};

/// What the key of the resource starts with. The relation's own follows.
pub(super) const KEY_PREFIX: &str = "$places:";

#[derive(Serialize, Deserialize)]
struct Entry {
    parent: Entity,
    family: Family,
}

/// Adds `families` to a capture, without the children that are not among its `rows`.
pub(super) fn capture(
    capture: &mut Capture<'_>,
    relation_key: &str,
    families: &Families,
    rows: &HashMap<Entity, u32>,
) -> Result<()> {
    let mut entries = Vec::new();
    for (&parent, family) in families {
        if family.is_parent_away || capture.world.contains(parent) {
            let mut family = Family::clone(family);
            family.children.retain(|(child, _)| rows.contains_key(child));
            entries.push(Entry { parent, family });
        }
    }
    if !entries.is_empty() {
        capture.add_own(&format!("{KEY_PREFIX}{relation_key}"), values::encode_one(&entries)?);
    }
    Ok(())
}

/// Families on their way to the world. Their handles are stored references until the swap.
pub(super) struct SavedFamilies {
    relation: TypeId,
    /// Each with the name of its parent, if that is waited for.
    entries: Vec<(Entry, Option<StableId>)>,
}

impl SavedFamilies {
    /// Takes those under `key` out of `save`, and leaves out the ones whose parent is lost.
    pub(super) fn take(save: &mut Incoming, key: &str, relation: TypeId) -> Result<Self> {
        let section = &mut save.section;
        let mut entries = Vec::new();
        for entry in values::take_list::<Entry>(section, key)? {
            let is_lost = section.target(bits(entry.parent)).is_some_and(|it| it.name().is_none());
            if !is_lost || save.keeps_outside_handles {
                entries.push((entry, None));
            }
        }
        Ok(Self { relation, entries })
    }

    /// Turns the stored references into handles.
    pub(super) fn link(&mut self, loaded: &Loaded) {
        for (entry, name) in &mut self.entries {
            entry.parent = loaded.handle_of(entry.parent);
            *name = loaded.waiting.get(&entry.parent).cloned();
            for (child, _) in &mut entry.family.children {
                *child = loaded.handle_of(*child);
            }
        }
    }

    /// Makes the world remember them, once its children are attached.
    pub(super) fn remember(self, world: &mut World) {
        let mut families = sibling_places::get(world, self.relation);
        for (Entry { mut parent, mut family }, name) in self.entries {
            // A builder may have made the parent in this very restore.
            parent = name.and_then(|name| names::find(world, name.as_str())).unwrap_or(parent);
            family.is_parent_away |= !world.contains(parent);
            Arc::make_mut(&mut families).entry(parent).or_insert(family.into());
        }
        sibling_places::set(world, self.relation, families);
    }
}
