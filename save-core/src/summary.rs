//! What a file holds, from its front and its indexes alone.

use std::collections::HashSet;
use std::io::{Cursor, Read, Seek, SeekFrom};

use crate::body::Manifest;
use crate::error::corrupt;
use crate::file::{self, Format, Meta, Peek, ReadOptions};
use crate::json::{self, JsonShape};
use crate::section::layout::{index_end, malformed, survey};
use crate::section::{Column, ColumnInfo, Outside, ScopeKind};
use crate::stored::View;
use crate::{Error, ErrorKind, Result, envelope, sort};

/// Holds the header, and most metadata and manifests.
const FIRST_READ: u64 = 4096;

/// The metadata of a file, and what takes up its room.
pub struct Summary {
    /// The metadata.
    pub meta: Meta,
    /// The form of the file.
    pub format: Format,
    /// Whether the body is encrypted.
    pub encrypted: bool,
    /// The length of the file.
    pub bytes: u64,
    /// The world and then each stored section; none if the file is encrypted and no key is set.
    /// For JSON, their sizes are those of the binary form.
    pub sections: Vec<SectionSummary>,
}

/// One section of a [`Summary`].
pub struct SectionSummary {
    /// The name of a stored section.
    pub name: Option<String>,
    /// Which part of the world it was taken from.
    pub scope: ScopeKind,
    /// The version of the game's data.
    pub data_version: u32,
    /// How many entities it holds.
    pub entities: u32,
    /// The entities that it refers to and does not hold.
    pub outside: Vec<Outside>,
    /// Its length in the file.
    pub bytes: u64,
    /// Its components, resources and systems.
    pub columns: Vec<ColumnSummary>,
}

/// One column of a [`SectionSummary`].
pub struct ColumnSummary {
    /// What identifies it.
    pub info: ColumnInfo,
    /// How many values it holds.
    pub values: u64,
    /// Its blocks, and its share of the index, where small values are compressed together.
    pub bytes: u64,
    /// Its bytes without compression.
    pub unpacked: u64,
    /// The shape of its values.
    pub shape: JsonShape,
}

impl Summary {
    /// Reads no values, and so does not check the body's checksum, unless the file is
    /// JSON or encrypted.
    ///
    /// # Errors
    ///
    /// As [`Snapshot::from_bytes`](crate::Snapshot::from_bytes), and those of `source`.
    pub fn read(mut source: impl Read + Seek, options: &ReadOptions) -> Result<Self> {
        let bytes = source.seek(SeekFrom::End(0))?;
        let mut front = read_at(&mut source, 0, FIRST_READ)?;
        let format = if json::is_json(&front) { Format::Json } else { Format::Binary };
        let mut summary =
            Self { meta: Meta::default(), format, encrypted: false, bytes, sections: Vec::new() };
        if format == Format::Binary {
            let found = loop {
                match file::peek(&front, bytes, Some(options))? {
                    Peek::Found(found) => break *found,
                    Peek::Need(len) => front = read_exactly(&mut source, 0, len as u64)?,
                }
            };
            summary = Self { meta: found.meta, encrypted: found.encrypted, ..summary };
            match found.access {
                Err(error) if error.kind() == ErrorKind::WrongKey && options.keys.is_empty() => {
                    return Ok(summary);
                }
                access => access?,
            }
            if !found.encrypted {
                summary.sections =
                    sections(&mut source, envelope::body_start(&front), bytes, &summary.meta)?;
                return Ok(summary);
            }
        }
        let (meta, body) = file::read(read_exactly(&mut source, 0, bytes)?.into(), options)?;
        let sections = sections(&mut Cursor::new(&body), 0, body.len() as u64, &meta)?;
        Ok(Self { meta, sections, ..summary })
    }

    /// Adds the sections that lie in packs, from the `stored` ones of the same save. Returns the
    /// error of each that cannot be read.
    ///
    /// # Errors
    ///
    /// If the list of sections cannot be read.
    pub fn add_packed(&mut self, stored: &View) -> Result<Vec<Error>> {
        let own: HashSet<&str> = stored.own().map(|(name, _)| name).collect();
        let mut unreadable = Vec::new();
        for name in stored.names()?.into_iter().filter(|name| !own.contains(name.as_str())) {
            match packed_section(stored, &name) {
                Ok(found) => self.sections.extend(found),
                Err(error) => unreadable.push(error),
            }
        }
        // The world has no name, and so stays first.
        sort::by(&mut self.sections, |a, b| a.name.cmp(&b.name));
        Ok(unreadable)
    }
}

fn packed_section(stored: &View, name: &str) -> Result<Option<SectionSummary>> {
    let Some(stored) = stored.get(name)? else { return Ok(None) };
    let bytes = stored.bytes()?;
    let len = bytes.len() as u64;
    let found = match len {
        0 => empty(stored.data_version()),
        _ => section(&mut Cursor::new(bytes), 0, len, len)
            .map_err(|error| error.prefixed(format_args!("in section {name:?}")))?,
    };
    Ok(Some(SectionSummary { name: Some(name.to_owned()), ..found }))
}

fn read_at(source: &mut (impl Read + Seek), start: u64, len: u64) -> Result<Vec<u8>> {
    source.seek(SeekFrom::Start(start))?;
    let mut bytes = Vec::with_capacity(len.min(1 << 20) as usize);
    source.take(len).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn read_exactly(source: &mut (impl Read + Seek), start: u64, len: u64) -> Result<Vec<u8>> {
    let bytes = Some(read_at(source, start, len)?).filter(|bytes| bytes.len() as u64 == len);
    bytes.ok_or_else(|| corrupt("a length reaches past the end of the file"))
}

/// Those in the body from `start` to `end`, and so not those in packs.
fn sections(
    source: &mut (impl Read + Seek),
    mut start: u64,
    end: u64,
    meta: &Meta,
) -> Result<Vec<SectionSummary>> {
    if !meta.packs.is_empty() {
        let front = read_at(source, start, 10)?;
        let (index_len, rest) = postcard::take_from_bytes::<u64>(&front).map_err(malformed)?;
        start = (start + (front.len() - rest.len()) as u64).saturating_add(index_len).min(end);
    }
    let mut wanted = FIRST_READ;
    let (mut at, stored) = loop {
        let front = read_at(source, start, wanted)?;
        match postcard::take_from_bytes::<Manifest<'_>>(&front) {
            Ok((stored, rest)) => {
                let stored = stored
                    .into_iter()
                    .map(|(name, version, len)| (name.to_owned(), version, len as u64));
                break (start + (front.len() - rest.len()) as u64, Vec::from_iter(stored));
            }
            Err(postcard::Error::DeserializeUnexpectedEnd) if start + wanted < end => wanted *= 4,
            Err(error) => return Err(malformed(error)),
        }
    };
    let mut sections = Vec::new();
    for (name, data_version, len) in stored {
        let found = if len == 0 { empty(data_version) } else { section(source, at, len, end)? };
        sections.push(SectionSummary { name: Some(name), ..found });
        at += len;
    }
    sections.insert(0, section(source, at, end - at, end)?);
    Ok(sections)
}

/// A stored section of no bytes.
fn empty(data_version: u32) -> SectionSummary {
    SectionSummary {
        name: None,
        scope: ScopeKind::Custom,
        data_version,
        entities: 0,
        outside: Vec::new(),
        bytes: 0,
        columns: Vec::new(),
    }
}

fn section(
    source: &mut (impl Read + Seek),
    start: u64,
    len: u64,
    end: u64,
) -> Result<SectionSummary> {
    let index_end = index_end(&read_at(source, start, 32)?)?;
    if len > end - start || index_end > len {
        return Err(corrupt("the manifest does not match the file"));
    }
    let (section, sizes) = survey(&read_exactly(source, start, index_end)?.into())?;
    let column = |(Column { info, blocks, .. }, bytes): (Column, u64)| {
        let shape = JsonShape::of_blocks(&blocks).map_err(|error| error.in_component(&info.key))?;
        let values = blocks.iter().map(|block| block.len() as u64).sum();
        let unpacked = blocks.iter().fold(0, |sum, block| block.weight().saturating_add(sum));
        Ok(ColumnSummary { info, values, bytes: bytes.min(len), unpacked, shape })
    };
    Ok(SectionSummary {
        name: None,
        scope: section.scope,
        data_version: section.data_version,
        entities: section.rows,
        outside: section.outside,
        bytes: len,
        columns: section.columns.into_iter().zip(sizes).map(column).collect::<Result<_>>()?,
    })
}
