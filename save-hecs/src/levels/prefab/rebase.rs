//! Carries saved entities over from the baseline in the save to today's.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use hecs::Entity;
use save_core::baseline::{Baseline, Baselines, Link, Member, Row, Template, merge, merge_with};
use save_core::codec::{Columns, Name, Report, Value};
use save_core::snapshot::{ColumnInfo, Outside, Reference, Section, Target};

use super::instances::SavedInstances;
use super::prepared::RestoreView;
use super::scratch::{BuiltPart, Placement, ScratchWorld};
use super::sharing::Sharers;
use crate::ecs::handles::HANDLES;
use crate::levels::components::IN_SCENE_KEY;
use crate::levels::dormant;
use crate::markers::PERSISTENT_KEY;
use crate::registry::registration::{Companion, Registration};
use crate::report::{Dropped, Unmatched, Warning, WarningKind};
use crate::structure::shared::SharedFns;
use crate::{Result, values};

/// What a rebase leaves to the commit.
#[derive(Default)]
pub(super) struct Rebased {
    /// If the section was changed, the handle of each outside entity that was added to it.
    pub linked: Option<Vec<(u32, Entity)>>,
    /// The entities that a patch has removed, and that the player had not changed.
    pub gone: Vec<Entity>,
    /// The parts that a patch has removed after the player destroyed them, with their root.
    pub destroyed: Vec<(Template, Name, Option<Entity>)>,
    pub unmatched: Vec<Unmatched>,
    pub warnings: Vec<Warning>,
    pub dropped: Vec<Dropped>,
}

pub(super) struct Rebase<'a> {
    saved_instances: &'a SavedInstances,
    section: &'a mut Section,
    view: &'a RestoreView<'a>,
    named: &'a mut dyn FnMut(&str) -> Entity,
    /// The position in the section's outside entities of each that was added.
    added: BTreeMap<Entity, u32>,
    out: Rebased,
}

/// A row that cannot be loaded as it was saved.
struct PatchedRow {
    scratch: usize,
    instance: usize,
    /// `None` if the builder no longer makes it.
    built_part: Option<usize>,
}

impl<'a> Rebase<'a> {
    pub(super) fn new(
        saved_instances: &'a SavedInstances,
        section: &'a mut Section,
        view: &'a RestoreView<'a>,
        named: &'a mut dyn FnMut(&str) -> Entity,
    ) -> Self {
        Self {
            saved_instances,
            section,
            view,
            named,
            added: BTreeMap::new(),
            out: Rebased::default(),
        }
    }

    pub(super) fn run(
        mut self,
        scratches: &mut [ScratchWorld],
        today: &Baselines,
    ) -> Result<Rebased> {
        let mut patched = BTreeMap::new();
        for (position, scratch) in scratches.iter().enumerate() {
            self.survey(position, scratch, &today[&scratch.template], &mut patched);
        }
        if patched.is_empty() {
            return Ok(self.out);
        }
        let loses_parts = patched.values().any(|row| row.built_part.is_none());
        let sharers = self.unshare(today, loses_parts)?;
        let mut rows = self.section.take_rows(|row| patched.contains_key(&row))?;
        let mut handles: HashMap<(usize, usize), HashMap<Name, Entity>> = HashMap::new();
        for (row, PatchedRow { scratch, instance, built_part }) in patched {
            let Some(member) = self.saved_instances.members.get(row) else { continue };
            let mine = self.with_todays_keys(rows.remove(&row).unwrap_or_default());
            let ScratchWorld { template, instances, .. } = &mut scratches[scratch];
            let built_parts = &mut instances[instance];
            let new = match built_part {
                None => {
                    let is_whole = self.saved_instances.instances[template][instance].is_whole;
                    self.orphaned(member, mine, is_whole)
                }
                Some(_) if mine.get(dormant::DORMANT_KEY).is_some() => dormant::wake(mine),
                Some(_) => {
                    let handles = handles.entry((scratch, instance));
                    let handles = handles.or_insert_with(|| {
                        built_parts.iter().map(|it| (it.key.clone(), it.entity)).collect()
                    });
                    Some(self.merged(row, member, mine, &today[template], handles))
                }
            };
            match new {
                Some(new) => _ = rows.insert(row, new),
                None => {
                    if let Some(index) = built_part {
                        built_parts[index].placement = Placement::Unwanted;
                    }
                    self.out.gone.push(self.view.handles[row as usize]);
                }
            }
        }
        // As columns of their own, so that the others need not be unpacked.
        let mut changed = Section::default();
        changed.put_rows(rows)?;
        self.section.columns.append(&mut changed.columns);
        for sharers in sharers {
            sharers.share(self.section)?;
        }
        self.out.linked = Some(self.added.into_iter().map(|(entity, at)| (at, entity)).collect());
        Ok(self.out)
    }

    /// Copies the shared data that the rebase may change or take away.
    fn unshare(&mut self, today: &Baselines, loses_parts: bool) -> Result<Vec<Sharers<'a>>> {
        let (registry, mut all) = (self.view.registry, Vec::new());
        for (_, entry, _) in registry.entries_with::<SharedFns>() {
            let Some(Companion { key: link_key, .. }) = entry.companion else { continue };
            let is_patched = |(template, saved): (&Template, &Arc<Baseline>)| {
                let Some(today) = today.get(template) else { return false };
                saved.parts().iter().any(|(key, saved)| {
                    let today = today.parts().get(key).and_then(|row| row.get(entry.key));
                    match (entry.keys().find_map(|key| saved.get(key)), today) {
                        (Some(saved), Some(today)) => !saved.is_same(today),
                        (saved, today) => saved != today,
                    }
                })
            };
            if loses_parts || self.saved_instances.baselines.iter().any(is_patched) {
                all.extend(Sharers::unshare(self.section, registry, entry, link_key)?);
            }
        }
        Ok(all)
    }

    fn survey(
        &mut self,
        at: usize,
        scratch: &ScratchWorld,
        today: &Baseline,
        patched: &mut BTreeMap<u32, PatchedRow>,
    ) {
        let template = &scratch.template;
        let saved = self.saved_instances.baselines.get(template);
        // For each key, whether a patch changed it, and whether it refers to a part never saved.
        let mut verdicts: HashMap<&str, (bool, bool)> = HashMap::new();
        let judge = |key: &str| {
            let (saved, row) = saved.and_then(|saved| Some((saved, saved.parts().get(key)?)))?;
            let is_unsaved = |bits| matches!(saved.link(bits), Link::Part(to) if !saved.parts().contains_key(to));
            let both_have_it = today.parts().contains_key(key);
            both_have_it
                .then(|| (!saved.agrees(today, key), row.refs().into_iter().any(is_unsaved)))
        };
        let all = self.saved_instances.instances[template].iter().zip(&scratch.instances);
        for (position, (instance, built_parts)) in all.enumerate() {
            let mut add = |row, built_part| {
                patched.insert(row, PatchedRow { scratch: at, instance: position, built_part })
            };
            let (mut matched, mut known) = (0, 0);
            for (index, BuiltPart { key, .. }) in built_parts.iter().enumerate() {
                known += usize::from(saved.is_some_and(|saved| saved.parts().contains_key(key)));
                let Some(&row) = instance.rows.get(key) else { continue };
                matched += 1;
                let (is_patched, refers) =
                    *verdicts.entry(key).or_insert_with(|| judge(key).unwrap_or_default());
                // An exact restore gives such a part its old handle, so the reference stays right.
                let refers = refers && self.view.fixed_parts.is_none_or(|parts| !parts.are_exact);
                if is_patched
                    || refers && instance.is_whole
                    || dormant::is_dormant(self.section, row)
                {
                    add(row, Some(index));
                }
            }
            if matched == instance.rows.len()
                && saved.is_none_or(|saved| known == saved.parts().len())
            {
                continue;
            }
            let built: BTreeSet<&Name> =
                built_parts.iter().map(|built_part| &built_part.key).collect();
            for (key, &row) in instance.rows.iter().filter(|(key, _)| !built.contains(key)) {
                if dormant::is_dormant(self.section, row) {
                    self.report(template, key);
                } else {
                    add(row, None);
                }
            }
            if !instance.is_whole {
                continue;
            }
            // A part that was authored then, and is neither saved nor built now, was destroyed by the player.
            for key in saved.into_iter().flat_map(|saved| saved.parts().keys()) {
                if built.contains(key) || instance.rows.contains_key(key) {
                    continue;
                }
                let root = matches!(template, Template::Prefab(_)).then(|| built_parts[0].entity);
                self.out.destroyed.push((template.clone(), key.clone(), root));
                self.report(template, key);
            }
        }
    }

    fn report(&mut self, template: &Template, key: &str) {
        self.out
            .unmatched
            .push(Unmatched { name: template.name().to_string(), key: Some(key.into()) });
    }

    fn with_todays_keys(&self, mut row: Row) -> Row {
        for (info, _) in &mut row.0 {
            if let Some(entry) = self.entry(&info.key).filter(|entry| entry.key != info.key) {
                *info = Arc::new(ColumnInfo { key: entry.key.into(), ..(**info).clone() });
            }
        }
        row
    }

    fn entry(&self, key: &str) -> Option<&'a Registration> {
        self.view.registry.by_key(key).map(|(_, entry)| entry)
    }

    /// What the baseline in the save has for `member`.
    fn base(&self, member: Member, mine: &Row) -> Option<Row> {
        let members = &self.saved_instances.members;
        let (template, key) = members.part(member);
        let saved = self.saved_instances.baselines.get(template)?;
        let base = self.with_todays_keys(saved.parts().get(key)?.clone());
        Some(members.instantiate(self.section, member, saved, &base, mine).into_owned())
    }

    /// What becomes of a part that its builder no longer makes.
    fn orphaned(&mut self, member: Member, mine: Row, is_whole: bool) -> Option<Row> {
        let (template, key) = self.saved_instances.members.part(member);
        let (mut own, mut is_in_place) = (mine.clone(), is_whole);
        match template {
            Template::Scene(name) => {
                is_in_place &= own.get(IN_SCENE_KEY).and_then(Value::as_str) == Some(name)
            }
            // It has these from its root.
            Template::Prefab(_) => _ = [IN_SCENE_KEY, PERSISTENT_KEY].map(|key| own.take(key)),
        }
        if is_in_place
            && self
                .base(member, &mine)
                .is_some_and(|base| save_core::baseline::is_as_built(&own, &base))
        {
            return None;
        }
        self.report(template, key);
        // What the player has carried off stays theirs.
        Some(if is_in_place { dormant::hide(mine, self.section.data_version) } else { mine })
    }

    fn merged(
        &mut self,
        row: u32,
        member: Member,
        mine: Row,
        baseline: &Baseline,
        handles: &HashMap<Name, Entity>,
    ) -> Row {
        let (members, base) =
            (&self.saved_instances.members, self.base(member, &mine).unwrap_or_default());
        let today = baseline.parts()[&members.part(member).1].clone().map_refs(|bits| {
            let link = baseline.link(bits);
            members.resolve(member, link).unwrap_or_else(|| {
                let entity = match link {
                    Link::Part(key) => handles.get(key).copied(),
                    Link::Named(name) => Some((self.named)(name)),
                    Link::Dangling | Link::Nothing => None,
                };
                self.outside(entity.unwrap_or(Entity::DANGLING))
            })
        });
        let added = today.0.iter().filter(|(info, _)| mine.get(&info.key).is_none());
        let component = |(info, _): &(Arc<ColumnInfo>, Value)| {
            let values = [&base, &mine, &today].map(|row| row.get(&info.key));
            Some((
                info.clone(),
                merge_with(values, |values| self.both_changed(row, &info.key, values))?,
            ))
        };
        Row(mine.0.iter().chain(added).filter_map(component).collect())
    }

    /// A reference that loads as `entity`.
    fn outside(&mut self, entity: Entity) -> u64 {
        let index = *self.added.entry(entity).or_insert_with(|| {
            self.section.outside.push(Outside { handle: 0, target: Target::Named(String::new()) });
            self.section.outside.len() as u32 - 1
        });
        Reference::Outside(index).to_bits()
    }

    /// Merges a component that the player and a patch have each changed.
    fn both_changed(&mut self, row: u32, key: &str, [base, mine, today]: [&Value; 3]) -> Value {
        let Some(entry) = self.entry(key) else { return mine.clone() };
        // Today's type knows the aliases and defaults of the fields.
        let report = &mut Report::default();
        let current = reread(entry, base, &mut Report::default())
            .and_then(|base| Ok([base, reread(entry, mine, report)?]));
        let merged = match &current {
            Ok([base, mine]) => merge_with([base, mine, today].map(Some), merge),
            Err(_) => Some(merge([base, mine, today])),
        };
        let merged = merged.unwrap_or_else(|| mine.clone());
        if let Err(error) = reread(entry, &merged, &mut Report::default()) {
            self.out.warnings.push(Warning {
                kind: WarningKind::Prefab,
                entity: Some(self.view.handles[row as usize]),
                component: Some(key.into()),
                message: format!(
                    "it keeps its saved value, which does not mix with the patch: {error}"
                ),
            });
            return mine.clone();
        }
        for field in report.dropped.drain(..).map(|field| self.view.registry.dropped(key, field)) {
            if !self.out.dropped.contains(&field) {
                self.out.dropped.push(field);
            }
        }
        merged
    }
}

/// `value` as today's type writes it after reading it.
fn reread(entry: &Registration, value: &Value, report: &mut Report) -> Result<Value> {
    let typed = entry.value.decode(&HANDLES, &Columns::from_values([value])?, &Some, report)?;
    Ok(values::encode(&entry.value, &*typed, 1)?.to_values()?.remove(0))
}
