//! A headless server with a streamed world, which can be killed or replaced at any moment.
//!
//! It tells its players of a round only once that is saved. A save is one moment of the whole
//! world, offline players included, so no item is ever lost or doubled.

mod world;

use std::error::Error;
use std::process::ExitCode;

use hecs::World;
use save_hecs::ErrorKind;
use save_hecs::prelude::*;
use save_hecs::store::SlotOptions;

const USAGE: &str = "usage: server [FOLDER | s3://BUCKET/FOLDER] [LAST_ROUND | items]
Plays 100 rounds, or up to LAST_ROUND. `items` lists where every item is, and changes nothing.";
const SLOT: &str = "world";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let outcome = match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        [] => serve("saves/server", None),
        [option, ..] if option.starts_with('-') => Err(USAGE.into()),
        [place] => serve(place, None),
        [place, "items"] => list_items(place),
        [place, last] => last.parse().map_or(Err(USAGE.into()), |last| serve(place, Some(last))),
        _ => Err(USAGE.into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn serve(place: &str, last_round: Option<u32>) -> Result<()> {
    let slots = open(place, Access::TakeOver)?;
    let mut world = World::new();
    match slots.load(SLOT) {
        Ok(loaded) => {
            if let Some(damage) = &loaded.fell_back {
                eprintln!("going on from a backup: {damage}");
            }
            world.restore(&loaded.snapshot)?;
        }
        // After any other error there may be a world, which a new one must not replace.
        Err(error) if error.kind() == ErrorKind::NotFound => world::begin(&mut world),
        Err(error) => return Err(error.into()),
    }
    println!("round {}: serving {place}", world::round(&world));

    let last_round = last_round.unwrap_or(world::round(&world) + 100);
    while world::round(&world) < last_round {
        // `TakenOver` ends the server in one of these two, as does `Conflict` in a folder. Nobody has
        // heard of this round, and the other server plays it.
        let news = world::play_round(&mut world)?;
        slots.save(SLOT, &world.snapshot()?)?;
        println!("round {}: {news}", world::round(&world));
    }
    Ok(())
}

fn list_items(place: &str) -> Result<()> {
    let slots = open(place, Access::Watch)?;
    let mut world = World::new();
    world.restore(&slots.read(SLOT)?.snapshot)?;
    let items = world::all_items(&mut world)?;
    println!("round {}: {} items", world::round(&world), items.len());
    for (item, place) in items {
        println!("{item} {place}");
    }
    Ok(())
}

enum Access {
    TakeOver,
    /// Leaves a running server alone.
    Watch,
}

fn open(place: &str, access: Access) -> Result<Slots> {
    let slots = match place.strip_prefix("s3://") {
        Some(path) => open_s3(path, access)?,
        None => Slots::in_dir(place)?,
    };
    // This world is small enough for one file. In packs, it is saved and read as a large one is.
    Ok(slots.with_options(SlotOptions { pack_above: 0, ..SlotOptions::default() }))
}

#[cfg(feature = "object-store")]
fn open_s3(path: &str, access: Access) -> Result<Slots> {
    use save_hecs::cloud::object_store::aws::AmazonS3Builder;
    use save_hecs::cloud::{ObjectStorage, ObjectStoreProvider};

    // Without a key, the builder would ask the network for that of a cloud server.
    if std::env::var_os("AWS_ACCESS_KEY_ID").is_none() {
        return Err("set AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_REGION".into());
    }
    let (bucket, folder) = path.split_once('/').unwrap_or((path, ""));
    let provider =
        ObjectStoreProvider::s3(AmazonS3Builder::from_env().with_bucket_name(bucket), folder)?;
    Ok(Slots::new(match access {
        Access::TakeOver => ObjectStorage::new(provider),
        Access::Watch => ObjectStorage::standby(provider),
    }))
}

#[cfg(not(feature = "object-store"))]
fn open_s3(_: &str, _: Access) -> Result<Slots> {
    Err("for S3, build with `--features object-store`".into())
}
