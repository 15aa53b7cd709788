//! Components that the player has changed and a patch has then removed, as when their mod is missing.
//!
//! The entity keeps such a one. If the builder gives it again, only what it was built as can tell
//! which of its fields are the player's. So the baseline keeps that version of the part, where steps
//! reach it, and the entity has its stamp under [`FORMER_KEY`].

use std::collections::BTreeMap;
use std::sync::Arc;

use save_core::baseline::{Baseline, Baselines, Row, Template, own_column};
use save_core::codec::{Name, Value};
use save_core::snapshot::Role;

use super::instances::SavedInstances;
use super::mix::by_todays_keys;
use crate::levels::dormant::FORMER_KEY;
use crate::registry::Registry;

/// What `row` was built as, with the references of `saved`. Its components are now `mine`.
pub(super) fn built_as(
    save: &SavedInstances,
    registry: &Registry,
    (saved, key): (&Baseline, &str),
    (row, mine): (u32, &Row),
) -> Option<Row> {
    let mut base = by_todays_keys(registry, saved.base(key, save.stamp(row))?);
    if let Some(former) = save.former(row).and_then(|stamp| saved.retired(key, stamp)) {
        for (info, value) in by_todays_keys(registry, former.clone()).0 {
            if base.get(&info.key).is_none() && mine.get(&info.key).is_some() {
                base.0.push((info, value));
            }
        }
    }
    Some(base)
}

/// The versions of parts that entities need from now on, by template, key and stamp.
#[derive(Default)]
pub(super) struct FormerParts(BTreeMap<(Template, Name, String), Row>);

impl FormerParts {
    /// Stamps `patched`, which was built as `base` of `saved`, if it keeps a component that its
    /// builder does not give `today`.
    pub(super) fn note(
        &mut self,
        (template, key): (Template, Name),
        (saved, mut base): (&Baseline, Row),
        today: &Row,
        (patched, data_version): (&mut Row, u32),
    ) {
        // The others stay beside it, for a step that reads several.
        base.0.retain(|(info, _)| patched.get(&info.key).or(today.get(&info.key)).is_some());
        if base.0.iter().all(|(info, _)| today.get(&info.key).is_some()) {
            return;
        }
        let stamp = saved.stamp_of(&base);
        let info = own_column(Role::Component, FORMER_KEY.into(), data_version);
        patched.0.push((info.into(), Value::Str(stamp.clone())));
        self.0.insert((template, key, stamp), base);
    }

    /// Gives `today` these, and those that the rows need which are not `patched`.
    pub(super) fn keep(&self, save: &SavedInstances, patched: &[u32], today: &mut Baselines) {
        let mut keep = |template: &Template, key: &str, stamp: &str, row: Option<&Row>| {
            if let (Some(today), Some(saved)) =
                (today.get_mut(template), save.baselines.get(template))
                && let Some(row) = row.or_else(|| saved.retired(key, stamp))
            {
                Arc::make_mut(today).keep_version(key, stamp, row, saved);
            }
        };
        for ((template, key, stamp), row) in &self.0 {
            keep(template, key, stamp, Some(row));
        }
        if save.formers.is_empty() {
            return;
        }
        // In the order of the rows, so that equal saves give equal baselines.
        for (row, member) in save.members.iter() {
            if let Some(stamp) = save.former(row).filter(|_| patched.binary_search(&row).is_err()) {
                let (template, key) = save.members.part(member);
                keep(template, key, stamp, None);
            }
        }
    }
}
