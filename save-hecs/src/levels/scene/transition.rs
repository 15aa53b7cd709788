//! Entering and leaving a scene.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use hecs::{Entity, World};
use save_core::baseline::{Baseline, Row, Rows, Template, own_column};
use save_core::codec::Value;
use save_core::file::{Meta, WriteOptions};
use save_core::snapshot::{Body, Role, ScopeKind, Section, StoredSection, Target};

use super::record;
use crate::capture::options::SnapshotOptions;
use crate::ecs::handles::{bits, placeholder};
use crate::ecs::index;
use crate::extension::capture::Purpose;
use crate::levels::components::InScene;
use crate::levels::marks::Entering;
use crate::levels::methods::LevelOptions;
use crate::levels::prefab::scratch;
use crate::levels::prefab::templates::builder_of;
use crate::levels::state::{LevelState, Scene};
use crate::markers::{LASTING_KEY, Lasting, StableId};
use crate::registry::Registry;
use crate::relink::{self, Linkable, Replacements};
use crate::report::Restored;
use crate::world::game::Game;
use crate::world::ledger::Ledger;
use crate::world::scope::Scope;
use crate::{Error, ErrorKind, Result, Snapshot, Threads, capture, restore};

pub(in crate::levels) fn enter(
    world: &mut World,
    name: &str,
    options: &mut LevelOptions<'_>,
) -> Result<Restored> {
    let (registry, template) = (options.active_registry()?, Template::Scene(name.into()));
    builder_of(&registry, &template)?;
    if LevelState::read(world, |levels| levels.scenes.get(name).is_live()) == Some(true) {
        return Err(Error::new(ErrorKind::AlreadyExists, format_args!("the {template} is live")));
    }
    let mut settings = options.restore.settings.clone();
    settings.merge = true;
    settings.features.insert(Entering(name.into()));
    let record = match Ledger::read(world, |ledger| ledger.stored.get(name).cloned()).flatten() {
        Some(stored) => stored.open(settings.threads),
        None => untouched(&template, &registry),
    };
    let record =
        record.map_err(|error| error.prefixed(format_args!("the record of the {template}")))?;
    let meta = Meta { data_version: record.data_version, ..Meta::default() };
    let snapshot = Snapshot::from_body(
        meta,
        Body { world: Section { scope: ScopeKind::Custom, ..record }, ..Body::default() },
    );
    let restored = restore::restore(world, &snapshot, settings, options.context.as_deref_mut())?;
    for resource in &mut options.resources {
        // If this fails its references go on waiting, and `resolve_references_in` says why.
        relink::resolve_in(world, *resource).ok();
    }
    Ok(restored)
}

/// The record of a scene in which nothing has changed.
fn untouched(scene: &Template, registry: &Registry) -> Result<Section> {
    let data_version = registry.data_version();
    let baseline = Baseline::new(data_version, [], |_| save_core::baseline::Link::Nothing);
    let columns = vec![baseline.column(scene)?];
    Ok(Section { scope: ScopeKind::Custom, data_version, columns, ..Section::default() })
}

pub(in crate::levels) fn leave(
    world: &mut World,
    name: &str,
    options: &mut LevelOptions<'_>,
) -> Result<()> {
    let (registry, template) = (options.active_registry()?, Template::Scene(name.into()));
    let levels = LevelState::read(world, LevelState::clone).unwrap_or_default();
    let mut names = EdgeNames { scene: name, state: levels.scenes.get(name), given: Vec::new() };
    if !names.state.is_live() {
        return Err(Error::new(ErrorKind::NotFound, format_args!("the {template} is not live")));
    }
    let members = world.query_mut::<(Entity, &InScene)>().into_iter();
    let members: Vec<Entity> =
        members.filter(|(_, of)| of.name() == name).map(|(e, _)| e).collect();
    let scope = Scope::entities(members.iter().copied());
    let mut snapshot = SnapshotOptions::new().registry(&registry).scope(scope.clone());
    snapshot.context = options.context.as_deref();
    let mut section = capture::section(world, &snapshot, Purpose::Entities)?;

    names.name_targets(world, &registry, &mut section);
    let context = options.context.as_deref_mut();
    let mut game = Game { world, registry: registry.clone(), context, threads: Threads::All };
    let referred = referred(&game, &scope, &members, &options.resources)?;
    let (waiting, added) = names.name_members(game.world, &section, &members, &referred)?;
    let record = record::record(&template, section, added, &levels.baselines)?;
    let record = StoredSection::new(&record, &WriteOptions::default())?;

    // A resource is linked later than the world, by when only a placeholder can be traced.
    let to_placeholder =
        |(entity, name): &(Entity, StableId)| (bits(*entity), bits(placeholder(name.as_str())));
    let links: Replacements = waiting.iter().map(to_placeholder).collect();
    let mut placeholders = Vec::new();
    for resource in &mut options.resources {
        // If this fails it keeps the old handles, which wait too.
        if resource.relink(&links).unwrap_or(false) {
            placeholders =
                waiting.iter().map(|(_, of)| (placeholder(of.as_str()), of.clone())).collect();
        }
    }
    scratch::despawn(&mut game, &members);
    names
        .given
        .into_iter()
        .for_each(|(entity, name)| drop(world.insert_one(entity, Lasting(name))));
    LevelState::edit(world, &registry, |levels, ledger| {
        ledger.registry = registry.clone();
        ledger.wait(waiting.into_iter().chain(placeholders));
        Arc::make_mut(&mut ledger.stored).insert(name.into(), record);
        levels.leave(name, names.state);
    });
    LevelState::tidy(world, &registry);
    Ok(())
}

/// The members that something which stays refers to.
fn referred(
    game: &Game<'_>,
    scope: &Scope,
    members: &[Entity],
    resources: &[&mut dyn Linkable],
) -> Result<HashSet<u64>> {
    let world = &*game.world;
    let members: HashSet<u64> = members.iter().copied().map(bits).collect();
    let staying = index::without(index::everything(world), &scope.select(world, &game.registry));
    let mut referred = relink::referred(game, &staying, &members);
    let mut note = |bits| referred.extend(members.get(&bits));
    for resource in resources {
        resource.columns()?.visit_refs(|_, bits| note(bits))?;
    }
    Ledger::read(world, |ledger| {
        ledger.resources.iter().for_each(|resource| resource.value.value.visit_refs(&mut note))
    });
    Ok(referred)
}

/// EdgeNames the entities at both ends of the references that cross a scene's edge.
struct EdgeNames<'a> {
    scene: &'a str,
    state: Scene,
    /// The entities that stay, and have yet to be given their new name.
    given: Vec<(Entity, StableId)>,
}

impl EdgeNames<'_> {
    fn name_targets(&mut self, world: &World, registry: &Registry, section: &mut Section) {
        for outside in
            section.outside.iter_mut().filter(|outside| outside.target == Target::Unsaved)
        {
            let is_saved =
                |entity: &Entity| Scope::entities([*entity]).contains(world, registry, *entity);
            if let Some(entity) = Entity::from_bits(outside.handle).filter(is_saved) {
                let name = self.state.lasting_name(self.scene);
                outside.target = Target::Named(name.as_str().into());
                self.given.push((entity, name));
            }
        }
    }

    /// The name of each member that is referred to, and the new names as components.
    fn name_members(
        &mut self,
        world: &World,
        section: &Section,
        members: &[Entity],
        referred: &HashSet<u64>,
    ) -> Result<(Vec<(Entity, StableId)>, Rows)> {
        let rows: HashMap<u64, u32> = section.handles()?.into_iter().zip(0..).collect();
        let info = Arc::new(own_column(Role::Component, LASTING_KEY.into(), section.data_version));
        let mut added = Rows::new();
        let name = |&entity: &Entity| {
            let stable = world.get::<&StableId>(entity).map(|name| (*name).clone());
            let name = stable.or_else(|_| world.get::<&Lasting>(entity).map(|name| name.0.clone()));
            let name = name.ok().or_else(|| {
                let (row, name) = (*rows.get(&bits(entity))?, self.state.lasting_name(self.scene));
                added.insert(row, Row(vec![(info.clone(), Value::Str(name.as_str().into()))]));
                Some(name)
            });
            Some((entity, name?))
        };
        let referred = members.iter().filter(|entity| referred.contains(&bits(**entity)));
        Ok((referred.filter_map(name).collect(), added))
    }
}
