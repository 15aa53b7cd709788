//! The state hash: a sum over entities and their values, so that no order matters.

use super::{Column, Reference, Role, Section};
use crate::Result;
use crate::codec::Columns;
use crate::codec::hash::{self, Salt, scramble, sum};
use crate::parallel::Threads;

const OWNER: Salt = Salt::numbered(3 << 32);

/// A part of a state hash. Parts can be added in any order.
#[derive(Clone, Copy, Debug, Default)]
pub struct StateHash(pub u64);

impl StateHash {
    /// That the entities with these handles exist.
    pub fn of_entities(handles: impl IntoIterator<Item = u64>) -> Self {
        Self(sum(handles.into_iter().map(scramble)))
    }

    /// That `owners` have `values`. Only components have owners.
    pub fn of_values(
        role: Role,
        key: &str,
        values: &Columns,
        owners: impl IntoIterator<Item = u64>,
    ) -> Result<Self> {
        let mut hashes = hash::of_each(values, Salt::named(key))?.into_iter();
        if role != Role::Component {
            return Ok(Self(sum(hashes.map(|hash| scramble(hash ^ role as u64)))));
        }
        let owners = owners.into_iter();
        Ok(Self(sum(owners.map(|owner| scramble(hashes.next().unwrap_or(0) ^ OWNER.mix(owner))))))
    }

    /// That this state is kept under `name`, away from the live world.
    #[must_use]
    pub fn stored_as(self, name: &str) -> Self {
        Self(scramble(Salt::named(name).mix(self.0)))
    }
}

impl std::iter::Sum for StateHash {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        Self(sum(parts.map(|part| part.0)))
    }
}

/// See [`Section::state_hash`].
pub(super) fn of_section(section: &Section, counts: fn(&Column) -> bool) -> Result<StateHash> {
    let mut handles = section.handles()?;
    // A row that never had a handle goes by its number.
    for (row, handle) in (0..).zip(&mut handles) {
        if *handle == 0 {
            *handle = row;
        }
    }
    let mut parts = vec![StateHash::of_entities(handles.iter().copied())];
    for column in section.columns.iter().filter(|column| counts(column)) {
        let owners: Vec<u64> = column.owners.iter().map(|row| handle_of(row, &handles)).collect();
        parts.extend(column.map_blocks(Threads::ONE, |first, values| {
            let mut values = values.clone();
            values.map_refs(|bits| identify(bits, section, &handles))?;
            let owners = owners.iter().skip(first).take(values.len()).copied();
            StateHash::of_values(column.info.role, &column.info.key, &values, owners)
        })?);
    }
    Ok(parts.into_iter().sum())
}

fn handle_of(row: u32, handles: &[u64]) -> u64 {
    handles.get(row as usize).copied().unwrap_or(0)
}

/// What a reference counts as: its target's handle, or the name of one outside the section.
fn identify(bits: u64, section: &Section, handles: &[u64]) -> u64 {
    match (Reference::from_bits(bits), section.target(bits)) {
        (Some(Reference::Row(row)), _) => handle_of(row, handles),
        (Some(Reference::Outside(index)), Some(target)) => match target.name() {
            Some(name) => Salt::named(name).mix(0),
            None => section.outside[index as usize].handle,
        },
        _ => bits,
    }
}
