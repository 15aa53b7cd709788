//! Decides when to try the storage again, and what to tell the game about it.

use std::time::Duration;

use crate::service::backoff::Backoff;
use crate::service::{Event, RemoteOptions};

/// The storage, as seen in one frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Observed {
    /// It has started for the current player.
    pub opened: bool,
    /// It says that it is not ready, or an operation found so.
    pub down: bool,
    /// It says that it is ready.
    pub is_ready: bool,
    /// Its start failed in a way that waiting does not cure.
    pub refused: bool,
    /// Its start has had to wait for something.
    pub slow: bool,
    pub logged_in: bool,
    /// Reads are waiting for the first sync.
    pub awaits_cloud: bool,
    /// The cloud is away, which does not keep the storage from working.
    pub cloud_down: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Link {
    start: Start,
    was_ready: bool,
    /// The availability and login state that the game was last told.
    told: Option<(bool, bool)>,
    /// Whether the storage itself was down then.
    told_down: bool,
    backoff: Backoff,
    /// How long until the next try, while it is down.
    retry_in: Option<Duration>,
}

/// How far the wait for the current player's saves has come.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Start {
    /// For this long so far.
    Waiting(Duration),
    /// The game has been let go on without them.
    TimedOut,
    Hydrated,
}

impl Default for Start {
    fn default() -> Self {
        Self::Waiting(Duration::ZERO)
    }
}

impl Link {
    /// Begins to wait for another player's saves.
    pub fn restart(&mut self) {
        *self = Self { told: self.told, told_down: self.told_down, ..Self::default() };
    }

    /// Saving is switched off, and a game that waits for its saves must not wait for ever.
    pub fn skip_start<R>(&mut self, events: &mut Vec<Event<R>>) {
        if std::mem::replace(&mut self.start, Start::Hydrated) != Start::Hydrated {
            events.push(Event::Hydrated { late: false });
        }
    }

    /// Whether the wait for the start is over, by success or by timeout.
    pub fn is_ready(&self) -> bool {
        !matches!(self.start, Start::Waiting(_))
    }

    pub fn has_timed_out(&self) -> bool {
        self.start == Start::TimedOut
    }

    /// Whether the game was told that it cannot see the saves.
    pub fn is_down(&self) -> bool {
        self.told_down
    }

    pub fn is_available(&self) -> bool {
        self.start == Start::Hydrated && !self.is_down()
    }

    /// Returns whether it is time to try again.
    pub fn add_frame<R>(
        &mut self,
        dt: Duration,
        seen: Observed,
        options: &RemoteOptions,
        events: &mut Vec<Event<R>>,
    ) -> bool {
        match self.start {
            Start::Waiting(_) | Start::TimedOut if seen.opened && !seen.awaits_cloud => {
                events.push(Event::Hydrated { late: self.has_timed_out() });
                self.start = Start::Hydrated;
            }
            // A local disk never gets here, so one long frame cannot time it out.
            Start::Waiting(waited) if !seen.opened && (seen.down || seen.slow) => {
                let waited = waited.saturating_add(dt);
                let gives_up = seen.refused || waited >= options.start_timeout;
                self.start = if gives_up { Start::TimedOut } else { Start::Waiting(waited) };
            }
            _ => {}
        }
        if self.is_ready() {
            self.told_down = !seen.opened || seen.down;
            let available = !self.told_down && !seen.cloud_down;
            let logged_in = seen.logged_in;
            if self.told.replace((available, logged_in)) != Some((available, logged_in)) {
                events.push(Event::AvailabilityChanged { available, logged_in });
            }
        }
        self.is_retry_due(dt, seen, options)
    }

    fn is_retry_due(&mut self, dt: Duration, seen: Observed, options: &RemoteOptions) -> bool {
        let is_back = seen.is_ready && !self.was_ready;
        self.was_ready = seen.is_ready;
        if !seen.down {
            self.backoff.reset();
            self.retry_in = None;
            return false;
        }
        let left = self.retry_in.unwrap_or_else(|| self.next_wait(options)).saturating_sub(dt);
        let is_due = is_back || left.is_zero();
        self.retry_in = Some(if is_due { self.next_wait(options) } else { left });
        is_due
    }

    fn next_wait(&mut self, options: &RemoteOptions) -> Duration {
        self.backoff.next_wait(options.first_retry, options.longest_retry)
    }
}
