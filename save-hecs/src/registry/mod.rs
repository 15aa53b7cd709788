//! Which types are saved, and under which keys.

pub(crate) mod access;
pub(crate) mod copy;
pub(crate) mod macros;
pub(crate) mod registration;

use std::any::TypeId;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use hecs::{Component, TypeIdMap};
use save_core::baseline::{PART_KEY, PREFAB_KEY};
use save_core::codec::Plain;
use save_core::snapshot::{ColumnInfo, NAME_KEY, Role};

use crate::levels::dormant::{DORMANT_KEY, Dormant};
use crate::levels::prefab::templates::Templates;
use crate::levels::prefab::{Part, Prefab};
use crate::levels::scene::{IN_SCENE_KEY, InScene, LASTING_KEY, Lasting};
use crate::markers::{Emptied, Persistent, RestoredFrom, StableId, Transient};
use crate::migrate::chain::Evolution;
use crate::migrate::declare;
use crate::structure::Structure;
use crate::world::unknown::Unknown;
use crate::{Error, ErrorKind, Result};
use copy::Copier;
use registration::Registration;

pub(crate) const PERSISTENT_KEY: &str = "$persistent";
pub(crate) const EMPTIED_KEY: &str = "$emptied";

pub(crate) const BUILT_IN: [Registration; 8] = [
    Registration::of::<StableId>(NAME_KEY),
    Registration::direct::<Plain<Persistent>>(PERSISTENT_KEY, Copier::<Persistent>::COPY),
    Registration::direct::<Plain<Emptied>>(EMPTIED_KEY, Copier::<Emptied>::COPY),
    Registration::of::<Prefab>(PREFAB_KEY),
    Registration::of::<Part>(PART_KEY),
    Registration::of::<InScene>(IN_SCENE_KEY),
    Registration::of::<Lasting>(LASTING_KEY),
    Registration::direct::<Plain<Dormant>>(DORMANT_KEY, Copier::<Dormant>::COPY),
];

static GLOBAL: LazyLock<Result<Registry>> = LazyLock::new(|| {
    let mut registry = Registry::new();
    let mut found: Vec<_> = inventory::iter::<Registration>().collect();
    // The linker's order is arbitrary, and a message should not be.
    found.sort_by_key(|registration| (registration.key, registration.type_name()));
    found.into_iter().try_for_each(|registration| registry.register(*registration))?;
    inventory::iter::<macros::Unsaved>().for_each(|unsaved| registry.ignore(unsaved.0()));
    declare::declare_all(&mut registry)?;
    *registry.templates_mut() = Templates::declared()?;
    Ok(registry)
});

/// A set of saved types. Most games never see one: the derive fills a program-wide registry,
/// which every call uses unless its options name another. A clone is cheap.
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
/// use save_hecs::{Registry, registration};
///
/// let mut registry = Registry::global()?;
/// registry.register(registration!(u32, "my-mod/score"))?;
///
/// let mut world = hecs::World::new();
/// world.spawn((7u32,));
/// let snapshot = world.snapshot_with(SnapshotOptions::new().registry(&registry))?;
/// assert_eq!(snapshot.entity_count()?, 1);
///
/// assert!(registry.unregister("my-mod/score").is_some());
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone)]
pub struct Registry(Arc<Tables>);

#[derive(Clone, Default)]
struct Tables {
    entries: Vec<Registration>,
    by_type: TypeIdMap<TypeStatus>,
    by_key: HashMap<&'static str, usize>,
    evolution: Evolution,
    templates: Templates,
}

/// What a registry knows of a component type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TypeStatus {
    /// Its position in [`Registry::entries`].
    Saved(usize),
    Unsaved,
    Forgotten,
}

impl Registry {
    /// A registry with none of the game's types.
    pub fn new() -> Self {
        let mut registry = Self(Arc::default());
        BUILT_IN.into_iter().for_each(|registration| registry.insert(registration));
        registry.declare_unsaved::<Transient>();
        registry.declare_unsaved::<Unknown>();
        registry.declare_unsaved::<RestoredFrom>();
        registry
    }

    /// A copy of the program-wide registry, which holds every type that derives [`Saveable`]
    /// or is named in [`register!`](crate::register).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Registry`] if two types have one key, or one type has two.
    pub fn global() -> Result<Self> {
        GLOBAL.clone()
    }

    /// The registry that a call uses. It must hold something: the linker drops the
    /// registrations of a crate that is never named, and a save without them would be empty.
    pub(crate) fn or_global(given: Option<&Self>) -> Result<Self> {
        let registry = given.cloned().map_or_else(Self::global, Ok)?;
        if registry.entries().len() == BUILT_IN.len() {
            let message = "no type is registered; derive `Saveable`, and if your components are in a crate \
                           that the program never names, add `use that_crate as _;`";
            return Err(Error::new(ErrorKind::Registry, message));
        }
        Ok(registry)
    }

    /// Adds a type: `T::REGISTRATION` if it derives, otherwise what
    /// [`registration!`](crate::registration) makes.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Registry`] if the type, its key or an alias is taken, or a key is empty
    /// or starts with `$`.
    pub fn register(&mut self, new: Registration) -> Result<()> {
        let refuse = |message: String| Err(Error::new(ErrorKind::Registry, message));
        let name = new.type_name();
        for key in new.keys() {
            if key.is_empty() || key.starts_with('$') {
                return refuse(format!(
                    "`{name}` cannot have the key {key:?}: it is empty or starts with `$`"
                ));
            }
            if let Some((_, other)) = self.by_key(key) {
                return refuse(format!(
                    "`{}` and `{name}` both have the key {key:?}; give one another key",
                    other.type_name()
                ));
            }
        }
        if let Some(other) = self.by_type(new.component_id()) {
            return refuse(format!(
                "`{name}` is registered as both {:?} and {:?}; keep one as an alias",
                other.key, new.key
            ));
        }
        self.check_version_of(&new)?;
        match new.structure {
            Structure::Shared(shared, key, aliases) => {
                self.register((shared.same_as)(key).aliases(aliases))?
            }
            Structure::Relation(relation) => {
                relation.component_types().into_iter().for_each(|id| self.ignore(id))
            }
            Structure::None | Structure::System(_) => {}
        }
        self.insert(new);
        Ok(())
    }

    /// Removes the type with this key. Its saved values then load as unknown data, which is
    /// kept and written back.
    pub fn unregister(&mut self, key: &str) -> Option<Registration> {
        let (position, _) = self.by_key(key).filter(|(_, entry)| !entry.is_built_in())?;
        let tables = Arc::make_mut(&mut self.0);
        let mut entries = std::mem::take(&mut tables.entries);
        let removed = entries.remove(position);
        tables.by_key.clear();
        tables.by_type.remove(&removed.component_id());
        entries.into_iter().for_each(|entry| self.insert(entry));
        if let Structure::Shared(_, key, _) = removed.structure {
            self.unregister(key);
        }
        Some(removed)
    }

    /// Does what [`unsaved!`](crate::unsaved) does, for this registry.
    pub fn declare_unsaved<T: Component>(&mut self) {
        self.ignore(TypeId::of::<T>());
    }

    fn ignore(&mut self, id: TypeId) {
        Arc::make_mut(&mut self.0).by_type.entry(id).or_insert(TypeStatus::Unsaved);
    }

    fn insert(&mut self, registration: Registration) {
        let tables = Arc::make_mut(&mut self.0);
        let position = tables.entries.len();
        tables.by_type.insert(registration.component_id(), TypeStatus::Saved(position));
        tables.by_key.extend(registration.keys().map(|key| (key, position)));
        tables.entries.push(registration);
    }

    pub(crate) fn templates(&self) -> &Templates {
        &self.0.templates
    }

    pub(crate) fn templates_mut(&mut self) -> &mut Templates {
        &mut Arc::make_mut(&mut self.0).templates
    }

    /// Whether one is a clone of the other, and neither has changed since.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn entries(&self) -> &[Registration] {
        &self.0.entries
    }

    #[inline]
    pub(crate) fn status(&self, id: TypeId) -> TypeStatus {
        self.0.by_type.get(&id).copied().unwrap_or(TypeStatus::Forgotten)
    }

    pub(crate) fn by_type(&self, id: TypeId) -> Option<&Registration> {
        if let TypeStatus::Saved(position) = self.status(id) {
            Some(&self.0.entries[position])
        } else {
            None
        }
    }

    /// The entry with this key or alias, and its position.
    pub(crate) fn by_key(&self, key: &str) -> Option<(usize, &Registration)> {
        self.0.by_key.get(key).map(|&position| (position, &self.0.entries[position]))
    }

    pub(crate) fn evolution(&self) -> &Evolution {
        &self.0.evolution
    }

    pub(crate) fn evolution_mut(&mut self) -> &mut Evolution {
        &mut Arc::make_mut(&mut self.0).evolution
    }

    /// What identifies a column of `entry`'s values as they are today.
    pub(crate) fn column_info(&self, entry: &Registration, role: Role) -> ColumnInfo {
        ColumnInfo {
            role,
            key: entry.key.to_owned(),
            version: entry.version,
            data_version: self.data_version(),
        }
    }

    /// The game's keys, in order.
    pub(crate) fn known_keys(&self) -> Vec<String> {
        let mut keys: Vec<_> =
            self.entries()[BUILT_IN.len()..].iter().map(|entry| entry.key.to_owned()).collect();
        keys.sort_unstable();
        keys
    }
}

impl Default for Registry {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Registry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(&self.entries()[BUILT_IN.len()..]).finish()
    }
}
