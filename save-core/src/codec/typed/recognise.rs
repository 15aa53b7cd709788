//! Tells whether one place in a stored value is read by one of some sought types.
//!
//! The value is loaded with a probe in that place. There are three witnesses, and each is blind
//! somewhere:
//!
//! | witness | sees | is blind to |
//! |---|---|---|
//! | the decoder | the exact type that asks for the probe | serde's buffer; a type that is `transparent` or converted |
//! | the encoder, when the value is written again | the exact type of each field and element | the data of a tagged or untagged variant; what does not load yet |
//! | the refusal of the probe | the short name of a struct or enum | newtypes |
//!
//! None of them sees a struct that is flattened into another, or a type that is written as a bare
//! value inside a type that is written as its content. Those can only be suspected.

use super::inquiry::{Inquiry, UNKNOWN_NAME, replaced};
use super::locate::{Converter, Sought};
use super::sample::pruned;
use super::{Report, ValueType};
use crate::codec::sightings::{self, PROBE, Sighting};
use crate::codec::{Columns, Encoder, Handles, Value, dotted, path};
use crate::serde_facts::{self, Refuser, is_erased, is_same_type, short_name, without_wrappers};
use crate::{Error, Result};

/// A map with more entries than this is a collection, not a flattened struct.
const MAX_FIELDS: usize = 256;

/// What is in a place. A number is the position of a sought type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Identity {
    Is(usize),
    /// An enum's tag, and then the fields of that type.
    FollowsTag(usize),
    MayBe(usize),
    Other,
}

#[derive(Clone, Copy)]
pub(super) struct Verdict {
    pub identity: Identity,
    /// If not, a misfit elsewhere in the value was in the way.
    pub is_final: bool,
    /// The innermost type that reads the place, unless serde buffers it. It is empty for the data
    /// of a variant.
    pub reader: Option<&'static str>,
}

/// How a sought type shows itself.
pub(super) struct Signature {
    pub sought: Sought,
    /// Whether the decoder sees it.
    is_read_openly: bool,
    /// What it calls itself in a refusal, if that is by its own name.
    refuser: Option<Refuser>,
    /// What refuses in its stead, if it is a newtype around a struct or enum.
    wrapped: Option<Refuser>,
    /// What it says to an unknown variant, if it is a plain enum. serde's buffer refuses
    /// anything else on its behalf.
    variants: Option<String>,
}

fn probe() -> Value {
    Value::Bytes(PROBE.to_vec())
}

fn unknown_variant() -> Value {
    Value::Str(UNKNOWN_NAME.to_owned())
}

/// The errors of loading `value`, and the types that ask for the probe within `depth` `Some`s.
fn listen(of: &ValueType, value: &Value, depth: usize) -> (Vec<String>, Vec<&'static str>) {
    let (_, seen) = of.watch_load(value);
    let mut readers = Vec::new();
    for sighting in seen.types {
        if let Sighting::Probe(name, found) = sighting
            && found == depth
        {
            readers.push(name);
        }
    }
    (seen.errors, readers)
}

impl Signature {
    pub(super) fn of(sought: &Sought) -> Self {
        let (heard, readers) = listen(&sought.today, &probe(), 0);
        let refuser = heard.last().and_then(|message| serde_facts::refuser(message));
        let is_own = refuser.as_ref().is_some_and(|it| it.name == short_name(sought.name));
        let (refuser, wrapped) = if is_own { (refuser, None) } else { (None, refuser) };
        let is_enum = refuser.as_ref().is_some_and(Refuser::is_plain_enum);
        Self {
            sought: *sought,
            is_read_openly: readers.iter().any(|name| is_same_type(name, sought.name)),
            refuser,
            wrapped,
            variants: if is_enum { sought.today.hear(&unknown_variant()).pop() } else { None },
        }
    }

    /// Whether it gives no sign of itself to the decoder, even outside serde's buffer.
    pub(super) fn is_silent(&self) -> bool {
        !self.is_read_openly && self.refuser.is_none()
    }

    pub(super) fn is(&self, name: &str) -> bool {
        is_same_type(name, self.sought.name)
            || is_same_type(without_wrappers(name), self.sought.name)
    }

    /// The fields of `value` that the stored type takes, if it loads it as a struct.
    fn fields_taken(&self, handles: &'static Handles, value: &Value) -> Option<Vec<String>> {
        let mut fields =
            dotted::fields(&self.sought.stored.reload_one(handles, value).ok()?).ok()?;
        fields.retain(|field| dotted::find(value, field).is_some());
        Some(fields).filter(|fields| !fields.is_empty())
    }

    /// What the stored type drops of `value`, if it loads it.
    fn losses(&self, handles: &'static Handles, value: &Value) -> Option<Vec<String>> {
        let mut report = Report::default();
        let columns = Columns::from_values([value]);
        let loaded =
            columns.and_then(|it| self.sought.stored.decode(handles, &it, &Some, &mut report));
        loaded.is_ok().then_some(report.dropped)
    }

    /// Whether the stored type loads `value`, and has a place for each of its fields.
    fn fits(&self, handles: &'static Handles, value: &Value) -> bool {
        self.losses(handles, value).is_some_and(|dropped| dropped.is_empty())
    }
}

/// The question about one place.
pub(super) struct Recognition<'a> {
    pub reader: &'a ValueType,
    pub handles: &'static Handles,
    pub signatures: &'a [Signature],
    /// A sought type that does not count here.
    pub excluded: Option<usize>,
    /// What the file has in the place.
    pub stored: &'a Value,
}

/// A value in which the reader gets as far as the place, and what the probe showed there.
struct Sample {
    root: Value,
    path: Vec<usize>,
    /// The errors of loading it as it is.
    usual: Vec<String>,
    /// The further errors of loading it with the probe.
    refusals: Vec<String>,
    /// The types that asked the decoder for the probe, outermost first.
    readers: Vec<&'static str>,
}

impl Recognition<'_> {
    pub(super) fn verdict(&self, root: &Value, path: &[usize], convert: Converter<'_>) -> Verdict {
        let mut verdict = Verdict { identity: Identity::Other, is_final: false, reader: None };
        // A type may refuse a collection that is cut down, so the whole value is the second choice.
        let (small, small_path) = pruned(root, path);
        let loads = |value: &Value| self.reader.try_load(value).is_ok();
        let sample =
            if loads(&small) || !loads(root) { self.sample(small, small_path) } else { None };
        let Some(mut sample) = sample.or_else(|| self.sample(root.clone(), path.to_vec())) else {
            return verdict;
        };
        verdict.is_final = true;
        if !sample.readers.is_empty()
            && !sample.readers.iter().any(|name| is_erased(name))
            && !sample.refusals.iter().any(|message| serde_facts::is_from_buffer(message))
        {
            // The data of a variant is asked for in the name of its enum.
            if sample.refusals.iter().any(|message| serde_facts::wants_variant_data(message)) {
                sample.readers = vec![""];
            }
            verdict.reader = sample.readers.last().copied();
        }
        for name in &sample.readers {
            if let Some((at, _)) = self.candidates().find(|(_, signature)| signature.is(name)) {
                return Verdict { identity: Identity::Is(at), ..verdict };
            }
        }
        for (at, signature) in self.candidates() {
            if verdict.reader.is_none() || !signature.is_read_openly {
                let (identity, is_final) = self.out_of_sight(&sample, at, convert);
                if identity != Identity::Other {
                    return Verdict { identity, is_final, ..verdict };
                }
                verdict.is_final &= is_final;
            }
            if self.may_be_flattened(&sample, signature, verdict.reader) {
                return Verdict { identity: Identity::MayBe(at), reader: None, ..verdict };
            }
        }
        verdict
    }

    fn candidates(&self) -> impl Iterator<Item = (usize, &Signature)> {
        self.signatures.iter().enumerate().filter(|(at, _)| Some(*at) != self.excluded)
    }

    /// `None` if the reader does not get as far as `path`.
    fn sample(&self, root: Value, path: Vec<usize>) -> Option<Sample> {
        // An option takes a bare value too, and the type inside it would seem to be in its place.
        let (probe, depth) = match self.stored {
            Value::Option(_) => (Value::Option(Some(probe().into())), 1),
            _ => (probe(), 0),
        };
        let usual = self.reader.hear(&root);
        let (mut refusals, readers) = listen(self.reader, &replaced(&root, &path, probe), depth);
        if !usual.is_empty() && refusals == usual && readers.is_empty() {
            return None;
        }
        refusals.drain(..usual.iter().zip(&refusals).take_while(|(a, b)| a == b).count());
        Some(Sample { root, path, usual, refusals, readers })
    }

    fn hear(&self, sample: &Sample, new: Value) -> Vec<String> {
        self.reader.hear(&replaced(&sample.root, &sample.path, new))
    }

    /// Whether the place has the sought type `at`, which the decoder has not seen there, and
    /// whether that is final.
    fn out_of_sight(&self, sample: &Sample, at: usize, convert: Converter<'_>) -> (Identity, bool) {
        let signature = &self.signatures[at];
        if signature.refuser.as_ref().is_some_and(|own| self.follows_tag(sample, own)) {
            return (Identity::FollowsTag(at), true);
        }
        if signature.wrapped.as_ref().is_some_and(|inner| self.follows_tag(sample, inner)) {
            return (Identity::MayBe(at), true);
        }
        let refusers: Vec<Refuser> =
            sample.refusals.iter().filter_map(|message| serde_facts::refuser(message)).collect();
        let is_option = matches!(self.stored, Value::Option(_));
        let is_named =
            !is_option && refusers.iter().any(|it| Some(it) == signature.refuser.as_ref());
        let has_variants = !is_option
            && signature.variants.as_ref().is_some_and(|variants| {
                let said = self.hear(sample, unknown_variant());
                said.contains(variants)
            });
        if signature.refuser.is_some() && !is_named && !has_variants {
            return (Identity::Other, true);
        }

        let mut writers = self.writers(&sample.root, &sample.path);
        if writers.is_none()
            && signature.sought.stored.try_load(self.stored).is_ok()
            && let Some(new) = convert(at, self.stored)
        {
            writers = self.writers(&replaced(&sample.root, &sample.path, new), &sample.path);
        }
        let short = short_name(signature.sought.name);
        if writers.iter().flatten().any(|name| signature.is(name) || *name == short) {
            return (Identity::Is(at), true);
        }
        let Some(own) = &signature.refuser else {
            // Only the encoder could have seen it.
            let Some(writers) = writers else { return (Identity::Other, false) };
            let may_be = self.may_be_wrapped(sample, at, &writers, &refusers, convert);
            return (if may_be { Identity::MayBe(at) } else { Identity::Other }, true);
        };
        let written_as = writers.as_ref().and_then(|it| it.last()).map(|name| short_name(name));
        let rivals = refusers.iter().filter(|it| *it != own);
        let is_rival = rivals.clone().any(|it| !it.is_untagged() && Some(&*it.name) == written_as);
        if is_rival || written_as == Some(&*own.name) {
            return (Identity::Other, true);
        }
        let is_variant = rivals.clone().any(|it| it.is_untagged() && Some(&*it.name) == written_as);
        let is_choice = rivals.clone().any(Refuser::is_untagged) && !own.is_untagged();
        if is_choice || is_variant {
            // Each variant of an untagged enum has refused the probe, whichever the value is.
            if !signature.fits(self.handles, self.stored) {
                return (Identity::Other, true);
            }
            if writers.is_none() {
                return (Identity::MayBe(at), false);
            }
            let first = refusers.iter().find(|it| !it.is_untagged());
            if is_named && !own.is_untagged() && first != Some(own) && sample.usual.is_empty() {
                return (Identity::Other, true);
            }
        }
        // Another enum may have the same variants, or a wrapper may hide this one.
        if !is_named && !is_variant && writers.is_some() {
            return (Identity::MayBe(at), true);
        }
        (Identity::Is(at), true)
    }

    /// Whether the sought type `at`, which has no name in a refusal, may lie unseen inside one of
    /// `writers`. An untagged enum or a `transparent` struct writes what it holds as itself, so
    /// `At(Ticks)` cannot be told from `At(u32)` if `Ticks` is `transparent` too.
    fn may_be_wrapped(
        &self,
        sample: &Sample,
        at: usize,
        writers: &[&'static str],
        refusers: &[Refuser],
        convert: Converter<'_>,
    ) -> bool {
        let signature = &self.signatures[at];
        let Some((&innermost, outer)) = writers.split_last() else { return false };
        let is_own_refusal = |it: &Refuser| {
            it.name == short_name(innermost) && !it.is_untagged() && !it.is_internally_tagged()
        };
        // The data of a variant has a reader without a name.
        let is_own_reader = |name: &&str| name.is_empty() || is_same_type(name, innermost);
        let hides_content = serde_facts::may_wrap_games_type(innermost)
            && !refusers.iter().any(is_own_refusal)
            && (is_erased(innermost) || !sample.readers.iter().any(is_own_reader));
        // The encoder tells serde's name of a newtype where it has not seen the type itself.
        let is_serdes_name = |name: &str| !name.contains("::");
        if !hides_content && !outer.iter().any(|name| is_serdes_name(name)) {
            return false;
        }
        let lacks_wrapped = |it: &Refuser| !it.is_plain_enum() && !refusers.contains(it);
        if signature.wrapped.as_ref().is_some_and(lacks_wrapped)
            || signature.losses(self.handles, self.stored).is_none()
        {
            return false;
        }

        let today = convert(at, self.stored).unwrap_or_else(|| self.stored.clone());
        let alone = Recognition { reader: &signature.sought.today, stored: &today, ..*self };
        match alone.writers(&today, &[]).as_deref() {
            // It is renamed for serde, or is `transparent` around a newtype.
            Some([_, name, _, ..]) if is_serdes_name(name) => outer.contains(name),
            // It is a newtype, whose name would be among the writers.
            Some([_, _, ..]) => false,
            _ => hides_content,
        }
    }

    /// Whether the place has an enum with a tag, whose variant holds nothing but the struct `own`.
    fn follows_tag(&self, sample: &Sample, own: &Refuser) -> bool {
        let Value::Struct(fields) = self.stored else { return false };
        let Some((_, tag @ Value::Str(_))) = fields.first() else { return false };
        // As a sequence, such an enum is its tag and then its fields. The struct misses those.
        let mut refusers = sample.refusals.iter().filter_map(|it| serde_facts::refuser(it));
        refusers.any(|it| it.is_internally_tagged() && it != *own)
            && (self.hear(sample, Value::Seq(vec![tag.clone()].into())).iter())
                .any(|message| serde_facts::refuser(message).as_ref() == Some(own))
    }

    /// Whether the place has a struct with `flatten`, some of whose buffered fields would make a
    /// value of the sought type.
    fn may_be_flattened(
        &self,
        sample: &Sample,
        signature: &Signature,
        reader: Option<&str>,
    ) -> bool {
        let Value::Map(pairs) = self.stored else { return false };
        let wants_struct = |it: &String| serde_facts::refuser(it).is_some();
        if pairs.len() > MAX_FIELDS
            || reader.is_some_and(serde_facts::is_map)
            || !sample.refusals.iter().any(wants_struct)
        {
            return false;
        }
        let mut taken = signature.fields_taken(self.handles, self.stored).unwrap_or_default();
        if signature.variants.is_some() {
            for (key, value) in pairs {
                let Some(name) = key.as_str() else { continue };
                let variant = Value::Variant(name.into(), Some(value.clone().into()));
                if signature.sought.stored.try_load(&variant).is_ok() {
                    taken.push(name.to_owned());
                }
            }
        }
        // The struct's own fields go straight to their types.
        let is_buffered = |field: &String| {
            let mut changed = self.stored.clone();
            let root = dotted::put(&mut changed, field, probe())
                .map(|()| replaced(&sample.root, &sample.path, changed));
            root.is_ok_and(|root| listen(self.reader, &root, 0).1.is_empty())
        };
        !taken.is_empty() && taken.iter().all(is_buffered)
    }

    /// The types that write what `root` has at `path` after loading it, outermost first. `None` if
    /// it does not load, or that is not written.
    fn writers(&self, root: &Value, path: &[usize]) -> Option<Vec<&'static str>> {
        let (written, seen) = sightings::look(|| self.write_again(root));
        let written = written.ok()?;
        let inquiry = Inquiry::new(self.reader, self.handles);
        let (mut new, mut before) = (&written, 0);
        for (depth, (old, index)) in path::walk(root, path).enumerate() {
            skip_new_options(old, &mut new, &mut before);
            let new_index = match path::step(old, index) {
                Some(path::Step::Field(name)) if !matches!(old, Value::Variant(..)) => {
                    let alias = || path::index_of(new, &inquiry.field_of(root, &path[..=depth])?);
                    let is_key = !matches!(old, Value::Struct(_)) && index % 2 == 0;
                    path::index_of(new, name).or_else(alias)?.checked_sub(usize::from(is_key))?
                }
                _ => moved_to(old, index, new)?,
            };
            before += 1 + new
                .stream_children()
                .take(new_index)
                .map(|it| count_written(&it))
                .sum::<usize>();
            new = new.child(new_index)?;
        }
        skip_new_options(self.stored, &mut new, &mut before);
        let mut writers = Vec::new();
        for sighting in seen.types.split(|it| *it == Sighting::Value).nth(before)? {
            if let Sighting::Writer(name) = sighting {
                writers.push(*name);
            }
        }
        Some(writers)
    }

    fn write_again(&self, root: &Value) -> Result<Value> {
        let (values, _) =
            self.reader.load(&Columns::from_values([root])?, &mut Report::default())?;
        let mut encoder = Encoder::watched();
        Error::catch_panic(|| self.reader.write(&*values, &mut encoder))?;
        Ok(encoder.finish().to_values()?.remove(0))
    }
}

/// The index in `new` of the child that `old` has at `index`, which has no name.
fn moved_to(old: &Value, index: usize, new: &Value) -> Option<usize> {
    let width = match new {
        Value::Map(_) | Value::OrderedMap(_) => 2,
        Value::Set(_) => 1,
        _ => return Some(index),
    };
    if new.child(width).is_none() {
        return Some(index % width);
    }
    // A set or map has an order of its own.
    let key = old.child(index - index % width)?;
    let entry = new.stream_children().step_by(width).position(|new| new.is_same(key))?;
    Some(entry * width + index % width)
}

/// Steps into the `Some`s that `new` has gained since it was `old`, and counts them.
fn skip_new_options(old: &Value, new: &mut &Value, count: &mut usize) {
    while !matches!(old, Value::Option(_))
        && let Value::Option(Some(inner)) = new
    {
        *new = inner;
        *count += 1;
    }
}

/// How many values an encoder is given for `value`. A unit variant has an empty one inside.
fn count_written(value: &Value) -> usize {
    let own = if matches!(value, Value::Variant(_, None)) { 2 } else { 1 };
    own + value.stream_children().map(|child| count_written(&child)).sum::<usize>()
}
