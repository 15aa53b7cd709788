//! A scratch world for what builders make, so that a failed load leaves the game's world untouched.

use std::any::TypeId;
use std::cell::LazyCell;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};
use hecs::{Component, Entity, NoSuchEntity, TakenEntity, World};
use save_core::baseline::{Baseline, Link, Pins, Template};
use save_core::codec::Name;
use save_core::snapshot::Reference;
use save_core::sort;
use twox_hash::XxHash3_64;

use super::builder::{self, BuildOutput, Draft, Given, Wanted};
use super::built::{BuiltInstances, BuiltPart, Placement};
use super::templates::{Build, builder_of};
use crate::capture::options::SnapshotOptions;
use crate::context::Context;
use crate::ecs::filter::ComponentFilter;
use crate::ecs::free_list;
use crate::ecs::handles::{bits, handle};
use crate::extension::capture::Purpose;
use crate::levels::components::{InScene, Part, Prefab, Text, component, take_component};
use crate::markers::{Persistent, Transient};
use crate::registry::Registry;
use crate::registry::registration::Registration;
use crate::structure::relation::RelationFns;
use crate::world::game::Game;
use crate::world::scope::Scope;
use crate::{Error, ErrorKind, Result, Threads, capture, relink};

/// Why the holder of a part is in the scratch world.
const HELD: &str = "each part has a holder of its own, which is taken out only once";

/// The holder of each part of an instance that has all its components from the save.
const NOT_HELD: Entity = Entity::DANGLING;

/// The instances of one template.
pub(super) struct ScratchWorld {
    pub template: Template,
    pub instances: BuiltInstances,
    /// What the latest run made, without its drafts.
    pub made: BuildOutput,
    /// Whether the next run must keep the components that its restored parts get from the save.
    /// Without them, most instances of a prefab have nothing to hold.
    pub needs_saved_components: bool,
    /// Found for the first run.
    build: Option<Build>,
    held: World,
    /// Of the drafts of the run at hand.
    placements: Vec<Placement>,
}

/// A handle that no world gives out.
fn holder(index: u32) -> Entity {
    handle(index, u32::MAX)
}

/// The holder of a part that is not wanted, which the builder knows it by too. References to it
/// can wait, so those for different parts have different generations.
fn unwanted_holder(index: u32, template: &Template, key: &str) -> Entity {
    let seed = XxHash3_64::oneshot(template.name().as_bytes());
    let hash = XxHash3_64::oneshot_with_seed(seed, key.as_bytes()) as u32;
    // Far above any generation that a world reaches, and never that of `holder`.
    handle(index, 0xc000_0000 | hash & !1)
}

impl ScratchWorld {
    pub(super) fn new(template: Template) -> Self {
        Self {
            template,
            instances: BuiltInstances::default(),
            made: BuildOutput::default(),
            needs_saved_components: true,
            build: None,
            held: World::new(),
            placements: Vec::new(),
        }
    }

    /// Builds an instance. `place` gives the handle and placement of each key that is wanted.
    pub(super) fn build(
        &mut self,
        registry: &Registry,
        context: Option<&mut dyn Context>,
        place: &mut dyn FnMut(&Name) -> Option<(Entity, Placement)>,
        named: &mut dyn FnMut(&str) -> Entity,
    ) -> Result<()> {
        let build = match &mut self.build {
            Some(build) => build,
            none => none.insert(builder_of(registry, &self.template)?.clone()),
        };
        let first = self.held.len();
        let handles = &mut |wanted: Wanted<'_>| match wanted {
            Wanted::Named(name) => named(name).into(),
            Wanted::Part(key) => {
                let index = first + self.placements.len() as u32;
                let (entity, placement) = place(key).unwrap_or_else(|| {
                    (unwanted_holder(index, &self.template, key), Placement::Unwanted)
                });
                self.placements.push(placement);
                let has_saved = placement == Placement::Saved && !self.needs_saved_components;
                Given { entity, has_saved }
            }
        };
        let result =
            builder::run((&self.template, build), registry, context, handles, &mut self.made);
        self.hold();
        result
    }

    /// One that holds the new instance of a prefab that was `made`.
    pub(super) fn holding(template: Template, made: BuildOutput) -> Self {
        let placements = vec![Placement::New; made.drafts.len()];
        let mut scratch = Self { made, placements, ..Self::new(template) };
        scratch.hold();
        scratch
    }

    /// Turns the drafts into an instance.
    fn hold(&mut self) {
        let made = &mut self.made;
        let is_spent = |at: usize| made.drafts[at].has_saved && made.is_empty(at);
        let has_nothing_to_add = (0..made.drafts.len()).all(is_spent);
        for (at, Draft { key, entity, .. }) in made.drafts.drain(..).enumerate() {
            let (components, placement) = (&mut made.components[at], self.placements[at]);
            let holder = match placement {
                _ if has_nothing_to_add => NOT_HELD,
                Placement::Unwanted => entity,
                _ => holder(self.held.len()),
            };
            if !has_nothing_to_add {
                self.held.spawn_at(holder, components.build());
            }
            let as_saved = Vec::new();
            self.instances.parts.push(BuiltPart { key, entity, holder, placement, as_saved });
        }
        self.placements.clear();
        self.instances.end_instance();
    }

    /// The reverse of [`ScratchWorld::holding`].
    pub(super) fn into_output(mut self) -> BuildOutput {
        let parts = self.instances.parts.into_iter().zip(&mut self.made.components);
        for (BuiltPart { key, entity, holder, .. }, components) in parts {
            components.add_bundle(self.held.take(holder).expect(HELD));
            self.made.drafts.push(Draft { key, entity, is_spawned: true, has_saved: false });
        }
        self.made
    }

    /// The saved components of the latest instance. Call it only once for each.
    pub(super) fn baseline(
        &mut self,
        registry: &Registry,
        context: Option<&dyn Context>,
        threads: Threads,
    ) -> Result<Baseline> {
        let parts = self.instances.latest();
        if parts.is_empty() {
            return Ok(Baseline::new(registry.data_version(), [], |_| Link::Nothing));
        }
        let scope = Scope::entities(parts.iter().map(|part| part.holder));
        let mut options = SnapshotOptions::new().registry(registry).scope(scope).threads(threads);
        options.context = context;
        let captured = capture::section(&self.held, &options, Purpose::Compare)
            .and_then(|section| Ok((section.handles()?, section)));
        let (handles, section) = captured.map_err(|error| error.prefixed(&self.template))?;

        let row_of: HashMap<u64, u32> = handles.iter().copied().zip(0..).collect();
        let mut saved = Vec::with_capacity(parts.len());
        for part in parts {
            let row = row_of.get(&bits(part.holder)).copied();
            if row.is_some() || self.is_saved(part) {
                saved.push((part.key.clone(), row));
            }
        }
        // Many builders make no reference.
        let links = LazyCell::new(|| {
            let mut links = HashMap::with_capacity(self.made.named.len() + parts.len());
            for (entity, name) in &self.made.named {
                links.insert(bits(*entity), Link::Named(name.clone()));
            }
            for part in parts {
                links.insert(bits(part.entity), Link::Part(part.key.clone()));
            }
            links
        });
        let link = &mut |stored| {
            let handle = match Reference::from_bits(stored) {
                Some(Reference::Row(row)) => handles[row as usize],
                Some(Reference::Outside(index)) => section.outside[index as usize].handle,
                _ => return Link::Dangling,
            };
            (*links).get(&handle).cloned().unwrap_or(Link::Nothing)
        };
        let baseline = Baseline::of_section(&self.template, &section, saved, link);
        let mut baseline = baseline.map_err(|error| error.prefixed(&self.template))?;
        drop(links);
        baseline.set_included(Arc::new(std::mem::take(&mut self.made.included)));
        Ok(baseline)
    }

    fn is_saved(&self, part: &BuiltPart) -> bool {
        !self.held.satisfies::<&Transient>(part.holder)
    }

    /// The saved parts that either the first instance has or the latest, and not both.
    pub(super) fn keys_unlike_first(&self) -> Pins {
        let mut keys = Pins::default();
        let (first, latest) = (&self.instances[0], self.instances.latest());
        let is_alike =
            |(a, b): (&BuiltPart, &BuiltPart)| Arc::ptr_eq(&a.key, &b.key) || a.key == b.key;
        if first.len() == latest.len() && first.iter().zip(latest).all(is_alike) {
            return keys;
        }
        let [first, latest] = [first, latest].map(|parts| {
            let saved = parts.iter().filter(|part| self.is_saved(part));
            saved.map(|part| &part.key).collect::<HashSet<_>>()
        });
        for key in first.symmetric_difference(&latest) {
            keys.add_within(key, &Pins::all());
        }
        keys
    }

    /// The parts that were taken for new, and that the builder has turned out to make only sometimes.
    pub(super) fn new_optional_parts(&self, varied: &Pins) -> Vec<Entity> {
        let mut handles = Vec::new();
        if varied.is_empty() {
            return handles;
        }
        for part in &self.instances.parts {
            if part.placement == Placement::New && varied.within(&part.key).is_all() {
                handles.push(part.entity);
            }
        }
        handles
    }

    /// Disposes of one component of the part in `holder`.
    pub(super) fn leave_out(
        &mut self,
        holder: Entity,
        entry: &Registration,
        context: Option<&mut dyn Context>,
    ) {
        relink::remove_component(&mut self.held, holder, entry, context);
    }

    /// Moves new entities into the world, adds unsaved components to restored ones, and drops the
    /// rest. It lists the `new` ones. A part that fails does not stop the others. Restored ones get
    /// no unsaved component whose type `is_cloned`.
    pub(super) fn deliver(
        mut self,
        game: &mut Game<'_>,
        new: &mut Vec<Entity>,
        is_cloned: &dyn Fn(TypeId) -> bool,
    ) -> Result<()> {
        let Game { world, registry, context, .. } = game;
        if self.held.is_empty() {
            return Ok(());
        }
        let mut spare = Vec::new();
        for part in &self.instances.parts {
            if matches!(part.placement, Placement::Live | Placement::Unwanted) {
                spare.push(part.holder);
            }
        }
        dispose(&self.held, registry, &spare, context.as_deref_mut());

        let mut filter = ComponentFilter::default();
        let mut outcome = Ok(());
        // Nothing here takes an id, and `spawn_at` would search the free list for each entity.
        world.flush();
        let free = Vec::from_iter(world.freelist());
        free_list::withhold_all(world);
        for parts in self.instances.iter() {
            let root = matches!(self.template, Template::Prefab(_)).then(|| parts[0].entity);
            for part in parts {
                let BuiltPart { entity, holder, .. } = *part;
                let delivered = match part.placement {
                    Placement::New => {
                        new.push(entity);
                        let components = self.held.take(holder).expect(HELD);
                        let key = part.key.clone();
                        fill(world, entity, components)
                            .and_then(|()| mark_as_part(world, entity, &self.template, key, root))
                    }
                    Placement::Saved if holder == NOT_HELD => continue,
                    Placement::Saved => {
                        // A patch may have made the part `Transient`, and the next save would
                        // then drop the values that this one has just brought.
                        take_component::<Transient>(&mut self.held, holder);
                        release(&self.held, registry, holder, context.as_deref_mut());
                        let is_missing = |id| registry.by_type(id).is_none() && !is_cloned(id);
                        let is_wanted = |id| is_missing(id) || part.as_saved.contains(&id);
                        if !self.held.entity(holder).expect(HELD).component_types().any(is_wanted) {
                            continue;
                        }
                        world.insert(entity, filter.take(&mut self.held, holder, is_wanted).build())
                    }
                    Placement::Live | Placement::Unwanted => continue,
                };
                if let Err(error) = delivered {
                    let (key, template) = (&part.key, &self.template);
                    let message = format!("the part {key:?} of the {template} is missing: {error}");
                    outcome = outcome.and(Err(Error::new(ErrorKind::NotFound, message)));
                }
            }
        }
        world.set_freelist(&free);
        outcome
    }

    /// Disposes of every part, and gives back the handles of those that were to be new.
    pub(super) fn abandon(mut self, game: &mut Game<'_>) {
        let Game { world, registry, context, .. } = game;
        let mut parts = self.instances.parts;
        for part in parts.iter().filter(|part| part.placement == Placement::New) {
            // In an exact restore the handle was not reserved, and can be a live entity's.
            if world.entity(part.entity).map_or(true, |entity| entity.is_empty()) {
                free_list::despawn_all(world, &[part.entity]);
            }
        }
        if context.is_none() {
            return;
        }
        // The hook must see them under the handles that the builder knew, unless those are live.
        parts.retain(|part| part.placement != Placement::Unwanted && !world.contains(part.entity));
        sort::by_number(&mut parts, |part| part.entity.id().into());
        let mut known = World::new();
        for part in parts {
            known.spawn_at(part.entity, self.held.take(part.holder).expect(HELD));
        }
        for held in [known, self.held] {
            dispose_all(&held, registry, context.as_deref_mut());
        }
    }

    /// Disposes of parts that were built only to be compared, and have no handle in the world.
    pub(super) fn discard(self, registry: &Registry, context: Option<&mut dyn Context>) {
        dispose_all(&self.held, registry, context);
    }
}

/// Adds `components` to a new part.
fn fill(
    world: &mut World,
    entity: Entity,
    components: TakenEntity<'_>,
) -> Result<(), NoSuchEntity> {
    // It mostly has none yet, and `insert` would work out its archetype anew for each part.
    if world.entity(entity)?.is_empty() {
        world.spawn_at(entity, components);
        return Ok(());
    }
    world.insert(entity, components)
}

/// Marks `entity` as the part `key` of an instance. A child is where its root is.
pub(super) fn mark_as_part(
    world: &mut World,
    entity: Entity,
    template: &Template,
    key: Name,
    root: Option<Entity>,
) -> Result<(), NoSuchEntity> {
    if root == Some(entity) {
        return world.insert_one(entity, Prefab(Text::new(template.name().clone())));
    }
    world.insert_one(entity, Part::new(template, key, root))?;
    let Some(root) = root else { return Ok(()) };
    inherit::<InScene>(world, entity, root)?;
    inherit::<Persistent>(world, entity, root)?;
    inherit::<Transient>(world, entity, root)
}

fn inherit<T: Component + Clone>(
    world: &mut World,
    child: Entity,
    root: Entity,
) -> Result<(), NoSuchEntity> {
    let inherited = component::<T>(world, root).map(|component| (*component).clone());
    inherited.map_or(Ok(()), |component| world.insert_one(child, component))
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

fn dispose_all(world: &World, registry: &Registry, context: Option<&mut dyn Context>) {
    let all: Vec<Entity> = world.iter().map(|entity| entity.entity()).collect();
    dispose(world, registry, &all, context);
}

/// Despawns `entities` as a restore would.
pub(crate) fn despawn(game: &mut Game<'_>, entities: &[Entity]) {
    let_go(game, entities);
    free_list::despawn_all(game.world, entities);
}

/// Does what must come before `entities` are despawned.
pub(crate) fn let_go(game: &mut Game<'_>, entities: &[Entity]) {
    if entities.is_empty() {
        return;
    }
    dispose(game.world, &game.registry, entities, game.context.as_deref_mut());
    for (.., relation) in game.registry.entries_with::<RelationFns>() {
        relation.detach_all(game.world, entities, &[]);
    }
}
