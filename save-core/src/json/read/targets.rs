//! The entities that references can name.

use std::borrow::Cow;
use std::collections::HashMap;

use serde_json::value::RawValue;

use super::cursor::Cursor;
use super::outline::{Absence, Absent, Entity};
use super::{locate, mismatch};
use crate::json::ids::{handle_of, looks_like_id};
use crate::section::{Outside, Reference, Section, Target};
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

        for (index, Absent { id, name, state }) in (0..).zip(outside) {
            let reference = Reference::Outside(index);
            let target = match (name, state) {
                (None, Some(Absence::Despawned)) => Target::Dead,
                (None, Some(Absence::Unsaved)) => Target::Unsaved,
                (Some(name), None) => {
                    this.names.entry(name.0.clone()).or_insert(reference);
                    Target::Named(name.0.into_owned())
                }
                _ => {
                    let error = mismatch("expected either a `name` or a `state`");
                    return Err(error.in_element(index as usize).in_field("outside"));
                }
            };
            let handle = add(&mut this.ids, "id", id, reference, text)?;
            section.outside.push(Outside { handle, target });
        }
        Ok(this)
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

/// Enters an id or name, and returns the handle that it spells.
fn add<'a>(
    table: &mut Table<'a>,
    what: &str,
    label: Option<&'a RawValue>,
    reference: Reference,
    text: &str,
) -> Result<u64> {
    let Some(raw) = label.map(RawValue::get) else { return Ok(0) };
    let label = Cursor::new(raw).string().map_err(|it| locate(it.in_field(what), text, raw))?;
    let handle = handle_of(&label);
    if table.insert(label, reference).is_some() {
        let message = format!("two entities have the {what} {raw}; change or remove one");
        return Err(locate(Error::new(ErrorKind::DuplicateId, message), text, raw));
    }
    Ok(handle)
}
