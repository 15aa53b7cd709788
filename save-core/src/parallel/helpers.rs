//! Long-lived threads that borrow work from a caller's stack.
//!
//! Scoped threads would need no `unsafe`, but their caller must wait until each
//! has been scheduled, which takes milliseconds when the game keeps the cores busy.
#![allow(unsafe_code)]

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;

use super::{lock, spawn};

pub(super) const MAX_THREADS: usize = 8;

type Work<'a> = &'a (dyn Fn() + Sync);

/// Work that a caller of [`share`] lends to the helpers.
struct Offer {
    id: u64,
    /// The offer whose work made this one on another thread than its own.
    parent: Option<u64>,
    work: Work<'static>,
    /// How many more helpers may take it up.
    wanted: usize,
    /// How many are at it now.
    running: usize,
    /// The first panic of the work, which the caller raises again.
    panic: Option<Panic>,
}

type Panic = Box<dyn Any + Send>;

impl Offer {
    fn note_outcome(&mut self, outcome: Result<(), Panic>) {
        let Err(panic) = outcome else { return };
        if self.panic.is_none() {
            self.panic = Some(panic);
        } else {
            // Dropping a payload runs code of the game, which may panic in turn. That would
            // unwind out of a `share` whose work is still lent, so a later payload is leaked.
            std::mem::forget(panic);
        }
    }
}

/// Ends the process if it is dropped. It stands where unwinding would free what helpers still use.
struct AbortOnUnwind;

impl Drop for AbortOnUnwind {
    fn drop(&mut self) {
        std::process::abort();
    }
}

/// The open offers of all threads.
struct Board {
    offers: Vec<Offer>,
    next_id: u64,
}

impl Board {
    fn position(&self, id: u64) -> usize {
        let found = self.offers.iter().position(|offer| offer.id == id);
        found.expect("an offer stays until its helpers have left")
    }
}

static BOARD: Mutex<Board> = Mutex::new(Board { offers: Vec::new(), next_id: 0 });
static OFFERED: Condvar = Condvar::new();
/// Wakes those who wait for their offer: a helper has left one, or made one of its own.
static CHANGED: Condvar = Condvar::new();

thread_local! {
    /// The offer that this thread is helping with.
    static HELPING: Cell<Option<u64>> = const { Cell::new(None) };
    /// Helpers count from 1.
    static NUMBER: Cell<usize> = const { Cell::new(0) };
}

/// How many helpers run: none on one core or in a browser.
static HELPERS: LazyLock<usize> = LazyLock::new(|| {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let mut running = 0;
    // If the system has no thread to spare, the callers do more of the work themselves.
    while running + 1 < cores.min(MAX_THREADS) {
        let number = running + 1;
        if spawn("save-helper", move || help(number)).is_err() {
            break;
        }
        running = number;
    }
    running
});

pub(super) fn count() -> usize {
    *HELPERS
}

/// Which helper this thread is, or 0.
pub(super) fn number() -> usize {
    NUMBER.get()
}

fn board() -> MutexGuard<'static, Board> {
    lock(&BOARD)
}

/// Runs `work` on this thread, and on up to `helpers` others if they are free in time.
pub(super) fn share(helpers: usize, work: Work<'_>) {
    let wanted = helpers.min(*HELPERS);
    // SAFETY: only the lifetime changes. A helper takes `work` from the board and counts
    // itself in `running` under one lock, and stops using it before it counts itself out.
    // This function does not return before it has seen `running` at zero and removed the
    // offer, again under one lock, and until then `guard` keeps it from unwinding.
    let lent = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
    let guard = AbortOnUnwind;
    let parent = HELPING.get();
    let id = {
        let mut board = board();
        board.next_id += 1;
        let id = board.next_id;
        board.offers.push(Offer { id, parent, work: lent, wanted, running: 0, panic: None });
        id
    };
    OFFERED.notify_all();
    if parent.is_some() {
        CHANGED.notify_all();
    }
    let own = catch_unwind(AssertUnwindSafe(work));

    let mut board = board();
    let mut offer = loop {
        let at = board.position(id);
        board.offers[at].wanted = 0;
        if board.offers[at].running == 0 {
            break board.offers.remove(at);
        }
        // Only with work that it waits for anyway, so that another save never holds it up.
        board = help_or_wait(board, |offer| offer.parent == Some(id), &CHANGED);
    };
    drop(board);
    std::mem::forget(guard);
    offer.note_outcome(own);
    if let Some(panic) = offer.panic {
        resume_unwind(panic);
    }
}

fn help(number: usize) {
    NUMBER.set(number);
    let mut board = board();
    loop {
        board = help_or_wait(board, |_| true, &OFFERED);
    }
}

/// Does the work of the newest open offer that `suits`, or else waits for `news`.
fn help_or_wait(
    mut guard: MutexGuard<'static, Board>,
    suits: impl Fn(&Offer) -> bool,
    news: &Condvar,
) -> MutexGuard<'static, Board> {
    let Some(offer) = guard.offers.iter_mut().rfind(|offer| offer.wanted > 0 && suits(offer))
    else {
        return news.wait(guard).unwrap_or_else(PoisonError::into_inner);
    };
    offer.wanted -= 1;
    offer.running += 1;
    let id = offer.id;
    let work = offer.work;
    drop(guard);
    let outer = HELPING.replace(Some(id));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    HELPING.set(outer);

    guard = board();
    let at = guard.position(id);
    let offer = &mut guard.offers[at];
    offer.running -= 1;
    offer.note_outcome(outcome);
    CHANGED.notify_all();
    guard
}

#[cfg(test)]
mod tests {
    use super::*;

    struct PanicsWhenDropped;

    impl Drop for PanicsWhenDropped {
        fn drop(&mut self) {
            panic!("a payload was dropped while work was lent");
        }
    }

    /// The offer is made by hand, since two helpers take up one offer only with three cores.
    #[test]
    fn a_second_panic_does_not_unwind_the_thread_that_helps() {
        const ID: u64 = u64::MAX;
        let mut board = board();
        board.offers.push(Offer {
            id: ID,
            parent: None,
            work: &|| std::panic::panic_any(PanicsWhenDropped),
            wanted: 1,
            running: 0,
            panic: Some(Box::new("the first")),
        });
        board = help_or_wait(board, |offer| offer.id == ID, &CHANGED);
        let at = board.position(ID);
        let offer = board.offers.remove(at);
        assert_eq!((offer.running, offer.panic.unwrap().downcast_ref()), (0, Some(&"the first")));
    }
}
