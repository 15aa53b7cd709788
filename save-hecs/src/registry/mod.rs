//! Which types are saved, and under which keys.
//!
//! A [`Registration`] is plain data: a key and a few function pointers, which are all that is
//! compiled for a saved type (`per_type.rs`). The macros hand registrations and
//! [`Declaration`]s to the linker, and the program-wide [`Registry`] is made of those on first use.
//! A registry knows no feature. Features keep their tables in it by type, and add themselves when a
//! type or a declaration needs them.

pub(crate) mod access;
pub(crate) mod copy;
pub(crate) mod macros;
pub(crate) mod per_type;
pub(crate) mod registration;

use std::any::TypeId;
use std::sync::{Arc, LazyLock};

use foldhash::HashMap;
use hecs::{Component, TypeIdMap};
use save_core::codec::Plain;
use save_core::snapshot::{ColumnInfo, NAME_KEY, NestedVersions, Role};
use save_core::sort;

use crate::markers::{
    EMPTIED_KEY, Emptied, LASTING_KEY, Lasting, PERSISTENT_KEY, Persistent, RestoredFrom, StableId,
    Transient, Unknown,
};
use crate::report::Dropped;
use crate::type_map::TypeMap;
use crate::{Error, ErrorKind, Result};
use copy::Copier;
use macros::{Declaration, Unsaved};
use registration::{Companion, Registration, TypeFeature};

pub(crate) const MARKERS: [Registration; 4] = [
    Registration::of::<StableId>(NAME_KEY),
    Registration::of::<Lasting>(LASTING_KEY),
    Registration::direct::<Plain<Persistent>>(PERSISTENT_KEY, Copier::<Persistent>::COPY)
        .persistent(),
    Registration::direct::<Plain<Emptied>>(EMPTIED_KEY, Copier::<Emptied>::COPY),
];

static GLOBAL: LazyLock<Result<Registry>> = LazyLock::new(Registry::from_linker);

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
    data_version: u32,
    /// The version of each entry.
    versions: NestedVersions,
    /// What the game no longer wants: a key and a path in it, which is empty for all of it.
    drops: Vec<(String, String)>,
    refuses_unknown_keys: bool,
    admission_checks: Vec<AdmissionCheck>,
    features: TypeMap,
}

/// A feature's reason to refuse a type that is being registered.
type AdmissionCheck = fn(&Registry, &Registration) -> Result<()>;

/// What a registry knows of a component type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TypeStatus {
    /// Its position in [`Registry::entries`].
    Saved(usize),
    /// It is left out of saves on purpose.
    Unsaved,
    Forgotten,
}

impl Registry {
    /// A registry with none of the game's types.
    pub fn new() -> Self {
        let versions = NestedVersions::new(Vec::new());
        let mut registry = Self(Arc::new(Tables { versions, ..Tables::default() }));
        for marker in MARKERS {
            registry.insert(marker);
        }
        registry.declare_unsaved::<Transient>();
        registry.declare_unsaved::<Unknown>();
        registry.declare_unsaved::<RestoredFrom>();
        for install in crate::DEFAULT_FEATURES {
            install(&mut registry);
        }
        registry
    }

    /// A copy of the program-wide registry, which holds every type that derives
    /// [`Saveable`](crate::Saveable) or is named in [`register!`](crate::register).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Registry`] if two types have one key, or one type has two.
    pub fn global() -> Result<Self> {
        GLOBAL.clone()
    }

    fn from_linker() -> Result<Self> {
        // The linker's order is arbitrary, and that of checks and error messages should not be.
        let mut registrations: Vec<_> = inventory::iter::<Registration>().collect();
        sort::by(&mut registrations, |a, b| (a.key, a.type_name()).cmp(&(b.key, b.type_name())));
        let mut declarations: Vec<_> = inventory::iter::<Declaration>().collect();
        sort::by(&mut declarations, |a, b| a.0.cmp(b.0));

        let mut registry = Self::new();
        for registration in registrations {
            registry.register(*registration)?;
        }
        for Unsaved(type_id) in inventory::iter::<Unsaved> {
            registry.ignore(type_id());
        }
        for Declaration(_, declare) in declarations {
            declare(&mut registry)?;
        }
        Ok(registry)
    }

    /// The registry that a call uses. It must hold something: the linker drops the
    /// registrations of a crate that is never named, and a save without them would be empty.
    pub(crate) fn or_global(given: Option<&Self>) -> Result<Self> {
        let registry = given.cloned().map_or_else(Self::global, Ok)?;
        if registry.game_entries().next().is_none() {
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
        if let Some(conflict) = self.conflict_with(&new) {
            return Err(Error::new(ErrorKind::Registry, conflict));
        }
        for check in &self.0.admission_checks {
            check(self, &new)?;
        }
        if let Some(Companion { key, aliases, registration }) = new.companion {
            self.register(registration(key).aliases(aliases))?;
        }
        if let Some(feature) = new.feature {
            feature.install(self);
        }
        self.insert(new);
        Ok(())
    }

    fn conflict_with(&self, new: &Registration) -> Option<String> {
        let name = new.type_name();
        for key in new.keys() {
            if key.is_empty() || key.starts_with('$') {
                return Some(format!(
                    "`{name}` cannot have the key {key:?}: it is empty or starts with `$`"
                ));
            }
            if let Some((_, other)) = self.by_key(key) {
                return Some(format!(
                    "`{}` and `{name}` both have the key {key:?}; give one another key",
                    other.type_name()
                ));
            }
        }
        let other = self.by_type(new.component_id())?;
        Some(format!(
            "`{name}` is registered as both {:?} and {:?}; keep one as an alias",
            other.key, new.key
        ))
    }

    /// Removes the type with this key. Its saved values then load as unknown data, which is
    /// kept and written back.
    pub fn unregister(&mut self, key: &str) -> Option<Registration> {
        let (position, _) = self.by_key(key).filter(|(_, entry)| !entry.is_built_in())?;
        let tables = self.tables_mut();
        let mut entries = std::mem::take(&mut tables.entries);
        let removed = entries.remove(position);
        tables.by_key.clear();
        tables.versions.set(removed.key, 1);
        tables.by_type.remove(&removed.component_id());
        // The positions of those after it have changed.
        for entry in entries {
            self.insert(entry);
        }
        if let Some(companion) = removed.companion {
            self.unregister(companion.key);
        }
        Some(removed)
    }

    /// Does what [`unsaved!`](crate::unsaved) does, for this registry.
    pub fn declare_unsaved<T: Component>(&mut self) {
        self.ignore(TypeId::of::<T>());
    }

    /// Does what [`dropped!`](crate::dropped) does, for this registry. Without `paths`, the whole
    /// component is dropped.
    pub fn declare_dropped(&mut self, key: &str, paths: &[&str]) {
        let paths = if paths.is_empty() { &[""] } else { paths };
        for &path in paths {
            self.tables_mut().drops.push((key.to_owned(), path.to_owned()));
        }
    }

    /// Does what [`refuse_unknown_keys!`](crate::refuse_unknown_keys) does, for this registry.
    pub fn refuse_unknown_keys(&mut self) {
        self.tables_mut().refuses_unknown_keys = true;
    }

    pub(crate) fn refuses_unknown_keys(&self) -> bool {
        self.0.refuses_unknown_keys
    }

    /// The version of the game's data: that of its last step of the whole save, or 0.
    pub fn data_version(&self) -> u32 {
        self.0.data_version
    }

    fn tables_mut(&mut self) -> &mut Tables {
        Arc::make_mut(&mut self.0)
    }

    /// [`Registry::declare_unsaved`] for a type that cannot be named.
    pub(crate) fn ignore(&mut self, id: TypeId) {
        self.tables_mut().by_type.entry(id).or_insert(TypeStatus::Unsaved);
    }

    /// Adds a type without any check, as the library's own with their `$` keys need.
    pub(crate) fn insert(&mut self, registration: Registration) {
        let tables = self.tables_mut();
        let position = tables.entries.len();
        tables.by_type.insert(registration.component_id(), TypeStatus::Saved(position));
        tables.by_key.extend(registration.keys().map(|key| (key, position)));
        tables.versions.set(registration.key, registration.version);
        tables.entries.push(registration);
    }

    pub(crate) fn raise_data_version(&mut self, to: u32) {
        self.tables_mut().data_version = to.max(self.data_version());
    }

    pub(crate) fn add_admission_check(&mut self, check: AdmissionCheck) {
        self.tables_mut().admission_checks.push(check);
    }

    /// The tables that features keep here.
    pub(crate) fn features(&self) -> &TypeMap {
        &self.0.features
    }

    pub(crate) fn features_mut(&mut self) -> &mut TypeMap {
        &mut self.tables_mut().features
    }

    /// Whether one is a clone of the other, and neither has changed since.
    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn entries(&self) -> &[Registration] {
        &self.0.entries
    }

    /// The entries that are not the library's own.
    pub(crate) fn game_entries(&self) -> impl Iterator<Item = &Registration> {
        self.entries().iter().filter(|entry| !entry.is_built_in())
    }

    /// The entries whose [`TypeFeature`] is a `T`, each with its position and that feature.
    pub(crate) fn entries_with<T: TypeFeature>(
        &self,
    ) -> impl Iterator<Item = (usize, &Registration, &'static T)> {
        let entries = self.entries().iter().enumerate();
        entries.filter_map(|(position, entry)| Some((position, entry, entry.feature()?)))
    }

    #[inline]
    pub(crate) fn status(&self, id: TypeId) -> TypeStatus {
        self.0.by_type.get(&id).copied().unwrap_or(TypeStatus::Forgotten)
    }

    pub(crate) fn by_type(&self, id: TypeId) -> Option<&Registration> {
        match self.status(id) {
            TypeStatus::Saved(position) => Some(&self.0.entries[position]),
            TypeStatus::Unsaved | TypeStatus::Forgotten => None,
        }
    }

    /// The entry with this key or alias, and its position.
    pub(crate) fn by_key(&self, key: &str) -> Option<(usize, &Registration)> {
        self.0.by_key.get(key).map(|&position| (position, &self.0.entries[position]))
    }

    /// The key that `key` is an alias of, or `key` itself.
    pub(crate) fn canonical<'a>(&self, key: &'a str) -> &'a str {
        self.by_key(key).map_or(key, |(_, entry)| entry.key)
    }

    /// Whether the game has declared that it no longer wants `path` of `key`.
    pub(crate) fn is_dropped(&self, key: &str, path: &str) -> bool {
        for (dropped_key, dropped_path) in &self.0.drops {
            if self.canonical(dropped_key) != self.canonical(key) {
                continue;
            }
            // Dropping `items` covers `items[].weight`, but not `items_seen`.
            let Some(rest) = path.strip_prefix(dropped_path.as_str()) else { continue };
            if rest.is_empty() || !dropped_path.is_empty() && rest.starts_with(['.', '[']) {
                return true;
            }
        }
        false
    }

    /// The report that a load left out `field` of `key`.
    pub(crate) fn dropped(&self, key: &str, field: String) -> Dropped {
        let declared = self.is_dropped(key, &field);
        Dropped { component: self.canonical(key).to_owned(), field, declared }
    }

    /// What identifies a column of `entry`'s values as they are today.
    pub(crate) fn column_info(&self, entry: &Registration, role: Role) -> ColumnInfo {
        ColumnInfo {
            role,
            key: entry.key.to_owned(),
            version: entry.version,
            data_version: self.data_version(),
            nested: if entry.is_built_in() { Default::default() } else { self.versions().clone() },
        }
    }

    /// The version that each type has today, wherever it is nested.
    pub(crate) fn versions(&self) -> &NestedVersions {
        &self.0.versions
    }

    /// The game's keys, in order.
    pub(crate) fn known_keys(&self) -> Vec<String> {
        let mut keys = Vec::with_capacity(self.entries().len());
        keys.extend(self.game_entries().map(|entry| entry.key.to_owned()));
        sort::by(&mut keys, Ord::cmp);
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
        f.debug_list().entries(self.game_entries()).finish()
    }
}
