//! [`Storage`] over the backends in `save-hecs.js`.

use std::cell::Cell;
use std::rc::Rc;
use std::str::FromStr;
use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;

use super::bridge::{self, Handle, Parts};
use crate::storage::{
    Availability, Entry, Expect, Ownership, Pending, Prefix, Status, Storage, Stored, Tag,
};
use crate::{Error, ErrorKind, Result};

const INDEXED_DB: &str = "indexedDb";

/// Where a game's saves live in the browser: IndexedDB, localStorage or a portal.
///
/// Games with different `studio` or `game` names stay apart on one origin. A store that
/// is full, denied or out of reach fails with [`ErrorKind::Full`], [`ErrorKind::Denied`]
/// or [`ErrorKind::Unavailable`]; no other store is ever used in its place.
///
/// One tab plays a game at a time. A page's first use of a store takes the game over: the tab
/// that had it runs its [`on_hide`](super::on_hide) callbacks and finishes its writes, and its
/// later ones fail with [`ErrorKind::TakenOver`] until it calls [`Storage::take_over`]. All of a
/// page's stores with the same names are handed over together.
#[derive(Clone, Debug)]
pub struct WebStorage {
    backend: &'static str,
    studio: String,
    game: String,
    size_limit: Option<usize>,
    older_keys: Vec<String>,
    availability: Rc<Cell<Availability>>,
    /// `None` until the first start has succeeded.
    handle: Rc<Cell<Option<Handle>>>,
}

impl WebStorage {
    fn new(backend: &'static str, studio: &str, game: &str) -> Self {
        Self {
            backend,
            studio: studio.to_owned(),
            game: game.to_owned(),
            size_limit: None,
            older_keys: Vec::new(),
            availability: Rc::new(Cell::new(Availability::Starting)),
            handle: Rc::default(),
        }
    }

    /// IndexedDB, the default. A write succeeds only once its transaction has committed.
    pub fn indexed_db(studio: &str, game: &str) -> Self {
        Self::new(INDEXED_DB, studio, game)
    }

    /// localStorage: a few megabytes, but a save made in [`on_hide`](super::on_hide) is
    /// complete before the page can close.
    pub fn local_storage(studio: &str, game: &str) -> Self {
        Self::new("localStorage", studio, game)
    }

    /// localStorage after `PokiSDK.init()`, kept under the size at which Poki stops syncing it.
    pub fn poki(studio: &str, game: &str) -> Self {
        Self::new("poki", studio, game).at_most(1_000_000)
    }

    /// The data module of the CrazyGames SDK.
    ///
    /// What the game saved in [`local_storage`](Self::local_storage) under the same names is
    /// copied there once, and so are `older_keys`, the localStorage items that it wrote
    /// by itself. What the portal has already is never replaced.
    pub fn crazy_games(studio: &str, game: &str, older_keys: &[&str]) -> Self {
        let older_keys = older_keys.iter().map(|&key| key.to_owned()).collect();
        Self { older_keys, ..Self::new("crazyGames", studio, game) }
    }

    /// The storage of Playgama Bridge.
    ///
    /// `size_limit` is the room, in bytes of text, on the smallest platform that the game
    /// ships to. The limits of Yandex, VK and Telegram are known, and apply as well.
    ///
    /// A guest's saves stay in the browser, and are added to the account's at sign-in.
    pub fn playgama(studio: &str, game: &str, size_limit: usize) -> Self {
        Self::new("playgama", studio, game).at_most(size_limit)
    }

    /// The cloud save of YouTube Playables.
    pub fn youtube_playables() -> Self {
        // 3 MiB, at the two bytes that a character takes in UTF-16.
        Self::new("youTube", "", "").at_most((3 << 20) / 2)
    }

    fn at_most(self, size_limit: usize) -> Self {
        Self { size_limit: Some(size_limit), ..self }
    }

    /// Erases all of this game's slots, backups and documents, for good.
    ///
    /// It is the way on when a portal's data as a whole is [`ErrorKind::Corrupt`].
    ///
    /// # Errors
    ///
    /// If the store is denied or out of reach.
    pub async fn clear(&self) -> Result<()> {
        self.request("clear", &[]).await.map(drop)
    }

    async fn request(&self, operation: &str, arguments: &[&[u8]]) -> Result<Parts> {
        self.start().await?;
        self.send(operation, arguments).await
    }

    async fn send(&self, operation: &str, arguments: &[&[u8]]) -> Result<Parts> {
        let place = [self.backend, &self.studio, &self.game].map(str::as_bytes);
        let reply = bridge::call(operation, &[&place, arguments].concat()).await;
        if reply.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable) {
            self.availability.set(Availability::Unavailable);
        }
        reply
    }

    /// At least `wanted` bytes of a value, with its tag and its whole size.
    async fn fetch(&self, key: &str, wanted: Option<usize>) -> Result<Option<(Stored, u64)>> {
        let reply = self.request("read", &[key.as_bytes(), bound(wanted).as_bytes()]).await?;
        let [tag, size, pieces @ ..] = &reply[..] else { return Ok(None) };
        let tag = Tag(String::from_utf8_lossy(tag).into_owned());
        Ok(Some((Stored { bytes: pieces.concat().into(), tag }, number(size)?)))
    }
}

impl Storage for WebStorage {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        Box::pin(async move { Ok(self.fetch(key, None).await?.map(|(stored, _)| stored)) })
    }

    fn read_prefix<'a>(&'a self, key: &'a str, len: usize) -> Pending<'a, Option<Prefix>> {
        Box::pin(async move {
            let found = self.fetch(key, Some(len)).await?;
            // A damaged value can be shorter than its record says.
            Ok(found.map(|(Stored { bytes, .. }, size)| Prefix {
                size: if bytes.len() < len { bytes.len() as u64 } else { size },
                bytes,
            }))
        })
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async move {
            self.request("write", &[key.as_bytes(), condition(&expect), &bytes]).await.map(drop)
        })
    }

    // A portal sends the copy that makes a backup together with the save that follows it.
    fn copy<'a>(&'a self, _from: &'a str, value: &'a Stored, to: &'a str) -> Pending<'a, ()> {
        Box::pin(
            async move { self.request("copy", &[to.as_bytes(), &value.bytes]).await.map(drop) },
        )
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async move {
            self.request("remove", &[key.as_bytes(), condition(&expect)]).await.map(drop)
        })
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        Box::pin(async move {
            let reply = self.request("list", &[folder.as_bytes()]).await?;
            let (pairs, _) = reply.as_chunks();
            let keys =
                pairs.iter().map(|[key, size]| Ok((String::from_utf8_lossy(key), number(size)?)));
            Ok(Entry::within(folder, keys.collect::<Result<Vec<_>>>()?))
        })
    }

    fn start(&self) -> Pending<'_, ()> {
        Box::pin(async {
            if self.availability.get() != Availability::Ready {
                let limit = bound(self.size_limit);
                let mut arguments = vec![limit.as_bytes()];
                arguments.extend(self.older_keys.iter().map(String::as_bytes));
                let reply = self.send("start", &arguments).await?;
                self.handle.set(Some(Handle(number(&reply.concat())?)));
                self.availability.set(Availability::Ready);
            }
            Ok(())
        })
    }

    // No account: each portal keeps its players' data apart by itself, and hands a
    // guest's saves on at sign-in, which a folder per account would hide.
    fn status(&self) -> Status {
        Status { availability: self.availability.get(), ..Status::default() }
    }

    fn ownership(&self) -> Ownership {
        self.handle.get().map_or(Ownership::Held, Handle::ownership)
    }

    // It does not start the store: a tab whose portal is out of reach must still let go.
    fn release(&self) -> Pending<'_, ()> {
        Box::pin(async { self.send("release", &[]).await.map(drop) })
    }

    fn take_over(&self) -> Pending<'_, ()> {
        Box::pin(async { self.request("takeOver", &[]).await.map(drop) })
    }

    fn may_not_last(&self) -> bool {
        self.handle.get().is_some_and(Handle::may_not_last)
    }

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + bridge::now()
    }

    fn random(&self) -> u64 {
        let mut bytes = [0; 8];
        bridge::fill_random(&mut bytes);
        u64::from_le_bytes(bytes)
    }

    #[allow(clippy::arc_with_non_send_sync, reason = "wasm has one thread")]
    fn for_closing_page(&self) -> Option<Arc<dyn Storage>> {
        (self.backend == INDEXED_DB).then(|| {
            let local = Self::local_storage(&self.studio, &self.game);
            // localStorage has nothing to wait for.
            local.availability.set(Availability::Ready);
            Arc::new(local) as _
        })
    }
}

fn condition(expect: &Expect) -> &[u8] {
    match expect {
        Expect::Any => b"any",
        Expect::Absent => b"absent",
        Expect::Tag(Tag(tag)) => tag.as_bytes(),
    }
}

/// The script reads an empty number as no bound.
fn bound(limit: Option<usize>) -> String {
    limit.map_or_else(String::new, |limit| limit.to_string())
}

fn number<T: FromStr>(digits: &[u8]) -> Result<T> {
    let parsed = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
    parsed.ok_or_else(|| Error::new(ErrorKind::Io, "save-hecs.js is of another version"))
}
