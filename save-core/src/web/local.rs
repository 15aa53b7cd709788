//! Lets a value that must stay on the page's thread be part of one that could leave it.

use std::any::Any;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::{Error, ErrorKind, Result};

thread_local! {
    static VALUES: RefCell<BTreeMap<u64, Box<dyn Any>>> = RefCell::default();
}

/// Stands for a value that the thread which made it keeps.
pub(crate) struct Local<T> {
    id: u64,
    of: PhantomData<fn() -> T>,
}

impl<T: Any> From<T> for Local<T> {
    fn from(value: T) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        VALUES.with_borrow_mut(|values| values.insert(id, Box::new(value)));
        Self { id, of: PhantomData }
    }
}

impl<T: Any + Clone> Local<T> {
    pub fn get(&self) -> Result<T> {
        let found = VALUES.with_borrow(|values| values.get(&self.id)?.downcast_ref().cloned());
        let message = "the browser's storage can be reached only from the thread that opened it";
        found.ok_or_else(|| Error::new(ErrorKind::Unsupported, message))
    }
}

impl<T> Drop for Local<T> {
    fn drop(&mut self) {
        // It is dropped after the borrow has ended, as it may hold others.
        drop(VALUES.with_borrow_mut(|values| values.remove(&self.id)));
    }
}
