//! The handles that are kept for the entities of scenes that were left.

use std::borrow::Cow;
use std::sync::Arc;

use hecs::{Entity, World};
use save_core::baseline::{Baselines, Template};
use save_core::codec::Name;
use save_core::sort;
use serde::{Deserialize, Serialize};

use super::id_map::IdMap;
use super::shared_map::SharedMap;
use crate::ecs::handles::{bits, handle, split};
use crate::ecs::parking;
use crate::levels::components::authored_name;
use crate::markers::StableId;

/// How many free ids hecs has beyond those that are asked for. Every scene change copies its free
/// list, so the other released ids wait until that has run short.
const SPARE_IDS: usize = 64;
/// It also gets one in so many of those that wait. If they pile up, because the game takes more ids
/// than was foreseen, it so comes to have enough.
const SPARE_SHARE: usize = 128;

/// Where an entity is found when its scene is entered.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Place {
    /// The row of the scene's record that was recorded with this handle.
    Row(u64),
    /// What the scene's builder makes under this key. The record has no row for it.
    Authored(Name),
    /// What the builder of a prefab makes anew for an instance in the record.
    Part(Box<PrefabPart>),
}

/// Which part of a prefab instance an entity of a stored scene is.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::levels) struct PrefabPart {
    pub prefab: Name,
    /// The handle that its root has in the record.
    pub root: u64,
    pub key: Name,
    /// As [`BuiltAs::prefabs`].
    #[serde(default)]
    pub prefabs: Vec<(Name, Name)>,
}

impl PrefabPart {
    pub(in crate::levels) fn new(
        prefab: &Template,
        root: u64,
        key: &str,
        baselines: &Baselines,
    ) -> Self {
        let prefabs = baselines.get(prefab).map(|it| it.prefabs_around(key)).unwrap_or_default();
        Self { prefab: prefab.name().clone(), root, key: key.into(), prefabs }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ParkedEntity {
    /// As bits, since a save must not turn it into a reference.
    pub handle: u64,
    pub place: Place,
    pub name: Option<StableId>,
    /// For a scene's part, if its place does not tell all that.
    pub built_as: Option<Box<BuiltAs>>,
}

/// Which part of a scene an entity is. A patch and a step that renames a key must know that
/// without opening a record.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct BuiltAs {
    pub scene: Name,
    pub key: Name,
    /// The name of each prefab that it is a part of, and the key of that one's root.
    pub prefabs: Vec<(Name, Name)>,
}

impl ParkedEntity {
    /// One that has a row, and neither a name nor a builder.
    pub(super) fn of_row(handle: u64) -> Self {
        Self { handle, place: Place::Row(handle), name: None, built_as: None }
    }

    /// Whether [`ParkedEntity::of_row`] makes it from its handle.
    fn is_plain(&self) -> bool {
        self.place == Place::Row(self.handle) && self.name.is_none() && self.built_as.is_none()
    }

    pub(super) fn entity(&self) -> Entity {
        let (id, generation) = split(self.handle);
        handle(id, generation)
    }

    /// Its [`authored_name`], if a scene built it. It is parked with `scene`.
    pub(super) fn authored_name(&self, scene: &str) -> Option<String> {
        match (&self.built_as, &self.place) {
            (Some(part), _) => Some(authored_name(&part.scene, &part.key)),
            (None, Place::Authored(key)) => Some(authored_name(scene, key)),
            (None, _) => None,
        }
    }
}

pub(super) struct ParkedScene {
    pub name: Name,
    /// From 1, and higher for each scene that is parked.
    turn: u64,
    /// Whether its handles count against the bound. They do not once saved data was found to refer
    /// to them all.
    pub counts: bool,
    /// The handles of the entities that are plain, by id. They take a seventh of the room that way.
    plain: Vec<u64>,
    /// By id.
    others: Vec<ParkedEntity>,
}

impl ParkedScene {
    fn len(&self) -> usize {
        self.plain.len() + self.others.len()
    }

    /// By id.
    pub(super) fn entities(&self) -> Vec<ParkedEntity> {
        let mut all = Vec::with_capacity(self.len());
        all.extend(self.plain.iter().copied().map(ParkedEntity::of_row));
        all.extend_from_slice(&self.others);
        sort_by_id(&mut all);
        all
    }

    fn find(&self, id: u32) -> Option<Cow<'_, ParkedEntity>> {
        if let Ok(position) = self.plain.binary_search_by_key(&id, |handle| split(*handle).0) {
            return Some(Cow::Owned(ParkedEntity::of_row(self.plain[position])));
        }
        let position = self.others.binary_search_by_key(&id, |it| it.entity().id()).ok()?;
        Some(Cow::Borrowed(&self.others[position]))
    }
}

fn sort_by_id(entities: &mut [ParkedEntity]) {
    if !entities.is_sorted_by_key(|it| it.entity().id()) {
        sort::by_number(entities, |it| it.entity().id().into());
    }
}

/// Every id that scenes keep from hecs. A clone is free.
#[derive(Clone, Default)]
pub(crate) struct Parked {
    scenes: SharedMap<Name, Arc<ParkedScene>>,
    by_turn: SharedMap<u64, Arc<ParkedScene>>,
    /// The turn of the scene that has each id.
    turns: IdMap,
    /// The bits of the handles that will never come back, and whose ids hecs has yet to get.
    released: IdMap,
    /// The handles of the scenes that count.
    counted: usize,
    last_turn: u64,
}

impl Parked {
    pub(super) fn is_empty(&self) -> bool {
        self.scenes.is_empty() && self.released.len() == 0
    }

    /// How many handles count against the bound.
    pub(super) fn counted(&self) -> usize {
        self.counted
    }

    /// Whether no other entity may have this id.
    pub(crate) fn holds_id(&self, id: u32) -> bool {
        self.turns.get(id) != 0 || self.released.get(id) != 0
    }

    /// The entity that will come back under `handle`, and its scene.
    pub(super) fn find(&self, handle: Entity) -> Option<(&ParkedScene, Cow<'_, ParkedEntity>)> {
        let scene = self.by_turn.get(&self.turns.get(handle.id()))?;
        let found = scene.find(handle.id())?;
        (found.handle == bits(handle)).then_some((scene, found))
    }

    /// The scene that `handle` will come back with.
    pub(in crate::levels) fn scene_of(&self, handle: Entity) -> Option<&Name> {
        self.find(handle).map(|(scene, _)| &scene.name)
    }

    /// The [`authored_name`] of the entity that will come back under `handle`, if a scene built it.
    pub(crate) fn authored_name(&self, handle: Entity) -> Option<String> {
        let (scene, entity) = self.find(handle)?;
        entity.authored_name(&scene.name)
    }

    pub(super) fn scene(&self, name: &Name) -> Option<&Arc<ParkedScene>> {
        self.scenes.get(name)
    }

    /// The scenes that do not count, and then the others from the one that was left longest ago.
    pub(super) fn oldest_first(&self) -> Vec<Arc<ParkedScene>> {
        let mut scenes = Vec::from_iter(self.scenes.iter().map(|(_, scene)| scene.clone()));
        scenes.retain(|scene| !scene.counts);
        sort::by(&mut scenes, |a, b| a.name.cmp(&b.name));
        scenes.extend(self.counting().cloned());
        scenes
    }

    /// The scenes that count, from the one that was left longest ago.
    pub(super) fn counting(&self) -> impl DoubleEndedIterator<Item = &Arc<ParkedScene>> {
        self.by_turn.iter().map(|(_, scene)| scene).filter(|scene| scene.counts)
    }

    /// The released handles whose ids hecs has yet to get.
    pub(super) fn released(&self) -> impl Iterator<Item = Entity> {
        self.released.numbers().filter_map(Entity::from_bits)
    }

    /// Notes the handles of a scene that has none. Their ids must be off the free list.
    pub(super) fn insert(&mut self, name: Name, mut entities: Vec<ParkedEntity>, counts: bool) {
        if entities.is_empty() {
            return;
        }
        sort_by_id(&mut entities);
        if counts {
            self.counted += entities.len();
        }
        self.last_turn += 1;
        let turn = self.last_turn;
        self.turns.set(&Vec::from_iter(entities.iter().map(|it| (it.entity().id(), turn))));
        let mut plain = Vec::with_capacity(entities.iter().filter(|it| it.is_plain()).count());
        plain.extend(entities.extract_if(.., |it| it.is_plain()).map(|it| it.handle));
        entities.shrink_to_fit();
        let scene = ParkedScene { name: name.clone(), turn, counts, plain, others: entities };
        let scene = Arc::new(scene);
        self.by_turn.insert(turn, scene.clone());
        self.scenes.insert(name, scene);
    }

    /// Forgets the handles of a scene. The caller must spawn, insert or release each of them.
    pub(super) fn take(&mut self, name: &Name) -> Vec<ParkedEntity> {
        self.remove(name).map(|scene| scene.entities()).unwrap_or_default()
    }

    /// [`Parked::take`], for a caller that knows the handles.
    pub(super) fn remove(&mut self, name: &Name) -> Option<Arc<ParkedScene>> {
        let scene = self.scenes.remove(name)?;
        if scene.counts {
            self.counted -= scene.len();
        }
        self.by_turn.remove(&scene.turn);
        let handles = scene.plain.iter().chain(scene.others.iter().map(|it| &it.handle));
        self.turns.set(&Vec::from_iter(handles.map(|handle| (split(*handle).0, 0))));
        Some(scene)
    }

    /// Notes that `handle` will never come back. [`Parked::refill`] gives its id to hecs.
    pub(super) fn release(&mut self, handle: Entity) {
        self.released.set(&[(handle.id(), bits(handle))]);
    }

    /// [`Parked::release`] for each of `entities`.
    pub(super) fn release_each(&mut self, entities: &[ParkedEntity]) {
        let handles = entities.iter().map(ParkedEntity::entity);
        self.released.set(&Vec::from_iter(handles.map(|handle| (handle.id(), bits(handle)))));
    }

    /// Releases the handles of every scene.
    pub(super) fn release_all(&mut self) {
        let all = std::mem::take(self);
        self.released = all.released;
        for (_, scene) in all.scenes.iter() {
            self.release_each(&scene.entities());
        }
    }

    /// Gives released ids to hecs until it has `wanted` free ones, and a few more.
    pub(super) fn refill(&mut self, world: &mut World, wanted: usize) {
        let spare = SPARE_IDS + self.released.len() / SPARE_SHARE;
        let short = wanted.saturating_add(spare).saturating_sub(world.freelist().len());
        let mut handles = Vec::with_capacity(short.min(self.released.len()));
        handles.extend(self.released().take(short));
        if handles.is_empty() {
            return;
        }
        self.released.set(&Vec::from_iter(handles.iter().map(|handle| (handle.id(), 0))));
        parking::release(world, &handles);
    }

    /// [`Parked::refill`] for the next scene, which may be as large as the last that was left.
    pub(super) fn refill_for_a_scene(&mut self, world: &mut World) {
        let wanted = self.counting().next_back().map_or(0, |scene| scene.len());
        self.refill(world, wanted);
    }
}
