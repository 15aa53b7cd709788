//! Sync for one player: starts each sync, and turns its report into events.

use std::time::{Duration, Instant};

use super::task::{Ended, Start, Task};
use crate::cloud::{Cloud, CloudEvent, CloudState, Conflict, Schedule};
use crate::service::Event;
use crate::slots::AsyncSlots;
use crate::{Error, ErrorKind};

pub(super) struct PlayerSync {
    cloud: Cloud,
    slots: AsyncSlots,
    start: Start,
    pub schedule: Schedule,
    task: Option<Task>,
    /// Those that wait for an answer.
    pub conflicts: Vec<Conflict>,
    /// Those whose answer has not been carried out yet.
    answered: Vec<Conflict>,
    /// How the last sync went.
    pub outcome: Option<CloudState>,
    /// What the game was last told is wrong.
    told: Vec<String>,
}

impl PlayerSync {
    pub fn new(cloud: Cloud, slots: AsyncSlots, start: Start) -> Self {
        Self {
            cloud,
            slots,
            start,
            schedule: Schedule::default(),
            task: None,
            conflicts: Vec::new(),
            answered: Vec::new(),
            outcome: None,
            told: Vec::new(),
        }
    }

    pub fn state(&self) -> CloudState {
        let has_work = self.task.is_some() || self.schedule.has_changes();
        match self.outcome {
            _ if !self.conflicts.is_empty() => CloudState::Conflict,
            Some(CloudState::Offline) => CloudState::Offline,
            Some(outcome) if !has_work && self.answered.is_empty() => outcome,
            Some(CloudState::Failing) => CloudState::Failing,
            _ => CloudState::Syncing,
        }
    }

    pub fn add_frame<R>(&mut self, now: Duration, is_ready: bool, events: &mut Vec<Event<R>>) {
        if let Some(ended) = self.task.as_mut().and_then(|task| task.wait(Duration::ZERO)) {
            self.task = None;
            self.schedule.end(now, ended.1.is_ok(), self.cloud.options());
            self.receive(ended, &mut |event| events.push(Event::Cloud(event)));
        }
        for conflict in self.conflicts.extract_if(.., |conflict| conflict.is_answered()) {
            self.answered.push(conflict);
            self.schedule.hurry();
        }
        if is_ready && self.task.is_none() && self.schedule.is_due(now) {
            self.start();
        }
    }

    fn start(&mut self) -> &mut Task {
        self.schedule.begin();
        self.task.insert((self.start)(self.cloud.clone(), self.slots.clone()))
    }

    fn receive(&mut self, (report, outcome): Ended, tell: &mut dyn FnMut(CloudEvent)) {
        report.downloaded.into_iter().for_each(|slot| tell(CloudEvent::Downloaded { slot }));
        report.deleted.into_iter().for_each(|slot| tell(CloudEvent::Deleted { slot }));
        for (slot, keep) in report.resolved {
            tell(CloudEvent::Resolved { slot, keep });
        }
        report.overruled.into_iter().for_each(|slot| tell(CloudEvent::Overruled { slot }));
        let (answered, open): (Vec<_>, Vec<_>) =
            report.conflicts.into_iter().partition(Conflict::is_answered);
        let is_in = |list: &[Conflict], it: &Conflict| list.iter().any(|known| known.is_same(it));
        for conflict in open.iter().filter(|it| !is_in(&self.conflicts, it)) {
            log::warn!("{:?} is not synced until its conflict is resolved", conflict.slot);
            tell(CloudEvent::Conflict(Box::new(conflict.clone())));
        }
        if answered.iter().any(|it| !is_in(&self.answered, it)) {
            self.schedule.hurry();
        }
        (self.conflicts, self.answered) = (open, answered);

        self.outcome = Some(match &outcome {
            Ok(()) if report.problems.is_empty() => CloudState::UpToDate,
            Err(error) if error.kind() == ErrorKind::Unavailable => CloudState::Offline,
            _ => CloudState::Failing,
        });
        let errors: Vec<Error> = report.problems.into_iter().chain(outcome.clone().err()).collect();
        let told = std::mem::replace(&mut self.told, errors.iter().map(Error::to_string).collect());
        for error in errors.into_iter().filter(|error| !told.contains(&error.to_string())) {
            tell(CloudEvent::Failed { error });
        }
        if outcome.is_ok() {
            tell(CloudEvent::Synced { quota: report.quota });
        }
    }

    /// Uploads what was saved last, unless the cloud is known to be away.
    pub fn finish(&mut self) {
        if self.outcome == Some(CloudState::Offline) {
            return;
        }
        let began = Instant::now();
        let timeout = self.cloud.options().exit_timeout;
        let left = || timeout.saturating_sub(began.elapsed());
        let is_idle = self.task.take().is_none_or(|mut task| task.wait(left()).is_some());
        let has_answers = self.conflicts.iter().chain(&self.answered).any(Conflict::is_answered);
        if is_idle && (self.schedule.has_changes() || has_answers) {
            self.start().wait(left());
        }
    }
}

impl Drop for PlayerSync {
    fn drop(&mut self) {
        self.cloud.stop();
    }
}
