//! What a snapshot leaves behind: forgotten components and references that lose their target.

use std::any::TypeId;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use hecs::{Entity, World};
use save_core::snapshot::Target;
use save_core::sort;

use crate::ecs::index::{self, EntityIndex, Span};
use crate::ecs::type_names;
use crate::markers::StableId;
use crate::registry::{Registry, TypeStatus};
use crate::report::{Missing, Unresolved};
use crate::world::ledger::Ledger;
use crate::world::scope::Scope;
use crate::{Error, ErrorKind, Result, Snapshot, Threads};

const EXAMPLES: usize = 3;
/// How many keys of an example's other components a message has.
const KEYS_SHOWN: usize = 3;

/// The types that have been warned of.
static LOGGED: Mutex<Vec<TypeId>> = Mutex::new(Vec::new());

/// A component type on saved entities that is neither saveable nor declared
/// [`unsaved!`](crate::unsaved).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Forgotten {
    /// The type.
    pub type_id: TypeId,
    /// Its name, where that can be had: see [`learn_type_names`](crate::SaveWorld::learn_type_names).
    pub type_name: Option<String>,
    /// How many saved entities have it.
    pub count: usize,
    /// A few of them.
    pub examples: Vec<Entity>,
    /// The first of those by its name and saved components, to recognise it in a log.
    described: String,
}

impl fmt::Display for Forgotten {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const CURE: &str = "is not saved; derive `Saveable` or list it in `unsaved!`";
        let entity = &self.described;
        match &self.type_name {
            Some(name) => write!(f, "`{name}` on {entity} {CURE}"),
            None => write!(f, "a component on {entity} {CURE} (`learn_type_names` names it)"),
        }
    }
}

/// What a snapshot leaves behind.
pub trait SnapshotNotes {
    /// The component types that were on saved entities and are neither saveable nor declared
    /// unsaved. Each is also logged, once in a process. Empty for a snapshot from a file.
    fn forgotten(&self) -> &[Forgotten];

    /// The references to entities that were alive, unnamed and not saved. The owners are
    /// handles of the saved world. A load turns these into handles that are never alive.
    ///
    /// # Errors
    ///
    /// As [`Snapshot::to_bytes`].
    fn lost_references(&self) -> Result<Vec<Unresolved>>;
}

impl SnapshotNotes for Snapshot {
    fn forgotten(&self) -> &[Forgotten] {
        self.notes::<Vec<Forgotten>>().map_or(&[], Vec::as_slice)
    }

    fn lost_references(&self) -> Result<Vec<Unresolved>> {
        let section = &self.body(Threads::All)?.world;

        let handles = section.handles()?;
        let mut lost = Vec::new();
        for column in &section.columns {
            let found = column
                .references(Threads::ONE, |bits| section.target(bits) == Some(&Target::Unsaved))?;
            lost.extend(column.rows_at(found.iter().map(|&(index, _)| index)).map(|row| {
                Unresolved {
                    owner: row.and_then(|row| Entity::from_bits(handles[row as usize])),
                    component: column.info.key.clone(),
                    target: Missing::Lost,
                }
            }));
        }
        Ok(lost)
    }
}

/// The forgotten types of the entities that `scope` passes over only because they have no saved one.
pub(crate) fn passed_over(
    world: &World,
    registry: &Registry,
    scope: &Scope,
    entity_index: &EntityIndex,
) -> Vec<(TypeId, Span)> {
    let mut found = Vec::new();
    for span in index::without(index::everything(world), &scope.select(world, registry)) {
        let archetype = span.archetype(world);
        if archetype.has::<Ledger>() {
            continue;
        }
        let mut entities = entity_index.span(span).iter();
        let Some(offset) = entities.position(|it| scope.would_contain(world, *it)) else {
            continue;
        };
        let example = Span { start: span.start + offset as u32, len: 1, ..span };
        for id in archetype.component_types() {
            if registry.status(id) == TypeStatus::Forgotten {
                found.push((id, example));
            }
        }
    }
    found
}

/// Lists and logs the forgotten types among `found`, or with `strict` refuses them.
pub(crate) fn forgotten(
    world: &World,
    registry: &Registry,
    entity_index: &EntityIndex,
    mut found: Vec<(TypeId, Span)>,
    strict: bool,
) -> Result<Vec<Forgotten>> {
    sort::by(&mut found, |a, b| a.0.cmp(&b.0));
    let mut list = Vec::new();
    let mut refusals = Vec::new();
    for group in found.chunk_by(|a, b| a.0 == b.0) {
        let spans: Vec<Span> = group.iter().map(|(_, span)| *span).collect();
        let examples: Vec<Entity> = entity_index.spans(&spans).take(EXAMPLES).collect();
        let described =
            examples.first().map(|it| describe(world, registry, *it)).unwrap_or_default();
        let type_id = group[0].0;
        let count = Span::total(&spans);
        let forgotten =
            Forgotten { type_id, type_name: name_of(type_id), count, examples, described };
        if strict {
            refusals.push(Error::new(ErrorKind::Unsavable, &forgotten));
        } else if is_first_warning(type_id) {
            log::warn!("{forgotten}");
        }
        list.push(forgotten);
    }
    Error::all_of(refusals).map(|()| list)
}

fn name_of(id: TypeId) -> Option<String> {
    // A type that a registry of the game's own lacks may well be in the program-wide one.
    type_names::of(id)
        .or_else(|| Some(Registry::global().ok()?.by_type(id)?.type_name().to_owned()))
}

fn is_first_warning(id: TypeId) -> bool {
    let mut logged = LOGGED.lock().unwrap_or_else(PoisonError::into_inner);
    let is_first = !logged.contains(&id);
    if is_first {
        logged.push(id);
    }
    is_first
}

/// An entity by its handle, its name and the keys of its saved components.
fn describe(world: &World, registry: &Registry, entity: Entity) -> String {
    let Ok(components) = world.entity(entity) else { return String::new() };
    let name = components.get::<&StableId>().map(|name| format!(" {:?}", name.as_str()));
    let entries = components.component_types().filter_map(|id| registry.by_type(id));
    let mut keys: Vec<_> =
        entries.filter(|it| !it.is_built_in()).map(|it| format!("{:?}", it.key)).collect();
    sort::by(&mut keys, Ord::cmp);
    if keys.len() > KEYS_SHOWN {
        keys.truncate(KEYS_SHOWN);
        keys.push("..".to_owned());
    }
    format!("{entity:?}{} with {{{}}}", name.unwrap_or_default(), keys.join(", "))
}
