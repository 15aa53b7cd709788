//! Decides when an autosave is due.

use std::time::Duration;

use super::{Blocker, Situation};
use crate::NonExhaustive;

/// When and where the game saves by itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AutosaveOptions {
    /// Whether it does so at all. Default: yes.
    pub enabled: bool,
    /// The least time from one autosave, or a load, to the next autosave. Default: 60 s.
    pub min_interval: Duration,
    /// Save after this long without a trigger. Default: 5 minutes.
    pub timer: Option<Duration>,
    /// Whether the timer writes nothing while the last save holds the world as it is. That save
    /// keeps its `saved_at` and play time. Default: yes.
    pub skip_unchanged: bool,
    /// Whether entering or leaving a scene is a [`Trigger`]. Default: no.
    pub on_scene_change: bool,
    /// How many slots take turns, at least one. Default: 3.
    pub slots: usize,
    /// How long after a failed autosave to try again. Default: 15 s.
    pub retry: Duration,
    /// How long [`Indicator::Saved`] shows. Default: 2 s.
    pub show_saved: Duration,
    #[doc(hidden)]
    pub _non_exhaustive: NonExhaustive,
}

impl Default for AutosaveOptions {
    fn default() -> Self {
        Self {
            enabled: true,
            min_interval: Duration::from_secs(60),
            timer: Some(Duration::from_secs(300)),
            skip_unchanged: true,
            on_scene_change: false,
            slots: 3,
            retry: Duration::from_secs(15),
            show_saved: Duration::from_secs(2),
            _non_exhaustive: NonExhaustive::default(),
        }
    }
}

/// A reason to autosave, and what it may skip.
///
/// ```
/// use save_hecs::service::{Blocker, Trigger};
///
/// let entered_room = Trigger::new();
/// let before_boss = Trigger::new().skip_interval().despite(Blocker::CUTSCENE);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trigger {
    skips_interval: bool,
    despite: Vec<Blocker>,
}

impl Trigger {
    /// A trigger that waits for the minimum interval and for every blocker.
    pub const fn new() -> Self {
        Self { skips_interval: false, despite: Vec::new() }
    }

    /// Does not wait for the minimum interval.
    #[must_use]
    pub fn skip_interval(mut self) -> Self {
        self.skips_interval = true;
        self
    }

    /// Does not wait for `blocker` to end.
    #[must_use]
    pub fn despite(mut self, blocker: Blocker) -> Self {
        self.despite.push(blocker);
        self
    }

    fn blocked_by(&self, situation: &Situation) -> Option<Blocker> {
        situation.blockers.iter().copied().find(|blocker| !self.despite.contains(blocker))
    }
}

/// What the on-screen save icon should show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Indicator {
    /// Nothing.
    Idle,
    /// An autosave is due, and waits for this to end.
    Waiting(Blocker),
    /// A save is being written.
    Saving,
    /// A save has just been written.
    Saved,
    /// The last save failed, or none can be made. `unsaved` says why.
    Failed,
}

/// The autosaves of one stretch of play.
#[derive(Debug)]
pub(crate) struct Autosave {
    /// Distinct triggers since the last autosave began; one save answers them all.
    pending: Vec<Trigger>,
    /// When the world was last the same as a save. A new game has no such time.
    last_saved: Option<Duration>,
    /// Time since then, without pauses.
    unsaved: Duration,
    failed_at: Option<Duration>,
}

impl Autosave {
    pub fn new(loaded_at: Option<Duration>) -> Self {
        Self {
            pending: Vec::new(),
            last_saved: loaded_at,
            unsaved: Duration::ZERO,
            failed_at: None,
        }
    }

    pub fn trigger(&mut self, trigger: Trigger) {
        if !self.pending.contains(&trigger) {
            self.pending.push(trigger);
        }
    }

    /// Whether anything but the timer asks for the next autosave.
    pub fn is_triggered(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn add_frame(&mut self, dt: Duration) {
        self.unsaved = self.unsaved.saturating_add(dt);
    }

    /// Whether to save now.
    pub fn poll(&mut self, now: Duration, options: &AutosaveOptions, at: &Situation) -> bool {
        if !options.enabled {
            self.pending.clear();
        }
        self.due(now, options).any(|trigger| trigger.blocked_by(at).is_none())
    }

    pub fn started(&mut self, now: Duration) {
        self.pending.clear();
        self.last_saved = Some(now);
        self.unsaved = Duration::ZERO;
        self.failed_at = None;
    }

    pub fn failed(&mut self, now: Duration) {
        self.failed_at = Some(now);
        // The moment that excused a blocker has passed, so the retry waits for them all.
        self.trigger(Trigger::new().skip_interval());
    }

    /// What holds up an autosave that is otherwise due.
    pub fn waiting_for(
        &self,
        now: Duration,
        options: &AutosaveOptions,
        at: &Situation,
    ) -> Option<Blocker> {
        self.due(now, options).find_map(|trigger| trigger.blocked_by(at))
    }

    /// The triggers that nothing but a blocker can hold up.
    fn due(&self, now: Duration, options: &AutosaveOptions) -> impl Iterator<Item = &Trigger> {
        static TIMER: Trigger = Trigger::new();
        let past = |since: Option<Duration>, wait| since.is_none_or(|since| now - since >= wait);
        let free = options.enabled && past(self.failed_at, options.retry);
        let rested = past(self.last_saved, options.min_interval);
        // A timer shorter than the interval is meant as it stands.
        let timer = options.timer.filter(|timer| self.unsaved >= *timer).map(|_| &TIMER);
        let triggers = self.pending.iter().filter(move |trigger| rested || trigger.skips_interval);
        triggers.chain(timer).filter(move |_| free)
    }
}
