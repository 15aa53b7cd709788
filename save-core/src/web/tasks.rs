//! Runs futures from the browser's microtasks, which go on when frames have stopped.

use std::cell::RefCell;
use std::collections::{HashMap, VecDeque};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Wake, Waker};

use super::bridge;

#[derive(Default)]
struct Tasks {
    last_id: u64,
    asleep: HashMap<u64, Pin<Box<dyn Future<Output = ()>>>>,
    woken: VecDeque<u64>,
}

thread_local! {
    static TASKS: RefCell<Tasks> = RefCell::default();
}

struct TaskId(u64);

impl Wake for TaskId {
    fn wake(self: Arc<Self>) {
        TASKS.with_borrow_mut(|tasks| tasks.woken.push_back(self.0));
        bridge::schedule_tasks();
    }
}

/// Runs `task` to its end, starting once the current frame or event handler has returned.
///
/// It goes on in a hidden tab, and needs neither wasm-bindgen nor macroquad's coroutines.
pub fn spawn(task: impl Future<Output = ()> + 'static) {
    let id = TASKS.with_borrow_mut(|tasks| {
        tasks.last_id += 1;
        tasks.asleep.insert(tasks.last_id, Box::pin(task));
        tasks.last_id
    });
    Arc::new(TaskId(id)).wake();
}

pub(super) fn run() {
    while let Some(id) = TASKS.with_borrow_mut(|tasks| tasks.woken.pop_front()) {
        let Some(mut task) = TASKS.with_borrow_mut(|tasks| tasks.asleep.remove(&id)) else {
            continue;
        };
        let waker = Waker::from(Arc::new(TaskId(id)));
        if task.as_mut().poll(&mut Context::from_waker(&waker)).is_pending() {
            TASKS.with_borrow_mut(|tasks| tasks.asleep.insert(id, task));
        }
    }
}
