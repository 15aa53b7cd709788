//! Spells the entries of a listing as JSON for the page.
//!
//! An entry is `[place, id, name, title, value, title, value, ..]`, where a place and a title are
//! positions in their lists, and the resources have no id. A value is its text. One with references
//! is a list of pieces: text, the number of an entry to link to, or `[text]` for any other target.

use std::collections::HashMap;

use save_core::Result;
use save_core::codec::Value;
use save_core::diff::write_value;
use save_core::parallel::Threads;
use save_core::snapshot::{Column, NAME_KEY, Role};
use serde_json::json;

use super::links::{Link, Links, Referents};
use super::listing::{Group, Listing};
use crate::sizes;

/// The bytes that are shared out evenly among all values.
const ROOM: usize = 32 << 20;
/// The bytes for values that are longer than their share, for as long as they last.
const SPARE_ROOM: usize = 16 << 20;
/// The bounds on the bytes of one value.
const LEAST_ROOM: usize = 48;
const MOST_ROOM: usize = 8000;
/// What a reference counts for in the room of its value.
const REFERENCE: &str = "entity";

#[derive(Default)]
pub struct Entities {
    /// The array of entries.
    pub json: String,
    /// Each key, and what it is shown as.
    pub titles: Vec<(String, String)>,
    /// How many values lack their end.
    pub shortened: u64,
}

pub fn spell(listing: &Listing<'_>) -> Result<Entities> {
    let mut speller = Speller {
        listing,
        links: Links::new(listing)?,
        room: (ROOM / listing.values.max(1)).clamp(LEAST_ROOM, MOST_ROOM),
        spare_room: SPARE_ROOM,
        title_numbers: HashMap::new(),
        entities: Entities::default(),
    };
    let mut entries = Vec::new();
    for (place, group) in listing.groups.iter().enumerate() {
        entries.append(&mut speller.entries(place, group)?);
    }
    Ok(Entities { json: format!("[{}]", entries.join(",\n")), ..speller.entities })
}

struct Speller<'a> {
    listing: &'a Listing<'a>,
    links: Links<'a>,
    /// The bytes for each value.
    room: usize,
    spare_room: usize,
    title_numbers: HashMap<String, usize>,
    entities: Entities,
}

impl Speller<'_> {
    fn entries(&mut self, place: usize, group: &Group<'_>) -> Result<Vec<String>> {
        let section = group.open()?;
        let referents = Referents::new(&section, Some(group))?;
        let mut entries = Vec::new();
        if group.has_resources {
            entries.push(format!("[{place},null,null"));
        }
        for row in &group.rows {
            let name = json!(referents.names.get(row));
            entries.push(format!("[{place},\"{}\",{name}", referents.id(*row)));
        }
        let picked = self.listing.selection.pick(&section, group.name.is_none())?;
        let mut columns =
            Vec::from_iter(section.columns.iter().filter(|it| picked.takes(&it.info)));
        columns.retain(|column| column.info.key != NAME_KEY);
        // The game's own keys first.
        columns.sort_by_key(|column| column.info.key.starts_with('$'));
        for column in columns {
            let added = self.add_column(column, group, &referents, &mut entries);
            added.map_err(|error| error.in_component(&column.info.key))?;
        }
        entries.iter_mut().for_each(|entry| entry.push(']'));
        Ok(entries)
    }

    fn add_column(
        &mut self,
        column: &Column,
        group: &Group<'_>,
        referents: &Referents<'_>,
        entries: &mut [String],
    ) -> Result<()> {
        let title = self.title_number(column);
        let mut rows = column.owners.iter();
        for block in &column.blocks {
            let owners: Vec<Option<usize>> = match column.info.role {
                Role::Component => {
                    rows.by_ref().take(block.len()).map(|row| group.entry_of(row)).collect()
                }
                _ => vec![group.has_resources.then_some(group.first_entry)],
            };
            if owners.iter().all(Option::is_none) {
                continue;
            }
            for (owner, value) in owners.into_iter().zip(block.open(Threads::All)?.to_values()?) {
                if let Some(entry) = owner {
                    let value = self.value(&value, referents);
                    entries[entry - group.first_entry] += &format!(",{title},{value}");
                }
            }
        }
        Ok(())
    }

    fn title_number(&mut self, Column { info, .. }: &Column) -> usize {
        let titles = &mut self.entities.titles;
        *self.title_numbers.entry(sizes::title(&info.key, info)).or_insert_with_key(|title| {
            titles.push((info.key.clone(), title.clone()));
            titles.len() - 1
        })
    }

    fn value(&mut self, value: &Value, referents: &Referents<'_>) -> serde_json::Value {
        let room = (self.room + self.spare_room).min(MOST_ROOM);
        let mut references = Vec::new();
        let (mut text, mut is_shortened) = write_value(value, room, &mut |text, bits| {
            references.push((text.len(), bits));
            *text += REFERENCE;
        });
        // A collection ends soon after its room, but one string can have any length.
        if let Some((end, _)) = text.char_indices().nth(2 * room) {
            text.replace_range(end.., "..");
            references.retain(|(at, _)| at + REFERENCE.len() <= end);
            is_shortened = true;
        }
        self.spare_room = self.spare_room.saturating_sub(text.len().saturating_sub(self.room));
        self.entities.shortened += u64::from(is_shortened);
        if references.is_empty() {
            return text.into();
        }
        let (mut pieces, mut start) = (Vec::new(), 0);
        for (at, bits) in references {
            pieces.push(json!(text[start..at]));
            pieces.push(match self.links.follow(bits, referents) {
                Link::Entry(entry) => json!(entry),
                Link::Text(text) => json!([text]),
            });
            start = at + REFERENCE.len();
        }
        pieces.push(json!(text[start..]));
        pieces.into()
    }
}
