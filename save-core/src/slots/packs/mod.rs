//! The packs of a folder, which its slots, backups and rotations share.
//!
//! A save `write`s its packs and then its root, whose replacement is the commit as for any save.
//! A crash in between leaves a pack that nothing names. A world reaches its packs through
//! `readers`, which also keep them from being deleted. One that cannot wait for its storage has its
//! pack in memory, or has pieces `fetched`. A `survey` finds the packs that no root
//! names and no game reads, and deletes those. Sync copies packs `whole`, and hears through `health`
//! of the damage that reads have found.

mod fetched;
mod header;
mod health;
mod open;
mod readers;
mod survey;
mod whole;
mod write;

use std::collections::BTreeSet;

pub(super) use health::Health;
pub(super) use open::{Opened, open, open_to_play};
pub(super) use readers::note_named;
pub(super) use survey::Survey;
pub(crate) use survey::WAIT_FOR_ROOT;
pub(crate) use whole::{Delivery, HeldPacks, WholePacks};
pub(super) use write::{Root, write_root};

use super::folder::Folder;
use crate::file::{PackFile, Playthrough};
use crate::snapshot::lacks_packs;
use crate::storage::Expect;
use crate::{Error, ErrorKind, Result, sort};

/// The packs that a folder has, by id, and without their checksums.
#[derive(Default)]
pub(crate) struct Listing(Vec<PackFile>);

impl Listing {
    pub(super) async fn read(folder: &Folder) -> Result<Self> {
        let mut files = Vec::new();
        for entry in folder.storage.list(&[&folder.prefix, PackFile::FOLDER].concat()).await? {
            if let Some((playthrough, id)) = PackFile::parse_name(&entry.name) {
                files.push(PackFile { playthrough, id, size: entry.size, checksum: 0 });
            }
        }
        sort::by_number(&mut files, |file| file.id);
        Ok(Self(files))
    }

    /// Whether `file` is there, and whole as far as its size tells.
    pub fn has(&self, file: &PackFile) -> bool {
        self.size_of(file) == Some(file.size)
    }

    /// What is wrong with `files`, as far as names and sizes tell.
    pub fn fault(&self, files: &[PackFile]) -> Option<Error> {
        let mut absent = Vec::new();
        let mut damaged = None;
        for file in files {
            match self.size_of(file) {
                None => absent.push(*file),
                Some(size) if size != file.size => damaged = Some(wrong_size(file, size)),
                Some(_) => {}
            }
        }
        if absent.is_empty() { damaged } else { Some(lacks_packs(&absent)) }
    }

    fn size_of(&self, file: &PackFile) -> Option<u64> {
        let from_id = &self.0[self.0.partition_point(|listed| listed.id < file.id)..];
        let mut with_id = from_id.iter().take_while(|listed| listed.id == file.id);
        Some(with_id.find(|listed| listed.playthrough == file.playthrough)?.size)
    }

    /// Those of `files` that it does not have.
    pub fn missing<'a>(&self, files: impl IntoIterator<Item = &'a PackFile>) -> Vec<PackFile> {
        files.into_iter().filter(|file| !self.has(file)).copied().collect()
    }

    pub fn playthroughs(&self) -> BTreeSet<Playthrough> {
        self.0.iter().map(|file| file.playthrough).collect()
    }
}

fn wrong_size(file: &PackFile, size: u64) -> Error {
    let message =
        format!("its pack {} is damaged: it has {size} bytes, not {}", file.name(), file.size);
    Error::new(ErrorKind::Truncated, message)
}

/// Marks `work` that only a game with scenes comes to, so that the linker drops it from the others.
/// An `if cfg!(..)` cannot do that in an `async fn`, which may resume at any of its `await`s.
#[cfg(feature = "levels")]
pub(super) fn with_levels<T, F: Future<Output = Result<T>>>(work: F) -> F {
    work
}

#[cfg(not(feature = "levels"))]
pub(super) fn with_levels<T>(_: impl Future<Output = Result<T>>) -> std::future::Ready<Result<T>> {
    let message = "the save has packs, and the `levels` feature is off";
    std::future::ready(Err(crate::Error::new(crate::ErrorKind::Unsupported, message)))
}

pub(super) fn key_of(folder: &Folder, file: &PackFile) -> String {
    [&folder.prefix, PackFile::FOLDER, &file.name()].concat()
}

/// Deletes every pack of `playthrough`, whatever still names or reads it.
pub(super) async fn erase(folder: &Folder, playthrough: Playthrough) -> Result<()> {
    let files = Listing::read(folder).await?.0;
    for file in files.iter().filter(|file| file.playthrough == playthrough) {
        folder.storage.remove(&key_of(folder, file), Expect::Any).await?;
    }
    Ok(())
}
