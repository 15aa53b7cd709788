//! The cloud's side of a sync: the provider, held to one account, and what it is known to hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;

use super::names::{Kind, Listed, Names, PackId};
use super::report::changed;
use super::{Provider, Quota};
use crate::file::PackFile;
use crate::storage::Pending;
use crate::{Error, ErrorKind, Result};

/// The contents of the lists that a process has read or written, so that it downloads none twice.
pub(super) type KnownLists = BTreeMap<String, Bytes>;

pub(super) struct Remote<'a> {
    provider: &'a dyn Provider,
    /// Whose saves are being synced.
    account: Option<Arc<str>>,
    is_stopped: &'a AtomicBool,
    pub names: Names,
    /// The last listing with the sizes, and what this sync has changed since.
    files: BTreeMap<String, u64>,
    /// What this sync has deleted, which a listing that lags may still show.
    deleted: BTreeSet<String>,
    pub known_lists: KnownLists,
    /// It did not take back a file that had given way, so no other does.
    is_over_limit: bool,
}

impl<'a> Remote<'a> {
    pub fn new(
        provider: &'a dyn Provider,
        account: Option<Arc<str>>,
        is_stopped: &'a AtomicBool,
        names: Names,
    ) -> Self {
        Self {
            provider,
            account,
            is_stopped,
            names,
            files: BTreeMap::new(),
            deleted: BTreeSet::new(),
            known_lists: KnownLists::new(),
            is_over_limit: false,
        }
    }

    pub async fn list(&mut self) -> Result<()> {
        let listing = self.request(|| self.provider.list()).await?;
        self.files = listing.into_iter().map(|entry| (entry.name, entry.size)).collect();
        Ok(())
    }

    /// Lists again, only to add the revisions that the last listing lacked.
    pub async fn list_more_roots(&mut self) -> Result<()> {
        for entry in self.request(|| self.provider.list()).await? {
            if self.names.parse(&entry.name, entry.size).is_some()
                && !self.deleted.contains(&entry.name)
            {
                self.files.entry(entry.name).or_insert(entry.size);
            }
        }
        Ok(())
    }

    /// The revisions of slots that are listed.
    pub fn revisions(&self) -> impl Iterator<Item = (String, Listed)> {
        self.files.iter().filter_map(|(name, size)| self.names.parse(name, *size))
    }

    /// Each listed file that holds a pack or a part of one.
    pub fn packs(&self) -> impl Iterator<Item = (PackId, &String)> {
        self.files.keys().filter_map(|name| Some((self.names.parse_pack(name)?, name)))
    }

    /// Whether all of `pack` is listed, with the right size.
    pub fn lists_pack(&self, pack: &PackFile) -> bool {
        let mut parts = self.names.of_pack(pack);
        parts.all(|(name, range)| self.files.get(&name) == Some(&(range.end - range.start)))
    }

    /// Whether `pack` is listed, and nobody has found it damaged.
    pub fn has_whole_pack(&self, pack: &PackFile) -> bool {
        self.names.of_pack(pack).all(|(name, range)| self.has_whole(&name, range.end - range.start))
    }

    /// How many more bytes the cloud holds once it has `pack`, whose parts go up in order.
    pub fn bytes_lacking(&self, pack: &PackFile) -> u64 {
        let sizes = self.names.of_pack(pack).map_while(|(name, _)| self.files.get(&name));
        sizes.fold(pack.size, |lacking, size| lacking.saturating_sub(*size))
    }

    pub fn files_of_kind(&self, kind: Kind) -> Vec<String> {
        self.files.keys().filter(|name| self.names.is_of_kind(kind, name)).cloned().collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.files.contains_key(name)
    }

    /// Whether the cloud has the file `name` of `size` bytes, and nobody has found it damaged.
    pub fn has_whole(&self, name: &str, size: u64) -> bool {
        self.files.get(name) == Some(&size) && !self.has_complaint_about(name)
    }

    pub async fn download(&self, name: &str) -> Result<Bytes> {
        self.download_if_there(name).await?.ok_or_else(changed)
    }

    pub async fn download_if_there(&self, name: &str) -> Result<Option<Bytes>> {
        self.request(|| self.provider.download(name)).await
    }

    pub async fn delete(&mut self, name: &str) -> Result<()> {
        if self.has(name) {
            self.request(|| self.provider.delete(name)).await?;
            self.files.remove(name);
            self.deleted.insert(name.to_owned());
        }
        Ok(())
    }

    pub async fn delete_packs(&mut self, packs: &BTreeSet<PackId>) -> Result<()> {
        let files = self.packs().filter(|(pack, _)| packs.contains(pack));
        for name in Vec::from_iter(files.map(|(_, name)| name.clone())) {
            self.delete(&name).await?;
        }
        Ok(())
    }

    /// Uploads a file. If the cloud is full, the files of `giving_way` go first instead of last,
    /// since at a limit on the number of files nothing could ever be replaced otherwise. They
    /// are put back if that does not help.
    pub async fn upload(&mut self, name: &str, bytes: Bytes, giving_way: &[String]) -> Result<()> {
        let full = match self.put(name, bytes.clone()).await {
            Err(error) if error.kind() == ErrorKind::Full => error,
            Err(error) => return Err(error),
            Ok(()) => return self.withdraw_complaint(name).await,
        };
        let giving_way: Vec<&String> = giving_way.iter().filter(|name| self.has(name)).collect();
        let freed: u64 = giving_way.iter().map(|name| self.files[*name]).sum();
        let is_too_large =
            |quota: Quota| quota.available.saturating_add(freed) < bytes.len() as u64;
        if giving_way.is_empty()
            || self.is_over_limit
            || self.quota().await?.is_some_and(is_too_large)
        {
            return Err(full);
        }
        let mut removed = Vec::new();
        for name in giving_way {
            removed.push((name, self.download(name).await?));
            self.delete(name).await?;
        }
        if let Err(error) = self.put(name, bytes).await {
            for (name, bytes) in removed {
                if let Err(error) = self.put(name, bytes).await {
                    self.is_over_limit = true;
                    log::warn!("could not put {name} back into the cloud: {error}");
                }
            }
            return Err(error);
        }
        self.withdraw_complaint(name).await
    }

    pub async fn quota(&self) -> Result<Option<Quota>> {
        self.request(|| self.provider.quota()).await
    }

    /// Asks the devices that have `name` whole to upload it again. They never download what
    /// they already have, so they would not notice. Removing the file would ask the same, but
    /// it may be the only copy, and only on its way through a shared folder.
    pub async fn complain_about(&mut self, name: &str, damaged: &Bytes) -> Result<()> {
        if self.has_complaint_about(name) {
            return Ok(());
        }
        match self.put(&self.complaint_about(name), format!("{name}\n").into()).await {
            // With no room to ask, removing it is the only way, if it was no passing fault.
            Err(error) if error.kind() == ErrorKind::Full => {
                if self.download(name).await? == *damaged {
                    self.delete(name).await
                } else {
                    Ok(())
                }
            }
            outcome => outcome,
        }
    }

    pub fn has_complaint_about(&self, name: &str) -> bool {
        self.has(&self.complaint_about(name))
    }

    pub async fn withdraw_complaint(&mut self, name: &str) -> Result<()> {
        self.delete(&self.complaint_about(name)).await
    }

    /// Removes the complaints about files that are gone.
    pub async fn remove_stale_complaints(&mut self) -> Result<()> {
        let complaints = self.files_of_kind(Kind::Complaint);
        if complaints.is_empty() {
            return Ok(());
        }
        let mut possible = BTreeSet::new();
        possible.extend(self.files.keys().map(|name| self.complaint_about(name)));
        for complaint in complaints {
            if !possible.contains(&complaint) {
                self.delete(&complaint).await?;
            }
        }
        Ok(())
    }

    fn complaint_about(&self, name: &str) -> String {
        self.names.by_hash(Kind::Complaint, name.as_bytes())
    }

    async fn put(&mut self, name: &str, bytes: Bytes) -> Result<()> {
        let size = bytes.len() as u64;
        self.request(|| self.provider.upload(name, bytes)).await?;
        self.files.insert(name.to_owned(), size);
        Ok(())
    }

    /// Checks afterwards too, as the answer may already be the next player's.
    async fn request<'r, T>(&self, request: impl FnOnce() -> Pending<'r, T>) -> Result<T> {
        self.check()?;
        let answer = request().await;
        self.check().and(answer)
    }

    fn check(&self) -> Result<()> {
        if self.is_stopped.load(Ordering::SeqCst) {
            return Err(Error::new(ErrorKind::ProfileChanged, "this player's sync has ended"));
        }
        self.provider.status().check(self.account.as_deref(), "the cloud")
    }
}

/// The report of a download that cannot be used.
pub(super) fn unusable(name: &str, cause: &Error) -> Error {
    Error::new(cause.kind(), format_args!("{name} in the cloud is unusable: {}", cause.message()))
}
