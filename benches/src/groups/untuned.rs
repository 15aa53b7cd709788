//! Worlds of extreme shapes, beside hecs column + postcard + zstd 1.

use hecs::World;
use save_benches::peers::Types;
use save_benches::untuned::{self, Odd, Parts};
use save_benches::worlds::Game;
use save_hecs::Threads;

use crate::contest::{self, Step, cell, size_cell};
use crate::rivals::{self, Packer};
use crate::timing::{head, row};

fn case<L: Types>(name: &str, build: fn() -> World) {
    if !crate::is_wanted(name) {
        return;
    }
    let (world, registry) = (build(), L::registry());
    let mut ours = contest::ours::<L>(&world, &registry, Threads::All);
    let mut rival = rivals::postcard::<L>(&world, Packer::Zstd1);
    let [capture, save, load] =
        [Step::Capture, Step::Save, Step::Load].map(|step| cell(ours.against(&mut rival, step)));
    row(&[&name, &capture, &save, &load, &size_cell(&ours, &rival)]);
}

pub fn run() {
    head(&["world", "`snapshot()`", "world to bytes", "bytes to world", "our size"]);
    case::<Odd>("tile-map", untuned::tile_map);
    case::<Odd>("bytes", untuned::blob);
    case::<Parts>("many-types", untuned::many_types);
    case::<Odd>("long-strings", untuned::long_strings);
    case::<Odd>("hash-maps", untuned::hash_maps);
    case::<Odd>("deep-enums", untuned::deep_enums);
    case::<Odd>("wide-struct", untuned::wide);
    case::<Game>("ten-entities", untuned::ten_entities);
}
