//! Decodes one column into the batches of its rows.

use std::collections::HashMap;
use std::sync::Arc;

use hecs::ColumnBatchBuilder;
use save_core::codec::{Block, Columns, Decoder, Report, Values};
use save_core::snapshot::{Column, Role};

use super::stage::Staged;
use crate::ecs::handles::HANDLES;
use crate::registry::access::{Access, Direct, Sink};
use crate::registry::registration::Registration;
use crate::report::Missing;
use crate::world::layout::Layout;
use crate::world::unknown::UnknownValue;
use crate::{Error, ErrorKind, Result};

/// What the stored references load as.
pub(super) struct Links<'a> {
    pub remap: &'a (dyn Fn(u64) -> Option<u64> + Sync),
    /// By their stored bits, the references that are worth reporting.
    pub missing: &'a HashMap<u64, Missing>,
}

/// What became of some values. Each `usize` is the index of one in its column.
#[derive(Default)]
pub(super) struct Outcome {
    /// The blocks that did not go into batches.
    pub typed: Vec<Values>,
    pub unknown: Vec<UnknownValue>,
    pub dropped: Vec<String>,
    pub warnings: Vec<(usize, String)>,
    pub unresolved: Vec<(usize, u64)>,
}

impl Outcome {
    fn append(&mut self, mut other: Self) {
        self.typed.append(&mut other.typed);
        self.unknown.append(&mut other.unknown);
        self.dropped.append(&mut other.dropped);
        self.warnings.append(&mut other.warnings);
        self.unresolved.append(&mut other.unresolved);
    }
}

/// Where the next values of a column go: so many into this batch, so many into that.
struct Route<'i, 'a> {
    runs: &'i mut dyn Iterator<Item = (usize, &'a ColumnBatchBuilder)>,
    /// What is left of the current run.
    run: Option<(usize, &'a ColumnBatchBuilder)>,
}

impl<'a> Route<'_, 'a> {
    /// The batch of the next values, and how many of at most `most` go there.
    fn take(&mut self, most: usize) -> Option<(usize, &'a ColumnBatchBuilder)> {
        let (left, batch) = self.run.take().or_else(|| self.runs.next())?;
        self.run = (left > most).then(|| (left - most, batch));
        (most > 0).then_some((left.min(most), batch))
    }
}

impl Staged {
    /// A batch takes a type's values from one thread only. With `spread`, for a column that
    /// would keep the others waiting, all threads decode and the values are moved afterwards.
    pub(super) fn read_column(
        &self,
        position: usize,
        layout: &Layout,
        links: &Links<'_>,
        spread: bool,
    ) -> Result<Outcome> {
        let column = &self.section.columns[position];
        let direct = match self.entry(column) {
            Some(Registration { access: Access::Direct(direct), .. })
                if column.info.role == Role::Component =>
            {
                Some(direct)
            }
            _ => None,
        };
        let runs = layout.routes[position]
            .iter()
            .map(|&(len, batch)| (len as usize, &layout.batches[batch].builder));
        let (mut route, mut outcome) =
            (Route { runs: &mut { runs }, run: None }, Outcome::default());
        if !spread {
            for (first, block) in column.numbered_blocks() {
                outcome.append(self.read_block(
                    column,
                    first,
                    block,
                    links,
                    direct.map(|direct| (direct, &mut route)),
                )?);
            }
            return Ok(outcome);
        }
        let (threads, blocks) =
            (self.settings.threads, column.numbered_blocks().collect::<Vec<_>>());
        for wave in blocks.chunks(4 * threads.count()) {
            for read in threads.map(wave.to_vec(), |(first, block)| {
                self.read_block(column, first, block, links, None)
            }) {
                outcome.append(read?);
            }
            let Some(direct) = direct else { continue };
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

    fn read_block(
        &self,
        column: &Column,
        first: usize,
        block: &Block,
        links: &Links<'_>,
        into: Option<(&Direct, &mut Route<'_, '_>)>,
    ) -> Result<Outcome> {
        let (mut outcome, mut report) = (Outcome::default(), Report::default());
        let read = |columns: Arc<Columns>| {
            if !links.missing.is_empty() {
                columns.visit_refs(|index, stored| {
                    if links.missing.contains_key(&stored) {
                        outcome.unresolved.push((first + index, stored));
                    }
                })?;
            }
            match (self.entry(column), into) {
                (Some(entry), Some((direct, route))) => {
                    let read = &mut |decoder: &Decoder<'_>, report: &mut Report| {
                        while let Some((count, batch)) = route.take(columns.len() - decoder.index())
                        {
                            (direct.read)(decoder, count, Sink::Batch(batch), report)?;
                        }
                        Ok(())
                    };
                    entry.value.decode_with(&HANDLES, &columns, links.remap, &mut report, read)?;
                }
                (Some(entry), None) => outcome.typed.push(entry.value.decode(
                    &HANDLES,
                    &columns,
                    links.remap,
                    &mut report,
                )?),
                (None, _) => outcome.unknown = carry(column, Arc::unwrap_or_clone(columns), links)?,
            }
            Ok(())
        };
        let read = block.open(self.settings.threads).and_then(read);
        read.map_err(|error| {
            self.section.locate(error, column, report.failed.map(|index| first + index))
        })?;
        let warnings =
            report.warnings.into_iter().map(|(index, message)| (first + index, message)).collect();
        Ok(Outcome { dropped: report.dropped, warnings, ..outcome })
    }
}

/// The values of an unknown type, with live references.
fn carry(column: &Column, mut columns: Columns, links: &Links<'_>) -> Result<Vec<UnknownValue>> {
    let mut valid = true;
    columns.map_refs(|stored| {
        let live = (links.remap)(stored);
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
