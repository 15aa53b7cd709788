//! Puts an edited part back into the save that it was taken from.
//!
//! The part says what it was selected by. Selecting again tells what it held, and that is replaced
//! by what it holds now.

use std::collections::{BTreeMap, BTreeSet};

use super::outline::Outline;
use super::targets::Targets;
use super::{decode, mismatch, parse_outline, section};
use crate::Result;
use crate::body::Body;
use crate::envelope::{Meta, ReadOptions, WriteOptions};
use crate::json::meta::MetaText;
use crate::json::part::PartText;
use crate::json::write::implied_by;
use crate::parallel::Threads;
use crate::section::nested::Usual;
use crate::section::{Column, NAME_KEY, Reference, Role, Section};
use crate::stored::{Picked, Selection, StoredSection};

/// The save of `meta` and `body`, with the part in `file` in its place.
///
/// # Errors
///
/// [`Mismatch`](crate::ErrorKind::Mismatch) if `file` is no part of this save, and otherwise as
/// [`Snapshot::from_bytes`](crate::Snapshot::from_bytes).
pub fn read_part(
    file: &[u8],
    meta: &Meta,
    body: &Body,
    options: &ReadOptions,
) -> Result<(Meta, Body)> {
    let text = decode(file)?;
    let mut outline = parse_outline(&text)?;
    let Some(part) = outline.part.take() else {
        return Err(mismatch("it is a whole save, and needs no other to go into"));
    };
    if part != PartText::new(body, &part.selection)? {
        return Err(mismatch("it is a part of another save, or of this one before it was changed"));
    }
    if outline.meta.is_some() {
        return Err(mismatch("a part has no `meta`; only a whole export can change that"));
    }
    let reader = PartReader { text: &text, selection: &part.selection, options };
    let mut edited = body.clone();
    reader.put_stored(&mut outline, &mut edited)?;
    let picked = part.selection.pick(&body.world, true)?;
    reader.put(outline, &picked, &mut edited.world)?;
    // The metadata repeats the keys and versions of the world, which the edit may have changed.
    let meta = MetaText::new(meta, implied_by(&body.world))?;
    Ok((meta.into_meta(implied_by(&edited.world))?, edited))
}

struct PartReader<'a> {
    text: &'a str,
    selection: &'a Selection,
    options: &'a ReadOptions,
}

impl PartReader<'_> {
    fn put_stored(&self, outline: &mut Outline<'_>, body: &mut Body) -> Result<()> {
        let ReadOptions { limits, threads, .. } = *self.options;
        let writing = WriteOptions { limits, threads, ..Default::default() };
        let before = body.stored.view();
        let mut outlines = BTreeMap::new();
        for (name, outline) in std::mem::take(&mut outline.sections).0 {
            outlines.insert(name.into_owned(), outline);
        }
        let mut names = BTreeSet::from_iter(outlines.keys().cloned());
        names.extend(before.names()?.into_iter().filter(|name| self.selection.takes_stored(name)));
        for name in names {
            let old = before.open(&name, threads)?;
            let new = self.edit_stored(&name, old, outlines.remove(&name));
            match new.map_err(|error| error.prefixed(format_args!("in section {name:?}")))? {
                Edit::None => {}
                Edit::Remove => drop(body.stored.remove(&name)),
                Edit::Set(new) => body.stored.insert(&name, StoredSection::new(&new, &writing)?),
            }
        }
        Ok(())
    }

    fn edit_stored(
        &self,
        name: &str,
        old: Option<Section>,
        outline: Option<Outline<'_>>,
    ) -> Result<Edit> {
        let Some(mut section) = old else {
            let new = outline.map(|outline| section::read(outline, self.text, self.options));
            return Ok(new.transpose()?.map_or(Edit::None, Edit::Set));
        };
        let picked = self.selection.pick(&section, false)?;
        let was_exported = self.selection.takes_stored(name) && !picked.is_in_vain(&section);
        let was_whole = self.selection.takes_whole_entities() && !self.selection.is_search();
        match (outline, was_exported) {
            (Some(outline), true) => {
                self.put(outline, &picked, &mut section)?;
                Ok(Edit::Set(section))
            }
            (Some(_), false) => Err(mismatch("the save has it already, outside this part")),
            (None, true) if was_whole => Ok(Edit::Remove),
            (None, true) => {
                Err(mismatch("it cannot be removed, since the part had only some of it"))
            }
            (None, false) => Ok(Edit::None),
        }
    }

    /// Replaces what was `picked` of `section` with what `outline` has.
    fn put(
        &self,
        mut outline: Outline<'_>,
        picked: &Picked<'_>,
        section: &mut Section,
    ) -> Result<()> {
        section::check_members(&outline)?;
        if outline.data_version.0 != section.data_version || outline.scope.0 != section.scope {
            return Err(mismatch("only a whole export can change `data_version` or `scope`"));
        }
        let mut known = std::mem::take(&mut outline.known_keys);
        let usual = Usual::take_from(&mut known).map_err(|error| mismatch(error.message()))?;
        known.retain(|key| !section.known.contains(key));
        section.known.append(&mut known);

        let outside = std::mem::take(&mut outline.outside);
        let (targets, rows) =
            Targets::within(section, &picked.rows, &outline.entities, outside, self.text)?;
        // A column has its values in the order of the rows, and the edit may have moved entities.
        let mut entities = Vec::from_iter(rows.into_iter().zip(outline.entities));
        crate::sort::by_number(&mut entities, |(row, _)| u64::from(*row));
        let rows: Vec<u32>;
        (rows, outline.entities) = entities.into_iter().unzip();

        let threads = self.options.threads;
        let columns = section::columns(&outline, self.text, targets, &usual, self.options)?;
        for column in &mut section.columns {
            if picked.takes(&column.info) || column.info.key == NAME_KEY {
                remove_values(column, &|row| picked.rows.contains(row), threads)?;
            }
        }
        for mut column in columns {
            column.owners = column.owners.iter().map(|entity| rows[entity as usize]).collect();
            add_column(section, column, threads)?;
        }
        section.columns.retain(|column| !column.blocks.is_empty());
        let removed = picked.rows.iter().filter(|row| rows.binary_search(row).is_err()).collect();
        self.remove_entities(section, &removed)?;
        section::check(section, self.options)
    }

    fn remove_entities(&self, section: &mut Section, removed: &BTreeSet<u32>) -> Result<()> {
        if removed.is_empty() {
            return Ok(());
        }
        if !self.selection.takes_whole_entities() {
            let message = "an entity cannot be removed, since the part had only some of its keys";
            return Err(mismatch(message));
        }
        let is_removed = |bits| match Reference::from_bits(bits) {
            Some(Reference::Row(row)) => removed.contains(&row),
            _ => false,
        };
        for column in &section.columns {
            if let Some((index, _)) = column.references(self.options.threads, is_removed)?.first() {
                let error = mismatch("it refers to an entity that was removed from the part");
                return Err(section.locate(error, column, Some(*index)));
            }
        }
        section.remove_rows(removed, self.options.threads)
    }
}

/// What becomes of a stored section.
enum Edit {
    None,
    Remove,
    Set(Section),
}

/// Removes the values of the rows that are `wanted`, or the one value of a resource.
fn remove_values(
    column: &mut Column,
    wanted: &dyn Fn(u32) -> bool,
    threads: Threads,
) -> Result<()> {
    if column.info.role != Role::Component {
        column.blocks.clear();
    }
    column.remove_owners(wanted, threads)
}

/// The values of `new` replace those that their owners have under its key, in whichever version.
fn add_column(section: &mut Section, new: Column, threads: Threads) -> Result<()> {
    for old in &mut section.columns {
        let is_same_key = old.info.role == new.info.role && old.info.key == new.info.key;
        // Two versions of one resource can both be in the part.
        if is_same_key && (new.info.role == Role::Component || old.info == new.info) {
            remove_values(old, &|row| new.owners.contains(row), threads)?;
        }
    }
    match section.columns.iter_mut().find(|old| old.info == new.info && !old.blocks.is_empty()) {
        Some(old) => old.absorb(&new, threads)?,
        None => section.columns.push(new),
    }
    Ok(())
}
