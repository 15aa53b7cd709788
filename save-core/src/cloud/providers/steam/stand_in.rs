//! A Steam client for tests, as awkward as Valve's documentation allows it to be.
//!
//! It has both quotas and lower-cases names. It exchanges files with its server only when
//! a test says that the game starts, ends or wakes. Its blocking calls hold up the whole API.

use std::collections::{BTreeMap, HashSet};
use std::ffi::CStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::ThreadId;

use super::SteamProvider;
use super::api::{Answer, Call, RemoteStorage, Switch};
use super::files::{MAX_FILE_BYTES, Patience};
use crate::cloud::Quota;
use crate::storage::Entry;

pub type FileMap = BTreeMap<String, Vec<u8>>;

/// When asynchronous calls complete. Valve's documentation leaves that open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Completion {
    /// Without the game's help.
    ByItself,
    /// When the game runs callbacks, which leave the answer to the provider.
    InCallbacks,
    /// When the game runs callbacks, which take the answer.
    TakenByCallbacks,
}

enum Operation {
    Read(String),
    Write(String, Vec<u8>),
}

pub struct State {
    pub files: FileMap,
    pub max_bytes: usize,
    pub max_files: usize,
    pub switch: Switch,
    /// Whatever touches the disk fails.
    pub is_disk_failing: bool,
    /// Blocking calls that waited for the disk, during which no frame could run callbacks.
    pub holdups: usize,
    /// The threads that have called since they last released their memory.
    pub callers: HashSet<ThreadId>,
    pub completion: Completion,
    /// The files that were read a moment ago, and so need no wait for the disk.
    cached: HashSet<String>,
    pub last_call: u64,
    under_way: BTreeMap<Call, Operation>,
    answers: BTreeMap<Call, Answer>,
    read_bytes: BTreeMap<Call, Vec<u8>>,
    /// What the server had at the last exchange.
    exchanged: FileMap,
    has_unannounced_change: bool,
}

impl State {
    fn used(&self) -> usize {
        self.files.values().map(Vec::len).sum()
    }

    fn accepts(&self, name: &str, bytes: &[u8]) -> bool {
        let has_free_file = self.files.contains_key(name) || self.files.len() < self.max_files;
        let is_valid = (1..=MAX_FILE_BYTES).contains(&bytes.len()) && name.len() < 260;
        is_valid && has_free_file && self.used() + bytes.len() <= self.max_bytes
    }

    fn begin(&mut self, operation: Operation) -> Call {
        self.last_call += 1;
        self.under_way.insert(Call(self.last_call), operation);
        if self.completion == Completion::ByItself {
            self.complete_all();
        }
        Call(self.last_call)
    }

    fn complete_all(&mut self) {
        const IO_FAILURE: i32 = 35;
        for (call, operation) in std::mem::take(&mut self.under_way) {
            let answer = match operation {
                _ if self.is_disk_failing => Answer::Failed(IO_FAILURE),
                Operation::Write(name, bytes) if !self.accepts(&name, &bytes) => Answer::NoRoom,
                Operation::Write(name, bytes) => {
                    self.files.insert(name, bytes);
                    Answer::Done
                }
                Operation::Read(name) => match self.files.get(&name) {
                    Some(bytes) => {
                        self.read_bytes.insert(call, bytes.clone());
                        self.cached.insert(name);
                        Answer::Done
                    }
                    None => Answer::Failed(IO_FAILURE),
                },
            };
            self.answers.insert(call, answer);
        }
    }

    fn answer(&mut self, call: Call) -> Option<Answer> {
        if self.under_way.contains_key(&call) {
            return None;
        }
        Some(self.answers.remove(&call).unwrap_or(Answer::Taken))
    }
}

/// The Steam client of one device.
#[derive(Clone)]
pub struct StandIn {
    state: Arc<Mutex<State>>,
    changes: Arc<AtomicU64>,
}

impl StandIn {
    pub fn new(completion: Completion) -> Self {
        let state = State {
            files: FileMap::new(),
            max_bytes: 1 << 20,
            max_files: 100,
            switch: Switch::On,
            is_disk_failing: false,
            holdups: 0,
            callers: HashSet::new(),
            completion,
            cached: HashSet::new(),
            last_call: 0,
            under_way: BTreeMap::new(),
            answers: BTreeMap::new(),
            read_bytes: BTreeMap::new(),
            exchanged: FileMap::new(),
            has_unannounced_change: false,
        };
        Self { state: Arc::new(Mutex::new(state)), changes: Arc::default() }
    }

    pub fn provider(&self, patience: Patience) -> SteamProvider {
        SteamProvider::start(self.clone(), "76561197960287930", self.changes.clone(), patience)
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// What a game does in each frame.
    pub fn run_callbacks(&self) {
        let mut state = self.state();
        state.complete_all();
        if state.completion == Completion::TakenByCallbacks {
            state.answers.clear();
            state.read_bytes.clear();
        }
        if std::mem::take(&mut state.has_unannounced_change) {
            self.changes.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Sends this device's changes and fetches the others', as before and after a game.
    /// Tells whether any arrived.
    pub fn exchange(&self, server: &mut FileMap) -> bool {
        let state = &mut *self.state();
        server.retain(|name, _| {
            state.files.contains_key(name) || !state.exchanged.contains_key(name)
        });
        for (name, bytes) in &state.files {
            if state.exchanged.get(name) != Some(bytes) {
                server.insert(name.clone(), bytes.clone());
            }
        }
        let has_changed = state.files != *server;
        state.files = server.clone();
        state.exchanged = server.clone();
        state.cached.clear();
        has_changed
    }

    /// Dynamic Cloud Sync: a Steam Deck wakes with the game running.
    pub fn resume(&self, server: &mut FileMap) {
        let has_changed = self.exchange(server);
        self.state().has_unannounced_change |= has_changed;
    }

    /// One lock for all calls, as in Steam.
    fn call(&self) -> MutexGuard<'_, State> {
        let mut state = self.state();
        state.callers.insert(std::thread::current().id());
        state
    }
}

fn lower_case(name: &CStr) -> String {
    name.to_str().unwrap().to_lowercase()
}

impl RemoteStorage for StandIn {
    fn switch(&self) -> Switch {
        self.call().switch
    }

    fn room(&self) -> Option<Quota> {
        let state = self.call();
        let available = state.max_bytes.saturating_sub(state.used()) as u64;
        let quota = Quota { total: state.max_bytes as u64, available };
        (state.switch != Switch::SteamIsGone).then_some(quota)
    }

    fn files(&self) -> Option<Vec<Entry>> {
        let state = self.call();
        let sizes = state.files.iter().map(|(name, bytes)| (name, bytes.len() as u64));
        (!state.is_disk_failing).then(|| Entry::within("", sizes))
    }

    fn size(&self, name: &CStr) -> Option<usize> {
        self.call().files.get(&lower_case(name)).map(Vec::len)
    }

    fn remove(&self, name: &CStr) -> bool {
        let mut state = self.call();
        !state.is_disk_failing && state.files.remove(&lower_case(name)).is_some()
    }

    fn start_read(&self, name: &CStr, len: usize) -> Option<Call> {
        let mut state = self.call();
        let name = lower_case(name);
        let mut others = state.under_way.values();
        let is_busy = others.any(|other| matches!(other, Operation::Read(file) if *file == name));
        if is_busy || len == 0 || len > state.files.get(&name)?.len() {
            return None;
        }
        Some(state.begin(Operation::Read(name)))
    }

    fn read_answer(&self, call: Call) -> Option<Answer> {
        self.call().answer(call)
    }

    fn finish_read(&self, call: Call, buffer: &mut [u8]) -> bool {
        let Some(bytes) = self.call().read_bytes.remove(&call) else { return false };
        buffer.copy_from_slice(&bytes);
        true
    }

    fn start_write(&self, name: &CStr, bytes: &[u8]) -> Option<Call> {
        let mut state = self.call();
        let name = lower_case(name);
        if state.switch == Switch::SteamIsGone || !state.accepts(&name, bytes) {
            return None;
        }
        Some(state.begin(Operation::Write(name, bytes.to_vec())))
    }

    fn write_answer(&self, call: Call) -> Option<Answer> {
        self.call().answer(call)
    }

    fn is_under_way(&self, call: Call) -> bool {
        self.call().under_way.contains_key(&call)
    }

    fn read_blocking(&self, name: &CStr, buffer: &mut [u8]) -> bool {
        let mut state = self.call();
        let name = lower_case(name);
        if !state.cached.remove(&name) {
            state.holdups += 1;
        }
        let Some(bytes) = state.files.get(&name) else { return false };
        buffer.copy_from_slice(bytes);
        !state.is_disk_failing
    }

    fn write_blocking(&self, name: &CStr, bytes: &[u8]) -> bool {
        let mut state = self.call();
        let name = lower_case(name);
        state.holdups += 1;
        if state.is_disk_failing || !state.accepts(&name, bytes) {
            return false;
        }
        state.files.insert(name, bytes.to_vec());
        true
    }

    fn release_thread_memory(&self) {
        self.state().callers.remove(&std::thread::current().id());
    }
}
