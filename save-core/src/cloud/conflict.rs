//! A conflict as the game sees it, and the answers to it.

use std::cmp::Ordering;
use std::fmt;
use std::sync::{Arc, Mutex};

use crate::file::{Meta, Playthrough, Revision};
use crate::parallel::lock;
use crate::{Error, ErrorKind, Result};

/// Which side of a [`Conflict`] goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    /// This device's.
    Local,
    /// The cloud's.
    Cloud,
    /// This device's, with the cloud's in a new slot beside it. Against a deletion, the save.
    Both,
}

/// How conflicts are answered.
///
/// Every policy but `Ask` keeps both of two unrelated games that share a slot's name,
/// so a fresh install never replaces real progress.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnConflict {
    /// The game is asked. Until it answers, both sides stay as they are.
    #[default]
    Ask,
    /// Always this answer. Where both cannot be kept, as `MostPlayed`.
    Keep(Keep),
    /// The longer play time wins, and a save wins over a deletion. A tie keeps both if it can.
    MostPlayed,
}

/// Two saves of which neither came from the other, or a save and a deletion.
///
/// A playthrough that has gone two ways in its autosaves or quicksaves is one conflict, which
/// shows the newest save of each side.
#[derive(Clone)]
#[non_exhaustive]
pub struct Conflict {
    /// The slot concerned.
    pub slot: String,
    /// This device's save, with its thumbnail. `None` if it was deleted here.
    pub local: Option<Meta>,
    /// The cloud's save, with its thumbnail. `None` if another device deleted it.
    pub cloud: Option<Meta>,
    /// The revisions behind `local`.
    pub(super) ours: Vec<Revision>,
    /// Shared by all conflicts over the same saves of the cloud.
    pub(super) reply: Arc<Reply>,
}

/// The game's answer, with the local revisions that it had been shown.
#[derive(Default)]
pub(super) struct Reply(pub Mutex<Option<(Keep, Vec<Revision>)>>);

impl Conflict {
    /// Gives the player's answer, which the next sync carries out. The service starts one at once.
    ///
    /// The losing save goes to [`Shelf::Kept`](crate::store::Shelf::Kept), unless it is a
    /// permadeath save. An answer never discards a save that is newer than the ones shown:
    /// the conflict is raised again instead.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Refused`] for [`Keep::Both`] unless [`Self::can_keep_both`].
    pub fn resolve(&self, keep: Keep) -> Result<()> {
        if keep == Keep::Both && !self.can_keep_both() {
            let message = "a permadeath playthrough cannot be kept twice";
            return Err(Error::new(ErrorKind::Refused, message).in_slot(&self.slot));
        }
        *lock(&self.reply.0) = Some((keep, self.ours.clone()));
        Ok(())
    }

    /// False if both sides are the same permadeath playthrough.
    pub fn can_keep_both(&self) -> bool {
        let (Some(local), Some(cloud)) = (&self.local, &self.cloud) else { return true };
        let ours = &local.lineage;
        let theirs = &cloud.lineage;
        ours.playthrough != theirs.playthrough || !(ours.permadeath || theirs.permadeath)
    }

    pub(crate) fn is_answered(&self) -> bool {
        lock(&self.reply.0).is_some()
    }

    /// Whether the player has chosen the cloud's save over this device's of `playthrough`.
    pub(crate) fn is_answered_against(&self, playthrough: Playthrough) -> bool {
        matches!(*lock(&self.reply.0), Some((Keep::Cloud, _)))
            && self.cloud.is_some()
            && self.local.as_ref().is_some_and(|local| local.lineage.playthrough == playthrough)
    }

    /// Whether the two are one question, though this device may have saved again between them.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.reply, &other.reply)
    }

    /// The answer that `policy` gives. The sides are `related` if they share any history.
    pub(super) fn by_policy(&self, policy: OnConflict, related: bool) -> Option<Keep> {
        let play_time = |side: &Option<Meta>| side.as_ref().map(|meta| meta.play_time);
        let most_played = match play_time(&self.local).cmp(&play_time(&self.cloud)) {
            Ordering::Less => Keep::Cloud,
            Ordering::Equal if self.can_keep_both() => Keep::Both,
            _ => Keep::Local,
        };
        match policy {
            OnConflict::Ask => None,
            _ if !related => Some(Keep::Both),
            OnConflict::Keep(keep) if keep != Keep::Both || self.can_keep_both() => Some(keep),
            _ => Some(most_played),
        }
    }
}

impl fmt::Debug for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let revision = |side: &Option<Meta>| side.as_ref().map(|meta| meta.lineage.revision);
        f.debug_struct("Conflict")
            .field("slot", &self.slot)
            .field("local", &revision(&self.local))
            .field("cloud", &revision(&self.cloud))
            .finish_non_exhaustive()
    }
}
