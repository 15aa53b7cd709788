//! The game thread's half of the service. It alone changes which game is being played.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use super::connection::{Account, Link, Observed, Player, profile_changed, unavailable};
use super::event::Ticket;
use super::listing::Listing;
use super::loading::{Loading, Turn};
use super::play::{Play, Playing, RunNeeds};
use super::policy::{Outcomes, Situation};
use super::requests::Requests;
use super::runtime::CAN_WAIT;
#[cfg(feature = "cloud")]
use super::sync::CloudLink;
use super::worker::{self, Job, Note, Queue, Report, Save, Source, Worker};
use super::{
    Action, Blocker, Event, Host, Indicator, Load, LoadedSave, Outcome, Refusal, Request, Runtime,
    SaveAs, Sendable, ServiceOptions, Trigger, Unsaved,
};
#[cfg(feature = "cloud")]
use crate::cloud::{Cloud, CloudEvent, CloudState, Conflict};
use crate::file::Playthrough;
use crate::slots::{
    AsyncSlots, Game, Loaded, Replace, Rotation, SlotInfo, SlotStatus, Slots, Target,
};
use crate::storage::{Availability, Ownership};
use crate::{Error, ErrorKind, Result, Snapshot};

type Events<L> = Vec<Event<<L as Load>::Restored>>;

/// The part of `save_hecs::service::Saves` that needs no ECS. Each call is documented there.
pub struct Service<L: Load> {
    /// The settings in force.
    pub options: ServiceOptions,
    /// What the game says about the moment that the player is in.
    pub situation: Situation,
    /// As the game gave them, before any profile was chosen.
    root: AsyncSlots,
    player: Player,
    /// How often the player has changed.
    generation: u64,
    /// The sum of all frames.
    now: Duration,
    play: Play,
    loading: Option<Loading>,
    outcomes: Outcomes,
    requests: Requests<L>,
    listing: Listing,
    link: Link,
    /// As of the last frame.
    ownership: Ownership,
    #[cfg(feature = "cloud")]
    cloud: Option<CloudLink>,
}

// The frame.
#[allow(missing_docs, reason = "documented on `Saves`")]
impl<L: Load> Service<L> {
    pub fn new(slots: Slots, options: ServiceOptions, runtime: Arc<dyn Runtime>) -> Self {
        let root = AsyncSlots::from(slots);
        let player = Player { slots: root.with_new_session(), account: None, inherits: false };
        let queue = Queue::new(player.clone(), options.is_enabled());
        Self {
            options,
            situation: Situation::default(),
            root,
            player,
            generation: 0,
            now: Duration::ZERO,
            play: Play::default(),
            loading: None,
            outcomes: Outcomes::default(),
            requests: Requests::new(Worker::spawn(queue, runtime)),
            listing: Listing::default(),
            link: Link::default(),
            ownership: Ownership::Held,
            #[cfg(feature = "cloud")]
            cloud: None,
        }
    }

    pub fn update(&mut self, dt: Duration, host: &mut dyn Host<L>) -> Events<L> {
        self.now = self.now.saturating_add(dt);
        self.play_frame(dt, host);

        let mut events = Vec::new();
        let mut link_events = Vec::new();
        #[cfg(feature = "cloud")]
        self.drive_sync(dt, &mut events);
        let mut reports = self.watch_storage(dt, &mut link_events);
        if !link_events.is_empty() || !events.is_empty() {
            self.listing.note_change();
        }
        // What the storage is doing comes after any change of player, and before its results.
        let last_change = reports.iter().rposition(|it| matches!(it, Report::ProfileChanged(_)));
        let later_reports = reports.split_off(last_change.map_or(0, |at| at + 1));
        for report in reports {
            events.extend(self.receive(report, host));
        }
        events.append(&mut link_events);
        for report in later_reports {
            events.extend(self.receive(report, host));
        }

        // After a load, the game first has to take its resources out of the event.
        if !events.iter().any(|event| matches!(event, Event::Loaded { .. })) {
            events.extend(self.follow_ownership(host));
            #[cfg(feature = "cloud")]
            events.extend(self.follow_verdicts(host));
            if self.is_autosave_due() {
                self.autosave_now(host);
            }
        }
        events
    }

    pub fn flush(&mut self) -> Result<()> {
        self.tend_run();
        let worker = &self.requests.worker;
        worker.tell(Queue::retry_if_work_waits);
        worker.settle(self.options.remote.start_timeout);
        let mut queue = worker.queue();
        match queue.take_unheard() {
            Some(error) => Err(error),
            None if queue.has_unfinished_writes() => {
                Err(Error::new(ErrorKind::Unavailable, "some saves are not written yet"))
            }
            None => Ok(()),
        }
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
        if !self.options.is_enabled() {
            return;
        }
        self.follow_provider();
        self.open_sync();
        let Some(cloud) = &mut self.cloud else { return };
        let mut news = Vec::new();
        cloud.add_frame(self.now, self.ownership == Ownership::Held, &mut news);
        if self.requests.holds_reads() && cloud.ends_read_wait(dt) {
            self.requests.release_reads();
        }
        for event in news {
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

    /// Follows the state of the storage, and takes the reports that have come in under it.
    fn watch_storage(&mut self, dt: Duration, events: &mut Events<L>) -> Vec<Report<L>> {
        if !self.options.is_enabled() {
            self.link.skip_start(events);
            return self.requests.worker.queue().take_reports();
        }
        if self.requests.worker.queue().is_off() {
            self.requests.worker.tell(Queue::switch_on);
        }
        let storage = self.root.storage().clone();
        let is_another = |queue: &Queue<L>| {
            queue.opened().is_some_and(|opened| opened.guard.serves_another(&storage.status()))
        };
        if is_another(&self.requests.worker.queue()) {
            self.change_player();
        }

        let mut queue = self.requests.worker.queue();
        let status = storage.status();
        let is_ready = status.availability == Availability::Ready;
        let seen = Observed {
            opened: queue.opened().is_some(),
            down: queue.is_down() || !is_ready,
            is_ready,
            refused: queue.refusal().is_some(),
            slow: queue.is_opening_slowly(),
            awaits_cloud: self.requests.holds_reads(),
            cloud_down: self.is_cloud_down(),
            logged_in: status.account.is_some()
                || self.player.account.is_some_and(|account| account != Account::Guest),
        };
        let is_retry_due = self.link.add_frame(dt, seen, &self.options.remote, events);
        let has_given_up = self.link.has_timed_out() && !seen.opened;
        if has_given_up {
            queue.fail_reads();
        }
        let reports = queue.take_reports();
        drop(queue);
        if has_given_up {
            self.requests.release_reads();
        }
        if is_retry_due {
            self.requests.worker.tell(if is_ready { Queue::retry } else { Queue::restart });
        }
        reports
    }

    fn receive(&mut self, report: Report<L>, host: &mut dyn Host<L>) -> Option<Event<L::Restored>> {
        self.note_change(&report);
        match report {
            Report::Progress(ticket, stage) => {
                (ticket.action.is_save() || self.awaits(ticket)).then(|| ticket.progress(stage))
            }
            Report::Saved(ticket @ Ticket { request, action }, saved) => {
                self.save_ended(ticket, saved.as_ref().err());
                Some(match saved {
                    Ok(info) => Event::Saved { request, action, info },
                    Err(error) => ticket.ended(Outcome::of_save(Err(error))),
                })
            }
            Report::Read(ticket, read) => self.file_read(ticket, read, host),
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

    /// Has a sync and the listing follow a report that may have changed a slot.
    fn note_change(&mut self, report: &Report<L>) {
        let may_have_written = match report {
            Report::Saved(_, saved) => saved.is_ok(),
            Report::Ended(ticket, _) => ticket.action.may_change_slots(),
            _ => false,
        };
        if may_have_written {
            self.listing.note_change();
            #[cfg(feature = "cloud")]
            if let Some(cloud) = &mut self.cloud {
                cloud.note_change();
            }
        }
    }

    /// Saves and stops the game when another copy asks for the saves, or has taken them.
    fn follow_ownership(&mut self, host: &mut dyn Host<L>) -> Option<Event<L::Restored>> {
        let ownership = self.root.storage().ownership();
        let before = std::mem::replace(&mut self.ownership, ownership);
        if ownership == before || ownership == Ownership::Held {
            return None;
        }
        self.call_off_load(Error::new(ErrorKind::TakenOver, "another copy of the game took over"));
        if ownership == Ownership::Requested {
            if self.saveable_game().is_ok() {
                self.rotate(Action::Autosave, Ok(()), host);
            }
            self.requests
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
        let slot = self.player.slots.winner_over(&playing.game)?;
        playing.overrule(slot.clone());
        let game = playing.game.clone();
        if !game.is_permadeath() {
            let world = Error::catch_panic(|| self.describe(host.capture()?, host));
            self.requests.call(Action::SetAside, move |slots| {
                let (game, world) = (game.clone(), world.clone());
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
            return self.requests.answer(Action::NewGame, Ok(game.playthrough()));
        }
        self.requests.call(Action::NewGame, move |slots| {
            let game = game.clone();
            async move { slots.show_saves_to(&game).await.map(|()| game.playthrough()) }
        })
    }

    pub fn leave_game(&mut self) {
        self.set_play(Play::default());
        self.player.slots.leave_game();
    }

    pub fn end_run(&mut self) -> Request<()> {
        let Some(game) = self.play.game().filter(|game| game.is_permadeath()).cloned() else {
            return self.requests.answer(Action::EndRun, Err(Refusal::NotPermadeath.into()));
        };
        self.leave_game();
        self.call_off_load(Refusal::Superseded.into());
        let is_of_run = |job: &Job| matches!(job, Job::Save(save) if save.game.is(&game));
        self.requests.worker.queue().fail(&Refusal::Superseded.into(), is_of_run);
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
        self.play.playing().map_or(Duration::ZERO, |playing| playing.play_time.total())
    }

    pub fn unsaved(&self) -> Option<Unsaved> {
        if !self.options.is_enabled() {
            return Some(Unsaved::Disabled);
        } else if self.ownership != Ownership::Held {
            return Some(Unsaved::TakenOver);
        } else if self.link.is_down() {
            let refusal = self.requests.worker.queue().refusal().cloned();
            return Some(Unsaved::Storage(refusal.unwrap_or_else(unavailable)));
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

    pub fn indicator(&self) -> Indicator {
        let has_failed_load = matches!(self.play, Play::NoGame { failed_load: Some(_) });
        let is_cut_off = self.ownership != Ownership::Held || self.link.is_down();
        if is_cut_off || (has_failed_load && !self.is_loading()) {
            return Indicator::Failed;
        }
        let options = &self.options.autosave;
        self.outcomes.indicator(self.now, options).unwrap_or_else(|| {
            let playing = self.saveable_game().ok();
            let blocker =
                playing.and_then(|it| it.autosave.waiting_for(self.now, options, &self.situation));
            blocker.map_or(Indicator::Idle, Indicator::Waiting)
        })
    }

    fn begin_game(&mut self) -> Game {
        let game = self.player.slots.begin_game(self.options.permadeath);
        if self.link.is_down() {
            game.begin_blind();
        }
        game
    }

    fn set_play(&mut self, play: Play) {
        self.tend_run();
        self.play = play;
        self.outcomes.begin_after(self.requests.last_id());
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
        self.capture(Action::Save, game, Target::Slot(slot.to_owned()), how, host)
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
        let playing = self.play.playing_mut().filter(|_| may_save);
        playing
            .is_some_and(|it| it.autosave.poll(self.now, &self.options.autosave, &self.situation))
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
        let target = match action {
            _ if game.is_permadeath() => Target::Rotation(Rotation::Run, 1),
            Action::Quicksave => Target::Rotation(Rotation::Quick, self.options.quicksave.slots),
            _ => Target::Rotation(Rotation::Auto, self.options.autosave.slots),
        };
        self.capture(action, game, target, SaveAs::default(), host)
    }

    fn capture(
        &mut self,
        action: Action,
        game: Game,
        target: Target,
        how: SaveAs,
        host: &mut dyn Host<L>,
    ) -> Request<SlotInfo> {
        let (request, ticket, reply) = self.requests.open(action);
        self.outcomes.save_started();
        let is_yielding = self.is_yielding_to_cloud(game.playthrough());
        let captured = Error::catch_panic(|| {
            let mut save = Save::new(game, target.clone(), self.describe(host.capture()?, host)?);
            #[cfg(feature = "thumbnails")]
            {
                save.frame = host.screenshot();
            }
            save.has_lost = is_yielding && how.replace != Replace::Anything;
            Ok(save)
        });
        if let Some(playing) = self.play.playing_mut() {
            playing.save_started(action, self.now);
        }
        let mut save = match captured {
            Ok(save) => save,
            Err(error) => {
                let error = target.name_in(error);
                let mut queue = self.requests.worker.queue();
                queue.note_failure(action, &error);
                reply.send(Outcome::of_save(Err(error.clone())));
                queue.report(Report::Saved(ticket, Err(error)));
                return request;
            }
        };
        save.requests.push((ticket, reply));
        save.replace = how.replace;
        if let Some(name) = how.name {
            save.snapshot.meta_mut().name = name;
        }
        if let Some(playing) = self.play.playing() {
            playing.last_state.save_without_frame(&save.snapshot);
            save.last_state = Some(playing.last_state.clone());
            save.resumed_from = playing.resumed_from.clone();
        }
        let opened = self.requests.worker.queue().opened().cloned();
        save.note =
            opened.and_then(|it| Note::leave(&it.slots, &save, &self.requests.worker.runtime));
        self.requests.submit(Job::Save(Box::new(save)));
        if let Some(loading) = &mut self.loading {
            loading.second_read = None;
        }
        request
    }

    fn describe(&self, mut world: Snapshot, host: &mut dyn Host<L>) -> Result<Snapshot> {
        host.describe(world.meta_mut())?;
        world.meta_mut().play_time = self.play_time();
        Ok(world)
    }

    /// A game whose saving is switched off has asked for that, so `flush` has nothing to tell it.
    fn refuse<T>(&mut self, action: Action, refusal: Refusal) -> Request<T> {
        if self.options.is_enabled() {
            self.requests.refuse(action, refusal.into())
        } else {
            self.requests.answer(action, Err(Refusal::Disabled.into()))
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
            return self.requests.answer(Action::Quickload, Err(Refusal::Permadeath.into()));
        }
        self.read(Action::Quickload, Source::Quicksave(self.playthrough()))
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
        self.loading.is_some()
    }

    fn read(&mut self, action: Action, source: Source) -> Request<LoadedSave> {
        if !self.options.is_enabled() {
            let nothing = Error::new(ErrorKind::NotFound, Refusal::Disabled);
            return self.requests.answer(action, Err(nothing));
        }
        self.call_off_load(Refusal::Superseded.into());
        let (request, ticket, reply) = self.requests.open(action);
        self.loading = Some(Loading::new(ticket, reply, source.clone()));
        self.requests.submit(Job::Read(ticket, source, None));
        request
    }

    fn call_off_load(&mut self, reason: Error) {
        if let Some(loading) = self.loading.take() {
            self.requests.withdraw(loading.ticket, reason.clone());
            loading.call_off(reason);
        }
    }

    /// Whether `ticket` is that of a load which has not been called off.
    fn awaits(&self, ticket: Ticket) -> bool {
        self.loading.as_ref().is_some_and(|loading| loading.ticket == ticket)
    }

    fn file_read(
        &mut self,
        ticket: Ticket,
        read: Result<Box<Loaded>>,
        host: &mut dyn Host<L>,
    ) -> Option<Event<L::Restored>> {
        let mut loading = self.loading.take_if(|loading| loading.ticket == ticket)?;
        let has_found_damage = match &read {
            Ok(loaded) => loaded.fell_back.is_some(),
            Err(error) => SlotStatus::of(error) == SlotStatus::Damaged,
        };
        // The cloud may have the save whole.
        if has_found_damage
            && let Some(source) = loading.second_read.take()
            && self.begin_waiting_for_cloud()
        {
            self.requests.hold_reads();
            self.requests.submit(Job::Read(ticket, source, None));
            self.loading = Some(loading);
            return None;
        }
        let turn = match read {
            Err(error) => loading.read_failed(error),
            Ok(loaded) if self.is_running_run(&loaded) => {
                loading.file_read(loaded, Err(Refusal::Permadeath.into()))
            }
            Ok(loaded) => {
                let begun = Error::catch_panic(|| Ok(host.begin(loaded.snapshot.clone())));
                loading.file_read(loaded, begun)
            }
        };
        Some(self.end_turn(ticket, turn))
    }

    /// A run cannot go back to its own save, except to the one that has won against it.
    fn is_running_run(&self, loaded: &Loaded) -> bool {
        let lineage = &loaded.snapshot.meta().lineage;
        lineage.permadeath
            && self.playthrough() == Some(lineage.playthrough)
            && !self.play.playing().is_some_and(Playing::is_overruled)
    }

    fn load_worked(
        &mut self,
        ticket: Ticket,
        worked: Result<L>,
        host: &mut dyn Host<L>,
    ) -> Option<Event<L::Restored>> {
        let Some(loading) = self.loading.take_if(|loading| loading.ticket == ticket) else {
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
                self.loading = Some(loading);
                self.requests.worker.tell(|queue| queue.push_load(ticket, load));
                progress
            }
            Turn::Committed(loaded, event) => {
                let game = self.player.slots.adopt(&loaded);
                let playing = Playing::continuing(game, &loaded, ticket.action, self.now);
                self.set_play(Play::Playing(Box::new(playing)));
                // The loaded save goes along, so that the worker frees it and not the frame.
                self.requests.call(Action::AfterLoad, move |slots| {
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
        list(&mut self.requests, &self.options)
    }

    pub fn listing(&mut self) -> Option<&Outcome<Vec<SlotInfo>>> {
        self.listing.get(self.now, || list(&mut self.requests, &self.options))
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
        if let Some(loading) = self.loading.as_mut().filter(|_| action.is_write()) {
            loading.second_read = None;
        }
        self.requests.call(action, start)
    }

    pub fn is_busy(&self) -> bool {
        self.requests.is_busy() || self.is_loading()
    }
}

fn list<L: Load>(requests: &mut Requests<L>, options: &ServiceOptions) -> Request<Vec<SlotInfo>> {
    if !options.is_enabled() {
        return requests.answer(Action::List, Ok(Vec::new()));
    }
    requests.call(Action::List, |slots| async move { slots.list().await })
}

// Whose saves they are, and where.
#[allow(missing_docs, reason = "documented on `Saves`")]
impl<L: Load> Service<L> {
    pub fn set_account(&mut self, id: Option<&str>) {
        let account = Account::new(id);
        let reported = self.player.account.replace(account);
        let player = self.player.clone();
        let is_another = self.requests.worker.tell(|queue| {
            match reported.or(queue.opened().map(|opened| opened.account)) {
                Some(before) if before != account => return true,
                Some(_) => queue.correct_player(player),
                // Nothing has been read yet, so what waits was meant for this account.
                None => queue.set_player(player),
            }
            false
        });
        if is_another {
            self.change_player();
        }
    }

    pub fn set_profile(&mut self, name: Option<&str>) -> Result<()> {
        let slots = match name {
            Some(name) => self.root.profile(name)?,
            None => self.root.clone(),
        };
        if slots.prefix() != self.player.slots.prefix() {
            self.player.slots = slots.with_new_session();
            self.change_player();
        }
        Ok(())
    }

    pub fn profile_generation(&self) -> u64 {
        self.generation
    }

    pub fn is_ready(&self) -> bool {
        self.link.is_ready()
    }

    pub fn is_available(&self) -> bool {
        self.link.is_available()
    }

    pub fn may_not_last(&self) -> bool {
        self.root.storage().may_not_last()
    }

    #[cfg(feature = "cloud")]
    pub fn set_cloud(&mut self, cloud: Option<Cloud>) {
        self.cloud = cloud.map(CloudLink::new);
        if self.cloud.is_some() {
            self.requests.hold_reads();
        } else {
            self.requests.release_reads();
        }
        self.follow_provider();
    }

    #[cfg(feature = "cloud")]
    pub fn conflicts(&self) -> &[Conflict] {
        self.cloud.as_ref().map_or(&[], CloudLink::conflicts)
    }

    #[cfg(feature = "cloud")]
    pub fn cloud_state(&self) -> CloudState {
        let cloud = self.cloud.as_ref().filter(|_| self.options.is_enabled());
        cloud.map_or(CloudState::Off, CloudLink::state)
    }

    #[cfg(feature = "cloud")]
    pub fn sync_now(&mut self) {
        if let Some(cloud) = &mut self.cloud {
            cloud.hurry();
        }
    }

    fn is_cloud_down(&self) -> bool {
        #[cfg(feature = "cloud")]
        if self.cloud_state() == CloudState::Offline {
            return true;
        }
        false
    }

    #[cfg_attr(not(feature = "cloud"), allow(unused_variables))]
    fn is_yielding_to_cloud(&self, playthrough: Playthrough) -> bool {
        #[cfg(feature = "cloud")]
        if let Some(cloud) = &self.cloud {
            return cloud.is_yielding(playthrough);
        }
        false
    }

    fn begin_waiting_for_cloud(&mut self) -> bool {
        #[cfg(feature = "cloud")]
        if let Some(cloud) = &mut self.cloud {
            return cloud.begin_read_wait();
        }
        false
    }

    #[cfg(feature = "cloud")]
    fn follow_provider(&mut self) {
        let Some(cloud) = &mut self.cloud else { return };
        if cloud.follow_provider() {
            let account = cloud.account().map(str::to_owned);
            self.player.inherits = true;
            self.set_account(account.as_deref());
        }
    }

    #[cfg(feature = "cloud")]
    fn open_sync(&mut self) {
        let Some(cloud) = &mut self.cloud else { return };
        let worker = &self.requests.worker;
        let queue = worker.queue();
        cloud.follow_player(queue.turn(), queue.opened(), &*worker.runtime);
    }

    fn change_player(&mut self) {
        // A choice made before the game has seen or asked for anything is no change to it.
        if self.requests.has_any() || self.is_ready() {
            self.generation += 1;
            self.requests.worker.queue().report(Report::ProfileChanged(self.generation));
        }
        // Not `leave_game`: whatever the last player's run still needs must not reach the next's saves.
        self.play = Play::default();
        self.outcomes.begin_after(self.requests.last_id());
        self.listing = Listing::default();
        self.call_off_load(profile_changed());
        self.requests.fail_held_reads(&profile_changed());
        self.link.restart();
        #[cfg(feature = "cloud")]
        if let Some(cloud) = &mut self.cloud {
            cloud.change_player();
            self.requests.hold_reads();
        }
        self.player.slots = self.player.slots.with_new_session();
        let player = self.player.clone();
        self.requests.worker.tell(|queue| {
            queue.fail(&profile_changed(), |_| true);
            queue.set_player(player);
        });
    }
}

impl<L: Load> Drop for Service<L> {
    fn drop(&mut self) {
        // A game that crashes in the frame of a resume keeps its run.
        if !std::thread::panicking() {
            self.tend_run();
        }
        self.call_off_load(Refusal::Superseded.into());
        self.requests.release_reads();
        let worker = &self.requests.worker;
        worker.tell(Queue::close);
        worker.settle(self.options.remote.start_timeout);
        let mut queue = worker.queue();
        if CAN_WAIT {
            queue.fail(&unavailable(), |_| true);
        }
        if let Some(error) = queue.take_unheard() {
            log::error!("a save was lost on closing: {error}");
        }
        #[cfg(feature = "cloud")]
        drop(queue);

        // A browser cannot wait for the network.
        #[cfg(feature = "cloud")]
        if CAN_WAIT && self.options.is_enabled() && self.ownership == Ownership::Held {
            self.open_sync();
            if let Some(cloud) = &mut self.cloud {
                cloud.finish(&*self.requests.worker.runtime);
            }
        }
    }
}

impl<L: Load> fmt::Debug for Service<L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Service").field("options", &self.options).finish_non_exhaustive()
    }
}
