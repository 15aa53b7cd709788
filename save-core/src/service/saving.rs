//! Turns the world into a job for the worker, within the frame that asked for the save.

use super::play::Play;
use super::player_saves::PlayerSaves;
use super::worker::{Note, Save};
use super::{Host, Load, SaveAs};
use crate::slots::{Game, Replace, Target};
use crate::{Error, Result, Snapshot};

/// The world, with what a save menu shows of it. A panic in the game's code is an error.
pub(super) fn capture_world<L: Load>(play: &Play, host: &mut dyn Host<L>) -> Result<Snapshot> {
    Error::catch_panic(|| {
        let mut world = host.capture()?;
        host.describe(world.meta_mut())?;
        world.meta_mut().play_time = play.time();
        Ok(world)
    })
}

pub(super) fn capture_save<L: Load>(
    game: Game,
    target: Target,
    how: SaveAs,
    play: &Play,
    saves: &PlayerSaves<L>,
    host: &mut dyn Host<L>,
) -> Result<Save> {
    let is_yielding = saves.is_yielding_to_cloud(game.playthrough());
    let mut save = Save::new(game, target, capture_world(play, host)?);
    #[cfg(feature = "thumbnails")]
    {
        save.frame = Error::catch_panic(|| Ok(host.screenshot()))?;
    }
    save.has_lost = is_yielding && how.replace != Replace::Anything;
    save.replace = how.replace;
    if let Some(name) = how.name {
        save.snapshot.meta_mut().name = name;
    }
    if let Some(playing) = play.playing() {
        playing.last_state.save_without_frame(&save.snapshot);
        save.last_state = Some(playing.last_state.clone());
        save.resumed_from = playing.resumed_from.clone();
    }
    Ok(save)
}

/// A page that is being closed may not live to finish `save`, so it leaves it for the next.
pub(super) fn leave_note<L: Load>(save: &Save, saves: &PlayerSaves<L>) -> Option<Note> {
    let worker = &saves.requests.worker;
    let opened = worker.queue().opened().cloned()?;
    Note::leave(&opened.slots, save, &worker.runtime)
}
