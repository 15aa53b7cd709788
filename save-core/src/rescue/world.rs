//! The world of a damaged save: takes out the blocks that are lost, and all that depends on them.
//!
//! No entity is removed, so each reference that is left leads where it did.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::parts::Parts;
use super::scenes::{Keys, Scenes};
use super::{Entity, Loss, Report};
use crate::baseline::{self, Baseline, Baselines, Link, Members, PART_KEY, PREFAB_KEY, Template};
use crate::codec::Columns;
use crate::codec::delta::{self, Bases};
use crate::codec::{Block, Name, Value};
use crate::envelope::ReadOptions;
use crate::error::corrupt;
use crate::parallel::Threads;
use crate::section::{Column, ColumnInfo, Reference, Role, Row, RowSet, Rows};
use crate::section::{Section, Target, layout};
use crate::{ErrorKind, Result};

// Keys that `save-hecs` gives a meaning. `docs/format.md` lists them.
const IN_SCENE_KEY: &str = "$scene";
const SCENES_KEY: &str = "$scenes";
const REBUILT_KEY: &str = "$rebuilt";
const EXACT_KEYS: [&str; 2] = ["$exact", "$commands"];
/// What the key ends with under which an entity refers to the one whose data it shares.
const SAME_AS: &str = "/same-as";

/// The world that the whole ones of `parts` make.
pub(super) fn assemble(
    parts: &Parts,
    scenes: &Scenes,
    options: &ReadOptions,
    report: &mut Report,
) -> Result<Section> {
    let bodies = Vec::from_iter(parts.blocks.iter().map(|(_, body)| body.clone()));
    let section = layout::with_bodies(&parts.front, &bodies, options.limits)?;
    let mut world = World { section, ..World::default() };
    world.remove_damaged_blocks(&mut bodies.iter().map(Option::is_some))?;
    world.detach_unlabelled_parts()?;
    world.add_baselines(options)?;
    world.remove_followers()?;
    let reset = world.reset_to_baselines(options)?;
    world.replace_resources(scenes)?;
    world.list_losses(reset, report)?;
    Ok(world.section)
}

/// Whether a `check` has found damage. Any other error is returned.
pub(super) fn is_damage(check: Result<()>) -> Result<bool> {
    match check {
        Ok(()) => Ok(false),
        Err(error) if matches!(error.kind(), ErrorKind::Corrupt | ErrorKind::DuplicateId) => {
            Ok(true)
        }
        Err(error) => Err(error),
    }
}

#[derive(Default)]
struct World {
    section: Section,
    /// The rows that have lost each component.
    lost: BTreeMap<String, BTreeSet<u32>>,
    lost_handles: BTreeSet<u32>,
    lost_resources: Vec<ColumnInfo>,
}

/// The rows whose component of some key is again as some template built it.
type Reset = BTreeMap<(String, Template), BTreeSet<u32>>;

impl World {
    /// `has_body` has an answer for each block, in the order of the index.
    fn remove_damaged_blocks(&mut self, has_body: &mut dyn Iterator<Item = bool>) -> Result<()> {
        let mut first = 0;
        for block in &mut self.section.handle_blocks {
            let rows = first..first + block.len() as u32;
            first = rows.end;
            if has_body.next() != Some(true) || is_damage(block.open(Threads::ONE).map(drop))? {
                *block = Section::handle_block(&vec![0; rows.len()]);
                self.lost_handles.extend(rows);
            }
        }
        for position in 0..self.section.columns.len() {
            let column = &self.section.columns[position];
            let mut indices = Vec::new();
            for (first, block) in column.numbered_blocks() {
                if has_body.next() != Some(true) || is_damage(self.check(column, block))? {
                    indices.extend(first..first + block.len());
                }
            }
            self.remove(position, &indices)?;
        }
        self.drop_empty_columns();
        Ok(())
    }

    /// Sees to the entities of which it is no longer known whose parts they are.
    fn detach_unlabelled_parts(&mut self) -> Result<()> {
        let unlabelled = self.lost.get(PART_KEY).cloned().unwrap_or_default();
        // Without a baseline either, a load builds such a part again, and there must not be two.
        let may_be_built = self.lost_resources.iter().any(|it| Template::of_column(it).is_some());
        for position in 0..self.section.columns.len() {
            let column = &self.section.columns[position];
            // The root of a prefab inside another has both keys. With only this one it would pass
            // for an instance of the inner prefab, and get its values from the wrong baseline.
            if may_be_built || column.info.key == PREFAB_KEY {
                let rows = column.owners.iter().enumerate();
                let indices = rows.filter(|(_, row)| unlabelled.contains(row)).map(|it| it.0);
                self.remove(position, &Vec::from_iter(indices))?;
            }
        }
        self.drop_empty_columns();
        Ok(())
    }

    /// Reads every value of a block of `column`.
    fn check(&self, column: &Column, block: &Block) -> Result<()> {
        let columns = block.open(Threads::ONE)?;
        columns.verify()?;
        let mut is_valid = true;
        columns.visit_refs(|_, bits| is_valid &= self.section.is_valid(bits))?;
        if let Some(template) = Template::of_column(&column.info) {
            Baseline::in_column(&template, column)?;
        }
        if is_valid { Ok(()) } else { Err(corrupt("a reference points at no entity")) }
    }

    /// Notes as lost, and removes, the values at the ascending `indices` of a column.
    fn remove(&mut self, position: usize, indices: &[usize]) -> Result<()> {
        let column = &mut self.section.columns[position];
        if indices.is_empty() {
            return Ok(());
        }
        if column.info.role == Role::Component {
            let key = column.info.key.strip_suffix(SAME_AS).unwrap_or(&column.info.key);
            let rows = column.rows_at(indices.iter().copied()).flatten();
            self.lost.entry(key.to_owned()).or_default().extend(rows);
        } else {
            self.lost_resources.push(column.info.clone());
        }
        column.remove(indices, Threads::ONE)
    }

    fn drop_empty_columns(&mut self) {
        self.section.columns.retain(|column| !column.blocks.is_empty());
    }

    /// Makes whole values of those that are stored as differences from a prefab. One is lost if it
    /// needs a baseline, a name or another part that can no longer be found.
    fn add_baselines(&mut self, options: &ReadOptions) -> Result<()> {
        let ReadOptions { limits, threads, .. } = *options;
        let is_prefab = |template: &Template| matches!(template, Template::Prefab(_));
        let baselines = baseline::read_all(&self.section, is_prefab, limits, threads)?;
        let members = Members::of(&self.section, threads)?;
        for position in 0..self.section.columns.len() {
            let indices = without_base(&self.section.columns[position], &members, &baselines)?;
            self.remove(position, &indices)?;
        }
        self.drop_empty_columns();
        let section = std::mem::take(&mut self.section);
        self.section = baseline::with_values(section, is_prefab, limits, threads)?;

        for position in 0..self.section.columns.len() {
            // Where no value has a base any more, each of those that are left has all its fields.
            for block in &mut self.section.columns[position].blocks {
                if delta::is_delta(&block.shape()?) {
                    let values = Cow::Owned(Columns::from_values([])?);
                    let none = Bases { values, picks: vec![delta::NO_BASE; block.len()] };
                    *block = delta::add(&*block.open(threads)?, &none)?.into();
                }
            }
            let section = &self.section;
            let unresolved =
                section.columns[position].references(threads, |bits| !section.is_valid(bits))?;
            let indices = BTreeSet::from_iter(unresolved.into_iter().map(|(index, _)| index));
            self.remove(position, &Vec::from_iter(indices))?;
        }
        self.drop_empty_columns();
        Ok(())
    }

    /// An entity that shares another's data has lost it if that one has.
    fn remove_followers(&mut self) -> Result<()> {
        for position in 0..self.section.columns.len() {
            let column = &self.section.columns[position];
            let key = column.info.key.strip_suffix(SAME_AS);
            let Some(lost) = key.and_then(|key| self.lost.get(key)) else { continue };
            let has_lost = |bits| matches!(Reference::from_bits(bits), Some(Reference::Row(row)) if lost.contains(&row));
            let followers = column.references(Threads::ONE, has_lost)?;
            self.remove(position, &Vec::from_iter(followers.into_iter().map(|it| it.0)))?;
        }
        self.drop_empty_columns();
        Ok(())
    }

    /// Gives each part of a prefab or scene the components that it has lost as they were built.
    /// Without them, a load would take it that the player has removed them.
    fn reset_to_baselines(&mut self, options: &ReadOptions) -> Result<Reset> {
        let ReadOptions { limits, threads, .. } = *options;
        let baselines = baseline::read_all(&self.section, |_| true, limits, threads)?;
        let members = Members::of(&self.section, threads)?;
        members.check_size(&baselines, &limits)?;
        let (mut reset, mut new_rows) = (Reset::new(), Rows::new());
        // The library's own components say what an entity is, and a guess must not change that.
        for (key, rows) in self.lost.iter_mut().filter(|(key, _)| !key.starts_with('$')) {
            rows.retain(|&row| {
                let Some((template, info, value)) = as_built(row, key, &members, &baselines) else {
                    return true;
                };
                reset.entry((key.clone(), template)).or_default().insert(row);
                new_rows.entry(row).or_insert_with(Row::default).0.push((info, value));
                false
            });
        }
        self.section.put_rows(new_rows)?;
        Ok(reset)
    }

    /// Stands in for those of the library's resources that a load cannot simply do without.
    fn replace_resources(&mut self, scenes: &Scenes) -> Result<()> {
        let data_version = self.section.data_version;
        if self.has_lost(SCENES_KEY) {
            self.section.columns.push(list_of_live_scenes(&self.section, scenes)?);
        }
        if self.has_lost(REBUILT_KEY) {
            // These names are given out anew by each save, so nothing may wait for them.
            for outside in &mut self.section.outside {
                if outside.target.name().is_some_and(|name| name.starts_with(REBUILT_KEY)) {
                    outside.target = Target::Unsaved;
                }
            }
        }
        for template in self.lost_resources.iter().filter_map(Template::of_column) {
            // With its parts listed as empty, a load takes all that they lack for a patch's
            // addition, and builds none of them a second time.
            let mut keys = scenes.keys_taken_elsewhere.clone();
            add_keys(&self.section, &mut keys)?;
            let keys = keys.remove(&template).unwrap_or_default();
            let carried = self.carried_out_of(&template)?;
            self.section.columns.push(empty_baseline(&template, &keys, &carried, data_version)?);
        }
        let is_changed = !(self.lost.is_empty()
            && self.lost_handles.is_empty()
            && self.lost_resources.is_empty());
        if is_changed {
            // They describe the world as it was, entity for entity.
            let is_exact = |column: &mut Column| EXACT_KEYS.contains(&&*column.info.key);
            let exact = self.section.columns.extract_if(.., is_exact);
            self.lost_resources.extend(exact.map(|column| column.info));
        }
        Ok(())
    }

    /// The keys of the parts that a scene has built, and that the player has taken into no scene.
    fn carried_out_of(&self, template: &Template) -> Result<BTreeSet<Name>> {
        let mut carried = BTreeSet::new();
        if !matches!(template, Template::Scene(_)) {
            return Ok(carried);
        }
        let mut in_a_scene = self.lost.get(IN_SCENE_KEY).cloned().unwrap_or_default();
        let columns = &self.section.columns;
        for column in columns.iter().filter(|column| column.info.key == IN_SCENE_KEY) {
            in_a_scene.extend(column.owners.iter());
        }
        let members = Members::of(&self.section, Threads::ONE)?;
        for column in columns.iter().filter(|column| column.info.key == PART_KEY) {
            for row in column.owners.iter().filter(|row| !in_a_scene.contains(row)) {
                let Some(member) = members.get(row) else { continue };
                let (built_by, key) = members.part(member);
                if built_by == template {
                    carried.insert(key.clone());
                }
            }
        }
        Ok(carried)
    }

    fn has_lost(&self, key: &str) -> bool {
        self.lost_resources.iter().any(|info| info.key == key)
    }

    fn list_losses(&self, reset: Reset, report: &mut Report) -> Result<()> {
        let handles = self.section.handles()?;
        let names: HashMap<u32, String> = self.section.names()?.into_iter().collect();
        let entities = |rows: &BTreeSet<u32>| {
            let entity = |&row: &u32| Entity {
                row,
                handle: handles[row as usize],
                name: names.get(&row).cloned(),
            };
            Vec::from_iter(rows.iter().map(entity))
        };
        let losses = &mut report.losses;
        for (key, rows) in self.lost.iter().filter(|(_, rows)| !rows.is_empty()) {
            losses.push(Loss::Component { key: key.clone(), entities: entities(rows) });
        }
        for ((key, template), rows) in reset {
            losses.push(Loss::Changes { key, template, entities: entities(&rows) });
        }
        if !self.lost_handles.is_empty() {
            losses.push(Loss::Handles(entities(&self.lost_handles)));
        }
        for info in &self.lost_resources {
            losses.push(match Template::of_column(info) {
                Some(template) => Loss::Baseline(template),
                None => Loss::Resource(info.key.clone()),
            });
        }
        Ok(())
    }
}

/// The indices of the values of `column` that leave a field to a baseline which is not there.
fn without_base(column: &Column, members: &Members, baselines: &Baselines) -> Result<Vec<usize>> {
    let has_base = |row| {
        let (template, key) = members.part(members.get(row)?);
        baselines.get(template)?.parts().get(key)?.get(&column.info.key)
    };
    let mut indices = Vec::new();
    let mut rows = column.owners.iter();
    for (first, block) in column.numbered_blocks() {
        let lacking =
            Vec::from_iter(rows.by_ref().take(block.len()).map(|it| has_base(it).is_none()));
        if !lacking.contains(&true) || !delta::is_delta(&block.shape()?) {
            continue;
        }
        let values = block.open(Threads::ONE)?.to_values()?;
        for ((index, value), lacks_base) in (first..).zip(&values).zip(lacking) {
            if lacks_base && leaves_out_a_field(value) {
                indices.push(index);
            }
        }
    }
    Ok(indices)
}

fn leaves_out_a_field(delta: &Value) -> bool {
    match delta {
        Value::Struct(_) | Value::Tuple(_) => delta.children().any(leaves_out_a_field),
        place => *place == Value::Option(None),
    }
}

/// What built `row`, and the component `key` that it gave it. `None` also if that refers to an
/// entity which the save does not have.
fn as_built(
    row: u32,
    key: &str,
    members: &Members,
    baselines: &Baselines,
) -> Option<(Template, Arc<ColumnInfo>, Value)> {
    let member = members.get(row)?;
    let (template, part) = members.part(member);
    let baseline = baselines.get(template)?;
    let (info, value) = baseline.parts().get(part)?.0.iter().find(|(info, _)| info.key == key)?;
    let mut value = value.clone();
    let mut is_resolved = true;
    value.map_refs(|bits| {
        let target = members.resolve(member, baseline.link(bits)).filter(|&bits| bits != 0);
        is_resolved &= target.is_some();
        target.unwrap_or(0)
    });
    is_resolved.then(|| (template.clone(), info.clone(), value))
}

/// Adds the key of each part in `section` to `keys`.
pub(super) fn add_keys(section: &Section, keys: &mut Keys) -> Result<()> {
    for (template, key) in Members::of(section, Threads::ONE)?.parts {
        keys.entry(template).or_default().insert(key);
    }
    Ok(())
}

/// The resource for a baseline that has these `keys` and no components.
///
/// Only the parts that were `carried` out of a scene are listed as in it. A load would otherwise
/// take it for a patch's addition that they are, and put them back.
pub(super) fn empty_baseline(
    template: &Template,
    keys: &BTreeSet<Name>,
    carried: &BTreeSet<Name>,
    data_version: u32,
) -> Result<Column> {
    let info = baseline::own_column(Role::Component, IN_SCENE_KEY.to_owned(), data_version);
    let in_scene = (Arc::new(info), Value::Str(template.name().to_string()));
    let mut parts = Vec::new();
    for key in keys {
        let mut row = Row::default();
        if carried.contains(key) {
            row.0.push(in_scene.clone());
        }
        parts.push((key.clone(), row));
    }
    Baseline::new(data_version, parts, |_| Link::Nothing).column(template)
}

/// The scenes that `world` lists as live.
pub(super) fn live_scenes(world: &Section) -> Result<BTreeSet<String>> {
    let is_live =
        |(field, value): &(Name, Value)| &**field == "live" && *value == Value::Bool(true);
    let mut live = BTreeSet::new();
    for column in world.columns.iter().filter(|column| column.info.key == SCENES_KEY) {
        for list in column.values(Threads::ONE)? {
            let (Value::Map(scenes) | Value::OrderedMap(scenes)) = list else { continue };
            for scene in scenes {
                if let (Value::Str(name), Value::Struct(marks)) = scene
                    && marks.iter().any(is_live)
                {
                    live.insert(name);
                }
            }
        }
    }
    Ok(live)
}

/// In place of the list of scenes, one of those that are live, without flags or counters. If they
/// did not count as live, entering one would build its entities a second time.
fn list_of_live_scenes(world: &Section, scenes: &Scenes) -> Result<Column> {
    let mut live = BTreeSet::new();
    for column in &world.columns {
        if column.info.key == IN_SCENE_KEY {
            let values = column.values(Threads::ONE)?;
            live.extend(values.iter().filter_map(Value::as_str).map(str::to_owned));
        } else if let Some(Template::Scene(name)) = Template::of_column(&column.info)
            && !scenes.may_have(&name)
        {
            live.insert(name.to_string());
        }
    }
    let marks = Value::Struct(vec![
        ("live".into(), Value::Bool(true)),
        ("visited".into(), Value::Bool(true)),
        ("named".into(), Value::Number(0u64.into())),
        ("flags".into(), Value::Set(Vec::new())),
        ("counters".into(), Value::Map(Vec::new())),
    ]);
    let list = Value::Map(live.into_iter().map(|name| (Value::Str(name), marks.clone())).collect());
    let info = baseline::own_column(Role::Resource, SCENES_KEY.to_owned(), world.data_version);
    Column::from_values(info, RowSet::default(), &[list])
}
