//! Finds the entry that a reference leads to, also from one section into another.
//!
//! `docs/format.md` says how sections refer to each other. The world calls an entity of a stored
//! scene `$parked:HANDLE`, and its resource `$parked` says where that is. A stored scene calls an
//! entity elsewhere by a lasting name, which the world's resource `$links` has the reference for.

use std::collections::HashMap;

use save_core::Result;
use save_core::diff::bookkeeping::{self, Parked, spell_handle};
use save_core::snapshot::{Outside, Reference, Section, Target};

use super::listing::{Group, Listing};

/// Where a reference leads.
pub enum Link {
    Entry(usize),
    /// What to say of a target that is not on the page.
    Text(String),
}

/// The entities of one section, as references name them.
pub struct Referents<'a> {
    pub section: &'a Section,
    pub handles: Vec<u64>,
    pub names: HashMap<u32, String>,
    group: Option<&'a Group<'a>>,
    /// The lasting name of each outside entity that has one, by its handle.
    exits: HashMap<u64, String>,
}

impl<'a> Referents<'a> {
    pub fn new(section: &'a Section, group: Option<&'a Group<'a>>) -> Result<Self> {
        let exits = bookkeeping::exits(section)?;
        let (handles, names) = (section.handles()?, section.names()?.into_iter().collect());
        Ok(Self { section, handles, names, group, exits })
    }

    /// The handle of `row`, or else its number, as an export has it.
    pub fn id(&self, row: u32) -> String {
        match self.handles.get(row as usize) {
            Some(&handle) if handle != 0 => spell_handle(handle),
            _ => format!("#{row}"),
        }
    }
}

/// What it takes to follow a reference out of its section.
pub struct Links<'a> {
    world: Referents<'a>,
    /// The entries with a `StableId`.
    named: HashMap<String, usize>,
    /// The bits of the world's reference for each lasting name.
    lasting: HashMap<String, u64>,
    /// For each `$parked:` name, its scene, and its entry if it has one.
    parked: HashMap<String, (String, Option<usize>)>,
}

impl<'a> Links<'a> {
    pub fn new(listing: &'a Listing<'a>) -> Result<Self> {
        let world = &listing.body.world;
        let mut this = Self {
            world: Referents::new(world, listing.group(None))?,
            named: HashMap::new(),
            lasting: bookkeeping::links(world)?,
            parked: HashMap::new(),
        };
        for group in listing.groups.iter().filter(|group| !group.is_removed) {
            for (row, name) in group.open()?.names()? {
                // The live world comes first, and its entity is the one that a name finds.
                if let Some(entry) = group.entry_of(row) {
                    this.named.entry(name).or_insert(entry);
                }
            }
        }
        let parked = bookkeeping::parked(world)?;
        for of_scene in parked.chunk_by(|a, b| a.scene == b.scene) {
            this.add_parked(of_scene, listing)?;
        }
        Ok(this)
    }

    fn add_parked(&mut self, of_scene: &[Parked], listing: &Listing<'_>) -> Result<()> {
        let mut entries = HashMap::new();
        if let Some(group) = listing.group(Some(&of_scene[0].scene)) {
            for (row, handle) in (0..).zip(group.open()?.handles()?) {
                entries.extend(group.entry_of(row).map(|entry| (handle, entry)));
            }
        }
        for parked in of_scene {
            let own_row = parked.row.filter(|_| parked.part.is_none());
            let entry = own_row.and_then(|handle| entries.get(&handle).copied());
            self.parked.insert(parked.name.clone(), (parked.scene.clone(), entry));
        }
        Ok(())
    }

    /// Where the reference with these bits leads, from a value in the section of `from`.
    pub fn follow(&self, bits: u64, from: &Referents<'_>) -> Link {
        let outside = match Reference::from_bits(bits) {
            Some(Reference::Row(row)) if row < from.section.rows => {
                if let Some(entry) = from.group.and_then(|group| group.entry_of(row)) {
                    return Link::Entry(entry);
                }
                let label = from.names.get(&row).cloned().unwrap_or_else(|| from.id(row));
                return Link::Text(format!("{label} (not on this page)"));
            }
            Some(Reference::Outside(index)) => from.section.outside.get(index as usize),
            _ => None,
        };
        let Some(Outside { handle, target }) = outside else {
            return Link::Text("no entity".to_owned());
        };
        match (from.exits.get(handle), target) {
            (Some(name), _) | (None, Target::Named(name)) => self.follow_name(name, from),
            (None, Target::Dead) => Link::Text("a despawned entity".to_owned()),
            (None, Target::Unsaved) => Link::Text("an unsaved entity".to_owned()),
        }
    }

    fn follow_name(&self, name: &str, from: &Referents<'_>) -> Link {
        // The names of the library mean something else in the earlier save.
        let is_removed = from.group.is_some_and(|group| group.is_removed);
        let is_stored = from.group.is_some_and(|group| group.name.is_some());
        if !is_removed {
            if let Some(bits) = self.lasting.get(name).filter(|_| is_stored) {
                return self.follow(*bits, &self.world);
            }
            match (self.parked.get(name), self.named.get(name)) {
                (Some((_, Some(entry))), _) | (None, Some(entry)) => return Link::Entry(*entry),
                (Some((scene, None)), _) => return Link::Text(format!("an entity of {scene}")),
                (None, None) => {}
            }
        }
        Link::Text(format!("{name} (not on this page)"))
    }
}
