//! Counts the memory that is made from a file, where its index cannot tell how much that will be.
//!
//! One byte of a column can become a hundred as a [`Value`](super::Value), or as JSON. So the blocks
//! of a section share a [`Budget`], and whatever expands one counts with a [`Meter`]. A block is
//! charged for the most that one meter has counted, so reading it again costs nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Error, ErrorKind, Result};

/// Bytes that several blocks draw on.
#[derive(Clone)]
pub(crate) struct Budget(Arc<Pool>);

struct Pool {
    limit: u64,
    taken: AtomicU64,
    /// What the bytes are for, as the subject of a message.
    purpose: &'static str,
}

/// One block's part of a [`Budget`]. The default has no limit.
#[derive(Clone, Default)]
pub(crate) struct Account(Option<Arc<(Budget, AtomicU64)>>);

/// Counts the bytes of one piece of work. The default has no limit.
#[derive(Default)]
pub(crate) struct Meter {
    account: Account,
    used: u64,
    /// Up to here the account is known to have paid.
    paid: u64,
    /// Whether the work does without packing the lists that it reads.
    pub(super) leaves_lists_open: bool,
    /// How many chunks around the value in hand have turned out too large to be packed.
    pub(super) rereads: u8,
}

impl Budget {
    pub(crate) fn new(limit: u64, purpose: &'static str) -> Self {
        Self(Arc::new(Pool { limit, taken: AtomicU64::new(0), purpose }))
    }

    pub(crate) fn account(&self) -> Account {
        Account(Some(Arc::new((self.clone(), AtomicU64::new(0)))))
    }
}

impl Account {
    pub(crate) fn meter(&self) -> Meter {
        Meter { account: self.clone(), ..Meter::default() }
    }

    /// Makes sure that it has drawn `bytes` in all.
    fn draw(&self, bytes: u64) -> Result<()> {
        let Some((Budget(pool), drawn)) = self.0.as_deref() else { return Ok(()) };
        let more = bytes.saturating_sub(drawn.load(Relaxed));
        let within = |taken: u64| taken.checked_add(more).filter(|&sum| sum <= pool.limit);
        if more > 0 && pool.taken.fetch_update(Relaxed, Relaxed, within).is_err() {
            let Pool { purpose, limit, .. } = **pool;
            let message = format!(
                "{purpose} would take more than the {limit} bytes that `Limits::memory` leaves for it"
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        drawn.fetch_add(more, Relaxed);
        Ok(())
    }
}

impl Meter {
    pub(super) fn leaving_lists_open() -> Self {
        Self { leaves_lists_open: true, ..Self::default() }
    }

    pub(crate) fn used(&self) -> u64 {
        self.used
    }

    #[inline]
    pub(crate) fn add(&mut self, bytes: usize) -> Result<()> {
        self.set(self.used.saturating_add(bytes as u64))
    }

    /// Counts an allocation of `count` values of `T`.
    #[inline]
    pub(crate) fn allocate<T>(&mut self, count: usize) -> Result<()> {
        /// What an allocator takes besides, at a guess.
        const OVERHEAD: usize = 16;
        self.add(count.saturating_mul(size_of::<T>()).saturating_add(OVERHEAD))
    }

    #[inline]
    pub(crate) fn set(&mut self, used: u64) -> Result<()> {
        self.used = used;
        if used > self.paid { self.pay() } else { Ok(()) }
    }

    /// Pays a little ahead, so that threads seldom meet at the budget.
    #[cold]
    fn pay(&mut self) -> Result<()> {
        self.paid = match self.account.0 {
            Some(_) => self.used.saturating_add(self.used / 16 + 256),
            None => u64::MAX,
        };
        self.account.draw(self.paid)
    }
}
