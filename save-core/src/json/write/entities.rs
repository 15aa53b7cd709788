//! Turns text that was made column by column into text entity by entity.
//!
//! Each entity's length is summed first, so that every value is copied straight to its place
//! and the cost does not grow with the number of component types.

use std::ops::Range;

use super::{Lines, push_line};
use crate::json::ids::Labels;
use crate::parallel::Threads;
use crate::section::RowSet;

/// The rows of one job: few enough that their text stays in cache.
const BATCH: usize = 1024;

/// The values of one block, each with the comma and the key that come before it.
pub(super) struct Texts {
    pub text: Vec<u8>,
    /// Where each value begins, and then where the last ends.
    pub bounds: Vec<usize>,
}

type Columns<'a> = [(&'a RowSet, Vec<Texts>)];

/// Values of one block that belong to consecutive rows of one batch.
#[derive(Clone)]
struct Stretch<'a> {
    /// Counted from the batch's first row.
    first_row: usize,
    text: &'a [u8],
    bounds: &'a [usize],
}

/// Writes the array of entities: all `rows`, or `only` some. The others may have names, and no
/// components.
pub(super) fn write(
    out: &mut Lines,
    rows: usize,
    only: Option<&RowSet>,
    labels: &Labels<'_>,
    columns: [&Columns<'_>; 2],
    threads: Threads,
) {
    out.open(b'[');
    let [names, components] = columns.map(|columns| by_batch(columns, rows.div_ceil(BATCH)));
    let batches = threads.map((0..names.len()).collect(), |at| {
        let rows = at * BATCH..rows.min((at + 1) * BATCH);
        batch_text(rows, only, &names[at], &components[at], labels, out.depth)
    });
    out.text.reserve(batches.iter().map(Vec::len).sum::<usize>() + (16 << 10));
    for batch in batches {
        out.text.extend_from_slice(&batch);
    }
    out.text.pop_if(|last| *last == b',');
    out.close(b']');
}

fn by_batch<'a>(columns: &'a Columns<'_>, batches: usize) -> Vec<Vec<Stretch<'a>>> {
    let mut found = vec![Vec::new(); batches];
    for (owners, blocks) in columns {
        let mut runs = owners.runs().iter().map(|run| run.start as usize..run.end as usize);
        let mut run = 0..0;
        for Texts { text, bounds } in blocks {
            let mut bounds = &bounds[..];
            while bounds.len() > 1 {
                if run.is_empty() {
                    run = runs.next().expect("a column has a row for each value");
                }
                let first_row = run.start % BATCH;
                let len = run.len().min(bounds.len() - 1).min(BATCH - first_row);
                found[run.start / BATCH].push(Stretch { first_row, text, bounds: &bounds[..=len] });
                run.start += len;
                bounds = &bounds[len..];
            }
        }
    }
    found
}

fn for_each_piece<'a>(stretches: &[Stretch<'a>], mut visit: impl FnMut(usize, &'a [u8])) {
    for Stretch { first_row, text, bounds } in stretches {
        for (row, piece) in (*first_row..).zip(bounds.windows(2)) {
            visit(row, &text[piece[0]..piece[1]]);
        }
    }
}

/// The entities in `rows`, each with a comma after it.
fn batch_text(
    rows: Range<usize>,
    only: Option<&RowSet>,
    names: &[Stretch<'_>],
    components: &[Stretch<'_>],
    labels: &Labels<'_>,
    depth: usize,
) -> Vec<u8> {
    let mut name_of = vec![&[][..]; rows.len()];
    for_each_piece(names, |row, piece| name_of[row] = piece);
    // First each entity's length, then where its next component goes.
    let mut places = vec![0; rows.len()];
    for_each_piece(components, |row, piece| places[row] += piece.len());

    let mut text = Vec::with_capacity(places.iter().sum::<usize>() + rows.len() * (48 + 4 * depth));
    let mut starts = Vec::with_capacity(rows.len());
    for ((row, place), name) in rows.zip(&mut places).zip(name_of) {
        if only.is_some_and(|only| !only.contains(row as u32)) {
            continue;
        }
        push_line(&mut text, depth);
        text.extend_from_slice(b"{\"id\": ");
        labels.push_row_id(&mut text, row);
        text.extend_from_slice(name);
        text.extend_from_slice(b", \"components\": ");
        starts.push(text.len());
        let len = std::mem::replace(place, text.len());
        text.resize(text.len() + len.max(1), 0);
        if len > 0 {
            push_line(&mut text, depth);
        }
        text.extend_from_slice(b"}},");
    }
    for_each_piece(components, |row, piece| {
        text[places[row]..][..piece.len()].copy_from_slice(piece);
        places[row] += piece.len();
    });
    // The comma before each first component becomes the opening brace.
    for start in starts {
        text[start] = b'{';
    }
    text
}
