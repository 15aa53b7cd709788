//! The ways to ask for a save.

use std::sync::Arc;

use super::playing::Playing;
use super::worker::{Job, Report, Rotation, Run, Save, Target};
use super::{Action, Host, Indicator, Load, Refusal, Request, SaveAs, Service, Ticket, Trigger};
use crate::slots::SlotInfo;
use crate::{Error, ErrorKind};

impl<L: Load> Service<L> {
    /// Asks for an autosave, which the first `update` that the interval and the blockers
    /// allow will capture. Does nothing outside a game.
    pub fn autosave(&mut self, trigger: Trigger) {
        if let Some(playing) = self.playing.as_mut().filter(|playing| playing.declared) {
            playing.autosave.trigger(trigger);
        }
    }

    /// Whether a quicksave would be accepted now.
    ///
    /// # Errors
    ///
    /// The reason why not.
    pub fn can_quicksave(&self) -> Result<(), Refusal> {
        let playing = self.saveable_game()?;
        if playing.run.permadeath {
            return Err(Refusal::Permadeath);
        }
        playing.quicksave.check(self.now, &self.options.quicksave, &self.situation)
    }

    /// What the on-screen save icon should show.
    pub fn indicator(&self) -> Indicator {
        let options = &self.options.autosave;
        let waiting =
            |game: &Playing| game.autosave.waiting_for(self.now, options, &self.situation);
        match (self.last_save, self.saveable_game().ok().and_then(waiting)) {
            _ if self.saves_under_way > 0 => Indicator::Saving,
            (Some((_, false)), _) => Indicator::Failed,
            (Some((at, true)), _) if self.now - at < options.show_saved => Indicator::Saved,
            (_, Some(blocker)) => Indicator::Waiting(blocker),
            _ => Indicator::Idle,
        }
    }

    #[doc(hidden)]
    pub fn save_from(
        &mut self,
        slot: &str,
        host: &mut dyn Host<L>,
        SaveAs { name, replace }: SaveAs,
    ) -> Request<SlotInfo> {
        let run = self.playing.as_ref().map(|playing| playing.run.clone());
        if !self.options.is_enabled() {
            return self.fail(Action::Save, Refusal::Disabled);
        } else if run.as_ref().map_or(self.options.permadeath, |run| run.permadeath) {
            return self.fail(Action::Save, Refusal::Permadeath);
        }
        let run = run.unwrap_or_else(|| self.begin_new(false));
        self.capture(Action::Save, run, Target::Slot(slot.to_owned(), replace), name, host)
    }

    #[doc(hidden)]
    pub fn quicksave_from(&mut self, host: &mut dyn Host<L>) -> Request<SlotInfo> {
        self.rotate(Action::Quicksave, self.can_quicksave(), host)
    }

    #[doc(hidden)]
    pub fn autosave_from(&mut self, host: &mut dyn Host<L>) -> Request<SlotInfo> {
        let has_no_other = self.playing.as_ref().is_some_and(|playing| playing.run.permadeath);
        let is_wanted = self.options.autosave.enabled || has_no_other;
        let allowed = is_wanted.then_some(()).ok_or(Refusal::Disabled);
        self.rotate(Action::Autosave, allowed, host)
    }

    #[doc(hidden)]
    pub fn suspend_from(&mut self, host: &mut dyn Host<L>) -> Request<SlotInfo> {
        self.rotate(Action::Suspend, Ok(()), host)
    }

    /// The running game, if a save that the player chose no slot for may be made of it.
    pub(super) fn saveable_game(&self) -> Result<&Playing, Refusal> {
        match self.playing.as_ref().filter(|playing| playing.declared) {
            _ if !self.options.is_enabled() => Err(Refusal::Disabled),
            None => Err(Refusal::NoGame),
            Some(_) if self.is_loading() => Err(Refusal::Loading),
            Some(playing) => Ok(playing),
        }
    }

    fn rotate(
        &mut self,
        action: Action,
        allowed: Result<(), Refusal>,
        host: &mut dyn Host<L>,
    ) -> Request<SlotInfo> {
        let run = match allowed.and(self.saveable_game()) {
            Ok(playing) => playing.run.clone(),
            Err(refusal) => return self.fail(action, refusal),
        };
        match &mut self.playing {
            Some(playing) if action == Action::Quicksave => playing.quicksave.started(self.now),
            Some(playing) => playing.autosave.started(self.now),
            None => {}
        }
        let target = match action {
            _ if run.permadeath => Target::Rotation(Rotation::RUN, 1),
            Action::Quicksave => Target::Rotation(Rotation::QUICK, self.options.quicksave.slots),
            _ => Target::Rotation(Rotation::AUTO, self.options.autosave.slots),
        };
        self.capture(action, run, target, None, host)
    }

    fn capture(
        &mut self,
        action: Action,
        run: Arc<Run>,
        target: Target,
        name: Option<String>,
        host: &mut dyn Host<L>,
    ) -> Request<SlotInfo> {
        let (request, ticket, reply) = self.request(action);
        self.saves_under_way += 1;
        let captured = Error::catch_panic(|| {
            Ok(Save {
                requests: Vec::new(),
                snapshot: host.capture()?,
                #[cfg(feature = "thumbnails")]
                frame: host.screenshot(),
                run,
                target: target.clone(),
                #[cfg(target_family = "wasm")]
                note: None,
            })
        });
        match (captured, target) {
            (Ok(mut save), _) => {
                let meta = save.snapshot.meta_mut();
                meta.play_time = self.play_time();
                if let Some(name) = name {
                    meta.name = name;
                }
                #[cfg(target_family = "wasm")]
                if let Some(opened) = &self.worker.queue().opened {
                    save.note = super::worker::unfinished::Note::leave(&opened.slots, &save);
                }
                save.requests.push((ticket, reply));
                self.submit(Job::Save(Box::new(save), None));
            }
            (Err(mut error), target) => {
                if let Target::Slot(slot, _) = target {
                    error = error.in_slot(&slot);
                }
                let mut queue = self.worker.queue();
                queue.note_failure(action, &error);
                queue.reports.push(Report::saved(ticket, &reply, Err(error)));
            }
        }
        request
    }

    /// Tells the policies how a save ended.
    pub(super) fn save_ended(&mut self, ticket: Ticket, error: Option<&Error>) {
        self.saves_under_way -= 1;
        let Some(playing) = self.playing.as_mut().filter(|it| ticket.request > it.after) else {
            return;
        };
        self.last_save = Some((self.now, error.is_none()));
        match (ticket.action, error.map(Error::kind)) {
            (Action::Suspend, None) => self.leave_game(),
            (Action::Quicksave, Some(_)) => playing.quicksave.failed(),
            // Trying again cannot settle these; the player has to.
            (_, Some(ErrorKind::Conflict | ErrorKind::Refused)) => {}
            (Action::Autosave, Some(_)) => playing.autosave.failed(self.now),
            _ => {}
        }
    }
}
