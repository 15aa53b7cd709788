//! `savetool`: inspects, verifies, edits and compares saves without the game's code.

mod arguments;
mod commands;
mod facts;
mod files;
mod input;
mod output;
mod progress;
mod report;
mod sizes;
mod table;

use std::process::ExitCode;

use clap::Parser;

use arguments::Arguments;
use report::Status;

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let status =
        commands::run(&arguments).and_then(report::Report::print).unwrap_or_else(|error| {
            report::complain(&error);
            Status::Trouble
        });
    ExitCode::from(status as u8)
}
