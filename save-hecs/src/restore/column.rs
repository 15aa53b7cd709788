//! Decodes one column into the batches of its rows.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hecs::{ColumnBatchBuilder, Entity};
use save_core::codec::{Block, Columns, Report, Values};
use save_core::snapshot::{Column, Role, ScopeKind};

use crate::ecs::handles::{HANDLES, bits};
use crate::extension::incoming::Incoming;
use crate::markers::UnknownValue;
use crate::registry::access::{Access, Direct, Sink};
use crate::registry::registration::Registration;
use crate::report::Missing;
use crate::untaken::Untaken;
use crate::world::layout::{Batch, Layout};
use crate::{Error, ErrorKind, Result};

/// What became of some values. Each `usize` is the index of one in its column.
#[derive(Default)]
pub(super) struct ColumnOutcome {
    /// The blocks that did not go into batches.
    pub typed: Vec<Values>,
    pub unknown: Vec<UnknownValue>,
    /// A resource as it was saved, beside its typed value.
    pub untaken: Option<Untaken>,
    pub dropped: Vec<String>,
    pub warnings: Vec<(usize, String)>,
    /// With the stored bits of the reference.
    pub unresolved: Vec<(usize, u64)>,
}

impl ColumnOutcome {
    fn append(&mut self, mut other: Self) {
        self.typed.append(&mut other.typed);
        self.unknown.append(&mut other.unknown);
        self.untaken = other.untaken;
        self.dropped.append(&mut other.dropped);
        self.warnings.append(&mut other.warnings);
        self.unresolved.append(&mut other.unresolved);
    }
}

/// Where the next values of a column go: so many into this batch, so many into that.
struct Route<'a> {
    batches: &'a [Batch],
    /// The runs that are not used up, each a length and a batch.
    runs: &'a [(u32, usize)],
    /// How much of the first run is.
    used: usize,
}

impl<'a> Route<'a> {
    /// The batch of the next values, and how many of at most `most` go there.
    fn take(&mut self, most: usize) -> Option<(usize, &'a ColumnBatchBuilder)> {
        let &(len, batch) = self.runs.first()?;
        let count = most.min(len as usize - self.used);
        self.used += count;
        if self.used == len as usize {
            self.runs = &self.runs[1..];
            self.used = 0;
        }
        (count > 0).then_some((count, &self.batches[batch].builder))
    }
}

/// What the threads that decode the columns of one save share.
pub(super) struct ColumnReader<'a> {
    pub save: &'a Incoming,
    pub layout: &'a Layout,
    /// The bits of the handle that a stored reference loads as.
    pub remap: &'a (dyn Fn(u64) -> Option<u64> + Sync),
    /// By their stored bits, the references that are worth reporting.
    pub missing: &'a HashMap<u64, Missing>,
}

impl ColumnReader<'_> {
    /// Decodes the column at `position` on this thread, straight into its batches.
    pub(super) fn read(&self, position: usize) -> Result<ColumnOutcome> {
        let column = &self.save.section.columns[position];
        let mut destination = self.destination(position);
        let mut outcome = ColumnOutcome::default();
        for (first, block) in column.numbered_blocks() {
            outcome.append(self.read_block(column, first, block, destination.as_mut())?);
        }
        Ok(outcome)
    }

    /// For a column that would keep the other threads waiting. A batch takes a type's values from
    /// one thread only, so all threads decode and this one moves the values afterwards.
    pub(super) fn read_on_all_threads(&self, position: usize) -> Result<ColumnOutcome> {
        let column = &self.save.section.columns[position];
        let threads = self.save.settings.threads;
        let mut destination = self.destination(position);
        let mut outcome = ColumnOutcome::default();
        let blocks: Vec<_> = column.numbered_blocks().collect();
        // In waves, so that the column is never in memory twice.
        for wave in blocks.chunks(4 * threads.count()) {
            let reads = threads
                .map(wave.to_vec(), |(first, block)| self.read_block(column, first, block, None));
            for read in reads {
                outcome.append(read?);
            }
            let Some((direct, route)) = &mut destination else { continue };
            for (mut values, (_, block)) in outcome.typed.drain(..).zip(wave) {
                let mut placed = 0;
                while let Some((count, batch)) = route.take(block.len() - placed) {
                    direct.place(&mut values, placed..placed + count, batch);
                    placed += count;
                }
            }
        }
        Ok(outcome)
    }

    /// How and where the column's values go into batches, if they are components as they are.
    fn destination(&self, position: usize) -> Option<(Direct, Route<'_>)> {
        let column = &self.save.section.columns[position];
        match self.save.entry(column)?.access {
            Access::Direct(direct) if column.info.role == Role::Component => {
                let Layout { batches, routes } = self.layout;
                Some((direct, Route { batches, runs: &routes[position], used: 0 }))
            }
            _ => None,
        }
    }

    /// `first` is the index of the block's first value in `column`.
    fn read_block(
        &self,
        column: &Column,
        first: usize,
        block: &Block,
        destination: Option<&mut (Direct, Route<'_>)>,
    ) -> Result<ColumnOutcome> {
        let mut report = Report::default();
        let decoded = self.decode(column, first, block, destination, &mut report);
        let mut outcome = decoded.map_err(|error| {
            self.save.section.locate(error, column, report.failed.map(|index| first + index))
        })?;
        outcome.dropped = report.dropped;
        for (index, message) in report.warnings {
            outcome.warnings.push((first + index, message));
        }
        Ok(outcome)
    }

    fn decode(
        &self,
        column: &Column,
        first: usize,
        block: &Block,
        destination: Option<&mut (Direct, Route<'_>)>,
        report: &mut Report,
    ) -> Result<ColumnOutcome> {
        let columns = block.open(self.save.settings.threads)?;
        let mut outcome = ColumnOutcome::default();
        if !self.missing.is_empty() {
            columns.visit_refs(|index, stored| {
                if self.missing.contains_key(&stored) {
                    outcome.unresolved.push((first + index, stored));
                }
            })?;
        }
        let Some(Registration { value, .. }) = self.save.entry(column) else {
            outcome.unknown = self.untyped(column, Arc::unwrap_or_clone(columns))?;
            return Ok(outcome);
        };
        let Some((direct, route)) = destination else {
            outcome.typed.push(value.decode(&HANDLES, &columns, self.remap, report)?);
            if column.info.role == Role::Resource {
                outcome.untaken = Some(self.untaken(column, columns)?);
            }
            return Ok(outcome);
        };
        value.decode_with(&HANDLES, &columns, self.remap, report, &mut |decoder, report| {
            while let Some((count, batch)) = route.take(columns.len() - decoder.index()) {
                (direct.read)(decoder, count, Sink::Batch(batch), report)?;
            }
            Ok(())
        })?;
        Ok(outcome)
    }

    fn untaken(&self, column: &Column, value: Arc<Columns>) -> Result<Untaken> {
        let mut handles = BTreeMap::new();
        value.visit_refs(|_, stored| {
            // Only a field that today's type passes over can point nowhere and not fail the load.
            handles.insert(stored, (self.remap)(stored).unwrap_or(bits(Entity::DANGLING)));
        })?;
        let mut info = column.info.clone();
        info.key = self.save.registry.canonical(&info.key).to_owned();
        Ok(Untaken::new(info, self.save.section.scope == ScopeKind::Custom, value, handles))
    }

    /// The values of an unknown type, with live references.
    fn untyped(&self, column: &Column, mut columns: Columns) -> Result<Vec<UnknownValue>> {
        let mut valid = true;
        columns.map_refs(|stored| {
            let live = (self.remap)(stored);
            valid &= live.is_some();
            live.unwrap_or(stored)
        })?;
        if !valid {
            return Err(Error::new(ErrorKind::Corrupt, "a reference points at no entity"));
        }
        let info = Arc::new(column.info.clone());
        Ok(columns
            .to_values()?
            .into_iter()
            .map(|value| UnknownValue { info: info.clone(), value })
            .collect())
    }
}
