//! References that a patch makes to a part which is nowhere to be seen. A scene's may be in a scene
//! that was left, so they wait for a name that is made of its scene and its key. A prefab's has been
//! destroyed, or it would be among the strays.

use std::collections::HashSet;

use hecs::{Entity, World};
use save_core::baseline::{Baseline, Link, Template};
use save_core::codec::Name;

use super::scratch::{Placement, ScratchWorld};
use super::spawn::Named;
use crate::context::Context;
use crate::levels::components::{AUTHORED_PREFIX, Part, authored_name, take_component};
use crate::levels::dormant::Dormant;
use crate::markers::{Lasting, StableId};
use crate::registry::Registry;
use crate::report::{Missing, Unresolved};
use crate::world::ledger::Ledger;

/// Makes the references wait that lead from the new parts in `scratch` to such an entity.
pub(super) fn wait_for_absent_parts(scratch: &ScratchWorld, today: &Baseline, named: &mut Named) {
    let Template::Scene(scene) = &scratch.template else { return };
    for parts in &scratch.instances {
        if parts.iter().all(|part| part.placement != Placement::Unwanted) {
            continue;
        }
        let mut wanted_by_new = HashSet::new();
        for part in parts.iter().filter(|part| part.placement == Placement::New) {
            for bits in today.parts().get(&part.key).iter().flat_map(|row| row.refs()) {
                if let Link::Part(key) = today.link(bits) {
                    wanted_by_new.insert(key);
                }
            }
        }
        for part in parts.iter().filter(|part| part.placement == Placement::Unwanted) {
            if wanted_by_new.contains(&part.key) {
                named.add_waiting(part.entity, &authored_name(scene, &part.key));
            }
        }
    }
}

/// Lists the references that lead from the new parts of prefab instances to destroyed ones, and
/// applies `drop_if_lost` to them.
pub(super) fn lose_destroyed_parts(
    scratch: &mut ScratchWorld,
    today: &Baseline,
    registry: &Registry,
    mut context: Option<&mut dyn Context>,
) -> Vec<Unresolved> {
    let (mut unresolved, mut dropped) = (Vec::new(), Vec::new());
    if !matches!(scratch.template, Template::Prefab(_)) {
        return unresolved;
    }
    for parts in &scratch.instances {
        let destroyed = parts.iter().filter(|part| part.placement == Placement::Unwanted);
        let destroyed: HashSet<&Name> = destroyed.map(|part| &part.key).collect();
        if destroyed.is_empty() {
            continue;
        }
        for part in parts.iter().filter(|part| part.placement == Placement::New) {
            for (info, value) in today.parts().get(&part.key).iter().flat_map(|row| &row.0) {
                let mut is_lost = false;
                value.visit_refs(&mut |bits| {
                    is_lost |=
                        matches!(today.link(bits), Link::Part(key) if destroyed.contains(key));
                });
                let Some((_, entry)) = registry.by_key(&info.key).filter(|_| is_lost) else {
                    continue;
                };
                let mut target = Missing::Lost;
                if entry.drop_if_lost {
                    dropped.push((part.holder, entry));
                    target = Missing::ComponentDropped;
                }
                let component = entry.key.to_owned();
                unresolved.push(Unresolved { owner: Some(part.entity), component, target });
            }
        }
    }
    for (holder, entry) in dropped {
        scratch.leave_out(holder, entry, context.as_deref_mut());
    }
    unresolved
}

/// The entities that have been given such a name for a moment, with the lasting name of each.
pub(super) struct Arrivals(Vec<(Entity, Option<Lasting>)>);

impl Arrivals {
    /// Gives each entity that is waited for its name, so that the references can be linked.
    pub(super) fn name(world: &mut World) -> Self {
        let mut awaited: HashSet<StableId> = HashSet::new();
        Ledger::read(world, |ledger| {
            let names = ledger.waiting.values();
            awaited
                .extend(names.filter(|name| name.as_str().starts_with(AUTHORED_PREFIX)).cloned());
        });
        let mut arrivals = Self(Vec::new());
        if awaited.is_empty() {
            return arrivals;
        }
        let mut found = Vec::new();
        for (entity, part) in world.query_mut::<(Entity, &Part)>().without::<&Dormant>() {
            if let Some(name) = part.scene().map(|scene| authored_name(scene, part.key()))
                && let Some(name) = awaited.take(&*name)
            {
                found.push((entity, name));
            }
        }
        for (entity, name) in found {
            arrivals.0.push((entity, take_component(world, entity)));
            world.insert_one(entity, Lasting(name)).expect("the query has just found it");
        }
        arrivals
    }

    /// Undoes [`Arrivals::name`].
    pub(super) fn unname(self, world: &mut World) {
        for (entity, earlier) in self.0 {
            // Linking runs the game's code for saved forms, which cannot despawn.
            world.remove_one::<Lasting>(entity).expect("it has just been named");
            if let Some(name) = earlier {
                world.insert_one(entity, name).expect("it is alive");
            }
        }
    }
}
