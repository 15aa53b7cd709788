//! What a step has declared about types that are nested in others.
//!
//! A step that rewrites a door may convert the position in it, or pass it on. Nothing in a save
//! tells which, so the version of that position is unknown after a step that does not say.

use save_core::codec::crate_of;
use save_core::snapshot::NestedVersions;

use super::step::{Migration, Work};
use super::upgrade::Migrated;
use super::versions::UNKNOWN;
use crate::registry::Registry;
use crate::registry::registration::Registration;
use crate::{Error, ErrorKind, Result};

/// What a step does with a type that is nested in the values that it rewrites.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Effect {
    Before,
    After,
    Converts(u32),
}

#[derive(Clone, Default)]
pub(super) struct Nesting {
    /// By the key of the nested type.
    pub effects: Vec<(String, Effect)>,
    /// Whether the step runs on its own type where that is nested, if the game has said.
    pub reaches: Option<bool>,
    /// The crate that the step is written in.
    home: &'static str,
}

impl Nesting {
    /// For the step whose function has this type name.
    pub(super) fn of(function: &'static str) -> Self {
        Self { home: crate_of(function), ..Self::default() }
    }

    /// An option that an untyped step cannot have, if it has one.
    pub(super) fn needs_types(&self) -> Option<&'static str> {
        if self.effects.iter().any(|(_, effect)| *effect == Effect::After) {
            return Some("after");
        }
        (self.reaches == Some(true)).then_some("nested = true")
    }

    /// What it declares about `entry`.
    pub(super) fn effects_on(&self, entry: &Registration) -> Vec<Effect> {
        let own = self.effects.iter().filter(|(key, _)| entry.keys().any(|own| own == key));
        own.map(|(_, effect)| *effect).collect()
    }
}

/// The types that values with these versions may hold in a form that a step has yet to change.
pub(crate) fn outdated<'r>(
    registry: &'r Registry,
    nested: &NestedVersions,
) -> Vec<&'r Registration> {
    let mut outdated = Vec::new();
    for entry in registry.game_entries() {
        let mut lacking = nested.get(entry.key).max(1) + 1..=entry.version;
        let may_reach = |to| {
            Migration::find(registry, Some(entry.key), to)
                .is_none_or(|step| step.nesting.reaches != Some(false))
        };
        if lacking.any(may_reach) && entry.can_nest() {
            outdated.push(entry);
        }
    }
    outdated
}

/// Changes `nested` to what it is after `step` has rewritten the values of `key`.
pub(super) fn pass_step(
    registry: &Registry,
    step: &Migration,
    key: &str,
    nested: &mut NestedVersions,
    done: &mut Migrated,
) {
    for entry in outdated(registry, nested) {
        let effects = step.nesting.effects_on(entry);
        let mut version = nested.get(entry.key);
        let mut is_explained = !effects.is_empty();
        // From the lowest, so that a step can do the work of several.
        for to in 2..=entry.version {
            if effects.contains(&Effect::Converts(to)) {
                is_explained &= version.max(1) + 1 >= to;
                version = version.max(to);
            }
        }
        if !is_explained {
            version = UNKNOWN;
            done.undeclared.push((key.to_owned(), entry.key.to_owned(), step.name.clone()));
        }
        nested.set(entry.key, version);
    }
}

/// Whether `step` runs on nested values of `entry`, its type.
pub(super) fn reaches(step: &Migration, entry: &Registration) -> Result<bool> {
    let (name, type_name) = (&step.name, entry.saved_type_name());
    let message = match (step.nesting.reaches, &step.work) {
        (Some(reaches), _) => return Ok(reaches),
        (None, Work::Typed(_)) if crate_of(type_name) == step.nesting.home => return Ok(true),
        (None, Work::Typed(_)) => format!(
            "it holds a `{type_name}`, which is another crate's type; give {name} `nested = true` \
             if it applies to every such value, or `nested = false`"
        ),
        (None, Work::Untyped(_)) => format!(
            "it holds a `{type_name}`, and {name} is untyped, so it cannot run there; make it a \
             typed step, or give it `nested = false`"
        ),
    };
    Err(Error::new(ErrorKind::MigrationGap, message))
}

/// The error for a value of `holder` with a nested value of `key` whose version is unknown.
pub(super) fn unknown_version(holder: &str, key: &str, done: &Migrated) -> Error {
    let is_about_it = |(outer, nested, _): &&(String, String, _)| outer == holder && nested == key;
    let message = match done.undeclared.iter().find(is_about_it) {
        Some((.., step)) => format!(
            "it holds an old {key:?}, which {step} may have converted already; give that step \
             `before = {key:?}` if it passes such values on as they are, `after = {key:?}` if it \
             takes today's, or `converts = ({key:?}, N)` if it brings them to version N itself"
        ),
        None => format!(
            "it holds a {key:?}, and the save does not tell of which version; declare that with \
             `save_hecs::nested_version!({key:?}, N);`"
        ),
    };
    Error::new(ErrorKind::MigrationGap, message)
}

/// The error for a value of `holder` with something in it that may be a value of `key`.
pub(super) fn uncertain(holder: &str, entry: &Registration) -> Error {
    let (key, version) = (entry.key, entry.version);
    let message = format!(
        "this may be an old {key:?}, and serde hides whether it is; give {holder:?} a step that \
         converts any that it has, with `converts = ({key:?}, {version})`; or, if `{}` is \
         `transparent`, make it a plain newtype, which is saved alike and can be seen",
        entry.saved_type_name()
    );
    Error::new(ErrorKind::MigrationGap, message)
}
