//! The names of component types, for messages.
//!
//! hecs keeps them in debug builds only, and shows them only in the `Debug` text of the types of an
//! entity that is being taken. An entity stays where it is until what `take` returns is dropped, so
//! forgetting that reads the names and changes nothing. If either no longer holds, there are no names.

use std::any::TypeId;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use hecs::{DynamicBundle, Entity, TypeIdMap, TypeInfo, World};

use super::allocator::Allocator;
use super::index::EntityIndex;

static NAMES: LazyLock<Mutex<TypeIdMap<String>>> = LazyLock::new(Mutex::default);

static CAN_LEARN: LazyLock<bool> = LazyLock::new(|| {
    let mut world = World::new();
    let entity = world.spawn((7u8,));
    let names: Vec<_> = types_of(&mut world, entity).iter().filter_map(name_in).collect();
    names == ["u8"] && world.get::<&u8>(entity).is_ok_and(|value| *value == 7)
});

/// The name of the type, if a world that was [learnt](learn) from had it.
pub(crate) fn of(id: TypeId) -> Option<String> {
    if cfg!(debug_assertions) { names().get(&id).cloned() } else { None }
}

/// Remembers the names of the types in `world`, and leaves it as it is.
pub(crate) fn learn(world: &mut World) {
    if !cfg!(debug_assertions) || !*CAN_LEARN {
        return;
    }
    let mut names = names();
    let mut new_archetypes = Vec::new();
    for (index, archetype) in world.archetypes().enumerate() {
        if !archetype.is_empty() && archetype.component_types().any(|id| !names.contains_key(&id)) {
            new_archetypes.push(index);
        }
    }
    if new_archetypes.is_empty() {
        return;
    }
    // Taking flushes the world, and a debug build must not play differently.
    let mut allocator = Allocator::default();
    allocator.read(world);
    if allocator.has_reservations(world) {
        return;
    }
    let entity_index = EntityIndex::take(world);
    for index in new_archetypes {
        for info in types_of(world, entity_index.archetype(index)[0]) {
            names.extend(name_in(&info).map(|name| (info.id(), name)));
        }
    }
}

fn names() -> MutexGuard<'static, TypeIdMap<String>> {
    NAMES.lock().unwrap_or_else(PoisonError::into_inner)
}

fn types_of(world: &mut World, entity: Entity) -> Vec<TypeInfo> {
    let Ok(taken) = world.take(entity) else { return Vec::new() };
    std::mem::ManuallyDrop::new(taken).type_info()
}

fn name_in(info: &TypeInfo) -> Option<String> {
    let text = format!("{info:?}");
    let (_, rest) = text.split_once("type_name: \"")?;
    Some(rest.rsplit_once('"')?.0.to_owned())
}
