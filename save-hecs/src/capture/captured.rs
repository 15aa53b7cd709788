//! The part of a snapshot that can run on any thread: encoding copies, making sure that all
//! of it loads, turning handles into references, and compressing.

use hecs::{Entity, World};
use save_core::codec::{BLOCK_VALUES, Block, Columns, Report};
use save_core::file::{Compression, Meta};
use save_core::parallel::{Maker, PARALLEL_BYTES};
use save_core::snapshot::steps::Spread;
use save_core::snapshot::{Column, RowSet, ScopeKind, Section, StoredSections};
use save_core::sort;

use super::link::Linker;
use crate::ecs::handles::HANDLES;
use crate::ecs::index::{self, EntityIndex, Span};
use crate::extension::capture::{ColumnSource, Finishing, PendingBlock, PendingColumn};
use crate::markers::StableId;
use crate::registry::Registry;
use crate::registry::registration::Registration;
use crate::world::waiting::Waiting;
use crate::world::{PARALLEL_ENTITIES, encode};
use crate::{Result, Threads};

/// All that was taken from a world. Its references are still the world's handles.
pub(crate) struct Captured {
    pub registry: Registry,
    pub scope: ScopeKind,
    pub entity_index: EntityIndex,
    /// The saved entities, in the order of their rows.
    pub selection: Vec<Span>,
    /// Every named entity, saved or not.
    pub names: Vec<(Entity, StableId)>,
    pub waiting: Waiting,
    pub columns: Vec<PendingColumn>,
    pub stored: StoredSections,
    pub finishing: Finishing,
}

/// One block, and where it belongs.
struct BlockJob<'a> {
    column: usize,
    entry: Option<&'a Registration>,
    /// The index of its first value in the column.
    first: usize,
    block: PendingBlock,
    maker: Maker,
}

impl BlockJob<'_> {
    /// About how many bytes there are to compress.
    fn bytes(&self) -> u64 {
        match &self.block {
            PendingBlock::Encoded(columns) => columns.shape().weight(),
            PendingBlock::Copied(_, len) => {
                self.entry.map_or(0, |entry| len * entry.type_info().layout().size()) as u64
            }
        }
    }
}

/// A block that may hold references stays open until all are numbered, in a fixed order.
enum EncodedBlock {
    Done(Block),
    Refers(Columns),
}

impl Captured {
    /// The versions of what it holds, by which a menu can tell whether it will load.
    pub(super) fn meta(&self) -> Meta {
        let mut component_versions = Vec::with_capacity(self.columns.len());
        for column in &self.columns {
            let (key, version) = match &column.source {
                ColumnSource::Registered(position, _) => {
                    let entry = &self.registry.entries()[*position];
                    (entry.key, entry.version)
                }
                ColumnSource::Untyped(info) => (&*info.key, info.version),
            };
            if !key.starts_with('$') {
                component_versions.push((key.to_owned(), version));
            }
        }
        sort::by(&mut component_versions, Ord::cmp);
        component_versions.dedup();
        let (data_version, needs) = (self.registry.data_version(), self.finishing.needs.clone());
        let mut nested_versions = Vec::new();
        for (key, version) in self.registry.versions().listed() {
            let can_nest = self.registry.by_key(key).is_some_and(|(_, entry)| entry.can_nest());
            if can_nest && !component_versions.is_empty() {
                nested_versions.push((key.clone(), *version));
            }
        }
        Meta { data_version, component_versions, nested_versions, needs, ..Meta::default() }
    }

    /// Makes the section, in steps. It compresses as it goes if it is told how. With the
    /// unchanged `world`, the index need have only the saved entities.
    pub(super) async fn finish(
        mut self,
        world: Option<&World>,
        mut compression: Option<Compression>,
        threads: Threads,
    ) -> Result<Section> {
        if self.finishing.skips_compression {
            compression = None;
        }
        let additions = std::mem::take(&mut self.finishing.additions);
        let mut pending = std::mem::take(&mut self.columns);
        for (info, encode) in std::mem::take(&mut self.finishing.resources) {
            let source = ColumnSource::Untyped(info);
            let blocks = vec![PendingBlock::Encoded(encode()?).here()];
            pending.push(PendingColumn { source, owners: RowSet::default(), blocks });
        }
        let rows = Span::total(&self.selection);

        let mut section = Section {
            scope: self.scope,
            data_version: self.registry.data_version(),
            rows: rows as u32,
            known: self.registry.known_keys(),
            ..Section::default()
        };
        let jobs = self.add_empty_columns(pending, &mut section);
        let is_heavy = || jobs.iter().map(BlockJob::bytes).sum::<u64>() > PARALLEL_BYTES;
        let spread = Spread::new(threads, rows >= PARALLEL_ENTITIES || is_heavy());
        let encode = |job: BlockJob<'_>| {
            let column = job.column;
            let columns = self.encode(job, &section.columns[column])?;
            if columns.shape().may_refer() {
                return Ok((column, EncodedBlock::Refers(columns)));
            }
            Ok((column, EncodedBlock::Done(compress(columns.into(), compression, threads)?)))
        };
        let encoded = spread.map(jobs, |job| job.maker, encode).await;

        let link = async {
            self.link(world, encoded, &mut section, spread).await?;
            // A mod that has come back has live values beside those that were carried for it.
            section.join_alike(threads)?;
            for add in additions {
                add(&mut section)?;
            }
            match compression {
                Some(preset) => compress_rest(&mut section, preset, threads, spread).await,
                None => Ok(()),
            }
        };
        let pack_handles = |spans: Vec<Span>| {
            let block = Section::handle_block(&self.entity_index.bits(&spans));
            compress(block, compression, threads)
        };
        let spans = index::cut(self.selection.clone(), BLOCK_VALUES);
        let handles = spread.map(spans, |_| Maker::default(), pack_handles);
        // Linking takes one thread, so the others do the handles meanwhile.
        let (linked, handle_blocks) = spread.join(link, handles).await;
        linked?;
        let handle_blocks: Vec<Block> = handle_blocks.into_iter().collect::<Result<_>>()?;
        // Linking has added those of the entities without components, which are the last rows.
        section.handle_blocks.splice(..0, handle_blocks);
        Ok(section)
    }

    /// Gives `section` a column for each of `pending`, and returns their blocks.
    fn add_empty_columns(
        &self,
        pending: Vec<PendingColumn>,
        section: &mut Section,
    ) -> Vec<BlockJob<'_>> {
        let mut jobs = Vec::with_capacity(pending.len());
        for (column, PendingColumn { source, owners, blocks }) in pending.into_iter().enumerate() {
            let (entry, info) = match source {
                ColumnSource::Registered(position, role) => {
                    let entry = &self.registry.entries()[position];
                    (Some(entry), self.registry.column_info(entry, role))
                }
                ColumnSource::Untyped(info) => (None, info),
            };
            let mut first = 0;
            for (block, maker) in blocks {
                let len = block.len();
                jobs.push(BlockJob { column, entry, first, block, maker });
                first += len;
            }
            section.columns.push(Column { info, owners, blocks: Vec::new() });
        }
        jobs
    }

    /// Encodes a block unless it is, and makes sure that it loads.
    fn encode(&self, job: BlockJob<'_>, column: &Column) -> Result<Columns> {
        let mut report = Report::default();
        encode_and_try(job.entry, job.block, &mut report).map_err(|error| {
            let failed = report.failed.map(|index| job.first + index);
            let row = column.rows_at(failed).next().flatten();
            let entity =
                row.and_then(|row| self.entity_index.spans(&self.selection).nth(row as usize));
            let named = self.names.iter().find(|(named, _)| Some(*named) == entity);
            encode::locate(error, &column.info.key, entity, named.map(|(_, name)| name))
        })
    }

    /// Adds the blocks to their columns, and the entities without components that they refer to.
    async fn link(
        &self,
        world: Option<&World>,
        encoded: Vec<Result<(usize, EncodedBlock)>>,
        section: &mut Section,
        spread: Spread,
    ) -> Result<()> {
        let mut linker = Linker::new(self, world);
        for encoded in encoded {
            let (column, encoded) = encoded?;
            let block = match encoded {
                EncodedBlock::Done(block) => block,
                EncodedBlock::Refers(mut columns) => {
                    spread.end_step().await;
                    linker.link(&mut columns)?;
                    columns.into()
                }
            };
            section.columns[column].blocks.push(block);
        }
        linker.finish(section)
    }
}

fn encode_and_try(
    entry: Option<&Registration>,
    block: PendingBlock,
    report: &mut Report,
) -> Result<Columns> {
    let columns = match (block, entry) {
        (PendingBlock::Encoded(columns), _) => columns,
        (PendingBlock::Copied(copied, len), Some(Registration { value, .. })) => {
            value.encode(&HANDLES, len, report, &|encoder| value.write(&*copied, encoder))?
        }
        (PendingBlock::Copied(..), None) => unreachable!("only registered types are copied"),
    };
    // The library's own types load whatever they hold.
    if let Some(entry) = entry
        && !entry.is_built_in()
    {
        entry.value.trial(&HANDLES, &columns, report)?;
    }
    Ok(columns)
}

fn compress(block: Block, compression: Option<Compression>, threads: Threads) -> Result<Block> {
    match compression {
        Some(preset) => block.compressed(preset, threads),
        None => Ok(block),
    }
}

/// Compresses the blocks that were left open for linking, and those that features have added.
async fn compress_rest(
    section: &mut Section,
    preset: Compression,
    threads: Threads,
    spread: Spread,
) -> Result<()> {
    if spread.has_steps() {
        for column in &mut section.columns {
            for block in &mut column.blocks {
                spread.end_step().await;
                *block = block.compressed(preset, threads)?;
            }
        }
    }
    section.compress(preset, threads)
}
