//! Why two state hashes differ.

use std::collections::HashSet;

use save_core::baseline::BASELINE_PREFIX;
use save_core::diff::{DiffOptions, Difference, Matching};
use save_core::snapshot::Role;

use super::inexact::{LOG_KEY, RECORD_KEY};
use super::record::Record;
use crate::levels::state::PARKED_KEY;
use crate::markers::LASTING_KEY;
use crate::{Result, Snapshot, Threads};

/// The first entity, component and field in which two snapshots differ, or else the first
/// resource or unloaded scene. Entities are paired by their handles.
///
/// It compares what the [state hash](crate::SaveWorld::state_hash) covers, except that only
/// [exact](crate::SnapshotOptions::exact) snapshots hold all entities without components.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// use save_hecs::rollback::first_difference;
/// # #[derive(Saveable, serde::Serialize, serde::Deserialize)]
/// # #[saveable("health")]
/// # struct Health { current: u32 }
///
/// let [mut ours, mut theirs] = [hecs::World::new(), hecs::World::new()];
/// ours.spawn((Health { current: 7 },));
/// theirs.spawn((Health { current: 9 },));
/// let found = first_difference(&ours.snapshot()?, &theirs.snapshot()?)?.unwrap();
/// assert_eq!(found.to_string(), r#"entity 0v1, component "health", field `current`: 7 -> 9"#);
/// # Ok::<(), save_hecs::Error>(())
/// ```
///
/// # Errors
///
/// As [`Snapshot::diff`].
pub fn first_difference(left: &Snapshot, right: &Snapshot) -> Result<Option<Difference>> {
    let mut bodies = [left.body(Threads::All)?.clone(), right.body(Threads::All)?.clone()];
    let records = [Record::of(&bodies[0].world)?, Record::of(&bodies[1].world)?];
    let both_exact = records.iter().all(Option::is_some);
    for (body, record) in bodies.iter_mut().zip(records) {
        if both_exact && let Some(Record { mut blank, .. }) = record {
            let rows: HashSet<u64> = body.world.handles()?.into_iter().collect();
            blank.retain(|handle| !rows.contains(handle));
            body.world.push_rows(&blank);
        }
        body.world.columns.retain(|column| {
            let key = &*column.info.key;
            // Like the free list, the parked handles are no part of the hash.
            let is_parked =
                key == PARKED_KEY || key == LASTING_KEY && column.info.role != Role::Component;
            !(key == RECORD_KEY || key == LOG_KEY || key.starts_with(BASELINE_PREFIX) || is_parked)
        });
    }
    let [left, right] = bodies.map(|body| Snapshot::from_body(Default::default(), body));
    let options = DiffOptions { matching: Matching::Handle, limit: Some(1), ..Default::default() };
    Ok(left.diff(&right, &options)?.pop())
}
