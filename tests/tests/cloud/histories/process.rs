//! One copy of the game, which checks what its service tells it.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use hecs::World;
use save_hecs::cloud::{Cloud, CloudEvent, CloudState, Keep};
use save_hecs::file::{Meta, Playthrough};
use save_hecs::prelude::*;
use save_hecs::service::{Refusal, RequestId, ServiceOptions};
use save_hecs::store::SlotOptions;
use save_hecs::{ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::machine::{Disk, Threads};
use super::model::{Model, Moment, moment_of, tell};
use crate::scenes;
use crate::simulation::faults::Network;

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("moment")]
struct Now(Moment);

#[derive(Default)]
pub struct Game {
    world: World,
    /// Bytes that make the next saves large.
    pub ballast: usize,
}

impl Game {
    pub fn at(moment: Moment) -> Self {
        Self { world: World::from_iter([(Now(moment),)]), ballast: 0 }
    }

    pub fn moment(&self) -> Option<Moment> {
        self.world.query::<&Now>().iter().next().map(|now| now.0)
    }

    pub fn to_snapshot(&self) -> Snapshot {
        let mut snapshot = self.world.snapshot().unwrap();
        snapshot.meta_mut().name = self.moment().unwrap().to_string();
        snapshot
    }
}

impl SaveGame for Game {
    fn world(&mut self) -> &mut World {
        &mut self.world
    }

    fn describe(&mut self, meta: &mut Meta) -> Result<()> {
        meta.name = self.moment().expect("only a game is saved").to_string();
        meta.thumbnail = (self.ballast > 0).then(|| vec![0; self.ballast].into());
        Ok(())
    }
}

/// The cloud's save that the player has chosen over the playthrough that was on this device.
#[derive(Clone, Copy)]
struct Choice {
    winner: Moment,
    loser: (Playthrough, Moment),
    is_carried_out: bool,
}

pub struct Process {
    pub id: usize,
    pub saves: Saves,
    pub game: Game,
    pub disk: Disk,
    pub threads: Arc<Threads>,
    /// Whether the next new game is a permadeath run, and the running one is.
    wants_permadeath: bool,
    pub is_permadeath: bool,
    /// The moment that was last loaded, if that was after the last answer.
    loaded_since_answer: Option<Moment>,
    /// The request that began the running game.
    began_with: Option<RequestId>,
    /// The player can see the saves: from asking for a game until it has begun.
    is_looking: bool,
    choice: Option<Choice>,
    has_answered: bool,
    /// An answer may still be on its way through sync.
    awaits_answer: bool,
    /// The runs whose save has reached this device's disk through this process.
    pub runs_on_disk: BTreeSet<Playthrough>,
    /// How many answers have been carried out.
    pub resolved: usize,
    rng: Rng,
}

impl Process {
    /// Starts the game, which presses Continue.
    pub fn launch(
        disk: &Disk,
        network: &Network,
        options: &ServiceOptions,
        model: &mut Model,
        rng: &mut Rng,
    ) -> Self {
        let threads = Threads::new(rng);
        let slots = Slots::new(disk.clone()).with_options(scenes::in_packs(SlotOptions {
            generations: 1,
            ..SlotOptions::default()
        }));
        let mut saves = Saves::with_runtime(slots, options.clone(), threads.clone());
        saves.set_cloud(Cloud::new(network.clone()));
        saves.load_newest();
        Self {
            id: model.next_process(),
            saves,
            game: Game::default(),
            disk: disk.clone(),
            threads,
            wants_permadeath: options.permadeath,
            is_permadeath: false,
            loaded_since_answer: None,
            began_with: None,
            is_looking: true,
            choice: None,
            has_answered: false,
            awaits_answer: false,
            runs_on_disk: BTreeSet::new(),
            resolved: 0,
            rng: rng.fork(),
        }
    }

    /// Something happens in the game.
    pub fn play(&mut self, model: &mut Model) {
        let Some(now) = self.game.moment().filter(|_| self.saves.is_playing()) else { return };
        let next = model.next_moment(Some(now), self.id);
        for now in self.game.world.query_mut::<&mut Now>() {
            now.0 = next;
        }
        if model.has_scenes {
            let (chunk, seed) = (self.rng.u32(..3), self.rng.u64(..));
            let visited = scenes::visit(&mut self.game.world, chunk, Some(seed));
            self.check_visit(visited, model);
        }
    }

    /// A scene holds what it should, or fails because a pack was damaged.
    fn check_visit(&self, visited: Result<()>, model: &mut Model) {
        let Err(error) = visited else { return model.count("scenes checked") };
        let is_excused = self.saves.playthrough().is_none_or(|it| model.damaged.contains(&it));
        assert!(is_excused && error.kind() == ErrorKind::Corrupt, "{error:?}");
    }

    pub fn new_game(&mut self, model: &mut Model) {
        self.game = Game::at(model.next_moment(None, self.id));
        self.is_permadeath = self.wants_permadeath && self.rng.u8(..3) > 0;
        self.saves.options_mut().permadeath = self.is_permadeath;
        self.began_with = Some(self.saves.new_game().id());
        self.look(model);
    }

    /// The player asks for another game, which lifts the duty to play an earlier choice.
    pub fn look(&mut self, model: &mut Model) {
        self.is_looking = true;
        self.choice = None;
        model.forfeit_all_of(self.id);
        self.note_what_is_seen(model);
    }

    /// Answers the first conflict, and returns the moment that was picked, if it is a save.
    pub fn answer(&mut self, model: &mut Model) -> Option<Moment> {
        let conflict = self.saves.conflicts().first()?.clone();
        // A dialog is answered once in a frame.
        if std::mem::replace(&mut self.has_answered, true) {
            return None;
        }
        let choices = if conflict.can_keep_both() { 4 } else { 3 };
        let keep = [Keep::Cloud, Keep::Cloud, Keep::Local, Keep::Both][self.rng.usize(..choices)];
        conflict.resolve(keep).unwrap();
        let sides = [&conflict.local, &conflict.cloud].map(|side| side.as_ref().map(moment_of));
        tell!("{}: answers {keep:?} to {sides:?}", self.id);
        model.count("answers");
        // The game that wins may save over the other line, and a run's loser is never kept.
        for side in [&conflict.local, &conflict.cloud].into_iter().flatten() {
            let its_saves = model.saved.iter().filter(|(_, it)| *it == side.lineage.playthrough);
            if keep != Keep::Cloud || side.lineage.permadeath {
                model.forfeited.extend(its_saves.map(|(moment, _)| *moment));
                model.forfeited.insert(moment_of(side));
            }
            if side.lineage.permadeath && (conflict.local.is_none() || conflict.cloud.is_none()) {
                model.ended.insert(side.lineage.playthrough);
            }
        }
        // Otherwise the event that it was carried out may be another answer's.
        let is_only_answer = self.saves.conflicts().len() == 1 && !self.awaits_answer;
        self.awaits_answer = true;
        self.loaded_since_answer = None;
        self.choice = match (keep, &conflict.local, &conflict.cloud) {
            (Keep::Cloud, Some(local), Some(cloud)) if is_only_answer => {
                let loser = (local.lineage.playthrough, moment_of(local));
                Some(Choice { winner: moment_of(cloud), loser, is_carried_out: false })
            }
            _ => None,
        };
        let winner = if keep == Keep::Cloud { &conflict.cloud } else { &conflict.local };
        winner.as_ref().map(moment_of)
    }

    pub fn frame(&mut self, dt: Duration, model: &mut Model) {
        self.note_what_is_seen(model);
        self.has_answered = false;
        let mut has_failed = false;
        let events = self.saves.update(dt, &mut self.game);
        let is_uneventful = events.is_empty();
        for event in events {
            self.handle(event, &mut has_failed, model);
        }
        let is_silent = self.saves.unsaved().is_none();
        assert!(!(has_failed && is_silent), "a save has failed, and nothing says so");
        let has_game = self.saves.is_playing() || self.saves.is_loading();
        assert!(has_game || !is_silent, "no game is being saved, and nothing says so");
        if is_uneventful && self.is_idle() {
            self.is_looking = false;
            self.awaits_answer &= !self.is_up_to_date();
            self.check_choice(model);
        }
    }

    /// Syncs, and runs frames and threads until there is nothing left to do for now.
    pub fn come_to_rest(&mut self, model: &mut Model) {
        self.saves.sync_now();
        let mut quiet_frames = 0;
        for _ in 0..5_000 {
            self.frame(Duration::ZERO, model);
            quiet_frames = if self.is_idle() { quiet_frames + 1 } else { 0 };
            if quiet_frames == 3 {
                return;
            }
            for _ in 0..self.rng.usize(1..60) {
                self.threads.step("");
            }
        }
        panic!("the service never comes to rest: {:?}", self.saves.cloud_state());
    }

    pub fn is_up_to_date(&self) -> bool {
        self.saves.cloud_state() == CloudState::UpToDate
    }

    fn is_idle(&self) -> bool {
        !self.saves.is_busy() && self.threads.are_asleep()
    }

    fn handle(&mut self, event: SaveEvent, has_failed: &mut bool, model: &mut Model) {
        match &event {
            SaveEvent::Saved { info, .. } => {
                tell!("{}: saved {} {:?}", self.id, info.slot, info.meta.as_ref().map(moment_of))
            }
            SaveEvent::Loaded { save, .. } => {
                tell!("{}: loaded {} {}", self.id, save.slot, save.meta.name)
            }
            SaveEvent::Progress { .. } => {}
            other => tell!("{}: {other:x?}", self.id),
        }
        match event {
            SaveEvent::NotFound { action: Action::LoadNewest, .. } => {
                self.new_game(model);
                *has_failed = false;
            }
            SaveEvent::Loaded { save, .. } => {
                assert_eq!(self.game.moment(), Some(moment_of(&save.meta)));
                model.count("loads");
                if model.has_scenes {
                    let visited = scenes::visit_all(&mut self.game.world).map(drop);
                    self.check_visit(visited, model);
                }
                self.is_permadeath = save.meta.lineage.permadeath;
                self.loaded_since_answer = self.game.moment();
                self.began_with = None;
                self.is_looking = true;
                model.forfeit_all_of(self.id);
                if self.is_permadeath {
                    self.runs_on_disk.insert(save.meta.lineage.playthrough);
                    model.count("resumes");
                }
                *has_failed = false;
            }
            SaveEvent::Saved { info, .. } => {
                let meta = info.meta.unwrap();
                model.saved.push((moment_of(&meta), meta.lineage.playthrough));
                model.count("saves");
                if meta.lineage.permadeath {
                    self.runs_on_disk.insert(meta.lineage.playthrough);
                }
                *has_failed = false;
            }
            SaveEvent::Failed {
                request,
                action: Action::Save | Action::Autosave | Action::Quicksave,
                error,
            } if Refusal::of(&error).is_none() => {
                use ErrorKind::{Conflict, Full, Refused};
                assert!(matches!(error.kind(), Conflict | Full | Refused), "{error:?}");
                model.count(if error.kind() == Conflict {
                    "conflicting saves"
                } else {
                    "failed saves"
                });
                *has_failed =
                    !self.is_looking && self.began_with.is_none_or(|began| request > began);
            }
            SaveEvent::Failed { error, .. } => {
                assert_ne!(error.kind(), ErrorKind::Panic, "{error}")
            }
            SaveEvent::Cloud(CloudEvent::Failed { error }) => {
                assert_ne!(error.kind(), ErrorKind::Panic, "{error}");
            }
            SaveEvent::Cloud(CloudEvent::Resolved { .. }) => {
                self.resolved += 1;
                if let Some(choice) = &mut self.choice {
                    choice.is_carried_out = true;
                }
            }
            // The question has changed, so the answer is void.
            SaveEvent::Cloud(CloudEvent::Conflict(_)) => {
                self.choice.take_if(|choice| !choice.is_carried_out);
            }
            SaveEvent::Cloud(CloudEvent::Overruled { slot }) => {
                model.count("overruled games");
                self.is_looking = true;
                if self.rng.bool() {
                    self.saves.load(&slot);
                }
            }
            _ => {}
        }
    }

    fn note_what_is_seen(&self, model: &mut Model) {
        if self.is_looking {
            model.forfeited.extend(self.disk.whole_saves_in("").iter().map(moment_of));
        }
    }

    /// What the player picked is what is played.
    fn check_choice(&mut self, model: &mut Model) {
        let Some(Choice { winner, loser, is_carried_out: true }) = self.choice else { return };
        let is_saved = self.saves.unsaved().is_none();
        if self.saves.playthrough() != Some(loser.0) || !is_saved {
            self.choice = None;
            return;
        }
        let now = self.game.moment().unwrap();
        // Another device may have saved the playthrough after the save that was shown, and gone
        // back to an earlier one for that.
        let is_later_arrival = self.loaded_since_answer.is_some_and(|at| at != loser.1);
        assert!(
            model.follows(now, winner) || is_later_arrival,
            "{winner} was picked, and {now} is played"
        );
        model.count("choices that were played");
        self.choice = None;
    }
}
