//! The sections that are not part of the live world, such as the scenes that were left.
//!
//! A [`View`] is those of one moment: the ones that lie in packs, and the changes since, each a
//! [`StoredSection`] in memory. A world and its snapshots hold [`StoredSections`], which is a view
//! that gets lighter: when [`Packing`] has put the changes of a snapshot into a pack, the world
//! that it was taken from lets go of them too. A section that will soon be needed can be read
//! `ahead`. A [`Selection`] names a part of a world and its stored sections.

mod ahead;
mod packing;
mod section;
mod sections;
mod selection;
mod view;

pub(crate) use packing::{Packing, RootSections};
pub use section::StoredSection;
pub(crate) use section::{read_section, write_section};
pub use sections::StoredSections;
pub(crate) use selection::parse_handle;
pub use selection::{Picked, SCENE_KEY, Selection, ids, scene_of};
pub use view::View;
