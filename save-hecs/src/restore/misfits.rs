//! Lists all that does not fit today's types, once a load has failed on the first such value.
//!
//! serde stops at the first error in a value. To see what lies behind it, the failing field is given
//! a stand-in that its type accepts, and the value is read again.

use std::collections::VecDeque;

use save_core::codec::{Block, Columns, Report, Value, ValueType, dotted};
use save_core::codec::{known_variants, missing_field, unknown_variant};
use save_core::snapshot::{Column, Reference, Section};

use crate::ecs::handles::HANDLES;
use crate::extension::incoming::Incoming;
use crate::markers::SAME_AS;
use crate::registry::Registry;
use crate::{Error, ErrorKind, Result, Threads};

/// How many bytes of single values are read for one column. A million values with the same misfit
/// would otherwise keep the player waiting for the error.
const BYTES_PER_COLUMN: u64 = 4 << 20;
/// What one read counts for on top of its bytes.
const BYTES_PER_READ: u64 = 256;
/// Values are tried this many at a time, and singly only where that fails.
const GROUP: usize = 64;
/// The most causes that are told for one field, since a message may quote the value.
const CAUSES_PER_FIELD: usize = 8;
/// An enum that refuses this variant says which ones it has.
const NO_VARIANT: &str = "$";

/// Fails if some of `keys` are not registered, and lists them.
pub(crate) fn refuse_unknown_keys(
    registry: &Registry,
    keys: &mut dyn Iterator<Item = &str>,
) -> Result<()> {
    let mut errors: Vec<Error> = Vec::new();
    for key in keys {
        let is_listed = errors.iter().any(|error| error.component() == Some(key));
        // Those who share a value go by the key of the one who holds it.
        let is_games = !key.starts_with('$') && !key.ends_with(SAME_AS);
        if registry.by_key(key).is_none() && is_games && !is_listed {
            let message = "no type has this key; make it an `alias`, or name it in `dropped!`";
            errors.push(Error::new(ErrorKind::Mismatch, message).in_component(key));
        }
    }
    Error::all_of(errors)
}

/// `first`, with one example of each other misfit in `save`.
#[cold]
pub(super) fn list_all(save: &Incoming, first: Error) -> Error {
    if !is_misfit(&first) {
        return first;
    }
    let mut found = vec![first.clone()];
    for column in &save.section.columns {
        let Some(entry) = save.entry(column) else { continue };
        search(&save.section, column, &entry.value, save.settings.threads, &mut found);
    }
    Error::all_of(found).err().unwrap_or(first)
}

/// Adds to `found` one example of each misfit that `column` has for the type `of`, unless it is there.
#[cold]
pub(crate) fn search(
    section: &Section,
    column: &Column,
    of: &ValueType,
    threads: Threads,
    found: &mut Vec<Error>,
) {
    let bytes_left = BYTES_PER_COLUMN;
    let mut search =
        Search { section, column, of, found, bytes_left, bytes_per_read: 0, is_cut_short: false };
    for (start, block) in column.numbered_blocks() {
        if let Err(damage) = search.block(start, block, threads) {
            search.note(damage, None);
        }
    }
    if search.is_cut_short || search.bytes_left == 0 {
        let message = "too much of it fails to look at it all, so it may have other misfits";
        found.push(Error::new(ErrorKind::Mismatch, message).in_component(&column.info.key));
    }
}

pub(crate) fn is_misfit(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Mismatch | ErrorKind::Validation)
}

/// The search through one column.
struct Search<'a> {
    section: &'a Section,
    column: &'a Column,
    of: &'a ValueType,
    found: &'a mut Vec<Error>,
    bytes_left: u64,
    bytes_per_read: u64,
    /// Whether a block that fails was too large to look into.
    is_cut_short: bool,
}

impl Search<'_> {
    /// `start` is the index of the block's first value in the column.
    fn block(&mut self, start: usize, block: &Block, threads: Threads) -> Result<()> {
        let columns = block.open(threads)?;
        let mut report = Report::default();
        let Err(error) = self.read(&columns, &mut report) else { return Ok(()) };
        self.note(error, report.failed.map(|index| start + index));
        // Untyped values take many times the memory of their columns.
        if self.bytes_left == 0 || block.weight() > BYTES_PER_COLUMN {
            self.is_cut_short = true;
            return Ok(());
        }
        self.bytes_per_read = BYTES_PER_READ + block.weight() / block.len().max(1) as u64;
        let values = columns.to_values()?;
        for (number, group) in values.chunks(GROUP).enumerate() {
            if self.read(&Columns::from_values(group)?, &mut Report::default()).is_ok() {
                continue;
            }
            for (index, value) in (start + number * GROUP..).zip(group) {
                if self.bytes_left == 0 {
                    return Ok(());
                }
                self.value(value.clone(), index);
            }
        }
        Ok(())
    }

    /// Notes every misfit of the value at `index` of the column.
    fn value(&mut self, mut value: Value, index: usize) {
        let mut changed: Vec<String> = Vec::new();
        let mut outcome = self.read_one(&value);
        while let Err(error) = outcome {
            let mut path = dotted_path(&error);
            // An error inside a stand-in, or of what holds one, is not the save's fault.
            if !changed.iter().any(|other| is_within(other, &path) || is_within(&path, other)) {
                self.note(error, Some(index));
            }
            outcome = loop {
                if path.is_empty() || self.bytes_left == 0 {
                    return;
                }
                if !changed.contains(&path)
                    && let Some(outcome) = self.replace(&mut value, &path)
                {
                    break outcome;
                }
                // A field that is left out shows only at the end of its struct. An element cannot
                // be, or the later ones would be reported under wrong numbers.
                let (outer, name) = dotted::split(&path);
                if name.parse::<usize>().is_err() && dotted::remove(&mut value, &path).is_some() {
                    break self.read_one(&value);
                }
                path.truncate(outer.len());
            };
            changed.push(path);
        }
    }

    /// Puts a stand-in that its type accepts at `path`, and returns how reading `value` then ends.
    fn replace(&mut self, value: &mut Value, path: &str) -> Option<Result<()>> {
        let mut stand_ins = stand_ins();
        while let Some(stand_in) = stand_ins.pop_front() {
            let is_struct = matches!(stand_in, Value::Struct(_));
            let mut tried = value.clone();
            dotted::put(&mut tried, path, stand_in).ok()?;
            let outcome = self.read_one(&tried);
            if let Err(error) = &outcome
                && is_within(&dotted_path(error), path)
                // A struct gets the fields that it asks for in the next rounds.
                && !(is_struct && missing_field(error.message()).is_some())
            {
                if stand_ins.is_empty() && unknown_variant(error.message()) == Some(NO_VARIANT) {
                    let names = known_variants(error.message()).unwrap_or_default();
                    stand_ins
                        .extend(names.iter().map(|it| Value::Variant(it.as_str().into(), None)));
                }
                continue;
            }
            *value = tried;
            return Some(outcome);
        }
        None
    }

    fn read_one(&mut self, value: &Value) -> Result<()> {
        self.bytes_left = self.bytes_left.saturating_sub(self.bytes_per_read);
        self.read(&Columns::from_values([value])?, &mut Report::default())
    }

    fn read(&self, columns: &Columns, report: &mut Report) -> Result<()> {
        let remap = |bits| self.section.is_valid(bits).then_some(bits);
        self.of.decode(&HANDLES, columns, &remap, report).map(drop)
    }

    /// Lists `error`, unless one is listed that differs only in its entity and its numbers.
    fn note(&mut self, error: Error, index: Option<usize>) {
        let field = without_numbers(&dotted_path(&error));
        let cause = without_numbers(error.message());
        let mut causes = 0;
        for other in self.found.iter() {
            if other.component() == Some(&self.column.info.key)
                && without_numbers(&dotted_path(other)) == field
            {
                causes += 1;
                if causes == CAUSES_PER_FIELD || without_numbers(other.message()) == cause {
                    return;
                }
            }
        }
        self.found.push(self.section.locate(error, self.column, index));
    }
}

/// One value of each kind that most types of that kind accept.
fn stand_ins() -> VecDeque<Value> {
    let one = Value::Number(1u8.into());
    VecDeque::from([
        one.clone(),
        Value::Number(1f32.into()),
        Value::Str(String::new()),
        Value::Bool(false),
        Value::Option(None),
        Value::Seq(Vec::new().into()),
        Value::Struct(Vec::new()),
        Value::Map(Vec::new()),
        Value::Ref(Reference::Dangling.to_bits()),
        Value::Char(' '),
        // Vectors, rotations and colours.
        Value::Tuple(vec![one.clone(); 2].into()),
        Value::Tuple(vec![one.clone(); 3].into()),
        Value::Tuple(vec![one; 4].into()),
        Value::Variant(NO_VARIANT.into(), None),
    ])
}

/// The error's field as [`dotted`] takes it: `items.2.count` for `items[2].count`.
fn dotted_path(error: &Error) -> String {
    let field = error.field().unwrap_or_default();
    field.trim_start_matches('[').replace('[', ".").replace(']', "")
}

fn is_within(path: &str, outer: &str) -> bool {
    outer.is_empty()
        || path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The words of `text` that are not numbers.
fn without_numbers(text: &str) -> Vec<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    let words = words.filter(|word| word.starts_with(|c: char| !c.is_ascii_digit()));
    words.map(str::to_owned).collect()
}
