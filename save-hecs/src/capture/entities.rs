//! Takes the components, names and handles out of a world, on as many threads as pay.

use foldhash::HashSet;
use hecs::{Entity, World};
use save_core::codec::BLOCK_VALUES;
use save_core::parallel::{Maker, PARALLEL_BYTES};
use save_core::snapshot::Role;

use super::blocks::{self, Piece};
use super::duplicate_among;
use crate::ecs::index::{self, EntityIndex, Span};
use crate::extension::capture::{ColumnSource, PendingBlock, PendingColumn};
use crate::markers::StableId;
use crate::registry::Registry;
use crate::world::PARALLEL_ENTITIES;
use crate::world::extents::Extent;
use crate::{Result, Threads};

/// What is taken from the entities themselves.
pub(super) struct Taken {
    pub entity_index: EntityIndex,
    /// Every entity with a `StableId`, saved or not.
    pub names: Vec<(Entity, StableId)>,
    pub columns: Vec<PendingColumn>,
}

/// A column's position among those that are taken, and that of its type in the registry.
#[derive(Clone, Copy)]
struct Place {
    column: usize,
    entry: usize,
}

/// Work that any thread can do.
enum Job {
    EntityIndex,
    Names,
    Components(Place, Vec<Span>),
}

#[allow(clippy::large_enum_variant, reason = "all but two outcomes are components")]
enum Outcome {
    EntityIndex(EntityIndex),
    Names(Vec<(Entity, StableId)>),
    Components(Place, Piece),
}

/// Takes the components of `extents`, the names and, unless a feature has, the handles.
pub(super) fn take_entities(
    world: &World,
    registry: &Registry,
    selection: &[Span],
    extents: Vec<Extent>,
    entity_index: Option<EntityIndex>,
    threads: Threads,
) -> Result<Taken> {
    let has_many = Span::total(selection) >= PARALLEL_ENTITIES;
    let (columns, mut jobs) = plan(registry, extents, has_many);
    if entity_index.is_none() {
        jobs.insert(0, Job::EntityIndex);
    }
    // Where the threads are at work anyway, only a block that would keep them waiting is cut.
    let most_bytes = if has_many { 2 * blocks::BLOCK_BYTES } else { PARALLEL_BYTES };
    let run = |job| match job {
        Job::EntityIndex => Ok(Outcome::EntityIndex(EntityIndex::take(world))),
        Job::Names => take_names(world, selection).map(Outcome::Names),
        Job::Components(place, spans) => {
            let piece = blocks::take(world, &registry.entries()[place.entry], &spans, most_bytes)?;
            Ok(Outcome::Components(place, piece))
        }
    };

    // Few entities can still be much work, which shows only as it is done.
    let mut outcomes = Vec::with_capacity(jobs.len());
    let mut jobs = jobs.into_iter();
    let mut bytes = 0;
    while !has_many
        && bytes < PARALLEL_BYTES
        && let Some(job) = jobs.next()
    {
        let outcome = run(job)?;
        if let Outcome::Components(_, piece) = &outcome {
            bytes += piece.bytes;
        }
        outcomes.push(outcome);
    }
    outcomes.append(&mut threads.try_map(jobs.collect(), run)?);

    let entity_index = entity_index.unwrap_or_default();
    let mut taken = Taken { entity_index, names: Vec::new(), columns };
    let mut late_blocks = take_left(world, registry, &outcomes, threads)?.into_iter();
    for outcome in outcomes {
        match outcome {
            Outcome::EntityIndex(entity_index) => taken.entity_index = entity_index,
            Outcome::Names(names) => taken.names = names,
            Outcome::Components(place, piece) => {
                let blocks = &mut taken.columns[place.column].blocks;
                blocks.extend(piece.block);
                blocks.extend(late_blocks.by_ref().take(piece.left.len()));
            }
        }
    }
    Ok(taken)
}

/// An empty column for each of `extents`, and the jobs that fill them.
fn plan(
    registry: &Registry,
    extents: Vec<Extent>,
    has_many: bool,
) -> (Vec<PendingColumn>, Vec<Job>) {
    let mut columns = Vec::with_capacity(extents.len());
    let mut jobs = Vec::with_capacity(extents.len() + 2);
    let mut copies = Vec::new();
    jobs.push(Job::Names);
    for (column, Extent { entry, spans, owners }) in extents.into_iter().enumerate() {
        let registration = &registry.entries()[entry];
        let (queue, most) = if registration.copy_fn().is_some() {
            let bytes = registration.type_info().layout().size() * owners.len();
            (&mut copies, blocks::values_per_block(owners.len(), bytes as u64, has_many))
        } else if has_many {
            // Values that are encoded at once come in smaller blocks, to spread over threads.
            (&mut jobs, (owners.len() / 4).clamp(BLOCK_VALUES / 32, BLOCK_VALUES / 2))
        } else {
            (&mut jobs, BLOCK_VALUES)
        };
        for spans in index::cut(spans, most) {
            queue.push(Job::Components(Place { column, entry }, spans));
        }
        let source = ColumnSource::Registered(entry, Role::Component);
        columns.push(PendingColumn { source, owners, blocks: Vec::new() });
    }
    // Copies are quick, so they go last and even out the threads' shares.
    jobs.append(&mut copies);
    (columns, jobs)
}

/// The blocks that the jobs have left because their values were heavy, in order.
fn take_left(
    world: &World,
    registry: &Registry,
    outcomes: &[Outcome],
    threads: Threads,
) -> Result<Vec<(PendingBlock, Maker)>> {
    let mut jobs = Vec::new();
    for outcome in outcomes {
        if let Outcome::Components(place, piece) = outcome {
            jobs.extend(piece.left.iter().map(|spans| (&registry.entries()[place.entry], spans)));
        }
    }
    threads.try_map(jobs, |(entry, spans)| blocks::encode_all(world, entry, spans))
}

/// Every named entity, after checking that no two saved ones share a name.
fn take_names(world: &World, selection: &[Span]) -> Result<Vec<(Entity, StableId)>> {
    let mut query = world.query::<(Entity, &StableId)>();
    let names: Vec<_> = query.iter().map(|(entity, name)| (entity, name.clone())).collect();
    if names.len() < 2 {
        return Ok(names);
    }
    let columns: Vec<_> = selection
        .iter()
        .filter_map(|span| Some((span.archetype(world).get::<&StableId>()?, span.range())))
        .collect();
    let mut seen = HashSet::with_capacity_and_hasher(names.len(), Default::default());
    for (column, rows) in &columns {
        for name in &column[rows.clone()] {
            if !seen.insert(name) {
                return Err(duplicate_among(&names, name));
            }
        }
    }
    Ok(names)
}
