//! The elements of a sequence or tuple in a [`Value`].
//!
//! A `Value` takes 48 bytes, and a tile often one or two. So a long list keeps its elements as
//! columns, in chunks, and makes values only of the chunk that is being looked at. Whether a list
//! is packed changes nothing but its cost.

use std::borrow::Cow;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, Weak};

use foldhash::HashMap;
use twox_hash::XxHash3_64;

use super::budget::Meter;
use super::{Block, Columns, Compression, Encoder, Items, Packed, Value};
use crate::Result;
use crate::parallel::{Threads, lock};

/// A list is packed if it has this many values, with those inside its elements.
const MANY_VALUES: usize = 64;
/// A chunk is full at this many elements, or at this many bytes.
const CHUNK_LEN: usize = 16 << 10;
const CHUNK_BYTES: u64 = 64 << 10;
/// A chunk that one large element takes past this many bytes is not packed. No budget is asked when
/// a chunk is unpacked, so what that takes must be small.
const MOST_CHUNK_BYTES: u64 = 4 * CHUNK_BYTES;
/// Such a chunk is read a second time, as values. Inside this many of them lists are left open, which
/// bounds the time and the stack.
const MOST_REREADS: u8 = 4;
/// Equal chunks of at least this many bytes are kept once.
const SHARED_BYTES: u64 = 2 << 10;
/// The most elements that are added to a chunk before it is weighed again.
const STEP: usize = 256;

const READABLE: &str = "what an encoder has written can be read";

/// The elements of a sequence or tuple.
#[derive(Clone)]
pub struct List(Elements);

#[derive(Clone)]
enum Elements {
    Open(Vec<Value>),
    Chunked(Vec<Chunk>),
}

/// Neighbouring elements. It has at least one of `packed` and `values`.
struct Chunk {
    indices: Range<usize>,
    /// Not compressed. It is gone once an element has been lent out to be changed.
    packed: Option<Arc<Packed>>,
    /// Whether `packed` holds a reference.
    has_refs: bool,
    /// Filled when an element is lent out.
    values: OnceLock<Vec<Value>>,
}

/// Neighbouring elements, as they are kept.
pub(super) enum Run<'a> {
    Values(&'a [Value]),
    Columns(Columns),
}

impl List {
    /// How many elements it has.
    pub fn len(&self) -> usize {
        match &self.0 {
            Elements::Open(values) => values.len(),
            Elements::Chunked(chunks) => chunks.last().map_or(0, |last| last.indices.end),
        }
    }

    /// Whether it has no element.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The element at `index`. Its chunk stays unpacked for as long as the list lives, so use
    /// [`List::stream`] to go through many.
    pub fn get(&self, index: usize) -> Option<&Value> {
        match &self.0 {
            Elements::Open(values) => values.get(index),
            Elements::Chunked(chunks) => {
                let chunk = chunks.get(position_of(chunks, index))?;
                chunk.values.get_or_init(|| chunk.unpack()).get(index - chunk.indices.start)
            }
        }
    }

    /// [`List::get`], to change it. Use [`List::edit_each`] for many.
    pub fn get_mut(&mut self, index: usize) -> Option<&mut Value> {
        match &mut self.0 {
            Elements::Open(values) => values.get_mut(index),
            Elements::Chunked(chunks) => {
                let position = position_of(chunks, index);
                let chunk = chunks.get_mut(position)?;
                let first = chunk.indices.start;
                chunk.open().get_mut(index - first)
            }
        }
    }

    /// Each element, with one chunk unpacked at a time.
    pub fn stream(&self) -> impl DoubleEndedIterator<Item = Cow<'_, Value>> {
        let (open, chunks) = self.parts();
        open.iter().map(Cow::Borrowed).chain(chunks.iter().flat_map(Chunk::stream))
    }

    /// [`List::stream`], from the element at `index` on.
    pub(crate) fn stream_from(&self, index: usize) -> impl Iterator<Item = Cow<'_, Value>> {
        let (open, chunks) = self.parts();
        let open = open.get(index..).unwrap_or_default();
        let chunks = &chunks[position_of(chunks, index)..];
        let passed = chunks.first().map_or(0, |chunk| chunk.indices.start);
        let unpacked = chunks.iter().flat_map(Chunk::stream).skip(index - passed);
        open.iter().map(Cow::Borrowed).chain(unpacked)
    }

    /// All elements at once, for a list that is known to be short.
    pub fn to_slice(&self) -> Cow<'_, [Value]> {
        match &self.0 {
            Elements::Open(values) => Cow::Borrowed(values),
            Elements::Chunked(_) => self.stream().map(Cow::into_owned).collect(),
        }
    }

    /// All elements as values.
    pub fn into_vec(self) -> Vec<Value> {
        match self.0 {
            Elements::Open(values) => values,
            Elements::Chunked(_) => self.to_slice().into_owned(),
        }
    }

    /// Lets `edit` change each element, given its index, with one chunk unpacked at a time.
    pub fn edit_each(&mut self, edit: &mut dyn FnMut(usize, &mut Value)) {
        self.edit_chunks(|_| true, edit);
    }

    /// [`List::edit_each`], for the elements that may hold a reference.
    pub(crate) fn edit_refs(&mut self, edit: &mut dyn FnMut(usize, &mut Value)) {
        self.edit_chunks(Chunk::may_refer, edit);
    }

    fn edit_chunks(&mut self, wanted: fn(&Chunk) -> bool, edit: &mut dyn FnMut(usize, &mut Value)) {
        match &mut self.0 {
            Elements::Open(values) => {
                for (index, value) in values.iter_mut().enumerate() {
                    edit(index, value);
                }
            }
            Elements::Chunked(chunks) => {
                for chunk in chunks.iter_mut().filter(|chunk| wanted(chunk)) {
                    let was_packed = chunk.packed.is_some();
                    for (index, value) in chunk.indices.clone().zip(chunk.open()) {
                        edit(index, value);
                    }
                    if was_packed {
                        chunk.pack();
                    }
                }
            }
        }
    }

    /// Takes out the element at `index`, if there is one.
    pub fn remove(&mut self, index: usize) -> Option<Value> {
        let chunks = match &mut self.0 {
            Elements::Open(values) => return (index < values.len()).then(|| values.remove(index)),
            Elements::Chunked(chunks) => chunks,
        };
        let position = position_of(chunks, index);
        let (chunk, later) = chunks[position..].split_first_mut()?;
        let first = chunk.indices.start;
        let removed = chunk.open().remove(index - first);
        chunk.indices.end -= 1;
        for chunk in later {
            chunk.indices = chunk.indices.start - 1..chunk.indices.end - 1;
        }
        Some(removed)
    }

    /// Its indices in ranges, without those at which `other` is known to have the same elements.
    /// Equal bits may be different references, so no range with a reference is left out.
    pub(crate) fn ranges_unlike(&self, other: &Self) -> impl Iterator<Item = Range<usize>> {
        let ((open, chunks), (_, others)) = (self.parts(), other.parts());
        let is_unlike = |chunk: &&Chunk| {
            let twin = others.get(position_of(others, chunk.indices.start));
            !twin.is_some_and(|twin| chunk.is_surely_equal(twin))
        };
        let of_chunks = chunks.iter().filter(is_unlike).map(|chunk| chunk.indices.clone());
        (!open.is_empty()).then_some(0..open.len()).into_iter().chain(of_chunks)
    }

    /// The elements that both lists have in `range`, with their index.
    pub(crate) fn pairs_in<'a>(
        &'a self,
        other: &'a Self,
        range: Range<usize>,
    ) -> impl Iterator<Item = (usize, (Cow<'a, Value>, Cow<'a, Value>))> {
        let pairs = self.stream_from(range.start).zip(other.stream_from(range.start));
        range.zip(pairs)
    }

    /// Whether `other` is as long, and `same` holds for the two elements at each index.
    pub(super) fn matches(&self, other: &Self, same: fn(&Value, &Value) -> bool) -> bool {
        if self.len() != other.len() {
            return false;
        }
        if let (Elements::Open(own), Elements::Open(others)) = (&self.0, &other.0) {
            return own.iter().zip(others).all(|(a, b)| same(a, b));
        }
        let mut pairs = self.ranges_unlike(other).flat_map(|range| self.pairs_in(other, range));
        pairs.all(|(_, (a, b))| same(&a, &b))
    }

    pub(super) fn visit_refs(&self, visit: &mut dyn FnMut(u64)) {
        let (open, chunks) = self.parts();
        for value in open {
            value.visit_each_ref(visit);
        }
        for chunk in chunks.iter().filter(|chunk| chunk.may_refer()) {
            for value in chunk.stream() {
                value.visit_each_ref(visit);
            }
        }
    }

    /// The elements as they are kept.
    pub(super) fn runs(&self) -> impl Iterator<Item = Run<'_>> {
        let (open, chunks) = self.parts();
        std::iter::once(Run::Values(open)).chain(chunks.iter().map(Chunk::run))
    }

    /// The elements that are kept as values, and the bytes of the others.
    pub(crate) fn contents(&self) -> (impl Iterator<Item = &Value>, u64) {
        let (open, chunks) = self.parts();
        let changed = chunks.iter().filter(|chunk| chunk.packed.is_none());
        let changed = changed.filter_map(|chunk| chunk.values.get()).flatten();
        let packed = chunks.iter().filter_map(|chunk| chunk.packed.as_ref());
        (open.iter().chain(changed), packed.map(|packed| packed.weight).sum())
    }

    /// Its values if it is open, and its chunks if it is not.
    fn parts(&self) -> (&[Value], &[Chunk]) {
        match &self.0 {
            Elements::Open(values) => (values, &[]),
            Elements::Chunked(chunks) => (&[], chunks),
        }
    }

    /// Reads `items`. Those of a long list go from column to column, and never become values.
    pub(super) fn read(mut items: Items<'_, '_>, meter: &mut Meter) -> Result<Self> {
        if meter.leaves_lists_open || meter.rereads == MOST_REREADS {
            return items.values(meter).map(Self::from);
        }
        let before = meter.used();
        let mut first = Vec::new();
        if items.known_len() < MANY_VALUES {
            first.reserve_exact(items.known_len());
            let mut values = 0;
            while values < MANY_VALUES {
                let Some(reader) = items.next() else {
                    first.shrink_to_fit();
                    meter.allocate::<Value>(first.len())?;
                    return Ok(first.into());
                };
                let value = reader.value_within(meter)?;
                values += open_values(&value);
                first.push(value);
            }
        }
        Self::read_packed(first, items, meter, before)
    }

    /// Packs the `first` elements and then `items`. `meter` showed `before` ahead of the first.
    #[inline(never)]
    fn read_packed(
        mut first: Vec<Value>,
        mut items: Items<'_, '_>,
        meter: &mut Meter,
        mut before: u64,
    ) -> Result<Self> {
        // Most lists have one chunk, and a first push would make room for four.
        let mut chunks: Vec<Chunk> = Vec::with_capacity(1);
        if meter.used() - before > MOST_CHUNK_BYTES {
            chunks.push(Chunk::of_values(0, std::mem::take(&mut first)));
            before = meter.used();
        }
        loop {
            let with_first = meter.used();
            let Some(columns) = copy_chunk(&first, &mut items, meter)? else {
                return Ok(Self(Elements::Chunked(chunks)));
            };
            let start = chunks.last().map_or(0, |last| last.indices.end);
            let (weight, mut values) = (columns.root.weight(), std::mem::take(&mut first));
            let chunk = if weight > MOST_CHUNK_BYTES {
                // The columns are in memory until their values have been read. To read the first
                // again would double the work with each list that lies around this one.
                meter.set(with_first + weight)?;
                meter.rereads += 1;
                let later = columns.values_from(values.len(), meter);
                meter.rereads -= 1;
                values.append(&mut later?);
                before = meter.used() - weight;
                Chunk::of_values(start, values)
            } else {
                Chunk::of_columns(start, *columns)?
            };
            before += chunk.memory();
            meter.set(before)?;
            chunks.push(chunk);
        }
    }
}

/// The `first` values and as many of `items` as fill a chunk, unless there are none. It keeps the
/// encoder off the stack of the lists inside.
#[inline(never)]
fn copy_chunk(
    first: &[Value],
    items: &mut Items<'_, '_>,
    meter: &mut Meter,
) -> Result<Option<Box<Columns>>> {
    let mut encoder = Encoder::untyped();
    for value in first {
        encoder.push_value(value)?;
    }
    while encoder.pushed() < CHUNK_LEN && encoder.weight() < CHUNK_BYTES {
        // The steps double, so that a few large elements do not overfill the chunk.
        let step = encoder.pushed().clamp(1, STEP);
        if encoder.push_items(items, step, meter)? < step {
            break;
        }
    }
    Ok((encoder.pushed() > 0).then(|| encoder.finish().into()))
}

/// The values of a [`Run`].
pub(super) fn values_of(columns: &Columns) -> Vec<Value> {
    // A list that lay in rows can have too many names for columns of its own.
    let open = |_| columns.values_from(0, &mut Meter::leaving_lists_open());
    columns.to_values().or_else(open).expect(READABLE)
}

/// How many values `value` is made of, leaving out those that are packed.
fn open_values(value: &Value) -> usize {
    1 + match value {
        Value::Seq(list) | Value::Tuple(list) => list.parts().0.iter().map(open_values).sum(),
        Value::Number(_) => 0,
        _ => value.children().map(open_values).sum::<usize>(),
    }
}

/// The position of the chunk with the element at `index`, or one past the last.
fn position_of(chunks: &[Chunk], index: usize) -> usize {
    chunks.partition_point(|chunk| chunk.indices.end <= index)
}

impl Chunk {
    fn of_columns(first: usize, columns: Columns) -> Result<Self> {
        let indices = first..first + columns.len();
        let mut has_refs = false;
        columns.visit_refs(|_, _| has_refs = true)?;
        let packed = Block::from(columns).pack(Compression::None, Threads::ONE)?;
        Ok(Self { indices, packed: Some(shared(packed)), has_refs, values: OnceLock::new() })
    }

    fn of_values(first: usize, values: Vec<Value>) -> Self {
        let indices = first..first + values.len();
        Self { indices, packed: None, has_refs: false, values: values.into() }
    }

    /// Values that nest too deeply stay as they are. Saving them is what gives that error.
    fn pack(&mut self) {
        if let Some(values) = self.values.get()
            && let Ok(columns) = Columns::from_values(values)
            && let Ok(packed) = Self::of_columns(self.indices.start, columns)
        {
            *self = packed;
        }
    }

    fn memory(&self) -> u64 {
        let bytes = self.packed.as_ref().map_or(0, |packed| packed.head.len() + packed.body.len());
        (bytes + size_of::<Self>() + 2 * size_of::<Packed>()) as u64
    }

    fn may_refer(&self) -> bool {
        self.has_refs || self.packed.is_none()
    }

    fn run(&self) -> Run<'_> {
        match &self.packed {
            Some(packed) => Run::Columns(packed.open(Threads::ONE).expect(READABLE)),
            None => Run::Values(self.values.get().map_or(&[], |values| values)),
        }
    }

    fn unpack(&self) -> Vec<Value> {
        match self.run() {
            Run::Columns(columns) => values_of(&columns),
            Run::Values(values) => values.to_vec(),
        }
    }

    fn stream(&self) -> impl DoubleEndedIterator<Item = Cow<'_, Value>> {
        let (lent, own) = match self.values.get() {
            Some(values) => (&values[..], Vec::new()),
            None => (&[][..], self.unpack()),
        };
        lent.iter().map(Cow::Borrowed).chain(own.into_iter().map(Cow::Owned))
    }

    fn open(&mut self) -> &mut Vec<Value> {
        self.values.get_or_init(|| self.unpack());
        self.packed = None;
        self.values.get_mut().expect("it has just been filled")
    }

    fn is_surely_equal(&self, other: &Self) -> bool {
        let (Some(a), Some(b)) = (&self.packed, &other.packed) else { return false };
        self.indices == other.indices && !self.has_refs && (Arc::ptr_eq(a, b) || are_equal(a, b))
    }
}

fn are_equal(a: &Packed, b: &Packed) -> bool {
    a.len == b.len && a.head == b.head && a.body == b.body
}

/// `packed`, or its equal if some list has one. Merging a patch holds five versions of a tile map,
/// which have been read apart and are mostly alike.
fn shared(packed: Packed) -> Arc<Packed> {
    static IN_USE: LazyLock<Mutex<HashMap<u64, Weak<Packed>>>> = LazyLock::new(Mutex::default);
    if packed.weight < SHARED_BYTES {
        return packed.into();
    }
    let hash = XxHash3_64::oneshot_with_seed(XxHash3_64::oneshot(&packed.head), &packed.body);
    let mut in_use = lock(&IN_USE);
    if let Some(known) = in_use.get(&hash).and_then(Weak::upgrade)
        && are_equal(&known, &packed)
    {
        return known;
    }
    if in_use.len() == in_use.capacity() {
        in_use.retain(|_, packed| packed.strong_count() > 0);
        // As many again can then be added before the next sweep.
        let alive = in_use.len();
        in_use.reserve(alive);
    }
    let packed = Arc::new(packed);
    in_use.insert(hash, Arc::downgrade(&packed));
    packed
}

/// A copy shares the packed bytes, and leaves behind what was unpacked only to be looked at.
impl Clone for Chunk {
    fn clone(&self) -> Self {
        let values = if self.packed.is_some() { OnceLock::new() } else { self.values.clone() };
        Self { indices: self.indices.clone(), packed: self.packed.clone(), values, ..*self }
    }
}

impl Default for List {
    fn default() -> Self {
        Vec::new().into()
    }
}

/// The values stay as they are.
impl From<Vec<Value>> for List {
    fn from(values: Vec<Value>) -> Self {
        Self(Elements::Open(values))
    }
}

/// Makes a list, and packs many values as they come.
#[derive(Default)]
pub(crate) struct ListBuilder {
    chunks: Vec<Chunk>,
    pending: Vec<Value>,
    /// The [`open_values`] of all that are pending.
    pending_values: usize,
}

impl ListBuilder {
    pub(crate) fn push(&mut self, value: Value) {
        self.pending_values += open_values(&value);
        self.pending.push(value);
        if self.pending_values >= CHUNK_LEN {
            self.pack_pending();
        }
    }

    pub(crate) fn finish(mut self) -> List {
        if self.chunks.is_empty() && self.pending_values < MANY_VALUES {
            return self.pending.into();
        }
        self.pack_pending();
        List(Elements::Chunked(self.chunks))
    }

    fn pack_pending(&mut self) {
        let first = self.chunks.last().map_or(0, |last| last.indices.end);
        let mut chunk = Chunk::of_values(first, std::mem::take(&mut self.pending));
        chunk.pack();
        self.chunks.push(chunk);
        self.pending_values = 0;
    }
}

impl FromIterator<Value> for List {
    fn from_iter<I: IntoIterator<Item = Value>>(values: I) -> Self {
        let mut list = ListBuilder::default();
        for value in values {
            list.push(value);
        }
        list.finish()
    }
}

impl PartialEq for List {
    fn eq(&self, other: &Self) -> bool {
        self.matches(other, Value::eq)
    }
}

impl Eq for List {}

impl Hash for List {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.len());
        for value in self.stream() {
            value.hash(state);
        }
    }
}

impl fmt::Debug for List {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.stream()).finish()
    }
}
