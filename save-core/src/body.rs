//! The body of a file: a manifest, the sections that are carried along, and the world's section.
//!
//! A root has the index of its packs in front of those.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;

use crate::baseline::{self, Template};
use crate::checksums::TableWriter;
use crate::envelope::{Meta, PackFile, ReadOptions, Sink, WriteOptions, stream_save};
use crate::error::corrupt;
use crate::packs::{Index, PackReader, Record};
use crate::parallel::Threads;
use crate::section::layout::{malformed, take};
use crate::section::{Limits, Section};
use crate::stored::{StoredSection, StoredSections, View, read_section, write_section};
use crate::{Error, ErrorKind, Result};

/// The name, data version and length of each stored section.
pub(crate) type Manifest<'a> = Vec<(&'a str, u32, usize)>;

/// All that a snapshot holds besides its metadata.
#[derive(Clone, Default)]
pub struct Body {
    /// The live entities and the resources.
    pub world: Section,
    /// Sections that are not part of the live world, such as unloaded scenes.
    pub stored: StoredSections,
    /// Those that its file was read under. They also hold for what is unpacked later.
    pub limits: Limits,
}

/// A live scene is written whole: each of its entities has a baseline of its own, and comparing
/// with those at every save would cost many times more than it saves.
fn is_prefab(template: &Template) -> bool {
    matches!(template, Template::Prefab(_))
}

/// What a body has before its manifest, which is nothing unless it is a root.
fn root_record(stored: &View) -> Result<Vec<u8>> {
    let Some(index) = stored.index() else { return Ok(Vec::new()) };
    let removed = Vec::from_iter(stored.removed());
    let record = postcard::to_extend(&removed, index.encode()?).map_err(malformed)?;
    let len = postcard::to_stdvec(&record.len()).map_err(malformed)?;
    Ok([len, record].concat())
}

/// The pieces of a body that come before its world.
pub(crate) fn front(stored: &View) -> Result<Vec<Bytes>> {
    let mut pieces = vec![root_record(stored)?.into()];
    let mut manifest = Manifest::new();
    let mut sections = Vec::new();
    for (name, section) in stored.own() {
        let Record { data_version, bytes } = section.record()?;
        manifest.push((name, data_version, bytes.len()));
        sections.push(bytes);
    }
    let room = Vec::with_capacity(32 * manifest.len() + 1);
    pieces.push(postcard::to_extend(&manifest, room).map_err(malformed)?.into());
    pieces.append(&mut sections);
    Ok(pieces)
}

/// Takes from the body of a root what only a root has: its index, and the names that are gone.
fn take_index(
    body: &mut Bytes,
    packs: &[PackFile],
    readers: &[Arc<dyn PackReader>],
) -> Result<(Index, Vec<String>)> {
    if !cfg!(feature = "levels") {
        let message = "the save has scenes in packs, and the `levels` feature is off";
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    let (of_root, rest) = postcard::take_from_bytes::<&[u8]>(body).map_err(malformed)?;
    let (index, removed) = Index::decode(of_root, packs, readers)?;
    let removed = postcard::from_bytes(removed).map_err(malformed)?;
    *body = body.slice(body.len() - rest.len()..);
    Ok((index, removed))
}

impl Body {
    /// The pieces of the world's section.
    pub(crate) fn write_world(&self, options: &WriteOptions) -> Result<Vec<Bytes>> {
        write_section(&self.world, is_prefab, options)
    }

    /// The pieces that follow the [`front`] of `stored`: the world, and the checksums of both.
    pub(crate) fn write_rest(&self, stored: &View, options: &WriteOptions) -> Result<Vec<Bytes>> {
        let mut table = TableWriter::default();
        for (name, section) in stored.own() {
            table.add_section(name, &section.record()?)?;
        }
        table.finish(&root_record(stored)?, self.write_world(options)?, options.threads)
    }

    pub(crate) fn to_bytes(&self, options: &WriteOptions) -> Result<Bytes> {
        let stored = self.stored.view().unpacked()?;
        let mut bytes = front(&stored)?.concat();
        for piece in self.write_rest(&stored, options)? {
            bytes.extend_from_slice(&piece);
        }
        Ok(bytes.into())
    }

    /// Writes a whole file with `meta`, and holds one stored section at a time in memory.
    pub(crate) fn stream(
        &self,
        meta: &Meta,
        options: &WriteOptions,
        out: &mut dyn Write,
    ) -> Result<()> {
        let stored = self.stored.view();
        let mut entries = Vec::new();
        let mut table = TableWriter::default();
        stored.for_each(&mut |name, section| {
            let record = section.record()?;
            entries.push((name.to_owned(), record.data_version, record.bytes.len()));
            table.add_section(name, &record)
        })?;
        let manifest = postcard::to_stdvec(&entries).map_err(malformed)?;
        let world = table.finish(&[], self.write_world(options)?, options.threads)?;
        let lengths = entries.iter().map(|(_, _, len)| *len).chain(world.iter().map(Bytes::len));
        let len = manifest.len() as u64 + lengths.map(|len| len as u64).sum::<u64>();
        let body = |sink: Sink<'_>| {
            sink(&manifest)?;
            stored.for_each(&mut |_, section| sink(&section.record()?.bytes))?;
            world.iter().try_for_each(|piece| sink(piece))
        };
        stream_save(meta, len, &body, options, out)
    }

    /// Reads every value of every section without a type, and returns how many entities there are.
    pub(crate) fn verify(&self, threads: Threads) -> Result<u64> {
        let mut entities = verify_section(&self.world, self.limits, threads)?;
        self.stored.view().for_each(&mut |name, stored| {
            let section = stored.open(threads);
            entities += section
                .and_then(|section| verify_section(&section, self.limits, threads))
                .map_err(|error| error.prefixed(format_args!("in section {name:?}")))?;
            Ok(())
        })?;
        Ok(entities)
    }

    /// The body of a file whose metadata lists `packs`, each with one of the `readers`.
    pub(crate) fn read(
        mut bytes: Bytes,
        packs: &[PackFile],
        readers: &[Arc<dyn PackReader>],
        options: &ReadOptions,
    ) -> Result<Self> {
        let ReadOptions { limits, threads, .. } = *options;
        let mut own = Vec::new();
        let mut index = None;
        if !packs.is_empty() {
            let (found, removed) = take_index(&mut bytes, packs, readers)?;
            index = Some(found);
            own.extend(removed.into_iter().map(|name| (name, None)));
        }
        let (entries, rest) =
            postcard::take_from_bytes::<Manifest<'_>>(&bytes).map_err(malformed)?;
        let mut rest = bytes.slice(bytes.len() - rest.len()..);
        for &(name, data_version, len) in &entries {
            let record = Record { data_version, bytes: take(&mut rest, len)? };
            own.push((name.to_owned(), Some(StoredSection::from_record(record, limits))));
        }
        let stored = View::new(own, index, limits);
        if stored.own().count() != entries.len() {
            return Err(corrupt("the manifest does not match the file"));
        }
        let world = read_section(&rest, is_prefab, limits, threads)?;
        Ok(Self { world, stored: stored.into(), limits })
    }
}

/// Reads every value of `section` without a type, and returns how many entities it has.
pub(crate) fn verify_section(section: &Section, limits: Limits, threads: Threads) -> Result<u64> {
    section.verify(threads)?;
    baseline::read_all(section, |_| true, limits, threads)?;
    for column in &section.columns {
        column.map_blocks(threads, |_, columns| columns.verify())?;
    }
    Ok(u64::from(section.rows))
}
