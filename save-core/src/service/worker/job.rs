//! The things that the worker does with the slots.

use std::sync::Arc;

use super::{Report, Rotation, Run};
use crate::service::event::Ticket;
use crate::service::request::Reply;
use crate::service::{Action, Sendable, Stage};
use crate::slots::{AsyncSlots, Head, Loaded, Replace, SaveOptions, SlotInfo};
use crate::storage::Pending;
use crate::{Error, ErrorKind, Result, Snapshot};

/// A job may be run again after an outage, and keeps its value until it is finished.
pub(crate) enum Job {
    Save(Box<Save>, Option<Box<SlotInfo>>),
    Read(Ticket, Source, Option<Box<Loaded>>),
    Call(Ticket, Box<dyn Call>),
}

pub(crate) struct Save {
    /// This request last, after the earlier ones whose place it took.
    pub requests: Vec<(Ticket, Reply<SlotInfo>)>,
    pub run: Arc<Run>,
    pub target: Target,
    pub snapshot: Snapshot,
    #[cfg(feature = "thumbnails")]
    pub frame: Option<crate::service::Frame>,
    #[cfg(target_family = "wasm")]
    pub note: Option<super::unfinished::Note>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Target {
    Slot(String, Replace),
    /// With the number of its slots.
    Rotation(Rotation, usize),
}

impl Target {
    pub fn overlaps(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Slot(ours, _), Self::Slot(theirs, _)) => ours == theirs,
            (Self::Rotation(ours, _), Self::Rotation(theirs, _)) => ours == theirs,
            _ => false,
        }
    }
}

pub(crate) enum Source {
    Slot(String),
    Newest,
    Quicksave(Option<Arc<Run>>),
}

pub(crate) trait Call: Sendable {
    fn run(&mut self, slots: AsyncSlots) -> Pending<'_, ()>;
    fn finish(&mut self, outcome: Result<()>);
}

pub(crate) struct Operation<T, F> {
    pub start: F,
    pub value: Option<T>,
    pub reply: Reply<T>,
}

impl<T: Sendable, F: FnMut(AsyncSlots) -> Pending<'static, T> + Sendable> Call for Operation<T, F> {
    fn run(&mut self, slots: AsyncSlots) -> Pending<'_, ()> {
        Box::pin(async move {
            self.value = Some((self.start)(slots).await?);
            Ok(())
        })
    }

    fn finish(&mut self, outcome: Result<()>) {
        self.reply.send(with_value(outcome, self.value.take()).into());
    }
}

impl Job {
    pub fn ticket(&self) -> Ticket {
        match self {
            Self::Save(save, _) => save.requests.last().expect("a save has a request").0,
            Self::Read(ticket, ..) | Self::Call(ticket, _) => *ticket,
        }
    }

    pub fn action(&self) -> Action {
        self.ticket().action
    }

    pub fn is_read(&self) -> bool {
        !self.action().is_write()
    }

    pub fn stage(&self) -> Option<Stage> {
        match self {
            Self::Save(..) => Some(Stage::Writing),
            Self::Read(..) => Some(Stage::Reading),
            Self::Call(..) => None,
        }
    }

    pub async fn run(&mut self, slots: &AsyncSlots) -> Result<()> {
        match self {
            Self::Save(save, info) => *info = Some(Box::new(save.write(slots).await?)),
            Self::Read(_, source, loaded) => *loaded = Some(Box::new(source.read(slots).await?)),
            Self::Call(_, call) => call.run(slots.clone()).await?,
        }
        Ok(())
    }

    /// Answers the job's handles and reports to the game thread.
    pub fn finish<L>(&mut self, outcome: Result<()>, reports: &mut Vec<Report<L>>) {
        match self {
            Self::Save(save, info) => {
                let saved = with_value(outcome, info.take());
                for (ticket, reply) in &save.requests {
                    reports.push(Report::saved(*ticket, reply, saved.clone()));
                }
            }
            Self::Read(ticket, _, loaded) => {
                reports.push(Report::Read(*ticket, with_value(outcome, loaded.take())));
            }
            Self::Call(ticket, call) => {
                call.finish(outcome.clone());
                reports.push(Report::Ended(*ticket, outcome.into()));
            }
        }
    }
}

fn with_value<T>(outcome: Result<()>, value: Option<T>) -> Result<T> {
    outcome.map(|()| value.expect("a job that succeeded has its value"))
}

impl Save {
    async fn write(&mut self, slots: &AsyncSlots) -> Result<SlotInfo> {
        #[cfg(feature = "thumbnails")]
        if let Some(frame) = self.frame.take() {
            self.snapshot.meta_mut().thumbnail = Some(frame.to_thumbnail()?);
        }
        let playthrough = self.run.enter(slots).await?;
        let options = SaveOptions {
            permadeath: self.run.permadeath,
            playthrough: Some(playthrough),
            ..SaveOptions::default()
        };
        match &self.target {
            Target::Rotation(rotation, count) => {
                let options = SaveOptions { automatic: true, ..options };
                rotation.save(slots, *count, playthrough, &self.snapshot, &options).await
            }
            Target::Slot(slot, replace) => {
                if self.run.blind
                    && *replace == Replace::Unchanged
                    && let Some(Head::Saved(info)) = slots.heads().await?.get(slot)
                    && info.lineage().is_none_or(|it| it.playthrough != playthrough)
                {
                    let message = "it holds a save that could not be seen when this game began; \
                        load that save or confirm replacing it";
                    return Err(Error::new(ErrorKind::Conflict, message).in_slot(slot));
                }
                let options = SaveOptions { replace: *replace, ..options };
                slots.save_with(slot, &self.snapshot, &options).await
            }
        }
    }
}

impl Source {
    async fn read(&self, slots: &AsyncSlots) -> Result<Loaded> {
        match self {
            Self::Slot(slot) => slots.read(slot).await,
            Self::Newest => slots.read_newest().await,
            Self::Quicksave(None) => Rotation::QUICK.read_newest(slots, None).await,
            Self::Quicksave(Some(run)) => {
                Rotation::QUICK.read_newest(slots, Some(run.enter(slots).await?)).await
            }
        }
    }
}
