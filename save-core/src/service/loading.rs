//! Takes a load from the request to the commit, a step in each frame.

use std::ops::ControlFlow;

use super::request::Reply;
use super::worker::{Job, Report, Run, Source};
use super::{
    Action, Event, Host, Load, LoadedSave, Outcome, Refusal, Request, Service, Ticket, Trigger,
};
use crate::slots::Loaded;
use crate::{Error, ErrorKind, Result};

/// The one load that may still reach the world.
pub(super) struct Loading {
    ticket: Ticket,
    reply: Reply<LoadedSave>,
    /// Set once the file has been read.
    loaded: Option<Box<Loaded>>,
}

impl<L: Load> Service<L> {
    /// Loads `slot` into the world that `update` is given, a few frames from now.
    ///
    /// The world is untouched until then, and after any failure. A later load calls this
    /// one off.
    pub fn load(&mut self, slot: &str) -> Request<LoadedSave> {
        self.read(Action::Load, Source::Slot(slot.to_owned()))
    }

    /// Loads the newest save of any kind: what a Continue button does.
    pub fn load_newest(&mut self) -> Request<LoadedSave> {
        self.read(Action::LoadNewest, Source::Newest)
    }

    /// Loads the newest quicksave of the running game or, outside a game, of the one last saved.
    pub fn quickload(&mut self) -> Request<LoadedSave> {
        let run = self.playing.as_ref().map(|playing| playing.run.clone());
        if run.as_ref().is_some_and(|run| run.permadeath) {
            return self.fail(Action::Quickload, Refusal::Permadeath);
        }
        self.read(Action::Quickload, Source::Quicksave(run))
    }

    /// Whether a load is under way. Autosaves and quicksaves are not made meanwhile.
    pub fn is_loading(&self) -> bool {
        self.loading.is_some()
    }

    fn read(&mut self, action: Action, source: Source) -> Request<LoadedSave> {
        if !self.options.is_enabled() {
            return self.fail(action, Error::new(ErrorKind::NotFound, Refusal::Disabled));
        }
        self.call_off_load(Refusal::Superseded.into());
        let (request, ticket, reply) = self.request(action);
        self.loading = Some(Loading { ticket, reply, loaded: None });
        self.submit(Job::Read(ticket, source, None));
        request
    }

    pub(super) fn call_off_load(&mut self, reason: Error) {
        let Some(Loading { ticket, reply, .. }) = self.loading.take() else { return };
        let mut queue = self.worker.queue();
        queue.jobs.retain(|job| job.ticket() != ticket);
        queue.reports.push(Report::Ended(ticket, Outcome::Failed(reason.clone())));
        reply.send(Outcome::Failed(reason));
    }

    /// Whether `ticket` is that of a load which has not been called off.
    pub(super) fn awaits(&self, ticket: Ticket) -> bool {
        self.loading.as_ref().is_some_and(|loading| loading.ticket == ticket)
    }

    pub(super) fn file_read(
        &mut self,
        ticket: Ticket,
        read: Result<Box<Loaded>>,
        host: &mut dyn Host<L>,
    ) -> Option<Event<L::Restored>> {
        let mut loading = self.loading.take_if(|loading| loading.ticket == ticket)?;
        let loaded = match read {
            Ok(loaded) => loading.loaded.insert(loaded),
            Err(error) => {
                loading.reply.send(Err(error.clone()).into());
                return Some(ticket.ended(Err(error).into()));
            }
        };
        let lineage = &loaded.snapshot.meta().lineage;
        let begun = if lineage.permadeath && self.playthrough() == Some(lineage.playthrough) {
            Err(Refusal::Permadeath.into())
        } else {
            Error::catch_panic(|| Ok(host.begin(loaded.snapshot.clone())))
        };
        Some(self.go_on(loading, begun.map(ControlFlow::Continue)))
    }

    pub(super) fn load_worked(
        &mut self,
        ticket: Ticket,
        worked: Result<L>,
        host: &mut dyn Host<L>,
    ) -> Option<Event<L::Restored>> {
        let Some(loading) = self.loading.take_if(|loading| loading.ticket == ticket) else {
            host.cancel(worked.ok()?);
            return None;
        };
        let advanced = worked.and_then(|load| {
            Error::catch_panic(|| Ok(host.advance(load))).unwrap_or_else(|panic| {
                // The world may be half of each game, and must not be saved as either.
                self.leave_game();
                Err(panic)
            })
        });
        Some(self.go_on(loading, advanced))
    }

    fn go_on(
        &mut self,
        mut loading: Loading,
        step: Result<ControlFlow<L::Restored, L>>,
    ) -> Event<L::Restored> {
        let ticket @ Ticket { request, action } = loading.ticket;
        let loaded = loading.loaded.take().expect("the file was read first");
        match step {
            Ok(ControlFlow::Continue(load)) => {
                let stage = load.stage();
                self.loading = Some(Loading { loaded: Some(loaded), ..loading });
                self.worker.tell(|queue| queue.loads.push_back((ticket, load)));
                ticket.progress(stage)
            }
            Ok(ControlFlow::Break(restored)) => {
                let save = self.adopt(*loaded);
                loading.reply.send(Outcome::Success(save.clone()));
                Event::Loaded { request, action, save: Box::new(save), restored }
            }
            // Whatever is not found from here on, the save was.
            Err(error) => {
                let error = error.in_slot(&loaded.slot);
                loading.reply.send(Outcome::Failed(error.clone()));
                Event::Failed { request, action, error }
            }
        }
    }

    fn adopt(&mut self, loaded: Loaded) -> LoadedSave {
        let save = LoadedSave {
            slot: loaded.slot.clone(),
            meta: loaded.snapshot.meta().clone(),
            fell_back: loaded.fell_back.clone(),
        };
        let run = self.begin(Run::continuing(loaded), Some(save.meta.play_time)).run.clone();
        self.call(Action::AfterLoad, move |slots| {
            let run = run.clone();
            async move {
                run.enter(&slots).await?;
                slots.keep_originals().await
            }
        });
        if save.meta.lineage.permadeath {
            self.resumed_from = Some(save.slot.clone());
            // Until the next save the run is only in memory.
            self.autosave(Trigger::new());
        }
        save
    }

    /// Called once the game shows a sign of life after a resume, so that a crash
    /// on the loaded world does not cost the run.
    pub(super) fn use_up_resumed_save(&mut self) {
        let Some(slot) = self.resumed_from.take() else { return };
        self.call(Action::AfterLoad, move |slots| {
            let slot = slot.clone();
            async move { slots.delete(&slot).await }
        });
    }
}
