//! Takes out the values that will not be loaded, before any batch is laid out for them.

use std::collections::HashSet;

use save_core::baseline::own_column;
use save_core::codec::{Block, Columns, Value};
use save_core::snapshot::{Column, Reference, Role, RowSet, ScopeKind, Section, Target};

use crate::extension::incoming::{EarlyReport, Incoming};
use crate::markers::EMPTIED_KEY;
use crate::registry::registration::Registration;
use crate::{Error, Result, Threads, values};

/// Removes what a salvage load cannot read, and the `drop_if_lost` components whose target is lost.
pub(super) fn unwanted_values(save: &mut Incoming) -> Result<()> {
    let Incoming { section, registry, settings, report, .. } = save;
    let can_lose = !save.keeps_outside_handles && !section.outside.is_empty();
    let mut columns = std::mem::take(&mut section.columns);
    for column in &mut columns {
        let Some((_, entry)) = registry.by_key(&column.info.key) else { continue };
        if settings.salvage {
            skip_unreadable(section, column, entry, settings.threads, report)?;
        }
        if entry.drop_if_lost && can_lose {
            drop_lost(section, column, entry, settings.threads, report)?;
        }
    }
    columns.retain(|column| !column.blocks.is_empty());
    section.columns = columns;
    Ok(())
}

fn skip_unreadable(
    section: &Section,
    column: &mut Column,
    entry: &Registration,
    threads: Threads,
    report: &mut EarlyReport,
) -> Result<()> {
    let by_block = threads.map(column.numbered_blocks().collect(), |(first, block)| {
        match unreadable(section, entry, block, first, threads) {
            Ok(failures) => failures,
            // A damaged block takes all its values with it.
            Err(error) => {
                (first..first + block.len()).map(|index| (index, error.clone())).collect()
            }
        }
    });
    let (indices, errors): (Vec<_>, Vec<_>) = by_block.into_iter().flatten().unzip();
    for (row, error) in column.rows_at(indices.iter().copied()).zip(errors) {
        report.skipped.push((row, entry.key.to_owned(), error.in_component(entry.key)));
    }
    column.remove(&indices, threads)
}

/// The index of each value of `block` that `entry`'s type cannot read, counted from `first`, and why.
fn unreadable(
    section: &Section,
    entry: &Registration,
    block: &Block,
    first: usize,
    threads: Threads,
) -> Result<Vec<(usize, Error)>> {
    let columns = block.open(threads)?;
    let mut failures = Vec::new();
    if try_reading(section, entry, &columns).is_ok() {
        return Ok(failures);
    }
    for (index, value) in (first..).zip(&columns.to_values()?) {
        let alone = Columns::from_values([value]);
        if let Err(error) = alone.and_then(|alone| try_reading(section, entry, &alone)) {
            failures.push((index, error));
        }
    }
    Ok(failures)
}

fn try_reading(section: &Section, entry: &Registration, columns: &Columns) -> Result<()> {
    values::decode(&entry.value, columns, &|bits| section.is_valid(bits).then_some(bits)).map(drop)
}

fn drop_lost(
    section: &Section,
    column: &mut Column,
    entry: &Registration,
    threads: Threads,
    report: &mut EarlyReport,
) -> Result<()> {
    let found = column.references(threads, |bits| {
        section.target(bits).is_some_and(|target| target.name().is_none())
    })?;
    let mut indices: Vec<usize> = found.iter().map(|(index, _)| *index).collect();
    for (row, (_, bits)) in column.rows_at(indices.iter().copied()).zip(&found) {
        // A target that was dead already is no loss.
        if section.target(*bits) == Some(&Target::Unsaved) {
            report.lost.push((row, entry.key.to_owned()));
        }
    }
    report.lost.dedup();
    indices.dedup();
    column.remove(&indices, threads)
}

/// Marks the rows of a whole world that have no component, and that no component refers to. The
/// next restore could not tell otherwise that they are in scope.
pub(super) fn mark_emptied_rows(save: &mut Incoming) -> Result<()> {
    let Incoming { section, registry, settings, .. } = save;
    if section.scope != ScopeKind::All {
        return Ok(());
    }
    let blank = blank_rows(section);
    if blank.is_empty() {
        return Ok(());
    }
    let mut referred = HashSet::new();
    for column in components(section) {
        let found = column.references(settings.threads, |bits| {
            matches!(Reference::from_bits(bits), Some(Reference::Row(row)) if blank.contains(row))
        })?;
        referred.extend(found.into_iter().map(|(_, bits)| bits));
    }
    let emptied: RowSet =
        blank.iter().filter(|&row| !referred.contains(&Reference::Row(row).to_bits())).collect();
    if !emptied.is_empty() {
        let info = own_column(Role::Component, EMPTIED_KEY.to_owned(), registry.data_version());
        let markers = vec![Value::Unit; emptied.len()];
        section.columns.push(Column::from_values(info, emptied, &markers)?);
    }
    Ok(())
}

fn components(section: &Section) -> impl Iterator<Item = &Column> {
    section.columns.iter().filter(|column| column.info.role == Role::Component)
}

/// The rows that have no component.
fn blank_rows(section: &Section) -> RowSet {
    let mut blank = RowSet::default();
    if components(section).any(|column| column.owners.len() == section.rows as usize) {
        return blank;
    }
    // The start and the end of a run in one number, which sorts by the start.
    let mut runs: Vec<u64> = Vec::new();
    for column in components(section) {
        runs.extend(
            column.owners.runs().iter().map(|run| u64::from(run.start) << 32 | u64::from(run.end)),
        );
    }
    runs.sort_unstable();
    let mut covered = 0;
    for run in runs {
        blank.push(covered..(run >> 32) as u32);
        covered = covered.max(run as u32);
    }
    blank.push(covered..section.rows);
    blank
}
