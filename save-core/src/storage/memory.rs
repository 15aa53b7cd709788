//! Storage that lasts as long as the process.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use bytes::Bytes;

use super::backend::system_clock;
use super::{Availability, Entry, Expect, Pending, Status, Storage, Stored};
use crate::parallel::lock;
use crate::{Error, ErrorKind, Result};

/// Storage in memory, for tests and for builds that keep nothing.
///
/// Clones share their contents, so a test can keep one to fill the store,
/// take it offline or set its clock.
#[derive(Clone, Debug, Default)]
pub struct MemoryStorage(Arc<Mutex<MemoryState>>);

#[derive(Debug, Default)]
struct MemoryState {
    values: BTreeMap<String, Stored>,
    /// For each key, how many writes there had been with its last.
    stamps: BTreeMap<String, u64>,
    writes: u64,
    quota: Option<u64>,
    status: Status,
    clock: Option<SystemTime>,
}

impl MemoryStorage {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// Limits the bytes of all values together.
    pub fn set_quota(&self, bytes: Option<u64>) {
        self.state().quota = bytes;
    }

    /// Sets what [`Storage::status`] says. Operations fail unless it is ready.
    pub fn set_status(&self, status: Status) {
        self.state().status = status;
    }

    /// Stops the clock at `time`.
    pub fn set_clock(&self, time: SystemTime) {
        self.state().clock = Some(time);
    }

    /// Every key with its value.
    pub fn contents(&self) -> BTreeMap<String, Bytes> {
        self.state().values.iter().map(|(key, value)| (key.clone(), value.bytes.clone())).collect()
    }

    fn state(&self) -> MutexGuard<'_, MemoryState> {
        lock(&self.0)
    }

    fn run<'a, T>(
        &'a self,
        operation: impl FnOnce(&mut MemoryState) -> Result<T> + Send + 'a,
    ) -> Pending<'a, T> {
        Box::pin(async move {
            let mut state = self.state();
            if state.status.availability != Availability::Ready {
                return Err(Error::new(ErrorKind::Unavailable, "the storage is not available"));
            }
            operation(&mut state)
        })
    }
}

impl MemoryState {
    fn sizes(&self) -> impl Iterator<Item = (&String, u64)> {
        self.values.iter().map(|(key, value)| (key, value.bytes.len() as u64))
    }
}

impl Storage for MemoryStorage {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        self.run(move |state| Ok(state.values.get(key).cloned()))
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        self.run(move |state| {
            expect.check(state.values.get(key).map(|value| &value.tag))?;
            let others = state.sizes().filter(|(other, _)| *other != key).map(|(_, size)| size);
            if state.quota.is_some_and(|quota| others.sum::<u64>() + bytes.len() as u64 > quota) {
                return Err(Error::new(ErrorKind::Full, "the storage is full"));
            }
            state.values.insert(key.to_owned(), Stored::new(bytes));
            state.writes += 1;
            state.stamps.insert(key.to_owned(), state.writes);
            Ok(())
        })
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        self.run(move |state| {
            expect.check(state.values.get(key).map(|value| &value.tag))?;
            state.values.remove(key);
            state.stamps.remove(key);
            Ok(())
        })
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        self.run(move |state| {
            Ok(match folder.strip_suffix(Entry::STAMPS) {
                Some(folder) => {
                    Entry::within(folder, state.stamps.iter().map(|(key, n)| (key, *n)))
                }
                None => Entry::within(folder, state.sizes()),
            })
        })
    }

    fn can_block(&self) -> bool {
        true
    }

    fn start(&self) -> Pending<'_, ()> {
        self.run(|_| Ok(()))
    }

    fn status(&self) -> Status {
        self.state().status.clone()
    }

    fn free_bytes(&self) -> Option<i64> {
        let state = self.state();
        let used: u64 = state.sizes().map(|(_, size)| size).sum();
        Some(i64::try_from(state.quota?).ok()? - used as i64)
    }

    fn now(&self) -> SystemTime {
        self.state().clock.unwrap_or_else(system_clock)
    }
}
