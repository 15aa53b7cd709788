//! A load that is refused says all that is wrong with the save.

use hecs::World;
use save_hecs::prelude::*;
use save_hecs::{Error, ErrorKind, Registration};
use save_tests::{load, registry, reload, save};
use serde::{Deserialize, Serialize};

/// Each misfit as `key/field`.
fn places(error: &Error) -> Vec<String> {
    let all = [error].into_iter().chain(error.others());
    all.map(|it| format!("{}/{}", it.component().unwrap(), it.field().unwrap_or_default()))
        .collect()
}

#[test]
fn every_misfit_of_every_field_value_and_component_is_listed_once() {
    #[derive(Serialize, Deserialize)]
    struct OldItem {
        count: i32,
        kind: OldKind,
    }
    #[derive(Serialize, Deserialize)]
    enum OldKind {
        Sword,
        Bow,
        Wand,
    }
    #[derive(Serialize, Deserialize)]
    struct OldBag {
        size: String,
        at: (u8, u8),
        items: Vec<OldItem>,
        fine: u8,
    }

    #[derive(Serialize, Deserialize)]
    struct Item {
        count: u8,
        kind: Kind,
    }
    #[derive(Serialize, Deserialize)]
    enum Kind {
        Sword,
    }
    #[derive(Serialize, Deserialize)]
    struct Point {
        x: u8,
    }
    #[derive(Serialize, Deserialize)]
    struct Bag {
        size: u8,
        at: Point,
        items: Vec<Item>,
        fine: u16,
        best: Kind,
        speed: glam::Vec3,
        weight: f32,
        label: String,
    }

    let mut world = World::new();
    for number in 0..100 {
        let (count, kind) = match number {
            40 => (300, OldKind::Bow),
            50 => (-400, OldKind::Sword),
            99 => (1, OldKind::Wand),
            _ => (1, OldKind::Sword),
        };
        let items = vec![OldItem { count: 1, kind: OldKind::Sword }, OldItem { count, kind }];
        world.spawn((OldBag { size: "big".into(), at: (1, 2), items, fine: 1 }, 1000 + number));
    }
    let old = registry([Registration::of::<OldBag>("bag"), Registration::of::<i32>("score")]);
    let new = registry([Registration::of::<Bag>("bag"), Registration::of::<u8>("score")]);
    let error = load(&save(&world, &old).unwrap(), &new).err().unwrap();

    let expected = [
        "bag/size",
        "bag/at",
        "bag/best",
        "bag/speed",
        "bag/weight",
        "bag/label",
        "bag/items[1].count",
        "bag/items[1].kind",
        "bag/items[1].kind",
        "score/",
    ];
    assert_eq!(places(&error), expected, "{error}");
    assert!(["`Bow`", "`Wand`"].iter().all(|gone| error.to_string().contains(gone)), "{error}");
}

#[test]
fn a_conversion_that_refuses_a_stand_in_is_not_blamed() {
    #[derive(Serialize, Deserialize)]
    struct Raw<T> {
        low: T,
        high: u8,
    }
    #[derive(Serialize, Deserialize, Debug)]
    #[serde(try_from = "Raw<u8>")]
    struct Even {
        low: u8,
        high: u8,
    }
    impl TryFrom<Raw<u8>> for Even {
        type Error = &'static str;

        fn try_from(Raw { low, high }: Raw<u8>) -> Result<Self, Self::Error> {
            if low.is_multiple_of(2) { Ok(Self { low, high }) } else { Err("odd") }
        }
    }
    let error = reload::<_, Even>([Raw { low: 300u32, high: 2 }]).unwrap_err();
    assert_eq!(places(&error), ["value/low"]);
}

#[test]
fn a_game_without_mods_refuses_all_unknown_keys_but_the_dropped_ones() {
    let old = registry([
        Registration::of::<u8>("kept"),
        Registration::of::<u16>("renamed"),
        Registration::of::<u32>("dropped"),
        Registration::of::<u64>("clock"),
    ]);
    let mut world = World::from_iter([(1u8, 2u16, 3u32)]);
    let snapshot =
        world.snapshot_with(SnapshotOptions::new().registry(&old).resource(&4u64)).unwrap();

    let mut new = registry([Registration::of::<u8>("kept")]);
    new.declare_dropped("dropped", &[]);
    new.refuse_unknown_keys();
    let options = RestoreOptions::new().registry(&new);
    let error = world.restore_with(&snapshot, options.clone()).unwrap_err();
    assert_eq!(
        (error.kind(), places(&error)),
        (ErrorKind::Mismatch, vec!["renamed/".into(), "clock/".into()])
    );
    assert_eq!(world.query_mut::<&u16>().into_iter().count(), 1);

    let restored = world.restore_with(&snapshot, options.salvage()).unwrap();
    assert_eq!(restored.unknown(), ["clock", "renamed"]);
}

#[test]
fn a_search_that_ends_early_says_so() {
    let error = reload::<_, u8>(["x".repeat(5 << 20)]).unwrap_err();
    assert!(error.others()[0].message().contains("may have other misfits"), "{error}");
    assert!(reload::<_, u8>(["x".to_owned()]).unwrap_err().others().is_empty());
}
