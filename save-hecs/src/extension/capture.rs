//! A capture under way, as features see it.

use std::any::Any;
use std::cell::OnceCell;

use hecs::World;
use save_core::baseline::own_column;
use save_core::codec::{BLOCK_VALUES, Columns, Value, Values};
use save_core::file::Content;
use save_core::parallel::Maker;
use save_core::snapshot::{ColumnInfo, Role, RowSet, ScopeKind, Section};

use crate::context::Context;
use crate::ecs::index::{EntityIndex, Span};
use crate::registry::Registry;
use crate::world::extents::Extent;
use crate::{Result, values};

/// What a capture is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// A snapshot.
    Save,
    /// Comparing or hashing values, whose result must not depend on the order of entities.
    Compare,
    /// A section of entities that is kept inside a save, without what exists once for a world.
    Entities,
}

/// The entities that a capture has selected, and the columns that it has so far.
pub(crate) struct Capture<'a> {
    pub world: &'a World,
    pub registry: &'a Registry,
    pub context: Option<&'a dyn Context>,
    pub scope: ScopeKind,
    pub purpose: Purpose,
    /// The saved entities, in the order of their rows.
    pub selection: &'a [Span],
    /// The components that are still to be encoded. A feature takes out those it saves itself.
    pub extents: Vec<Extent>,
    pub columns: Vec<PendingColumn>,
    pub finishing: Finishing,
    /// See [`Capture::entity_index`].
    pub entity_index: OnceCell<EntityIndex>,
}

/// What features ask of the work that is left for later, away from the world.
#[derive(Default)]
pub(crate) struct Finishing {
    /// Resources that are encoded only then. Their handles become references like any others.
    pub resources: Vec<(ColumnInfo, EncodeLater)>,
    /// These run last, on the section whose references are final.
    pub additions: Vec<Addition>,
    /// Leaves the blocks uncompressed, because writing the section will take them apart.
    pub skips_compression: bool,
    /// Saves a reference that waits for a name as waiting, even if a saved entity has that name.
    pub keeps_waiting: bool,
    /// For the metadata: the prefabs and scenes that a load needs.
    pub needs: Vec<Content>,
}

pub(crate) type EncodeLater = Box<dyn FnOnce() -> Result<Columns> + Send + Sync>;
pub(crate) type Addition = Box<dyn FnOnce(&mut Section) -> Result<()> + Send + Sync>;

/// A column before its blocks are final.
pub(crate) struct PendingColumn {
    pub source: ColumnSource,
    pub owners: RowSet,
    /// Each with the thread that made it, which has it in its cache and so should finish it.
    pub blocks: Vec<(PendingBlock, Maker)>,
}

pub(crate) enum ColumnSource {
    /// A position in the registry.
    Registered(usize, Role),
    Untyped(ColumnInfo),
}

/// The values of one block. Their references are still the world's handles.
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

impl Capture<'_> {
    /// The handles of all entities, which are read when they are first asked for.
    pub(crate) fn entity_index(&self) -> &EntityIndex {
        self.entity_index.get_or_init(|| EntityIndex::take(self.world))
    }

    /// Adds a resource or a system's state, whose type is at `position` in the registry.
    pub(crate) fn add_single(
        &mut self,
        position: usize,
        role: Role,
        value: &dyn Any,
    ) -> Result<()> {
        let entry = &self.registry.entries()[position];
        let encoded = values::encode(&entry.value, value, 1);
        let encoded = encoded.map_err(|error| error.in_component(entry.key))?;
        self.add_encoded(ColumnSource::Registered(position, role), encoded);
        Ok(())
    }

    pub(crate) fn has_single(&self, position: usize, role: Role) -> bool {
        self.columns.iter().any(|column| match column.source {
            ColumnSource::Registered(other, other_role) => other == position && other_role == role,
            ColumnSource::Untyped(_) => false,
        })
    }

    /// Whether it has a column that loads as `key`, which may be an alias, in `role`.
    pub(crate) fn has_key(&self, key: &str, role: Role) -> bool {
        if let Some((position, _)) = self.registry.by_key(key) {
            return self.has_single(position, role);
        }
        self.columns.iter().any(|column| match &column.source {
            ColumnSource::Registered(..) => false,
            ColumnSource::Untyped(info) => info.key == key && info.role == role,
        })
    }

    /// Adds a value of the library's own, under a key that starts with `$`. A restore finds it
    /// with [`values::take_own`], so it must hold handles as plain numbers.
    pub(crate) fn add_own(&mut self, key: &str, value: Columns) {
        let info = own_column(Role::Resource, key.to_owned(), self.registry.data_version());
        self.add_encoded(ColumnSource::Untyped(info), value);
    }

    /// Adds a column of untyped values, one for each of `owners`, unless there are none.
    pub(crate) fn add_values(
        &mut self,
        source: ColumnSource,
        owners: RowSet,
        values: &[Value],
    ) -> Result<()> {
        let mut blocks = Vec::new();
        for chunk in values.chunks(BLOCK_VALUES) {
            blocks.push(PendingBlock::Encoded(Columns::from_values(chunk)?).here());
        }
        if !blocks.is_empty() {
            self.columns.push(PendingColumn { source, owners, blocks });
        }
        Ok(())
    }

    pub(crate) fn add_encoded(&mut self, source: ColumnSource, value: Columns) {
        let blocks = vec![PendingBlock::Encoded(value).here()];
        self.columns.push(PendingColumn { source, owners: RowSet::default(), blocks });
    }
}
