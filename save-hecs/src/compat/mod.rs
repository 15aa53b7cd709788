//! A test for a game's own suite, which fails when a change would break players' saves.
//!
//! It keeps a folder of saves, each with the shapes that the game's types declared when it was
//! recorded. Every run loads them all, and compares those shapes with today's. It needs the `compat`
//! feature, which belongs in the game's `[dev-dependencies]`.
//!
//! ```standalone_crate
//! use save_hecs::prelude::*;
//! # #[derive(Saveable, serde::Serialize, serde::Deserialize)]
//! # #[saveable("health")]
//! # struct Health(u32);
//! # let dir = std::env::temp_dir().join(format!("save-hecs-compat-{}", std::process::id()));
//! # let folder = &dir;
//!
//! let mut sample = hecs::World::new();
//! sample.spawn((StableId::new("player"), Health(7)));
//! save_hecs::compat::check(folder, &sample.snapshot()?).unwrap();
//! # std::fs::remove_dir_all(dir)?;
//! # Ok::<(), save_hecs::Error>(())
//! ```

pub(crate) mod fixture;
pub(crate) mod judge;
mod state;

use std::fmt;
use std::path::{Path, PathBuf};

use save_core::Escaped;
use save_core::file::ReadOptions;

use crate::registry::Registry;
use crate::{Context, Error, Result, Snapshot};
use fixture::{Coverage, Shapes};

/// How [`check_with`] works.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The registry to use in place of the program-wide one.
    pub registry: Option<Registry>,
    /// The keys and limits for reading fixtures.
    pub read: ReadOptions,
    /// Fails where it would record a fixture. For CI, where a new file would be thrown away.
    pub frozen: bool,
    /// Makes the context for the steps that read one: `Some(|| Box::new(Assets::new()))`.
    pub context: Option<fn() -> Box<dyn Context>>,
    #[doc(hidden)]
    pub _non_exhaustive: save_core::NonExhaustive,
}

/// What a check that passed did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The fixtures that it loaded.
    pub loaded: Vec<PathBuf>,
    /// The fixture that it added. Commit it.
    pub recorded: Option<PathBuf>,
}

/// One thing that broke.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The first fixture that shows it, or the folder if it is about none.
    pub fixture: PathBuf,
    /// What broke.
    pub what: String,
    /// What to write to mend it.
    pub advice: String,
}

/// Why a check failed. `unwrap` prints it as a list.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Broken {
    /// Each thing that broke.
    pub problems: Vec<Problem>,
}

/// Loads every save in `folder` with today's types, and records `sample` there if it shows
/// something new: a version, a field or variant of any registered type, or a part of a type that
/// no fixture has a value for.
///
/// `sample` should be the same in each run. Saves of players can be put in the folder too. Hidden
/// files, `.md` and `.txt` are passed over.
///
/// # Errors
///
/// If a fixture does not load, if its load drops data that is not declared with
/// [`dropped!`](crate::dropped), or if a save by the game that recorded it could have: a variant
/// or field that was declared then is gone, a number is narrower, a new field has no default.
/// Nothing is recorded then.
pub fn check(folder: impl AsRef<Path>, sample: &Snapshot) -> Result<Report, Broken> {
    check_with(folder, sample, &Options::default())
}

/// [`check`] with options.
///
/// # Errors
///
/// As [`check`].
pub fn check_with(
    folder: impl AsRef<Path>,
    sample: &Snapshot,
    options: &Options,
) -> Result<Report, Broken> {
    let (folder, mut broken) = (folder.as_ref(), Broken { problems: Vec::new() });
    let outcome = run(folder, sample, options, &mut broken);
    let report = outcome.unwrap_or_else(|error| {
        broken.add(folder, [(error.to_string(), String::new())]);
        Report::default()
    });
    if broken.problems.is_empty() { Ok(report) } else { Err(broken) }
}

fn run(
    folder: &Path,
    sample: &Snapshot,
    options: &Options,
    broken: &mut Broken,
) -> Result<Report, Error> {
    let registry = Registry::or_global(options.registry.as_ref())?;
    let shapes = Shapes::of(&registry);
    let context = options.context.map(|make| make());
    let mut unseen = Coverage::of(sample, &shapes)?;
    let mut report = Report { loaded: fixture::list(folder)?, recorded: None };
    let mut is_recorded = false;
    let (own, usual_drops) = judge::judge_sample(sample, &registry, context.as_deref())?;
    for path in &report.loaded {
        let judged = fixture::read(path, &options.read).and_then(|(snapshot, recorded)| {
            is_recorded |= recorded.as_ref().is_some_and(|recorded| recorded.are(&shapes));
            unseen.remove(&Coverage::of(&snapshot, &shapes)?);
            let context = context.as_deref();
            let found =
                judge::judge(&snapshot, recorded.as_ref(), &registry, context, &usual_drops)?;
            // The last question needs two saves that load.
            if !found.is_empty() || !own.is_empty() {
                return Ok(found);
            }
            state::absent_values(&snapshot, sample, &registry, context)
        });
        let advice = "move it out of the folder if it is no save, and see that version control \
                      takes saves for binary files";
        broken.add(path, judged.unwrap_or_else(|error| vec![(error.to_string(), advice.into())]));
    }
    let own = own.into_iter();
    broken.add(folder, own.map(|(what, _)| (format!("the sample itself: {what}"), String::new())));

    if broken.problems.is_empty() && !(is_recorded && unseen.is_empty()) {
        if options.frozen {
            let advice = "run this test without `frozen`, and commit the file that it adds";
            broken.add(
                folder,
                [("no fixture has today's shapes and versions".into(), advice.into())],
            );
        } else {
            report.recorded = Some(fixture::record(folder, sample, &shapes, &report.loaded)?);
        }
    }
    Ok(report)
}

impl Broken {
    /// Adds those that no earlier fixture has shown.
    fn add(&mut self, fixture: &Path, found: impl IntoIterator<Item = (String, String)>) {
        for (what, advice) in found {
            if self.problems.iter().all(|problem| problem.what != what) {
                self.problems.push(Problem { fixture: fixture.to_owned(), what, advice });
            }
        }
    }
}

impl fmt::Display for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "old saves would break")?;
        for Problem { fixture, what, advice } in &self.problems {
            writeln!(f, "\n{}: {}", Escaped(&fixture.to_string_lossy()), Escaped(what))?;
            if !advice.is_empty() {
                writeln!(f, "  help: {}", Escaped(advice))?;
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Broken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Broken {}
