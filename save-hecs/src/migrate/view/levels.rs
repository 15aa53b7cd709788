//! Following a scene or a prefab to its new name.

use std::sync::Arc;

use save_core::baseline::{PART_KEY, PREFAB_KEY, Template};
use save_core::codec::{Value, dotted as path};

use super::SaveData;
use crate::levels::scene::IN_SCENE_KEY;
use crate::levels::state::SCENES_KEY;
use crate::{Error, ErrorKind, Result};

impl SaveData<'_> {
    /// Gives a scene another name: its entities, its record, and its flags and counters.
    ///
    /// # Errors
    ///
    /// If the save has a scene of each name.
    pub fn rename_scene(&mut self, old: &str, new: &str) -> Result<()> {
        self.edit((SCENES_KEY, 1), |scenes| {
            let (Value::Map(scenes) | Value::OrderedMap(scenes)) = &mut scenes.0 else {
                return Ok(());
            };
            let has = |name| scenes.iter().any(|(key, _)| key.as_str() == Some(name));
            if old != new && has(old) && has(new) {
                let message = format!("the save has a scene called {new:?} already");
                return Err(Error::new(ErrorKind::AlreadyExists, message).into());
            }
            scenes.iter_mut().for_each(|(name, _)| replace(name, old, new));
            Ok(())
        })?;
        if let Some(stored) = self.stored.as_deref_mut().map(Arc::make_mut) {
            stored.remove(old).and_then(|record| stored.insert(new.to_owned(), record));
        }
        self.rename_template(IN_SCENE_KEY, Template::Scene(old.into()), Template::Scene(new.into()))
    }

    /// Gives a prefab another name, so that its instances are built by the one of that name.
    pub fn rename_prefab(&mut self, old: &str, new: &str) -> Result<()> {
        self.rename_template(PREFAB_KEY, Template::Prefab(old.into()), Template::Prefab(new.into()))
    }

    /// `key` is that of the component whose whole value is such a name.
    fn rename_template(&mut self, key: &str, old: Template, new: Template) -> Result<()> {
        self.edit((key, 1), |name| {
            replace(&mut name.0, old.name(), new.name());
            Ok(())
        })?;
        self.edit((PART_KEY, 1), |part| {
            let is_of_scene = path::find(&part.0, "root") == Some(&Value::Option(None));
            if is_of_scene == matches!(old, Template::Scene(_))
                && let Some(name) = path::find_mut(&mut part.0, "of")
            {
                replace(name, old.name(), new.name());
            }
            Ok(())
        })?;
        self.rename((&old.baseline_key(), 1), (&new.baseline_key(), 1))
    }
}

fn replace(name: &mut Value, old: &str, new: &str) {
    if name.as_str() == Some(old) {
        *name = Value::Str(new.to_owned());
    }
}
