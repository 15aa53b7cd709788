//! The member that marks a file as a part of a save.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::body::Body;
use crate::parallel::Threads;
use crate::stored::Selection;

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with `of` and `selection`")]
pub(super) struct PartText {
    /// A hash of the save that it was taken from. In any other, its ids may mean other entities.
    pub of: String,
    pub selection: Selection,
}

impl PartText {
    pub(super) fn new(body: &Body, selection: &Selection) -> Result<Self> {
        let world = body.world.fingerprint(Threads::All)?;
        let hash = world.wrapping_add(body.stored.view().fingerprint()?);
        Ok(Self { of: format!("{hash:016x}"), selection: selection.clone() })
    }
}
