//! One module for each command. An error is the line to show.

mod diff;
mod export;
mod import;
mod inspect;
pub mod rescue;
mod verify;
mod view;

use std::path::{Path, PathBuf};

use save_core::file::{Key, ReadOptions};

use crate::arguments::{Arguments, Command};
use crate::files;
use crate::report::Report;

pub fn run(arguments: &Arguments) -> Result<Report, String> {
    let Arguments { command, json, key_file, passphrase_file } = arguments;
    let inputs = inputs(command).into_iter().chain(passphrase_file);
    if inputs.filter(|path| files::is_standard(path)).count() > 1 {
        return Err("standard input can be read only once".to_owned());
    }
    let keys = key_file.iter().map(|path| read_key(path));
    let keys = keys.chain(passphrase_file.iter().map(|path| files::passphrase(path)));
    let strict = ReadOptions { keys: keys.collect::<Result<_, _>>()?, ..ReadOptions::default() };
    // With a key, JSON must still be imported and compared. Only `verify` and the look at a
    // folder judge as a game does.
    let lenient = ReadOptions { allow_unencrypted: true, ..strict.clone() };
    match command {
        Command::Inspect { file, all } if !files::is_standard(file) && file.is_dir() => {
            inspect::folder::run(file, &strict, *all, *json)
        }
        Command::Inspect { file, all } => inspect::file::run(file, &lenient, *all, *json),
        Command::Verify { files } => Ok(verify::run(files, &strict, *json)),
        Command::Export(arguments) => export::run(arguments, &lenient),
        Command::Import(arguments) => import::run(arguments, &lenient),
        Command::View(arguments) => view::run(arguments, &lenient),
        Command::Diff(arguments) => diff::run(arguments, &lenient, *json),
        Command::Rescue(options) => rescue::run(options, &lenient, *json),
    }
}

fn read_key(path: &Path) -> Result<Key, String> {
    Key::from_file(path).map_err(|error| match path.exists() {
        true => error.to_string(),
        // `--key` is short for `--key-file`, and easily taken for the key of a component.
        false => format!("{error}; to narrow by the key of a component, use --only"),
    })
}

fn inputs(command: &Command) -> Vec<&PathBuf> {
    match command {
        Command::Inspect { file, .. } => vec![file],
        Command::Export(export) => vec![&export.file],
        Command::Import(import) => [&import.file].into_iter().chain(&import.into).collect(),
        Command::View(view) => [&view.file].into_iter().chain(&view.later).collect(),
        Command::Verify { files } => files.iter().collect(),
        Command::Diff(diff) => vec![&diff.a, &diff.b],
        Command::Rescue(options) => vec![&options.file],
    }
}
