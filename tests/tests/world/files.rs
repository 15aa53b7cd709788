use hecs::World;
use save_hecs::ErrorKind;
use save_hecs::file::{self, Compression, Limits, ReadOptions, WriteOptions};
use save_hecs::prelude::*;

use crate::random_worlds::random_world;
use crate::{Follows, health};

fn load(bytes: &[u8]) -> save_hecs::Result<Restored> {
    World::new().restore(&Snapshot::from_bytes(bytes)?)
}

#[test]
fn truncated_altered_and_foreign_files_are_told_apart() {
    let good = random_world(1, 20).snapshot().unwrap().to_bytes().unwrap();
    let kind = |bytes: &[u8]| load(bytes).unwrap_err().kind();
    assert!((1..good.len()).all(|len| kind(&good[..len]) == ErrorKind::Truncated));
    for at in 12..good.len() {
        let mut bad = good.clone();
        bad[at] ^= 1;
        assert_eq!(kind(&bad), ErrorKind::Corrupt, "byte {at}");
    }
    assert_eq!(kind(b"\x89PNG\r\n\x1a\n and so on"), ErrorKind::Foreign);
}

#[test]
fn limits_hold_when_reading_and_writing() {
    let mut world = World::from_iter((0..100).map(|at| (health(at),)));
    world.spawn((Follows(hecs::Entity::DANGLING),));
    let snapshot = world.snapshot().unwrap();
    let bytes = snapshot.to_bytes().unwrap();
    let load = |limits| {
        World::new().restore(&Snapshot::from_bytes_with(
            bytes.clone(),
            &ReadOptions { limits, ..Default::default() },
        )?)
    };
    let (few, small) = (
        Limits { entities: 100, ..Default::default() },
        Limits { decoded_bytes: 1000, ..Default::default() },
    );
    for limits in [few, small, Limits { depth: 0, ..Default::default() }] {
        assert_eq!(load(limits).unwrap_err().kind(), ErrorKind::Limit);
    }
    load(Limits { entities: 101, decoded_bytes: 2000, depth: 1, ..Limits::default() }).unwrap();
    assert_eq!(
        snapshot
            .to_bytes_with(&WriteOptions { limits: few, ..Default::default() })
            .unwrap_err()
            .kind(),
        ErrorKind::Limit
    );
}

/// Damage behind right checksums gives an error that changes nothing, or a world that saves.
#[test]
fn mutated_files_never_panic() {
    let (mut rng, mut loaded, mut refused) = (fastrand::Rng::with_seed(5), 0, 0);
    for seed in 0..40 {
        let compression = if seed % 4 == 0 { Compression::Default } else { Compression::None };
        let good = random_world(seed, 30)
            .snapshot()
            .unwrap()
            .to_bytes_with(&WriteOptions { compression, ..Default::default() })
            .unwrap();
        for _ in 0..150 {
            let mut bad = good.clone();
            for _ in 0..rng.usize(1..3) {
                bad[rng.usize(256..good.len())] =
                    [0, 1, 0x7f, 0xff, rng.u8(..32), rng.u8(..)][rng.usize(..6)];
            }
            file::fix_checksums(&mut bad);
            let mut world = World::from_iter([(health(1),)]);
            let options = if rng.u8(..4) == 0 {
                RestoreOptions::new().salvage()
            } else {
                RestoreOptions::new()
            };
            match Snapshot::from_bytes(&bad)
                .and_then(|snapshot| world.restore_with(&snapshot, options))
            {
                Ok(_) => {
                    world.snapshot().unwrap().to_bytes().unwrap();
                    loaded += 1;
                }
                Err(error) => {
                    assert!(error.kind() != ErrorKind::Panic && world.len() == 1, "{error}");
                    refused += 1;
                }
            }
        }
    }
    assert!(loaded > 500 && refused > 500, "{loaded} loaded, {refused} refused");
}
