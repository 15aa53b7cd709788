//! A typed step: each block is read as the old type, converted, and written as the new one.

use std::any::TypeId;

use save_core::codec::{Block, Columns, Plain, Report, Value, ValueType, Values};
use save_core::snapshot::Column;
use save_core::sort;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::editor::SectionEditor;
use super::step::{Migration, StepResult, step_error};
use super::upgrade::{Migrated, Run};
use crate::context::Context;
use crate::ecs::handles::HANDLES;
use crate::registry::registration::Registration;
use crate::{Error, Result, Threads};

/// Converts a `Vec`, and counts the values that it has finished.
type Convert = dyn Fn(Values, &mut usize, Option<&dyn Context>) -> Result<Values> + Send + Sync;

/// Fails unless the context has the type that a step reads.
type CheckContext = fn(Option<&dyn Context>) -> Result<()>;

pub(super) struct Conversion {
    pub old: ValueType,
    pub new: ValueType,
    new_id: TypeId,
    convert: Box<Convert>,
    /// `None` if the step reads no context.
    pub check_context: Option<CheckContext>,
}

/// What became of one block.
#[derive(Default)]
struct ConvertedBlock {
    columns: Option<Columns>,
    dropped: Vec<String>,
    /// What a salvage load left out, by its index in the column.
    skipped: Vec<(usize, Error)>,
}

impl Conversion {
    pub(super) fn new<Old, New>(
        step: impl Fn(Old, Option<&dyn Context>) -> StepResult<New> + Send + Sync + 'static,
    ) -> Self
    where
        Old: Serialize + DeserializeOwned + Send + Sync + 'static,
        New: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        let convert = move |old: Values, done: &mut usize, context: Option<&dyn Context>| {
            let old = old.downcast::<Vec<Old>>().expect("`old` decoded them");
            let mut new = Vec::with_capacity(old.len());
            for value in *old {
                new.push(step(value, context).map_err(step_error)?);
                *done += 1;
            }
            Ok(Box::new(new) as Values)
        };
        Self {
            old: ValueType::of::<Plain<Old>>(),
            new: ValueType::of::<Plain<New>>(),
            new_id: TypeId::of::<New>(),
            convert: Box::new(convert),
            check_context: None,
        }
    }

    /// Whether it returns the type of `entry`.
    pub(super) fn leads_to(&self, entry: &Registration) -> bool {
        entry.component_id() == self.new_id
    }

    /// Reads `columns` as the old type, converts them, and writes them as `new`, with stand-ins.
    fn run(
        &self,
        editor: &SectionEditor<'_>,
        columns: &Columns,
        new: &ValueType,
        report: &mut Report,
        context: Option<&dyn Context>,
    ) -> Result<Columns> {
        let show = |stored| editor.stand_ins.show(stored, editor.section);
        let old = self.old.decode(&HANDLES, columns, &show, report)?;
        let mut done = 0;
        let values = Error::catch_panic(|| (self.convert)(old, &mut done, context))
            .inspect_err(|_| report.failed = Some(done))?;
        new.encode(&HANDLES, columns.len(), report, &|encoder| new.write(&*values, encoder))
    }
}

/// One typed step at work on one section.
struct TypedStep<'a> {
    editor: &'a SectionEditor<'a>,
    salvage: bool,
    threads: Threads,
    conversion: &'a Conversion,
    new: ValueType,
}

impl TypedStep<'_> {
    fn convert(
        &self,
        columns: &Columns,
        report: &mut Report,
        context: Option<&dyn Context>,
    ) -> Result<Columns> {
        self.conversion.run(self.editor, columns, &self.new, report, context)
    }

    fn block(
        &self,
        column: &Column,
        first: usize,
        block: &Block,
        context: Option<&dyn Context>,
    ) -> Result<ConvertedBlock> {
        let mut report = Report::default();
        let converted = block.open(self.threads);
        match converted.and_then(|columns| self.convert(&columns, &mut report, context)) {
            Ok(columns) => Ok(ConvertedBlock {
                columns: Some(columns),
                dropped: report.dropped,
                skipped: Vec::new(),
            }),
            Err(_) if self.salvage => self.salvage(first, block, context),
            Err(error) => {
                Err(self.editor.section.locate(error, column, report.failed.map(|at| first + at)))
            }
        }
    }

    fn salvage(
        &self,
        first: usize,
        block: &Block,
        context: Option<&dyn Context>,
    ) -> Result<ConvertedBlock> {
        let (mut converted, mut kept) = (ConvertedBlock::default(), Vec::new());
        match block.open(self.threads).and_then(|columns| columns.to_values()) {
            Ok(values) => {
                for (index, value) in (first..).zip(values) {
                    let mut report = Report::default();
                    match self.convert(&Columns::from_values([&value])?, &mut report, context) {
                        Ok(one) => kept.append(&mut one.to_values()?),
                        Err(error) => converted.skipped.push((index, error)),
                    }
                    converted.dropped.append(&mut report.dropped);
                }
            }
            Err(error) => {
                converted
                    .skipped
                    .extend((first..first + block.len()).map(|at| (at, error.clone())));
            }
        }
        converted.columns = (!kept.is_empty()).then(|| Columns::from_values(&kept)).transpose()?;
        Ok(converted)
    }
}

/// Runs a typed step on values that were nested in others.
pub(super) fn convert_values(
    editor: &mut SectionEditor<'_>,
    conversion: &Conversion,
    values: &[Value],
    report: &mut Report,
    context: Option<&dyn Context>,
) -> Result<Vec<Value>> {
    let mut new =
        conversion.run(editor, &Columns::from_values(values)?, &conversion.new, report, context)?;
    editor.stand_ins.store(editor.section, |store| new.map_refs(store))?;
    new.to_values()
}

/// Runs a typed step on the column at `position`.
pub(super) fn convert_column(
    editor: &mut SectionEditor<'_>,
    position: usize,
    step: &Migration,
    conversion: &Conversion,
    run: Run<'_>,
    done: &mut Migrated,
) -> Result<()> {
    let mut column = editor.section.columns[position].clone();
    let (key, registry) = (column.info.key.clone(), run.registry);
    // Today's type may be saved through `with`, and is then read that way.
    let today = registry.by_key(&key).map(|(_, entry)| entry).filter(|entry| {
        (entry.version, entry.component_id()) == (step.name.to, conversion.new_id)
            && entry.conversions().is_none()
    });
    let new = today.map_or(conversion.new, |it| it.value);
    let typed_step =
        TypedStep { editor, salvage: run.salvage, threads: run.threads, conversion, new };
    let numbered = column.numbered_blocks();
    let blocks = match conversion.check_context {
        // The context cannot leave this thread. It is checked first, or a salvage load would skip
        // every value for the lack of it.
        Some(check) => {
            check(run.context).map_err(|error| error.in_component(&key))?;
            numbered
                .map(|(first, block)| typed_step.block(&column, first, block, run.context))
                .collect()
        }
        None => run.threads.map(numbered.collect(), |(first, block)| {
            typed_step.block(&column, first, block, None)
        }),
    };

    let mut dropped = Vec::new();
    let mut skipped = Vec::new();
    column.blocks.clear();
    for converted in blocks {
        let mut converted = converted?;
        dropped.append(&mut converted.dropped);
        skipped.append(&mut converted.skipped);
        if let Some(mut columns) = converted.columns {
            let stored = editor.stand_ins.store(editor.section, |store| columns.map_refs(store));
            stored.map_err(|error| error.in_component(&key))?;
            column.blocks.push(columns.into());
        }
    }
    sort::by(&mut dropped, Ord::cmp);
    dropped.dedup();
    done.dropped.extend(dropped.into_iter().map(|field| registry.dropped(&key, field)));
    if !skipped.is_empty() {
        let (indices, errors): (Vec<usize>, Vec<Error>) = skipped.into_iter().unzip();
        for (row, error) in column.rows_at(indices.iter().copied()).zip(errors) {
            done.skipped.push((row, key.clone(), step.blame(error).in_component(&key)));
        }
        let owners = column.owners.iter().enumerate();
        let kept = owners.filter(|(index, _)| indices.binary_search(index).is_err());
        column.owners = kept.map(|(_, row)| row).collect();
    }
    editor.section.columns[position] = column;
    Ok(())
}
