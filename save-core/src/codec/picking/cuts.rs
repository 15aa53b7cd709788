//! Where each value of some columns begins in each of their streams.

use std::borrow::Cow;
use std::ops::Range;

use crate::Result;
use crate::codec::{Kind, Node, corrupt, varint};

/// Most values have few bytes in a stream. To handle this many at once and ignore the surplus is
/// several times as fast as a call for just the right number.
pub(super) const SHORT: usize = 16;

/// One node, cut where each of the outermost values begins. Each list ends with where the last ends.
pub(super) struct Cuts<'a> {
    pub node: &'a Node,
    /// How many of its own values come before each.
    pub values: &'a [usize],
    /// The bytes of each of those, unless they differ.
    pub width: usize,
    /// How many bytes come before each, if they do.
    pub bytes: Vec<usize>,
    /// How many elements do, in an option or a collection.
    elements: Vec<usize>,
}

impl<'a> Cuts<'a> {
    pub(super) fn new(node: &'a Node, values: &'a [usize]) -> Result<Self> {
        let width = node.kind.width().unwrap_or(1);
        let mut cuts = Self { node, values, width, bytes: Vec::new(), elements: Vec::new() };
        let count = values.last().copied().unwrap_or_default();
        // Lengths and tags mostly take one byte each.
        let is_short = node.kind.width().is_none() && node.data.len() == count;
        match node.kind.width() {
            Some(width) if node.data.len() != count * width => return Err(miscounted()),
            Some(_) if node.kind == Kind::Option => {
                cuts.elements = sums(&node.data, values, |flag| u8::from(flag != 0));
            }
            Some(_) => {}
            None if is_short && node.kind == Kind::Enum => {}
            None if node.kind == Kind::Enum => return Err(miscounted()),
            None if is_short => cuts.elements = sums(&node.data, values, |len| len),
            None => {
                let (mut rest, mut read, mut elements) = (&node.data[..], 0, 0usize);
                for &start in values {
                    for _ in read..start {
                        elements = elements.saturating_add(varint::take(&mut rest)?);
                    }
                    read = start;
                    cuts.bytes.push(node.data.len() - rest.len());
                    cuts.elements.push(elements);
                }
            }
        }
        Ok(cuts)
    }

    /// Where its own bytes are for the outermost values in `range`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn place(&self, range: Range<usize>) -> Range<usize> {
        if self.bytes.is_empty() {
            self.values[range.start] * self.width..self.values[range.end] * self.width
        } else {
            self.bytes[range.start]..self.bytes[range.end]
        }
    }

    /// The [`Cuts::values`] of its child at `position`.
    pub(super) fn of_child(&self, position: usize) -> Cow<'_, [usize]> {
        match self.node.kind {
            Kind::Struct | Kind::Tuple => Cow::Borrowed(self.values),
            Kind::Enum => {
                sums(&self.node.data, self.values, |tag| u8::from(tag == position as u8)).into()
            }
            _ => Cow::Borrowed(&self.elements),
        }
    }
}

fn miscounted() -> crate::Error {
    corrupt("a column does not hold as many values as it should")
}

/// For each of the ascending `ends`, the sum of `worth` over the `bytes` before it.
fn sums(bytes: &[u8], ends: &[usize], worth: impl Fn(u8) -> u8) -> Vec<usize> {
    let (mut sum, mut read) = (0, 0);
    // The end of a loop over a few bytes cannot be predicted, so those are summed all at once.
    if bytes.len() < SHORT * ends.len() {
        let mut before = vec![0; bytes.len() + 1];
        for (&byte, before_next) in bytes.iter().zip(&mut before[1..]) {
            sum += usize::from(worth(byte));
            *before_next = sum;
        }
        return ends.iter().map(|end| before[*end]).collect();
    }
    let mut sums = Vec::with_capacity(ends.len());
    for &end in ends {
        for &byte in &bytes[read..end] {
            sum += usize::from(worth(byte));
        }
        read = end;
        sums.push(sum);
    }
    sums
}

/// `stream` with [`SHORT`] bytes after its end, if it is small beside the number of its `uses`, as that
/// of a few prefabs is.
pub(super) fn padded(stream: &[u8], uses: usize) -> Cow<'_, [u8]> {
    if stream.len() < uses { [stream, &[0; SHORT]].concat().into() } else { stream.into() }
}
