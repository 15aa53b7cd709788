//! Values to columns.
//!
//! An [`Encoder`] has a tree of nodes, one for each place in the values. serde walks a value
//! through `place` and `compound`, which append to the nodes as long as the value fits them. When
//! it does not, `grow` adds a node or changes its kind. A recursive type continues in `levels`,
//! `references` tells an entity from a number, and `untyped` writes a [`Value`] the same way,
//! as `copy` does the values of other columns.

mod compound;
mod copy;
mod grow;
mod levels;
mod place;
mod references;
mod untyped;

pub use grow::MAX_DEPTH;
pub(super) use grow::Memo;
pub(super) use grow::{MAX_NODES, MAX_SHAPE_DEPTH};
pub(super) use levels::{MAX_LEVELS, MAX_LINK_DEPTH};
pub(super) use place::MAX_TUPLE;
pub(super) use references::{DOUBT, Recogniser, ViaType};
pub use references::{Handles, REFERENCE};

use std::sync::Arc;

use super::budget::Meter;
use super::{Columns, Form, Items, Kind, Node, Value};
use crate::Result;
use copy::Copier;
use place::Place;

/// After this many values, the columns are given their room.
const SAMPLE: usize = 32;
/// The most room that one column is given on a guess.
const MAX_GUESS: usize = 32 << 20;
/// More of a column than this would not stay in cache.
const MAX_SWEEP: usize = 128 << 10;

/// Picks Rust types by their names.
pub type TypeTest = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// Splits values into columns, and learns their shape as it goes.
pub struct Encoder {
    root: Node,
    len: usize,
    expected: usize,
    context: Context,
}

/// What all places of one encoder share.
struct Context {
    /// The innermost type that serde has named.
    via: references::Via,
    /// The name of the unit variant that is being written.
    unit_variant: &'static str,
    nodes: usize,
    /// How many values are open in the rows being written.
    open_rows: usize,
    levels: levels::Levels,
    recogniser: Recogniser,
    /// Whether it [tells](super::sightings) the types of every value.
    is_watched: bool,
    marked_types: Option<TypeTest>,
}

impl Encoder {
    /// An encoder for [`Value`]s, in which references are already marked.
    pub fn untyped() -> Self {
        Self::new(Recogniser::default())
    }

    pub(super) fn new(recogniser: Recogniser) -> Self {
        let context = Context {
            via: references::via::<()>,
            unit_variant: "",
            nodes: 0,
            open_rows: 0,
            levels: levels::Levels::default(),
            recogniser,
            is_watched: false,
            marked_types: None,
        };
        Self { root: Node::default(), len: 0, expected: 0, context }
    }

    /// An encoder that [tells](super::sightings) the types of every value. It writes rows, in which
    /// all values take the slow path.
    pub(super) fn watched() -> Self {
        let mut encoder = Self::untyped();
        encoder.root.kind = Kind::Rows;
        encoder.context.is_watched = true;
        encoder
    }

    /// Says how many values will come, before the first.
    pub fn expect(&mut self, values: usize) {
        self.expected = values;
    }

    /// [Marks](Node::is_marked) the places where a type that passes `test` is written. It must come
    /// before the first value.
    pub fn mark_types(&mut self, test: TypeTest) {
        self.context.marked_types = Some(test);
    }

    /// How many values were pushed. After an error, that is the index of the one that failed.
    pub fn pushed(&self) -> usize {
        self.len
    }

    /// About how many bytes the values so far take.
    pub fn weight(&self) -> u64 {
        self.root.weight() + self.context.levels.weight()
    }

    /// Adds a typed value.
    ///
    /// # Errors
    ///
    /// If its `Serialize` fails or it nests too deeply. The encoder is then of no more use.
    #[inline]
    pub fn push<F: Form>(&mut self, value: &F::Value) -> Result<()> {
        self.context.via = references::via_form::<F>;
        F::serialize(value, Place { node: &mut self.root, context: &mut self.context })?;
        self.count();
        Ok(())
    }

    #[inline]
    fn count(&mut self) {
        self.len += 1;
        if self.len == SAMPLE {
            self.make_room();
        }
    }

    /// Gives each column the room that all values will need if they are like the first few.
    #[cold]
    fn make_room(&mut self) {
        fn visit(node: &mut Node, values: usize) {
            let bytes = node.data.len().saturating_mul(values + values / 8) / SAMPLE;
            node.data.reserve_exact(bytes.min(MAX_GUESS).saturating_sub(node.data.len()));
            // One sweep brings the room into this core's cache far sooner than the values would.
            let len = node.data.len();
            node.data.resize(bytes.min(MAX_SWEEP).max(len), 0);
            node.data.truncate(len);
            node.children.iter_mut().for_each(|child| visit(child, values));
        }
        visit(&mut self.root, self.expected);
    }

    /// Adds an untyped value.
    ///
    /// # Errors
    ///
    /// If it nests too deeply.
    pub fn push_value(&mut self, value: &Value) -> Result<()> {
        untyped::put(&mut self.root, &mut self.context, value)?;
        self.len += 1;
        Ok(())
    }

    /// Adds the next `most` of `items`, or all that are left, and returns how many that was.
    pub(super) fn push_items(
        &mut self,
        items: &mut Items<'_, '_>,
        most: usize,
        meter: &mut Meter,
    ) -> Result<usize> {
        let count =
            Copier { context: &mut self.context, meter }.items(&mut self.root, items, most)?;
        self.len += count;
        Ok(count)
    }

    /// Adds the `len` values of `node`.
    pub(super) fn push_columns(&mut self, node: &Node, len: usize) -> Result<()> {
        let mut copier = Copier { context: &mut self.context, meter: &mut Meter::default() };
        copier.many(&mut self.root, &super::Reader::new(node)?, len)?;
        self.len += len;
        Ok(())
    }

    /// The columns of all values pushed.
    pub fn finish(self) -> Columns {
        self.into_parts().0
    }

    pub(super) fn into_parts(self) -> (Columns, Recogniser) {
        let root = self.context.levels.finish(self.root);
        (Columns::new(root, self.len), self.context.recogniser)
    }
}
