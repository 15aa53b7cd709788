//! The shortcuts that only many values, or heavy ones, take.

use std::collections::BTreeMap;

use hecs::{Entity, World};
use save_core::snapshot::{Body, StoredSection};
use save_hecs::file::WriteOptions;
use save_hecs::{ErrorKind, Threads};
use save_tests::{Saved, get, load, registry_of, reload, save};
use serde::Deserializer;
use serde::de::{SeqAccess, Visitor};

use super::*;

#[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
struct Numbers {
    unsigned: (u8, u16, u32, u64),
    signed: (i8, i16, i32, i64),
    place: glam::Vec3,
    pairs: [[f64; 2]; 2],
    on: bool,
}

#[test]
fn every_kind_of_plain_number_comes_back_in_its_place() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let numbers = || Numbers {
        unsigned: (rng.u8(..), rng.u16(..), rng.u32(..), rng.u64(..)),
        signed: (rng.i8(..), rng.i16(..), rng.i32(..), rng.i64(..)),
        place: glam::Vec3::from_array([(); 3].map(|()| rng.f32())),
        pairs: [(); 2].map(|()| [rng.f64(), rng.f64()]),
        on: rng.bool(),
    };
    let saved: Vec<Numbers> = std::iter::repeat_with(numbers).take(20_000).collect();
    for len in [64, 65, 66, 20_000] {
        assert_eq!(reload::<_, Numbers>(saved[..len].to_vec()).unwrap().0, saved[..len]);
    }
}

/// Reads its number as another type where the flag is set, and swallows any error of that.
#[derive(Serialize, Clone, Copy, Debug, PartialEq)]
struct Moody(bool, u32);

impl<'de> Deserialize<'de> for Moody {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Pair;
        impl<'de> Visitor<'de> for Pair {
            type Value = Moody;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a flag and a number")
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut pair: A) -> Result<Moody, A::Error> {
                let flag = pair.next_element()?.unwrap();
                Ok(Moody(
                    flag,
                    match flag {
                        true => pair.next_element::<i64>().ok().flatten().unwrap_or(0) as u32,
                        false => pair.next_element()?.unwrap(),
                    },
                ))
            }
        }
        deserializer.deserialize_tuple(2, Pair)
    }
}

#[test]
fn a_type_that_reads_some_values_differently_gets_them_right() {
    let saved = Vec::from_iter((1..2000).map(|number| Moody(number % 300 == 0, number)));
    assert_eq!(reload::<_, Moody>(saved.clone()).unwrap().0, saved);
}

#[test]
fn a_fault_amid_plain_values_names_its_entity() {
    #[derive(Serialize, Deserialize, Clone, Copy, Debug)]
    #[serde(from = "u32")]
    struct Fragile(u32);

    impl From<u32> for Fragile {
        fn from(number: u32) -> Self {
            Self(1000 / number)
        }
    }
    let values = || (0..1000u32).map(|at| u32::from(at != 700));
    let refused = reload::<_, std::num::NonZeroU32>(values()).unwrap_err();
    assert_eq!((refused.kind(), refused.entity()), (ErrorKind::Mismatch, Some("700v1")));
    let panicked = reload::<_, Fragile>(values()).unwrap_err();
    assert_eq!((panicked.kind(), panicked.entity()), (ErrorKind::Panic, Some("700v1")));
}

#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
struct Chart {
    /// Only a probe shows that this is a reference, so each block is written twice.
    owner: Box<Entity>,
    cells: BTreeMap<u32, u64>,
}

#[test]
fn a_few_heavy_values_are_spread_and_come_back_whole() {
    let (mut world, registry) = (World::new(), registry_of::<Chart>());
    let entities = Vec::from_iter((0..9).map(|_| world.spawn(())));
    for (at, &entity) in (0..).zip(&entities) {
        let cells = (0..20_000).map(|cell| (cell, at)).collect();
        world.insert_one(entity, Chart { owner: entity.into(), cells }).unwrap();
        if at % 4 == 0 {
            world.insert_one(entity, Persistent).unwrap();
        }
    }
    let bytes = save(&world, &registry).unwrap();
    let options = SnapshotOptions::new().registry(&registry).threads(Threads::ONE);
    let snapshot = world.snapshot_with(options).unwrap();
    assert_eq!(snapshot.to_bytes().unwrap(), bytes);
    let section = &snapshot.body(Threads::ONE).unwrap().world;
    assert!(section.component("value").all(|column| column.blocks.len() > 2));

    let (loaded, restored) = load(&bytes, &registry).unwrap();
    for (saved, &entity) in restored.handles() {
        assert_eq!(
            get::<Chart>(&loaded, entity),
            Chart { owner: entity.into(), ..get(&world, *saved) }
        );
    }
    assert_eq!(restored.handles().len(), 9);
}

/// Saves on one thread and on all, and returns how many blocks the values took.
fn blocks_of<T: Saved + Clone + PartialEq>(values: &[T]) -> usize {
    let (mut world, registry) = (World::new(), registry_of::<T>());
    for (at, value) in values.iter().enumerate() {
        let entity = world.spawn((value.clone(),));
        if at % 3 == 0 {
            world.insert_one(entity, Persistent).unwrap();
        }
    }
    let bytes = save(&world, &registry).unwrap();
    let options = SnapshotOptions::new().registry(&registry).threads(Threads::ONE);
    let snapshot = world.snapshot_with(options).unwrap();
    let one_thread = WriteOptions { threads: Threads::ONE, ..WriteOptions::default() };
    assert!(snapshot.to_bytes_with(&one_thread).unwrap() == bytes);

    let (loaded, restored) = load(&bytes, &registry).unwrap();
    assert_eq!(restored.handles().len(), values.len());
    for (saved, &entity) in restored.handles() {
        assert!(get::<T>(&loaded, entity) == get(&world, *saved));
    }
    let section = &snapshot.body(Threads::ONE).unwrap().world;
    section.component("value").map(|column| column.blocks.len()).sum()
}

#[test]
fn blocks_are_cut_by_their_bytes() {
    let texts = |count: usize, len: fn(usize) -> usize| {
        Vec::from_iter((0..count).map(|at| format!("{at}{}", "x".repeat(len(at)))))
    };
    assert_eq!(blocks_of(&texts(1000, |_| 20)), 1);
    assert_eq!(blocks_of(&texts(300, |_| 1000)), 2);
    assert!(blocks_of(&texts(600, |at| if at < 20 { 0 } else { 4000 })) >= 4);
    assert!(blocks_of(&texts(40, |at| if at == 1 { 200_000 } else { 0 })) > 1);
    assert!(blocks_of(&texts(4000, |_| 2000)) >= 16);
}

#[test]
fn the_streams_of_one_heavy_value_come_back_whole() {
    let entry = |at: u32| (at, at.to_string(), at.is_multiple_of(3).then_some(at as f32));
    assert_eq!(blocks_of(&[Vec::from_iter((0..30_000).map(entry))]), 1);
}

#[test]
fn variants_keep_their_names_whatever_shifts_their_numbers() {
    #[derive(Serialize, Deserialize, Clone, Copy)]
    enum Old {
        Ash,
        Birch(u8),
        Cedar,
        Deal,
        Elm(u8),
    }

    #[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
    enum New {
        #[serde(skip)]
        _Unsaved,
        #[serde(alias = "Deal", alias = "Fir")]
        Pine,
        Elm,
        Birch(u8),
        Ash,
        #[serde(other)]
        Other,
    }
    let old = [Old::Ash, Old::Birch(7), Old::Cedar, Old::Deal, Old::Elm(1)];
    let new = [New::Ash, New::Birch(7), New::Other, New::Pine, New::Elm];
    assert_eq!(reload::<_, Vec<New>>([old.repeat(3)]).unwrap().0, [new.repeat(3)]);
}

#[test]
fn two_enums_that_share_a_column_each_get_their_own_variant() {
    #[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
    enum Side {
        Left,
        Right,
    }

    #[derive(Serialize, Deserialize, Clone, Copy, Debug, PartialEq)]
    enum Mirrored {
        Right,
        Left,
    }

    /// Holds a `Side`, or where the flag is set the same name as a `Mirrored`.
    #[derive(Clone, Copy, Debug, PartialEq)]
    struct Either(bool, Side);

    impl Serialize for Either {
        fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            match *self {
                Self(true, Side::Left) => (true, Mirrored::Left).serialize(serializer),
                Self(true, Side::Right) => (true, Mirrored::Right).serialize(serializer),
                Self(false, side) => (false, side).serialize(serializer),
            }
        }
    }

    impl<'de> Visitor<'de> for Side {
        type Value = Either;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a flag and a side")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut pair: A) -> Result<Either, A::Error> {
            if !pair.next_element::<bool>()?.unwrap() {
                return Ok(Either(false, pair.next_element()?.unwrap()));
            }
            let is_left = pair.next_element()? == Some(Mirrored::Left);
            Ok(Either(true, if is_left { Side::Left } else { Side::Right }))
        }
    }

    impl<'de> Deserialize<'de> for Either {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_tuple(2, Side::Left)
        }
    }
    let rng = &mut fastrand::Rng::with_seed(2);
    let either = |_| Either(rng.bool(), if rng.bool() { Side::Left } else { Side::Right });
    let saved = Vec::from_iter((0..50).map(either));
    assert_eq!(reload::<_, Either>(saved.clone()).unwrap().0, saved);
}

#[test]
fn large_stored_sections_give_one_file_on_any_thread_count_and_are_checked() {
    let noise = |seed| {
        let mut bytes = vec![0; 1_200_000];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        let bytes = save(&World::from_iter([(bytes,)]), &registry_of::<Vec<u8>>()).unwrap();
        Snapshot::from_bytes(&bytes).unwrap().body(Threads::ONE).unwrap().world.clone()
    };
    let cave = StoredSection::new(&noise(1), &WriteOptions::default()).unwrap();
    let stored = [("cave".to_owned(), cave.clone())].into_iter().collect();
    let snapshot = Snapshot::from_body(
        Default::default(),
        Body { world: noise(2), stored, ..Body::default() },
    );
    let mut bytes = snapshot.to_bytes().unwrap();
    let one_thread = WriteOptions { threads: Threads::ONE, ..WriteOptions::default() };
    assert!(snapshot.to_bytes_with(&one_thread).unwrap() == bytes);

    let read = Snapshot::from_bytes(&bytes).unwrap();
    assert!(
        read.body(Threads::ONE)
            .unwrap()
            .stored
            .view()
            .get("cave")
            .unwrap()
            .unwrap()
            .bytes()
            .unwrap()
            == cave.bytes().unwrap()
    );
    assert!(read.to_bytes().unwrap() == bytes);
    for at in [600_000, 1_800_000] {
        bytes[at] ^= 1;
        assert_eq!(Snapshot::from_bytes(&bytes).unwrap_err().kind(), ErrorKind::Corrupt);
        bytes[at] ^= 1;
    }
}
