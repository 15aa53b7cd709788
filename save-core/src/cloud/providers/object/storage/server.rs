//! Whether this server owns the manifest, and the changes that it makes as its owner.
//!
//! | from | on | to |
//! |---|---|---|
//! | `Unclaimed` | any operation, which first takes over | `Owner` |
//! | any | `take_over` | `Owner` |
//! | `Owner` | a commit whose outcome stays unknown | `InDoubt` |
//! | `InDoubt` | any operation, which first settles that | `Owner` or `Reader` |
//! | `Owner` | finding another's manifest; `release` | `Reader` |

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;

use super::bucket::{Bucket, Committed, Replaced, contested};
use super::manifest::{Blob, Manifest};
use crate::parallel::lock;
use crate::{Error, ErrorKind, Result};

/// How often the owner looks whether another server is trying to take over.
const COMMITS_BETWEEN_LOOKS: u64 = 16;
/// The milliseconds for which it then waits, with a look at the manifest after each.
const MAKING_WAY: [u64; 5] = [100, 200, 400, 800, 1500];
/// How often a server asks the owner to make way before it gives up.
const CLAIMS: usize = 5;

#[derive(Clone)]
pub(super) enum Role {
    Unclaimed,
    /// As far as this server knows. Nobody else can change the files without taking over, so this
    /// manifest answers for the store's.
    Owner(Arc<Committed>),
    /// A request to replace this manifest may have arrived, or may still.
    InDoubt(Arc<Committed>),
    Reader,
}

pub(super) struct Server {
    pub bucket: Bucket,
    role: Mutex<Role>,
    /// As this server last saw it. Each that tries to take over changes it.
    probe: Mutex<Bytes>,
    /// Held for each replacement of the manifest. Reads go on meanwhile.
    turn: tokio::sync::Mutex<Garbage>,
}

/// Blobs that no later commit can bring into the manifest. Those that are not in it now can go.
type Garbage = Vec<Blob>;

impl Server {
    pub fn new(bucket: Bucket, role: Role) -> Self {
        Self {
            bucket,
            role: Mutex::new(role),
            probe: Mutex::default(),
            turn: tokio::sync::Mutex::default(),
        }
    }

    pub fn is_reader(&self) -> bool {
        matches!(self.role(), Role::Reader)
    }

    /// The manifest, if this server is its owner.
    pub async fn owned(&self) -> Result<Option<Arc<Committed>>> {
        match self.role() {
            Role::Owner(committed) => Ok(Some(committed)),
            Role::Reader => Ok(None),
            Role::Unclaimed | Role::InDoubt(_) => self.settle(&mut *self.turn.lock().await).await,
        }
    }

    /// The manifest to read by.
    pub async fn current(&self) -> Result<Arc<Committed>> {
        match self.owned().await? {
            Some(committed) => Ok(committed),
            None => self.bucket.manifest().await.map(Arc::new),
        }
    }

    /// The store's own manifest, for when `stale` has turned out to be behind it.
    pub async fn refresh(&self, stale: &Manifest) -> Result<Arc<Committed>> {
        let found = self.bucket.manifest().await?;
        let mut role = lock(&self.role);
        if found.manifest.owner != stale.owner
            && matches!(&*role, Role::Owner(ours) if ours.manifest.owner == stale.owner)
        {
            *role = Role::Reader;
        }
        Ok(Arc::new(found))
    }

    pub async fn take_over(&self) -> Result<()> {
        self.claim(&mut *self.turn.lock().await).await.map(drop)
    }

    pub async fn release(&self) {
        let _turn = self.turn.lock().await;
        self.set_role(Role::Reader);
    }

    /// Commits what `edit` makes of the manifest, unless it returns `false`. Then deletes the blobs
    /// that the manifest no longer names, and `uploaded` unless it does.
    pub async fn change(
        &self,
        uploaded: Option<Blob>,
        edit: impl FnOnce(&mut Manifest) -> Result<bool>,
    ) -> Result<()> {
        let mut garbage = self.turn.lock().await;
        let outcome = self.commit(&mut garbage, edit).await;
        garbage.extend(uploaded);
        self.collect(&mut garbage).await;
        outcome
    }

    async fn commit(
        &self,
        garbage: &mut Garbage,
        edit: impl FnOnce(&mut Manifest) -> Result<bool>,
    ) -> Result<()> {
        let base = self.settle(garbage).await?.ok_or_else(taken_over)?;
        let mut next = base.manifest.successor();
        if !edit(&mut next)? {
            return Ok(());
        }
        if next.serial % COMMITS_BETWEEN_LOOKS == 0
            && let Err(error) = self.make_way(&base.manifest).await
        {
            log::warn!("cannot tell whether another server wants the saves: {error}");
        }
        for (key, file) in &base.manifest.files {
            if next.files.get(key).is_none_or(|now| now.blob != file.blob) {
                garbage.push(file.blob);
            }
        }
        let (role, outcome) = match self.bucket.replace(&base, next).await {
            Replaced::Done(committed) => (Role::Owner(Arc::new(committed)), Ok(())),
            Replaced::Overtaken(_) => (Role::Reader, Err(taken_over())),
            Replaced::Refused(error) => return Err(error),
            Replaced::Unknown(error) => (Role::InDoubt(base), Err(error)),
        };
        self.set_role(role);
        outcome
    }

    /// Makes this server an `Owner`, whose manifest it returns, or a `Reader`.
    async fn settle(&self, garbage: &mut Garbage) -> Result<Option<Arc<Committed>>> {
        let base = match self.role() {
            Role::Unclaimed => return self.claim(garbage).await.map(Some),
            Role::Owner(committed) => return Ok(Some(committed)),
            Role::InDoubt(base) => base,
            Role::Reader => return Ok(None),
        };
        // Looking is not enough, since the doubtful request could arrive just afterwards. Once any
        // manifest has replaced `base`, its condition is false for good.
        let committed = match self.bucket.replace(&base, base.manifest.successor()).await {
            Replaced::Done(committed) => Arc::new(committed),
            Replaced::Overtaken(found)
                if found.manifest.owner == base.manifest.owner
                    && found.manifest.serial > base.manifest.serial =>
            {
                Arc::new(found)
            }
            Replaced::Overtaken(_) => {
                self.set_role(Role::Reader);
                return Ok(None);
            }
            Replaced::Refused(error) | Replaced::Unknown(error) => return Err(error),
        };
        self.set_role(Role::Owner(committed.clone()));
        Ok(Some(committed))
    }

    async fn claim(&self, garbage: &mut Garbage) -> Result<Arc<Committed>> {
        for _ in 0..CLAIMS {
            // This also asks the owner to make way.
            let probe = self.bucket.check_conditions().await?;
            *lock(&self.probe) = probe;
            let mut base = self.bucket.manifest().await?;
            // Each race that is lost is a commit of the owner's, so it looks within these.
            for _ in 0..=COMMITS_BETWEEN_LOOKS {
                match self.bucket.replace(&base, base.manifest.taken_over()).await {
                    Replaced::Done(committed) => {
                        let committed = Arc::new(committed);
                        self.set_role(Role::Owner(committed.clone()));
                        self.find_orphans(committed.manifest.epoch, garbage).await;
                        self.collect(garbage).await;
                        return Ok(committed);
                    }
                    Replaced::Overtaken(found) => base = found,
                    Replaced::Refused(error) | Replaced::Unknown(error) => return Err(error),
                }
            }
        }
        Err(contested())
    }

    /// Waits a moment if another server has begun to take over. That has to read the manifest and
    /// replace it between two commits, and would never manage beside a server that saves without
    /// a pause. Nothing but its speed depends on this.
    async fn make_way(&self, ours: &Manifest) -> Result<()> {
        let probe = self.bucket.probe().await?;
        if std::mem::replace(&mut *lock(&self.probe), probe.clone()) == probe {
            return Ok(());
        }
        for pause in MAKING_WAY {
            tokio::time::sleep(Duration::from_millis(pause)).await;
            if self.bucket.manifest().await?.manifest.id != ours.id {
                break;
            }
        }
        Ok(())
    }

    /// Earlier owners can commit nothing more. A later one, who may have taken over by now,
    /// uploads under a later epoch.
    async fn find_orphans(&self, epoch: u64, garbage: &mut Garbage) {
        match self.bucket.blobs().await {
            Ok(blobs) => garbage.extend(blobs.into_iter().filter(|blob| blob.epoch < epoch)),
            Err(error) => log::warn!("the next server will look for unused blobs: {error}"),
        }
    }

    /// Needs no check that this server is still the owner. Every later manifest descends from this
    /// one, whoever writes it, and so has only this one's blobs and newly uploaded ones.
    async fn collect(&self, garbage: &mut Garbage) {
        let Role::Owner(committed) = self.role() else { return };
        let used: HashSet<Blob> = committed.manifest.files.values().map(|file| file.blob).collect();
        garbage.retain(|blob| !used.contains(blob));
        while let Some(&blob) = garbage.last() {
            if let Err(error) = self.bucket.delete(blob).await {
                return log::warn!("unused blobs stay until the next change: {error}");
            }
            garbage.pop();
        }
    }

    fn role(&self) -> Role {
        lock(&self.role).clone()
    }

    fn set_role(&self, role: Role) {
        *lock(&self.role) = role;
    }
}

pub(super) fn taken_over() -> Error {
    Error::new(ErrorKind::TakenOver, "another server has the saves in this object store")
}
