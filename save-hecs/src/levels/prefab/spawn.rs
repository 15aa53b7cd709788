//! Prefab instances in a running game.

use std::any::TypeId;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hecs::{DynamicBundle, Entity, World};
use save_core::baseline::Template;
use save_core::codec::Name;

use super::builder::{self, BuildOutput, Wanted};
use super::built::Placement;
use super::scratch::{self, ScratchWorld};
use super::templates::builder_of;
use super::variation::{self, Spawned};
use crate::Result;
use crate::ecs::census;
use crate::ecs::filter::with_types_of;
use crate::ecs::handles::placeholder;
use crate::levels::components::{Part, Prefab, component};
use crate::levels::dormant::Dormant;
use crate::levels::state::LevelState;
use crate::markers::StableId;
use crate::registry::Registry;
use crate::world::game::Game;
use crate::world::ledger::Ledger;
use crate::world::names;

/// Why the parts of a new instance are alive.
const RESERVED: &str = "its handle was reserved, and no builder has a world to despawn it in";

/// The handles of the names that builders ask for.
#[derive(Default)]
pub(super) struct Named {
    handles: HashMap<String, Entity>,
    waiting: Vec<(Entity, StableId)>,
}

impl Named {
    pub(super) fn get(&mut self, name: &str, find: impl FnOnce(&str) -> Option<Entity>) -> Entity {
        *self.handles.entry(name.to_owned()).or_insert_with(|| {
            find(name).unwrap_or_else(|| {
                self.waiting.push((placeholder(name), StableId::new(name)));
                placeholder(name)
            })
        })
    }

    /// Lets `handle`, which is never alive, stand for `name`.
    pub(super) fn add_waiting(&mut self, handle: Entity, name: &str) {
        self.waiting.push((handle, StableId::new(name)));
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
    let parts = build(game, &template)?;
    let root = parts[0].0;
    with_types_of(&components, &mut |types| release_overlaid(game, root, types));
    let world = &mut *game.world;
    world.insert(root, components).expect(RESERVED);
    for (entity, key) in &parts {
        scratch::mark_as_part(world, *entity, &template, key.clone(), Some(root)).expect(RESERVED);
    }
    census::note::<Part>(world, parts[1..].iter().map(|(entity, _)| *entity));
    Ok(root)
}

/// Lets the game free what the components of `root` hold that others of these `types` will replace.
fn release_overlaid(game: &mut Game<'_>, root: Entity, types: &[TypeId]) {
    let Some(context) = game.context.as_deref_mut() else { return };
    for entry in types.iter().filter_map(|id| game.registry.by_type(*id)) {
        if let Some(conversions) = entry.conversions() {
            (conversions.release)(game.world, root, context);
        }
    }
}

/// Spawns an instance as its builder makes it. Returns the parts with their keys, root first.
fn build(game: &mut Game<'_>, template: &Template) -> Result<Vec<(Entity, Name)>> {
    let Game { world, registry, context, .. } = game;
    let build = builder_of(registry, template)?;
    super::lost_baselines::check(world, registry, None)?;
    let mut named = Named::default();
    let handles = &mut |wanted: Wanted<'_>| match wanted {
        Wanted::Part(_) => world.reserve_entity().into(),
        Wanted::Named(name) => named.get(name, |name| names::find(world, name)).into(),
    };
    let mut made = BuildOutput::default();
    let result =
        builder::run((template, build), registry, context.as_deref_mut(), handles, &mut made);
    if let Err(error) = result {
        ScratchWorld::holding(template.clone(), made).abandon(game);
        return Err(error);
    }

    let known = LevelState::read(world, |levels| levels.baselines.get(template).cloned());
    let known = known.flatten().filter(|baseline| baseline.is_built());
    if known.is_none() {
        made = remember_baseline(game, template, made)?;
    }
    named.wait(game.world, &game.registry);
    let mut spawned = Spawned { parts: Vec::with_capacity(made.drafts.len()), named: made.named };
    for (draft, mut components) in made.drafts.into_iter().zip(made.components) {
        game.world.insert(draft.entity, components.build()).expect(RESERVED);
        spawned.parts.push((draft.entity, draft.key));
    }
    if let Some(mut baseline) = known {
        let differences = spawned.differences(game, &baseline);
        if !baseline.varied().covers(&differences) {
            Arc::make_mut(&mut baseline).add_varied(&differences);
            LevelState::edit(game.world, &game.registry, |levels, _| {
                Arc::make_mut(&mut levels.baselines).insert(template.clone(), baseline);
                variation::spread(&mut levels.baselines);
            });
        }
    }
    Ok(spawned.parts)
}

/// Makes the world remember what was `made` as the baseline of `template`, and gives it back.
fn remember_baseline(
    game: &mut Game<'_>,
    template: &Template,
    made: BuildOutput,
) -> Result<BuildOutput> {
    let mut scratch = ScratchWorld::holding(template.clone(), made);
    let mut baseline = match scratch.baseline(&game.registry, game.context(), game.threads) {
        Ok(baseline) => baseline,
        Err(error) => {
            scratch.abandon(game);
            return Err(error);
        }
    };
    let Game { world, registry, .. } = game;
    LevelState::edit(world, registry, |levels, ledger| {
        ledger.registry = registry.clone();
        if let Some(earlier) = levels.baselines.get(template) {
            baseline.learn_from(earlier);
        }
        Arc::make_mut(&mut levels.baselines).insert(template.clone(), baseline.into());
        variation::spread(&mut levels.baselines);
    });
    Ok(scratch.into_output())
}

/// Gives `entities`, which have come back with only their saved components, the others that
/// their prefab or scene has for them. It spawns nothing. A type that `is_cloned` is back already,
/// or was not there.
pub(crate) fn rebuild_unsaved(
    game: &mut Game<'_>,
    entities: &[Entity],
    is_cloned: &dyn Fn(TypeId) -> bool,
) -> Result<()> {
    let world = &*game.world;
    let registry = &game.registry;
    let origin = |entity: Entity| {
        if world.satisfies::<&Dormant>(entity) {
            return None;
        }
        Some(match component::<Part>(world, entity) {
            Some(part) => ((part.template(), part.root()), part.key().to_owned()),
            None => {
                let prefab = Template::Prefab(component::<Prefab>(world, entity)?.name().into());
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
        let named = &mut |name: &str| named.get(name, |name| names::find(game.world, name));
        let place = &mut |key: &Name| parts.get(&**key).copied();
        if let Err(error) = scratch.build(&game.registry, game.context.as_deref_mut(), place, named)
        {
            scratch.abandon(game);
            return Err(error);
        }
        scratch.deliver(game, &mut Vec::new(), is_cloned)?;
    }
    Ok(())
}
