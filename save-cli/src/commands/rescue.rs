//! `savetool rescue`.

use std::path::PathBuf;

use clap::Args;
use save_core::file::ReadOptions;

use crate::report::Report;

/// Write a loadable save from what is whole in a damaged one
#[derive(Args)]
pub struct Options {
    /// The damaged save
    pub file: PathBuf,
}

pub fn run(_options: &Options, _read: &ReadOptions, _json: bool) -> Result<Report, String> {
    Err("rescue is not written yet".to_owned())
}
