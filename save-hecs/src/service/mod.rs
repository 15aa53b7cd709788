//! Saving and loading behind the game loop, with autosave, quicksave and permadeath.
//!
//! [`Saves`] is the whole interface, and a [`SaveGame`] is what it saves. The queue, the worker
//! and the policies need no ECS and live in `save-core`; this folder gives them the world.

mod game;
mod load;
mod saves;

pub use game::SaveGame;
#[cfg(feature = "thumbnails")]
pub use save_core::service::Frame;
pub use save_core::service::{
    Action, Attempt, AutosaveOptions, Blocker, Event, Indicator, LoadedSave, Message, Outcome,
    QuicksaveOptions, QuicksaveRule, Refusal, RemoteOptions, Request, RequestId, SaveAs, SaveKind,
    Sentence, ServiceOptions, Stage, Trigger, Unsaved,
};
pub use saves::{SaveEvent, Saves};
