//! Unsaved entities whose ids an exact restore or a rollback needs.

use hecs::{Entity, World};

use crate::ecs::allocator::Allocator;
use crate::markers::StableId;
use crate::{Error, ErrorKind, Result};

/// Those of `unsaved` whose ids are needed for `restored`, for a stored scene, or for the future
/// spawns of `allocator`. Without `evict`, the first is an error.
pub(super) fn in_the_way(
    world: &World,
    allocator: &Allocator,
    restored: impl IntoIterator<Item = Entity> + Clone,
    is_parked: &dyn Fn(u32) -> bool,
    unsaved: &[Entity],
    evict: bool,
) -> Result<Vec<Entity>> {
    if unsaved.is_empty() {
        return Ok(Vec::new());
    }
    let in_use = allocator.ids_in_use(restored.clone());
    let mut found = unsaved.to_vec();
    // An id past the end is fresh, so some future spawn gets it.
    found.retain(|entity| {
        in_use.get(entity.id() as usize) != Some(&false) || is_parked(entity.id())
    });
    if evict || found.is_empty() {
        return Ok(found);
    }

    let holder = found[0];
    let need = match restored.into_iter().find(|entity| entity.id() == holder.id()) {
        Some(entity) => format!("the saved entity {entity:?} needs"),
        None if is_parked(holder.id()) => "is kept for a stored scene".to_owned(),
        None => "a future spawn must get".to_owned(),
    };
    let error = Error::new(
        ErrorKind::HandleTaken,
        format_args!(
            "it is not saved, and has the id that {need}; despawn it first, or pass \
                 `RestoreOptions::evict_unsaved`"
        ),
    );
    Err(match world.get::<&StableId>(holder) {
        Ok(name) => error.in_entity(format_args!("{holder:?} {:?}", name.as_str())),
        Err(_) => error.in_entity(format_args!("{holder:?}")),
    })
}
