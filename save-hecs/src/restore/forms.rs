//! The components with a saved form, which a commit releases and makes on the game's thread.

use std::any::Any;

use hecs::{Entity, World};

use super::decode::Built;
use super::removals::Removals;
use super::stage::Staged;
use crate::Result;
use crate::registry::access::{Access, Converted};
use crate::registry::registration::Registration;

fn with_form(entry: &Registration) -> Option<(&Registration, Converted)> {
    if let Access::Converted(converted) = entry.access { Some((entry, converted)) } else { None }
}

impl Staged {
    /// Each component with a saved form that the commit removes or replaces.
    fn released<'a>(
        &'a self,
        world: &'a World,
        built: &'a Built,
        going: &'a Removals,
    ) -> impl Iterator<Item = (Entity, &'a Registration, Converted)> {
        let converted = self.registry.entries().iter().filter_map(with_form);
        converted.flat_map(move |(entry, converted)| {
            let kept = self.losing(entry.key, built);
            let id = entry.component_id();
            let has_it = move |entity: &&Entity| {
                world
                    .entity(**entity)
                    .is_ok_and(|entity| entity.component_types().any(|own| own == id))
            };
            going
                .removed
                .iter()
                .chain(kept)
                .filter(has_it)
                .map(move |entity| (*entity, entry, converted))
        })
    }

    fn form_of(&self, column: usize) -> Option<(&Registration, Converted)> {
        with_form(self.entry(&self.section.columns[column])?)
    }

    /// Fails unless `context` is what all conversions need.
    pub(super) fn check_context(
        &self,
        world: &World,
        built: &Built,
        going: &Removals,
        context: Option<&dyn Any>,
    ) -> Result<()> {
        let coming = built.forms.iter().filter_map(|(column, _)| self.form_of(*column));
        let mut forms = coming.chain(
            self.released(world, built, going).map(|(_, entry, converted)| (entry, converted)),
        );
        forms.try_for_each(|(entry, converted)| {
            (converted.accepts)(context).map_err(|error| error.in_component(entry.key))
        })
    }

    /// Releases the components with a saved form that go, and makes those that come.
    pub(super) fn convert(
        &self,
        world: &World,
        built: &mut Built,
        going: &Removals,
        context: &mut dyn Any,
    ) {
        self.released(world, built, going)
            .for_each(|(entity, _, converted)| (converted.release)(world, entity, context));
        for (position, blocks) in std::mem::take(&mut built.forms) {
            let Some((_, converted)) = self.form_of(position) else { continue };
            let batches = built.layout.routes[position].iter().flat_map(|&(len, batch)| {
                std::iter::repeat_n(&built.layout.batches[batch], len as usize)
            });
            let owners =
                self.section.columns[position].owners.iter().map(|row| built.handles[row as usize]);
            let mut targets = owners.zip(batches).map(|(owner, batch)| {
                (!batch.kept || self.overwrites()).then_some((owner, &batch.builder))
            });
            blocks.into_iter().for_each(|values| (converted.load)(values, &mut targets, context));
        }
    }
}
