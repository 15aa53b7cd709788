//! What the game should be like, by the rules of the manual.
//!
//! It keeps every entity that there has ever been, and has no handle, file or step. An entity meets
//! the running version when it *arrives*: at a load, or when its scene is entered.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use super::version::*;

pub type Scene = &'static str;

/// What made an entity. The numbers are those of the turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    Scene(Scene),
    Camp(u32),
    /// The game spawned it without a builder.
    Plain(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id {
    pub origin: Origin,
    pub key: Key,
}

pub const HERO: Id = Id { origin: Origin::Plain(0), key: ROOT };

impl Id {
    pub fn sibling(self, key: Key) -> Self {
        Self { key, ..self }
    }

    pub fn is_root_of_camp(self) -> bool {
        matches!(self.origin, Origin::Camp(_)) && self.key == ROOT
    }

    /// The root of its prefab, if it is a part of one.
    pub fn root(self) -> Option<Self> {
        match self.origin {
            Origin::Camp(_) if self.key != ROOT => Some(self.sibling(ROOT)),
            Origin::Scene(_) if self.key.contains('/') => Some(self.sibling(POST)),
            _ => None,
        }
    }

    /// How `version` builds it, if it does.
    pub fn design(self, version: &Version) -> Option<Design> {
        match self.origin {
            Origin::Scene(scene) if !version.has_scene(scene) => None,
            Origin::Scene(_) | Origin::Camp(_) => version.design(self.key),
            Origin::Plain(_) => None,
        }
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.origin {
            Origin::Scene(scene) => write!(f, "{scene}:{}", self.key),
            Origin::Camp(turn) => write!(f, "camp{turn}:{}", self.key),
            Origin::Plain(turn) => write!(f, "plain{turn}"),
        }
    }
}

/// Where an entity keeps a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Holder {
    /// The component that builders give, and patches change.
    Follows,
    /// A component that has a `#[serde(skip)]` field too.
    BesideSkipped,
    DropIfLost,
    SavedForm,
    Relation,
    ModComponent,
    Unsaved,
}

impl Holder {
    pub const ALL: [Self; 7] = {
        use Holder::*;
        [Follows, BesideSkipped, DropIfLost, SavedForm, Relation, ModComponent, Unsaved]
    };
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Presence {
    #[default]
    InWorld,
    /// It has gone with its scene.
    Stored,
    Destroyed,
}

/// What the model knows of one entity.
#[derive(Clone, Debug, Default)]
pub struct Known {
    pub presence: Presence,
    pub scene: Option<Scene>,
    pub values: Values,
    pub targets: BTreeMap<Holder, Id>,
    /// The value of its skipped field.
    pub skipped: u32,
    /// How the last version that had its key built it.
    pub built: Option<Design>,
    /// The fields in which a patch has made the player's own change. They stay the player's.
    pub pinned: BTreeSet<Field>,
    /// The same for whom it follows.
    pub is_follows_pinned: bool,
    /// Set where the manual leaves open whether a patch has turned a reference.
    pub is_follows_unknown: bool,
    /// Whether the version that it last met lacked its key.
    lacks_key: bool,
    /// Whether it was in its place when its key went. Otherwise it was carried off, and stays.
    pub is_hidden: bool,
    /// Who had the leader's name when it was last saved or stored.
    leader_then: Option<Id>,
}

impl Known {
    pub fn is_present(&self) -> bool {
        self.presence == Presence::InWorld && !self.is_hidden
    }

    /// Becomes what a save or a scene's record holds of it.
    fn store(&mut self, leader: Id) {
        self.targets.remove(&Holder::Unsaved);
        self.skipped = 0;
        self.leader_then = Some(leader);
    }
}

#[derive(Clone)]
pub struct Model {
    pub entities: BTreeMap<Id, Known>,
    pub live: BTreeSet<Scene>,
    /// The live scenes that have their `Transient` entity.
    pub misty: BTreeSet<Scene>,
    /// How often each scene has been entered, which the game keeps in a counter of the scene.
    pub visits: BTreeMap<Scene, i64>,
    /// The entity that has the leader's name. It is in no scene.
    pub leader: Id,
    /// The reference and the number in the declared state.
    pub quest: Id,
    pub gold: u32,
    /// The reference in the mod's resource.
    pub omen: Option<Id>,
    /// The rules that have applied since this was last emptied.
    pub events: Vec<(&'static str, Id)>,
}

impl Model {
    pub fn new(hero: Values) -> Self {
        let mut model = Self {
            entities: BTreeMap::new(),
            live: BTreeSet::new(),
            misty: BTreeSet::new(),
            visits: BTreeMap::new(),
            leader: HERO,
            quest: HERO,
            gold: 0,
            omen: None,
            events: Vec::new(),
        };
        model.spawn_plain(HERO, hero);
        model
    }

    /// The entities that the game can see.
    pub fn present(&self) -> impl Iterator<Item = (Id, &Known)> {
        self.entities.iter().filter(|(_, it)| it.is_present()).map(|(id, known)| (*id, known))
    }

    fn ids_where(&self, test: impl Fn(Id, &Known) -> bool) -> Vec<Id> {
        self.entities.iter().filter(|(id, known)| test(**id, known)).map(|(id, _)| *id).collect()
    }

    pub fn known(&mut self, id: Id) -> &mut Known {
        self.entities.get_mut(&id).unwrap()
    }

    fn is_destroyed(&self, id: Id) -> bool {
        self.entities.get(&id).is_some_and(|known| known.presence == Presence::Destroyed)
    }

    /// `id`, and those parts of its prefab that are in the world. A scene keeps its hidden parts.
    pub fn with_parts(&self, id: Id) -> Vec<Id> {
        self.ids_where(|other, known| {
            let is_part = other.root() == Some(id) && !(known.is_hidden && id.key == POST);
            known.presence == Presence::InWorld && (other == id || is_part)
        })
    }

    /// Whether a load, or with `Some` entering that scene, needs the builder of the mod's scene.
    pub fn needs_mod_scene(&self, entering: Option<Scene>) -> bool {
        let is_live = entering.is_none() && self.live.contains(MOD_SCENE);
        is_live || self.arriving(entering).iter().any(|id| id.origin == Origin::Scene(MOD_SCENE))
    }

    /// Whether the record of that scene has a camp with a key that neither it nor `version` has had, or
    /// with a destroyed part that something follows.
    pub fn brings_incomplete_camp(&self, entering: Option<Scene>, version: &Version) -> bool {
        let is_followed =
            |id| self.entities.values().any(|it| it.targets.get(&Holder::Follows) == Some(&id));
        let is_missing = |id: Id| match self.entities.contains_key(&id) {
            true => self.is_destroyed(id) && is_followed(id),
            false => id.design(version).is_none(),
        };
        let mut roots = self.arriving(entering).into_iter().filter(|id| id.is_root_of_camp());
        roots.any(|root| PREFAB_KEYS.iter().any(|key| is_missing(root.sibling(key))))
    }

    pub fn spawn_plain(&mut self, id: Id, values: Values) {
        self.entities.insert(id, Known { values, ..Known::default() });
    }

    /// Adds the parts of `origin` that `version` has and that there have never been.
    pub fn build(&mut self, origin: Origin, scene: Option<Scene>, version: &Version) {
        let keys = match origin {
            Origin::Scene(_) => [&SCENE_KEYS[..], &NESTED_KEYS].concat(),
            _ => PREFAB_KEYS.to_vec(),
        };
        for id in keys.into_iter().map(|key| Id { origin, key }) {
            if !self.entities.contains_key(&id)
                && let Some(design) = id.design(version)
            {
                let targets =
                    [(Holder::Follows, target_of(id, design.follows, self.leader))].into();
                let (values, built) = (design.values.clone(), Some(design));
                self.entities
                    .insert(id, Known { scene, values, targets, built, ..Known::default() });
            }
        }
    }

    pub fn destroy(&mut self, id: Id) {
        self.known(id).presence = Presence::Destroyed;
        for known in self.entities.values_mut() {
            known.targets.retain(|holder, target| *holder != Holder::Relation || *target != id);
        }
    }

    pub fn move_to_scene(&mut self, id: Id, scene: Option<Scene>) {
        let from = self.entities[&id].scene;
        for moving in self.with_parts(id) {
            if self.entities[&moving].scene == from {
                self.known(moving).scene = scene;
            }
        }
    }

    pub fn leave(&mut self, scene: Scene) {
        self.live.remove(scene);
        self.misty.remove(scene);
        for known in self.entities.values_mut() {
            if known.presence == Presence::InWorld && known.scene == Some(scene) {
                known.presence = Presence::Stored;
                known.store(self.leader);
            }
        }
    }

    pub fn enter(&mut self, scene: Scene, version: &Version) {
        self.live.insert(scene);
        self.misty.insert(scene);
        let arriving = self.arriving(Some(scene));
        self.arrive(&arriving, &[scene], version, false);
    }

    /// Becomes what `version` loads from a save of it.
    pub fn load(&mut self, version: &Version, is_exact: bool) {
        let arriving = self.arriving(None);
        for id in &arriving {
            self.entities.get_mut(id).unwrap().store(self.leader);
        }
        self.arrive(&arriving, &Vec::from_iter(self.live.clone()), version, is_exact);
        // An exact load brings only the `Transient` entities that the saved world had.
        if !is_exact {
            self.misty = self.live.clone();
        }
        self.misty.retain(|scene| version.has_scene(scene));
    }

    /// The entities that a load brings, or with `Some` the record of that scene.
    fn arriving(&self, entering: Option<Scene>) -> Vec<Id> {
        self.ids_where(|_, known| match entering {
            Some(_) => known.presence == Presence::Stored && known.scene == entering,
            None => known.presence == Presence::InWorld,
        })
    }

    /// Brings the `arriving` entities, which come with these `scenes`, up to `version`.
    fn arrive(&mut self, arriving: &[Id], scenes: &[Scene], version: &Version, is_exact: bool) {
        for &id in arriving {
            self.known(id).presence = Presence::InWorld;
        }
        for &id in arriving {
            // A hidden part keeps its components as they are, until it returns.
            if !is_exact && (!self.entities[&id].is_hidden || id.design(version).is_some()) {
                self.drop_if_lost(id);
            }
            let is_in_place = match id.origin {
                Origin::Plain(_) => continue,
                // Without its builder it stays as it was saved.
                Origin::Scene(scene) if !version.has_scene(scene) => continue,
                Origin::Scene(scene) => {
                    scenes.contains(&scene) && self.entities[&id].scene == Some(scene)
                }
                Origin::Camp(_) => {
                    let root = id.sibling(ROOT);
                    arriving.contains(&root)
                        && self.entities[&id].scene == self.entities[&root].scene
                }
            };
            match id.design(version) {
                Some(design) => self.patch(id, design),
                None => self.lose_key(id, is_in_place),
            }
        }
        for &scene in scenes {
            self.build(Origin::Scene(scene), Some(scene), version);
        }
        for id in arriving.iter().filter(|id| id.is_root_of_camp()) {
            self.build(id.origin, self.entities[id].scene, version);
        }
    }

    fn lose_key(&mut self, id: Id, is_in_place: bool) {
        let known = self.known(id);
        if !known.lacks_key {
            (known.lacks_key, known.is_hidden) = (true, is_in_place);
            let event =
                if is_in_place { "a part is hidden" } else { "a carried part loses its key" };
            self.events.push((event, id));
        }
    }

    /// What the player has changed stays, and all else becomes as it is built `today`.
    fn patch(&mut self, id: Id, today: Design) {
        if self.entities[&id].is_hidden {
            self.events.push(("a hidden part returns", id));
        }
        let known = self.known(id);
        (known.lacks_key, known.is_hidden) = (false, false);
        let built = known.built.replace(today.clone()).unwrap();
        for field in Field::ALL {
            let [own, old, new] =
                [&known.values, &built.values, &today.values].map(|it| it.get(&field).copied());
            if own == old && !known.pinned.contains(&field) {
                field.set(&mut known.values, new);
            } else if own == new {
                known.pinned.insert(field);
            }
        }
        if built.follows != today.follows {
            self.patch_reference(id, built.follows, today.follows);
        }
    }

    fn patch_reference(&mut self, id: Id, built: Link, today: Link) {
        let known = &self.entities[&id];
        let own = known.targets[&Holder::Follows];
        let old = target_of(id, built, known.leader_then.unwrap());
        let new = target_of(id, today, self.leader);
        let is_dead = self.is_destroyed(own);
        let is_old_gone =
            self.is_destroyed(old) || self.entities.get(&old).is_none_or(|it| it.is_hidden);
        if known.is_follows_pinned {
            return;
        }
        if own == old {
            self.known(id).targets.insert(Holder::Follows, new);
            self.events.push(("a patch turns a reference", id));
        } else if is_dead && is_old_gone || own == target_of(id, built, self.leader) {
            // In the second case the name has come back to its target, so it may count as left alone.
            self.known(id).is_follows_unknown = true;
        } else if own == new && !is_dead {
            self.known(id).is_follows_pinned = true;
        }
    }

    fn drop_if_lost(&mut self, id: Id) {
        let target = self.entities[&id].targets.get(&Holder::DropIfLost);
        if target.is_some_and(|target| self.is_destroyed(*target)) {
            self.known(id).targets.remove(&Holder::DropIfLost);
            self.events.push(("a component is dropped", id));
        }
    }
}

/// Whom `link` leads to from `id`, while `leader` has that name.
pub fn target_of(id: Id, link: Link, leader: Id) -> Id {
    match link {
        Link::Part(key) => id.sibling(key),
        Link::Leader => leader,
    }
}
