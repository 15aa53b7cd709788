//! Compares two values, down to the fields that differ.

use std::collections::{HashMap, VecDeque};
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::entities::Entities;
use super::show;
use crate::codec::Value;
use crate::codec::hash::{self, Salt};
use crate::field_path;

/// The path to a field, and what each side has there.
type Change = (String, [Option<String>; 2]);

/// A hash that is equal for values which [`compare`] finds equal.
pub(super) fn fingerprint(value: &Value, side: &Entities<'_>) -> u64 {
    hash::fingerprint(value, &|bits| FixedState::default().hash_one(side.target(bits)))
}

/// The first `limit` places where the values differ.
pub(super) fn compare(
    values: [Option<&Value>; 2],
    sides: [&Entities<'_>; 2],
    limit: usize,
) -> Vec<Change> {
    let mut walk = Walk { sides, limit, path: String::new(), found: Vec::new() };
    walk.compare(values);
    walk.found
}

struct Walk<'a> {
    sides: [&'a Entities<'a>; 2],
    limit: usize,
    path: String,
    found: Vec<Change>,
}

impl Walk<'_> {
    fn compare(&mut self, values: [Option<&Value>; 2]) {
        use Value::*;
        let [Some(left), Some(right)] = values else { return self.report(values) };
        match (left, right) {
            (Option(Some(a)), Option(Some(b))) => self.compare([Some(a), Some(b)]),
            (Variant(name, Some(a)), Variant(other, Some(b))) if name == other => {
                self.inside(name, [Some(a), Some(b)]);
            }
            (Seq(a), Seq(b)) | (Tuple(a), Tuple(b)) => self.sequences(a, b),
            (Set(a), Set(b)) => {
                for pair in pair_by(a, b, |side, item| fingerprint(item, self.sides[side])) {
                    if pair.contains(&None) {
                        self.report(pair);
                    }
                }
            }
            (Struct(a), Struct(b)) => {
                for pair in pair_by(a, b, |_, (name, _)| Salt::named(name).mix(0)) {
                    let name = pair.iter().flatten().next().map_or("", |(name, _)| name);
                    self.inside(name, pair.map(|field| field.map(|(_, value)| value)));
                }
            }
            (Map(a), Map(b)) => self.maps(a, b),
            (OrderedMap(a), OrderedMap(b)) => {
                let before = self.found.len();
                self.maps(a, b);
                if self.found.len() == before {
                    self.report_unless_equal(left, right);
                }
            }
            _ => self.report_unless_equal(left, right),
        }
    }

    fn is_equal(&self, left: &Value, right: &Value) -> bool {
        fingerprint(left, self.sides[0]) == fingerprint(right, self.sides[1])
    }

    fn report_unless_equal(&mut self, left: &Value, right: &Value) {
        if !self.is_equal(left, right) {
            self.report([Some(left), Some(right)]);
        }
    }

    fn report(&mut self, values: [Option<&Value>; 2]) {
        if self.found.len() < self.limit {
            self.found.push((self.path.clone(), show::pair(values, self.sides)));
        }
    }

    fn inside(&mut self, step: &str, values: [Option<&Value>; 2]) {
        let len = self.path.len();
        field_path::push(&mut self.path, step);
        self.compare(values);
        self.path.truncate(len);
    }

    fn sequences(&mut self, mut left: &[Value], mut right: &[Value]) {
        // Leaving out a common end makes one inserted element one difference.
        while let ([a @ .., last], [b @ .., other]) = (left, right)
            && a.len() != b.len()
            && self.is_equal(last, other)
        {
            left = a;
            right = b;
        }
        for index in 0..left.len().max(right.len()) {
            self.inside(&format!("[{index}]"), [left.get(index), right.get(index)]);
        }
    }

    fn maps(&mut self, left: &[(Value, Value)], right: &[(Value, Value)]) {
        for pair in pair_by(left, right, |side, (key, _)| fingerprint(key, self.sides[side])) {
            let key = (0..2).find_map(|side| Some(show::value(&pair[side]?.0, self.sides[side])));
            let values = pair.map(|entry| entry.map(|(_, value)| value));
            self.inside(&format!("[{}]", key.unwrap_or_default()), values);
        }
    }
}

/// Pairs the items with equal keys, in the order of the left and then of the rest of the right.
fn pair_by<'v, T>(
    left: &'v [T],
    right: &'v [T],
    key: impl Fn(usize, &T) -> u64,
) -> Vec<[Option<&'v T>; 2]> {
    let mut waiting: HashMap<u64, VecDeque<usize>> = HashMap::new();
    for (at, item) in left.iter().enumerate() {
        waiting.entry(key(0, item)).or_default().push_back(at);
    }
    let mut pairs: Vec<_> = left.iter().map(|item| [Some(item), None]).collect();
    for item in right {
        match waiting.get_mut(&key(1, item)).and_then(VecDeque::pop_front) {
            Some(at) => pairs[at][1] = Some(item),
            None => pairs.push([None, Some(item)]),
        }
    }
    pairs
}
