//! What is kept of a scene that is left: only how it differs from the scene as authored.
//!
//! | the record's baseline has the key | the record has the entity | it was |
//! |---|---|---|
//! | yes | yes | changed, or referred to |
//! | yes | no | destroyed, or taken elsewhere |
//! | no | no | left alone, so it is built as authored |
//! | it has no key | yes | spawned or brought here |

use std::collections::{BTreeMap, BTreeSet, HashSet};

use save_core::baseline::{Baselines, Link, Members, Row, Rows, Template};
use save_core::codec::Name;
use save_core::snapshot::{Reference, ScopeKind, Section};

use crate::Result;

/// The record of `scene`, whose entities are those of `all`, plus the components in `added`.
pub(super) fn record(
    scene: &Template,
    mut all: Section,
    added: Rows,
    baselines: &Baselines,
) -> Result<Section> {
    let members = Members::of(&all, crate::Threads::ONE)?;
    let mut rows = all.take_rows(|_| true)?;
    added.into_iter().for_each(|(at, row)| rows.entry(at).or_default().0.extend(row.0));
    let kept = needed(scene, &all, &rows, &members, baselines);

    let numbers: BTreeMap<u32, u32> = kept.iter().copied().zip(0..).collect();
    let renumber = |bits| match Reference::from_bits(bits) {
        Some(Reference::Row(row)) => Reference::Row(numbers[&row]).to_bits(),
        _ => bits,
    };
    let Section { data_version, outside, known, .. } = all;
    let scope = ScopeKind::Custom;
    let mut record = Section { scope, data_version, outside, known, ..Section::default() };
    record.push_rows(&vec![0; kept.len()]);
    let row = |(old, new): (&u32, &u32)| Some((*new, rows.remove(old)?.map_refs(renumber)));
    record.put_rows(numbers.iter().filter_map(row))?;

    let mut keys: BTreeMap<&Template, HashSet<&Name>> = BTreeMap::from([(scene, HashSet::new())]);
    for (template, key) in kept.iter().filter_map(|row| Some(members.part(members.get(*row)?))) {
        keys.entry(template).or_default().insert(key);
    }
    for (template, keys) in keys {
        let Some(baseline) = baselines.get(template) else { continue };
        let is_destroyed = |key: &Name| template == scene && members.row(scene, 0, key).is_none();
        record.columns.push(match template {
            Template::Prefab(_) => baseline.column(template)?,
            Template::Scene(_) => baseline
                .filter_map(|key, row| match keys.contains(key) {
                    true => Some(row.clone()),
                    false => is_destroyed(key).then(Row::default),
                })
                .column(template)?,
        });
    }
    Ok(record)
}

/// The rows that are not as authored, and all that those refer to or were authored to.
fn needed(
    scene: &Template,
    all: &Section,
    rows: &Rows,
    members: &Members,
    baselines: &Baselines,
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
            save_core::baseline::is_as_built(
                mine,
                &members.instantiate(all, member, baseline, base, mine),
            )
        })
    };
    let mut next: Vec<u32> =
        rows.iter().filter(|row| !is_as_authored(*row)).map(|row| *row.0).collect();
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
        let Some((_, baseline, base)) = authored(row) else { continue };
        for bits in base.refs() {
            if let Link::Part(key) = baseline.link(bits) {
                next.extend(members.row(scene, 0, key));
            }
        }
    }
    kept
}
