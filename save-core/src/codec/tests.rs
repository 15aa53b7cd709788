//! Seeded property tests of the untyped codec. The typed side is tested through worlds.

use std::borrow::Cow;
use std::hash::BuildHasher;

use fastrand::Rng;
use foldhash::quality::FixedState;

use super::hash::Salt;
use super::*;
use crate::parallel::Threads;

const PRESETS: [Compression; 3] = [Compression::None, Compression::Default, Compression::Smallest];

/// A random value. `shape` decides its kinds and `rng` its contents, so values of one seed are
/// alike, except where `chaos` lets them stray.
fn value(mut shape: Rng, rng: &mut Rng, depth: u32, chaos: u8) -> Value {
    if rng.u8(..) < chaos {
        shape = rng.fork();
    }
    let kind = shape.u8(..if depth == 0 { 12 } else { 20 });
    let len = shape.usize(..4);
    let (first, second) = (shape.fork(), shape.fork());
    let inner = |shape: &Rng, rng: &mut Rng| value(shape.clone(), rng, depth - 1, chaos);
    let items = |rng: &mut Rng| Vec::from_iter((0..rng.usize(..4)).map(|_| inner(&first, rng)));
    let pairs = |rng: &mut Rng| {
        (0..rng.usize(..3)).map(|_| (inner(&first, rng), inner(&second, rng))).collect()
    };
    match kind {
        0 => Value::Unit,
        1 => Value::Bool(rng.bool()),
        2 => Value::Number(rng.u8(..).into()),
        3 => Value::Number(rng.i16(-300..300).into()),
        4 => Value::Number(if rng.bool() { 0 } else { rng.u32(..) }.into()),
        5 => Value::Number(f32::from_bits(rng.u32(..)).into()),
        6 => Value::Number(f64::from_bits(rng.u64(..) << rng.u32(..64)).into()),
        7 => Value::Number(rng.i128(..).into()),
        8 => Value::Char(rng.char(..)),
        9 => Value::Str((0..rng.usize(..200) / 20).map(|_| rng.char('a'..'я')).collect()),
        10 => Value::Bytes(vec![rng.u8(..); rng.usize(..140)]),
        11 => Value::Ref(rng.u64(..)),
        12 => Value::Option(rng.bool().then(|| inner(&first, rng).into())),
        13 => Value::Seq(items(rng).into()),
        14 => Value::Set(items(rng)),
        15 => Value::Tuple((0..len).map(|_| inner(&shape.fork(), rng)).collect()),
        16 => Value::Map(pairs(rng)),
        17 => Value::OrderedMap(pairs(rng)),
        18 => {
            let mut fields: Vec<_> =
                (0..len).map(|at| (format!("f{at}").into(), inner(&shape.fork(), rng))).collect();
            if rng.u8(..) < chaos {
                rng.shuffle(&mut fields);
                fields.truncate(rng.usize(..4));
            }
            Value::Struct(fields)
        }
        _ => {
            let variant = rng.u64(..20);
            Value::Variant(
                format!("V{variant}").into(),
                (variant > 2)
                    .then(|| inner(&Rng::with_seed(first.get_seed() ^ variant), rng).into()),
            )
        }
    }
}

fn values(seed: u64) -> Vec<Value> {
    let mut rng = Rng::with_seed(seed);
    let (shape, depth, chaos) = (rng.fork(), rng.u32(..6), [0, 0, 4, 60][rng.usize(..4)]);
    (0..[1, 5, 40, 1500][rng.usize(..4)])
        .map(|_| value(shape.clone(), &mut rng, depth, chaos))
        .collect()
}

fn pack(values: &[Value], preset: Compression) -> Packed {
    Block::from(Columns::from_values(values).unwrap()).pack(preset, Threads::ONE).unwrap()
}

fn unpack(packed: Packed) -> crate::Result<Vec<Value>> {
    Block::from(packed).open(Threads::All)?.to_values()
}

#[test]
fn random_values_round_trip() {
    let mut met = std::collections::HashSet::new();
    for seed in 0..400 {
        let values = values(seed);
        let packed = pack(&values, PRESETS[seed as usize % 3]);
        let shape = Block::from(packed.clone()).shape().unwrap();
        met.extend(
            [Kind::Union, Kind::Sparse, Kind::Rows]
                .into_iter()
                .filter(|&kind| shape.any(&|node| node.kind == kind)),
        );
        assert!(unpack(packed).unwrap() == values, "seed {seed}");
    }
    assert_eq!(met.len(), 3, "the seeds must reach every irregular kind");
}

#[test]
fn every_reference_is_mapped_and_visited() {
    for seed in 0..200 {
        let mut values = values(seed);
        let mut columns = Columns::from_values(&values).unwrap();
        columns.map_refs(|bits| !bits).unwrap();
        let (mut expected, mut visited) = (Vec::new(), Vec::new());
        for (index, value) in values.iter_mut().enumerate() {
            value.map_refs(|bits| {
                expected.push((index, !bits));
                !bits
            });
        }
        columns.visit_refs(|index, bits| visited.push((index, bits))).unwrap();
        assert_eq!(visited, expected, "seed {seed}");
        assert!(columns.to_values().unwrap() == values, "seed {seed}");
    }
}

#[test]
fn long_streams_of_every_pattern_round_trip() {
    let mut rng = Rng::with_seed(1);
    let patterns: [&mut dyn FnMut(u64) -> u64; 5] = [
        &mut |at| at * 3,
        &mut |at| u64::MAX - at,
        &mut |_| 7,
        &mut |at| (at % 1000) << 40,
        &mut |at| at % 2 * rng.u64(..),
    ];
    for pattern in patterns {
        // More than one chunk, and not a multiple of eight.
        let values =
            [Value::Seq((0..140_003).map(|at| Value::Number(pattern(at).into())).collect())];
        assert!(unpack(pack(&values, Compression::Default)).unwrap() == values);
    }
}

#[test]
fn damaged_blocks_never_panic() {
    let mut refused = 0;
    for seed in 0..300 {
        let (mut rng, mut values) = (Rng::with_seed(seed), values(seed));
        values.truncate(40);
        let good = pack(&values, PRESETS[seed as usize % 2]);
        for _ in 0..30 {
            let mut bad = good.clone();
            let part =
                if bad.body.is_empty() || rng.bool() { &mut bad.head } else { &mut bad.body };
            let mut bytes = part.to_vec();
            bytes[rng.usize(..part.len())] = if rng.bool() { rng.u8(..32) } else { rng.u8(..) };
            *part = bytes.into();
            refused += usize::from(unpack(bad).is_err());
        }
    }
    assert!(refused > 2000, "only {refused} were refused");
}

#[test]
fn numbers_convert_only_without_loss() {
    assert_eq!(Number::U16(255).convert(Kind::U8), Some(Number::U8(255)));
    assert_eq!(Number::U16(256).convert(Kind::U8), None);
    assert_eq!(Number::I8(-1).convert(Kind::U128), None);
    assert_eq!(
        Number::I128(i128::MIN).convert(Kind::F32).and_then(|n| n.convert(Kind::I128)),
        Some(Number::I128(i128::MIN))
    );
    assert_eq!(Number::F64(100.0).convert(Kind::U8), Some(Number::U8(100)));
    assert_eq!(Number::F64(0.5).convert(Kind::U8), None);
    assert_eq!(Number::F64(f64::INFINITY).convert(Kind::U128), None);
    assert_eq!(Number::U32(16_777_217).convert(Kind::F32), None);
    assert_eq!(Number::U64(u64::MAX).convert(Kind::F64), None);
    assert_eq!(Number::U128(u128::MAX).convert(Kind::F64), None);
    assert_eq!(Number::F64(0.1).convert(Kind::F32), Some(Number::F32(0.1)));
    assert_eq!(Number::F64(0.123_456_789_012).convert(Kind::F32), None);
    assert_eq!(Number::F64(1e300).convert(Kind::F32), None);
}

#[test]
fn no_typed_value_is_written_or_read_once_a_fact_about_serde_fails() {
    static HANDLES: Handles =
        Handles { types: Vec::new(), lowest: u64::MAX, invalid: 0, refusal: String::new() };
    let of = ValueType::of::<Plain<u8>>();
    let write = || of.encode(&HANDLES, 1, &mut Report::default(), &|out| of.write(&7u8, out));
    let columns = write().unwrap();

    crate::serde_facts::tests::OTHER_FACTS.set(Some(&[("pigs fly", || false)]));
    let read = of.decode(&HANDLES, &columns, &Some, &mut Report::default());
    for error in [write().err().unwrap(), read.unwrap_err()] {
        assert_eq!(error.kind(), crate::ErrorKind::Unsupported);
        assert!(error.message().contains("pigs fly"), "{error}");
    }
}

/// Long lists of one shape or of many, in every way that a list can be kept.
#[test]
fn nothing_depends_on_whether_a_list_is_packed() {
    let hashed = |value: &Value| FixedState::default().hash_one(value);
    let refs = |value: &Value| {
        let mut refs = Vec::new();
        value.visit_refs(&mut |bits| refs.push(bits));
        refs
    };
    for seed in 0..150 {
        let rng = &mut Rng::with_seed(seed);
        let shape = rng.fork();
        let (depth, chaos) = (seed as u32 % 4, [0, 0, 4, 60, 0][seed as usize % 5]);
        let mut element = || value(shape.clone(), rng, depth, chaos);
        let elements: Vec<Value> = (0..64 + seed).map(|_| element()).collect();
        let open = Value::Seq(elements.clone().into());
        let columns = Columns::from_values([&open]).unwrap();
        let read = columns.to_values().unwrap().remove(0);
        for mut packed in [read, Value::Seq(elements.into_iter().collect())] {
            assert!(packed == open && open.is_same(&packed), "seed {seed}");
            assert_eq!(format!("{packed:?}"), format!("{open:?}"));
            assert_eq!((hashed(&packed), refs(&packed)), (hashed(&open), refs(&open)));
            let prints = [&packed, &open].map(|it| hash::fingerprint(it, &|bits| !bits));
            assert_eq!(prints[0], prints[1], "seed {seed}");
            assert!(Columns::from_values([&packed]).unwrap() == columns, "seed {seed}");

            let mut changed = open.clone();
            for value in [&mut packed, &mut changed] {
                value.map_refs(|bits| bits ^ 1);
                *value.child_mut(63).unwrap() = Value::Str("changed".into());
            }
            assert!(packed == changed && packed != open, "seed {seed}");
        }
    }
}

#[test]
fn a_list_of_many_chunks_is_read_changed_and_hashed_as_one() {
    let number = |at: usize| Value::Number((at as u128).into());
    let mut expected = Vec::from_iter((0..20_000).map(number));
    let columns = Columns::from_values([&Value::Seq(expected.clone().into())]).unwrap();
    let Value::Seq(mut list) = columns.to_values().unwrap().remove(0) else { panic!("no list") };
    assert_eq!(list.contents().0.count(), 0);
    assert_eq!((list.get(19_999), list.get(20_000)), (expected.last(), None));
    assert_eq!(list.remove(4096), Some(expected.remove(4096)));
    assert!(list.stream_from(9000).map(Cow::into_owned).eq(expected[9000..].iter().cloned()));
    assert!(list == expected.into());

    list.edit_each(&mut |at, value| *value = number(at));
    // Only the chunk that lost an element is open.
    assert_eq!(list.contents().0.count(), 4095);
    assert!(list == (0..19_999).map(number).collect());

    // Beside many empty lists it is hashed as a column, and alone as chunks.
    let mut values = vec![Value::Seq(List::default()); 100];
    values[0] = Value::Seq(list);
    let hash =
        |values: &[Value]| hash::of_each(&Columns::from_values(values).unwrap(), Salt::numbered(0));
    assert_eq!(hash(&values[..]).unwrap()[0], hash(&values[..1]).unwrap()[0]);
}

/// In rows a name is listed once, and in columns once for each place that has it.
#[test]
fn a_list_that_has_too_many_names_to_be_packed_by_itself_is_still_read() {
    let wrap = |inner| Value::Option(Some(Box::new(inner)));
    let names = Vec::from_iter((0..260).map(|at| Name::from(at.to_string())));
    let element = |name: &Name| {
        let fields = names[..200].iter().map(|it| (it.clone(), Value::Variant(name.clone(), None)));
        Value::Struct(fields.collect())
    };
    let inner = Value::Seq(Vec::from_iter(names.iter().map(element)).into());
    let deep = (0..20).fold(inner, |inner, _| wrap(inner));
    let packed = List::from_iter([deep.clone()]);
    assert_eq!(packed.contents().0.count(), 0);
    assert!(packed.get(0) == Some(&deep));
}

#[test]
fn lists_that_nest_as_deeply_as_they_may_are_packed_within_the_stack() {
    for wrap in [Value::Seq, Value::Tuple] {
        let mut deep = Value::Unit;
        for _ in 0..MAX_DEPTH {
            deep = wrap(vec![deep].into());
        }
        let columns = Columns::from_values([&deep]).unwrap();
        let read = columns.to_values().unwrap();
        assert!(read[0] == deep && Columns::from_values(&read).unwrap() == columns);
        let prints = [&read[0], &deep].map(|it| hash::fingerprint(it, &|bits| bits));
        assert_eq!(prints[0], prints[1]);
    }
}

/// Each list finds that it has an element too large to be packed, wherever that lies.
#[test]
fn a_large_value_is_read_from_deep_inside_long_lists() {
    for position in [0, 64] {
        let mut deep = Value::Bytes(vec![7; 300_000]);
        for _ in 0..MAX_DEPTH {
            let mut elements = vec![Value::Bool(true); 64];
            elements.insert(position, deep);
            deep = Value::Seq(elements.into());
        }
        assert!(Columns::from_values([&deep]).unwrap().to_values().unwrap() == [deep]);
    }
}
