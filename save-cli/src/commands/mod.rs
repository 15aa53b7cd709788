//! One module for each command. An error is the line to show.

mod convert;
mod diff;
mod inspect;
pub mod rescue;
mod verify;

use std::path::PathBuf;

use save_core::file::{Key, ReadOptions};

use crate::arguments::{Arguments, Command};
use crate::files::{self, Output};
use crate::report::Report;

pub fn run(arguments: &Arguments) -> Result<Report, String> {
    let Arguments { command, json, key_file, passphrase_file } = arguments;
    let inputs = inputs(command).into_iter().chain(passphrase_file);
    if inputs.filter(|path| files::is_standard(path)).count() > 1 {
        return Err("standard input can be read only once".to_owned());
    }
    let keys = key_file.iter().map(|path| Key::from_file(path).map_err(|it| it.to_string()));
    let keys = keys.chain(passphrase_file.iter().map(|path| files::passphrase(path)));
    let strict = ReadOptions { keys: keys.collect::<Result<_, _>>()?, ..ReadOptions::default() };
    // With a key, JSON must still be imported and compared. Only `verify` judges as a game does.
    let lenient = ReadOptions { allow_unencrypted: true, ..strict.clone() };
    match command {
        Command::Inspect { file } => inspect::run(file, &lenient, *json),
        Command::Verify { files } => Ok(verify::run(files, &strict, *json)),
        Command::Export { file, output, force } => {
            convert::export(file, &Output::new(output, *force)?, &lenient)
        }
        Command::Import { file, output, force } => {
            convert::import(file, &Output::new(output, *force)?, &lenient)
        }
        Command::Diff(arguments) => diff::run(arguments, &lenient, *json),
        Command::Rescue(options) => rescue::run(options, &lenient, *json),
    }
}

fn inputs(command: &Command) -> Vec<&PathBuf> {
    match command {
        Command::Inspect { file } | Command::Export { file, .. } | Command::Import { file, .. } => {
            vec![file]
        }
        Command::Verify { files } => files.iter().collect(),
        Command::Diff(diff) => vec![&diff.a, &diff.b],
        Command::Rescue(options) => vec![&options.file],
    }
}
