//! Reads a save file, and gives it the way to its packs.

use std::sync::Arc;

use bytes::Bytes;

use super::fetched::Purpose;
use super::readers::{Readers, borrow_whole, fetches};
use super::{Listing, with_levels};
use crate::file::{self, PackFile};
use crate::packs::{Index, PackReader, PageWalk};
use crate::slots::folder::Folder;
use crate::{Error, Result, Snapshot, json};

/// A save file of a folder, with the way to its packs.
pub(in crate::slots) struct Opened {
    pub snapshot: Snapshot,
    pub readers: Vec<Arc<dyn PackReader>>,
    /// Set if some of its packs, but not all, are missing or have the wrong size.
    pub fault: Option<Error>,
}

/// Reads a save file whose packs, if it names any, lie in `folder`.
pub(in crate::slots) async fn open(folder: &Folder, file: Bytes) -> Result<Opened> {
    let file = file::to_file(file)?;
    let is_binary = cfg!(feature = "levels") && !json::is_json(&file);
    let packs = if is_binary { file::read_meta(&file)?.packs } else { Vec::new() };
    if packs.is_empty() {
        let snapshot = Snapshot::from_bytes_with(file, &folder.options.read)?;
        return Ok(Opened { snapshot, readers: Vec::new(), fault: None });
    }
    with_levels(open_root(folder, file, &packs)).await
}

/// `packs` are those that `file` names, one or more.
async fn open_root(folder: &Folder, file: Bytes, packs: &[PackFile]) -> Result<Opened> {
    let maker = Readers::new(folder, packs[0].playthrough)?;
    let mut readers = Vec::with_capacity(packs.len());
    for pack in packs {
        readers.push(maker.of_stored(pack).await?);
    }
    // After the readers, so that what is there now stays.
    let listing = Listing::read(folder).await?;
    let fault = match listing.fault(packs) {
        Some(fault) if !packs.iter().any(|pack| listing.has(pack)) => return Err(fault),
        fault => fault,
    };
    let snapshot = Snapshot::from_root(file, &readers, &folder.options.read)?;
    Ok(Opened { snapshot, readers, fault })
}

/// Like [`open`], for a game that will enter its scenes one by one.
pub(in crate::slots) async fn open_to_play(folder: &Folder, file: Bytes) -> Result<Opened> {
    if fetches(folder) && !json::is_json(&file) {
        match with_levels(open_fetched(folder, file.clone())).await {
            Ok(Some(opened)) => return Ok(opened),
            Ok(None) => {}
            // Packs in memory can be played around their damage, and healed.
            Err(error) => log::warn!("the packs of a save are read whole, because {error}"),
        }
    }
    open(folder, file).await
}

/// `None` for a save that has no use for it.
async fn open_fetched(folder: &Folder, file: Bytes) -> Result<Option<Opened>> {
    let meta = file::read_meta(&file)?;
    let Some(first) = meta.packs.first() else { return Ok(None) };
    if folder.options.loadable.has_steps_for(&meta) {
        return Ok(None);
    }
    let maker = Readers::new(folder, first.playthrough)?;
    let mut readers = Vec::with_capacity(meta.packs.len());
    for pack in &meta.packs {
        readers.push(maker.of_fetched(pack));
    }
    if let Some(fault) = Listing::read(folder).await?.fault(&meta.packs) {
        return Err(fault);
    }
    let snapshot = Snapshot::from_root(file, &readers, &folder.options.read)?;
    if let Some(index) = snapshot.stored().view().index() {
        keep_pages(index).await?;
    }
    Ok(Some(Opened { snapshot, readers, fault: None }))
}

async fn keep_pages(index: &Index) -> Result<()> {
    let mut walk = PageWalk::new(index);
    while let Some(reader) = walk.next_pack()? {
        let _loan = borrow_whole(reader, Purpose::Pages).await?;
        walk.read_pack()?;
    }
    Ok(())
}
