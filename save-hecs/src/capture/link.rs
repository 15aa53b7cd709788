//! Turns the handles in encoded values into references that make sense without the world.

use foldhash::{HashMap, HashSet};
use hecs::{Entity, World};
use save_core::codec::Columns;
use save_core::snapshot::{Outside, Reference, ScopeKind, Section, Target};

use super::captured::Captured;
use super::duplicate_among;
use crate::Result;
use crate::ecs::handles::{self, bits, is_placeholder, placeholder};
use crate::ecs::index::Span;
use crate::markers::StableId;

/// In place of a row, for a live entity that is not saved.
const UNSAVED: u32 = u32::MAX;
/// An entity without components, which is saved if something refers to it.
const BLANK: u32 = u32::MAX - 1;

/// With more ids than this for each entity, as when stored scenes keep many, the entities are
/// hashed. A table would take longer to clear.
const MOST_IDS_EACH: usize = 8;

/// The generation of the live entity with some id, or 0, and its row.
type IdEntry = (u32, u32);

/// Gives each handle its reference: a row of the section, or an entry in its table of outside
/// entities, which says whether the target had a name, was not saved, or was dead.
pub(super) struct Linker<'a> {
    captured: &'a Captured,
    /// By entity id. It or `by_handle` is filled for the first reference.
    by_id: Vec<IdEntry>,
    by_handle: HashMap<u64, u32>,
    /// Says which entities are alive, where the index has only the saved ones.
    world: Option<&'a World>,
    rows: u32,
    blanks: Vec<u64>,
    outside: Vec<Outside>,
    numbered: HashMap<u64, Reference>,
    names: Option<NameTables<'a>>,
}

struct NameTables<'a> {
    of_entity: HashMap<Entity, &'a StableId>,
    /// By placeholder, so that one which outlived its wait finds its entity too.
    entity: HashMap<Entity, (Entity, &'a StableId)>,
}

impl<'a> Linker<'a> {
    pub(super) fn new(captured: &'a Captured, world: Option<&'a World>) -> Self {
        let rows = Span::total(&captured.selection) as u32;
        Self {
            captured,
            by_id: Vec::new(),
            world,
            by_handle: HashMap::default(),
            rows,
            blanks: Vec::new(),
            outside: Vec::new(),
            numbered: HashMap::default(),
            names: None,
        }
    }

    pub(super) fn link(&mut self, columns: &mut Columns) -> Result<()> {
        if self.by_id.is_empty() && self.by_handle.is_empty() {
            self.fill_ids();
        }
        columns.map_refs(|bits| match self.row_of(bits) {
            Some(row) if row < BLANK => Reference::Row(row).to_bits(),
            _ => self.number(bits).to_bits(),
        })
    }

    fn fill_ids(&mut self) {
        let Captured { entity_index, selection, scope, .. } = self.captured;
        let last_id = entity_index.all().iter().map(|entity| entity.id()).fold(0, u32::max);
        if self.world.is_some() || last_id as usize / MOST_IDS_EACH > entity_index.all().len() {
            self.by_handle.reserve(entity_index.all().len());
        } else {
            self.by_id = vec![IdEntry::default(); last_id as usize + 1];
        }
        // Later calls overwrite earlier ones.
        if entity_index.all().len() > self.rows as usize {
            self.set_rows(entity_index.all(), std::iter::repeat(UNSAVED));
        }
        if *scope == ScopeKind::All {
            self.set_rows(entity_index.blank(), std::iter::repeat(BLANK));
        }
        let mut first_row = 0;
        for span in selection {
            self.set_rows(entity_index.span(*span), first_row..);
            first_row += span.len;
        }
    }

    fn set_rows(&mut self, entities: &[Entity], rows: impl Iterator<Item = u32>) {
        if self.by_id.is_empty() {
            return self.by_handle.extend(entities.iter().copied().map(bits).zip(rows));
        }
        for (entity, row) in entities.iter().zip(rows) {
            let (id, generation) = handles::split(bits(*entity));
            self.by_id[id as usize] = (generation, row);
        }
    }

    /// The row of the entity with these bits, if it is alive.
    #[inline]
    fn row_of(&self, bits: u64) -> Option<u32> {
        if self.by_id.is_empty() {
            return self.row_by_handle(bits);
        }
        let (id, generation) = handles::split(bits);
        let &(live_generation, row) = self.by_id.get(id as usize)?;
        (live_generation == generation).then_some(row)
    }

    fn row_by_handle(&self, bits: u64) -> Option<u32> {
        match self.by_handle.get(&bits) {
            Some(row) => Some(*row),
            None => self.world?.contains(Entity::from_bits(bits)?).then_some(UNSAVED),
        }
    }

    /// The reference for a handle that has no row yet.
    fn number(&mut self, handle: u64) -> Reference {
        let Some(entity) = Entity::from_bits(handle).filter(|&entity| entity != Entity::DANGLING)
        else {
            return Reference::Dangling;
        };
        if self.row_of(handle) == Some(BLANK) {
            let row = self.rows + self.blanks.len() as u32;
            self.set_rows(&[entity], row..);
            self.blanks.push(handle);
            return Reference::Row(row);
        }
        if let Some(reference) = self.numbered.get(&handle) {
            return *reference;
        }
        let reference = self.describe(entity).unwrap_or_else(|target| {
            self.outside.push(Outside { handle, target });
            Reference::Outside(self.outside.len() as u32 - 1)
        });
        self.numbered.insert(handle, reference);
        reference
    }

    /// What `entity` stands for: a saved entity after all, or something outside.
    fn describe(&mut self, entity: Entity) -> Result<Reference, Target> {
        let Captured { names, waiting, .. } = self.captured;
        let (alive, waits) = (self.row_of(bits(entity)).is_some(), waiting.get(&entity));
        if !alive && waits.is_none() && !is_placeholder(entity) {
            return Err(Target::Dead);
        }
        let names = self.names.get_or_insert_with(|| NameTables {
            of_entity: names.iter().map(|(entity, name)| (*entity, name)).collect(),
            entity: names
                .iter()
                .map(|(entity, name)| (placeholder(name.as_str()), (*entity, name)))
                .collect(),
        });
        let named = |name: &StableId| Target::Named(name.as_str().to_owned());
        if alive {
            return Err(names.of_entity.get(&entity).map_or(Target::Unsaved, |name| named(name)));
        }
        let found =
            names.entity.get(&waits.map_or(entity, |name| placeholder(name.as_str()))).copied();
        match found.and_then(|(entity, _)| self.row_of(bits(entity))) {
            // The name has appeared on a saved entity, and the game has not linked it yet.
            Some(row) if row < BLANK && !self.captured.finishing.keeps_waiting => {
                Ok(Reference::Row(row))
            }
            _ => Err(waits.or(found.map(|(_, name)| name)).map_or(Target::Dead, named)),
        }
    }

    pub(super) fn finish(self, section: &mut Section) -> Result<()> {
        // A name that two entities have could link to the wrong one.
        let wanted: HashSet<&str> =
            self.outside.iter().filter_map(|outside| outside.target.name()).collect();
        let (names, mut seen) = (&self.captured.names, HashSet::default());
        if let Some((_, twice)) =
            names.iter().find(|(_, name)| wanted.contains(name.as_str()) && !seen.insert(name))
        {
            return Err(duplicate_among(names, twice));
        }
        section.push_rows(&self.blanks);
        section.outside = self.outside;
        Ok(())
    }
}
