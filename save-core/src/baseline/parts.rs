//! What a template gave each of its parts, and what else a world knows of its builder.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use super::table::Table;
use super::{Included, Link, Parts, Pins, Row, Template};
use crate::codec::Name;
use crate::codec::hash::{Salt, fingerprint};
use crate::section::{Column, NAME_KEY, Reference, Section};
use crate::{Result, sort};

/// Where a removed part has its name. Another part can have that by now, and no two rows of a
/// section may share one.
const FORMER_NAME_KEY: &str = "$former_name";

/// The saved components that a template gives each of its parts.
#[derive(Clone, Default)]
pub struct Baseline {
    pub(super) data_version: u32,
    pub(super) parts: Arc<Parts>,
    /// The parts that a patch has removed while the save still has entities of them. If the key
    /// returns, these tell what the player had changed. They go by [`stamped`] key, since the
    /// entities of one key can have been built by different versions of the game. A part that has
    /// lost a component which some entity keeps is here too, as it was before.
    pub(super) retired: BTreeMap<Name, Row>,
    /// What the references in both stand for.
    pub(super) links: Vec<Link>,
    link_positions: HashMap<Link, u32>,
    /// By part and component, where two runs of the builder were seen to differ.
    pub(super) varied: Pins,
    /// By the key of their root, the names of the prefabs that have added parts to it.
    pub(super) nested: BTreeMap<Name, BTreeSet<Name>>,
    /// `None` unless a builder has made it in this process.
    included: Option<Arc<Included>>,
    /// Its compressed form, which every snapshot shares. Each change clears it.
    pub(super) column: OnceLock<Result<Column>>,
}

/// What [`Baseline::keeping`] keeps of a part.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kept {
    /// Its key and its components.
    All,
    /// Its key, without a component.
    Key,
    /// Not even that.
    Nothing,
}

impl Baseline {
    /// A baseline of `parts`, whose references `link` explains.
    pub fn new(
        data_version: u32,
        parts: impl IntoIterator<Item = (Name, Row)>,
        mut link: impl FnMut(u64) -> Link,
    ) -> Self {
        let mut baseline = Self { data_version, ..Self::default() };
        let mut rows = BTreeMap::new();
        for (key, row) in parts {
            rows.insert(key, baseline.adopt(row, &mut link));
        }
        baseline.parts = Parts::of_rows(rows).into();
        baseline
    }

    /// A baseline of `template` whose `parts` are these rows of `section`, or have no component.
    /// `link` explains the references.
    pub fn of_section(
        template: &Template,
        section: &Section,
        mut parts: Vec<(Name, Option<u32>)>,
        link: &mut dyn FnMut(u64) -> Link,
    ) -> Result<Self> {
        // A prefab has few parts, and each of its instances has other references.
        if matches!(template, Template::Scene(_)) {
            let mut baseline = Self { data_version: section.data_version, ..Self::default() };
            if !parts.is_sorted_by(|a, b| a.0 < b.0) {
                sort::by(&mut parts, |a, b| a.0.cmp(&b.0));
            }
            let rows = Vec::from_iter(parts.iter().map(|(_, row)| *row));
            let relink = &mut |bits| baseline.add_link(link(bits));
            if parts.is_sorted_by(|a, b| a.0 < b.0)
                && let Some(table) = Table::new(section, &rows, relink)?
            {
                let keys = parts.into_iter().map(|(key, _)| key).collect();
                baseline.parts = Parts::of_table(keys, table).into();
                return Ok(baseline);
            }
        }
        let mut section = section.clone();
        section.columns.retain(|column| column.info.key != super::BUILT_KEY);
        let mut rows = section.take_rows(|_| true)?;
        let mut take = |row: Option<u32>| row.and_then(|row| rows.remove(&row)).unwrap_or_default();
        let parts = parts.into_iter().map(|(key, row)| (key, take(row)));
        Ok(Self::new(section.data_version, parts, link))
    }

    /// `row` with references into this baseline's links.
    pub(super) fn adopt(&mut self, row: Row, link: &mut dyn FnMut(u64) -> Link) -> Row {
        row.map_refs(|bits| self.add_link(link(bits)))
    }

    /// The bits of a reference for `link`. There is one entry for each distinct one.
    fn add_link(&mut self, link: Link) -> u64 {
        let position = self.link_positions.entry(link).or_insert_with_key(|link| {
            self.links.push(link.clone());
            self.links.len() as u32 - 1
        });
        Reference::Outside(*position).to_bits()
    }

    /// The parts by key.
    pub fn parts(&self) -> &Parts {
        &self.parts
    }

    /// Whether it has the part `key`, or remembers that it once had.
    pub fn has_had(&self, key: &str) -> bool {
        if self.parts.contains_key(key) {
            return true;
        }
        let start = stamped(key, "");
        let later = self.retired.range(start.clone()..).map(|(stamped, _)| stamped);
        later.take_while(|other| other.starts_with(&*start)).any(|other| unstamped(other).0 == key)
    }

    fn retired_keys(&self) -> impl Iterator<Item = &str> {
        self.retired.keys().map(|stamped| unstamped(stamped).0)
    }

    /// One version of a part that it no longer makes so.
    pub fn retired(&self, key: &str, stamp: &str) -> Option<&Row> {
        self.retired.get(&stamped(key, stamp))
    }

    /// Remembers `row`, whose references are those of `earlier`, as a version of the part `key`.
    pub fn keep_version(&mut self, key: &str, stamp: &str, row: &Row, earlier: &Self) {
        if self.retired(key, stamp).is_none() {
            let row = rekeyed(row.clone(), NAME_KEY, FORMER_NAME_KEY);
            self.add_retired(&stamped(key, stamp), &row, earlier);
        }
    }

    /// What an entity with this key was built as. One that has outlasted its key has a `stamp`.
    pub fn base(&self, key: &str, stamp: Option<&str>) -> Option<Row> {
        let Some(retired) = stamp.and_then(|stamp| self.retired.get(&stamped(key, stamp))) else {
            return self.parts.get(key).cloned();
        };
        Some(rekeyed(retired.clone(), FORMER_NAME_KEY, NAME_KEY))
    }

    /// Remembers what an entity that outlasts its `key` was built as in `earlier`, where it has
    /// `stamp` if the key was gone already. Returns the stamp that it must have from now on.
    pub fn retire(&mut self, key: &str, stamp: Option<&str>, earlier: &Self) -> Option<String> {
        if let Some(stamp) = stamp
            && let Some((stamped, row)) = earlier.retired.get_key_value(&stamped(key, stamp))
        {
            self.add_retired(stamped, row, earlier);
            return Some(stamp.to_owned());
        }
        let row = earlier.parts.get(key)?;
        let stamp = earlier.stamp_of(row);
        let row = rekeyed(row.clone(), NAME_KEY, FORMER_NAME_KEY);
        self.add_retired(&stamped(key, &stamp), &row, earlier);
        Some(stamp)
    }

    /// Tells one version of a part from another. It is worked out once and then stored, so the
    /// steps that later change the row leave it alone.
    pub fn stamp_of(&self, row: &Row) -> String {
        let link_hash = |bits| match self.link(bits) {
            Link::Part(key) => Salt::named(key).mix(0),
            Link::Named(name) => Salt::named(name).mix(1),
            Link::Dangling => 0,
            Link::Nothing => 1,
        };
        let mut sum = 0u64;
        for (info, value) in &row.0 {
            // The same numbers mean something else after a step.
            let mut place = format!("{} {} {}", info.key, info.version, self.data_version);
            for (key, version) in info.nested.listed() {
                place += &format!(" {key} {version}");
            }
            sum = sum.wrapping_add(Salt::named(&place).mix(fingerprint(value, &link_hash)));
        }
        format!("{sum:016x}")
    }

    /// Adds a `row` of `other` to the removed parts, unless it has that one.
    fn add_retired(&mut self, stamped: &Name, row: &Row, other: &Self) {
        if !self.retired.contains_key(stamped) {
            let row = self.adopt(row.clone(), &mut |bits| other.link(bits).clone());
            self.retired.insert(stamped.clone(), row);
            self.column = OnceLock::new();
        }
    }

    /// Whether any of its parts has a reference.
    pub fn has_links(&self) -> bool {
        !self.links.is_empty()
    }

    /// What the reference with these bits points at.
    pub fn link(&self, bits: u64) -> &Link {
        let Some(Reference::Outside(index)) = Reference::from_bits(bits) else {
            return &Link::Nothing;
        };
        self.links.get(index as usize).unwrap_or(&Link::Nothing)
    }

    /// By part and component, where two runs of the builder were seen to differ.
    pub fn varied(&self) -> &Pins {
        &self.varied
    }

    /// Notes that the builder varies in these places too.
    pub fn add_varied(&mut self, places: &Pins) {
        if !self.varied.covers(places) {
            self.varied.add(places);
            self.column = OnceLock::new();
        }
    }

    /// Whether it says nothing at all of its builder.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
            && self.retired.is_empty()
            && self.varied.is_empty()
            && self.nested.is_empty()
    }

    /// Whether it holds what a builder made. If not, it only says where that varies.
    pub fn is_built(&self) -> bool {
        !self.parts.is_empty() || self.varied.is_empty()
    }

    /// Whether [`Baseline::learn_from`] would change it.
    pub fn can_learn_from(&self, other: &Self) -> bool {
        !self.varied.covers(&other.varied)
            || other.retired.keys().any(|stamped| !self.retired.contains_key(stamped))
            || other.nested.iter().any(|(root, prefabs)| {
                self.nested.get(root).is_none_or(|own| !own.is_superset(prefabs))
            })
    }

    /// Adds what `other` knows of where their builder varies, of the parts that it has lost, and of
    /// the prefabs that those lay in.
    pub fn learn_from(&mut self, other: &Self) {
        self.add_varied(&other.varied);
        for (stamped, row) in &other.retired {
            self.add_retired(stamped, row, other);
        }
        for (root, prefabs) in &other.nested {
            for prefab in prefabs {
                self.add_nested(prefab.clone(), root.clone());
            }
        }
    }

    /// Adds what `other` knows of the prefabs that `key` lies in. It is for a key that the save still
    /// has something of and that is no part here, so that a step can go on renaming it.
    pub fn learn_prefabs_around(&mut self, key: &str, other: &Self) {
        for (prefab, root) in other.prefabs_around(key) {
            self.add_nested(prefab, root);
        }
    }

    /// Takes over all that `other` has, in place of its own parts of the same keys.
    pub fn overlay(&mut self, other: &Self) {
        self.learn_from(other);
        let mut rows = BTreeMap::new();
        rows.extend(self.parts.iter().map(|(key, row)| (key.clone(), row.clone())));
        for (key, row) in other.parts.iter() {
            rows.insert(key.clone(), self.adopt(row.clone(), &mut |bits| other.link(bits).clone()));
        }
        self.parts = Parts::of_rows(rows).into();
        self.column = OnceLock::new();
    }

    /// The baseline of what `keep` says to keep of the part with each key.
    #[must_use]
    pub fn keeping(&self, keep: &dyn Fn(&Name) -> Kept) -> Self {
        let (mut keys, mut positions) = (Vec::new(), Vec::new());
        for (position, key) in self.parts.keys().enumerate() {
            let kept = keep(key);
            if kept != Kept::Nothing {
                keys.push(key.clone());
                positions.push((kept == Kept::All).then_some(position));
            }
        }
        let mut kept = Self { data_version: self.data_version, ..Self::default() };
        if let Some(table) = self.parts.table() {
            let table = table.pick(&positions, &mut |bits| kept.add_link(self.link(bits).clone()));
            kept.parts = Parts::of_table(keys, table).into();
        } else {
            let row = |at: Option<usize>| {
                at.map_or_else(Row::default, |at| self.parts.rows()[at].clone())
            };
            let parts = keys.into_iter().zip(positions.into_iter().map(row));
            kept = Self::new(self.data_version, parts, |bits| self.link(bits).clone());
        }
        for (stamped, row) in &self.retired {
            if keep(&unstamped(stamped).0.into()) == Kept::All && !row.0.is_empty() {
                kept.add_retired(stamped, row, self);
            }
        }
        kept.varied = self.varied.clone();
        for (root, prefabs) in &self.nested {
            if kept.has_part_below(root) {
                kept.nested.insert(root.clone(), prefabs.clone());
            }
        }
        kept
    }

    /// Whether it has, has had or refers to a part whose key begins with that of `root`. A step that
    /// renames a key of the prefab there must reach all of those.
    fn has_part_below(&self, root: &str) -> bool {
        let start = if root.is_empty() { Name::default() } else { format!("{root}/").into() };
        let is_below = |key: &Name| key.starts_with(&*start);
        let next_retired = self.retired.range(start.clone()..).next();
        if self.parts.has_key_starting(&start) || next_retired.is_some_and(|(key, _)| is_below(key))
        {
            return true;
        }
        self.links.iter().any(|link| matches!(link, Link::Part(key) if is_below(key)))
    }

    /// Notes that `prefab` has added parts to it, with its root under the key `root`.
    pub fn add_nested(&mut self, prefab: Name, root: Name) {
        if self.nested.entry(root).or_default().insert(prefab) {
            self.column = OnceLock::new();
        }
    }

    /// Notes the prefabs that its builder has included.
    pub fn set_included(&mut self, included: Arc<Included>) {
        for inclusion in included.prefabs.iter().filter(|inclusion| inclusion.has_parts) {
            self.add_nested(inclusion.prefab.clone(), inclusion.root.clone());
        }
        self.included = Some(included);
    }

    /// See [`Included::variation`].
    pub fn variation_of_included(&self, varied: &dyn Fn(&Template) -> Pins) -> Pins {
        self.included.as_ref().map(|included| included.variation(varied)).unwrap_or_default()
    }

    /// The keys of the roots that `prefab` has added parts to.
    pub fn roots_of(&self, prefab: &str) -> impl Iterator<Item = &Name> {
        self.nested.iter().filter(move |(_, names)| names.contains(prefab)).map(|(root, _)| root)
    }

    /// The name of each prefab that the part `key` lies in, and the key of its root.
    pub fn prefabs_around(&self, key: &str) -> Vec<(Name, Name)> {
        let mut around = Vec::new();
        // A prefab that is extended has the empty key for its root.
        for end in [0].into_iter().chain(key.match_indices('/').map(|(slash, _)| slash)) {
            if let Some((root, prefabs)) = self.nested.get_key_value(&key[..end]) {
                around.extend(prefabs.iter().map(|prefab| (prefab.clone(), root.clone())));
            }
        }
        around
    }

    /// Follows the new name of a prefab that has added parts. Returns whether there is one.
    pub fn rename_nested(&mut self, old: &Name, new: &Name) -> bool {
        let mut is_nested = false;
        for prefabs in self.nested.values_mut() {
            if prefabs.remove(old) {
                prefabs.insert(new.clone());
                is_nested = true;
            }
        }
        self.column = OnceLock::new();
        is_nested
    }

    /// Changes each key to what `rename` returns for it, if anything. `None` if two parts would
    /// then have one key.
    pub fn with_keys_renamed(&self, rename: &dyn Fn(&str) -> Option<Name>) -> Option<Self> {
        let renamed_key = |key: &str| rename(key).unwrap_or_else(|| key.into());
        let mut renamed_link = |bits| match self.link(bits) {
            Link::Part(key) => Link::Part(renamed_key(key)),
            other => other.clone(),
        };
        let parts = self.parts.iter().map(|(key, row)| (renamed_key(key), row.clone()));
        let mut renamed = Self::new(self.data_version, parts, &mut renamed_link);
        let mut old_keys = self.parts.keys().map(|key| &**key).chain(self.retired_keys());
        let is_taken = |new: Name| self.has_had(&new) && rename(&new).is_none();
        if old_keys.any(|old| rename(old).is_some_and(is_taken)) {
            return None;
        }
        for (key, row) in &self.retired {
            let (key, stamp) = unstamped(key);
            let row = renamed.adopt(row.clone(), &mut renamed_link);
            renamed.retired.insert(stamped(&renamed_key(key), stamp), row);
        }
        for key in self.varied.names() {
            renamed.varied.add_within(&renamed_key(key), self.varied.within(key));
        }
        for (root, prefabs) in &self.nested {
            renamed.nested.insert(renamed_key(root), prefabs.clone());
        }
        Some(renamed)
    }

    /// The places in which the part `key` differs between the two.
    pub fn differences_in(&self, other: &Self, key: &str) -> Pins {
        let (own_row, other_row) = match (self.parts.get(key), other.parts.get(key)) {
            (Some(own_row), Some(other_row)) => (own_row, other_row),
            (None, None) => return Pins::default(),
            _ => return Pins::all(),
        };
        Pins::between_rows(own_row, &other_row.with_refs(|bits| self.own_reference(other, bits)))
    }

    /// Its own bits for a reference of `other`. A link that it lacks becomes 0, which none is.
    fn own_reference(&self, other: &Self, bits: u64) -> u64 {
        let position = self.link_positions.get(other.link(bits));
        position.map_or(0, |position| Reference::Outside(*position).to_bits())
    }

    /// Tells of a key whether its part is known at little cost to be the same in `other`. Of any
    /// other, [`Baseline::differences_in`] must be asked.
    pub fn surely_same_as(&self, other: &Self) -> Result<impl Fn(&str) -> bool + use<'_>> {
        let mut are_same = Vec::new();
        if let (Some(own), Some(others)) = (self.parts.table(), other.parts.table()) {
            let twins = Vec::from_iter(self.parts.keys().map(|key| other.parts.position(key)));
            are_same = own.compare(others, &twins, &|bits| self.own_reference(other, bits))?;
        }
        Ok(move |key: &str| {
            self.parts.position(key).is_some_and(|at| are_same.get(at) == Some(&true))
        })
    }

    /// By part, the places in which the two differ.
    pub fn differences(&self, other: &Self) -> Pins {
        let mut places = Pins::default();
        for key in self.parts.keys() {
            match other.parts.contains_key(key) {
                true => places.add_within(key, &self.differences_in(other, key)),
                false => places.add_within(key, &Pins::all()),
            }
        }
        for key in other.parts.keys().filter(|key| !self.parts.contains_key(key)) {
            places.add_within(key, &Pins::all());
        }
        places
    }
}

/// The key under which one version of a removed part is kept.
fn stamped(key: &str, stamp: &str) -> Name {
    format!("{key}@{stamp}").into()
}

/// The reverse of [`stamped`].
pub(super) fn unstamped(stamped: &str) -> (&str, &str) {
    stamped.rsplit_once('@').unwrap_or((stamped, ""))
}

fn rekeyed(mut row: Row, from: &str, to: &str) -> Row {
    row.rename(from, to);
    row
}
