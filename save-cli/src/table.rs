//! Cells that are lined up for a terminal.

use indicatif::HumanCount;
use save_core::Escaped;

use crate::report::Report;

/// The last cell is cut to keep a line within this many characters.
const LINE: usize = 110;
/// Any other cell is cut to so many.
const WIDEST: usize = 44;
/// What the last cell keeps however wide the others are.
const NARROWEST: usize = 16;
const GAP: &str = "  ";

pub struct Table<const N: usize> {
    /// A heading that starts with `>` has its column lined up on the right.
    headings: Vec<&'static str>,
    rows: Vec<[String; N]>,
    /// Whether no row is left out and no cell is cut.
    shows_all: bool,
}

impl<const N: usize> Table<N> {
    pub fn new(headings: impl IntoIterator<Item = &'static str>, shows_all: bool) -> Self {
        Self { headings: headings.into_iter().collect(), rows: Vec::new(), shows_all }
    }

    pub fn row(&mut self, cells: [String; N]) {
        self.rows.push(cells.map(|cell| Escaped(&cell).to_string()));
    }

    /// Prints the first `most` rows, and says how many others there are.
    pub fn print(mut self, report: &mut Report, most: usize) {
        let mut left_out = 0;
        // A line that says "and 1 more" may as well be that one.
        if !self.shows_all && self.rows.len().saturating_sub(1) > most {
            left_out = self.rows.split_off(most).len();
        }
        if !self.headings.is_empty() {
            let heading = |at: usize| self.headings[at].trim_start_matches('>').to_owned();
            self.rows.insert(0, std::array::from_fn(heading));
        }
        let widths: [usize; N] = std::array::from_fn(|at| {
            self.rows.iter().map(|row| row[at].chars().count().min(WIDEST)).max().unwrap_or(0)
        });
        let before_last: usize = widths[..N - 1].iter().map(|width| width + GAP.len()).sum();
        let room_for_last = LINE.saturating_sub(before_last).max(NARROWEST);
        for row in &self.rows {
            let mut cells = Vec::new();
            for (at, (cell, width)) in row.iter().zip(widths).enumerate() {
                let room = if at == N - 1 { room_for_last } else { WIDEST };
                let cell = if self.shows_all { cell.clone() } else { shorten(cell, room) };
                let is_right = self.headings.get(at).is_some_and(|it| it.starts_with('>'));
                cells.push(if is_right {
                    format!("{cell:>width$}")
                } else {
                    format!("{cell:width$}")
                });
            }
            report.line(cells.join(GAP).trim_end());
        }
        if left_out > 0 {
            report.line(format!("and {} more; --all lists them", HumanCount(left_out as u64)));
        }
    }
}

/// `text` in at most `room` characters.
pub fn shorten(text: &str, room: usize) -> String {
    if text.chars().nth(room).is_none() {
        return text.to_owned();
    }
    text.chars().take(room - 1).chain(['…']).collect()
}
