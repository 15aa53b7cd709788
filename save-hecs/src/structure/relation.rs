//! Relations that another crate keeps in components of its own.

use std::any::TypeId;
use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;

use hecs::{Entity, World};
use save_core::codec::{Name, Value};
use save_core::snapshot::{Role, RowSet};
use save_core::sort;
use serde::{Deserialize, Serialize};

use super::sibling_places::{self, Places};
use crate::Result;
use crate::ecs::handles::bits;
use crate::extension::capture::{Capture, ColumnSource};
use crate::extension::commit::{Commit, Loaded};
use crate::extension::incoming::Incoming;
use crate::extension::{self, Extension, Order, RestoreSteps};
use crate::registry::Registry;
use crate::registry::registration::{Registration, TypeFeature};
use crate::report::Restored;
use crate::world::edit::{insert_if_alive, take_if_present};
use crate::world::ledger::Ledger;
use crate::world::scope::Scope;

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

/// On a child until its parent is in the world.
#[derive(Serialize, Deserialize)]
#[serde(bound = "", rename = "Link")]
struct PendingParent<R> {
    parent: Entity,
    place: u32,
    #[serde(skip)]
    relation: PhantomData<fn() -> R>,
}

/// Takes the place of a [`PendingParent`] on a child that is not saved, and must not become so.
struct UnsavedPendingParent<R>(PendingParent<R>);

/// A child, its parent, and its place among that parent's children, those in stored scenes included.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Child {
    parent: Entity,
    place: u32,
    entity: Entity,
}

/// The functions of a [`Relation`], without its type.
pub(crate) struct RelationFns {
    pub links: fn(&World) -> Vec<(Entity, Entity)>,
    pub attach: fn(&mut World, Entity, Entity),
    pub detach: fn(&mut World, Entity),
    pending: fn(&World) -> Vec<Child>,
    /// Makes a child wait for its parent. The flag says whether the child is saved.
    add_pending: fn(&mut World, Child, bool),
    remove_pending: fn(&mut World, Entity),
    unsaved_pending: fn() -> TypeId,
}

impl Registration {
    /// What [`relation!`](crate::relation) registers, for a [`Registry`] of your own.
    pub const fn relation<R: Relation>(key: &'static str) -> Self {
        let relation: &RelationFns = &const {
            RelationFns {
                links: R::links,
                attach: R::attach,
                detach: R::detach,
                pending: pending::<R>,
                add_pending: add_pending::<R>,
                remove_pending: remove_pending::<R>,
                unsaved_pending: TypeId::of::<UnsavedPendingParent<R>>,
            }
        };
        Self { feature: Some(relation), ..Self::of::<PendingParent<R>>(key).drop_if_lost() }
    }
}

fn pending<R: Relation>(world: &World) -> Vec<Child> {
    let mut children = Vec::new();
    for (&PendingParent::<R> { parent, place, .. }, entity) in
        world.query::<(&PendingParent<R>, Entity)>().iter()
    {
        children.push(Child { parent, place, entity });
    }
    for (unsaved, entity) in world.query::<(&UnsavedPendingParent<R>, Entity)>().iter() {
        children.push(Child { parent: unsaved.0.parent, place: unsaved.0.place, entity });
    }
    children
}

fn add_pending<R: Relation>(world: &mut World, child: Child, is_saved: bool) {
    let Child { parent, place, entity } = child;
    let pending = PendingParent::<R> { parent, place, relation: PhantomData };
    remove_pending::<R>(world, entity);
    // A child that the other crate has despawned with its parent has nothing to wait for.
    match is_saved {
        true => insert_if_alive(world, entity, (pending,)),
        false => insert_if_alive(world, entity, (UnsavedPendingParent(pending),)),
    }
}

fn remove_pending<R: Relation>(world: &mut World, child: Entity) {
    // It has at most one of the two.
    take_if_present::<PendingParent<R>>(world, child);
    take_if_present::<UnsavedPendingParent<R>>(world, child);
}

/// The children that stay in the world while their parents or their siblings are away.
#[derive(Default)]
pub(crate) struct ChildrenBehind {
    /// Each whose parent leaves, and whether it is saved.
    orphans: Vec<(&'static RelationFns, Child, bool)>,
    places: Vec<(&'static RelationFns, Places)>,
}

impl ChildrenBehind {
    /// Finds them while they are still attached.
    pub(crate) fn find(
        world: &World,
        registry: &Registry,
        is_leaving: &dyn Fn(Entity) -> bool,
    ) -> Self {
        let mut behind = Self::default();
        for (.., relation) in registry.entries_with::<RelationFns>() {
            let mut children = relation.attached(world);
            children.retain(|child| !is_leaving(child.entity));
            let attached = children.iter().filter(|child| !is_leaving(child.parent));
            behind.places.push((relation, places_past_gaps(&mut attached.copied())));
            children.retain(|child| is_leaving(child.parent));
            sort::by(&mut children, Ord::cmp);
            for child in children {
                let is_saved = Scope::default().contains(world, registry, child.entity);
                behind.orphans.push((relation, child, is_saved));
            }
        }
        behind
    }

    /// Makes each wait for its parent or keep its place, once the others are detached and stored.
    pub(crate) fn wait(self, world: &mut World) {
        for (relation, child, is_saved) in self.orphans {
            (relation.add_pending)(world, child, is_saved);
        }
        for (relation, places) in self.places {
            sibling_places::set(world, relation.id(), places);
        }
    }
}

/// The places of those of `children` that come after a sibling which is not among them.
fn places_past_gaps(children: &mut dyn Iterator<Item = Child>) -> Places {
    let mut positions: HashMap<Entity, u32> = HashMap::new();
    let mut places = Places::new();
    for Child { parent, place, entity } in children {
        let position = positions.entry(parent).or_default();
        if place > *position {
            places.insert((parent, entity), place);
        }
        *position += 1;
    }
    places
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

    /// Tells it from other relations.
    fn id(&self) -> TypeId {
        (self.unsaved_pending)()
    }

    fn attached(&self, world: &World) -> Vec<Child> {
        let remembered = sibling_places::get(world, self.id());
        let mut siblings: HashMap<Entity, u32> = HashMap::new();
        let mut children = Vec::new();
        for (parent, entity) in (self.links)(world) {
            let next = siblings.entry(parent).or_default();
            let kept = remembered.as_ref().and_then(|places| places.get(&(parent, entity)));
            let place = kept.map_or(*next, |kept| *kept.max(next));
            children.push(Child { parent, place, entity });
            *next = place.saturating_add(1);
        }
        children
    }

    /// Attaches the children whose parents are in the world, each in its place among its siblings.
    fn attach_pending(&self, world: &mut World) {
        let mut ready = (self.pending)(world);
        ready.retain(|child| world.contains(child.parent));
        let remembered = sibling_places::get(world, self.id());
        if ready.is_empty() && remembered.is_none() {
            return;
        }
        sort::by(&mut ready, Ord::cmp);
        let mut families: HashMap<Entity, Vec<Child>> = HashMap::new();
        let mut has_parent = HashSet::new();
        for child in self.attached(world) {
            families.entry(child.parent).or_default().push(child);
            has_parent.insert(child.entity);
        }
        for child in &ready {
            (self.remove_pending)(world, child.entity);
        }
        // The game has given these another parent in the meantime.
        ready.retain(|child| !has_parent.contains(&child.entity));

        let mut all = Vec::with_capacity(has_parent.len() + ready.len());
        for coming in ready.chunk_by(|one, next| one.parent == next.parent) {
            let present = families.remove(&coming[0].parent).unwrap_or_default();
            self.attach_among(world, coming, &present, &mut all);
        }
        if remembered.is_some() || Ledger::read(world, |it| !it.stored.is_empty()) == Some(true) {
            let places =
                places_past_gaps(&mut all.into_iter().chain(families.into_values().flatten()));
            sibling_places::set(world, self.id(), places);
        }
    }

    /// Attaches the `coming` children of one parent among those `present`, and adds both to `all`
    /// in their order, with the places that they now have.
    fn attach_among(
        &self,
        world: &mut World,
        coming: &[Child],
        present: &[Child],
        all: &mut Vec<Child>,
    ) {
        // A child can only be made the last, so those that belong after it step aside.
        let (earlier, later) =
            present.split_at(present.partition_point(|sibling| sibling.place < coming[0].place));
        for sibling in later {
            (self.detach)(world, sibling.entity);
        }
        all.extend_from_slice(earlier);
        let mut next = earlier.last().map_or(0, |last| last.place + 1);
        let mut later = later.iter().peekable();
        let mut coming = coming.iter().peekable();
        loop {
            // A sibling that sits in the place of one that comes makes way for it.
            let limit = coming.peek().map(|child| child.place);
            let is_first = |sibling: &&Child| limit.is_none_or(|it| sibling.place.max(next) < it);
            let Some(&child) = later.next_if(is_first).or_else(|| coming.next()) else { break };
            (self.attach)(world, child.parent, child.entity);
            let place = child.place.max(next);
            all.push(Child { place, ..child });
            next = place.saturating_add(1);
        }
    }

    /// The rows that have a parent or wait for one, and for each what a [`PendingParent`] is saved as.
    fn column(&self, world: &World, rows: &HashMap<Entity, u32>) -> (RowSet, Vec<Value>) {
        let mut links = Vec::new();
        for child in self.attached(world).into_iter().chain((self.pending)(world)) {
            if let Some(&row) = rows.get(&child.entity) {
                links.push((row, child.parent, child.place));
            }
        }
        // The sort is stable, so a parent that a child has counts for more than one it waits for.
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
        registry.ignore((self.unsaved_pending)());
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
            capture.extents.retain(|extent| extent.entry != position);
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

    fn after_relink(&self, world: &mut World, registry: &Registry, _: &HashMap<u64, u64>) {
        attach_all_pending(world, registry);
    }
}

fn attach_all_pending(world: &mut World, registry: &Registry) {
    for (.., relation) in registry.entries_with::<RelationFns>() {
        relation.attach_pending(world);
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
        attach_all_pending(commit.game.world, &commit.save.registry);
    }
}
