//! What a process runs on: a disk that pauses before every step, and threads that move only when
//! they are told to.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use save_core::service::Runtime;
use save_hecs::file::{self, Meta};
use save_hecs::store::{Entry, Expect, MemoryStorage, Pending, Storage, Stored};
use save_hecs::{Bytes, Error, ErrorKind, Result};

use crate::simulation::faults::pause;

/// The true time in seconds. It moves on whenever somebody looks.
pub type Clock = Arc<AtomicU64>;

#[derive(Clone)]
pub struct Disk {
    pub files: MemoryStorage,
    clock: Clock,
    state: Arc<Mutex<DiskState>>,
}

pub struct DiskState {
    pub max_files: usize,
    /// How far this device's clock is off, in seconds.
    pub clock_error: i64,
    rng: Rng,
}

impl Disk {
    pub fn new(clock: &Clock, rng: &mut Rng) -> Self {
        let state = DiskState { max_files: usize::MAX, clock_error: 0, rng: rng.fork() };
        Self { files: MemoryStorage::new(), clock: clock.clone(), state: Arc::new(state.into()) }
    }

    pub fn state(&self) -> MutexGuard<'_, DiskState> {
        self.state.lock().unwrap()
    }

    /// The save files directly in `folder`, by slot or file name.
    pub fn saves_in(&self, folder: &str) -> BTreeMap<String, Bytes> {
        let mut saves = BTreeMap::new();
        for (key, file) in self.files.contents() {
            let name = key.strip_prefix(folder).and_then(|name| name.strip_suffix(".save"));
            if let Some(name) = name.filter(|name| !name.contains('/')) {
                saves.insert(name.to_owned(), file);
            }
        }
        saves
    }

    /// The metadata of those that are undamaged.
    pub fn whole_saves_in(&self, folder: &str) -> Vec<Meta> {
        self.saves_in(folder).values().filter_map(|file| file::verify(file).ok()).collect()
    }

    async fn pause_now_and_then(&self) {
        if self.state().rng.u8(..4) == 0 {
            pause().await;
        }
    }
}

impl Storage for Disk {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        Box::pin(async {
            self.pause_now_and_then().await;
            self.files.read(key).await
        })
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        Box::pin(async {
            pause().await;
            let max_files = self.state().max_files;
            if max_files != usize::MAX {
                let files = self.files.contents();
                if files.len() >= max_files && !files.contains_key(key) {
                    return Err(Error::new(ErrorKind::Full, "too many files"));
                }
            }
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
        Box::pin(async {
            self.pause_now_and_then().await;
            self.files.list(folder).await
        })
    }

    fn now(&self) -> SystemTime {
        let seconds = self.clock.fetch_add(1, Ordering::Relaxed);
        let seconds = seconds.saturating_add_signed(self.state().clock_error);
        SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)
    }

    fn random(&self) -> u64 {
        self.state().rng.u64(..)
    }
}

/// The worker and the sync task of one process.
pub struct Threads(Mutex<ThreadsState>);

struct ThreadsState {
    tasks: Vec<Task>,
    is_dead: bool,
    rng: Rng,
}

struct Task {
    name: &'static str,
    work: Pending<'static, ()>,
    alarm: Arc<Alarm>,
}

/// A task runs only after it was woken, as a real thread does, so a lost wake-up shows.
struct Alarm(AtomicBool);

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Task {
    fn is_awake(&self) -> bool {
        self.alarm.0.load(Ordering::Relaxed)
    }
}

impl Threads {
    pub fn new(rng: &mut Rng) -> Arc<Self> {
        let state = ThreadsState { tasks: Vec::new(), is_dead: false, rng: rng.fork() };
        Arc::new(Self(state.into()))
    }

    /// Lets one of the tasks whose name starts with `name` run to its next pause.
    pub fn step(&self, name: &str) {
        let mut state = self.0.lock().unwrap();
        let mut ready: Vec<usize> = (0..state.tasks.len()).collect();
        ready.retain(|&at| state.tasks[at].is_awake() && state.tasks[at].name.starts_with(name));
        let Some(at) = state.rng.choice(ready) else { return };
        let mut task = state.tasks.swap_remove(at);
        drop(state);
        task.alarm.0.store(false, Ordering::Relaxed);
        let waker = Waker::from(task.alarm.clone());
        if task.work.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            self.0.lock().unwrap().tasks.push(task);
        }
    }

    pub fn are_asleep(&self) -> bool {
        !self.0.lock().unwrap().tasks.iter().any(Task::is_awake)
    }

    /// Stops every task where it is.
    pub fn kill(&self) {
        let mut state = self.0.lock().unwrap();
        state.is_dead = true;
        let tasks = std::mem::take(&mut state.tasks);
        drop(state);
        drop(tasks);
    }
}

impl Runtime for Threads {
    fn spawn(&self, name: &'static str, work: Pending<'static, ()>) -> Result<()> {
        let alarm = Arc::new(Alarm(true.into()));
        self.0.lock().unwrap().tasks.push(Task { name, work, alarm });
        Ok(())
    }

    fn wait(
        &self,
        mut event: Pin<&mut dyn Future<Output = ()>>,
        patience: Option<Duration>,
    ) -> bool {
        let mut state = self.0.lock().unwrap();
        // Only the wait for the cloud at an exit is short enough to run out.
        let is_short = patience.is_some_and(|patience| patience < Duration::from_secs(5));
        let steps = match is_short {
            _ if state.is_dead => return false,
            true => state.rng.usize(..150),
            false => 100_000,
        };
        drop(state);
        for _ in 0..steps {
            if event.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_ready() {
                return true;
            }
            self.step("");
        }
        assert!(is_short, "the game thread waits for ever");
        false
    }
}
