//! Encoded values: a tree that is both their shape and their columns.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use twox_hash::XxHash3_64;

use super::budget::{Account, Meter};
use super::encode::Memo;
use super::{Decoder, Encoder, Kind, Value, rows};
use crate::Result;

/// One place in a shape, with the stream of what was found there.
#[derive(Clone, Default)]
pub struct Node {
    pub(super) kind: Kind,
    pub(super) name: Cow<'static, str>,
    pub(super) data: Vec<u8>,
    pub(super) children: Vec<Node>,
    /// The field and variant names that [`Kind::Rows`] refers to by index.
    pub(super) names: Vec<Cow<'static, str>>,
    /// How many values were here. Kept only for kinds whose stream does not tell.
    pub(super) count: usize,
    pub(super) memo: Memo,
}

impl Node {
    /// What is stored here.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// The field or variant that leads here, if the parent [names its children](Kind::names_children).
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The fields, variants, alternatives, elements, or key and value.
    pub fn children(&self) -> &[Node] {
        &self.children
    }

    /// Whether a type was written here that [`Encoder::mark_types`] asked for. That is never stored.
    pub fn is_marked(&self) -> bool {
        self.memo.is_marked
    }

    /// Whether that encoder wrote the tag of a `#[serde(tag)]` enum here.
    pub(crate) fn is_tag(&self) -> bool {
        self.memo.is_tag
    }

    /// Whether the map here stands for a struct with a flattened field.
    pub(crate) fn is_flattened(&self) -> bool {
        self.memo.is_flattened
    }

    /// Whether `test` holds for this node or one below.
    pub fn any(&self, test: &impl Fn(&Node) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.any(test))
    }

    /// Whether a reference can be among its values.
    pub fn may_refer(&self) -> bool {
        self.any(&|node| matches!(node.kind, Kind::Ref | Kind::Rows))
    }

    /// Its size and that of all below it, in bytes.
    pub fn weight(&self) -> u64 {
        super::pack::weight(self, Kind::Empty)
    }

    /// How many values were here.
    pub(super) fn len(&self) -> usize {
        match (self.kind, self.kind.width()) {
            (Kind::Sparse, _) | (_, Some(0)) => self.count,
            (_, Some(width)) => self.data.len() / width,
            (Kind::Rows, _) => rows::survey(&self.data, drop).map_or(0, |found| found.values),
            (_, None) => self.data.iter().filter(|&&byte| byte < 0x80).count(),
        }
    }

    /// Gives back what large streams have taken ahead as they grew.
    fn release_room(&mut self) {
        if self.data.capacity() - self.data.len() > 64 << 10 {
            self.data.shrink_to_fit();
        }
        self.children.iter_mut().for_each(Self::release_room);
    }

    fn forget_values(&mut self) {
        self.data = Vec::new();
        self.children.iter_mut().for_each(Self::forget_values);
    }

    fn map_refs(&mut self, map: &mut dyn FnMut(u64) -> u64) -> Result<()> {
        let mut patch = |bits: &mut [u8; 8]| *bits = map(u64::from_le_bytes(*bits)).to_le_bytes();
        match self.kind {
            Kind::Ref => self.data.as_chunks_mut().0.iter_mut().for_each(patch),
            Kind::Rows => {
                let mut offsets = Vec::new();
                rows::survey(&self.data, |at| offsets.push(at))?;
                for at in offsets {
                    self.data[at..].first_chunk_mut().map(&mut patch);
                }
            }
            _ => return self.children.iter_mut().try_for_each(|child| child.map_refs(map)),
        }
        Ok(())
    }

    /// A hash of all that decides whether a type can read these values, short of the values.
    fn outline(&self) -> u64 {
        let children = self.children.iter().enumerate().map(|(position, child)| {
            // The order in which variants turn up is chance.
            let position = if self.kind == Kind::Enum { 0 } else { position };
            let sometimes = self.kind == Kind::Sparse && child.len() < self.count;
            let seed = child.outline() ^ (2 * position as u64 + u64::from(sometimes));
            XxHash3_64::oneshot_with_seed(seed, child.name.as_bytes())
        });
        XxHash3_64::oneshot_with_seed(children.fold(0, u64::wrapping_add), &[self.kind as u8])
    }
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        (self.kind, &self.name, &self.names) == (other.kind, &other.name, &other.names)
            && self.data == other.data
            && self.children == other.children
    }
}

/// A run of values of one type, a column for each field.
#[derive(Clone)]
pub struct Columns {
    pub(super) root: Node,
    pub(super) len: usize,
    /// What pays for its untyped values, if it is from a file.
    pub(super) account: Account,
}

impl PartialEq for Columns {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.root == other.root
    }
}

impl Columns {
    pub(super) fn new(root: Node, len: usize) -> Self {
        Self { root, len, account: Account::default() }
    }

    /// Encodes untyped values.
    ///
    /// # Errors
    ///
    /// If they nest too deeply.
    pub fn from_values<'a>(values: impl IntoIterator<Item = &'a Value>) -> Result<Self> {
        let mut encoder = Encoder::untyped();
        for value in values {
            encoder.push_value(value)?;
        }
        let mut columns = encoder.finish();
        columns.root.release_room();
        Ok(columns)
    }

    /// How many values it holds.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it holds no value.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The shape of the values.
    pub fn shape(&self) -> &Node {
        &self.root
    }

    /// [`Columns::shape`] without the memory of the values.
    pub fn into_shape(mut self) -> Node {
        self.root.forget_values();
        self.root
    }

    /// The values, untyped.
    ///
    /// # Errors
    ///
    /// If the columns are corrupt, or the values take more memory than the limits of their file leave.
    pub fn to_values(&self) -> Result<Vec<Value>> {
        self.values_from(0, &mut self.account.meter())
    }

    /// The values from the one at `index` on.
    pub(super) fn values_from(&self, index: usize, meter: &mut Meter) -> Result<Vec<Value>> {
        let decoder = Decoder::new(self, &Some)?;
        for _ in 0..index {
            decoder.reader().walk(&mut drop)?;
        }
        // Most callers move each value into a row or a map, which takes as much again and a key.
        meter.allocate::<[Value; 3]>(self.len - index)?;
        let mut values = Vec::with_capacity(self.len - index);
        for _ in index..self.len {
            values.push(decoder.reader().value_within(meter)?);
        }
        Ok(values)
    }

    /// Reads every value, and keeps none.
    pub(crate) fn verify(&self) -> Result<()> {
        let decoder = Decoder::new(self, &Some)?;
        (0..self.len).try_for_each(|_| decoder.reader().walk(&mut drop))
    }

    /// Replaces the bits of every reference, column by column.
    ///
    /// # Errors
    ///
    /// If the columns are corrupt.
    pub fn map_refs(&mut self, mut map: impl FnMut(u64) -> u64) -> Result<()> {
        self.root.map_refs(&mut map)
    }

    /// Calls `visit` with the bits of every reference and the index of the value that holds it.
    ///
    /// # Errors
    ///
    /// If the columns are corrupt.
    pub fn visit_refs(&self, mut visit: impl FnMut(usize, u64)) -> Result<()> {
        if !self.root.may_refer() {
            return Ok(());
        }
        let decoder = Decoder::new(self, &Some)?;
        (0..self.len).try_for_each(|index| decoder.reader().walk(&mut |bits| visit(index, bits)))
    }

    /// A hash of the shape together with `salt`.
    pub(super) fn outline_hash(&self, salt: impl Hash) -> u64 {
        let mut hasher = std::hash::DefaultHasher::new();
        (salt, self.root.outline()).hash(&mut hasher);
        hasher.finish()
    }
}
