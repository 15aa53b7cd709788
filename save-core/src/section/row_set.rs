//! Which rows of a section have a component.

use std::ops::Range;

/// Ascending rows, as runs. Entities of one archetype lie together, so the runs are few.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RowSet(Vec<Range<u32>>);

impl RowSet {
    /// An empty set with room for so many runs.
    pub fn with_capacity(runs: usize) -> Self {
        Self(Vec::with_capacity(runs))
    }

    /// Adds rows that come after all it has.
    #[inline]
    pub fn push(&mut self, rows: Range<u32>) {
        match self.0.last_mut() {
            _ if rows.is_empty() => {}
            Some(last) if last.end == rows.start => last.end = rows.end,
            last => {
                debug_assert!(last.is_none_or(|last| last.end < rows.start));
                self.0.push(rows);
            }
        }
    }

    /// The runs, none empty and none touching the next.
    pub fn runs(&self) -> &[Range<u32>] {
        &self.0
    }

    /// The rows.
    pub fn iter(&self) -> impl Iterator<Item = u32> + Clone + '_ {
        self.0.iter().cloned().flatten()
    }

    /// The rows in order, as one set for each of `lens` with that many.
    pub fn split(&self, lens: impl IntoIterator<Item = usize>) -> Vec<Self> {
        let mut runs = self.0.iter().cloned();
        let mut run = 0..0;
        let mut sets = Vec::new();
        for len in lens {
            let mut set = Self::default();
            let mut left = len as u32;
            while left > 0 {
                if run.is_empty() {
                    let Some(next) = runs.next() else { break };
                    run = next;
                }
                let taken = left.min(run.end - run.start);
                set.push(run.start..run.start + taken);
                run.start += taken;
                left -= taken;
            }
            sets.push(set);
        }
        sets
    }

    /// How many rows it has.
    pub fn len(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    /// Whether it has no row.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has `row`.
    pub fn contains(&self, row: u32) -> bool {
        self.0
            .get(self.0.partition_point(|run| run.end <= row))
            .is_some_and(|run| run.contains(&row))
    }
}

/// From ascending rows.
impl FromIterator<u32> for RowSet {
    fn from_iter<I: IntoIterator<Item = u32>>(rows: I) -> Self {
        let mut set = Self::default();
        for row in rows {
            set.push(row..row + 1);
        }
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_keeps_every_row_in_order() {
        let rows: RowSet = [1, 2, 3, 7, 9, 10].into_iter().collect();
        let parts = rows.split([2, 1, 2, 5]);
        let parts = Vec::from_iter(parts.iter().map(|part| Vec::from_iter(part.iter())));
        assert_eq!(parts, [&[1, 2][..], &[3], &[7, 9], &[10]]);
    }
}
