//! What slots and documents need from the place where they are kept.

use std::any::Any;
use std::ops::Range;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use twox_hash::XxHash3_64;

use crate::{Error, ErrorKind, Result, sort};

/// An operation that completes later. It is `Send`, except on wasm.
#[cfg(not(target_family = "wasm"))]
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;
/// An operation that completes later. It is `Send`, except on wasm.
#[cfg(target_family = "wasm")]
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + 'a>>;

/// `Send + Sync`, except on wasm, where everything stays on one thread.
#[cfg(not(target_family = "wasm"))]
pub trait Shareable: Send + Sync {}
#[cfg(not(target_family = "wasm"))]
impl<T: Send + Sync + ?Sized> Shareable for T {}
/// `Send + Sync`, except on wasm, where everything stays on one thread.
#[cfg(target_family = "wasm")]
pub trait Shareable {}
#[cfg(target_family = "wasm")]
impl<T: ?Sized> Shareable for T {}

/// A map from keys to bytes: a directory, memory, the browser, a portal.
///
/// A key is one or more names joined by `/`. A name consists of `a-z`, `0-9` and `-_.%`,
/// has at most 255 bytes and neither starts nor ends with a dot. A backend that lists other
/// names, as a folder does after a player has copied a file in, is also asked for those.
///
/// Only `Ok(None)` means that a key is absent. A backend that cannot tell fails, with
/// [`ErrorKind::Unavailable`] if that may pass and [`ErrorKind::Denied`] if it will not.
pub trait Storage: Shareable + 'static {
    /// The value of `key`.
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>>;

    /// At least the first `len` bytes of the value of `key`, or all if it is shorter.
    fn read_prefix<'a>(&'a self, key: &'a str, len: usize) -> Pending<'a, Option<Prefix>> {
        let _ = len;
        Box::pin(async move {
            let whole = |Stored { bytes, .. }| Prefix { size: bytes.len() as u64, bytes };
            Ok(self.read(key).await?.map(whole))
        })
    }

    /// The bytes of `range` in the value of `key`, or fewer if the value ends before it does.
    /// A backend that [can block](Self::can_block) should read no others.
    fn read_range<'a>(&'a self, key: &'a str, range: Range<u64>) -> Pending<'a, Option<Bytes>> {
        Box::pin(async move { Ok(self.read(key).await?.map(|it| part_of(&it.bytes, range))) })
    }

    /// Whether any thread may wait for an operation, because none depends on the caller's thread
    /// to go on. Stored scenes then leave memory, and are read when they are entered.
    fn can_block(&self) -> bool {
        false
    }

    /// Tells other processes that this one needs the files that `topic` stands for, until the
    /// result is dropped. A backend that only one process writes to keeps the default.
    fn announce(&self, topic: u64) -> Result<Announcement> {
        let _ = topic;
        Ok(Announcement::default())
    }

    /// Whether another process that still runs has [announced](Self::announce) `topic`.
    fn is_announced_by_others(&self, topic: u64) -> Result<bool> {
        let _ = topic;
        Ok(false)
    }

    /// Replaces the value of `key`, all or nothing, and succeeds only once that is durable.
    ///
    /// Fails with [`ErrorKind::Conflict`] unless `expect` holds at the moment of the
    /// write, and with [`ErrorKind::Full`] if there is no room.
    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()>;

    /// Writes `value`, which was read from `from`, to the absent key `to`. A backend
    /// overrides this if it can do so without moving the bytes.
    fn copy<'a>(&'a self, from: &'a str, value: &'a Stored, to: &'a str) -> Pending<'a, ()> {
        let _ = from;
        self.write(to, value.bytes.clone(), Expect::Absent)
    }

    /// Removes `key`, if `expect` holds. With [`Expect::Any`], an absent key is no error.
    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()>;

    /// Removes `key`, if it is there. A backend may be faster than in [`Self::remove`] by letting a
    /// power loss bring it back, until the next change of a key in the same folder.
    fn discard<'a>(&'a self, key: &'a str) -> Pending<'a, ()> {
        self.remove(key, Expect::Any)
    }

    /// What lies directly in `folder`, which is empty or ends in `/`, in any order.
    ///
    /// A backend without listing keeps an index of its keys for [`Entry::within`]. The
    /// index may name keys that are gone, but must not miss one.
    ///
    /// A backend may also answer for the folder [`Entry::STAMPS`], which spares a save the reading
    /// of every other slot.
    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>>;

    /// Gets the backend ready. Called again after a failure, and harmless once it has succeeded.
    fn start(&self) -> Pending<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Whether the backend works now, and for whom. Cheap enough to ask every frame.
    fn status(&self) -> Status {
        Status::default()
    }

    /// How many more bytes it takes, negative if it is over its limit, if the backend can tell.
    /// Without that, the slots find out by trial writes whether evicting would make room, and
    /// evict nothing from a store that is over its limit.
    fn free_bytes(&self) -> Option<i64> {
        None
    }

    /// Whether this copy of the game is the one that may write. Cheap enough to ask every frame.
    ///
    /// A backend that lets any number of copies write, as a folder does, keeps the default.
    fn ownership(&self) -> Ownership {
        Ownership::Held
    }

    /// Lets the copy that asked for the saves have them. [`Self::ownership`] is then
    /// [`Ownership::Lost`].
    fn release(&self) -> Pending<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Asks the copy that has the saves to finish its writes and stop, and waits for that.
    fn take_over(&self) -> Pending<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Whether the platform is known to discard what is written here, or may do so without
    /// asking, as Safari does for a game in another site's frame. Asked after [`Self::start`].
    fn may_not_last(&self) -> bool {
        false
    }

    /// The wall clock. On wasm the default has none, so a backend there supplies it.
    fn now(&self) -> SystemTime {
        system_clock()
    }

    /// A number that differs between calls, processes and devices; no secret.
    /// On wasm the default repeats with each start, so a backend there supplies it.
    fn random(&self) -> u64 {
        use std::hash::{BuildHasher, RandomState};
        RandomState::new().hash_one(self.now())
    }

    /// A number that stays the same for this place and differs for a copy of it, if the backend
    /// can tell. It lets the profile of a copied folder know that it is a copy.
    fn location(&self) -> Option<u64> {
        None
    }

    /// A small store that a closing page can still write to, if it cannot write to this one.
    #[doc(hidden)]
    fn for_closing_page(&self) -> Option<Arc<dyn Storage>> {
        None
    }
}

/// What lies in `range` of `bytes`.
pub(crate) fn part_of(bytes: &Bytes, range: Range<u64>) -> Bytes {
    let end = range.end.min(bytes.len() as u64);
    bytes.slice(range.start.min(end) as usize..end as usize)
}

/// What [`Storage::announce`] returns.
#[derive(Debug, Default)]
pub struct Announcement {
    _guard: Option<Box<dyn Any + Send + Sync>>,
}

impl Announcement {
    /// One that is taken back by dropping `guard`.
    pub fn until_dropped(guard: impl Any + Send + Sync) -> Self {
        Self { _guard: Some(Box::new(guard)) }
    }
}

pub(super) fn system_clock() -> SystemTime {
    let has_clock = !cfg!(all(target_family = "wasm", target_os = "unknown"));
    if has_clock { SystemTime::now() } else { SystemTime::UNIX_EPOCH }
}

/// A whole value.
#[derive(Clone, Debug)]
pub struct Stored {
    /// The value.
    pub bytes: Bytes,
    /// Names this value in a conditional write.
    pub tag: Tag,
}

impl Stored {
    /// A value tagged by its content.
    pub fn new(bytes: Bytes) -> Self {
        Self { tag: Tag::of(&bytes), bytes }
    }
}

/// The front of a value.
#[derive(Clone, Debug)]
pub struct Prefix {
    /// The first bytes.
    pub bytes: Bytes,
    /// The length of the whole value.
    pub size: u64,
}

/// Changes whenever a value does: a hash, a counter or an ETag, as the backend likes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tag(pub String);

impl Tag {
    /// The tag of a backend that goes by content.
    pub fn of(bytes: &[u8]) -> Self {
        Self(format!("{:016x}", XxHash3_64::oneshot(bytes)))
    }
}

/// The condition on a write or a removal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expect {
    /// None.
    Any,
    /// The key has no value.
    Absent,
    /// The key has the value that was read with this tag.
    Tag(Tag),
}

impl Expect {
    /// That a key is still as a read `found` it.
    pub fn unchanged(found: Option<&Stored>) -> Self {
        found.map_or(Self::Absent, |stored| Self::Tag(stored.tag.clone()))
    }

    /// Compares the condition with the tag that a key has now.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Conflict`] if it does not hold.
    pub fn check(&self, current: Option<&Tag>) -> Result<()> {
        match (self, current) {
            (Self::Any, _) | (Self::Absent, None) => Ok(()),
            (Self::Tag(expected), Some(current)) if expected == current => Ok(()),
            _ => Err(Error::new(ErrorKind::Conflict, "something else changed it meanwhile")),
        }
    }
}

/// One line of a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// The name within the folder. That of a subfolder ends in `/`.
    pub name: String,
    /// The length of the value; 0 for a subfolder.
    pub size: u64,
}

impl Entry {
    /// A subfolder that no key is in and no listing shows. A backend that is asked to list it may
    /// give the values in the folder around it, each with a stamp in the place of its size.
    ///
    /// Each write gives its key a stamp that the key has never had before, whichever process makes
    /// it: a counter of writes, for example. What was read under one stamp is not read again.
    /// A value that is left out is read each time, so a backend that knows nothing of stamps is
    /// right as it is, and one that passes [`Storage::list`] on to another has that one's.
    ///
    /// ```
    /// use save_hecs::store::{Entry, Expect, MemoryStorage, Storage, block_on};
    ///
    /// let storage = MemoryStorage::new();
    /// let stamps = format!("backups/{}", Entry::STAMPS);
    /// block_on(storage.write("backups/a", "old".into(), Expect::Any))?;
    /// let before = block_on(storage.list(&stamps))?;
    /// block_on(storage.write("backups/a", "new".into(), Expect::Any))?;
    /// let after = block_on(storage.list(&stamps))?;
    /// assert!(after[0].name == "a" && after[0].size != before[0].size);
    /// # Ok::<(), save_hecs::Error>(())
    /// ```
    pub const STAMPS: &str = "%stamps/";

    /// The listing of `folder`, from a backend's keys and their sizes.
    pub fn within<K: AsRef<str>>(
        folder: &str,
        keys: impl IntoIterator<Item = (K, u64)>,
    ) -> Vec<Self> {
        let mut found = Vec::new();
        for (key, size) in keys {
            let Some(rest) = key.as_ref().strip_prefix(folder) else { continue };
            let (name, size) = rest.find('/').map_or((rest, size), |end| (&rest[..=end], 0));
            found.push(Self { name: name.to_owned(), size });
        }
        sort::by(&mut found, |a, b| a.name.cmp(&b.name));
        // A subfolder comes once for each key in it.
        found.dedup_by(|a, b| a.name == b.name);
        found
    }
}

/// The state of a backend.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Status {
    /// Whether operations can succeed.
    pub availability: Availability,
    /// The signed-in player, on a backend that has accounts.
    pub account: Option<Arc<str>>,
}

impl Status {
    /// Whether the backend now serves another account than `account`. One that is down may not
    /// know who is signed in, which is no change yet.
    pub(crate) fn serves_another_than(&self, account: Option<&str>) -> bool {
        self.availability == Availability::Ready && self.account.as_deref() != account
    }

    /// Checks that `backend` works, and still for `account`.
    pub(crate) fn check(&self, account: Option<&str>, backend: &str) -> Result<()> {
        if self.availability != Availability::Ready {
            Err(Error::new(ErrorKind::Unavailable, format_args!("{backend} cannot be reached")))
        } else if self.serves_another_than(account) {
            let message = format!("{backend} serves another account now");
            Err(Error::new(ErrorKind::ProfileChanged, message))
        } else {
            Ok(())
        }
    }
}

/// Whether a backend's operations can succeed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Availability {
    /// [`Storage::start`] has not succeeded yet.
    Starting,
    /// They can.
    #[default]
    Ready,
    /// Not for now.
    Unavailable,
}

/// Which copy of the game may write, on a backend that lets one play at a time, as a browser's
/// tabs do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ownership {
    /// This one.
    #[default]
    Held,
    /// This one, but another is waiting for it to save and call [`Storage::release`].
    Requested,
    /// Another one. Reads work, and writes fail with [`ErrorKind::TakenOver`].
    Lost,
}

/// Waits for `operation` on this thread.
///
/// # Errors
///
/// Those of the operation. wasm cannot wait, so there an operation that does not
/// complete at once is abandoned with [`ErrorKind::Unavailable`].
pub fn block_on<T>(operation: impl Future<Output = Result<T>>) -> Result<T> {
    wait_for(pin!(operation), None).unwrap_or_else(|| {
        let message = "this storage answers later, so it needs the background service";
        Err(Error::new(ErrorKind::Unavailable, message))
    })
}

/// Waits for `future` on this thread, or gives up after `patience`. On wasm it gives up at once.
pub(crate) fn wait_for<T>(
    mut future: Pin<&mut dyn Future<Output = T>>,
    patience: Option<Duration>,
) -> Option<T> {
    struct Unpark(std::thread::Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(std::thread::current())));
    // A patience too long to add up is as good as none.
    let deadline = patience.and_then(|patience| Instant::now().checked_add(patience));
    loop {
        if let Poll::Ready(value) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(value);
        }
        match deadline {
            _ if cfg!(target_family = "wasm") => return None,
            Some(end) => std::thread::park_timeout(end.checked_duration_since(Instant::now())?),
            None => std::thread::park(),
        }
    }
}
