//! Finds what a commit takes out of the world.

use std::collections::HashSet;

use hecs::Entity;
use save_core::snapshot::ScopeKind;

use crate::ecs::handles::bits;
use crate::ecs::index::{self, EntityIndex, Span};
use crate::extension::commit::Commit;
use crate::markers::RestoredFrom;
use crate::relink;
use crate::world::ledger::Ledger;

/// The entities to despawn: those in scope, and those that features have listed, but no kept one.
pub(super) fn entities(commit: &Commit<'_>) -> Vec<Entity> {
    let Commit { game, save, matches, .. } = commit;
    if save.scope.is_none() || game.world.is_empty() {
        return commit.removed.clone();
    }
    let entity_index = EntityIndex::take(game.world);
    let in_scope = save.select(game.world);
    let mut removed = Vec::with_capacity(Span::total(&in_scope));
    for span in &in_scope {
        removed.extend_from_slice(entity_index.span(*span));
    }
    if let Some(fingerprint) = save.fingerprint {
        for (entity, from) in game.world.query::<(Entity, &RestoredFrom)>().iter() {
            if from.0 == fingerprint {
                removed.push(entity);
            }
        }
    }
    // An entity without components is in scope if one that is in scope refers to it.
    let blank = entity_index.blank();
    if save.section.scope == ScopeKind::All && !blank.is_empty() {
        let candidates = blank.iter().copied().map(bits).collect();
        let referred = relink::referred(game, &in_scope, &candidates);
        removed.extend(blank.iter().filter(|entity| referred.contains(&bits(**entity))));
    }
    removed.extend_from_slice(&commit.removed);

    // Only these two sources can repeat an entity, and a large world should not pay for a set.
    if save.fingerprint.is_some() || !commit.removed.is_empty() {
        let mut seen = HashSet::new();
        removed.retain(|entity| seen.insert(*entity));
    }
    if !matches.kept.is_empty() {
        let kept: HashSet<Entity> = matches.kept_entities().collect();
        removed.retain(|entity| !kept.contains(entity));
    }
    removed
}

/// The waiting handles that only the replaced entities hold, and that the ledger can forget.
pub(super) fn unneeded_waits(commit: &Commit<'_>) -> Vec<Entity> {
    let Commit { game, save, .. } = commit;
    // After only some entities are replaced, resources and systems may still hold any of them.
    if !save.replaces_game() {
        return Vec::new();
    }
    let waiting =
        Ledger::read(game.world, |ledger| ledger.waiting.iter().map(|it| *it.0).collect());
    let mut waiting: Vec<Entity> = waiting.unwrap_or_default();
    if !waiting.is_empty() {
        let staying = index::without(index::everything(game.world), &save.select(game.world));
        let held = relink::referred(game, &staying, &waiting.iter().copied().map(bits).collect());
        waiting.retain(|handle| !held.contains(&bits(*handle)));
    }
    waiting
}
