//! Swaps the decoded entities into the world. Everything that can fail comes first.

use std::any::TypeId;
use std::borrow::Cow;

use hecs::{ColumnBatch, Entity, World};
use save_core::Origin;
use save_core::snapshot::ScopeKind;
use save_core::sort;

use super::{decode, removals};
use crate::ecs::filter::ComponentFilter;
use crate::ecs::{batch, facts, free_list};
use crate::extension::RestoreSteps;
use crate::extension::commit::{Commit, Loaded, Matches};
use crate::extension::incoming::Incoming;
use crate::markers::{RestoredFrom, StableId, Transient, Unknown};
use crate::report::{Restored, Retained};
use crate::untaken::{Uncarried, Untaken};
use crate::world::edit::{insert_if_alive, take_if_present};
use crate::world::game::Game;
use crate::world::layout::Batch;
use crate::world::ledger::{Ledger, UnknownResource};
use crate::{Result, relink, state};

pub(super) fn run(
    mut commit: Commit<'_>,
    features: &mut [Box<dyn RestoreSteps>],
    loaded: Result<Loaded>,
    origin: &Origin,
) -> Result<Restored> {
    let (mut loaded, unneeded_waits) = match prepare(&mut commit, features, loaded) {
        Ok(prepared) => prepared,
        Err(error) => {
            for feature in features.iter_mut().rev() {
                feature.abort(&mut commit.game);
            }
            commit.ids.give_back(commit.game.world);
            return Err(error);
        }
    };

    // From here on nothing can fail, and the world changes.

    announce_removals(&mut commit);
    for feature in features.iter_mut().rev() {
        feature.before_swap(&mut commit, &mut loaded);
    }
    swap_entities(&mut commit, &mut loaded);
    update_ledger(&mut commit, &mut loaded, &unneeded_waits, origin);
    let mut restored = into_report(loaded, &commit.matches);
    for feature in features.iter_mut().rev() {
        feature.after_swap(&mut commit, &mut restored);
    }
    // The one exception: a hecs that gave out other handles than it was told to.
    facts::check()?;
    if !restored.is_lossless() {
        origin.keep_original();
    }
    for feature in features.iter_mut().rev() {
        feature.finish(&mut commit.game);
    }
    announce_restored(&mut commit.game, &restored);
    mark_out_of_scope(&mut commit, &restored);
    Ok(restored)
}

/// The steps that may fail. Returns what comes, and the waiting handles that nothing will hold.
fn prepare(
    commit: &mut Commit<'_>,
    features: &mut [Box<dyn RestoreSteps>],
    mut loaded: Result<Loaded>,
) -> Result<(Loaded, Vec<Entity>)> {
    for feature in &mut *features {
        feature.prepare(commit)?;
    }
    if commit.must_decode_again {
        loaded = decode::load(&commit.save, &commit.matches, &commit.ids);
    }
    let mut loaded = loaded?;
    state::check(&commit.save.settings.state, &commit.save.registry, &loaded.restored)?;
    commit.removed = removals::entities(commit);
    let unneeded_waits = removals::unneeded_waits(commit);
    for feature in features {
        feature.begin(commit, &mut loaded)?;
    }
    Ok((loaded, unneeded_waits))
}

fn announce_removals(commit: &mut Commit<'_>) {
    if commit.game.context.is_some() {
        // The hook can reserve entities, which must not get the handles of the new rows.
        commit.hold_ids();
    }
    if let Some(context) = &mut commit.game.context {
        context.removing(commit.game.world, &commit.removed);
        commit.game.world.flush();
    }
}

fn announce_restored(game: &mut Game<'_>, restored: &Restored) {
    if let Some(context) = &mut game.context {
        context.restored(game.world, restored);
    }
}

/// Despawns what goes, spawns what is new, and overwrites what is kept.
fn swap_entities(commit: &mut Commit<'_>, loaded: &mut Loaded) {
    let Commit { game, save, matches, ids, removed, .. } = commit;
    let handles = &loaded.handles;
    let mut new = std::mem::take(&mut loaded.layout.batches);
    let kept: Vec<Batch> = new.extract_if(.., |batch| batch.kept).collect();
    ids.spend(game.world, removed, |world| {
        free_list::spawn_batches(world, new.into_iter().map(|batch| open(batch, handles)));
        if !save.settings.keeps_live() {
            for batch in kept {
                let (entities, components) = open(batch, handles);
                overwrite(world, save, &entities, components, &mut loaded.restored.retained);
            }
        }
    });
    // hecs lists an entity's types in an order that changes from build to build.
    sort::by(&mut loaded.restored.retained, |a, b| {
        (a.entity, &a.component).cmp(&(b.entity, &b.component))
    });
    for &row in &matches.unnamed {
        take_if_present::<StableId>(game.world, handles[row as usize]);
    }
}

/// The handles of a batch's rows, and its components.
fn open(batch: Batch, handles: &[Entity]) -> (Cow<'_, [Entity]>, ColumnBatch) {
    let mut own = Cow::Borrowed(&[][..]);
    for rows in batch.rows.iter() {
        let run = &handles[rows.start as usize..rows.end as usize];
        // Most batches are one run of rows, whose handles need no copy.
        if own.is_empty() {
            own = Cow::Borrowed(run);
        } else {
            own.to_mut().extend_from_slice(run);
        }
    }
    (own, batch::finish(batch.builder))
}

/// Gives live entities new components in place of their saved ones. They keep those that are not
/// saved, and those whose key the saving game did not know, which are listed in `retained`.
fn overwrite(
    world: &mut World,
    save: &Incoming,
    entities: &[Entity],
    components: ColumnBatch,
    retained: &mut Vec<Retained>,
) {
    let mut filter = ComponentFilter::default();
    batch::for_each_row(components, entities, |entity, new, coming| {
        // A relation's `detach` may have despawned it.
        let Ok(live) = world.entity(entity) else { return };
        // A patch can bring a component that the saving game did not know.
        for id in live.component_types().filter(|id| !coming.contains(id)) {
            if let Some(entry) = save.registry.by_type(id)
                && !save.knew(entry.key)
            {
                retained.push(Retained { entity, component: entry.key.to_owned() });
            }
        }
        if live.component_types().all(|id| stays(save, coming, id)) {
            insert_if_alive(world, entity, new);
        } else {
            // `spawn_at` searches the free list, which holds only this entity during the swap.
            let staying = filter.take(world, entity, |id| stays(save, coming, id));
            world.spawn_at(entity, staying.add_bundle(new).build());
        }
    });
}

/// Whether a kept entity still has a component of this type once it has been given `coming`.
fn stays(save: &Incoming, coming: &[TypeId], id: TypeId) -> bool {
    // The saved entity was not `Transient`. If it stayed so, the next save would lose its values.
    let is_replaced = id == TypeId::of::<Transient>()
        || id == TypeId::of::<Unknown>()
        || save.registry.by_type(id).is_some_and(|entry| save.knew(entry.key));
    coming.contains(&id) || !is_replaced
}

/// Lets the world remember what the save brought and the game cannot hold, and links the references
/// that were waiting for one of its entities.
fn update_ledger(
    commit: &mut Commit<'_>,
    loaded: &mut Loaded,
    unneeded: &[Entity],
    origin: &Origin,
) {
    let Commit { game, save, .. } = commit;
    let untaken = resources_to_carry(save, &mut loaded.restored, origin);
    let brings_nothing = loaded.waiting.is_empty()
        && loaded.unknown_resources.is_empty()
        && untaken.is_empty()
        && save.stored.is_empty();
    if brings_nothing && Ledger::entity(game.world).is_none() {
        return;
    }
    let had_waiting = Ledger::edit(game.world, &save.registry, |ledger| {
        for handle in unneeded {
            ledger.waiting.remove(handle);
        }
        let had_waiting = !ledger.waiting.is_empty();
        ledger.registry = save.registry.clone();
        ledger.wait(std::mem::take(&mut loaded.waiting));

        if save.replaces_game() {
            ledger.resources.retain(|resource| resource.custom);
            ledger.untaken.retain(|resource| resource.custom);
            ledger.stored = save.stored.clone();
        } else {
            // Staging has brought them into memory, and refused a scene that both have visited.
            for (name, section) in save.stored.view().own() {
                ledger.stored.insert(name, section.clone());
            }
        }
        let custom = save.section.scope == ScopeKind::Custom;
        for value in loaded.unknown_resources.drain(..) {
            let new = UnknownResource { value, custom };
            match ledger.resources.iter_mut().find(|old| old.is_same_resource(&new)) {
                // In a merge the world's own counts.
                Some(_) if save.settings.merge => {}
                Some(old) => *old = new,
                None => ledger.resources.push(new),
            }
        }
        carry(&mut ledger.untaken, untaken, save.settings.merge);
        had_waiting
    });
    if had_waiting {
        relink::resolve_in_restore(game, &mut loaded.restored);
    }
}

/// The resources that the game may overlook: all but those of its declared state.
fn resources_to_carry(save: &Incoming, restored: &mut Restored, origin: &Origin) -> Vec<Untaken> {
    let mut resources = Vec::new();
    for (_, resource) in &restored.untaken {
        let entry = save.registry.by_key(&resource.info.key).map(|(_, entry)| entry.component_id());
        let mut declared = save.settings.state.iter();
        if !declared.any(|field| Some(field.registration.component_id()) == entry) {
            resources.push(resource.clone());
        }
    }
    if save.forbids_ledger {
        restored.uncarried = Some(Uncarried { resources, origin: origin.clone() });
        return Vec::new();
    }
    resources
}

fn carry(carried: &mut Vec<Untaken>, coming: Vec<Untaken>, is_merge: bool) {
    for new in coming {
        match carried
            .iter_mut()
            .find(|old| old.custom == new.custom && old.info.key == new.info.key)
        {
            // In a merge the world's own counts, even if the game has taken it.
            Some(_) if is_merge => {}
            Some(old) => *old = new,
            None => carried.push(new),
        }
    }
}

/// The report, with the handles of the rows that were not kept as the spawned entities.
fn into_report(loaded: Loaded, matches: &Matches) -> Restored {
    let Loaded { mut handles, restored, .. } = loaded;
    if !matches.kept.is_empty() {
        let mut kept_rows = matches.kept.iter().map(|(row, _)| *row).peekable();
        let mut next_row = 0;
        handles.retain(|_| {
            let is_kept = kept_rows.next_if_eq(&next_row).is_some();
            next_row += 1;
            !is_kept
        });
    }
    Restored { spawned: handles, ..restored }
}

/// Marks the new entities that a custom scope does not find, such as a list of the handles that
/// they replaced. Restoring the same snapshot again would otherwise double them.
fn mark_out_of_scope(commit: &mut Commit<'_>, restored: &Restored) {
    let Some(fingerprint) = commit.save.fingerprint else { return };
    for &entity in &restored.spawned {
        if !commit.save.replaces(commit.game.world, entity) {
            insert_if_alive(commit.game.world, entity, (RestoredFrom(fingerprint),));
        }
    }
}
