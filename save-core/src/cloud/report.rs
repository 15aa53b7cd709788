//! What a sync did, and what went wrong on the way.

use super::{Conflict, Keep, Quota};
use crate::{Error, ErrorKind, Result};

/// One slot that always times out must not block the others, but an outage need not be
/// found again for each of a thousand.
const MAX_OUTAGES: usize = 3;

/// What one sync did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SyncReport {
    /// The slots whose save or deletion went to the cloud.
    pub uploaded: Vec<String>,
    /// The slots that now hold another device's save.
    pub downloaded: Vec<String>,
    /// The slots whose save another device deleted or erased.
    pub deleted: Vec<String>,
    /// The conflicts that were settled: the slot that holds the winner, and the answer.
    pub resolved: Vec<(String, Keep)>,
    /// The slot of a save that won against the one that the running game continues.
    pub overruled: Option<String>,
    /// The conflicts that wait for an answer.
    pub conflicts: Vec<Conflict>,
    /// Why single slots could not be synced. The others were.
    pub problems: Vec<Error>,
    /// The room in the cloud afterwards.
    pub quota: Option<Quota>,
}

/// The failures of one round of a sync that do not end it.
#[derive(Default)]
pub(super) struct Troubles {
    pub problems: Vec<Error>,
    pub outages: Vec<Error>,
    /// Something changed that this round has not dealt with.
    pub needs_another_round: bool,
}

impl Troubles {
    /// Notes the failure of one step, and passes on only what ends the whole sync.
    pub fn tolerate<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        let error = match outcome {
            Ok(value) => return Ok(Some(value)),
            Err(error) => error,
        };
        match error.kind() {
            ErrorKind::ProfileChanged | ErrorKind::TakenOver => return Err(error),
            ErrorKind::Unavailable if self.outages.len() + 1 >= MAX_OUTAGES => return Err(error),
            ErrorKind::Unavailable => self.outages.push(error),
            ErrorKind::Conflict => self.needs_another_round = true,
            _ => self.problems.push(error),
        }
        Ok(None)
    }
}

/// Makes the sync start over.
pub(super) fn changed() -> Error {
    Error::new(ErrorKind::Conflict, "it changed while it was being synced")
}
