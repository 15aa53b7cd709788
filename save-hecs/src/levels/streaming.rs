//! The methods that a game calls on its world for the scenes that are not live.

use std::any::Any;
use std::collections::BTreeSet;

use hecs::World;

use super::data_section::{self, scene_of};
use super::methods::LevelOptions;
use super::scene::{data, replace};
use super::state::LevelState;
use crate::capture::options::SnapshotOptions;
use crate::world::ledger::Ledger;
use crate::{Result, Snapshot};

/// What a game does with a scene without entering it, as methods of [`World`].
///
/// ```standalone_crate
/// use save_hecs::prelude::*;
///
/// #[derive(Saveable, serde::Serialize, serde::Deserialize)]
/// #[saveable("voxels")]
/// struct Voxels(Vec<u8>);
///
/// save_hecs::scene!("chunk/*", |_| Ok(()));
///
/// let mut world = hecs::World::new();
/// world.set_scene_data("chunk/7", &Voxels(vec![1; 4096]))?;
/// assert_eq!(world.stored_scenes()?, ["chunk/7"]);
///
/// world.prepare_scene("chunk/7");
/// # let began = std::time::Instant::now();
/// while !world.is_scene_ready("chunk/7") {
/// #   assert!(began.elapsed().as_secs() < 60, "the scene never became ready");
///     // Play a frame.
/// }
/// assert_eq!(world.scene_data::<Voxels>("chunk/7")?.unwrap().0[0], 1);
///
/// world.reset_scene("chunk/7")?;
/// assert!(world.scene_data::<Voxels>("chunk/7")?.is_none());
/// # Ok::<(), save_hecs::Error>(())
/// ```
pub trait Streaming {
    /// Begins to read and unpack a stored scene and its data, off the game's thread. It changes
    /// nothing that the game can see, and may be called every frame. A failure shows when the scene
    /// is entered.
    fn prepare_scene(&self, name: &str);

    /// Whether entering the scene, or reading its data, will now not wait for the storage. It asks for
    /// the scene if [`Streaming::prepare_scene`] has not. The answer depends on timing, so a lockstep
    /// game must not act on it.
    fn is_scene_ready(&self, name: &str) -> bool;

    /// The scenes that are not live and have been visited or hold data, in order.
    ///
    /// # Errors
    ///
    /// Those of reading the index in the save's packs.
    fn stored_scenes(&self) -> Result<Vec<String>>;

    /// Forgets a scene's record, data, flags and counters, so that it is next built as authored.
    /// Its entities count as despawned. What the player has taken from it stays where it is.
    ///
    /// # Errors
    ///
    /// [`AlreadyExists`](crate::ErrorKind::AlreadyExists) if it is live.
    fn reset_scene(&mut self, name: &str) -> Result<()>;

    /// Replaces a scene's record and data with those in an `older` save, as when its own are damaged.
    /// Its flags and counters stay. References into it are dead, and those out of it are lost unless
    /// their target had a [`StableId`](crate::StableId).
    ///
    /// # Errors
    ///
    /// [`AlreadyExists`](crate::ErrorKind::AlreadyExists) if it is live,
    /// [`NotFound`](crate::ErrorKind::NotFound) if it is live in that save or not in it, and those
    /// of reading it there. The world is then as it was.
    fn accept_older_scene(&mut self, name: &str, older: &Snapshot) -> Result<()>;

    /// The value of a `Saveable` type that a scene holds, live or not. Migration steps apply to it as
    /// to a resource.
    ///
    /// # Errors
    ///
    /// [`NotFound`](crate::ErrorKind::NotFound) if there is no such scene,
    /// [`Registry`](crate::ErrorKind::Registry) if `T` is not registered, and those of a
    /// [`restore`](crate::SaveWorld::restore).
    fn scene_data<T: Any>(&self, scene: &str) -> Result<Option<T>> {
        self.scene_data_with(scene, LevelOptions::new())
    }

    /// [`Streaming::scene_data`] with a registry, threads, or a context for migration steps.
    ///
    /// # Errors
    ///
    /// As [`Streaming::scene_data`].
    fn scene_data_with<T: Any>(&self, scene: &str, options: LevelOptions<'_>) -> Result<Option<T>>;

    /// Gives a scene a value, in place of any of that type. This does not count as a visit.
    ///
    /// # Errors
    ///
    /// [`Unsavable`](crate::ErrorKind::Unsavable) if it refers to an entity, and those of
    /// [`Streaming::scene_data`] and of a [`snapshot`](crate::SaveWorld::snapshot). The scene is then
    /// as it was.
    fn set_scene_data<T: Any>(&mut self, scene: &str, value: &T) -> Result<()> {
        self.set_scene_data_with(scene, value, LevelOptions::new())
    }

    /// [`Streaming::set_scene_data`] with options.
    ///
    /// # Errors
    ///
    /// As [`Streaming::set_scene_data`].
    fn set_scene_data_with<T: Any>(
        &mut self,
        scene: &str,
        value: &T,
        options: LevelOptions<'_>,
    ) -> Result<()>;

    /// Removes a scene's value of that type, if it has one.
    ///
    /// # Errors
    ///
    /// As [`Streaming::scene_data`].
    fn remove_scene_data<T: Any>(&mut self, scene: &str) -> Result<()> {
        self.remove_scene_data_with::<T>(scene, LevelOptions::new())
    }

    /// [`Streaming::remove_scene_data`] with options.
    ///
    /// # Errors
    ///
    /// As [`Streaming::scene_data`].
    fn remove_scene_data_with<T: Any>(
        &mut self,
        scene: &str,
        options: LevelOptions<'_>,
    ) -> Result<()>;
}

impl Streaming for World {
    fn prepare_scene(&self, name: &str) {
        self.is_scene_ready(name);
    }

    fn is_scene_ready(&self, name: &str) -> bool {
        let is_ready = Ledger::read(self, |ledger| {
            let has_record = ledger.stored.read_ahead(name);
            ledger.stored.read_ahead(&data_section::name_for(name)) && has_record
        });
        is_ready.unwrap_or(true)
    }

    fn stored_scenes(&self) -> Result<Vec<String>> {
        Ledger::check_scenes(self)?;
        let stored = Ledger::read(self, |ledger| ledger.stored.view()).unwrap_or_default();
        let scenes = LevelState::read(self, |levels| levels.scenes.clone()).unwrap_or_default();
        let mut names = BTreeSet::new();
        for section in stored.names()? {
            if !scenes.is_live(scene_of(&section)) {
                names.insert(scene_of(&section).to_owned());
            }
        }
        Ok(Vec::from_iter(names))
    }

    fn reset_scene(&mut self, name: &str) -> Result<()> {
        replace::reset(self, name)
    }

    fn accept_older_scene(&mut self, name: &str, older: &Snapshot) -> Result<()> {
        replace::accept_older(self, name, older)
    }

    fn scene_data_with<T: Any>(&self, scene: &str, options: LevelOptions<'_>) -> Result<Option<T>> {
        Ok(data::Key::of::<T>(scene, &options)?.read(self)?.take_resource())
    }

    fn set_scene_data_with<T: Any>(
        &mut self,
        scene: &str,
        value: &T,
        options: LevelOptions<'_>,
    ) -> Result<()> {
        let value = SnapshotOptions::new().resource(value);
        data::Key::of::<T>(scene, &options)?.write(self, Some(value))
    }

    fn remove_scene_data_with<T: Any>(
        &mut self,
        scene: &str,
        options: LevelOptions<'_>,
    ) -> Result<()> {
        data::Key::of::<T>(scene, &options)?.write(self, None)
    }
}
