//! Seeded property tests of the untyped codec. The typed side is tested through worlds.

use fastrand::Rng;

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
    let items = |rng: &mut Rng| (0..rng.usize(..4)).map(|_| inner(&first, rng)).collect();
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
        13 => Value::Seq(items(rng)),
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
