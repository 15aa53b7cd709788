//! Finds out whether the player has to choose, and between which saves.

use bytes::Bytes;

use super::device::Device;
use super::pair::{Local, Pair, Relation, share_history};
use crate::Result;
use crate::file::{Lineage, Meta, Revision};

/// One side's newest save in a dispute.
#[derive(Clone)]
pub(super) struct Side {
    pub slot: String,
    pub meta: Meta,
    /// Without one, the save is in its slot on this device.
    pub download: Option<Bytes>,
}

impl Side {
    pub fn in_slot(slot: &str, local: &Local) -> Self {
        Self { slot: slot.to_owned(), meta: Meta::clone(&local.meta), download: None }
    }

    pub fn lineage(&self) -> &Lineage {
        &self.meta.lineage
    }

    pub async fn file(&self, device: &Device<'_>) -> Result<Bytes> {
        match &self.download {
            Some(file) => Ok(file.clone()),
            None => device.own_file(&self.slot, self.lineage().revision).await,
        }
    }

    /// This save, or the last one on this device that followed from it in another slot.
    pub fn end_of_line(self, device: &Device<'_>) -> Self {
        let mut last = self;
        loop {
            let Lineage { playthrough, revision, order, .. } = *last.lineage();
            let next = device.saves_of(playthrough).find(|(slot, save)| {
                let next = save.lineage();
                *slot != last.slot && next.parent == Some(revision) && next.order > order
            });
            match next {
                Some((slot, save)) => last = Self::in_slot(slot, save),
                None => return last,
            }
        }
    }
}

/// Two lines of saves that went apart. A side without a save is a deletion.
pub(super) struct Dispute {
    pub slot: String,
    pub local: Option<Side>,
    pub cloud: Option<Side>,
    /// The revisions behind each side. An answer holds only while they stay the same.
    pub ours: Vec<Revision>,
    pub theirs: Vec<Revision>,
    /// Whether the sides share any history, rather than only the name of a slot.
    pub is_related: bool,
}

/// What each side has in a group of slots that the other lacks.
#[derive(Default)]
struct Differences {
    ours: Vec<Revision>,
    theirs: Vec<Revision>,
    local_saves: Vec<Side>,
    cloud_saves: Vec<Side>,
    /// A slot in which neither side came from the other.
    clash: Option<String>,
    has_unrelated_clash: bool,
}

impl Differences {
    fn of(device: &Device<'_>, pairs: &[Pair]) -> Self {
        let mut found = Self::default();
        for pair in pairs {
            let relation = pair.relation();
            if let Relation::Ahead(news) | Relation::Apart(_, news) = relation {
                found.theirs.push(news.lineage().revision);
                if let Some(file) = &news.file {
                    let slot = pair.slot.clone();
                    let meta = news.meta.clone();
                    found.cloud_saves.push(Side { slot, meta, download: Some(file.clone()) });
                }
            }
            let is_only_here = match relation {
                Relation::Apart(ours, theirs) => {
                    let ours = ours.lineage();
                    let theirs = theirs.lineage();
                    if ours.playthrough != theirs.playthrough && !share_history(ours, theirs) {
                        found.has_unrelated_clash = true;
                    }
                    found.clash = Some(pair.slot.clone());
                    true
                }
                Relation::Known => !pair.is_published() && !device.is_unseen(pair),
                Relation::Ahead(_) => false,
            };
            if is_only_here && let Some(ours) = &pair.local {
                found.ours.push(ours.revision());
                found.local_saves.extend(pair.save().map(|save| Side::in_slot(&pair.slot, save)));
            }
        }
        found
    }
}

/// The dispute over a group of slots, if there is one. With `across_slots`, automatic
/// saves are also at odds with another device's that rotation put in a different slot.
pub(super) fn find(device: &Device<'_>, pairs: &[Pair], across_slots: bool) -> Option<Dispute> {
    let mut found = Differences::of(device, pairs);
    let local = newest(found.local_saves);
    let automatic = local.as_ref().map(Side::lineage).filter(|lineage| lineage.automatic);

    let mut went_apart = false;
    if across_slots && let Some(ours) = automatic {
        // One that is itself at odds with the cloud stands on this device's side.
        let arrived = arrived_meanwhile(device, ours);
        let arrived = arrived.filter(|side| !found.ours.contains(&side.lineage().revision));
        went_apart = is_newest_of_playthrough(device, ours)
            && (arrived.is_some() || went_on_elsewhere(ours, &found.cloud_saves, pairs));
        found.theirs.extend(arrived.as_ref().map(|side| side.lineage().revision));
        found.cloud_saves.extend(arrived);
    }
    if found.clash.is_none() && !went_apart {
        return None;
    }

    let slot = local.as_ref().map(|side| side.slot.clone()).or(found.clash)?;
    let mut sides = [local.clone(), newest(found.cloud_saves)];
    if automatic.is_some() {
        // The player may have saved by hand after the last autosave.
        sides = sides.map(|side| side.map(|side| side.end_of_line(device)));
    }
    let [local, cloud] = sides;
    let Differences { ours, theirs, has_unrelated_clash, .. } = found;
    Some(Dispute { slot, local, cloud, ours, theirs, is_related: !has_unrelated_clash })
}

fn newest(saves: Vec<Side>) -> Option<Side> {
    saves.into_iter().max_by_key(|side| side.meta.rank())
}

/// Whether `ours` is the save that its playthrough would be continued from.
fn is_newest_of_playthrough(device: &Device<'_>, ours: &Lineage) -> bool {
    let newest = device.saves_of(ours.playthrough).max_by_key(|(_, save)| save.meta.rank());
    newest.is_some_and(|(_, save)| save.revision() == ours.revision)
}

/// The newest save that sync brought while the game played on without it.
fn arrived_meanwhile(device: &Device<'_>, ours: &Lineage) -> Option<Side> {
    let saves = device.saves_of(ours.playthrough);
    let ahead = saves.filter(|(slot, save)| device.replica.overtakes(slot, save.lineage()));
    let (slot, save) = ahead.max_by_key(|(_, save)| save.lineage().order)?;
    Some(Side::in_slot(slot, save))
}

/// Whether the cloud has a save that is later than all that both sides share.
fn went_on_elsewhere(ours: &Lineage, cloud_saves: &[Side], pairs: &[Pair]) -> bool {
    let shared = pairs.iter().filter(|pair| pair.is_published());
    let last_shared = shared.filter_map(|pair| Some(pair.save()?.lineage().order)).max();
    let mut theirs = cloud_saves.iter().map(Side::lineage);
    theirs.any(|it| it.playthrough == ours.playthrough && Some(it.order) > last_shared)
}
