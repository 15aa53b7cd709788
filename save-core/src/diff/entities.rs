//! Who each row and each reference is, in terms that both sides share.

use super::{Matching, distinct};
use crate::Result;
use crate::section::{Outside, Reference, Section, Target};

/// Equal on the two sides for the same entity. Differences are listed in this order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Identity {
    Handle {
        id: u32,
        generation: u32,
    },
    /// The name's rank among all names of both sides.
    Name(usize),
    Position(u32),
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

/// The entities of one side.
pub(super) struct Entities<'a> {
    pub section: &'a Section,
    pub rows: Vec<Identity>,
    outside: Vec<Identity>,
    handles: Vec<u64>,
    names: Vec<(u32, String)>,
}

impl<'a> Entities<'a> {
    pub(super) fn pair(sections: [&'a Section; 2], matching: Matching) -> Result<[Self; 2]> {
        let names = [sections[0].names()?, sections[1].names()?];
        let outside = sections.iter().flat_map(|section| &section.outside);
        let all = names.iter().flatten().map(|(_, name)| &**name);
        let all = distinct(all.chain(outside.filter_map(|it| it.target.name())).collect());
        let named = |name: &str| Identity::Name(all.partition_point(|other| *other < name));
        Ok([
            Self::new(sections[0], names[0].clone(), matching, &named)?,
            Self::new(sections[1], names[1].clone(), matching, &named)?,
        ])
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
        let mut this =
            Self { section, rows: Vec::new(), outside: outside.collect(), handles, names };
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
        let handle = self.handle(row).map(show_handle);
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
                &self.section.outside[index as usize]
            }
            _ => return "no entity".to_owned(),
        };
        let handle =
            if *handle == 0 { String::new() } else { format!(" ({})", show_handle(*handle)) };
        match target {
            Target::Dead => format!("a despawned entity{handle}"),
            Target::Unsaved => format!("an unsaved entity{handle}"),
            Target::Named(name) => format!("entity {name:?}{handle}"),
        }
    }
}

fn show_handle(bits: u64) -> String {
    format!("{}v{}", bits as u32, bits >> 32)
}
