//! Reads and unpacks stored sections before they are needed: on another thread, or in the browser
//! between frames.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

use super::view::{self, View};
use crate::packs::Piece;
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
                ahead.begin();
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
        if READER.is_none() && matches!(view.piece_to_fetch(name), Ok(None)) {
            return true;
        }
        let mut bytes: u64 = self.0.iter().map(|ahead| ahead.bytes()).sum();
        // The last stays, since a scene's data is asked for right after its record.
        while self.0.len() >= MOST_REQUESTS || bytes > MOST_BYTES && self.0.len() > 1 {
            bytes -= self.0.pop_front().map_or(0, |oldest| oldest.bytes()).min(bytes);
        }
        let view = Mutex::new(view.narrowed_to(name));
        let ahead = Arc::new(Ahead { name: name.to_owned(), view, outcome: OnceLock::new() });
        match READER.as_ref() {
            Some(reader) => reader.send(Arc::downgrade(&ahead)).expect("the reader never ends"),
            None => ahead.clone().begin(),
        }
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
    fn begin(self: Arc<Self>) {
        let piece = lock(&self.view).piece_to_fetch(&self.name);
        match piece {
            Ok(None) => self.end(Ok(())),
            Ok(Some(Piece { reader, range })) => {
                let then = move |fetched: Result<()>| {
                    self.end(fetched.map_err(|error| view::of(&self.name, error)));
                };
                reader.fetch(range, Box::new(then));
            }
            Err(error) => self.end(Err(error)),
        }
    }

    fn end(&self, fetched: Result<()>) {
        self.outcome.get_or_init(|| {
            let view = std::mem::take(&mut *lock(&self.view));
            fetched.and_then(|()| Error::catch_panic(|| read(&view, &self.name)))
        });
    }

    /// The section, if there is one. A caller that comes before the other thread does the work.
    pub fn outcome(&self) -> &Result<Option<Section>> {
        self.end(Ok(()));
        self.outcome.get().expect("it has just ended")
    }

    fn bytes(&self) -> u64 {
        match self.outcome.get() {
            Some(Ok(Some(section))) => section.weight(),
            _ => 0,
        }
    }
}

fn read(view: &View, name: &str) -> Result<Option<Section>> {
    let Some(mut section) = view.open(name, Threads::ONE)? else { return Ok(None) };
    let of_columns = section.columns.iter_mut().flat_map(|column| &mut column.blocks);
    for block in section.handle_blocks.iter_mut().chain(of_columns) {
        *block = block.unpacked(Threads::ONE).map_err(|error| view::of(name, error))?;
    }
    Ok(Some(section))
}
