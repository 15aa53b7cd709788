//! Prefab instances in a running game.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hecs::{DynamicBundle, Entity, World};
use save_core::baseline::Template;

use super::builder::{self, Wanted};
use super::scratch::{self, Placement, ScratchWorld};
use super::templates::builder_of;
use crate::Result;
use crate::ecs::handles::placeholder;
use crate::levels::components::{Part, Prefab};
use crate::levels::dormant::Dormant;
use crate::levels::state::LevelState;
use crate::markers::StableId;
use crate::registry::Registry;
use crate::world::game::Game;
use crate::world::ledger::Ledger;

/// The handles of the names that builders ask for.
#[derive(Default)]
pub(super) struct Named {
    handles: HashMap<StableId, Entity>,
    waiting: Vec<(Entity, StableId)>,
}

impl Named {
    pub(super) fn get(&mut self, name: &str, find: impl FnOnce(&str) -> Option<Entity>) -> Entity {
        *self.handles.entry(StableId::new(name)).or_insert_with_key(|id| {
            find(name).unwrap_or_else(|| {
                self.waiting.push((placeholder(name), id.clone()));
                placeholder(name)
            })
        })
    }

    /// Makes the references to names that were not found wait.
    pub(super) fn wait(self, world: &mut World, registry: &Registry) {
        if !self.waiting.is_empty() {
            Ledger::edit(world, registry, |ledger| ledger.wait(self.waiting));
        }
    }
}

pub(crate) fn spawn(
    game: &mut Game<'_>,
    name: &str,
    components: impl DynamicBundle,
) -> Result<Entity> {
    let template = Template::Prefab(name.into());
    let entities = build(game, &template)?;
    let world = &mut *game.world;
    let root = entities[0].0;
    world.insert(root, components).ok();
    for (entity, key) in entities {
        scratch::mark_as_part(world, entity, &template, key, Some(root));
    }
    Ok(root)
}

/// Spawns an instance, root first.
fn build(game: &mut Game<'_>, template: &Template) -> Result<Vec<(Entity, Arc<str>)>> {
    let Game { world, registry, context, threads } = game;
    let mut named = Named::default();
    let handles = &mut |wanted: Wanted<'_>| match wanted {
        Wanted::Part(_) => world.reserve_entity(),
        Wanted::Named(name) => named.get(name, |name| StableId::find(world, name)),
    };
    builder_of(registry, template)?;
    let (mut made, result) = builder::run(
        template,
        registry,
        context.as_deref_mut(),
        handles,
        &mut builder::BuildBuffers::default(),
    );
    let is_known = LevelState::read(world, |levels| levels.baselines.contains_key(template));
    if result.is_err() || is_known != Some(true) {
        let mut scratch = ScratchWorld::new(template.clone());
        scratch.hold(made, std::iter::repeat(Placement::New));
        let baseline =
            match result.and_then(|()| scratch.baseline(registry, context.as_deref(), *threads)) {
                Ok(baseline) => baseline,
                Err(error) => {
                    scratch.abandon(game);
                    return Err(error);
                }
            };
        made = scratch.into_output();
        LevelState::edit(world, registry, |levels, ledger| {
            ledger.registry = registry.clone();
            Arc::make_mut(&mut levels.baselines).insert(template.clone(), baseline.into());
        });
    }
    named.wait(world, registry);
    let place = |mut draft: builder::Draft| {
        world.insert(draft.entity, draft.components.build()).ok();
        (draft.entity, draft.key)
    };
    Ok(made.drafts.into_iter().map(place).collect())
}

/// The parts of the prefab instance whose root is `entity`, with their keys within it.
pub(crate) fn parts(world: &World, entity: Entity) -> Vec<(Entity, String)> {
    let Ok(components) = world.entity(entity) else { return Vec::new() };
    let Some(prefab) = components.get::<&Prefab>() else { return Vec::new() };
    let outer = components.get::<&Part>();
    let (of, root, start) = match &outer {
        Some(outer) => (&outer.of, outer.root, format!("{}/", outer.key())),
        None => (&prefab.0, Some(entity), String::new()),
    };
    let mut all = world.query::<(Entity, &Part)>();
    let own = all.iter().filter(|(_, part)| part.root == root && part.of == *of);
    own.filter_map(|(entity, part)| Some((entity, part.key().strip_prefix(&start)?.into())))
        .collect()
}

/// Gives `entities`, which have come back with only their saved components, the others that
/// their prefab or scene has for them. It spawns nothing.
pub(crate) fn rebuild_unsaved(game: &mut Game<'_>, entities: &[Entity]) -> Result<()> {
    let world = &*game.world;
    let registry = &game.registry;
    let origin = |entity: Entity| {
        let components = world.entity(entity).ok().filter(|of| !of.has::<Dormant>())?;
        Some(match components.get::<&Part>() {
            Some(part) => ((part.template(), part.root), part.key().to_owned()),
            None => {
                let prefab = Template::Prefab(components.get::<&Prefab>()?.name().into());
                ((prefab, Some(entity)), String::new())
            }
        })
    };
    let mut instances: BTreeMap<_, HashMap<String, (Entity, Placement)>> = BTreeMap::new();
    for (entity, (instance, key)) in entities.iter().filter_map(|&e| Some((e, origin(e)?))) {
        instances.entry(instance).or_default().insert(key, (entity, Placement::Saved));
    }
    instances.retain(|(template, _), _| builder_of(registry, template).is_ok());
    if instances.is_empty() {
        return Ok(());
    }
    let mut built = world.query::<(Entity, hecs::Or<&Part, &Prefab>)>();
    for (entity, (instance, key)) in built.iter().filter_map(|(e, _)| Some((e, origin(e)?))) {
        instances
            .get_mut(&instance)
            .map(|parts| parts.entry(key).or_insert((entity, Placement::Live)));
    }
    drop(built);

    let mut named = Named::default();
    for ((template, _), parts) in instances {
        let mut scratch = ScratchWorld::new(template);
        let named = &mut |name: &str| named.get(name, |name| StableId::find(game.world, name));
        let place = &mut |key: &str| parts.get(key).copied();
        if let Err(error) = scratch.build(&game.registry, game.context.as_deref_mut(), place, named)
        {
            scratch.abandon(game);
            return Err(error);
        }
        scratch.deliver(game);
    }
    Ok(())
}
