//! What the code of a prefab or scene writes to.

use std::any::{Any, TypeId, type_name};
use std::fmt::{self, Display};

use foldhash::HashMap;
use hecs::{DynamicBundle, Entity, EntityBuilder, World};
use save_core::baseline::{Included, Inclusion, Template};
use save_core::codec::Name;

use super::templates::builder_of;
use crate::context::Context;
use crate::ecs::filter::with_types_of;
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
    handles: &'a mut dyn FnMut(Wanted<'_>) -> Entity,
    template: Template,
    /// The key of the root of the prefab being built; `None` directly in a scene.
    root: Option<Name>,
    depth: usize,
    /// How many keys have been spawned.
    spawned: usize,
    made: BuildOutput,
    buffers: &'a mut BuildBuffers,
    misuse: Option<Error>,
}

/// What one run of a builder needs, and the next can use again.
#[derive(Default)]
pub(super) struct BuildBuffers {
    /// The position of each draft.
    by_key: HashMap<Name, usize>,
    by_entity: HashMap<Entity, usize>,
    /// Empty ones.
    pub spare: Vec<EntityBuilder>,
}

/// What a builder needs a handle for.
pub(super) enum Wanted<'a> {
    /// The part with this key. Each is asked for once, in the order of [`BuildOutput::drafts`].
    Part(&'a str),
    Named(&'a str),
}

/// All that one run of a builder made.
#[derive(Default)]
pub(super) struct BuildOutput {
    pub drafts: Vec<Draft>,
    /// The handle that it was given for each `StableId`.
    pub named: Vec<(Entity, Name)>,
    pub included: Included,
}

/// An entity that is in no world yet.
pub(super) struct Draft {
    pub key: Name,
    pub entity: Entity,
    pub components: EntityBuilder,
    pub is_spawned: bool,
}

/// Runs the builder of `template`. What it made must be disposed of even if it fails.
pub(super) fn run(
    template: &Template,
    registry: &Registry,
    context: Option<&mut dyn Context>,
    handles: &mut dyn FnMut(Wanted<'_>) -> Entity,
    buffers: &mut BuildBuffers,
) -> (BuildOutput, Result<()>) {
    buffers.by_key.clear();
    buffers.by_entity.clear();
    let mut builder = Builder {
        registry,
        context,
        handles,
        template: template.clone(),
        root: None,
        depth: 0,
        spawned: 0,
        made: BuildOutput::default(),
        buffers,
        misuse: None,
    };
    let root = matches!(template, Template::Prefab(_)).then(Name::default);
    if let Some(key) = &root {
        builder.claim(key.clone());
    }
    let result = builder.nest(template.clone(), root);
    let Builder { mut made, misuse, .. } = builder;
    if let Template::Scene(name) = template {
        for draft in &mut made.drafts {
            if !draft.components.has::<InScene>() {
                draft.components.add(InScene::new(name.clone()));
            }
        }
    }
    let missing =
        made.drafts.iter().find(|draft| !draft.is_spawned).map(|Draft { key, .. }| {
            misused(template, format_args!("refers to the key {key:?}, and never spawns it"))
        });
    (made, result.and(misuse.or(missing).map_or(Ok(()), Err)))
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
        let Some(key) = self.root.clone() else {
            self.refuse("has no root; give each entity a key with `spawn`");
            return Entity::DANGLING;
        };
        let at = self.position(key);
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
        let at = self.claim(key.clone());
        self.add(at, (Prefab(Text::new(name)),));
        let built = self.nest(Template::Prefab(name.into()), Some(key));
        let root = self.add(at, components);
        built.map(|()| root)
    }

    /// Builds the prefab `name` on this prefab's root, to make a variant of it.
    ///
    /// # Errors
    ///
    /// As [`Builder::prefab`].
    pub fn extend(&mut self, name: &str) -> Result<()> {
        self.nest(Template::Prefab(name.into()), self.root.clone())
    }

    /// Adds components to an entity of this builder, in place of any of the same types.
    pub fn insert(&mut self, entity: Entity, components: impl DynamicBundle) {
        match self.buffers.by_entity.get(&entity) {
            Some(&at) => _ = self.add(at, components),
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
        let entity = (self.handles)(Wanted::Named(name));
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

    fn nest(&mut self, template: Template, root: Option<Name>) -> Result<()> {
        let build = builder_of(self.registry, &template)?;
        if self.depth == MAX_NESTING {
            self.refuse("contains itself");
            return self.misuse.clone().map_or(Ok(()), Err);
        }
        let outer = std::mem::replace(&mut self.template, template);
        let outer_root = std::mem::replace(&mut self.root, root);
        let spawned_before = self.spawned;
        self.depth += 1;
        let result = Error::catch_panic(|| build(self));
        self.depth -= 1;
        let root = std::mem::replace(&mut self.root, outer_root);
        if self.depth > 0 {
            self.made.included.prefabs.push(Inclusion {
                prefab: self.template.name().clone(),
                root: root.unwrap_or_default(),
                has_parts: self.spawned > spawned_before,
                overlays_before: self.made.included.overlaid.len(),
            });
        }
        let template = std::mem::replace(&mut self.template, outer);
        // A misuse names its template itself.
        result.map_err(|error| self.misuse.clone().unwrap_or_else(|| error.prefixed(template)))
    }

    fn refuse(&mut self, what: impl Display) {
        self.misuse.get_or_insert_with(|| misused(&self.template, what));
    }

    fn path(&mut self, key: &str) -> Name {
        if key.is_empty() {
            self.refuse("uses an empty key");
        }
        match self.root.as_deref() {
            None | Some("") => key.into(),
            Some(root) => format!("{root}/{key}").into(),
        }
    }

    fn position(&mut self, key: Name) -> usize {
        *self.buffers.by_key.entry(key).or_insert_with_key(|key| {
            let (entity, drafts) = ((self.handles)(Wanted::Part(key)), &mut self.made.drafts);
            self.buffers.by_entity.insert(entity, drafts.len());
            let components = self.buffers.spare.pop().unwrap_or_default();
            drafts.push(Draft { key: key.clone(), entity, components, is_spawned: false });
            drafts.len() - 1
        })
    }

    fn claim(&mut self, key: Name) -> usize {
        let at = self.position(key.clone());
        self.spawned += 1;
        if std::mem::replace(&mut self.made.drafts[at].is_spawned, true) {
            self.refuse(format_args!("spawns the key {key:?} twice"));
        }
        at
    }

    fn add(&mut self, at: usize, components: impl DynamicBundle) -> Entity {
        // Asking for a bundle's types sorts them, and most bundles are their draft's first.
        if self.made.drafts[at].components.component_types().next().is_some() {
            with_types_of(&components, &mut |types| self.make_room(at, types));
        }
        let draft = &mut self.made.drafts[at];
        draft.components.add_bundle(components);
        draft.entity
    }

    /// Notes the saved components of a draft that others of these `types` are about to replace, and
    /// lets the game free what they hold.
    fn make_room(&mut self, at: usize, types: &[TypeId]) {
        let Draft { key, components, .. } = &mut self.made.drafts[at];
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
