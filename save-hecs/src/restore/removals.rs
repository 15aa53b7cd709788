//! Finds what a commit takes out of the world.

use std::collections::HashSet;

use hecs::{Entity, World};
use save_core::snapshot::ScopeKind;

use super::decode::Built;
use super::options::Context;
use super::stage::Staged;
use crate::ecs::handles::bits;
use crate::ecs::index::{self, EntityIndex};
use crate::relink;
use crate::world::ledger::Ledger;

/// What the commit takes out of the world.
pub(super) struct Removals {
    pub removed: Vec<Entity>,
    /// The waiting handles that only the replaced entities held.
    pub forgotten: Vec<Entity>,
}

impl Removals {
    pub(super) fn and(mut self, others: Vec<Entity>) -> Self {
        if !others.is_empty() {
            let listed: HashSet<Entity> = self.removed.iter().copied().collect();
            self.removed.extend(others.into_iter().filter(|entity| !listed.contains(entity)));
        }
        self
    }

    pub(super) fn find(
        staged: &Staged,
        world: &World,
        built: &Built,
        context: Option<&dyn Context>,
    ) -> Self {
        if staged.scope.is_none() || world.is_empty() {
            return Self { removed: Vec::new(), forgotten: Vec::new() };
        }
        let entity_index = EntityIndex::take(world);
        let (spans, mut removed) = staged.in_scope(world, &entity_index);
        let kept: HashSet<Entity> = built.restored.kept.iter().copied().collect();
        let mut seen = HashSet::new();
        if !kept.is_empty() || staged.fingerprint.is_some() {
            let once = |entity: &Entity, seen: &mut HashSet<Entity>| {
                staged.fingerprint.is_none() || seen.insert(*entity)
            };
            removed.retain(|entity| !kept.contains(entity) && once(entity, &mut seen));
        }
        if staged.section.scope == ScopeKind::All && !entity_index.blank().is_empty() {
            let blank = entity_index.blank().iter().copied().map(bits).collect();
            let referred = relink::referred(world, &staged.registry, &spans, &blank, context);
            removed.extend(
                entity_index.blank().iter().filter(|entity| referred.contains(&bits(**entity))),
            );
        }
        removed
            .extend(staged.transients(world).into_iter().filter(|entity| !kept.contains(entity)));
        let waiting: Vec<Entity> =
            Ledger::read(world, |ledger| ledger.waiting.keys().copied().collect())
                .unwrap_or_default();
        let mut forgotten = Vec::new();
        // After a part is replaced, resources and systems may still hold any of them.
        if !waiting.is_empty() && staged.section.scope != ScopeKind::Custom {
            let staying = index::without(index::everything(world), &spans);
            let held = relink::referred(
                world,
                &staged.registry,
                &staying,
                &waiting.iter().copied().map(bits).collect(),
                context,
            );
            forgotten.extend(waiting.into_iter().filter(|handle| !held.contains(&bits(*handle))));
        }
        Self { removed, forgotten }
    }
}
