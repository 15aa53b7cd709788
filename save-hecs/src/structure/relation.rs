//! Relations that another crate keeps in components of its own.

use std::any::TypeId;
use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;

use hecs::{Entity, World};
use save_core::codec::Value;
use serde::{Deserialize, Serialize};

use super::{StandIn, Structure};
use crate::ecs::handles::bits;
use crate::registry::registration::Registration;

/// A parent-child relation that is reached only through functions, as in a hierarchy crate
/// whose components are private. Register it with [`relation!`](crate::relation).
///
/// Each saved child is saved with its parent and its place among its siblings, and is attached
/// again after a load. An entity still needs a saveable component or a name to be saved.
pub trait Relation: 'static {
    /// Every parent and child, with the children of one parent in their order.
    fn links(world: &World) -> Vec<(Entity, Entity)>;

    /// Makes `child` the last child of `parent`.
    fn attach(world: &mut World, parent: Entity, child: Entity);

    /// Takes `child` from its parent.
    fn detach(world: &mut World, child: Entity);
}

/// Registers a [`Relation`] under a key.
///
/// ```standalone_crate
/// use hecs::{Entity, World};
/// use save_hecs::prelude::*;
///
/// # mod tree {
/// #     use hecs::{Entity, World};
/// #     struct Parent(Entity);
/// #     pub fn attach(world: &mut World, parent: Entity, child: Entity) { world.insert_one(child, Parent(parent)).unwrap() }
/// #     pub fn detach(world: &mut World, child: Entity) { world.remove_one::<Parent>(child).unwrap(); }
/// #     pub fn links(world: &World) -> Vec<(Entity, Entity)> { world.query::<(&Parent, Entity)>().iter().map(|(parent, child)| (parent.0, child)).collect() }
/// # }
/// struct Tree;
///
/// impl save_hecs::Relation for Tree {
///     fn links(world: &World) -> Vec<(Entity, Entity)> {
///         tree::links(world)
///     }
///     fn attach(world: &mut World, parent: Entity, child: Entity) {
///         tree::attach(world, parent, child)
///     }
///     fn detach(world: &mut World, child: Entity) {
///         tree::detach(world, child)
///     }
/// }
/// save_hecs::relation!(Tree, "tree");
///
/// let mut world = World::new();
/// let [ship, sail] = ["ship", "sail"].map(|name| world.spawn((StableId::new(name),)));
/// tree::attach(&mut world, ship, sail);
///
/// let mut loaded = World::new();
/// loaded.restore(&world.snapshot()?)?;
/// let [ship, sail] = ["ship", "sail"].map(|name| loaded.find_stable(name).unwrap());
/// assert_eq!(tree::links(&loaded), [(ship, sail)]);
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[macro_export]
macro_rules! relation {
    ($relation:ty, $key:literal $(,)?) => {
        $crate::__submit! { $key, $crate::Registration::relation::<$relation>($key) }
    };
}

/// On a loaded child until its parent is in the world.
#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
struct Link<R> {
    parent: Entity,
    place: u32,
    #[serde(skip)]
    relation: PhantomData<fn() -> R>,
}

pub(crate) struct RelationFns {
    pub(crate) links: fn(&World) -> Vec<(Entity, Entity)>,
    pub(crate) attach_one: fn(&mut World, Entity, Entity),
    pub(crate) detach: fn(&mut World, Entity),
    pub(super) attach: fn(&mut World),
}

impl Registration {
    /// What [`relation!`](crate::relation) registers, for a [`Registry`](crate::Registry) of your own.
    pub const fn relation<R: Relation>(key: &'static str) -> Self {
        let relation = &const {
            RelationFns {
                links: R::links,
                attach_one: R::attach,
                detach: R::detach,
                attach: attach::<R>,
            }
        };
        Self { structure: Structure::Relation(relation), ..Self::of::<Link<R>>(key).drop_if_lost() }
    }
}

fn attach<R: Relation>(world: &mut World) {
    let mut query = world.query::<(&Link<R>, Entity)>();
    let ready = query.iter().filter(|(link, _)| world.contains(link.parent));
    let mut ready: Vec<_> = ready.map(|(link, child)| (link.place, link.parent, child)).collect();
    drop(query);
    ready.sort_unstable();
    for (_, parent, child) in ready {
        drop(world.remove_one::<Link<R>>(child));
        R::attach(world, parent, child);
    }
}

impl RelationFns {
    /// The types that the other crate keeps the relation in, which nobody can name.
    pub(crate) fn component_types(&self) -> Vec<TypeId> {
        let mut world = World::new();
        let [parent, child] = [(); 2].map(|()| world.spawn(()));
        (self.attach_one)(&mut world, parent, child);
        world.archetypes().flat_map(|archetype| archetype.component_types()).collect()
    }

    pub(super) fn column(
        &self,
        world: &World,
        entry: usize,
        rows: &HashMap<Entity, u32>,
    ) -> StandIn {
        let mut siblings: HashMap<Entity, u32> = HashMap::new();
        let mut links = Vec::new();
        for (parent, child) in (self.links)(world) {
            let count = siblings.entry(parent).or_default();
            links.extend(rows.get(&child).map(|&row| (row, parent, *count)));
            *count += 1;
        }
        links.sort_unstable();
        links.dedup_by_key(|(row, ..)| *row);
        let [parent_name, place_name] = ["parent", "place"].map(save_core::codec::Name::from);
        let value = |&(_, parent, place): &(u32, Entity, u32)| {
            Value::Struct(vec![
                (parent_name.clone(), Value::Ref(bits(parent))),
                (place_name.clone(), Value::Number(place.into())),
            ])
        };
        StandIn {
            entry,
            owners: links.iter().map(|(row, ..)| *row).collect(),
            values: links.iter().map(value).collect(),
        }
    }

    /// Breaks every link of a removed entity, and those of the overwritten ones to their parents.
    pub(super) fn detach(&self, world: &mut World, removed: &[Entity], overwritten: &[Entity]) {
        let [removed, overwritten] =
            [removed, overwritten].map(|entities| entities.iter().collect::<HashSet<_>>());
        for (parent, child) in (self.links)(world) {
            if removed.contains(&parent) || removed.contains(&child) || overwritten.contains(&child)
            {
                (self.detach)(world, child);
            }
        }
    }
}
