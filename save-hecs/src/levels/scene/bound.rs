//! Keeps the parked handles from growing without end in very long play.

use foldhash::HashSet;
use hecs::World;

use super::away::Away;
use super::parked::ParkedEntity;
use crate::Result;
use crate::capture;
use crate::extension::capture::Purpose;
use crate::levels::methods::LevelOptions;
use crate::registry::Registry;
use crate::report::{Warning, WarningKind};
use crate::world::ledger::Ledger;

/// The default of [`LevelOptions::most_parked`].
const MOST_PARKED: usize = 1 << 18;
/// How far below the bound one search may take the count. The frame waits for all of those.
const MOST_AT_ONCE: usize = 8192;

/// Past the bound, releases the handles of the scenes that were left longest ago, apart from those
/// that saved data refers to. It goes some way below the bound, so that searches are rare.
///
/// The warning says why it could not tell which those are.
pub(super) fn enforce(
    world: &mut World,
    registry: &Registry,
    options: &LevelOptions<'_>,
) -> Option<Warning> {
    let most = options.most_parked.unwrap_or(MOST_PARKED);
    if Away::of(world).is_none_or(|away| away.parked.counted() <= most) {
        return None;
    }
    // Without an answer every handle may be needed, so all are kept.
    let referred = referred(world, registry, options);
    Away::edit(world, registry, |away, world| {
        while away.parked.counted() > most - MOST_AT_ONCE.min(most / 4) {
            let Some(name) = away.parked.counting().next().map(|it| it.name.clone()) else { break };
            let mut entities = away.parked.take(&name);
            let is_needed = |entity: &mut ParkedEntity| {
                referred.as_ref().map_or(true, |referred| referred.contains(&entity.handle))
            };
            let kept = entities.extract_if(.., is_needed).collect();
            away.parked.release_each(&entities);
            away.parked.insert(name, kept, false);
        }
        away.parked.refill_for_a_scene(world);
    });
    let message = format!("no handle of a stored scene can be released: {}", referred.err()?);
    Some(Warning::general(WarningKind::Reference, message))
}

/// The handles that are not in `world`, and that a save of it or one of the resources would hold.
fn referred(
    world: &World,
    registry: &Registry,
    options: &LevelOptions<'_>,
) -> Result<HashSet<u64>> {
    let mut everything = options.state.clone().registry(registry).threads(options.thread_limit());
    everything.context = options.context.as_deref();
    let section = capture::section(world, &everything, Purpose::Compare)?;
    let mut referred: HashSet<u64> = section.outside.iter().map(|it| it.handle).collect();
    // A comparison leaves out the resources that the game has not taken, and a save does not.
    Ledger::read(world, |ledger| {
        for resource in ledger.untaken.iter().filter(|resource| !resource.is_released()) {
            referred.extend(resource.handles.values());
        }
    });
    for resource in &options.resources {
        resource.columns()?.visit_refs(|_, bits| _ = referred.insert(bits))?;
    }
    Ok(referred)
}
