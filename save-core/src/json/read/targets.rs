//! The entities that references can name.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::value::RawValue;

use super::cursor::Cursor;
use super::outline::{Absence, Absent, Entity};
use super::{locate, mismatch};
use crate::json::ids::{Labels, handle_of, looks_like_id};
use crate::section::{Outside, Reference, RowSet, Section, Target};
use crate::{Error, ErrorKind, Result};

type Table<'a> = HashMap<Cow<'a, str>, Reference>;

pub(super) struct Targets<'a> {
    ids: Table<'a>,
    names: Table<'a>,
}

impl<'a> Targets<'a> {
    /// Also gives `section` its rows and its outside entities.
    pub(super) fn new(
        section: &mut Section,
        entities: &[Entity<'a>],
        outside: Vec<Absent<'a>>,
        text: &str,
    ) -> Result<Self> {
        let mut this = Self { ids: Table::with_capacity(entities.len()), names: Table::new() };
        let mut handles = Vec::with_capacity(entities.len());
        for (row, entity) in (0..).map(Reference::Row).zip(entities) {
            handles.push(add(&mut this.ids, "id", entity.id, row, text)?);
            add(&mut this.names, "name", entity.name, row, text)?;
        }
        section.push_rows(&handles);
        section.check_handles().map_err(|error| error.with_kind(ErrorKind::DuplicateId))?;

        for (position, absent) in outside.into_iter().enumerate() {
            this.add_outside(section, position, absent, text)?;
        }
        Ok(this)
    }

    /// Those of a part that was taken from the `exported` rows of `section`, and the row of each of
    /// its `entities`. Also gives `section` the rows and the outside entities that are new.
    pub(super) fn within(
        section: &mut Section,
        exported: &RowSet,
        entities: &[Entity<'a>],
        outside: Vec<Absent<'a>>,
        text: &str,
    ) -> Result<(Self, Vec<u32>)> {
        let mut this = Self { ids: Table::new(), names: Table::new() };
        let names = section.names()?;
        let labels = Labels::new(section, &names)?;
        // An exported entity is a target only if the part still has it.
        let mut exported_rows = HashMap::new();
        for row in 0..section.rows {
            let id = labels.id(Reference::Row(row));
            if exported.contains(row) {
                exported_rows.insert(id, row);
            } else {
                this.ids.insert(id.into(), Reference::Row(row));
            }
        }
        for index in 0..section.outside.len() as u32 {
            this.ids.insert(labels.id(Reference::Outside(index)).into(), Reference::Outside(index));
        }
        for (row, name) in names.into_iter().filter(|(row, _)| !exported.contains(*row)) {
            this.names.insert(name.into(), Reference::Row(row));
        }

        let (mut rows, mut new_handles) = (Vec::new(), Vec::new());
        for entity in entities {
            let old_row = read_label("id", entity.id, text)?.and_then(|id| exported_rows.get(&*id));
            let row = old_row.copied().unwrap_or(section.rows + new_handles.len() as u32);
            let handle = add(&mut this.ids, "id", entity.id, Reference::Row(row), text)?;
            add(&mut this.names, "name", entity.name, Reference::Row(row), text)?;
            if old_row.is_none() {
                new_handles.push(handle);
            }
            rows.push(row);
        }
        section.push_rows(&new_handles);
        section.check_handles().map_err(|error| error.with_kind(ErrorKind::DuplicateId))?;

        for (position, absent) in outside.into_iter().enumerate() {
            match read_label("id", absent.id, text)?.and_then(|id| this.ids.get(&*id)) {
                Some(&Reference::Outside(index)) => {
                    section.outside[index as usize].target = target_of(&absent, position)?;
                }
                _ => this.add_outside(section, position, absent, text)?,
            }
        }
        for (index, outside) in (0..).zip(&section.outside) {
            if let Some(name) = outside.target.name() {
                this.names.entry(name.to_owned().into()).or_insert(Reference::Outside(index));
            }
        }
        Ok((this, rows))
    }

    /// `position` is that of `absent` in the text.
    fn add_outside(
        &mut self,
        section: &mut Section,
        position: usize,
        absent: Absent<'a>,
        text: &str,
    ) -> Result<()> {
        let reference = Reference::Outside(section.outside.len() as u32);
        let target = target_of(&absent, position)?;
        if let Some(name) = absent.name {
            self.names.entry(name.0).or_insert(reference);
        }
        let handle = add(&mut self.ids, "id", absent.id, reference, text)?;
        section.outside.push(Outside { handle, target });
        Ok(())
    }

    pub(super) fn find(&self, label: &str) -> Result<Reference> {
        match (self.ids.get(label), self.names.get(label)) {
            (Some(id), Some(name)) if id != name && !looks_like_id(label) => Err(mismatch(
                format_args!("{label:?} is the id of one entity and the name of another"),
            )),
            (Some(found), _) | (_, Some(found)) => Ok(*found),
            (None, None) => Err(mismatch(format_args!(
                "no entity has the id or name {label:?}; \
                 one that is not in the save must be listed under \"outside\""
            ))),
        }
    }
}

fn target_of(absent: &Absent<'_>, position: usize) -> Result<Target> {
    match (&absent.name, &absent.state) {
        (None, Some(Absence::Despawned)) => Ok(Target::Dead),
        (None, Some(Absence::Unsaved)) => Ok(Target::Unsaved),
        (Some(name), None) => Ok(Target::Named(name.0.to_string())),
        _ => {
            let error = mismatch("expected either a `name` or a `state`");
            Err(error.in_element(position).in_field("outside"))
        }
    }
}

fn read_label<'a>(
    what: &str,
    label: Option<&'a RawValue>,
    text: &str,
) -> Result<Option<Cow<'a, str>>> {
    let Some(raw) = label.map(RawValue::get) else { return Ok(None) };
    Cursor::new(raw).string().map(Some).map_err(|it| locate(it.in_field(what), text, raw))
}

/// Enters an id or name, and returns the handle that it spells.
fn add<'a>(
    table: &mut Table<'a>,
    what: &str,
    label: Option<&'a RawValue>,
    reference: Reference,
    text: &str,
) -> Result<u64> {
    let raw = label.map_or("", RawValue::get);
    let Some(label) = read_label(what, label, text)? else { return Ok(0) };
    let handle = handle_of(&label);
    if table.insert(label, reference).is_some() {
        let message = format!("two entities have the {what} {raw}; change or remove one");
        return Err(locate(Error::new(ErrorKind::DuplicateId, message), text, raw));
    }
    Ok(handle)
}
