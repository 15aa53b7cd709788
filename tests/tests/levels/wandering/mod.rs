//! Random play in a streamed world, against a model that never unloads anything.
//!
//! `HISTORIES=50000` sets how many are run, and `SEED=17` the first.
//!
//! | to add | change |
//! |---|---|
//! | a type, a prefab or a scene | `content`, and what the `model` knows of it |
//! | something that the player does | `actions`, and its table |
//! | a patch, a mod or a step | an action that replaces `Play::game` before a load |
//! | something that must always hold | `checks` |

mod actions;
mod checks;
mod content;
mod model;

use std::panic::catch_unwind;
use std::sync::Mutex;
use std::thread;

use super::*;
use content::Physics;
use model::{Id, Model};

const TURNS: u32 = 80;

/// One history: a game, and what it should be like.
struct Play {
    game: Game,
    world: World,
    /// A resource with a reference.
    quest: Follows,
    model: Model,
    /// Set in the histories that go past the bound on parked handles.
    most_parked: Option<usize>,
    quicksave: Option<(Snapshot, Model)>,
    checkpoints: Checkpoints,
    /// For each checkpoint its tick, the model and the state hash.
    past: Vec<(u64, Model, u64)>,
    turn: u32,
    rng: fastrand::Rng,
}

impl Play {
    fn new(seed: u64) -> Self {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut world = World::new();
        let hero = content::spawn_hero(&mut world);
        Self {
            game: content::game(),
            world,
            quest: Follows(hero),
            model: content::model(),
            most_parked: (rng.u8(..3) == 0).then(|| rng.usize(..6)),
            quicksave: None,
            checkpoints: Checkpoints::new(TURNS as usize),
            past: Vec::new(),
            turn: 0,
            rng,
        }
    }

    /// Any entity that is in the world.
    fn pick(&mut self) -> (Id, Entity) {
        let present = Vec::from_iter(self.model.present().map(|(id, _)| id));
        let id = self.rng.choice(present).expect("the leader is always there");
        (id.clone(), called(&self.world, id))
    }

    fn snapshot_options(&self) -> SnapshotOptions<'_> {
        SnapshotOptions::new().registry(&self.game.0).context(&Physics).resource(&self.quest)
    }

    fn hash(&self) -> u64 {
        self.world.state_hash_with(self.snapshot_options()).unwrap()
    }
}

fn play(seed: u64, is_alone: bool) {
    let mut play = Play::new(seed);
    for turn in 1..=TURNS {
        play.turn = turn;
        let (what, action) = actions::choose(&mut play.rng);
        if is_alone {
            println!("{turn}: {what}");
        }
        action(&mut play);
        checks::all(&play);
    }
}

#[test]
fn every_entity_exists_once_and_every_reference_holds_in_any_history() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let (first, count) = (number("SEED").unwrap_or(0), number("HISTORIES").unwrap_or(40));
    let seeds = Mutex::new(first..first + count);
    let next = || seeds.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    if catch_unwind(|| play(seed, count == 1)).is_err() {
                        *seeds.lock().unwrap() = 0..0;
                        panic!("with SEED={seed} HISTORIES=1");
                    }
                }
            });
        }
    });
}
