//! Moves the sections of a snapshot into packs, one pack at a time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::StoredSections;
use super::view::{Packed, View};
use crate::envelope::PackFile;
use crate::packs::{Edit, Index, NewPack, PackReader, Record};
use crate::section::Limits;
use crate::{Error, ErrorKind, Result, sort};

/// What a name and its entry take in a file, beside the name's own bytes.
const ENTRY_BYTES: u64 = 4;

/// One save's work on its stored sections. The caller stores each pack.
pub(crate) struct Packing<'a> {
    sections: &'a StoredSections,
    /// The sections as they were when it began.
    view: View,
    index: Index,
    /// The names that have yet to go into a pack, in order.
    waiting: VecDeque<String>,
    /// Those that could not.
    left_out: Vec<String>,
    has_new_index: bool,
    accepts_missing: bool,
}

impl<'a> Packing<'a> {
    pub fn begin(sections: &'a StoredSections) -> Self {
        let view = sections.view();
        Self {
            sections,
            index: view.index().cloned().unwrap_or_default(),
            waiting: view.changes.keys().cloned().collect(),
            view,
            left_out: Vec::new(),
            has_new_index: false,
            accepts_missing: false,
        }
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    /// How many bytes the sections that are in memory take in a file.
    pub fn bytes_in_memory(&self) -> Result<u64> {
        let mut bytes = 0;
        for (name, change) in self.view.changes.iter() {
            bytes += name.len() as u64 + ENTRY_BYTES;
            if let Some(section) = &change.section {
                bytes += section.record()?.bytes.len() as u64;
            }
        }
        Ok(bytes)
    }

    /// Gives up the packs so far. Their sections go into new ones too, but for those that are
    /// damaged, and with `accepts_missing` those of a pack that is missing.
    pub fn start_over(&mut self, accepts_missing: bool) -> Result<()> {
        self.accepts_missing = accepts_missing;
        let mut names = self.index.readable_names(&|error| self.is_lost(error))?;
        names.extend(self.waiting.drain(..));
        sort::by(&mut names, String::cmp);
        names.dedup();
        self.waiting = names.into();
        self.index.give_up_packs();
        self.has_new_index = true;
        Ok(())
    }

    /// Notes where a copy of `file` has been put.
    pub fn set_reader(&mut self, file: &PackFile, reader: &Arc<dyn PackReader>) {
        self.index.set_reader(file, reader);
        self.has_new_index = true;
    }

    /// The edits for the next pack: about `size` bytes of them, if any are left.
    pub fn next_edits(&mut self, size: u64) -> Result<Option<BTreeMap<String, Edit>>> {
        let mut edits = BTreeMap::new();
        let mut bytes = 0;
        while bytes < size.max(1)
            && let Some(name) = self.waiting.pop_front()
        {
            let edit = self.edit(&name)?;
            bytes += name.len() as u64 + ENTRY_BYTES;
            if let Edit::Set(record) = &edit {
                bytes += record.bytes.len() as u64;
            }
            edits.insert(name, edit);
        }
        Ok((!edits.is_empty()).then_some(edits))
    }

    fn edit(&self, name: &str) -> Result<Edit> {
        match (self.view.get(name), self.view.index()) {
            (Ok(Some(section)), _) => section.record().map(Edit::Set),
            (Ok(None), _) => Ok(Edit::Remove),
            // One damaged scene must not keep a game from saving under its first key, or as a new
            // playthrough. The old pack cannot come along, so the damage is noted in its place.
            (Err(error), Some(old)) if self.is_lost(&error) => {
                log::warn!("a scene is saved as damaged: {error}");
                // Its pack may yet turn up, or be mended from the cloud.
                if let Some(origin) = self.view.origin() {
                    origin.keep_original();
                }
                match old.data_version_of(name) {
                    Ok(version) => Ok(version.map(Record::lost).map_or(Edit::Remove, Edit::Set)),
                    // Its page is lost too, and the pages above that must still move.
                    Err(error) if self.is_lost(&error) => Ok(Edit::Visit),
                    Err(error) => Err(error),
                }
            }
            (Err(error), _) => Err(error),
        }
    }

    fn is_lost(&self, error: &Error) -> bool {
        error.kind() == ErrorKind::Corrupt
            || (self.accepts_missing && error.kind() == ErrorKind::Truncated)
    }

    /// Notes that `pack` has been stored, or was needless.
    pub fn add(&mut self, mut pack: NewPack, reader: Option<Arc<dyn PackReader>>) {
        self.left_out.append(&mut pack.left_out);
        self.index = pack.into_index(reader);
        self.has_new_index = true;
    }

    /// The sections for the root. Those that are now in packs will be read under `limits`.
    pub fn finish(self, limits: Limits) -> Result<RootSections> {
        let Self { sections, view: before, mut index, waiting, left_out, has_new_index, .. } = self;
        if !has_new_index {
            return Ok(RootSections { view: before, source: None });
        }
        let mut changes = BTreeMap::new();
        for name in waiting.into_iter().chain(left_out) {
            changes.extend(before.changes.get(&name).map(|change| (name, change.clone())));
        }
        index.drop_given_up_packs();
        let packed = Packed::new(index, limits);
        if let Some(origin) = before.origin() {
            packed.origin.get_or_init(|| origin.clone());
        }
        // A game that asks for the state hash would otherwise read all its packs after each save.
        if changes.is_empty() && before.packed.as_ref().is_some_and(|it| it.hash.get().is_some()) {
            match before.state_hash() {
                Ok(hash) => drop(packed.hash.set(hash)),
                Err(error) => log::warn!("the state hash will be computed anew: {error}"),
            }
        }
        let packed = (!packed.index.is_empty()).then(|| Arc::new(packed));
        let after = View { packed, changes: changes.into() };
        Ok(RootSections { view: after, source: Some(sections.clone()) })
    }
}

/// The stored sections as a root has them.
#[derive(Default)]
pub(crate) struct RootSections {
    pub view: View,
    /// Those of the snapshot, if the root has other packs than they do.
    source: Option<StoredSections>,
}

impl RootSections {
    /// Has the snapshot and its world read from the new packs, so that those sections leave memory.
    /// This waits until the root is stored, since a save that fails takes its packs back.
    pub fn hand_to_world(&self) {
        if let Some(source) = &self.source {
            source.post(self.view.clone());
        }
    }
}
