//! What ancestry says about a slot. Nothing here does I/O or reads a clock.

use super::objects::{Fetched, Listed};
use crate::file::{Lineage, Meta, Revision};
use crate::slots::Head;
use crate::{Error, ErrorKind};

/// The last thing that happened to a slot on this device.
#[derive(Clone)]
pub(super) struct Local {
    /// May lack the thumbnail.
    pub meta: Meta,
    /// The size of the file; `None` for a deletion.
    pub size: Option<u64>,
}

impl Local {
    /// A damaged file counts as missing, so that the cloud restores it. A file that is
    /// unreadable for any other reason may be the newest there is, so its slot is left alone.
    pub fn of(head: Head) -> Result<Option<Self>, Error> {
        use ErrorKind::{Corrupt, Foreign, Truncated};
        match head {
            Head::Deleted(lineage) => Ok(Some(Self::deletion(lineage))),
            Head::Saved(info) => match (info.meta, info.problem) {
                (Some(meta), _) => Ok(Some(Self { meta, size: Some(info.size) })),
                (None, Some(it)) if !matches!(it.kind(), Corrupt | Foreign | Truncated) => Err(it),
                (None, _) => Ok(None),
            },
        }
    }

    pub fn deletion(lineage: Lineage) -> Self {
        Self { meta: Meta { lineage, ..Meta::default() }, size: None }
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

/// Both sides of one slot.
#[derive(Default)]
pub(super) struct Pair {
    pub slot: String,
    pub local: Option<Local>,
    pub listed: Vec<Listed>,
    /// The cloud's revisions that neither this device nor another of them has replaced.
    pub news: Vec<Fetched>,
}

/// How the cloud's side of a slot stands to this device's.
#[derive(Clone, Copy)]
pub(super) enum Standing<'a> {
    /// The cloud has nothing new.
    Known,
    /// This revision came from ours, or we have none.
    Ahead(&'a Fetched),
    /// Neither came from the other.
    Apart(&'a Local, &'a Fetched),
}

impl Pair {
    pub fn standing(&self) -> Standing<'_> {
        let follows = |theirs: &&Fetched| {
            self.local.as_ref().is_none_or(|ours| theirs.lineage().includes(ours.revision()))
        };
        match (self.news.iter().find(follows), &self.local, self.news.first()) {
            (Some(theirs), ..) => Standing::Ahead(theirs),
            (None, Some(ours), Some(theirs)) => Standing::Apart(ours, theirs),
            _ => Standing::Known,
        }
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

    pub fn set_local(&mut self, local: Local) {
        self.news.retain(|it| !local.lineage().includes(it.lineage().revision));
        self.local = Some(local);
    }

    /// This device's revision, in the listing.
    pub fn published(&self) -> Option<&Listed> {
        let ours = self.local.as_ref()?;
        self.listed
            .iter()
            .find(|it| it.revision == ours.revision() && it.deleted == ours.is_deleted())
    }

    /// This device's save, if it has one.
    pub fn save(&self) -> Option<&Local> {
        self.local.as_ref().filter(|ours| !ours.is_deleted())
    }
}

/// Whether the two have an ancestor in common.
pub(super) fn share_history(a: &Lineage, b: &Lineage) -> bool {
    let first_of = |revision: &Revision| Revision { step: 0, ..*revision };
    std::iter::once(&a.revision).chain(&a.ancestors).any(|it| b.includes(first_of(it)))
}
