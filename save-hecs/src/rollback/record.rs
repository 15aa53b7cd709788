//! What an exact snapshot holds on top of a plain one.

use std::any::TypeId;

use hecs::{Archetype, Entity, TypeInfo, World};
use save_core::baseline::own_column;
use save_core::codec::{Plain, ValueType};
use save_core::snapshot::{Role, Section};
use serde::{Deserialize, Serialize};

use super::{require_whole_world, resource};
use crate::capture::{Captured, ColumnSource, PendingBlock, PendingColumn};
use crate::ecs::allocator::Allocator;
use crate::ecs::handles::bits;
use crate::levels::prefab::Part;
use crate::markers::Transient;
use crate::registry::Registry;
use crate::world::ledger::Ledger;
use crate::world::unknown::Unknown;
use crate::{Error, ErrorKind, Result, relink};

pub(super) const RECORD_KEY: &str = "$exact";

/// The most ids that can belong to nothing in the record. hecs allocates for each, so a small
/// file could otherwise ask for gigabytes.
const MOST_UNLISTED_IDS: usize = 1 << 22;

/// Handles are plain numbers here, since they must not be turned into references.
#[derive(Serialize, Deserialize)]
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
    fn of(archetype: &Archetype, row: u32, registry: &Registry) -> Option<Self> {
        let key = |id: TypeId| {
            let own = || unregistered().into_iter().find(|(_, info)| info.id() == id);
            registry.by_type(id).map(|entry| entry.key).or_else(|| Some(own()?.0)).map(String::from)
        };
        let mut keys: Vec<String> = archetype.component_types().map(key).collect::<Option<_>>()?;
        keys.sort_unstable();
        Some(Self { row, keys })
    }

    /// Its types, unless one is no longer registered.
    pub(super) fn types(&self, registry: &Registry) -> Option<Vec<TypeInfo>> {
        let info = |key: &String| {
            let own = || unregistered().into_iter().find(|(own, _)| own == key);
            registry.by_key(key).map(|(_, entry)| entry.type_info()).or_else(|| Some(own()?.1))
        };
        self.keys.iter().map(info).collect()
    }
}

impl Record {
    const TYPE: ValueType = ValueType::of::<Plain<Self>>();

    /// The record in `section`, if it has one.
    pub(super) fn of(section: &Section) -> Result<Option<Self>> {
        resource::read(section, RECORD_KEY)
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

/// Adds the record of `world` to what was captured of it.
pub(crate) fn add_record(world: &World, captured: &mut Captured) -> Result<()> {
    require_whole_world(captured.scope)?;
    let mut allocator = Allocator::default();
    allocator.read(world);
    if allocator.has_reservations(world) {
        let message = "an exact snapshot cannot hold reserved entities; call `World::flush` first";
        return Err(Error::new(ErrorKind::Unsavable, message));
    }

    let (mut archetypes, mut rows) = (Vec::new(), 0);
    let mut selection = captured.selection.iter().peekable();
    for (index, archetype) in (0..).zip(world.archetypes()).skip(1) {
        match selection.next_if(|span| span.archetype == index) {
            Some(span) => rows += span.len,
            None => archetypes.extend(EmptyArchetype::of(archetype, rows, &captured.registry)),
        }
    }
    let mut parts = world.query::<(Entity, &Part)>().with::<&Transient>();
    let is_saved = |root| world.satisfies::<hecs::Without<(), &Transient>>(root);
    let built =
        parts.iter().filter(|(_, part)| part.root().is_none_or(is_saved)).map(|(entity, part)| {
            TransientPart {
                handle: bits(entity),
                of: part.template().name().to_string(),
                root: part.root().map(bits),
                key: part.key().to_owned(),
            }
        });
    let waiting = captured.waiting.iter().map(|(handle, name)| (bits(*handle), name.to_string()));
    let record = Record {
        free: allocator.free.iter().copied().map(bits).collect(),
        next_id: allocator.next_id,
        blank: captured.entity_index.blank().iter().copied().map(bits).collect(),
        archetypes,
        ledger: world.query::<Entity>().with::<&Ledger>().iter().next().map(bits),
        waiting: waiting.collect(),
        built: built.collect(),
    };
    record.check_size(rows as usize)?;
    let info = own_column(Role::Resource, RECORD_KEY.into(), captured.registry.data_version());
    let parts = vec![PendingBlock::Encoded(relink::encode(&Record::TYPE, &record, 1)?).here()];
    captured.columns.push(PendingColumn {
        info: ColumnSource::Untyped(info),
        owners: Default::default(),
        parts,
    });
    Ok(())
}
