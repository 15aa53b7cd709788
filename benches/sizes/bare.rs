//! A hecs game that saves nothing: what the other sizes are measured against.

use std::hint::black_box;

use wasm_bindgen as _;

fn main() {
    let mut world = hecs::World::new();
    let player = world.spawn((black_box(0_u64),));
    world.spawn((player,));
    black_box(world.query::<&u64>().iter().sum::<u64>());
}
