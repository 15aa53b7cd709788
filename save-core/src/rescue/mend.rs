//! Tries to make the very body that was written. Each way is a guess, which counts only if the
//! header's checksum of the whole body confirms it. So a guess that fails has nothing to report.

use std::collections::BTreeSet;
use std::path::PathBuf;

use bytes::Bytes;

use super::finder::Finder;
use super::parts::{Parts, find_table, world_start};
use super::sources::Sources;
use crate::checksums::TableWriter;
use crate::envelope::{BitSearch, Remains};
use crate::packs::Record;
use crate::parallel::Threads;
use crate::section::layout::{Front, TABLE_MARK};

/// The mark, the preamble and the length of the table are never longer.
const PREAMBLE_BYTES: usize = 20;
/// How many values the byte after the mark can have.
const PRESETS: u8 = 3;
/// How many bytes of bodies may be hashed to try the pieces of backups.
const SUBSTITUTION_BUDGET: usize = 1 << 30;

/// A body, and the backups that went into it.
pub(super) type Mended = (Bytes, BTreeSet<PathBuf>);

pub(super) fn whole_body(
    remains: &Remains,
    sources: &Sources<'_>,
    search: &BitSearch,
) -> Option<Mended> {
    let on_its_own = |body| (body, BTreeSet::new());
    if !remains.is_body_located {
        return None;
    }
    // The tags of an encrypted body may be all that is damaged.
    if remains.confirms(&remains.body) {
        return Some(on_its_own(remains.body.clone()));
    }
    // An error only says that the damage lies in the lengths. The ways that need none are still tried.
    let parts = Parts::by_lengths(&remains.body, !remains.meta.packs.is_empty(), &|_| false).ok();
    if remains.is_format_1 {
        let from_backup = parts.and_then(|parts| with_piece_of_backup(remains, &parts, sources));
        return from_backup.or_else(|| remains.body_with_bit_mended(search).map(on_its_own));
    }
    let mut suspect_bytes = PREAMBLE_BYTES;
    if let Some((start, table)) = find_table(&remains.body, true) {
        let mut finder = Finder::new(&remains.body, Some(sources));
        finder.may_flip = true;
        if Parts::by_checksums(&mut finder, start, &table).is_ok() {
            // The lengths have led to the index, so only the preset can be wrong.
            suspect_bytes = TABLE_MARK.len() + 1;
        }
        if let Some(body) = confirmed(remains, finder.patches) {
            return Some((body, finder.backups_used));
        }
    }
    let body = parts.and_then(|parts| with_new_table(remains, &parts));
    body.or_else(|| with_preamble_mended(remains, suspect_bytes)).map(on_its_own)
}

/// The body that `parts` make, if none is lost and it is the one that was written.
pub(super) fn joined(remains: &Remains, parts: &Parts) -> Option<Bytes> {
    let body = parts.join()?;
    let world_start = body.len() - parts.world_len();
    with_each_preset(remains, body, world_start)
}

/// No checksum of a piece covers the preset of the world, which begins at `start`.
fn with_each_preset(remains: &Remains, mut body: Vec<u8>, start: usize) -> Option<Bytes> {
    for preset in 0..PRESETS {
        *body.get_mut(start.checked_add(TABLE_MARK.len())?)? = preset;
        if remains.confirms(&body) {
            return Some(body.into());
        }
    }
    None
}

/// The body with each of `patches` written at its offset, if that makes it whole.
fn confirmed(remains: &Remains, mut patches: Vec<(usize, Bytes)>) -> Option<Bytes> {
    patches.sort_by_key(|(offset, _)| *offset);
    let mut body = remains.body.to_vec();
    for (offset, bytes) in patches {
        // In a file that was cut short, each must follow on from what there is.
        let replaced = body.len().checked_sub(offset)?.min(bytes.len());
        body.splice(offset..offset + replaced, bytes);
    }
    remains.confirms(&body).then(|| body.into())
}

/// For damage to the table alone, which follows from the rest.
fn with_new_table(remains: &Remains, parts: &Parts) -> Option<Bytes> {
    let mut writer = TableWriter::default();
    for scene in parts.scenes() {
        let record = Record { data_version: scene.data_version, bytes: scene.bytes.clone()? };
        writer.add_section(&scene.name, &record).ok()?;
    }
    let preamble = parts.front.slice(Front::read(&parts.front).ok()?.preamble);
    let mut world = vec![preamble, parts.index().ok()?];
    for (_, body) in &parts.blocks {
        world.push(body.clone()?);
    }
    let root = match parts.root().ok()? {
        Some(root) => postcard::to_stdvec(root).ok()?,
        None => Vec::new(),
    };
    let world = writer.finish(&root, world, Threads::ONE).ok()?;
    confirmed(remains, vec![(parts.world_start, world[0].clone())])
}

/// For a wrong preset, or a flipped bit in the first `len` bytes of the world's section, which
/// lead to the table and have no checksum of their own.
fn with_preamble_mended(remains: &Remains, len: usize) -> Option<Bytes> {
    if remains.is_cut_short() {
        return None;
    }
    let start = world_start(&remains.body, !remains.meta.packs.is_empty()).ok()?;
    let mut body = remains.body.to_vec();
    for bit in 8 * start.min(body.len())..8 * start.saturating_add(len).min(body.len()) {
        body[bit / 8] ^= 1 << (bit % 8);
        // Most flips spoil the mark or the lengths, which is quicker to see than the checksum.
        let is_likely = Front::read(&body[start..]).is_ok_and(|front| !front.table.is_empty());
        if is_likely && remains.confirms(&body) {
            return Some(body.into());
        }
        body[bit / 8] ^= 1 << (bit % 8);
    }
    with_each_preset(remains, body, start)
}

/// For a body without a table: one of its pieces is damaged, and a backup has that piece.
fn with_piece_of_backup(remains: &Remains, parts: &Parts, sources: &Sources<'_>) -> Option<Mended> {
    let mut tries = SUBSTITUTION_BUDGET / remains.body.len().max(1);
    for (label, ours) in parts.labelled().ok()? {
        for (path, theirs) in sources.pieces(&label) {
            if theirs.len() != ours.len() || *theirs == ours {
                continue;
            }
            tries = tries.checked_sub(1)?;
            // Each piece that `by_lengths` gives is a slice of the body.
            let offset = ours.as_ptr().addr() - remains.body.as_ptr().addr();
            if let Some(body) = confirmed(remains, vec![(offset, theirs.clone())]) {
                return Some((body, BTreeSet::from([path.clone()])));
            }
        }
    }
    None
}
