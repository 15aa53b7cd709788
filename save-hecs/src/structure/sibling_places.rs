//! The places of children whose siblings are away with their scenes.
//!
//! A record has the place that each of its children had when the scene was left, and is not rewritten.
//! So those that stay keep theirs, and a newcomer gets one that nobody has had: past all others, or a
//! fraction if the game has put it between two.

use std::any::TypeId;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hecs::{Entity, World};
use serde::{Deserialize, Serialize};

use crate::world::ledger::Ledger;

/// What is remembered of a parent and its children once they have been in different scenes.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Family {
    /// The place after all that have been given out.
    pub end: f64,
    /// The children that were attached at the last scene change, and their places.
    pub children: Vec<(Entity, f64)>,
    /// Whether the parent is expected back, though it is not alive.
    pub is_parent_away: bool,
}

/// By parent.
pub(super) type Families = BTreeMap<Entity, Arc<Family>>;

impl Family {
    /// Notes that `place` has been given out.
    pub(super) fn use_place(&mut self, place: f64) {
        self.end = self.end.max(place.floor() + 1.0);
    }

    /// The places of `children`, which are those attached now in their order. They ascend.
    pub(super) fn places_of(&self, children: &[Entity]) -> Vec<f64> {
        let remembered: HashMap<Entity, f64> = self.children.iter().copied().collect();
        let mut kept = Vec::from_iter(children.iter().map(|child| remembered.get(child).copied()));
        forget_moved(&mut kept);

        let mut places = Vec::with_capacity(kept.len());
        let mut last = f64::MIN;
        let mut end = self.end;
        for run in kept.split_inclusive(Option::is_some) {
            let next_kept = run.last().copied().flatten();
            for own in run {
                let place = match (own, next_kept) {
                    (Some(own), _) => *own,
                    (None, Some(next)) => last.max(next - 1.0).midpoint(next),
                    (None, None) => end,
                };
                // Halving a gap ends at two floats that have none between them.
                last = place.max(last.next_up());
                end = end.max(last.floor() + 1.0);
                places.push(last);
            }
        }
        places
    }
}

/// Keeps as many of `places` as ascend. The others are of children that the game has moved. Where it
/// could have been either of two, it is the later, since attaching makes a child the last.
fn forget_moved(places: &mut [Option<f64>]) {
    // How many places ascend from each one on, and the highest start that each such count has.
    let mut counts = vec![0; places.len()];
    let mut starts: Vec<f64> = Vec::new();
    for (place, count) in places.iter().zip(&mut counts).rev() {
        let Some(place) = *place else { continue };
        let after = starts.partition_point(|start| *start > place);
        match starts.get_mut(after) {
            Some(start) => *start = place,
            None => starts.push(place),
        }
        *count = after + 1;
    }
    let mut wanted = starts.len();
    let mut last = f64::NEG_INFINITY;
    for (place, count) in places.iter_mut().zip(counts) {
        match *place {
            Some(own) if count == wanted && own > last => (last, wanted) = (own, wanted - 1),
            _ => *place = None,
        }
    }
}

/// The ledger's part, with the [`Families`] of each relation that has any.
#[derive(Clone, Default)]
struct SiblingPlaces(Vec<(TypeId, Arc<Families>)>);

/// What `world` remembers for a relation.
pub(super) fn get(world: &World, relation: TypeId) -> Arc<Families> {
    let find = |ledger: &Ledger| {
        let all = &ledger.features.get::<SiblingPlaces>()?.0;
        all.iter().find(|(of, _)| *of == relation).map(|(_, families)| families.clone())
    };
    Ledger::read(world, find).flatten().unwrap_or_default()
}

/// Replaces what `world` remembers for a relation.
pub(super) fn set(world: &mut World, relation: TypeId, families: Arc<Families>) {
    let Some(ledger) = world.query_mut::<&mut Ledger>().into_iter().next() else { return };
    let mut all: SiblingPlaces = ledger.features.take();
    all.0.retain(|(of, _)| *of != relation);
    if !families.is_empty() {
        all.0.push((relation, families));
    }
    // Without a stored scene no sibling will come back.
    if !all.0.is_empty() && !ledger.stored.is_empty() {
        ledger.features.insert(all);
    }
}

/// Forgets the places of every relation.
pub(crate) fn forget(ledger: &mut Ledger) {
    ledger.features.take::<SiblingPlaces>();
}
