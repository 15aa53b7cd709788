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

use super::lock;

pub(super) const MAX_THREADS: usize = 8;
const STACK_BYTES: usize = 8 << 20;

type Work<'a> = &'a (dyn Fn() + Sync);

struct Offer {
    id: u64,
    /// The offer whose work made this one on another thread than its own.
    parent: Option<u64>,
    work: Work<'static>,
    wanted: usize,
    running: usize,
    panic: Option<Box<dyn Any + Send>>,
}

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
    let spawn = |number| {
        let builder = thread::Builder::new().name("save-helper".into());
        builder.stack_size(STACK_BYTES).spawn(move || help(number)).ok()
    };
    (1..cores.min(MAX_THREADS)).filter_map(spawn).count()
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
    // This function cannot return or unwind before it has seen `running` at zero and
    // removed the offer, again under one lock.
    let lent = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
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
    let offer = loop {
        let at = board.position(id);
        board.offers[at].wanted = 0;
        if board.offers[at].running == 0 {
            break board.offers.remove(at);
        }
        // Only with work that it waits for anyway, so that another save never holds it up.
        board = help_or_wait(board, |offer| offer.parent == Some(id), &CHANGED);
    };
    drop(board);
    if let Some(panic) = own.err().or(offer.panic) {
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
    let (id, work) = (offer.id, offer.work);
    drop(guard);
    let outer = HELPING.replace(Some(id));
    let outcome = catch_unwind(AssertUnwindSafe(work));
    HELPING.set(outer);

    guard = board();
    let at = guard.position(id);
    let offer = &mut guard.offers[at];
    offer.running -= 1;
    if offer.panic.is_none() {
        offer.panic = outcome.err();
    }
    CHANGED.notify_all();
    guard
}
