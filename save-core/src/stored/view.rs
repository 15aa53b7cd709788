//! The stored sections of one moment.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use super::StoredSection;
use crate::origin::SceneOrigin;
use crate::packs::{Index, Piece, Record, is_damage};
use crate::parallel::{Threads, lock};
use crate::section::{Limits, Section, StateHash};
use crate::{Error, Result, sort};

/// Sections by name. Any method that looks for one may have to read a pack, and so can fail.
#[derive(Clone, Default)]
pub struct View {
    pub(super) packed: Option<Arc<Packed>>,
    /// What differs from those in packs.
    pub(super) changes: Arc<BTreeMap<String, Change>>,
}

#[derive(Clone)]
pub(super) struct Change {
    /// `None` if the section in the packs is gone.
    pub section: Option<StoredSection>,
    /// How many edits had been made with this one.
    pub count: u64,
}

/// The sections that lie in packs.
pub(super) struct Packed {
    pub index: Index,
    /// Those that they are read under.
    pub limits: Limits,
    pub origin: OnceLock<SceneOrigin>,
    /// The state hash of them all, if it has been asked for.
    pub hash: OnceLock<StateHash>,
    /// That of each one which a change has replaced.
    replaced_hashes: Mutex<HashMap<String, StateHash>>,
}

impl View {
    /// Those of a file: `own` lie in it or are gone, and the others are in `index`.
    pub(crate) fn new(
        own: impl IntoIterator<Item = (String, Option<StoredSection>)>,
        index: Option<Index>,
        limits: Limits,
    ) -> Self {
        let mut changes = BTreeMap::new();
        changes.extend(own.into_iter().map(|(name, section)| (name, Change { section, count: 0 })));
        Self {
            packed: index.map(|index| Arc::new(Packed::new(index, limits))),
            changes: changes.into(),
        }
    }

    /// The section `name`.
    pub fn get(&self, name: &str) -> Result<Option<StoredSection>> {
        match (self.changes.get(name), self.packed()) {
            (Some(change), _) => Ok(change.section.clone()),
            (None, Some(packed)) => packed.get(name),
            (None, None) => Ok(None),
        }
    }

    /// [`View::get`], with its index read.
    pub fn open(&self, name: &str, threads: Threads) -> Result<Option<Section>> {
        let Some(stored) = self.get(name)? else { return Ok(None) };
        stored.open(threads).map(Some).map_err(|error| of(name, error))
    }

    /// What must be fetched before [`View::get`] can give the section `name`.
    pub(super) fn piece_to_fetch(&self, name: &str) -> Result<Option<Piece>> {
        match self.index().filter(|_| !self.changes.contains_key(name)) {
            Some(index) => index.piece_to_fetch(name).map_err(|error| of(name, error)),
            None => Ok(None),
        }
    }

    /// Whether there is a section `name`.
    pub fn contains(&self, name: &str) -> Result<bool> {
        match (self.changes.get(name), self.packed()) {
            (Some(change), _) => Ok(change.section.is_some()),
            (None, Some(packed)) => packed.index.contains(name).map_err(|error| of(name, error)),
            (None, None) => Ok(false),
        }
    }

    /// Whether it is certain, without a look at the packs, that there is none.
    pub fn is_empty(&self) -> bool {
        self.packed.is_none() && self.own().next().is_none()
    }

    /// The names, in order.
    pub fn names(&self) -> Result<Vec<String>> {
        self.names_but(&|_| false)
    }

    /// The names that are not `is_skipped`, in order. That must hold for every name which begins
    /// with a text that it holds for, so that most of the index need not be read.
    pub fn names_but(&self, is_skipped: &dyn Fn(&str) -> bool) -> Result<Vec<String>> {
        let mut names = Vec::from_iter(self.own().map(|(name, _)| name.to_owned()));
        if let Some(index) = self.index() {
            let packed = index.names(is_skipped)?;
            names.extend(packed.into_iter().filter(|name| !self.changes.contains_key(name)));
            sort::by(&mut names, String::cmp);
        }
        names.retain(|name| !is_skipped(name));
        Ok(names)
    }

    /// Calls `visit` with each in order, and holds only one at a time in memory.
    pub fn for_each(
        &self,
        visit: &mut dyn FnMut(&str, &StoredSection) -> Result<()>,
    ) -> Result<()> {
        if self.index().is_none() {
            return self.own().try_for_each(|(name, section)| visit(name, section));
        }
        for name in self.names()? {
            if let Some(section) = self.get(&name)? {
                visit(&name, &section)?;
            }
        }
        Ok(())
    }

    /// Calls `check` with each data version that a section has. None in a pack is read for it.
    pub fn check_data_versions(&self, check: &dyn Fn(u32) -> Result<()>) -> Result<()> {
        for (_, section) in self.own() {
            check(section.data_version())?;
        }
        let Some(index) = self.index() else { return Ok(()) };
        for (&version, &count) in index.data_versions() {
            let Err(error) = check(version) else { continue };
            let mut replaced = 0;
            for name in self.changes.keys() {
                replaced += u64::from(index.data_version_of(name)? == Some(version));
            }
            if replaced < count {
                return Err(error);
            }
        }
        Ok(())
    }

    /// The same sections, all in memory.
    pub fn unpacked(&self) -> Result<Self> {
        if self.index().is_none() {
            return Ok(self.clone());
        }
        let mut all = Vec::new();
        self.for_each(&mut |name, section| {
            all.push((name.to_owned(), Some(section.clone())));
            Ok(())
        })?;
        Ok(Self::new(all, None, Limits::default()))
    }

    /// Their part of the state hash. Those in packs are read for it only once.
    pub fn state_hash(&self) -> Result<StateHash> {
        let mut sum = 0u64;
        for (name, section) in self.own() {
            sum = sum.wrapping_add(section.state_hash()?.stored_as(name).0);
        }
        let Some(packed) = self.packed() else { return Ok(StateHash(sum)) };
        match packed.state_hash() {
            Ok(of_all) => {
                sum = sum.wrapping_add(of_all.0);
                for name in self.changes.keys() {
                    sum = sum.wrapping_sub(packed.replaced_hash(name)?.0);
                }
            }
            // The damaged ones may all have been replaced.
            Err(error) if is_damage(&error) && !self.changes.is_empty() => {
                let of_rest = packed.hash_but(&|name| self.changes.contains_key(name))?;
                sum = sum.wrapping_add(of_rest.0);
            }
            Err(error) => return Err(error),
        }
        Ok(StateHash(sum))
    }

    /// A hash of their names and bytes, wherever they lie. None in a pack is read for it.
    pub fn fingerprint(&self) -> Result<u64> {
        let mut sum = 0u64;
        for (name, section) in self.own() {
            sum = sum.wrapping_add(section.record()?.fingerprint(name));
        }
        if let Some(index) = self.index() {
            sum = sum.wrapping_add(index.fingerprint());
            for name in self.changes.keys() {
                let replaced = match index.fingerprint_of(name) {
                    // That must not keep the game from saving. Any number does that stands for
                    // the name, so that removing the section is a change too.
                    Err(error) if is_damage(&error) => Record::lost(0).fingerprint(name),
                    found => found?,
                };
                sum = sum.wrapping_sub(replaced);
            }
        }
        Ok(sum)
    }

    /// Compresses those that [wait for it](StoredSection::compressed_later).
    pub(crate) fn compress_waiting(&self, threads: Threads) -> Result<()> {
        let waiting = self.own().map(|(_, section)| section).filter(|it| it.is_waiting());
        threads.try_map(waiting.collect(), StoredSection::bytes).map(drop)
    }

    /// Those that are in memory, in order.
    pub fn own(&self) -> impl Iterator<Item = (&str, &StoredSection)> {
        self.changes.iter().filter_map(|(name, change)| Some((&**name, change.section.as_ref()?)))
    }

    /// One that is right about the section `name`, and shares no changes with this.
    pub(super) fn narrowed_to(&self, name: &str) -> Self {
        let change = self.changes.get(name).map(|change| (name.to_owned(), change.clone()));
        Self { packed: self.packed.clone(), changes: Arc::new(change.into_iter().collect()) }
    }

    /// The names that the packs may have, and this does not.
    pub(crate) fn removed(&self) -> impl Iterator<Item = &str> {
        self.changes.iter().filter(|(_, change)| change.section.is_none()).map(|(name, _)| &**name)
    }

    pub(crate) fn index(&self) -> Option<&Index> {
        self.packed().map(|packed| &packed.index)
    }

    fn packed(&self) -> Option<&Packed> {
        // Without scenes no root is opened and no pack made, so the linker can drop the index.
        self.packed.as_deref().filter(|_| cfg!(feature = "levels"))
    }

    /// Says which file they were loaded from.
    pub(crate) fn set_origin(&self, origin: &SceneOrigin) {
        for (_, section) in self.own() {
            section.set_origin(origin);
        }
        if let Some(packed) = &self.packed {
            packed.origin.get_or_init(|| origin.clone());
        }
    }

    pub(super) fn origin_of(&self, name: &str) -> Option<&SceneOrigin> {
        match self.changes.get(name) {
            Some(change) => change.section.as_ref()?.origin(),
            None => self.packed.as_ref()?.origin.get(),
        }
    }

    /// The file that some of them were loaded from.
    pub(crate) fn origin(&self) -> Option<&SceneOrigin> {
        let of_packed = self.packed.as_ref().and_then(|packed| packed.origin.get());
        of_packed.or_else(|| self.own().find_map(|(_, section)| section.origin()))
    }
}

impl Packed {
    pub fn new(index: Index, limits: Limits) -> Self {
        let (origin, hash) = (OnceLock::new(), OnceLock::new());
        Self { index, limits, origin, hash, replaced_hashes: Mutex::default() }
    }

    fn get(&self, name: &str) -> Result<Option<StoredSection>> {
        let record = self.index.get(name).map_err(|error| of(name, error))?;
        let section = record.map(|record| StoredSection::from_record(record, self.limits));
        if let (Some(section), Some(origin)) = (&section, self.origin.get()) {
            section.set_origin(origin);
        }
        Ok(section)
    }

    fn state_hash(&self) -> Result<StateHash> {
        if let Some(known) = self.hash.get() {
            return Ok(*known);
        }
        let sum = self.hash_but(&|_| false)?;
        Ok(*self.hash.get_or_init(|| sum))
    }

    fn hash_but(&self, is_left_out: &dyn Fn(&str) -> bool) -> Result<StateHash> {
        let names = self.index.names(&|_| false)?;
        names.iter().filter(|name| !is_left_out(name)).map(|name| self.hash_of(name)).sum()
    }

    fn replaced_hash(&self, name: &str) -> Result<StateHash> {
        if let Some(known) = lock(&self.replaced_hashes).get(name) {
            return Ok(*known);
        }
        let hash = self.hash_of(name)?;
        lock(&self.replaced_hashes).insert(name.to_owned(), hash);
        Ok(hash)
    }

    fn hash_of(&self, name: &str) -> Result<StateHash> {
        match self.get(name)? {
            Some(section) => Ok(section.state_hash()?.stored_as(name)),
            None => Ok(StateHash(0)),
        }
    }
}

pub(super) fn of(name: &str, error: Error) -> Error {
    error.prefixed(format_args!("the stored scene {name:?} cannot be read"))
}
