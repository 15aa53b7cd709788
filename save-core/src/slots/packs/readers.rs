//! How a world reaches its packs, and keeps them from being deleted.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use bytes::Bytes;
use twox_hash::XxHash3_64;

use super::fetched::{Fetched, Loan, Purpose};
use super::health::{Health, InMemory};
use super::key_of;
use crate::Result;
use crate::file::{PackFile, Playthrough};
use crate::packs::{NewPack, PackReader};
use crate::parallel::lock;
use crate::slots::folder::Folder;
use crate::snapshot::lacks_packs;
use crate::storage::{Announcement, part_of};

/// By id, each pack that this process has written or seen a root name, and how many readers it
/// has. It is not a folder's, since a world outlives the slots that it was loaded from.
static KNOWN: Mutex<BTreeMap<u64, usize>> = Mutex::new(BTreeMap::new());

/// Notes that a root names `files`, so none of them is waiting for its root to arrive.
pub(in crate::slots) fn note_named(files: &[PackFile]) {
    let mut known = lock(&KNOWN);
    for file in files {
        known.entry(file.id).or_default();
    }
}

/// How many readers `file` has, if it is known.
pub(super) fn count_readers(file: &PackFile) -> Option<usize> {
    lock(&KNOWN).get(&file.id).copied()
}

/// Forgets `file`, which has been deleted.
pub(super) fn forget(file: &PackFile) {
    let mut known = lock(&KNOWN);
    if known.get(&file.id) == Some(&0) {
        known.remove(&file.id);
    }
}

/// Tells other processes that this one plays `playthrough`.
pub(super) fn announce(folder: &Folder, playthrough: Playthrough) -> Result<Arc<Announcement>> {
    /// Each keeps a file open, so all readers of one playthrough in one place share one.
    static MADE: Mutex<BTreeMap<(u64, Playthrough), Weak<Announcement>>> =
        Mutex::new(BTreeMap::new());

    let Some(location) = folder.storage.location() else {
        return folder.storage.announce(playthrough.0).map(Arc::new);
    };
    let made = lock(&MADE).get(&(location, playthrough)).and_then(Weak::upgrade);
    if let Some(announcement) = made {
        return Ok(announcement);
    }
    let announcement = Arc::new(folder.storage.announce(playthrough.0)?);
    let mut made = lock(&MADE);
    made.retain(|_, announcement| announcement.strong_count() > 0);
    made.insert((location, playthrough), Arc::downgrade(&announcement));
    Ok(announcement)
}

/// Tells the packs of `folder` from their copies elsewhere, as far as the storage can.
pub(super) fn address(folder: &Folder) -> u64 {
    let location = folder.storage.location().unwrap_or(0);
    XxHash3_64::oneshot_with_seed(location, folder.prefix.as_bytes())
}

/// Keeps a pack from being deleted, by this process or another.
pub(super) struct Hold {
    id: u64,
    _announcement: Arc<Announcement>,
}

impl Hold {
    /// `announcement` is that of the pack's playthrough.
    pub fn new(file: &PackFile, announcement: Arc<Announcement>) -> Self {
        *lock(&KNOWN).entry(file.id).or_default() += 1;
        Self { id: file.id, _announcement: announcement }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Some(readers) = lock(&KNOWN).get_mut(&self.id) {
            *readers -= 1;
        }
    }
}

/// Makes readers for the packs of one playthrough in one folder.
pub(super) struct Readers<'a> {
    folder: &'a Folder,
    address: u64,
    announcement: Arc<Announcement>,
}

impl<'a> Readers<'a> {
    pub fn new(folder: &'a Folder, playthrough: Playthrough) -> Result<Self> {
        Ok(Self { folder, address: address(folder), announcement: announce(folder, playthrough)? })
    }

    /// For a pack that is about to be stored.
    pub fn of_new(&self, pack: &NewPack) -> Arc<dyn PackReader> {
        if !fetches(self.folder) {
            return self.of_copy(&pack.file, &pack.bytes);
        }
        let fetched = self.fetched(&pack.file);
        for page in &pack.pages {
            fetched.keep_page(page.start as u64, &pack.bytes[page.clone()]);
        }
        self.reader(&pack.file, Source::Fetched(fetched))
    }

    /// For a pack that has these `bytes`, or is about to be given them.
    pub fn of_copy(&self, file: &PackFile, bytes: &Bytes) -> Arc<dyn PackReader> {
        let source = self.source_in_storage(file);
        self.reader(
            file,
            source.unwrap_or_else(|| self.source_in_memory(file, Some(bytes.clone()))),
        )
    }

    pub async fn of_stored(&self, file: &PackFile) -> Result<Arc<dyn PackReader>> {
        let source = match self.source_in_storage(file) {
            Some(source) => source,
            None => {
                let stored = self.folder.storage.read(&key_of(self.folder, file)).await?;
                self.source_in_memory(file, stored.map(|stored| stored.bytes))
            }
        };
        Ok(self.reader(file, source))
    }

    /// For a stored pack, of which it has no page yet.
    pub fn of_fetched(&self, file: &PackFile) -> Arc<dyn PackReader> {
        self.reader(file, Source::Fetched(self.fetched(file)))
    }

    fn fetched(&self, file: &PackFile) -> Fetched {
        Fetched::new(self.folder.storage.clone(), key_of(self.folder, file))
    }

    fn source_in_memory(&self, file: &PackFile, bytes: Option<Bytes>) -> Source {
        Source::Memory(self.folder.pack_health.keep_in_memory(file, bytes))
    }

    #[cfg(not(target_family = "wasm"))]
    fn source_in_storage(&self, file: &PackFile) -> Option<Source> {
        let storage = &self.folder.storage;
        storage.can_block().then(|| Source::Storage(storage.clone(), key_of(self.folder, file)))
    }

    /// A world can go to another thread, and on wasm a storage cannot.
    #[cfg(target_family = "wasm")]
    fn source_in_storage(&self, _: &PackFile) -> Option<Source> {
        None
    }

    fn reader(&self, file: &PackFile, source: Source) -> Arc<dyn PackReader> {
        Arc::new(Reader {
            file: *file,
            source,
            address: self.address,
            health: self.folder.pack_health.clone(),
            _hold: Hold::new(file, self.announcement.clone()),
        })
    }
}

struct Reader {
    file: PackFile,
    source: Source,
    address: u64,
    health: Arc<Health>,
    _hold: Hold,
}

enum Source {
    /// Entering a scene cannot wait for this storage.
    Memory(Arc<InMemory>),
    /// Nor for this, but the game asks ahead.
    Fetched(Fetched),
    #[cfg(not(target_family = "wasm"))]
    Storage(Arc<dyn crate::storage::Storage>, String),
}

impl PackReader for Reader {
    fn read(&self, range: Range<u64>) -> Result<Bytes> {
        let found = match &self.source {
            Source::Memory(pack) => lock(pack).as_ref().map(|pack| part_of(pack, range)),
            Source::Fetched(pack) => Some(pack.read(range)?),
            #[cfg(not(target_family = "wasm"))]
            Source::Storage(storage, key) => read_stored(&**storage, key, range)?,
        };
        found.ok_or_else(|| {
            self.note_damaged();
            lacks_packs(&[self.file])
        })
    }

    fn note_damaged(&self) {
        self.health.note_damaged(&self.file);
    }

    fn address(&self) -> u64 {
        self.address
    }

    fn must_fetch(&self) -> bool {
        matches!(self.source, Source::Fetched(_))
    }

    fn fetch(self: Arc<Self>, range: Range<u64>, then: Box<dyn FnOnce(Result<()>) + Send>) {
        let task = async move {
            match self.borrow(range, Purpose::Sections).await {
                Ok(_loan) => then(Ok(())),
                Err(error) => then(Err(error)),
            }
        };
        #[cfg(target_family = "wasm")]
        crate::web::spawn(task);
        #[cfg(not(target_family = "wasm"))]
        crate::storage::wait_for(std::pin::pin!(task), None);
    }
}

impl Reader {
    /// Lets `range` be read while the result lives.
    async fn borrow(&self, range: Range<u64>, purpose: Purpose) -> Result<Option<Arc<Loan>>> {
        let Source::Fetched(pack) = &self.source else { return Ok(None) };
        pack.fetch(range, purpose).await.map(Some)
    }
}

#[cfg(not(target_family = "wasm"))]
fn read_stored(
    storage: &dyn crate::storage::Storage,
    key: &str,
    range: Range<u64>,
) -> Result<Option<Bytes>> {
    use crate::storage::{Ownership, block_on};

    let found = block_on(storage.read_range(key, range))?;
    // The owner knows nothing of this world. A game that heard of damage might reset the scene.
    if found.is_none() && storage.ownership() == Ownership::Lost {
        let message = format!("another server has the saves, and has deleted {key:?}");
        return Err(crate::Error::new(crate::ErrorKind::TakenOver, message));
    }
    Ok(found)
}

/// Lets all of a pack be read while the result lives.
pub(super) async fn borrow_whole(
    reader: &dyn PackReader,
    purpose: Purpose,
) -> Result<Option<Arc<Loan>>> {
    let reader: &Reader = (reader as &dyn Any).downcast_ref().expect("slots make every reader");
    reader.borrow(0..reader.file.size, purpose).await
}

/// Whether the packs of `folder` leave memory, though nobody can wait for its storage.
pub(super) fn fetches(folder: &Folder) -> bool {
    let can_block = folder.storage.can_block() && !cfg!(target_family = "wasm");
    cfg!(feature = "levels") && folder.options.asks_ahead && !can_block
}

impl Drop for Reader {
    fn drop(&mut self) {
        if let Source::Memory(copy) = &self.source {
            self.health.forget(&self.file, copy);
        }
    }
}
