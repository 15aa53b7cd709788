//! The walk in a loop of 60 frames a second, through `Saves` and with chunks asked for ahead.
//!
//! The player takes a step every 20 frames, and the game saves once a second. A step first asks for
//! the nine chunks of the next, and then leaves one chunk and enters one in each of nine frames.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use save_hecs::prelude::*;
use save_hecs::service::Event;

use super::Workload;
use super::ours::{Ours, name_of};
use super::play::{Game, Player, discover_all};
use crate::timing::{head, row, show};

const FRAME: Duration = Duration::from_micros(16_667);
const FRAMES_BETWEEN_STEPS: usize = 20;
const FRAMES_BETWEEN_SAVES: usize = 60;
const KINDS: [&str; 4] = ["does nothing", "asks for nine", "leaves one and enters one", "saves"];

pub fn run(workload: Workload) {
    let folder = tempfile::tempdir().unwrap();
    let mut game = Ours::open(folder.path(), workload);
    discover_all(&mut game, workload.chunks);
    let mut player = Player::new(workload.chunks);
    let mut window = player.window();
    window.iter().for_each(|chunk| game.enter(*chunk));
    game.save();

    let mut saves = Saves::new(Slots::in_dir(&folder).unwrap());
    let load = saves.load_newest();
    while !load.is_done() {
        saves.update(Duration::ZERO, &mut game);
    }
    load.take().unwrap().into_result().unwrap();

    let mut times = KINDS.map(|_| Vec::new());
    let (mut asked, mut changes, mut late) = (Vec::new(), VecDeque::new(), 0);
    for frame in 0..workload.saves * FRAMES_BETWEEN_SAVES {
        let began = Instant::now();
        let mut kind = 0;
        if frame % FRAMES_BETWEEN_STEPS == 0 {
            changes.extend(asked.drain(..));
            if frame % FRAMES_BETWEEN_SAVES == 0 {
                player.may_turn();
            }
            player.step();
            let next = player.window();
            let (going, coming) = (window.difference(&next), next.difference(&window));
            asked.extend(going.copied().zip(coming.copied()));
            asked
                .iter()
                .for_each(|(_, chunk)| Game::world(&mut game).prepare_scene(&name_of(*chunk)));
            window = next;
            kind = 1;
        } else if let Some((going, coming)) = changes.pop_front() {
            late += usize::from(!Game::world(&mut game).is_scene_ready(&name_of(coming)));
            game.leave(going);
            game.enter(coming);
            kind = 2;
        } else if frame % FRAMES_BETWEEN_SAVES == FRAMES_BETWEEN_SAVES - 5 {
            saves.save("world", &mut game);
            kind = 3;
        }
        for event in saves.update(FRAME, &mut game) {
            assert!(!matches!(event, Event::Failed { .. }), "{event:?}");
        }
        times[kind].push(began.elapsed().as_secs_f64());
        std::thread::sleep(FRAME.saturating_sub(began.elapsed()));
    }
    saves.flush().unwrap();

    head(&[&format!("{} chunks, a frame that", workload.chunks), "median", "99%", "slowest"]);
    for (kind, mut times) in KINDS.into_iter().zip(times) {
        times.sort_by(f64::total_cmp);
        let at = |percent: usize| show(times[(times.len() - 1) * percent / 100]);
        row(&[&kind, &at(50), &at(99), &at(100)]);
    }
    println!("\n{late} chunks were not ready when they were entered.");
}
