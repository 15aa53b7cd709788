//! The only door to JavaScript. The other side is `save-hecs.js`.
//!
//! Only numbers cross, so the same imports and exports serve wasm-bindgen and
//! macroquad's loader. A request and its reply are lists of byte strings.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::collections::HashMap;
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::storage::Ownership;
use crate::{Error, ErrorKind, Result};

#[cfg(feature = "wasm-bindgen")]
mod js {
    use wasm_bindgen::prelude::*;

    #[wasm_bindgen(module = "/src/web/save-hecs.js")]
    extern "C" {
        fn attach(exports: JsValue);
        pub fn unix_millis() -> f64;
        pub fn random_word() -> u32;
        pub fn ownership(store: u32) -> u32;
        pub fn may_not_last(store: u32) -> bool;
        pub fn push_argument(start: *const u8, len: usize);
        pub fn send_request(id: u32);
        pub fn schedule_tasks();
    }

    pub fn introduce() {
        attach(wasm_bindgen::exports());
    }
}

#[cfg(not(feature = "wasm-bindgen"))]
mod js {
    // Not `env`: macroquad would stub what is missing there, and saves would never finish.
    // SAFETY: the signatures are those of `save-hecs.js`. `push_argument` only copies
    // from the memory it is shown, and none of these calls back before it returns.
    #[link(wasm_import_module = "save-hecs.js")]
    unsafe extern "C" {
        pub safe fn unix_millis() -> f64;
        pub safe fn random_word() -> u32;
        pub safe fn ownership(store: u32) -> u32;
        pub safe fn may_not_last(store: u32) -> bool;
        pub safe fn push_argument(start: *const u8, len: usize);
        pub safe fn send_request(id: u32);
        pub safe fn schedule_tasks();
    }

    /// The loader's plugin has done it.
    pub fn introduce() {}
}

/// The time since 1970.
pub fn now() -> Duration {
    Duration::from_millis(js::unix_millis() as u64)
}

/// Fills `bytes` from the browser's cryptographic generator.
pub fn fill_random(bytes: &mut [u8]) {
    for chunk in bytes.chunks_mut(4) {
        chunk.copy_from_slice(&js::random_word().to_le_bytes()[..chunk.len()]);
    }
}

/// The script's number for a store that has started.
#[derive(Clone, Copy, Debug)]
pub(super) struct Handle(pub u32);

impl Handle {
    pub fn ownership(self) -> Ownership {
        match js::ownership(self.0) {
            0 => Ownership::Held,
            1 => Ownership::Requested,
            _ => Ownership::Lost,
        }
    }

    pub fn may_not_last(self) -> bool {
        js::may_not_last(self.0)
    }
}

pub(super) type Parts = Vec<Vec<u8>>;

enum Request {
    Waiting(Option<Waker>),
    Answered(Result<Parts>),
}

#[derive(Default)]
struct Exchange {
    last_id: u32,
    requests: HashMap<u32, Request>,
    /// The reply that JavaScript is in the middle of writing.
    incoming: Parts,
}

thread_local! {
    static EXCHANGE: RefCell<Exchange> = RefCell::default();
}

/// Forgets its request when dropped, so that a reply nobody awaits is not kept.
struct Ticket(u32);

impl Drop for Ticket {
    fn drop(&mut self) {
        EXCHANGE.with_borrow_mut(|exchange| exchange.requests.remove(&self.0));
    }
}

/// Starts one of the script's `operations` at once, and returns its reply.
pub(super) fn call(
    operation: &str,
    arguments: &[&[u8]],
) -> impl Future<Output = Result<Parts>> + Send + use<> {
    let ticket = EXCHANGE.with_borrow_mut(|exchange| {
        exchange.last_id = exchange.last_id.wrapping_add(1);
        exchange.requests.insert(exchange.last_id, Request::Waiting(None));
        Ticket(exchange.last_id)
    });
    js::introduce();
    for argument in [operation.as_bytes()].iter().chain(arguments) {
        js::push_argument(argument.as_ptr(), argument.len());
    }
    js::send_request(ticket.0);

    poll_fn(move |context| {
        let Ticket(id) = &ticket;
        let waiting = Request::Waiting(Some(context.waker().clone()));
        match EXCHANGE.with_borrow_mut(|exchange| exchange.requests.insert(*id, waiting)) {
            Some(Request::Answered(reply)) => Poll::Ready(reply),
            _ => Poll::Pending,
        }
    })
}

/// Asks for a call of `tasks::run` as soon as the running JavaScript has returned.
pub(super) fn schedule_tasks() {
    js::introduce();
    js::schedule_tasks();
}

#[unsafe(no_mangle)]
extern "C" fn save_hecs_run_tasks() {
    super::tasks::run();
}

/// Adds a part to the coming reply, and says where the script is to write it.
#[unsafe(no_mangle)]
extern "C" fn save_hecs_reply_part(len: usize) -> *mut u8 {
    EXCHANGE.with_borrow_mut(|exchange| {
        let at = exchange.incoming.len();
        exchange.incoming.push(vec![0; len]);
        exchange.incoming[at].as_mut_ptr()
    })
}

/// Ends a reply. The parts of a failure are its kind and its message.
#[unsafe(no_mangle)]
extern "C" fn save_hecs_reply(id: u32, failed: u32) {
    let waiting = EXCHANGE.with_borrow_mut(|exchange| {
        let parts = std::mem::take(&mut exchange.incoming);
        let reply = if failed == 0 { Ok(parts) } else { Err(failure(&parts)) };
        Some(std::mem::replace(exchange.requests.get_mut(&id)?, Request::Answered(reply)))
    });
    if let Some(Request::Waiting(Some(waker))) = waiting {
        waker.wake();
    }
}

fn failure(parts: &[Vec<u8>]) -> Error {
    let part = |at: usize| parts.get(at).map_or(&[][..], Vec::as_slice);
    let kind = match part(0) {
        b"Full" => ErrorKind::Full,
        b"Denied" => ErrorKind::Denied,
        b"Unavailable" => ErrorKind::Unavailable,
        b"Conflict" => ErrorKind::Conflict,
        b"TakenOver" => ErrorKind::TakenOver,
        b"Corrupt" => ErrorKind::Corrupt,
        b"Limit" => ErrorKind::Limit,
        _ => ErrorKind::Io,
    };
    Error::new(kind, String::from_utf8_lossy(part(1)))
}

/// macroquad's loader compares this with the script's `version`.
#[unsafe(no_mangle)]
extern "C" fn save_hecs_crate_version() -> u32 {
    2
}
