//! Shows an untyped step shared data as if each entity had its own.
//!
//! In a save the *holder* has the value, and its *followers* refer to it under `KEY/same-as`. While
//! a step runs those references are kept here. What changes all values of a key keeps them shared,
//! and an entity that is changed alone gets a copy.

use std::collections::{BTreeMap, BTreeSet};

use save_core::codec::{Name, Value};
use save_core::snapshot::{Column, ColumnInfo, Reference, Role, Section};

use crate::markers::SAME_AS;
use crate::structure::shared_check::{add_copies, holder_in};
use crate::{Result, Threads};

/// Who shares whose value of one key.
pub(super) struct Links {
    /// That of the column which they came from.
    info: ColumnInfo,
    holders: BTreeMap<u32, u32>,
    /// By holder. No set is empty.
    followers: BTreeMap<u32, BTreeSet<u32>>,
}

impl Links {
    pub(super) fn holder_of(&self, row: u32) -> Option<u32> {
        self.holders.get(&row).copied()
    }

    pub(super) fn is_holder(&self, row: u32) -> bool {
        self.followers.contains_key(&row)
    }

    /// Each follower with its holder.
    pub(super) fn pairs(&self) -> impl Iterator<Item = (u32, u32)> + '_ {
        self.holders.iter().map(|(follower, holder)| (*follower, *holder))
    }

    fn add(&mut self, follower: u32, holder: u32) {
        self.holders.insert(follower, holder);
        self.followers.entry(holder).or_default().insert(follower);
    }

    /// Ends all sharing with `row`. Returns the row that now needs a copy, and the one that has the value.
    pub(super) fn detach(&mut self, row: u32) -> Option<(u32, u32)> {
        if let Some(holder) = self.holders.remove(&row) {
            let siblings = self.followers.get_mut(&holder)?;
            siblings.remove(&row);
            if siblings.is_empty() {
                self.followers.remove(&holder);
            }
            return Some((row, holder));
        }
        // The last, so that a step which goes through the rows in order hands the value on only once.
        let mut followers = self.followers.remove(&row)?;
        let heir = followers.pop_last()?;
        self.holders.remove(&heir);
        for follower in followers {
            self.add(follower, heir);
        }
        Some((heir, row))
    }
}

/// The links of each shared key.
#[derive(Default)]
pub(super) struct Sharing(pub BTreeMap<String, Links>);

impl Sharing {
    /// Takes over the links in `section`. A column with a broken one stays, for the load to report.
    pub(super) fn take_from(&mut self, section: &mut Section, threads: Threads) -> Result<()> {
        for position in (0..section.columns.len()).rev() {
            let column = &section.columns[position];
            let key = column.info.key.strip_suffix(SAME_AS);
            let Some(key) = key.filter(|_| column.info.role == Role::Component) else { continue };
            let holders: Option<Vec<u32>> = column.values(threads)?.iter().map(holder_in).collect();
            let Some(holders) = holders else { continue };
            let links = self.links(key, &column.info);
            for (follower, holder) in column.owners.iter().zip(holders) {
                links.add(follower, holder);
            }
            section.columns.remove(position);
        }
        Ok(())
    }

    pub(super) fn rename(&mut self, from: &str, to: &str) {
        let Some(old) = self.0.remove(from) else { return };
        let links = self.links(to, &old.info);
        for (follower, holder) in old.pairs() {
            links.add(follower, holder);
        }
    }

    /// Gives the value of each holder among `despawned` to one of its followers.
    pub(super) fn hand_on(
        &mut self,
        section: &mut Section,
        despawned: &BTreeSet<u32>,
        threads: Threads,
    ) -> Result<()> {
        for column in &mut section.columns {
            let Some(links) = self.0.get_mut(&column.info.key) else { continue };
            let mut copies = Vec::new();
            for &row in despawned {
                if links.is_holder(row) && column.owners.contains(row) {
                    copies.extend(links.detach(row));
                }
            }
            if !copies.is_empty() {
                save_core::sort::by_number(&mut copies, |(heir, _)| u64::from(*heir));
                add_copies(column, &copies, threads)?;
            }
        }
        Ok(())
    }

    /// The reverse of [`Sharing::take_from`].
    pub(super) fn write_to(self, section: &mut Section) -> Result<()> {
        let field = Name::from("entity");
        for (key, links) in self.0 {
            let mut values = Vec::with_capacity(links.holders.len());
            for (_, holder) in links.pairs() {
                let holder = Value::Ref(Reference::Row(holder).to_bits());
                values.push(Value::Struct(vec![(field.clone(), holder)]));
            }
            if !values.is_empty() {
                let owners = links.holders.into_keys().collect();
                let info = ColumnInfo { key: key + SAME_AS, ..links.info };
                section.columns.push(Column::from_values(info, owners, &values)?);
            }
        }
        Ok(())
    }

    fn links(&mut self, key: &str, info: &ColumnInfo) -> &mut Links {
        self.0.entry(key.to_owned()).or_insert_with(|| Links {
            info: info.clone(),
            holders: BTreeMap::new(),
            followers: BTreeMap::new(),
        })
    }
}
