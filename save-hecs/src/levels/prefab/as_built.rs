//! Lets a scene's entity have the builder's own component wherever the saved one is no different.
//!
//! An entity that was left alone comes straight from the builder, with what that put in the fields
//! that serde skips. It must not lose those because another of its components has changed.

use foldhash::HashMap;
use hecs::Entity;
use save_core::baseline::{BaseFinder, Baselines, Link, Template};
use save_core::codec::Name;
use save_core::snapshot::Section;

use super::built::Placement;
use super::instances::SavedInstances;
use super::scratch::ScratchWorld;
use super::view::RestoreView;
use crate::Result;

/// Notes in `scratches` which of their components are what `section` has for their entities.
/// All scenes are compared together, since many share each block of a save.
pub(super) fn note(
    scratches: &mut [ScratchWorld],
    save: &SavedInstances,
    section: &Section,
    today: &Baselines,
    view: &RestoreView<'_>,
) -> Result<()> {
    // No instance of a prefab comes straight from its builder, so all are alike in this.
    let is_scene = |template: &Template| matches!(template, Template::Scene(_));
    // By row, the types to note. Today's baseline is what the first run made, and others are copies.
    let mut as_saved = Vec::new();
    // The builder was given whoever has a name now, and a saved reference may follow another.
    let mut named: HashMap<(&Template, &Name), Entity> = HashMap::default();
    for ScratchWorld { template, instances, made, .. } in scratches {
        if !is_scene(template) {
            continue;
        }
        // After a copy these are of its run, and may not be those of the first.
        if instances.len() == 1 {
            named.extend(made.named.iter().map(|(given, name)| ((&*template, name), *given)));
        }
        let rows = &save.instances[template][0].rows;
        for part in instances.first_mut().iter_mut().filter(|it| it.placement == Placement::Saved) {
            let row = rows.get(&part.key).expect("it is saved") as usize;
            as_saved.resize_with(as_saved.len().max(row + 1), || None);
            as_saved[row] = Some(&mut part.as_saved);
        }
    }
    if as_saved.is_empty() {
        return Ok(());
    }

    let baseline_of = |of: &Template| today.get(of).filter(|_| is_scene(of)).map(|it| &**it);
    let finder = BaseFinder::new(&save.members, &baseline_of);
    let resolve = |member, link: &Link| {
        let stored = save.members.resolve(member, link)?;
        let Link::Named(name) = link else { return Some(stored) };
        let given = named.get(&(&save.members.part(member).0, name))?;
        (view.handle_of(stored)? == *given).then_some(stored)
    };
    for column in &section.columns {
        let Some((_, entry)) = view.registry.by_key(&column.info.key) else { continue };
        // Shared data and saved forms are tied to more than their value.
        if entry.is_built_in() || entry.feature.is_some() || entry.conversions().is_some() {
            continue;
        }
        for row in
            finder.rows_as_built(column, &|member, link| resolve(member, link).unwrap_or(0))?
        {
            if let Some(Some(types)) = as_saved.get_mut(row as usize) {
                types.push(entry.component_id());
            }
        }
    }
    Ok(())
}
