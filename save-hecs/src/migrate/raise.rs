//! Runs the steps that bring one key of a section to a version, and single untyped steps.

use save_core::snapshot::{Column, ColumnInfo};

use super::data::{SaveData, Versioned};
use super::nested::{Holder, NestedSteps};
use super::step::{Migration, Work, step_error};
use super::typed::{self, Conversion};
use super::{chain, failures, nesting};
use crate::{Error, ErrorKind, Result};

impl SaveData<'_> {
    /// Leaves the values of `key` in the section's columns, at `version`.
    pub(super) fn reach(&mut self, (key, version): Versioned<'_>) -> Result<()> {
        let differs = |column: &Column| column.info.key == key && column.info.version != version;
        if self.editor.open.contains_key(key) || self.editor.section.columns.iter().any(differs) {
            self.editor.flush()?;
        }
        self.raise(key, version)
    }

    /// Runs the steps of `key` that lead to `version`. No column of it may be open.
    pub(super) fn raise(&mut self, key: &str, version: u32) -> Result<()> {
        let registry = self.run.registry;
        // What was typed into JSON without a version has the one that is asked for.
        for Column { info, .. } in &mut self.editor.section.columns {
            if info.key == key && info.version == ColumnInfo::AS_REGISTERED {
                info.version = version;
            }
        }
        loop {
            let own = self.editor.section.columns.iter().filter(|column| column.info.key == key);
            let versions = own.map(|column| column.info.version);
            let Some(from) = versions.filter(|&saved| saved != version).min() else {
                return Ok(());
            };
            if from > version {
                let message = format!("version {version} is asked for, and it is at {from}");
                return Err(Error::new(ErrorKind::Migration, message).in_component(key));
            }
            chain::check_component(registry, key, from, version)?;
            let step =
                Migration::find(registry, Some(key), from + 1).expect("the chain was checked");
            let is_due = |column: &Column| column.info.key == key && column.info.version == from;
            match &step.work {
                Work::Typed(conversion) => {
                    for position in 0..self.editor.section.columns.len() {
                        if is_due(&self.editor.section.columns[position]) {
                            self.run_typed(position, step, conversion)?;
                        }
                    }
                    self.editor.section.columns.retain(|column| !column.blocks.is_empty());
                    self.done.note(&step.name);
                }
                Work::Untyped(_) => {
                    let stored = self.stored.take();
                    self.run_hiding(step, |column| column.info.key == key && !is_due(column))?;
                    self.stored = stored;
                }
            }
            for column in &mut self.editor.section.columns {
                if is_due(column) {
                    column.info.version += 1;
                }
            }
        }
    }

    /// Runs a typed step on the column at `position`.
    fn run_typed(
        &mut self,
        position: usize,
        step: &Migration,
        conversion: &Conversion,
    ) -> Result<()> {
        let ColumnInfo { key, mut nested, .. } = self.editor.section.columns[position].info.clone();
        NestedSteps { editor: &mut self.editor, run: self.run, done: self.done }
            .prepare(&key, (step, conversion), &mut Holder::Column(position), &mut nested)
            .map_err(|(_, error)| error)?;
        typed::convert_column(&mut self.editor, position, step, conversion, self.run, self.done)
            .map_err(|error| {
                let place = (&*self.editor.section, &self.editor.section.columns[position]);
                failures::of_step(step, &conversion.old, error, place, self.run)
            })?;
        self.editor.section.columns[position].info.nested = nested;
        Ok(())
    }

    /// Runs an untyped step, with the columns that are not for it out of its sight.
    pub(super) fn run_hiding(
        &mut self,
        step: &Migration,
        hide: impl Fn(&Column) -> bool,
    ) -> Result<()> {
        let Work::Untyped(work) = &step.work else { return Ok(()) };
        if self.running.contains(&step.name) {
            let message = format!("{} asks for a version that it leads to itself", step.name);
            return Err(Error::new(ErrorKind::Migration, message));
        }
        self.running.push(step.name.clone());
        let outer = std::mem::take(&mut self.rewritten);
        let hidden: Vec<_> =
            self.editor.section.columns.extract_if(.., |column| hide(column)).collect();
        self.editor.sharing.take_from(self.editor.section, self.run.threads)?;
        Error::catch_panic(|| work(self).map_err(step_error))
            .and_then(|()| self.editor.flush())
            .map_err(|error| step.blame(error))?;
        let rewritten = std::mem::replace(&mut self.rewritten, outer);
        for Column { info, .. } in &mut self.editor.section.columns {
            if rewritten.contains(&info.key) {
                nesting::pass_step(self.run.registry, step, &info.key, &mut info.nested, self.done);
            }
        }
        self.editor.section.columns.extend(hidden);
        self.running.pop();
        self.done.note(&step.name);
        Ok(())
    }
}
