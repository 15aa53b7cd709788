//! The codec with a game's type at hand: encoding, decoding, and making sure of both.
//!
//! Only [`WriteAll`] and [`read_next`] are compiled once for each type. All else works
//! through a [`ValueType`], which keeps a game's build short.
//!
//! serde hides some of what a type does: it passes an entity as a bare `u64`, and it buffers the
//! values of untagged enums and flattened structs. The other files find that out by experiment,
//! loading a value with one place changed:
//!
//! | file | finds |
//! |---|---|
//! | `probe` | which `u64`s are references |
//! | `audit`, `compare` | what a load loses or misreads |
//! | `inquiry` | what becomes of one place |
//! | `twins` | untagged variants that are written alike |
//! | `locate`, `recognise` | where one type is nested in the values of another |
//! | `units` | the unit structs that serde's buffer needs in another form |
//! | `culprit` | the field that an error is about |

mod audit;
mod compare;
mod culprit;
mod form;
mod inquiry;
mod locate;
mod probe;
mod recognise;
mod sample;
mod twins;
mod units;

pub use form::{Findings, Form, Plain};
pub use locate::{Converter, Found, Locator, Sought};
pub use units::may_be_about_a_unit;

use std::any::{Any, TypeId};
use std::collections::HashSet;
use std::sync::{LazyLock, Mutex, MutexGuard};

use super::decode::Notes;
use super::encode::Recogniser;
use super::sightings::{self, Seen, Sighting};
use super::{Columns, Decoder, Encoder, Handles, Kind, Remap, Value};
#[cfg(feature = "compat")]
use crate::codec::declared::Tracer;
use crate::parallel::lock;
use crate::{Error, ErrorKind, Result, prefetch, serde_facts};
use audit::{Extent, audit};
use compare::Purpose;

/// A `Vec` of some [`ValueType`]'s values.
pub type Values = Box<dyn Any + Send + Sync>;

/// The loop that writes a type's values.
///
/// rustc compiles a method along with its `Self` type. Only there can the type's derived
/// `serialize` be inlined into the loop, which a free function would not get.
pub trait WriteAll: Sized {
    /// Adds `values` to `encoder`.
    ///
    /// # Errors
    ///
    /// As [`Encoder::push`].
    fn write_all<F: Form<Value = Self>>(values: &[Self], encoder: &mut Encoder) -> Result<()>;
}

impl<T> WriteAll for T {
    #[inline(never)]
    fn write_all<F: Form<Value = T>>(mut values: &[T], encoder: &mut Encoder) -> Result<()> {
        while let [value, rest @ ..] = values {
            if const { std::mem::needs_drop::<T>() } {
                prefetch::ahead(values);
            }
            encoder.push::<F>(value)?;
            values = rest;
        }
        Ok(())
    }
}

/// Reads the next value, and checks it.
///
/// # Errors
///
/// If it does not fit the type or fails its check.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn read_next<F: Form>(decoder: &Decoder<'_>, report: &mut Report) -> Result<F::Value> {
    if const { F::CHECK.is_some() } {
        return read_checked::<F>(decoder, report);
    }
    F::deserialize(decoder.place())
}

fn read_checked<F: Form>(decoder: &Decoder<'_>, report: &mut Report) -> Result<F::Value> {
    let (value, mut findings) = (F::deserialize(decoder.place())?, Findings::default());
    if let Some(check) = F::CHECK {
        check(&value, &mut findings);
    }
    report.note(decoder.index(), findings).map(|()| value)
}

fn write_any<F: Form>(values: &dyn Any, encoder: &mut Encoder) -> Result<()> {
    let values = match values.downcast_ref::<Vec<F::Value>>() {
        Some(values) => values.as_slice(),
        None => std::slice::from_ref(values.downcast_ref().expect("it is of this type")),
    };
    WriteAll::write_all::<F>(values, encoder)
}

/// What reading a block found.
#[derive(Debug, Default)]
pub struct Report {
    /// The paths of fields that the type no longer has.
    pub dropped: Vec<String>,
    /// Warnings from the type's check, with the index of each value.
    pub warnings: Vec<(usize, String)>,
    /// The index of the value that an error was about.
    pub failed: Option<usize>,
}

impl Report {
    fn note(&mut self, index: usize, findings: Findings) -> Result<()> {
        self.warnings.extend(findings.into_result()?.into_iter().map(|warning| (index, warning)));
        Ok(())
    }
}

/// Reads that many values, and leaves a `Vec` of them in the `Values`.
type ReadValues = fn(&Decoder<'_>, usize, &mut Values, &mut Report) -> Result<()>;

/// A type that can be saved, as plain data.
#[derive(Clone, Copy)]
pub struct ValueType {
    form: fn() -> TypeId,
    write: fn(&dyn Any, &mut Encoder) -> Result<()>,
    read: ReadValues,
    checked: bool,
    lossy: bool,
    #[cfg(feature = "compat")]
    trace: fn(Tracer<'_>) -> Result<()>,
}

/// Values of more bytes than this are not written again only to see one of them.
const MAX_SAMPLE: u64 = 4096;

/// Hashes of a type and a shape that need no second look.
static CLEARED: LazyLock<Mutex<HashSet<u64>>> = LazyLock::new(Mutex::default);

fn cleared() -> MutexGuard<'static, HashSet<u64>> {
    let mut cleared = lock(&CLEARED);
    if cleared.len() > 1 << 16 {
        cleared.clear();
    }
    cleared
}

fn unloadable(error: Error) -> Error {
    error.prefixed("it could not be loaded again").with_kind(ErrorKind::Unsavable)
}

impl ValueType {
    /// The type that `F` describes.
    pub const fn of<F: Form>() -> Self {
        Self::reading_with::<F>(|decoder, count, out, report| {
            let mut values = Vec::with_capacity(count);
            for _ in 0..count {
                values.push(read_next::<F>(decoder, report)?);
                decoder.advance();
            }
            *out = Box::new(values);
            Ok(())
        })
    }

    /// Like [`ValueType::of`], for a caller that has a loop over [`read_next`] of its own.
    pub const fn reading_with<F: Form>(read: ReadValues) -> Self {
        Self {
            form: TypeId::of::<F>,
            write: write_any::<F>,
            read,
            checked: F::CHECK.is_some(),
            lossy: false,
            #[cfg(feature = "compat")]
            trace: |tracer| F::deserialize(tracer).map(drop),
        }
    }

    /// The same type, whose [trial](Self::trial) lets a value come back changed.
    #[must_use]
    pub const fn lossy(self) -> Self {
        Self { lossy: true, ..self }
    }

    /// The names of its fields and their aliases. It has none unless it is a struct.
    ///
    /// # Errors
    ///
    /// If the codec cannot write an empty struct.
    pub fn field_names(&self) -> Result<&'static [&'static str]> {
        let empty = Columns::from_values([&Value::Struct(Vec::new())])?;
        // Most types refuse it, but only after they have said what they want.
        let (_refusal, seen) = sightings::look(|| self.load(&empty, &mut Report::default()));
        for sighting in seen.types {
            if let Sighting::Fields(names) = sighting {
                return Ok(names);
            }
        }
        Ok(&[])
    }

    /// Adds `values`, one of this type or a `Vec` of them, to `encoder`.
    ///
    /// # Errors
    ///
    /// As [`Encoder::push`].
    pub fn write(&self, values: &dyn Any, encoder: &mut Encoder) -> Result<()> {
        (self.write)(values, encoder)
    }

    /// Encodes the `count` values that `source` pushes, with their references marked.
    /// `source` runs a second time if some `u64`s had to be probed.
    ///
    /// # Errors
    ///
    /// If a value cannot be written. `report` then says which.
    pub fn encode(
        &self,
        handles: &'static Handles,
        count: usize,
        report: &mut Report,
        source: &dyn Fn(&mut Encoder) -> Result<()>,
    ) -> Result<Columns> {
        serde_facts::check()?;
        let first = probe::first_recogniser(self, handles);
        let (columns, first) = run_encoder(first, count, report, source)?;
        if first.doubts.is_empty() {
            return Ok(columns);
        }
        let verdicts = probe::settle(self, handles, &columns, &first.doubts)?;
        let second = Recogniser { doubts: Vec::new(), verdicts: verdicts.into_iter(), ..first };
        let (columns, second) = run_encoder(second, count, report, source)?;
        if !second.doubts.is_empty() || second.verdicts.len() > 0 {
            let message = "its `Serialize` writes something else each time";
            return Err(Error::new(ErrorKind::Unsavable, message));
        }
        Ok(columns)
    }

    /// Lets `read` read all of `columns`, and then finds what it dropped or misread.
    ///
    /// # Errors
    ///
    /// If a value does not fit the type. `report` then says which.
    pub fn decode_with(
        &self,
        handles: &'static Handles,
        columns: &Columns,
        remap: Remap<'_>,
        report: &mut Report,
        read: &mut dyn FnMut(&Decoder<'_>, &mut Report) -> Result<()>,
    ) -> Result<()> {
        serde_facts::check()?;
        let mut buffered = false;
        let notes = run_decoder(columns, remap, report, &mut |decoder, report| {
            read(decoder, report).inspect_err(|_| buffered = decoder.has_buffered())
        });
        let notes = notes.map_err(|error| match report.failed {
            Some(index) if buffered => culprit::explain(self, columns, index, error),
            _ => error,
        })?;
        self.find_losses(handles, columns, &notes, report)
    }

    /// Adds to `report` what a load that took these `notes` has dropped, and fails if it misread.
    fn find_losses(
        &self,
        handles: &'static Handles,
        columns: &Columns,
        notes: &Notes,
        report: &mut Report,
    ) -> Result<()> {
        let is_hidden = notes.buffered || notes.unknown_variant || notes.may_drop_repeats;
        if !is_hidden && !notes.enum_keys && notes.suspects.is_empty() {
            return Ok(());
        }
        // Which `u64`s are references, and which variants have become one key, depends on the
        // shape alone, unless it has rows.
        let by_shape =
            !is_hidden && notes.skipped == 0 && !columns.root.any(&|node| node.kind == Kind::Rows);
        let key = by_shape.then(|| columns.outline_hash(((self.form)(), "load")));
        if key.is_some_and(|key| cleared().contains(&key)) {
            return Ok(());
        }
        let is_whole = is_hidden || notes.enum_keys;
        let extent = if !is_whole {
            Extent::Only(&notes.suspects)
        } else if by_shape {
            Extent::IfReshaped
        } else {
            Extent::All
        };
        let mut found = audit(self, handles, Purpose::Load, columns, extent, report)?;
        // A field that is skipped and then written with its default is lost only in the values
        // that had another.
        if !is_whole && found.dropped.len() < notes.skipped {
            found = audit(self, handles, Purpose::Load, columns, Extent::All, report)?;
        }
        if found.dropped.is_empty() && (found.kept_shape || !notes.enum_keys) {
            cleared().extend(key);
        }
        report.dropped.append(&mut found.dropped);
        Ok(())
    }

    /// [`ValueType::decode_with`], into a `Vec`. Since it can begin again, it also reads a unit
    /// struct that has gained fields or become an `Option` where serde buffers it.
    ///
    /// # Errors
    ///
    /// If a value does not fit the type. `report` then says which.
    pub fn decode(
        &self,
        handles: &'static Handles,
        columns: &Columns,
        remap: Remap<'_>,
        report: &mut Report,
    ) -> Result<Values> {
        let warnings = report.warnings.len();
        let outcome = self.decode_as_stored(handles, columns, remap, report);
        if let Err(error) = &outcome
            && may_be_about_a_unit(error)
            && let Some(mended) = units::mended(self, handles, columns)
        {
            report.failed = None;
            report.warnings.truncate(warnings);
            return self.decode_as_stored(handles, &mended, remap, report);
        }
        outcome
    }

    fn decode_as_stored(
        &self,
        handles: &'static Handles,
        columns: &Columns,
        remap: Remap<'_>,
        report: &mut Report,
    ) -> Result<Values> {
        let mut values: Values = Box::new(());
        self.decode_with(
            handles,
            columns,
            remap,
            report,
            &mut self.reading_into(&mut values, columns),
        )?;
        Ok(values)
    }

    /// Makes sure that `columns`, just encoded, load again as they are.
    ///
    /// A shape that loaded once is trusted from then on, unless the type converts, buffers,
    /// checks or visits its values by hand, and so might refuse or change only some.
    ///
    /// # Errors
    ///
    /// If they do not. `report` then says which value.
    pub fn trial(
        &self,
        handles: &'static Handles,
        columns: &Columns,
        report: &mut Report,
    ) -> Result<()> {
        let trusted = columns.outline_hash(((self.form)(), self.lossy, "save"));
        if cleared().contains(&trusted) {
            return Ok(());
        }
        let seen = trusted.wrapping_add(1);
        let is_new = !cleared().contains(&seen);
        let (_, mut notes) = self.load(columns, report).map_err(unloadable)?;

        let is_irregular = notes.unknown_variant || notes.misaligned;
        let mut is_whole = notes.buffered || is_irregular && !self.lossy;
        if is_new && !self.lossy {
            // Whether a field that is left out gets its value back shows in those that lack it.
            is_whole |= columns.root.any(&|node| node.kind == Kind::Sparse);
            // One value shows a hand-written type that reads its fields in another order.
            let is_small = columns.root.weight() <= MAX_SAMPLE * columns.len() as u64;
            if is_small && !columns.is_empty() && notes.suspects.first() != Some(&0) {
                notes.suspects.insert(0, 0);
            }
        }
        let purpose = match self.lossy {
            true => Purpose::LossySave,
            false => Purpose::Save {
                skips_on_purpose: !notes.buffered && !notes.misaligned,
                converts: notes.converted,
            },
        };
        if is_whole || !notes.suspects.is_empty() {
            let extent = if is_whole { Extent::All } else { Extent::Only(&notes.suspects) };
            audit(self, handles, purpose, columns, extent, report).map_err(unloadable)?;
        }
        if is_new && notes.buffered && !self.lossy {
            twins::check(self, columns, report).map_err(unloadable)?;
        }

        let depends_on_values =
            notes.buffered || notes.converted || notes.hand_written || is_irregular || self.checked;
        cleared().insert(if depends_on_values { seen } else { trusted });
        Ok(())
    }

    #[cfg(feature = "compat")]
    pub(crate) fn trace(&self, tracer: Tracer<'_>) -> Result<()> {
        (self.trace)(tracer)
    }

    fn reading_into<'a>(
        &'a self,
        values: &'a mut Values,
        columns: &'a Columns,
    ) -> impl FnMut(&Decoder<'_>, &mut Report) -> Result<()> + 'a {
        |decoder, report| (self.read)(decoder, columns.len, values, report)
    }

    /// Reads all of `columns` with no audit, and with references as they are stored.
    fn load(&self, columns: &Columns, report: &mut Report) -> Result<(Values, Notes)> {
        let mut values: Values = Box::new(());
        let notes =
            run_decoder(columns, &Some, report, &mut self.reading_into(&mut values, columns))?;
        Ok((values, notes))
    }

    /// What the type writes after loading `columns`.
    fn reload(&self, handles: &'static Handles, columns: &Columns) -> Result<Columns> {
        let report = &mut Report::default();
        let (values, _) = self.load(columns, report)?;
        self.encode(handles, columns.len(), report, &|encoder| self.write(&*values, encoder))
    }

    fn reload_one(&self, handles: &'static Handles, value: &Value) -> Result<Value> {
        Ok(self.reload(handles, &Columns::from_values([value])?)?.to_values()?.remove(0))
    }

    /// The message of every error, swallowed or not, of loading `value`.
    fn hear(&self, value: &Value) -> Vec<String> {
        self.watch_load(value).1.errors
    }

    /// [`ValueType::try_load`], and what was seen meanwhile.
    fn watch_load(&self, value: &Value) -> (Result<()>, Seen) {
        sightings::look(|| self.try_load(value))
    }

    /// Whether the type can read `value`. What its check says of a made-up value is no matter.
    fn try_load(&self, value: &Value) -> Result<()> {
        match self.load(&Columns::from_values([value])?, &mut Report::default()) {
            Err(error) if error.kind() != ErrorKind::Validation => Err(error),
            _ => Ok(()),
        }
    }
}

fn run_encoder(
    recogniser: Recogniser,
    count: usize,
    report: &mut Report,
    source: &dyn Fn(&mut Encoder) -> Result<()>,
) -> Result<(Columns, Recogniser)> {
    let mut encoder = Encoder::new(recogniser);
    encoder.expect(count);
    Error::catch_panic(|| source(&mut encoder))
        .inspect_err(|_| report.failed = Some(encoder.pushed()))?;
    Ok(encoder.into_parts())
}

fn run_decoder(
    columns: &Columns,
    remap: Remap<'_>,
    report: &mut Report,
    read: &mut dyn FnMut(&Decoder<'_>, &mut Report) -> Result<()>,
) -> Result<Notes> {
    let decoder = Decoder::new(columns, remap)?;
    Error::catch_panic(|| read(&decoder, report))
        .inspect_err(|_| report.failed = Some(decoder.index()))?;
    decoder.finish()
}
