//! Builds the components, with their final references, away from the world.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use hecs::Entity;
use save_core::codec::{Block, Values};
use save_core::snapshot::{Reference, Role, Target};
use twox_hash::XxHash3_64;

use super::column::{Links, Outcome};
use super::matching::Matches;
use super::reserve::Reserved;
use super::stage::Staged;
use crate::ecs::handles::{bits, lost, placeholder};
use crate::markers::StableId;
use crate::report::{Missing, Restored, Skipped, Unresolved, Warning, WarningKind};
use crate::world::layout::Layout;
use crate::world::unknown::{Unknown, UnknownValue};
use crate::{Error, Result};

/// With fewer bytes to decode, waking another thread costs more than it saves.
const PARALLEL_WEIGHT: u64 = 96 << 10;

/// A restore that only needs its commit. See [`Staged`].
#[must_use = "commit it, or cancel it to give the handles back"]
pub struct Decoded {
    pub(super) reserved: Reserved,
    pub(super) built: Result<Built>,
}

/// Everything that goes into the world.
pub(super) struct Built {
    pub layout: Layout,
    /// The handle of each row.
    pub handles: Vec<Entity>,
    pub waiting: BTreeMap<Entity, StableId>,
    /// The decoded blocks of each column of saved forms, by its position.
    pub forms: Vec<(usize, Vec<Values>)>,
    pub unknown_resources: Vec<UnknownValue>,
    pub restored: Restored,
}

impl Reserved {
    /// Decodes every component, on any thread. An error comes out of the commit.
    pub fn decode(self) -> Decoded {
        let built = Error::catch_panic(|| self.build());
        Decoded { reserved: self, built }
    }

    pub(super) fn build(&self) -> Result<Built> {
        let Self { staged, matches, .. } = self;
        let section = &staged.section;
        let handles = self.row_handles();
        let (mut outside, mut missing) = outside_handles(staged, matches, &handles);
        staged.keep_outside(matches, &mut outside, &mut missing);
        let layout = Layout::new(staged, &matches.kept)?;
        let remap = |stored: u64| match Reference::from_bits(stored)? {
            Reference::Row(row) => handles.get(row as usize).copied().map(bits),
            Reference::Outside(index) => outside.get(index as usize).copied().map(bits),
            Reference::Dangling => Some(bits(Entity::DANGLING)),
        };

        // The heaviest column goes first, so that the threads end together. `None` is the handles.
        let weights: Vec<u64> = section
            .columns
            .iter()
            .map(|column| column.blocks.iter().map(Block::weight).sum())
            .collect();
        let mut jobs: Vec<Option<usize>> = (0..weights.len()).map(Some).chain([None]).collect();
        jobs.sort_by_key(|job| Reverse(job.map(|column| weights[column])));
        let total: u64 = weights.iter().sum();
        let threads = staged.settings.threads.when(total > PARALLEL_WEIGHT);
        let share = total / threads.count() as u64;
        let links = Links { remap: &remap, missing: &missing };
        let mut outcomes = threads.map(jobs, |job| {
            let outcome = match job {
                Some(column) => {
                    staged.read_column(column, &layout, &links, weights[column] > share + share / 4)
                }
                None => section.check_handles().map(|()| Outcome::default()),
            };
            (job, outcome)
        });
        outcomes.sort_by_key(|(job, _)| *job);

        let waiting = missing.iter().filter_map(|(stored, missing)| match missing {
            Missing::Waiting(name) => Some((Entity::from_bits(remap(*stored)?)?, name.clone())),
            _ => None,
        });
        let waiting = waiting.collect();
        let mut built = Built {
            layout,
            handles,
            waiting,
            forms: Vec::new(),
            unknown_resources: Vec::new(),
            restored: staged.first_report(),
        };
        let mut unknown: BTreeMap<u32, Unknown> = BTreeMap::new();
        for (job, outcome) in outcomes {
            if let (Some(column), outcome) = (job, outcome?) {
                built.take(staged, column, outcome, &missing, &mut unknown);
            }
        }
        for batch in built.layout.batches.iter().filter(|batch| batch.has_unknown) {
            let rows = batch.rows.iter().flatten();
            batch.builder.writer().into_iter().for_each(|mut writer| {
                rows.clone()
                    .for_each(|row| drop(writer.push(unknown.remove(&row).unwrap_or_default())));
            });
        }
        built.report(staged, matches)?;
        Ok(built)
    }

    pub(super) fn row_handles(&self) -> Vec<Entity> {
        if let Some(exact) = &self.staged.exact {
            return exact.rows.clone();
        }
        let new = self.ids.to_vec();
        if self.matches.kept.is_empty() {
            return new;
        }
        let (mut new, mut handles) =
            (&new[..], Vec::with_capacity(self.staged.section.rows as usize));
        for &(row, entity) in &self.matches.kept {
            handles.extend_from_slice(
                new.split_off(..row as usize - handles.len()).unwrap_or_default(),
            );
            handles.push(entity);
        }
        handles.extend_from_slice(new);
        handles
    }
}

/// The handle for each outside entity, and by their stored bits those that are worth reporting.
fn outside_handles(
    staged: &Staged,
    matches: &Matches,
    rows: &[Entity],
) -> (Vec<Entity>, HashMap<u64, Missing>) {
    let outside = &staged.section.outside;
    let saved: Vec<u8> = outside.iter().flat_map(|outside| outside.handle.to_le_bytes()).collect();
    let salt = XxHash3_64::oneshot_with_seed(rows.len() as u64, &saved) as u32;
    let mut row_names: Option<HashMap<&str, u32>> = None;
    let mut missing = HashMap::new();
    let handle = |(index, outside): (u32, &save_core::snapshot::Outside)| {
        let stored = Reference::Outside(index).to_bits();
        let Target::Named(name) = &outside.target else {
            missing.extend((outside.target == Target::Unsaved).then_some((stored, Missing::Lost)));
            return lost(index, salt);
        };
        // A migration or an edit may have added the entity of that name.
        let row_names = row_names.get_or_insert_with(|| {
            staged.names.iter().map(|(row, name)| (name.as_str(), *row)).collect()
        });
        let found = matches
            .linked
            .get(&index)
            .or_else(|| row_names.get(name.as_str()).map(|&row| &rows[row as usize]));
        found.copied().unwrap_or_else(|| {
            missing.insert(stored, Missing::Waiting(StableId::new(name.as_str())));
            placeholder(name)
        })
    };
    ((0..).zip(outside).map(handle).collect(), missing)
}

impl Built {
    fn take(
        &mut self,
        staged: &Staged,
        position: usize,
        mut outcome: Outcome,
        missing: &HashMap<u64, Missing>,
        unknown: &mut BTreeMap<u32, Unknown>,
    ) {
        let column = &staged.section.columns[position];
        let entry = staged.entry(column);
        let key = || entry.map_or(&*column.info.key, |entry| entry.key).to_owned();
        let (handles, restored) = (&self.handles, &mut self.restored);
        let owner = |row: Option<u32>| row.map(|row| handles[row as usize]);

        outcome.dropped.sort_unstable();
        outcome.dropped.dedup();
        restored.dropped.extend(
            outcome
                .dropped
                .into_iter()
                .map(|field| staged.registry.dropped(&column.info.key, field)),
        );
        for (row, (_, message)) in
            column.rows_at(outcome.warnings.iter().map(|(index, _)| *index)).zip(&outcome.warnings)
        {
            restored.warnings.push(Warning {
                kind: WarningKind::Check,
                entity: owner(row),
                component: Some(key()),
                message: message.clone(),
            });
        }
        outcome.unresolved.sort_unstable();
        outcome.unresolved.dedup();
        for (row, (_, stored)) in column
            .rows_at(outcome.unresolved.iter().map(|(index, _)| *index))
            .zip(&outcome.unresolved)
        {
            restored.unresolved.push(Unresolved {
                owner: owner(row),
                component: key(),
                target: missing[stored].clone(),
            });
        }

        restored.unknown.extend(entry.is_none().then(key));
        match (entry, column.info.role) {
            (None, Role::Component) => {
                column
                    .owners
                    .iter()
                    .zip(outcome.unknown)
                    .for_each(|(row, carried)| unknown.entry(row).or_default().0.push(carried));
            }
            (None, _) => self.unknown_resources.append(&mut outcome.unknown),
            (Some(_), Role::Component) => {
                self.forms.extend((!outcome.typed.is_empty()).then_some((position, outcome.typed)))
            }
            (Some(_), _) => restored.resources.append(&mut outcome.typed),
        }
    }

    fn report(&mut self, staged: &Staged, matches: &Matches) -> Result<()> {
        let (handles, restored) = (&self.handles, &mut self.restored);
        let owner = |row: &Option<u32>| row.map(|row| handles[row as usize]);
        let skipped = |(row, key, error): &(_, String, Error)| Skipped {
            owner: owner(row),
            component: key.clone(),
            error: error.clone(),
        };
        restored.skipped = staged.pruned.skipped.iter().map(skipped).collect();
        let dropped = |(row, key): &(_, String)| Unresolved {
            owner: owner(row),
            component: key.clone(),
            target: Missing::ComponentDropped,
        };
        restored.unresolved.extend(staged.pruned.lost.iter().map(dropped));
        restored.unknown.sort_unstable();
        restored.unknown.dedup();
        restored.kept = matches.kept.iter().map(|(_, entity)| *entity).collect();
        if staged.settings.map_handles {
            let saved = staged.section.handles()?.into_iter().map(Entity::from_bits);
            restored.handles =
                saved.zip(handles).filter_map(|(saved, new)| Some((saved?, *new))).collect();
        }
        Ok(())
    }
}
