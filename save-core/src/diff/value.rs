//! Compares two values, down to the fields that differ.

use std::collections::{HashMap, VecDeque};
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::entities::Entities;
use super::show;
use crate::codec::hash::{self, Salt};
use crate::codec::{List, Value};
use crate::field_path;

/// Takes the path to a field and what each side has there, and says whether it wants more.
pub(super) type OnChange<'a> = &'a mut dyn FnMut(&str, [Option<String>; 2]) -> bool;

/// A hash that is equal for values which [`compare`] finds equal.
pub(super) fn fingerprint(value: &Value, side: &Entities<'_>) -> u64 {
    hash::fingerprint(value, &|bits| FixedState::default().hash_one(side.target(bits)))
}

/// Calls `on_change` for each place where the values differ.
pub(super) fn compare<'a>(
    values: [Option<&Value>; 2],
    sides: [&'a Entities<'a>; 2],
    on_change: OnChange<'a>,
) {
    Walk { sides, on_change, wants_more: true, path: String::new(), found: 0 }.compare(values);
}

struct Walk<'a> {
    sides: [&'a Entities<'a>; 2],
    on_change: OnChange<'a>,
    wants_more: bool,
    path: String,
    found: usize,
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
                let before = self.found;
                self.maps(a, b);
                if self.found == before {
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
        if self.wants_more {
            self.wants_more = (self.on_change)(&self.path, show::pair(values, self.sides));
            self.found += 1;
        }
    }

    fn inside(&mut self, step: &str, values: [Option<&Value>; 2]) {
        let len = self.path.len();
        field_path::push(&mut self.path, step);
        self.compare(values);
        self.path.truncate(len);
    }

    fn sequences(&mut self, left: &List, right: &List) {
        // Leaving out a common end makes one inserted element one difference.
        let mut common_end = 0;
        if left.len() != right.len() {
            let from_the_end = left.stream().rev().zip(right.stream().rev());
            common_end = from_the_end.take_while(|(a, b)| self.is_equal(a, b)).count();
        }
        let paired = left.len().min(right.len()) - common_end;
        for range in left.ranges_unlike(right) {
            for (index, (a, b)) in left.pairs_in(right, range.start..range.end.min(paired)) {
                if !self.wants_more {
                    return;
                }
                // Most tiles of a changed chunk are as they were, and need no path.
                if a != b || has_reference(&a) {
                    self.inside(&format!("[{index}]"), [Some(&a), Some(&b)]);
                }
            }
        }
        for (side, list) in [left, right].into_iter().enumerate() {
            let unpaired = (paired..list.len() - common_end).zip(list.stream_from(paired));
            for (index, item) in unpaired {
                if !self.wants_more {
                    return;
                }
                let mut values = [None, None];
                values[side] = Some(&*item);
                self.inside(&format!("[{index}]"), values);
            }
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

fn has_reference(value: &Value) -> bool {
    let mut found = false;
    value.visit_refs(&mut |_| found = true);
    found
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
