//! Carrying a player's changes over to a new baseline.

use std::collections::HashMap;

use crate::codec::{Number, Value};

/// What names an entry of a struct, tuple or map.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum EntryName<'a> {
    Field(&'a str),
    Key(&'a Value),
}

fn entries(value: &Value) -> Option<Vec<(EntryName<'_>, &Value)>> {
    Some(match value {
        Value::Struct(fields) => {
            fields.iter().map(|(name, v)| (EntryName::Field(name), v)).collect()
        }
        Value::Map(pairs) | Value::OrderedMap(pairs) => {
            pairs.iter().map(|(key, value)| (EntryName::Key(key), value)).collect()
        }
        _ => return None,
    })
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
    match (base, mine, today) {
        (Option(Some(a)), Option(Some(b)), Option(Some(c))) => {
            Option(Some(merge_part([a, b, c]).into()))
        }
        (Variant(was, Some(a)), Variant(name, Some(b)), Variant(now, Some(c)))
            if was == name && name == now =>
        {
            Variant(name.clone(), Some(merge_part([a, b, c]).into()))
        }
        (Tuple(a), Tuple(b), Tuple(c))
            if a.len() == b.len() && b.len() == c.len() && !is_vector(b) =>
        {
            Tuple(a.iter().zip(b).zip(c).map(|((a, b), c)| merge_part([a, b, c])).collect())
        }
        _ if base.kind() == mine.kind() && mine.kind() == today.kind() => {
            merge_entries([base, mine, today]).unwrap_or_else(|| mine.clone())
        }
        _ => mine.clone(),
    }
}

/// Merges a part that all three values have.
fn merge_part(values: [&Value; 3]) -> Value {
    merge_with(values.map(Some), merge).unwrap_or(Value::Unit)
}

/// Whether a tuple holds only floats, and so is merged as a whole.
/// Half of one rotation and half of another is no rotation.
fn is_vector(items: &[Value]) -> bool {
    items.iter().all(|item| matches!(item, Value::Number(Number::F32(_) | Number::F64(_))))
}

fn merge_entries(values: [&Value; 3]) -> Option<Value> {
    let lists = [entries(values[0])?, entries(values[1])?, entries(values[2])?];
    let maps = lists.each_ref().map(|list| list.iter().copied().collect::<HashMap<_, _>>());
    let added = lists[2].iter().filter(|(name, _)| !maps[1].contains_key(name));
    let (mut fields, mut pairs) = (Vec::new(), Vec::new());
    for (name, _) in lists[1].iter().chain(added) {
        match (name, merge_with(maps.each_ref().map(|map| map.get(name).copied()), merge)) {
            (EntryName::Field(field), Some(value)) => fields.push(((*field).into(), value)),
            (EntryName::Key(key), Some(value)) => pairs.push(((*key).clone(), value)),
            (_, None) => {}
        }
    }
    Some(match values[1] {
        Value::Struct(_) => Value::Struct(fields),
        Value::Map(_) => Value::Map(pairs),
        _ => Value::OrderedMap(pairs),
    })
}
