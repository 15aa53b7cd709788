//! How a snapshot goes into a world.

use std::fmt;

use crate::Threads;
use crate::context::Context;
use crate::extension::settings::{OnDuplicate, RestoreSettings};
use crate::registry::Registry;
use crate::report::Restored;
use crate::state::SavedState;
use crate::world::scope::Scope;

/// What [`RestoreOptions`] borrow of the game: `()` for nothing, `&mut dyn Context`, or either
/// paired with a [`SavedState`].
///
/// Options that borrow nothing can go to another thread, so only those are taken by
/// [`Staged::new`](crate::Staged::new). No other type can implement it.
pub trait OptionalContext: sealed::Sealed {}

impl OptionalContext for () {}
impl OptionalContext for &mut dyn Context {}
impl<C: OptionalContext, S: SavedState> OptionalContext for (C, &mut S) {}

mod sealed {
    use crate::context::Context;
    use crate::report::Restored;
    use crate::state::SavedState;

    pub trait Sealed {
        fn get(&mut self) -> Option<&mut dyn Context>;

        fn fill_state(&mut self, _: &mut Restored) {}
    }

    impl Sealed for () {
        fn get(&mut self) -> Option<&mut dyn Context> {
            None
        }
    }

    impl Sealed for &mut dyn Context {
        fn get(&mut self) -> Option<&mut dyn Context> {
            Some(*self)
        }
    }

    impl<C: Sealed, S: SavedState> Sealed for (C, &mut S) {
        fn get(&mut self) -> Option<&mut dyn Context> {
            self.0.get()
        }

        fn fill_state(&mut self, restored: &mut Restored) {
            self.0.fill_state(restored);
            self.1.fill(restored);
        }
    }
}

/// How [`restore_with`](crate::SaveWorld::restore_with) and
/// [`merge_with`](crate::SaveWorld::merge_with) work.
///
/// A call that cannot honour an option fails with [`Unsupported`](crate::ErrorKind::Unsupported).
#[derive(Clone, Default)]
#[must_use]
pub struct RestoreOptions<C: OptionalContext = ()> {
    pub(crate) settings: RestoreSettings,
    context: C,
}

impl RestoreOptions {
    /// The options of [`restore`](crate::SaveWorld::restore).
    pub fn new() -> Self {
        Self::default()
    }

    /// Calls the hooks of `context`, and gives it to [saved forms](crate::SavedForm).
    pub fn context(self, context: &mut dyn Context) -> RestoreOptions<&mut dyn Context> {
        RestoreOptions { settings: self.settings, context }
    }
}

impl<'s, S: SavedState> RestoreOptions<((), &'s mut S)> {
    /// Calls the hooks of `context`, and gives it to [saved forms](crate::SavedForm).
    pub fn context(
        self,
        context: &mut dyn Context,
    ) -> RestoreOptions<(&mut dyn Context, &'s mut S)> {
        RestoreOptions { settings: self.settings, context: (context, self.context.1) }
    }
}

impl<C: OptionalContext> RestoreOptions<C> {
    /// Sets the game's declared [state](SavedState) along with the world, or leaves both as they
    /// are. In a [`Staged`](crate::Staged) restore, use [`Decoded::state`](crate::Decoded::state).
    pub fn state<S: SavedState>(mut self, state: &mut S) -> RestoreOptions<(C, &mut S)> {
        self.settings.state.extend(S::FIELDS);
        RestoreOptions { settings: self.settings, context: (self.context, state) }
    }

    /// Names the entities to replace. A snapshot of a query or a list needs this.
    pub fn scope(mut self, scope: Scope) -> Self {
        self.settings.scope = Some(scope);
        self
    }

    /// Says what a merge does with a name that is already live.
    pub fn on_duplicate(mut self, on_duplicate: OnDuplicate) -> Self {
        self.settings.on_duplicate = Some(on_duplicate);
        self
    }

    /// Fills [`Restored::handles`](crate::Restored::handles).
    pub fn map_handles(mut self) -> Self {
        self.settings.map_handles = true;
        self
    }

    /// Skips the components that cannot be read, and lists them in
    /// [`Restored::skipped`](crate::Restored::skipped).
    pub fn salvage(mut self) -> Self {
        self.settings.salvage = true;
        self
    }

    /// Uses this registry, not the program-wide one.
    pub fn registry(mut self, registry: &Registry) -> Self {
        self.settings.registry = Some(registry.clone());
        self
    }

    /// Limits the threads that the restore uses, for decoding and for all else.
    pub fn threads(mut self, threads: Threads) -> Self {
        self.settings.threads = threads;
        self
    }

    pub(crate) fn parts(&mut self) -> (RestoreSettings, Option<&mut dyn Context>) {
        (std::mem::take(&mut self.settings), self.context.get())
    }

    /// The last step of a restore that has succeeded with these options.
    pub(crate) fn fill_state(&mut self, mut restored: Restored) -> Restored {
        self.context.fill_state(&mut restored);
        restored
    }
}

impl<C: OptionalContext> fmt::Debug for RestoreOptions<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RestoreOptions").field("settings", &self.settings).finish_non_exhaustive()
    }
}
