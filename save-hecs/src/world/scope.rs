//! Which entities a snapshot takes and a restore replaces.

use std::any::TypeId;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hecs::{Archetype, Entity, Query, World};
use save_core::snapshot::ScopeKind;

use crate::ecs::index::{self, Span};
use crate::markers::{Transient, Unknown};
use crate::registry::Registry;

/// Which entities a snapshot takes, and so which a restore replaces.
///
/// The default is every entity that has a saveable component or a [`StableId`](crate::StableId)
/// and is not [`Transient`], and the entities without any component that those refer to.
/// The others narrow that.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// # #[derive(Saveable, serde::Serialize, serde::Deserialize)]
/// # #[saveable("building")]
/// # struct Building;
///
/// let mut world = hecs::World::new();
/// world.spawn((Building,));
/// world.spawn((StableId::new("player"),));
///
/// let buildings = Scope::query::<&Building>();
/// let snapshot = world.snapshot_with(SnapshotOptions::new().scope(buildings.clone()))?;
/// world.restore_with(&snapshot, RestoreOptions::new().scope(buildings))?;
/// assert_eq!(world.len(), 2);
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Scope(Filter);

#[derive(Clone, Debug, Default)]
enum Filter {
    #[default]
    All,
    Persistent,
    Query(fn(&Archetype) -> bool, fn(&World, Entity) -> bool),
    List(Arc<HashSet<Entity>>),
}

impl Scope {
    /// Only the entities tagged [`Persistent`](crate::Persistent), and those [`InScene`](crate::InScene).
    pub fn persistent() -> Self {
        Self(Filter::Persistent)
    }

    /// Only the entities that match `Q`. A restore must be given this scope again.
    pub fn query<Q: Query>() -> Self {
        Self(Filter::Query(Archetype::satisfies::<Q>, World::satisfies::<Q>))
    }

    /// Only these entities. A restore must be given the list of those it is to replace.
    pub fn entities(entities: impl IntoIterator<Item = Entity>) -> Self {
        Self(Filter::List(Arc::new(entities.into_iter().collect())))
    }

    /// Only `roots` and their descendants, as a list. `links` are all parents and their children.
    ///
    /// ```
    /// # struct Parent(hecs::Entity);
    /// # let mut world = hecs::World::new();
    /// # let ship = world.spawn(());
    /// let mut parents = world.query::<(&Parent, hecs::Entity)>();
    /// let links = parents.iter().map(|(parent, child)| (parent.0, child));
    /// let scope = save_hecs::Scope::descendants([ship], links);
    /// ```
    pub fn descendants(
        roots: impl IntoIterator<Item = Entity>,
        links: impl IntoIterator<Item = (Entity, Entity)>,
    ) -> Self {
        let mut children: HashMap<Entity, Vec<Entity>> = HashMap::new();
        for (parent, child) in links {
            children.entry(parent).or_default().push(child);
        }
        let mut waiting: Vec<Entity> = roots.into_iter().collect();
        Self::entities(std::iter::from_fn(|| {
            let entity = waiting.pop()?;
            waiting.extend(children.remove(&entity).into_iter().flatten());
            Some(entity)
        }))
    }

    pub(crate) fn kind(&self) -> ScopeKind {
        match self.0 {
            Filter::All => ScopeKind::All,
            Filter::Persistent => ScopeKind::Persistent,
            Filter::Query(..) | Filter::List(_) => ScopeKind::Custom,
        }
    }

    /// The entities in scope, in the world's order, without those that are only referred to.
    pub(crate) fn select(&self, world: &World, registry: &Registry) -> Vec<Span> {
        let listed: Option<HashSet<u32>> = match &self.0 {
            Filter::List(list) => Some(
                list.iter()
                    .filter(|&&entity| world.contains(entity))
                    .map(|entity| entity.id())
                    .collect(),
            ),
            _ => None,
        };
        let mut spans: Vec<Span> = Vec::with_capacity(world.archetypes().len());
        for (index, archetype) in (0..).zip(world.archetypes()) {
            let excluded = matches!(self.0, Filter::Query(matches, _) if !matches(archetype));
            if archetype.is_empty()
                || excluded
                || !self.admits(archetype.component_types(), registry)
            {
                continue;
            }
            let Some(listed) = &listed else {
                spans.push(Span { archetype: index, start: 0, len: archetype.len() });
                continue;
            };
            for (start, _) in (0..).zip(archetype.ids()).filter(|(_, id)| listed.contains(id)) {
                index::push(&mut spans, Span { archetype: index, start, len: 1 });
            }
        }
        spans
    }

    pub(crate) fn contains(&self, world: &World, registry: &Registry, entity: Entity) -> bool {
        let Ok(components) = world.entity(entity) else { return false };
        match &self.0 {
            Filter::Query(_, matches) if !matches(world, entity) => false,
            Filter::List(list) if !list.contains(&entity) => false,
            _ => self.admits(components.component_types(), registry),
        }
    }

    /// Whether `entity` would be in scope if its components were saveable.
    pub(crate) fn would_contain(&self, world: &World, entity: Entity) -> bool {
        !world.satisfies::<&Transient>(entity)
            && match &self.0 {
                Filter::All => true,
                // Its marker is saveable, so it is in scope already or never.
                Filter::Persistent => false,
                Filter::Query(_, matches) => matches(world, entity),
                Filter::List(list) => list.contains(&entity),
            }
    }

    /// Whether an entity with these components can be in scope.
    fn admits(&self, types: impl Iterator<Item = TypeId>, registry: &Registry) -> bool {
        let mut blank = true;
        let mut saveable = false;
        let mut persistent = false;
        for id in types {
            if id == TypeId::of::<Transient>() {
                return false;
            }
            blank = false;
            // One saved type settles it for the other scopes, and each look-up costs.
            if saveable && !matches!(self.0, Filter::Persistent) {
                continue;
            }
            if let Some(entry) = registry.by_type(id) {
                saveable = true;
                persistent |= entry.is_persistent;
            } else if id == TypeId::of::<Unknown>() {
                saveable = true;
            }
        }
        match &self.0 {
            Filter::All | Filter::Query(..) => saveable,
            Filter::Persistent => persistent,
            Filter::List(_) => saveable || blank,
        }
    }
}
