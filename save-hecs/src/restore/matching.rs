//! Matches the names in a save with the entities of a world.

use std::collections::{HashMap, HashSet};

use hecs::{Entity, World};

use super::options::OnDuplicate;
use super::stage::Staged;
use crate::ecs::index::{EntityIndex, Span};
use crate::levels::scene::Lasting;
use crate::markers::{RestoredFrom, StableId};
use crate::{Error, ErrorKind, Result, capture};

/// All that decoding needs to know of the live world.
#[derive(Default, PartialEq, Eq)]
pub(super) struct Matches {
    /// The rows that are a live entity, in order.
    pub kept: Vec<(u32, Entity)>,
    /// The rows that are added without their name.
    pub unnamed: Vec<u32>,
    /// The named outside entities that are live and stay so, by their index.
    pub linked: HashMap<u32, Entity>,
    /// See [`Staged::outside_alive`].
    pub alive: Vec<u32>,
}

impl Staged {
    /// The live entities that the restore replaces, or keeps and overwrites.
    pub(super) fn in_scope(
        &self,
        world: &World,
        entity_index: &EntityIndex,
    ) -> (Vec<Span>, Vec<Entity>) {
        let spans = self
            .scope
            .as_ref()
            .map(|scope| scope.select(world, &self.registry))
            .unwrap_or_default();
        let mut entities = Vec::with_capacity(Span::total(&spans));
        spans.iter().for_each(|span| entities.extend_from_slice(entity_index.span(*span)));
        if let Some(fingerprint) = self.fingerprint {
            let mut earlier = world.query::<(Entity, &RestoredFrom)>();
            entities.extend(
                earlier.iter().filter(|(_, from)| from.0 == fingerprint).map(|(entity, _)| entity),
            );
        }
        (spans, entities)
    }

    pub(super) fn matches(&self, world: &World) -> Result<Matches> {
        let outside = || {
            (0..)
                .zip(&self.section.outside)
                .filter_map(|(index, outside)| Some((index, outside.target.name()?)))
        };
        let wanted: HashSet<&str> = self
            .names
            .iter()
            .map(|(_, name)| name.as_str())
            .chain(outside().map(|(_, name)| name))
            .collect();
        let mut matches = Matches { alive: self.outside_alive(world), ..Matches::default() };
        if wanted.is_empty() {
            return Ok(matches);
        }
        let mut query = world.query::<(Entity, &StableId)>();
        let mut live: HashMap<&str, Vec<Entity>> = HashMap::new();
        for (entity, name) in query.iter().filter(|(_, name)| wanted.contains(name.as_str())) {
            live.entry(name.as_str()).or_default().push(entity);
        }
        // Lasting names belong to one history of the scenes, which a whole save replaces.
        let mut lasting = world.query::<(Entity, &Lasting)>();
        for (entity, Lasting(name)) in lasting.iter().filter(|_| !self.replaces_scenes()) {
            live.entry(name.as_str()).or_default().push(entity);
        }
        // The one holder of a name that is out of scope, or if asked the first that is in it.
        let holder = |name: &str, or_replaced: bool| {
            let Some(holders) = live.get(name) else { return Ok(None) };
            let stays = |entity: &&Entity| !self.replaces(world, **entity);
            match *holders.iter().filter(stays).collect::<Vec<_>>() {
                [] => Ok(or_replaced.then_some(holders[0])),
                [only] => Ok(Some(*only)),
                _ => Err(capture::duplicate(holders.iter().copied(), name)),
            }
        };
        for (row, name) in &self.names {
            let Some(entity) = holder(name.as_str(), true)? else { continue };
            match self.settings.on_duplicate {
                OnDuplicate::Refuse if self.settings.merge => {
                    let message = format!(
                        "the StableId {:?} is already live; say what to do with `RestoreOptions::on_duplicate`",
                        name.as_str()
                    );
                    return Err(Error::new(ErrorKind::DuplicateId, message));
                }
                OnDuplicate::AddUnnamed if self.settings.merge => matches.unnamed.push(*row),
                _ => matches.kept.push((*row, entity)),
            }
        }
        if let Some(arriving) = &self.arriving {
            arriving.keep_children(world, &mut matches.kept, |child| self.replaces(world, child));
        }
        for (index, name) in outside() {
            matches.linked.extend(holder(name, false)?.map(|entity| (index, entity)));
        }
        Ok(matches)
    }

    pub(super) fn replaces(&self, world: &World, entity: Entity) -> bool {
        let earlier = || {
            world.get::<&RestoredFrom>(entity).is_ok_and(|from| Some(from.0) == self.fingerprint)
        };
        self.scope.as_ref().is_some_and(|scope| scope.contains(world, &self.registry, entity))
            || earlier()
    }
}
