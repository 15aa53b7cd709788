//! The handles that stand for a section's entities while steps and checks run.
//!
//! They have generations that no world reaches, and different ones for each section. So a
//! handle that a step made from a saved number, or took from another section, is not mistaken
//! for the entity that happens to have its id.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};

use hecs::Entity;
use save_core::snapshot::{Outside, Reference, Section, Target};

use crate::ecs::handles::{self, bits, handle};
use crate::{Error, ErrorKind, Result};

const GENERATIONS: u32 = 0xf500_0000;
const MASK: u32 = 0xff00_0000;

pub(super) struct StandIns {
    /// The generation for rows. The next one is for outside entities.
    generation: u32,
    /// What each handle of the saved world is in the section. Filled when first needed.
    saved: Option<HashMap<u64, Reference>>,
}

impl StandIns {
    pub(super) fn new() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self { generation: GENERATIONS | NEXT.fetch_add(2, Ordering::Relaxed) & !MASK, saved: None }
    }

    pub(super) fn entity(&self, row: u32) -> Entity {
        handle(row, self.generation)
    }

    pub(super) fn row(&self, entity: Entity) -> Option<u32> {
        (self.entity(entity.id()) == entity).then(|| entity.id())
    }

    /// The bits of the handle for a stored reference; `None` if it points nowhere.
    pub(super) fn show(&self, stored: u64, section: &Section) -> Option<u64> {
        if !section.is_valid(stored) {
            return None;
        }
        Some(match Reference::from_bits(stored)? {
            Reference::Row(row) => bits(self.entity(row)),
            Reference::Outside(index) => bits(handle(index, self.generation + 1)),
            Reference::Dangling => bits(Entity::DANGLING),
        })
    }

    /// Calls `rewrite` with the function that turns a handle's bits into a stored reference.
    pub(super) fn store(
        &mut self,
        section: &mut Section,
        rewrite: impl FnOnce(&mut dyn FnMut(u64) -> u64) -> Result<()>,
    ) -> Result<()> {
        let mut outcome = Ok(());
        rewrite(&mut |shown| {
            let reference = self.reference(shown, section).map_err(|error| outcome = Err(error));
            reference.unwrap_or(Reference::Dangling).to_bits()
        })?;
        outcome
    }

    fn reference(&mut self, shown: u64, section: &mut Section) -> Result<Reference> {
        let (id, generation) = handles::split(shown);
        if shown == bits(Entity::DANGLING) {
            return Ok(Reference::Dangling);
        } else if generation == self.generation {
            return Ok(Reference::Row(id));
        } else if generation == self.generation + 1 {
            return Ok(Reference::Outside(id));
        } else if generation & MASK == GENERATIONS {
            let message = "it refers to an entity of another section; give that entity a name, \
                           and refer to it with `SaveData::reference_to`";
            return Err(Error::new(ErrorKind::Migration, message));
        }
        // The game kept a handle as a plain number, and the step has made it a handle again.
        let saved = match &mut self.saved {
            Some(saved) => saved,
            None => {
                let rows = section.handles()?.into_iter().zip((0..).map(Reference::Row));
                let outside = section.outside.iter().map(|outside| outside.handle);
                self.saved.insert(outside.zip((0..).map(Reference::Outside)).chain(rows).collect())
            }
        };
        Ok(*saved.entry(shown).or_insert_with(|| {
            section.outside.push(Outside { handle: shown, target: Target::Dead });
            Reference::Outside(section.outside.len() as u32 - 1)
        }))
    }
}
