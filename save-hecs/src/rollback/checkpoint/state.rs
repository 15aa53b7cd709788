//! What one checkpoint holds, and how it is taken.

use hecs::{Entity, World};
use save_core::codec::{Columns, Values};

use super::connections::Connections;
use super::plan::{ArchetypePlan, HeldAs, HeldType, Plan};
use crate::capture::options::SnapshotOptions;
use crate::ecs::allocator::Allocator;
use crate::ecs::index::{EntityIndex, Span};
use crate::extension::capture::{ColumnSource, PendingBlock, Purpose};
use crate::registry::copy::Transfer;
use crate::registry::registration::Registration;
use crate::world::encode;
use crate::{Result, capture, values};

/// Which entity is where, and which handles are to come. Checkpoints share one for as long as it
/// stays the same.
#[derive(Default, PartialEq, Eq)]
pub(super) struct EntityLayout {
    pub allocator: Allocator,
    /// Every entity, saved or not.
    pub entity_index: EntityIndex,
}

impl EntityLayout {
    pub(super) fn read(&mut self, world: &World) {
        self.allocator.read(world);
        self.entity_index.read(world);
    }

    /// Whether both are known to have used the same ids. An empty world does not tell which it has.
    pub(super) fn has_same_ids(&self, other: &Self) -> bool {
        !self.entity_index.all().is_empty()
            && !other.entity_index.all().is_empty()
            && self.allocator.next_id == other.allocator.next_id
    }

    pub(super) fn archetype(&self, index: usize) -> &[Entity] {
        self.entity_index.archetype(index)
    }
}

/// The values of one type in one archetype.
pub(super) struct HeldColumn {
    /// A `Vec`, which the next checkpoint in this place fills again.
    pub copied: Values,
    pub encoded: Option<Columns>,
}

/// A resource, or the state of a system.
pub(super) struct HeldResource {
    /// Its type's position in the registry.
    pub entry: usize,
    pub columns: Columns,
}

/// All but the plan and the layout, which are shared.
#[derive(Default)]
pub(super) struct Contents {
    /// For each archetype, one for each held_type type.
    pub columns: Vec<Vec<HeldColumn>>,
    pub resources: Vec<HeldResource>,
    pub connections: Connections,
    /// The same as in the ledger among the columns.
    #[cfg(feature = "levels")]
    away: Option<crate::levels::scene::away::Away>,
}

/// The archetypes whose entities are rolled back, if they have any.
pub(super) fn occupied<'a>(
    plan: &'a Plan,
    layout: &'a EntityLayout,
) -> impl Iterator<Item = (usize, &'a ArchetypePlan, &'a [Entity])> + Clone {
    let groups = plan.groups.iter().enumerate().filter(|(_, group)| group.in_scope);
    let groups = groups.map(|(index, group)| (index, group, layout.archetype(index)));
    groups.filter(|(.., entities)| !entities.is_empty())
}

pub(super) fn whole_archetype(archetype: usize, entities: &[Entity]) -> [Span; 1] {
    [Span { archetype: archetype as u32, start: 0, len: entities.len() as u32 }]
}

impl Contents {
    /// Whether a stored scene kept this id.
    #[cfg(feature = "levels")]
    pub(super) fn is_parked(&self, id: u32) -> bool {
        self.away.as_ref().is_some_and(|away| away.parked.holds_id(id))
    }

    #[cfg(not(feature = "levels"))]
    pub(super) fn is_parked(&self, _: u32) -> bool {
        false
    }

    pub(super) fn read(
        &mut self,
        world: &World,
        plan: &Plan,
        layout: &EntityLayout,
        options: &SnapshotOptions<'_>,
    ) -> Result<()> {
        self.columns.resize_with(plan.groups.len(), Vec::new);
        for (index, group, entities) in occupied(plan, layout) {
            let spans = whole_archetype(index, entities);
            let columns = &mut self.columns[index];
            columns.resize_with(group.held_types.len(), || HeldColumn {
                copied: Box::new(()),
                encoded: None,
            });
            for (HeldType { held_as, .. }, held) in group.held_types.iter().zip(columns) {
                match *held_as {
                    HeldAs::Copied(copy) => copy(&mut held.copied, Transfer::Take(world, &spans)),
                    HeldAs::Encoded(entry) => {
                        let entry = &plan.registry.entries()[entry];
                        let columns = encode::components(world, entry, &spans, options.context)?;
                        try_loading(entry, &columns)?;
                        held.encoded = Some(columns);
                    }
                }
            }
        }
        self.connections = Connections::read(world, plan, layout);
        #[cfg(feature = "levels")]
        {
            self.away = crate::levels::scene::away::Away::of(world);
        }
        self.resources.clear();
        if options.resources.is_empty() && options.absent_state.is_none() && !plan.has_systems {
            return Ok(());
        }
        // What a snapshot of an empty world holds comes from the options alone.
        for mut column in capture::capture(&World::new(), options, Purpose::Compare)?.0.columns {
            if let (ColumnSource::Registered(entry, _), Some((PendingBlock::Encoded(columns), _))) =
                (column.source, column.blocks.pop())
            {
                try_loading(&plan.registry.entries()[entry], &columns)?;
                self.resources.push(HeldResource { entry, columns });
            }
        }
        Ok(())
    }
}

/// A value that would not load is refused now, rather than when the game must go back.
fn try_loading(entry: &Registration, columns: &Columns) -> Result<()> {
    values::try_loading(&entry.value, columns).map_err(|error| error.in_component(entry.key))
}
