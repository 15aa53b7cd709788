//! The two sides of one slot, and what ancestry says about them. Nothing here does I/O or reads
//! a clock.

use std::sync::Arc;

use bytes::Bytes;

use super::names::Listed;
use crate::file::{Lineage, Meta, Playthrough, Revision};
use crate::slots::{HeldPacks, Rotation};

/// The slots that are settled together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Group {
    /// These go first, as one may hold the latest save of a playthrough.
    Slot(String),
    /// Those that the service rotates through for one playthrough, and any other slot in which
    /// that playthrough has gone two ways.
    Playthrough(Playthrough),
}

impl Group {
    pub fn of(slot: &str) -> Self {
        match Rotation::of(slot) {
            Some((_, playthrough)) => Self::Playthrough(playthrough),
            None => Self::Slot(slot.to_owned()),
        }
    }
}

/// The last thing that happened to a slot on this device.
#[derive(Clone)]
pub(super) struct Local {
    /// May lack the thumbnail. It is large, and every round copies and sorts all of these.
    pub meta: Arc<Meta>,
    /// The size of the file; `None` for a deletion.
    pub size: Option<u64>,
}

impl Local {
    pub fn deletion(lineage: Lineage) -> Self {
        Self { meta: Arc::new(Meta { lineage, ..Meta::default() }), size: None }
    }

    pub fn lineage(&self) -> &Lineage {
        &self.meta.lineage
    }

    pub fn revision(&self) -> Revision {
        self.lineage().revision
    }

    pub fn is_deleted(&self) -> bool {
        self.size.is_none()
    }
}

/// A revision of a slot that came from the cloud, and was checked.
#[derive(Clone)]
pub(super) struct Fetched {
    pub meta: Meta,
    /// `None` for a deletion.
    pub file: Option<Bytes>,
    /// The packs that the file names. They are in the folder, so it can be put anywhere there.
    pub _packs: HeldPacks,
}

impl Fetched {
    /// Without its packs.
    pub fn new(meta: Meta, file: Option<Bytes>) -> Self {
        Self { meta, file, _packs: HeldPacks::default() }
    }

    pub fn deletion(lineage: Lineage) -> Self {
        Self::new(Meta { lineage, ..Meta::default() }, None)
    }

    pub fn lineage(&self) -> &Lineage {
        &self.meta.lineage
    }
}

#[derive(Default)]
pub(super) struct Pair {
    pub slot: String,
    pub local: Option<Local>,
    /// The cloud's files of the slot, later steps first.
    pub listed: Vec<Listed>,
    /// The deletions of the slot that the cloud knows of.
    pub deletions: Vec<Lineage>,
    /// The cloud's revisions that neither this device nor another of them has replaced.
    pub news: Vec<Fetched>,
}

/// How the cloud's side of a slot stands to this device's.
#[derive(Clone, Copy)]
pub(super) enum Relation<'a> {
    /// The cloud has nothing new.
    Known,
    /// This revision came from ours, or we have none.
    Ahead(&'a Fetched),
    /// Neither came from the other.
    Apart(&'a Local, &'a Fetched),
}

impl Pair {
    /// With nothing on the cloud's side yet.
    pub fn new(slot: &str, local: Option<&Local>) -> Self {
        Self { slot: slot.to_owned(), local: local.cloned(), ..Self::default() }
    }

    pub fn relation(&self) -> Relation<'_> {
        for theirs in &self.news {
            if self.local.as_ref().is_none_or(|ours| theirs.lineage().includes(ours.revision())) {
                return Relation::Ahead(theirs);
            }
        }
        match (&self.local, self.news.first()) {
            (Some(ours), Some(theirs)) => Relation::Apart(ours, theirs),
            _ => Relation::Known,
        }
    }

    /// The playthrough, if both sides are saves of one and neither came from the other.
    pub fn forked_playthrough(&self) -> Option<Playthrough> {
        let Relation::Apart(ours, theirs) = self.relation() else { return None };
        let playthrough = ours.lineage().playthrough;
        let are_saves = !ours.is_deleted() && theirs.file.is_some();
        (are_saves && theirs.lineage().playthrough == playthrough).then_some(playthrough)
    }

    /// Whether this device's revision is `revision` or came from it.
    pub fn has(&self, revision: Revision) -> bool {
        self.local.as_ref().is_some_and(|ours| ours.lineage().includes(revision))
    }

    /// Whether `revision` can be nothing new, going by what is known so far.
    pub fn knows(&self, revision: Revision) -> bool {
        self.has(revision) || self.news.iter().any(|it| it.lineage().includes(revision))
    }

    pub fn learn(&mut self, fetched: Fetched) {
        self.news.retain(|it| !fetched.lineage().includes(it.lineage().revision));
        self.news.push(fetched);
    }

    /// Leaves `revision` out of the rest of this round.
    pub fn ignore(&mut self, revision: Revision) {
        self.news.retain(|it| it.lineage().revision != revision);
    }

    pub fn set_local(&mut self, local: Local) {
        self.news.retain(|it| !local.lineage().includes(it.lineage().revision));
        self.local = Some(local);
    }

    /// Whether the cloud had this device's revision when the round began.
    pub fn is_published(&self) -> bool {
        let Some(ours) = &self.local else { return false };
        if ours.is_deleted() {
            self.deletions.iter().any(|deletion| deletion.revision == ours.revision())
        } else {
            self.listed.iter().any(|it| it.revision == ours.revision() && !it.is_deletion)
        }
    }

    /// This device's save, if it has one.
    pub fn save(&self) -> Option<&Local> {
        self.local.as_ref().filter(|ours| !ours.is_deleted())
    }
}

/// Whether the two have an ancestor in common.
pub(super) fn share_history(a: &Lineage, b: &Lineage) -> bool {
    let mut runs = std::iter::once(&a.revision).chain(&a.ancestors);
    runs.any(|last| b.includes(Revision { step: 0, ..*last }))
}
