//! The rules: the hero acts, and then each monster.

use hecs::{Component, Entity};
use save_hecs::Result;
use save_hecs::prelude::*;

use super::{At, COLUMNS, Chase, Game, Health, Kind, Pack, Purse, ROOMS};

pub const PACK_SIZE: usize = 5;
const SIGHT: i32 = 3;
const POTION_HEALS: u32 = 6;

#[derive(Clone, Copy)]
pub enum Deed {
    /// Also attacks, opens and picks up.
    Step((i32, i32)),
    Wait,
    Drink,
    Drop,
}

impl Game {
    pub(super) fn take_turn(&mut self, hero: Entity, deed: Deed) -> Result<Option<String>> {
        let Some(here) = self.get::<At>(hero) else { return Ok(None) };
        let news = match deed {
            Deed::Step(way) if !self.is_floor(here.plus(way)) => return Ok(None),
            Deed::Step(way) => self.step(hero, here.plus(way))?,
            Deed::Wait => None,
            Deed::Drink => {
                if !self.use_up(hero, Kind::Potion) {
                    return Ok(Some("You have no potion".into()));
                }
                self.edit(hero, |it: &mut Health| it.points = it.max.min(it.points + POTION_HEALS));
                None
            }
            Deed::Drop => {
                let Some((item, _)) = self.pack().pop() else { return Ok(None) };
                self.edit(hero, |pack: &mut Pack| pack.0.retain(|other| *other != item));
                self.world.move_to_scene(item, Some(self.room().scene));
                _ = self.world.insert_one(item, here);
                None
            }
        };
        self.progress.turns += 1;
        self.things().into_iter().for_each(|(thing, at, _)| self.chase(thing, at));
        Ok(news)
    }

    fn step(&mut self, hero: Entity, to: At) -> Result<Option<String>> {
        match self.obstacle(to) {
            Some((chest, Kind::Chest)) => return Ok(self.loot(hero, chest)),
            Some((gate, Kind::Gate)) if self.use_up(hero, Kind::Key) => {
                _ = self.world.despawn(gate);
            }
            Some((_, Kind::Gate)) => return Ok(Some("The gate needs a key".into())),
            Some((monster, _)) => self.attack(monster, to)?,
            None if self.room().tile(to) == b'<' => self.go(hero, -1, At(COLUMNS - 2, to.1))?,
            None if self.room().tile(to) == b'>' => self.go(hero, 1, At(1, to.1))?,
            None => {
                self.edit(hero, |at| *at = to);
                return Ok(self.pick_up(hero, to));
            }
        }
        Ok(None)
    }

    fn go(&mut self, hero: Entity, rooms: isize, arrival: At) -> Result<()> {
        self.world.change_scene(ROOMS[self.room_number().saturating_add_signed(rooms)].scene)?;
        // A monster may still be standing where the hero left it.
        let mut places = [(0, 0), (0, 1), (0, -1)].map(|way| arrival.plus(way)).into_iter();
        let free = places.find(|at| self.obstacle(*at).is_none_or(|(it, _)| it == hero));
        self.edit(hero, |at| *at = free.unwrap_or(arrival));
        Ok(())
    }

    fn attack(&mut self, monster: Entity, at: At) -> Result<()> {
        self.hurt(monster, if self.carried(Kind::Sword).is_some() { 2 } else { 1 });
        if self.get::<Health>(monster).is_some_and(|health| health.points == 0) {
            self.world.despawn_prefab(monster);
            self.world.spawn_prefab("bones", (at, InScene::new(self.room().scene)))?;
        }
        Ok(())
    }

    fn pick_up(&mut self, hero: Entity, here: At) -> Option<String> {
        let mut news = None;
        for (item, _, kind) in self.things().into_iter().filter(|(_, at, _)| *at == here) {
            match kind {
                Kind::Knight | Kind::Bones => {}
                Kind::Coins => {
                    news = self.loot(hero, item);
                    _ = self.world.despawn(item);
                }
                _ if self.pack().len() == PACK_SIZE => news = Some("Your pack is full".into()),
                _ => {
                    self.world.move_to_scene(item, None);
                    _ = self.world.remove_one::<At>(item);
                    self.edit(hero, |pack: &mut Pack| pack.0.push(item));
                    news = Some(match kind {
                        Kind::Crown => "The crown is yours. You have won!".into(),
                        _ => format!("You take the {kind:?}"),
                    });
                }
            }
        }
        news
    }

    fn loot(&mut self, hero: Entity, source: Entity) -> Option<String> {
        let gold = self.get::<Purse>(source).filter(|purse| purse.gold > 0)?.gold;
        self.edit(source, |purse: &mut Purse| purse.gold = 0);
        self.edit(hero, |purse: &mut Purse| purse.gold += gold);
        Some(format!("You find {gold} gold"))
    }

    fn use_up(&mut self, hero: Entity, kind: Kind) -> bool {
        let Some(item) = self.carried(kind) else { return false };
        self.edit(hero, |pack: &mut Pack| pack.0.retain(|other| *other != item));
        self.world.despawn(item).is_ok()
    }

    fn chase(&mut self, monster: Entity, here: At) {
        let Some(Chase { target, is_awake }) = self.get(monster) else { return };
        let Some(goal) = self.get::<At>(target) else { return };
        if !is_awake {
            self.edit(monster, |chase: &mut Chase| chase.is_awake = here.steps_to(goal) <= SIGHT);
        } else if here.steps_to(goal) == 1 {
            self.hurt(target, 1);
        } else {
            let steps = [(1, 0), (-1, 0), (0, 1), (0, -1)].map(|way| here.plus(way)).into_iter();
            let free = steps.filter(|to| self.is_floor(*to) && self.obstacle(*to).is_none());
            let best = free.min_by_key(|to| (to.0 - goal.0).pow(2) + (to.1 - goal.1).pow(2));
            self.edit(monster, |at| *at = best.unwrap_or(here));
        }
    }

    fn hurt(&mut self, victim: Entity, damage: u32) {
        self.edit(victim, |it: &mut Health| it.points = it.points.saturating_sub(damage));
    }

    fn is_floor(&self, at: At) -> bool {
        b".=<>".contains(&self.room().tile(at))
    }

    fn obstacle(&self, place: At) -> Option<(Entity, Kind)> {
        self.things().into_iter().find_map(|(thing, at, kind)| {
            let is_alive = self.world.satisfies::<&Health>(thing);
            let is_solid = is_alive || matches!(kind, Kind::Chest | Kind::Gate);
            (at == place && is_solid).then_some((thing, kind))
        })
    }

    fn edit<T: Component>(&mut self, entity: Entity, change: impl FnOnce(&mut T)) {
        if let Ok(component) = self.world.query_one_mut::<&mut T>(entity) {
            change(component);
        }
    }
}
