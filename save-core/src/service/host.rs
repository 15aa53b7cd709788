//! What the service needs of an ECS.

use std::ops::ControlFlow;

use super::Stage;
use crate::file::Meta;
use crate::{Result, Snapshot};

/// A load between the file and the world. It passes back and forth between the threads.
pub trait Load: Sized + Send + 'static {
    /// The report of a finished load.
    type Restored;

    /// What [`Self::work`] is about to do.
    fn stage(&self) -> Stage;

    /// The worker's turn. Once the load holds anything of the world's, it must
    /// keep an error for the host's turn rather than return it.
    fn work(self) -> Result<Self>;
}

/// The game's world. Every call is made on the game thread.
pub trait Host<L: Load> {
    /// The world.
    fn capture(&mut self) -> Result<Snapshot>;

    /// Fills in what the save menu shows.
    fn describe(&mut self, meta: &mut Meta) -> Result<()>;

    /// The picture to go with it.
    #[cfg(feature = "thumbnails")]
    fn screenshot(&mut self) -> Option<super::Frame> {
        None
    }

    /// Starts to load `snapshot`, leaving all work to the worker.
    fn begin(&mut self, snapshot: Snapshot) -> L;

    /// The game thread's turn. After an error the world is as it was.
    fn advance(&mut self, load: L) -> Result<ControlFlow<L::Restored, L>>;

    /// Gives back what a load that was called off holds of the world's.
    fn cancel(&mut self, load: L);
}
