//! What a step has declared about types that are nested in others.
//!
//! A step that rewrites a door may convert the position in it, or pass it on. Nothing in a save
//! tells which, so the version of that position is unknown after a step that does not say.

use std::collections::BTreeMap;

use save_core::codec::crate_of;
use save_core::snapshot::NestedVersions;

use super::chain::Chain;
use super::renamed::{self, FormerStep};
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

    /// What it declares about `key`.
    pub(super) fn effects_on(&self, registry: &Registry, key: &str) -> Vec<Effect> {
        let own = self.effects.iter().filter(|(named, _)| registry.canonical(named) == key);
        own.map(|(_, effect)| *effect).collect()
    }

    /// Whether the step wants the nested values of `key` up to date, under this name or an earlier one.
    pub(super) fn comes_after(
        &self,
        registry: &Registry,
        nested: &NestedVersions,
        key: &str,
    ) -> bool {
        let is_after = |key: &str| self.effects_on(registry, key).contains(&Effect::After);
        is_after(key) || renamed::lacking(registry, nested, key).iter().any(|(it, _)| is_after(it))
    }
}

/// Whether the step of `key` to version `to` is missing, or has not ruled out nested values.
pub(super) fn may_reach(registry: &Registry, key: &str, to: u32) -> bool {
    Migration::find(registry, Some(key), to).is_none_or(|step| step.nesting.reaches != Some(false))
}

/// The types that values with these versions may hold in a form that a step has yet to change.
pub(crate) fn outdated<'r>(
    registry: &'r Registry,
    nested: &NestedVersions,
) -> Vec<&'r Registration> {
    let mut outdated = Vec::new();
    for entry in registry.game_entries() {
        if is_outdated(registry, nested, entry.key, entry.version) && entry.can_nest() {
            outdated.push(entry);
        }
    }
    outdated
}

fn is_outdated(registry: &Registry, nested: &NestedVersions, key: &str, last: u32) -> bool {
    (nested.get(key).max(1)..last).any(|from| may_reach(registry, key, from + 1))
        || !renamed::lacking(registry, nested, key).is_empty()
}

/// The keys that have steps and no type, each with its last version. A later step may rename them.
fn retired_keys(registry: &Registry) -> BTreeMap<&str, u32> {
    let mut keys = BTreeMap::new();
    for step in registry.features().get::<Chain>().into_iter().flat_map(|chain| &chain.0) {
        if let Some(key) = step.component.as_deref()
            && registry.by_key(key).is_none()
        {
            let last = keys.entry(key).or_default();
            *last = step.to.max(*last);
        }
    }
    keys
}

/// Changes `nested` to what it is after `step` has rewritten the values of `holder`.
pub(super) fn pass_step(
    registry: &Registry,
    step: &Migration,
    holder: &str,
    nested: &mut NestedVersions,
    done: &mut Migrated,
) {
    let mut keys = retired_keys(registry);
    keys.retain(|key, last| is_outdated(registry, nested, key, *last));
    keys.extend(outdated(registry, nested).iter().map(|entry| (entry.key, entry.version)));
    for (key, last) in keys {
        let mut effects = step.nesting.effects_on(registry, key);
        // Without a type the values could not be found, so they have not had their steps first.
        effects.retain(|effect| *effect != Effect::After);
        let mut former = renamed::lacking(registry, nested, key);
        let mut is_explained = pass_former(registry, step, &mut former) || !effects.is_empty();
        let mut version = nested.get(key);
        // From the lowest, so that a step can do the work of several.
        for to in 2..=last {
            if effects.contains(&Effect::Converts(to)) {
                is_explained &= version.max(1) + 1 >= to && former.is_empty();
                version = version.max(to);
            }
        }
        if !is_explained {
            version = UNKNOWN;
            done.undeclared.push((holder.to_owned(), key.to_owned(), step.name.clone()));
        }
        nested.set(key, version);
        renamed::set_lacking(registry, nested, key, &former);
    }
}

/// Takes those out of `former` whose work `step` does. Returns whether it accounts for the others.
fn pass_former(registry: &Registry, step: &Migration, former: &mut Vec<FormerStep>) -> bool {
    let mut is_named = false;
    let mut is_in_order = true;
    let mut left = Vec::new();
    for (key, to) in former.drain(..) {
        let effects = step.nesting.effects_on(registry, &key);
        is_named |= !effects.is_empty();
        let is_last = |to| Migration::find(registry, Some(&key), to + 1).is_none();
        let does_it = |effect: &Effect| match *effect {
            Effect::Converts(done) => done == to || to == UNKNOWN && is_last(done),
            Effect::Before | Effect::After => false,
        };
        if effects.iter().any(does_it) {
            is_in_order &= left.is_empty();
        } else {
            left.push((key, to));
        }
    }
    *former = left;
    is_named && is_in_order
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
