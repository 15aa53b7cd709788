//! World to snapshot, in two halves.
//!
//! [`capture`] runs while the frame waits. It selects the entities, lets each feature add its
//! columns, and lets `entities` take the components in blocks: those that are `Copy` are only copied, and the
//! others encoded. What it gives, a [`Captured`], no longer needs the world. When the bytes are
//! wanted, on any thread, that is finished: the copies are encoded, each shape is loaded once on
//! trial, `link.rs` turns handles into references, and the blocks are compressed.

mod blocks;
pub(crate) mod captured;
mod entities;
mod link;
pub(crate) mod notes;
pub(crate) mod options;

use std::cell::OnceCell;

use hecs::{Entity, World};
use save_core::snapshot::steps::{Finish, run_to_end};
use save_core::snapshot::{Role, RowSet, ScopeKind, Section, StoredSections};

use crate::ecs::facts;
use crate::ecs::index::{EntityIndex, Span};
use crate::extension::capture::{Capture, ColumnSource, Finishing, Purpose};
use crate::markers::{Lasting, StableId, UnknownValue};
use crate::registry::{Registry, TypeStatus};
use crate::untaken::Untaken;
use crate::world::extents;
use crate::world::ledger::Ledger;
use crate::world::unknown;
use crate::world::waiting::Waiting;
use crate::{Error, ErrorKind, Result, Snapshot, Threads, state};
use captured::Captured;
use entities::{Taken, take_entities};
use notes::Forgotten;
use options::{Resource, SnapshotOptions};

pub(crate) fn snapshot(world: &World, options: &SnapshotOptions<'_>) -> Result<Snapshot> {
    let (captured, forgotten) = Error::catch_panic(|| capture(world, options, Purpose::Save))?;
    let meta = captured.meta();
    let stored = captured.stored.clone();
    let notes = (!forgotten.is_empty()).then(|| Box::new(forgotten) as _);
    // Finishing runs the game's `Serialize` too, so the limit holds for whoever asks for it.
    let limit = options.threads;
    let finish: Finish = Box::new(move |compression, threads| {
        Box::pin(captured.finish(None, compression, fewer(limit, threads)))
    });
    Ok(Snapshot::deferred(meta, finish, stored, notes))
}

fn fewer(one: Threads, other: Threads) -> Threads {
    match (one, other) {
        (Threads::AtMost(one), Threads::AtMost(other)) => Threads::AtMost(one.min(other)),
        (Threads::All, limit) | (limit, Threads::All) => limit,
    }
}

/// A section that is finished at once, and not compressed.
pub(crate) fn section(
    world: &World,
    options: &SnapshotOptions<'_>,
    purpose: Purpose,
) -> Result<Section> {
    Error::catch_panic(|| {
        let (captured, _) = capture(world, options, purpose)?;
        run_to_end(captured.finish(None, None, options.threads))
    })
}

/// [`section`] for `entities`, which are in scope and lie in `selection`, both in the world's
/// order. It does not look at the world's other entities.
pub(crate) fn section_of(
    world: &World,
    options: &SnapshotOptions<'_>,
    purpose: Purpose,
    (selection, entities): (Vec<Span>, Vec<Entity>),
) -> Result<Section> {
    let registry = Registry::or_global(options.registry.as_ref())?;
    Error::catch_panic(|| {
        let (captured, _) = capture_selected(world, registry, selection, options, purpose, false)?;
        let (entity_index, span) = EntityIndex::of_only(entities);
        let captured = Captured { entity_index, selection: vec![span], ..captured };
        run_to_end(captured.finish(Some(world), None, options.threads))
    })
}

/// Takes all that is saved out of `world`, and lists the types that were forgotten.
pub(crate) fn capture(
    world: &World,
    options: &SnapshotOptions<'_>,
    purpose: Purpose,
) -> Result<(Captured, Vec<Forgotten>)> {
    let registry = Registry::or_global(options.registry.as_ref())?;
    let selection = options.scope.select(world, &registry);
    capture_selected(world, registry, selection, options, purpose, true)
}

fn capture_selected(
    world: &World,
    registry: Registry,
    selection: Vec<Span>,
    options: &SnapshotOptions<'_>,
    purpose: Purpose,
    needs_entity_index: bool,
) -> Result<(Captured, Vec<Forgotten>)> {
    facts::check()?;
    let mut forgotten = Vec::new();
    let mut capture = Capture {
        world,
        registry: &registry,
        context: options.context,
        scope: options.scope.kind(),
        purpose,
        selection: &selection,
        extents: extents::find(world, &registry, &selection, |id, span| forgotten.push((id, span))),
        columns: Vec::new(),
        finishing: Finishing::default(),
        entity_index: OnceCell::new(),
    };
    if let Some(type_name) = options.absent_state {
        let message = format!("there is no game to save: its `{type_name}` is `None`");
        return Err(Error::new(ErrorKind::Unsavable, message));
    }
    for resource in &options.resources {
        add_resource(&mut capture, resource)?;
    }
    for extension in options.extensions.over(&registry).iter() {
        extension.capture(&mut capture)?;
    }
    let remembered = add_remembered(&mut capture)?;
    // Two worlds are the same game whether or not one has taken its resources out of a report.
    if purpose == Purpose::Save {
        Ledger::read(world, |ledger| add_untaken(&mut capture, &ledger.untaken)).transpose()?;
        #[cfg(feature = "service")]
        add_untaken(&mut capture, &crate::untaken::carried::lent_to(world))?;
    }

    let Capture { scope, extents, columns: others, finishing, entity_index, .. } = capture;
    let mut entity_index = entity_index.into_inner();
    // A note on a forgotten type gives examples from it.
    if !needs_entity_index && forgotten.is_empty() && !options.strict {
        entity_index.get_or_insert_default();
    }
    let mut taken =
        take_entities(world, &registry, &selection, extents, entity_index, options.threads)?;
    taken.columns.extend(others);
    // First, so that an entity's own name counts for more.
    taken.names.splice(..0, remembered.lasting_names);
    let Taken { entity_index, names, columns } = taken;
    if options.strict {
        forgotten.extend(notes::passed_over(world, &registry, &options.scope, &entity_index));
    }
    let forgotten = notes::forgotten(world, &registry, &entity_index, forgotten, options.strict)?;
    let Remembered { waiting, stored, .. } = remembered;
    let captured = Captured {
        registry,
        scope,
        entity_index,
        selection,
        names,
        waiting,
        columns,
        stored,
        finishing,
    };
    Ok((captured, forgotten))
}

fn add_resource(capture: &mut Capture<'_>, resource: &Resource<'_>) -> Result<()> {
    let Resource { value, name, field } = *resource;
    let status = match field {
        Some(field) => TypeStatus::Saved(state::position(field, capture.registry)?),
        None => capture.registry.status(value.type_id()),
    };
    let problem = match status {
        TypeStatus::Saved(position) if capture.has_single(position, Role::Resource) => {
            "is given twice"
        }
        TypeStatus::Saved(position)
            if capture.registry.entries()[position].conversions().is_none() =>
        {
            let Some(encoded) = field.and_then(|field| field.encode_keyed(value)) else {
                return capture.add_single(position, Role::Resource, value);
            };
            capture.add_encoded(ColumnSource::Registered(position, Role::Resource), encoded?);
            return Ok(());
        }
        _ => "is not registered; derive `Saveable` for it",
    };
    Err(Error::new(ErrorKind::Registry, format_args!("the resource `{name}` {problem}")))
}

/// Adds the resources that earlier restores have brought, and that the game has not taken.
fn add_untaken(capture: &mut Capture<'_>, untaken: &[Untaken]) -> Result<()> {
    for resource in untaken {
        if resource.custom != (capture.scope == ScopeKind::Custom) {
            continue;
        }
        let key = &resource.info.key;
        // A value that the game gives counts for this snapshot alone. The snapshot may fail, or never
        // be written, and the world must then still have the one that it was loaded with.
        let is_given = capture.has_key(key, Role::Resource) || capture.has_key(key, Role::System);
        if !is_given && let Some(value) = resource.to_columns()? {
            capture.add_encoded(ColumnSource::Untyped((*resource.info).clone()), value);
        }
    }
    Ok(())
}

/// What a capture takes from the world's ledger, apart from columns.
#[derive(Default)]
struct Remembered {
    waiting: Waiting,
    lasting_names: Vec<(Entity, StableId)>,
    stored: StoredSections,
}

/// Adds the data that earlier restores could not give to the game.
fn add_remembered(capture: &mut Capture<'_>) -> Result<Remembered> {
    let world = capture.world;
    let is_custom = capture.scope == ScopeKind::Custom;
    let mut columns = unknown::columns(world, capture.registry, capture.selection);
    let mut remembered = Remembered::default();
    Ledger::read(world, |ledger| {
        remembered.waiting.clone_from(&ledger.waiting);
        for (entity, Lasting(name)) in world.query::<(Entity, &Lasting)>().iter() {
            remembered.lasting_names.push((entity, name.clone()));
        }
        if !is_custom {
            remembered.stored = ledger.stored.clone();
        }
        for resource in &ledger.resources {
            let UnknownValue { info, value } = &resource.value;
            // If the mod or the feature has come back and given its value anew, that one counts.
            if resource.custom == is_custom && !capture.has_key(&info.key, info.role) {
                columns.insert(info.clone(), (RowSet::default(), vec![value.clone()]));
            }
        }
    });
    for (info, (owners, values)) in columns {
        capture.add_values(ColumnSource::Untyped((*info).clone()), owners, &values)?;
    }
    Ok(remembered)
}

pub(super) fn duplicate_among(names: &[(Entity, StableId)], twice: &StableId) -> Error {
    let holders = names.iter().filter(|(_, name)| name == twice).map(|(entity, _)| *entity);
    StableId::duplicate(twice.as_str(), holders)
}
