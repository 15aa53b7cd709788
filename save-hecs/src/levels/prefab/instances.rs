//! The instances and scenes in a save, found while it is staged.

use std::collections::{BTreeMap, HashMap};

use hecs::{Entity, World};
use save_core::baseline::{BASELINE_PREFIX, Baseline, Baselines, Members, Template};
use save_core::codec::Name;
use save_core::file::Limits;
use save_core::snapshot::{ScopeKind, Section};

use super::{Part, Unmatched};
use crate::Result;
use crate::capture::PARALLEL_ENTITIES;
use crate::levels::scene::LASTING_KEY;
use crate::levels::state::Scenes;
use crate::migrate::run::{Run, migrate};
use crate::report::{Warning, WarningKind};
use crate::restore::options::Settings;

/// The saved parts of one run of a builder.
#[derive(Default)]
pub(super) struct Instance {
    /// The row of each key.
    pub rows: BTreeMap<Name, u32>,
    /// Whether it comes as a whole, with its root or as a live scene. Otherwise only these
    /// parts come, having been taken elsewhere.
    pub is_whole: bool,
}

/// What a save holds of prefabs and scenes.
pub(crate) struct SavedInstances {
    pub(super) members: Members,
    pub(super) instances: BTreeMap<Template, Vec<Instance>>,
    /// As they were when it was saved, migrated.
    pub(super) baselines: Baselines,
    pub(super) scenes: Scenes,
    pub(super) unmatched: Vec<Unmatched>,
    pub(super) warnings: Vec<Warning>,
}

impl SavedInstances {
    /// Takes the baselines and scene states out of `section`, which has been migrated.
    /// `None` if it has no instance and no scene.
    pub(crate) fn take(
        section: &mut Section,
        limits: Limits,
        settings: &Settings,
        run: Run<'_>,
    ) -> Result<Option<Box<Self>>> {
        let Run { registry, threads, .. } = run;
        let saved = save_core::baseline::sections_in(section, |_| true, limits, threads)?;
        let scenes = Scenes::take(section)?;
        // A copy of an entity is not the one that others wait for.
        let is_copy =
            settings.merge && settings.entering.is_none() && section.scope == ScopeKind::Custom;
        section.columns.retain(|column| {
            !(column.info.key.starts_with(BASELINE_PREFIX)
                || is_copy && column.info.key == LASTING_KEY)
        });
        let members = Members::of(
            section,
            settings.threads.when(section.rows as usize >= PARALLEL_ENTITIES),
        )?;
        if members.parts.is_empty() && scenes.is_empty() && settings.entering.is_none() {
            return Ok(None);
        }

        let live = scenes.live().chain(settings.entering.as_deref());
        let instances = group(&members, live);
        let (baselines, unmatched, warnings) = Default::default();
        let mut arriving = Self { members, instances, baselines, scenes, unmatched, warnings };
        for template in arriving.instances.keys() {
            if let Err(error) = registry.templates().get(template) {
                if !settings.keep_unknown_prefabs {
                    return Err(error.prefixed("the save cannot be built"));
                }
                arriving.unmatched.push(Unmatched { name: template.name().to_string(), key: None });
            }
        }
        for (template, mut section) in saved {
            match migrate(&mut section, None, Run { salvage: false, ..run }) {
                Ok(_) => {
                    let baseline = Baseline::read(&template, section)?;
                    arriving.baselines.insert(template, baseline.into());
                }
                Err(error) => arriving.warnings.push(Warning {
                    kind: WarningKind::Prefab,
                    entity: None,
                    component: None,
                    message: format!(
                        "entities of the {template} keep all their saved values, because its \
                         baseline could not be migrated: {error}"
                    ),
                }),
            }
        }
        arriving.members.check_size(&arriving.baselines, &limits)?;
        Ok(Some(arriving.into()))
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
        let mut unnamed = world.query::<(Entity, &Part)>().without::<&crate::StableId>();
        for (entity, part) in unnamed.iter() {
            let Some(root) = part.root.and_then(|root| roots.get(&root)) else { continue };
            let row = self.members.row(&part.template(), *root, &part.key().into());
            row.filter(|_| is_replaced(entity)).map(|row| rows.entry(row).or_insert(entity));
        }
        *kept = rows.into_iter().collect();
    }
}

fn group<'a>(
    members: &Members,
    live: impl Iterator<Item = &'a str>,
) -> BTreeMap<Template, Vec<Instance>> {
    let whole = || vec![Instance { is_whole: true, ..Instance::default() }];
    let mut instances: BTreeMap<_, _> =
        live.map(|name| (Template::Scene(name.into()), whole())).collect();
    let mut positions = foldhash::HashMap::default();
    for (row, member) in members.iter() {
        let (template, key) = members.part(member);
        let all: &mut Vec<Instance> = instances.entry(template.clone()).or_default();
        let first = if member.root == 0 { 0 } else { all.len() };
        let mut at = *positions.entry((template, member.root)).or_insert(first);
        // A part that the game has copied is built once more.
        if all.get(at).is_some_and(|instance| instance.rows.contains_key(key)) {
            at = all.len();
        }
        all.resize_with(all.len().max(at + 1), Instance::default);
        all[at].is_whole |= key.is_empty();
        all[at].rows.insert(key.clone(), row);
    }
    instances
}
