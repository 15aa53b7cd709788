//! The game thread's half of the service. It alone changes which game is being played.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::connection::profile_changed;
use super::event::Ticket;
use super::loader::Loader;
use super::loading::Turn;
use super::play::{Play, Playing, RunNeeds};
use super::player_saves::{PlayerSaves, Whose};
use super::policy::{Outcomes, Situation};
#[cfg(feature = "cloud")]
use super::sync::CloudLink;
use super::worker::{self, Job, Report, Source};
use super::{
    Action, Blocker, Event, Host, Indicator, Load, LoadedSave, Message, Outcome, Refusal, Request,
    Runtime, SaveAs, Sendable, ServiceOptions, Trigger, Unsaved, import, saving,
};
#[cfg(feature = "cloud")]
use crate::cloud::{Cloud, CloudEvent, CloudState, Conflict};
use crate::file::Playthrough;
use crate::slots::{AsyncSlots, Game, Rotation, SlotInfo, Slots, Target};
use crate::storage::Ownership;
use crate::{Bytes, Error, ErrorKind, Result};

type Events<L> = Vec<Event<<L as Load>::Restored>>;

/// Whether a save is written although the last one holds the same world.
#[derive(PartialEq)]
enum Need {
    Always,
    IfChanged,
}

/// The part of `save_hecs::service::Saves` that needs no ECS. Each call is documented there.
pub struct Service<L: Load> {
    /// The settings in force.
    pub options: ServiceOptions,
    /// What the game says about the moment that the player is in.
    pub situation: Situation,
    saves: PlayerSaves<L>,
    /// The sum of all frames.
    now: Duration,
    play: Play,
    loader: Loader,
    outcomes: Outcomes,
}

// The frame.
#[allow(missing_docs, reason = "documented on `Saves`")]
impl<L: Load> Service<L> {
    pub fn new(slots: Slots, options: ServiceOptions, runtime: Arc<dyn Runtime>) -> Self {
        Self {
            saves: PlayerSaves::new(AsyncSlots::from(slots), &options, runtime),
            options,
            situation: Situation::default(),
            now: Duration::ZERO,
            play: Play::default(),
            loader: Loader::default(),
            outcomes: Outcomes::default(),
        }
    }

    pub fn update(&mut self, dt: Duration, host: &mut dyn Host<L>) -> Events<L> {
        self.now = self.now.saturating_add(dt);
        self.play_frame(dt, host);

        let mut events = Vec::new();
        let mut link_events = Vec::new();
        if self.options.is_enabled() {
            #[cfg(feature = "cloud")]
            self.drive_sync(dt, &mut events);
            let whose = self.saves.poll_storage_account();
            self.follow_player(whose);
        }
        let reports = self.saves.watch_storage(dt, &self.options, &mut link_events);
        if !link_events.is_empty() || !events.is_empty() {
            self.saves.refresh_listing();
        }
        if !reports.is_empty() || !link_events.is_empty() {
            self.receive_all(reports, link_events, host, &mut events);
        }

        // After a load, the game first has to take its resources out of the event.
        if !events.iter().any(|event| matches!(event, Event::Loaded { .. })) {
            events.extend(self.follow_ownership(host));
            #[cfg(feature = "cloud")]
            events.extend(self.follow_verdicts(host));
            if self.is_autosave_due() {
                self.autosave_when_due(host);
            }
        }
        events
    }

    pub fn flush(&mut self) -> Result<()> {
        self.tend_run();
        self.saves.flush(&self.options)
    }

    fn play_frame(&mut self, dt: Duration, host: &mut dyn Host<L>) {
        self.tend_run();
        let has_autosaves = self.options.is_enabled() && self.options.autosave.enabled;
        let Some(playing) = self.play.playing_mut() else { return };
        if playing.last_state.is_awaited() {
            // A world that cannot be captured fails the first save, which reports it.
            match has_autosaves.then(|| Error::catch_panic(|| host.capture())) {
                Some(Ok(world)) => playing.last_state.capture(world),
                None | Some(Err(_)) => playing.last_state.forget(),
            }
        }
        if !self.situation.has(Blocker::PAUSE) {
            playing.play_time.add_frame(dt);
            playing.autosave.add_frame(dt);
        }
        // The game has had a frame to load the winner of a conflict by itself.
        if let Some(winner) = playing.yield_to_winner()
            && !self.is_loading()
        {
            self.load(&winner);
        }
    }

    #[cfg(feature = "cloud")]
    fn drive_sync(&mut self, dt: Duration, events: &mut Events<L>) {
        let whose = self.saves.poll_cloud_account();
        self.follow_player(whose);
        for event in self.saves.drive_sync(self.now, dt) {
            match (&event, self.play.playing_mut()) {
                (CloudEvent::Deleted { slot }, Some(playing)) => playing.note_deletion(slot),
                // The save may have failed only because the answer was still to be carried out.
                (CloudEvent::Resolved { .. }, Some(playing))
                    if self.outcomes.failure().is_some() =>
                {
                    playing.autosave.trigger(Trigger::new().skip_interval());
                }
                _ => {}
            }
            events.push(Event::Cloud(event));
        }
    }

    /// What the storage is doing comes after any change of player, and before its results.
    fn receive_all(
        &mut self,
        mut reports: Vec<Report<L>>,
        mut link_events: Events<L>,
        host: &mut dyn Host<L>,
        events: &mut Events<L>,
    ) {
        let last_change = reports.iter().rposition(|it| matches!(it, Report::ProfileChanged(_)));
        let later_reports = reports.split_off(last_change.map_or(0, |at| at + 1));
        for report in reports {
            events.extend(self.receive(report, host));
        }
        events.append(&mut link_events);
        for report in later_reports {
            events.extend(self.receive(report, host));
        }
    }

    fn receive(&mut self, report: Report<L>, host: &mut dyn Host<L>) -> Option<Event<L::Restored>> {
        self.saves.note_report(&report);
        match report {
            Report::Progress(ticket, stage) => (ticket.action.is_save()
                || self.loader.awaits(ticket))
            .then(|| ticket.progress(stage)),
            Report::Saved(ticket @ Ticket { request, action }, saved) => {
                self.save_ended(ticket, saved.as_ref().err());
                Some(match saved {
                    Ok(info) => Event::Saved { request, action, info },
                    Err(error) => ticket.ended(Outcome::of_save(Err(error))),
                })
            }
            Report::Read(ticket, read) => {
                let turn =
                    self.loader.file_read(ticket, read, &self.play, &mut self.saves, host)?;
                Some(self.end_turn(ticket, turn))
            }
            Report::Worked(ticket, worked) => self.load_worked(ticket, worked, host),
            Report::Ended(ticket, Outcome::Success(()) | Outcome::NotFound(_))
                if ticket.action.is_unasked() =>
            {
                None
            }
            Report::Ended(ticket, outcome) => Some(ticket.ended(outcome)),
            Report::ProfileChanged(generation) => Some(Event::ProfileChanged { generation }),
        }
    }

    /// Saves and stops the game when another copy asks for the saves, or has taken them.
    fn follow_ownership(&mut self, host: &mut dyn Host<L>) -> Option<Event<L::Restored>> {
        let (before, ownership) = self.saves.poll_ownership();
        if ownership == before || ownership == Ownership::Held {
            return None;
        }
        // The end of a handover that this copy knows of is no reason to call a load off. A tab that
        // has had no frame since may first see it after the player has called `take_back`.
        if (before, ownership) != (Ownership::Requested, Ownership::Lost) {
            let reason = Error::new(ErrorKind::TakenOver, "another copy of the game took over");
            self.call_off_load(reason);
        }
        if ownership == Ownership::Requested {
            if self.saveable_game().is_ok() {
                self.rotate(Action::Autosave, Ok(()), host);
            }
            self.saves
                .requests
                .call(Action::HandOver, |slots| async move { slots.storage().release().await });
        }
        let is_news = before == Ownership::Held || self.play.game().is_some();
        self.leave_game();
        is_news.then_some(Event::TakenOver)
    }

    /// Tells the game that it has lost a conflict, and keeps what has been played since its save.
    #[cfg(feature = "cloud")]
    fn follow_verdicts(&mut self, host: &mut dyn Host<L>) -> Option<Event<L::Restored>> {
        let playing = self.play.playing_mut().filter(|playing| !playing.is_overruled())?;
        let slot = self.saves.slots().winner_over(&playing.game)?;
        playing.overrule(slot.clone());
        let game = playing.game.clone();
        if !game.is_permadeath() {
            let world = saving::capture_world(&self.play, host);
            self.saves.requests.call(Action::SetAside, move |slots| {
                let game = game.clone();
                let world = world.clone();
                let target = Target::Rotation(Rotation::Auto, 1);
                async move { slots.set_aside(&game, &target, &world?).await }
            });
        }
        Some(Event::Cloud(CloudEvent::Overruled { slot }))
    }

    /// To be called whenever the game shows a sign of life.
    fn tend_run(&mut self) {
        let Some(playing) = self.play.playing_mut() else { return };
        if let RunNeeds::UseUp(slot) = playing.tend_run(self.options.autosave.enabled) {
            self.call(Action::AfterLoad, move |slots| {
                let slot = slot.clone();
                async move { slots.delete(&slot).await }
            });
        }
    }
}

// Which game is being played.
#[allow(missing_docs, reason = "documented on `Saves`")]
impl<L: Load> Service<L> {
    pub fn new_game(&mut self) -> Request<Playthrough> {
        self.call_off_load(Refusal::Superseded.into());
        let game = self.begin_game();
        self.set_play(Play::Playing(Box::new(Playing::new_game(game.clone()))));
        if !self.options.is_enabled() {
            return self.saves.requests.answer(Action::NewGame, Ok(game.playthrough()));
        }
        self.saves.requests.call(Action::NewGame, move |slots| {
            let game = game.clone();
            async move { slots.show_saves_to(&game).await.map(|()| game.playthrough()) }
        })
    }

    pub fn leave_game(&mut self) {
        self.set_play(Play::default());
        self.saves.slots().leave_game();
    }

    pub fn end_run(&mut self) -> Request<()> {
        let Some(game) = self.play.game().filter(|game| game.is_permadeath()).cloned() else {
            return self.saves.requests.answer(Action::EndRun, Err(Refusal::NotPermadeath.into()));
        };
        self.leave_game();
        self.call_off_load(Refusal::Superseded.into());
        let is_of_run = |job: &Job| matches!(job, Job::Save(save) if save.game.is(&game));
        self.saves.requests.worker.queue().fail(&Refusal::Superseded.into(), is_of_run);
        let run = game.playthrough();
        self.call(Action::EndRun, move |slots| async move { slots.erase_playthrough(run).await })
    }

    pub fn is_playing(&self) -> bool {
        self.play.playing().is_some()
    }

    pub fn playthrough(&self) -> Option<Playthrough> {
        self.play.game().map(Game::playthrough)
    }

    pub fn play_time(&self) -> Duration {
        self.play.time()
    }

    pub fn unsaved(&self) -> Option<Unsaved> {
        if !self.options.is_enabled() {
            return Some(Unsaved::Disabled);
        } else if self.saves.is_taken_over() {
            return Some(Unsaved::TakenOver);
        } else if let Some(error) = self.saves.outage() {
            return Some(Unsaved::Storage(error));
        }
        match (&self.play, self.outcomes.failure().cloned()) {
            (Play::NoGame { .. }, _) if self.is_loading() => None,
            (Play::NoGame { failed_load }, _) => {
                Some(failed_load.clone().map_or(Unsaved::NoGame, Unsaved::LoadFailed))
            }
            (_, Some(error)) if error.kind() == ErrorKind::Conflict => {
                Some(Unsaved::Conflict(error))
            }
            (_, Some(error)) => Some(Unsaved::SaveFailed(error)),
            // The winner could not be loaded, and the game has played on without it.
            (Play::Playing(playing), None) if playing.has_yielded() && !self.is_loading() => {
                Some(Unsaved::Conflict(crate::slots::lost_conflict()))
            }
            (_, None) => None,
        }
    }

    pub fn warning(&self) -> Option<Message> {
        match self.unsaved() {
            Some(reason) => Some(reason.message()),
            None => self.may_not_last().then_some(Message::MAY_NOT_LAST),
        }
    }

    pub fn indicator(&self) -> Indicator {
        let has_failed_load = matches!(self.play, Play::NoGame { failed_load: Some(_) });
        let is_cut_off = self.saves.is_taken_over() || self.saves.link().is_down();
        if is_cut_off || (has_failed_load && !self.is_loading()) {
            return Indicator::Failed;
        }
        let options = &self.options.autosave;
        if let Some(indicator) = self.outcomes.indicator(self.now, options) {
            return indicator;
        }
        let Ok(playing) = self.saveable_game() else { return Indicator::Idle };
        match playing.autosave.waiting_for(self.now, options, &self.situation) {
            Some(blocker) => Indicator::Waiting(blocker),
            None => Indicator::Idle,
        }
    }

    fn begin_game(&mut self) -> Game {
        let game = self.saves.slots().begin_game(self.options.permadeath);
        if self.saves.link().is_down() {
            game.begin_blind();
        }
        game
    }

    fn set_play(&mut self, play: Play) {
        self.tend_run();
        self.play = play;
        self.outcomes.begin_after(self.saves.requests.last_id());
    }
}

// Saving.
#[allow(missing_docs, reason = "documented on `Saves`")]
impl<L: Load> Service<L> {
    pub fn save(&mut self, slot: &str, host: &mut dyn Host<L>, how: SaveAs) -> Request<SlotInfo> {
        if !self.options.is_enabled() {
            return self.refuse(Action::Save, Refusal::Disabled);
        } else if self.play.game().map_or(self.options.permadeath, Game::is_permadeath) {
            return self.refuse(Action::Save, Refusal::Permadeath);
        }
        let game = self.play.game().cloned().unwrap_or_else(|| {
            let game = self.begin_game();
            self.set_play(Play::Undeclared(game.clone()));
            game
        });
        let target = Target::Slot(slot.to_owned());
        self.capture(Action::Save, game, target, how, Need::Always, host)
    }

    pub fn quicksave(&mut self, host: &mut dyn Host<L>) -> Request<SlotInfo> {
        self.rotate(Action::Quicksave, self.can_quicksave(), host)
    }

    pub fn can_quicksave(&self) -> Result<(), Refusal> {
        let playing = self.saveable_game()?;
        if playing.game.is_permadeath() {
            return Err(Refusal::Permadeath);
        }
        playing.quicksave.check(self.now, &self.options.quicksave, &self.situation)
    }

    pub fn autosave(&mut self, trigger: Trigger) {
        if let Some(playing) = self.play.playing_mut() {
            playing.autosave.trigger(trigger);
        }
    }

    pub fn autosave_now(&mut self, host: &mut dyn Host<L>) -> Request<SlotInfo> {
        // A run has no other save.
        let is_wanted =
            self.options.autosave.enabled || self.play.game().is_some_and(Game::is_permadeath);
        self.rotate(Action::Autosave, if is_wanted { Ok(()) } else { Err(Refusal::Disabled) }, host)
    }

    pub fn suspend(&mut self, host: &mut dyn Host<L>) -> Request<SlotInfo> {
        self.rotate(Action::Suspend, Ok(()), host)
    }

    /// The running game, if a save that the player chose no slot for may be made of it.
    fn saveable_game(&self) -> Result<&Playing, Refusal> {
        match self.play.playing() {
            _ if !self.options.is_enabled() => Err(Refusal::Disabled),
            None => Err(Refusal::NoGame),
            Some(_) if self.is_loading() => Err(Refusal::Loading),
            Some(playing) => Ok(playing),
        }
    }

    fn is_autosave_due(&mut self) -> bool {
        let may_save = self.saveable_game().is_ok_and(|playing| !playing.is_about_to_yield());
        match self.play.playing_mut() {
            Some(playing) if may_save => {
                playing.autosave.poll(self.now, &self.options.autosave, &self.situation)
            }
            _ => false,
        }
    }

    fn autosave_when_due(&mut self, host: &mut dyn Host<L>) {
        let Some(playing) = self.play.playing() else { return };
        let may_skip = self.options.autosave.skip_unchanged && !playing.autosave.is_triggered();
        let need = if may_skip { Need::IfChanged } else { Need::Always };
        let game = playing.game.clone();
        let target = self.rotation_for(Action::Autosave, &game);
        self.capture(Action::Autosave, game, target, SaveAs::default(), need, host);
    }

    fn rotate(
        &mut self,
        action: Action,
        allowed: Result<(), Refusal>,
        host: &mut dyn Host<L>,
    ) -> Request<SlotInfo> {
        let game = match allowed.and(self.saveable_game()) {
            Ok(playing) => playing.game.clone(),
            Err(refusal) => return self.refuse(action, refusal),
        };
        let target = self.rotation_for(action, &game);
        self.capture(action, game, target, SaveAs::default(), Need::Always, host)
    }

    fn rotation_for(&self, action: Action, game: &Game) -> Target {
        match action {
            _ if game.is_permadeath() => Target::Rotation(Rotation::Run, 1),
            Action::Quicksave => Target::Rotation(Rotation::Quick, self.options.quicksave.slots),
            _ => Target::Rotation(Rotation::Auto, self.options.autosave.slots),
        }
    }

    fn capture(
        &mut self,
        action: Action,
        game: Game,
        target: Target,
        how: SaveAs,
        need: Need,
        host: &mut dyn Host<L>,
    ) -> Request<SlotInfo> {
        let (request, ticket, reply) = self.saves.requests.open(action);
        self.outcomes.save_started();
        let captured =
            saving::capture_save(game, target.clone(), how, &self.play, &self.saves, host);
        if let Some(playing) = self.play.playing_mut() {
            playing.save_started(action, self.now);
        }
        match captured {
            Ok(mut save) => {
                save.requests.push((ticket, reply));
                save.only_if_changed = need == Need::IfChanged;
                save.note = saving::leave_note(&save, &self.saves);
                self.saves.requests.submit(Job::Save(Box::new(save)));
                self.loader.note_write();
            }
            Err(error) => self.saves.requests.fail_save(ticket, &reply, target.name_in(error)),
        }
        request
    }

    /// A game whose saving is switched off has asked for that, so `flush` has nothing to tell it.
    fn refuse<T>(&mut self, action: Action, refusal: Refusal) -> Request<T> {
        if self.options.is_enabled() {
            self.saves.requests.refuse(action, refusal.into())
        } else {
            self.saves.requests.answer(action, Err(Refusal::Disabled.into()))
        }
    }

    fn save_ended(&mut self, ticket: Ticket, error: Option<&Error>) {
        if !self.outcomes.save_ended(ticket.request, error, self.now) {
            return;
        }
        match (error, self.play.playing_mut()) {
            (None, _) if ticket.action == Action::Suspend => self.leave_game(),
            (Some(error), Some(playing)) => playing.save_failed(ticket.action, error, self.now),
            _ => {}
        }
    }
}

// Loading.
#[allow(missing_docs, reason = "documented on `Saves`")]
impl<L: Load> Service<L> {
    pub fn load(&mut self, slot: &str) -> Request<LoadedSave> {
        self.read(Action::Load, Source::Slot(slot.to_owned()))
    }

    pub fn load_newest(&mut self) -> Request<LoadedSave> {
        self.read(Action::LoadNewest, Source::Newest)
    }

    pub fn quickload(&mut self) -> Request<LoadedSave> {
        if self.play.game().is_some_and(Game::is_permadeath) {
            return self.saves.requests.answer(Action::Quickload, Err(Refusal::Permadeath.into()));
        }
        self.read(Action::Quickload, Source::Quicksave(self.playthrough()))
    }

    pub fn load_file(&mut self, file: Bytes, host: &mut dyn Host<L>) -> Result<L::Restored> {
        if self.saves.is_taken_over() {
            return Err(Error::new(ErrorKind::TakenOver, "another copy of the game has the saves"));
        }
        // A file could be loaded again after each death.
        if self.options.permadeath {
            return Err(Refusal::Permadeath.into());
        }
        let snapshot = import::read(file, self.saves.slots().options())?;
        let play_time = snapshot.meta().play_time;
        let restored = match Error::catch_panic(|| Ok(import::restore(snapshot, host))) {
            Ok(restored) => restored?,
            Err(panic) => {
                // The world may be half of each game, and must not be saved as either.
                self.leave_game();
                return Err(panic);
            }
        };
        self.new_game();
        if let Some(playing) = self.play.playing_mut() {
            playing.go_on_from_file(play_time);
        }
        Ok(restored)
    }

    pub fn take_back(&mut self) -> Request<LoadedSave> {
        self.call(Action::HandOver, |slots| async move {
            slots.storage().take_over().await?;
            // The other tab may have been closed in the middle of its last save.
            worker::finish_leftovers(&slots).await;
            Ok(())
        });
        self.load_newest()
    }

    pub fn is_loading(&self) -> bool {
        self.loader.is_loading()
    }

    fn read(&mut self, action: Action, source: Source) -> Request<LoadedSave> {
        if !self.options.is_enabled() {
            let nothing = Error::new(ErrorKind::NotFound, Refusal::Disabled);
            return self.saves.requests.answer(action, Err(nothing));
        }
        self.loader.start(action, source, &mut self.saves.requests)
    }

    fn call_off_load(&mut self, reason: Error) {
        self.loader.call_off(reason, &mut self.saves.requests);
    }

    fn load_worked(
        &mut self,
        ticket: Ticket,
        worked: Result<L>,
        host: &mut dyn Host<L>,
    ) -> Option<Event<L::Restored>> {
        let Some(loading) = self.loader.take(ticket) else {
            // A load that was called off has had its event, so its failure is of no interest.
            if let Ok(load) = worked {
                host.cancel(load);
            }
            return None;
        };
        let step = match worked.map(|load| Error::catch_panic(|| Ok(host.advance(load)))) {
            Ok(Ok(step)) => step,
            Ok(Err(panic)) => {
                // The world may be half of each game, and must not be saved as either.
                self.leave_game();
                Err(panic)
            }
            Err(error) => Err(error),
        };
        Some(self.end_turn(ticket, loading.go_on(step)))
    }

    fn end_turn(&mut self, ticket: Ticket, turn: Turn<L, L::Restored>) -> Event<L::Restored> {
        match turn {
            Turn::GoesOn(loading, load) => {
                let progress = ticket.progress(load.stage());
                self.loader.hand_to_worker(loading, load, &self.saves.requests);
                progress
            }
            Turn::Committed(loaded, event) => {
                let game = self.saves.slots().adopt(&loaded);
                let playing = Playing::continuing(game, &loaded, ticket.action, self.now);
                self.set_play(Play::Playing(Box::new(playing)));
                // The loaded save goes along, so that the worker frees it and not the frame.
                self.saves.requests.call(Action::AfterLoad, move |slots| {
                    let _freed_with_the_job = &loaded;
                    async move { slots.keep_originals().await }
                });
                event
            }
            Turn::Failed(error, event) => {
                let is_absent = matches!(event, Event::NotFound { .. });
                self.play.load_failed((!is_absent).then_some(error));
                event
            }
        }
    }
}

// The save menu.
#[allow(missing_docs, reason = "documented on `Saves`")]
impl<L: Load> Service<L> {
    pub fn list(&mut self) -> Request<Vec<SlotInfo>> {
        self.saves.list(&self.options)
    }

    pub fn listing(&mut self) -> Option<&Outcome<Vec<SlotInfo>>> {
        self.saves.listing(self.now, &self.options)
    }

    pub fn copy(&mut self, from: &str, to: &str) -> Request<()> {
        let names = (from.to_owned(), to.to_owned());
        self.call(Action::Copy, move |slots| {
            let (from, to) = names.clone();
            async move { slots.copy(&from, &to).await }
        })
    }

    pub fn rename(&mut self, from: &str, to: &str) -> Request<()> {
        if let Some(playing) = self.play.playing_mut() {
            playing.note_rename(from, to);
        }
        let names = (from.to_owned(), to.to_owned());
        self.call(Action::Rename, move |slots| {
            let (from, to) = names.clone();
            async move { slots.rename(&from, &to).await }
        })
    }

    pub fn delete(&mut self, slot: &str) -> Request<()> {
        if let Some(playing) = self.play.playing_mut() {
            playing.note_deletion(slot);
        }
        let slot = slot.to_owned();
        self.call(Action::Delete, move |slots| {
            let slot = slot.clone();
            async move { slots.delete(&slot).await }
        })
    }

    /// Queues `start`. If `action` is a write, it is called again after each outage.
    pub fn call<T, F>(
        &mut self,
        action: Action,
        start: impl FnMut(AsyncSlots) -> F + Sendable + 'static,
    ) -> Request<T>
    where
        T: Sendable + 'static,
        F: Future<Output = Result<T>> + Sendable + 'static,
    {
        if !self.options.is_enabled() {
            return self.refuse(action, Refusal::Disabled);
        }
        if action.is_write() {
            self.loader.note_write();
        }
        self.saves.requests.call(action, start)
    }

    pub fn is_busy(&self) -> bool {
        self.saves.requests.is_busy() || self.is_loading()
    }
}

// Whose saves they are, and where.
#[allow(missing_docs, reason = "documented on `Saves`")]
impl<L: Load> Service<L> {
    pub fn set_account(&mut self, id: Option<&str>) {
        let whose = self.saves.set_account(id);
        self.follow_player(whose);
    }

    pub fn set_profile(&mut self, name: Option<&str>) -> Result<()> {
        let whose = self.saves.set_profile(name)?;
        self.follow_player(whose);
        Ok(())
    }

    pub fn profile_generation(&self) -> u64 {
        self.saves.generation()
    }

    pub fn is_ready(&self) -> bool {
        self.saves.link().is_ready()
    }

    pub fn is_available(&self) -> bool {
        self.saves.link().is_available()
    }

    pub fn may_not_last(&self) -> bool {
        self.saves.may_not_last()
    }

    #[cfg(feature = "cloud")]
    pub fn set_cloud(&mut self, cloud: Option<Cloud>) {
        self.saves.set_cloud(cloud);
        let whose = self.saves.poll_cloud_account();
        self.follow_player(whose);
    }

    #[cfg(feature = "cloud")]
    pub fn conflicts(&self) -> &[Conflict] {
        self.saves.cloud().map_or(&[], CloudLink::conflicts)
    }

    #[cfg(feature = "cloud")]
    pub fn cloud_state(&self) -> CloudState {
        match self.saves.cloud() {
            Some(cloud) if self.options.is_enabled() => cloud.state(),
            _ => CloudState::Off,
        }
    }

    #[cfg(feature = "cloud")]
    pub fn sync_now(&mut self) {
        self.saves.sync_now();
    }

    /// Ends the game and the load of a player whose saves these no longer are.
    fn follow_player(&mut self, whose: Whose) {
        if whose == Whose::SamePlayer {
            return;
        }
        self.saves.announce_player();
        // Not `leave_game`: whatever the last player's run still needs must not reach the next's saves.
        self.play = Play::default();
        self.outcomes.begin_after(self.saves.requests.last_id());
        self.call_off_load(profile_changed());
        self.saves.change_player();
    }
}

impl<L: Load> Drop for Service<L> {
    fn drop(&mut self) {
        // A game that crashes in the frame of a resume keeps its run.
        if !std::thread::panicking() {
            self.tend_run();
        }
        self.call_off_load(Refusal::Superseded.into());
        self.saves.close(&self.options);
    }
}

impl<L: Load> fmt::Debug for Service<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("options", &self.options).finish_non_exhaustive()
    }
}
