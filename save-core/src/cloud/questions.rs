//! The conflicts that the game has been told of, and its answers.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::conflict::Reply;
use super::device::Device;
use super::dispute::{Dispute, Side};
use super::pair::{Fetched, Group, Pair};
use super::{Conflict, Keep, OnConflict};
use crate::Result;
use crate::file::{self, Meta, Revision};
use crate::parallel::lock;

#[derive(Clone, Default)]
pub(super) struct Questions(BTreeMap<Group, Question>);

#[derive(Clone)]
struct Question {
    conflict: Conflict,
    theirs: Vec<Revision>,
    /// Held by slot, so that they are not downloaded again while the player thinks.
    downloads: Vec<(String, Fetched)>,
}

#[derive(Clone, Copy)]
pub(super) struct Answer {
    pub keep: Keep,
    /// Rather than by a policy.
    pub is_by_player: bool,
}

impl Questions {
    pub fn conflicts(&self) -> Vec<Conflict> {
        self.0.values().map(|question| question.conflict.clone()).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn close(&mut self, group: &Group) {
        self.0.remove(group);
    }

    pub fn close_unless(&mut self, still_exists: impl Fn(&Group) -> bool) {
        self.0.retain(|group, _| still_exists(group));
    }

    pub fn download_of(&self, slot: &str, revision: Revision) -> Option<Fetched> {
        let mut held = self.0.values().flat_map(|question| &question.downloads);
        let found =
            held.find(|(its_slot, it)| its_slot == slot && it.lineage().revision == revision);
        found.map(|(_, fetched)| fetched.clone())
    }

    /// The answer of the player or the policy. Without one, the question stays open.
    pub async fn ask(
        &mut self,
        device: &Device<'_>,
        group: &Group,
        pairs: &[Pair],
        dispute: &Dispute,
        policy: OnConflict,
    ) -> Result<Option<Answer>> {
        let mut reply: Arc<Reply> = Arc::default();
        if let Some(asked) = self.0.get(group).filter(|asked| asked.theirs == dispute.theirs) {
            match lock(&asked.conflict.reply.0).clone() {
                // Only keeping the cloud's side could discard a save that was not shown.
                Some((keep, shown)) if keep != Keep::Cloud || shown == dispute.ours => {
                    return Ok(Some(Answer { keep, is_by_player: true }));
                }
                Some(_) => {}
                // The dialog that is open stays good, though this device has saved again.
                None => reply = asked.conflict.reply.clone(),
            }
        }
        let conflict = Conflict {
            slot: dispute.slot.clone(),
            local: with_thumbnail(device, dispute.local.as_ref()).await?,
            cloud: with_thumbnail(device, dispute.cloud.as_ref()).await?,
            ours: dispute.ours.clone(),
            reply,
        };
        if let Some(keep) = conflict.by_policy(policy, dispute.is_related) {
            return Ok(Some(Answer { keep, is_by_player: false }));
        }
        let mut downloads = Vec::new();
        for pair in pairs {
            downloads.extend(pair.news.iter().map(|news| (pair.slot.clone(), news.clone())));
        }
        let question = Question { conflict, theirs: dispute.theirs.clone(), downloads };
        self.0.insert(group.clone(), question);
        Ok(None)
    }
}

async fn with_thumbnail(device: &Device<'_>, side: Option<&Side>) -> Result<Option<Meta>> {
    let Some(side) = side else { return Ok(None) };
    file::read_meta(&side.file(device).await?).map(Some)
}
