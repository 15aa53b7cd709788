//! Whatever serde round-trips through a self-describing format round-trips here.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::fmt::Debug;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use save_hecs::prelude::*;
use save_tests::{Saved, reload};
use serde::{Deserialize, Serialize};

/// Twice over, since the first value of a struct is read by name and later ones by position.
#[track_caller]
fn check<T: Saved + Clone + PartialEq + Debug>(values: &[T]) {
    let twice = [values, values].concat();
    let (loaded, restored) = reload::<T, T>(twice.clone()).unwrap();
    assert_eq!(loaded, twice);
    assert_eq!(restored.dropped(), []);
    assert_eq!(save_tests::reload_through_json(twice.clone()), twice);
}

macro_rules! types {
    ($($item:item)*) => { $(#[derive(Serialize, Deserialize, Clone, Debug, PartialEq)] $item)* };
}

#[test]
fn primitives_and_collections() {
    check(&[(
        u8::MAX,
        i8::MIN,
        u16::MAX,
        i16::MIN,
        u32::MAX,
        i32::MIN,
        u64::MAX,
        i64::MIN,
        usize::MAX,
    )]);
    check(&[(u128::MAX, i128::MIN, 'ß', true, (), String::from("ü\0"))]);
    check(&[vec![], vec![vec![]], vec![vec![1u8, 2], vec![]]]);
    check(&[None, Some(None), Some(Some(()))]);
    check(&[(
        VecDeque::from([1, 2]),
        BTreeSet::from([3]),
        HashSet::<u8>::new(),
        [[1u8; 32]; 2],
        [0u8; 0],
    )]);
    check(&[HashMap::from([((1u8, Some(-2i8)), "a".to_owned()), ((3, None), String::new())])]);
    check(&[BTreeMap::from([(vec![u128::MAX], ())]), BTreeMap::new()]);
    check(&[serde_bytes::ByteBuf::from([0, 255]), serde_bytes::ByteBuf::new()]);
    check(&[(Duration::new(1, 2), 1..5, Ok::<u8, String>(1), std::path::PathBuf::from("a/b"))]);
    check(&[(glam::Vec3::X, glam::Quat::IDENTITY, glam::Mat4::IDENTITY)]);
    check(&[
        serde_json::json!({"a": [1, -2, 0.5, null, {"b": u64::MAX}]}),
        serde_json::json!("text"),
    ]);
}

#[test]
fn floats_keep_every_bit() {
    let values = [
        (f32::from_bits(0x7fa0_0001), -0.0f64),
        (-0.0, f64::from_bits(0xfff8_0000_0000_1234)),
        (0.0, 0.0),
    ];
    let values: Vec<_> = values.into_iter().cycle().take(300).collect();
    let bits = |values: &[(f32, f64)]| {
        values.iter().map(|(a, b)| (a.to_bits(), b.to_bits())).collect::<Vec<_>>()
    };
    assert_eq!(bits(&reload(values.clone()).unwrap().0), bits(&values));
}

#[test]
fn field_attributes() {
    types! {
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        struct Fields {
            #[serde(skip_serializing_if = "Option::is_none")]
            first_one: Option<u8>,
            #[serde(skip)]
            cache: u8,
            #[serde(rename = "b", alias = "a", alias = "c")]
            renamed: u8,
            #[serde(default, skip_serializing_if = "Vec::is_empty")]
            list: Vec<u8>,
        }
        #[serde(tag = "type")]
        struct Tagged { #[serde(skip_deserializing)] derived: u8, #[serde(skip_serializing, default)] secret: u8 }
        #[serde(from = "u8", into = "u8")]
        struct Converted(bool);
    }
    impl From<u8> for Converted {
        fn from(byte: u8) -> Self {
            Self(byte == 7)
        }
    }
    impl From<Converted> for u8 {
        fn from(value: Converted) -> u8 {
            7 * u8::from(value.0)
        }
    }
    let fields = |first_one, list| Fields { first_one, cache: 0, renamed: 3, list };
    check(&[
        fields(Some(1), vec![2]),
        fields(Some(1), vec![]),
        fields(None, vec![4]),
        fields(None, vec![]),
    ]);
    check(&[fields(None, vec![]), fields(Some(1), vec![2])]);
    check(&[Tagged { derived: 0, secret: 0 }]);
    check(&[Converted(true), Converted(false)]);
}

#[test]
fn a_skipped_variant_does_not_shift_the_others() {
    types! { enum Ai { Idle, #[serde(skip)] _Debug, Chase, Flee } }
    check(&[Ai::Chase, Ai::Flee, Ai::Idle]);
}

#[test]
fn every_enum_representation() {
    macro_rules! check_with {
        ($($attribute:meta)?) => {{
            types! {
                struct Inner { flag: Option<bool> }
                $(#[$attribute])?
                enum Shape { Fields { size: u8, label: String }, Wrapped(Inner), Unit }
            }
            check(&[Shape::Unit, Shape::Wrapped(Inner { flag: Some(true) }), Shape::Fields { size: 1, label: "x".into() }]);
        }};
    }
    check_with!();
    check_with!(serde(tag = "t"));
    check_with!(serde(tag = "t", content = "c"));
    check_with!(serde(untagged));

    types! {
        enum Plain { Unit, OfUnit(()), Pair(u8, i8), Empty(), NoFields {} }
        #[serde(untagged)]
        enum Buffered { Number(i32), Text(String), Inner { plain: Plain } }
    }
    let plain = [Plain::Unit, Plain::OfUnit(()), Plain::Pair(1, -1), Plain::NoFields {}];
    check(&[Plain::Empty()]);
    check(&plain);
    check(&plain.map(|plain| Buffered::Inner { plain }));
    check(&[Buffered::Number(-1), Buffered::Text("a".into())]);
}

#[test]
fn flatten_with_types_that_ask_if_the_format_is_readable() {
    bitflags::bitflags! {
        #[derive(Serialize, Deserialize, Clone, Debug, PartialEq)]
        struct Flags: u8 { const A = 1; const B = 2; }
    }
    types! {
        struct Net { address: IpAddr, flags: Flags, mode: Mode }
        enum Mode { Off, On { level: f32 } }
        struct Outer { id: u64, #[serde(flatten)] net: Net, #[serde(flatten)] rest: BTreeMap<String, u16> }
    }
    let outer = |id: u64, mode| Outer {
        id: id << 40,
        net: Net { address: Ipv4Addr::LOCALHOST.into(), flags: Flags::all(), mode },
        rest: [(format!("key{id}"), 5)].into(),
    };
    check(&[outer(1, Mode::Off), outer(2, Mode::On { level: 0.1 })]);
}

#[test]
fn recursive_types() {
    types! {
        enum Expr { Leaf(u8), Not(Box<Expr>), Pair(Box<Expr>, Box<Expr>), Call { name: String, arguments: Vec<Expr> } }
        struct List { value: u8, next: Option<Box<List>> }
    }
    fn grow(rng: &mut fastrand::Rng, depth: u32) -> Expr {
        match if depth == 0 { 0 } else { rng.u8(1..4) } {
            0 => Expr::Leaf(rng.u8(..)),
            1 => Expr::Not(grow(rng, depth - 1).into()),
            2 => Expr::Pair(grow(rng, depth - 1).into(), grow(rng, depth - 1).into()),
            _ => Expr::Call {
                name: "f".into(),
                arguments: (0..rng.u8(..3)).map(|_| grow(rng, depth - 1)).collect(),
            },
        }
    }
    let rng = &mut fastrand::Rng::with_seed(3);
    check(&(0..20).map(|_| grow(rng, 18)).collect::<Vec<_>>());

    let list = |len: u8| {
        (0..len).fold(List { value: 0, next: None }, |next, value| List {
            value,
            next: Some(next.into()),
        })
    };
    check(&[list(255)]);
}

#[test]
fn a_visitor_that_swallows_an_error_does_not_shift_later_values() {
    types! {
        struct Pair { a: u16, b: String }
        struct Narrow { a: u8, b: String }
        struct Old { pair: Pair }
        struct New { #[serde(deserialize_with = "lenient")] pair: Option<Narrow> }
    }
    fn lenient<'de, D: serde::Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Narrow>, D::Error> {
        Ok(Narrow::deserialize(deserializer).ok())
    }
    let old = [1, 300, 2, 400, 3].map(|a| Old { pair: Pair { a, b: a.to_string() } });
    let loaded: Vec<_> = reload::<Old, New>(old)
        .unwrap()
        .0
        .into_iter()
        .map(|new| new.pair.map(|pair| (pair.a, pair.b)))
        .collect();
    assert_eq!(
        loaded,
        [Some((1, "1".into())), None, Some((2, "2".into())), None, Some((3, "3".into()))]
    );
}

/// An optimised build may have several copies of a type's code, each with its own list of fields.
#[test]
fn a_struct_is_read_by_position_again_when_another_copy_of_its_code_takes_over() {
    use std::cell::Cell;

    use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};

    static LISTS: [[&str; 1]; 2] = [["x"], ["x"]];
    thread_local!(static READ_BY_NAME: Cell<usize> = const { Cell::new(0) });

    #[derive(Serialize)]
    struct Point {
        x: u8,
    }
    /// Named as serde's derive names it.
    struct __Visitor;
    impl<'de> Visitor<'de> for __Visitor {
        type Value = Point;
        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a point")
        }
        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Point, A::Error> {
            Ok(Point { x: items.next_element()?.unwrap() })
        }
        fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Point, A::Error> {
            READ_BY_NAME.set(READ_BY_NAME.get() + 1);
            Ok(Point { x: fields.next_entry::<String, _>()?.unwrap().1 })
        }
    }
    impl<'de> Deserialize<'de> for Point {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_struct("Point", &LISTS[READ_BY_NAME.get().min(1)], __Visitor)
        }
    }

    let types = save_tests::registry_of::<Point>();
    let mut world = hecs::World::new();
    world.extend((0..100).map(|x| (Point { x },)));
    let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&types)).unwrap();
    let snapshot = save_tests::through_bytes(&snapshot);

    READ_BY_NAME.set(0);
    world.restore_with(&snapshot, RestoreOptions::new().registry(&types)).unwrap();
    assert!(world.query_mut::<&Point>().into_iter().map(|point| point.x).eq(0..100));
    assert_eq!(READ_BY_NAME.get(), 2);
}
