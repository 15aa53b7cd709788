//! Sees to it that an entity which shares another's data is never left without.

use std::collections::HashMap;

use save_core::codec::Value;
use save_core::snapshot::{Column, NAME_KEY, Reference, Section};

use super::options::{OnDuplicate, Settings};
use super::prune::Pruned;
use crate::registry::Registry;
use crate::structure::shared::SAME_AS;
use crate::{Error, ErrorKind, Result};

/// Runs once all values that will not be loaded are out of `section`.
pub(super) fn secure(
    section: &mut Section,
    registry: &Registry,
    settings: &Settings,
    pruned: &mut Pruned,
) -> Result<()> {
    let keeps_live = settings.merge && settings.on_duplicate == OnDuplicate::KeepLive;
    let threads = settings.threads;
    for at in 0..section.columns.len() {
        let sharers = &section.columns[at];
        let Some(key) = sharers.info.key.strip_suffix(SAME_AS).map(str::to_owned) else { continue };
        let (mut copies, mut leaving) = (Vec::new(), Vec::new());
        for (index, (row, value)) in sharers.owners.iter().zip(sharers.values(threads)?).enumerate()
        {
            let holder = match value.child(0) {
                Some(Value::Ref(bits)) => Reference::from_bits(*bits),
                _ => None,
            };
            let has =
                |key, holder| section.component(key).any(|column| column.owners.contains(holder));
            match holder {
                // The holder may die while the type is unknown, or stay as it is in a merge.
                Some(Reference::Row(holder)) if has(&key, holder) => {
                    if registry.by_key(&key).is_some() && !(keeps_live && has(NAME_KEY, holder)) {
                        continue;
                    }
                    copies.push((row, holder));
                }
                _ => {
                    let error = Error::new(
                        ErrorKind::Mismatch,
                        "the entity whose data it shared no longer has that data",
                    );
                    let error = error.in_component(&key);
                    if !settings.salvage {
                        return Err(section.locate(error, sharers, Some(index)));
                    }
                    pruned.skipped.push((Some(row), key.clone(), error));
                }
            }
            leaving.push(index);
        }
        section.columns[at].remove(&leaving, threads)?;
        if !copies.is_empty() {
            hand_out(section, &key, &copies, settings)?;
        }
    }
    section.columns.retain(|column| !column.blocks.is_empty());
    Ok(())
}

/// Gives each row of `copies` a value of its own, equal to its holder's.
fn hand_out(
    section: &mut Section,
    key: &str,
    copies: &[(u32, u32)],
    settings: &Settings,
) -> Result<()> {
    for column in section
        .columns
        .iter_mut()
        .filter(|column| column.info.key == key && !column.owners.is_empty())
    {
        let held: HashMap<u32, Value> =
            column.owners.iter().zip(column.values(settings.threads)?).collect();
        let copy = |(row, holder): &(u32, u32)| Some((*row, held.get(holder)?.clone()));
        let (rows, values): (Vec<u32>, Vec<Value>) = copies.iter().filter_map(copy).unzip();
        let copies = Column::from_values(column.info.clone(), rows.into_iter().collect(), &values)?;
        column.absorb(&copies, settings.threads)?;
    }
    Ok(())
}
