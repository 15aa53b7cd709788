//! Shared data during a rebase. A save holds it on one entity, and the others refer to that one,
//! so a patch for it would reach them all. Each gets its own copy for the time of the rebase.

use std::collections::BTreeMap;
use std::sync::Arc;

use save_core::baseline::{Baselines, Row, Rows, are_same};
use save_core::codec::Value;
use save_core::snapshot::{Column, ColumnInfo, Reference, Section};

use crate::Result;
use crate::registry::Registry;
use crate::registry::registration::Registration;
use crate::structure::shared::SharedFns;

/// The entities that shared the values of one type.
pub(super) struct Sharers<'a> {
    registry: &'a Registry,
    data: &'a Registration,
    /// What identifies the column of those that refer to another.
    link: Arc<ColumnInfo>,
    /// By the entity that had the value.
    groups: BTreeMap<u32, Vec<u32>>,
}

/// Takes the columns of one type out of `section`.
fn take(section: &mut Section, registry: &Registry, key: &str) -> Result<Rows> {
    let is_own = |column: &mut Column| {
        !column.owners.is_empty() && registry.canonical(&column.info.key) == key
    };
    let columns = section.columns.extract_if(.., is_own).collect();
    Section { columns, ..Section::default() }.take_rows(|_| true)
}

/// Whether some part has another value of `data` today than in its saved baseline.
fn is_patched(data: &Registration, [saved, today]: [&Baselines; 2]) -> bool {
    for (template, saved) in saved {
        let Some(today) = today.get(template) else { continue };
        for (key, saved) in saved.parts().iter() {
            let today = today.parts().get(key).and_then(|row| row.get(data.key));
            if !are_same(data.keys().find_map(|key| saved.get(key)), today) {
                return true;
            }
        }
    }
    false
}

impl<'a> Sharers<'a> {
    /// Copies the shared data that differs between the saved baselines and today's, or all of it if
    /// the section `loses_parts`, which may be the ones that hold it.
    pub(super) fn unshare_patched(
        section: &mut Section,
        registry: &'a Registry,
        baselines: [&Baselines; 2],
        loses_parts: bool,
    ) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for (_, entry, _) in registry.entries_with::<SharedFns>() {
            if let Some(link) = entry.companion
                && (loses_parts || is_patched(entry, baselines))
            {
                all.extend(Self::unshare(section, registry, entry, link.key)?);
            }
        }
        Ok(all)
    }

    /// Gives each entity that shares a value of `data` a copy. `None` if there is none.
    fn unshare(
        section: &mut Section,
        registry: &'a Registry,
        data: &'a Registration,
        link_key: &str,
    ) -> Result<Option<Self>> {
        let links = take(section, registry, link_key)?;
        let Some((link, _)) = links.values().flat_map(|row| &row.0).next() else { return Ok(None) };
        let (mut values, mut groups) = (take(section, registry, data.key)?, BTreeMap::new());
        for (&row, link) in &links {
            let holder = link.refs().pop().and_then(Reference::from_bits);
            let Some(Reference::Row(holder)) = holder else { continue };
            let Some(value) = values.get(&holder).cloned() else { continue };
            values.insert(row, value);
            groups.entry(holder).or_insert_with(|| vec![holder]).push(row);
        }
        section.put_rows(values)?;
        Ok(Some(Self { registry, data, link: link.clone(), groups }))
    }

    /// Lets those that shared, and whose values are still the same, share again.
    pub(super) fn share(self, section: &mut Section) -> Result<()> {
        let mut values = take(section, self.registry, self.data.key)?;
        for group in self.groups.into_values() {
            let mut holders: Vec<u32> = Vec::new();
            for row in group {
                let Some(own) = values.get(&row) else { continue };
                let Some(&holder) = holders.iter().find(|holder| values[holder].is_same(own))
                else {
                    holders.push(row);
                    continue;
                };
                let entity = Value::Ref(Reference::Row(holder).to_bits());
                let link = Value::Struct(vec![("entity".into(), entity)]);
                values.insert(row, Row(vec![(self.link.clone(), link)]));
            }
        }
        section.put_rows(values)
    }
}
