//! The methods that a game calls on its world.

use hecs::{Entity, World};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::capture::options::SnapshotOptions;
use crate::context::Context;
use crate::ecs::type_names;
use crate::registry::Registry;
use crate::report::Restored;
use crate::restore::options::{OptionalContext, RestoreOptions};
use crate::rollback::hash;
use crate::world::{names, unknown};
use crate::{Result, Snapshot, Threads, capture, relink, restore};

/// Saving and loading, as methods of [`World`].
pub trait SaveWorld {
    /// Captures every entity that has a saveable component or a [`StableId`](crate::StableId)
    /// and is not [`Transient`](crate::Transient).
    ///
    /// `Copy` components are only copied; they are encoded by the first call that needs
    /// them, which can be on another thread.
    ///
    /// ```standalone_crate
    /// use save_hecs::prelude::*;
    /// # #[derive(Saveable, serde::Serialize, serde::Deserialize)]
    /// # #[saveable("health")]
    /// # struct Health(u32);
    ///
    /// let mut world = hecs::World::new();
    /// world.spawn((Health(7),));
    /// let snapshot = world.snapshot()?;
    /// let bytes = std::thread::spawn(move || snapshot.to_bytes()).join().unwrap()?;
    /// assert_eq!(Snapshot::from_bytes(&bytes)?.entity_count()?, 1);
    /// # Ok::<(), save_hecs::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Registry`](crate::ErrorKind::Registry) if the registrations conflict or there are none,
    /// [`DuplicateId`](crate::ErrorKind::DuplicateId) if two saved entities have one name, and
    /// [`Unsavable`](crate::ErrorKind::Unsavable), [`Limit`](crate::ErrorKind::Limit) or
    /// [`Panic`](crate::ErrorKind::Panic) if a value cannot be written.
    fn snapshot(&self) -> Result<Snapshot> {
        self.snapshot_with(SnapshotOptions::new())
    }

    /// [`SaveWorld::snapshot`] with a scope, resources or other options.
    ///
    /// # Errors
    ///
    /// As [`SaveWorld::snapshot`].
    fn snapshot_with(&self, options: SnapshotOptions<'_>) -> Result<Snapshot>;

    /// Replaces the entities in the snapshot's scope with those of the snapshot.
    ///
    /// A live entity whose [`StableId`](crate::StableId) is in the snapshot keeps its handle and
    /// its unsaved components. All others get handles that the world has never given out.
    ///
    /// ```standalone_crate
    /// use save_hecs::prelude::*;
    /// # #[derive(Saveable, serde::Serialize, serde::Deserialize)]
    /// # #[saveable("health")]
    /// # struct Health(u32);
    ///
    /// let mut world = hecs::World::new();
    /// let hero = world.spawn((StableId::new("hero"), Health(7)));
    /// let snapshot = world.snapshot()?;
    ///
    /// world.get::<&mut Health>(hero).unwrap().0 = 0;
    /// world.restore(&snapshot)?;
    /// assert_eq!(world.get::<&Health>(hero).unwrap().0, 7);
    /// # Ok::<(), save_hecs::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`Mismatch`](crate::ErrorKind::Mismatch) if a value does not fit its type,
    /// [`Scope`](crate::ErrorKind::Scope) if the snapshot needs one, and those of migrations,
    /// checks and damaged files. After any error the world is as it was.
    fn restore(&mut self, snapshot: &Snapshot) -> Result<Restored> {
        self.restore_with(snapshot, RestoreOptions::new())
    }

    /// [`SaveWorld::restore`] with hooks or other options.
    ///
    /// # Errors
    ///
    /// As [`SaveWorld::restore`].
    fn restore_with(
        &mut self,
        snapshot: &Snapshot,
        options: RestoreOptions<impl OptionalContext>,
    ) -> Result<Restored>;

    /// Adds the snapshot's entities beside the existing ones.
    ///
    /// # Errors
    ///
    /// As [`SaveWorld::restore`], and [`DuplicateId`](crate::ErrorKind::DuplicateId) if one of
    /// its names is already live.
    fn merge(&mut self, snapshot: &Snapshot) -> Result<Restored> {
        self.merge_with(snapshot, RestoreOptions::new())
    }

    /// [`SaveWorld::merge`] with hooks or other options.
    ///
    /// # Errors
    ///
    /// As [`SaveWorld::merge`].
    fn merge_with(
        &mut self,
        snapshot: &Snapshot,
        options: RestoreOptions<impl OptionalContext>,
    ) -> Result<Restored>;

    /// Links the references that wait for a name which is now in the world, and returns the
    /// entities that held them. While no such name has appeared it only looks at the names.
    ///
    /// A component that changes is written and read back, as by a load. A struct that derives
    /// [`Saveable`](crate::Saveable) keeps its own `#[serde(skip)]` fields, and its `Arc`s that hold
    /// no such reference.
    ///
    /// # Errors
    ///
    /// [`DuplicateId`](crate::ErrorKind::DuplicateId) if two entities have the name, or the error of a
    /// component that cannot be written. Nothing has changed then.
    fn resolve_references(&mut self) -> Result<Vec<Entity>>;

    /// [`SaveWorld::resolve_references`], also in components that have a
    /// [saved form](crate::SavedForm). One that changes is released and loaded again.
    ///
    /// # Errors
    ///
    /// As [`SaveWorld::resolve_references`].
    fn resolve_references_with(&mut self, context: &mut dyn Context) -> Result<Vec<Entity>>;

    /// Does for one value outside the world, such as a resource, what
    /// [`SaveWorld::resolve_references`] does inside it. Returns whether the value changed.
    ///
    /// # Errors
    ///
    /// As [`SaveWorld::resolve_references`].
    fn resolve_references_in<T>(&self, value: &mut T) -> Result<bool>
    where
        T: Serialize + DeserializeOwned + Send + Sync + 'static;

    /// A hash of all that a snapshot would hold, and of the handles of its entities.
    ///
    /// Worlds with the same handles and values have the same hash, in any process and on any
    /// platform, whatever the order of their archetypes, maps and sets. It finds accidents,
    /// not cheats.
    ///
    /// ```standalone_crate
    /// use save_hecs::prelude::*;
    /// # #[derive(Saveable, serde::Serialize, serde::Deserialize)]
    /// # #[saveable("health")]
    /// # struct Health(u32);
    ///
    /// let [mut ours, mut theirs] = [hecs::World::new(), hecs::World::new()];
    /// ours.spawn((Health(7),));
    /// let hero = theirs.spawn((Health(7),));
    /// assert_eq!(ours.state_hash()?, theirs.state_hash()?);
    ///
    /// theirs.get::<&mut Health>(hero).unwrap().0 -= 1;
    /// assert_ne!(ours.state_hash()?, theirs.state_hash()?);
    /// # Ok::<(), save_hecs::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As [`SaveWorld::snapshot`].
    fn state_hash(&self) -> Result<u64> {
        self.state_hash_with(SnapshotOptions::new())
    }

    /// [`SaveWorld::state_hash`] with a scope, resources or other options.
    ///
    /// # Errors
    ///
    /// As [`SaveWorld::snapshot`].
    fn state_hash_with(&self, options: SnapshotOptions<'_>) -> Result<u64>;

    /// The entity with this [`StableId`](crate::StableId), or of several the first in a query.
    ///
    /// Once a name has been found, asking again takes constant time. It searches the named entities
    /// while another `StableId` of that name exists, as in a second world or a field of the game's.
    fn find_stable(&self, name: &str) -> Option<Entity>;

    /// Lets the warning for a [forgotten](crate::Forgotten) derive name its type. hecs tells the
    /// names of a world's components only in a debug build, and only to a caller with `&mut World`;
    /// in other builds this does nothing. `Saves` and strict checkpoints call it themselves.
    fn learn_type_names(&mut self);

    /// Forgets the saved data whose keys were not registered when it was loaded, and returns
    /// how many values that was. An entity that had nothing else is despawned.
    fn purge_unknown(&mut self) -> usize;
}

impl SaveWorld for World {
    fn snapshot_with(&self, options: SnapshotOptions<'_>) -> Result<Snapshot> {
        capture::snapshot(self, &options)
    }

    fn restore_with(
        &mut self,
        snapshot: &Snapshot,
        mut options: RestoreOptions<impl OptionalContext>,
    ) -> Result<Restored> {
        let (settings, context) = options.parts();
        let restored = restore::restore(self, snapshot, settings, context)?;
        Ok(options.fill_state(restored))
    }

    fn merge_with(
        &mut self,
        snapshot: &Snapshot,
        mut options: RestoreOptions<impl OptionalContext>,
    ) -> Result<Restored> {
        options.settings.merge = true;
        self.restore_with(snapshot, options)
    }

    fn resolve_references(&mut self) -> Result<Vec<Entity>> {
        relink::resolve(self, None, Threads::All)
    }

    fn resolve_references_with(&mut self, context: &mut dyn Context) -> Result<Vec<Entity>> {
        relink::resolve(self, Some(context), Threads::All)
    }

    fn resolve_references_in<T>(&self, value: &mut T) -> Result<bool>
    where
        T: Serialize + DeserializeOwned + Send + Sync + 'static,
    {
        relink::resolve_in(self, value)
    }

    fn state_hash_with(&self, options: SnapshotOptions<'_>) -> Result<u64> {
        hash::state_hash(self, &options)
    }

    fn find_stable(&self, name: &str) -> Option<Entity> {
        names::find(self, name)
    }

    fn learn_type_names(&mut self) {
        type_names::learn(self);
    }

    fn purge_unknown(&mut self) -> usize {
        unknown::purge(self, &Registry::new())
    }
}
