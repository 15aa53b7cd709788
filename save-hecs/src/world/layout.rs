//! ColumnSets rows that have the same components into batches, which become archetypes.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::ops::Range;

use foldhash::fast::RandomState;
use hecs::{ColumnBatchBuilder, ColumnBatchType, Entity, TypeInfo};
use save_core::snapshot::{Column, Role, RowSet, Section};
use save_core::sort;

use crate::markers::Unknown;
use crate::registry::Registry;
use crate::{Error, ErrorKind, Result};

/// The rows that have the same components, and the room for those.
pub(crate) struct Batch {
    pub builder: ColumnBatchBuilder,
    pub rows: Runs,
    /// Whether its rows are live entities, which get its components.
    pub kept: bool,
    pub has_unknown: bool,
}

/// Runs of rows, in order. There is usually one, which then needs no allocation.
pub(crate) struct Runs(pub Range<u32>, pub Vec<Range<u32>>);

impl Runs {
    pub(crate) fn iter(&self) -> impl Iterator<Item = Range<u32>> + Clone {
        [&self.0].into_iter().chain(&self.1).cloned()
    }
}

pub(crate) struct Layout {
    pub batches: Vec<Batch>,
    /// For each column, where its values go: so many into that batch, and so on.
    pub routes: Vec<Vec<(u32, usize)>>,
}

/// A column of components, and their type if it is known.
struct ComponentColumn {
    column: usize,
    info: Option<TypeInfo>,
}

/// The sets of columns that rows have, each with its rows.
struct ColumnSets {
    /// All sets, one after another.
    members: Vec<u32>,
    groups: Vec<(Range<usize>, Runs)>,
    by_hash: HashMap<u64, usize, RandomState>,
}

impl ColumnSets {
    fn add(&mut self, set: &[u32], rows: Range<u32>) -> usize {
        let hash = self.by_hash.hasher().hash_one(set);
        let new = self.groups.len();
        let known = *self.by_hash.entry(hash).or_insert(new);
        match self.groups.get_mut(known) {
            Some((members, runs)) if self.members[members.clone()] == *set => {
                runs.1.push(rows);
                known
            }
            // After a collision there are two batches of one archetype, which hecs joins.
            _ => {
                self.groups.push((
                    self.members.len()..self.members.len() + set.len(),
                    Runs(rows, Vec::new()),
                ));
                self.members.extend_from_slice(set);
                new
            }
        }
    }
}

impl Layout {
    /// The batches for the rows of `section`. The rows in `kept` get batches of their own.
    pub(crate) fn new(
        section: &Section,
        registry: &Registry,
        kept: &[(u32, Entity)],
    ) -> Result<Self> {
        let columns = &section.columns;
        // hecs puts a batch's types on a heap, which takes least time for the greatest first.
        let mut members: Vec<ComponentColumn> = (0..)
            .zip(columns)
            .filter(|(_, column)| column.info.role == Role::Component)
            .map(|(column, of)| ComponentColumn {
                column,
                info: registry.by_key(&of.info.key).map(|(_, entry)| entry.type_info()),
            })
            .collect();
        sort::by(&mut members, |a, b| b.info.cmp(&a.info));
        // Being kept counts as one more member.
        let kept_member = members.len() as u32;
        let kept: RowSet = kept.iter().map(|(row, _)| *row).collect();
        let owners =
            (0..).zip(members.iter().map(|member| &columns[member.column].owners).chain([&kept]));

        // Sweep over the rows at which a column starts or stops: between two such edges, all rows have
        // the same set of columns. An edge is its row and its member in one number, which sorts fast.
        let mut edges =
            Vec::with_capacity(owners.clone().map(|(_, owners)| 2 * owners.runs().len()).sum());
        for (member, owners) in owners {
            for run in owners.runs() {
                edges.push(u64::from(run.start) << 32 | member);
                edges.push(u64::from(run.end) << 32 | member);
            }
        }
        edges.sort_unstable();
        let edges = edges.into_iter().map(|edge| ((edge >> 32) as u32, edge as u32));
        let expected = edges.len().min(128);
        let by_hash = HashMap::with_capacity_and_hasher(expected, RandomState::default());
        let mut groups = ColumnSets {
            members: Vec::with_capacity(4 * expected),
            groups: Vec::with_capacity(expected),
            by_hash,
        };
        let mut routes: Vec<Vec<_>> = columns
            .iter()
            .map(|column| Vec::with_capacity(2 * column.owners.runs().len()))
            .collect();
        // A bit for each member, and one for the end.
        let mut active = vec![0u64; (members.len() + 2).div_ceil(64)];
        let mut set = Vec::with_capacity(8);
        let mut start = 0;
        for (row, member) in edges.chain([(section.rows, kept_member + 1)]) {
            if row > start {
                list_bits(&active, &mut set);
                let group = groups.add(&set, start..row);
                for &member in set.iter().filter(|&&member| member != kept_member) {
                    routes[members[member as usize].column].push((row - start, group));
                }
                start = row;
            }
            active[member as usize / 64] ^= 1 << (member % 64);
        }

        let mut batches = Vec::with_capacity(groups.groups.len());
        for (set, rows) in groups.groups {
            let set = &groups.members[set];
            let without_kept = set.strip_suffix(&[kept_member]);
            batches.push(Batch::new(
                without_kept.unwrap_or(set),
                rows,
                without_kept.is_some(),
                columns,
                &members,
            )?);
        }
        Ok(Self { batches, routes })
    }
}

/// Makes `set` the positions of the bits in `words`.
fn list_bits(words: &[u64], set: &mut Vec<u32>) {
    set.clear();
    for (first, mut word) in (0..).step_by(64).zip(words.iter().copied()) {
        while word != 0 {
            set.push(first + word.trailing_zeros());
            word &= word - 1;
        }
    }
}

impl Batch {
    fn new(
        set: &[u32],
        rows: Runs,
        kept: bool,
        columns: &[Column],
        members: &[ComponentColumn],
    ) -> Result<Self> {
        let mut batch_type = ColumnBatchType::new();
        let mut has_unknown = false;
        let mut last: Option<&ComponentColumn> = None;
        for member in set.iter().map(|&at| &members[at as usize]) {
            let Some(info) = member.info else {
                has_unknown = true;
                continue;
            };
            if let Some(twin) = last.replace(member).filter(|last| last.info == member.info) {
                let [twin, key] = [twin, member].map(|it| &columns[it.column].info.key);
                let message = format!("an entity has it twice, the other time as {twin:?}");
                return Err(Error::new(ErrorKind::Mismatch, message).in_component(key));
            }
            batch_type.add_dynamic(info);
        }
        if has_unknown {
            batch_type.add::<Unknown>();
        }
        let builder = batch_type.into_batch(rows.iter().map(|rows| rows.end - rows.start).sum());
        Ok(Self { builder, rows, kept, has_unknown })
    }
}
