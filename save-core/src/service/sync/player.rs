//! Sync for one player: starts each sync, and turns its report into events.
//!
//! | from | on | to |
//! |---|---|---|
//! | `Waiting` | the schedule is due, or a conflict is answered | `Syncing` |
//! | `Syncing` | the task's report | `Waiting` |

use std::time::Duration;

use super::schedule::Schedule;
use super::task::{Ended, Task};
use crate::cloud::{CloudEvent, CloudOptions, CloudState, Conflict, Scrutiny};
use crate::file::Playthrough;
use crate::service::Runtime;
use crate::{Error, ErrorKind};

pub(super) struct PlayerSync {
    task: Task,
    options: CloudOptions,
    schedule: Schedule,
    activity: Activity,
    syncs_ended: u64,
    /// How the last sync went.
    outcome: Option<CloudState>,
    /// The conflicts that wait for an answer.
    open: Vec<Conflict>,
    /// Those whose answer has not been carried out yet.
    answered: Vec<Conflict>,
    /// What the game was last told is wrong.
    told: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Activity {
    Waiting,
    Syncing,
}

impl PlayerSync {
    pub fn new(task: Task, options: CloudOptions) -> Self {
        Self {
            task,
            options,
            schedule: Schedule::default(),
            activity: Activity::Waiting,
            syncs_ended: 0,
            outcome: None,
            open: Vec::new(),
            answered: Vec::new(),
            told: Vec::new(),
        }
    }

    pub fn state(&self) -> CloudState {
        let has_work =
            self.is_syncing() || self.schedule.has_changes() || !self.answered.is_empty();
        match self.outcome {
            _ if !self.open.is_empty() => CloudState::Conflict,
            Some(lasting @ (CloudState::Offline | CloudState::Failing)) => lasting,
            Some(outcome) if !has_work => outcome,
            _ => CloudState::Syncing,
        }
    }

    pub fn conflicts(&self) -> &[Conflict] {
        &self.open
    }

    pub fn is_syncing(&self) -> bool {
        self.activity == Activity::Syncing
    }

    pub fn is_offline(&self) -> bool {
        self.outcome == Some(CloudState::Offline)
    }

    pub fn syncs_ended(&self) -> u64 {
        self.syncs_ended
    }

    /// Whether the player has chosen the cloud's save over `playthrough`, and that is still to be
    /// carried out.
    pub fn is_yielding(&self, playthrough: Playthrough) -> bool {
        self.open.iter().chain(&self.answered).any(|it| it.is_answered_against(playthrough))
    }

    pub fn note_change(&mut self) {
        self.schedule.note_change();
    }

    /// Syncs in the next frame, even while backing off.
    pub fn hurry(&mut self) {
        self.schedule.note_change();
        self.schedule.hurry();
    }

    pub fn add_frame(&mut self, now: Duration, may_start: bool, events: &mut Vec<CloudEvent>) {
        if let Some(ended) = self.task.take_outcome() {
            self.activity = Activity::Waiting;
            self.syncs_ended += 1;
            self.schedule.end(now, ended.1.is_ok(), &self.options);
            self.receive(ended, events);
        }
        for conflict in self.open.extract_if(.., |conflict| conflict.is_answered()) {
            self.answered.push(conflict);
            self.schedule.hurry();
        }
        if may_start && !self.is_syncing() && self.schedule.is_due(now) {
            self.activity = Activity::Syncing;
            self.schedule.begin();
            // The game's first load is waiting for the first sync.
            let is_first = self.syncs_ended == 0;
            self.task.start(if is_first { Scrutiny::Fronts } else { Scrutiny::WholeFiles });
        }
    }

    /// Uploads what was saved last, unless the cloud is known to be away.
    pub fn finish(&mut self, runtime: &dyn Runtime) {
        if self.is_offline() {
            return;
        }
        // Also if no slot has changed: the profile may have, and the service does not hear of that.
        self.task.start(Scrutiny::Fronts);
        self.task.wait_until_idle(runtime, self.options.exit_timeout);
    }

    fn receive(&mut self, (report, outcome): Ended, events: &mut Vec<CloudEvent>) {
        events.extend(report.downloaded.into_iter().map(|slot| CloudEvent::Downloaded { slot }));
        events.extend(report.deleted.into_iter().map(|slot| CloudEvent::Deleted { slot }));
        for (slot, keep) in report.resolved {
            events.push(CloudEvent::Resolved { slot, keep });
        }
        self.follow_conflicts(report.conflicts, events);

        self.outcome = Some(match &outcome {
            Ok(()) if report.problems.is_empty() => CloudState::UpToDate,
            Err(error) if error.kind() == ErrorKind::Unavailable => CloudState::Offline,
            _ => CloudState::Failing,
        });
        let errors: Vec<Error> = report.problems.into_iter().chain(outcome.clone().err()).collect();
        let told = std::mem::replace(&mut self.told, errors.iter().map(Error::to_string).collect());
        for error in errors {
            if !told.contains(&error.to_string()) {
                events.push(CloudEvent::Failed { error });
            }
        }
        if outcome.is_ok() {
            events.push(CloudEvent::Synced { quota: report.quota });
        }
    }

    fn follow_conflicts(&mut self, conflicts: Vec<Conflict>, events: &mut Vec<CloudEvent>) {
        let was_open = std::mem::take(&mut self.open);
        let was_answered = std::mem::take(&mut self.answered);
        for conflict in conflicts {
            if conflict.is_answered() {
                // An answer that came while the sync was under way has yet to have its turn.
                if !was_answered.iter().any(|known| known.is_same(&conflict)) {
                    self.schedule.hurry();
                }
                self.answered.push(conflict);
            } else {
                if !was_open.iter().any(|known| known.is_same(&conflict)) {
                    log::warn!("{:?} is not synced until its conflict is resolved", conflict.slot);
                    events.push(CloudEvent::Conflict(Box::new(conflict.clone())));
                }
                self.open.push(conflict);
            }
        }
    }
}
