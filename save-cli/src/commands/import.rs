//! `import`.

use std::collections::BTreeSet;
use std::path::Path;

use save_core::file::{self, ReadOptions, WriteOptions};
use save_core::parallel::Threads;
use save_core::snapshot::{Body, ColumnInfo, Section};
use save_core::{Snapshot, json};

use crate::arguments::Import;
use crate::files;
use crate::output::Output;
use crate::report::{self, Report};

/// How alike two keys must be, from 0 to 1, for one to be suggested in place of the other.
const ALIKE: f64 = 0.8;

pub fn run(arguments: &Import, reading: &ReadOptions) -> Result<Report, String> {
    let path = &arguments.file;
    let output = Output::new(&arguments.output, arguments.force)?;
    if output.is_terminal() && !arguments.text {
        return Err("a binary save is not written to a terminal; name a file with -o".to_owned());
    }
    let snapshot = match &arguments.into {
        Some(whole) => put_back(path, &files::load(whole, reading)?, reading)?,
        None => files::load(path, reading)?,
    };
    let writing = WriteOptions { key: reading.keys.first().cloned(), ..Default::default() };
    let unknown = files::step("checking", path, || unknown_keys(snapshot.body(Threads::All)?))?;
    output.write_with(path, &|out| {
        if arguments.text {
            return Ok(writeln!(out, "{}", file::to_text(&snapshot.to_bytes_with(&writing)?))?);
        }
        snapshot.write_to(out, &writing)
    })?;
    for warning in unknown {
        report::warn(&format!("{}: {warning}", files::name(path)));
    }
    Ok(Report::default())
}

fn put_back(part: &Path, whole: &Snapshot, reading: &ReadOptions) -> Result<Snapshot, String> {
    files::step("reading", part, || {
        let (file, body) = (files::read(part)?, whole.body(Threads::All)?);
        let (meta, body) = json::read_part(&file, whole.meta(), body, reading)?;
        Ok(Snapshot::from_body(meta, body))
    })
}

/// A sentence for each key that the saving game had not registered. A game takes such a key for a
/// missing mod's and keeps its values unread, so a typo would otherwise change nothing, silently.
fn unknown_keys(body: &Body) -> save_core::Result<Vec<String>> {
    let known = BTreeSet::from_iter(body.world.known.iter().cloned());
    // A save that was written by hand does not say what its game knows.
    if known.is_empty() {
        return Ok(Vec::new());
    }
    let mut unknown = BTreeSet::from_iter(keys_not_listed(&body.world));
    body.stored.view().for_each(&mut |_, stored| {
        let section = stored.open(Threads::All)?;
        unknown.extend(keys_not_listed(&section));
        Ok(())
    })?;
    unknown.retain(|(key, _)| !known.contains(key));

    let mut warnings = Vec::new();
    for (key, is_typed_by_hand) in unknown {
        let likeness = |other: &&String| strsim::jaro(&key, other);
        let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let advice = match nearest.filter(|it| likeness(it) >= ALIKE) {
            Some(nearest) => format!("; did you mean {nearest:?}?"),
            None if is_typed_by_hand => "; a game that lacks it will not read it".to_owned(),
            None => "; it may be the data of a missing mod".to_owned(),
        };
        warnings.push(format!("the game that saved this did not know the key {key:?}{advice}"));
    }
    Ok(warnings)
}

/// The game's keys that `section` has values of and does not list as known, each with whether its
/// values were typed by hand. A stored scene lists those of the game that left it.
fn keys_not_listed(section: &Section) -> impl Iterator<Item = (String, bool)> {
    let infos = section.columns.iter().map(|column| &column.info);
    infos
        .filter(|info| !info.key.starts_with('$') && !section.known.contains(&info.key))
        .map(|info| (info.key.clone(), info.version == ColumnInfo::AS_REGISTERED))
}
