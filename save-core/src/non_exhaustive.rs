//! Lets a struct of options gain a field.

/// The type of the last, hidden field of a struct of options.
///
/// `#[non_exhaustive]` would forbid `Options { a: 1, ..Default::default() }`. With a field of this
/// type, that is the one way to write the struct, and so a later field breaks no game.
///
/// ```compile_fail
/// let limits = save_hecs::file::Limits { decoded_bytes: 1, entities: 1, depth: 1 };
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NonExhaustive(pub(crate) ());
