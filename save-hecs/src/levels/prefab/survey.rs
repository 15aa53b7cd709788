//! Compares what the builders made with what the save says they had made, and finds the saved
//! entities that this concerns.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use hecs::Entity;
use save_core::baseline::{Baseline, Baselines, Link, Template};
use save_core::codec::Name;

use super::instances::{Instance, SavedInstances};
use super::scratch::{BuiltPart, ScratchWorld};
use super::view::RestoreView;
use crate::report::Unmatched;

/// Which run of a builder: positions among the scratch worlds, and among that one's instances.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Run {
    pub scratch: usize,
    pub instance: usize,
}

/// A part that its builder no longer makes, and that is not in its place. A marker remembers
/// that, or the part would be built anew if its key returns.
pub(super) struct AbsentPart {
    pub template: Template,
    pub key: Name,
    pub root: Option<Entity>,
}

/// What a patch means for a save.
#[derive(Default)]
pub(super) struct Survey {
    /// The rows whose part is now built differently, or is built again.
    pub changed: BTreeMap<u32, Run>,
    /// The rows of whole instances whose part this patch removes.
    pub removed: BTreeMap<u32, Run>,
    /// The parts that need a marker.
    pub absent: Vec<AbsentPart>,
    /// The rows of the markers whose key has returned.
    pub spent_markers: Vec<u32>,
    /// The rows that stay although no builder makes their key.
    pub orphans: Vec<u32>,
    /// The scenes that are now built differently.
    pub patched_scenes: Vec<Template>,
    /// The keys that no builder makes, and that the save has entities or markers of.
    pub unmatched: BTreeSet<(Template, Name)>,
}

/// The baselines of one template.
struct Versions<'a> {
    template: &'a Template,
    /// `None` if it could not be migrated.
    saved: Option<&'a Baseline>,
    today: &'a Baseline,
}

/// How the rows of one key are to be treated.
#[derive(Clone, Copy, Default)]
struct KeyChange {
    was_built: bool,
    is_patched: bool,
    /// It refers to a `Transient` part, which is made anew under another handle.
    refers_to_transient: bool,
}

impl Versions<'_> {
    fn change_of(&self, key: &str) -> KeyChange {
        let Some(saved) = self.saved else { return KeyChange::default() };
        let was_built = saved.parts().contains_key(key);
        let (Some(base), true) = (saved.parts().get(key), self.today.parts().contains_key(key))
        else {
            return KeyChange { was_built, ..KeyChange::default() };
        };
        let varied = self.today.varied().within(key);
        let is_transient =
            |bits| matches!(saved.link(bits), Link::Part(target) if !saved.has_had(target));
        KeyChange {
            was_built,
            is_patched: !varied.covers(&saved.differences_in(self.today, key)),
            refers_to_transient: base.refs().into_iter().any(is_transient),
        }
    }

    /// Whether some runs of the builder make this part, and others do not.
    fn is_optional(&self, key: &str) -> bool {
        self.today.varied().within(key).is_all()
    }
}

impl Survey {
    /// Surveys the instances in `scratches`, whose baselines are those of `today`.
    pub(super) fn of(
        save: &SavedInstances,
        view: &RestoreView<'_>,
        scratches: &[ScratchWorld],
        today: &Baselines,
    ) -> Self {
        let mut survey = Self::default();
        for (position, scratch) in scratches.iter().enumerate() {
            survey.add(save, (position, scratch), &today[&scratch.template], view);
        }
        survey
    }

    /// Surveys the instances in the scratch world at `position`.
    fn add(
        &mut self,
        save: &SavedInstances,
        (position, scratch): (usize, &ScratchWorld),
        today: &Baseline,
        view: &RestoreView<'_>,
    ) {
        // Each `Transient` part then gets its old handle, so references to it stay right.
        let has_fixed_parts = view.fixed_parts.is_some_and(|parts| parts.are_exact);
        let mut is_patched = false;
        let template = &scratch.template;
        let saved = save.baselines.get(template).map(|saved| &**saved);
        let versions = Versions { template, saved, today };
        let mut changes: HashMap<&str, KeyChange> = HashMap::default();
        for (index, instance) in save.instances[template].iter().enumerate() {
            let run = Run { scratch: position, instance: index };
            let built = &scratch.instances[index];
            let (mut with_row, mut built_before) = (0, 0);
            for BuiltPart { key, .. } in built {
                let change = *changes.entry(key).or_insert_with(|| versions.change_of(key));
                built_before += usize::from(change.was_built);
                let Some(&row) = instance.rows.get(key) else { continue };
                with_row += 1;
                let must_link = change.refers_to_transient && instance.is_whole && !has_fixed_parts;
                let is_back = save.is_dormant(row) || save.stamp(row).is_some();
                is_patched |= change.is_patched;
                if change.is_patched || must_link || is_back {
                    self.changed.insert(row, run);
                }
            }
            let has_same_keys = with_row == instance.rows.len()
                && saved.is_none_or(|saved| built_before == saved.parts().len());
            if !has_same_keys || !instance.markers.is_empty() {
                self.add_unbuilt(save, &versions, instance, built, run);
            }
            if let Some(saved) = saved {
                // A record's baseline lacks the keys that were left alone.
                let has_all_keys = instance.is_whole && !view.is_entering(template);
                is_patched |= built_before < saved.parts().len()
                    || has_all_keys && built_before < today.parts().len();
            }
        }
        if is_patched && matches!(template, Template::Scene(_)) {
            self.patched_scenes.push(template.clone());
        }
    }

    /// Looks at the keys that `instance` has or once had, and that are not among those `built`.
    fn add_unbuilt(
        &mut self,
        save: &SavedInstances,
        versions: &Versions<'_>,
        instance: &Instance,
        built: &[BuiltPart],
        run: Run,
    ) {
        let Versions { template, saved, .. } = *versions;
        let root = matches!(template, Template::Prefab(_)).then(|| built[0].entity);
        let built: BTreeSet<&Name> = built.iter().map(|part| &part.key).collect();
        let is_unbuilt = |key: &Name| !built.contains(key) && !versions.is_optional(key);

        for (key, row) in &instance.markers {
            if built.contains(key) {
                self.spent_markers.push(*row);
            } else {
                self.unmatched.insert((template.clone(), key.clone()));
            }
        }
        let mut absent = Vec::new();
        for (key, &row) in instance.rows.iter().filter(|(key, _)| is_unbuilt(key)) {
            let was_built = saved.is_none_or(|saved| saved.parts().contains_key(key));
            if save.is_dormant(row) {
                self.add_orphan(row, (template.clone(), key.clone()));
            } else if was_built && instance.is_whole {
                self.removed.insert(row, run);
            } else {
                // The player had carried it off when its key was removed.
                self.add_orphan(row, (template.clone(), key.clone()));
                absent.push(key);
            }
        }
        if !instance.is_whole {
            return;
        }
        // These were destroyed, or taken to where this save does not reach.
        let earlier_keys = saved.iter().flat_map(|saved| saved.parts().keys());
        absent.extend(
            earlier_keys.filter(|key| is_unbuilt(key) && !instance.rows.contains_key(*key)),
        );
        for key in absent.into_iter().filter(|key| !instance.markers.contains_key(*key)) {
            self.add_absent(template, key, root);
        }
    }

    pub(super) fn add_orphan(&mut self, row: u32, part: (Template, Name)) {
        self.orphans.push(row);
        self.unmatched.insert(part);
    }

    pub(super) fn add_absent(&mut self, template: &Template, key: &Name, root: Option<Entity>) {
        self.unmatched.insert((template.clone(), key.clone()));
        self.absent.push(AbsentPart { template: template.clone(), key: key.clone(), root });
    }

    /// The keys that the save has state for, and that no builder makes.
    pub(super) fn unmatched(&self) -> impl Iterator<Item = Unmatched> {
        self.unmatched.iter().map(|(template, key)| Unmatched {
            name: template.name().to_string(),
            key: Some(key.to_string()),
        })
    }
}
