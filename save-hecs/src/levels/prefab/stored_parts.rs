//! Which of its parts a stored scene has lost. Only its record tells, so that is opened where a
//! patch concerns a reference to one of them, and stays stored.

use std::collections::HashSet;

use hecs::World;
use save_core::baseline::{Baseline, Members, Template, sections_in};
use save_core::codec::Name;
use save_core::snapshot::Section;

use crate::Result;
use crate::context::Context;
use crate::extension::Order;
use crate::extension::incoming::Incoming;
use crate::levels::dormant::DormantRows;
use crate::world::ledger::Ledger;

/// The keys of the parts that were destroyed in `scene` or taken out of it, or `None` if it is not
/// among the stored scenes of `save` or of the `world` that this joins.
pub(super) fn gone_from(
    scene: &str,
    save: &Incoming,
    world: &World,
    context: Option<&dyn Context>,
) -> Result<Option<HashSet<Name>>> {
    let mut record = save.stored.view().get(scene)?;
    if record.is_none() && !save.replaces_game() {
        record =
            Ledger::read(world, |ledger| ledger.stored.view().get(scene)).transpose()?.flatten();
    }
    let Some(record) = record else { return Ok(None) };
    let template = Template::Scene(scene.into());
    let gone = record.open(save.settings.threads).and_then(|it| gone(&template, it, save, context));
    gone.map(Some).map_err(|error| error.prefixed(format_args!("the record of the {template}")))
}

fn gone(
    scene: &Template,
    record: Section,
    save: &Incoming,
    context: Option<&dyn Context>,
) -> Result<HashSet<Name>> {
    let threads = save.settings.threads;
    // Steps may rename its keys, and add or remove parts.
    let record = save.stage_nested(record, Order::Levels, context)?;
    let mut gone = HashSet::new();
    for (template, section) in sections_in(&record, |_| true, save.limits, threads)? {
        if template == *scene {
            let section = save.stage_nested(section, Order::Levels, context)?;
            gone.extend(Baseline::read(scene, section)?.parts().keys().cloned());
        }
    }
    let (members, dormant) = (Members::of(&record, threads)?, DormantRows::of(&record));
    let mut present = Vec::new();
    for (row, member) in members.iter() {
        match members.part(member) {
            (template, _) if template != scene => {}
            (_, key) if dormant.is_marker(row) => _ = gone.insert(key.clone()),
            (_, key) => present.push(key),
        }
    }
    for key in present {
        gone.remove(key);
    }
    Ok(gone)
}
