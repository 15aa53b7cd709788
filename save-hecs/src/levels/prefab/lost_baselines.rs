//! Prefab instances that have outlived the ledger, and with it their baselines.
//!
//! No patch would reach them again. A game that has despawned everything has begun afresh, so the
//! loss shows only in the instances that are left, and only until the world has baselines again.

use hecs::{Archetype, World};
use save_core::baseline::Template;

use super::templates::builder_of;
use crate::ecs::index::Span;
use crate::levels::components::{Part, Prefab};
use crate::levels::state::LevelState;
use crate::registry::Registry;
use crate::world::ledger::Ledger;
use crate::world::scope::Scope;
use crate::{Error, ErrorKind, Result};

/// Fails if there is such an instance among the `saved` entities, or with `None` among all that a
/// snapshot would take.
pub(super) fn check(world: &World, registry: &Registry, saved: Option<&[Span]>) -> Result<()> {
    let has_baselines = LevelState::read(world, |levels| !levels.baselines.is_empty());
    if has_baselines == Some(true) || !world.archetypes().any(Archetype::has::<Ledger>) {
        return Ok(());
    }
    let saved = saved.map_or_else(|| Scope::default().select(world, registry), <[Span]>::to_vec);
    for span in saved {
        for template in templates_in(world, span) {
            if matches!(template, Template::Prefab(_)) && builder_of(registry, &template).is_ok() {
                let message = format!(
                    "the entity that remembered how the {template} was built has been despawned, \
                     and an instance is left; spare it with `.without::<&save_hecs::Ledger>()`, or \
                     begin afresh with `World::clear` or a load"
                );
                return Err(Error::new(ErrorKind::NotFound, message));
            }
        }
    }
    Ok(())
}

/// What has built each of those in `span` that were built.
fn templates_in(world: &World, span: Span) -> Vec<Template> {
    let archetype = span.archetype(world);
    if let Some(parts) = archetype.get::<&Part>() {
        return parts[span.range()].iter().map(Part::template).collect();
    }
    let Some(roots) = archetype.get::<&Prefab>() else { return Vec::new() };
    roots[span.range()].iter().map(|root| Template::Prefab(root.name().into())).collect()
}
