//! Who each row and each reference is, in terms that both sides share.

use std::collections::HashMap;

use super::bookkeeping::{self, spell_handle};
use super::{DiffOptions, Matching, distinct};
use crate::section::{Outside, Reference, Section, Target};
use crate::{Error, ErrorKind, Result, stored};

/// Equal on the two sides for the same entity. Differences are listed in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Identity {
    /// The rank of its id component among those of both sides.
    Id(usize),
    Handle {
        id: u32,
        generation: u32,
    },
    /// The name's rank among all names of both sides.
    Name(usize),
    Position(u32),
    /// An entity of another section, by a number that both sides give it.
    Elsewhere(usize),
    Dead,
    Unsaved,
    /// The bits of a reference to no entity.
    Nothing(u64),
}

impl Identity {
    fn of_handle(bits: u64) -> Self {
        Self::Handle { id: bits as u32, generation: (bits >> 32) as u32 }
    }
}

/// For each name by which one side refers to another section, who that is and what to call it.
pub(super) type Targets = HashMap<String, (Identity, String)>;

/// The entities of one side.
pub(super) struct Entities<'a> {
    pub section: &'a Section,
    pub rows: Vec<Identity>,
    outside: Vec<Identity>,
    handles: Vec<u64>,
    names: Vec<(u32, String)>,
    /// The rows that have the id component, each with its key and value.
    ids: Vec<(u32, String)>,
    /// What to call the outside entities that lie in another section, by their index.
    elsewhere: HashMap<usize, &'a str>,
}

impl<'a> Entities<'a> {
    pub(super) fn pair(sections: [&'a Section; 2], options: &DiffOptions) -> Result<[Self; 2]> {
        let matching = options.matching;
        let names = [sections[0].names()?, sections[1].names()?];
        let outside = sections.iter().flat_map(|section| &section.outside);
        let all = names.iter().flatten().map(|(_, name)| &**name);
        let all = distinct(all.chain(outside.filter_map(|it| it.target.name())).collect());
        let named = |name: &str| Identity::Name(all.partition_point(|other| *other < name));
        let mut sides = [
            Self::new(sections[0], names[0].clone(), matching, &named)?,
            Self::new(sections[1], names[1].clone(), matching, &named)?,
        ];
        if let Some(key) = &options.id_component {
            Self::pair_by_component(&mut sides, key)?;
        }
        Ok(sides)
    }

    /// Makes the references into stored scenes stand for the entities there.
    pub(super) fn follow_parked(&mut self, parked: &'a Targets) {
        self.follow(|outside| parked.get(outside.target.name()?));
    }

    /// Makes the references out of a stored scene stand for the entities that `links` lead to.
    pub(super) fn follow_exits(&mut self, links: &'a Targets) -> Result<()> {
        let exits = bookkeeping::exits(self.section)?;
        self.follow(|outside| links.get(exits.get(&outside.handle)?));
        Ok(())
    }

    fn follow(&mut self, target_of: impl Fn(&Outside) -> Option<&'a (Identity, String)>) {
        for (index, outside) in self.section.outside.iter().enumerate() {
            if let Some((identity, description)) = target_of(outside) {
                self.outside[index] = *identity;
                self.elsewhere.insert(index, description);
            }
        }
    }

    /// Gives each entity that has the component `key` an identity by that.
    fn pair_by_component(sides: &mut [Self; 2], key: &str) -> Result<()> {
        let ids = [stored::ids(sides[0].section, key)?, stored::ids(sides[1].section, key)?];
        // The shorter first, so that numbers are listed in their order.
        let all = distinct(ids.iter().flatten().map(|(_, id)| (id.len(), &**id)).collect());
        for ((side, ids), which) in sides.iter_mut().zip(&ids).zip(["first", "second"]) {
            let mut owners = vec![None; all.len()];
            for (row, id) in ids {
                let rank = all.partition_point(|other| *other < (id.len(), id));
                if let Some(earlier) = owners[rank].replace(*row) {
                    let [earlier, later] = [earlier, *row].map(|row| side.label(row));
                    let message = format!(
                        "it cannot pair entities, since {earlier} and {later} of the {which} save \
                         both have the value {id:?}"
                    );
                    return Err(Error::new(ErrorKind::DuplicateId, message).in_component(key));
                }
            }
            for (rank, row) in owners.into_iter().enumerate() {
                if let Some(row) = row {
                    side.rows[row as usize] = Identity::Id(rank);
                }
            }
            side.ids = ids.iter().map(|(row, id)| (*row, format!("{key}={id}"))).collect();
            // Positions count only the entities that nothing else pairs.
            let by_position = side.rows.iter_mut().filter(|it| matches!(it, Identity::Position(_)));
            for (position, identity) in (0..).zip(by_position) {
                *identity = Identity::Position(position);
            }
        }
        Ok(())
    }

    fn new(
        section: &'a Section,
        names: Vec<(u32, String)>,
        matching: Matching,
        named: &dyn Fn(&str) -> Identity,
    ) -> Result<Self> {
        let by_handle =
            |bits| (matching == Matching::Handle && bits != 0).then(|| Identity::of_handle(bits));
        let outside = section.outside.iter().map(|Outside { handle, target }| {
            by_handle(*handle).unwrap_or_else(|| match target {
                Target::Dead => Identity::Dead,
                Target::Unsaved => Identity::Unsaved,
                Target::Named(name) => named(name),
            })
        });
        let handles = section.handles()?;
        let outside = outside.collect();
        let mut this = Self {
            section,
            rows: Vec::new(),
            outside,
            handles,
            names,
            ids: Vec::new(),
            elsewhere: HashMap::new(),
        };
        let mut unnamed = 0;
        for (row, &handle) in (0..).zip(&this.handles) {
            let known = by_handle(handle).or_else(|| this.name(row).map(named));
            this.rows.push(known.unwrap_or(Identity::Position(unnamed)));
            unnamed += u32::from(known.is_none());
        }
        Ok(this)
    }

    fn name(&self, row: u32) -> Option<&str> {
        let at = self.names.binary_search_by_key(&row, |(row, _)| *row).ok()?;
        Some(&self.names[at].1)
    }

    pub(super) fn handle(&self, row: u32) -> Option<u64> {
        self.handles.get(row as usize).copied().filter(|&bits| bits != 0)
    }

    /// What the reference with these bits points at.
    pub(super) fn target(&self, bits: u64) -> Identity {
        let found = match Reference::from_bits(bits) {
            Some(Reference::Row(row)) => self.rows.get(row as usize),
            Some(Reference::Outside(index)) => self.outside.get(index as usize),
            _ => None,
        };
        found.copied().unwrap_or(Identity::Nothing(bits))
    }

    pub(super) fn label(&self, row: u32) -> String {
        if let Ok(at) = self.ids.binary_search_by_key(&row, |(row, _)| *row) {
            return self.ids[at].1.clone();
        }
        let handle = self.handle(row).map(spell_handle);
        match (self.rows[row as usize], self.name(row), handle) {
            (Identity::Position(at), _, Some(handle)) => format!("#{at} ({handle})"),
            (Identity::Position(at), _, None) => format!("#{at}"),
            (Identity::Handle { .. }, Some(name), Some(handle)) => format!("{name:?} ({handle})"),
            (_, Some(name), _) => format!("{name:?}"),
            (_, None, handle) => handle.unwrap_or_default(),
        }
    }

    pub(super) fn describe_target(&self, bits: u64) -> String {
        let Outside { handle, target } = match Reference::from_bits(bits) {
            Some(Reference::Row(row)) if row < self.section.rows => {
                return format!("entity {}", self.label(row));
            }
            Some(Reference::Outside(index)) if (index as usize) < self.outside.len() => {
                if let Some(description) = self.elsewhere.get(&(index as usize)) {
                    return (*description).to_owned();
                }
                &self.section.outside[index as usize]
            }
            _ => return "no entity".to_owned(),
        };
        let handle =
            if *handle == 0 { String::new() } else { format!(" ({})", spell_handle(*handle)) };
        match target {
            Target::Dead => format!("a despawned entity{handle}"),
            Target::Unsaved => format!("an unsaved entity{handle}"),
            Target::Named(name) => format!("entity {name:?}{handle}"),
        }
    }
}
