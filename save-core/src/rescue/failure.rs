//! The error of a rescue that can write nothing.

use super::sources::Sources;
use crate::envelope::Remains;
use crate::{Error, ErrorKind, file};

/// Damaged bytes fail in whatever reads them first, so that `cause` is mostly a symptom. This names
/// the damage instead, and the backup to use.
pub(super) fn explain(
    input: &[u8],
    remains: Option<&Remains>,
    cause: Error,
    sources: &Sources<'_>,
) -> Error {
    use ErrorKind::*;
    let is_locked = remains.is_some_and(|remains| remains.has_lost_key);
    let is_body_whole = remains.is_some_and(Remains::is_body_whole) && !is_locked;
    match cause.kind() {
        WrongKey | NotEncrypted | NewerFormat | Io | Refused => return cause,
        Limit if is_body_whole => return cause,
        _ => {}
    }
    let (kind, message) = match file::verify(input) {
        Err(other) if other.kind() == Foreign => {
            // Beside its backups, it is what has become of a save.
            if !sources.has_backups() {
                return other;
            }
            (Corrupt, "the file is so damaged that nothing of a save is left in it".to_owned())
        }
        Err(damage) if matches!(damage.kind(), Corrupt | Truncated) => {
            let reason = match remains {
                None => "nothing of the damaged save can be read",
                Some(_) if is_locked => {
                    "it is encrypted, and either its key is not given or the damage is to what \
                     the key opens"
                }
                Some(_) => "the index of its world is damaged, without which no value can be read",
            };
            (damage.kind(), format!("{}; {reason}", damage.message()))
        }
        _ if matches!(cause.kind(), Corrupt | Truncated | Syntax) => {
            (cause.kind(), format!("the save is damaged: {cause}"))
        }
        _ => return cause,
    };
    Error::new(kind, sources.with_advice(&message, remains)).with_source(cause)
}
