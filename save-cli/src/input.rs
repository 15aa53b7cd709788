//! A save for a command that needs both its values and its sizes.

use std::io::Cursor;
use std::path::Path;

use save_core::file::{self, ReadOptions};
use save_core::parallel::Threads;
use save_core::summary::Summary;
use save_core::{Bytes, Snapshot};

use crate::files;

/// A save with the bytes that it came from, since standard input can be read only once.
pub struct Input<'a> {
    pub path: &'a Path,
    pub snapshot: Snapshot,
    bytes: Bytes,
    options: &'a ReadOptions,
}

/// The sizes of a save, with those of the scenes in its packs.
pub struct Overview {
    pub summary: Summary,
    /// Why some scenes are not in the summary.
    pub problems: Vec<String>,
}

impl<'a> Input<'a> {
    pub fn read(path: &'a Path, options: &'a ReadOptions) -> Result<Self, String> {
        files::step("reading", path, || {
            let bytes = Bytes::from(files::read(path)?);
            Ok(Self { path, snapshot: files::open(path, bytes.clone(), options)?, bytes, options })
        })
    }

    pub fn overview(&self) -> Result<Overview, String> {
        let read = || Summary::read(Cursor::new(file::to_file(self.bytes.clone())?), self.options);
        let summary = files::step("measuring", self.path, read)?;
        Ok(Overview::with_packs(summary, self.path, &self.snapshot))
    }
}

impl Overview {
    /// Gives what it can of a save whose packs are missing or damaged.
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Self, String> {
        let summary = files::summarise(path, options)?;
        let is_locked = summary.sections.is_empty();
        if summary.meta.packs.is_empty() || is_locked {
            return Ok(Self { summary, problems: Vec::new() });
        }
        let problem = match files::is_standard(path) {
            true => "the scenes in its packs, which are found only beside a file".to_owned(),
            false => match files::load(path, options) {
                Ok(snapshot) => return Ok(Self::with_packs(summary, path, &snapshot)),
                Err(problem) => problem,
            },
        };
        Ok(Self { summary, problems: vec![problem] })
    }

    fn with_packs(mut summary: Summary, path: &Path, snapshot: &Snapshot) -> Self {
        let add = || summary.add_packed(&snapshot.body(Threads::All)?.stored.view());
        let problems = match files::step("reading the scenes of", path, add) {
            Ok(unreadable) => unreadable.iter().map(files::explain).collect(),
            Err(problem) => vec![problem],
        };
        Self { summary, problems }
    }
}
