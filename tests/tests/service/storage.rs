//! A storage that a test can stall, break and watch.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Poll, Waker};

use save_hecs::store::{
    Availability, Entry, Expect, MemoryStorage, Pending, Status, Storage, Stored,
};
use save_hecs::{Bytes, Error, ErrorKind};

#[derive(Clone, Default)]
pub struct Flaky {
    pub memory: MemoryStorage,
    /// As localStorage is to a page that is being hidden.
    pub notes: Option<MemoryStorage>,
    script: Arc<Mutex<Script>>,
}

#[derive(Default)]
pub struct Script {
    /// How the next writes to slots fail.
    pub faults: VecDeque<Fault>,
    pub start_fails: Option<ErrorKind>,
    pub starts: usize,
    /// The slots that were written, in order.
    pub written: Vec<String>,
    stalled: bool,
    waiting: Option<Waker>,
}

#[derive(Clone, Copy)]
pub enum Fault {
    Fails(ErrorKind),
    LosesReply,
    Panics,
}

impl Flaky {
    pub fn script(&self) -> MutexGuard<'_, Script> {
        self.script.lock().unwrap()
    }

    pub fn set(&self, availability: Availability, account: Option<&str>) {
        self.memory.set_status(Status { availability, account: account.map(Into::into) });
    }

    /// Holds up starts, and writes to slots.
    pub fn stall(&self) {
        self.script().stalled = true;
    }

    pub fn has_stalled(&self) -> bool {
        self.script().waiting.is_some()
    }

    pub fn release(&self) {
        let mut script = self.script();
        script.stalled = false;
        script.waiting.take().into_iter().for_each(Waker::wake);
    }

    async fn pass(&self) {
        poll_fn(|context| {
            let mut script = self.script();
            script.waiting = script.stalled.then(|| context.waker().clone());
            if script.stalled { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }
}

impl Storage for Flaky {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        self.memory.read(key)
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        let Some(slot) = key.strip_suffix(".save").filter(|slot| !slot.contains('.')) else {
            return self.memory.write(key, bytes, expect);
        };
        Box::pin(async move {
            self.pass().await;
            let fault = self.script().faults.pop_front();
            match fault {
                Some(Fault::Fails(kind)) => return Err(Error::new(kind, "scripted")),
                Some(Fault::Panics) => panic!("in the backend"),
                _ => self.memory.write(key, bytes, expect).await?,
            }
            self.script().written.push(slot.to_owned());
            fault.map_or(Ok(()), |_| Err(Error::new(ErrorKind::Unavailable, "no reply")))
        })
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        self.memory.remove(key, expect)
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        self.memory.list(folder)
    }

    fn start(&self) -> Pending<'_, ()> {
        Box::pin(async move {
            self.pass().await;
            let mut script = self.script();
            script.starts += 1;
            script.start_fails.map_or(Ok(()), |kind| Err(Error::new(kind, "scripted")))
        })
    }

    fn status(&self) -> Status {
        self.memory.status()
    }

    fn for_closing_page(&self) -> Option<Arc<dyn Storage>> {
        Some(Arc::new(self.notes.clone()?))
    }

    fn now(&self) -> std::time::SystemTime {
        self.memory.now()
    }
}
