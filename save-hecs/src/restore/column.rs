//! Decodes one column into the batches of its rows.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hecs::Entity;
use save_core::codec::{Block, Columns, Report, Values};
use save_core::snapshot::{Column, Role, ScopeKind};

use super::turns::Turns;
use crate::ecs::handles::{HANDLES, bits};
use crate::extension::incoming::Incoming;
use crate::markers::UnknownValue;
use crate::registry::access::Access;
use crate::registry::registration::Registration;
use crate::report::Missing;
use crate::untaken::Untaken;
use crate::world::layout::Layout;
use crate::{Error, ErrorKind, Result, Threads};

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

/// What the threads that decode the columns of one save share.
pub(super) struct ColumnReader<'a> {
    pub save: &'a Incoming,
    pub layout: &'a Layout,
    /// The bits of the handle that a stored reference loads as.
    pub remap: &'a (dyn Fn(u64) -> Option<u64> + Sync),
    /// By their stored bits, the references that are worth reporting.
    pub missing: &'a HashMap<u64, Missing>,
    /// Whether a block may be decoded straight into its batches, which cannot be begun again.
    pub may_read_in_place: bool,
}

impl ColumnReader<'_> {
    /// Decodes the column at `position`. Threads that have run out of columns take some of its blocks.
    pub(super) fn read(&self, position: usize, threads: Threads) -> Result<ColumnOutcome> {
        let column = &self.save.section.columns[position];
        let turns = match self.save.entry(column).map(|entry| entry.access) {
            Some(Access::Direct(direct)) if column.info.role == Role::Component => {
                Some(Turns::new(direct, self.layout, position))
            }
            _ => None,
        };
        let mut outcome = ColumnOutcome::default();
        let mut blocks = column.numbered_blocks().peekable();
        // In waves, so that a large column is never in memory twice.
        while blocks.peek().is_some() {
            let wave = Vec::from_iter(blocks.by_ref().take(16 * threads.count()));
            let reads = threads
                .map(wave, |(first, block)| self.read_block(column, first, block, turns.as_ref()));
            for read in reads {
                outcome.append(read?);
            }
        }
        Ok(outcome)
    }

    /// `first` is the index of the block's first value in `column`.
    fn read_block(
        &self,
        column: &Column,
        first: usize,
        block: &Block,
        turns: Option<&Turns<'_>>,
    ) -> Result<ColumnOutcome> {
        let mut report = Report::default();
        let decoded = self.decode(column, first, block, turns, &mut report);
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
        turns: Option<&Turns<'_>>,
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
        let Some(turns) = turns else {
            outcome.typed.push(value.decode(&HANDLES, &columns, self.remap, report)?);
            if column.info.role == Role::Resource {
                outcome.untaken = Some(self.untaken(column, columns)?);
            }
            return Ok(outcome);
        };
        if self.may_read_in_place
            && let Some(mut route) = turns.take(first)
        {
            value.decode_with(&HANDLES, &columns, self.remap, report, &mut |decoder, report| {
                route.read(decoder, columns.len(), report)
            })?;
            turns.pass_on(route);
        } else {
            let values = value.decode(&HANDLES, &columns, self.remap, report)?;
            turns.hand_in(first, values, columns.len());
        }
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
