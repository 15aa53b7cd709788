//! Makes a loadable save from what is whole in a damaged one. `docs/rescue.md` has the rules.
//!
//! `parts` cuts a body into the pieces that have checksums, and `finder` gets each from the file or
//! from one of the `sources`. With those, `mend` first tries to make the very body that was written.
//! Failing that, `world` and `scenes` leave out what is lost, keep the rest consistent, and write
//! the `report`.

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
use crate::error::corrupt;
use crate::section::{ColumnInfo, Section};
use crate::{Error, ErrorKind, Result, Snapshot, file, json, pasted};
use finder::Finder;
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
    let input = file;
    let file = pasted::decode_damaged(&input)?.map_or(input.clone(), Bytes::from);
    if json::is_json(&file) {
        // JSON has no checksums of its own, so it either reads or is mended by hand.
        return Ok((Snapshot::from_bytes_with(input, &options.read)?, Report::default()));
    }
    let (sources, search) = (Sources::new(options), BitSearch::new());
    let remains = Remains::read(&file, &options.read, &search, &|| sources.thumbnails())?;
    let mut report = Report { is_mended: remains.is_mended, ..Report::default() };
    let parts = match find_parts(&remains, &sources, &search, &mut report) {
        Ok(parts) => parts,
        Err(cause) => return Err(nothing_left(&file, &remains, cause, &sources)),
    };
    if report.is_unchecked && !options.accept_unchecked {
        let message = "the file is damaged, and is of an older format that has one checksum for \
                       all its values, so nothing tells which of them are right";
        return Err(Error::new(ErrorKind::Refused, sources.with_advice(message)));
    }

    list_lost_metadata(&remains, &mut report);
    let scenes = scenes::Scenes::gather(&parts, &remains, &sources, &search, &mut report)?;
    let world = world::assemble(&parts, &scenes, &options.read, &mut report)?;
    let stored = scenes.finish(&world, &options.read, &mut report)?;
    let meta = metadata(&remains, &world);
    report.is_encrypted = remains.is_encrypted();
    report.is_unauthenticated |= remains.is_unauthenticated;
    sources.add_to(&mut report);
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
    if let Some((body, backups)) = mend::whole_body(remains, sources, search) {
        report.is_mended = true;
        report.backups_used.extend(backups);
        return Parts::of_whole(&body, remains);
    }
    if remains.is_format_1 && remains.is_body_located {
        report.is_unchecked = true;
        let is_suspect = |range: &_| remains.touches_blank_sector(range);
        return Parts::by_lengths(&remains.body, false, &is_suspect);
    }
    let (start, table) = parts::find_table(&remains.body, remains.is_body_located)
        .ok_or_else(|| corrupt("the table of checksums is lost"))?;
    let mut finder = Finder::new(&remains.body, Some(sources));
    let parts = Parts::by_checksums(&mut finder, start, &table)?;
    report.backups_used.append(&mut finder.backups_used);
    report.is_unauthenticated = remains.is_encrypted();
    Ok(parts)
}

fn nothing_left(file: &[u8], remains: &Remains, cause: Error, sources: &Sources<'_>) -> Error {
    // In a whole body, a limit or the like is the real cause. In any other it is a symptom.
    let Err(damage) = file::verify(file) else { return cause };
    if remains.is_body_whole() {
        return cause;
    }
    if damage.kind() == ErrorKind::Foreign {
        return damage;
    }
    let message = format!(
        "{}, and the index of its world cannot be found whole, without which no value can be read",
        damage.message()
    );
    Error::new(damage.kind(), sources.with_advice(&message)).with_source(cause)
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

/// The file's own, with what the `world` says in place of what is lost.
fn metadata(remains: &Remains, world: &Section) -> Meta {
    let mut meta = Meta { packs: Vec::new(), ..remains.meta.clone() };
    if !remains.has_header {
        meta.data_version = world.data_version;
    }
    if !remains.has_record {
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
