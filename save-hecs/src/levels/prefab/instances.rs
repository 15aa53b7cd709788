//! The instances and scenes in a save, found while it is staged.

use std::collections::{BTreeMap, HashMap};

use hecs::{Entity, World};
use save_core::baseline::{Baseline, Baselines, Link, Members, Template};
use save_core::codec::{Name, Value};
use save_core::snapshot::{Reference, Section};
use save_core::sort;

use super::loading::KeepUnknownPrefabs;
use super::templates::builder_of;
use super::transient::{self, TransientParts};
use crate::context::{self, Context};
use crate::extension::Order;
use crate::extension::incoming::Incoming;
use crate::levels::components::{IN_SCENE_KEY, InScene, Part, component};
use crate::levels::dormant::{DormantRows, FORMER_KEY, STAMP_KEY};
use crate::levels::marks::CANNOT_BUILD;
use crate::markers::StableId;
use crate::report::{Unmatched, Warning, WarningKind};
use crate::{Result, Threads};

/// The saved parts of one run of a builder.
#[derive(Default)]
pub(super) struct Instance {
    /// The row of each key.
    pub rows: RowsByKey,
    /// The row of each marker, which stands for a part that was gone when its key was removed.
    pub markers: BTreeMap<Name, u32>,
    /// The reference to the root of a prefab, or 0 in a scene.
    pub root: u64,
    /// Whether it comes as a whole, with its root or as a live scene. Otherwise only these
    /// parts come, having been taken elsewhere.
    pub is_whole: bool,
}

/// The row of each key of one instance. Most have only a root, which takes no allocation here.
#[derive(Default)]
pub(super) struct RowsByKey {
    root: Option<u32>,
    #[allow(clippy::box_collection, reason = "there can be a great many without others")]
    others: Option<Box<foldhash::HashMap<Name, u32>>>,
}

impl RowsByKey {
    pub(super) fn get(&self, key: &str) -> Option<u32> {
        if key.is_empty() { self.root } else { self.others.as_ref()?.get(key).copied() }
    }

    pub(super) fn len(&self) -> usize {
        usize::from(self.root.is_some()) + self.others.as_ref().map_or(0, |others| others.len())
    }

    /// The rows, in any order.
    pub(super) fn rows(&self) -> impl Iterator<Item = u32> {
        self.others.iter().flat_map(|others| others.values()).copied().chain(self.root)
    }

    /// The keys that are `wanted`, ascending, with their rows.
    pub(super) fn sorted(&self, wanted: &dyn Fn(&Name) -> bool) -> Vec<(Name, u32)> {
        let root = Name::default();
        let others = self.others.iter().flat_map(|others| others.iter());
        let all = others.chain(self.root.iter().map(|row| (&root, row)));
        let mut found = Vec::new();
        for (key, row) in all.filter(|(key, _)| wanted(key)) {
            found.push((key.clone(), *row));
        }
        sort::by(&mut found, Ord::cmp);
        found
    }

    fn insert(&mut self, key: &Name, row: u32) {
        if key.is_empty() {
            self.root = Some(row);
        } else {
            self.others.get_or_insert_default().insert(key.clone(), row);
        }
    }
}

/// What a save holds of prefabs and scenes.
pub(crate) struct SavedInstances {
    pub(super) members: Members,
    pub(super) instances: BTreeMap<Template, Vec<Instance>>,
    /// As they were when it was saved, migrated.
    pub(super) baselines: Baselines,
    dormant: DormantRows,
    /// By row. See [`STAMP_KEY`].
    stamps: foldhash::HashMap<u32, Value>,
    /// By row. See [`FORMER_KEY`].
    pub(super) formers: foldhash::HashMap<u32, Value>,
    pub(super) transients: TransientParts,
    pub(super) unmatched: Vec<Unmatched>,
    pub(super) warnings: Vec<Warning>,
}

impl SavedInstances {
    /// Groups `members` into instances, with the `live` scenes, and migrates their `baselines`.
    pub(super) fn new<'a>(
        save: &mut Incoming,
        mut members: Members,
        live: impl Iterator<Item = &'a str>,
        baselines: Vec<(Template, Section)>,
        context: Option<&dyn Context>,
    ) -> Result<Self> {
        let dormant = DormantRows::of(&save.section);
        let instances = group(&members, &dormant, live);
        // A link to a key must lead to its entity, wherever that is, and never to its marker.
        members.forget(dormant.markers());
        let mut saved = Self {
            stamps: values_by_row(&save.section, STAMP_KEY, save.settings.threads)?,
            formers: values_by_row(&save.section, FORMER_KEY, save.settings.threads)?,
            transients: transient::take(&mut save.section)?,
            instances,
            members,
            dormant,
            baselines: Baselines::default(),
            unmatched: Vec::new(),
            warnings: Vec::new(),
        };
        for template in saved.instances.keys() {
            if let Err(error) = builder_of(&save.registry, template) {
                if save.settings.features.get::<KeepUnknownPrefabs>().is_none() {
                    return Err(error.prefixed(CANNOT_BUILD));
                }
                saved.unmatched.push(Unmatched { name: template.name().to_string(), key: None });
            }
        }
        // A scene's baseline is not saved if it is empty.
        for (template, instances) in &saved.instances {
            if matches!(template, Template::Scene(_)) && instances.iter().any(|it| it.is_whole) {
                let empty = Baseline::new(save.registry.data_version(), [], |_| Link::Nothing);
                saved.baselines.insert(template.clone(), empty.into());
            }
        }
        for (template, section) in baselines {
            saved.baselines.remove(&template);
            match save.stage_nested(section, Order::Levels, context) {
                Ok(section) => {
                    let baseline = Baseline::read(&template, section)?;
                    saved.baselines.insert(template, baseline.into());
                }
                Err(error) if context::is_missing(&error) => return Err(error),
                Err(error) => {
                    let message = format!(
                        "entities of the {template} keep all their saved values, because its \
                         baseline could not be migrated: {error}"
                    );
                    saved.warnings.push(Warning::general(WarningKind::Prefab, message));
                }
            }
        }
        saved.members.check_size(&saved.baselines, &save.limits)?;
        Ok(saved)
    }

    /// Whether the components of `row` are hidden, because its key had been removed.
    pub(super) fn is_dormant(&self, row: u32) -> bool {
        self.dormant.contains(row)
    }

    /// Which version of its part `row` was built as, if it has outlasted its key.
    pub(super) fn stamp(&self, row: u32) -> Option<&str> {
        self.stamps.get(&row)?.as_str()
    }

    /// Which version of its part had the components that `row` has and its builder no longer gives.
    pub(super) fn former(&self, row: u32) -> Option<&str> {
        self.formers.get(&row)?.as_str()
    }

    /// Whether `row` and the live `entity` only have their name in common, as the exits of two rooms do.
    pub(super) fn are_strangers(
        &self,
        (section, row): (&Section, u32),
        (world, entity): (&World, Entity),
    ) -> bool {
        let saved = match self.members.get(row).map(|member| self.members.part(member)) {
            Some((Template::Scene(scene), key)) => Some((&**scene, &**key)),
            _ => None,
        };
        let part = component::<Part>(world, entity);
        let live = part.as_ref().and_then(|part| Some((part.scene()?, part.key())));
        // An entity that the game has spawned in no scene may be there to stand for the saved one.
        match (saved, live) {
            (Some(saved), Some(live)) => saved != live,
            (Some(_), None) => world.satisfies::<&InScene>(entity),
            (None, Some(_)) => section.component(IN_SCENE_KEY).any(|of| of.owners.contains(row)),
            (None, None) => false,
        }
    }

    /// Adds to `kept` the live children of its prefab roots, to which the unsaved components
    /// that those roots keep may refer.
    pub(crate) fn keep_children(
        &self,
        world: &World,
        kept: &mut Vec<(u32, Entity)>,
        is_replaced: impl Fn(Entity) -> bool,
    ) {
        let is_root = |row| self.members.get(row).filter(|is| self.members.part(*is).1.is_empty());
        let roots: HashMap<Entity, u64> =
            kept.iter().filter_map(|&(row, entity)| Some((entity, is_root(row)?.root))).collect();
        if roots.is_empty() {
            return;
        }
        let mut rows: BTreeMap<u32, Entity> = kept.iter().copied().collect();
        let mut unnamed = world.query::<(Entity, &Part)>().without::<&StableId>();
        for (entity, part) in unnamed.iter() {
            let Some(root) = part.root().and_then(|root| roots.get(&root)) else { continue };
            let row = self.members.row(&part.template(), *root, &part.key().into());
            if let Some(row) = row
                && is_replaced(entity)
            {
                rows.entry(row).or_insert(entity);
            }
        }
        *kept = rows.into_iter().collect();
    }
}

/// The component `key` of each row that has it.
pub(in crate::levels) fn values_by_row(
    section: &Section,
    key: &str,
    threads: Threads,
) -> Result<foldhash::HashMap<u32, Value>> {
    let mut values = foldhash::HashMap::default();
    for column in section.component(key) {
        values.extend(column.owners.iter().zip(column.values(threads)?));
    }
    Ok(values)
}

/// Sorts `members` into instances. Each of the `live` scenes has one, even if nothing is left of it.
fn group<'a>(
    members: &Members,
    dormant: &DormantRows,
    live: impl Iterator<Item = &'a str>,
) -> BTreeMap<Template, Vec<Instance>> {
    // The templates are numbered, since to look one up for each row would take longer than all else.
    let mut numbers: foldhash::HashMap<Template, usize> = foldhash::HashMap::default();
    let mut instances: Vec<Vec<Instance>> = Vec::new();
    for name in live {
        numbers.insert(Template::Scene(name.into()), instances.len());
        instances.push(vec![Instance { is_whole: true, ..Instance::default() }]);
    }
    let mut numbers_of_parts = Vec::with_capacity(members.parts.len());
    for run in members.parts.chunk_by(|one, next| one.0 == next.0) {
        let number = *numbers.entry(run[0].0.clone()).or_insert_with(|| {
            instances.push(Vec::new());
            instances.len() - 1
        });
        numbers_of_parts.extend(run.iter().map(|_| number));
    }
    // If there are only roots, each is an instance, and none has to be found again.
    let has_children = members.parts.iter().any(|(_, key)| !key.is_empty());
    let mut positions = foldhash::HashMap::default();
    for (row, member) in members.iter() {
        let (number, key) = (numbers_of_parts[member.part as usize], &members.part(member).1);
        let all = &mut instances[number];
        let mut at = if member.root == 0 { 0 } else { all.len() };
        if member.root != 0 && (has_children || member.root != Reference::Row(row).to_bits()) {
            at = *positions.entry((number, member.root)).or_insert(at);
        }
        let is_marker = dormant.is_marker(row);
        // A part that the game has copied is built once more.
        if all.get(at).is_some_and(|instance| instance.has(key, is_marker)) {
            at = all.len();
        }
        if at == all.len() {
            all.push(Instance { root: member.root, ..Instance::default() });
        }
        let instance = &mut all[at];
        instance.is_whole |= key.is_empty();
        if is_marker {
            instance.markers.insert(key.clone(), row);
        } else {
            instance.rows.insert(key, row);
        }
    }
    let mut by_template = BTreeMap::new();
    for (template, number) in numbers {
        // The root of a prefab within a scene names that prefab, and is no instance of it.
        if !instances[number].is_empty() {
            by_template.insert(template, std::mem::take(&mut instances[number]));
        }
    }
    by_template
}

impl Instance {
    fn has(&self, key: &str, as_marker: bool) -> bool {
        if as_marker { self.markers.contains_key(key) } else { self.rows.get(key).is_some() }
    }
}
