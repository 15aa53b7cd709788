//! Components that need the game, and have another type saved in their place.

use hecs::{Component, Entity, World};
use save_core::codec::{BLOCK_VALUES, Form, ValueType, Values};
use save_core::snapshot::Role;

use crate::Result;
use crate::context::{self, Context};
use crate::ecs::index::{self, Span};
use crate::extension::capture::{Capture, ColumnSource, PendingBlock, PendingColumn};
use crate::extension::commit::{Commit, Loaded};
use crate::extension::incoming::Incoming;
use crate::extension::{self, Extension, Order, RestoreSteps};
use crate::registry::access::{Access, Conversions, Targets};
use crate::registry::registration::{Registration, TypeFeature};
use crate::registry::{Registry, per_type};
use crate::world::layout::Layout;

/// What is saved in place of a component that needs the game: a texture, a physics body,
/// a function pointer. Both conversions run on the thread that calls the world's methods.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// use save_hecs::{Context, SavedForm};
/// use serde::{Deserialize, Serialize};
///
/// struct Sprite(usize);
/// struct Assets(Vec<String>);
/// impl Context for Assets {}
///
/// #[derive(Saveable, Serialize, Deserialize)]
/// #[saveable("sprite", saved_form)]
/// struct SavedSprite(String);
///
/// impl SavedForm for SavedSprite {
///     type Component = Sprite;
///     type Context = Assets;
///
///     fn save(sprite: &Sprite, assets: &Assets) -> Self {
///         Self(assets.0[sprite.0].clone())
///     }
///
///     fn load(self, _: hecs::Entity, assets: &mut Assets) -> Sprite {
///         assets.0.push(self.0);
///         Sprite(assets.0.len() - 1)
///     }
/// }
///
/// let mut world = hecs::World::new();
/// world.spawn((Sprite(1),));
/// let assets = Assets(vec!["tree.png".into(), "hero.png".into()]);
/// let snapshot = world.snapshot_with(SnapshotOptions::new().context(&assets))?;
///
/// let mut assets = Assets(Vec::new());
/// world.restore_with(&snapshot, RestoreOptions::new().context(&mut assets))?;
/// assert_eq!(assets.0, ["hero.png"]);
/// # Ok::<(), save_hecs::Error>(())
/// ```
///
/// A saved form also serves for one field, of any number of components. Such a component derives
/// `Saveable` alone, and its other fields must be `Clone`; `#[serde(..)]` works on it as usual.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// use save_hecs::{Context, SavedForm};
///
/// struct Texture(usize);
/// struct Assets(Vec<String>);
/// impl Context for Assets {}
///
/// #[derive(serde::Serialize, serde::Deserialize)]
/// struct TexturePath(String);
///
/// impl SavedForm for TexturePath {
///     type Component = Texture;
///     type Context = Assets;
///
///     fn save(texture: &Texture, assets: &Assets) -> Self {
///         Self(assets.0[texture.0].clone())
///     }
///
///     fn load(self, _: hecs::Entity, assets: &mut Assets) -> Texture {
///         assets.0.push(self.0);
///         Texture(assets.0.len() - 1)
///     }
/// }
///
/// #[derive(Saveable)]
/// #[saveable("sprite")]
/// struct Sprite {
///     #[saveable(saved_form = TexturePath)]
///     texture: Texture,
///     #[saveable(saved_form = Option<TexturePath>)]
///     glow: Option<Texture>,
///     layer: u8,
/// }
///
/// let mut world = hecs::World::new();
/// world.spawn((Sprite { texture: Texture(0), glow: None, layer: 2 },));
/// let assets = Assets(vec!["hero.png".into()]);
/// let snapshot = world.snapshot_with(SnapshotOptions::new().context(&assets))?;
///
/// let mut assets = Assets(Vec::new());
/// world.restore_with(&snapshot, RestoreOptions::new().context(&mut assets))?;
/// assert_eq!(assets.0, ["hero.png"]);
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[diagnostic::on_unimplemented(note = "`saved_form` needs `impl save_hecs::SavedForm for {Self}`")]
pub trait SavedForm: Sized {
    /// The component in the world, or the field of one.
    type Component: Component;

    /// The type that the game passes as the context of a snapshot or restore.
    type Context: Context;

    /// What to save for `component`.
    fn save(component: &Self::Component, context: &Self::Context) -> Self;

    /// The component for `entity`. It cannot fail, because the world is already being
    /// changed; refuse bad values with `validate`.
    fn load(self, entity: Entity, context: &mut Self::Context) -> Self::Component;

    /// Frees what `component` holds, before a restore removes or replaces it.
    fn release(component: &Self::Component, context: &mut Self::Context) {
        let _ = (component, context);
    }
}

impl<S: SavedForm> SavedForm for Option<S> {
    type Component = Option<S::Component>;
    type Context = S::Context;

    fn save(component: &Self::Component, context: &S::Context) -> Self {
        component.as_ref().map(|live| S::save(live, context))
    }

    fn load(self, entity: Entity, context: &mut S::Context) -> Self::Component {
        self.map(|saved| saved.load(entity, context))
    }

    fn release(component: &Self::Component, context: &mut S::Context) {
        if let Some(live) = component {
            S::release(live, context);
        }
    }
}

impl<S: SavedForm> SavedForm for Vec<S> {
    type Component = Vec<S::Component>;
    type Context = S::Context;

    fn save(component: &Self::Component, context: &S::Context) -> Self {
        component.iter().map(|live| S::save(live, context)).collect()
    }

    fn load(self, entity: Entity, context: &mut S::Context) -> Self::Component {
        self.into_iter().map(|saved| saved.load(entity, context)).collect()
    }

    fn release(component: &Self::Component, context: &mut S::Context) {
        for live in component {
            S::release(live, context);
        }
    }
}

impl Registration {
    #[doc(hidden)]
    pub const fn converted<F: Form<Value: SavedForm>>(key: &'static str) -> Self {
        let access = Access::Converted(Conversions {
            type_name: std::any::type_name::<F::Value>,
            check_context: check_context::<F::Value>,
            save: save::<F::Value>,
            load: load::<F::Value>,
            release: release::<F::Value>,
        });
        let plain =
            Self::new::<<F::Value as SavedForm>::Component>(key, ValueType::of::<F>(), access);
        Self { feature: Some(&SavedForms), ..plain }
    }
}

fn check_context<S: SavedForm>(context: Option<&dyn Context>) -> Result<()> {
    context::downcast::<S::Context>(context).map(drop)
}

fn save<S: SavedForm + Component>(
    world: &World,
    spans: &[Span],
    context: Option<&dyn Context>,
) -> Result<Values> {
    let context = context::downcast(context)?;
    let mut saved = Vec::with_capacity(Span::total(spans));
    for span in spans {
        if let Some(column) = span.archetype(world).get::<&S::Component>() {
            saved.extend(column[span.range()].iter().map(|live| S::save(live, context)));
        }
    }
    Ok(Box::new(saved))
}

fn load<S: SavedForm + Component>(
    saved: Values,
    targets: &mut Targets<'_, '_>,
    context: &mut dyn Context,
) {
    let context = context::downcast_mut(Some(context)).expect("the context was checked");
    let saved = saved.downcast::<Vec<S>>().expect("the same registration decoded them");
    for (saved, target) in saved.into_iter().zip(targets) {
        if let Some((entity, batch)) = target
            && let Some(mut writer) = batch.writer()
        {
            per_type::push(&mut writer, saved.load(entity, context));
        }
    }
}

fn release<S: SavedForm>(world: &World, entity: Entity, context: &mut dyn Context) {
    // A context of another type has made nothing for this component, so it has nothing to free.
    if let Ok(component) = world.get::<&S::Component>(entity)
        && let Ok(context) = context::downcast_mut(Some(context))
    {
        S::release(&component, context);
    }
}

struct SavedForms;

impl TypeFeature for SavedForms {
    fn install(&self, registry: &mut Registry) {
        extension::install(registry, &Self);
    }
}

impl Extension for SavedForms {
    fn order(&self) -> Order {
        Order::SavedForms
    }

    /// Converts at once, since only the game's thread has the context. Encoding can wait.
    fn capture(&self, capture: &mut Capture<'_>) -> Result<()> {
        for extent in std::mem::take(&mut capture.extents) {
            let entry = &capture.registry.entries()[extent.entry];
            let Some(conversions) = entry.conversions() else {
                capture.extents.push(extent);
                continue;
            };
            let mut blocks = Vec::new();
            for spans in index::cut(extent.spans, BLOCK_VALUES) {
                let saved = (conversions.save)(capture.world, &spans, capture.context)
                    .map_err(|error| error.in_component(entry.key))?;
                blocks.push(PendingBlock::Copied(saved, Span::total(&spans)).here());
            }
            let source = ColumnSource::Registered(extent.entry, Role::Component);
            capture.columns.push(PendingColumn { source, owners: extent.owners, blocks });
        }
        Ok(())
    }

    fn stage(&self, _: &mut Incoming) -> Result<Option<Box<dyn RestoreSteps>>> {
        Ok(Some(Box::new(FormRestore { released: Vec::new() })))
    }
}

struct FormRestore {
    /// The live components that the swap removes or replaces.
    released: Vec<(Entity, Conversions)>,
}

impl RestoreSteps for FormRestore {
    /// Makes sure of the context, so that no conversion can fail later.
    fn begin(&mut self, commit: &mut Commit<'_>, loaded: &mut Loaded) -> Result<()> {
        let Commit { game, save, .. } = &*commit;
        for (position, _) in &loaded.unconverted {
            if let Some(entry) = save.entry(&save.section.columns[*position]) {
                entry.check_context(game.context())?;
            }
        }
        for entry in save.registry.entries() {
            let Some(conversions) = entry.conversions() else { continue };
            let id = entry.component_id();
            for &entity in commit.removed.iter().chain(&commit.overwritten(entry.key)) {
                if game
                    .world
                    .entity(entity)
                    .is_ok_and(|it| it.component_types().any(|own| own == id))
                {
                    entry.check_context(game.context())?;
                    self.released.push((entity, conversions));
                }
            }
        }
        Ok(())
    }

    fn before_swap(&mut self, commit: &mut Commit<'_>, loaded: &mut Loaded) {
        let Commit { game, save, .. } = commit;
        let Some(context) = game.context.as_deref_mut() else { return };
        for (entity, conversions) in self.released.drain(..) {
            (conversions.release)(game.world, entity, context);
        }
        for (position, blocks) in std::mem::take(&mut loaded.unconverted) {
            let column = &save.section.columns[position];
            let Some(conversions) = save.entry(column).and_then(Registration::conversions) else {
                continue;
            };
            let Layout { batches, routes } = &loaded.layout;
            let batch_of_each = routes[position]
                .iter()
                .flat_map(|&(len, batch)| std::iter::repeat_n(&batches[batch], len as usize));
            let mut targets = column.owners.iter().zip(batch_of_each).map(|(row, batch)| {
                // What would be made for an entity that stays as it is would never be released.
                let is_wanted = !(batch.kept && save.settings.keeps_live());
                is_wanted.then_some((loaded.handles[row as usize], &batch.builder))
            });
            for saved in blocks {
                (conversions.load)(saved, &mut targets, context);
            }
        }
    }
}
