//! Small files with right checksums and lying contents. They are put together from
//! `docs/format.md` alone, which this also tests. `limits` has small files whose contents are true and
//! huge, and `bulk` the memory of untyped work on tile maps.

mod bulk;
mod limits;
mod memory;

use hecs::World;
use save_hecs::file::{self, Limits, Meta, ReadOptions, WriteOptions};
use save_hecs::prelude::*;
use save_hecs::{ErrorKind, Registration};
use save_tests::{only, registry};

const UNIT: u8 = 1;
const U8: u8 = 4;
const U32: u8 = 6;
const STR: u8 = 18;
const OPTION: u8 = 20;
const SEQ: u8 = 21;
const TUPLE: u8 = 23;
const UNION: u8 = 29;
const ROWS: u8 = 30;
const LEVELS: u8 = 31;
const LINK: u8 = 32;
const FULL_BLOCK: u64 = 16_384;

fn numbers(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| postcard::to_stdvec(number).unwrap()).collect()
}

#[derive(Clone)]
struct Block {
    values: u64,
    weight: u64,
    head: Vec<u8>,
    body: Vec<u8>,
}

fn block(values: u64, weight: u64, head: &[&[u8]]) -> Block {
    Block { values, weight, head: head.concat(), body: Vec::new() }
}

/// A chunk of `u32`s that are all `byte`: four constant planes.
fn constant_words(byte: u8) -> [u8; 9] {
    [1, 0, byte, 0, 0, 0, 0, 0, 0]
}

/// Handles that are all stored in full, as id 0 with the same generation. 0 means "none".
fn handles(values: u64, generation: u8) -> Block {
    let shape = [UNION, 2, U32, TUPLE, 2, U32, U32];
    match values {
        1 => block(1, 9, &[&shape, &[1, 1], &[0; 4], &[generation, 0, 0, 0]]),
        _ => block(
            values,
            9 * values,
            &[
                &shape,
                &numbers(&[values]),
                &[0, 0, 1],
                &constant_words(0),
                &constant_words(generation),
            ],
        ),
    }
}

/// A section in which every row has the one component.
fn section(rows: u64, handles: &[Block], key: &str, blocks: &[Block]) -> Vec<u8> {
    let list = |blocks: &[Block]| {
        let entry = |block: &Block| {
            numbers(&[block.values, block.weight, block.head.len() as u64, block.body.len() as u64])
        };
        [numbers(&[blocks.len() as u64]), blocks.iter().flat_map(entry).collect()].concat()
    };
    let all = || handles.iter().chain(blocks);
    let index = [
        numbers(&[0, 0, rows, 0, 0]),
        list(handles),
        numbers(&[1, 0, key.len() as u64]),
        key.into(),
        numbers(&[1, 0, 1, 0, rows]),
        list(blocks),
        all().flat_map(|block| block.head.clone()).collect(),
    ];
    let index = index.concat();
    [
        numbers(&[0, index.len() as u64, 0]),
        index,
        all().flat_map(|block| block.body.clone()).collect(),
    ]
    .concat()
}

/// The same section with a table of checksums that claims to have `len` bytes.
fn with_table(section: &[u8], len: u64, table: &[u8]) -> Vec<u8> {
    let (_, index) = postcard::take_from_bytes::<[u64; 3]>(section).unwrap();
    let preamble = &section[..section.len() - index.len()];
    [b"\xC5SUM", preamble, &numbers(&[len]), table, index].concat()
}

fn file_of(section: &[u8]) -> Vec<u8> {
    let body = [&numbers(&[0])[..], section];
    let bytes = file::write(&Meta::default(), &body, &WriteOptions::default()).unwrap();
    assert!(bytes.len() < 400_000, "the file should be small");
    bytes
}

/// Loads it with no limit on memory, which would refuse most lies before they are found.
fn load(section: &[u8]) -> save_hecs::Result<World> {
    let limits = Limits { memory: u64::MAX, ..Limits::default() };
    let options = ReadOptions { limits, ..Default::default() };
    let snapshot = Snapshot::from_bytes_with(file_of(section), &options)?;
    let (mut world, registry) = (World::new(), registry([Registration::of::<Vec<u8>>("value")]));
    world.restore_with(&snapshot, RestoreOptions::new().registry(&registry))?;
    Ok(world)
}

fn one(value: Block) -> Vec<u8> {
    section(1, &[handles(1, 1)], "value", &[value])
}

#[derive(Saveable, serde::Serialize, serde::Deserialize)]
#[saveable("stone")]
struct Stone;

/// A game that has none of the types of these files.
fn no_mod() -> save_hecs::Registry {
    registry([Stone::REGISTRATION])
}

save_hecs::prefab!("heap", |build| {
    build.root((Stone,));
    (0..8000).for_each(|key| _ = build.spawn(&key.to_string(), (Stone,)));
    Ok(())
});

/// A save of a prefab with many parts, and of many columns with one value each.
fn many_parts_and_columns() -> Vec<u8> {
    let mut world = World::new();
    world.spawn_prefab("heap", (StableId::new("heap"),)).unwrap();
    let snapshot = world.snapshot().unwrap();
    let mut body = snapshot.body(save_hecs::Threads::ONE).unwrap().clone();
    let columns = &mut body.world.columns;
    let single = columns.iter().find(|column| column.owners.len() == 1).unwrap().clone();
    for number in 0..1500 {
        let mut column = single.clone();
        column.info.key = format!("mod.{number}");
        columns.push(column);
    }
    columns.sort_by(|one, other| one.info.cmp(&other.info));
    Snapshot::from_body(Meta::default(), body).to_bytes().unwrap()
}

#[test]
fn lies_are_refused_in_little_memory() {
    let _alone = memory::alone();
    let honest = one(block(1, 3, &[&[SEQ, U8, 1, 2], &[7, 8]]));
    // A load does not look into the table.
    for section in [&honest, &with_table(&honest, 3, &[0xff; 3])] {
        assert_eq!(only::<Vec<u8>>(&load(section).unwrap()), [7, 8]);
    }

    let many = |block: Block| vec![block; 3000];
    let (rows, huge) = (3000 * FULL_BLOCK, numbers(&[4_000_000_000]));
    let units = many(block(FULL_BLOCK, 0, &[&[UNIT]]));
    let no_names =
        many(block(FULL_BLOCK, FULL_BLOCK, &[&[STR, U8], &numbers(&[FULL_BLOCK]), &[0, 0, 0]]));
    let no_frames = Block {
        body: vec![0; 3815],
        ..block(1, 4_000_000_005, &[&[SEQ, U8, 5], &huge, &[0, 3, 1].repeat(3815)])
    };
    let deep_rows = [numbers(&[200_000]), vec![0, 2]].concat();
    let deep_rows = Block {
        body: [[SEQ; 100_000], [0xff; 100_000]].concat(),
        ..block(1, 200_000, &[&[ROWS, 0], &deep_rows])
    };
    let doubling = block(1, 64, &[&[LEVELS, 32], &[TUPLE, 2, LINK, LINK].repeat(31), &[UNIT]]);

    let cases = [
        (with_table(&honest, u64::MAX, &[]), ErrorKind::Corrupt, "past the end"),
        (section(rows, &[], "value", &[]), ErrorKind::Corrupt, "one value for each"),
        (
            section(rows, &many(handles(FULL_BLOCK, 1)), "value", &units),
            ErrorKind::Corrupt,
            "id 0 is repeated",
        ),
        (
            section(40, &[handles(40, 1)], "other", &[block(40, 0, &[&[UNIT]])]),
            ErrorKind::Corrupt,
            "id 0 is repeated",
        ),
        (
            section(rows, &many(handles(FULL_BLOCK, 0)), "$name", &no_names),
            ErrorKind::DuplicateId,
            "StableId",
        ),
        (
            section(2, &[handles(1, 1), handles(1, 1)], "other", &[block(2, 0, &[&[UNIT]])]),
            ErrorKind::Corrupt,
            "id 0 is repeated",
        ),
        (one(block(1, 5, &[&[SEQ, U8, 5], &huge])), ErrorKind::Corrupt, "larger than it claims"),
        (one(block(1, 5, &[&[SEQ, UNIT, 5], &huge])), ErrorKind::Corrupt, "larger than it claims"),
        (one(block(1, 4_000_000_005, &[&[SEQ, U8, 5], &huge])), ErrorKind::Corrupt, "ends early"),
        (one(block(1, u64::MAX, &[&[UNIT]])), ErrorKind::Limit, "decodes to"),
        (one(no_frames), ErrorKind::Corrupt, "compressed data"),
        ([&[1][..], &huge, &[1, 0]].concat(), ErrorKind::Limit, "far larger"),
        (one(block(1, 1, &[&[OPTION; 100_000]])), ErrorKind::Limit, "nests too deeply"),
        (one(deep_rows), ErrorKind::Limit, "512 levels"),
        (
            one(block(1, 0, &[&[TUPLE], &numbers(&[99_999]), &[UNIT; 99_999]])),
            ErrorKind::Corrupt,
            "larger than it claims",
        ),
        (one(doubling), ErrorKind::Corrupt, "larger than it claims"),
    ];
    for (section, kind, message) in cases {
        let (peak, loaded) = memory::peak(|| load(&section));
        let error = loaded.err().unwrap_or_else(|| panic!("{message}: it loaded"));
        assert!(error.kind() == kind && error.message().contains(message), "{message}: {error:?}");
        assert!(peak < 256 << 20, "{message}");
    }

    let bytes = many_parts_and_columns();
    let (peak, _) = memory::peak(|| Snapshot::from_bytes(&bytes).unwrap());
    assert!(peak < 256 << 20, "{} MB", peak >> 20);
}
