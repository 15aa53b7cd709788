//! A way to see what serde hides: which types read and write a value, and the errors it swallows.
//!
//! The encoder and the decoder learn a type's name only on their slow paths, which the first value
//! of each column takes. They tell it here, as each error tells its message, and nothing comes of
//! that unless someone is looking.

use std::cell::RefCell;

/// Bytes that stand in for a value, to see which types try to read its place.
pub(super) const PROBE: &[u8] = b"\xff$save::Probe";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sighting {
    /// A type has begun to read a column, or to write one.
    Column(&'static str),
    /// A type has begun to read the [`PROBE`], which lies within so many `Some`s.
    Probe(&'static str, usize),
    /// A struct that has these fields, with their aliases, has begun to read a column.
    Fields(&'static [&'static str]),
    /// A type has begun to write the next value of a watched encoder.
    Writer(&'static str),
    /// That value itself is written.
    Value,
}

/// All that was told during one [`look`], in order.
#[derive(Default)]
pub(super) struct Seen {
    pub types: Vec<Sighting>,
    /// The message of every error that a `Deserialize` raised, swallowed or not.
    pub errors: Vec<String>,
}

thread_local! {
    static SEEN: RefCell<Option<Seen>> = const { RefCell::new(None) };
}

/// Runs `work`, and returns what was told meanwhile. An outer look sees none of that.
pub(super) fn look<R>(work: impl FnOnce() -> R) -> (R, Seen) {
    let outer = SEEN.replace(Some(Seen::default()));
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
            seen.types.push(sighting);
        }
    });
}

pub(super) fn tell_error(message: &str) {
    SEEN.with_borrow_mut(|seen| {
        if let Some(seen) = seen {
            seen.errors.push(message.to_owned());
        }
    });
}
