//! Carries saved entities over from the baseline in the save to today's.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use hecs::Entity;
use save_core::baseline::{Baseline, Baselines, Member, Row, Rows, Template, is_as_built};
use save_core::baseline::{PINS_KEY, Pins, own_column};
use save_core::codec::{Name, Value};
use save_core::snapshot::{NAME_KEY, Reference, Role, Section, Target};

use super::former::{self, FormerParts};
use super::instances::SavedInstances;
use super::links::{self, Base, Links, PartHandles};
use super::mix::{self, Mixer, Versions};
use super::namesakes::DISPLACED_KEY;
use super::scratch::ScratchWorld;
use super::sharing::Sharers;
use super::survey::{Run, Survey};
use super::view::RestoreView;
use crate::Result;
use crate::context::Context;
use crate::extension::commit::OutsideMatch;
use crate::levels::components::IN_SCENE_KEY;
use crate::levels::dormant::{self, FORMER_KEY, STAMP_KEY};
use crate::markers::PERSISTENT_KEY;
use crate::report::{Dropped, Warning};

/// What a rebase leaves to the commit.
#[derive(Default)]
pub(super) struct Rebased {
    /// If the section was changed, what each outside entity that was added to it loads as.
    pub linked: Option<Vec<(u32, OutsideMatch)>>,
    /// The entities that are not to stay in the world.
    pub gone: Vec<Entity>,
    /// The saved entities that have been given a name, or another one.
    pub renamed: Vec<Entity>,
    /// The row and the key of each `drop_if_lost` component that has been left out.
    pub lost: Vec<(Option<u32>, String)>,
    /// The rows that were mixed with the patch, in order.
    pub patched: Vec<u32>,
    pub formers: FormerParts,
    pub survey: Survey,
    pub warnings: Vec<Warning>,
    pub dropped: Vec<Dropped>,
}

/// Rewrites the rows of `section` that a patch concerns. `scratches` have what was built `today`.
pub(super) fn run(
    save: &SavedInstances,
    section: &mut Cow<'_, Section>,
    (view, context): (&RestoreView<'_>, Option<&dyn Context>),
    scratches: &[ScratchWorld],
    today: &Baselines,
    survey: Survey,
) -> Result<Rebased> {
    let gone = survey.spent_markers.iter().map(|row| view.handles[*row as usize]).collect();
    if survey.changed.is_empty() && survey.removed.is_empty() {
        return Ok(Rebased { gone, survey, ..Rebased::default() });
    }
    let section = section.to_mut();
    let rebase = Rebase {
        links: Links::new(save, view, context, section, today),
        mixer: Mixer::new(view.registry)?,
        part_handles: HashMap::default(),
        formers: FormerParts::default(),
        save,
        section,
        view,
        scratches,
        today,
        survey,
        gone,
    };
    rebase.run()
}

struct Rebase<'a> {
    save: &'a SavedInstances,
    section: &'a mut Section,
    view: &'a RestoreView<'a>,
    scratches: &'a [ScratchWorld],
    today: &'a Baselines,
    links: Links<'a>,
    mixer: Mixer<'a>,
    /// Of the runs that have come up.
    part_handles: HashMap<Run, PartHandles>,
    formers: FormerParts,
    survey: Survey,
    gone: Vec<Entity>,
}

impl Rebase<'_> {
    fn run(mut self) -> Result<Rebased> {
        let changed = std::mem::take(&mut self.survey.changed);
        let removed = std::mem::take(&mut self.survey.removed);
        let sharers = Sharers::unshare_patched(
            self.section,
            self.view.registry,
            [&self.save.baselines, self.today],
            !removed.is_empty(),
        )?;
        let scenes = if removed.is_empty() { HashMap::default() } else { self.scenes_by_row()? };
        let mut saved = self
            .section
            .take_rows(|row| changed.contains_key(&row) || removed.contains_key(&row))?;
        let mut take =
            |row| mix::by_todays_keys(self.view.registry, saved.remove(&row).unwrap_or_default());
        let changed: Vec<_> = changed.into_iter().map(|(row, run)| (row, run, take(row))).collect();
        let removed: Vec<_> = removed.into_iter().map(|(row, run)| (row, run, take(row))).collect();

        let patched = changed.iter().map(|(row, ..)| *row).collect();
        let mut rewritten = Rows::new();
        let (mut renamed, mut lost) = (Vec::new(), Vec::new());
        for (row, run, mine) in changed {
            let name = mine.get(NAME_KEY).cloned();
            let mut patched = self.patched(row, run, mine)?;
            lost.extend(self.drop_lost(&mut patched).into_iter().map(|key| (Some(row), key)));
            if patched.get(NAME_KEY) != name.as_ref() {
                renamed.push(self.view.handles[row as usize]);
            }
            rewritten.insert(row, patched);
        }
        let mut left_alone = Rows::new();
        for (row, run, mine) in removed {
            if !self.is_in_place(row, &scenes) {
                self.keep_carried(row, run);
                rewritten.insert(row, mine);
            } else if self.is_left_alone(row, run, &mine) {
                left_alone.insert(row, mine);
            } else {
                rewritten.insert(row, self.hidden(row, mine));
            }
        }
        self.hide_referred(&mut left_alone, &mut rewritten)?;
        self.gone.extend(left_alone.keys().map(|row| self.view.handles[*row as usize]));

        // As columns of their own, so that the others need not be unpacked.
        let mut new_columns = Section::default();
        new_columns.put_rows(rewritten)?;
        self.section.columns.append(&mut new_columns.columns);
        for sharers in sharers {
            sharers.share(self.section)?;
        }
        self.mixer.warnings.append(&mut self.links.warnings);
        Ok(Rebased {
            linked: Some(self.links.finish(self.section)),
            gone: self.gone,
            renamed,
            lost,
            patched,
            formers: self.formers,
            survey: self.survey,
            warnings: self.mixer.warnings,
            dropped: self.mixer.dropped,
        })
    }

    fn member(&self, row: u32) -> Member {
        self.save.members.get(row).expect("the survey lists only members")
    }

    fn part(&self, row: u32) -> (Template, Name) {
        self.save.members.part(self.member(row)).clone()
    }

    /// What the baseline in the save has for `row`, whose components are now `mine`.
    fn base(&mut self, row: u32, run: Run, mine: &Row) -> Option<Base> {
        let (member, (template, key)) = (self.member(row), self.part(row));
        let saved: &Baseline = self.save.baselines.get(&template)?;
        let base = former::built_as(self.save, self.view.registry, (saved, &key), (row, mine))?;
        let built = &self.scratches[run.scratch].instances[run.instance];
        let parts = self.part_handles.entry(run).or_insert_with(|| links::part_handles(built));
        Some(self.links.base(member, (saved, &base), (self.section, mine), parts))
    }

    /// What becomes of a part that is built differently now, or is built again.
    fn patched(&mut self, row: u32, run: Run, mine: Row) -> Result<Row> {
        let (member, (template, key)) = (self.member(row), self.part(row));
        let mut mine = mix::by_todays_keys(self.view.registry, dormant::wake(mine));
        mine.take(STAMP_KEY);
        mine.take(FORMER_KEY);
        if mine.get(NAME_KEY).is_none() {
            // The player has not removed a name that it waits for, so a patch reaches that.
            mine.rename(DISPLACED_KEY, NAME_KEY);
        }
        let baseline = &self.today[&template];
        let (Some(base), Some(today)) = (self.base(row, run, &mine), baseline.parts().get(&key))
        else {
            return Ok(mine);
        };
        let mut outlasted = None;
        if base.row.0.iter().any(|(info, _)| today.get(&info.key).is_none()) {
            let saved: &Baseline = &self.save.baselines[&template];
            let built =
                former::built_as(self.save, self.view.registry, (saved, &key), (row, &mine));
            outlasted = built.map(|built| (saved, built));
        }
        let linked = self.links.today(member, (baseline, today), &base, &self.part_handles[&run]);
        let versions = Versions { base: base.row, mine, today: linked };
        let entity = self.view.handles[row as usize];
        let mut mixed = self.mixer.mix(entity, versions, baseline.varied().within(&key))?;
        if let Some(built) = outlasted {
            let patched = (&mut mixed, self.section.data_version);
            self.formers.note((template, key), built, today, patched);
        }
        Ok(mixed)
    }

    /// Takes out the `drop_if_lost` components that a patch has pointed at a destroyed part, or
    /// that have lost their target while they were hidden, and returns their keys.
    fn drop_lost(&self, row: &mut Row) -> Vec<String> {
        let dropped = row.0.extract_if(.., |(info, value)| {
            let mut is_lost = false;
            if self.view.registry.by_key(&info.key).is_some_and(|(_, entry)| entry.drop_if_lost) {
                value.visit_refs(&mut |bits| {
                    let has_no_target =
                        matches!(self.section.target(bits), Some(Target::Dead | Target::Unsaved));
                    is_lost |=
                        self.links.leads_to_lost(bits) || has_no_target && !self.view.is_exact();
                });
            }
            is_lost
        });
        dropped.map(|(info, _)| info.key.clone()).collect()
    }

    /// The name of the scene that each row is in.
    fn scenes_by_row(&self) -> Result<HashMap<u32, Value>> {
        let mut scenes = HashMap::default();
        for column in self.section.component(IN_SCENE_KEY) {
            scenes.extend(column.owners.iter().zip(column.values(self.view.settings.threads)?));
        }
        Ok(scenes)
    }

    /// Whether a part is in the scene that built it, or where the root of its prefab is.
    fn is_in_place(&self, row: u32, scenes: &HashMap<u32, Value>) -> bool {
        let scene = scenes.get(&row);
        match (self.part(row).0, Reference::from_bits(self.member(row).root)) {
            (Template::Scene(name), _) => scene.and_then(Value::as_str) == Some(&name),
            (Template::Prefab(_), Some(Reference::Row(root))) => scene == scenes.get(&root),
            (Template::Prefab(_), _) => false,
        }
    }

    fn is_left_alone(&mut self, row: u32, run: Run, mine: &Row) -> bool {
        let Some(Base { row: base, .. }) = self.base(row, run, mine) else { return false };
        let mut own = mine.clone();
        if matches!(self.part(row).0, Template::Prefab(_)) {
            // It has these from its root.
            for key in [IN_SCENE_KEY, PERSISTENT_KEY] {
                if base.get(key).is_none() {
                    own.take(key);
                }
            }
        }
        is_as_built(&own, &base)
    }

    /// What the player has carried off stays theirs, and must not be built a second time.
    fn keep_carried(&mut self, row: u32, run: Run) {
        let (template, key) = self.part(row);
        let built = &self.scratches[run.scratch].instances[run.instance];
        let root = matches!(template, Template::Prefab(_)).then(|| built[0].entity);
        self.survey.add_absent(&template, &key, root);
        self.survey.add_orphan(row, (template, key));
    }

    fn hidden(&mut self, row: u32, mut mine: Row) -> Row {
        self.survey.add_orphan(row, self.part(row));
        if mine.get(PINS_KEY).is_none() {
            // With nothing to hide it would pass for a marker, and so for destroyed.
            let info = own_column(Role::Component, PINS_KEY.into(), self.section.data_version);
            mine.0.push((info.into(), Pins::default().to_value()));
        }
        dormant::hide(mine, self.section.data_version)
    }

    /// Moves those of `left_alone` that something refers to into `rewritten`, hidden. A reference
    /// to one of a mod's entities then leads to it again when the mod is back.
    fn hide_referred(&mut self, left_alone: &mut Rows, rewritten: &mut Rows) -> Result<()> {
        if left_alone.is_empty() {
            return Ok(());
        }
        let mut references = self.view.references_from_outside();
        references.extend(rewritten.values().flat_map(Row::refs));
        for column in &self.section.columns {
            let found = column.references(self.view.settings.threads, |bits| {
                row_in(left_alone, bits).is_some()
            })?;
            references.extend(found.into_iter().map(|(_, bits)| bits));
        }
        while let Some(bits) = references.pop() {
            let Some(row) = row_in(left_alone, bits) else { continue };
            let mine = left_alone.remove(&row).unwrap_or_default();
            references.extend(mine.refs());
            rewritten.insert(row, self.hidden(row, mine));
        }
        Ok(())
    }
}

/// The one of `rows` that the reference with these bits points at.
fn row_in(rows: &BTreeMap<u32, Row>, bits: u64) -> Option<u32> {
    match Reference::from_bits(bits)? {
        Reference::Row(row) if rows.contains_key(&row) => Some(row),
        _ => None,
    }
}

/// Lets `today` remember what the `orphans` were built as, and stamps each with its version of that.
/// Returns whether `section` has changed.
pub(super) fn retire(
    save: &SavedInstances,
    orphans: &[u32],
    section: &mut Cow<'_, Section>,
    today: &mut Baselines,
) -> Result<bool> {
    let mut stamps: HashMap<u32, Value> = HashMap::default();
    for &row in orphans {
        let Some(member) = save.members.get(row) else { continue };
        let (template, key) = save.members.part(member);
        if let (Some(today), Some(saved)) = (today.get_mut(template), save.baselines.get(template))
            && let Some(stamp) = Arc::make_mut(today).retire(key, save.stamp(row), saved)
            && Some(&*stamp) != save.stamp(row)
        {
            stamps.insert(row, Value::Str(stamp));
        }
    }
    if stamps.is_empty() {
        return Ok(false);
    }
    let section = section.to_mut();
    let info = Arc::new(own_column(Role::Component, STAMP_KEY.into(), section.data_version));
    let mut rows = section.take_rows(|row| stamps.contains_key(&row))?;
    for (row, components) in &mut rows {
        components.take(STAMP_KEY);
        components.0.push((info.clone(), stamps[row].clone()));
    }
    section.put_rows(rows)?;
    Ok(true)
}
