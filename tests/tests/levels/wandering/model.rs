//! What the game should be like. It knows entities by their `Name`, and no handle.

use std::collections::{BTreeMap, BTreeSet};

use super::content;

pub type Id = String;

/// Where an entity keeps a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    Component,
    /// A component that has a `#[serde(skip)]` field too.
    BesideSkipped,
    DropIfLost,
    SavedForm,
    Relation,
    Unsaved,
}

pub const HOLDERS: [Holder; 6] = [
    Holder::Component,
    Holder::BesideSkipped,
    Holder::DropIfLost,
    Holder::SavedForm,
    Holder::Relation,
    Holder::Unsaved,
];

#[derive(Clone, Debug, Default)]
pub struct Known {
    pub scene: Option<&'static str>,
    /// Whether it has gone with its scene.
    pub is_away: bool,
    pub damage: u32,
    /// Whether a builder has made it, and given it an unsaved component.
    pub has_sprite: bool,
    /// A target that the model does not have has been destroyed.
    pub targets: BTreeMap<Holder, Id>,
    /// The value of its skipped field.
    pub skipped: u32,
}

impl Known {
    /// Forgets what no save holds.
    fn forget_unsaved(&mut self) {
        self.targets.remove(&Holder::Unsaved);
        self.skipped = 0;
    }
}

#[derive(Clone, Default)]
pub struct Model {
    pub entities: BTreeMap<Id, Known>,
    pub live: BTreeSet<&'static str>,
    pub visited: BTreeSet<&'static str>,
    /// The entity that has [`content::LEADER`]. It is in no scene.
    pub leader: Id,
    /// What the resource refers to.
    pub quest: Id,
}

impl Model {
    /// The entities that are in the world.
    pub fn present(&self) -> impl Iterator<Item = (&Id, &Known)> {
        self.entities.iter().filter(|(_, known)| !known.is_away)
    }

    pub fn is_present(&self, id: &str) -> bool {
        self.entities.get(id).is_some_and(|known| !known.is_away)
    }

    pub fn known(&mut self, id: &str) -> &mut Known {
        self.entities.get_mut(id).unwrap()
    }

    pub fn destroy(&mut self, id: &str) {
        self.entities.remove(id);
        for known in self.entities.values_mut() {
            known.targets.retain(|holder, target| *holder != Holder::Relation || target != id);
        }
    }

    pub fn leave(&mut self, scene: &'static str) {
        self.live.remove(scene);
        for known in self.entities.values_mut().filter(|known| known.scene == Some(scene)) {
            known.is_away = true;
            known.forget_unsaved();
        }
    }

    pub fn enter(&mut self, scene: &'static str) {
        self.live.insert(scene);
        self.drop_lost(|known| known.is_away && known.scene == Some(scene));
        for known in self.entities.values_mut().filter(|known| known.scene == Some(scene)) {
            known.is_away = false;
        }
        if self.visited.insert(scene) {
            content::author(self, scene);
        }
    }

    /// Becomes what a save of it loads as.
    pub fn load(&mut self, is_exact: bool) {
        self.entities.values_mut().for_each(Known::forget_unsaved);
        if !is_exact {
            self.drop_lost(|known| !known.is_away);
        }
    }

    fn drop_lost(&mut self, is_loaded: impl Fn(&Known) -> bool) {
        let existing = BTreeSet::from_iter(self.entities.keys().cloned());
        for known in self.entities.values_mut().filter(|known| is_loaded(known)) {
            known
                .targets
                .retain(|holder, to| *holder != Holder::DropIfLost || existing.contains(to));
        }
    }
}
