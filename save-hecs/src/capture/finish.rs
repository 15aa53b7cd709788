//! The part of a snapshot that can run on any thread: encoding copies, making sure that all
//! of it loads, turning handles into references, and compressing.

use save_core::codec::{BLOCK_VALUES, Block, Columns, Report};
use save_core::file::Compression;
use save_core::parallel::Maker;
use save_core::snapshot::{Column, Section};

use super::blocks::locate;
use super::link::Linker;
use super::{Captured, ColumnSource, PARALLEL_ENTITIES, PendingBlock};
use crate::ecs::handles::HANDLES;
use crate::ecs::index::{self, Span};
use crate::registry::registration::Registration;
use crate::{Result, Threads};

struct Job<'a> {
    column: usize,
    entry: Option<&'a Registration>,
    first: usize,
    part: PendingBlock,
    maker: Maker,
}

/// A block that may hold references stays open until all are numbered, in a fixed order.
enum Encoded {
    Done(Block),
    Refers(Columns),
}

impl Captured {
    pub(crate) fn finish(
        mut self,
        compression: Option<Compression>,
        threads: Threads,
    ) -> Result<Section> {
        // Values that equal their baseline are left out when the section is written.
        let compression = compression.filter(|_| !self.levels.has_prefabs());
        let rows = Span::total(&self.selection);
        let mut section = Section {
            scope: self.scope,
            data_version: self.registry.data_version(),
            rows: rows as u32,
            known: self.registry.known_keys(),
            ..Section::default()
        };
        let is_large =
            rows >= PARALLEL_ENTITIES || self.columns.iter().any(|it| it.parts.len() > 1);
        let mut jobs = Vec::new();
        for (column, draft) in std::mem::take(&mut self.columns).into_iter().enumerate() {
            let (entry, info) = match draft.info {
                ColumnSource::Registered(entry, role) => {
                    let entry = &self.registry.entries()[entry];
                    (Some(entry), self.registry.column_info(entry, role))
                }
                ColumnSource::Untyped(info) => (None, info),
            };
            let mut next = 0;
            for (part, maker) in draft.parts {
                let first = next;
                next += part.len();
                jobs.push(Job { column, entry, first, part, maker });
            }
            section.columns.push(Column { info, owners: draft.owners, blocks: Vec::new() });
        }

        // A few large values are still compressed in parallel, chunk by chunk.
        let spread = threads.when(is_large);
        let pack = |block: Block| {
            compression.map_or(Ok(block.clone()), |preset| block.compressed(preset, threads))
        };
        let encode = |Job { column, entry, first, part, .. }| {
            let columns = self.encode(entry, part, &section.columns[column], first)?;
            if columns.shape().may_refer() {
                return Ok((column, Encoded::Refers(columns)));
            }
            Ok((column, Encoded::Done(pack(columns.into())?)))
        };
        let encoded = spread.map_by_maker(jobs, |job| job.maker, encode);

        // Linking takes one thread, so the others do the handles meanwhile.
        let (linked, handle_blocks) = spread.join(
            || {
                self.link(encoded, &mut section)?;
                merge_twins(&mut section, threads)?;
                self.levels.append_to(&mut section)?;
                compression.map_or(Ok(()), |preset| section.compress(preset, threads))
            },
            || {
                spread.map(index::cut(self.selection.clone(), BLOCK_VALUES), |spans| {
                    pack(Section::handle_block(&self.entity_index.bits(&spans)))
                })
            },
        );
        linked?;
        let handle_blocks: Vec<Block> = handle_blocks.into_iter().collect::<Result<_>>()?;
        section.handle_blocks.splice(..0, handle_blocks);
        Ok(section)
    }

    /// Adds the blocks to their columns, and the entities without components that they refer to.
    fn link(&self, encoded: Vec<Result<(usize, Encoded)>>, section: &mut Section) -> Result<()> {
        let mut linker = Linker::new(self);
        for encoded in encoded {
            let (column, encoded) = encoded?;
            let block = match encoded {
                Encoded::Done(block) => block,
                Encoded::Refers(mut columns) => {
                    linker.link(&mut columns).map(|()| columns.into())?
                }
            };
            section.columns[column].blocks.push(block);
        }
        linker.finish(section)
    }

    fn encode(
        &self,
        entry: Option<&Registration>,
        part: PendingBlock,
        column: &Column,
        first: usize,
    ) -> Result<Columns> {
        let mut report = Report::default();
        let columns = match (part, entry) {
            (PendingBlock::Encoded(columns), _) => Ok(columns),
            (PendingBlock::Copied(values, len), Some(entry)) => {
                entry.value.encode(&HANDLES, len, &mut report, &|encoder| {
                    entry.value.write(&*values, encoder)
                })
            }
            (PendingBlock::Copied(..), None) => unreachable!("only registered types are copied"),
        };
        // The library's own types load whatever they hold.
        let entry = entry.filter(|entry| !entry.is_built_in());
        let tried = |columns| {
            entry
                .map_or(Ok(()), |entry| entry.value.trial(&HANDLES, &columns, &mut report))
                .map(|()| columns)
        };
        columns.and_then(tried).map_err(|error| {
            let row = column.rows_at(report.failed.map(|index| first + index)).next().flatten();
            let entity =
                row.and_then(|row| self.entity_index.spans(&self.selection).nth(row as usize));
            let name =
                self.names.iter().find(|(named, _)| Some(*named) == entity).map(|(_, name)| name);
            locate(error, &column.info.key, entity, name)
        })
    }
}

/// Joins a component's live values with those that were carried while its mod was away.
fn merge_twins(section: &mut Section, threads: Threads) -> Result<()> {
    section.columns.sort_by(|a, b| a.info.cmp(&b.info));
    while let Some(at) = section.columns.windows(2).position(|pair| pair[0].info == pair[1].info) {
        let twin = section.columns.remove(at + 1);
        section.columns[at].absorb(&twin, threads)?;
    }
    Ok(())
}
