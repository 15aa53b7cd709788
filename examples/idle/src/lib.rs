//! A small idle game. This crate is the same on every platform; `bin/` has its two fronts.
#![forbid(unsafe_code)]

mod mine;
mod theme;

use std::time::Duration;

use hecs::World;
use save_hecs::prelude::*;
use save_hecs::service::{Attempt, Message, Outcome, Request, Unsaved};
use save_hecs::{Error, Result};

use mine::Haul;
use theme::Theme;

/// A shorter time away is no news after a load.
const AWAY_AFTER_LOAD: Duration = Duration::from_secs(5);
/// Nor between two frames, since a hidden tab may get only one a minute.
const AWAY_BETWEEN_FRAMES: Duration = Duration::from_secs(120);

pub struct Game {
    world: World,
    saves: Saves,
    theme: Theme,
    /// The time of the last frame, since 1970.
    now: Option<Duration>,
    /// The game that Undo returns to, as a save file.
    previous: Option<Vec<u8>>,
    finding_previous: Option<Request<Option<Vec<u8>>>>,
    status: &'static str,
    news: String,
    problem: Option<Message>,
}

/// The frame.
impl Game {
    pub fn new(slots: Slots) -> Self {
        let mut saves = Saves::new(slots);
        saves.options_mut().autosave.timer = Some(Duration::from_secs(10));
        saves.options_mut().autosave.min_interval = Duration::ZERO;
        let mut theme = Theme::default();
        theme.open(&mut saves);
        saves.load_newest();
        Self {
            world: mine::new_world(),
            saves,
            theme,
            now: None,
            previous: None,
            finding_previous: None,
            status: "",
            news: String::new(),
            problem: None,
        }
    }

    /// `now` is the time since 1970, which goes on while the game is closed.
    pub fn frame(&mut self, now: Duration) {
        let dt = now.saturating_sub(self.now.replace(now).unwrap_or(now));
        if self.can_play()
            && let Some(pay) = self.pay_miners(AWAY_BETWEEN_FRAMES)
        {
            self.news = pay;
        }
        for event in self.saves.update(dt, &mut self.world) {
            self.handle(event);
        }
        if let Err(error) = self.theme.frame() {
            self.report(Attempt::Settings, &error);
        }
        let found = self.finding_previous.as_ref().and_then(Request::take);
        if let Some(Outcome::Success(Some(file))) = found {
            self.previous = Some(file);
        }
    }

    fn handle(&mut self, event: SaveEvent) {
        // While nothing is saved, the warning says why, and it ends when saving works again.
        if let Some(message) = event.message()
            && self.saves.unsaved().is_none()
        {
            self.problem = Some(message);
        }
        match event {
            // After any other answer there may be a save, so no new game is begun in its place.
            SaveEvent::NotFound { action: Action::LoadNewest, .. } => {
                self.saves.new_game();
                self.set_previous(None);
                self.status = "New game";
            }
            SaveEvent::Loaded { .. } => {
                self.status = "Loaded";
                if self.previous.is_some() {
                    self.arrive("Your last save is back. Undo returns to the game that you left.");
                } else {
                    self.arrive("");
                    self.find_previous();
                }
            }
            // The save of a game that was just left says nothing of this one.
            SaveEvent::Saved { info, .. }
                if info.lineage().map(|it| it.playthrough) == self.saves.playthrough() =>
            {
                self.status = "Saved";
            }
            SaveEvent::TakenOver => self.set_previous(None),
            SaveEvent::Hydrated { late: true } => {
                self.theme.open(&mut self.saves);
                // A game that the player has begun or imported meanwhile goes on.
                if self.saves.is_playing() { self.find_previous() } else { self.resume() }
            }
            _ => {}
        }
    }

    /// Returns the news of it, if the miners had at least `worth_telling` to catch up on.
    fn pay_miners(&mut self, worth_telling: Duration) -> Option<String> {
        let Haul { time, gold } = mine::work(&mut self.world, self.now?);
        (time >= worth_telling).then(|| {
            format!("You were away for {}, and your miners dug {gold} gold.", in_words(time))
        })
    }

    /// Pays for the time since the save that is now in the world, and tells of that after `news`.
    fn arrive(&mut self, news: &str) {
        let pay = self.pay_miners(AWAY_AFTER_LOAD).unwrap_or_default();
        self.news = format!("{news} {pay}").trim().into();
    }

    fn set_previous(&mut self, file: Option<Vec<u8>>) {
        self.previous = file;
        self.finding_previous = None;
    }

    /// Lets Undo outlast a reload: each game keeps its own saves, so the one before is still there.
    fn find_previous(&mut self) {
        let running = self.saves.playthrough();
        self.finding_previous = Some(self.saves.with_slots(move |slots| async move {
            for info in slots.list().await? {
                let is_other = info.lineage().is_some_and(|it| Some(it.playthrough) != running);
                if is_other && info.problem.is_none() {
                    return Ok(Some(slots.export(&info.slot).await?.into()));
                }
            }
            Ok(None)
        }));
    }

    fn report(&mut self, attempt: Attempt, error: &Error) {
        self.problem = Some(Message::new(attempt, error));
    }
}

/// What the player does.
impl Game {
    pub fn dig(&mut self) {
        if self.can_play() {
            mine::dig(&mut self.world);
        }
    }

    pub fn hire(&mut self) {
        if self.can_play() && mine::hire(&mut self.world) {
            self.saves.autosave(Trigger::new());
        }
    }

    pub fn toggle_dark(&mut self) {
        self.theme.toggle();
    }

    /// For when there may be no further frame.
    pub fn save_now(&mut self) {
        if self.saves.is_playing() && self.can_play() {
            self.saves.autosave_now(&mut self.world);
        }
    }

    /// Goes on from the newest save. Another tab that has the game saves and stops first.
    pub fn resume(&mut self) {
        if self.is_taken_over() {
            self.saves.take_back();
        } else {
            let has_played = self.gold() > 0 || self.miners() > 0;
            let left = if has_played { self.export() } else { None };
            self.set_previous(left);
            self.saves.load_newest();
        }
    }

    /// The game as a save file. It needs no storage, so it works where saving does not.
    pub fn export(&mut self) -> Option<Vec<u8>> {
        file_of(&self.world).inspect_err(|error| self.report(Attempt::Export, error)).ok()
    }

    /// Goes on from a save file or its text. This needs no storage either.
    pub fn import(&mut self, file: Result<Vec<u8>>) {
        self.replace_game(file, "The save was imported.");
    }

    pub fn start_over(&mut self) {
        // After `Saves::new_game`, a reload before the first click would bring the old game back.
        self.replace_game(file_of(&mine::new_world()), "A new game has begun.");
    }

    /// Swaps this game and the one before, so that Undo can be undone too.
    pub fn undo(&mut self) {
        if let Some(file) = self.previous.clone() {
            self.replace_game(Ok(file), "You are back in the previous game.");
        }
    }

    fn replace_game(&mut self, file: Result<Vec<u8>>, news: &str) {
        let Some(left) = self.export() else { return };
        self.save_now();
        if let Err(error) = file.and_then(|file| self.saves.load_file(file, &mut self.world)) {
            return self.report(Attempt::Import, &error);
        }
        self.set_previous(Some(left));
        self.status = "Saving...";
        self.problem = None;
        self.arrive(news);
    }

    pub fn dismiss_news(&mut self) {
        self.news.clear();
    }

    pub fn dismiss_problem(&mut self) {
        self.problem = None;
    }
}

/// What the fronts show.
impl Game {
    pub fn gold(&self) -> u64 {
        mine::gold(&self.world)
    }

    pub fn miners(&self) -> u64 {
        mine::miners(&self.world)
    }

    pub fn wage(&self) -> u64 {
        mine::wage(&self.world)
    }

    pub fn is_dark(&self) -> bool {
        self.theme.is_dark()
    }

    /// How the saves stand, in a word or two.
    pub fn status(&self) -> &'static str {
        match self.saves.unsaved() {
            _ if self.saves.is_loading() => "Loading...",
            Some(Unsaved::TakenOver) => "Stopped",
            Some(_) => "Not saved",
            None => self.status,
        }
    }

    /// The last good news, such as the pay for the time away.
    pub fn news(&self) -> &str {
        &self.news
    }

    /// The last thing that went wrong. It stays until the player has dismissed it.
    pub fn problem(&self) -> Option<Message> {
        self.problem
    }

    /// Why progress is not safe, for as long as that holds.
    pub fn warning(&self) -> Option<Message> {
        self.saves.warning()
    }

    /// Not while a load is about to replace what is played, or another tab has the game.
    pub fn can_play(&self) -> bool {
        !self.saves.is_loading() && !self.is_taken_over()
    }

    pub fn can_undo(&self) -> bool {
        self.previous.is_some() && self.can_play()
    }

    /// Whether [`Self::resume`] may end the warning.
    pub fn can_resume(&self) -> bool {
        use Unsaved::{Conflict, LoadFailed, TakenOver};
        !self.saves.is_loading()
            && matches!(self.saves.unsaved(), Some(TakenOver | Conflict(_) | LoadFailed(_)))
    }

    pub fn is_taken_over(&self) -> bool {
        matches!(self.saves.unsaved(), Some(Unsaved::TakenOver))
    }
}

fn file_of(world: &World) -> Result<Vec<u8>> {
    world.snapshot()?.to_bytes()
}

fn in_words(time: Duration) -> String {
    match time.as_secs() {
        seconds @ ..120 => format!("{seconds} seconds"),
        seconds @ ..7_200 => format!("{} minutes", seconds / 60),
        seconds @ ..172_800 => format!("{} hours", seconds / 3_600),
        seconds => format!("{} days", seconds / 86_400),
    }
}
