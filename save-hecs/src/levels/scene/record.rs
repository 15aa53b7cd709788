//! What is kept of a scene that is left: only how it differs from the scene as authored.
//!
//! | the record's baseline has the key | the record has the entity | it was |
//! |---|---|---|
//! | yes | yes | changed, built with dice, referred to by such a one, or referring outside |
//! | yes | no | destroyed, or taken elsewhere |
//! | no | no | left alone, so it is built as authored |
//! | it has no key | yes | spawned or brought here |

use std::collections::BTreeMap;

use foldhash::HashSet;
use save_core::baseline::{BaseFinder, Baseline, Baselines, Kept, Link, Members, Row, Template};
use save_core::codec::{Columns, Name};
use save_core::snapshot::{Reference, Role, Section};
use save_core::sort;
use serde::{Deserialize, Serialize};

use crate::levels::dormant::STAMP_KEY;
use crate::levels::prefab::instances::values_by_row;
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
        kept = needed(scene, &record, &members, baselines.get(scene).map(|it| &**it), is_alive)?;
        sort::by_number(&mut kept, |row| handles[*row as usize]);
        record.keep_rows(&kept, &handles)?;
    }
    sort_outside(&mut record)?;

    let mut keys: BTreeMap<&Template, HashSet<&Name>> =
        BTreeMap::from([(scene, HashSet::default())]);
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
        let mut needed = baseline.keeping(&|key| {
            if keys.contains(key) {
                Kept::All
            } else if is_destroyed(key) {
                Kept::Key
            } else {
                Kept::Nothing
            }
        });
        for key in keys.into_iter().filter(|key| !baseline.parts().contains_key(key)) {
            needed.learn_prefabs_around(key, baseline);
        }
        record.columns.extend(baseline_column(template, &needed)?);
    }
    Ok(record)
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

/// Whether these `bits` refer to a certain entity outside the scene, alive or not. The builder would
/// give whichever has that entity's name by then, which is right only while it waits for the name.
fn is_bound_outside(bits: u64, all: &Section, is_alive: &dyn Fn(u64) -> bool) -> bool {
    let Some(Reference::Outside(index)) = Reference::from_bits(bits) else { return false };
    let outside = &all.outside[index as usize];
    outside.target.name().is_none() || is_alive(outside.handle)
}

/// For each row of `all`, whether it is a part of `scene` that its builder would make again.
fn as_authored(
    scene: &Template,
    all: &Section,
    members: &Members,
    baseline: &Baseline,
) -> Result<Vec<bool>> {
    let finder = BaseFinder::new(members, &|template| (template == scene).then_some(baseline));
    let resolve = |member, link: &Link| match link {
        // The builder makes it `Transient`.
        Link::Part(key) if !baseline.has_had(key) => 0,
        link => members.resolve(member, link).unwrap_or(0),
    };
    let mut components = vec![0; all.rows as usize];
    let mut as_built = vec![0; all.rows as usize];
    for column in &all.columns {
        for row in column.owners.iter() {
            components[row as usize] += 1;
        }
        for row in finder.rows_as_built(column, &resolve)? {
            as_built[row as usize] += 1;
        }
    }
    let mut are_authored = vec![false; all.rows as usize];
    for (row, member) in members.iter() {
        let ((template, key), at) = (members.part(member), row as usize);
        // It has one more than its base, which says what part it is.
        are_authored[at] = components[at] == as_built[at] + 1
            && template == scene
            && baseline.parts().component_count(key) == Some(as_built[at])
            // A copy of an authored entity is not that entity.
            && members.row_of(member) == Some(row)
            // Where the builder varies, it would not make the same again.
            && baseline.varied().within(key).is_empty();
    }
    Ok(are_authored)
}

/// The rows that are not as authored, and all that those refer to or were authored to.
fn needed(
    scene: &Template,
    all: &Section,
    members: &Members,
    baseline: Option<&Baseline>,
    is_alive: &dyn Fn(u64) -> bool,
) -> Result<Vec<u32>> {
    let Some(baseline) = baseline else { return Ok((0..all.rows).collect()) };
    let mut references = vec![Vec::new(); all.rows as usize];
    for column in &all.columns {
        let found = column.references(Threads::ONE, |_| true)?;
        for (row, (_, bits)) in column.rows_at(found.iter().map(|(index, _)| *index)).zip(&found) {
            references[row.expect("it is a component") as usize].push(*bits);
        }
    }
    let mut next = Vec::new();
    for (row, is_authored) in (0..).zip(as_authored(scene, all, members, baseline)?) {
        let mut own = references[row as usize].iter();
        if !is_authored || own.any(|bits| is_bound_outside(*bits, all, is_alive)) {
            next.push(row);
        }
    }

    let stamps = values_by_row(all, STAMP_KEY, Threads::ONE)?;
    let mut is_kept = vec![false; all.rows as usize];
    while let Some(row) = next.pop() {
        if std::mem::replace(&mut is_kept[row as usize], true) {
            continue;
        }
        for bits in &references[row as usize] {
            if let Some(Reference::Row(target)) = Reference::from_bits(*bits) {
                next.push(target);
            }
        }
        let part = members.get(row).map(|member| members.part(member));
        let Some((_, key)) = part.filter(|(of, _)| baseline.has_links() && of == scene) else {
            continue;
        };
        // One that has outlasted its key is compared with its base too, when the key returns.
        let retired = stamps.get(&row).and_then(|stamp| baseline.retired(key, stamp.as_str()?));
        let of_base = retired.map_or_else(|| baseline.parts().references(key).to_vec(), Row::refs);
        for bits in of_base {
            if let Link::Part(key) = baseline.link(bits) {
                next.extend(members.row(scene, 0, key));
            }
        }
    }
    Ok((0..all.rows).filter(|row| is_kept[*row as usize]).collect())
}
