//! The library's own components, which name entities and steer what is saved.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use hecs::Entity;
use save_core::codec::Value;
use save_core::snapshot::ColumnInfo;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use twox_hash::XxHash3_64;

use crate::ecs::census::{Counted, Key, Ticket};
use crate::{Error, ErrorKind, Result};

pub(crate) const PERSISTENT_KEY: &str = "$persistent";
pub(crate) const EMPTIED_KEY: &str = "$emptied";
pub(crate) const LASTING_KEY: &str = "$lasting";
/// What the derive appends to a shared type's key, for the entities that only share.
pub(crate) const SAME_AS: &str = "/same-as";

/// A name that identifies an entity across saves, loads and processes.
///
/// A live entity whose name is in a snapshot keeps its handle and its unsaved components
/// when that snapshot is restored. A reference to a named entity finds it again even if
/// the entity itself is not saved.
///
/// ```
/// use save_hecs::prelude::*;
///
/// let mut world = hecs::World::new();
/// let door = world.spawn((StableId::new("crypt/door"), Transient));
/// assert_eq!(world.find_stable("crypt/door"), Some(door));
/// ```
#[derive(Clone)]
pub struct StableId(Arc<str>, Ticket);

impl StableId {
    /// Any text can be a name.
    pub fn new(name: impl Into<Arc<str>>) -> Self {
        Self::from_value(name.into())
    }

    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What the values of this name are counted under.
    pub(crate) fn census_key(name: &str) -> Key {
        Key(XxHash3_64::oneshot(name.as_bytes()))
    }

    /// The error for `holders` that all have `name`.
    pub(crate) fn duplicate(name: &str, holders: impl IntoIterator<Item = Entity>) -> Error {
        let holders: Vec<_> = holders.into_iter().take(8).collect();
        let message = format!("the entities {holders:?} have the same StableId, {name:?}");
        Error::new(ErrorKind::DuplicateId, message)
    }
}

impl Counted for StableId {
    type Value = Arc<str>;

    fn from_value(name: Arc<str>) -> Self {
        let ticket = Ticket::new(Self::census_key(&name));
        Self(name, ticket)
    }

    #[cfg(feature = "rollback")]
    fn value(&self) -> &Arc<str> {
        &self.0
    }

    fn ticket(&self) -> &Ticket {
        &self.1
    }
}

impl PartialEq for StableId {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl Eq for StableId {}

impl PartialOrd for StableId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for StableId {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl Hash for StableId {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl fmt::Debug for StableId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StableId").field(&self.0).finish()
    }
}

impl Borrow<str> for StableId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for StableId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for StableId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for StableId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::new)
    }
}

/// A name that the library gives to an entity without a [`StableId`], so that a reference to it
/// can wait while one of the two is out of the world.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Lasting(pub StableId);

/// Keeps an entity out of every snapshot. A restore leaves it alone, unless it goes with the
/// prefab instance or scene that built it, or the save has an entity of its [`StableId`]. It then
/// becomes that entity, and loses this marker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Transient;

/// Puts an entity in [`Scope::persistent`](crate::Scope::persistent).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Persistent;

/// Keeps a restored entity in scope that has no other component, and that no component refers to.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Emptied;

/// On a restored entity that its custom scope does not find, so that restoring the same
/// snapshot again replaces it. The number is a hash of that snapshot.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct RestoredFrom(pub u64);

/// One value of an unknown type.
#[derive(Clone)]
pub(crate) struct UnknownValue {
    pub info: Arc<ColumnInfo>,
    pub value: Value,
}

/// An entity's components of unknown types. As a component itself, it goes with its entity.
#[derive(Clone, Default)]
pub(crate) struct Unknown(pub Vec<UnknownValue>);
