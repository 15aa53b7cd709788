//! A way to see which types read and write a value.
//!
//! The encoder and the decoder learn a type's name only on their slow paths, which the first value
//! of each column takes. They tell it here, and nothing comes of that unless someone is looking.

use std::cell::RefCell;

/// Bytes that stand in for a value, to see which types try to read its place.
pub(super) const PROBE: &[u8] = b"\xff$save::Probe";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sighting {
    /// A type has begun to read a column, or to write one.
    Column(&'static str),
    /// A type has begun to read the [`PROBE`], which lies within so many `Some`s.
    Probe(&'static str, usize),
    /// A type has begun to write the next value of a watched encoder.
    Writer(&'static str),
    /// That value itself is written.
    Value,
}

thread_local! {
    static SEEN: RefCell<Option<Vec<Sighting>>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns what was told meanwhile.
pub(super) fn look<R>(work: impl FnOnce() -> R) -> (R, Vec<Sighting>) {
    let outer = SEEN.replace(Some(Vec::new()));
    let result = work();
    (result, SEEN.replace(outer).unwrap_or_default())
}

pub(super) fn is_looking() -> bool {
    SEEN.with_borrow(Option::is_some)
}

#[cold]
pub(super) fn tell(sighting: Sighting) {
    SEEN.with_borrow_mut(|seen| {
        if let Some(seen) = seen {
            seen.push(sighting);
        }
    });
}
