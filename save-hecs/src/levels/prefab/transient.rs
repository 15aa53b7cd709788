//! References to the parts that prefabs build `Transient`. A load makes those anew, so a save refers
//! to each by a name of its own, and lists which part of which instance that stands for.

use foldhash::HashMap;
use hecs::Entity;
use save_core::baseline::{Baselines, Template, own_column};
use save_core::codec::Name;
use save_core::snapshot::{Column, Reference, Role, RowSet, Section, Target};
use serde::{Deserialize, Serialize};

use super::built::Placement;
use super::instances::SavedInstances;
use super::scratch::ScratchWorld;
use crate::ecs::handles::bits;
use crate::extension::capture::{Capture, Purpose};
use crate::extension::commit::OutsideMatch;
use crate::levels::components::Part;
use crate::levels::state::{LevelState, REBUILT_KEY};
use crate::markers::Transient;
use crate::{Result, values};

/// What such a name starts with.
pub(super) const NAME_PREFIX: &str = "$rebuilt:";

/// It has the fields of a [`Part`], so that steps rename its prefab and its key as they do there.
#[derive(Serialize, Deserialize)]
struct Entry {
    name: String,
    of: Name,
    key: Name,
    root: Option<Entity>,
}

/// By name, the stored reference to the root of each such part, and its key.
pub(super) type TransientParts = HashMap<String, (u64, Name)>;

/// Lets a save refer to such parts of the instances that it has.
pub(super) fn name_parts(capture: &mut Capture<'_>) {
    // An exact save brings them back under their handles.
    if capture.purpose != Purpose::Save || capture.finishing.keeps_waiting {
        return;
    }
    let mut parts = Vec::new();
    for (entity, part) in capture.world.query::<(Entity, &Part)>().with::<&Transient>().iter() {
        if part.root().is_some() {
            parts.push((bits(entity), part.clone()));
        }
    }
    if parts.is_empty() {
        return;
    }
    let baselines = LevelState::read(capture.world, |it| it.baselines.clone()).unwrap_or_default();
    // The section has no handles yet when it is added to, and the lookups are not for this thread.
    let rows = Vec::from_iter(capture.entity_index().spans(capture.selection));
    let add = move |section: &mut Section| add_names(section, &rows, parts, &baselines);
    capture.finishing.additions.push(Box::new(add));
}

/// Names and lists the outside entities of `section` that are among `parts`, which go by handle.
fn add_names(
    section: &mut Section,
    rows: &[Entity],
    parts: Vec<(u64, Part)>,
    baselines: &Baselines,
) -> Result<()> {
    if section.outside.iter().all(|outside| outside.target != Target::Unsaved) {
        return Ok(());
    }
    let parts: HashMap<u64, Part> = parts.into_iter().collect();
    let rows: HashMap<&Entity, u32> = rows.iter().zip(0..).collect();
    let mut entries = Vec::new();
    for outside in section.outside.iter_mut().filter(|it| it.target == Target::Unsaved) {
        let Some(part) = parts.get(&outside.handle) else { continue };
        let Some(&row) = part.root().and_then(|root| rows.get(&root)) else { continue };
        // If it was the game that made it `Transient`, it counts as destroyed.
        if baselines.get(&part.template()).is_some_and(|it| !it.parts().contains_key(part.key())) {
            let name = format!("{NAME_PREFIX}{}", entries.len());
            outside.target = Target::Named(name.clone());
            let root = Entity::from_bits(Reference::Row(row).to_bits());
            entries.push(Entry { name, of: part.built_by().into(), key: part.key().into(), root });
        }
    }
    if !entries.is_empty() {
        let info = own_column(Role::Resource, REBUILT_KEY.to_owned(), section.data_version);
        let blocks = vec![values::encode_one(&entries)?.into()];
        section.columns.push(Column { info, owners: RowSet::default(), blocks });
    }
    Ok(())
}

/// Takes the list out of `section`.
pub(super) fn take(section: &mut Section) -> Result<TransientParts> {
    let mut parts = TransientParts::default();
    for Entry { name, key, root, .. } in values::take_list(section, REBUILT_KEY)? {
        parts.extend(root.map(|root| (name, (bits(root), key))));
    }
    Ok(parts)
}

/// The outside entities of `section` that are such parts in `scratches`, by position.
pub(super) fn rebuilt(
    save: &SavedInstances,
    section: &Section,
    scratches: &[ScratchWorld],
) -> Vec<(u32, OutsideMatch)> {
    let mut found = Vec::new();
    if save.transients.is_empty() {
        return found;
    }
    let mut by_root = HashMap::default();
    for scratch in scratches.iter().filter(|it| matches!(it.template, Template::Prefab(_))) {
        for (instance, built) in
            save.instances[&scratch.template].iter().zip(scratch.instances.iter())
        {
            if instance.is_whole {
                by_root.insert(instance.root, built);
            }
        }
    }
    for (position, outside) in (0..).zip(&section.outside) {
        if let Some((root, key)) = outside.target.name().and_then(|name| save.transients.get(name))
            && let Some(built) = by_root.get(root)
            && let Some(part) = built.iter().find(|part| part.key == *key)
            && part.placement != Placement::Unwanted
        {
            found.push((position, OutsideMatch::found(part.entity)));
        }
    }
    found
}
