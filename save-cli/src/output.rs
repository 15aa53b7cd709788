//! Where a command writes its result, which for `-` is standard output.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use save_core::Result;

use crate::files::{explain, is_standard, name};
use crate::progress;

/// Where a command writes its result.
pub struct Output<'a> {
    path: &'a Path,
    force: bool,
}

impl<'a> Output<'a> {
    /// Refuses at once a file that exists, rather than after the work.
    pub fn new(path: &'a Path, force: bool) -> Result<Self, String> {
        if !force && !is_standard(path) && path.is_file() {
            return Err(format!("{}: it exists; --force replaces it", name(path)));
        }
        Ok(Self { path, force })
    }

    pub fn is_terminal(&self) -> bool {
        is_standard(self.path) && io::stdout().is_terminal()
    }

    /// Writes what `write` makes of the save that was read from `source`.
    pub fn write_with(
        &self,
        source: &Path,
        write: &dyn Fn(&mut dyn Write) -> Result<()>,
    ) -> Result<(), String> {
        // An error of the system is the output's, and any other lies in the save.
        let written =
            progress::step(format!("converting {}", name(source)), || self.replace(write));
        let Err(error) = written else { return Ok(()) };
        match error.caused_by::<io::Error>().map(io::Error::kind) {
            // A reader that has seen enough is no failure.
            Some(io::ErrorKind::BrokenPipe) if is_standard(self.path) => Ok(()),
            Some(_) if is_standard(self.path) => Err(format!("standard output: {error}")),
            Some(_) => Err(format!("{}: {error}", name(self.path))),
            None => Err(format!("{}: {}", name(source), explain(&error))),
        }
    }

    /// Leaves the old file whole if anything fails.
    fn replace(&self, write: &dyn Fn(&mut dyn Write) -> Result<()>) -> Result<()> {
        if is_standard(self.path) {
            return write(&mut io::stdout().lock());
        }
        if self.path.exists() && !self.path.is_file() {
            // A device or a pipe must be written to, not renamed over.
            return write(&mut File::create(self.path)?);
        }
        let path = fs::canonicalize(self.path).or_else(|_| std::path::absolute(self.path))?;
        let create = |path: &Path| File::create_new(path);
        let mut file = tempfile::Builder::new().make_in(path.parent().unwrap_or(&path), create)?;
        if let Ok(old) = fs::metadata(&path) {
            file.as_file().set_permissions(old.permissions())?;
        }
        write(&mut file)?;
        file.as_file().sync_all()?;
        let persisted = if self.force { file.persist(path) } else { file.persist_noclobber(path) };
        persisted.map_err(io::Error::from)?;
        Ok(())
    }
}
