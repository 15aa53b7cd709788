//! What stands in for prefabs and scenes in a build without the feature `levels`.

use save_core::baseline::{PART_KEY, PREFAB_KEY};

use super::state::SCENES_KEY;
use crate::extension::incoming::Incoming;
use crate::extension::{Extension, Order, RestoreSteps};
use crate::markers::LASTING_KEY;
use crate::{Error, ErrorKind, Result};

pub(super) struct LeftOut;

impl Extension for LeftOut {
    fn order(&self) -> Order {
        Order::Levels
    }

    /// Refuses a save with instances or scenes, since its entities would be incomplete.
    fn stage(&self, save: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        let keys = [PREFAB_KEY, PART_KEY, SCENES_KEY, LASTING_KEY];
        let has_key = save.section.columns.iter().any(|column| keys.contains(&&*column.info.key));
        if has_key || !save.stored.is_empty() {
            let message = "the save has prefabs or scenes, which need the feature `levels`";
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        Ok(None)
    }
}
