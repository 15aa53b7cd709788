//! An ordinary restore of an exact save, which passes over what only an exact one needs.

use save_core::snapshot::Section;

use crate::Result;
use crate::extension::incoming::Incoming;
use crate::extension::settings::refuse_option;
use crate::extension::{self, Extension, Order, RestoreSteps};
use crate::registry::Registry;

pub(super) const RECORD_KEY: &str = "$exact";
pub(super) const LOG_KEY: &str = "$commands";

/// In the options of a restore or a rollback that may despawn the unsaved entities in its way.
pub(super) struct EvictUnsaved;

/// Installs what stands in for exact mode in the calls that do not ask for that.
pub(crate) fn install_default(registry: &mut Registry) {
    extension::install(registry, &Inexact);
}

struct Inexact;

impl Extension for Inexact {
    fn order(&self) -> Order {
        Order::Exact
    }

    fn stage(&self, save: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        if save.settings.features.get::<EvictUnsaved>().is_some() {
            return Err(refuse_option(
                "evict_unsaved",
                "only an `exact` restore needs ids that are in use",
            ));
        }
        remove_own_columns(&mut save.section);
        Ok(None)
    }
}

pub(super) fn remove_own_columns(section: &mut Section) {
    section.columns.retain(|column| column.info.key != RECORD_KEY && column.info.key != LOG_KEY);
}
