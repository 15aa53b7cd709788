//! Why progress is not being saved.

use std::fmt;

use crate::Error;

/// Why the player's progress is not being saved. Unlike an event, it lasts until saving works
/// again, so a game can show it for as long as it holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Unsaved {
    /// Saving is switched off.
    Disabled,
    /// No game has been loaded or begun.
    NoGame,
    /// The load that should have begun the game failed, and no other game has begun since.
    LoadFailed(Error),
    /// The storage is away, or refuses access.
    Storage(Error),
    /// Another copy of the game, such as a newer tab, has the saves. `take_back` asks for them.
    TakenOver,
    /// Another copy of the game, or another device, has the save that counts. This game's saves
    /// go to the kept shelf instead, unless it is a permadeath run.
    Conflict(Error),
    /// The last save failed in any other way, such as on a full disk.
    SaveFailed(Error),
}

impl fmt::Display for Unsaved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disabled => f.write_str("saving is switched off"),
            Self::NoGame => f.write_str("no game has been loaded or started"),
            Self::LoadFailed(error) => write!(f, "the save could not be loaded: {error}"),
            Self::Storage(error) => write!(f, "the saves cannot be reached: {error}"),
            Self::TakenOver => f.write_str("the game is open in another tab or window"),
            Self::Conflict(error) | Self::SaveFailed(error) => {
                write!(f, "the last save failed: {error}")
            }
        }
    }
}
