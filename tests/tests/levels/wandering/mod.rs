//! Random play through scenes, prefabs, patches, mods, steps, loads and rollbacks, against a model
//! that predicts every value and every reference.
//!
//! `HISTORIES=50000` sets how many are played, on all cores, `SEED=17` the first, and `TURNS=80`
//! their length. One that fails is cut down to the turns that it needs, and printed.
//!
//! | file | has |
//! |---|---|
//! | `version` | what one version of the game builds, and the patches that make the next |
//! | `model` | what the game should be like; it uses nothing of the library |
//! | `types`, `steps`, `game` | a version as the library sees it: components, migrations and builders |
//! | `play` | one history: a world beside its model |
//! | `actions`, `saving` | what happens in a turn, to both alike |
//! | `checks` | what must hold after every turn |

mod actions;
mod checks;
mod game;
mod model;
mod play;
mod saving;
mod steps;
mod types;
mod version;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::thread;

use play::Play;

const TURNS: u64 = 40;
const HISTORIES_IN_CI: u64 = 36;
/// A run stops when it has found this many.
const MOST_FAILURES: usize = 6;

/// Plays these `turns` of a history. Returns the kinds of event in it, or its log and what failed.
fn run(seed: u64, turns: &[u32]) -> Result<BTreeSet<&'static str>, String> {
    let mut play = Play::new(seed, turns.len());
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        for &turn in turns {
            play.begin_turn(turn);
            actions::take_one(&mut play);
        }
    }));
    let Err(panic) = outcome else { return Ok(play.events) };
    let message = panic.downcast_ref::<String>().map(String::as_str);
    let message = message.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
    Err(format!("SEED={seed} HISTORIES=1\n{}\n{message}", play.log.join("\n")))
}

/// Leaves out each turn without which the history still fails, and returns the `failure` of the rest.
fn shorten(seed: u64, mut turns: Vec<u32>, mut failure: String) -> String {
    loop {
        let count = turns.len();
        for position in (0..count).rev() {
            let mut fewer = turns.clone();
            fewer.remove(position);
            if let Err(shorter) = run(seed, &fewer) {
                (turns, failure) = (fewer, shorter);
            }
        }
        if turns.len() == count {
            return failure;
        }
    }
}

fn number_from_env(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap())
}

#[test]
fn every_value_and_reference_is_as_the_model_says_in_any_history() {
    let first = number_from_env("SEED").unwrap_or(0);
    let count = number_from_env("HISTORIES").unwrap_or(HISTORIES_IN_CI);
    let turns = Vec::from_iter(1..=number_from_env("TURNS").unwrap_or(TURNS) as u32);
    let seeds = Mutex::new(first..first + count);
    let (events, failures) = (Mutex::new(BTreeSet::new()), Mutex::new(Vec::new()));
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while failures.lock().unwrap().len() < MOST_FAILURES {
                    let Some(seed) = seeds.lock().unwrap().next() else { break };
                    match run(seed, &turns) {
                        Ok(seen) => events.lock().unwrap().extend(seen),
                        Err(failure) => {
                            let failure = shorten(seed, turns.clone(), failure);
                            failures.lock().unwrap().push(failure);
                        }
                    }
                }
            });
        }
    });
    let failures = failures.into_inner().unwrap();
    assert!(failures.is_empty(), "these histories fail:\n\n{}", failures.join("\n\n"));

    if count >= HISTORIES_IN_CI {
        let events = events.into_inner().unwrap();
        let missing = Vec::from_iter(play::EVENTS.iter().filter(|it| !events.contains(*it)));
        assert!(missing.is_empty(), "no history has any of {missing:?}");
    }
}
