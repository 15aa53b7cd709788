//! Finds all that is wrong with one fixture, and what to write for each.

use std::collections::BTreeSet;

use save_core::baseline::Template;
use save_core::codec::declared::{Break, Change, DeclaredShape, Today};
use save_core::codec::{Report, missing_field, unknown_variant};
use save_core::snapshot::{Column, NestedVersions, ScopeKind, Section, StoredSections};

use super::fixture::Shapes;
use crate::ecs::handles::HANDLES;
use crate::levels::data_section;
use crate::levels::prefab::templates::builder_of;
use crate::migrate::step::Migration;
use crate::migrate::upgrade::{self, Run};
use crate::migrate::{chain, nesting, run};
use crate::registry::Registry;
use crate::restore::options::RestoreOptions;
use crate::restore::staged::Staged;
use crate::{Context, Error, ErrorKind, Result, Snapshot, Threads};

/// What broke, and the advice.
type Finding = (String, String);

/// Keys, each with the path of a field that a load leaves out.
pub(super) type Drops = BTreeSet<(String, String)>;

struct Judge<'a> {
    registry: &'a Registry,
    context: Option<&'a dyn Context>,
    found: Vec<Finding>,
    /// The keys that untyped steps change, so that their old shapes say nothing about today's.
    changed: BTreeSet<String>,
    /// What loading the values has left out.
    drops: Drops,
}

/// Judges a fixture. Leaving out `usual_drops` is no finding, unless the shapes say so.
pub(super) fn judge(
    snapshot: &Snapshot,
    shapes: Option<&Shapes>,
    registry: &Registry,
    context: Option<&dyn Context>,
    usual_drops: &Drops,
) -> Result<Vec<Finding>> {
    let mut judge = Judge::new(registry, context);
    if !judge.load_all(snapshot)? {
        return Ok(judge.found);
    }
    for (key, path) in std::mem::take(&mut judge.drops).difference(usual_drops) {
        judge.dropped(key, path);
    }
    if let Some(shapes) = shapes {
        for (key, (version, shape)) in &shapes.types {
            judge.compare(key, *version, shape, shapes);
        }
    }
    judge.finish(snapshot)
}

/// Judges the sample. Today's types wrote it, so what they leave out of it is no sign of a change:
/// it is a field with `skip_deserializing`, or part of a `lossy` type.
pub(super) fn judge_sample(
    sample: &Snapshot,
    registry: &Registry,
    context: Option<&dyn Context>,
) -> Result<(Vec<Finding>, Drops)> {
    let mut judge = Judge::new(registry, context);
    judge.load_all(sample)?;
    let drops = std::mem::take(&mut judge.drops);
    Ok((judge.finish(sample)?, drops))
}

impl<'a> Judge<'a> {
    fn new(registry: &'a Registry, context: Option<&'a dyn Context>) -> Self {
        Self { registry, context, found: Vec::new(), changed: BTreeSet::new(), drops: Drops::new() }
    }

    /// Loads the world and each stored scene. Returns whether the world's migrations went through.
    fn load_all(&mut self, snapshot: &Snapshot) -> Result<bool> {
        let body = snapshot.body(Threads::All)?;
        let mut stored = body.stored.clone();
        if !self.load(body.world.clone(), Some(&mut stored)) {
            return Ok(false);
        }
        stored.view().for_each(&mut |name, section| {
            let scene = Template::Scene(data_section::scene_of(name).into());
            if let Err(error) = builder_of(self.registry, &scene) {
                self.failed(&error);
            }
            self.load(section.open(Threads::All)?, None);
            Ok(())
        })?;
        Ok(true)
    }

    /// The findings. If there are none so far, the checks of the whole save have their say.
    fn finish(mut self, snapshot: &Snapshot) -> Result<Vec<Finding>> {
        if self.found.is_empty() && snapshot.body(Threads::All)?.world.scope != ScopeKind::Custom {
            let settings = RestoreOptions::new().registry(self.registry).settings;
            let staged = Staged::with_settings(snapshot, settings, self.context);
            if let Err(error) = staged {
                self.failed(&error);
            }
        }
        Ok(self.found)
    }

    /// Migrates and decodes a section. Returns whether the migrations went through.
    fn load(&mut self, mut section: Section, stored: Option<&mut StoredSections>) -> bool {
        let (registry, known) = (self.registry, section.known.clone());
        let run = Run { registry, salvage: false, threads: Threads::All, context: self.context };
        let migrated = upgrade::migrate(&mut section, stored, run, Some(run::run_steps))
            .inspect_err(|error| self.failed(error));
        let Ok(migrated) = migrated else { return false };
        for dropped in migrated.dropped {
            self.drops.insert((dropped.component, dropped.field));
        }
        self.changed.extend(migrated.changed);

        for column @ Column { info, .. } in &section.columns {
            let Some((_, entry)) = registry.by_key(&info.key) else {
                // What the saving game did not know either was a missing mod's.
                if known.contains(&info.key) || section.known.contains(&info.key) {
                    self.key_gone(&info.key);
                }
                continue;
            };
            // The library's own resources are read by the features that wrote them.
            if entry.is_built_in() && column.owners.is_empty() {
                continue;
            }
            let decoded = column.map_blocks(Threads::All, |first, columns| {
                let (remap, mut report) =
                    (|it| section.is_valid(it).then_some(it), Report::default());
                let values = entry.value.decode(&HANDLES, columns, &remap, &mut report);
                let index = report.failed.map(|index| first + index);
                values.map(|_| report.dropped).map_err(|error| section.locate(error, column, index))
            });
            match decoded {
                Ok(paths) => {
                    for path in paths.concat() {
                        self.drops.insert((entry.key.to_owned(), path));
                    }
                }
                Err(error) => self.failed(&error),
            }
        }
        true
    }

    /// Compares what `key` declared at `version` with the type that reads that version today.
    fn compare(&mut self, key: &str, version: u32, shape: &DeclaredShape, all: &Shapes) {
        let (registry, key) = (self.registry, self.registry.canonical(key));
        if self.changed.contains(key) {
            return;
        }
        let Some((_, entry)) = registry.by_key(key) else { return self.key_gone(key) };
        if let Err(error) = chain::check_component(registry, key, version, entry.version) {
            return self.failed(&error);
        }
        let step = Migration::find(registry, Some(key), version + 1);
        let Some(reader) = step.map_or(Some(entry.value), |step| step.old_type()) else { return };
        let write_step = match step {
            Some(_) => {
                format!("make the old type of the step to version {} as it was", version + 1)
            }
            None => self.write_step(key),
        };
        // The types in it that have had steps since are compared with those, under their own keys.
        let then = all
            .types
            .iter()
            .map(|(key, (version, _))| (registry.canonical(key).to_owned(), *version));
        let mut migrated = nesting::outdated(registry, &NestedVersions::new(then.collect()));
        migrated.retain(|nested| nested.key != key);
        let migrated: Vec<_> = migrated.iter().map(|nested| nested.saved_type_name()).collect();
        let today = Today {
            reader: &reader,
            handles: &HANDLES,
            migrated: &migrated,
            was_coarse: !all.is_fine,
        };
        for Break { path, change } in shape.breaks_in(&today) {
            let name = path.rsplit('.').next().unwrap_or_default();
            let (what, advice) = match change {
                Change::Dropped => {
                    self.dropped(key, &path);
                    continue;
                }
                Change::VariantGone if registry.is_dropped(key, &path) => continue,
                Change::VariantGone => (
                    "this variant is gone".to_owned(),
                    format!(
                        "{}; if no save can hold it, write `save_hecs::dropped!({key:?}, {path:?});`",
                        variant_advice(name, &write_step)
                    ),
                ),
                Change::Required => {
                    ("this field is new and has no default".to_owned(), field_advice(&write_step))
                }
                Change::Narrowed(old, new) => {
                    (format!("it was {old} and is now {new}"), write_step.clone())
                }
            };
            let place = Error::new(ErrorKind::Mismatch, what).in_component(key).in_field(&path);
            self.found.push((place.to_string(), advice));
        }
    }

    fn failed(&mut self, error: &Error) {
        let write_step = error.component().map(|key| self.write_step(key)).unwrap_or_default();
        let advice = match (error.kind(), unknown_variant(error.message())) {
            (ErrorKind::Mismatch, Some(name)) => variant_advice(name, &write_step),
            (ErrorKind::Mismatch, _) if missing_field(error.message()).is_some() => {
                field_advice(&write_step)
            }
            (ErrorKind::Mismatch, _) => write_step,
            (ErrorKind::Validation, _) => {
                "loosen the check, or write a migration that makes such saves pass it".to_owned()
            }
            (ErrorKind::NotFound, _) => {
                "if it was renamed, call `rename_scene` or `rename_prefab` in a step of the save"
                    .to_owned()
            }
            (ErrorKind::NewerGame, _) => "a version must never go down".to_owned(),
            // These name the step to write or to mend.
            _ => String::new(),
        };
        self.found.push((error.to_string(), advice));
    }

    fn dropped(&mut self, key: &str, path: &str) {
        if self.registry.is_dropped(key, path) {
            return;
        }
        let name = path.rsplit('.').next().unwrap_or_default();
        let place = Error::new(ErrorKind::Mismatch, "a load drops it").in_component(key);
        self.found.push((
            place.in_field(path).to_string(),
            format!(
                "if it was renamed, add `#[serde(alias = {name:?})]` to the new field; if it is \
                 meant to go, write `save_hecs::dropped!({key:?}, {path:?});`"
            ),
        ));
    }

    fn key_gone(&mut self, key: &str) {
        if !self.registry.is_dropped(key, "") {
            self.found.push((
                format!("component {key:?}: no type has this key"),
                format!(
                    "if it was renamed, add `alias = {key:?}` to the new `#[saveable(..)]`; if it \
                     is meant to go, write `save_hecs::dropped!({key:?});`"
                ),
            ));
        }
    }

    fn write_step(&self, key: &str) -> String {
        let next = self.registry.by_key(key).map_or(1, |(_, entry)| entry.version) + 1;
        let key = self.registry.canonical(key);
        format!(
            "set `version = {next}`, keep the old type under another name, and write \
             `#[migration({key:?}, to = {next})] fn step(old: Old) -> New`"
        )
    }
}

fn variant_advice(name: &str, write_step: &str) -> String {
    format!(
        "if it was renamed, add `#[serde(alias = {name:?})]` to the new variant; or {write_step}"
    )
}

fn field_advice(write_step: &str) -> String {
    format!(
        "add `#[serde(default)]`, or `#[serde(alias = \"old_name\")]` if it was renamed; or {write_step}"
    )
}
