//! Puts a checkpoint back. Everything that can fail comes before the first change.

use std::any::Any;

use hecs::{Entity, World};

use super::changes::Changes;
use super::plan::{Plan, Way};
use super::state::{self, Checkpoint, EntityLayout, Held, occupied, whole};
use crate::Result;
use crate::ecs::allocator::RebuiltWorld;
use crate::ecs::batch;
use crate::ecs::filter::ComponentFilter;
use crate::registry::access::{Access, Converted};
use crate::registry::copy::Transfer;
use crate::report::Restored;
use crate::restore::options::Context;
use crate::structure::system::Restoring;
use crate::world::refill::Refill;

type Game<'a, 'b> = Option<&'a mut (dyn Context + 'b)>;

fn as_any<'a>(game: &'a Game) -> Option<&'a dyn Any> {
    game.as_deref().map(|game| game as &dyn Any)
}

/// The last step that can fail, which undoes itself if it does.
fn restore_systems(plan: &Plan, restored: &mut Restored, game: &mut Game) -> Result<Restoring> {
    if !plan.has_systems {
        return Ok(Restoring::default());
    }
    Restoring::begin(&plan.registry, restored, game.as_deref_mut().map(|game| game as &mut dyn Any))
}

impl Checkpoint {
    /// Writes the values over those of a world in which every entity is where it was, but for
    /// the `moved` ones, which must be such as [`Checkpoint::can_reseat`].
    pub(super) fn overwrite(
        &mut self,
        world: &mut World,
        moved: Option<(&EntityLayout, Changes)>,
        restored: &mut Restored,
        mut game: Game,
    ) -> Result<Restoring> {
        let (plan, layout) = (&self.plan.clone(), &self.layout.clone());
        let mut refills = Vec::new();
        for (index, group, entities) in occupied(plan, layout) {
            for (covered, held) in group.covered.iter().zip(&self.contents.columns[index]) {
                let (Way::Encoded(entry), Some(columns)) = (covered.way, &held.encoded) else {
                    continue;
                };
                // Comparing is much cheaper than decoding, and most such columns seldom change.
                let entry = &plan.registry.entries()[entry];
                let live = state::encode(world, entry, &whole(index, entities), as_any(&game));
                if live.ok().as_ref() != Some(columns) {
                    let mut refill = Refill::new(entities.into(), [covered.info]);
                    refill.decode(entry, columns, &Some, game.as_deref())?;
                    refills.push(refill);
                }
            }
        }

        let systems = restore_systems(plan, restored, &mut game)?;
        if let Some(game) = &mut game {
            game.removing(world, moved.as_ref().map_or(&[], |(_, changes)| &changes.removed));
            refills.iter().for_each(|refill| refill.release(world, *game));
        }
        if let Some((now, changes)) = moved {
            self.reseat(world, now, &changes);
            restored.spawned = changes.revived;
        }
        let contents = &mut self.contents;
        for (index, group, entities) in occupied(plan, layout) {
            let archetype = whole(index, entities)[0].archetype(world);
            for (covered, held) in group.covered.iter().zip(&mut contents.columns[index]) {
                if let Way::Copied(copy) = covered.way {
                    copy(&mut held.copied, Transfer::Overwrite(archetype));
                }
            }
        }
        refills.into_iter().for_each(|refill| refill.insert(world, game.as_deref_mut()));
        let loosened = contents.connections.loosen(world);
        contents.connections.tie(world, plan, layout, loosened);
        Ok(systems)
    }

    /// Replaces `world`, which `live` and `now` describe.
    pub(super) fn rebuild(
        &mut self,
        world: &mut World,
        (live, now): (&Plan, &EntityLayout),
        changes: Changes,
        restored: &mut Restored,
        mut game: Game,
    ) -> Result<Restoring> {
        let carrying = changes.carrying(live, now);
        let released = forms_to_release(live, now, &changes, &game)?;
        let Self { plan, layout, contents, .. } = self;
        let mut refills = Vec::new();
        for (index, group, entities) in occupied(plan, layout) {
            let mut refill = Refill::new(entities.into(), group.infos());
            for (covered, held) in group.covered.iter().zip(&mut contents.columns[index]) {
                match (covered.way, held) {
                    (Way::Copied(copy), held) => {
                        copy(&mut held.copied, Transfer::Fill(&refill.batch, 0..entities.len()))
                    }
                    (Way::Encoded(entry), Held { encoded: Some(columns), .. }) => refill.decode(
                        &plan.registry.entries()[entry],
                        columns,
                        &Some,
                        game.as_deref(),
                    )?,
                    (Way::Encoded(_), _) => unreachable!("it was taken by the same plan"),
                }
            }
            refills.push((index, refill));
        }

        let systems = restore_systems(plan, restored, &mut game)?;
        if let Some(game) = &mut game {
            game.removing(world, &changes.removed);
            released.into_iter().for_each(|(form, entity)| (form.release)(world, entity, *game));
        }
        let loosened = contents.connections.loosen(world);
        let (mut new, mut filter) =
            (RebuiltWorld::new(&layout.allocator), ComponentFilter::default());
        let mut refills = refills.into_iter().peekable();
        for (index, group) in plan.groups.iter().enumerate() {
            let Some((_, refill)) = refills.next_if(|(own, _)| *own == index) else {
                group.is_complete().then(|| new.add_archetype(group.infos()));
                continue;
            };
            let (entities, batch) = refill.build(game.as_deref_mut());
            let carries = |entity| carrying.contains_key(entity);
            if carrying.is_empty() || !entities.iter().any(carries) {
                new.add_batch(&entities, batch);
                continue;
            }
            batch::for_each_row(batch, &entities, |entity, components, _| {
                let Some(&from) = carrying.get(&entity) else {
                    return new.add(entity, components);
                };
                let covered = &live.groups[from].covered;
                let is_carried = |id| {
                    group.types.contains(&id)
                        || covered.iter().all(|covered| covered.info.id() != id)
                };
                new.add(
                    entity,
                    filter.take(world, entity, is_carried).add_bundle(components).build(),
                );
            });
        }
        changes.unsaved.iter().for_each(|entity| new.adopt(world, *entity));
        *world = new.finish(&layout.allocator);
        contents.connections.tie(world, plan, layout, loosened);
        restored.spawned = changes.revived;
        Ok(systems)
    }
}

/// Each live component with a saved form that is replaced, or goes with its entity.
fn forms_to_release(
    live: &Plan,
    now: &EntityLayout,
    changes: &Changes,
    game: &Game,
) -> Result<Vec<(Converted, Entity)>> {
    let mut released = Vec::new();
    for (index, group) in live.groups.iter().enumerate() {
        for covered in &group.covered {
            let Way::Encoded(entry) = covered.way else { continue };
            let entry = &live.registry.entries()[entry];
            let Access::Converted(form) = entry.access else { continue };
            let goes = |entity: &&Entity| group.in_scope || changes.evicted.contains(*entity);
            let mut owners = now.archetype(index).iter().filter(goes).peekable();
            if owners.peek().is_some() {
                (form.accepts)(as_any(game)).map_err(|error| error.in_component(entry.key))?;
            }
            released.extend(owners.map(|entity| (form, *entity)));
        }
    }
    Ok(released)
}
