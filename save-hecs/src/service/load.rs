//! Tells the service which steps of a restore belong on which thread.

use std::ops::ControlFlow;

use save_core::service::{Host, Load, Stage};

use super::SaveGame;
use crate::file::Meta;
use crate::untaken::carried::Carried;
use crate::world::ledger::Ledger;
use crate::{Decoded, Reserved, RestoreOptions, Restored, Result, SaveWorld, Snapshot, Staged};

/// A restore under way.
pub(super) struct WorldLoad(Box<Step>);

#[allow(clippy::large_enum_variant, reason = "it lives in a box")]
enum Step {
    Read(Snapshot, RestoreOptions),
    Staged(Staged),
    Reserved(Reserved),
    Decoded(Decoded),
}

impl From<Step> for WorldLoad {
    fn from(step: Step) -> Self {
        Self(Box::new(step))
    }
}

impl Load for WorldLoad {
    type Restored = Restored;

    fn stage(&self) -> Stage {
        match *self.0 {
            Step::Read(..) | Step::Staged(_) => Stage::Checking,
            Step::Reserved(_) | Step::Decoded(_) => Stage::Building,
        }
    }

    fn work(self) -> Result<Self> {
        Ok(Self::from(match *self.0 {
            Step::Read(snapshot, options) => Step::Staged(Staged::new(&snapshot, options)?),
            Step::Reserved(reserved) => Step::Decoded(reserved.decode()),
            step @ (Step::Staged(_) | Step::Decoded(_)) => step,
        }))
    }
}

pub(super) struct Hosted<'a, G>(pub &'a mut G, pub &'a mut Carried);

impl<G: SaveGame> Host<WorldLoad> for Hosted<'_, G> {
    fn capture(&mut self) -> Result<Snapshot> {
        self.0.world().learn_type_names();
        let _loan = self.1.lend_to(self.0.world());
        self.0.capture()
    }

    fn describe(&mut self, meta: &mut Meta) -> Result<()> {
        self.0.describe(meta)
    }

    #[cfg(feature = "thumbnails")]
    fn screenshot(&mut self) -> Option<super::Frame> {
        self.0.screenshot()
    }

    fn begin(&mut self, snapshot: Snapshot) -> WorldLoad {
        Step::Read(snapshot, self.0.restore_options()).into()
    }

    fn advance(&mut self, load: WorldLoad) -> Result<ControlFlow<Restored, WorldLoad>> {
        let next = match *load.0 {
            Step::Staged(staged) => Step::Reserved(staged.reserve(self.0.world())?),
            Step::Decoded(decoded) => {
                let may_be_exact = decoded.may_be_exact();
                let mut restored = self.0.commit(decoded)?;
                *self.1 = Carried::of(restored.uncarried.take());
                // After an exact load the ledger's entity must stay, as it did in the saved game.
                if !may_be_exact {
                    Ledger::forget_taken(self.0.world());
                }
                return Ok(ControlFlow::Break(restored));
            }
            step @ (Step::Read(..) | Step::Reserved(_)) => step,
        };
        Ok(ControlFlow::Continue(next.into()))
    }

    fn cancel(&mut self, load: WorldLoad) {
        if let Step::Decoded(decoded) = *load.0 {
            decoded.cancel(self.0.world());
        }
    }
}
