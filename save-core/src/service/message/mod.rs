//! What to tell a player about a failure, a refusal, or progress that is not being saved.
//!
//! `sentence` has the words, and `failure` picks them for an error. `news` picks them for the
//! service's events and lasting states, which know more than their error does.

mod failure;
mod news;
mod sentence;

use std::fmt;

pub use sentence::Sentence;

use crate::Error;

/// What was being done when an error came. Whether progress is safe depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Attempt {
    /// Saving the game.
    Save,
    /// Loading a slot.
    Load,
    /// Taking in a file or a text that the player has brought.
    Import,
    /// Making a file or a text for the player to take away.
    Export,
    /// Listing the saves.
    List,
    /// Copying, renaming, deleting or recovering a save.
    Change,
    /// Syncing with a cloud.
    Sync,
    /// Opening or writing the settings.
    Settings,
    /// Anything else that leaves the world alone. Its message promises nothing about the saves.
    Other,
}

/// A few short sentences for a player. It displays in English; to translate it, look up the
/// [key](Sentence::key) of each of its [`sentences`](Self::sentences).
///
/// ```
/// use save_hecs::Snapshot;
/// use save_hecs::service::{Attempt, Message, Sentence};
///
/// let error = Snapshot::from_bytes(&b"a shopping list"[..]).unwrap_err();
/// let message = Message::new(Attempt::Import, &error);
/// assert_eq!(message.why, Some(Sentence::NotASave));
/// assert_eq!(
///     message.to_string(),
///     "The save could not be imported. That is not a save of this game. \
///      This did not change your saves. Choose another save."
/// );
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Message {
    /// What happened.
    pub what: Sentence,
    /// Why, unless `what` says it all.
    pub why: Option<Sentence>,
    /// Whether progress is safe.
    pub progress: Sentence,
    /// What to do, unless there is nothing that a player can do.
    pub advice: Option<Sentence>,
}

impl Message {
    /// The message for an `error` that ended `attempt`. The service's events have
    /// [their own](super::Event::message).
    pub fn new(attempt: Attempt, error: &Error) -> Self {
        failure::explain(attempt, error)
    }

    /// Its sentences, in the order to show them.
    pub fn sentences(self) -> impl Iterator<Item = Sentence> {
        [Some(self.what), self.why, Some(self.progress), self.advice].into_iter().flatten()
    }
}

impl fmt::Display for Message {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut gap = "";
        for sentence in self.sentences() {
            write!(f, "{gap}{sentence}")?;
            gap = " ";
        }
        Ok(())
    }
}
