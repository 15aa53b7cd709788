//! What one checkpoint holds, and how it is taken.

use std::any::Any;
use std::sync::Arc;

use hecs::{Entity, World};
use save_core::codec::{Columns, Report, Values};

use super::connections::Connections;
use super::plan::{Covered, Group, Plan, Way};
use crate::capture::options::SnapshotOptions;
use crate::capture::{self, ColumnSource, PendingBlock, blocks};
use crate::ecs::allocator::Allocator;
use crate::ecs::handles::HANDLES;
use crate::ecs::index::{EntityIndex, Span};
use crate::registry::access::Access;
use crate::registry::copy::Transfer;
use crate::registry::registration::Registration;
use crate::{Result, relink};

/// Which entity is where, and which handles are to come. Checkpoints share one for as long as it
/// stays the same.
#[derive(Default, PartialEq, Eq)]
pub(super) struct EntityLayout {
    pub allocator: Allocator,
    /// Every entity, saved or not.
    entity_index: EntityIndex,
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
pub(super) struct Held {
    /// A `Vec`, which the next checkpoint in this place fills again.
    pub copied: Values,
    pub encoded: Option<Columns>,
}

/// A resource, or the state of a system.
pub(super) struct Given {
    /// Its type's position in the registry.
    pub entry: usize,
    pub columns: Columns,
}

/// All but the plan and the layout, which are shared.
#[derive(Default)]
pub(super) struct Contents {
    /// For each archetype, one for each covered type.
    pub columns: Vec<Vec<Held>>,
    pub given: Vec<Given>,
    pub connections: Connections,
}

pub(super) struct Checkpoint {
    pub tick: u64,
    pub plan: Arc<Plan>,
    pub layout: Arc<EntityLayout>,
    pub contents: Contents,
}

/// The archetypes whose entities are rolled back, if they have any.
pub(super) fn occupied<'a>(
    plan: &'a Plan,
    layout: &'a EntityLayout,
) -> impl Iterator<Item = (usize, &'a Group, &'a [Entity])> + Clone {
    let groups = plan.groups.iter().enumerate().filter(|(_, group)| group.in_scope);
    let groups = groups.map(|(index, group)| (index, group, layout.archetype(index)));
    groups.filter(|(.., entities)| !entities.is_empty())
}

pub(super) fn whole(archetype: usize, entities: &[Entity]) -> [Span; 1] {
    [Span { archetype: archetype as u32, start: 0, len: entities.len() as u32 }]
}

impl Contents {
    pub(super) fn read(
        &mut self,
        world: &World,
        plan: &Plan,
        layout: &EntityLayout,
        options: &SnapshotOptions<'_>,
    ) -> Result<()> {
        self.columns.resize_with(plan.groups.len(), Vec::new);
        for (index, group, entities) in occupied(plan, layout) {
            let (spans, columns) = (whole(index, entities), &mut self.columns[index]);
            let empty = || Held { copied: Box::new(()), encoded: None };
            columns.resize_with(group.covered.len(), empty);
            for (Covered { way, .. }, held) in group.covered.iter().zip(columns) {
                match *way {
                    Way::Copied(copy) => copy(&mut held.copied, Transfer::Take(world, &spans)),
                    Way::Encoded(entry) => {
                        let entry = &plan.registry.entries()[entry];
                        let columns = encode(world, entry, &spans, options.context)?;
                        try_loading(entry, &columns)?;
                        held.encoded = Some(columns);
                    }
                }
            }
        }
        self.connections = Connections::read(world, plan, layout);
        self.given.clear();
        if options.resources.is_empty() && !plan.has_systems {
            return Ok(());
        }
        // What a snapshot of an empty world holds comes from the options alone.
        for mut draft in capture::capture(&World::new(), options)?.0.columns {
            if let (ColumnSource::Registered(entry, _), Some((PendingBlock::Encoded(columns), _))) =
                (draft.info, draft.parts.pop())
            {
                try_loading(&plan.registry.entries()[entry], &columns)?;
                self.given.push(Given { entry, columns });
            }
        }
        Ok(())
    }
}

/// Encodes the components in `spans`, or their saved forms.
pub(super) fn encode(
    world: &World,
    entry: &Registration,
    spans: &[Span],
    context: Option<&dyn Any>,
) -> Result<Columns> {
    let Access::Converted(form) = entry.access else { return blocks::encode(world, entry, spans) };
    let columns = (form.accepts)(context).and_then(|()| {
        let saved = (form.save)(world, spans, context.unwrap_or(&()));
        relink::encode(&entry.value, &*saved, Span::total(spans))
    });
    columns.map_err(|error| error.in_component(entry.key))
}

/// A value that would not load is refused now, rather than when the game must go back.
fn try_loading(entry: &Registration, columns: &Columns) -> Result<()> {
    let tried = entry.value.trial(&HANDLES, columns, &mut Report::default());
    tried.map_err(|error| error.in_component(entry.key))
}
