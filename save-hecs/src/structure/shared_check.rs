//! Sees to it that an entity which shares another's data is never left without.
//!
//! A game without a shared type needs this too, for the save of a mod that had one.

use std::collections::HashMap;

use save_core::codec::Value;
use save_core::file::Meta;
use save_core::snapshot::{Column, NAME_KEY, Reference, RowSet, Section};

use crate::extension::incoming::Incoming;
use crate::extension::{self, Extension, Order, RestoreSteps};
use crate::markers::SAME_AS;
use crate::registry::Registry;
use crate::{Error, ErrorKind, Result, Threads};

/// What stands in for shared data until a type needs that.
pub(crate) fn install_default(registry: &mut Registry) {
    extension::install(registry, &NoSharedTypes);
}

struct NoSharedTypes;

impl Extension for NoSharedTypes {
    fn order(&self) -> Order {
        Order::SharedData
    }

    fn stage(&self, _: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        Ok(Some(Box::new(Self)))
    }
}

impl RestoreSteps for NoSharedTypes {
    fn review(&mut self, save: &mut Incoming, _: &Meta) -> Result<()> {
        secure_followers(save)
    }
}

/// Gives a copy of its own to each entity whose holder cannot be relied on, and refuses or skips
/// those whose holder has lost the data.
pub(super) fn secure_followers(save: &mut Incoming) -> Result<()> {
    for position in 0..save.section.columns.len() {
        if let Some(key) = save.section.columns[position].info.key.strip_suffix(SAME_AS) {
            let key = key.to_owned();
            if save.registry.by_key(&key).is_none() && save.registry.is_dropped(&key, "") {
                save.section.columns[position].blocks.clear();
            } else {
                secure_column(save, position, &key)?;
            }
        }
    }
    save.section.columns.retain(|column| !column.blocks.is_empty());
    Ok(())
}

/// The column at `position` has the entities that share another's value under `key`.
fn secure_column(save: &mut Incoming, position: usize, key: &str) -> Result<()> {
    let Incoming { section, registry, settings, report, .. } = save;
    let followers = &section.columns[position];
    let mut copies = Vec::new();
    let mut leaving = Vec::new();
    let values = followers.values(settings.threads)?;
    for (index, (row, value)) in followers.owners.iter().zip(values).enumerate() {
        if let Some(holder) = holder_in(&value)
            && has(section, key, holder)
        {
            // While the type is unknown or not `shared`, the holder may die before anything is shared
            // again. And a merge that keeps live entities may never load a named holder's value.
            let is_reliable = registry.by_key(&followers.info.key).is_some()
                && !(settings.keeps_live() && has(section, NAME_KEY, holder));
            if is_reliable {
                continue;
            }
            copies.push((row, holder));
        } else {
            let message = "the entity whose data it shared no longer has that data";
            let error = Error::new(ErrorKind::Mismatch, message).in_component(key);
            if !settings.salvage {
                return Err(section.locate(error, followers, Some(index)));
            }
            report.skipped.push((Some(row), key.to_owned(), error));
        }
        leaving.push(index);
    }
    section.columns[position].remove(&leaving, settings.threads)?;
    if !copies.is_empty() {
        for column in &mut section.columns {
            if column.info.key == key && !column.owners.is_empty() {
                add_copies(column, &copies, settings.threads)?;
            }
        }
    }
    Ok(())
}

/// The row whose data is shared, given what is saved for an entity that shares it.
pub(crate) fn holder_in(value: &Value) -> Option<u32> {
    let Some(Value::Ref(bits)) = value.child(0) else { return None };
    match Reference::from_bits(*bits) {
        Some(Reference::Row(holder)) => Some(holder),
        _ => None,
    }
}

fn has(section: &Section, key: &str, row: u32) -> bool {
    section.component(key).any(|column| column.owners.contains(row))
}

/// Gives each row of `copies` whose holder is in `column` a value of its own, equal to the holder's.
pub(crate) fn add_copies(
    column: &mut Column,
    copies: &[(u32, u32)],
    threads: Threads,
) -> Result<()> {
    let held: HashMap<u32, Value> = column.owners.iter().zip(column.values(threads)?).collect();
    let mut owners = RowSet::default();
    let mut values = Vec::new();
    for &(row, holder) in copies {
        if let Some(value) = held.get(&holder) {
            owners.push(row..row + 1);
            values.push(value.clone());
        }
    }
    column.absorb(&Column::from_values(column.info.clone(), owners, &values)?, threads)
}
