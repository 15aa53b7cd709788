//! Gets the blocks of one column into their batches in order, whichever threads decode them.
//!
//! A batch takes a type's values in order, and from one thread at a time. The block whose turn it is
//! is decoded straight into the batches. One that comes early is decoded into a `Vec` and left for
//! the thread that has the turn, so no thread ever waits.

use std::sync::{Mutex, MutexGuard, PoisonError};

use hecs::ColumnBatchBuilder;
use save_core::codec::{Decoder, Report, Values};

use crate::Result;
use crate::registry::access::{Direct, Sink};
use crate::world::layout::{Batch, Layout};

/// Where the next values of a column go: so many into this batch, so many into that.
pub(super) struct Route<'a> {
    direct: Direct,
    batches: &'a [Batch],
    /// The runs that are not used up, each a length and a batch.
    runs: &'a [(u32, usize)],
    /// How much of the first run is.
    used: usize,
    /// The index in the column of the next value.
    next: usize,
}

impl<'a> Route<'a> {
    /// The batch of the next values, and how many of at most `most` go there.
    fn advance(&mut self, most: usize) -> Option<(usize, &'a ColumnBatchBuilder)> {
        let &(len, batch) = self.runs.first()?;
        let count = most.min(len as usize - self.used);
        self.used += count;
        self.next += count;
        if self.used == len as usize {
            self.runs = &self.runs[1..];
            self.used = 0;
        }
        (count > 0).then_some((count, &self.batches[batch].builder))
    }

    /// Decodes a block of `len` values into the batches.
    pub(super) fn read(
        &mut self,
        decoder: &Decoder<'_>,
        len: usize,
        report: &mut Report,
    ) -> Result<()> {
        while let Some((count, batch)) = self.advance(len - decoder.index()) {
            (self.direct.read)(decoder, count, Sink::Batch(batch), report)?;
        }
        Ok(())
    }

    fn place(&mut self, EarlyBlock { mut values, len, .. }: EarlyBlock) {
        let mut placed = 0;
        while let Some((count, batch)) = self.advance(len - placed) {
            self.direct.place(&mut values, placed..placed + count, batch);
            placed += count;
        }
    }
}

struct EarlyBlock {
    /// The index in the column of its first value.
    first: usize,
    values: Values,
    len: usize,
}

struct State<'a> {
    /// `None` while a thread has the turn, and for good once a block has failed in its turn.
    route: Option<Route<'a>>,
    early: Vec<EarlyBlock>,
}

pub(super) struct Turns<'a>(Mutex<State<'a>>);

impl<'a> Turns<'a> {
    /// For the column at `position`, whose type is read by `direct`.
    pub(super) fn new(direct: Direct, layout: &'a Layout, position: usize) -> Self {
        let runs = &layout.routes[position];
        let route = Route { direct, batches: &layout.batches, runs, used: 0, next: 0 };
        Self(Mutex::new(State { route: Some(route), early: Vec::new() }))
    }

    fn state(&self) -> MutexGuard<'_, State<'a>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The route, if it is the turn of the block that starts at `first`. It must be passed on.
    pub(super) fn take(&self, first: usize) -> Option<Route<'a>> {
        self.state().route.take_if(|route| route.next == first)
    }

    /// Places the early blocks that follow, and then lets the next block have its turn.
    pub(super) fn pass_on(&self, mut route: Route<'a>) {
        loop {
            let mut state = self.state();
            let Some(at) = state.early.iter().position(|block| block.first == route.next) else {
                state.route = Some(route);
                return;
            };
            let block = state.early.swap_remove(at);
            drop(state);
            route.place(block);
        }
    }

    /// Takes the `len` values of the block that starts at `first`, and places them when it is their turn.
    pub(super) fn hand_in(&self, first: usize, values: Values, len: usize) {
        self.state().early.push(EarlyBlock { first, values, len });
        // The turn may have come while the block was decoded.
        if let Some(route) = self.take(first) {
            self.pass_on(route);
        }
    }
}
