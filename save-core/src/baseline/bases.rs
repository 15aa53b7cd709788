//! Finds what the baselines have for the values in a section's blocks.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};

use super::table::TableColumn;
use super::{Baseline, Link, Member, Members, Template};
use crate::Result;
use crate::codec::delta::{Bases, NO_BASE};
use crate::codec::{Block, Columns, Encoder};
use crate::parallel::Threads;
use crate::section::{Column, RowSet};

/// The bits that a link of a baseline has in a member, or 0, which no stored reference is.
pub type Resolve<'a> = &'a dyn Fn(Member, &Link) -> u64;

/// The part of a baseline that each member of a section is.
///
/// Nothing is kept for each part in each column, since a small file can have many of both.
pub struct BaseFinder<'a> {
    members: &'a Members,
    baselines: Vec<&'a Baseline>,
    /// For each of [`Members::parts`].
    parts: Vec<Option<Part>>,
    keys_with_bases: HashSet<&'a str>,
}

#[derive(Clone, Copy)]
struct Part {
    /// Its position in [`BaseFinder::baselines`].
    baseline: usize,
    /// Its position among the parts of that.
    position: usize,
}

impl<'a> BaseFinder<'a> {
    /// `baseline_of` gives the baseline of each template that is to count.
    pub fn new(
        members: &'a Members,
        baseline_of: &dyn Fn(&Template) -> Option<&'a Baseline>,
    ) -> Self {
        let (mut baselines, mut parts) = (Vec::new(), Vec::with_capacity(members.parts.len()));
        let mut keys_with_bases = HashSet::default();
        let mut numbers: HashMap<&Template, Option<usize>> = HashMap::default();
        for (template, key) in &members.parts {
            let number = *numbers.entry(template).or_insert_with(|| {
                let baseline = baseline_of(template)?;
                for column in baseline.parts().table().iter().flat_map(|table| &table.columns) {
                    keys_with_bases.insert(&*column.info.key);
                }
                baselines.push(baseline);
                Some(baselines.len() - 1)
            });
            parts.push(number.and_then(|baseline| {
                let own = baselines[baseline].parts();
                let position = own.position(key)?;
                if own.table().is_none() {
                    keys_with_bases.extend(own.rows()[position].0.iter().map(|it| &*it.0.key));
                }
                Some(Part { baseline, position })
            }));
        }
        Self { members, baselines, parts, keys_with_bases }
    }

    /// The rows whose value in `column` is the same as their part's.
    pub fn rows_as_built(&self, column: &Column, resolve: Resolve<'_>) -> Result<Vec<u32>> {
        let key = &column.info.key;
        let mut same = Vec::new();
        let owners = column.owners.split(column.blocks.iter().map(Block::len));
        for (block, rows) in column.blocks.iter().zip(owners) {
            let Some(bases) = self.bases(&rows, key, resolve)? else { continue };
            let found = block.open(Threads::ONE).and_then(|columns| bases.compare(&columns));
            for (row, is_same) in rows.iter().zip(found.map_err(|it| it.in_component(key))?) {
                same.extend(is_same.then_some(row));
            }
        }
        Ok(same)
    }

    /// The base of the value under `key` of each of `rows`, if any has one.
    pub(super) fn bases(
        &self,
        rows: &RowSet,
        key: &str,
        resolve: Resolve<'_>,
    ) -> Result<Option<Bases<'a>>> {
        if !self.keys_with_bases.contains(key) {
            return Ok(None);
        }
        let mut found = Found {
            key,
            resolve,
            singles: Encoder::untyped(),
            shared: vec![None; self.parts.len()],
            tables: Vec::new(),
            table_starts: vec![None; self.baselines.len()],
            end_of_tables: IN_TABLES,
            most_in_column: 1024 + 64 * rows.len(),
        };
        let mut picks = Vec::with_capacity(rows.len());
        for run in rows.runs() {
            for row in run.clone() {
                picks.push(match self.members.get(row) {
                    None => NO_BASE,
                    Some(member) => match found.shared[member.part as usize] {
                        Some(pick) => pick,
                        None => self.add_base(&mut found, member)?,
                    },
                });
            }
        }

        let Found { singles, mut tables, .. } = found;
        let in_front = singles.pushed() as u32;
        if !tables.is_empty() {
            for pick in picks.iter_mut().filter(|pick| (IN_TABLES..NO_BASE).contains(*pick)) {
                *pick = *pick - IN_TABLES + in_front;
            }
        }
        if in_front > 0 {
            tables.insert(0, Cow::Owned(singles.finish()));
        }
        if tables.len() > 1 {
            tables = vec![Cow::Owned(Columns::join(tables.iter().map(|table| &**table))?)];
        }
        Ok(tables.pop().map(|values| Bases { values, picks }))
    }

    fn add_base(&self, found: &mut Found<'a, '_>, member: Member) -> Result<u32> {
        let Some(part) = self.parts[member.part as usize] else { return Ok(NO_BASE) };
        let baseline = self.baselines[part.baseline];
        if found.table_starts[part.baseline].is_none() {
            let Some(table) = baseline.parts().table() else {
                return found.add_single(baseline, part, member);
            };
            // Many small blocks must not each take the time of a large column.
            let column = table.column(found.key);
            if column.is_some_and(|column| column.values.len() > found.most_in_column) {
                return found.add_single(baseline, part, member);
            }
            found.add_table(baseline, part, member, column)?;
        }
        let (start, indices) = found.table_starts[part.baseline].unwrap_or_default();
        Ok(indices.get(part.position).map_or(NO_BASE, |index| index.saturating_add(start)))
    }
}

/// Added to an index among the values of tables, until it is known how many others come before.
const IN_TABLES: u32 = 1 << 31;

/// The bases of one block so far.
struct Found<'a, 'b> {
    key: &'b str,
    resolve: Resolve<'b>,
    /// Those that are not taken from a table.
    singles: Encoder,
    /// The index in `singles` for each part that has come up, and is the same in every instance.
    shared: Vec<Option<u32>>,
    /// The whole column of each table that has come up.
    tables: Vec<Cow<'a, Columns>>,
    /// By baseline, where its own values begin in `tables`, and its parts' indices there.
    table_starts: Vec<Option<(u32, &'a [u32])>>,
    end_of_tables: u32,
    /// The most values that the column of a table may have for that.
    most_in_column: usize,
}

impl<'a> Found<'a, '_> {
    fn add_table(
        &mut self,
        baseline: &Baseline,
        part: Part,
        member: Member,
        column: Option<&'a TableColumn>,
    ) -> Result<()> {
        let indices = column.map_or(&[][..], |column| &column.indices);
        self.table_starts[part.baseline] = Some((self.end_of_tables, indices));
        if let Some(column) = column {
            // Only a scene has a table, and all its members resolve a link alike.
            let values = column.relinked(&|bits| (self.resolve)(member, baseline.link(bits)))?;
            self.end_of_tables += values.len() as u32;
            self.tables.push(values);
        }
        Ok(())
    }

    fn add_single(&mut self, baseline: &Baseline, part: Part, member: Member) -> Result<u32> {
        let shared = &mut self.shared[member.part as usize];
        let Some(value) = baseline.parts().rows()[part.position].get(self.key) else {
            return Ok(*shared.insert(NO_BASE));
        };
        let pick = self.singles.pushed() as u32;
        let mut has_references = false;
        value.visit_refs(&mut |_| has_references = true);
        if has_references {
            let mut value = value.clone();
            value.map_refs(|bits| (self.resolve)(member, baseline.link(bits)));
            self.singles.push_value(&value)?;
        } else {
            *shared = Some(pick);
            self.singles.push_value(value)?;
        }
        Ok(pick)
    }
}
