//! Stricter and kinder stand-ins for what serde_json would read by itself.

use std::borrow::Cow;
use std::collections::HashSet;
use std::fmt;
use std::hash::Hash;
use std::marker::PhantomData;

use serde::de::{Error as _, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::number;
use crate::codec::Kind;
use crate::json_text::LARGEST_EXACT;

/// A string that is borrowed from the file unless it has escapes.
#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

/// An unsigned integer, which may also be spelt `100.0` or `"100"`.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Whole<T>(pub T);

impl<'de, T: TryFrom<u128> + TryFrom<i128>> Deserialize<'de> for Whole<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = <&RawValue>::deserialize(deserializer)?.get();
        let whole = number::parse(text.trim_matches('"'), Kind::U64).and_then(|it| it.to_integer());
        let expected = std::any::type_name::<T>();
        whole
            .map(Self)
            .ok_or_else(|| D::Error::custom(format!("expected {expected}, found {text:.40}")))
    }
}

impl<T: Copy + Into<u64>> Serialize for Whole<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.into() {
            exact @ ..=LARGEST_EXACT => serializer.serialize_u64(exact),
            large => serializer.collect_str(&large),
        }
    }
}

/// The members of an object, in order. No key may come twice.
pub(super) struct Members<'a, T>(pub Vec<(Cow<'a, str>, T)>);

impl<T> Default for Members<'_, T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Members<'_, T> {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<T: Serialize> Serialize for Members<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de: 'a, 'a, T: Deserialize<'de>> Deserialize<'de> for Members<'a, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MembersVisitor(PhantomData))
    }
}

struct MembersVisitor<'a, T>(PhantomData<Members<'a, T>>);

impl<'de: 'a, 'a, T: Deserialize<'de>> Visitor<'de> for MembersVisitor<'a, T> {
    type Value = Members<'a, T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((Text(key), value)) = entries.next_entry()? {
            members.push((key, value));
        }
        match find_repeat(&members, |(key, _)| key) {
            Some((key, _)) => {
                Err(A::Error::custom(format!("duplicate key {key:?} in the object that ends")))
            }
            None => Ok(Members(members)),
        }
    }
}

/// The first item whose key an earlier one has.
#[inline]
pub(super) fn find_repeat<'a, T, K: Eq + Hash>(
    items: &'a [T],
    key: impl Fn(&'a T) -> K,
) -> Option<&'a T> {
    if items.len() <= 12 {
        let repeats = |&at: &usize| items[..at].iter().any(|item| key(item) == key(&items[at]));
        return (1..items.len()).find(repeats).map(|at| &items[at]);
    }
    let mut seen = HashSet::with_capacity(items.len());
    items.iter().find(|item| !seen.insert(key(item)))
}
