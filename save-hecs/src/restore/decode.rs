//! Builds the components, with their final references, away from the world.

use std::collections::{BTreeMap, HashMap};

use hecs::Entity;
use save_core::codec::{Block, may_be_about_a_unit};
use save_core::parallel::PARALLEL_BYTES;
use save_core::snapshot::{Reference, Role, Target};
use save_core::sort;
use twox_hash::XxHash3_64;

use super::column::{ColumnOutcome, ColumnReader};
use super::misfits;
use crate::ecs::free_list::ReservedIds;
use crate::ecs::handles::{self, bits, placeholder};
use crate::extension::commit::{Loaded, Matches};
use crate::extension::incoming::Incoming;
use crate::markers::{StableId, Unknown};
use crate::registry::per_type;
use crate::report::{Missing, Restored, Skipped, Unresolved, Warning, WarningKind};
use crate::world::layout::Layout;
use crate::{Error, Result, Threads};

/// Decodes all of `save`. A panic of the game's `Deserialize` comes out as an error.
pub(super) fn load(save: &Incoming, matches: &Matches, ids: &ReservedIds) -> Result<Loaded> {
    Error::catch_panic(|| {
        let references = References::new(save, matches, ids);
        let mut may_read_in_place = true;
        let (layout, outcomes) = loop {
            let layout = Layout::new(&save.section, &save.registry, &matches.kept)?;
            let reader = ColumnReader {
                save,
                layout: &layout,
                remap: &|stored| references.handle(stored).map(bits),
                missing: &references.missing,
                may_read_in_place,
            };
            match read_columns(&reader) {
                Ok(outcomes) => break (layout, outcomes),
                // A unit struct may have changed where serde buffers it. Its block must then be read
                // twice, which cannot be done straight into the batches.
                Err(first) if may_read_in_place && may_be_about_a_unit(&first) => {
                    may_read_in_place = false
                }
                Err(first) => return Err(misfits::list_all(save, first)),
            }
        };

        let mut loaded = Loaded {
            layout,
            handles: Vec::new(),
            outside: Vec::new(),
            waiting: references.waiting(),
            unconverted: Vec::new(),
            unknown_resources: Vec::new(),
            restored: first_report(save, matches, &references.rows)?,
        };
        let mut unknown = BTreeMap::new();
        for (position, mut outcome) in outcomes.into_iter().enumerate() {
            report_column(save, position, &mut outcome, &references, &mut loaded.restored);
            keep_values(save, position, outcome, &mut loaded, &mut unknown);
        }
        place_unknown(&loaded.layout, unknown);
        sort::by(&mut loaded.restored.unknown, Ord::cmp);
        loaded.restored.unknown.dedup();
        report_dropped_components(save, &references.rows, &mut loaded.restored);
        loaded.handles = references.rows;
        loaded.outside = references.outside;
        Ok(loaded)
    })
}

/// What each stored reference loads as.
struct References {
    rows: Vec<Entity>,
    outside: Vec<Entity>,
    /// By their stored bits, those that are worth reporting.
    missing: HashMap<u64, Missing>,
}

impl References {
    fn new(save: &Incoming, matches: &Matches, ids: &ReservedIds) -> Self {
        let rows = matches.row_handles(save, ids);
        let outside = &save.section.outside;
        let mut references = Self { rows, outside: Vec::new(), missing: HashMap::new() };
        if outside.is_empty() {
            return references;
        }
        let saved: Vec<u8> = outside.iter().flat_map(|it| it.handle.to_le_bytes()).collect();
        let salt = XxHash3_64::oneshot_with_seed(references.rows.len() as u64, &saved) as u32;
        let mut row_of_name: HashMap<&str, u32> = HashMap::new();
        if outside.iter().any(|entity| entity.target.name().is_some()) {
            row_of_name.extend(save.names.iter().map(|(row, name)| (name.as_str(), *row)));
        }
        for (index, entity) in (0..).zip(outside) {
            let (handle, missing) = match (matches.outside.get(&index), &entity.target) {
                (Some(found), _) => (found.handle, found.missing.clone()),
                (None, Target::Unsaved) => (handles::lost(index, salt), Some(Missing::Lost)),
                (None, Target::Dead) => (handles::lost(index, salt), None),
                (None, Target::Named(name)) => match row_of_name.get(name.as_str()) {
                    // A migration or an edit has added the entity of that name.
                    Some(&row) => (references.rows[row as usize], None),
                    None => {
                        (placeholder(name), Some(Missing::Waiting(StableId::new(name.as_str()))))
                    }
                },
            };
            references.outside.push(handle);
            if let Some(missing) = missing {
                references.missing.insert(Reference::Outside(index).to_bits(), missing);
            }
        }
        for (&index, handle) in save.absent.iter().zip(Matches::absent_handles(save, ids)) {
            references.outside[index as usize] = handle;
            references.missing.remove(&Reference::Outside(index).to_bits());
        }
        references
    }

    #[inline]
    fn handle(&self, stored: u64) -> Option<Entity> {
        match Reference::from_bits(stored)? {
            Reference::Row(row) => self.rows.get(row as usize).copied(),
            Reference::Outside(index) => self.outside.get(index as usize).copied(),
            Reference::Dangling => Some(Entity::DANGLING),
        }
    }

    /// The handles that wait, and the name that each waits for.
    fn waiting(&self) -> BTreeMap<Entity, StableId> {
        let mut waiting = BTreeMap::new();
        for (stored, missing) in &self.missing {
            if let (Some(handle), Missing::Waiting(name)) = (self.handle(*stored), missing) {
                waiting.insert(handle, name.clone());
            }
        }
        waiting
    }
}

/// Decodes every column, and returns their outcomes in order, or the first error.
fn read_columns(reader: &ColumnReader<'_>) -> Result<Vec<ColumnOutcome>> {
    let section = &reader.save.section;
    let mut weights = Vec::with_capacity(section.columns.len());
    for column in &section.columns {
        weights.push(column.blocks.iter().map(Block::weight).sum::<u64>());
    }
    let total: u64 = weights.iter().sum();
    let threads = reader.save.settings.threads.when(total > PARALLEL_BYTES);

    // The heaviest column goes first, so that the threads end together. One more job, past the
    // last column, checks the saved handles.
    let mut jobs: Vec<usize> = (0..=weights.len()).collect();
    if threads != Threads::ONE {
        sort::by_number(&mut jobs, |&job| u64::MAX - weights.get(job).unwrap_or(&0));
    }
    let results = threads.map(jobs.clone(), |job| {
        if job < weights.len() {
            return reader.read(job, threads);
        }
        section.check_handles().map(|()| ColumnOutcome::default())
    });

    let mut outcomes = Vec::new();
    outcomes.resize_with(jobs.len(), || Ok(ColumnOutcome::default()));
    for (job, result) in jobs.into_iter().zip(results) {
        outcomes[job] = result;
    }
    outcomes.pop().transpose()?;
    outcomes.into_iter().collect()
}

/// What is known without decoding.
fn first_report(save: &Incoming, matches: &Matches, handles: &[Entity]) -> Result<Restored> {
    let mut restored = Restored {
        kept: matches.kept_entities().collect(),
        migrations: save.report.migrations.clone(),
        dropped: save.report.dropped.clone(),
        warnings: save.report.warnings.clone(),
        ..Restored::default()
    };
    for (row, key, error) in &save.report.skipped {
        let owner = owner(*row, handles);
        restored.skipped.push(Skipped { owner, component: key.clone(), error: error.clone() });
    }
    if save.settings.map_handles {
        for (saved, new) in save.section.handles()?.into_iter().zip(handles) {
            // A row that a migration has added never had a handle.
            if let Some(saved) = Entity::from_bits(saved) {
                restored.handles.insert(saved, *new);
            }
        }
    }
    Ok(restored)
}

fn owner(row: Option<u32>, handles: &[Entity]) -> Option<Entity> {
    row.map(|row| handles[row as usize])
}

/// Adds what decoding one column has found to `restored`.
fn report_column(
    save: &Incoming,
    position: usize,
    outcome: &mut ColumnOutcome,
    references: &References,
    restored: &mut Restored,
) {
    let column = &save.section.columns[position];
    let key = save.registry.canonical(&column.info.key);
    if save.entry(column).is_none() {
        restored.unknown.push(key.to_owned());
    }

    sort::by(&mut outcome.dropped, Ord::cmp);
    outcome.dropped.dedup();
    for field in outcome.dropped.drain(..) {
        // A step may have found the same loss.
        let dropped = save.registry.dropped(key, field);
        if !restored.dropped.contains(&dropped) {
            restored.dropped.push(dropped);
        }
    }

    let rows = column.rows_at(outcome.warnings.iter().map(|(index, _)| *index));
    for (row, (_, message)) in rows.zip(&outcome.warnings) {
        restored.warnings.push(Warning {
            kind: WarningKind::Check,
            entity: owner(row, &references.rows),
            component: Some(key.to_owned()),
            message: message.clone(),
        });
    }

    sort::by(&mut outcome.unresolved, Ord::cmp);
    outcome.unresolved.dedup();
    let rows = column.rows_at(outcome.unresolved.iter().map(|(index, _)| *index));
    for (row, (_, stored)) in rows.zip(&outcome.unresolved) {
        restored.unresolved.push(Unresolved {
            owner: owner(row, &references.rows),
            component: key.to_owned(),
            target: references.missing[stored].clone(),
        });
    }
}

fn report_dropped_components(save: &Incoming, handles: &[Entity], restored: &mut Restored) {
    for (row, key) in &save.report.lost {
        restored.unresolved.push(Unresolved {
            owner: owner(*row, handles),
            component: key.clone(),
            target: Missing::ComponentDropped,
        });
    }
}

/// Takes the values of one column that did not go into batches. `unknown` is by row.
fn keep_values(
    save: &Incoming,
    position: usize,
    mut outcome: ColumnOutcome,
    loaded: &mut Loaded,
    unknown: &mut BTreeMap<u32, Unknown>,
) {
    let column = &save.section.columns[position];
    if column.info.role != Role::Component {
        if let Some(untaken) = outcome.untaken {
            loaded.restored.untaken.push((loaded.restored.resources.len(), untaken));
        }
        loaded.restored.resources.append(&mut outcome.typed);
        loaded.unknown_resources.append(&mut outcome.unknown);
    } else if !outcome.typed.is_empty() {
        loaded.unconverted.push((position, outcome.typed));
    } else {
        for (value, row) in outcome.unknown.into_iter().zip(column.owners.iter()) {
            unknown.entry(row).or_default().0.push(value);
        }
    }
}

/// Gives each row that has components of unknown types the one component that holds them.
fn place_unknown(layout: &Layout, mut unknown: BTreeMap<u32, Unknown>) {
    for batch in layout.batches.iter().filter(|batch| batch.has_unknown) {
        let Some(mut writer) = batch.builder.writer() else { continue };
        for row in batch.rows.iter().flatten() {
            per_type::push(&mut writer, unknown.remove(&row).unwrap_or_default());
        }
    }
}
