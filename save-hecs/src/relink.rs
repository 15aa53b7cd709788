//! Finding and changing the references in live components.
//!
//! Only serde can reach inside a component, so one that changes is written and read back. It then
//! takes over from the old one the fields that its derive has listed, which that would change.

use std::collections::{BTreeMap, HashMap, HashSet};

use hecs::{Entity, World};
use save_core::codec::{BLOCK_VALUES, Columns, Value};
use save_core::sort;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::context::Context;
use crate::ecs::filter::ComponentFilter;
use crate::ecs::handles::{bits, placeholder};
use crate::ecs::index::{self, EntityIndex, Span};
use crate::extension::{self, Follower};
use crate::markers::{Lasting, StableId, Unknown};
use crate::registry::Registry;
use crate::registry::registration::Registration;
use crate::report::{Missing, Restored, Unresolved, Warning, WarningKind};
use crate::world::game::Game;
use crate::world::ledger::Ledger;
use crate::world::refill::Refill;
use crate::world::{PARALLEL_ENTITIES, encode, extents, unknown};
use crate::{Error, Result, Threads, values};

/// The handle that replaces each of some others, as bits.
pub(crate) type Replacements = HashMap<u64, u64>;

/// The components of one type that refer to some of the entities looked for.
struct Found<'a> {
    entry: &'a Registration,
    spans: Vec<Span>,
    columns: Columns,
    /// The index of a value, and a handle in it.
    hits: Vec<(usize, u64)>,
}

/// Finds the handles that are `wanted` in the components `within`. Saved forms are searched only
/// with the context that they need. Shared data is searched once, and its other holders returned.
fn search<'r>(
    game: &Game<'_>,
    registry: &'r Registry,
    within: &[Span],
    wanted: &(dyn Fn(u64) -> bool + Sync),
) -> (Vec<Result<Found<'r>>>, Vec<Follower>) {
    let world = &*game.world;
    let context = game.context();
    let mut extents = extents::find(world, registry, within, |_, _| {});
    let mut followers = Vec::new();
    for extension in extension::installed(registry) {
        followers.append(&mut extension.before_relink(world, registry, &mut extents));
    }
    let mut found = Vec::new();
    let mut on_any_thread = Vec::new();
    for extent in extents {
        let entry = &registry.entries()[extent.entry];
        for spans in index::cut(extent.spans, BLOCK_VALUES) {
            if entry.conversions().is_none() {
                on_any_thread.push((entry, spans));
            } else if entry.check_context(context).is_ok() {
                found.push(search_block(world, entry, spans, wanted, context));
            }
        }
    }
    let threads = game.threads.when(Span::total(within) >= PARALLEL_ENTITIES);
    found.extend(
        threads
            .map(on_any_thread, |(entry, spans)| search_block(world, entry, spans, wanted, None)),
    );
    (found.into_iter().filter_map(Result::transpose).collect(), followers)
}

fn search_block<'r>(
    world: &World,
    entry: &'r Registration,
    spans: Vec<Span>,
    wanted: &dyn Fn(u64) -> bool,
    context: Option<&dyn Context>,
) -> Result<Option<Found<'r>>> {
    let columns = encode::components(world, entry, &spans, context)?;
    let mut hits = Vec::new();
    columns.visit_refs(|index, bits| hits.extend(wanted(bits).then_some((index, bits))))?;
    Ok((!hits.is_empty()).then_some(Found { entry, spans, columns, hits }))
}

/// Which of `candidates` the entities `within` refer to. A component that cannot be written
/// counts as referring to none: a broken world must not keep a save from loading.
pub(crate) fn referred(
    game: &Game<'_>,
    within: &[Span],
    candidates: &HashSet<u64>,
) -> HashSet<u64> {
    let (found, _) = search(game, &game.registry, within, &|bits| candidates.contains(&bits));
    let mut referred = HashSet::new();
    for found in found {
        match found {
            Ok(found) => referred.extend(found.hits.into_iter().map(|(_, bits)| bits)),
            Err(error) => log::warn!("a load cannot see the references of a component: {error}"),
        }
    }
    for (_, values) in unknown::columns(game.world, &game.registry, within).values() {
        for value in values {
            value.visit_refs(&mut |bits| referred.extend(candidates.get(&bits)));
        }
    }
    referred
}

impl Found<'_> {
    /// The components that were hit, with their new references.
    fn relinked(
        self,
        entity_index: &EntityIndex,
        links: &Replacements,
        context: Option<&dyn Context>,
    ) -> Result<Refill<'static>> {
        let Self { entry, spans, columns, hits } = self;
        let hit: HashSet<usize> = hits.into_iter().map(|(index, _)| index).collect();
        let all = entity_index.spans(&spans).zip(columns.to_values()?).enumerate();
        let (owners, values): (Vec<Entity>, Vec<Value>) =
            all.filter(|(index, _)| hit.contains(index)).map(|(_, pair)| pair).unzip();

        let mut refill = Refill::new(owners.into(), [entry.type_info()]);
        let link = &|bits| Some(links.get(&bits).copied().unwrap_or(bits));
        refill.decode(entry, &Columns::from_values(&values)?, link, context).map(|()| refill)
    }
}

/// [`list_lost`], for entities that the restore itself has removed.
pub(crate) fn report_lost(game: &mut Game<'_>, lost: &[Entity], restored: &mut Restored) {
    if lost.is_empty() {
        return;
    }
    list_lost(game, lost, restored);
    // A resource or a stored scene can hold the handle too, and those cannot be searched.
    let message = format!("{} entities that may be referred to have been removed", lost.len());
    restored.warnings.push(Warning::general(WarningKind::Reference, message));
}

/// Lists the components that refer to one of the `lost` entities in a restore's report, and
/// removes those that are `drop_if_lost`.
pub(crate) fn list_lost(game: &mut Game<'_>, lost: &[Entity], restored: &mut Restored) {
    let lost: HashSet<u64> = lost.iter().copied().map(bits).collect();
    let entity_index = EntityIndex::take(game.world);
    let all = index::everything(game.world);
    let registry = game.registry.clone();
    for found in search(game, &registry, &all, &|bits| lost.contains(&bits)).0 {
        match found {
            Ok(Found { entry, spans, hits, .. }) => {
                let owners: Vec<Entity> = entity_index.spans(&spans).collect();
                for (index, _) in hits {
                    let mut target = Missing::Lost;
                    if entry.drop_if_lost {
                        let context = game.context.as_deref_mut();
                        remove_component(game.world, owners[index], entry, context);
                        target = Missing::ComponentDropped;
                    }
                    let (owner, component) = (Some(owners[index]), entry.key.to_owned());
                    restored.unresolved.push(Unresolved { owner, component, target });
                }
            }
            Err(error) => {
                let message = format!("a component may refer to an entity that is gone: {error}");
                restored.warnings.push(Warning::general(WarningKind::Reference, message));
            }
        }
    }
}

/// Disposes of the component of this type, if `entity` has one.
pub(crate) fn remove_component(
    world: &mut World,
    entity: Entity,
    entry: &Registration,
    context: Option<&mut dyn Context>,
) {
    let unwanted = entry.component_id();
    if !world.entity(entity).is_ok_and(|of| of.component_types().any(|id| id == unwanted)) {
        return;
    }
    if let (Some(conversions), Some(context)) = (entry.conversions(), context) {
        (conversions.release)(world, entity, context);
    }
    let mut filter = ComponentFilter::default();
    let others = filter.take(world, entity, |id| id != unwanted);
    world.spawn_at(entity, others.build());
}

/// Replaces handles in every saveable component of the world, and returns the entities that changed.
///
/// With `failures`, the components that cannot be rewritten are passed over, and their errors put
/// there. Without, the first is an error and nothing changes.
fn relink(
    game: &mut Game<'_>,
    links: &Replacements,
    mut failures: Option<&mut Vec<Error>>,
) -> Result<Vec<Entity>> {
    let registry = &game.registry.clone();
    let entity_index = EntityIndex::take(game.world);
    let all = index::everything(game.world);
    let (found, followers) = search(game, registry, &all, &|bits| links.contains_key(&bits));
    let mut refills = Vec::new();
    for found in found {
        let refill = found.and_then(|found| {
            Ok((found.entry, found.relinked(&entity_index, links, game.context())?))
        });
        match (refill, &mut failures) {
            (Ok(refill), _) => refills.push(refill),
            (Err(error), Some(failures)) => failures.push(error),
            (Err(error), None) => return Err(error),
        }
    }

    let Game { world, context, .. } = game;
    let mut changed = Vec::new();
    for (entry, refill) in refills {
        changed.extend_from_slice(&refill.entities);
        if !entry.kept_fields.is_empty() {
            insert_keeping_fields(world, entry, refill, links);
            continue;
        }
        refill.release(world, context.as_deref_mut());
        refill.insert(world, context.as_deref_mut());
    }
    let link = |bits| links.get(&bits).copied().unwrap_or(bits);
    for unknown in world.query_mut::<&mut Unknown>() {
        unknown.0.iter_mut().for_each(|carried| carried.value.map_refs(link));
    }
    Ledger::edit(world, registry, |ledger| {
        ledger.resources.iter_mut().for_each(|resource| resource.value.value.map_refs(link));
        for handle in ledger.untaken.iter_mut().flat_map(|it| it.handles.values_mut()) {
            *handle = link(*handle);
        }
    });
    let holders: HashSet<Entity> = changed.iter().copied().collect();
    for Follower { entity, holder, follow } in followers {
        if holders.contains(&holder) {
            follow(world, holder, entity);
            changed.push(entity);
        }
    }
    sort::by(&mut changed, Ord::cmp);
    changed.dedup();
    Ok(changed)
}

/// Gives live entities their new components, with those of the old ones'
/// [kept fields](Registration::kept_fields) that hold none of the replaced handles.
fn insert_keeping_fields(
    world: &mut World,
    entry: &Registration,
    refill: Refill<'_>,
    links: &Replacements,
) {
    let (owners, batch) = refill.build(None);
    let mut new = World::new();
    let holders: Vec<Entity> = new.spawn_column_batch(batch).collect();
    for swap_field in entry.kept_fields {
        let swap = |index: usize| {
            let old = world.entity(owners[index]).expect("it has just been searched");
            swap_field(old, new.entity(holders[index]).expect("it has just been spawned"));
        };
        for index in 0..owners.len() {
            swap(index);
        }
        // Only writing the component again tells whether the field held such a handle.
        let is_replaced = &|bits| links.contains_key(&bits);
        let mut unlinked = Vec::new();
        match search_block(&new, entry, index::everything(&new), is_replaced, None) {
            Ok(None) => {}
            Ok(Some(found)) => unlinked.extend(found.hits.into_iter().map(|(index, _)| index)),
            Err(error) => {
                log::warn!("linking a reference has reset a field: {error}");
                unlinked.extend(0..owners.len());
            }
        }
        let mut is_unlinked = vec![false; owners.len()];
        for index in unlinked {
            if !std::mem::replace(&mut is_unlinked[index], true) {
                swap(index);
            }
        }
    }
    for (&owner, holder) in owners.iter().zip(holders) {
        let component = new.take(holder).expect("it has just been spawned");
        world.insert(owner, component).expect("it has just been searched");
    }
}

/// Calls `visit` with each name that a reference can wait for, and its entity.
fn visit_names(world: &World, mut visit: impl FnMut(Entity, &StableId)) {
    world.query::<(Entity, &StableId)>().iter().for_each(|(entity, name)| visit(entity, name));
    world.query::<(Entity, &Lasting)>().iter().for_each(|(entity, name)| visit(entity, &name.0));
}

/// Drops the references that no longer wait from a restore's report.
pub(crate) fn forget_linked(world: &World, unresolved: &mut Vec<Unresolved>) {
    let waiting = Ledger::read(world, |ledger| ledger.waiting.clone()).unwrap_or_default();
    unresolved.retain(|reference| match &reference.target {
        Missing::Waiting(name) => !waiting.handles_for(name.as_str()).is_empty(),
        _ => true,
    });
}

/// The live entity for each waiting handle whose name has appeared.
fn arrivals(world: &World, ledger: &Ledger) -> Result<Replacements> {
    if ledger.waiting.is_empty() {
        return Ok(Replacements::new());
    }
    let mut arrived: BTreeMap<StableId, Vec<Entity>> = BTreeMap::new();
    visit_names(world, |entity, name| {
        if !ledger.waiting.handles_for(name.as_str()).is_empty() {
            arrived.entry(name.clone()).or_default().push(entity);
        }
    });
    let mut links = Replacements::new();
    for (name, holders) in arrived {
        let [holder] = holders[..] else { return Err(StableId::duplicate(name.as_str(), holders)) };
        for handle in ledger.waiting.handles_for(name.as_str()) {
            links.insert(bits(*handle), bits(holder));
        }
    }
    Ok(links)
}

/// Whether the world has a saved form that cannot be looked into with `context`.
fn is_partly_hidden(world: &World, registry: &Registry, context: Option<&dyn Context>) -> bool {
    registry.entries().iter().any(|entry| {
        entry.check_context(context).is_err()
            && world.archetypes().any(|of| !of.is_empty() && of.has_dynamic(entry.component_id()))
    })
}

/// Links the references whose name has appeared, all or none.
pub(crate) fn resolve(
    world: &mut World,
    context: Option<&mut dyn Context>,
    threads: Threads,
) -> Result<Vec<Entity>> {
    link_arrivals(world, context, threads, None)
}

/// [`resolve`] in a restore, which can no longer fail. It links what it can and warns of the rest.
pub(crate) fn resolve_in_restore(game: &mut Game<'_>, restored: &mut Restored) {
    let mut failures = Vec::new();
    let context = game.context.as_deref_mut();
    let outcome = link_arrivals(game.world, context, game.threads, Some(&mut failures));
    for warning in failures.iter().chain(outcome.as_ref().err()).map(still_waiting) {
        if !restored.warnings.contains(&warning) {
            restored.warnings.push(warning);
        }
    }
}

/// The warning for references that `error` has kept from being linked.
pub(crate) fn still_waiting(error: &Error) -> Warning {
    Warning::general(WarningKind::Reference, format!("references go on waiting: {error}"))
}

/// Links with the registry that left the references waiting. See [`relink`] for `failures`.
fn link_arrivals(
    world: &mut World,
    context: Option<&mut dyn Context>,
    threads: Threads,
    mut failures: Option<&mut Vec<Error>>,
) -> Result<Vec<Entity>> {
    let found = Ledger::read(world, |ledger| {
        let mut links = arrivals(world, ledger)?;
        let hidden =
            !links.is_empty() && is_partly_hidden(world, &ledger.registry, context.as_deref());
        if hidden {
            ledger.linked.iter().for_each(|handle| _ = links.remove(&bits(*handle)));
        }
        Ok::<_, Error>((links, hidden, ledger.registry.clone()))
    });
    let Some((links, hidden, registry)) = found.transpose()?.filter(|found| !found.0.is_empty())
    else {
        return Ok(Vec::new());
    };
    let mut game = Game { world, registry: registry.clone(), context, threads };
    let changed = relink(&mut game, &links, failures.as_deref_mut())?;
    for extension in extension::installed(&registry).iter().rev() {
        extension.after_relink(world, &registry, &links);
    }
    if failures.is_some_and(|failures| !failures.is_empty()) {
        return Ok(changed);
    }
    Ledger::edit(world, &registry, |ledger| {
        for handle in links.into_keys().filter_map(Entity::from_bits) {
            if hidden {
                ledger.linked.insert(handle);
            } else {
                ledger.linked.remove(&handle);
                ledger.waiting.remove(&handle);
            }
        }
    });
    Ok(changed)
}

/// A value outside the world that can hold references.
pub(crate) trait Linkable {
    /// The value, encoded.
    fn columns(&self) -> Result<Columns>;

    /// Replaces handles in it, and returns whether it had any of them.
    fn relink(&mut self, links: &Replacements) -> Result<bool>;
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Linkable for T {
    fn columns(&self) -> Result<Columns> {
        values::encode_one(self)
    }

    fn relink(&mut self, links: &Replacements) -> Result<bool> {
        let (columns, mut waits) = (self.columns()?, false);
        columns.visit_refs(|_, bits| waits |= links.contains_key(&bits))?;
        if waits {
            let link = &|bits| Some(links.get(&bits).copied().unwrap_or(bits));
            *self = values::decode_one(&columns, link)?;
        }
        Ok(waits)
    }
}

pub(crate) fn resolve_in(world: &World, value: &mut dyn Linkable) -> Result<bool> {
    let mut links =
        Ledger::read(world, |ledger| arrivals(world, ledger)).transpose()?.unwrap_or_default();
    visit_names(world, |entity, name| {
        links.insert(bits(placeholder(name.as_str())), bits(entity));
    });
    value.relink(&links)
}
