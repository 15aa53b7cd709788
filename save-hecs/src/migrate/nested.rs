//! Runs the steps of a type on its values inside other values.
//!
//! The type that reads the outer values shows where those are. They are taken out, get their steps
//! together, as a column would, and are put back. Then the same is done for what is nested in them.

use save_core::codec::{Columns, Found, Locator, Report, Sought, Value, ValueType};
use save_core::snapshot::{Column, NestedVersions, Role, RowSet};

use super::editor::SectionEditor;
use super::failures::{self, Failures, is_about_a_value};
use super::step::{Migration, Work};
use super::typed::{self, Conversion};
use super::upgrade::{Migrated, Run};
use super::versions::UNKNOWN;
use super::{chain, nesting, renamed};
use crate::ecs::handles::HANDLES;
use crate::registry::registration::Registration;
use crate::{Error, Result};

/// An error, with the index of the value that it is about.
type Failure = (Option<usize>, Error);

/// One search: for which types, in which values.
struct Search<'s> {
    /// The key of the outer values.
    key: &'s str,
    /// What reads them once the nested values are up to date.
    reader: ValueType,
    sought: Vec<&'s Registration>,
    nested: &'s NestedVersions,
}

/// Where values are.
pub(super) enum Holder<'v> {
    /// In the section's column at this position.
    Column(usize),
    /// They were taken out of other values.
    Taken(&'v mut [Value]),
}

pub(super) struct NestedSteps<'e, 'a> {
    pub editor: &'e mut SectionEditor<'a>,
    pub run: Run<'a>,
    pub done: &'e mut Migrated,
}

impl<'a> NestedSteps<'_, 'a> {
    /// Brings all that is nested in the section's columns up to date, which they themselves are.
    /// A column on which a step fails is removed, and its error goes to `failures`.
    pub(super) fn finish_columns(&mut self, failures: &mut Failures) -> Result<()> {
        let registry = self.run.registry;
        for position in 0..self.editor.section.columns.len() {
            let info = self.editor.section.columns[position].info.clone();
            let Some((_, entry)) = registry.by_key(&info.key) else { continue };
            if entry.is_built_in() || info.nested == *registry.versions() {
                continue;
            }
            let sought = nesting::outdated(registry, &info.nested);
            let search =
                Search { key: entry.key, reader: entry.value, sought, nested: &info.nested };
            if let Err((_, error)) = self.update(&search, &mut Holder::Column(position)) {
                failures.add(error)?;
                self.editor.section.columns[position].blocks.clear();
            }
        }
        self.editor.section.columns.retain(|column| !column.blocks.is_empty());
        Ok(())
    }

    /// Gets the values of `key` ready for its typed `step`, and changes `nested` to what it will be
    /// after that.
    pub(super) fn prepare(
        &mut self,
        key: &str,
        (step, conversion): (&Migration, &Conversion),
        holder: &mut Holder<'_>,
        nested: &mut NestedVersions,
    ) -> Result<(), Failure> {
        let registry = self.run.registry;
        let outdated = nesting::outdated(registry, nested);
        let mut first = outdated.clone();
        first.retain(|entry| step.nesting.comes_after(registry, nested, entry.key));
        let search = Search { key, reader: conversion.old, sought: first.clone(), nested };
        self.update(&search, holder)?;
        for entry in first {
            nested.set(entry.key, entry.version);
            renamed::set_lacking(registry, nested, entry.key, &[]);
        }

        // A type may hold itself. Unless the old type holds today's, the step has to convert those.
        let own = outdated
            .into_iter()
            .find(|it| it.key == key && step.nesting.effects_on(registry, key).is_empty());
        let mut converts_own = false;
        if let Some(own) = own
            && nested.get(key) + 1 == step.name.to
        {
            let search = Search { key, reader: conversion.old, sought: vec![own], nested };
            converts_own = !self.holds_any(&search, holder).map_err(|error| (None, error))?;
        }
        nesting::pass_step(registry, step, key, nested, self.done);
        if converts_own {
            nested.set(key, step.name.to);
        }
        Ok(())
    }

    fn locator<'s>(&self, search: &'s Search<'_>) -> Locator<'s> {
        let mut sought = Vec::with_capacity(search.sought.len());
        for entry in &search.sought {
            let former = renamed::lacking(self.run.registry, search.nested, entry.key);
            let (key, next) = match former.first() {
                Some((key, to)) => (key.as_str(), (*to).max(2)),
                None => (entry.key, search.nested.get(entry.key).max(1) + 1),
            };
            let stored = match Migration::find(self.run.registry, Some(key), next) {
                Some(Migration { work: Work::Typed(conversion), .. }) => conversion.old,
                _ => entry.value,
            };
            sought.push(Sought { name: entry.saved_type_name(), today: entry.value, stored });
        }
        let own = search.sought.iter().position(|entry| entry.key == search.key);
        Locator::new(&search.reader, &HANDLES, &sought, own)
    }

    fn holds_any(&self, search: &Search<'_>, holder: &Holder<'_>) -> Result<bool> {
        let mut locator = self.locator(search);
        let is_in = |locator: &mut Locator<'_>, values: &[Value]| {
            values.iter().any(|value| !locator.find(value, &mut |_, _| None).is_empty())
        };
        let position = match holder {
            Holder::Taken(values) => return Ok(is_in(&mut locator, values)),
            Holder::Column(position) => *position,
        };
        for block in &self.editor.section.columns[position].blocks {
            // The step itself reports a block that is damaged, or salvages what it can.
            let Ok(true) = locator.may_find_in(block, self.run.threads) else { continue };
            if is_in(&mut locator, &block.open(self.run.threads)?.to_values()?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Brings the sought types in the values of `holder` up to date.
    fn update(&mut self, search: &Search<'_>, holder: &mut Holder<'_>) -> Result<(), Failure> {
        if search.sought.is_empty() {
            return Ok(());
        }
        let mut locator = self.locator(search);
        match holder {
            Holder::Taken(values) => self.update_values(search, &mut locator, values).map(drop),
            Holder::Column(position) => {
                self.update_column(search, &mut locator, *position).map_err(|error| (None, error))
            }
        }
    }

    fn update_column(
        &mut self,
        search: &Search<'_>,
        locator: &mut Locator<'_>,
        position: usize,
    ) -> Result<()> {
        let saved = self.editor.section.columns[position].clone();
        let mut column = saved.clone();
        let mut skipped = Vec::new();
        for (number, (first, block)) in saved.numbered_blocks().enumerate() {
            // The load reports a block that is damaged, or salvages the others.
            let Ok(true) = locator.may_find_in(block, self.run.threads) else { continue };
            let mut values = block.open(self.run.threads)?.to_values()?;
            match self.update_values(search, locator, &mut values) {
                Ok(false) => continue,
                Ok(true) => {}
                Err((_, error)) if self.run.salvage && is_about_a_value(&error) => {
                    for (index, value) in (first..).zip(&mut values) {
                        let one = self.update_values(search, locator, std::slice::from_mut(value));
                        skipped.extend(one.err().map(|(_, error)| (index, error)));
                    }
                }
                Err((index, error)) => {
                    let index = index.map(|index| first + index);
                    return Err(self.editor.section.locate(error, &saved, index));
                }
            }
            column.blocks[number] = Columns::from_values(&values)?.into();
        }
        let (indices, errors): (Vec<usize>, Vec<Error>) = skipped.into_iter().unzip();
        for (row, error) in saved.rows_at(indices.iter().copied()).zip(errors) {
            self.done.skipped.push((row, search.key.to_owned(), error.in_component(search.key)));
        }
        column.remove(&indices, self.run.threads)?;
        self.editor.section.columns[position] = column;
        Ok(())
    }

    /// Returns whether any was found. After an error of a step, `values` are as they were.
    fn update_values(
        &mut self,
        search: &Search<'_>,
        locator: &mut Locator<'_>,
        values: &mut [Value],
    ) -> Result<bool, Failure> {
        let mut places: Vec<Vec<(usize, Found)>> = vec![Vec::new(); search.sought.len()];
        for (index, value) in values.iter().enumerate() {
            // What a step makes of a value that may not be its own is only tried, and not reported.
            let mut try_convert = |sought: usize, old: &Value| {
                let done = &mut Migrated::default();
                let mut trial = NestedSteps { editor: &mut *self.editor, run: self.run, done };
                trial.convert(search, search.sought[sought], vec![old.clone()]).ok()?.pop()
            };
            for found in locator.find(value, &mut try_convert) {
                if !found.is_certain {
                    let error = nesting::uncertain(search.key, search.sought[found.sought]);
                    return Err((Some(index), found.locate(error, value)));
                }
                places[found.sought].push((index, found));
            }
        }
        let mut converted = Vec::new();
        for (entry, places) in search.sought.iter().zip(&places) {
            if places.is_empty() {
                continue;
            }
            let old = places.iter().map(|(index, found)| found.get(&values[*index])).collect();
            let new = self.convert(search, entry, old).map_err(|(at, error)| {
                let (index, found) = &places[at.unwrap_or(0)];
                (Some(*index), found.locate(error, &values[*index]))
            })?;
            converted.extend(places.iter().zip(new));
        }
        let found_any = !converted.is_empty();
        let mut may_merge = false;
        for ((index, found), new) in converted {
            found.put(&mut values[*index], new).map_err(|error| (Some(*index), error))?;
            may_merge |= found.is_key_or_element(&values[*index]);
        }
        // Two cells of a fine grid may be one of the coarse grid, and a map keeps only one of them.
        if may_merge {
            for path in locator.merged_in(values).map_err(|error| (None, error))? {
                self.note_dropped(search.key, path);
            }
        }
        Ok(found_any)
    }

    fn note_dropped(&mut self, key: &str, path: String) {
        let dropped = self.run.registry.dropped(key, path);
        if !self.done.dropped.contains(&dropped) {
            self.done.dropped.push(dropped);
        }
    }

    /// The error of a step that has failed with `first` on these nested `values` of `entry`.
    fn failure_of(
        &self,
        (step, conversion): (&Migration, &Conversion),
        entry: &Registration,
        values: &[Value],
        first: Error,
    ) -> Error {
        let info = self.run.registry.column_info(entry, Role::Resource);
        match Column::from_values(info, RowSet::default(), values) {
            Ok(column) => {
                let place = (&*self.editor.section, &column);
                failures::of_step(step, &conversion.old, first, place, self.run)
            }
            // The step began by making a column of them, so this is what it has failed on.
            Err(error) => step.blame(error),
        }
    }

    /// The steps that the values of `entry` lack where `outer` finds them, each with its key.
    fn steps_due(
        &self,
        outer: &Search<'_>,
        entry: &Registration,
    ) -> Result<Vec<(String, &'a Migration)>> {
        let registry = self.run.registry;
        let mut due = renamed::lacking(registry, outer.nested, entry.key);
        match outer.nested.get(entry.key) {
            UNKNOWN => due.insert(0, (entry.key.to_owned(), UNKNOWN)),
            from => {
                chain::check_component(registry, entry.key, from, entry.version)?;
                due.extend((from..entry.version).map(|from| (entry.key.to_owned(), from + 1)));
            }
        }
        let mut steps = Vec::with_capacity(due.len());
        for (key, to) in due {
            if to == UNKNOWN {
                return Err(nesting::unknown_version(outer.key, &key, self.done));
            }
            chain::check_component(registry, &key, to - 1, to)?;
            let step = Migration::find(registry, Some(&key), to).expect("the chain was checked");
            steps.push((key, step));
        }
        Ok(steps)
    }

    /// Gives `values` of the type `entry`, which `outer` has found, all the steps that they lack.
    fn convert(
        &mut self,
        outer: &Search<'_>,
        entry: &Registration,
        mut values: Vec<Value>,
    ) -> Result<Vec<Value>, Failure> {
        let (registry, key) = (self.run.registry, entry.key);
        let (mut nested, mut reader) = (outer.nested.clone(), entry.value);
        for (named, step) in self.steps_due(outer, entry).map_err(|error| (None, error))? {
            let reaches = nesting::reaches(step, entry).map_err(|error| (None, error))?;
            let (true, Work::Typed(conversion)) = (reaches, &step.work) else { continue };
            self.prepare(key, (step, conversion), &mut Holder::Taken(&mut values), &mut nested)?;
            // A new type may wrap the one that keeps the old key, and that has this step now.
            if named != key {
                nested.set(&named, step.name.to);
            }
            if let Some(check) = conversion.check_context {
                check(self.run.context).map_err(|error| (None, error))?;
            }
            let mut report = Report::default();
            let converted = typed::convert_values(
                self.editor,
                conversion,
                &values,
                &mut report,
                self.run.context,
            );
            values = converted.map_err(|error| {
                (report.failed, self.failure_of((step, conversion), entry, &values, error))
            })?;
            for field in report.dropped {
                self.note_dropped(key, field);
            }
            self.done.note(&step.name);
            reader = if conversion.leads_to(entry) { conversion.new } else { entry.value };
        }
        let search =
            Search { key, reader, sought: nesting::outdated(registry, &nested), nested: &nested };
        self.update(&search, &mut Holder::Taken(&mut values))?;
        Ok(values)
    }
}
