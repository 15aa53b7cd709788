//! Chooses what goes on the page, and numbers it. An *entry* is an entity, or the resources of a
//! section.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use save_core::diff::{Difference, Selection, Subject};
use save_core::parallel::Threads;
use save_core::snapshot::{Body, Column, Role, Section};
use save_core::{Error, ErrorKind, Result};

/// More would take a browser many seconds to open.
const MOST_VALUES: usize = 2_000_000;
/// No further scene is unpacked after so many bytes, since each value is read to be shortened.
const MOST_UNPACKED: u64 = 1 << 30;

pub struct Listing<'a> {
    pub body: &'a Body,
    pub selection: &'a Selection,
    pub groups: Vec<Group<'a>>,
    /// How many values the entries have together.
    pub values: usize,
    /// Whether something was left out for lack of room.
    pub is_full: bool,
    /// Why some scenes are left out.
    pub problems: Vec<String>,
    /// The position among the groups of each section, and of what was removed from it.
    positions: HashMap<(Option<String>, bool), usize>,
    entries: usize,
    unpacked: u64,
}

/// The entries of one section. It is opened again for their values, since all may not fit in memory.
pub struct Group<'a> {
    pub body: &'a Body,
    /// `None` for the live world.
    pub name: Option<String>,
    /// Whether these are entities that only the earlier save has.
    pub is_removed: bool,
    /// Whether the first entry is that of the resources.
    pub has_resources: bool,
    pub first_entry: usize,
    /// Ascending.
    pub rows: Vec<u32>,
}

impl Group<'_> {
    pub fn open(&self) -> Result<Section> {
        open(self.body, self.name.as_deref())
    }

    pub fn entry_of(&self, row: u32) -> Option<usize> {
        let position = self.rows.binary_search(&row).ok()?;
        Some(self.first_entry + usize::from(self.has_resources) + position)
    }
}

fn open(body: &Body, name: Option<&str>) -> Result<Section> {
    let Some(name) = name else { return Ok(body.world.clone()) };
    let gone = || Error::new(ErrorKind::Corrupt, format!("the stored scene {name:?} is gone"));
    body.stored.view().open(name, Threads::All)?.ok_or_else(gone)
}

impl<'a> Listing<'a> {
    /// Takes at most `limit` entities: the world's first, and then those of each stored scene.
    pub fn new(body: &'a Body, selection: &'a Selection, limit: usize) -> Result<Self> {
        let mut this = Self {
            body,
            selection,
            groups: Vec::new(),
            values: 0,
            is_full: false,
            problems: Vec::new(),
            positions: HashMap::new(),
            entries: 0,
            unpacked: 0,
        };
        let mut room = limit;
        this.add_section(None, &body.world, &mut room)?;
        for name in body.stored.view().names()? {
            if this.is_full {
                break;
            }
            if selection.takes_stored(&name) {
                match open(body, Some(&name)) {
                    Ok(section) => this.add_section(Some(name), &section, &mut room)?,
                    Err(error) => this.problems.push(error.to_string()),
                }
            }
        }
        Ok(this)
    }

    /// `room` is how many more entities may be listed.
    fn add_section(
        &mut self,
        name: Option<String>,
        section: &Section,
        room: &mut usize,
    ) -> Result<()> {
        let picked = self.selection.pick(section, name.is_none())?;
        let columns = Vec::from_iter(section.columns.iter().filter(|it| picked.takes(&it.info)));
        // Every stored scene has some resources of the library's, which say nothing by themselves.
        let has_resources = columns.iter().any(|Column { info, .. }| {
            info.role != Role::Component && (name.is_none() || !info.key.starts_with('$'))
        });
        if picked.rows.is_empty() && !has_resources {
            return Ok(());
        }
        if self.unpacked > MOST_UNPACKED || self.values >= MOST_VALUES {
            self.is_full = true;
            return Ok(());
        }
        let mut values_of_row = vec![0; section.rows as usize];
        for column in &columns {
            column.owners.iter().for_each(|row| values_of_row[row as usize] += 1);
            self.values += usize::from(column.info.role != Role::Component);
            let weight: u64 = column.blocks.iter().map(|block| block.weight()).sum();
            self.unpacked = self.unpacked.saturating_add(weight);
        }
        let mut rows = Vec::new();
        for row in picked.rows.iter() {
            if *room == 0 || self.values >= MOST_VALUES {
                self.is_full = true;
                break;
            }
            *room -= 1;
            self.values += values_of_row[row as usize];
            rows.push(row);
        }
        let body = self.body;
        self.push(Group { body, name, is_removed: false, has_resources, first_entry: 0, rows });
        Ok(())
    }

    /// Adds the entities that `changes` say only the `earlier` save has.
    pub fn add_removed(&mut self, earlier: &'a Body, changes: &[Difference]) -> Result<()> {
        let mut by_section = BTreeMap::<_, BTreeSet<u32>>::new();
        for change in changes.iter().filter(|change| change.subject == Subject::Entity) {
            if let [Some(row), None] = change.rows {
                by_section.entry(change.section.clone()).or_default().insert(row);
            }
        }
        for (name, rows) in by_section {
            for column in &open(earlier, name.as_deref())?.columns {
                self.values += column.owners.iter().filter(|row| rows.contains(row)).count();
            }
            let rows = rows.into_iter().collect();
            let (body, is_removed, has_resources) = (earlier, true, false);
            self.push(Group { body, name, is_removed, has_resources, first_entry: 0, rows });
        }
        Ok(())
    }

    fn push(&mut self, mut group: Group<'a>) {
        group.first_entry = self.entries;
        self.entries += usize::from(group.has_resources) + group.rows.len();
        self.positions.insert((group.name.clone(), group.is_removed), self.groups.len());
        self.groups.push(group);
    }

    /// The group of the section `name` of the save that is shown.
    pub fn group(&self, name: Option<&str>) -> Option<&Group<'a>> {
        self.positions.get(&(name.map(str::to_owned), false)).map(|at| &self.groups[*at])
    }

    /// The entry that `change` is in, if that is on the page.
    pub fn entry_of(&self, change: &Difference) -> Option<usize> {
        let group = self.group(change.section.as_deref());
        match change.rows {
            [_, Some(row)] => group?.entry_of(row),
            [Some(row), None] => {
                self.groups[*self.positions.get(&(change.section.clone(), true))?].entry_of(row)
            }
            [None, None] => {
                let has_it = |group: &&Group<'_>| group.has_resources && change.key().is_some();
                group.filter(has_it).map(|group| group.first_entry)
            }
        }
    }

    /// Of the save that is shown.
    pub fn entity_count(&self) -> usize {
        self.groups.iter().filter(|group| !group.is_removed).map(|group| group.rows.len()).sum()
    }

    /// For each group, its stored scene and whether it has what was removed.
    pub fn places(&self) -> Vec<(Option<&str>, bool)> {
        let scene = |name| save_core::diff::scene_of(name);
        self.groups.iter().map(|it| (it.name.as_deref().map(scene), it.is_removed)).collect()
    }
}
