//! Comparing values, and carrying a player's changes over to a new baseline.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::codec::{Number, Value};

/// What names an entry of a struct, tuple or map.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Label<'a> {
    Field(&'a str),
    Key(&'a Value),
}

fn entries(value: &Value) -> Option<Vec<(Label<'_>, &Value)>> {
    Some(match value {
        Value::Struct(fields) => fields.iter().map(|(name, v)| (Label::Field(name), v)).collect(),
        Value::Map(pairs) | Value::OrderedMap(pairs) => {
            pairs.iter().map(|(key, value)| (Label::Key(key), value)).collect()
        }
        _ => return None,
    })
}

/// A hash that is equal for values that are [the same](Value::is_same).
fn digest(value: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    match value {
        _ if value.child(0).is_none() => value.hash(&mut hasher),
        Value::Set(_) | Value::Struct(_) => {
            hasher.write_u64(value.children().map(digest).fold(0, u64::wrapping_add))
        }
        Value::Map(pairs) => hasher.write_u64(pairs.iter().map(pair).fold(0, u64::wrapping_add)),
        Value::Variant(name, Some(payload)) => (name, digest(payload)).hash(&mut hasher),
        _ => value.children().for_each(|child| hasher.write_u64(digest(child))),
    }
    hasher.finish()
}

fn pair((key, value): &(Value, Value)) -> u64 {
    digest(key).rotate_left(21).wrapping_mul(digest(value) | 1)
}

fn same_pair(a: &(Value, Value), b: &(Value, Value)) -> bool {
    a.0.is_same(&b.0) && a.1.is_same(&b.1)
}

fn same_in_order<T>([a, b]: [&[T]; 2], same: impl Fn(&T, &T) -> bool) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
}

fn same_in_any_order<T, K: Ord>(
    [a, b]: [&[T]; 2],
    order: fn(&T) -> K,
    same: fn(&T, &T) -> bool,
) -> bool {
    let sorted = |items| {
        let mut items: Vec<&T> = <[T]>::iter(items).collect();
        items.sort_by_cached_key(|item| order(item));
        items
    };
    a.len() == b.len() && sorted(a).into_iter().zip(sorted(b)).all(|(a, b)| same(a, b))
}

impl Value {
    /// Whether the two differ at most in the order of fields, sets and unordered maps.
    #[doc(hidden)]
    pub fn is_same(&self, other: &Self) -> bool {
        use Value::*;
        match (self, other) {
            (Set(a), Set(b)) => same_in_any_order([a, b], digest, Self::is_same),
            (Map(a), Map(b)) => same_in_any_order([a, b], pair, same_pair),
            (Struct(a), Struct(b)) if !a.iter().map(|f| &f.0).eq(b.iter().map(|f| &f.0)) => {
                same_in_any_order([a, b], |f| f.0.clone(), |a, b| a.0 == b.0 && a.1.is_same(&b.1))
            }
            (Struct(a), Struct(b)) => same_in_order([a, b], |a, b| a.1.is_same(&b.1)),
            (Seq(a), Seq(b)) | (Tuple(a), Tuple(b)) => same_in_order([a, b], Self::is_same),
            (OrderedMap(a), OrderedMap(b)) => same_in_order([a, b], same_pair),
            (Option(Some(a)), Option(Some(b))) => a.is_same(b),
            (Variant(name, Some(a)), Variant(other, Some(b))) => name == other && a.is_same(b),
            _ => self == other,
        }
    }
}

/// The part of a merge that decides by presence. `both` gets a value that the player and a
/// patch have each changed.
pub fn merge_with(
    [base, mine, today]: [Option<&Value>; 3],
    both: impl FnOnce([&Value; 3]) -> Value,
) -> Option<Value> {
    match (base, mine, today) {
        (None, None, _) => today.cloned(),
        (Some(base), Some(mine), _) if base.is_same(mine) => today.cloned(),
        (Some(base), Some(mine), Some(today)) if !base.is_same(today) => {
            Some(both([base, mine, today]))
        }
        _ => mine.cloned(),
    }
}

/// `today`, with each field in which `mine` differs from `base`.
pub fn merge([base, mine, today]: [&Value; 3]) -> Value {
    use Value::*;
    let inner = |values: [&Value; 3]| merge_with(values.map(Some), merge).unwrap_or(Unit);
    match (base, mine, today) {
        (Option(Some(a)), Option(Some(b)), Option(Some(c))) => {
            Option(Some(inner([a, b, c]).into()))
        }
        (Variant(was, Some(a)), Variant(name, Some(b)), Variant(now, Some(c)))
            if was == name && name == now =>
        {
            Variant(name.clone(), Some(inner([a, b, c]).into()))
        }
        (Tuple(a), Tuple(b), Tuple(c))
            if a.len() == b.len() && b.len() == c.len() && !is_vector(b) =>
        {
            Tuple(a.iter().zip(b).zip(c).map(|((a, b), c)| inner([a, b, c])).collect())
        }
        _ if base.kind() == mine.kind() && mine.kind() == today.kind() => {
            merge_entries([base, mine, today]).unwrap_or_else(|| mine.clone())
        }
        _ => mine.clone(),
    }
}

/// Half of one rotation and half of another is no rotation.
fn is_vector(items: &[Value]) -> bool {
    items.iter().all(|item| matches!(item, Value::Number(Number::F32(_) | Number::F64(_))))
}

fn merge_entries(values: [&Value; 3]) -> Option<Value> {
    let lists = [entries(values[0])?, entries(values[1])?, entries(values[2])?];
    let maps = lists.each_ref().map(|list| list.iter().copied().collect::<HashMap<_, _>>());
    let added = lists[2].iter().filter(|(label, _)| !maps[1].contains_key(label));
    let (mut fields, mut pairs) = (Vec::new(), Vec::new());
    for (label, _) in lists[1].iter().chain(added) {
        match (label, merge_with(maps.each_ref().map(|map| map.get(label).copied()), merge)) {
            (Label::Field(name), Some(value)) => fields.push(((*name).into(), value)),
            (Label::Key(key), Some(value)) => pairs.push(((*key).clone(), value)),
            (_, None) => {}
        }
    }
    Some(match values[1] {
        Value::Struct(_) => Value::Struct(fields),
        Value::Map(_) => Value::Map(pairs),
        _ => Value::OrderedMap(pairs),
    })
}
