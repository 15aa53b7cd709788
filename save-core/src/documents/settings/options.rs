//! A document's migrations, and what happens when its file is damaged.

use std::fmt;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::merge;
use crate::json_text::to_exact_json;
use crate::{Result, json_text};

type Step = Arc<dyn Fn(&mut Json) -> Result<()> + Send + Sync>;

/// How a document is opened. Its version is 1 plus the number of steps.
#[derive(Clone, Default)]
pub struct DocumentOptions {
    pub(super) steps: Vec<Step>,
    pub(super) recover: bool,
}

impl DocumentOptions {
    /// Adds the step to the next version, from one type to another.
    /// Keys that `Old` does not know are carried over.
    #[must_use]
    pub fn step<Old, New>(self, step: impl Fn(Old) -> New + Send + Sync + 'static) -> Self
    where
        Old: Serialize + DeserializeOwned,
        New: Serialize + DeserializeOwned,
    {
        self.json_step(move |file| {
            let old: Old = json_text::decode(file, &Json::Null)?;
            let unknown = merge::unknown(file, &to_exact_json(&old)?);
            let new = to_exact_json(&step(old))?;
            *file = merge::with_unknown(new, unknown, |tried| New::deserialize(tried).is_ok());
            Ok(())
        })
    }

    /// Adds the step to the next version, as an edit of the JSON.
    #[must_use]
    pub fn json_step(
        mut self,
        step: impl Fn(&mut Json) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.steps.push(Arc::new(step));
        self
    }

    /// Starts despite a typo. A bad value gets its default and the others stay; the file is
    /// repaired, and the original goes to `kept/`. A file that is gone or beyond repair comes
    /// back from its backup, or else from the defaults.
    /// [`DocumentEvent::Recovered`](crate::store::DocumentEvent::Recovered) tells of each.
    #[must_use]
    pub fn recover(mut self) -> Self {
        self.recover = true;
        self
    }
}

impl fmt::Debug for DocumentOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut options = f.debug_struct("DocumentOptions");
        options.field("steps", &self.steps.len()).field("recover", &self.recover).finish()
    }
}
