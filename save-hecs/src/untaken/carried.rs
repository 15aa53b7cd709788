//! The untaken resources that the service holds for a world which must not gain an entity.

use std::cell::RefCell;
use std::fmt;

use hecs::World;

use super::{Uncarried, Untaken};

#[derive(Default)]
pub(crate) struct Carried(Vec<Untaken>);

thread_local! {
    /// The address of a world, and what its snapshots are to carry. The game takes the snapshot
    /// itself, with options that the service never sees.
    static LENT: RefCell<(usize, Vec<Untaken>)> = const { RefCell::new((0, Vec::new())) };
}

impl Carried {
    /// Takes over those of a restore, if it has left any.
    pub(crate) fn of(uncarried: Option<Uncarried>) -> Self {
        Self(uncarried.map_or_else(Vec::new, |mut it| std::mem::take(&mut it.resources)))
    }

    /// Adds them to this thread's snapshots of `world`, until the result is dropped.
    pub(crate) fn lend_to(&self, world: &World) -> Loan {
        LENT.set((std::ptr::from_ref(world).addr(), self.0.clone()));
        Loan
    }
}

impl fmt::Debug for Carried {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|resource| &resource.info.key)).finish()
    }
}

pub(crate) struct Loan;

impl Drop for Loan {
    fn drop(&mut self) {
        LENT.take();
    }
}

/// What the service carries for `world`, while it asks the game for a snapshot.
pub(crate) fn lent_to(world: &World) -> Vec<Untaken> {
    let address = std::ptr::from_ref(world).addr();
    LENT.with_borrow(|(owner, lent)| if *owner == address { lent.clone() } else { Vec::new() })
}
