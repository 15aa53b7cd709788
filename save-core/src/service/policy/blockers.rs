//! What the game says about the moment the player is in.

use std::fmt;

/// A state of the game during which autosaves wait.
///
/// Any name makes one: `const RACE: Blocker = Blocker("race");`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Blocker(pub &'static str);

impl Blocker {
    /// A fight. Also what [`QuicksaveRule::OutOfCombat`](super::QuicksaveRule) looks at.
    pub const COMBAT: Self = Self("combat");
    /// A cutscene.
    pub const CUTSCENE: Self = Self("cutscene");
    /// A conversation.
    pub const DIALOGUE: Self = Self("dialogue");
    /// The pause menu. Play time and the autosave timer stand still meanwhile.
    pub const PAUSE: Self = Self("pause");
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// What the game has said so far.
#[derive(Debug, Default)]
#[allow(missing_docs, reason = "documented on `Saves`")]
pub struct Situation {
    /// In the order they began.
    pub(super) blockers: Vec<Blocker>,
    pub in_safe_zone: bool,
    pub at_checkpoint: bool,
}

#[allow(missing_docs, reason = "documented on `Saves`")]
impl Situation {
    pub fn set(&mut self, blocker: Blocker, active: bool) {
        if !active {
            self.blockers.retain(|other| *other != blocker);
        } else if !self.has(blocker) {
            self.blockers.push(blocker);
        }
    }

    pub fn has(&self, blocker: Blocker) -> bool {
        self.blockers.contains(&blocker)
    }
}
