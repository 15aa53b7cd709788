//! Relations that another crate keeps in components of its own.

use std::any::TypeId;
use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;
use std::sync::Arc;

use hecs::{Entity, World};
use save_core::codec::{Name, Number, Value};
use save_core::snapshot::{Role, RowSet, ScopeKind};
use save_core::sort;
use serde::{Deserialize, Serialize, Serializer};

use super::saved_families::{self, SavedFamilies};
use super::sibling_places::{self, Families};
use crate::Result;
use crate::ecs::handles::bits;
use crate::extension::capture::{Capture, ColumnSource, Purpose};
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
    #[serde(serialize_with = "write_place")]
    place: f64,
    #[serde(skip)]
    relation: PhantomData<fn() -> R>,
}

/// Fractions are rare, and integers take less room.
fn saved_place(place: f64) -> Number {
    Number::F64(place).to_integer().map_or(Number::F64(place), Number::U32)
}

fn write_place<S: Serializer>(place: &f64, serializer: S) -> Result<S::Ok, S::Error> {
    match saved_place(*place) {
        Number::U32(whole) => serializer.serialize_u32(whole),
        _ => serializer.serialize_f64(*place),
    }
}

/// Takes the place of a [`PendingParent`] on a child that is not saved, and must not become so.
struct UnsavedPendingParent<R>(PendingParent<R>);

/// A child, its parent, and its place among that parent's children, those in stored scenes included.
#[derive(Clone, Copy)]
struct Child {
    parent: Entity,
    place: f64,
    entity: Entity,
}

impl Child {
    /// By parent, and then by place.
    fn order(&self, other: &Self) -> Ordering {
        let by_place = self.place.total_cmp(&other.place).then(self.entity.cmp(&other.entity));
        self.parent.cmp(&other.parent).then(by_place)
    }

    fn has_same_parent(&self, other: &Self) -> bool {
        self.parent == other.parent
    }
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
    families: Vec<(&'static RelationFns, Families)>,
}

impl ChildrenBehind {
    /// Finds them while they are still attached. `leaves_with` numbers the scenes that are left.
    pub(crate) fn find(
        world: &World,
        registry: &Registry,
        leaves_with: &dyn Fn(Entity) -> Option<usize>,
    ) -> Self {
        let mut behind = Self::default();
        for (.., relation) in registry.entries_with::<RelationFns>() {
            let mut pending = (relation.pending)(world);
            sort::by(&mut pending, Child::order);
            let mut families = Families::clone(&sibling_places::get(world, relation.id()));
            let attached = relation.attached(world, &families);
            note_parting(&mut families, world, [&attached, &pending], leaves_with);
            behind.families.push((relation, families));

            let mut orphans = attached;
            orphans
                .retain(|it| leaves_with(it.parent).is_some() && leaves_with(it.entity).is_none());
            for child in orphans {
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
        for (relation, families) in self.families {
            sibling_places::set(world, relation.id(), families.into());
        }
    }
}

/// Brings `families` up to date for scenes that are left, and adds those that this takes apart.
fn note_parting(
    families: &mut Families,
    world: &World,
    [attached, pending]: [&[Child]; 2],
    leaves_with: &dyn Fn(Entity) -> Option<usize>,
) {
    families.retain(|parent, family| family.is_parent_away || world.contains(*parent));
    for (&parent, family) in families.iter_mut().filter(|(parent, _)| world.contains(**parent)) {
        let family = Arc::make_mut(family);
        family.is_parent_away = leaves_with(parent).is_some();
        family.children.clear();
    }
    let all = attached.chunk_by(Child::has_same_parent);
    for children in all.chain(pending.chunk_by(Child::has_same_parent)) {
        let parent = children[0].parent;
        let parents_scene = leaves_with(parent);
        let is_parted = children.iter().any(|child| leaves_with(child.entity) != parents_scene);
        if !is_parted && !families.contains_key(&parent) {
            continue;
        }
        let family = Arc::make_mut(families.entry(parent).or_default());
        family.is_parent_away = parents_scene.is_some() || !world.contains(parent);
        for child in children {
            family.use_place(child.place);
            if !family.is_parent_away && leaves_with(child.entity).is_none() {
                family.children.push((child.entity, child.place));
            }
        }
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

    /// Tells it from other relations.
    fn id(&self) -> TypeId {
        (self.unsaved_pending)()
    }

    /// The children that are attached, by parent and then in their order.
    fn attached(&self, world: &World, families: &Families) -> Vec<Child> {
        let mut links = (self.links)(world);
        // The sort is stable.
        sort::by_number(&mut links, |(parent, _)| bits(*parent));
        let mut children = Vec::with_capacity(links.len());
        for siblings in links.chunk_by(|one, next| one.0 == next.0) {
            let Some(family) = families.get(&siblings[0].0) else {
                for (position, &(parent, entity)) in (0u32..).zip(siblings) {
                    children.push(Child { parent, place: position.into(), entity });
                }
                continue;
            };
            let places = family.places_of(&Vec::from_iter(siblings.iter().map(|link| link.1)));
            for (place, &(parent, entity)) in places.into_iter().zip(siblings) {
                children.push(Child { parent, place, entity });
            }
        }
        children
    }

    /// Attaches the children whose parents are in the world, each in its place among its siblings.
    /// `replaced` has the new handles of the parents that were waited for.
    fn attach_pending(&self, world: &mut World, replaced: &HashMap<u64, u64>) {
        let mut ready = (self.pending)(world);
        ready.retain(|child| world.contains(child.parent));
        let mut families = sibling_places::get(world, self.id());
        for (old, new) in replaced {
            if let (Some(old), Some(new)) = (Entity::from_bits(*old), Entity::from_bits(*new))
                && let Some(family) = families.get(&old).cloned()
            {
                Arc::make_mut(&mut families).remove(&old);
                Arc::make_mut(&mut families).insert(new, family);
            }
        }
        if !ready.is_empty() {
            self.attach_ready(world, ready, &mut families);
        }
        // That also forgets them once no scene is stored.
        sibling_places::set(world, self.id(), families);
    }

    fn attach_ready(&self, world: &mut World, mut ready: Vec<Child>, families: &mut Arc<Families>) {
        sort::by(&mut ready, Child::order);
        let attached = self.attached(world, families);
        let by_parent = attached.chunk_by(Child::has_same_parent);
        let by_parent: HashMap<Entity, &[Child]> = by_parent.map(|it| (it[0].parent, it)).collect();
        let has_parent: HashSet<Entity> = attached.iter().map(|child| child.entity).collect();
        for child in &ready {
            (self.remove_pending)(world, child.entity);
        }
        // The game has given these another parent in the meantime.
        ready.retain(|child| !has_parent.contains(&child.entity));

        for coming in ready.chunk_by(Child::has_same_parent) {
            let parent = coming[0].parent;
            let present = by_parent.get(&parent).copied().unwrap_or_default();
            if !families.contains_key(&parent) {
                // Those present have only their positions, which each that comes moves up.
                self.attach_among(world, coming, present, |place| place + 1.0);
                continue;
            }
            let children = self.attach_among(world, coming, present, f64::next_up);
            let family = Arc::make_mut(Arc::make_mut(families).entry(parent).or_default());
            for (_, place) in &children {
                family.use_place(*place);
            }
            family.children = children;
        }
    }

    /// Attaches the `coming` children of one parent among those `present`. Returns both in their
    /// order, with the places that they now have. `after` gives the lowest that may follow another.
    fn attach_among(
        &self,
        world: &mut World,
        coming: &[Child],
        present: &[Child],
        after: fn(f64) -> f64,
    ) -> Vec<(Entity, f64)> {
        // A child can only be made the last, so those that belong after it step aside.
        let (earlier, later) =
            present.split_at(present.partition_point(|sibling| sibling.place < coming[0].place));
        for sibling in later {
            (self.detach)(world, sibling.entity);
        }
        let mut all = Vec::from_iter(earlier.iter().map(|child| (child.entity, child.place)));
        let mut next = earlier.last().map_or(f64::MIN, |last| after(last.place));
        let mut later = later.iter().peekable();
        let mut coming = coming.iter().peekable();
        loop {
            // A sibling that sits in the place of one that comes makes way for it.
            let limit = coming.peek().map(|child| child.place);
            let is_first = |sibling: &&Child| limit.is_none_or(|it| sibling.place.max(next) < it);
            let Some(child) = later.next_if(is_first).or_else(|| coming.next()) else { return all };
            (self.attach)(world, child.parent, child.entity);
            let place = child.place.max(next);
            all.push((child.entity, place));
            next = after(place);
        }
    }

    /// The rows that have a parent or wait for one, and for each what a [`PendingParent`] is saved as.
    fn column(
        &self,
        world: &World,
        rows: &HashMap<Entity, u32>,
        purpose: Purpose,
    ) -> (RowSet, Vec<Value>) {
        let mut links = Vec::new();
        let families = sibling_places::get(world, self.id());
        let mut attached = self.attached(world, &families);
        if purpose == Purpose::Compare {
            // A sibling that is not saved must not count, as it does in a mere position.
            attached.retain(|child| rows.contains_key(&child.entity));
            for siblings in attached.chunk_by_mut(Child::has_same_parent) {
                if !families.contains_key(&siblings[0].parent) {
                    for (position, child) in (0u32..).zip(siblings) {
                        child.place = position.into();
                    }
                }
            }
        }
        for child in attached.into_iter().chain((self.pending)(world)) {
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
                (place_field.clone(), Value::Number(saved_place(place))),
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
        let is_whole_save = capture.purpose == Purpose::Save && capture.scope != ScopeKind::Custom;
        for (position, entry, relation) in capture.registry.entries_with::<RelationFns>() {
            capture.extents.retain(|extent| extent.entry != position);
            let (owners, values) = relation.column(capture.world, &rows, capture.purpose);
            capture.add_values(
                ColumnSource::Registered(position, Role::Component),
                owners,
                &values,
            )?;
            if is_whole_save {
                let families = sibling_places::get(capture.world, relation.id());
                saved_families::capture(capture, entry.key, &families, &rows)?;
            }
        }
        Ok(())
    }

    fn stage(&self, save: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        let mut keys = Vec::new();
        for column in &save.section.columns {
            if let Some(key) = column.info.key.strip_prefix(saved_families::KEY_PREFIX)
                && let Some((_, entry)) = save.registry.by_key(key)
                && let Some(relation) = entry.feature::<RelationFns>()
            {
                keys.push((column.info.key.clone(), relation.id()));
            }
        }
        let mut families = Vec::new();
        for (key, relation) in keys {
            families.push(SavedFamilies::take(save, &key, relation)?);
        }
        Ok(Some(Box::new(RelationRestore { families })))
    }

    fn after_relink(&self, world: &mut World, registry: &Registry, replaced: &HashMap<u64, u64>) {
        attach_all_pending(world, registry, replaced);
    }
}

fn attach_all_pending(world: &mut World, registry: &Registry, replaced: &HashMap<u64, u64>) {
    for (.., relation) in registry.entries_with::<RelationFns>() {
        relation.attach_pending(world, replaced);
    }
}

struct RelationRestore {
    families: Vec<SavedFamilies>,
}

impl RestoreSteps for RelationRestore {
    /// The other crate must take its links apart while both ends are there.
    fn before_swap(&mut self, commit: &mut Commit<'_>, loaded: &mut Loaded) {
        commit.hold_ids();
        for families in &mut self.families {
            families.link(loaded);
        }
        if commit.save.replaces_game() {
            for ledger in commit.game.world.query_mut::<&mut Ledger>() {
                sibling_places::forget(ledger);
            }
        }
        for (_, entry, relation) in commit.save.registry.entries_with::<RelationFns>() {
            let overwritten = commit.overwritten(entry.key);
            relation.detach_all(commit.game.world, &commit.removed, &overwritten);
        }
    }

    fn after_swap(&mut self, commit: &mut Commit<'_>, _: &mut Restored) {
        attach_all_pending(commit.game.world, &commit.save.registry, &HashMap::new());
        for families in self.families.drain(..) {
            families.remember(commit.game.world);
        }
    }
}
