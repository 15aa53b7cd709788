//! The whole service, with its worker and sync, on three devices, over seeded histories.
//!
//! A seed chooses what the players do, what goes wrong, and the order of every step of every
//! thread. `HISTORIES=100000` sets how many are run, and `SEED=17` the first.

mod checks;
mod machine;
mod model;
mod process;
mod world;

use std::time::Duration;

use crate::simulation::run_histories;
use world::{DEVICES, World};

/// Anything, in any copy of the game, in the middle of anything else.
fn run_wild(world: &mut World) {
    // Devices that have played the same game make for conflicts.
    if world.rng.u8(..4) > 0 {
        take_turn(world, 0);
    }
    let mut seat = 0;
    for _ in 0..150 {
        if world.rng.u8(..6) == 0 {
            seat = world.any_seat();
        }
        world.launch(seat);
        match world.rng.u8(..100) {
            0..38 => world.step_threads(seat),
            38..58 => world.frame(seat),
            58..61 => world.rest(seat),
            61..86 => world.act(seat),
            86..89 => checks::a_save_does_all_or_nothing(world, seat),
            89..90 => checks::an_import_is_not_continued(world, seat),
            90..92 => checks::the_pick_is_continued(world, seat),
            92..94 => world.kill(seat),
            94..96 => world.quit(seat),
            _ => world.mishap(seat),
        }
        checks::runs_have_one_save(world);
    }
}

/// One player, who waits for the cloud before and after playing. Returns what was played last.
fn take_turn(world: &mut World, seat: usize) -> Option<usize> {
    let fault_rate = std::mem::take(&mut world.network.state().fault_rate);
    world.launch(seat);
    world.rest(seat);
    let mut played = None;
    for _ in 0..world.rng.usize(1..4) {
        let World { seats, model, rng, .. } = world;
        let process = seats[seat].as_mut().unwrap();
        process.frame(Duration::ZERO, model);
        process.play(model);
        process.frame(Duration::from_secs(3), model);
        match rng.u8(..3) {
            0 if !process.is_permadeath => process.saves.save("slot-1", &mut process.game),
            1 if !process.is_permadeath => process.saves.quicksave(&mut process.game),
            _ => process.saves.autosave_now(&mut process.game),
        };
        played = process.game.moment();
        for _ in 0..world.rng.usize(..4) {
            world.step_threads(seat);
        }
    }
    world.rest(seat);
    world.network.state().fault_rate = fault_rate;
    world.kill(seat);
    played
}

/// The player moves from device to device, with wrong clocks, and with imports and glances at a
/// new game in between.
fn take_turns(world: &mut World) {
    world.network.state().fault_rate = 0;
    let mut last_played = None;
    for _ in 0..5 {
        let seat = world.rng.usize(..DEVICES);
        world.set_clock(seat);
        world.launch(seat);
        world.rest(seat);
        let process = world.seats[seat].as_mut().unwrap();
        assert!(process.is_up_to_date(), "{:?}", process.saves.conflicts());
        assert!(
            last_played.is_none() || process.game.moment() == last_played,
            "Continue went wrong"
        );
        if world.rng.bool() {
            process.new_game(&mut world.model);
        }
        if world.rng.u8(..3) == 0 {
            process.frame(Duration::from_secs(1), &mut world.model);
            process.saves.autosave_now(&mut process.game);
            checks::an_import_is_not_continued(world, seat);
            world.rest(seat);
            world.kill(seat);
        } else {
            last_played = take_turn(world, seat);
        }
    }
}

#[test]
fn no_progress_is_lost_whatever_happens() {
    let sums = run_histories(300, 1, |seed| {
        let mut world = World::new(seed);
        run_wild(&mut world);
        checks::all_ends_well(&mut world);
        world.into_counts()
    });
    let seen_in_all = [
        "answers",
        "choices that were played",
        "conflicting saves",
        "failed saves",
        "flips",
        "kills",
        "overruled games",
        "picks that were continued",
        "resumes",
        "room made",
        "saves refused for room",
        "saves set aside",
        "scenes checked",
    ];
    for what in seen_in_all.into_iter().filter(|_| sums["histories"] >= 300) {
        assert!(sums.contains_key(what), "the histories had no {what}");
    }
}

#[test]
fn continue_loads_what_was_last_played_on_whichever_device() {
    run_histories(300, 4, |seed| {
        let mut world = World::new(seed);
        world.options.autosave.enabled = true;
        take_turns(&mut world);
        world.into_counts()
    });
}
