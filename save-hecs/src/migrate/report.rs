//! What migrations did.

use std::collections::BTreeSet;
use std::fmt;

use crate::Error;
use crate::report::Dropped;

/// A migration step that a load ran.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Applied {
    /// The key whose version it raised; `None` for a step of the whole save.
    pub component: Option<String>,
    /// The version of the component, or the data version of the save, that it led to.
    pub to: u32,
    /// What it does.
    pub description: String,
}

impl fmt::Display for Applied {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { component, to, description } = self;
        match component {
            Some(key) => write!(f, "the step of {key:?} to version {to} ({description})"),
            None => write!(f, "the step to data version {to} ({description})"),
        }
    }
}

/// What bringing a section up to date did.
#[derive(Default)]
pub(crate) struct Migrated {
    pub applied: Vec<Applied>,
    pub dropped: Vec<Dropped>,
    /// What a salvage load left out: the row, unless it is a resource, the key and the reason.
    pub skipped: Vec<(Option<u32>, String, Error)>,
    /// The keys that untyped steps changed, or would have if the save had them.
    pub changed: BTreeSet<String>,
}

impl Migrated {
    pub(super) fn note(&mut self, step: &Applied) {
        if !self.applied.contains(step) {
            self.applied.push(step.clone());
        }
    }
}
