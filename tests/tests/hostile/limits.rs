//! Small files that truly hold much. Whatever is done with one stays within `Limits::memory`, or is
//! refused.

use std::collections::BTreeMap;

use save_hecs::Result;
use save_hecs::diff::DiffOptions;
use save_hecs::file::Format;
use save_hecs::migrate::Migration;
use save_tests::{Saved, registry_of, save};

use super::*;

const MAP: u8 = 24;
const MEMORY: u64 = 4 << 20;

fn limits(memory: u64) -> Limits {
    Limits { memory, ..Limits::default() }
}

fn read(bytes: &[u8], memory: u64) -> Result<Snapshot> {
    Snapshot::from_bytes_with(
        bytes.to_vec(),
        &ReadOptions { limits: limits(memory), ..Default::default() },
    )
}

fn saved<T: Saved>(values: impl IntoIterator<Item = T>) -> Vec<u8> {
    let mut world = World::new();
    world.extend(values.into_iter().map(|value| (value,)));
    save(&world, &registry_of::<T>()).unwrap()
}

fn restore(snapshot: &Snapshot, registry: &save_hecs::Registry) -> Result<()> {
    World::new().restore_with(snapshot, RestoreOptions::new().registry(registry)).map(drop)
}

/// The names of the kinds of work on `bytes` that are refused. `other` is what it is compared with.
fn refused<T: Saved>(bytes: &[u8], other: &[u8]) -> Vec<&'static str> {
    let mut with_step = registry_of::<T>();
    let step = Migration::save(1, "", |save| {
        // The first has one value in memory at a time, and the second all.
        save.edit(("value", 1), |_| Ok(()))?;
        Ok(save.get(save.entities()[0], ("value", 1)).map(drop)?)
    });
    with_step.add_migration(step).unwrap();
    let json = WriteOptions { format: Format::Json, ..Default::default() };
    let other = read(other, MEMORY).unwrap();
    type Work<'a> = &'a dyn Fn(Snapshot) -> Result<()>;
    let works: [(&str, Work<'_>); 6] = [
        ("load", &|it| restore(&it, &registry_of::<T>())),
        ("carry", &|it| restore(&it, &no_mod())),
        ("step", &|it| restore(&it, &with_step)),
        ("verify", &|it| it.verify(save_hecs::Threads::All).map(drop)),
        ("diff", &|it| it.diff(&other, &DiffOptions::default()).map(drop)),
        ("json", &|it| it.to_bytes_with(&json).map(drop)),
    ];
    let mut refused = Vec::new();
    for (name, work) in works {
        let (peak, outcome) = memory::peak(|| read(bytes, MEMORY).and_then(work));
        assert!(peak as u64 <= MEMORY, "{name} took {peak} bytes");
        if let Err(error) = outcome {
            assert!(error.kind() == ErrorKind::Limit, "{name}: {error}");
            assert!(error.to_string().contains("Limits::memory"), "{name}: {error}");
            refused.push(name);
        }
    }
    refused
}

#[test]
fn the_default_limits_refuse_a_huge_save_before_they_take_memory() {
    let _alone = memory::alone();
    let many = |block: Block| vec![block; 3000];
    let units = many(block(FULL_BLOCK, 0, &[&[UNIT]]));
    let entities = section(3000 * FULL_BLOCK, &many(handles(FULL_BLOCK, 0)), "other", &units);

    let len = 3000 << 20;
    let zeros = block(1, len + 5, &[&[SEQ, U8, 5], &numbers(&[len]), &[0, 0, 0].repeat(3000)]);

    // A map whose keys and values take no bytes in a column.
    let len = 12_000_000;
    let entries = block(1, 128 * len + 4, &[&[MAP, UNIT, UNIT, 4], &numbers(&[len])]);
    let entries = section(1, &[handles(1, 1)], "other", &[entries]);

    for section in [entities, one(zeros), entries] {
        let bytes = file_of(&section);
        let (peak, loaded) = memory::peak(|| restore(&Snapshot::from_bytes(&bytes)?, &no_mod()));
        assert_eq!(loaded.unwrap_err().kind(), ErrorKind::Limit);
        assert!(peak < 4 << 20, "{peak} bytes");
    }
}

#[test]
fn a_large_map_is_refused_only_where_it_would_be_expanded() {
    let _alone = memory::alone();
    let map = |value: bool| saved([BTreeMap::from_iter((0..60_000u16).map(|key| (key, value)))]);
    let found = refused::<BTreeMap<u16, bool>>(&map(false), &saved([0u8]));
    assert_eq!(found, ["carry", "step", "diff", "json"]);
}

#[test]
fn a_large_map_counts_also_inside_a_packed_list() {
    let _alone = memory::alone();
    let mut maps = vec![BTreeMap::new(); 100];
    maps[70] = BTreeMap::from_iter((0..60_000u32).map(|key| (key, false)));
    let other = saved([vec![BTreeMap::from([(0u32, true)]); 100]]);
    let found = refused::<Vec<BTreeMap<u32, bool>>>(&saved([maps]), &other);
    assert_eq!(found, ["carry", "step", "diff", "json"]);
}

#[test]
fn many_small_values_count_together() {
    let _alone = memory::alone();
    let bytes = saved(vec![[0u8; 8]; 17_000]);
    assert_eq!(refused::<[u8; 8]>(&bytes, &bytes), ["carry", "step", "diff", "json"]);
}

#[test]
fn a_tile_map_is_refused_only_as_text_or_as_a_list_of_differences() {
    let _alone = memory::alone();
    let [light, dark] = [u16::MAX, 0].map(|tile| saved([vec![tile; 200_000]]));
    assert_eq!(refused::<Vec<u16>>(&light, &dark), ["diff", "json"]);
}

#[test]
fn a_save_loads_under_the_least_limit_that_lets_it_be_written() {
    let _alone = memory::alone();
    let mut registry = registry([Stone::REGISTRATION]);
    let pair = |build: &mut Builder| {
        build.root((Stone,));
        build.spawn("other", (Stone,));
        Ok(())
    };
    registry.add_prefab("pair", pair).unwrap();
    let mut world = World::new();
    for number in 0..300 {
        let name = (StableId::new(format!("pair {number}")),);
        world.spawn_prefab_with("pair", name, LevelOptions::new().registry(&registry)).unwrap();
    }
    let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&registry)).unwrap();
    let write = |memory| {
        snapshot.to_bytes_with(&WriteOptions { limits: limits(memory), ..Default::default() })
    };
    let steps = Vec::from_iter((0..MEMORY).step_by(4096));
    let least = steps[steps.partition_point(|&memory| write(memory).is_err())];
    let bytes = write(least).unwrap();
    let (peak, loaded) = memory::peak(|| restore(&read(&bytes, least)?, &registry));
    loaded.unwrap();
    assert!(peak as u64 <= least, "{peak} of {least} bytes");
}
