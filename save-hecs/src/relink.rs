//! Finding and changing the references in live components.
//!
//! Only serde can reach inside a component, so one that changes is written and read back.

use std::any::Any;
use std::collections::{HashMap, HashSet};

use hecs::{Entity, World};
use save_core::codec::{BLOCK_VALUES, Columns, Plain, Report, Value, ValueType};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::capture::{self, blocks};
use crate::ecs::handles::{HANDLES, bits, placeholder};
use crate::ecs::index::{self, EntityIndex, Span};
use crate::levels::scene::Lasting;
use crate::markers::StableId;
use crate::registry::Registry;
use crate::registry::access::{Access, Converted};
use crate::registry::registration::Registration;
use crate::report::{Missing, Unresolved};
use crate::restore::options::Context;
use crate::structure::Structure;
use crate::structure::shared::Sharer;
use crate::world::extents;
use crate::world::ledger::Ledger;
use crate::world::refill::Refill;
use crate::world::unknown::{self, Unknown};
use crate::{Error, Result, Threads};

/// The handle that replaces each of some others, as bits.
pub(crate) type Links = HashMap<u64, u64>;

/// The components of one type that refer to some of the entities looked for.
struct Found<'a> {
    entry: &'a Registration,
    spans: Vec<Span>,
    columns: Columns,
    /// The index of a value, and a handle in it.
    hits: Vec<(usize, u64)>,
}

/// Saved forms are searched only if `context` is the one they need. Shared data is searched
/// once, on its first holder, and the others are added to `sharers`.
fn search<'a>(
    world: &World,
    registry: &'a Registry,
    within: &[Span],
    wanted: &(dyn Fn(u64) -> bool + Sync),
    context: Option<&dyn Context>,
    sharers: &mut Vec<Sharer>,
) -> Vec<Result<Found<'a>>> {
    let look = |entry, spans, columns: Result<Columns>| {
        let (columns, mut hits) = (columns?, Vec::new());
        columns.visit_refs(|index, bits| hits.extend(wanted(bits).then_some((index, bits))))?;
        Ok((!hits.is_empty()).then_some(Found { entry, spans, columns, hits }))
    };
    let (mut found, mut direct) = (Vec::new(), Vec::new());
    let entity_index = std::cell::LazyCell::new(|| EntityIndex::take(world));
    for mut extent in extents::find(world, registry, within, |_, _| {}) {
        let entry = &registry.entries()[extent.entry];
        if let Structure::Shared(shared, ..) = entry.structure {
            sharers.append(&mut shared.split(world, &entity_index, &mut extent));
        }
        for spans in index::cut(extent.spans, BLOCK_VALUES) {
            match (entry.access, context) {
                (Access::Direct(_), _) => direct.push((entry, spans)),
                (Access::Converted(form), Some(game)) if accepts(form, context) => {
                    let saved = (form.save)(world, &spans, game);
                    let columns = encode(&entry.value, &*saved, Span::total(&spans));
                    found.push(look(entry, spans, columns));
                }
                (Access::Converted(_), _) => {}
            }
        }
    }
    let threads = Threads::All.when(Span::total(within) >= capture::PARALLEL_ENTITIES);
    found.extend(threads.map(direct, |(entry, spans)| {
        let columns = blocks::encode(world, entry, &spans);
        look(entry, spans, columns)
    }));
    found.into_iter().filter_map(Result::transpose).collect()
}

fn accepts(form: Converted, context: Option<&dyn Context>) -> bool {
    (form.accepts)(context.map(|context| context as &dyn Any)).is_ok()
}

/// Encodes one value of the type `of`, or a `Vec` of `count`.
pub(crate) fn encode(of: &ValueType, values: &dyn Any, count: usize) -> Result<Columns> {
    of.encode(&HANDLES, count, &mut Report::default(), &|encoder| of.write(values, encoder))
}

/// Which of `candidates` the entities `within` refer to. A component that cannot be written
/// counts as referring to none: a broken world must not keep a save from loading.
pub(crate) fn referred(
    world: &World,
    registry: &Registry,
    within: &[Span],
    candidates: &HashSet<u64>,
    context: Option<&dyn Context>,
) -> HashSet<u64> {
    let found = search(
        world,
        registry,
        within,
        &|bits| candidates.contains(&bits),
        context,
        &mut Vec::new(),
    );
    let hits = found.into_iter().flatten().flat_map(|found| found.hits);
    let mut referred: HashSet<u64> = hits.map(|(_, bits)| bits).collect();
    for (_, values) in unknown::columns(world, registry, within).values() {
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
        links: &Links,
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

/// Replaces handles in every saveable component of the world, all or none, and returns
/// the entities that changed.
fn relink(
    world: &mut World,
    registry: &Registry,
    links: &Links,
    mut context: Option<&mut dyn Context>,
) -> Result<Vec<Entity>> {
    let (entity_index, wanted) = (EntityIndex::take(world), |bits| links.contains_key(&bits));
    let (all, mut sharers) = (index::everything(world), Vec::new());
    let found = search(world, registry, &all, &wanted, context.as_deref(), &mut sharers);
    let relinked =
        found.into_iter().map(|found| found?.relinked(&entity_index, links, context.as_deref()));

    let mut changed = Vec::new();
    for refill in relinked.collect::<Result<Vec<_>>>()? {
        changed.extend_from_slice(&refill.entities);
        context.iter_mut().for_each(|game| refill.release(world, *game));
        refill.insert(world, context.as_deref_mut());
    }
    let link = |bits| links.get(&bits).copied().unwrap_or(bits);
    for unknown in world.query_mut::<&mut Unknown>() {
        unknown.0.iter_mut().for_each(|carried| carried.value.map_refs(link));
    }
    Ledger::edit(world, registry, |ledger| {
        ledger.resources.iter_mut().for_each(|resource| resource.carried.value.map_refs(link))
    });
    let holders: HashSet<Entity> = changed.iter().copied().collect();
    for sharer in sharers.iter().filter(|sharer| holders.contains(&sharer.holder)) {
        sharer.follow(world);
        changed.push(sharer.entity);
    }
    changed.sort_unstable();
    changed.dedup();
    Ok(changed)
}

/// Calls `visit` with each name that a reference can wait for, and its entity.
fn visit_names(world: &World, mut visit: impl FnMut(Entity, &StableId)) {
    world.query::<(Entity, &StableId)>().iter().for_each(|(entity, name)| visit(entity, name));
    world.query::<(Entity, &Lasting)>().iter().for_each(|(entity, name)| visit(entity, &name.0));
}

/// Drops the references that no longer wait from a restore's report.
pub(crate) fn forget_linked(world: &World, unresolved: &mut Vec<Unresolved>) {
    let names = |ledger: &Ledger| ledger.waiting.values().cloned().collect();
    let waiting: HashSet<StableId> = Ledger::read(world, names).unwrap_or_default();
    unresolved
        .retain(|of| !matches!(&of.target, Missing::Waiting(name) if !waiting.contains(name)));
}

/// The live entity for each waiting handle whose name has appeared.
fn arrivals(world: &World, ledger: &Ledger) -> Result<Links> {
    if ledger.waiting.is_empty() {
        return Ok(Links::new());
    }
    let mut holders: HashMap<&StableId, Vec<Entity>> =
        ledger.waiting.values().map(|name| (name, Vec::new())).collect();
    visit_names(world, |entity, name| {
        holders.get_mut(name).into_iter().for_each(|holders| holders.push(entity))
    });
    let link = |(handle, name): (&Entity, &StableId)| match holders[name][..] {
        [] => None,
        [only] => Some(Ok((bits(*handle), bits(only)))),
        _ => Some(Err(capture::duplicate(holders[name].iter().copied(), name.as_str()))),
    };
    ledger.waiting.iter().filter_map(link).collect()
}

/// Whether the world has a saved form that cannot be looked into with `context`.
fn is_partly_hidden(world: &World, registry: &Registry, context: Option<&dyn Context>) -> bool {
    registry.entries().iter().any(|entry| {
        matches!(entry.access, Access::Converted(form) if !accepts(form, context))
            && world.archetypes().any(|of| !of.is_empty() && of.has_dynamic(entry.component_id()))
    })
}

pub(crate) fn resolve(world: &mut World, context: Option<&mut dyn Context>) -> Result<Vec<Entity>> {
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
    let changed = relink(world, &registry, &links, context)?;
    crate::structure::settle(world, &registry);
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
    fn relink(&mut self, links: &Links) -> Result<bool>;
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Linkable for T {
    fn columns(&self) -> Result<Columns> {
        encode(&ValueType::of::<Plain<T>>(), self, 1)
    }

    fn relink(&mut self, links: &Links) -> Result<bool> {
        let (columns, mut waits) = (self.columns()?, false);
        columns.visit_refs(|_, bits| waits |= links.contains_key(&bits))?;
        if waits {
            let link = &|bits| Some(links.get(&bits).copied().unwrap_or(bits));
            let form = ValueType::of::<Plain<T>>();
            let linked = form.decode(&HANDLES, &columns, link, &mut Report::default())?;
            if let Some(linked) = linked.downcast::<Vec<T>>().ok().and_then(|mut all| all.pop()) {
                *self = linked;
            }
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
