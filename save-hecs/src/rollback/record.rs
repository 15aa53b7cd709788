//! What an exact snapshot holds on top of a plain one.

use hecs::{Archetype, Entity, TypeInfo};
use save_core::snapshot::{ScopeKind, Section};
use save_core::sort;
use serde::{Deserialize, Serialize};

use super::inexact::RECORD_KEY;
use crate::ecs::allocator::Allocator;
use crate::ecs::handles::bits;
use crate::extension::capture::Capture;
use crate::levels::components::Part;
use crate::markers::{Transient, Unknown};
use crate::registry::Registry;
use crate::world::ledger::Ledger;
use crate::{Error, ErrorKind, Result, values};

/// The most ids that can belong to nothing in the record. hecs allocates for each, so a small
/// file could otherwise ask for gigabytes.
const MOST_UNLISTED_IDS: usize = 1 << 22;

/// Handles are plain numbers here, since they must not be turned into references.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Record {
    pub free: Vec<u64>,
    pub next_id: u32,
    /// The entities without components, in order. Those that something refers to are rows too.
    pub blank: Vec<u64>,
    /// The archetypes that the rows would not bring about in their place.
    pub archetypes: Vec<EmptyArchetype>,
    pub ledger: Option<u64>,
    pub waiting: Vec<(u64, String)>,
    /// The `Transient` entities that the builders of prefabs and scenes will make again.
    pub built: Vec<TransientPart>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct EmptyArchetype {
    /// How many rows come before it.
    pub row: u32,
    pub keys: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct TransientPart {
    pub handle: u64,
    /// The name of its scene, or of its prefab if it has a root.
    pub of: String,
    pub root: Option<u64>,
    pub key: String,
}

/// The components that have a place among the archetypes, though no column.
fn unregistered() -> [(&'static str, TypeInfo); 3] {
    [
        ("$ledger", TypeInfo::of::<Ledger>()),
        ("$transient", TypeInfo::of::<Transient>()),
        ("$unknown", TypeInfo::of::<Unknown>()),
    ]
}

impl EmptyArchetype {
    /// `None` if it has a type that a save cannot name.
    fn of(archetype: &Archetype, row: u32, registry: &Registry) -> Option<Self> {
        let mut keys = Vec::new();
        for id in archetype.component_types() {
            let key = match registry.by_type(id) {
                Some(entry) => entry.key,
                None => unregistered().into_iter().find(|(_, info)| info.id() == id)?.0,
            };
            keys.push(key.to_owned());
        }
        sort::by(&mut keys, Ord::cmp);
        Some(Self { row, keys })
    }

    /// Its types, unless one is no longer registered.
    pub(super) fn types(&self, registry: &Registry) -> Option<Vec<TypeInfo>> {
        let mut types = Vec::new();
        for key in &self.keys {
            types.push(match registry.by_key(key) {
                Some((_, entry)) => entry.type_info(),
                None => unregistered().into_iter().find(|(own, _)| own == key)?.1,
            });
        }
        Some(types)
    }
}

impl Record {
    /// The record of the world that is being captured.
    pub(super) fn take(capture: &Capture<'_>) -> Result<Self> {
        let world = capture.world;
        let mut allocator = Allocator::default();
        allocator.read(world);
        if allocator.has_reservations(world) {
            let message =
                "an exact snapshot cannot hold reserved entities; call `World::flush` first";
            return Err(Error::new(ErrorKind::Unsavable, message));
        }
        let mut record = Self {
            free: allocator.free.iter().copied().map(bits).collect(),
            next_id: allocator.next_id,
            blank: capture.entity_index().blank().iter().copied().map(bits).collect(),
            ledger: Ledger::entity(world).map(bits),
            ..Self::default()
        };

        let mut rows = 0;
        let mut selection = capture.selection.iter().peekable();
        // The first archetype is that of the blank entities, which every world starts with.
        for (index, archetype) in (0..).zip(world.archetypes()).skip(1) {
            match selection.next_if(|span| span.archetype == index) {
                Some(span) => rows += span.len,
                None => {
                    record.archetypes.extend(EmptyArchetype::of(archetype, rows, capture.registry))
                }
            }
        }
        for (entity, part) in world.query::<(Entity, &Part)>().with::<&Transient>().iter() {
            // The parts of an instance that is not saved are not built again.
            if part.root().is_none_or(|root| world.satisfies::<hecs::Without<(), &Transient>>(root))
            {
                record.built.push(TransientPart {
                    handle: bits(entity),
                    of: part.template().name().to_string(),
                    root: part.root().map(bits),
                    key: part.key().to_owned(),
                });
            }
        }
        Ledger::read(world, |ledger| {
            for (handle, name) in ledger.waiting.iter() {
                record.waiting.push((bits(*handle), name.to_string()));
            }
        });
        record.check_size(rows as usize)?;
        Ok(record)
    }

    /// The record in `section`, if it has one.
    pub(super) fn of(section: &Section) -> Result<Option<Self>> {
        values::get_own(section, RECORD_KEY)
    }

    /// Checks that the ids which belong to none of `rows` and to nothing listed are not too many.
    pub(super) fn check_size(&self, rows: usize) -> Result<()> {
        let listed = rows + self.free.len() + self.blank.len();
        if (self.next_id as usize).saturating_sub(listed) <= MOST_UNLISTED_IDS {
            return Ok(());
        }
        let message =
            format!("an exact save can account for at most {MOST_UNLISTED_IDS} unsaved entities");
        Err(Error::new(ErrorKind::Limit, message))
    }
}

pub(super) fn require_whole_world(scope: ScopeKind) -> Result<()> {
    if scope == ScopeKind::All {
        return Ok(());
    }
    let message = "exact snapshots and checkpoints hold the whole world, so they take no scope; \
                   mark the other entities `Transient`";
    Err(Error::new(ErrorKind::Scope, message))
}
