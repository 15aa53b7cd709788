//! The handles and the order that an exact restore must arrive at.

use std::collections::{BTreeMap, HashMap, HashSet};

use hecs::{Entity, World};
use save_core::snapshot::Section;
use save_core::sort;

use super::inexact::RECORD_KEY;
use super::record::{EmptyArchetype, Record};
use crate::ecs::allocator::{Allocator, RebuiltWorld};
use crate::ecs::handles::{handle, is_placeholder};
use crate::ecs::index::EntityIndex;
use crate::ecs::{free_list, trace};
use crate::levels::marks::FixedParts;
use crate::markers::StableId;
use crate::registry::Registry;
use crate::world::edit::take_if_present;
use crate::world::ledger::Ledger;
use crate::{Error, ErrorKind, Result};

/// A [`Record`] that has been checked against the rows of its save.
#[derive(Default)]
pub(super) struct SavedHandles {
    pub rows: Vec<Entity>,
    /// The entities without components, in order, and whether each is a row too.
    blank: Vec<(Entity, bool)>,
    ledger: Option<Entity>,
    /// The `Transient` parts that builders make again.
    pub parts: FixedParts,
    /// The same handles, each with its place in the saved order.
    part_order: HashMap<Entity, usize>,
    /// The ids that stored scenes keep.
    parked: HashSet<u32>,
    waiting: BTreeMap<Entity, StableId>,
    archetypes: Vec<EmptyArchetype>,
    pub allocator: Allocator,
    claims: Claims,
}

/// For each id below the saved world's next one, whether the save has a use for it.
#[derive(Default)]
struct Claims(Vec<bool>);

impl Claims {
    /// The handle with these bits, whose id nothing else may have.
    fn claim(&mut self, bits: u64) -> Result<Entity> {
        let entity = valid(bits)?;
        match self.0.get_mut(entity.id() as usize) {
            Some(is_claimed @ false) => *is_claimed = true,
            _ => return Err(contradiction()),
        }
        Ok(entity)
    }
}

fn valid(bits: u64) -> Result<Entity> {
    Entity::from_bits(bits).ok_or_else(contradiction)
}

fn contradiction() -> Error {
    let message = "two entities have one id, or a handle is invalid";
    Error::new(ErrorKind::Corrupt, message).in_component(RECORD_KEY)
}

impl SavedHandles {
    /// Checks `record` against the rows of `section`, which has been migrated.
    pub(super) fn new(record: Record, section: &Section, parked: &[u64]) -> Result<Self> {
        let rows = section.handles()?;
        record.check_size(rows.len() + parked.len())?;
        let mut claims = Claims(vec![false; record.next_id as usize]);
        let mut saved = Self { archetypes: record.archetypes, ..Self::default() };
        saved.allocator.next_id = record.next_id;
        saved.parts.are_exact = true;
        for &bits in parked {
            saved.parked.insert(claims.claim(bits)?.id());
        }
        for bits in record.free {
            saved.allocator.free.push(claims.claim(bits)?);
        }

        let listed: HashSet<u64> = record.blank.iter().copied().collect();
        let mut blank_rows: HashSet<u64> =
            rows.iter().copied().filter(|it| listed.contains(it)).collect();
        for bits in record.blank {
            // One that is a row too is claimed with the rows.
            let is_row = blank_rows.remove(&bits);
            saved.blank.push((if is_row { valid(bits)? } else { claims.claim(bits)? }, is_row));
        }
        for bits in rows {
            // A row that a migration or an edit has added is spawned as the game would have.
            saved.rows.push(if bits == 0 { saved.allocator.take() } else { claims.claim(bits)? });
        }
        if let Some(bits) = record.ledger {
            saved.ledger = Some(claims.claim(bits)?);
        }
        for (position, part) in record.built.into_iter().enumerate() {
            let entity = claims.claim(part.handle)?;
            saved.parts.handles.insert(
                (part.of.into(), part.root.and_then(Entity::from_bits), part.key.into()),
                entity,
            );
            saved.part_order.insert(entity, position);
        }
        for (bits, name) in record.waiting {
            saved.waiting.insert(valid(bits)?, StableId::new(name));
        }
        Ok(Self { claims, ..saved })
    }

    /// Whether references to `handle` were waiting when they were saved.
    pub(super) fn was_waiting(&self, handle: Entity) -> bool {
        is_placeholder(handle) || self.waiting.contains_key(&handle)
    }

    /// Whether `handle` is that of a `Transient` part which a builder makes again.
    pub(super) fn is_rebuilt(&self, handle: Entity) -> bool {
        self.part_order.contains_key(&handle)
    }

    pub(super) fn is_parked(&self, id: u32) -> bool {
        self.parked.contains(&id)
    }

    /// Whether the id of an unsaved `entity` is needed, now or for a future spawn.
    pub(super) fn needs(&self, entity: Entity) -> bool {
        self.claims.0.get(entity.id() as usize) != Some(&false)
    }

    /// Every entity that the restore brings.
    pub(super) fn entities(&self) -> impl Iterator<Item = Entity> + Clone {
        let blank = self.blank.iter().map(|(entity, _)| entity);
        self.rows
            .iter()
            .chain(blank)
            .chain(&self.ledger)
            .chain(self.parts.handles.values())
            .copied()
    }

    /// Once the replaced entities are gone, moves each of `kept` to the handle of its row and the
    /// ledger out of the way, and spawns the handles of `parts` for the builders to fill. No id below the
    /// saved world's next one may be fresh in `world`.
    pub(super) fn make_room(&self, world: &mut World, kept: &[(u32, Entity)], parts: &[Entity]) {
        free_list::withhold_all(world);
        let mut moves: Vec<_> =
            kept.iter().map(|&(row, live)| (live, self.rows[row as usize])).collect();
        // The next spawn gets an id that the save has no use for.
        let ledger = Ledger::entity(world).map(|entity| (entity, world.spawn(())));
        moves.extend(ledger);

        // They can be in each other's places, so all step aside first.
        let mut aside = World::new();
        let mut returns = Vec::new();
        for (from, to) in moves {
            if from != to
                && let Ok(components) = world.take(from)
            {
                returns.push((aside.spawn(components), to));
            }
        }
        if let Some((_, stand_in)) = ledger {
            free_list::despawn_all(world, &[stand_in]);
        }
        for (holder, to) in returns {
            free_list::spawn_as(world, to, aside.take(holder).expect("it has just stepped aside"));
        }
        for part in parts {
            free_list::spawn_as(world, *part, ());
        }
    }

    /// Replaces the restored `world` with one that has the saved order and gives out the saved
    /// handles, and makes its references wait again. Returns the blank entities that this adds.
    pub(super) fn arrange(
        &self,
        world: &mut World,
        registry: &Registry,
        waiting: BTreeMap<Entity, StableId>,
    ) -> Vec<Entity> {
        Ledger::edit(world, registry, |ledger| {
            ledger.wait(self.waiting.clone().into_iter().chain(waiting))
        });
        let ledger = take_ledger(world).filter(|ledger| !ledger.is_empty());
        // The parts that a patch has added have ids which the saved world never used.
        let live = EntityIndex::take(world);
        let mut allocator = self.allocator.clone();
        let past_live = live.all().iter().map(|entity| entity.id() + 1).max();
        allocator.next_id = allocator.next_id.max(past_live.unwrap_or(0));
        // So have those that it has promised for a stored scene.
        #[cfg(feature = "levels")]
        if let Some(away) =
            ledger.as_ref().and_then(|it| it.features.get::<crate::levels::scene::away::Away>())
        {
            allocator.next_id = allocator.next_id.max(away.past_strays());
        }
        // Beside the trace of a lost ledger, an empty one shows that the game has begun afresh.
        let has_trace = live.all().iter().chain(&allocator.free).any(|it| trace::is_marked(*it));
        let ledger = ledger.or_else(|| has_trace.then(|| Ledger::new(registry.clone())));
        let ledger =
            ledger.map(|ledger| (self.handle_for_ledger(&mut allocator, live.all()), ledger));

        let mut new = RebuiltWorld::new(&allocator);
        let mut added = Vec::new();
        for &(entity, is_row) in &self.blank {
            if is_row {
                new.adopt(world, entity);
            } else {
                new.add(entity, ());
                added.push(entity);
            }
        }
        self.adopt_rows(&mut new, world, registry);
        if let Some((entity, ledger)) = ledger {
            new.add(entity, (ledger,));
        }
        let mut unsaved = EntityIndex::take(world).all().to_vec();
        // The game's own first, in the order that they have, and then the parts in the saved one.
        sort::by_number(&mut unsaved, |entity| {
            self.part_order.get(entity).map_or(0, |at| *at as u64 + 1)
        });
        for entity in unsaved {
            new.adopt(world, entity);
        }
        *world = new.finish(&allocator);
        added
    }

    /// The saved world's, or if that had no ledger, a handle that no future spawn would get.
    fn handle_for_ledger(&self, allocator: &mut Allocator, live: &[Entity]) -> Entity {
        if let Some(saved) = self.ledger {
            return saved;
        }
        let in_use = allocator.ids_in_use(self.entities().chain(live.iter().copied()));
        match (0..).zip(in_use).position(|(id, in_use)| !in_use && !self.is_parked(id)) {
            // With a generation that no reference to the id's last owner can have.
            Some(id) => handle(id as u32, 1 << 31),
            None => allocator.take(),
        }
    }

    /// Moves the rows to `new` in their order, with the empty archetypes in their places between.
    fn adopt_rows(&self, new: &mut RebuiltWorld, old: &mut World, registry: &Registry) {
        let mut archetypes = self.archetypes.iter().peekable();
        // One more round, for the archetypes after the last row.
        for (row, entity) in (0..).zip(&self.rows).chain([(u32::MAX, &Entity::DANGLING)]) {
            while let Some(archetype) = archetypes.next_if(|archetype| archetype.row <= row) {
                if let Some(types) = archetype.types(registry) {
                    new.add_archetype(types);
                }
            }
            new.adopt(old, *entity);
        }
    }
}

fn take_ledger(world: &mut World) -> Option<Ledger> {
    let entity = Ledger::entity(world)?;
    let ledger = take_if_present(world, entity);
    free_list::despawn_all(world, &[entity]);
    ledger
}
