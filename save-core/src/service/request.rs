//! The handle of a request, and how it ends.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Waker};

use crate::parallel::lock;
use crate::{Error, ErrorKind, Result};

/// Ties events to the request that caused them. Later requests have greater ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RequestId(pub(super) u64);

/// How a request ended.
#[derive(Clone, Debug)]
pub enum Outcome<T> {
    /// It took effect.
    Success(T),
    /// The storage answered, and has no such save.
    NotFound(Error),
    /// The storage could not be reached. That says nothing about what it holds.
    Unavailable(Error),
    /// It failed or was refused.
    Failed(Error),
}

impl<T> Outcome<T> {
    /// For `?`.
    ///
    /// # Errors
    ///
    /// That of any outcome but success.
    pub fn into_result(self) -> Result<T> {
        match self {
            Self::Success(value) => Ok(value),
            Self::NotFound(error) | Self::Unavailable(error) | Self::Failed(error) => Err(error),
        }
    }

    /// What a save does not find, such as a prefab, is a failure and no empty slot.
    pub(super) fn of_save(result: Result<T>) -> Self {
        match result.into() {
            Self::NotFound(error) => Self::Failed(error),
            outcome => outcome,
        }
    }
}

impl<T> From<Result<T>> for Outcome<T> {
    fn from(result: Result<T>) -> Self {
        match result {
            Ok(value) => Self::Success(value),
            Err(error) if error.kind() == ErrorKind::NotFound => Self::NotFound(error),
            Err(error) if error.kind() == ErrorKind::Unavailable => Self::Unavailable(error),
            Err(error) => Self::Failed(error),
        }
    }
}

/// A request under way, to poll with [`take`](Self::take) or to await on any executor.
///
/// Dropping it cancels nothing, and the outcome is an event too. A load only
/// advances while the game calls `update`.
pub struct Request<T> {
    id: RequestId,
    state: Arc<Mutex<RequestState<T>>>,
}

enum RequestState<T> {
    Waiting(Option<Waker>),
    Done(Outcome<T>),
    Taken,
}

impl<T> Request<T> {
    pub(super) fn new(id: RequestId) -> (Self, Reply<T>) {
        let state = Arc::new(Mutex::new(RequestState::Waiting(None)));
        (Self { id, state: state.clone() }, Reply(state))
    }

    /// The id that the request's events carry.
    pub fn id(&self) -> RequestId {
        self.id
    }

    /// Whether the request has ended.
    pub fn is_done(&self) -> bool {
        !matches!(*lock(&self.state), RequestState::Waiting(_))
    }

    /// The outcome, the first time this is called after the request has ended.
    pub fn take(&self) -> Option<Outcome<T>> {
        let mut state = lock(&self.state);
        match std::mem::replace(&mut *state, RequestState::Taken) {
            RequestState::Done(outcome) => Some(outcome),
            other => {
                *state = other;
                None
            }
        }
    }
}

impl<T> Future for Request<T> {
    type Output = Outcome<T>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Outcome<T>> {
        if let RequestState::Waiting(waker) = &mut *lock(&self.state) {
            *waker = Some(context.waker().clone());
            return Poll::Pending;
        }
        let taken = || Outcome::Failed(Error::new(ErrorKind::Refused, "the outcome was taken"));
        Poll::Ready(self.take().unwrap_or_else(taken))
    }
}

impl<T> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("id", &self.id).field("done", &self.is_done()).finish()
    }
}

/// The service's end of a [`Request`]. Dropping it unanswered fails the request, so none hangs.
pub(crate) struct Reply<T>(Arc<Mutex<RequestState<T>>>);

impl<T> Reply<T> {
    /// Only the first answer counts.
    pub fn send(&self, outcome: Outcome<T>) {
        let mut state = lock(&self.0);
        let RequestState::Waiting(waker) = &mut *state else { return };
        let waker = waker.take();
        *state = RequestState::Done(outcome);
        drop(state);
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl<T> Drop for Reply<T> {
    fn drop(&mut self) {
        if matches!(*lock(&self.0), RequestState::Waiting(_)) {
            self.send(Outcome::Failed(super::Refusal::Superseded.into()));
        }
    }
}
