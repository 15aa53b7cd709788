//! Compares what the builders made with what the save says they had made, and finds the saved
//! entities that this concerns.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use hecs::Entity;
use save_core::baseline::{Baseline, Baselines, Link, Template};
use save_core::codec::Name;

use super::built::BuiltPart;
use super::instances::{Instance, SavedInstances};
use super::scratch::ScratchWorld;
use super::view::RestoreView;
use crate::Result;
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
    is_patched: bool,
    /// It refers to a `Transient` part, which is made anew under another handle.
    refers_to_transient: bool,
}

impl Versions<'_> {
    fn was_built(&self, key: &str) -> bool {
        self.saved.is_some_and(|saved| saved.parts().contains_key(key))
    }

    /// The change of a key that was built. `is_same` may know already that no patch has met it.
    fn change_of(&self, key: &str, is_same: bool) -> KeyChange {
        let Some(saved) = self.saved.filter(|_| is_same || self.today.parts().contains_key(key))
        else {
            return KeyChange::default();
        };
        let varied = self.today.varied().within(key);
        let is_transient =
            |bits: &u64| matches!(saved.link(*bits), Link::Part(target) if !saved.has_had(target));
        KeyChange {
            is_patched: !is_same && !varied.covers(&saved.differences_in(self.today, key)),
            refers_to_transient: saved.has_links()
                && saved.parts().references(key).iter().any(is_transient),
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
    ) -> Result<Self> {
        let mut survey = Self::default();
        for (position, scratch) in scratches.iter().enumerate() {
            survey.add(save, (position, scratch), &today[&scratch.template], view)?;
        }
        Ok(survey)
    }

    /// Surveys the instances in the scratch world at `position`.
    fn add(
        &mut self,
        save: &SavedInstances,
        (position, scratch): (usize, &ScratchWorld),
        today: &Baseline,
        view: &RestoreView<'_>,
    ) -> Result<()> {
        // Each `Transient` part then gets its old handle, so references to it stay right.
        let has_fixed_parts = view.fixed_parts.is_some_and(|parts| parts.are_exact);
        let mut is_patched = false;
        let template = &scratch.template;
        let saved = save.baselines.get(template).map(|saved| &**saved);
        let versions = Versions { template, saved, today };
        let is_same = saved.map(|saved| saved.surely_same_as(today)).transpose()?;
        let change_of =
            |key: &str| versions.change_of(key, is_same.as_ref().is_some_and(|is| is(key)));
        let mut changes: HashMap<&str, KeyChange> = HashMap::default();
        let instances = &save.instances[template];
        for (index, instance) in instances.iter().enumerate() {
            let run = Run { scratch: position, instance: index };
            let built = &scratch.instances[index];
            let (mut with_row, mut built_before) = (0, 0);
            for BuiltPart { key, .. } in built {
                let was_built = versions.was_built(key);
                built_before += usize::from(was_built);
                let Some(row) = instance.rows.get(key) else { continue };
                with_row += 1;
                let change = match template {
                    _ if !was_built => KeyChange::default(),
                    Template::Scene(_) if instances.len() == 1 => change_of(key),
                    _ => *changes.entry(key).or_insert_with(|| change_of(key)),
                };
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
        Ok(())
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
        let built: HashSet<&Name> = built.iter().map(|part| &part.key).collect();
        let is_unbuilt = |key: &Name| !built.contains(key) && !versions.is_optional(key);

        for (key, row) in &instance.markers {
            if built.contains(key) {
                self.spent_markers.push(*row);
            } else {
                self.unmatched.insert((template.clone(), key.clone()));
            }
        }
        let mut absent = Vec::new();
        for (key, row) in instance.rows.sorted(&is_unbuilt) {
            let was_built = saved.is_none_or(|saved| saved.parts().contains_key(&key));
            if save.is_dormant(row) {
                self.add_orphan(row, (template.clone(), key.clone()));
            } else if was_built && instance.is_whole {
                self.removed.insert(row, run);
            } else {
                // The player had carried it off when its key was removed.
                self.add_orphan(row, (template.clone(), key.clone()));
                absent.push(key.clone());
            }
        }
        if !instance.is_whole {
            return;
        }
        // These were destroyed, or taken to where this save does not reach.
        let earlier_keys = saved.iter().flat_map(|saved| saved.parts().keys());
        absent.extend(
            earlier_keys.filter(|key| is_unbuilt(key) && instance.rows.get(key).is_none()).cloned(),
        );
        for key in absent.into_iter().filter(|key| !instance.markers.contains_key(key)) {
            self.add_absent(template, &key, root);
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
