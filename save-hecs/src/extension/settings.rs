//! The options of a restore, without its context.

use super::Extensions;
use crate::registry::Registry;
use crate::state::StateField;
use crate::type_map::TypeMap;
use crate::world::scope::Scope;
use crate::{Error, ErrorKind, Threads};

/// What a merge does with a saved entity whose [`StableId`](crate::StableId) is already live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnDuplicate {
    /// The merge fails.
    #[default]
    Refuse,
    /// The live entity gets the saved components, as in a restore.
    Overwrite,
    /// The live entity stays as it is, and references to the saved one lead to it.
    KeepLive,
    /// The saved entity is added without its name.
    AddUnnamed,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct RestoreSettings {
    pub registry: Option<Registry>,
    pub scope: Option<Scope>,
    /// Whether to add to the world rather than replace.
    pub merge: bool,
    pub on_duplicate: Option<OnDuplicate>,
    pub map_handles: bool,
    pub salvage: bool,
    pub threads: Threads,
    /// The values of the game's declared state, which it is sure to take.
    pub state: Vec<StateField>,
    /// Those that options have installed for this restore.
    pub extensions: Extensions,
    /// The options of features.
    pub features: TypeMap,
}

impl RestoreSettings {
    /// What happens to a saved entity whose name is live. Only a merge has a choice.
    pub(crate) fn on_duplicate(&self) -> OnDuplicate {
        if self.merge { self.on_duplicate.unwrap_or_default() } else { OnDuplicate::Overwrite }
    }

    /// Whether the live entity of a saved name stays as it is.
    pub(crate) fn keeps_live(&self) -> bool {
        self.on_duplicate() == OnDuplicate::KeepLive
    }
}

/// The error for an option that a call was given and cannot honour.
pub(crate) fn refuse_option(option: &str, why: &str) -> Error {
    Error::new(
        ErrorKind::Unsupported,
        format_args!("the option `{option}` cannot be used here: {why}"),
    )
}
