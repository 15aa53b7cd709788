//! How entities are called in JSON.
//!
//! An id is a handle such as `7v1`, or any other text for an entity that never had one.
//! A `#` and what follows it only serve to make an id unique.

use std::collections::{HashMap, HashSet};

use super::write::{push_integer, push_string};
use crate::Result;
use crate::codec::corrupt;
use crate::section::{Reference, Section};
use crate::stored::parse_handle;

/// The handle that an id stands for, or 0.
pub(super) fn handle_of(id: &str) -> u64 {
    let handle = id.split_once('#').map_or(id, |(handle, _)| handle);
    parse_handle(handle).unwrap_or(0)
}

/// Whether an export could use `text` as an id. A `StableId` like that is never referred to.
pub(super) fn looks_like_id(text: &str) -> bool {
    text.contains('#') || handle_of(text) != 0
}

/// The ids and names of one section's entities, for writing.
pub(super) struct Labels<'a> {
    section: &'a Section,
    handles: Vec<u64>,
    /// The handles that outside entities share with a row or with each other.
    shared: HashSet<u64>,
    /// By the bits of a reference, the names that stand for that entity alone.
    names: HashMap<u64, &'a str>,
}

impl<'a> Labels<'a> {
    pub(super) fn new(section: &'a Section, row_names: &'a [(u32, String)]) -> Result<Self> {
        let handles = section.handles()?;
        let mut outside = HashSet::new();
        let mut shared = HashSet::new();
        shared.extend(section.outside.iter().map(|it| it.handle).filter(|&it| !outside.insert(it)));
        if !outside.is_empty() {
            shared.extend(handles.iter().filter(|handle| outside.contains(handle)));
        }
        let rows = row_names.iter().map(|(row, name)| (Reference::Row(*row), &**name));
        let outside = (0..).zip(&section.outside);
        let outside =
            outside.filter_map(|(at, it)| Some((Reference::Outside(at), it.target.name()?)));
        let mut seen = HashSet::new();
        let names =
            rows.chain(outside).filter(|(_, name)| seen.insert(*name) && !looks_like_id(name));
        let names = names.map(|(reference, name)| (reference.to_bits(), name)).collect();
        Ok(Self { section, handles, shared, names })
    }

    #[inline]
    pub(super) fn push_row_id(&self, out: &mut Vec<u8>, row: usize) {
        push_id(out, self.handles[row], false, row);
    }

    pub(super) fn push_outside_id(&self, out: &mut Vec<u8>, index: usize) {
        let handle = self.section.outside[index].handle;
        push_id(out, handle, self.shared.contains(&handle), self.handles.len() + index);
    }

    /// The id of a row or an outside entity, without its quotes.
    pub(super) fn id(&self, reference: Reference) -> String {
        let mut quoted = Vec::new();
        match reference {
            Reference::Row(row) => self.push_row_id(&mut quoted, row as usize),
            Reference::Outside(index) => self.push_outside_id(&mut quoted, index as usize),
            Reference::Dangling => {}
        }
        String::from_utf8_lossy(&quoted).trim_matches('"').to_owned()
    }

    pub(super) fn push_target(&self, out: &mut Vec<u8>, bits: u64) -> Result<()> {
        let reference = if self.section.is_valid(bits) { Reference::from_bits(bits) } else { None };
        match (self.names.get(&bits), reference) {
            (Some(name), _) => push_string(out, name),
            (_, Some(Reference::Row(row))) => self.push_row_id(out, row as usize),
            (_, Some(Reference::Outside(index))) => self.push_outside_id(out, index as usize),
            (_, Some(Reference::Dangling)) => out.extend_from_slice(b"null"),
            (_, None) => return Err(corrupt("a reference points at no entity")),
        }
        Ok(())
    }
}

fn push_id(out: &mut Vec<u8>, handle: u64, is_shared: bool, number: usize) {
    out.push(b'"');
    if handle != 0 {
        push_integer(out, handle & u64::from(u32::MAX));
        out.push(b'v');
        push_integer(out, handle >> 32);
    }
    if handle == 0 || is_shared {
        out.push(b'#');
        push_integer(out, number as u64);
    }
    out.push(b'"');
}
