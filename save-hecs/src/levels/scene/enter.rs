//! Entering a scene, which is a merge of its record in which entities get their parked handles.
//!
//! The scenes that the same call leaves go in the same commit. So the call is all or nothing, and
//! the entities of the two are never in the world together.

use foldhash::HashMap;
use hecs::{Entity, World};
use save_core::baseline::Template;
use save_core::codec::Name;
use save_core::snapshot::{ScopeKind, Section, Target};
use save_core::sort;

use super::away::Away;
use super::leave::Leaving;
use super::parked::ParkedEntity;
use super::record::{EXITS_KEY, Exit, NAMED_KEY};
use super::returning::Returning;
use super::strays::Promised;
use crate::context::Context;
use crate::ecs::free_list;
use crate::ecs::handles::bits;
use crate::extension::commit::{Commit, Loaded, Matches, OutsideMatch};
use crate::extension::incoming::Incoming;
use crate::extension::settings::{OnDuplicate, RestoreSettings};
use crate::extension::{Extension, Order, RestoreSteps};
use crate::levels::marks::Entering;
use crate::levels::prefab::view::ParkedParts;
use crate::levels::state::LevelState;
use crate::registry::Registry;
use crate::report::{Missing, Restored};
use crate::structure::relation::ChildrenBehind;
use crate::world::ledger::Ledger;
use crate::{Error, Result, Threads, relink, restore, values};

/// Enters the scene `name`, which is not live, and leaves those of `leaving`.
pub(super) fn enter(
    world: &mut World,
    registry: &Registry,
    name: &str,
    leaving: Vec<Leaving>,
    mut settings: RestoreSettings,
    context: Option<&mut dyn Context>,
) -> Result<Restored> {
    let in_record = |error: Error| {
        error.prefixed(format_args!("the record of the {}", Template::Scene(name.into())))
    };
    let stored = Ledger::read(world, |ledger| ledger.stored.open(name, settings.threads));
    let mut record = match stored.transpose()?.flatten() {
        Some(record) => record,
        None => Section { data_version: registry.data_version(), ..Section::default() },
    };
    let named = values::take_own(&mut record, NAMED_KEY).map_err(in_record)?.unwrap_or(0);
    let mut arrival = Arrival { scene: name.into(), named, leaving, ..Arrival::default() };
    let destroyed = arrival.follow_exits(world, &mut record).map_err(in_record)?;
    if let Some(parked) = Away::of(world).as_ref().and_then(|it| it.parked.scene(&arrival.scene)) {
        arrival.parked = parked.entities();
    }

    settings.on_duplicate = Some(OnDuplicate::AddUnnamed);
    settings.features.insert(Entering(name.into()));
    settings.features.insert(destroyed);
    settings.features.insert(arrival);
    settings.extensions.install(&EnterScene);
    let record = Section { scope: ScopeKind::Custom, ..record };
    restore::merge_section(world, record, registry, settings, context)
}

/// What the restore must know of the world. It gets there in the restore's options.
#[derive(Clone, Default)]
struct Arrival {
    scene: Name,
    /// See [`NAMED_KEY`].
    named: u64,
    parked: Vec<ParkedEntity>,
    /// The lasting names that the record uses.
    links: Vec<Name>,
    /// The entity that each of those leads to, by its index among the record's outside entities.
    targets: Vec<(u32, OutsideMatch)>,
    leaving: Vec<Leaving>,
}

impl Arrival {
    /// Finds out what has become of the entities that `record` refers to. Returns the names of
    /// those that are gone, by which a patch tells that the player has left such a reference alone.
    fn follow_exits(&mut self, world: &World, record: &mut Section) -> Result<ParkedParts> {
        let mut destroyed = ParkedParts::default();
        let exits: Vec<Exit> = values::take_own(record, EXITS_KEY)?.unwrap_or_default();
        let exits: HashMap<u64, Name> = exits.into_iter().map(|it| (it.handle, it.link)).collect();
        let away = Away::of(world).unwrap_or_default();
        let mut stray_roots = HashMap::default();
        for stray in away.strays.iter() {
            if let Some(instance) = &stray.instance
                && away.parked.scene_of(stray.entity) == Some(&self.scene)
            {
                stray_roots.insert(instance.part.root, bits(instance.root));
            }
        }
        for (index, outside) in (0..).zip(&mut record.outside) {
            let root = stray_roots.get(&outside.handle).copied().and_then(Entity::from_bits);
            if let Some(handle) = root.filter(|root| !away.exists(world, *root)) {
                // Parts know each other by their root, so all have one handle for a dead one too.
                let missing = exits.contains_key(&outside.handle).then_some(Missing::Lost);
                self.targets.push((index, OutsideMatch { handle, missing }));
            }
            let Some(name) = exits.get(&outside.handle) else { continue };
            self.links.push(name.clone());
            let target = away.links.target(name).unwrap_or(Entity::DANGLING);
            if away.exists(world, target) {
                self.targets.push((index, OutsideMatch::found(target)));
                continue;
            }
            // It has been destroyed, or it was not saved and a load has left its `StableId`.
            let awaited = Ledger::read(world, |ledger| ledger.waiting.get(&target).cloned());
            outside.target = match awaited.flatten() {
                Some(name) => Target::Named(name.to_string()),
                None => {
                    destroyed.0.extend(outside.target.name().map(|name| (index, name.to_owned())));
                    Target::Unsaved
                }
            };
        }
        Ok(destroyed)
    }
}

struct EnterScene;

impl Extension for EnterScene {
    fn order(&self) -> Order {
        Order::Parking
    }

    fn stage(&self, save: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        let Arrival { scene, named, parked, links, targets, leaving } =
            save.settings.features.take();
        save.leaving.extend(leaving.iter().flat_map(|scene| &scene.members));
        let returning = Returning::new(scene.clone(), parked);
        // Migration steps have added and removed their rows by now.
        for block in &mut save.section.handle_blocks {
            // The restore reads them again.
            *block = block.unpacked(Threads::ONE)?;
        }
        let recorded = save.section.handles()?;
        let rows = returning.rows(&recorded);
        let behind = ChildrenBehind::default();
        let steps =
            Steps { scene, named, returning, recorded, rows, links, targets, leaving, behind };
        Ok(Some(Box::new(steps)))
    }
}

struct Steps {
    scene: Name,
    named: u64,
    returning: Returning,
    /// The handle that each row has in the record.
    recorded: Vec<u64>,
    /// The rows that have a parked handle.
    rows: Vec<(u32, Entity)>,
    links: Vec<Name>,
    targets: Vec<(u32, OutsideMatch)>,
    leaving: Vec<Leaving>,
    behind: ChildrenBehind,
}

impl RestoreSteps for Steps {
    fn match_live(&self, _: &Incoming, _: &World, matches: &mut Matches) {
        // Who keeps a name is settled once patches have given and taken theirs.
        matches.unnamed.clear();
        matches.returning.clone_from(&self.rows);
        if self.rows.len() < self.recorded.len() {
            // The rows can be in the order of queries, which must not decide who gets which handle.
            // Those that a step has added had none, and come last.
            matches.order = (0..self.recorded.len() as u32).collect();
            sort::by_number(&mut matches.order, |row| self.recorded[*row as usize].wrapping_sub(1));
        }
        matches.outside.extend(self.targets.iter().cloned());
    }

    fn prepare(&mut self, commit: &mut Commit<'_>) -> Result<()> {
        commit.hold_ids();
        let Commit { game, save, matches, ids, removed, .. } = commit;
        let mut rows = HashMap::default();
        if self.returning.has_prefab_parts() {
            rows.extend(self.recorded.iter().copied().zip(matches.row_handles(save, ids)));
        }
        self.returning.offer_to_builders(save, &rows);
        if !self.leaving.is_empty() {
            removed.extend(self.leaving.iter().flat_map(|scene| &scene.members));
            self.behind = Leaving::children_behind(&self.leaving, game.world, &game.registry);
        }
        Ok(())
    }

    fn before_swap(&mut self, commit: &mut Commit<'_>, _: &mut Loaded) {
        let world = &mut *commit.game.world;
        // Here and not in the swap, after which a builder could be given one of their ids.
        free_list::despawn_all(world, &std::mem::take(&mut commit.removed));
        for scene in &self.leaving {
            scene.park(world);
        }
        for scene in self.leaving.drain(..) {
            scene.remember(world, &commit.game.registry);
        }
        std::mem::take(&mut self.behind).wait(world);
        self.returning.spawn_for_builders(&commit.save, world);
    }

    fn after_swap(&mut self, commit: &mut Commit<'_>, restored: &mut Restored) {
        let promised: Promised = commit.save.settings.features.take();
        let game = &mut commit.game;
        let returning = std::mem::take(&mut self.returning);
        let mut lost = returning.without_row(&self.rows);
        Away::edit(game.world, &game.registry, |away, world| {
            for name in &self.links {
                away.links.drop_record(name);
            }
            away.parked.remove(&self.scene);
            for &handle in &lost {
                away.parked.release(handle);
            }
            lost = returning.finish(world, &mut away.parked, restored);
            away.forget_returned_strays();
            promised.park(world, away);
            away.parked.refill_for_a_scene(world);
        });
        if self.named > 0 {
            LevelState::scene_mut(game.world, &self.scene).add_name_count(self.named);
        }
        relink::report_lost(game, &lost, restored);
    }
}
