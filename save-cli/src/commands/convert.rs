//! `export` and `import`.

use std::path::Path;

use save_core::file::{Format, ReadOptions, WriteOptions};

use crate::files::{self, Output};
use crate::report::Report;

pub fn export(path: &Path, output: &Output<'_>, reading: &ReadOptions) -> Result<Report, String> {
    convert(path, output, reading, &WriteOptions { format: Format::Json, ..Default::default() })
}

pub fn import(path: &Path, output: &Output<'_>, reading: &ReadOptions) -> Result<Report, String> {
    if output.is_terminal() {
        return Err("a binary save is not written to a terminal; name a file with -o".to_owned());
    }
    let key = reading.keys.first().cloned();
    convert(path, output, reading, &WriteOptions { key, ..Default::default() })
}

fn convert(
    path: &Path,
    output: &Output<'_>,
    reading: &ReadOptions,
    writing: &WriteOptions,
) -> Result<Report, String> {
    let snapshot = files::load(path, reading)?;
    output.write(&snapshot, path, writing)?;
    Ok(Report::default())
}
