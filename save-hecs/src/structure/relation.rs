//! Relations that another crate keeps in components of its own.

use std::any::TypeId;
use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;

use hecs::{Entity, World};
use save_core::codec::{Name, Value};
use save_core::snapshot::{Role, RowSet};
use save_core::sort;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::ecs::handles::bits;
use crate::extension::capture::{Capture, ColumnSource};
use crate::extension::commit::{Commit, Loaded};
use crate::extension::incoming::Incoming;
use crate::extension::{self, Extension, Order, RestoreSteps};
use crate::registry::Registry;
use crate::registry::registration::{Registration, TypeFeature};
use crate::report::Restored;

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
#[serde(bound = "", rename = "Link")]
struct PendingParent<R> {
    parent: Entity,
    place: u32,
    #[serde(skip)]
    relation: PhantomData<fn() -> R>,
}

/// The functions of a [`Relation`], without its type.
pub(crate) struct RelationFns {
    pub links: fn(&World) -> Vec<(Entity, Entity)>,
    pub attach: fn(&mut World, Entity, Entity),
    pub detach: fn(&mut World, Entity),
    attach_pending: fn(&mut World),
}

impl Registration {
    /// What [`relation!`](crate::relation) registers, for a [`Registry`] of your own.
    pub const fn relation<R: Relation>(key: &'static str) -> Self {
        let relation: &RelationFns = &const {
            RelationFns {
                links: R::links,
                attach: R::attach,
                detach: R::detach,
                attach_pending: attach_pending::<R>,
            }
        };
        Self { feature: Some(relation), ..Self::of::<PendingParent<R>>(key).drop_if_lost() }
    }
}

/// Attaches the loaded children whose parents are in the world, siblings in their saved order.
fn attach_pending<R: Relation>(world: &mut World) {
    let mut ready = Vec::new();
    for (pending, child) in world.query::<(&PendingParent<R>, Entity)>().iter() {
        if world.contains(pending.parent) {
            ready.push((pending.place, pending.parent, child));
        }
    }
    sort::by(&mut ready, Ord::cmp);
    for (_, parent, child) in ready {
        world.remove_one::<PendingParent<R>>(child).ok();
        R::attach(world, parent, child);
    }
}

impl RelationFns {
    /// The types that the other crate keeps the relation in, which nobody can name.
    pub(crate) fn component_types(&self) -> Vec<TypeId> {
        let mut world = World::new();
        let parent = world.spawn(());
        let child = world.spawn(());
        (self.attach)(&mut world, parent, child);
        world.archetypes().flat_map(|archetype| archetype.component_types()).collect()
    }

    /// The rows that have a parent, and for each what a [`PendingParent`] is saved as.
    fn column(&self, world: &World, rows: &HashMap<Entity, u32>) -> (RowSet, Vec<Value>) {
        let mut siblings: HashMap<Entity, u32> = HashMap::new();
        let mut links = Vec::new();
        for (parent, child) in (self.links)(world) {
            let place = siblings.entry(parent).or_default();
            if let Some(&row) = rows.get(&child) {
                links.push((row, parent, *place));
            }
            *place += 1;
        }
        sort::by_number(&mut links, |(row, ..)| u64::from(*row));
        links.dedup_by_key(|(row, ..)| *row);

        let [parent_field, place_field] = ["parent", "place"].map(Name::from);
        let mut owners = RowSet::default();
        let mut values = Vec::with_capacity(links.len());
        for (row, parent, place) in links {
            owners.push(row..row + 1);
            values.push(Value::Struct(vec![
                (parent_field.clone(), Value::Ref(bits(parent))),
                (place_field.clone(), Value::Number(place.into())),
            ]));
        }
        (owners, values)
    }

    /// Breaks every link of a removed entity, and those of the overwritten ones to their parents.
    pub(crate) fn detach_all(&self, world: &mut World, removed: &[Entity], overwritten: &[Entity]) {
        let removed: HashSet<&Entity> = removed.iter().collect();
        let overwritten: HashSet<&Entity> = overwritten.iter().collect();
        for (parent, child) in (self.links)(world) {
            if removed.contains(&parent) || removed.contains(&child) || overwritten.contains(&child)
            {
                (self.detach)(world, child);
            }
        }
    }
}

impl TypeFeature for RelationFns {
    fn install(&self, registry: &mut Registry) {
        for id in self.component_types() {
            registry.ignore(id);
        }
        extension::install(registry, &Relations);
    }
}

struct Relations;

impl Extension for Relations {
    fn order(&self) -> Order {
        Order::Relations
    }

    fn capture(&self, capture: &mut Capture<'_>) -> Result<()> {
        let rows = capture.entity_index().spans(capture.selection).zip(0..).collect();
        for (position, _, relation) in capture.registry.entries_with::<RelationFns>() {
            let (owners, values) = relation.column(capture.world, &rows);
            capture.add_values(
                ColumnSource::Registered(position, Role::Component),
                owners,
                &values,
            )?;
        }
        Ok(())
    }

    fn stage(&self, _: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        Ok(Some(Box::new(Self)))
    }

    fn after_relink(&self, world: &mut World, registry: &Registry) {
        for (.., relation) in registry.entries_with::<RelationFns>() {
            (relation.attach_pending)(world);
        }
    }
}

impl RestoreSteps for Relations {
    /// The other crate must take its links apart while both ends are there.
    fn before_swap(&mut self, commit: &mut Commit<'_>, _: &mut Loaded) {
        commit.hold_ids();
        for (_, entry, relation) in commit.save.registry.entries_with::<RelationFns>() {
            let overwritten = commit.overwritten(entry.key);
            relation.detach_all(commit.game.world, &commit.removed, &overwritten);
        }
    }

    fn after_swap(&mut self, commit: &mut Commit<'_>, _: &mut Restored) {
        self.after_relink(commit.game.world, &commit.save.registry);
    }
}
