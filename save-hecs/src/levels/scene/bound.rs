//! Keeps the parked handles from growing without end in very long play.

use std::collections::HashSet;

use hecs::World;

use super::away::Away;
use crate::Result;
use crate::capture;
use crate::extension::capture::Purpose;
use crate::levels::methods::LevelOptions;
use crate::registry::Registry;
use crate::report::{Warning, WarningKind};
use crate::world::ledger::Ledger;

/// The default of [`LevelOptions::most_parked`].
const MOST_PARKED: usize = 1 << 18;

/// Past the bound, releases the handles of the scenes that were left longest ago, apart from those
/// that saved data refers to. It goes down to three quarters, so that searches are rare.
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
        for scene in away.parked.oldest_first().into_iter().filter(|scene| scene.turn.is_some()) {
            if away.parked.counted() <= most - most / 4 {
                break;
            }
            let mut kept = Vec::new();
            for entity in away.parked.take(&scene.name) {
                if referred.as_ref().is_ok_and(|referred| !referred.contains(&entity.handle)) {
                    away.parked.release(entity.entity());
                } else {
                    kept.push(entity);
                }
            }
            away.parked.insert(scene.name.clone(), kept, false);
        }
        away.parked.refill(world, 0);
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
