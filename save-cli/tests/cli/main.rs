//! Runs `savetool` as a user does.

mod commands;
mod folder;
mod habits;
mod narrowing;
mod packs;
mod pasted;
#[cfg(target_os = "linux")]
mod terminal;
mod view;

use std::fs;
use std::io::Write;

mod runner;
use runner::*;
