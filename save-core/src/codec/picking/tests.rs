use fastrand::Rng;

use crate::codec::{Block, Columns, Value};
use crate::parallel::Threads;

/// From few enough choices that many are equal. `form` decides the shape.
fn value(form: u64, depth: u32, rng: &mut Rng) -> Value {
    let choices = &mut Rng::with_seed(form);
    let inner = [choices.u64(..), choices.u64(..)];
    let some = |rng: &mut Rng| {
        let len = if rng.u8(..60) == 0 { 130 } else { rng.usize(..3) };
        Vec::from_iter((0..len).map(|_| value(inner[0], depth - 1, rng)))
    };
    match choices.u8(..if depth == 0 { 4 } else { 12 }) {
        0 => Value::Number(rng.u16(..2).into()),
        1 => Value::Str(["", "a", "aa", "é"][rng.usize(..4)].into()),
        2 => Value::Ref(rng.u64(..2)),
        3 => Value::Unit,
        4 => Value::Option(rng.bool().then(|| value(inner[0], depth - 1, rng).into())),
        5 => Value::Seq(some(rng).into()),
        6 => Value::Set(some(rng)),
        7 => Value::Map(some(rng).into_iter().map(|it| (it, Value::Bool(true))).collect()),
        8 => Value::Tuple(Vec::from(inner.map(|it| value(it, depth - 1, rng))).into()),
        9 => {
            let fields = [("a", inner[0]), ("b", inner[1])];
            Value::Struct(fields.map(|(n, it)| (n.into(), value(it, depth - 1, rng))).into())
        }
        10 => match rng.usize(..3) {
            2 => Value::Variant("Bare".into(), None),
            at => {
                let payload = value(inner[at], depth - 1, rng);
                Value::Variant(["One", "Two"][at].into(), Some(payload.into()))
            }
        },
        _ => value(inner[rng.usize(..2)], depth - 1, rng),
    }
}

#[test]
fn picking_and_comparing_give_what_the_values_would() {
    let rng = &mut Rng::with_seed(1);
    for form in 0..250 {
        let values = [(); 2].map(|()| {
            Vec::from_iter((0..rng.usize(1..24)).map(|_| value(form, 2 + form as u32 % 2, rng)))
        });
        let [one, other] = values.each_ref().map(|it| Columns::from_values(it).unwrap());
        let mut pairs = Vec::new();
        for own in 0..one.len() as u32 {
            pairs.extend((own..one.len() as u32).zip(0..other.len() as u32).map(<[_; 2]>::from));
        }

        let is_same = |[a, b]: &[u32; 2]| values[0][*a as usize].is_same(&values[1][*b as usize]);
        let expected = Vec::from_iter(pairs.iter().map(is_same));
        assert_eq!(one.compare(&other, &pairs, Value::is_same).unwrap(), expected, "{form}");

        let indices = Vec::from_iter(pairs.iter().map(|[own, _]| *own).filter(|_| rng.bool()));
        let expected = Vec::from_iter(indices.iter().map(|at| values[0][*at as usize].clone()));
        let block = Block::from(one.pick(&indices).unwrap());
        let packed = block.compressed(Default::default(), Threads::ONE);
        let picked = packed.unwrap().open(Threads::ONE).unwrap();
        assert_eq!(picked.to_values().unwrap(), expected, "{form}");

        // As in a rollback: each value beside the same one, or beside what it has become.
        let mut later = values[0].clone();
        later[rng.usize(..one.len())] = values[1][0].clone();
        let pairs = Vec::from_iter((0..one.len() as u32).map(|at| [at, at]));
        let found = one.compare(&Columns::from_values(&later).unwrap(), &pairs, Value::eq).unwrap();
        assert_eq!(found, Vec::from_iter(values[0].iter().zip(&later).map(|(a, b)| a == b)));

        let joined = Columns::join([&one, &other]).unwrap();
        assert_eq!(joined.to_values().unwrap(), values.concat(), "{form}");
    }
}
