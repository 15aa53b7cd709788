//! A snapshot as JSON that people can read and edit. `docs/savetool.md` specifies the form.
//!
//! Values are written plainly, and each component's [`JsonShape`] stands once beside them to say
//! what JSON cannot: which number type, set or list, option or not. A value whose plain
//! spelling would read back as something else gets a tag, such as `{"$u8": 7}`.

mod ids;
mod meta;
mod number;
mod part;
mod plain;
mod read;
mod shape;
mod write;

pub use read::read_part;
pub(crate) use read::{is_json, read, read_meta};
pub use shape::JsonShape;
pub(crate) use write::write;
pub use write::{pretty, write_part};

/// The value of the `save-hecs` key, which marks a file as ours.
const VERSION: u32 = 1;
