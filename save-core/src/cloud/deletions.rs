//! The list of deleted saves. It is one file, so that deleting lowers the cloud's count of files.

use std::collections::BTreeSet;

use bytes::Bytes;

use crate::file::{Lineage, Playthrough};
use crate::slots::Rotation;
use crate::{Error, ErrorKind, Result, sort};

/// Forgetting a deletion can only bring a save back from a device that was away for that long.
const MAX_LISTED: usize = 1024;

/// A slot, and the revision that deleted its save.
pub(super) type Deletion = (String, Lineage);

/// Equal sets give equal bytes, and so the same name.
pub(super) fn encode(mut deletions: Vec<Deletion>, ended: &BTreeSet<Playthrough>) -> Bytes {
    deletions.retain(|(slot, _)| !is_retired(slot, ended));
    sort::by(&mut deletions, |(slot_a, a), (slot_b, b)| {
        (b.order, slot_b, b.revision).cmp(&(a.order, slot_a, a.revision))
    });
    deletions.dedup_by(|(slot_a, a), (slot_b, b)| slot_a == slot_b && a.revision == b.revision);
    deletions.truncate(MAX_LISTED);
    if deletions.is_empty() {
        return Bytes::new();
    }
    postcard::to_stdvec(&deletions).expect("a list can be written to memory").into()
}

pub(super) fn decode(list: &[u8]) -> Result<Vec<Deletion>> {
    postcard::from_bytes(list).map_err(|error| {
        let message = format!("the cloud's list of deletions cannot be read: {error}");
        Error::new(ErrorKind::Corrupt, message)
    })
}

/// Whether `slot` is in a rotation of an ended playthrough, whose list then says it all.
pub(super) fn is_retired(slot: &str, ended: &BTreeSet<Playthrough>) -> bool {
    Rotation::of(slot).is_some_and(|(_, playthrough)| ended.contains(&playthrough))
}
