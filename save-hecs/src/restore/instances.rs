//! Where a commit meets prefabs and scenes.

use hecs::{Entity, World};
use save_core::snapshot::ScopeKind;

use super::options::Context;
use super::reserve::Reserved;
use super::stage::Staged;
use crate::Result;
use crate::levels::prefab::prepared::{Prepared, RestoreView};
use crate::levels::scene::Lasting;
use crate::levels::state::LevelState;
use crate::markers::StableId;
use crate::report::Restored;
use crate::world::ledger::Ledger;

impl Reserved {
    /// Runs the builders of the save's prefabs and scenes, and returns whether a patch has
    /// changed what must be decoded.
    pub(super) fn prepare(
        &mut self,
        prepared: &mut Prepared,
        world: &mut World,
        context: Option<&mut dyn Context>,
    ) -> Result<bool> {
        let Some(arriving) = &self.staged.arriving else { return Ok(false) };
        // The parts that a patch has added take handles, which must not be ours.
        self.ids.hold(world);
        let (handles, staged) = (self.row_handles(), &self.staged);
        let find = &|name: &str| {
            let saved = staged.names.iter().find(|(_, saved)| saved.as_str() == name);
            saved.map(|(row, _)| handles[*row as usize]).or_else(|| {
                let mut live = world.query::<(Entity, &StableId)>();
                let mut holders = live.iter().filter(|(_, live)| live.as_str() == name);
                holders.find(|(entity, _)| !staged.replaces(world, *entity)).map(|found| found.0)
            })
        };
        let Staged { registry, settings, .. } = staged;
        let exact = staged.exact.as_deref();
        let site = RestoreView {
            registry,
            settings,
            exact,
            handles: &handles,
            kept: &self.matches.kept,
            find,
        };
        let mut section = staged.section.clone();
        let linked = prepared.build(arriving, &mut section, world, &site, context);
        world.flush();
        let Some(linked) = linked? else { return Ok(false) };
        self.matches.linked.extend(linked);
        self.staged.replace_section(section);
        Ok(true)
    }
}

impl Staged {
    /// Whether the save's scenes take the place of the world's.
    pub(super) fn replaces_scenes(&self) -> bool {
        self.scope.is_some() && self.section.scope != ScopeKind::Custom
    }

    /// The entities outside the scope that go with those in it.
    pub(super) fn transients(&self, world: &World) -> Vec<Entity> {
        let is_replaced = |entity| self.replaces(world, entity);
        let has_levels = Ledger::read(world, |ledger| !ledger.levels.is_empty()) == Some(true);
        match has_levels && self.scope.is_some() {
            true => Prepared::transients(world, self.replaces_scenes(), is_replaced),
            false => Vec::new(),
        }
    }

    /// Takes the lasting names of the world's scenes from the entities that outlive them.
    pub(super) fn forget_lasting(&self, world: &mut World) {
        if self.replaces_scenes() && self.section.scope != ScopeKind::All {
            let named = world.query_mut::<Entity>().with::<&Lasting>();
            let named: Vec<Entity> = named.into_iter().collect();
            named.into_iter().for_each(|entity| drop(world.remove_one::<Lasting>(entity)));
        }
    }

    /// Completes a commit with what the builders made.
    pub(super) fn deliver(
        &self,
        mut prepared: Prepared,
        world: &mut World,
        restored: &mut Restored,
        context: Option<&mut dyn Context>,
    ) {
        let arriving = self.arriving.as_deref();
        if arriving.is_none() && Ledger::read(world, |_| ()).is_none() {
            return;
        }
        let replaced = self.replaces_scenes().then_some(self.section.scope);
        Ledger::edit(world, &self.registry, |ledger| {
            prepared.remember(arriving, ledger, replaced, self.settings.entering.as_deref())
        });
        if let Some(arriving) = arriving {
            prepared.deliver(arriving, world, &self.registry, restored, context);
            LevelState::tidy(world, &self.registry);
        }
    }
}
