//! What could not be loaded again, or not as it is, fails when it is saved.

use std::collections::BTreeMap;

use hecs::{Entity, World};
use save_hecs::prelude::*;
use save_hecs::{Error, ErrorKind, Registration};
use save_tests::{Saved, registry, registry_of, reload, save};
use serde::{Deserialize, Serialize};

use crate::{Health, health};

fn try_save<T: Saved>(values: impl IntoIterator<Item = T>) -> Result<(), Error> {
    save(&World::from_iter(values.into_iter().map(|value| (value,))), &registry_of::<T>()).map(drop)
}

#[test]
fn a_field_left_out_without_a_default() {
    #[derive(Serialize, Deserialize)]
    struct Bag {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        items: Vec<u8>,
    }
    try_save([Bag { items: vec![1] }]).unwrap();
    let error = try_save([Bag { items: vec![1] }, Bag { items: vec![] }]).unwrap_err();
    assert_eq!(
        (error.kind(), error.entity(), error.field().as_deref()),
        (ErrorKind::Unsavable, Some("1v1"), Some("items"))
    );
}

#[test]
fn a_value_that_its_own_type_refuses() {
    #[derive(Serialize, Deserialize)]
    #[serde(try_from = "u8")]
    struct Percent(u8);
    impl TryFrom<u8> for Percent {
        type Error = &'static str;
        fn try_from(value: u8) -> Result<Self, &'static str> {
            if value <= 100 { Ok(Self(value)) } else { Err("over 100") }
        }
    }
    #[derive(Serialize, Deserialize)]
    struct Shields(Vec<Option<Percent>>);

    let shields = |value| Shields(vec![Some(Percent(value))]);
    try_save([shields(1)]).unwrap();
    let error = try_save((0..=101).map(shields)).unwrap_err();
    assert_eq!(
        error.to_string(),
        r#"component "value", entity 101v1, field `[0]`: it could not be loaded again: over 100"#
    );
}

#[test]
fn a_value_that_a_hand_written_visitor_refuses_in_a_later_save() {
    #[derive(Serialize)]
    #[serde(transparent)]
    struct Callsign(String);
    impl serde::de::Visitor<'_> for Callsign {
        type Value = Self;
        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a callsign")
        }
        fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Self, E> {
            if text.is_empty() { Err(E::custom("empty")) } else { Ok(Self(text.into())) }
        }
    }
    impl<'de> Deserialize<'de> for Callsign {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_str(Self(String::new()))
        }
    }
    try_save([(1u8, Callsign("Viper".into()))]).unwrap();
    let error = try_save([(1u8, Callsign(String::new()))]).unwrap_err();
    assert_eq!((error.kind(), error.field().as_deref()), (ErrorKind::Unsavable, Some("[1]")));
}

#[test]
fn a_tuple_or_variant_that_a_hand_written_visitor_refuses_in_a_later_save() {
    use serde::de::{EnumAccess, Error, SeqAccess, VariantAccess, Visitor};

    #[derive(Serialize)]
    struct Span(u8, u8);
    impl<'de> Visitor<'de> for Span {
        type Value = Self;
        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("tuple struct Span")
        }
        fn visit_seq<A: SeqAccess<'de>>(self, mut ends: A) -> Result<Self, A::Error> {
            match (ends.next_element()?, ends.next_element()?) {
                (Some(start), Some(end)) if start <= end => Ok(Self(start, end)),
                _ => Err(A::Error::custom("backwards")),
            }
        }
    }
    impl<'de> Deserialize<'de> for Span {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_tuple_struct("Span", 2, Self(0, 0))
        }
    }
    try_save([Span(1, 2)]).unwrap();
    assert_eq!(try_save([Span(2, 1)]).unwrap_err().kind(), ErrorKind::Unsavable);

    #[derive(Serialize)]
    enum Roll {
        Die(u8),
    }
    impl<'de> Visitor<'de> for Roll {
        type Value = Self;
        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("enum Roll")
        }
        fn visit_enum<A: EnumAccess<'de>>(self, data: A) -> Result<Self, A::Error> {
            match data.variant::<String>()?.1.newtype_variant()? {
                pips @ 1..=6 => Ok(Self::Die(pips)),
                _ => Err(A::Error::custom("no such side")),
            }
        }
    }
    impl<'de> Deserialize<'de> for Roll {
        fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_enum("Roll", &["Die"], Self::Die(1))
        }
    }
    try_save([Roll::Die(6)]).unwrap();
    assert_eq!(try_save([Roll::Die(7)]).unwrap_err().kind(), ErrorKind::Unsavable);
}

#[test]
fn what_serdes_buffer_cannot_carry() {
    #[derive(Serialize, Deserialize)]
    #[serde(tag = "type")]
    enum Tagged {
        Id { id: u128 },
    }
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Float {
        Short(f32),
        Long(f64),
    }
    assert_eq!(try_save([Tagged::Id { id: 1 }]).unwrap_err().kind(), ErrorKind::Unsavable);
    try_save([Float::Short(0.5)]).unwrap();
    assert!(
        try_save([Float::Short(0.5), Float::Long(0.123_456_789_012)])
            .unwrap_err()
            .message()
            .contains("expected f32, found f64")
    );
}

#[test]
fn nesting_past_the_limit() {
    #[derive(Serialize, Deserialize)]
    struct Nest(Option<Box<Nest>>);
    let nest = |depth| (1..depth).fold(Nest(None), |inner, _| Nest(Some(inner.into())));
    try_save([nest(512)]).unwrap();
    assert_eq!(try_save([nest(513)]).unwrap_err().kind(), ErrorKind::Limit);
}

#[test]
fn a_serializer_that_fails_or_panics() {
    #[derive(Saveable, Deserialize, Clone, Copy)]
    #[saveable("moody")]
    struct Moody(bool);
    impl Serialize for Moody {
        fn serialize<S: serde::Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            if self.0 { panic!("no") } else { Err(serde::ser::Error::custom("never")) }
        }
    }
    let failure = |panics| {
        World::from_iter([(StableId::new("cat"), Moody(panics))])
            .snapshot()
            .unwrap()
            .to_bytes()
            .unwrap_err()
    };
    assert_eq!(failure(false).to_string(), r#"component "moody", entity "cat": never"#);
    assert_eq!(
        (failure(true).kind(), failure(true).component()),
        (ErrorKind::Panic, Some("moody"))
    );
}

#[test]
fn a_component_that_the_game_has_borrowed() {
    let mut world = World::new();
    let entity = world.spawn((health(1),));
    let _held = world.get::<&mut Health>(entity).unwrap();
    assert!(world.snapshot().unwrap_err().message().contains("Health already borrowed"));
}

macro_rules! types {
    ($($item:item)*) => { $(#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)] $item)* };
}

/// `good` saves, and `bad` then fails at `field`, with the cure; unless the type is `lossy`.
#[track_caller]
fn only_saves<T: Saved + Clone>(good: &[T], bad: T, field: &str) {
    try_save(good.to_vec()).unwrap();
    let all = [good, &[bad]].concat();
    let error = try_save(all.clone()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsavable, "{error}");
    assert_eq!(error.entity(), Some(&*format!("{}v1", good.len())), "{error}");
    assert_eq!(error.field().unwrap_or_default(), field, "{error}");
    assert!(error.message().contains("`lossy`"), "{error}");

    let world = World::from_iter(all.into_iter().map(|value| (value,)));
    save(&world, &registry([Registration::of::<T>("value").lossy()])).unwrap();
}

fn is_zero(number: &u8) -> bool {
    *number == 0
}

#[test]
fn an_untagged_variant_that_an_earlier_one_takes() {
    types! {
        #[serde(untagged)] enum Shot { Plain { power: u8 }, Fire { power: u8, heat: u8 } }
        #[serde(untagged)] enum Door { Locked { id: u8, key: Option<u8> }, Open { id: u8 } }
        enum Side { Left }
        #[serde(untagged)] enum Label { Side(Side), Text(String) }
    }
    let fire = Shot::Fire { power: 1, heat: 2 };
    only_saves(&[Shot::Plain { power: 1 }], fire.clone(), "heat");
    only_saves(&[], BTreeMap::from([(1u8, vec![fire])]), "[0][0].heat");
    only_saves(&[Door::Locked { id: 1, key: None }], Door::Open { id: 1 }, "key");
    let text = |text: &str| Label::Text(text.into());
    only_saves(&[Label::Side(Side::Left), text("up")], text("Left"), "");
}

#[test]
fn untagged_variants_that_are_written_alike() {
    types! {
        #[serde(untagged)] enum Aim { Cell(u64), Foe(Entity) }
        #[serde(untagged)] enum Pace { Walk(u8), Run(u8), Named(String) }
        #[serde(untagged)] enum Switch { On, Off }
        struct Plan { pace: Option<Pace> }
        #[serde(untagged)] enum Apart { Wide { x: u8, w: u8 }, Tall { x: u8, h: u8 }, Dot(u8) }
    }
    only_saves(&[], Aim::Foe(Entity::DANGLING), "");
    only_saves(&[], Switch::Off, "");
    let plan = |pace| Plan { pace: Some(pace) };
    only_saves(&[plan(Pace::Named("jog".into()))], plan(Pace::Run(1)), "pace");
    try_save([Apart::Wide { x: 1, w: 2 }, Apart::Tall { x: 1, h: 2 }, Apart::Dot(1)]).unwrap();
}

#[test]
fn a_variant_that_is_written_and_not_read() {
    types! {
        enum Mood { Calm, #[serde(skip_deserializing)] Wild, #[serde(other)] Other }
        #[serde(tag = "is")] enum Tagged { Calm, #[serde(rename(serialize = "W"))] Wild, #[serde(other)] Other }
    }
    only_saves(&[Mood::Calm, Mood::Other], Mood::Wild, "");
    only_saves(&[Tagged::Calm, Tagged::Other], Tagged::Wild, "is");
}

#[test]
fn a_field_that_does_not_come_back() {
    types! {
        struct Ammo { #[serde(rename(serialize = "n"), default)] count: u8 }
        struct Lives { #[serde(default = "three", skip_serializing_if = "is_zero")] left: u8 }
        struct Extras { hat: Option<u8> }
        struct Hero { #[serde(flatten)] extras: Option<Extras> }
    }
    fn three() -> u8 {
        3
    }
    only_saves(&[Ammo { count: 0 }], Ammo { count: 9 }, "n");
    only_saves(&[Lives { left: 1 }], Lives { left: 0 }, "left");
    only_saves(&[Hero { extras: Some(Extras { hat: None }) }], Hero { extras: None }, "hat");
}

#[test]
fn fields_that_come_back_in_other_places() {
    types! {
        struct Shifted(#[serde(skip_serializing, default)] u8, #[serde(default)] u8);
        struct Gap(#[serde(skip_serializing_if = "is_zero")] u8, #[serde(default)] u8);
        struct Tail(u8, #[serde(default, skip_serializing_if = "is_zero")] u8);
        struct Crossed { #[serde(rename(serialize = "y"))] x: u8, #[serde(rename(serialize = "x"))] y: u8 }
    }
    only_saves(&[Shifted(0, 0)], Shifted(0, 5), "");
    only_saves(&[Gap(1, 2)], Gap(0, 2), "");
    only_saves(&[], Crossed { x: 1, y: 2 }, "");
    try_save([Tail(1, 2), Tail(1, 0)]).unwrap();
}

#[test]
fn deliberate_conversions_still_save() {
    types! {
        #[serde(from = "(u8, u8)")] struct Span(u8, u8);
        struct Volume { #[serde(deserialize_with = "clamp")] level: u8, limit: u8, span: Span }
        struct Cached { #[serde(skip_deserializing)] sum: u8 }
        #[serde(tag = "is")] enum Setting { Volume(Volume) }
    }
    impl From<(u8, u8)> for Span {
        fn from((a, b): (u8, u8)) -> Self {
            Self(a.min(b), a.max(b))
        }
    }
    fn clamp<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<u8, D::Error> {
        Ok(u8::deserialize(deserializer)?.min(10))
    }
    let loud = Volume { level: 12, limit: 10, span: Span(5, 1) };
    let tamed = Volume { level: 10, limit: 10, span: Span(1, 5) };
    let (loaded, restored) = reload::<_, Setting>([Setting::Volume(loud.clone())]).unwrap();
    assert_eq!((loaded, restored.is_lossless()), (vec![Setting::Volume(tamed.clone())], true));
    assert_eq!(reload::<_, Volume>([loud]).unwrap().0, [tamed]);
    try_save([Cached { sum: 4 }]).unwrap();
}

#[test]
fn the_derive_takes_lossy() {
    #[derive(Saveable, Serialize, Deserialize)]
    #[saveable("either", lossy, manual)]
    #[serde(untagged)]
    enum Either {
        First(u8),
        Second(u8),
    }
    save(&World::from_iter([(Either::Second(1),)]), &registry([Either::REGISTRATION])).unwrap();
}

#[test]
fn bytes_and_vectors_are_tried_only_once() {
    use std::sync::atomic::{AtomicUsize, Ordering};
    static DROPS: AtomicUsize = AtomicUsize::new(0);

    #[derive(Serialize, Deserialize)]
    struct Chunk {
        tiles: serde_bytes::ByteBuf,
        at: glam::Vec3,
        size: (u8, [u8; 2]),
    }
    impl Drop for Chunk {
        fn drop(&mut self) {
            DROPS.fetch_add(1, Ordering::Relaxed);
        }
    }
    let chunk = || Chunk { tiles: vec![7; 100].into(), at: glam::Vec3::ONE, size: (1, [2, 3]) };
    try_save([chunk()]).unwrap();
    DROPS.store(0, Ordering::Relaxed);
    try_save([chunk()]).unwrap();
    assert_eq!(DROPS.load(Ordering::Relaxed), 1, "a trial load makes another");
}
