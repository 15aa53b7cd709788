//! Compares two sections, column by column.
//!
//! Values are first reduced to fingerprints, so that only those which differ are ever held.

use std::collections::{HashMap, HashSet};

use super::bookkeeping::REFERENCE_KEYS;
use super::entities::{Entities, Identity, Targets};
use super::value::{self, fingerprint};
use super::{DiffOptions, Difference, Subject, compare_fact, distinct, show};
use crate::codec::budget::Meter;
use crate::codec::{Block, Decoder, Kind, Node, Value};
use crate::parallel::Threads;
use crate::section::{Column, Role, Section};
use crate::{Result, sort};

/// Values of this many bytes on average may be bulk data.
const BULK_BYTES: u64 = 64 << 10;

/// One stored value. A resource has no owner.
#[derive(Clone, Copy)]
struct Entry {
    owner: Option<Identity>,
    row: Option<u32>,
    /// Bulk data has none.
    fingerprint: Option<u64>,
    /// Which of the key's columns holds it, and where.
    place: (usize, usize),
}

/// `elsewhere` has the targets of references to other sections, unless those go by their handles.
pub(super) fn compare(
    sections: [&Section; 2],
    is_world: bool,
    elsewhere: Option<&[Targets; 2]>,
    options: &DiffOptions,
    meter: &mut Meter,
) -> Result<Vec<Difference>> {
    let mut sides = Entities::pair(sections, options)?;
    for (side, targets) in sides.iter_mut().zip(elsewhere.into_iter().flatten()) {
        if is_world {
            side.follow_parked(targets);
        } else {
            side.follow_exits(targets)?;
        }
    }
    let sides = sides.each_ref();
    let limit = options.limit.unwrap_or(usize::MAX);

    let selection = &options.selection;
    let picked = [selection.pick(sections[0], is_world)?, selection.pick(sections[1], is_world)?];
    let rows = sides.map(|side| sorted(side.rows.iter().copied().zip(0..).collect(), |row| row.0));
    let mut found = Vec::new();
    // The entities whose components are not compared: those of one side, and those not selected.
    let mut skipped = HashSet::new();
    for (identity, pair) in join(&rows, |row: &(Identity, u32)| row.0) {
        let is_picked = |side: usize| pair[side].is_some_and(|it| picked[side].rows.contains(it.1));
        if !is_picked(0) && !is_picked(1) {
            skipped.insert(identity);
        } else if pair.contains(&None) && skipped.insert(identity) && found.len() < limit {
            let difference = Difference::new(Subject::Entity, "", pair.map(show::presence));
            let rows = pair.map(|row| row.map(|(_, row)| *row));
            let difference = in_entity(difference, sides, rows);
            meter.add(difference.memory())?;
            found.push((Some(identity), difference));
        }
    }

    let mut columns_by_key: HashMap<(Role, &str), [Vec<&Column>; 2]> = HashMap::new();
    for (side, section) in sections.iter().enumerate() {
        for column in section.columns.iter().filter(|column| !column.blocks.is_empty()) {
            if picked[side].takes(&column.info) {
                let key = (column.info.role, &*column.info.key);
                columns_by_key.entry(key).or_default()[side].push(column);
            }
        }
    }
    for key in REFERENCE_KEYS {
        // What these stand for is compared wherever a value refers to it.
        if elsewhere.is_some() && !selection.keys.iter().any(|chosen| chosen == key) {
            columns_by_key.remove(&(Role::Resource, key));
        }
    }
    for ((role, key), columns) in sorted(Vec::from_iter(columns_by_key), |(key, _)| *key) {
        let subject = match role {
            Role::Component => Subject::Component(key.to_owned()),
            Role::Resource => Subject::Resource(key.to_owned()),
            Role::System => Subject::System(key.to_owned()),
        };
        let key = KeyPair { subject, sides, columns, threads: options.threads };
        found.extend(key.compare_values(&skipped, limit, meter)?);
        found.extend(key.compare_versions().map(|difference| (None, difference)));
    }
    // Entity by entity, and then what has no owner.
    let mut found = sorted(found, |(owner, _)| (owner.is_none(), *owner));
    for (owner, difference) in &mut found {
        difference.rows = rows.each_ref().map(|rows| {
            let at = rows.binary_search_by_key(&(*owner)?, |(identity, _)| *identity).ok()?;
            Some(rows[at].1)
        });
    }

    let facts = [
        compare_fact("scope", sections, |section| Some(format!("{:?}", section.scope))),
        compare_fact("data_version", sections, |section| Some(section.data_version.to_string())),
    ];
    let found = found.into_iter().map(|(_, difference)| difference);
    let facts = facts.into_iter().flatten().filter(|_| !selection.is_search());
    Ok(found.chain(facts).take(limit).collect())
}

/// The columns that the two sides have under one key.
struct KeyPair<'a> {
    subject: Subject,
    sides: [&'a Entities<'a>; 2],
    columns: [Vec<&'a Column>; 2],
    threads: Threads,
}

impl KeyPair<'_> {
    fn compare_values(
        &self,
        skipped: &HashSet<Identity>,
        limit: usize,
        meter: &mut Meter,
    ) -> Result<Vec<(Option<Identity>, Difference)>> {
        let entries = [self.entries(0)?, self.entries(1)?];
        // Those that differ, and the bulk data, of which that is not known yet.
        let (mut changed, mut surely_changed) = (Vec::new(), 0);
        for (owner, pair) in join(&entries, |entry: &Entry| entry.owner) {
            if surely_changed == limit {
                break;
            }
            let [left, right] = pair.map(|entry| entry.map(|entry| entry.fingerprint));
            let is_known = left != Some(None) && right != Some(None);
            if (!is_known || left != right) && owner.is_none_or(|it| !skipped.contains(&it)) {
                changed.push((owner, pair));
                surely_changed += usize::from(is_known);
            }
        }
        let fetch = |side: usize| {
            let places = changed.iter().filter_map(|(_, pair)| Some(pair[side]?.place));
            self.values(side, &distinct(places.collect()))
        };
        let values = [fetch(0)?, fetch(1)?];

        let mut found = Vec::new();
        for (owner, pair) in changed {
            let values = [0, 1].map(|side| values[side].get(&pair[side]?.place));
            let rows = pair.map(|entry| entry?.row);
            let mut counted = Ok(());
            value::compare(values, self.sides, &mut |field, shown| {
                let difference = Difference::new(self.subject.clone(), field, shown);
                let difference = in_entity(difference, self.sides, rows);
                counted = meter.add(difference.memory());
                found.push((owner, difference));
                counted.is_ok() && found.len() < limit
            });
            counted?;
            if found.len() >= limit {
                break;
            }
        }
        Ok(found)
    }

    fn compare_versions(&self) -> Option<Difference> {
        let versions = self.columns.each_ref().map(|columns| {
            let versions = distinct(columns.iter().map(|it| it.info.version).collect());
            Vec::from_iter(versions.iter().map(|version| format!("version {version}"))).join(", ")
        });
        (versions[0] != versions[1] && !versions.contains(&String::new()))
            .then(|| Difference::new(self.subject.clone(), "", versions.map(Some)))
    }

    fn entries(&self, side: usize) -> Result<Vec<Entry>> {
        let entities = self.sides[side];
        let values = self.columns[side].iter().map(|column| column.owners.len().max(1)).sum();
        let mut entries = Vec::with_capacity(values);
        for (at, column) in self.columns[side].iter().enumerate() {
            let of_block = |block: &Block| fingerprints(block, entities, self.threads);
            let fingerprints = self.threads.try_map(column.blocks.iter().collect(), of_block);
            let fingerprints = fingerprints.map_err(|it| it.in_component(&column.info.key))?;
            let mut rows = column.owners.iter();
            for (index, fingerprint) in fingerprints.into_iter().flatten().enumerate() {
                let row = rows.next();
                let owner = row.map(|row| entities.rows[row as usize]);
                entries.push(Entry { owner, row, fingerprint, place: (at, index) });
            }
        }
        Ok(sorted(entries, |entry| entry.owner))
    }

    /// The values at the ascending `places`. Blocks that have none of them are not unpacked.
    fn values(
        &self,
        side: usize,
        places: &[(usize, usize)],
    ) -> Result<HashMap<(usize, usize), Value>> {
        let mut found = HashMap::new();
        for (at, column) in self.columns[side].iter().enumerate() {
            for (first, block) in column.numbered_blocks() {
                let start = places.partition_point(|place| *place < (at, first));
                let end = places.partition_point(|place| *place < (at, first + block.len()));
                if start == end {
                    continue;
                }
                let mut values = block.open(self.threads)?.to_values()?;
                for &place in &places[start..end] {
                    found.insert(
                        place,
                        std::mem::replace(&mut values[place.1 - first], Value::Unit),
                    );
                }
            }
        }
        Ok(found)
    }
}

/// The fingerprint of each value, unless they are bulk data. Packed lists are compared many times
/// faster than they are hashed.
fn fingerprints(block: &Block, side: &Entities<'_>, threads: Threads) -> Result<Vec<Option<u64>>> {
    // These are not packed, or are compared by what they lead to.
    let is_slow = |node: &Node| {
        matches!(node.kind(), Kind::Set | Kind::Map | Kind::OrderedMap | Kind::Rows | Kind::Ref)
    };
    if block.weight() >= BULK_BYTES * block.len() as u64 && !block.shape()?.any(&is_slow) {
        return Ok(vec![None; block.len()]);
    }
    let columns = block.open(threads)?;
    let decoder = Decoder::new(&columns, &Some)?;
    (0..columns.len()).map(|_| Ok(Some(fingerprint(&decoder.value()?, side)))).collect()
}

fn in_entity(it: Difference, sides: [&Entities<'_>; 2], rows: [Option<u32>; 2]) -> Difference {
    match sides.into_iter().zip(rows).find_map(|(side, row)| Some((side, row?))) {
        Some((side, row)) => {
            Difference { entity: Some(side.label(row)), handle: side.handle(row), ..it }
        }
        None => it,
    }
}

fn sorted<T, K: Ord>(mut items: Vec<T>, key: impl Fn(&T) -> K) -> Vec<T> {
    sort::by(&mut items, |a, b| key(a).cmp(&key(b)));
    items
}

/// Walks two lists that are sorted by `key`, pairing the items whose keys are equal.
fn join<T, K: Ord>(
    lists: &[Vec<T>; 2],
    key: impl Fn(&T) -> K,
) -> impl Iterator<Item = (K, [Option<&T>; 2])> {
    let mut rest = lists.each_ref().map(|list| list.iter().peekable());
    std::iter::from_fn(move || {
        let lowest =
            rest.iter_mut().filter_map(|items| items.peek().map(|item| key(item))).min()?;
        let pair = rest.each_mut().map(|items| items.next_if(|item| key(item) == lowest));
        Some((lowest, pair))
    })
}
