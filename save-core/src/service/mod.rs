//! Saving and loading behind the game thread, and the policies that ask for it.
//!
//! Three parties run at once. The game thread's [`Service`] captures snapshots (`saving`), commits
//! loads (`loader`) and alone decides which game is being played (`play`). It reaches the storage
//! through `player_saves`, which turns the game's `requests` into jobs in one queue. The `worker`
//! does those in order, and reports on them for the next `update`. `sync` has a task of its own,
//! so that no save waits for the network. Each of the three is a state machine that is told the
//! time and the outcomes, as are the `policy` and the `connection` to the storage. Only the
//! `runtime` knows threads, so a test can take its place and choose the order of all steps.

mod backoff;
mod connection;
mod event;
mod front;
mod host;
mod import;
mod listing;
mod loader;
mod loading;
mod message;
mod options;
mod play;
mod player_saves;
mod policy;
mod refusal;
mod request;
mod requests;
mod runtime;
mod saving;
#[cfg(feature = "cloud")]
mod sync;
#[cfg(feature = "thumbnails")]
mod thumbnail;
mod unsaved;
mod worker;

pub use event::{Action, Event, LoadedSave, Stage};
pub use front::Service;
pub use host::{Host, Load};
pub use message::{Attempt, Message, Sentence};
pub use options::{RemoteOptions, SaveAs, ServiceOptions};
pub use policy::{
    AutosaveOptions, Blocker, Indicator, QuicksaveOptions, QuicksaveRule, Situation, Trigger,
};
pub use refusal::Refusal;
pub use request::{Outcome, Request, RequestId};
pub use runtime::{Platform, Runtime, Sendable};
#[cfg(feature = "thumbnails")]
pub use thumbnail::Frame;
pub use unsaved::Unsaved;

pub use crate::slots::SaveKind;
