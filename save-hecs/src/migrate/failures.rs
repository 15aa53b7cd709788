//! Gathers all that is wrong with a save once a typed step has failed on it, so that a developer
//! does not learn of the misfits one run at a time.

use save_core::codec::ValueType;
use save_core::snapshot::{Column, Section};

use super::step::Migration;
use super::upgrade::Run;
use crate::restore::misfits;
use crate::{Error, ErrorKind, Result, context};

/// Whether a step has failed on a value, as opposed to being missing or unclear.
pub(super) fn is_about_a_value(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Migration | ErrorKind::Mismatch | ErrorKind::Panic)
}

/// The error of `step`, which has failed with `first` on `column`. If that is a misfit, it comes
/// with the others that the column has for the step's `old` type.
pub(super) fn of_step(
    step: &Migration,
    old: &ValueType,
    first: Error,
    (section, column): (&Section, &Column),
    run: Run<'_>,
) -> Error {
    if !misfits::is_misfit(&first) || run.salvage {
        return step.blame(first);
    }
    // The search goes by the key to leave out what is listed. A nested value's has yet to be placed.
    let mut found = vec![first.clone().in_component(&column.info.key)];
    misfits::search(section, column, old, run.threads, &mut found);
    found[0] = first;
    let all = found.into_iter().map(|error| step.blame(error)).collect();
    Error::all_of(all).expect_err("there is the first")
}

/// The errors of the keys whose steps have failed.
#[derive(Default)]
pub(super) struct Failures(Vec<Error>);

impl Failures {
    /// Lists `error` and its others.
    ///
    /// # Errors
    ///
    /// All so far, if this one leaves no sense in going on.
    pub(super) fn add(&mut self, error: Error) -> Result<()> {
        let lacks_context = context::is_missing(&error);
        // Off the game's thread that is no fault: it leaves the step to a commit that will not come.
        if lacks_context && !self.0.is_empty() {
            return self.stop();
        }
        let is_final = lacks_context || !is_about_a_value(&error);
        self.0.append(&mut error.into_all());
        if is_final { self.stop() } else { Ok(()) }
    }

    /// Fails with all so far, if there are any.
    pub(super) fn stop(&mut self) -> Result<()> {
        Error::all_of(std::mem::take(&mut self.0))
    }

    /// Fails if there are any, and adds the misfits of the columns whose steps went through.
    pub(super) fn finish(mut self, section: &Section, run: Run<'_>) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        for column in &section.columns {
            if let Some((_, entry)) = run.registry.by_key(&column.info.key)
                && !entry.is_built_in()
            {
                misfits::search(section, column, &entry.value, run.threads, &mut self.0);
            }
        }
        self.stop()
    }
}
