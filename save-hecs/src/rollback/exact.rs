//! An exact restore is an ordinary one that is told its handles. Afterwards the entities move,
//! in the saved order, to a world that gives out the saved handles.

use std::collections::{BTreeMap, HashMap, HashSet};

use hecs::{Entity, World};
use save_core::baseline::Template;
use save_core::snapshot::Section;

use super::record::{EmptyArchetype, RECORD_KEY, Record};
use super::replay::LOG_KEY;
use super::{conflicts, require_whole_world};
use crate::ecs::allocator::{Allocator, RebuiltWorld};
use crate::ecs::free_list;
use crate::ecs::handles::{self, handle, is_placeholder};
use crate::ecs::index::EntityIndex;
use crate::markers::StableId;
use crate::registry::Registry;
use crate::restore::options::Settings;
use crate::world::ledger::Ledger;
use crate::{Error, ErrorKind, Result};

/// The record of an exact snapshot, before its section is migrated.
pub(crate) struct Detached(Record);

/// The handles that an exact restore must arrive at.
pub(crate) struct Exact {
    pub rows: Vec<Entity>,
    /// The entities without components, in order, and whether each is a row too.
    blank: Vec<(Entity, bool)>,
    ledger: Option<Entity>,
    /// The handles of `Transient` parts, by their template's name, their root and their key.
    built: BTreeMap<(String, Option<Entity>, String), Entity>,
    waiting: BTreeMap<Entity, StableId>,
    archetypes: Vec<EmptyArchetype>,
    allocator: Allocator,
    /// For each id, whether the record or a row has it.
    claimed: Vec<bool>,
    /// The same handles as in `built`, each with its place in the saved order.
    rebuilt: HashMap<Entity, usize>,
}

impl Detached {
    /// Takes this module's columns out of `section`, and keeps the record if it is asked for.
    pub(crate) fn from(section: &mut Section, settings: &Settings) -> Result<Option<Self>> {
        let record = settings.exact.then(|| {
            let refuse = |why| Error::new(ErrorKind::Scope, why);
            if settings.merge {
                return Err(refuse("a merge cannot be exact"));
            }
            require_whole_world(section.scope)?;
            Record::of(section)?.map(Self).ok_or_else(|| {
                refuse("the snapshot is not exact; take it with `SnapshotOptions::exact`")
            })
        });
        section.columns.retain(|column| ![RECORD_KEY, LOG_KEY].contains(&&*column.info.key));
        record.transpose()
    }

    /// Checks the record against the rows of `section`.
    pub(crate) fn join(self, section: &Section) -> Result<Box<Exact>> {
        let Self(record) = self;
        let saved = section.handles()?;
        record.check_size(saved.len())?;
        let contradiction = || {
            let message = "two entities have one id, or a handle is invalid";
            Error::new(ErrorKind::Corrupt, message).in_component(RECORD_KEY)
        };
        let mut claimed = vec![false; record.next_id as usize];
        let mut claim = |bits: u64| {
            let is_taken = claimed
                .get_mut(handles::split(bits).0 as usize)
                .map(|it| std::mem::replace(it, true));
            Entity::from_bits(bits).filter(|_| is_taken == Some(false)).ok_or_else(contradiction)
        };

        let free = record.free.into_iter().map(&mut claim).collect::<Result<_>>()?;
        let mut allocator = Allocator { free, next_id: record.next_id };
        let listed: HashSet<u64> = record.blank.iter().copied().collect();
        let mut referred: HashSet<u64> =
            saved.iter().copied().filter(|it| listed.contains(it)).collect();
        let blank = record.blank.into_iter().map(|bits| match referred.remove(&bits) {
            true => Entity::from_bits(bits).map(|it| (it, true)).ok_or_else(contradiction),
            false => Ok((claim(bits)?, false)),
        });
        let blank = blank.collect::<Result<_>>()?;
        // A row that a migration or an edit has added is spawned as the game would have.
        let row = |bits| if bits == 0 { Ok(allocator.take()) } else { claim(bits) };
        let rows = saved.into_iter().map(row).collect::<Result<_>>()?;
        let ledger = record.ledger.map(&mut claim).transpose()?;
        let built = record.built.into_iter().map(|part| {
            Ok(((part.of, part.root.and_then(Entity::from_bits), part.key), claim(part.handle)?))
        });
        let built: Vec<(_, Entity)> = built.collect::<Result<_>>()?;
        let waiting = record.waiting.into_iter().map(|(bits, name)| {
            Ok((Entity::from_bits(bits).ok_or_else(contradiction)?, StableId::new(name)))
        });
        Ok(Box::new(Exact {
            rows,
            blank,
            ledger,
            rebuilt: built.iter().map(|(_, entity)| *entity).zip(0..).collect(),
            built: built.into_iter().collect(),
            claimed,
            waiting: waiting.collect::<Result<_>>()?,
            archetypes: record.archetypes,
            allocator,
        }))
    }
}

impl Exact {
    /// The first id that nothing in the save has had.
    pub(crate) fn next_id(&self) -> u32 {
        self.allocator.next_id
    }

    /// Whether references to `handle` were waiting when they were saved.
    pub(crate) fn was_waiting(&self, handle: Entity) -> bool {
        is_placeholder(handle) || self.waiting.contains_key(&handle)
    }

    /// The handle that a `Transient` part of a prefab or scene had.
    pub(crate) fn part(&self, of: &Template, root: Option<Entity>, key: &str) -> Option<Entity> {
        self.built.get(&(of.name().to_string(), root, key.to_owned())).copied()
    }

    /// Whether `handle` is that of such a part.
    pub(crate) fn rebuilds(&self, handle: Entity) -> bool {
        self.rebuilt.contains_key(&handle)
    }

    /// Whether an unsaved `entity` is in the way.
    pub(crate) fn needs(&self, entity: Entity) -> bool {
        self.claimed.get(entity.id() as usize) != Some(&false)
    }

    fn restored(&self) -> impl Iterator<Item = Entity> + Clone {
        let blank = self.blank.iter().map(|(entity, _)| entity);
        self.rows.iter().chain(blank).chain(&self.ledger).chain(self.built.values()).copied()
    }

    /// As [`conflicts::in_the_way`].
    pub(crate) fn in_the_way(
        &self,
        world: &World,
        unsaved: &[Entity],
        evict: bool,
    ) -> Result<Vec<Entity>> {
        conflicts::in_the_way(world, &self.allocator, self.restored(), unsaved, evict)
    }

    /// Once the replaced entities are gone, moves each of `kept` to the handle of its row, and the
    /// ledger out of the way. No id below [`Exact::next_id`] may be free or fresh in `world`.
    pub(crate) fn make_room(&self, world: &mut World, kept: &[(u32, Entity)]) {
        free_list::withhold_all(world);
        let ledger = ledger_of(world).map(|entity| (entity, world.spawn(())));
        let moves = kept.iter().map(|&(row, live)| (live, self.rows[row as usize])).chain(ledger);
        // They can be in each other's places, so all step aside first.
        let mut aside = World::new();
        let moves: Vec<_> = moves
            .filter(|(from, to)| from != to)
            .filter_map(|(from, to)| Some((aside.spawn(world.take(from).ok()?), to)))
            .collect();
        ledger.into_iter().for_each(|(_, stand_in)| _ = world.despawn(stand_in));
        for (holder, to) in moves {
            if let Ok(components) = aside.take(holder) {
                free_list::spawn_as(world, to, components);
            }
        }
        for part in self.built.values() {
            free_list::spawn_as(world, *part, ());
        }
    }

    /// Puts the restored `world` in the saved order, and makes its references wait again.
    /// Returns the entities without components that this adds.
    pub(crate) fn arrange(
        &self,
        world: &mut World,
        registry: &Registry,
        waiting: BTreeMap<Entity, StableId>,
    ) -> Vec<Entity> {
        // Only now, so that the restore links nothing that the saved game had yet to link.
        Ledger::edit(world, registry, |ledger| {
            ledger.wait(self.waiting.clone().into_iter().chain(waiting))
        });
        let ledger = ledger_of(world).and_then(|entity| {
            let ledger = world.remove_one::<Ledger>(entity).ok();
            world.despawn(entity).ok().and(ledger)
        });
        for &part in self.built.values() {
            if world.entity(part).is_ok_and(|unbuilt| unbuilt.is_empty()) {
                world.despawn(part).ok();
            }
        }
        let live = EntityIndex::take(world);
        let mut allocator = self.allocator.clone();
        let past_live = live.all().iter().map(|entity| entity.id() + 1).max();
        allocator.next_id = allocator.next_id.max(past_live.unwrap_or(0));
        let ledger = ledger.map(|ledger| {
            let vacant = || {
                let used = allocator.ids_in_use(self.restored().chain(live.all().iter().copied()));
                // With a generation that no reference to the id's last owner can have.
                used.iter().position(|used| !used).map(|id| handle(id as u32, 1 << 31))
            };
            (self.ledger.or_else(vacant).unwrap_or_else(|| allocator.take()), ledger)
        });

        let (mut new, mut added) = (RebuiltWorld::new(&allocator), Vec::new());
        for &(entity, is_row) in &self.blank {
            if is_row {
                new.adopt(world, entity);
            } else {
                new.add(entity, ());
                added.push(entity);
            }
        }
        let mut archetypes = self.archetypes.iter().peekable();
        for (row, entity) in (0..).zip(&self.rows).chain([(u32::MAX, &Entity::DANGLING)]) {
            while let Some(placed) = archetypes.next_if(|placed| placed.row <= row) {
                placed.types(registry).into_iter().for_each(|types| new.add_archetype(types));
            }
            new.adopt(world, *entity);
        }
        ledger.into_iter().for_each(|(entity, ledger)| new.add(entity, (ledger,)));
        let mut unsaved = EntityIndex::take(world).all().to_vec();
        unsaved.sort_by_key(|entity| self.rebuilt.get(entity));
        unsaved.into_iter().for_each(|entity| new.adopt(world, entity));
        *world = new.finish(&allocator);
        added
    }
}

fn ledger_of(world: &mut World) -> Option<Entity> {
    world.query_mut::<Entity>().with::<&Ledger>().into_iter().next()
}
