//! Takes out the values that will not be loaded, before any batch is laid out for them.

use std::collections::HashSet;

use save_core::codec::{Block, Columns, Report, Value};
use save_core::snapshot::{Column, Reference, Role, RowSet, ScopeKind, Section, Target};

use super::options::Settings;
use crate::ecs::handles::HANDLES;
use crate::registry::registration::Registration;
use crate::registry::{EMPTIED_KEY, Registry};
use crate::{Error, Result, Threads};

/// What was taken out, by row; a resource has none.
#[derive(Default)]
pub(crate) struct Pruned {
    pub skipped: Vec<(Option<u32>, String, Error)>,
    /// The components that referred to an entity which was alive and not saved.
    pub lost: Vec<(Option<u32>, String)>,
}

pub(super) fn prune(
    section: &mut Section,
    registry: &Registry,
    settings: &Settings,
) -> Result<Pruned> {
    let mut pruned = Pruned::default();
    let mut columns = std::mem::take(&mut section.columns);
    for column in &mut columns {
        let Some((_, entry)) = registry.by_key(&column.info.key) else { continue };
        if settings.salvage {
            let (indices, errors): (Vec<_>, Vec<_>) =
                unreadable(section, column, entry, settings.threads).into_iter().unzip();
            for (row, error) in column.rows_at(indices.iter().copied()).zip(errors) {
                pruned.skipped.push((row, entry.key.to_owned(), error.in_component(entry.key)));
            }
            column.remove(&indices, settings.threads)?;
        }
        if entry.drop_if_lost && !settings.exact && !section.outside.is_empty() {
            let is_lost = |bits| section.target(bits).is_some_and(|target| target.name().is_none());
            let found = column.references(settings.threads, is_lost)?;
            for (row, (_, bits)) in
                column.rows_at(found.iter().map(|&(index, _)| index)).zip(&found)
            {
                pruned.lost.extend(
                    (section.target(*bits) == Some(&Target::Unsaved))
                        .then(|| (row, entry.key.to_owned())),
                );
            }
            let mut indices: Vec<usize> = found.into_iter().map(|(index, _)| index).collect();
            indices.dedup();
            column.remove(&indices, settings.threads)?;
        }
    }
    pruned.lost.dedup();
    columns.retain(|column| !column.blocks.is_empty());
    section.columns = columns;
    super::sharing::secure(section, registry, settings, &mut pruned)?;
    if section.scope == ScopeKind::All {
        mark_orphans(section, registry, settings.threads)?;
    }
    Ok(pruned)
}

/// Marks the rows that have no component and that no component refers to. The next restore
/// could not tell otherwise that they are in scope.
fn mark_orphans(section: &mut Section, registry: &Registry, threads: Threads) -> Result<()> {
    let components = || section.columns.iter().filter(|column| column.info.role == Role::Component);
    if components().any(|column| column.owners.len() == section.rows as usize) {
        return Ok(());
    }
    let mut runs: Vec<_> =
        components().flat_map(|column| column.owners.runs().iter().cloned()).collect();
    runs.sort_unstable_by_key(|run| run.start);
    let (mut blank, mut covered) = (RowSet::default(), 0);
    for run in runs.into_iter().chain(std::iter::once(section.rows..section.rows)) {
        blank.push(covered..run.start);
        covered = covered.max(run.end);
    }
    if blank.is_empty() {
        return Ok(());
    }
    let is_blank = |bits| matches!(Reference::from_bits(bits), Some(Reference::Row(row)) if blank.contains(row));
    let mut referred = HashSet::new();
    for column in components() {
        referred.extend(column.references(threads, is_blank)?.into_iter().map(|(_, bits)| bits));
    }
    let orphans: RowSet =
        blank.iter().filter(|&row| !referred.contains(&Reference::Row(row).to_bits())).collect();
    if let Some((_, entry)) = registry.by_key(EMPTIED_KEY).filter(|_| !orphans.is_empty()) {
        let values = vec![Value::Unit; orphans.len()];
        section.columns.push(Column::from_values(
            registry.column_info(entry, Role::Component),
            orphans,
            &values,
        )?);
    }
    Ok(())
}

/// The index of each value that `entry`'s type cannot read, and why.
fn unreadable(
    section: &Section,
    column: &Column,
    entry: &Registration,
    threads: Threads,
) -> Vec<(usize, Error)> {
    let remap = |bits| section.is_valid(bits).then_some(bits);
    let read = |columns: &Columns| {
        entry.value.decode(&HANDLES, columns, &remap, &mut Report::default()).map(drop)
    };
    let failures = |block: &Block| {
        let columns = block.open(threads)?;
        let values = if read(&columns).is_ok() { Vec::new() } else { columns.to_values()? };
        let fails = |value| Columns::from_values([value]).and_then(|one| read(&one)).err();
        Ok(values
            .iter()
            .enumerate()
            .filter_map(|(index, value)| Some((index, fails(value)?)))
            .collect())
    };
    let found = threads.map(column.numbered_blocks().collect(), |(first, block)| {
        let failed: Vec<_> = failures(block).unwrap_or_else(|error: Error| {
            (0..block.len()).map(|index| (index, error.clone())).collect()
        });
        failed.into_iter().map(|(index, error)| (first + index, error)).collect::<Vec<_>>()
    });
    found.into_iter().flatten().collect()
}
