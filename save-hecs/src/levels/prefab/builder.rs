//! What the code of a prefab or scene writes to.

use std::any::{Any, TypeId, type_name};
use std::borrow::Cow;
use std::fmt::{self, Display};

use foldhash::{HashMap, HashSet};
use hecs::{DynamicBundle, Entity, EntityBuilder, World};
use save_core::baseline::{Included, Inclusion, Template};
use save_core::codec::Name;

use super::templates::{Build, builder_of};
use crate::context::Context;
use crate::ecs::filter::{static_type_of, with_types_of};
use crate::levels::components::{InScene, Prefab, Text};
use crate::registry::Registry;
use crate::{Error, ErrorKind, Result};

/// Deeper than this, a prefab surely contains itself.
const MAX_NESTING: usize = 32;

/// Collects the entities of a prefab or of a scene as authored.
///
/// It runs again at every load, and what it gives then counts as what the game ships. Where two
/// runs are seen to differ, its entities load as they were saved and no patch reaches them. Entering
/// a scene runs it only once, so seed a scene's dice from [`Builder::name`].
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// # use serde::{Deserialize, Serialize};
/// # #[derive(Saveable, Serialize, Deserialize)]
/// # #[saveable("health")]
/// # struct Health(u32);
/// # #[derive(Saveable, Serialize, Deserialize)]
/// # #[saveable("held-by")]
/// # struct HeldBy(hecs::Entity);
///
/// fn goblin(build: &mut Builder) -> save_hecs::Result<()> {
///     let goblin = build.root((Health(10),));
///     build.spawn("sword", (HeldBy(goblin),));
///     Ok(())
/// }
/// save_hecs::prefab!("goblin", goblin);
///
/// let mut world = hecs::World::new();
/// let goblin = world.spawn_prefab("goblin", ())?;
/// let sword = world.find_part(goblin, "sword").unwrap();
/// assert_eq!(world.get::<&HeldBy>(sword).unwrap().0, goblin);
/// # Ok::<(), save_hecs::Error>(())
/// ```
pub struct Builder<'a> {
    registry: &'a Registry,
    context: Option<&'a mut dyn Context>,
    handles: &'a mut dyn FnMut(Wanted<'_>) -> Given,
    template: Cow<'a, Template>,
    /// The position of the root of the prefab being built; `None` directly in a scene.
    root: Option<usize>,
    depth: usize,
    /// How many keys have been spawned.
    spawned: usize,
    made: &'a mut BuildOutput,
    misuse: Option<Error>,
}

/// What a builder needs a handle for.
pub(super) enum Wanted<'a> {
    /// The part with this key. Each is asked for once, in the order of [`BuildOutput::drafts`].
    Part(&'a Name),
    Named(&'a str),
}

/// The answer to a [`Wanted`].
pub(super) struct Given {
    pub entity: Entity,
    /// Whether the part has its saved components from elsewhere, and nothing needs the builder's.
    pub has_saved: bool,
}

impl From<Entity> for Given {
    fn from(entity: Entity) -> Self {
        Self { entity, has_saved: false }
    }
}

/// All that one run of a builder made. The next run can use its memory again.
#[derive(Default)]
pub(super) struct BuildOutput {
    pub drafts: Vec<Draft>,
    /// Those of each draft, and maybe some empty ones. They are large, and stay where they are.
    pub components: Vec<EntityBuilder>,
    /// The handle that it was given for each `StableId`.
    pub named: Vec<(Entity, Name)>,
    pub included: Included,
    /// The position of each draft but the first, which is all that most prefabs have.
    by_key: HashMap<Name, usize>,
    by_entity: HashMap<Entity, usize>,
    /// The names of the prefabs that this run or an earlier one has included.
    prefab_names: HashSet<Name>,
    /// For each type of tuple that has come up, whether all its components are saved.
    saved_bundles: Vec<(TypeId, bool)>,
}

/// An entity that is in no world yet.
pub(super) struct Draft {
    pub key: Name,
    pub entity: Entity,
    pub is_spawned: bool,
    /// See [`Given::has_saved`].
    pub has_saved: bool,
}

impl BuildOutput {
    /// Whether the draft at this position has no component.
    pub(super) fn is_empty(&self, at: usize) -> bool {
        self.components[at].component_types().next().is_none()
    }
}

/// Runs `build`, the builder of `template`, into `made`, which must have no draft. What it made must
/// be disposed of even if it fails.
pub(super) fn run(
    (template, build): (&Template, &Build),
    registry: &Registry,
    context: Option<&mut dyn Context>,
    handles: &mut dyn FnMut(Wanted<'_>) -> Given,
    made: &mut BuildOutput,
) -> Result<()> {
    made.named.clear();
    made.included.prefabs.clear();
    made.included.overlaid.clear();
    made.by_key.clear();
    made.by_entity.clear();
    let mut builder = Builder {
        registry,
        context,
        handles,
        template: Cow::Borrowed(template),
        root: None,
        depth: 0,
        spawned: 0,
        made,
        misuse: None,
    };
    if matches!(template, Template::Prefab(_)) {
        builder.root = Some(builder.claim(Name::default()));
    }
    let result = builder.call(build);
    let misuse = builder.misuse;
    if let Template::Scene(name) = template {
        let scene = InScene::new(name.clone());
        for components in &mut made.components[..made.drafts.len()] {
            if !components.has::<InScene>() {
                components.add(scene.clone());
            }
        }
    }
    let missing =
        made.drafts.iter().find(|draft| !draft.is_spawned).map(|Draft { key, .. }| {
            misused(template, format_args!("refers to the key {key:?}, and never spawns it"))
        });
    result.and(misuse.or(missing).map_or(Ok(()), Err))
}

fn misused(template: &Template, what: impl Display) -> Error {
    Error::new(ErrorKind::Registry, format_args!("the {template} {what}"))
}

impl Builder<'_> {
    /// The name of the prefab or scene, which tells the members of a `*` family apart.
    pub fn name(&self) -> &str {
        self.template.name()
    }

    /// Adds components to the prefab's root, and returns its handle. A scene has no root.
    pub fn root(&mut self, components: impl DynamicBundle) -> Entity {
        let Some(at) = self.root else {
            self.refuse("has no root; give each entity a key with `spawn`");
            return Entity::DANGLING;
        };
        self.add(at, components)
    }

    /// Adds an entity. Saves know it by `key`, which must be unique here and outlast patches.
    pub fn spawn(&mut self, key: &str, components: impl DynamicBundle) -> Entity {
        let key = self.path(key);
        let at = self.claim(key);
        self.add(at, components)
    }

    /// Adds an instance of the prefab `name` under `key`, with `components` laid over its root.
    /// Its parts get the keys `key/part`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`] if there is no such prefab, or what its builder returns.
    pub fn prefab(
        &mut self,
        key: &str,
        name: &str,
        components: impl DynamicBundle,
    ) -> Result<Entity> {
        let key = self.path(key);
        let at = self.claim(key);
        let name = self.prefab_name(name);
        self.add(at, (Prefab(Text::new(name.clone())),));
        let built = self.nest(name, Some(at));
        let root = self.add(at, components);
        built.map(|()| root)
    }

    /// Builds the prefab `name` on this prefab's root, to make a variant of it.
    ///
    /// # Errors
    ///
    /// As [`Builder::prefab`].
    pub fn extend(&mut self, name: &str) -> Result<()> {
        let name = self.prefab_name(name);
        self.nest(name, self.root)
    }

    /// Adds components to an entity of this builder, in place of any of the same types.
    pub fn insert(&mut self, entity: Entity, components: impl DynamicBundle) {
        let is_first = self.made.drafts.first().is_some_and(|first| first.entity == entity);
        match self.made.by_entity.get(&entity).copied().or(is_first.then_some(0)) {
            Some(at) => _ = self.add(at, components),
            None => self.refuse("adds components to an entity that it did not spawn"),
        }
    }

    /// The handle of the entity with `key`, which may be spawned later in this builder.
    pub fn entity(&mut self, key: &str) -> Entity {
        let key = self.path(key);
        let at = self.position(key);
        self.made.drafts[at].entity
    }

    /// The handle of the entity outside that has this [`StableId`](crate::StableId). If there is
    /// none yet, the reference waits for it.
    pub fn named(&mut self, name: &str) -> Entity {
        let entity = (self.handles)(Wanted::Named(name)).entity;
        self.made.named.push((entity, name.into()));
        entity
    }

    /// The game's context, as given to the call that builds.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Registry`] if the call was given none, or one of another type.
    pub fn context<T: Context>(&mut self) -> Result<&mut T> {
        let context = self.context.as_deref_mut().map(|context| context as &mut dyn Any);
        context.and_then(|context| context.downcast_mut()).ok_or_else(|| {
            let name = type_name::<T>();
            let message = format!("its builder needs a `{name}`; pass one as the `context`");
            Error::new(ErrorKind::Registry, message)
        })
    }

    /// `name`, without an allocation if it has come up before.
    fn prefab_name(&mut self, name: &str) -> Name {
        if let Some(known) = self.made.prefab_names.get(name) {
            return known.clone();
        }
        let name = Name::from(name);
        self.made.prefab_names.insert(name.clone());
        name
    }

    /// Builds `prefab` within the current template, on the draft at `root`.
    fn nest(&mut self, prefab: Name, root: Option<usize>) -> Result<()> {
        let template = Template::Prefab(prefab);
        let build = builder_of(self.registry, &template)?;
        if self.depth == MAX_NESTING {
            self.refuse("contains itself");
            return self.misuse.clone().map_or(Ok(()), Err);
        }
        let outer = std::mem::replace(&mut self.template, Cow::Owned(template));
        let outer_root = std::mem::replace(&mut self.root, root);
        let spawned_before = self.spawned;
        let result = self.call(build);
        self.root = outer_root;
        let (Template::Prefab(prefab) | Template::Scene(prefab)) =
            std::mem::replace(&mut self.template, outer).into_owned();
        self.made.included.prefabs.push(Inclusion {
            prefab,
            root: root.map(|at| self.made.drafts[at].key.clone()).unwrap_or_default(),
            has_parts: self.spawned > spawned_before,
            overlays_before: self.made.included.overlaid.len(),
        });
        result
    }

    /// Runs the game's code for the current template.
    fn call(&mut self, build: &Build) -> Result<()> {
        self.depth += 1;
        let result = Error::catch_panic(|| build(self));
        self.depth -= 1;
        // A misuse names its template itself.
        result
            .map_err(|error| self.misuse.clone().unwrap_or_else(|| error.prefixed(&self.template)))
    }

    fn refuse(&mut self, what: impl Display) {
        self.misuse.get_or_insert_with(|| misused(&self.template, what));
    }

    fn path(&mut self, key: &str) -> Name {
        if key.is_empty() {
            self.refuse("uses an empty key");
        }
        match self.root.map(|at| &*self.made.drafts[at].key) {
            None | Some("") => key.into(),
            Some(root) => format!("{root}/{key}").into(),
        }
    }

    fn position(&mut self, key: Name) -> usize {
        let new = self.made.drafts.len();
        if let Some(first) = self.made.drafts.first() {
            if first.key == key {
                return 0;
            }
            let at = *self.made.by_key.entry(key.clone()).or_insert(new);
            if at < new {
                return at;
            }
        }
        let Given { entity, has_saved } = (self.handles)(Wanted::Part(&key));
        if new > 0 {
            self.made.by_entity.insert(entity, new);
        }
        if new == self.made.components.len() {
            self.made.components.push(EntityBuilder::new());
        }
        self.made.drafts.push(Draft { key, entity, is_spawned: false, has_saved });
        new
    }

    fn claim(&mut self, key: Name) -> usize {
        let at = self.position(key);
        self.spawned += 1;
        if std::mem::replace(&mut self.made.drafts[at].is_spawned, true) {
            let key = self.made.drafts[at].key.clone();
            self.refuse(format_args!("spawns the key {key:?} twice"));
        }
        at
    }

    fn add(&mut self, at: usize, components: impl DynamicBundle) -> Entity {
        if self.made.drafts[at].has_saved && self.are_all_saved(&components) {
            return self.made.drafts[at].entity;
        }
        // Asking for a bundle's types sorts them, and most bundles are their draft's first.
        if !self.made.is_empty(at) {
            with_types_of(&components, &mut |types| self.make_room(at, types));
        }
        self.made.components[at].add_bundle(components);
        self.made.drafts[at].entity
    }

    /// Whether `bundle` is a tuple or the like, and has only components of saved types.
    fn are_all_saved(&mut self, bundle: &impl DynamicBundle) -> bool {
        let Some(id) = static_type_of(bundle) else { return false };
        if let Some((_, are_saved)) = self.made.saved_bundles.iter().find(|it| it.0 == id) {
            return *are_saved;
        }
        let mut are_saved = false;
        with_types_of(bundle, &mut |types| {
            are_saved = types.iter().all(|id| self.registry.by_type(*id).is_some());
        });
        self.made.saved_bundles.push((id, are_saved));
        are_saved
    }

    /// Notes the saved components of a draft that others of these `types` are about to replace, and
    /// lets the game free what they hold.
    fn make_room(&mut self, at: usize, types: &[TypeId]) {
        let (key, components) = (&self.made.drafts[at].key, &mut self.made.components[at]);
        for &id in types {
            if !components.component_types().any(|own| own == id) {
                continue;
            }
            let Some(entry) = self.registry.by_type(id) else { continue };
            self.made.included.overlaid.push((key.clone(), entry.key));
            if let (Some(conversions), Some(context)) = (entry.conversions(), &mut self.context) {
                // Only a world gives access to a component whose type is not known here.
                let mut world = World::new();
                let holder = world.spawn(components.build());
                (conversions.release)(&world, holder, &mut **context);
                components.add_bundle(world.take(holder).expect("it has just been spawned"));
            }
        }
    }
}

impl fmt::Debug for Builder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("name", &self.name())
            .field("entities", &self.made.drafts.len())
            .finish_non_exhaustive()
    }
}
