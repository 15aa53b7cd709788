//! A scratch world for what builders make, so that a failed load leaves the game's world untouched.

use std::collections::HashMap;

use hecs::{Entity, EntityBuilder, World};
use save_core::baseline::{Baseline, Link, Template};
use save_core::codec::Name;
use save_core::snapshot::Reference;
use save_core::sort;

use super::builder::{self, BuildBuffers, BuildOutput, Draft, Wanted};
use crate::capture::options::SnapshotOptions;
use crate::context::Context;
use crate::ecs::filter::ComponentFilter;
use crate::ecs::handles::{bits, handle};
use crate::extension::capture::Purpose;
use crate::levels::components::{InScene, Part, Prefab, Text};
use crate::markers::{Persistent, Transient};
use crate::registry::Registry;
use crate::structure::relation::RelationFns;
use crate::world::game::Game;
use crate::world::scope::Scope;
use crate::{Result, Threads, capture};

/// What becomes of an entity that a builder made.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Placement {
    /// It goes into the world as it is.
    New,
    /// The world has its saved components, and gets the others.
    Saved,
    /// The world has all of it already.
    Live,
    /// It was destroyed, or is elsewhere.
    Unwanted,
}

pub(super) struct BuiltPart {
    pub key: Name,
    /// The handle that the builder knows it by.
    pub entity: Entity,
    /// Its handle in the scratch world.
    holder: Entity,
    pub placement: Placement,
}

/// The instances of one template.
pub(super) struct ScratchWorld {
    pub template: Template,
    /// The parts of each. A prefab's root comes first.
    pub instances: Vec<Vec<BuiltPart>>,
    /// The handles that the first was given for entities outside.
    named: Vec<(Entity, Name)>,
    held: World,
    buffers: BuildBuffers,
}

/// A handle that no world gives out. It also stands for a part that is not wanted.
fn holder(index: u32) -> Entity {
    handle(index, u32::MAX)
}

impl ScratchWorld {
    pub(super) fn new(template: Template) -> Self {
        Self {
            template,
            instances: Vec::new(),
            named: Vec::new(),
            held: World::new(),
            buffers: BuildBuffers::default(),
        }
    }

    /// Builds an instance. `place` gives the handle and placement of each key that is wanted.
    pub(super) fn build(
        &mut self,
        registry: &Registry,
        context: Option<&mut dyn Context>,
        place: &mut dyn FnMut(&str) -> Option<(Entity, Placement)>,
        named: &mut dyn FnMut(&str) -> Entity,
    ) -> Result<()> {
        let (first, mut placements) = (self.held.len(), Vec::new());
        let handles = &mut |wanted: Wanted<'_>| match wanted {
            Wanted::Named(name) => named(name),
            Wanted::Part(key) => {
                let unwanted = (holder(first + placements.len() as u32), Placement::Unwanted);
                let (entity, placement) = place(key).unwrap_or(unwanted);
                placements.push(placement);
                entity
            }
        };
        let (made, result) =
            builder::run(&self.template, registry, context, handles, &mut self.buffers);
        self.hold(made, placements.into_iter());
        result
    }

    /// Adds an instance that has been built.
    pub(super) fn hold(&mut self, made: BuildOutput, placements: impl Iterator<Item = Placement>) {
        if self.instances.is_empty() {
            self.named = made.named;
        }
        let built_parts = made.drafts.into_iter().zip(placements).map(|(mut draft, placement)| {
            let holder = holder(self.held.len());
            self.held.spawn_at(holder, draft.components.build());
            self.buffers.spare.push(draft.components);
            BuiltPart { key: draft.key, entity: draft.entity, holder, placement }
        });
        self.instances.push(built_parts.collect());
    }

    /// The reverse of [`ScratchWorld::hold`].
    pub(super) fn into_output(mut self) -> BuildOutput {
        let draft = |BuiltPart { key, entity, holder, .. }| {
            let mut components = EntityBuilder::new();
            if let Ok(all) = self.held.take(holder) {
                components.add_bundle(all);
            }
            Draft { key, entity, components, is_spawned: true }
        };
        BuildOutput {
            drafts: self.instances.into_iter().flatten().map(draft).collect(),
            named: self.named,
        }
    }

    /// The saved components of the first instance, while that is the only one.
    pub(super) fn baseline(
        &self,
        registry: &Registry,
        context: Option<&dyn Context>,
        threads: Threads,
    ) -> Result<Baseline> {
        let built_parts = &self.instances[0];
        let scope = Scope::entities(built_parts.iter().map(|built_part| built_part.holder));
        let mut options = SnapshotOptions::new().registry(registry).scope(scope).threads(threads);
        options.context = context;
        let captured =
            capture::section(&self.held, &options, Purpose::Compare).and_then(|mut section| {
                Ok((section.take_rows(|_| true)?, section.handles()?, section))
            });
        let (mut rows, handles, section) =
            captured.map_err(|error| error.prefixed(&self.template))?;

        let row_of: HashMap<u64, u32> = handles.iter().copied().zip(0..).collect();
        let saved = built_parts
            .iter()
            .filter(|built_part| !self.held.satisfies::<&Transient>(built_part.holder));
        let parts = saved.map(|built_part| {
            let row = row_of.get(&bits(built_part.holder)).and_then(|row| rows.remove(row));
            (built_part.key.clone(), row.unwrap_or_default())
        });
        let named = self.named.iter().map(|(entity, name)| (*entity, Link::Named(name.clone())));
        let own = built_parts
            .iter()
            .map(|built_part| (built_part.entity, Link::Part(built_part.key.clone())));
        let links: HashMap<u64, Link> =
            named.chain(own).map(|(to, link)| (bits(to), link)).collect();
        Ok(Baseline::new(section.data_version, parts, |stored| {
            let handle = match Reference::from_bits(stored) {
                Some(Reference::Row(row)) => handles[row as usize],
                Some(Reference::Outside(index)) => section.outside[index as usize].handle,
                _ => return Link::Dangling,
            };
            links.get(&handle).cloned().unwrap_or(Link::Nothing)
        }))
    }

    fn built_parts(&self) -> impl Iterator<Item = &BuiltPart> {
        self.instances.iter().flatten()
    }

    /// Moves new entities into the world, adds unsaved components to restored ones, and drops the
    /// rest. Returns the new entities.
    pub(super) fn deliver(mut self, game: &mut Game<'_>) -> Vec<Entity> {
        let Game { world, registry, context, .. } = game;
        let spare = self.built_parts().filter(|built_part| {
            matches!(built_part.placement, Placement::Live | Placement::Unwanted)
        });
        let spare: Vec<Entity> = spare.map(|built_part| built_part.holder).collect();
        dispose(&self.held, registry, &spare, context.as_deref_mut());

        let (mut new, mut filter) = (Vec::new(), ComponentFilter::default());
        for built_parts in &self.instances {
            let root = matches!(self.template, Template::Prefab(_)).then(|| built_parts[0].entity);
            for &BuiltPart { ref key, entity, holder, placement } in built_parts {
                match placement {
                    Placement::New => {
                        if let Ok(components) = self.held.take(holder) {
                            world.insert(entity, components).ok();
                        }
                        mark_as_part(world, entity, &self.template, key.clone(), root);
                        new.push(entity);
                    }
                    Placement::Saved => {
                        // A patch may have made the part `Transient`, and the next save would
                        // then drop the values that this one has just brought.
                        self.held.remove_one::<Transient>(holder).ok();
                        release(&self.held, registry, holder, context.as_deref_mut());
                        let is_unsaved = |id| registry.by_type(id).is_none();
                        let all = self.held.entity(holder);
                        if all.is_ok_and(|all| all.component_types().any(is_unsaved)) {
                            let unsaved = filter.take(&mut self.held, holder, is_unsaved);
                            world.insert(entity, unsaved.build()).ok();
                        }
                    }
                    Placement::Live | Placement::Unwanted => {}
                }
            }
        }
        new
    }

    /// Disposes of every part, and gives back the handles of those that were to be new.
    pub(super) fn abandon(mut self, game: &mut Game<'_>) {
        let Game { world, registry, context, .. } = game;
        let mut built_parts: Vec<BuiltPart> = self.instances.into_iter().flatten().collect();
        for built_part in
            built_parts.iter().filter(|built_part| built_part.placement == Placement::New)
        {
            // In an exact restore the handle was not reserved, and can be a live entity's.
            if world.entity(built_part.entity).map_or(true, |entity| entity.is_empty()) {
                world.despawn(built_part.entity).ok();
            }
        }
        if context.is_none() {
            return;
        }
        // The hook must see them under the handles that the builder knew, unless those are live.
        built_parts.retain(|built_part| {
            built_part.placement != Placement::Unwanted && !world.contains(built_part.entity)
        });
        sort::by_number(&mut built_parts, |built_part| built_part.entity.id().into());
        let mut known = World::new();
        for built_part in built_parts {
            if let Ok(components) = self.held.take(built_part.holder) {
                known.spawn_at(built_part.entity, components);
            }
        }
        for held in [known, self.held] {
            let all: Vec<Entity> = held.iter().map(|entity| entity.entity()).collect();
            dispose(&held, registry, &all, context.as_deref_mut());
        }
    }
}

/// Marks `entity` as the part `key` of an instance. A child is where its root is.
pub(super) fn mark_as_part(
    world: &mut World,
    entity: Entity,
    template: &Template,
    key: Name,
    root: Option<Entity>,
) {
    fn inherit<T: hecs::Component + Clone>(world: &mut World, child: Entity, root: Entity) {
        if let Ok(component) = world.get::<&T>(root).map(|component| (*component).clone()) {
            world.insert_one(child, component).ok();
        }
    }
    if root == Some(entity) {
        world.insert_one(entity, Prefab(Text::new(template.name().clone()))).ok();
        return;
    }
    world.insert_one(entity, Part::new(template, key, root)).ok();
    if let Some(root) = root {
        inherit::<InScene>(world, entity, root);
        inherit::<Persistent>(world, entity, root);
        inherit::<Transient>(world, entity, root);
    }
}

/// Lets the game free what the saved forms of an entity of `world` hold.
fn release(world: &World, registry: &Registry, entity: Entity, context: Option<&mut dyn Context>) {
    let (Ok(components), Some(context)) = (world.entity(entity), context) else { return };
    for entry in components.component_types().filter_map(|id| registry.by_type(id)) {
        if let Some(conversions) = entry.conversions() {
            (conversions.release)(world, entity, context);
        }
    }
}

/// Lets the game free all that `entities` of `world` hold.
fn dispose(
    world: &World,
    registry: &Registry,
    entities: &[Entity],
    context: Option<&mut dyn Context>,
) {
    if let Some(context) = context
        && !entities.is_empty()
    {
        context.removing(world, entities);
        for entity in entities {
            release(world, registry, *entity, Some(context));
        }
    }
}

/// Despawns `entities` as a restore would.
pub(crate) fn despawn(game: &mut Game<'_>, entities: &[Entity]) {
    if entities.is_empty() {
        return;
    }
    dispose(game.world, &game.registry, entities, game.context.as_deref_mut());
    for (.., relation) in game.registry.entries_with::<RelationFns>() {
        relation.detach_all(game.world, entities, &[]);
    }
    for entity in entities {
        game.world.despawn(*entity).ok();
    }
}
