//! A commit under way, as features see it.

use std::collections::{BTreeMap, HashMap};

use hecs::Entity;
use save_core::codec::Values;
use save_core::snapshot::Reference;
use save_core::sort;

use super::incoming::Incoming;
use crate::ecs::free_list::ReservedIds;
use crate::markers::{StableId, UnknownValue};
use crate::report::{Missing, Restored};
use crate::world::game::Game;
use crate::world::layout::Layout;

/// A restore that has reached the world.
pub(crate) struct Commit<'a> {
    pub game: Game<'a>,
    pub save: Incoming,
    pub matches: Matches,
    /// The handles for the rows that are not live entities.
    pub ids: ReservedIds,
    /// The entities that the swap despawns. While features prepare, it has only those that they
    /// have added; the ones in scope join them after that.
    pub removed: Vec<Entity>,
    /// Set by a feature that has changed `save` or `matches` while it prepared.
    pub must_decode_again: bool,
}

impl Commit<'_> {
    /// Keeps the world from giving out the handles of the new rows, or losing track of them.
    pub(crate) fn hold_ids(&mut self) {
        self.ids.hold(self.game.world);
    }

    /// The kept entities whose component under `key` is replaced or taken away.
    pub(crate) fn overwritten(&self, key: &str) -> Vec<Entity> {
        if self.matches.kept.is_empty() || self.save.settings.keeps_live() || !self.save.knew(key) {
            return Vec::new();
        }
        self.matches.kept_entities().collect()
    }
}

/// All that decoding needs to know of the live world.
#[derive(Default, PartialEq, Eq)]
pub(crate) struct Matches {
    /// The rows that are a live entity, in order.
    pub kept: Vec<(u32, Entity)>,
    /// The rows that are spawned under a handle which was kept for them, in order.
    pub returning: Vec<(u32, Entity)>,
    /// Every row, in the order in which they take new handles. Empty for that of their numbers.
    pub order: Vec<u32>,
    /// The rows that are added without their name.
    pub unnamed: Vec<u32>,
    /// What the references to entities outside the save load as, by the index of each such entity.
    /// The others wait for their name, or are lost.
    pub outside: HashMap<u32, OutsideMatch>,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct OutsideMatch {
    pub handle: Entity,
    /// What to report, if the handle will not be alive.
    pub missing: Option<Missing>,
}

impl OutsideMatch {
    pub(crate) fn found(handle: Entity) -> Self {
        Self { handle, missing: None }
    }
}

impl Matches {
    pub(crate) fn kept_entities(&self) -> impl Iterator<Item = Entity> {
        self.kept.iter().map(|(_, entity)| *entity)
    }

    /// How many handles a restore of `save` takes from the world.
    pub(crate) fn new_handles(&self, save: &Incoming) -> usize {
        if save.fixed_handles.is_some() {
            return 0;
        }
        save.section.rows as usize - self.settled().len() + save.absent.len()
    }

    /// The handle of each of [`Incoming::absent`], which are the last of `ids`.
    pub(crate) fn absent_handles(save: &Incoming, ids: &ReservedIds) -> Vec<Entity> {
        if save.absent.is_empty() {
            return Vec::new();
        }
        let mut all = ids.to_vec();
        all.split_off(all.len() - save.absent.len())
    }

    /// The rows that have their handle already, in order. A live entity counts for more.
    fn settled(&self) -> Vec<(u32, Entity)> {
        if self.returning.is_empty() {
            return self.kept.clone();
        }
        if self.kept.is_empty() {
            return self.returning.clone();
        }
        let mut settled = [&self.kept[..], &self.returning[..]].concat();
        sort::by_number(&mut settled, |(row, _)| u64::from(*row));
        settled.dedup_by_key(|(row, _)| *row);
        settled
    }

    /// The handle of each row of `save`: the one that it has already, or the next of `ids`.
    pub(crate) fn row_handles(&self, save: &Incoming, ids: &ReservedIds) -> Vec<Entity> {
        if let Some(fixed) = &save.fixed_handles {
            return fixed.clone();
        }
        let mut new = ids.to_vec();
        new.truncate(new.len() - save.absent.len());
        let settled = self.settled();
        if !self.order.is_empty() {
            let mut handles = vec![Entity::DANGLING; self.order.len()];
            for (row, entity) in settled {
                handles[row as usize] = entity;
            }
            let mut rows = self.order.clone();
            rows.retain(|row| handles[*row as usize] == Entity::DANGLING);
            for (row, entity) in rows.into_iter().zip(new) {
                handles[row as usize] = entity;
            }
            return handles;
        }
        if settled.is_empty() {
            return new;
        }
        let mut unused = &new[..];
        let mut handles = Vec::with_capacity(save.section.rows as usize);
        for (row, entity) in settled {
            let (before, after) = unused.split_at(row as usize - handles.len());
            handles.extend_from_slice(before);
            handles.push(entity);
            unused = after;
        }
        handles.extend_from_slice(unused);
        handles
    }
}

/// Everything that goes into the world, decoded.
pub(crate) struct Loaded {
    /// The batches, which hold the components.
    pub layout: Layout,
    /// The handle of each row.
    pub handles: Vec<Entity>,
    /// The handle that stands for each outside entity.
    pub outside: Vec<Entity>,
    /// The handles in those components that wait for a name.
    pub waiting: BTreeMap<Entity, StableId>,
    /// The decoded blocks that are not components yet, by the position of their column. A feature
    /// must convert them and put the results in the batches before the swap.
    pub unconverted: Vec<(usize, Vec<Values>)>,
    pub unknown_resources: Vec<UnknownValue>,
    pub restored: Restored,
}

impl Loaded {
    /// The handle for a `stored` reference, which must be valid in the section.
    pub(crate) fn handle_of(&self, stored: Entity) -> Entity {
        match Reference::from_bits(stored.to_bits().get()) {
            Some(Reference::Row(row)) => self.handles[row as usize],
            Some(Reference::Outside(index)) => self.outside[index as usize],
            Some(Reference::Dangling) | None => Entity::DANGLING,
        }
    }
}
