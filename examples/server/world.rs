//! Traders on a long road. Only the chunks around those who are online are in the world, and a
//! player who is offline is a stored scene.

use std::collections::BTreeSet;

use hecs::{Entity, World};
use save_hecs::Result;
use save_hecs::prelude::*;
use serde::{Deserialize, Serialize};

const CHUNKS: u32 = 60;
const ITEMS_IN_A_CHEST: u32 = 2;
const PLAYERS: u32 = 6;

/// The items that a chest or a player has, by number.
#[derive(Saveable, Serialize, Deserialize)]
#[saveable("items")]
struct Items(Vec<u32>);

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("on_road")]
struct OnRoad {
    chunk: u32,
}

#[derive(Default, Saveable, Serialize, Deserialize)]
#[saveable("market")]
struct Market {
    round: u32,
    /// A trade takes two rounds. In between, neither player has the item.
    trade: Option<Trade>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Trade {
    item: u32,
    buyer: u32,
}

save_hecs::scene!("chunk/*", |build| {
    let first = number_in(build.name()) * ITEMS_IN_A_CHEST;
    build.spawn("chest", (Items((first..first + ITEMS_IN_A_CHEST).collect()),));
    Ok(())
});

save_hecs::scene!("player/*", |build| {
    let chunk = number_in(build.name()) * CHUNKS / PLAYERS;
    build.spawn("avatar", (OnRoad { chunk }, Items(Vec::new())));
    Ok(())
});

pub fn begin(world: &mut World) {
    world.spawn((StableId::new("market"), Market::default()));
}

/// How many rounds have been played.
pub fn round(world: &World) -> u32 {
    market(world).round
}

/// Plays a round, and returns what to tell the players once it is saved. The dice depend only on
/// the round, so a server that takes over plays just as the last one would have.
pub fn play_round(world: &mut World) -> Result<String> {
    market(world).round += 1;
    let mut dice = fastrand::Rng::with_seed(round(world).into());

    let visitor = player(dice.u32(..PLAYERS));
    if is_live(world, &visitor) {
        world.leave_scene(&visitor)?;
    } else {
        world.enter_scene(&visitor)?;
    }
    let online = Vec::from_iter((0..PLAYERS).map(player).filter(|name| is_live(world, name)));
    walk(world, &online)?;

    let open_trade = market(world).trade.take();
    if let Some(Trade { item, buyer }) = open_trade {
        visit(world, &player(buyer), |items| items.push(item))?;
        return Ok(format!("delivered item {item} to {}", player(buyer)));
    }
    let Some(seller) = dice.choice(&online) else { return Ok("nobody is online".into()) };
    let Some(item) = visit(world, seller, Vec::pop)? else {
        return Ok(format!("{seller} has nothing to sell"));
    };
    let buyer = (number_in(seller) + dice.u32(1..PLAYERS)) % PLAYERS;
    market(world).trade = Some(Trade { item, buyer });
    Ok(format!("{seller} is selling item {item} to {}", player(buyer)))
}

/// Every item with the place where it is. This enters each scene in turn.
pub fn all_items(world: &mut World) -> Result<Vec<(u32, String)>> {
    let mut found = Vec::new();
    found.extend(market(world).trade.map(|trade| (trade.item, "market".to_owned())));
    for scene in (0..CHUNKS).map(chunk).chain((0..PLAYERS).map(player)) {
        for item in visit(world, &scene, |items| items.clone())? {
            found.push((item, scene.clone()));
        }
    }
    found.sort();
    Ok(found)
}

/// Each player moves on by a chunk and takes an item from its chest. The chunks stream along.
fn walk(world: &mut World, online: &[String]) -> Result<()> {
    let mut in_sight = BTreeSet::new();
    let mut arrivals = Vec::new();
    for player in online {
        let mut on_road = world.get::<&mut OnRoad>(holder(world, player)).expect("it is an avatar");
        on_road.chunk = (on_road.chunk + 1) % CHUNKS;
        in_sight.extend([chunk(on_road.chunk), chunk((on_road.chunk + 1) % CHUNKS)]);
        arrivals.push((player, chunk(on_road.chunk)));
    }
    for scene in world.live_scenes() {
        if scene.starts_with("chunk/") && !in_sight.remove(&scene) {
            world.leave_scene(&scene)?;
        }
    }
    for scene in &in_sight {
        world.enter_scene(scene)?;
    }
    for (player, chunk) in arrivals {
        let loot = visit(world, &chunk, Vec::pop)?;
        visit(world, player, |items| items.extend(loot))?;
    }
    Ok(())
}

/// Works on the items of `scene`, and enters it for that long if it is stored.
fn visit<T>(world: &mut World, scene: &str, work: impl FnOnce(&mut Vec<u32>) -> T) -> Result<T> {
    let is_stored = !is_live(world, scene);
    if is_stored {
        world.enter_scene(scene)?;
    }
    let items = world.query_one_mut::<&mut Items>(holder(world, scene));
    let value = work(&mut items.expect("chests and avatars have items").0);
    if is_stored {
        world.leave_scene(scene)?;
    }
    Ok(value)
}

/// The chest or the avatar of a live scene.
fn holder(world: &World, scene: &str) -> Entity {
    let key = if scene.starts_with("chunk/") { "chest" } else { "avatar" };
    world.find_authored(scene, key).expect("nothing destroys a chest or an avatar")
}

fn market(world: &World) -> hecs::RefMut<'_, Market> {
    let entity = world.find_stable("market").expect("every world begins with the market");
    world.get::<&mut Market>(entity).expect("the market keeps its component")
}

fn is_live(world: &World, scene: &str) -> bool {
    world.live_scenes().iter().any(|live| live == scene)
}

fn chunk(number: u32) -> String {
    format!("chunk/{number}")
}

fn player(number: u32) -> String {
    format!("player/{number}")
}

/// The reverse of [`chunk`] and [`player`].
fn number_in(scene: &str) -> u32 {
    let number = scene.split_once('/').and_then(|(_, number)| number.parse().ok());
    number.expect("scenes are named by `chunk` and `player`")
}
