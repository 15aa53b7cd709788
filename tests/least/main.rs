//! Without any feature a game still saves and loads, reads what a full build wrote, and gets an
//! error for what it has left out. It writes its save to the path given, for a full build to read.

use std::path::Path;
use std::{env, fs};

use save_hecs::prelude::*;
use save_hecs::{ErrorKind, Threads};

#[derive(Saveable, serde::Serialize, serde::Deserialize)]
#[saveable("line")]
struct Line(String);

fn fixture(name: &str) -> save_hecs::Result<Snapshot> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures").join(name);
    Snapshot::from_bytes(&fs::read(path)?)
}

fn lines(world: &mut hecs::World) -> Vec<String> {
    world.query_mut::<&Line>().into_iter().map(|line| line.0.clone()).collect()
}

fn main() -> save_hecs::Result<()> {
    let mut world = hecs::World::new();
    for number in 0..20_000 {
        world.spawn((Line(format!("line {number}")),));
    }
    let bytes = world.snapshot()?.to_bytes()?;
    assert!(bytes.len() < 100_000, "{} bytes are not compressed", bytes.len());
    let mut loaded = hecs::World::new();
    loaded.restore(&Snapshot::from_bytes(&bytes)?)?;
    assert!(lines(&mut loaded) == lines(&mut world));

    // zstd's C library compressed these.
    for name in ["blocks.save", "compressed.save", "smallest.save"] {
        assert!(fixture(name)?.verify(Threads::All)? > 0);
    }
    assert_eq!(fixture("prefabs.save").unwrap_err().kind(), ErrorKind::Unsupported);
    assert_eq!(fixture("encrypted.save").unwrap_err().kind(), ErrorKind::WrongKey);
    let json = Snapshot::from_bytes(br#"{"save-hecs": 1, "data_version": 1, "entities": []}"#);
    assert_eq!(json.unwrap_err().kind(), ErrorKind::Unsupported);

    Ok(fs::write(env::args().nth(1).expect("the path to save to is given"), bytes)?)
}
