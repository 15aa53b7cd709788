//! Writes the packs of a save, and makes its root.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use twox_hash::XxHash3_64;

use super::fetched::Purpose;
use super::header::Header;
use super::readers::{self, Readers, borrow_whole};
use super::{Listing, key_of, with_levels};
use crate::file::{Format, Lineage, Meta, PackFile, Playthrough};
use crate::packs::{Edit, Index, NewPack, PackOptions, PackReader};
use crate::slots::change::{Change, fitted};
use crate::slots::folder::Folder;
use crate::storage::Expect;
use crate::stored::{Packing, RootSections};
use crate::{Error, Result, Snapshot};

/// A save has about so many packs, until those have the greatest size.
const USUAL_PACKS: u64 = 32;
/// The greatest size of a pack, in times the least. A pack is made, and synced, in memory.
const GROWTH: u64 = 16;

/// The file for a slot. Its packs are stored, and stay while this lives.
pub(in crate::slots) struct Root {
    pub meta: Meta,
    pub file: Bytes,
    pub stored: RootSections,
}

impl Root {
    pub fn readers(&self) -> Vec<Arc<dyn PackReader>> {
        let packs = self.stored.view.index().into_iter().flat_map(|index| index.files());
        packs.map(|(_, reader)| reader.clone()).collect()
    }
}

/// Undoing `change` removes the new packs, and puts back what has made room for them.
pub(in crate::slots) async fn write_root(
    change: &mut Change<'_>,
    folder: &Folder,
    snapshot: &Snapshot,
) -> Result<Root> {
    let options = &folder.options;
    let is_whole = !cfg!(feature = "levels")
        || options.write.format == Format::Json
        || options.pack_above == u64::MAX
        || snapshot.stored().is_empty();
    if is_whole {
        let file = Error::catch_panic(|| snapshot.to_bytes_with(&options.write))?.into();
        return Ok(Root { meta: snapshot.meta().clone(), file, stored: RootSections::default() });
    }
    with_levels(write_packed(change, folder, snapshot)).await
}

async fn write_packed(
    change: &mut Change<'_>,
    folder: &Folder,
    snapshot: &Snapshot,
) -> Result<Root> {
    let stored = write_packs(change, folder, snapshot).await?;
    let options = &folder.options.write;
    let (meta, file) = Error::catch_panic(|| snapshot.to_root(&stored.view, options))?;
    Ok(Root { meta, file: file.into(), stored })
}

async fn write_packs(
    change: &mut Change<'_>,
    folder: &Folder,
    snapshot: &Snapshot,
) -> Result<RootSections> {
    let options = &folder.options;
    let playthrough = snapshot.meta().lineage.playthrough;
    // First, so that a snapshot that cannot be saved writes nothing.
    Error::catch_panic(|| {
        let write = &options.write;
        let (world, scenes) = write.threads.join(
            || snapshot.finish_with(write).map(drop),
            || snapshot.stored().view().compress_waiting(write.threads),
        );
        world.and(scenes)
    })?;
    let mut packing = Packing::begin(snapshot.stored());
    let has_packs = !packing.index().is_empty();
    let in_memory = packing.bytes_in_memory()?;
    // Each playthrough can be erased on its own, and an encrypted save has nothing in the clear.
    let needs_own_packs = has_packs
        && (packing.index().files().any(|(file, _)| file.playthrough != playthrough)
            || packing.index().is_encrypted() != options.write.key.is_some());
    // A few changes stay in the root, where they cost no second file.
    let most_in_root = if has_packs { options.pack_above / 8 } else { options.pack_above };
    let is_due = needs_own_packs || in_memory > most_in_root;
    if !is_due && !has_packs {
        return packing.finish(options.read.limits);
    }

    let all_bytes = packing.index().live_bytes().saturating_add(in_memory);
    let least = options.pack_above;
    let Lineage { revision, order, .. } = snapshot.meta().lineage;
    let mut writer = Writer {
        folder,
        playthrough,
        readers: Readers::new(folder, playthrough)?,
        pack_size: (all_bytes / USUAL_PACKS).clamp(least, least.saturating_mul(GROWTH)),
        count: XxHash3_64::oneshot(format!("{revision} {order}").as_bytes()),
    };
    let mut loans = Vec::new();
    if needs_own_packs {
        for (_, reader) in packing.index().files() {
            loans.push(borrow_whole(&**reader, Purpose::Sections).await?);
        }
        let missing = Missing::find(folder, packing.index()).await?;
        let is_only_lost_here =
            packing.index().files().all(|(_, reader)| missing.could_be_lost(&**reader));
        packing.start_over(is_only_lost_here)?;
    } else if has_packs {
        writer.copy_missing(change, &mut packing).await?;
    }
    while is_due && let Some(edits) = packing.next_edits(writer.pack_size)? {
        writer.write_pack(change, &mut packing, edits).await?;
    }
    packing.finish(options.read.limits)
}

/// The packs of an index that a folder lacks.
struct Missing {
    files: Vec<PackFile>,
    are_all: bool,
    folder_address: u64,
}

impl Missing {
    async fn find(folder: &Folder, index: &Index) -> Result<Self> {
        let files = Listing::read(folder).await?.missing(index.files().map(|(file, _)| file));
        let are_all = files.len() == index.files().count();
        Ok(Self { files, are_all, folder_address: readers::address(folder) })
    }

    /// Whether a save goes on if `reader` does not find its pack. No save of this folder has those
    /// scenes then, and the rest must still be saved. But another folder may be on a disk that was
    /// unplugged, and a world without any of its packs should replace nothing.
    fn could_be_lost(&self, reader: &dyn PackReader) -> bool {
        reader.address() == self.folder_address && !self.are_all
    }
}

struct Writer<'a> {
    folder: &'a Folder,
    playthrough: Playthrough,
    readers: Readers<'a>,
    pack_size: u64,
    /// Goes into each id, since a storage without a source of chance repeats its numbers. It starts
    /// elsewhere for each save.
    count: u64,
}

impl Writer<'_> {
    /// Brings the packs that the folder lacks, as when the world was loaded from another.
    async fn copy_missing(&self, change: &mut Change<'_>, packing: &mut Packing<'_>) -> Result<()> {
        let packs: Vec<(PackFile, Arc<dyn PackReader>)> =
            packing.index().files().map(|(file, reader)| (*file, reader.clone())).collect();
        let missing = Missing::find(self.folder, packing.index()).await?;
        for (file, reader) in packs.iter().filter(|(file, _)| missing.files.contains(file)) {
            let is_lost_here = missing.could_be_lost(&**reader);
            let _loan = borrow_whole(&**reader, Purpose::Sections).await?;
            // A damaged pack is copied as it is, since most of its scenes may be whole.
            match reader.read(0..file.size) {
                Ok(bytes) if bytes.len() as u64 == file.size => {
                    let copy = self.readers.of_copy(file, &bytes);
                    // It stays if this save fails, since another may have come to rely on it.
                    change.write(&key_of(self.folder, file), bytes, Expect::Any, 0).await?;
                    packing.set_reader(file, &copy);
                }
                _ if is_lost_here => log::warn!("the pack {} is missing or damaged", file.name()),
                Ok(bytes) => return Err(super::wrong_size(file, bytes.len() as u64)),
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    async fn write_pack(
        &mut self,
        change: &mut Change<'_>,
        packing: &mut Packing<'_>,
        edits: BTreeMap<String, Edit>,
    ) -> Result<()> {
        let mut loans = Vec::new();
        for reader in NewPack::sources(packing.index(), &edits, self.pack_size) {
            match borrow_whole(&**reader, Purpose::Sections).await {
                Ok(loan) => loans.push(loan),
                // It must not keep the game from saving.
                Err(error) => log::warn!("a pack cannot be emptied: {error}"),
            }
        }
        let mut pack = NewPack::new(packing.index(), edits.clone(), &self.options(true))?;
        if pack.is_needless() {
            packing.add(pack, None);
            return Ok(());
        }
        let mut reader = self.readers.of_new(&pack);
        let key = key_of(self.folder, &pack.file);
        if !fitted(self.folder.storage.write(&key, pack.bytes.clone(), Expect::Any).await)? {
            // Emptying other packs frees room only once the backups have gone that name them.
            pack = NewPack::new(packing.index(), edits, &self.options(false))?;
            reader = self.readers.of_new(&pack);
            let key = key_of(self.folder, &pack.file);
            change.write(&key, pack.bytes.clone(), Expect::Any, 0).await?;
        }
        change.note_copy(key_of(self.folder, &pack.file));
        packing.add(pack, Some(reader));
        Ok(())
    }

    fn options(&mut self, tidies: bool) -> PackOptions {
        self.count = self.count.wrapping_add(1);
        PackOptions {
            playthrough: self.playthrough,
            id: XxHash3_64::oneshot_with_seed(
                self.folder.storage.random(),
                &self.count.to_le_bytes(),
            ),
            header: Header::here_and_now(self.folder).encode(),
            is_encrypted: self.folder.options.write.key.is_some(),
            tidy_to: tidies.then_some(self.pack_size),
        }
    }
}
