//! World to snapshot. This part runs while the frame waits, so it only copies what it can
//! and encodes the rest; `finish` runs when the bytes are wanted.

pub(crate) mod blocks;
pub(crate) mod finish;
pub(crate) mod link;
pub(crate) mod notes;
pub(crate) mod options;

use std::collections::{BTreeMap, HashSet};

use hecs::{Entity, World};
use save_core::codec::{BLOCK_VALUES, Columns, Encoder, Report, Value, Values};
use save_core::file::Meta;
use save_core::parallel::Maker;
use save_core::snapshot::{ColumnInfo, Role, RowSet, ScopeKind, Section, StoredSections};

use crate::ecs::facts;
use crate::ecs::handles::HANDLES;
use crate::ecs::index::{self, EntityIndex, Span};
use crate::levels::scene::Lasting;
use crate::levels::state::LevelState;
use crate::markers::StableId;
use crate::registry::Registry;
use crate::registry::access::{Access, Direct, Passage};
use crate::structure::{self, StandIn, system};
use crate::world::extents::{self, Extent};
use crate::world::ledger::Ledger;
use crate::world::unknown;
use crate::{Error, ErrorKind, Result, Snapshot};
use blocks::Taken;
use notes::Forgotten;
use options::SnapshotOptions;

/// With fewer entities, waking another thread costs more than it saves.
pub(crate) const PARALLEL_ENTITIES: usize = 1500;

/// All that was taken from a world. Its references are still the world's handles.
pub(crate) struct Captured {
    pub registry: Registry,
    pub scope: ScopeKind,
    pub exact: bool,
    pub entity_index: EntityIndex,
    /// The saved entities, in the order of their rows.
    pub selection: Vec<Span>,
    /// Every named entity, saved or not.
    pub names: Vec<(Entity, StableId)>,
    pub waiting: BTreeMap<Entity, StableId>,
    pub columns: Vec<PendingColumn>,
    pub stored: StoredSections,
    pub levels: LevelState,
}

/// A column before its blocks are final.
pub(crate) struct PendingColumn {
    pub info: ColumnSource,
    pub owners: RowSet,
    pub parts: Vec<(PendingBlock, Maker)>,
}

pub(crate) enum ColumnSource {
    /// A position in the registry.
    Registered(usize, Role),
    Untyped(ColumnInfo),
}

/// The values of one block.
pub(crate) enum PendingBlock {
    /// A `Vec` of that many, still to be encoded.
    Copied(Values, usize),
    Encoded(Columns),
}

impl PendingBlock {
    /// It, as made by this thread.
    pub(crate) fn here(self) -> (Self, Maker) {
        (self, Maker::current())
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Copied(_, len) => *len,
            Self::Encoded(columns) => columns.len(),
        }
    }
}

pub(crate) fn snapshot(world: &World, options: &SnapshotOptions<'_>) -> Result<Snapshot> {
    let (mut captured, forgotten) = Error::catch_panic(|| capture(world, options))?;
    if options.exact {
        crate::rollback::record::add_record(world, &mut captured)?;
    }
    let meta = captured.meta();
    let notes = (!forgotten.is_empty()).then(|| Box::new(forgotten) as _);
    let stored = captured.stored.clone();
    Ok(Snapshot::deferred(
        meta,
        Box::new(|compression, threads| captured.finish(compression, threads)),
        stored,
        notes,
    ))
}

/// The entities and resources alone, encoded at once, without scenes or baselines.
pub(crate) fn section(world: &World, options: &SnapshotOptions<'_>) -> Result<Section> {
    Error::catch_panic(|| {
        let (captured, _) = capture(world, options)?;
        Captured { levels: LevelState::default(), ..captured }.finish(None, options.threads)
    })
}

enum Job {
    EntityIndex,
    Names,
    Block { draft: usize, entry: usize, spans: Vec<Span> },
}

enum Done {
    EntityIndex(EntityIndex),
    Names(Vec<(Entity, StableId)>),
    Block(usize, usize, Taken),
}

pub(crate) fn capture(
    world: &World,
    options: &SnapshotOptions<'_>,
) -> Result<(Captured, Vec<Forgotten>)> {
    facts::check()?;
    let registry = Registry::or_global(options.registry.as_ref())?;
    let selection = options.scope.select(world, &registry);
    let mut forgotten = Vec::new();
    let mut extents =
        extents::find(world, &registry, &selection, |id, span| forgotten.push((id, span)));
    let stand_ins =
        structure::stand_ins(world, &registry, &selection, &mut extents, !options.unshared);

    let mut columns = Vec::with_capacity(extents.len());
    let (mut jobs, mut copies) = (vec![Job::EntityIndex, Job::Names], Vec::new());
    for Extent { entry, spans, owners } in extents {
        let (draft, registration) = (columns.len(), &registry.entries()[entry]);
        let block = |spans| Job::Block { draft, entry, spans };
        let mut parts = Vec::new();
        match registration.access {
            Access::Direct(Direct { passage: Passage::Copied(_), .. }) => {
                copies.extend(index::cut(spans, BLOCK_VALUES).into_iter().map(block))
            }
            Access::Direct(_) => {
                // Values that are encoded at once come in smaller blocks, to spread over threads.
                let most = (owners.len() / 4).clamp(BLOCK_VALUES / 32, BLOCK_VALUES / 4);
                jobs.extend(index::cut(spans, most).into_iter().map(block))
            }
            Access::Converted(converted) => {
                (converted.accepts)(options.context)
                    .map_err(|error| error.in_component(registration.key))?;
                let save = |spans: Vec<Span>| {
                    PendingBlock::Copied(
                        (converted.save)(world, &spans, options.context.unwrap_or(&())),
                        Span::total(&spans),
                    )
                };
                parts.extend(
                    index::cut(spans, BLOCK_VALUES).into_iter().map(save).map(PendingBlock::here),
                );
            }
        }
        columns.push(PendingColumn {
            info: ColumnSource::Registered(entry, Role::Component),
            owners,
            parts,
        });
    }
    // Copies are quick, so they go last and even out the threads' shares.
    jobs.append(&mut copies);

    let threads = options.threads.when(world.len() as usize >= PARALLEL_ENTITIES);
    let done = threads.map(jobs, |job| match job {
        Job::EntityIndex => Ok(Done::EntityIndex(EntityIndex::take(world))),
        Job::Names => take_names(world, &selection).map(Done::Names),
        Job::Block { draft, entry, spans } => {
            blocks::take(world, &registry.entries()[entry], spans)
                .map(|taken| Done::Block(draft, entry, taken))
        }
    });
    let (mut entity_index, mut names) = (EntityIndex::default(), Vec::new());
    for done in done {
        match done? {
            Done::EntityIndex(taken) => entity_index = taken,
            Done::Names(taken) => names = taken,
            Done::Block(draft, entry, taken) => taken.complete(
                world,
                &registry.entries()[entry],
                options.threads,
                &mut columns[draft].parts,
            )?,
        }
    }
    let forgotten = notes::forgotten(world, &registry, &entity_index, forgotten, options.strict)?;

    let mut captured = Captured {
        scope: options.scope.kind(),
        exact: options.exact,
        entity_index,
        names,
        waiting: BTreeMap::new(),
        columns,
        stored: StoredSections::default(),
        levels: LevelState::default(),
        selection,
        registry,
    };
    options
        .resources
        .iter()
        .try_for_each(|(resource, name)| captured.add_resource(*resource, name))?;
    if captured.scope != ScopeKind::Custom {
        for (entry, state) in system::save_systems(&captured.registry, options.context)? {
            captured.add_single(entry, Role::System, &*state)?;
        }
    }
    for StandIn { entry, owners, values } in stand_ins {
        captured.add_values(ColumnSource::Registered(entry, Role::Component), owners, &values)?;
    }
    captured.add_carried(world)?;
    Ok((captured, forgotten))
}

/// Every named entity, after checking that no two saved ones share a name.
fn take_names(world: &World, selection: &[Span]) -> Result<Vec<(Entity, StableId)>> {
    let names: Vec<_> = world
        .query::<(Entity, &StableId)>()
        .iter()
        .map(|(entity, name)| (entity, name.clone()))
        .collect();
    if names.len() < 2 {
        return Ok(names);
    }
    let columns: Vec<_> = selection
        .iter()
        .filter_map(|span| Some((span.archetype(world).get::<&StableId>()?, span.range())))
        .collect();
    let mut seen = HashSet::with_capacity(names.len());
    match columns
        .iter()
        .flat_map(|(column, range)| &column[range.clone()])
        .find(|name| !seen.insert(*name))
    {
        Some(twice) => Err(duplicate_among(&names, twice)),
        None => Ok(names),
    }
}

pub(super) fn duplicate_among(names: &[(Entity, StableId)], twice: &StableId) -> Error {
    duplicate(
        names.iter().filter(|(_, name)| name == twice).map(|(entity, _)| *entity),
        twice.as_str(),
    )
}

pub(crate) fn duplicate(holders: impl IntoIterator<Item = Entity>, name: &str) -> Error {
    let holders: Vec<_> = holders.into_iter().take(8).collect();
    Error::new(
        ErrorKind::DuplicateId,
        format_args!("the entities {holders:?} have the same StableId, {name:?}"),
    )
}

impl Captured {
    fn add_resource(&mut self, resource: &dyn std::any::Any, type_name: &str) -> Result<()> {
        let refuse = |why: &str| {
            Err(Error::new(ErrorKind::Registry, format_args!("the resource `{type_name}` {why}")))
        };
        let entry = self
            .registry
            .by_type(resource.type_id())
            .filter(|entry| matches!(entry.access, Access::Direct(_)));
        let Some((position, _)) = entry.and_then(|entry| self.registry.by_key(entry.key)) else {
            return refuse("is not registered; derive `Saveable` for it");
        };
        if self.has_resource(position, Role::Resource) {
            return refuse("is given twice");
        }
        self.add_single(position, Role::Resource, resource)
    }

    fn add_single(&mut self, position: usize, role: Role, value: &dyn std::any::Any) -> Result<()> {
        let entry = &self.registry.entries()[position];
        let source = |encoder: &mut Encoder| entry.value.write(value, encoder);
        let columns = entry.value.encode(&HANDLES, 1, &mut Report::default(), &source);
        let parts = vec![
            PendingBlock::Encoded(columns.map_err(|error| error.in_component(entry.key))?).here(),
        ];
        self.columns.push(PendingColumn {
            info: ColumnSource::Registered(position, role),
            owners: RowSet::default(),
            parts,
        });
        Ok(())
    }

    fn has_resource(&self, entry: usize, role: Role) -> bool {
        self.columns.iter().any(|draft| matches!(draft.info, ColumnSource::Registered(at, as_role) if (at, as_role) == (entry, role)))
    }

    /// Adds what earlier restores could not give to the game.
    fn add_carried(&mut self, world: &World) -> Result<()> {
        let mut carried = unknown::columns(world, &self.registry, &self.selection);
        let custom = self.scope == ScopeKind::Custom;
        Ledger::read(world, |ledger| {
            self.waiting.clone_from(&ledger.waiting);
            self.levels = ledger.levels.clone();
            // First, so that an entity's own name counts for more.
            let mut lasting = world.query::<(Entity, &Lasting)>();
            self.names.splice(..0, lasting.iter().map(|(entity, name)| (entity, name.0.clone())));
            if !custom {
                self.stored = ledger.stored.clone();
            }
            for resource in ledger.resources.iter().filter(|resource| resource.custom == custom) {
                let unknown::UnknownValue { info, value } = &resource.carried;
                if !self
                    .registry
                    .by_key(&info.key)
                    .is_some_and(|(entry, _)| self.has_resource(entry, info.role))
                {
                    carried.insert(info.clone(), (RowSet::default(), vec![value.clone()]));
                }
            }
        });
        for (info, (owners, values)) in carried {
            self.add_values(ColumnSource::Untyped((*info).clone()), owners, &values)?;
        }
        Ok(())
    }

    fn add_values(&mut self, info: ColumnSource, owners: RowSet, values: &[Value]) -> Result<()> {
        let parts = values.chunks(BLOCK_VALUES).map(|values| {
            Columns::from_values(values).map(PendingBlock::Encoded).map(PendingBlock::here)
        });
        self.columns.push(PendingColumn { info, owners, parts: parts.collect::<Result<_>>()? });
        Ok(())
    }

    fn meta(&self) -> Meta {
        let versions = self.columns.iter().map(|draft| match &draft.info {
            ColumnSource::Registered(entry, _) => {
                (self.registry.entries()[*entry].key, self.registry.entries()[*entry].version)
            }
            ColumnSource::Untyped(info) => (&*info.key, info.version),
        });
        let mut component_versions: Vec<_> = versions
            .filter(|(key, _)| !key.starts_with('$'))
            .map(|(key, version)| (key.to_owned(), version))
            .collect();
        component_versions.sort();
        component_versions.dedup();
        Meta { data_version: self.registry.data_version(), component_versions, ..Meta::default() }
    }
}
