//! The bytes that a reader has left, to compare and copy values without reading them.

use std::cell::Cell;

use super::Reader;
use crate::codec::Kind;

/// What is left of one node's stream.
pub(in crate::codec) enum Stream<'a, 'de> {
    Data(&'a Cell<&'de [u8]>),
    Text(&'a Cell<&'de str>),
}

impl<'a, 'de> Stream<'a, 'de> {
    /// Adds the stream of `reader` and of each node below it, parent first.
    pub(in crate::codec) fn collect(reader: &'a Reader<'de>, out: &mut Vec<Self>) {
        out.push(Self::Data(&reader.data));
        if reader.kind == Kind::Str {
            out.push(Self::Text(&reader.text));
        }
        for child in &reader.children {
            Self::collect(child, out);
        }
    }

    #[inline]
    pub(in crate::codec) fn rest(&self) -> &'de [u8] {
        match self {
            Self::Data(data) => data.get(),
            Self::Text(text) => text.get().as_bytes(),
        }
    }
}
