//! `savetool rescue`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::Args;
use save_core::baseline::Template;
use save_core::file::{PackFile, ReadOptions, WriteOptions};
use save_core::rescue::{self, Backup, Entity, Loss};
use save_core::{Error, ErrorKind, Escaped, Result};
use serde_json::{Value, json};

use crate::files;
use crate::output::Output;
use crate::report::{GREEN, RED, Report, Status};

/// The folders beside the slots that hold other saves of a slot.
const SHELVES: [&str; 3] = ["backups", "trash", "kept"];
/// How many entities a line names. JSON has them all.
const NAMED_ENTITIES: usize = 4;
/// How many losses are shown.
const SHOWN_LOSSES: usize = 30;

/// Write a loadable save from what is whole in a damaged one, and list what is lost
#[derive(Args)]
#[command(after_help = "\
Examples:
  savetool rescue saves/slot-1.save -o rescued.save
  savetool rescue slot-1.save --backup older.save -o rescued.save --json

It finds the packs and the backups of a file that lies in its folder of slots.

Exit status: 0 if nothing is lost, 1 if something is or may be, 2 if nothing was written.")]
pub struct Options {
    /// The damaged save
    pub file: PathBuf,
    /// Where to write the rescued save
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Replace the output file if it exists
    #[arg(short, long)]
    force: bool,
    /// Another save of the same game, which may have the damaged pieces (may be repeated)
    #[arg(long, value_name = "FILE")]
    backup: Vec<PathBuf>,
    /// Keep values that cannot be checked, from a save of version 0.1
    #[arg(long)]
    accept_unchecked: bool,
}

pub fn run(options: &Options, read: &ReadOptions, as_json: bool) -> Result<Report, String> {
    let Options { file, output, force, backup, accept_unchecked } = options;
    if files::is_standard(output) {
        return Err("standard output is for the list of losses; name a file with -o".to_owned());
    }
    // A backup that turns up later could still put right what this rescue cannot.
    if files::is_same(file, output) {
        return Err(format!("{}: it is the damaged save; name another file", files::name(output)));
    }
    let beside = files::step("reading", file, || backups_of(file))?;
    let backups = [backup.clone(), beside].concat();
    if backups.iter().any(|backup| files::is_same(backup, output)) {
        let output = files::name(output);
        return Err(format!("{output}: it is a backup of the damaged save; name another file"));
    }
    let destination = Output::new(output, *force)?;
    for path in backup {
        files::step("reading", path, || Ok(path.metadata()?))?;
    }
    let (snapshot, found) = files::step("rescuing", file, || {
        let options = rescue::Options {
            read: read.clone(),
            backups,
            packs: files::folder_of_slots(file)?.map(|folder| folder.join(PackFile::FOLDER)),
            accept_unchecked: *accept_unchecked,
        };
        let rescued = rescue::rescue(files::read(file)?.into(), &options);
        rescued.map_err(|error| match error.kind() {
            ErrorKind::Refused => Error::new(
                error.kind(),
                format!("{error}; --accept-unchecked keeps those that read"),
            ),
            _ => error,
        })
    })?;
    let key = read.keys.first().filter(|_| found.is_encrypted).cloned();
    let writing = WriteOptions { key, ..WriteOptions::default() };
    destination.write_with(file, &|out| snapshot.write_to(out, &writing))?;

    let is_complete = found.losses.is_empty() && !found.is_unchecked;
    let report = if as_json { to_json(&found, is_complete) } else { to_text(&found, output) };
    Ok(report.with_status(if is_complete { Status::Fine } else { Status::Differs }))
}

/// The other saves of the slot that `file` is or was in, the most recent first.
fn backups_of(file: &Path) -> Result<Vec<PathBuf>> {
    if files::is_standard(file) {
        return Ok(Vec::new());
    }
    let mut folder = file.parent().unwrap_or(file).to_owned();
    if SHELVES.iter().any(|shelf| folder.ends_with(shelf)) {
        folder.pop();
    }
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let slot = name.split('.').next().unwrap_or_default();
    let mut numbered = vec![(u64::MAX, folder.join(format!("{slot}.save")))];
    for shelf in SHELVES.into_iter().filter(|shelf| folder.join(shelf).is_dir()) {
        for entry in folder.join(shelf).read_dir()? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            if let [own_slot, number, "save"] = Vec::from_iter(name.split('.'))[..]
                && own_slot == slot
                && let Ok(number) = number.parse()
            {
                // The number of a kept file says nothing of its age.
                numbered.push((if shelf == "kept" { 0 } else { number }, path));
            }
        }
    }
    numbered.retain(|(_, path)| path.is_file() && !files::is_same(path, file));
    numbered.sort();
    Ok(numbered.into_iter().rev().map(|(_, path)| path).collect())
}

fn to_text(found: &rescue::Report, output: &Path) -> Report {
    let mut report = Report::default();
    let output = files::name(output);
    let was_damaged = found.is_mended || !found.backups_used.is_empty();
    report.line(match (found.losses.is_empty(), found.is_unchecked) {
        (false, _) => format!("{output}: written, {RED}with losses{RED:#}:"),
        (true, true) => format!("{output}: written, {RED}with damage that was not found{RED:#}"),
        (true, false) if was_damaged => {
            format!("{output}: written; the damage is mended, and {GREEN}nothing is lost{GREEN:#}")
        }
        (true, false) => format!("{output}: written; {GREEN}nothing is lost{GREEN:#}"),
    });
    for loss in found.losses.iter().take(SHOWN_LOSSES) {
        report.line(format!("  {}", Escaped(&describe(loss))));
    }
    if found.losses.len() > SHOWN_LOSSES {
        report.line(format!("  and {} more; --json lists all", found.losses.len() - SHOWN_LOSSES));
    }
    if found.is_unchecked {
        report.line("No checksum vouches for the values that are left. Any of them may be wrong.");
    }
    if found.may_be_torn {
        report.line(
            "If an interrupted write did this, the name and the times are another save's than the \
             world.",
        );
    }
    if found.losses.iter().any(|loss| matches!(loss, Loss::Metadata)) {
        report.line(
            "Without its history it counts as imported, and Continue prefers any other save. The \
             player must load it from its slot, and then save.",
        );
    }
    if found.is_unauthenticated {
        report.line(
            "Checksums vouch for what is left, and the key cannot. A forged value would pass too.",
        );
    }
    for path in &found.backups_used {
        report.line(format!("Identical pieces were taken from {}.", files::name(path)));
    }
    for (path, error) in &found.backups_passed_over {
        report.line(format!("{} was passed over: {}", files::name(path), files::explain(error)));
    }
    if let Some(Backup { path, meta, is_same_playthrough }) = &found.whole_backup {
        let when = match meta.saved_at {
            Some(at) => format!(" It was saved at {}.", humantime::format_rfc3339_seconds(at)),
            None => String::new(),
        };
        let doubt = if *is_same_playthrough { "" } else { ", but may be of another playthrough" };
        report.line(format!("The backup {} is whole{doubt}.{when}", files::name(path)));
    }
    report
}

fn describe(loss: &Loss) -> String {
    match loss {
        Loss::World => "the world that was saved with this name and these times: the one in the \
                        file is another, as after an interrupted write"
            .to_owned(),
        Loss::Times => "the play time and the time of the save".to_owned(),
        Loss::Metadata => {
            "the name, scene, game version, fields and history of the save".to_owned()
        }
        Loss::Thumbnail => "the thumbnail, if it had one".to_owned(),
        Loss::Component { key, entities } => {
            format!("component {key:?}{} of {}", meaning(key), list(entities))
        }
        Loss::Changes { key, template, entities } => {
            format!("changes to {key:?}, which is as {template} built it, of {}", list(entities))
        }
        Loss::Baseline(template) => format!(
            "the baseline of {template}: a load builds again what its entities lack, also what \
             the player had removed or destroyed"
        ),
        Loss::Handles(entities) => {
            format!("the handles, on which no reference depends, of {}", list(entities))
        }
        Loss::Resource(key) => format!("resource {key:?}{}", meaning(key)),
        Loss::Scene(name) => format!("stored scene {name:?}, which will be as it was authored"),
        Loss::SceneData(name) => format!("the data of scene {name:?}"),
        Loss::Scenes { from, before } => format!(
            "stored scenes{}, whose list is lost: those that the save now lacks will be as they \
             were authored",
            range(from, before)
        ),
        Loss::DataOfScenes { from, before } => format!(
            "the data of all scenes{}, live or stored, if they had any",
            range(from, before)
        ),
    }
}

fn range(from: &Option<String>, before: &Option<String>) -> String {
    let from = from.as_ref().map(|name| format!(" from {name:?}"));
    let before = before.as_ref().map(|name| format!(" before {name:?}"));
    from.unwrap_or_default() + &before.unwrap_or_default()
}

/// What one of the library's own keys is to a game, in brackets.
fn meaning(key: &str) -> &'static str {
    match key {
        "$name" => " (the StableId)",
        "$prefab" | "$part" => " (what built it, so it is now an ordinary entity)",
        "$scene" => " (which scene it is in, so it is now in none)",
        "$scenes" => " (the flags and counters of all scenes)",
        "$links" => " (references from stored scenes to other entities, which are now dead)",
        "$parked" => " (references into stored scenes, which are now dead)",
        "$rebuilt" => " (references to Transient parts, which are now dead)",
        "$exact" | "$commands" => " (for an exact restore, which is no longer possible)",
        _ => "",
    }
}

fn list(entities: &[Entity]) -> String {
    // Those with a name tell a reader most.
    let (named, others): (Vec<&Entity>, _) = entities.iter().partition(|it| it.name.is_some());
    let mut shown = Vec::new();
    for entity in named.into_iter().chain(others).take(NAMED_ENTITIES) {
        let name = entity.name.as_ref().map(|name| format!("{name:?}"));
        shown.push(name.or_else(|| id(entity)).unwrap_or_else(|| format!("#{}", entity.row)));
    }
    match entities.len() {
        1 => format!("entity {}", shown[0]),
        count if count <= NAMED_ENTITIES => format!("entities {}", shown.join(", ")),
        count => format!("{count} entities: {}, ...", shown.join(", ")),
    }
}

fn id(entity: &Entity) -> Option<String> {
    (entity.handle != 0).then(|| format!("{}v{}", entity.handle as u32, entity.handle >> 32))
}

fn to_json(found: &rescue::Report, is_complete: bool) -> Report {
    let paths = |paths: &BTreeSet<PathBuf>| -> Value {
        paths.iter().map(|path| path.to_string_lossy()).collect()
    };
    let passed_over = found.backups_passed_over.iter().map(
        |(path, error)| json!({"file": path.to_string_lossy(), "message": files::explain(error)}),
    );
    Report::json(&json!({
        "complete": is_complete,
        "mended": found.is_mended,
        "unchecked": found.is_unchecked,
        "may_be_torn": found.may_be_torn,
        "unauthenticated": found.is_unauthenticated,
        "lost": found.losses.iter().map(loss_as_json).collect::<Value>(),
        "backups_used": paths(&found.backups_used),
        "backups_passed_over": passed_over.collect::<Value>(),
        "whole_backup": found.whole_backup.as_ref().map(|it| it.path.to_string_lossy()),
    }))
}

fn loss_as_json(loss: &Loss) -> Value {
    let listed = |entities: &[Entity]| -> Value {
        entities.iter().map(|it| json!({"row": it.row, "id": id(it), "name": it.name})).collect()
    };
    let built_by = |template: &Template| match template {
        Template::Prefab(name) => json!({"prefab": &**name}),
        Template::Scene(name) => json!({"scene": &**name}),
    };
    match loss {
        Loss::World => json!({"kind": "world"}),
        Loss::Times => json!({"kind": "times"}),
        Loss::Metadata => json!({"kind": "metadata"}),
        Loss::Thumbnail => json!({"kind": "thumbnail"}),
        Loss::Component { key, entities } => {
            json!({"kind": "component", "key": key, "entities": listed(entities)})
        }
        Loss::Changes { key, template, entities } => json!({
            "kind": "changes",
            "key": key,
            "built_by": built_by(template),
            "entities": listed(entities),
        }),
        Loss::Baseline(template) => json!({"kind": "baseline", "built_by": built_by(template)}),
        Loss::Handles(entities) => json!({"kind": "handles", "entities": listed(entities)}),
        Loss::Resource(key) => json!({"kind": "resource", "key": key}),
        Loss::Scene(name) => json!({"kind": "scene", "name": name}),
        Loss::SceneData(name) => json!({"kind": "scene_data", "name": name}),
        Loss::Scenes { from, before } => json!({"kind": "scenes", "from": from, "before": before}),
        Loss::DataOfScenes { from, before } => {
            json!({"kind": "data_of_scenes", "from": from, "before": before})
        }
    }
}
