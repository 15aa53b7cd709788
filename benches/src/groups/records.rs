//! Lists of records, beside bitcode's derive.

use hecs::{Component, World};
use save_benches::peers::Types;
use save_hecs::Threads;

use super::worlds::cells;
use crate::contest::{self, Step, size_cell};
use crate::records::{self, Body, Character, Records, Region};
use crate::rivals;
use crate::timing::{head, row};

pub fn run() {
    head(&["records", "bytes each", "bitcode's save", "ours", "its load", "ours", "our size"]);
    case::<Character>("characters", records::characters);
    case::<Region>("regions", records::regions);
    case::<Body>("bodies", records::bodies);
}

fn case<T>(name: &str, build: fn() -> World)
where
    T: Component + Clone + PartialEq + bitcode::Encode + bitcode::DecodeOwned,
{
    if !crate::is_wanted(name) {
        return;
    }
    let (world, registry) = (build(), Records::registry());
    let mut ours = [Threads::All, Threads::ONE]
        .map(|threads| contest::ours::<Records>(&world, &registry, threads));
    let mut rival = rivals::bitcode_list::<T>(&world);
    let each = save_benches::peers::save_columns::<Records>(&world, 0).len() / world.len() as usize;
    let [their_save, our_save] = cells(&mut ours, &mut rival, Step::Save);
    let [their_load, our_load] = cells(&mut ours, &mut rival, Step::Load);
    let size = size_cell(&ours[0], &rival);
    row(&[&name, &each, &their_save, &our_save, &their_load, &our_load, &size]);
}
