//! An outline to a section.

use std::collections::HashMap;

use serde_json::value::RawValue;

use super::cursor::Cursor;
use super::outline::{Entity, GROUPS, Outline, Type};
use super::targets::Targets;
use super::value::ValueReader;
use super::{locate, mismatch, shape};
use crate::codec::{BLOCK_VALUES, Block, Encoder, MAX_DEPTH};
use crate::envelope::ReadOptions;
use crate::json::JsonShape;
use crate::section::nested::Usual;
use crate::section::{Column, ColumnInfo, NAME_KEY, NestedVersions, Role, RowSet, Section};
use crate::{Error, ErrorKind, Result};

/// Below this many values, waking another thread costs more than it saves.
const PARALLEL_VALUES: usize = 2048;

/// The text of all values under one label, each with its row.
struct Draft<'a> {
    role: Role,
    label: &'a str,
    values: Vec<(u32, &'a RawValue)>,
    described: Option<&'a Type<'a>>,
}

/// What reading a block needs besides its values.
struct Context<'a> {
    text: &'a str,
    entities: &'a [Entity<'a>],
    targets: Targets<'a>,
    depth_limit: usize,
}

pub(super) fn read(mut outline: Outline<'_>, text: &str, options: &ReadOptions) -> Result<Section> {
    check_members(&outline)?;
    let mut section = Section {
        scope: outline.scope.0,
        data_version: outline.data_version.0,
        known: std::mem::take(&mut outline.known_keys),
        ..Section::default()
    };
    let usual = Usual::take_from(&mut section.known).map_err(|error| mismatch(error.message()))?;
    let outside = std::mem::take(&mut outline.outside);
    let targets = Targets::new(&mut section, &outline.entities, outside, text)?;
    options.limits.check(&section)?;
    section.columns = columns(&outline, text, targets, &usual, options)?;
    check(&mut section, options)?;
    Ok(section)
}

/// Refuses in a section what the reader has taken out of the top of the file.
pub(super) fn check_members(outline: &Outline<'_>) -> Result<()> {
    let Outline { marker, part, meta, sections, .. } = outline;
    if marker.is_some() || meta.is_some() || !sections.is_empty() {
        return Err(mismatch("`save-hecs`, `meta` and `sections` belong at the top of the file"));
    }
    if part.is_some() {
        return Err(mismatch("`part` belongs at the top of the file"));
    }
    Ok(())
}

/// The values of `outline`. Their owners are positions among its entities.
pub(super) fn columns<'a>(
    outline: &'a Outline<'a>,
    text: &'a str,
    targets: Targets<'a>,
    usual: &Usual,
    options: &ReadOptions,
) -> Result<Vec<Column>> {
    let depth_limit = MAX_DEPTH.min(options.limits.depth as usize);
    let context = Context { text, entities: &outline.entities, targets, depth_limit };
    let drafts = drafts(outline, text)?;
    let values: usize = drafts.iter().map(|draft| draft.values.len()).sum();
    let jobs =
        drafts.iter().flat_map(|it| it.values.chunks(BLOCK_VALUES).map(move |run| (it, run)));
    let threads = options.threads.when(values > PARALLEL_VALUES);
    let mut blocks =
        threads.map(jobs.collect(), |(draft, run)| context.block(draft, run)).into_iter();
    let mut columns = Vec::new();
    for draft in &drafts {
        let blocks = blocks.by_ref().take(draft.values.len().div_ceil(BLOCK_VALUES));
        let blocks = blocks.collect::<Result<_>>()?;
        columns.push(draft.column(outline.data_version.0, usual, blocks)?);
    }
    Ok(columns)
}

/// Sorts the columns of a section that has them all, and checks it as a whole.
pub(super) fn check(section: &mut Section, options: &ReadOptions) -> Result<()> {
    crate::sort::by(&mut section.columns, |a, b| a.info.cmp(&b.info));
    if let Some(pair) = section.columns.windows(2).find(|pair| pair[0].info == pair[1].info) {
        let error = Error::new(ErrorKind::Syntax, "two types have this key and the same versions");
        return Err(error.in_component(&pair[0].info.key));
    }
    options.limits.check(section)?;
    section.names().map_err(|error| mismatch(error.message()))?;
    Ok(())
}

fn drafts<'a>(outline: &'a Outline<'a>, text: &str) -> Result<Vec<Draft<'a>>> {
    let types = GROUPS.iter().zip(outline.types.groups());
    let types: HashMap<(Role, &str), &Type<'_>> = types
        .flat_map(|((role, _), types)| types.0.iter().map(|(label, it)| ((*role, &**label), it)))
        .collect();
    let (mut drafts, mut positions) = (Vec::<Draft<'a>>::new(), HashMap::new());
    let mut add = |role: Role, label: &'a str, row: u32, value: &'a RawValue| {
        let at = *positions.entry((role, label)).or_insert_with(|| {
            let described = types.get(&(role, label)).copied();
            drafts.push(Draft { role, label, values: Vec::new(), described });
            drafts.len() - 1
        });
        drafts[at].values.push((row, value));
    };
    for (row, entity) in (0..).zip(&outline.entities) {
        entity.name.into_iter().for_each(|name| add(Role::Component, NAME_KEY, row, name));
        for (label, value) in &entity.components.0 {
            if label == NAME_KEY {
                let error = mismatch("a StableId is written as the entity's `name`");
                return Err(locate(error, text, value.get()));
            }
            add(Role::Component, label, row, value);
        }
    }
    for (role, members) in [(Role::Resource, &outline.resources), (Role::System, &outline.systems)]
    {
        members.0.iter().for_each(|(label, value)| add(role, label, 0, value));
    }
    Ok(drafts)
}

impl Draft<'_> {
    fn column(&self, data_version: u32, usual: &Usual, blocks: Vec<Block>) -> Result<Column> {
        let described = self.described;
        let unstated = if self.label == NAME_KEY { 1 } else { ColumnInfo::AS_REGISTERED };
        let key = described.and_then(|it| it.key.as_deref()).unwrap_or(self.label);
        let nested = match described.and_then(|it| it.nested.as_deref()) {
            Some(texts) => NestedVersions::from_texts(texts)
                .map_err(|error| mismatch(error.message()).in_component(key))?,
            None => usual.for_key(key),
        };
        let info = ColumnInfo {
            nested,
            role: self.role,
            key: key.to_owned(),
            version: described.and_then(|it| it.version).map_or(unstated, |it| it.0),
            data_version: described.and_then(|it| it.data_version).map_or(data_version, |it| it.0),
        };
        let owners = match self.role {
            Role::Component => self.values.iter().map(|(row, _)| *row).collect(),
            Role::Resource | Role::System => RowSet::default(),
        };
        Ok(Column { info, owners, blocks })
    }
}

impl Context<'_> {
    fn block(&self, draft: &Draft<'_>, values: &[(u32, &RawValue)]) -> Result<Block> {
        let fail = |error: Error, cursor: Cursor<'_>| {
            locate(error.in_component(draft.label), self.text, cursor.place())
        };
        // Each block has a shape of its own, so that threads do not share its names' counters.
        let mut shape = JsonShape::default();
        if let Some(text) = draft.described.and_then(|it| it.shape) {
            let mut cursor = Cursor::new(text.get());
            shape::read(&mut cursor, &mut shape, 0).map_err(|error| fail(error, cursor))?;
        }
        let mut encoder = Encoder::untyped();
        encoder.expect(values.len());
        for &(row, text) in values {
            let mut reader = ValueReader::new(text.get(), &self.targets, self.depth_limit);
            let pushed = reader.value(&shape).and_then(|value| encoder.push_value(&value));
            pushed.map_err(|error| fail(self.in_entity(error, draft.role, row), reader.cursor))?;
        }
        Ok(encoder.finish().into())
    }

    fn in_entity(&self, error: Error, role: Role, row: u32) -> Error {
        let entity = self.entities.get(row as usize).filter(|_| role == Role::Component);
        match entity.map(|entity| (entity.name, entity.id)) {
            Some((Some(name), _)) => error.in_entity(name),
            Some((_, Some(id))) => error.in_entity(id.get().trim_matches('"')),
            Some(_) => error.in_entity(format_args!("#{row}")),
            None => error,
        }
    }
}
