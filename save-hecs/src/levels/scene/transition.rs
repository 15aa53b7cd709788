//! The calls that change which scenes are live.

use hecs::{Entity, World};
use save_core::baseline::Template;
use save_core::snapshot::StoredSections;
use save_core::sort;

use super::away::Away;
use super::leave::Leaving;
use super::{bound, enter};
use crate::levels::components::InScene;
use crate::levels::methods::LevelOptions;
use crate::levels::prefab::templates::builder_of;
use crate::levels::prefab::{namesakes, scratch};
use crate::levels::state::LevelState;
use crate::registry::Registry;
use crate::relink;
use crate::report::Restored;
use crate::structure::sibling_places;
use crate::world::game::Game;
use crate::world::ledger::Ledger;
use crate::{Error, ErrorKind, Result, Threads};

/// Enters the scene `name` and leaves the `others`, all or nothing.
pub(in crate::levels) fn enter(
    world: &mut World,
    name: &str,
    others: &[String],
    options: &mut LevelOptions<'_>,
) -> Result<Restored> {
    let registry = options.active_registry()?;
    let template = Template::Scene(name.into());
    builder_of(&registry, &template)?;
    if LevelState::read(world, |levels| levels.scenes.is_live(name)) == Some(true) {
        return Err(Error::new(ErrorKind::AlreadyExists, format_args!("the {template} is live")));
    }
    let leaving = record_all(world, &registry, others, options)?;
    let settings = options.restore.settings.clone();
    let context = options.context.as_deref_mut();
    let mut restored = enter::enter(world, &registry, name, leaving, settings, context)?;
    for resource in &mut options.resources {
        if let Err(error) = relink::resolve_in(world, *resource) {
            restored.warnings.push(relink::still_waiting(&error));
        }
    }
    restored.warnings.extend(bound::enforce(world, &registry, options));
    Ok(restored)
}

/// Leaves the scenes `names`, all or nothing.
pub(in crate::levels) fn leave(
    world: &mut World,
    names: &[String],
    options: &mut LevelOptions<'_>,
) -> Result<Restored> {
    let registry = options.active_registry()?;
    let leaving = record_all(world, &registry, names, options)?;
    let behind = Leaving::children_behind(&leaving, world, &registry);
    let threads = options.thread_limit();
    for scene in leaving {
        let context = options.context.as_deref_mut();
        let mut game = Game { world, registry: registry.clone(), context, threads };
        scene.despawn(&mut game);
        scene.park(world);
        scene.remember(world, &registry);
    }
    behind.wait(world);
    namesakes::return_names(world);
    LevelState::tidy(world, &registry);
    let warnings = Vec::from_iter(bound::enforce(world, &registry, options));
    Ok(Restored { warnings, ..Restored::default() })
}

fn record_all(
    world: &mut World,
    registry: &Registry,
    names: &[String],
    options: &LevelOptions<'_>,
) -> Result<Vec<Leaving>> {
    Ledger::check_scenes(world)?;
    world.flush();
    let mut leaving = Vec::with_capacity(names.len());
    for name in names {
        leaving.push(Leaving::record(
            world,
            registry,
            options.context.as_deref(),
            options.thread_limit(),
            name,
        )?);
    }
    Ok(leaving)
}

/// Despawns the entities of all scenes, and forgets all that is remembered of those.
pub(in crate::levels) fn forget_all(world: &mut World) {
    let registry = Ledger::read(world, |ledger| ledger.registry.clone());
    let registry = registry.map_or_else(Registry::global, Ok).unwrap_or_else(|error| {
        log::warn!("the entities of scenes are despawned without detaching them: {error}");
        Registry::new()
    });
    let mut members = Vec::from_iter(world.query_mut::<Entity>().with::<&InScene>());
    sort::by::<Entity>(&mut members, Ord::cmp);
    let mut game = Game { world, registry: registry.clone(), context: None, threads: Threads::All };
    scratch::despawn(&mut game, &members);
    namesakes::return_names(world);
    Away::edit(world, &registry, |away, world| {
        away.clear();
        away.parked.refill(world, usize::MAX);
    });
    LevelState::edit(world, &registry, |levels, ledger| {
        levels.forget_marks();
        ledger.stored = StoredSections::default();
        sibling_places::forget(ledger);
        ledger.has_lost_scenes = false;
    });
    LevelState::tidy(world, &registry);
}
