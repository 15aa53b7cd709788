//! What a prefab or an authored scene was when a save was made.
//!
//! In memory a [`Section`](crate::section::Section) holds whole values, and beside them the [`Baseline`] of each
//! [`Template`] that built some of its entities. Only its bytes leave out what the baselines say:
//! `deltas` subtracts them on the way out and adds them on the way in. [`Members`] finds which
//! row is which part of which instance, and [`merge()`] carries what the player changed over to a
//! template that a patch has changed too, keeping `whole` values whole and heeding [`Pins`].
//! A scene's [`Parts`] stay a `table` of columns, with which a [`BaseFinder`] compares a section's.

mod bases;
mod deltas;
mod entries;
mod included;
mod members;
mod merge;
mod part_list;
mod parts;
mod pins;
mod stored;
mod table;
mod whole;

pub use bases::BaseFinder;
pub(crate) use deltas::{with_values, without_values};
pub use entries::are_same;
pub use included::{Included, Inclusion};
pub use members::{Member, Members};
pub use merge::{Merged, merge, merge_one_sided};
pub use part_list::Parts;
pub use parts::{Baseline, Kept};
pub use pins::Pins;
pub(crate) use stored::read_all;
pub use stored::sections_in;
pub use whole::{FieldList, WholeTypes, is_whole_type};

pub use crate::section::{Row, Rows};

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::codec::Name;
use crate::section::{ColumnInfo, Role};

/// The key of the component that names the prefab of an instance's root.
pub const PREFAB_KEY: &str = "$prefab";
/// The key of the component that says which part of a template an entity is.
pub const PART_KEY: &str = "$part";
/// The key of the component that holds a part's own key in the section of a baseline.
pub const BUILT_KEY: &str = "$key";
/// What the keys of the resources that hold baselines start with.
pub const BASELINE_PREFIX: &str = "$baseline:";
/// The key of the component that holds an entity's [`Pins`].
pub const PINS_KEY: &str = "$pinned";

/// What builds entities.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Template {
    /// The prefab of this name. Its root has the empty key.
    Prefab(Name),
    /// The scene of this name.
    Scene(Name),
}

impl Template {
    /// Its name.
    pub fn name(&self) -> &Name {
        let (Self::Prefab(name) | Self::Scene(name)) = self;
        name
    }

    fn kind(&self) -> &'static str {
        if matches!(self, Self::Prefab(_)) { "prefab" } else { "scene" }
    }

    /// The key of the resource that holds its baseline.
    pub fn baseline_key(&self) -> String {
        format!("{BASELINE_PREFIX}{}:{}", self.kind(), self.name())
    }

    /// The template whose baseline the column holds, if it holds one.
    pub fn of_column(info: &ColumnInfo) -> Option<Self> {
        match info.key.strip_prefix(BASELINE_PREFIX)?.split_once(':')? {
            _ if info.role != Role::Resource => None,
            ("prefab", name) => Some(Self::Prefab(name.into())),
            ("scene", name) => Some(Self::Scene(name.into())),
            _ => None,
        }
    }
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.kind(), self.name())
    }
}

/// What a reference in a baseline points at.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Link {
    /// The part of the same instance that has this key.
    Part(Name),
    /// The entity with this `StableId`.
    Named(Name),
    /// The handle that stands for no entity.
    Dangling,
    /// An entity that cannot be found again.
    Nothing,
}

/// Baselines by their template.
pub type Baselines = BTreeMap<Template, Arc<Baseline>>;

/// What identifies a column of one of the library's own types.
pub fn own_column(role: Role, key: String, data_version: u32) -> ColumnInfo {
    ColumnInfo { role, key, version: 1, data_version, nested: Default::default() }
}

/// Whether a `member` has just the components of `base`, besides the one that makes it a member.
pub fn is_as_built(member: &Row, base: &Row) -> bool {
    member.0.len() == base.0.len() + 1 && member.get(PART_KEY).is_some() && base.is_within(member)
}
