//! The slots that automatic saves take turns in, named like `auto-5f0c19ab7e3d2c41-2`.
//!
//! The store itself says whose turn it is, so a rotation goes on after a restart and a failed
//! save does not advance it.

use super::SlotInfo;
use crate::file::Playthrough;

/// What made a save, for a menu to show in place of a name like `auto-5f0c19ab7e3d2c41-2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SaveKind {
    /// The game or the player named the slot.
    Manual,
    /// An autosave, or a suspended game.
    Auto,
    /// A quicksave.
    Quick,
    /// The one save of a permadeath run.
    Run,
}

impl SaveKind {
    /// The kind of save that belongs in `slot`. It goes by the name, so it knows a damaged one too.
    pub fn of(slot: &str) -> Self {
        // The copy that keeping both sides of a conflict makes is of its original's kind.
        let original = slot.split(' ').next().unwrap_or(slot);
        match Rotation::of(original) {
            Some((Rotation::Auto, _)) => Self::Auto,
            Some((Rotation::Quick, _)) => Self::Quick,
            Some((Rotation::Run, _)) => Self::Run,
            None => Self::Manual,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rotation {
    Auto,
    Quick,
    /// The one slot of a permadeath run.
    Run,
}

impl Rotation {
    /// The first word of its slots' names.
    pub fn name(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Quick => "quick",
            Self::Run => "run",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Auto, Self::Quick, Self::Run].into_iter().find(|rotation| rotation.name() == name)
    }

    pub fn slot(self, playthrough: Playthrough, number: u64) -> String {
        format!("{}-{playthrough}-{number}", self.name())
    }

    /// The reverse of [`Self::slot`].
    pub fn of(slot: &str) -> Option<(Self, Playthrough)> {
        let mut words = slot.split('-');
        let rotation = Self::named(words.next()?)?;
        let playthrough = Playthrough(u64::from_str_radix(words.next()?, 16).ok()?);
        let number = words.next()?.parse().ok()?;
        (rotation.slot(playthrough, number) == slot).then_some((rotation, playthrough))
    }

    /// The first empty one of `count` slots, or else the oldest. A slot whose file must stay, or
    /// that was `passed` over, gives its place to the next number.
    pub(super) fn next_slot(
        self,
        playthrough: Playthrough,
        count: usize,
        slots: &[SlotInfo],
        passed: &[String],
    ) -> String {
        let mut in_use: Vec<(u64, String)> = Vec::new();
        let mut number = 0;
        while in_use.len() < count.max(1) {
            number += 1;
            let slot = self.slot(playthrough, number);
            if passed.contains(&slot) {
                continue;
            }
            let Some(info) = slots.iter().find(|info| info.slot == slot) else { return slot };
            if self == Self::Run && info.is_damaged() {
                return slot;
            }
            if let Some(lineage) = info.lineage()
                && lineage.automatic
                && info.problem.is_none()
            {
                in_use.push((lineage.order, slot));
            }
        }
        in_use.into_iter().min().expect("the loop runs until there is one").1
    }
}
