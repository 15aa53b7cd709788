//! Finds the values that today's declared state requires, and that a fixture does not have.

use save_core::snapshot::ScopeKind;

use crate::registry::Registry;
use crate::restore::options::RestoreOptions;
use crate::restore::staged::Staged;
use crate::state::RequiredFields;
use crate::{Context, Result, Snapshot, Threads};

/// What is absent from `fixture`, each with the advice. A game may have several states for several
/// kinds of save, so only the values that `sample` has count.
pub(super) fn absent_values(
    fixture: &Snapshot,
    sample: &Snapshot,
    registry: &Registry,
    context: Option<&dyn Context>,
) -> Result<Vec<(String, String)>> {
    let mut absent = Vec::new();
    let Some(RequiredFields(fields)) = registry.features().get() else { return Ok(absent) };
    let mut settings = RestoreOptions::new().registry(registry).settings;
    let scope = sample.body(Threads::All)?.world.scope;
    if fixture.body(Threads::All)?.world.scope != scope {
        return Ok(absent);
    }
    // Only the game knows the query that such a save was taken with, and a merge needs none.
    settings.merge = scope == ScopeKind::Custom;
    let sample = Staged::with_settings(sample, settings.clone(), context)?;
    let fixture = Staged::with_settings(fixture, settings, context)?;
    for field in fields {
        let Some(entry) = registry.by_type(field.registration.component_id()) else { continue };
        if sample.has_resource(entry.key) && !fixture.has_resource(entry.key) {
            absent.push((
                format!("it has no {:?}, which `{}` requires", entry.key, field.name),
                "mark the field `#[saveable(default)]`, or call `set_resource` in a step"
                    .to_owned(),
            ));
        }
    }
    Ok(absent)
}
