//! All of a JSON file but its values and shapes, which stay text for now.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::json::meta::MetaText;
use crate::json::part::PartText;
use crate::json::plain::{Members, Text, Whole};
use crate::section::{Role, ScopeKind};

/// What the values of each role are listed under, in the order of [`Types::groups`].
pub(in crate::json) const GROUPS: [(Role, &str); 3] =
    [(Role::Component, "components"), (Role::Resource, "resources"), (Role::System, "systems")];

/// The one member that every form of the file has.
#[derive(Deserialize)]
pub(super) struct Marker {
    #[serde(rename = "save-hecs")]
    pub marker: Option<Whole<u32>>,
}

/// The file, or one of its stored sections.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `data_version` and `entities`")]
pub(super) struct Outline<'a> {
    #[serde(rename = "save-hecs")]
    pub marker: Option<Whole<u32>>,
    pub part: Option<PartText>,
    #[serde(borrow)]
    pub meta: Option<MetaText<'a>>,
    pub data_version: Whole<u32>,
    #[serde(default)]
    pub scope: Scope,
    #[serde(borrow)]
    pub entities: Vec<Entity<'a>>,
    #[serde(borrow, default)]
    pub resources: Members<'a, &'a RawValue>,
    #[serde(borrow, default)]
    pub systems: Members<'a, &'a RawValue>,
    #[serde(borrow, default)]
    pub outside: Vec<Absent<'a>>,
    #[serde(borrow, default)]
    pub types: Types<'a>,
    #[serde(default)]
    pub known_keys: Vec<String>,
    #[serde(borrow, default)]
    pub sections: Members<'a, Outline<'a>>,
}

#[derive(Default, Serialize, Deserialize)]
pub(in crate::json) struct Scope(#[serde(with = "ScopeName")] pub ScopeKind);

#[derive(Serialize, Deserialize)]
#[serde(remote = "ScopeKind", rename_all = "lowercase")]
enum ScopeName {
    All,
    Persistent,
    Custom,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an entity")]
pub(super) struct Entity<'a> {
    #[serde(borrow)]
    pub id: Option<&'a RawValue>,
    #[serde(borrow)]
    pub name: Option<&'a RawValue>,
    #[serde(borrow, default)]
    pub components: Members<'a, &'a RawValue>,
}

/// An entity that is referred to and not held.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an outside entity")]
pub(super) struct Absent<'a> {
    #[serde(borrow)]
    pub id: Option<&'a RawValue>,
    #[serde(borrow)]
    pub name: Option<Text<'a>>,
    pub state: Option<Absence>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Absence {
    Despawned,
    Unsaved,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object of types")]
pub(super) struct Types<'a> {
    #[serde(borrow)]
    components: Members<'a, Type<'a>>,
    #[serde(borrow)]
    resources: Members<'a, Type<'a>>,
    #[serde(borrow)]
    systems: Members<'a, Type<'a>>,
}

impl<'a> Types<'a> {
    pub(super) fn groups(&self) -> [&Members<'a, Type<'a>>; 3] {
        [&self.components, &self.resources, &self.systems]
    }

    /// Each key whose version is stated.
    pub(super) fn versions(&self) -> impl Iterator<Item = (&str, u32)> {
        let types = self.groups().into_iter().flat_map(|group| &group.0);
        types.filter_map(|(label, it)| Some((it.key.as_deref().unwrap_or(label), it.version?.0)))
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `version` and `shape`")]
pub(super) struct Type<'a> {
    pub version: Option<Whole<u32>>,
    pub data_version: Option<Whole<u32>>,
    pub nested: Option<Vec<String>>,
    pub key: Option<String>,
    #[serde(borrow)]
    pub shape: Option<&'a RawValue>,
}
