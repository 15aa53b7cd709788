//! Notices that a builder does not give the same every time, as when it reads the
//! difficulty or rolls dice. A load would otherwise take the difference for a patch.

use std::sync::Arc;

use hecs::{Entity, World};
use save_core::baseline::{Baseline, Baselines, Link, Pins, Row, Template};
use save_core::codec::{Name, Value};
use save_core::snapshot::Role;

use crate::ecs::handles::bits;
use crate::ecs::index::Span;
use crate::markers::Transient;
use crate::registry::Registry;
use crate::registry::registration::Registration;
use crate::structure::relation::RelationFns;
use crate::world::encode;
use crate::world::game::Game;

/// How many runs of a builder a load compares at least, before it takes a difference for a patch.
pub(super) const FEWEST_RUNS: usize = 4;

/// Whether a load compares the instance at `index` of `count` with the first. Comparing all would
/// take longer than the rest of the load.
pub(super) fn is_sampled(index: usize, count: usize) -> bool {
    index <= 16 || index.is_power_of_two() || index + 1 == count
}

/// Whether any prefab of `baselines` has been seen to vary. In most games none has.
pub(super) fn has_varying_prefab(baselines: &Baselines) -> bool {
    // They come before the scenes, of which there can be many.
    let mut prefabs = baselines.iter().take_while(|(of, _)| matches!(of, Template::Prefab(_)));
    prefabs.any(|(_, baseline)| !baseline.varied().is_empty())
}

/// Notes in each baseline where the prefabs vary that it contains or extends.
pub(super) fn spread(baselines: &mut Arc<Baselines>) {
    if !has_varying_prefab(baselines) {
        return;
    }
    let known = baselines.clone();
    let varied = |of: &Template| known.get(of).map(|it| it.varied().clone()).unwrap_or_default();
    for (template, baseline) in known.iter() {
        let places = baseline.variation_of_included(&varied);
        if !baseline.varied().covers(&places) {
            let mut learned = Baseline::clone(baseline);
            learned.add_varied(&places);
            Arc::make_mut(baselines).insert(template.clone(), learned.into());
        }
    }
}

/// What one run of a builder has just put into the world.
pub(super) struct Spawned {
    /// With their keys, root first.
    pub parts: Vec<(Entity, Name)>,
    /// The handle that the builder was given for each `StableId`.
    pub named: Vec<(Entity, Name)>,
}

impl Spawned {
    /// The places in which it differs from `baseline`. This runs at every spawn, so it encodes the
    /// components where they lie, and takes no snapshot.
    pub(super) fn differences(&self, game: &Game<'_>, baseline: &Baseline) -> Pins {
        let mut rows = Vec::with_capacity(self.parts.len());
        for (entity, key) in &self.parts {
            if !game.world.satisfies::<&Transient>(*entity) {
                rows.push((key.clone(), self.saved_components(game, *entity)));
            }
        }
        let sample = Baseline::new(game.registry.data_version(), rows, |bits| self.link(bits));
        let found = baseline.differences(&sample);

        let mut places = Pins::default();
        for key in found.names() {
            let mut of_part = found.within(key).clone();
            for component in found.within(key).names() {
                if is_out_of_sight(game, baseline.parts().get(key), component) {
                    of_part.take_within(component);
                }
            }
            places.add_within(key, &of_part);
        }
        places
    }

    fn saved_components(&self, game: &Game<'_>, entity: Entity) -> Row {
        let mut row = Row::default();
        let Some(span) = find_recent(game.world, entity, self.parts.len()) else { return row };
        for id in span.archetype(game.world).component_types() {
            let Some(entry) = game.registry.by_type(id) else { continue };
            let encoded = encode::components(game.world, entry, &[span], game.context());
            // One that cannot be written counts as different. The game may yet mend it, or else
            // the next save fails.
            let value = match encoded.and_then(|columns| columns.to_values()) {
                Ok(mut values) => values.remove(0),
                Err(error) => {
                    log::warn!("a prefab has a component that cannot be saved: {error}");
                    Value::Unit
                }
            };
            row.0.push((Arc::new(game.registry.column_info(entry, Role::Component)), value));
        }
        row
    }

    fn link(&self, handle: u64) -> Link {
        if let Some((_, key)) = self.parts.iter().find(|(part, _)| bits(*part) == handle) {
            return Link::Part(key.clone());
        }
        if let Some((_, name)) = self.named.iter().find(|(named, _)| bits(*named) == handle) {
            return Link::Named(name.clone());
        }
        if handle == bits(Entity::DANGLING) { Link::Dangling } else { Link::Nothing }
    }
}

/// Where `entity` lies, which is among the last `count` that were put into its archetype.
fn find_recent(world: &World, entity: Entity, count: usize) -> Option<Span> {
    for (archetype, ids) in (0..).zip(world.archetypes().map(hecs::Archetype::ids)) {
        let first = ids.len().saturating_sub(count);
        if let Some(offset) = ids[first..].iter().position(|id| *id == entity.id()) {
            return Some(Span { archetype, start: (first + offset) as u32, len: 1 });
        }
    }
    None
}

/// Whether only a snapshot could tell what a part has under `key`: it is a relation, data that
/// `base` shares with another part, or a saved form whose context the spawn was not given.
fn is_out_of_sight(game: &Game<'_>, base: Option<&Row>, key: &str) -> bool {
    let Some((_, entry)) = game.registry.by_key(key) else { return false };
    let is_shared = |link_key| base.is_some_and(|base| base.get(link_key).is_some());
    match entry.companion {
        Some(companion) => is_shared(companion.key),
        None => is_link(&game.registry, entry) || entry.check_context(game.context()).is_err(),
    }
}

/// Whether `entry` stands for a link between entities, and not for a component.
fn is_link(registry: &Registry, entry: &Registration) -> bool {
    let mut companions = registry.entries().iter().filter_map(|other| other.companion);
    entry.feature::<RelationFns>().is_some()
        || companions.any(|companion| companion.key == entry.key)
}
