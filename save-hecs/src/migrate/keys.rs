//! Steps that give a part of a scene or prefab another key, or a prefab another part.
//!
//! A key is in the `$part` of its entities, in the baseline of whatever built them, and in the
//! references into scenes that were left, which are parked or wait.

use std::collections::{BTreeMap, BTreeSet};

use hecs::Entity;
use save_core::baseline::{BUILT_KEY, Baseline, PART_KEY, PREFAB_KEY, Template};
use save_core::codec::{Name, Value, dotted as path};
use save_core::snapshot::Target;

use super::data::SaveData;
use super::value::SavedValue;
use crate::levels::components::authored_name;
use crate::levels::state::{PARKED_KEY, REBUILT_KEY, STRAYS_KEY, TRANSIENT_PARTS_KEY};
use crate::{Error, ErrorKind, Result};

impl SaveData<'_> {
    /// Gives the entity that `scene` builds under the key `old` the key `new`, wherever it is now.
    /// What the player did to it carries over. If it is a prefab, its parts `old/..` follow.
    ///
    /// A save that has entities under both keys is left as it is.
    ///
    /// ```standalone_crate
    /// use save_hecs::migrate::{SaveData, StepResult};
    ///
    /// #[save_hecs::migration(to = 1, description = "The vase is an urn")]
    /// fn vase_to_urn(save: &mut SaveData) -> StepResult {
    ///     Ok(save.rename_scene_key("crypt", "vase", "urn")?)
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If a key is empty.
    pub fn rename_scene_key(&mut self, scene: &str, old: &str, new: &str) -> Result<()> {
        rename_key(self, &Template::Scene(scene.into()), old, new)
    }

    /// Does what [`SaveData::rename_scene_key`] does for a part of `prefab`: in each instance, and
    /// in the scenes and prefabs that contain or extend it.
    ///
    /// # Errors
    ///
    /// If a key is empty.
    pub fn rename_prefab_key(&mut self, prefab: &str, old: &str, new: &str) -> Result<()> {
        rename_key(self, &Template::Prefab(prefab.into()), old, new)
    }

    /// Does what [`SaveData::spawn_beside`] does, and if `root` is that of a prefab, makes the new
    /// entity its part `key`. Use it when the prefab's builder gains that part with the same release,
    /// or each instance would have both.
    ///
    /// # Errors
    ///
    /// If `key` is empty, or `root` is not in this part of the save.
    pub fn spawn_part(&mut self, root: Entity, key: &str) -> Result<Entity> {
        if key.is_empty() {
            return Err(Error::new(ErrorKind::Migration, "the key of a part cannot be empty"));
        }
        let part = self.spawn_beside(root)?;
        let prefab = self.get(root, (PREFAB_KEY, 1))?;
        if let Some(SavedValue(Value::Str(outer))) = self.get(root, (BUILT_KEY, 1))? {
            // This is a baseline, where only the root of a nested prefab names that.
            if outer.is_empty() || prefab.is_some() {
                let key = if outer.is_empty() { key.to_owned() } else { format!("{outer}/{key}") };
                self.insert(part, (BUILT_KEY, 1), SavedValue(Value::Str(key)))?;
            }
        } else if let Some(prefab) = prefab {
            let mut mark = SavedValue::empty();
            if let Some(nested) = self.get(root, (PART_KEY, 1))? {
                let outer: String = nested.get("key")?;
                mark = nested.with("key", format!("{outer}/{key}"))?;
            } else {
                mark.put("of", prefab)?;
                mark = mark.with("key", key.to_owned())?.with("root", Some(root))?;
            }
            self.insert(part, (PART_KEY, 1), mark)?;
        }
        Ok(part)
    }
}

/// One key that changes, in the templates that have it.
struct Renaming<'a> {
    template: &'a Template,
    old: &'a str,
    new: &'a str,
    /// For each such template, the keys of the roots under which it has the key. The empty one
    /// stands for the template itself.
    roots: BTreeMap<Template, BTreeSet<Name>>,
}

impl Renaming<'_> {
    /// What `key` of `template` becomes, if it changes.
    fn apply(&self, template: &Template, key: &str) -> Option<Name> {
        self.apply_under(self.roots.get(template)?, key)
    }

    fn apply_under(&self, roots: &BTreeSet<Name>, key: &str) -> Option<Name> {
        let starts = key.match_indices('/').map(|(slash, _)| slash + 1);
        for start in [0].into_iter().chain(starts) {
            let (outer, inner) = key.split_at(start);
            let Some(rest) = inner.strip_prefix(self.old) else { continue };
            let is_whole_key = rest.is_empty() || rest.starts_with('/');
            if is_whole_key && roots.contains(outer.strip_suffix('/').unwrap_or_default()) {
                return Some(format!("{outer}{}{rest}", self.new).into());
            }
        }
        None
    }
}

fn rename_key(save: &mut SaveData<'_>, template: &Template, old: &str, new: &str) -> Result<()> {
    if old.is_empty() || new.is_empty() {
        let message = format!("a key of the {template} cannot be empty");
        return Err(Error::new(ErrorKind::Migration, message));
    }
    let mut renaming = Renaming { template, old, new, roots: BTreeMap::new() };
    renaming.roots.insert(template.clone(), [Name::default()].into());
    let baselines = baselines(save)?;
    if let Template::Prefab(prefab) = template {
        add_outer_templates(save, prefab, &baselines, &mut renaming)?;
    }

    for (template, baseline) in &baselines {
        if !renaming.roots.contains_key(template) {
            continue;
        }
        match baseline.with_keys_renamed(&|key| renaming.apply(template, key)) {
            Some(renamed) => replace_baseline(save, template, &renamed)?,
            // The step has come a release late, and the player has met the entity under both keys.
            None => _ = renaming.roots.remove(template),
        }
    }
    edit_parts(save, &mut |part| {
        if let Some(new) = part_of(part).and_then(|(of, key)| renaming.apply(&of, key)) {
            set_text(part, "key", &new);
        }
    })?;
    for template in renaming.roots.keys() {
        if let Template::Scene(scene) = template {
            rename_awaited(save, scene, scene, &|key| renaming.apply(template, key));
        }
    }
    edit_strays(save, &mut |part| rename_key_in_prefab(&renaming, part))?;
    edit_parked(save, &mut |scene, entity| rename_parked_key(&renaming, scene, entity))
}

/// Calls `edit` with what says of each stray which part of a prefab it is.
fn edit_strays(save: &mut SaveData<'_>, edit: &mut dyn FnMut(&mut Value)) -> Result<()> {
    save.edit((STRAYS_KEY, 1), |strays| {
        if let Value::Seq(strays) = &mut strays.0 {
            strays.edit_each(&mut |_, stray| {
                if let Some(part) = path::find_mut(stray, "instance.part") {
                    edit(part);
                }
            });
        }
        Ok(())
    })
}

/// Calls `edit` with each `Part`, also those of the `Transient` entities that a save lists.
pub(super) fn edit_parts(save: &mut SaveData<'_>, edit: &mut dyn FnMut(&mut Value)) -> Result<()> {
    save.edit((PART_KEY, 1), |part| {
        edit(&mut part.0);
        Ok(())
    })?;
    for key in [TRANSIENT_PARTS_KEY, REBUILT_KEY] {
        save.edit((key, 1), |parts| {
            if let Value::Seq(parts) = &mut parts.0 {
                parts.edit_each(&mut |_, part| edit(part));
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Calls `edit` with each parked entity that the save refers to, and the scene that it is in.
fn edit_parked(save: &mut SaveData<'_>, edit: &mut dyn FnMut(&str, &mut Value)) -> Result<()> {
    save.edit((PARKED_KEY, 1), |parked| {
        edit_items(&mut parked.0, "scenes", &mut |scene| {
            let name = text(scene, "scene").unwrap_or_default();
            edit_items(scene, "entities", &mut |entity| edit(&name, entity));
        });
        Ok(())
    })
}

fn rename_parked_key(renaming: &Renaming<'_>, scene: &str, entity: &mut Value) {
    let mut new_key = None;
    if let Some(part) = built_as(entity)
        && let Some(scene) = text(part, "scene")
    {
        new_key = rename_built_as(renaming, &Template::Scene(scene), part);
    }
    match path::find_mut(entity, "place") {
        Some(Value::Variant(place, Some(key))) if &**place == "Authored" => {
            let template = Template::Scene(scene.into());
            if let Some(new) = new_key.or_else(|| renaming.apply(&template, key.as_str()?)) {
                **key = Value::Str(new.to_string());
            }
        }
        Some(Value::Variant(place, Some(part))) if &**place == "Part" => {
            rename_key_in_prefab(renaming, part);
        }
        _ => {}
    }
}

fn rename_key_in_prefab(renaming: &Renaming<'_>, part: &mut Value) {
    if let Some(prefab) = text(part, "prefab") {
        rename_built_as(renaming, &Template::Prefab(prefab), part);
    }
}

/// Renames the keys by which a parked entity says which part it is. Returns its own new one.
fn rename_built_as(renaming: &Renaming<'_>, of: &Template, part: &mut Value) -> Option<Name> {
    let key = text(part, "key")?;
    // The save need have no baseline of what built it, so only this tells which prefabs it lies in.
    let mut roots = renaming.roots.get(of).cloned().unwrap_or_default();
    if let Some(Value::Seq(pairs)) = path::find(part, "prefabs") {
        for pair in pairs.stream() {
            let (prefab, root) = (text(&pair, "0")?, text(&pair, "1")?);
            if Template::Prefab(prefab) == *renaming.template {
                roots.insert(root);
            }
        }
    }
    edit_items(part, "prefabs", &mut |pair| {
        if let Some(new) = text(pair, "1").and_then(|root| renaming.apply_under(&roots, &root)) {
            set_text(pair, "1", &new);
        }
    });
    let new = renaming.apply_under(&roots, &key)?;
    set_text(part, "key", &new);
    Some(new)
}

fn rename_parked_template(old: &Template, new: &str, entity: &mut Value) {
    if let Some(part) = built_as(entity) {
        rename_in_part(old, new, part);
    }
    if let Some(Value::Variant(_, Some(part))) = path::find_mut(entity, "place") {
        rename_in_part(old, new, part);
    }
}

/// Follows a template's new name in what says which part of a scene or prefab an entity is.
fn rename_in_part(old: &Template, new: &str, part: &mut Value) {
    let rename = |value: &mut Value, field: &str| {
        if text(value, field).as_ref() == Some(old.name()) {
            set_text(value, field, new);
        }
    };
    if let Template::Scene(_) = old {
        rename(part, "scene");
        return;
    }
    rename(part, "prefab");
    edit_items(part, "prefabs", &mut |pair| rename(pair, "0"));
}

fn built_as(entity: &mut Value) -> Option<&mut Value> {
    let Value::Struct(fields) = entity else { return None };
    fields.iter_mut().find(|(name, _)| &**name == "built_as")?.1.child_mut(0)
}

/// Calls `edit` with each element of the list in `field`.
fn edit_items(value: &mut Value, field: &str, edit: &mut dyn FnMut(&mut Value)) {
    if let Some(Value::Seq(items)) = path::find_mut(value, field) {
        items.edit_each(&mut |_, item| edit(item));
    }
}

fn text(value: &Value, field: &str) -> Option<Name> {
    Some(path::find(value, field)?.as_str()?.into())
}

fn set_text(value: &mut Value, field: &str, text: &str) {
    if let Some(value) = path::find_mut(value, field) {
        *value = Value::Str(text.to_owned());
    }
}

/// Finds where other templates have built `prefab`.
fn add_outer_templates(
    save: &mut SaveData<'_>,
    prefab: &str,
    baselines: &[(Template, Baseline)],
    renaming: &mut Renaming<'_>,
) -> Result<()> {
    for (template, baseline) in baselines {
        for root in baseline.roots_of(prefab) {
            renaming.roots.entry(template.clone()).or_default().insert(root.clone());
        }
    }
    // The baselines of version 0.1 do not say, but the roots that are in the save do.
    for root in save.entities_with(PREFAB_KEY) {
        let is_of_prefab =
            save.get(root, (PREFAB_KEY, 1))?.is_some_and(|it| it.0.as_str() == Some(prefab));
        if is_of_prefab
            && let Some(part) = save.get(root, (PART_KEY, 1))?
            && let Some((template, key)) = part_of(&part.0)
        {
            renaming.roots.entry(template).or_default().insert(key.into());
        }
    }
    Ok(())
}

/// The template and the key in a saved `Part`.
fn part_of(part: &Value) -> Option<(Template, &str)> {
    let name = path::find(part, "of")?.as_str()?.into();
    let template = match path::find(part, "root")? {
        Value::Option(None) => Template::Scene(name),
        _ => Template::Prefab(name),
    };
    Some((template, path::find(part, "key")?.as_str()?))
}

fn baselines(save: &mut SaveData<'_>) -> Result<Vec<(Template, Baseline)>> {
    save.editor.flush()?;
    let mut baselines = Vec::new();
    for column in &save.editor.section.columns {
        // One that is not for this step is out of its sight.
        if let Some(template) = Template::of_column(&column.info) {
            baselines.push((template.clone(), Baseline::in_column(&template, column)?));
        }
    }
    Ok(baselines)
}

/// Its values stay at their version, and get their steps when it is loaded.
fn replace_baseline(save: &mut SaveData<'_>, template: &Template, new: &Baseline) -> Result<()> {
    let (key, blocks) = (template.baseline_key(), new.column(template)?.blocks);
    for column in save.editor.section.columns.iter_mut().filter(|column| column.info.key == key) {
        column.blocks.clone_from(&blocks);
    }
    Ok(())
}

/// Makes the references that wait for entities of `scene` follow a new name or new keys.
fn rename_awaited(
    save: &mut SaveData<'_>,
    scene: &str,
    new_scene: &str,
    new_key: &dyn Fn(&str) -> Option<Name>,
) {
    let prefix = authored_name(scene, "");
    for outside in &mut save.editor.section.outside {
        if let Some(key) = outside.target.name().and_then(|name| name.strip_prefix(&prefix)) {
            let key = new_key(key).unwrap_or_else(|| key.into());
            outside.target = Target::Named(authored_name(new_scene, &key));
        }
    }
}

/// Follows a template's new name in the places that only keys are looked up by.
pub(super) fn rename_template(
    save: &mut SaveData<'_>,
    old: &Template,
    new: &Template,
) -> Result<()> {
    edit_strays(save, &mut |part| rename_in_part(old, new.name(), part))?;
    edit_parked(save, &mut |_, entity| rename_parked_template(old, new.name(), entity))?;
    if let Template::Scene(scene) = old {
        rename_awaited(save, scene, new.name(), &|_| None);
        return Ok(());
    }
    for (template, mut baseline) in baselines(save)? {
        if baseline.rename_nested(old.name(), new.name()) {
            replace_baseline(save, &template, &baseline)?;
        }
    }
    Ok(())
}
