//! Saving and loading the three worlds, beside every rival.

use hecs::World;
use save_benches::peers::{self, Types};
use save_benches::{check, worlds, worlds::Game};
use save_hecs::prelude::*;
use save_hecs::{Registry, Threads};

use crate::contest::{self, Contestant, Step, size_cell};
use crate::memory;
use crate::rivals::{self, Packer};
use crate::timing::{head, row, show, time};

pub type Case = (&'static str, fn() -> World);

pub const CASES: [Case; 3] =
    [("village", worlds::village), ("rpg", worlds::rpg), ("swarm", worlds::swarm)];

pub fn run() {
    let registry = Game::registry();
    let mut notes = Vec::new();
    head(&["world", "rival", "its save", "ours", "its load", "ours", "our size"]);
    for (name, build) in CASES.into_iter().filter(|(name, _)| crate::is_wanted(name)) {
        let world = build();
        let mut ours = [Threads::All, Threads::ONE]
            .map(|threads| contest::ours::<Game>(&world, &registry, threads));
        let packers = [Packer::Zstd1, Packer::Lz4, Packer::Plain];
        let mut rivals = Vec::from(packers.map(|packer| rivals::postcard::<Game>(&world, packer)));
        if name == "swarm" {
            rivals.insert(0, rivals::bitcode_swarm(&world));
        }
        for rival in &mut rivals {
            let [their_save, our_save] = cells(&mut ours, rival, Step::Save);
            let [their_load, our_load] = cells(&mut ours, rival, Step::Load);
            let size = size_cell(&ours[0], rival);
            row(&[&name, &rival.name, &their_save, &our_save, &their_load, &our_load, &size]);
        }
        notes.push(format!("{name}: {}", note(&world, &registry, &mut ours[0])));
    }
    println!("\n{}", notes.join("\n"));
}

/// The rival's time, and how many times as fast we are with all threads and with one.
pub fn cells(
    ours: &mut [Contestant<'_>; 2],
    rival: &mut Contestant<'_>,
    step: Step,
) -> [String; 2] {
    let [all, one] = ours.each_mut().map(|ours| ours.against(rival, step));
    [show(all[1]), format!("**{:.2}x**, {:.2}x", all[1] / all[0], one[1] / one[0])]
}

/// What has no rival in the table: hecs's own loader, a plain copy, and memory.
fn note(world: &World, registry: &Registry, ours: &mut Contestant<'_>) -> String {
    let columns = peers::save_columns::<Game>(world, 0);
    let load_by_hecs = || peers::load_columns_by_hecs::<Game>(&columns).unwrap();
    check::same::<Game>(world, load_by_hecs());
    let copies = (ours.time)(Step::Capture) / time(|| peers::copy_columns::<Game>(world));

    let (_, components, _) = memory::peak(|| peers::copy_columns::<Game>(world));
    let (saving, _, bytes) =
        memory::peak(|| contest::snapshot(world, registry, Threads::All).to_bytes().unwrap());
    let (loading, loaded, _) = memory::peak(|| {
        contest::restore(&Snapshot::from_bytes(&bytes).unwrap(), registry, Threads::All)
    });
    format!(
        "{} entities, {} bytes. hecs's own loader takes {}, and snapshot() {copies:.2} plain copies. \
         Peak memory beyond the world, in component bytes: {:.2} saving, {:.2} loading.",
        world.len(),
        bytes.len(),
        show(time(load_by_hecs)),
        saving / components,
        (loading - loaded) / components,
    )
}
