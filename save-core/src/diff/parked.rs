//! Pairs the entities of stored scenes that the two worlds refer to.
//!
//! A world names such an entity by a handle, which is another after each load.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::bookkeeping::{self, Parked};
use super::entities::{Entities, Identity, Targets};
use super::{DiffOptions, Matching};
use crate::Result;
use crate::body::Body;

/// Equal on the two sides for the same entity of one stored scene.
#[derive(PartialEq, Eq, Hash)]
enum Who {
    /// By its builder and key, since it has a row only once it has changed.
    Built(String, String),
    /// A row, or the part with this key of the prefab whose root that is.
    Row(Identity, Option<String>),
}

/// What the `$parked:` names of each world lead to. `None` if handles are all that pairs entities.
pub(super) fn pair(bodies: [&Body; 2], options: &DiffOptions) -> Result<Option<[Targets; 2]>> {
    if options.matching == Matching::Handle && options.id_component.is_none() {
        return Ok(None);
    }
    let mut by_scene: BTreeMap<String, [Vec<Parked>; 2]> = BTreeMap::new();
    for (side, body) in bodies.iter().enumerate() {
        // An exact save also lists those that nothing refers to.
        let used: HashSet<&str> =
            body.world.outside.iter().filter_map(|it| it.target.name()).collect();
        for parked in bookkeeping::parked(&body.world)? {
            if used.contains(&*parked.name) {
                by_scene.entry(parked.scene.clone()).or_default()[side].push(parked);
            }
        }
    }
    let mut targets = [Targets::new(), Targets::new()];
    let mut numbers = HashMap::new();
    for (scene, sides) in &by_scene {
        let mut rows = [Rows::new(), Rows::new()];
        if sides.iter().flatten().any(|parked| parked.built_as.is_none()) {
            rows = rows_of(scene, bodies, options)
                .map_err(|error| error.prefixed(format_args!("in section {scene:?}")))?;
        }
        for (side, entities) in sides.iter().enumerate() {
            for parked in entities {
                let Some((who, label)) = identify(parked, &rows[side]) else { continue };
                let next = numbers.len();
                let identity = Identity::Elsewhere(*numbers.entry((scene, who)).or_insert(next));
                let label = format!("entity {label} in section {scene:?}");
                targets[side].insert(parked.name.clone(), (identity, label));
            }
        }
    }
    Ok(Some(targets))
}

/// The identity and the label of each row of a stored scene, by its handle.
type Rows = HashMap<u64, (Identity, String)>;

fn rows_of(scene: &str, bodies: [&Body; 2], options: &DiffOptions) -> Result<[Rows; 2]> {
    let left = bodies[0].stored.open(scene, options.threads)?;
    let right = bodies[1].stored.open(scene, options.threads)?;
    let sections = match (&left, &right) {
        (Some(left), Some(right)) => [left, right],
        // The side that lacks the scene has no reference into it.
        (Some(only), None) | (None, Some(only)) => [only, only],
        (None, None) => return Ok(Default::default()),
    };
    bodies[0].limits.and(bodies[1].limits).check_together(sections)?;
    Ok(Entities::pair(sections, options)?.map(|side| {
        let mut rows = Rows::new();
        for (row, identity) in (0..).zip(&side.rows) {
            rows.extend(side.handle(row).map(|handle| (handle, (*identity, side.label(row)))));
        }
        rows
    }))
}

fn identify(parked: &Parked, rows: &Rows) -> Option<(Who, String)> {
    if let Some((builder, key)) = &parked.built_as {
        return Some((Who::Built(builder.clone(), key.clone()), format!("{key:?} of {builder:?}")));
    }
    let (identity, label) = rows.get(&parked.row?)?;
    let label = match &parked.part {
        Some(key) => format!("{key:?} of {label}"),
        None => label.clone(),
    };
    Some((Who::Row(*identity, parked.part.clone()), label))
}
