//! What is kept of a scene that is left: only how it differs from the scene as authored.
//!
//! | the record's baseline has the key | the record has the entity | it was |
//! |---|---|---|
//! | yes | yes | changed, built with dice, referred to by such a one, or referring outside |
//! | yes | no | destroyed, or taken elsewhere |
//! | no | no | left alone, so it is built as authored |
//! | it has no key | yes | spawned or brought here |

use std::collections::{BTreeMap, BTreeSet, HashSet};

use save_core::baseline::{Baselines, Link, Members, Row, Rows, Template};
use save_core::codec::{Columns, Name};
use save_core::snapshot::{Reference, Role, Section};
use save_core::sort;
use serde::{Deserialize, Serialize};

use crate::levels::dormant::STAMP_KEY;
use crate::levels::state::baseline_column;
use crate::{Result, Threads};

/// In a record, the key of its [`Exit`]s.
pub(super) const EXITS_KEY: &str = "$exits";

/// In a record, the key of the count of lasting names that its scene has given out, if any.
pub(super) const NAMED_KEY: &str = "$named";

/// An outside entity of a record that has a link.
#[derive(Serialize, Deserialize)]
pub(super) struct Exit {
    /// Its handle in the record.
    pub handle: u64,
    /// The link's lasting name.
    pub link: Name,
}

/// The record of `scene`, whose entities are those of `all`.
///
/// Neither the order of queries nor that of a hash set may decide which handles entering it gives
/// out. So its outside entities go by handle, and its rows too if builders will run for them.
pub(super) fn record(
    scene: &Template,
    mut all: Section,
    baselines: &Baselines,
    is_alive: &dyn Fn(u64) -> bool,
) -> Result<Section> {
    all.columns.retain(|column| column.info.role == Role::Component);
    let members = Members::of(&all, Threads::ONE)?;
    let mut kept = Vec::new();
    let mut record = all;
    // Where the game has spawned them all, all are needed, and the columns stay as they are.
    if !members.parts.is_empty() {
        let handles = record.handles()?;
        let rows = record.take_rows(|_| true)?;
        kept.extend(needed(scene, &record, &rows, &members, baselines, is_alive));
        sort::by_number(&mut kept, |row| handles[*row as usize]);
        put_back(&mut record, rows, &kept, &handles)?;
    }
    sort_outside(&mut record)?;

    let mut keys: BTreeMap<&Template, HashSet<&Name>> = BTreeMap::from([(scene, HashSet::new())]);
    for (template, key) in kept.iter().filter_map(|row| Some(members.part(members.get(*row)?))) {
        keys.entry(template).or_default().insert(key);
    }
    for (template, keys) in keys {
        let Some(baseline) = baselines.get(template) else { continue };
        let is_destroyed = |key: &Name| template == scene && members.row(scene, 0, key).is_none();
        if matches!(template, Template::Prefab(_)) {
            record.columns.push(baseline.column(template)?);
            continue;
        }
        let mut needed = baseline.filter_map(|key, row| match keys.contains(key) {
            true => Some(row.clone()),
            false => is_destroyed(key).then(Row::default),
        });
        for key in keys.into_iter().filter(|key| !baseline.parts().contains_key(*key)) {
            needed.learn_prefabs_around(key, baseline);
        }
        record.columns.extend(baseline_column(template, &needed)?);
    }
    Ok(record)
}

/// Makes the `kept` of `rows`, which were taken out of `section`, its only ones, in that order.
fn put_back(section: &mut Section, mut rows: Rows, kept: &[u32], handles: &[u64]) -> Result<()> {
    let mut numbers = BTreeMap::new();
    for (new, old) in (0..).zip(kept) {
        numbers.insert(Reference::Row(*old).to_bits(), Reference::Row(new).to_bits());
    }
    let renumber = |bits| numbers.get(&bits).copied().unwrap_or(bits);
    section.rows = 0;
    section.handle_blocks.clear();
    section.push_rows(&Vec::from_iter(kept.iter().map(|row| handles[*row as usize])));
    let row = |(new, old): (u32, &u32)| Some((new, rows.remove(old)?.map_refs(renumber)));
    section.put_rows((0..).zip(kept).filter_map(row))
}

/// Leaves `section` with the outside entities that it refers to, in the order of their handles.
fn sort_outside(section: &mut Section) -> Result<()> {
    if section.outside.is_empty() {
        return Ok(());
    }
    let mut referring = Vec::new();
    let mut used = Vec::new();
    for block in section.columns.iter_mut().flat_map(|column| &mut column.blocks) {
        let columns = block.open(Threads::ONE)?;
        let before = used.len();
        columns.visit_refs(|_, bits| {
            if let Some(Reference::Outside(index)) = Reference::from_bits(bits) {
                used.push((bits, &section.outside[index as usize]));
            }
        })?;
        if used.len() > before {
            referring.push((block, Columns::clone(&columns)));
        }
    }
    sort::by_number(&mut used, |(_, outside)| outside.handle);
    used.dedup_by_key(|(bits, _)| *bits);
    let mut outside = Vec::with_capacity(used.len());
    let mut numbers = BTreeMap::new();
    for (new, (bits, entity)) in (0..).zip(used) {
        outside.push(entity.clone());
        numbers.insert(bits, Reference::Outside(new).to_bits());
    }
    for (block, mut columns) in referring {
        columns.map_refs(|bits| numbers.get(&bits).copied().unwrap_or(bits))?;
        *block = columns.into();
    }
    section.outside = outside;
    Ok(())
}

/// Whether `row` refers to a certain entity outside the scene, alive or not. The builder would give
/// it whichever has that entity's name by then, which is right only while it waits for the name.
fn is_bound_outside(row: &Row, all: &Section, is_alive: &dyn Fn(u64) -> bool) -> bool {
    row.refs().into_iter().any(|bits| {
        let Some(Reference::Outside(index)) = Reference::from_bits(bits) else { return false };
        let outside = &all.outside[index as usize];
        outside.target.name().is_none() || is_alive(outside.handle)
    })
}

/// The rows that are not as authored, and all that those refer to or were authored to.
fn needed(
    scene: &Template,
    all: &Section,
    rows: &Rows,
    members: &Members,
    baselines: &Baselines,
    is_alive: &dyn Fn(u64) -> bool,
) -> BTreeSet<u32> {
    let authored = |row: u32| {
        let member = members.get(row)?;
        let (template, key) = members.part(member);
        let baseline = baselines.get(template).filter(|_| template == scene)?;
        // A copy of an authored entity is not that entity.
        (members.row(scene, 0, key) == Some(row)).then_some((
            member,
            baseline,
            baseline.parts().get(key)?,
        ))
    };
    let is_as_authored = |(row, mine): (&u32, &Row)| {
        authored(*row).is_some_and(|(member, baseline, base)| {
            // Where the builder varies, it would not make the same again.
            baseline.varied().within(&members.part(member).1).is_empty()
                && save_core::baseline::is_as_built(
                    mine,
                    &members.instantiate(all, member, baseline, base, mine),
                )
        })
    };
    let mut next = Vec::new();
    for row in rows {
        if !is_as_authored(row) || !all.outside.is_empty() && is_bound_outside(row.1, all, is_alive)
        {
            next.push(*row.0);
        }
    }
    let mut kept = BTreeSet::new();
    while let Some(row) = next.pop() {
        if !kept.insert(row) {
            continue;
        }
        for bits in rows.get(&row).map(Row::refs).unwrap_or_default() {
            if let Some(Reference::Row(target)) = Reference::from_bits(bits) {
                next.push(target);
            }
        }
        let Some((template, key)) = members.get(row).map(|member| members.part(member)) else {
            continue;
        };
        let Some(baseline) =
            baselines.get(template).filter(|it| template == scene && it.has_links())
        else {
            continue;
        };
        // One that has outlasted its key is compared with its base too, when the key returns.
        let stamp = rows.get(&row).and_then(|mine| mine.get(STAMP_KEY)?.as_str());
        for bits in baseline.base(key, stamp).iter().flat_map(Row::refs) {
            if let Link::Part(key) = baseline.link(bits) {
                next.extend(members.row(scene, 0, key));
            }
        }
    }
    kept
}
