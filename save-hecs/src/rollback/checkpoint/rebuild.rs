//! Going back by building a new world, and moving over all that has not changed or is not held.

use foldhash::{HashMap, HashSet};
use hecs::{Entity, EntityBuilder, World};

use super::changes::Changes;
use super::compare::{Compared, Comparison};
use super::plan::{ArchetypePlan, HeldAs, Plan};
use super::single::{Checkpoint, restore_systems};
use super::state::{EntityLayout, occupied};
use crate::Result;
use crate::context::Context;
use crate::ecs::allocator::RebuiltWorld;
use crate::ecs::batch;
use crate::ecs::filter::ComponentFilter;
use crate::registry::access::Conversions;
use crate::registry::copy::Transfer;
use crate::report::Restored;
use crate::structure::system::SystemRestore;
use crate::world::game::Game;
use crate::world::refill::Refill;

/// The components that one of the checkpoint's archetypes gets back.
struct Returned<'a> {
    index: usize,
    /// Those of the types that all its entities get back.
    of_all: Refill<'a>,
    /// Those of the types that only some of them do.
    of_some: Vec<Refill<'static>>,
    /// Whether any of them keeps a live component of a type that the checkpoint holds.
    keeps_live: bool,
}

/// A saved form that has not changed: its position in the registry, and its entity.
type UnchangedForms = HashSet<(usize, Entity)>;

/// Replaces the game's world, which `live` and `now` describe, with a new one.
pub(super) fn rebuild(
    checkpoint: &mut Checkpoint,
    game: &mut Game<'_>,
    (live, now): (&Plan, &EntityLayout),
    changes: Changes,
    restored: &mut Restored,
) -> Result<SystemRestore> {
    let plan = &checkpoint.plan.clone();
    let layout = &checkpoint.layout.clone();
    let mut unchanged_forms = UnchangedForms::default();
    let contents = decode(checkpoint, layout, game, (live, now), &changes, &mut unchanged_forms)?;
    // Each one that is replaced, or goes with its entity.
    let released = forms_to_release(live, now, game.context(), &|group, position, entity| {
        let goes_back = group.in_scope && !unchanged_forms.contains(&(position, entity));
        goes_back || changes.evicted.contains(&entity)
    })?;
    let systems = restore_systems(plan, game, restored)?;

    let Game { world, context, .. } = game;
    if let Some(context) = context {
        context.removing(world, &changes.removed);
        for (conversions, entity) in released {
            (conversions.release)(world, entity, *context);
        }
    }
    let detached = checkpoint.contents.connections.detach_changed(world, &changes.strangers);
    let carrying = changes.carrying(live, now, contents.iter().any(|it| it.keeps_live));
    let mut mover = Mover { old: world, live, carrying, filter: ComponentFilter::default() };
    let mut new = RebuiltWorld::new(&layout.allocator);
    let mut contents = contents.into_iter().peekable();
    for (index, group) in plan.groups.iter().enumerate() {
        match contents.next_if(|contents| contents.index == index) {
            Some(mut contents) => {
                fill_copies(checkpoint, &mut contents);
                mover.add(&mut new, group, contents, context.as_deref_mut());
            }
            // An archetype that was empty still has its place in the order of queries.
            None if group.is_complete() => new.add_archetype(group.infos()),
            None => {}
        }
    }
    for entity in &changes.unsaved {
        new.adopt(world, *entity);
    }
    **world = new.finish(&layout.allocator);
    checkpoint.contents.connections.reconnect(world, plan, layout, detached);
    restored.spawned = changes.revived;
    Ok(systems)
}

/// Decodes the encoded components that have changed, for each archetype that has entities.
fn decode<'a>(
    checkpoint: &Checkpoint,
    layout: &'a EntityLayout,
    game: &Game<'_>,
    live: (&Plan, &EntityLayout),
    changes: &Changes,
    unchanged_forms: &mut UnchangedForms,
) -> Result<Vec<Returned<'a>>> {
    let plan = &*checkpoint.plan;
    let mut comparison = Comparison::new(checkpoint, game, live, &changes.strangers);
    let mut all = Vec::new();
    for (index, group, _) in occupied(plan, layout) {
        let entities = layout.archetype(index);
        let mut types = Vec::new();
        let mut whole_columns = Vec::new();
        let mut of_some = Vec::new();
        for (held_type, held) in group.held_types.iter().zip(&checkpoint.contents.columns[index]) {
            let (HeldAs::Encoded(position), Some(columns)) = (held_type.held_as, &held.encoded)
            else {
                types.push(held_type.info);
                continue;
            };
            let entry = &plan.registry.entries()[position];
            let compared = comparison.column(index, entry, columns)?;
            if entry.conversions().is_some() && !matches!(compared, Compared::AllChanged) {
                unchanged_forms.extend(entities.iter().map(|entity| (position, *entity)));
            }
            match compared {
                Compared::Unchanged => {}
                Compared::PartlyChanged(refill) => {
                    for entity in refill.entities.iter() {
                        unchanged_forms.remove(&(position, *entity));
                    }
                    of_some.push(refill);
                }
                Compared::AllChanged => {
                    types.push(held_type.info);
                    whole_columns.push((entry, columns));
                }
            }
        }
        let keeps_live = types.len() < group.held_types.len();
        let mut of_all = Refill::new(entities.into(), types);
        for (entry, columns) in whole_columns {
            of_all.decode(entry, columns, &Some, game.context())?;
        }
        all.push(Returned { index, of_all, of_some, keeps_live });
    }
    Ok(all)
}

/// Adds the components that the checkpoint holds as copies or clones.
fn fill_copies(checkpoint: &mut Checkpoint, contents: &mut Returned<'_>) {
    let Returned { index, of_all, .. } = contents;
    let held_types = &checkpoint.plan.groups[*index].held_types;
    for (held_type, held) in held_types.iter().zip(&mut checkpoint.contents.columns[*index]) {
        if let HeldAs::Copied(copy) = held_type.held_as {
            copy(&mut held.copied, Transfer::Fill(&of_all.batch, 0..of_all.entities.len()));
        }
    }
}

/// Takes the components that stay out of the old world.
struct Mover<'a> {
    old: &'a mut World,
    live: &'a Plan,
    /// The entities that may have some, with their archetype in the old world.
    carrying: HashMap<Entity, usize>,
    filter: ComponentFilter,
}

impl Mover<'_> {
    /// Adds the entities of `group` to `new`: as one batch, or one by one if any keeps a component.
    fn add(
        &mut self,
        new: &mut RebuiltWorld,
        group: &ArchetypePlan,
        contents: Returned<'_>,
        mut context: Option<&mut dyn Context>,
    ) {
        let mut decoded: HashMap<Entity, EntityBuilder> = HashMap::default();
        for refill in contents.of_some {
            let (entities, components) = refill.build(context.as_deref_mut());
            batch::for_each_row(components, &entities, |entity, component, _| {
                decoded.entry(entity).or_default().add_bundle(component);
            });
        }
        let (entities, components) = contents.of_all.build(context);
        let has_unheld = |entity| {
            self.carrying.get(entity).is_some_and(|from| !self.live.groups[*from].is_complete())
        };
        if !contents.keeps_live && (self.carrying.is_empty() || !entities.iter().any(has_unheld)) {
            return new.add_batch(&entities, components);
        }
        let mut revived = EntityBuilder::new();
        batch::for_each_row(components, &entities, |entity, components, _| {
            let builder = match self.carrying.get(&entity) {
                // It loses the held components that it has gained since, and keeps all others.
                Some(&from) => self.filter.take(self.old, entity, |id| {
                    let held = &self.live.groups[from].held_types;
                    group.types.contains(&id) || held.iter().all(|held| held.info.id() != id)
                }),
                None => &mut revived,
            };
            if let Some(own) = decoded.get_mut(&entity) {
                builder.add_bundle(own.build());
            }
            new.add(entity, builder.add_bundle(components).build());
        });
    }
}

/// Each live component with a saved form that `goes`, which is asked with the component's archetype,
/// its position in the registry and its entity.
fn forms_to_release(
    live: &Plan,
    now: &EntityLayout,
    context: Option<&dyn Context>,
    goes: &dyn Fn(&ArchetypePlan, usize, Entity) -> bool,
) -> Result<Vec<(Conversions, Entity)>> {
    let mut released = Vec::new();
    for (index, group) in live.groups.iter().enumerate() {
        for held_type in &group.held_types {
            let HeldAs::Encoded(position) = held_type.held_as else { continue };
            let entry = &live.registry.entries()[position];
            let Some(conversions) = entry.conversions() else { continue };
            for &entity in now.archetype(index) {
                if goes(group, position, entity) {
                    entry.check_context(context)?;
                    released.push((conversions, entity));
                }
            }
        }
    }
    Ok(released)
}
