//! The background service and its policies, on virtual time.

mod autosave;
mod background;
mod closing;
mod continuing;
mod game_code;
mod idle;
mod load_file;
mod menu;
mod messages;
mod permadeath;
mod quicksave;
mod remote;
mod rig;
mod storage;
mod switched_off;
mod thumbnails;
mod unchanged;
mod unsaved;
