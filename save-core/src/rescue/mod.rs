//! Makes a loadable save from what is whole in a damaged one. `docs/rescue.md` has the rules.
//!
//! `parts` cuts a body into the pieces that have checksums, and `finder` gets each from the file or
//! from one of the `sources`. With those, `mend` first tries to make the very body that was written.
//! Failing that, `world` and `scenes` leave out what is lost, keep the rest consistent, and write
//! the `report`. If nothing can be written, `failure` says why.

mod failure;
mod finder;
mod mend;
mod parts;
mod report;
mod scenes;
mod sources;
mod world;

pub use report::{Backup, Entity, Loss, Report};

use std::path::PathBuf;

use bytes::Bytes;

use crate::body::Body;
use crate::envelope::{BitSearch, Meta, ReadOptions, Remains};
use crate::section::{ColumnInfo, Section};
use crate::{Error, ErrorKind, Result, Snapshot, file, json, pasted};
use parts::Parts;
use sources::Sources;

/// What a rescue may use.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The keys and the limits.
    pub read: ReadOptions,
    /// Other saves of the same game, the most recent first.
    pub backups: Vec<PathBuf>,
    /// The folder of packs, if there is one.
    pub packs: Option<PathBuf>,
    /// Keeps values that no checksum vouches for, from a file that has only one for its whole body.
    pub accept_unchecked: bool,
}

/// What is whole in `file`, and what is not.
///
/// # Errors
///
/// [`Corrupt`](ErrorKind::Corrupt) or [`Truncated`](ErrorKind::Truncated) if nothing of the world
/// is left, and [`Refused`](ErrorKind::Refused) if it needs [`Options::accept_unchecked`]. Also those
/// of [`Snapshot::from_bytes_with`] that are not damage.
pub fn rescue(file: Bytes, options: &Options) -> Result<(Snapshot, Report)> {
    let (sources, search) = (Sources::new(options), BitSearch::new());
    let input = file;
    let explain = |remains, cause| failure::explain(&input, remains, cause, &sources);
    let (file, is_text_damaged) = decode(&input).map_err(|cause| explain(None, cause))?;
    if json::is_json(&file) {
        // JSON has no checksums of its own, so it either reads or is mended by hand.
        match Snapshot::from_bytes_with(input.clone(), &options.read) {
            Ok(snapshot) => return Ok((snapshot, Report::default())),
            // What has overwritten the front of a binary file can look like text.
            Err(error) if error.kind() == ErrorKind::Foreign => {}
            Err(cause) => return Err(explain(None, cause)),
        }
    }
    let remains = Remains::read(&file, &options.read, &search, &|| sources.metadata())
        .map_err(|cause| explain(None, cause))?;
    let report = Report { is_mended: remains.is_mended || is_text_damaged, ..Report::default() };
    rebuild(&remains, &sources, &search, options, report)
        .map_err(|cause| explain(Some(&remains), cause))
}

/// The file that `input` is or is the text of, and whether that text is damaged.
fn decode(input: &Bytes) -> Result<(Bytes, bool)> {
    if let Ok(file) = file::to_file(input.clone()) {
        return Ok((file, false));
    }
    // A web form or an address turns each `+` into a space. The text's checksum confirms the guess.
    let with_pluses = input.iter().map(|&byte| if byte == b' ' { b'+' } else { byte });
    if let Ok(Some(file)) = pasted::decode(&Vec::from_iter(with_pluses)) {
        return Ok((file.into(), true));
    }
    Ok((pasted::decode_damaged(input)?.map_or(input.clone(), Bytes::from), true))
}

fn rebuild(
    remains: &Remains,
    sources: &Sources<'_>,
    search: &BitSearch,
    options: &Options,
    mut report: Report,
) -> Result<(Snapshot, Report)> {
    let parts = find_parts(remains, sources, search, &mut report)?;
    let is_torn = report.is_torn();
    list_lost_metadata(remains, &mut report);
    // Another save's list of packs would lead to the wrong files. They are found without one too.
    let packs = if is_torn { &[] } else { &remains.meta.packs[..] };
    let scenes = scenes::Scenes::gather(&parts, packs, sources, search, &mut report)?;
    let world = world::assemble(&parts, &scenes, &options.read, &mut report)?;
    let stored = scenes.finish(&world, &options.read, &mut report)?;
    if report.is_unchecked && !options.accept_unchecked {
        let message = "the file is damaged, and is of an older format that has one checksum for \
                       all its values, so nothing tells which of them are right";
        return Err(Error::new(ErrorKind::Refused, sources.with_advice(message, Some(remains))));
    }
    let meta = metadata(remains, &world, is_torn);
    report.is_encrypted = remains.is_encrypted();
    report.is_unauthenticated |= remains.is_unauthenticated;
    sources.add_to(&mut report, remains);
    let body = Body { world, stored, limits: options.read.limits };
    Ok((Snapshot::from_body(meta, body), report))
}

/// The pieces of the body, by the best means that the file allows.
fn find_parts(
    remains: &Remains,
    sources: &Sources<'_>,
    search: &BitSearch,
    report: &mut Report,
) -> Result<Parts> {
    if remains.is_body_whole() {
        return Parts::of_whole(&remains.body, remains);
    }
    if let Some(mended) = mend::whole_body(remains, sources, search) {
        return parts_of_mended(mended, remains, report);
    }
    let found = Parts::of_damaged(remains, sources);
    if let Ok((parts, backups)) = &found
        && let Some(body) = mend::joined(remains, parts)
    {
        return parts_of_mended((body, backups.clone()), remains, report);
    }
    let mut has_foreign_piece = false;
    if let Some(twin) = sources.twin(remains) {
        // A world that is whole and is not the backup's may be the player's latest, so it is kept.
        if let Ok((parts, _)) = &found {
            has_foreign_piece = remains.has_header && !twin.has_all(&parts.labelled()?);
        }
        if !has_foreign_piece {
            return parts_of_mended(twin.into_mended(), remains, report);
        }
    }
    if remains.is_format_1 && remains.is_body_located {
        report.is_unchecked = true;
        let is_suspect = |range: &_| remains.touches_blank_sector(range);
        return Parts::by_lengths(&remains.body, false, &is_suspect);
    }
    let (parts, mut backups) = found?;
    report.backups_used.append(&mut backups);
    report.is_unauthenticated = remains.is_encrypted();
    if remains.has_header {
        // The table ties the pieces to each other, and only the checksum that has failed ties them
        // to the header. If no piece is lost, then no damage accounts for that failure.
        if has_foreign_piece || parts.is_complete() || remains.rules_out_length(parts.len) {
            report.losses.push(Loss::World);
        } else {
            // Each encrypted file has its own key, so the body of another would not decrypt.
            report.may_be_torn = !remains.is_encrypted() && !parts.is_complete_before_world();
        }
    }
    Ok(parts)
}

fn parts_of_mended(
    (body, backups): mend::Mended,
    remains: &Remains,
    report: &mut Report,
) -> Result<Parts> {
    report.is_mended = true;
    report.backups_used.extend(backups);
    Parts::of_whole(&body, remains)
}

fn list_lost_metadata(remains: &Remains, report: &mut Report) {
    let parts = [
        (!remains.has_header, Loss::Times),
        (!remains.has_record, Loss::Metadata),
        (remains.has_lost_thumbnail, Loss::Thumbnail),
    ];
    for (is_lost, loss) in parts {
        if is_lost {
            report.losses.push(loss);
        }
    }
}

/// The file's own, with what the `world` says in place of what is lost or is another world's.
fn metadata(remains: &Remains, world: &Section, is_torn: bool) -> Meta {
    let mut meta = Meta { packs: Vec::new(), ..remains.meta.clone() };
    if !remains.has_header || is_torn {
        meta.data_version = world.data_version;
    }
    if !remains.has_record || is_torn {
        meta.component_versions.clear();
        for ColumnInfo { key, version, .. } in world.columns.iter().map(|column| &column.info) {
            if !key.starts_with('$') && *version != ColumnInfo::AS_REGISTERED {
                meta.component_versions.push((key.clone(), *version));
            }
        }
        meta.component_versions.sort();
        meta.component_versions.dedup();
    }
    meta
}
