//! The name of a scene as each of its entities holds it.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use twox_hash::XxHash3_64;

/// It is saved as its text.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct SceneName {
    /// Compared first, so that a search for one scene's entities reads no other's text.
    hash: u64,
    text: Arc<str>,
}

thread_local! {
    /// Neighbours in a save are mostly in one scene, and share its text when they are loaded.
    static LAST_READ: RefCell<Option<SceneName>> = const { RefCell::new(None) };
}

impl SceneName {
    pub(super) fn new(text: Arc<str>) -> Self {
        Self { hash: XxHash3_64::oneshot(text.as_bytes()), text }
    }

    pub(super) fn as_str(&self) -> &str {
        &self.text
    }
}

impl fmt::Debug for SceneName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

impl Serialize for SceneName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de> Deserialize<'de> for SceneName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(NameVisitor)
    }
}

struct NameVisitor;

impl Visitor<'_> for NameVisitor {
    type Value = SceneName;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<SceneName, E> {
        Ok(LAST_READ.with_borrow_mut(|last| match last {
            Some(name) if name.as_str() == text => name.clone(),
            _ => last.insert(SceneName::new(text.into())).clone(),
        }))
    }
}
