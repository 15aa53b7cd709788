//! A disk and a network that pause before every step, so that anything can happen between two.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Poll;
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use save_hecs::cloud::Provider;
use save_hecs::store::{Entry, Expect, MemoryStorage, Pending, Storage, Stored};
use save_hecs::{Bytes, Error, ErrorKind, Result};

use crate::support::{listing, outage};

pub async fn pause() {
    let mut has_paused = false;
    poll_fn(|context| {
        if std::mem::replace(&mut has_paused, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await
}

/// One device's storage. Its clock jumps about by years, or stands still.
#[derive(Clone)]
pub struct Disk {
    pub files: MemoryStorage,
    rng: Arc<Mutex<Rng>>,
    clock_spread: u64,
}

impl Disk {
    pub fn new(rng: &mut Rng) -> Self {
        let clock_spread = if rng.bool() { 0 } else { 1 << 31 };
        Self { files: MemoryStorage::new(), rng: Arc::new(rng.fork().into()), clock_spread }
    }
}

impl Storage for Disk {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        self.files.read(key)
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async {
            pause().await;
            self.files.write(key, bytes, expect).await
        })
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async {
            pause().await;
            self.files.remove(key, expect).await
        })
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        self.files.list(folder)
    }

    fn now(&self) -> SystemTime {
        let seconds = self.rng.lock().unwrap().u64(0..=self.clock_spread);
        SystemTime::UNIX_EPOCH + Duration::from_secs(1 + seconds)
    }

    fn random(&self) -> u64 {
        self.rng.lock().unwrap().u64(..)
    }
}

pub struct NetworkState {
    pub files: BTreeMap<String, Bytes>,
    /// How likely each fault is, in percent.
    pub fault_rate: u8,
    /// As on Steam, no upload is taken once there are this many files, not even one that replaces.
    pub max_files: usize,
    /// Uploads that timed out and have yet to arrive.
    pub stragglers: Vec<(String, Bytes)>,
    rng: Rng,
}

impl NetworkState {
    fn strikes(&mut self) -> bool {
        self.rng.u8(..100) < self.fault_rate
    }
}

#[derive(Clone)]
pub struct Network(Arc<Mutex<NetworkState>>);

impl Network {
    pub fn new(rng: &mut Rng) -> Self {
        let (files, stragglers) = Default::default();
        let state = NetworkState {
            files,
            stragglers,
            max_files: usize::MAX,
            fault_rate: 0,
            rng: rng.fork(),
        };
        Self(Arc::new(state.into()))
    }

    pub fn state(&self) -> MutexGuard<'_, NetworkState> {
        self.0.lock().unwrap()
    }

    /// The request may be lost, or its reply.
    async fn request<T>(&self, work: impl FnOnce(&mut NetworkState) -> Result<T>) -> Result<T> {
        pause().await;
        let mut state = self.state();
        if state.strikes() {
            return Err(outage());
        }
        let answer = work(&mut state);
        if state.strikes() { Err(outage()) } else { answer }
    }
}

impl Provider for Network {
    /// May miss files, as a listing in pages or one that lags does.
    fn list(&self) -> Pending<'_, Vec<Entry>> {
        Box::pin(self.request(|state| {
            let mut entries = listing(&state.files);
            entries.retain(|_| !state.strikes());
            state.rng.shuffle(&mut entries);
            Ok(entries)
        }))
    }

    fn download<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Bytes>> {
        Box::pin(self.request(|state| {
            let file = state.files.get(name).cloned();
            Ok(file.map(|file| if state.strikes() { file.slice(..file.len() / 2) } else { file }))
        }))
    }

    fn upload<'a>(&'a self, name: &'a str, bytes: Bytes) -> Pending<'a, ()> {
        Box::pin(self.request(|state| {
            if state.files.len() >= state.max_files {
                return Err(Error::new(ErrorKind::Full, "too many files"));
            }
            if state.strikes() {
                state.stragglers.push((name.into(), bytes));
                return Err(outage());
            }
            state.files.insert(name.into(), bytes);
            Ok(())
        }))
    }

    fn delete<'a>(&'a self, name: &'a str) -> Pending<'a, ()> {
        Box::pin(self.request(|state| {
            state.files.remove(name);
            Ok(())
        }))
    }
}
