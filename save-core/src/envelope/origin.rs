//! The way back from a snapshot to the slots that it was loaded from.

use std::fmt;
use std::sync::Arc;

/// Lets a restore tell the slots that a snapshot came from to keep its file. Never stored.
#[derive(Clone, Default)]
pub struct Origin(Option<Arc<dyn Fn() + Send + Sync>>);

impl Origin {
    pub(crate) fn new(keep: impl Fn() + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(keep)))
    }

    /// To be called by a restore that migrated, salvaged or dropped undeclared data.
    pub fn keep_original(&self) {
        if let Some(keep) = &self.0 {
            keep();
        }
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Origin").finish_non_exhaustive()
    }
}

impl PartialEq for Origin {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Origin {}

// Its one action takes a lock and pushes, so a panic elsewhere cannot leave it half done.
impl std::panic::UnwindSafe for Origin {}
impl std::panic::RefUnwindSafe for Origin {}
