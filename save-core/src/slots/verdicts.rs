//! The answers to conflicts, as far as they concern a running game.
//!
//! Sync decides a conflict from what it found in the slots a moment ago, while the game may be
//! saving or loading. So it does not say who is overruled. It records who lost, and any game
//! that began before that can look itself up, also one whose load was still under way.
//!
//! | state | sync | a save of the loser |
//! |---|---|---|
//! | none | may claim a verdict, if no save has begun since it read the slots | is written, and makes sync look again |
//! | claimed | is putting the winner in its slot; withdraws the claim if that fails | is told that it lost |
//! | carried out | goes on with the other slots | is told that it lost, and where the winner is |

use std::collections::BTreeMap;

use super::game::{Game, Tick};
use crate::file::{Playthrough, Revision};

/// The games that an answer goes against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Loser {
    /// The cloud won: whatever is being played of this playthrough.
    Playthrough(Playthrough),
    /// This device won: a game that was loaded from the cloud's save meanwhile.
    Save(Revision),
    /// One side was a deletion, so there is nothing else to play.
    Nobody,
}

impl Loser {
    fn is(self, game: &Game) -> bool {
        match self {
            Self::Playthrough(playthrough) => game.playthrough() == playthrough,
            Self::Save(revision) => game.history().parent == Some(revision),
            Self::Nobody => false,
        }
    }
}

struct Verdict {
    loser: Loser,
    at: Tick,
    /// The slot of the winner.
    slot: String,
    /// The winner's revision before and after it was made the newest.
    winner: [Revision; 2],
}

/// How many saves of each playthrough had ended at some moment.
#[derive(Clone, Default)]
pub(crate) struct SaveCounts(BTreeMap<Playthrough, u64>);

impl SaveCounts {
    fn of(&self, playthrough: Playthrough) -> u64 {
        self.0.get(&playthrough).copied().unwrap_or(0)
    }

    fn add(&mut self, playthrough: Playthrough) {
        *self.0.entry(playthrough).or_default() += 1;
    }
}

#[derive(Default)]
pub(super) struct Verdicts {
    saves_begun: SaveCounts,
    saves_ended: SaveCounts,
    claimed: Vec<Loser>,
    carried_out: Vec<Verdict>,
}

impl Verdicts {
    pub fn begin_save(&mut self, playthrough: Playthrough) {
        self.saves_begun.add(playthrough);
    }

    pub fn end_save(&mut self, playthrough: Playthrough) {
        self.saves_ended.add(playthrough);
    }

    pub fn saves_ended(&self) -> SaveCounts {
        self.saves_ended.clone()
    }

    /// Fails if `playthrough` has a save that had not `ended` when sync read the slots.
    pub fn claim(&mut self, loser: Loser, playthrough: Playthrough, ended: &SaveCounts) -> bool {
        if self.saves_begun.of(playthrough) != ended.of(playthrough) {
            return false;
        }
        self.claimed.push(loser);
        true
    }

    pub fn withdraw(&mut self, loser: Loser) {
        if let Some(at) = self.claimed.iter().position(|claimed| *claimed == loser) {
            self.claimed.remove(at);
        }
    }

    pub fn carry_out(&mut self, loser: Loser, slot: &str, winner: [Revision; 2], at: Tick) {
        self.carried_out.push(Verdict { loser, at, slot: slot.to_owned(), winner });
    }

    /// Whether a verdict against `game` is claimed or carried out.
    pub fn has_lost(&self, game: &Game) -> bool {
        self.claimed.iter().any(|loser| loser.is(game)) || self.winner_over(game).is_some()
    }

    /// The slot of the save that has won against `game`.
    pub fn winner_over(&self, game: &Game) -> Option<&str> {
        let mut since = self.carried_out.iter().rev().take_while(|it| it.at > game.began());
        let verdict = since.find(|verdict| verdict.loser.is(game))?;
        let parent = game.history().parent;
        let is_the_winner = parent.is_some_and(|parent| verdict.winner.contains(&parent));
        (!is_the_winner).then_some(&*verdict.slot)
    }
}
