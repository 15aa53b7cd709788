//! Reads and unpacks stored sections on another thread, before they are needed.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

use super::View;
use crate::parallel::{self, Threads, lock};
use crate::section::Section;
use crate::{Error, Result};

/// Past either of these, the sections that were asked for longest ago are let go.
const MOST_REQUESTS: usize = 1024;
const MOST_BYTES: u64 = 64 << 20;

/// The thread that reads, which starts at the first request. `None` where there are no threads.
static READER: LazyLock<Option<Sender<Weak<Ahead>>>> = LazyLock::new(|| {
    let (sender, requests) = mpsc::channel::<Weak<Ahead>>();
    let started = parallel::spawn("save-scenes", move || {
        for request in requests {
            if let Some(ahead) = request.upgrade() {
                ahead.outcome();
            }
        }
    });
    started.inspect_err(|error| log::debug!("no scene is read ahead: {error}")).ok()?;
    Some(sender)
});

/// The sections that have been asked for and have not changed since, oldest first.
#[derive(Clone, Default)]
pub(super) struct Requests(VecDeque<Arc<Ahead>>);

impl Requests {
    /// Begins to read the section `name` of `view`, unless that has been done. Returns whether
    /// there is nothing left to wait for.
    pub fn request(&mut self, view: &View, name: &str) -> bool {
        if let Some(ahead) = self.get(name) {
            return ahead.outcome.get().is_some();
        }
        let Some(reader) = READER.as_ref() else { return true };
        let mut bytes: u64 = self.0.iter().map(|ahead| ahead.bytes()).sum();
        // The last stays, since a scene's data is asked for right after its record.
        while self.0.len() >= MOST_REQUESTS || bytes > MOST_BYTES && self.0.len() > 1 {
            bytes -= self.0.pop_front().map_or(0, |oldest| oldest.bytes()).min(bytes);
        }
        let view = Mutex::new(view.narrowed_to(name));
        let ahead = Arc::new(Ahead { name: name.to_owned(), view, outcome: OnceLock::new() });
        reader.send(Arc::downgrade(&ahead)).expect("the reader never ends");
        self.0.push_back(ahead);
        false
    }

    pub fn get(&self, name: &str) -> Option<Arc<Ahead>> {
        self.0.iter().rfind(|ahead| ahead.name == name).cloned()
    }

    pub fn forget(&mut self, name: &str) {
        self.0.retain(|ahead| ahead.name != name);
    }
}

pub(super) struct Ahead {
    name: String,
    /// Has at least that section. It goes once that is read, as it keeps packs from being deleted.
    view: Mutex<View>,
    outcome: OnceLock<Result<Option<Section>>>,
}

impl Ahead {
    /// The section, if there is one. A caller that comes before the other thread does the work.
    pub fn outcome(&self) -> &Result<Option<Section>> {
        self.outcome.get_or_init(|| Error::catch_panic(|| self.read()))
    }

    fn read(&self) -> Result<Option<Section>> {
        let view = std::mem::take(&mut *lock(&self.view));
        let Some(mut section) = view.open(&self.name, Threads::ONE)? else { return Ok(None) };
        let of_columns = section.columns.iter_mut().flat_map(|column| &mut column.blocks);
        for block in section.handle_blocks.iter_mut().chain(of_columns) {
            *block = block.unpacked(Threads::ONE)?;
        }
        Ok(Some(section))
    }

    fn bytes(&self) -> u64 {
        match self.outcome.get() {
            Some(Ok(Some(section))) => section.weight(),
            _ => 0,
        }
    }
}
