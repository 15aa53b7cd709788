//! Reads and unpacks a stored section on another thread, before it is needed.

use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

use super::View;
use crate::parallel::{self, Threads, lock};
use crate::section::Section;
use crate::{Error, Result};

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

pub(super) struct Ahead {
    pub name: String,
    /// Has at least that section. It goes once that is read, as it keeps packs from being deleted.
    view: Mutex<View>,
    outcome: OnceLock<Result<Option<Section>>>,
}

impl Ahead {
    /// Begins to read the section `name`, unless there is no thread for that.
    pub fn begin(view: &View, name: &str) -> Option<Arc<Self>> {
        let reader = READER.as_ref()?;
        let view = Mutex::new(view.narrowed_to(name));
        let ahead = Arc::new(Self { name: name.to_owned(), view, outcome: OnceLock::new() });
        reader.send(Arc::downgrade(&ahead)).expect("the reader never ends");
        Some(ahead)
    }

    pub fn can_begin() -> bool {
        READER.is_some()
    }

    pub fn has_ended(&self) -> bool {
        self.outcome.get().is_some()
    }

    /// The section, if there is one. A caller that comes before the other thread does the work.
    pub fn outcome(&self) -> &Result<Option<Section>> {
        self.outcome.get_or_init(|| Error::catch_panic(|| self.read()))
    }

    fn read(&self) -> Result<Option<Section>> {
        let view = std::mem::take(&mut *lock(&self.view));
        let Some(stored) = view.get(&self.name)? else { return Ok(None) };
        let mut section = stored.open(Threads::ONE)?;
        let of_columns = section.columns.iter_mut().flat_map(|column| &mut column.blocks);
        for block in section.handle_blocks.iter_mut().chain(of_columns) {
            *block = Arc::unwrap_or_clone(block.open(Threads::ONE)?).into();
        }
        Ok(Some(section))
    }
}
