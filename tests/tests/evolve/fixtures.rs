//! The library's own saves in `tests/fixtures`, pinned byte for byte.
//!
//! The folder holds what version 0.1 wrote, which must go on loading and is never written again.
//! Its subfolder `next` holds what the library writes today.
//! `RECORD_FIXTURES=1 cargo test -p save-tests --test evolve fixtures` writes that anew. At a
//! release, rename it for the version.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use save_hecs::compat::{self, Options};
use save_hecs::file::{Compression, Key, ReadOptions, WriteOptions};

use super::*;

types! {
    struct Leaves {
        unsigned: (u8, u16, u32, u64, u128),
        signed: (i8, i16, i32, i64, i128),
        floats: (f32, f64),
        others: (bool, char, String, ()),
        #[serde(with = "serde_bytes")] bytes: Vec<u8>,
    }
    enum Ai { Idle, Chase(Entity), Flee { seconds: f32 } }
    #[serde(untagged)] enum Mixed { Number(u8), Text(String) }
    struct Tree(Vec<Tree>);
    struct Nesting {
        #[serde(default, skip_serializing_if = "Option::is_none")] sparse: Option<u8>,
        set: BTreeSet<u8>,
        map: BTreeMap<(u8, u8), Mixed>,
        tree: Tree,
    }
}

/// Today's game. The first one had `cents` in whole coins, and no data version.
fn today() -> Registry {
    let mut registry =
        scenes::with_cave("cave", "goblin", vec![Migration::save(1, "", |_| Ok(()))]);
    let types = [
        of::<Leaves>("leaves"),
        of::<Ai>("ai"),
        of::<Nesting>("nesting"),
        of::<u64>("cents").version(2),
    ];
    types.into_iter().for_each(|entry| registry.register(entry).unwrap());
    let to_cents = Migration::component("cents", 2, "", |coins: u32| Ok(u64::from(coins) * 100));
    registry.add_migration(to_cents).unwrap();
    registry
}

fn snapshot(world: &World) -> Snapshot {
    world.snapshot_with(SnapshotOptions::new().registry(&today())).unwrap()
}

fn crowd(size: u32) -> World {
    let mut world = World::new();
    let hero = world.spawn((StableId::new("hero"), health(7)));
    for n in 0..size {
        let ai = [Ai::Idle, Ai::Chase(hero), Ai::Flee { seconds: n as f32 }];
        world.spawn((health(n % 11), ai[n as usize % 3].clone()));
    }
    world
}

fn leaves() -> Leaves {
    Leaves {
        unsigned: (1, 2, 3, u64::MAX, u128::MAX),
        signed: (-1, -2, -3, i64::MIN, i128::MIN),
        floats: (f32::INFINITY, -0.0),
        others: (true, 'é', "köln".into(), ()),
        bytes: vec![0, 255],
    }
}

fn nesting(n: u8) -> Nesting {
    let map = [((n, 0), Mixed::Number(n)), ((n, 1), Mixed::Text("one".into()))].into();
    let tree = (0..20).fold(Tree(Vec::new()), |tree, _| Tree(vec![tree]));
    Nesting { sparse: (n == 1).then_some(n), set: [n, 9].into(), map, tree }
}

fn kinds() -> World {
    let mut world = World::new();
    world.spawn((leaves(), nesting(0)));
    world.spawn((StableId::new("second"), nesting(1)));
    world
}

fn references() -> Snapshot {
    let mut world = World::new();
    let targets = [
        world.spawn((StableId::new("door"), Transient)),
        world.spawn((Transient,)),
        world.spawn(()),
        world.spawn((health(0),)),
        Entity::DANGLING,
    ];
    targets.into_iter().for_each(|target| _ = world.spawn((Follows(target),)));
    world.despawn(targets[3]).unwrap();
    let leader = Follows(world.spawn((StableId::new("hero"), Persistent)));
    world.snapshot_with(SnapshotOptions::new().registry(&today()).resource(&leader)).unwrap()
}

fn with_metadata() -> Snapshot {
    let mut snapshot = snapshot(&crowd(0));
    let meta = snapshot.meta_mut();
    (meta.name, meta.scene, meta.game_version) = ("Dusk".into(), "cave".into(), "1.2".into());
    meta.play_time = Duration::from_secs(3600);
    meta.saved_at = Some(SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000));
    meta.thumbnail = Some(vec![1, 2, 3].into());
    meta.fields.set("level", &12).unwrap();
    snapshot
}

/// A save of the first game, and one of today's that carries it along as a missing mod's.
fn older_and_carried() -> [Snapshot; 2] {
    let mut world = World::new();
    world.spawn((7u32,));
    let older = world
        .snapshot_with(SnapshotOptions::new().registry(&registry([of::<u32>("cents")])))
        .unwrap();
    let mut without = today();
    without.unregister("cents");
    let (world, _) = load(&older.to_bytes().unwrap(), &without).unwrap();
    [older, world.snapshot_with(SnapshotOptions::new().registry(&without)).unwrap()]
}

fn key() -> Key {
    Key::from_bytes([7; 32])
}

fn pinned() -> Vec<(&'static str, Vec<u8>)> {
    let write = |snapshot: &Snapshot, compression| {
        snapshot.to_bytes_with(&WriteOptions { compression, ..WriteOptions::default() }).unwrap()
    };
    let plain = |snapshot: Snapshot| write(&snapshot, Compression::None);
    let [older, carried] = older_and_carried();
    vec![
        ("plain", plain(snapshot(&crowd(300)))),
        ("compressed", write(&snapshot(&crowd(300)), Compression::Default)),
        ("smallest", write(&snapshot(&crowd(300)), Compression::Smallest)),
        ("blocks", write(&snapshot(&crowd(17_000)), Compression::Default)),
        ("kinds", plain(snapshot(&kinds()))),
        ("references", plain(references())),
        ("metadata", plain(with_metadata())),
        ("older", plain(older)),
        ("carried", plain(carried)),
        ("prefabs", plain(scenes::after_the_raid(false))),
        ("stored-scene", plain(scenes::after_the_raid(true))),
    ]
}

fn options() -> Options {
    let read = ReadOptions { keys: vec![key()], allow_unencrypted: true, ..ReadOptions::default() };
    Options { registry: Some(today()), read, frozen: true, ..Options::default() }
}

/// The folder, after the files in `next` have been written anew if that was asked for.
static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("fixtures");
    if std::env::var_os("RECORD_FIXTURES").is_some() {
        let next = folder.join(NEXT);
        std::fs::create_dir_all(&next).unwrap();
        // Its nonce is random, so it is pinned only by being loaded.
        let sealed = WriteOptions { key: Some(key()), ..WriteOptions::default() };
        let encrypted = ("encrypted", snapshot(&crowd(300)).to_bytes_with(&sealed).unwrap());
        for (name, bytes) in pinned().into_iter().chain([encrypted]) {
            std::fs::write(next.join(format!("{name}.save")), bytes).unwrap();
        }
    }
    folder
});

const NEXT: &str = "next";

fn file(subfolder: &str, name: &str) -> Vec<u8> {
    std::fs::read(FOLDER.join(subfolder).join(format!("{name}.save"))).unwrap()
}

#[test]
fn fixtures_are_written_byte_for_byte_as_before() {
    let changed = pinned().into_iter().filter(|(name, bytes)| file(NEXT, name) != *bytes);
    assert_eq!(
        changed.map(|(name, _)| name).collect::<Vec<_>>(),
        [""; 0],
        "the format has changed"
    );
}

#[test]
fn fixtures_pass_the_compatibility_test() {
    let report = compat::check_with(&*FOLDER, &snapshot(&kinds()), &options()).unwrap();
    assert!(report.loaded.len() > pinned().len());
}

#[test]
fn fixtures_load_with_the_right_values() {
    check_values("");
    check_values(NEXT);
}

fn check_values(subfolder: &str) {
    let file = |name| file(subfolder, name);
    let read = |name| Snapshot::from_bytes_with(file(name), &options().read).unwrap();
    for (name, size) in [
        ("plain", 300),
        ("compressed", 300),
        ("smallest", 300),
        ("encrypted", 300),
        ("blocks", 17_000),
    ] {
        let (mut world, _) = load(&read(name).to_bytes().unwrap(), &today()).unwrap();
        let hero = named(&world, "hero");
        let chasing =
            world.query_mut::<&Ai>().into_iter().filter(|ai| **ai == Ai::Chase(hero)).count();
        let total: u32 = world.query_mut::<&Health>().into_iter().map(|it| it.current).sum();
        assert_eq!(chasing, (0..size).filter(|n| n % 3 == 1).count(), "{name}");
        assert_eq!(total, 7 + (0..size).map(|n| n % 11).sum::<u32>(), "{name}");
    }
    let world = |name| load(&file(name), &today()).unwrap();
    let (kinds, _) = world("kinds");
    assert_eq!((only(&kinds), get(&kinds, named(&kinds, "second"))), (leaves(), nesting(1)));

    let (loaded, restored) = world("references");
    assert_eq!(restored.resource(), Some(&Follows(named(&loaded, "hero"))));
    assert_eq!((restored.spawned().len(), restored.unresolved().len()), (7, 2));

    assert_eq!(read("metadata").meta(), with_metadata().meta());
    assert_eq!(["older", "carried"].map(|name| only::<u64>(&world(name).0)), [700, 700]);
    for name in ["prefabs", "stored-scene"] {
        assert_eq!(only::<u32>(&scenes::enter(&file(name), "cave", &today())), 3);
    }
}
