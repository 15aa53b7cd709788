//! A world whose stored scenes lie in packs, and that knows what each of them should hold.

use std::collections::{BTreeMap, BTreeSet};

use hecs::World;
use save_hecs::file::{self, PackFile};
use save_hecs::prelude::*;
use save_hecs::store::SlotOptions;
use save_hecs::{Bytes, InScene, Result};
use serde::{Deserialize, Serialize};

save_hecs::scene!("chunk/*", |_| Ok(()));

#[derive(Saveable, Serialize, Deserialize)]
#[saveable("tiles")]
struct Tiles(#[serde(with = "serde_bytes")] Vec<u8>);

/// The seed of each chunk's tiles. It is live, and so lies in the root.
#[derive(Saveable, Serialize, Deserialize)]
#[saveable("seeds")]
struct Seeds(BTreeMap<u32, u64>);

/// They do not compress.
pub fn tiles_of(seed: u64) -> Vec<u8> {
    let mut tiles = vec![0; 300];
    fastrand::Rng::with_seed(seed).fill(&mut tiles);
    tiles
}

/// Each chunk that has changed gets a pack of its own.
pub fn in_packs(options: SlotOptions) -> SlotOptions {
    SlotOptions { pack_above: 200, ..options }
}

pub fn seeds(world: &World) -> BTreeMap<u32, u64> {
    world.query::<&Seeds>().iter().next().map(|seeds| seeds.0.clone()).unwrap_or_default()
}

/// Enters `chunk`, checks it, gives it the tiles of the `new` seed if there is one, and leaves it.
pub fn visit(world: &mut World, chunk: u32, new: Option<u64>) -> Result<()> {
    let name = format!("chunk/{chunk}");
    let mut seeds = seeds(world);
    world.enter_scene(&name)?;
    let found = world.query_mut::<&Tiles>().into_iter().next().map(|tiles| tiles.0.clone());
    assert!(found == seeds.get(&chunk).copied().map(tiles_of), "{name} has other tiles");
    if let Some(seed) = new {
        match world.query_mut::<&mut Tiles>().into_iter().next() {
            Some(tiles) => tiles.0 = tiles_of(seed),
            None => drop(world.spawn((Tiles(tiles_of(seed)), InScene::new(&*name)))),
        }
        seeds.insert(chunk, seed);
        match world.query_mut::<&mut Seeds>().into_iter().next() {
            Some(old) => old.0 = seeds,
            None => drop(world.spawn((Seeds(seeds),))),
        }
    }
    world.leave_scene(&name).map(drop)
}

/// Checks every chunk, and returns their seeds.
pub fn visit_all(world: &mut World) -> Result<Vec<u64>> {
    let seeds = seeds(world);
    for &chunk in seeds.keys() {
        visit(world, chunk, None)?;
    }
    Ok(seeds.into_values().collect())
}

/// [`visit_all`] in a save.
pub fn check(snapshot: &Snapshot) -> Result<Vec<u64>> {
    let mut world = World::new();
    world.restore(snapshot)?;
    visit_all(&mut world)
}

/// Whether `pack` is among `files`, of a disk or of the cloud, and undamaged.
pub fn has_pack(files: &BTreeMap<String, Bytes>, pack: &PackFile) -> bool {
    let names = [format!("packs/{}", pack.name()), format!("main.0.{}", pack.name())];
    names.iter().any(|name| files.get(name).is_some_and(|bytes| pack.is_whole(bytes)))
}

/// Whether `root` is undamaged, and `files` have all its packs.
pub fn is_whole(root: &[u8], files: &BTreeMap<String, Bytes>) -> bool {
    file::verify(root).is_ok_and(|meta| meta.packs.iter().all(|pack| has_pack(files, pack)))
}

/// The packs among `files` that no root among them names.
pub fn unnamed_packs(files: &BTreeMap<String, Bytes>) -> Vec<&String> {
    let roots = files.values().filter_map(|root| file::read_meta(root).ok());
    let named = BTreeSet::from_iter(roots.flat_map(|meta| meta.packs).map(|pack| pack.name()));
    let packs = files.keys().filter(|name| name.ends_with(".pack"));
    packs.filter(|name| !named.iter().any(|pack| name.ends_with(pack))).collect()
}
