//! A part of a save, chosen by entity, key and scene.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::View;
use crate::codec::Value;
use crate::parallel::Threads;
use crate::section::{ColumnInfo, Role, RowSet, Section};
use crate::{Error, ErrorKind, NonExhaustive, Result, sort};

/// The component that names the scene of a live entity.
pub const SCENE_KEY: &str = "$scene";
/// What the name of a scene's data has in front of the scene's own.
const DATA_PREFIX: &str = "$data:";
/// A longer list is data, and no id. A UUID has 16.
const MOST_ID_PARTS: usize = 64;

/// A part of a save. It holds what passes every list that is not empty, so the default is all.
///
/// A key or scene that ends in `*` stands for all that begin with the rest.
///
/// ```
/// use save_hecs::diff::{DiffOptions, Selection};
///
/// let selection = Selection { entities: vec!["hero".into()], ..Default::default() };
/// let only_the_hero = DiffOptions { selection, ..Default::default() };
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Selection {
    /// Each is a `StableId`, a handle such as `7v1`, or a component's value such as `net_id=42`.
    /// Resources and systems are then left out, unless `keys` names them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entities: Vec<String>,
    /// The components, resources and systems with these keys.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<String>,
    /// None of those with these keys.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without: Vec<String>,
    /// These scenes, whether they are live or stored, with their data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scenes: Vec<String>,
    /// The whole live world, and no stored scene but those in `scenes`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub live: bool,
    #[doc(hidden)]
    #[serde(skip)]
    pub _non_exhaustive: NonExhaustive,
}

/// What a [`Selection`] takes of one section.
pub struct Picked<'a> {
    selection: &'a Selection,
    /// The entities.
    pub rows: RowSet,
    takes_resources: bool,
}

impl Selection {
    /// Whether it leaves nothing out.
    pub fn is_all(&self) -> bool {
        *self == Self::default()
    }

    /// Whether it takes every component of the entities that it takes.
    pub(crate) fn takes_whole_entities(&self) -> bool {
        self.keys.is_empty() && self.without.is_empty()
    }

    /// Whether it looks for something, and has no use for a section that lacks it.
    pub(crate) fn is_search(&self) -> bool {
        !self.entities.is_empty() || !self.keys.is_empty()
    }

    /// Whether it takes anything of the stored section `name`.
    #[doc(hidden)]
    pub fn takes_stored(&self, name: &str) -> bool {
        (self.scenes.is_empty() && !self.live) || matches_any(&self.scenes, scene_of(name))
    }

    /// What it takes of the world, or of a section that it [takes](Self::takes_stored).
    #[doc(hidden)]
    pub fn pick(&self, section: &Section, is_world: bool) -> Result<Picked<'_>> {
        let mut rows = RowSet::default();
        rows.push(0..section.rows);
        let is_by_scene = is_world && !self.live && !self.scenes.is_empty();
        if is_by_scene {
            keep_only(&mut rows, &rows_in_scenes(section, &self.scenes)?);
        }
        if !self.entities.is_empty() {
            let found = find_entities(section, &self.entities)?;
            keep_only(&mut rows, &found.into_iter().map(|(_, row)| row).collect());
        } else if !self.keys.is_empty() {
            let columns = section.columns.iter().filter(|it| self.takes_key(&it.info.key));
            keep_only(&mut rows, &columns.flat_map(|column| column.owners.iter()).collect());
        }
        let takes_resources = !is_by_scene && (self.entities.is_empty() || !self.keys.is_empty());
        Ok(Picked { selection: self, rows, takes_resources })
    }

    fn takes_key(&self, key: &str) -> bool {
        (self.keys.is_empty() || matches_any(&self.keys, key)) && !matches_any(&self.without, key)
    }

    /// Refuses an entity, key or scene that none of `saves` has. Otherwise a typo would pass for
    /// an empty scene, or for two saves that are the same.
    #[doc(hidden)]
    pub fn check(&self, saves: &[(&Section, View)], threads: Threads) -> Result<()> {
        let mut unseen = self.clone();
        unseen.keys.append(&mut unseen.without);
        for (world, _) in saves {
            unseen.cross_off(world)?;
            if !unseen.scenes.is_empty() {
                for (_, scene) in ids(world, SCENE_KEY)? {
                    unseen.scenes.retain(|pattern| !matches(pattern, &scene));
                }
            }
        }
        for (_, stored) in saves {
            if !unseen.is_search() && unseen.scenes.is_empty() {
                break;
            }
            for name in stored.names()? {
                unseen.scenes.retain(|pattern| !matches(pattern, scene_of(&name)));
                if unseen.is_search()
                    && self.takes_stored(&name)
                    && let Some(section) = stored.open(&name, threads)?
                {
                    unseen.cross_off(&section)?;
                }
            }
        }
        // A scene comes first, since the others were looked for only within the scenes.
        let lists = [("scene", unseen.scenes), ("key", unseen.keys), ("entity", unseen.entities)];
        for (what, names) in lists {
            if let Some(name) = names.first() {
                let message = format!("there is no {what} {name:?}");
                return Err(Error::new(ErrorKind::NotFound, message));
            }
        }
        Ok(())
    }

    /// Drops the keys and entities that `section` has.
    fn cross_off(&mut self, section: &Section) -> Result<()> {
        for key in section.columns.iter().map(|it| &it.info.key).chain(&section.known) {
            self.keys.retain(|pattern| !matches(pattern, key));
        }
        if !self.entities.is_empty() {
            let found = find_entities(section, &self.entities)?;
            let found: HashSet<String> = found.iter().map(|(it, _)| (*it).to_owned()).collect();
            self.entities.retain(|wanted| !found.contains(wanted));
        }
        Ok(())
    }
}

impl Picked<'_> {
    /// Whether it takes the values of this column: those of its rows, if it is a component.
    pub fn takes(&self, info: &ColumnInfo) -> bool {
        self.selection.takes_key(&info.key)
            && (info.role == Role::Component || self.takes_resources)
    }

    /// Whether a search has found nothing in `section`, which it was picked from.
    pub fn is_in_vain(&self, section: &Section) -> bool {
        let mut resources = section.columns.iter().filter(|it| it.info.role != Role::Component);
        self.selection.is_search()
            && self.rows.is_empty()
            && !resources.any(|column| self.takes(&column.info))
    }
}

/// The scene that a stored section belongs to.
pub fn scene_of(section: &str) -> &str {
    section.strip_prefix(DATA_PREFIX).unwrap_or(section)
}

fn matches(pattern: &str, name: &str) -> bool {
    pattern == name || pattern.strip_suffix('*').is_some_and(|start| name.starts_with(start))
}

fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern, name))
}

fn keep_only(rows: &mut RowSet, wanted: &HashSet<u32>) {
    *rows = rows.iter().filter(|row| wanted.contains(row)).collect();
}

fn rows_in_scenes(world: &Section, scenes: &[String]) -> Result<HashSet<u32>> {
    let in_scenes = ids(world, SCENE_KEY)?.into_iter();
    Ok(in_scenes.filter(|(_, scene)| matches_any(scenes, scene)).map(|(row, _)| row).collect())
}

/// The rows that `wanted` name, each with the text that names it.
fn find_entities<'a>(section: &Section, wanted: &'a [String]) -> Result<Vec<(&'a str, u32)>> {
    let (names, handles) = (section.names()?, section.handles()?);
    let mut found = Vec::new();
    for text in wanted {
        let mut rows = Vec::from_iter(names.iter().filter(|it| it.1 == *text).map(|it| it.0));
        if let Some(handle) = parse_handle(text) {
            rows.extend(handles.iter().position(|it| *it == handle).map(|row| row as u32));
        }
        if let Some((key, value)) = text.split_once('=') {
            rows.extend(ids(section, key)?.iter().filter(|it| it.1 == value).map(|it| it.0));
        }
        found.extend(rows.into_iter().map(|row| (text.as_str(), row)));
    }
    Ok(found)
}

/// The bits of a handle that is spelt like `7v1`.
pub(crate) fn parse_handle(text: &str) -> Option<u64> {
    let (index, generation) = text.split_once('v')?;
    let generation = generation.parse::<std::num::NonZeroU32>().ok()?;
    Some(u64::from(generation.get()) << 32 | u64::from(index.parse::<u32>().ok()?))
}

/// Each row that has the component `key`, in order, with that value as an id is typed. A row whose
/// value is `None` is left out.
///
/// # Errors
///
/// [`Mismatch`](ErrorKind::Mismatch) if a value cannot serve as an id.
pub fn ids(section: &Section, key: &str) -> Result<Vec<(u32, String)>> {
    let mut found = Vec::new();
    for column in section.component(key) {
        let values = column.values(Threads::ONE)?;
        for (index, (row, value)) in column.owners.iter().zip(values).enumerate() {
            if value == Value::Option(None) {
                continue;
            }
            let Some(text) = id_text(&value, false) else {
                let message = "it cannot serve as an id, which is made of a few numbers or texts";
                let error = Error::new(ErrorKind::Mismatch, message);
                return Err(section.locate(error, column, Some(index)));
            };
            found.push((row, text));
        }
    }
    sort::by_number(&mut found, |(row, _)| u64::from(*row));
    Ok(found)
}

/// A value without the wrappers around it: `42` for `Some(Id { number: 42 })`. Text is quoted only
/// where it is one part of several, so that no two ids are spelt alike.
fn id_text(value: &Value, is_quoted: bool) -> Option<String> {
    Some(match value {
        Value::Bool(it) => it.to_string(),
        Value::Number(it) => it.to_string(),
        Value::Char(it) if is_quoted => format!("{it:?}"),
        Value::Char(it) => it.to_string(),
        Value::Str(it) if is_quoted => format!("{it:?}"),
        Value::Str(it) => it.clone(),
        Value::Bytes(it) if it.len() <= MOST_ID_PARTS => {
            Vec::from_iter(it.iter().map(|byte| format!("{byte:02x}"))).concat()
        }
        Value::Option(None) => "None".to_owned(),
        Value::Option(Some(it)) => id_text(it, is_quoted)?,
        Value::Variant(name, None) => name.to_string(),
        Value::Variant(name, Some(it)) => format!("{name}({})", id_text(it, true)?),
        Value::Struct(fields) if fields.len() == 1 => id_text(&fields[0].1, is_quoted)?,
        Value::Struct(_) | Value::Tuple(_) | Value::Seq(_) => {
            let mut parts = Vec::new();
            for part in value.stream_children() {
                if parts.len() == MOST_ID_PARTS {
                    return None;
                }
                parts.push(id_text(&part, true)?);
            }
            format!("({})", parts.join(","))
        }
        _ => return None,
    })
}
