//! The stored sections of a world, which leave memory once a save has put them into packs.
//!
//! A save is given a snapshot, often on another thread, and cannot reach the world. So a world and
//! its snapshots share a *history*: one sequence of edits, of which each has seen the first so
//! many. A save posts there what the sections are after its count of edits, and whoever has seen
//! at least those takes that up. A copy that is edited after another has gone on, as after a
//! rollback, begins a history of its own.

use std::sync::{Arc, Mutex, MutexGuard};

use super::StoredSection;
use super::ahead::Requests;
use super::view::{Change, View};
use crate::Result;
use crate::origin::SceneOrigin;
use crate::parallel::{Threads, lock};
use crate::section::{Limits, Section};

/// Sections by name. A clone costs next to nothing, and does not see later edits.
#[derive(Clone, Default)]
pub struct StoredSections(Option<Arc<Mutex<State>>>);

#[derive(Clone, Default)]
struct State {
    view: View,
    /// How many edits of the history it has seen.
    edits: u64,
    /// The number of the last post that it has taken up.
    taken_up: u64,
    history: Arc<Mutex<History>>,
    ahead: Requests,
}

#[derive(Default)]
struct History {
    edits: u64,
    post: Option<Post>,
}

/// The sections after so many edits, with as many as possible in packs.
struct Post {
    number: u64,
    edits: u64,
    view: View,
}

impl StoredSections {
    /// The sections as they are now.
    pub fn view(&self) -> View {
        self.state().map(|state| state.view.clone()).unwrap_or_default()
    }

    /// See [`View::is_empty`].
    pub fn is_empty(&self) -> bool {
        self.state().is_none_or(|state| state.view.is_empty())
    }

    /// The section `name`, unpacked.
    pub fn open(&self, name: &str, threads: Threads) -> Result<Option<Section>> {
        let Some(state) = self.state() else { return Ok(None) };
        let (ahead, view) = (state.ahead.get(name), state.view.clone());
        drop(state);
        let Some(ahead) = ahead else { return view.open(name, threads) };
        ahead.outcome().clone().or_else(|error| {
            // Its cause may have passed, now or by the next request.
            self.state().expect("it had one above").ahead.forget(name);
            view.open(name, threads).map_err(|_| error)
        })
    }

    /// Begins to read and unpack the section `name` elsewhere, unless that has been done. Returns
    /// whether it has ended.
    pub fn read_ahead(&self, name: &str) -> bool {
        let Some(mut state) = self.state() else { return true };
        let State { view, ahead, .. } = &mut *state;
        ahead.request(view, name)
    }

    /// The file that the section `name` was loaded from, if slots read that.
    pub fn origin_of(&self, name: &str) -> Option<SceneOrigin> {
        self.state()?.view.origin_of(name).cloned()
    }

    /// Sets the section `name`.
    pub fn insert(&mut self, name: &str, section: StoredSection) {
        self.edit(name, Some(section));
    }

    /// Removes the section `name`, and returns the file that it was loaded from, if slots read that.
    pub fn remove(&mut self, name: &str) -> Option<SceneOrigin> {
        self.0.as_ref()?;
        let origin = self.origin_of(name);
        self.edit(name, None);
        origin
    }

    /// Says that `packed` has the same sections as this.
    pub(super) fn post(&self, packed: View) {
        let Some(mut state) = self.state() else { return };
        let mut history = lock(&state.history);
        // Some may have taken up a later post, and let go of what this one lacks.
        if history.post.as_ref().is_none_or(|post| post.edits <= state.edits) {
            let number = history.post.as_ref().map_or(0, |post| post.number) + 1;
            history.post = Some(Post { number, edits: state.edits, view: packed.clone() });
        }
        drop(history);
        state.view = packed;
    }

    fn edit(&mut self, name: &str, section: Option<StoredSection>) {
        let shared = self.0.get_or_insert_default();
        if Arc::get_mut(shared).is_none() {
            let own = lock(shared).clone();
            *shared = Arc::new(Mutex::new(own));
        }
        let mut state = self.state().expect("it has just been made");
        let count = state.count_edit();
        state.ahead.forget(name);
        // A removal is noted even if there is no pack: a save under way may be making the first.
        let changes = Arc::make_mut(&mut state.view.changes);
        changes.insert(name.to_owned(), Change { section, count });
    }

    fn state(&self) -> Option<MutexGuard<'_, State>> {
        let mut state = lock(self.0.as_ref()?);
        state.take_up_post();
        Some(state)
    }
}

impl From<View> for StoredSections {
    fn from(view: View) -> Self {
        if view.is_empty() {
            return Self(None);
        }
        // The counts of its changes are those of the history that it comes from.
        let edits = view.changes.values().map(|change| change.count).max().unwrap_or(0);
        let history = Arc::new(Mutex::new(History { edits, post: None }));
        Self(Some(Arc::new(Mutex::new(State { view, edits, history, ..State::default() }))))
    }
}

impl FromIterator<(String, StoredSection)> for StoredSections {
    fn from_iter<I: IntoIterator<Item = (String, StoredSection)>>(sections: I) -> Self {
        let own = sections.into_iter().map(|(name, section)| (name, Some(section)));
        View::new(own, None, Limits::default()).into()
    }
}

impl State {
    fn take_up_post(&mut self) {
        let history = lock(&self.history);
        let Some(post) = &history.post else { return };
        if post.number == self.taken_up || post.edits > self.edits {
            return;
        }
        let mut view = post.view.clone();
        for (name, change) in self.view.changes.iter().filter(|(_, it)| it.count > post.edits) {
            Arc::make_mut(&mut view.changes).insert(name.clone(), change.clone());
        }
        self.taken_up = post.number;
        drop(history);
        self.view = view;
    }

    fn count_edit(&mut self) -> u64 {
        let mut history = lock(&self.history);
        let is_last = history.edits == self.edits;
        self.edits += 1;
        if is_last {
            history.edits = self.edits;
        } else {
            drop(history);
            self.history = Arc::new(Mutex::new(History { edits: self.edits, post: None }));
            self.taken_up = 0;
        }
        self.edits
    }
}
