//! The slots that automatic saves take turns in. The store itself says whose turn it is,
//! so a rotation goes on after a restart and a failed save does not advance it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::file::Playthrough;
use crate::slots::{AsyncSlots, Head, Loaded, SaveOptions, SlotInfo, SlotStatus};
use crate::{Error, ErrorKind, Result, Snapshot};

/// How many slots a save passes over after finding that it may not replace their files.
const MAX_PASSED: usize = 16;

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
        let is_in = |rotation: Rotation| {
            let number = slot.split('-').nth(1).and_then(|hex| u64::from_str_radix(hex, 16).ok());
            number.is_some_and(|number| slot.starts_with(&rotation.prefix(Playthrough(number))))
        };
        [(Rotation::AUTO, Self::Auto), (Rotation::QUICK, Self::Quick), (Rotation::RUN, Self::Run)]
            .into_iter()
            .find_map(|(rotation, kind)| is_in(rotation).then_some(kind))
            .unwrap_or(Self::Manual)
    }
}

/// The first word of a rotation's slot names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rotation(&'static str);

impl Rotation {
    pub const AUTO: Self = Self("auto");
    pub const QUICK: Self = Self("quick");
    /// The one slot of a permadeath run.
    pub const RUN: Self = Self("run");

    #[cfg(target_family = "wasm")]
    pub fn name(self) -> &'static str {
        self.0
    }

    #[cfg(target_family = "wasm")]
    pub fn named(name: &str) -> Option<Self> {
        [Self::AUTO, Self::QUICK, Self::RUN].into_iter().find(|rotation| rotation.0 == name)
    }

    fn prefix(self, playthrough: Playthrough) -> String {
        format!("{}-{playthrough}-", self.0)
    }

    /// Saves in the first empty one of `count` slots, or else over the oldest.
    pub async fn save(
        self,
        slots: &AsyncSlots,
        count: usize,
        playthrough: Playthrough,
        snapshot: &Snapshot,
        options: &SaveOptions,
    ) -> Result<SlotInfo> {
        let heads = slots.heads().await?;
        let prefix = self.prefix(playthrough);
        let mut passed = Vec::new();
        loop {
            let slot = next_turn(&heads, &prefix, count, &passed);
            match slots.save_with(&slot, snapshot, options).await {
                // Only the whole file shows some damage, and only a key that it is locked.
                Err(error) if is_about_the_file(&error) && passed.len() < MAX_PASSED => {
                    passed.push(slot);
                }
                outcome => return outcome,
            }
        }
    }

    /// The newest good save of `playthrough`, or else of the one that was last saved.
    pub async fn read_newest(
        self,
        slots: &AsyncSlots,
        playthrough: Option<Playthrough>,
    ) -> Result<Loaded> {
        let not_found = || Error::new(ErrorKind::NotFound, "there is no quicksave");
        let mut saves = slots.list().await?;
        let last_played = saves.iter().find_map(|info| Some(info.lineage()?.playthrough));
        let prefix = self.prefix(playthrough.or(last_played).ok_or_else(not_found)?);
        saves.retain(|info| info.slot.starts_with(&prefix));
        // A file of unknown age may be the newest, so it is tried first.
        saves.sort_by_key(|info| Reverse(info.lineage().map_or(u64::MAX, |it| it.order)));

        let order = |loaded: &Loaded| loaded.snapshot.meta().lineage.order;
        let (mut best, mut damage) = (None::<Loaded>, None);
        for SlotInfo { slot, .. } in saves {
            let loaded = match slots.read(&slot).await {
                Err(error) if SlotStatus::of(&error) == SlotStatus::Damaged => {
                    damage.get_or_insert(error);
                    continue;
                }
                loaded => loaded?,
            };
            let is_whole = loaded.fell_back.is_none();
            damage = damage.or(loaded.fell_back.clone());
            best = best.into_iter().chain([loaded]).max_by_key(order);
            if is_whole {
                break;
            }
        }
        let mut best = best.ok_or_else(|| damage.clone().unwrap_or_else(not_found))?;
        best.fell_back = damage;
        Ok(best)
    }
}

/// A slot whose file must stay gives its place in the rotation to the next number.
fn next_turn(
    heads: &BTreeMap<String, Head>,
    prefix: &str,
    count: usize,
    passed: &[String],
) -> String {
    let age = |slot: String| match heads.get(&slot) {
        _ if passed.contains(&slot) => None,
        Some(Head::Saved(info)) => {
            let lineage = info.lineage().filter(|it| it.automatic && info.problem.is_none())?;
            Some((Some(lineage.order), slot))
        }
        _ => Some((None, slot)),
    };
    let turns = (1..).filter_map(|number: u64| age(format!("{prefix}{number}")));
    // With more turns than files, one of the first is empty.
    let oldest = turns.take(count.clamp(1, heads.len() + 1)).min_by_key(|(order, _)| *order);
    oldest.expect("the numbers do not run out").1
}

fn is_about_the_file(error: &Error) -> bool {
    SlotStatus::of(error) != SlotStatus::Unreadable
}
