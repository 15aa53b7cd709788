//! What a snapshot leaves behind: forgotten components and references that lose their target.

use std::any::TypeId;
use std::fmt;
use std::sync::{Mutex, PoisonError};

use hecs::{Entity, World};
use save_core::snapshot::Target;
use save_core::sort;

use crate::ecs::index::{EntityIndex, Span};
use crate::markers::StableId;
use crate::registry::Registry;
use crate::report::{Missing, Unresolved};
use crate::{Error, ErrorKind, Result, Snapshot, Threads};

const EXAMPLES: usize = 3;

/// The types that have been warned of.
static LOGGED: Mutex<Vec<TypeId>> = Mutex::new(Vec::new());

/// A component type on saved entities that is neither saveable nor declared
/// [`unsaved!`](crate::unsaved). hecs keeps no type names, so it is known by its examples.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Forgotten {
    /// The type.
    pub type_id: TypeId,
    /// How many saved entities have it.
    pub count: usize,
    /// A few of them.
    pub examples: Vec<Entity>,
    /// The examples by name and saved components, to recognise them in a log.
    described: String,
}

impl fmt::Display for Forgotten {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a component on {} saved entities, such as {}, is not saved ({:?}); derive `Saveable` for it \
             or name it in `save_hecs::unsaved!`",
            self.count, self.described, self.type_id
        )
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

/// Lists and logs the forgotten types among `found`, or with `strict` refuses the first.
pub(crate) fn forgotten(
    world: &World,
    registry: &Registry,
    entity_index: &EntityIndex,
    mut found: Vec<(TypeId, Span)>,
    strict: bool,
) -> Result<Vec<Forgotten>> {
    sort::by(&mut found, |a, b| a.0.cmp(&b.0));
    let mut list = Vec::new();
    for group in found.chunk_by(|a, b| a.0 == b.0) {
        let spans: Vec<Span> = group.iter().map(|(_, span)| *span).collect();
        let examples: Vec<Entity> = entity_index.spans(&spans).take(EXAMPLES).collect();
        let described = examples
            .iter()
            .map(|it| describe(world, registry, *it))
            .collect::<Vec<_>>()
            .join(" and ");
        let forgotten =
            Forgotten { type_id: group[0].0, count: Span::total(&spans), examples, described };
        if strict {
            return Err(Error::new(ErrorKind::Unsavable, forgotten));
        }
        if is_first_warning(forgotten.type_id) {
            log::warn!("{forgotten}");
        }
        list.push(forgotten);
    }
    Ok(list)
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
    format!("{entity:?}{} with {{{}}}", name.unwrap_or_default(), keys.join(", "))
}
