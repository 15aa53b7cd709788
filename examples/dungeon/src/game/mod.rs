//! The game without its pictures. All of its state is in the world and in `Progress`,
//! so saves and checkpoints have all of it.

mod components;
mod rooms;
mod turn;

use std::fmt;

use hecs::{Component, Entity, World};
use save_hecs::Result;
use save_hecs::prelude::*;

pub use components::*;
pub use rooms::{COLUMNS, ROOMS, ROWS, Room};
pub use turn::{Deed, PACK_SIZE};

const TURNS_REMEMBERED: usize = 500;

pub struct Game {
    pub world: World,
    pub progress: Progress,
    checkpoints: Checkpoints,
}

impl Game {
    /// An empty game, until one is begun or loaded.
    pub fn new() -> Self {
        let checkpoints = Checkpoints::new(TURNS_REMEMBERED).cloning::<Kind>();
        Self { world: World::new(), progress: Progress::default(), checkpoints }
    }

    pub fn begin(&mut self) -> Result<()> {
        *self = Self::new();
        self.world.spawn_prefab("knight", (StableId::new("hero"), At(2, 4)))?;
        self.world.change_scene(ROOMS[0].scene).map(drop)
    }

    /// Plays a turn, unless the deed is impossible. Returns what the player should be told.
    pub fn play(&mut self, deed: Deed) -> Result<Option<String>> {
        let Some(hero) = self.hero().filter(|_| !self.is_lost()) else { return Ok(None) };
        let options = SnapshotOptions::new().state(&self.progress);
        self.checkpoints.save_with(self.turns(), &mut self.world, options)?;
        self.take_turn(hero, deed)
    }

    /// Takes a turn back, if there is one.
    pub fn rewind(&mut self) -> Result<bool> {
        let earlier = self.checkpoints.ticks().rfind(|tick| *tick < self.turns());
        let Some(tick) = earlier else { return Ok(false) };
        let options = RestoreOptions::new().state(&mut self.progress);
        self.checkpoints.rollback_with(tick, &mut self.world, options).map(|_| true)
    }

    /// After a load, the turns before it are another game's.
    pub fn forget_turns(&mut self) {
        self.checkpoints.clear();
    }

    pub fn get<T: Component + Copy>(&self, entity: Entity) -> Option<T> {
        self.world.get::<&T>(entity).ok().map(|component| *component)
    }

    pub fn hero(&self) -> Option<Entity> {
        self.world.find_stable("hero")
    }

    pub fn of_hero<T: Component + Copy>(&self) -> Option<T> {
        self.get(self.hero()?)
    }

    pub fn turns(&self) -> u64 {
        self.progress.turns
    }

    pub fn gold(&self) -> u32 {
        self.of_hero::<Purse>().map_or(0, |purse| purse.gold)
    }

    pub fn pack(&self) -> Vec<(Entity, Kind)> {
        let pack = self.hero().and_then(|hero| self.world.get::<&Pack>(hero).ok());
        let items = pack.iter().flat_map(|pack| &pack.0);
        items.filter_map(|&item| Some((item, self.get(item)?))).collect()
    }

    pub fn carried(&self, kind: Kind) -> Option<Entity> {
        self.pack().into_iter().find(|(_, other)| *other == kind).map(|(item, _)| item)
    }

    /// All that is in the room, from back to front. A load may change the order of a query,
    /// so the rules and the pictures go by this one.
    pub fn things(&self) -> Vec<(Entity, At, Kind)> {
        let mut query = self.world.query::<(Entity, &At, &Kind)>();
        let mut things: Vec<_> = query.iter().map(|(it, at, kind)| (it, *at, *kind)).collect();
        things.sort_by_key(|&(_, at, kind)| (at.1, at.0, std::cmp::Reverse(kind as u8)));
        things
    }

    pub fn room(&self) -> &'static Room {
        &ROOMS[self.room_number()]
    }

    fn room_number(&self) -> usize {
        ROOMS.iter().position(|room| self.world.scene(room.scene).is_live()).unwrap_or(0)
    }

    pub fn is_fighting(&self) -> bool {
        self.world.query::<&Chase>().iter().any(|chase| chase.is_awake)
    }

    pub fn is_lost(&self) -> bool {
        self.of_hero::<Health>().is_some_and(|health| health.points == 0)
    }
}

/// All that the player could see, on one line.
impl fmt::Display for Game {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pack: Vec<Kind> = self.pack().into_iter().map(|(_, kind)| kind).collect();
        write!(f, "{}, turn {}, pack {pack:?};", self.room().scene, self.turns())?;
        for (thing, At(x, y), kind) in self.things() {
            write!(f, " {kind:?} {x},{y}")?;
            if let Some(Health { points, max }) = self.get(thing) {
                write!(f, " health {points}/{max}")?;
            }
            if let Some(Purse { gold }) = self.get(thing) {
                write!(f, " gold {gold}")?;
            }
            if let Some(Chase { target, is_awake: true }) = self.get(thing) {
                write!(f, " chasing {:?}", self.get::<Kind>(target))?;
            }
            write!(f, ";")?;
        }
        Ok(())
    }
}
