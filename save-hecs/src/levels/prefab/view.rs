//! What the builders must know of a restore, and of the world that it goes into.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

use hecs::{Entity, World};
use save_core::baseline::{Baselines, Pins, Template};
use save_core::codec::Name;
use save_core::snapshot::Reference;
use save_core::sort;

use super::built::Placement;
use crate::ecs::handles::bits;
use crate::extension::commit::{Matches, OutsideMatch};
use crate::extension::incoming::Incoming;
use crate::extension::settings::RestoreSettings;
use crate::levels::components::{Part, Prefab, authored_name};
use crate::levels::dormant::{self, Dormant};
use crate::levels::marks::{Entering, FixedParts, ParkedIds};
use crate::levels::scene::away::Away;
use crate::levels::scene::parked::PrefabPart;
use crate::levels::scene::strays::{InInstance, Promised, SavedStrays, Stray};
use crate::levels::state::LevelState;
use crate::markers::Transient;
use crate::registry::Registry;
use crate::world::ledger::Ledger;

/// The name of a part's template, its root if that is a prefab, and its key.
type PartId = (String, Option<Entity>, String);

/// The id of a scene's part that is in a stored scene. No other has an empty key.
fn by_authored_name(name: String) -> PartId {
    (name, None, String::new())
}

/// In the options of a load, the outside entities that a scene built and that are in one which was
/// left: the position of each, and its [`authored_name`]. In those of entering a scene, the outside
/// entities that have been destroyed since it was left, and the `StableId` that each had then.
#[derive(Clone, Default)]
pub(in crate::levels) struct ParkedParts(pub Vec<(u32, String)>);

/// In the options of a load, the references that stored scenes have to its entities.
#[derive(Clone, Default)]
pub(in crate::levels) struct StoredReferences(pub Vec<u64>);

pub(super) struct RestoreView<'a> {
    pub registry: &'a Registry,
    pub settings: &'a RestoreSettings,
    pub fixed_parts: Option<&'a FixedParts>,
    /// The handle of each row.
    pub handles: &'a [Entity],
    /// What the references to entities outside the save load as.
    pub outside: &'a HashMap<u32, OutsideMatch>,
    /// The entity that will have a name once the restore is done.
    pub find: &'a dyn Fn(&str) -> Option<Entity>,
    /// The rows that are live entities, in order.
    kept: &'a [(u32, Entity)],
    /// The rows of a record whose handle was parked.
    returning: &'a [(u32, Entity)],
    pub world: &'a World,
    pub save: &'a Incoming,
    /// The live parts that the restore leaves alone. Filled when one is first looked for.
    staying_parts: OnceCell<HashMap<PartId, Entity>>,
    /// The same for the [`SavedStrays`], whose roots are stored references.
    saved_strays: OnceCell<HashMap<PartId, Entity>>,
    /// The same for those that are `Transient`, when a scene is entered.
    carried_transients: OnceCell<HashMap<PartId, Entity>>,
    /// See [`RestoreView::promise`].
    promised: RefCell<Promised>,
}

impl<'a> RestoreView<'a> {
    pub(super) fn new(
        world: &'a World,
        save: &'a Incoming,
        matches: &'a Matches,
        handles: &'a [Entity],
        find: &'a dyn Fn(&str) -> Option<Entity>,
    ) -> Self {
        Self {
            registry: &save.registry,
            settings: &save.settings,
            fixed_parts: save.settings.features.get(),
            handles,
            outside: &matches.outside,
            find,
            kept: &matches.kept,
            returning: &matches.returning,
            world,
            save,
            staying_parts: OnceCell::new(),
            saved_strays: OnceCell::new(),
            carried_transients: OnceCell::new(),
            promised: RefCell::default(),
        }
    }

    pub(super) fn is_exact(&self) -> bool {
        self.save.keeps_outside_handles
    }

    /// Whether the save is the record of this scene.
    pub(super) fn is_entering(&self, template: &Template) -> bool {
        let entering = self.settings.features.get::<Entering>();
        matches!((template, entering), (Template::Scene(name), Some(scene)) if *name == scene.0)
    }

    /// The part `key` of an instance in the scene that is being entered, if it is `Transient` and the
    /// player has carried it off. No baseline has such a part, so it would pass for new.
    pub(super) fn carried_transient(
        &self,
        template: &Template,
        root: u64,
        key: &str,
    ) -> Option<Entity> {
        let carried = self.carried_transients.get_or_init(|| {
            let mut parts = HashMap::new();
            // A load despawns them, and makes them anew where they were authored.
            if self.settings.features.get::<Entering>().is_none() {
                return parts;
            }
            for (entity, part) in self.world.query::<(Entity, &Part)>().with::<&Transient>().iter()
            {
                if !self.is_leaving(entity) {
                    let id = (part.built_by().to_owned(), part.root(), part.key().to_owned());
                    let first: &mut Entity = parts.entry(id).or_insert(entity);
                    *first = entity.min(*first);
                }
            }
            parts
        });
        if carried.is_empty() {
            return None;
        }
        carried.get(&self.part_id(template, root, key)?).copied()
    }

    /// What becomes of the builder's entity for the part that `row` is.
    pub(super) fn placement(&self, template: &Template, key: &str, row: u32) -> Placement {
        let Ok(at) = self.kept.binary_search_by_key(&row, |(row, _)| *row) else {
            return Placement::Saved;
        };
        let Ok(live) = self.world.entity(self.kept[at].1) else { return Placement::Saved };
        let is_same_part = match (live.get::<&Part>(), live.get::<&Prefab>()) {
            (Some(part), _) => part.key() == key && part.template() == *template,
            (None, Some(root)) => {
                key.is_empty() && *template == Template::Prefab(root.name().into())
            }
            (None, None) => false,
        };
        if self.settings.keeps_live() || is_same_part && !live.has::<Dormant>() {
            Placement::Live
        } else {
            Placement::Saved
        }
    }

    /// The handle for a part that the save has no row for. `root` is the reference to its root.
    pub(super) fn handle_for_new(&self, template: &Template, root: u64, key: &Name) -> Entity {
        let fixed = self.fixed_parts.and_then(|fixed| {
            let id = (template.name().clone(), self.root_of(template, root)?, key.clone());
            fixed.handles.get(&id).copied()
        });
        fixed.unwrap_or_else(|| self.world.reserve_entity())
    }

    /// The part `key` of an instance, if it stays in the world or in a stored scene, as when the player
    /// has carried it out of the scene that is being entered. The empty key is the root itself.
    pub(super) fn part_elsewhere(
        &self,
        template: &Template,
        root: u64,
        key: &str,
    ) -> Option<Entity> {
        if key.is_empty() {
            return self.handle_of(root);
        }
        let saved = self.saved_strays.get_or_init(|| self.find_saved_strays());
        let staying = self.staying_parts.get_or_init(|| self.find_staying_parts());
        if saved.is_empty() && staying.is_empty() {
            return None;
        }
        let live = self.part_id(template, root, key).and_then(|id| staying.get(&id));
        let stored = || match template {
            Template::Prefab(name) => {
                saved.get(&(name.to_string(), Entity::from_bits(root), key.to_owned()))
            }
            Template::Scene(name) => {
                let id = by_authored_name(authored_name(name, key));
                saved.get(&id).or_else(|| staying.get(&id))
            }
        };
        live.or_else(stored).copied()
    }

    /// A handle for the part `key` of a prefab instance, if its root is in a stored scene. A patch
    /// may have added that part, which is then built when the scene is entered.
    pub(super) fn promise(
        &self,
        prefab: &Template,
        root: u64,
        key: &str,
        today: &Baselines,
    ) -> Option<Entity> {
        let Reference::Outside(index) = Reference::from_bits(root)? else { return None };
        let root = self.outside.get(&index)?.handle;
        let away = Away::of(self.world).filter(|_| !self.save.replaces_game());
        let is_stored = self.is_leaving(root)
            || away.is_some_and(|away| away.parked.scene_of(root).is_some())
            || self.save.absent.contains(&index)
            || self
                .settings
                .features
                .get::<ParkedIds>()
                .is_some_and(|it| it.0.contains(&bits(root)));
        if !is_stored {
            return None;
        }
        let entity = self.world.reserve_entity();
        let part = PrefabPart::new(prefab, 0, key, today);
        self.promised.borrow_mut().0.push((entity, InInstance { root, part }));
        Some(entity)
    }

    pub(super) fn into_promised(self) -> Promised {
        self.promised.into_inner()
    }

    /// References to the rows that something outside the section may refer to: a stored scene, or
    /// the world that a record comes back into.
    pub(super) fn references_from_outside(&self) -> Vec<u64> {
        let stored = self.settings.features.get::<StoredReferences>();
        let mut references = stored.cloned().unwrap_or_default().0;
        references.extend(self.returning.iter().map(|(row, _)| Reference::Row(*row).to_bits()));
        references
    }

    /// The [`ParkedParts`] of the save, or of the record that is being entered.
    pub(super) fn parked_parts(&self) -> HashMap<String, u32> {
        let mut parts = self.settings.features.get::<ParkedParts>().cloned().unwrap_or_default().0;
        if let Some(away) = Away::of(self.world).filter(|_| !self.save.replaces_game()) {
            for (position, found) in self.outside {
                parts.extend(away.parked.authored_name(found.handle).map(|name| (*position, name)));
            }
        }
        // Of a part and its copies, not the one that a hash map happens to give last.
        sort::by_number(&mut parts, |(position, _)| u64::from(*position));
        parts.into_iter().map(|(position, name)| (name, position)).collect()
    }

    /// Whether the same call takes `entity` away with its scene. It will be back under its handle.
    fn is_leaving(&self, entity: Entity) -> bool {
        self.save.leaving.contains(&entity)
    }

    fn find_staying_parts(&self) -> HashMap<PartId, Entity> {
        let mut parts = HashMap::new();
        for (entity, part, dormant) in
            self.world.query::<(Entity, &Part, Option<&Dormant>)>().iter()
        {
            if dormant.is_some() && dormant::is_marker(self.world, entity) {
                continue;
            }
            if !self.save.replaces(self.world, entity) || self.is_leaving(entity) {
                let id = (part.built_by().to_owned(), part.root(), part.key().to_owned());
                // Of a part and its copies, not the one that a query happens to give first.
                let first: &mut Entity = parts.entry(id).or_insert(entity);
                *first = entity.min(*first);
            }
        }
        if let Some(away) = Away::of(self.world).filter(|_| !self.save.replaces_game()) {
            let entering = self.settings.features.get::<Entering>().map(|scene| &scene.0);
            for Stray { entity, instance } in away.strays.iter() {
                let id = match instance {
                    Some(instance) => Some(instance.part_id()),
                    None => away.parked.authored_name(*entity).map(by_authored_name),
                };
                if let Some(id) = id.filter(|_| away.parked.scene_of(*entity) != entering) {
                    parts.entry(id).or_insert(*entity);
                }
            }
        }
        parts
    }

    fn find_saved_strays(&self) -> HashMap<PartId, Entity> {
        let mut parts = HashMap::new();
        let strays = self.settings.features.get::<SavedStrays>();
        for Stray { entity, instance } in strays.iter().flat_map(|strays| &strays.0) {
            if let (Some(entity), Some(instance)) = (self.handle_of(bits(*entity)), instance) {
                parts.entry(instance.part_id()).or_insert(entity);
            }
        }
        // These include the strays that scenes built, since the save refers to each.
        for (index, name) in self.settings.features.get::<ParkedParts>().iter().flat_map(|it| &it.0)
        {
            if let Some(found) = self.outside.get(index) {
                parts.entry(by_authored_name(name.clone())).or_insert(found.handle);
            }
        }
        parts
    }

    fn part_id(&self, template: &Template, root: u64, key: &str) -> Option<PartId> {
        Some((template.name().to_string(), self.root_of(template, root)?, key.to_owned()))
    }

    /// The root that the parts of an instance will have, if that is known yet. A scene's have none.
    fn root_of(&self, template: &Template, root: u64) -> Option<Option<Entity>> {
        match template {
            Template::Prefab(_) => self.handle_of(root).map(Some),
            Template::Scene(_) => Some(None),
        }
    }

    /// What the reference with these bits loads as, if that is known yet.
    pub(super) fn handle_of(&self, bits: u64) -> Option<Entity> {
        match Reference::from_bits(bits)? {
            Reference::Row(row) => self.handles.get(row as usize).copied(),
            Reference::Outside(index) => self.outside.get(&index).map(|found| found.handle),
            Reference::Dangling => None,
        }
    }

    /// Where the running game has seen the builder of `template` vary. A record or a quicksave
    /// from before that does not know.
    pub(super) fn seen_to_vary(&self, template: &Template) -> Pins {
        // Another registry has other builders.
        if Ledger::read(self.world, |ledger| ledger.registry.is(self.registry)) != Some(true) {
            return Pins::default();
        }
        let varied = |levels: &LevelState| Some(levels.baselines.get(template)?.varied().clone());
        LevelState::read(self.world, varied).flatten().unwrap_or_default()
    }
}
