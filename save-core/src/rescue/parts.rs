//! A body, cut into the pieces that are whole or lost on their own.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;

use bytes::Bytes;

use super::finder::{Finder, Label};
use super::sources::Sources;
use crate::Result;
use crate::checksums::{GROUP_SCENES, Piece, Table};
use crate::envelope::Remains;
use crate::error::corrupt;
use crate::section::layout::{self, Front, TABLE_MARK, malformed};

/// Random bytes have the mark once in four gigabytes, and each try may read the whole table.
const MOST_MARKS: usize = 16;

/// A piece that is `None` is lost.
#[derive(Default)]
pub(super) struct Parts {
    /// All before the first entry of the manifest.
    pub opening: Option<Bytes>,
    /// Whether that begins with the index of packs.
    pub is_root: bool,
    pub groups: Vec<Option<Listing>>,
    /// Where the world's section begins.
    pub world_start: usize,
    /// That section up to the end of its index.
    pub front: Bytes,
    /// The body of each of its blocks, with the key of its column.
    pub blocks: Vec<(String, Option<Bytes>)>,
    /// How long the body was, by the word of its table. 0 if that was not used.
    pub len: usize,
}

/// One group of the manifest's entries.
pub(super) struct Listing {
    pub bytes: Bytes,
    pub scenes: Vec<Scene>,
}

#[derive(Clone)]
pub(super) struct Scene {
    pub name: String,
    pub data_version: u32,
    pub bytes: Option<Bytes>,
}

/// The name, data version and length of a stored section.
type Entry = (String, u32, usize);

/// Gives out the ranges of pieces that follow each other. They may lie past the end of the body.
struct Cursor(usize);

impl Cursor {
    fn next(&mut self, len: usize) -> Range<usize> {
        let start = self.0;
        self.0 = start.saturating_add(len);
        start..self.0
    }
}

impl Parts {
    /// Those of a `body` that is known to be whole.
    pub fn of_whole(body: &Bytes, remains: &Remains) -> Result<Self> {
        // Without the metadata, only the table says whether it is a root.
        if !remains.has_record
            && let Some((start, table)) = find_table(body, true)
        {
            return Self::by_checksums(&mut Finder::new(body, None), start, &table);
        }
        Self::by_lengths(body, !remains.meta.packs.is_empty(), &|_| false)
    }

    /// Those that the table of a damaged body vouches for, and the backups that gave any.
    pub fn of_damaged(
        remains: &Remains,
        sources: &Sources<'_>,
    ) -> Result<(Self, BTreeSet<PathBuf>)> {
        let mut finder = Finder::new(&remains.body, Some(sources));
        let mut found = find_table(&remains.body, remains.is_body_located);
        if let Some(shifted) = &remains.shifted {
            // Bytes that were added have pushed the last piece out of the body.
            finder = Finder::new(&shifted.file, Some(sources));
            finder.shift = shifted.by;
            found = match found {
                Some((start, table)) => Some((shifted.body_start + start, table)),
                None => find_table(&shifted.file, false),
            };
        }
        let (start, table) = found.ok_or_else(|| corrupt("the table of checksums is lost"))?;
        let parts = Self::by_checksums(&mut finder, start, &table)?;
        Ok((parts, finder.backups_used))
    }

    /// Takes the word of the manifest and the index, as a load does. What lies past the end or
    /// `is_suspect` is lost.
    pub fn by_lengths(
        body: &Bytes,
        is_root: bool,
        is_suspect: &dyn Fn(&Range<usize>) -> bool,
    ) -> Result<Self> {
        let piece = |range: Range<usize>| match range.len() {
            0 => Some(Bytes::new()),
            _ => (range.end <= body.len() && !is_suspect(&range)).then(|| body.slice(range)),
        };
        let Manifest { opening, groups, end } = Manifest::read(body, is_root)?;
        piece(0..end).ok_or_else(|| corrupt("the manifest is damaged"))?;
        let mut cursor = Cursor(end);
        let mut parts = Self { opening: Some(opening), is_root, ..Self::default() };
        for (bytes, entries) in groups {
            let mut scenes = Vec::new();
            for (name, data_version, len) in entries {
                scenes.push(Scene { name, data_version, bytes: piece(cursor.next(len)) });
            }
            parts.groups.push(Some(Listing { bytes, scenes }));
        }
        parts.world_start = cursor.0;
        let front = Front::read(body.get(cursor.0..).unwrap_or_default())?;
        parts.front = piece(cursor.next(front.index.end)).ok_or_else(lost_index)?;
        for (key, len) in layout::body_lengths(&parts.front)? {
            parts.blocks.push((key, piece(cursor.next(len))));
        }
        Ok(parts)
    }

    /// Takes only what has the checksum that the `table` gives. The world begins at `start`.
    pub fn by_checksums(finder: &mut Finder<'_>, start: usize, table: &Table) -> Result<Self> {
        let mut parts = Self { world_start: start, ..Self::default() };
        parts.find_world(finder, table)?;

        // Counted back from the world, since the header may not say where the body begins.
        let mut manifest = Cursor(start - len_before_world(table));
        let Piece { len, checksum } = table.opening;
        parts.opening = finder.find(Label::Opening, manifest.next(len), checksum);
        parts.is_root = len > postcard::to_stdvec(&table.scene_count).map_err(malformed)?.len();
        let entries_len: usize = table.groups.iter().map(|group| group.entries.len).sum();
        let mut sections = Cursor(manifest.0 + entries_len);
        for (number, group) in table.groups.iter().enumerate() {
            let mut cursor = Cursor(sections.next(group.sections_len).start);
            let Piece { len, checksum } = group.entries;
            let Some(bytes) = finder.find(Label::Listing, manifest.next(len), checksum) else {
                parts.groups.push(None);
                continue;
            };
            let count = table.scene_count.saturating_sub(number * GROUP_SCENES).min(GROUP_SCENES);
            let mut checksums = group.sections.iter();
            let mut scenes = Vec::new();
            for (name, data_version, len) in take_entries(&bytes, count)?.0 {
                let label = Label::Scene(name.clone());
                let bytes = finder.find_next(label, cursor.next(len), &mut checksums);
                scenes.push(Scene { name, data_version, bytes });
            }
            parts.groups.push(Some(Listing { bytes, scenes }));
        }
        Ok(parts)
    }

    fn find_world(&mut self, finder: &mut Finder<'_>, table: &Table) -> Result<()> {
        let body = finder.body();
        let front = Front::read(&body[self.world_start..])?;
        let mut cursor = Cursor(self.world_start);
        let before_index = &body[cursor.next(front.index.start)];
        let index = finder.find(Label::Index, cursor.next(front.index.len()), table.index);
        self.front = [before_index, &index.ok_or_else(lost_index)?].concat().into();
        let mut checksums = table.blocks.iter();
        for (key, len) in layout::body_lengths(&self.front)? {
            let label = Label::Block(key.clone());
            self.blocks.push((key, finder.find_next(label, cursor.next(len), &mut checksums)));
        }
        self.len = len_before_world(table).saturating_add(cursor.0 - self.world_start);
        Ok(())
    }

    /// Whether it has the manifest and all the stored sections that the body holds.
    pub fn is_complete_before_world(&self) -> bool {
        // Unless it is a root's, the opening is only the number of scenes.
        (self.opening.is_some() || !self.is_root)
            && self.groups.iter().all(Option::is_some)
            && self.scenes().all(|scene| scene.bytes.is_some())
    }

    pub fn is_complete(&self) -> bool {
        self.is_complete_before_world() && self.blocks.iter().all(|(_, body)| body.is_some())
    }

    /// The body that they make, unless one is lost.
    pub fn join(&self) -> Option<Vec<u8>> {
        let mut body = match self.is_root {
            true => self.opening.as_ref()?.to_vec(),
            false => postcard::to_stdvec(&self.scenes().count()).ok()?,
        };
        for listing in &self.groups {
            body.extend_from_slice(&listing.as_ref()?.bytes);
        }
        for scene in self.scenes() {
            body.extend_from_slice(scene.bytes.as_ref()?);
        }
        body.extend_from_slice(&self.front);
        for (_, block) in &self.blocks {
            body.extend_from_slice(block.as_ref()?);
        }
        Some(body)
    }

    /// The length of what there is of the world's section.
    pub fn world_len(&self) -> usize {
        let bodies = self.blocks.iter().filter_map(|(_, body)| body.as_ref());
        self.front.len() + bodies.map(Bytes::len).sum::<usize>()
    }

    /// The world's index, as it is stored.
    pub fn index(&self) -> Result<Bytes> {
        Ok(self.front.slice(Front::read(&self.front)?.index))
    }

    /// The record of its packs. `None` unless it is a root whose opening is whole.
    pub fn root(&self) -> Result<Option<&[u8]>> {
        let Some(opening) = self.opening.as_ref().filter(|_| self.is_root) else { return Ok(None) };
        Ok(Some(postcard::take_from_bytes(opening).map_err(malformed)?.0))
    }

    /// The stored sections that its manifest is known to list.
    pub fn scenes(&self) -> impl Iterator<Item = &Scene> {
        self.groups.iter().flatten().flat_map(|listing| &listing.scenes)
    }

    /// Each piece that is not lost.
    pub fn labelled(&self) -> Result<Vec<(Label, Bytes)>> {
        let mut pieces = vec![(Label::Index, self.index()?)];
        pieces.extend(self.opening.clone().map(|bytes| (Label::Opening, bytes)));
        pieces.extend(self.groups.iter().flatten().map(|it| (Label::Listing, it.bytes.clone())));
        for Scene { name, bytes, .. } in self.scenes() {
            pieces.extend(bytes.clone().map(|bytes| (Label::Scene(name.clone()), bytes)));
        }
        for (key, bytes) in &self.blocks {
            pieces.extend(bytes.clone().map(|bytes| (Label::Block(key.clone()), bytes)));
        }
        Ok(pieces)
    }
}

/// The front of a body, as it stands.
struct Manifest {
    opening: Bytes,
    /// The bytes of each group, and its entries.
    groups: Vec<(Bytes, Vec<Entry>)>,
    end: usize,
}

impl Manifest {
    fn read(body: &Bytes, is_root: bool) -> Result<Self> {
        let mut rest = &body[..];
        if is_root {
            rest = postcard::take_from_bytes::<&[u8]>(rest).map_err(malformed)?.1;
        }
        let (count, mut rest) = postcard::take_from_bytes::<usize>(rest).map_err(malformed)?;
        let opening = body.slice(..body.len() - rest.len());
        let mut groups = Vec::new();
        for first in (0..count).step_by(GROUP_SCENES) {
            let (entries, after) = take_entries(rest, GROUP_SCENES.min(count - first))?;
            groups.push((body.slice_ref(&rest[..rest.len() - after.len()]), entries));
            rest = after;
        }
        Ok(Self { opening, groups, end: body.len() - rest.len() })
    }
}

/// Where the world's section begins, by the word of the manifest.
pub(super) fn world_start(body: &Bytes, is_root: bool) -> Result<usize> {
    let manifest = Manifest::read(body, is_root)?;
    let mut cursor = Cursor(manifest.end);
    for (_, _, len) in manifest.groups.iter().flat_map(|(_, entries)| entries) {
        cursor.next(*len);
    }
    Ok(cursor.0)
}

fn lost_index() -> crate::Error {
    corrupt("the index is damaged")
}

fn take_entries(mut bytes: &[u8], count: usize) -> Result<(Vec<Entry>, &[u8])> {
    let mut entries = Vec::with_capacity(count);
    for _ in 0..count {
        let (entry, rest) = postcard::take_from_bytes(bytes).map_err(malformed)?;
        entries.push(entry);
        bytes = rest;
    }
    Ok((entries, bytes))
}

/// Where the world's section begins in `bytes`, and its table. They are a body, or unless
/// `is_body` a whole file.
pub(super) fn find_table(bytes: &Bytes, is_body: bool) -> Option<(usize, Table)> {
    let windows = bytes.windows(TABLE_MARK.len()).enumerate();
    let marks = windows.filter(|(_, window)| window == TABLE_MARK).take(MOST_MARKS);
    marks.map(|(start, _)| start).find_map(|start| {
        let section = bytes.slice(start..);
        let front = Front::read(&section).ok()?;
        let table: Table = postcard::from_bytes(section.get(front.table.clone())?).ok()?;
        // A game can keep another save among its values. That one's table fits neither end.
        let fits = match is_body {
            true => len_before_world(&table) == start,
            false => len_before_world(&table) <= start && is_all_of(&section, &front),
        };
        fits.then_some((start, table))
    })
}

fn len_before_world(table: &Table) -> usize {
    let mut cursor = Cursor(table.opening.len);
    for group in &table.groups {
        cursor.next(group.entries.len);
        cursor.next(group.sections_len);
    }
    cursor.0
}

/// Whether the section that has this `front` ends where `bytes` do.
fn is_all_of(bytes: &Bytes, front: &Front) -> bool {
    let mut cursor = Cursor(front.index.end);
    let Ok(blocks) = layout::body_lengths(bytes) else { return false };
    for (_, len) in blocks {
        cursor.next(len);
    }
    cursor.0 == bytes.len()
}
