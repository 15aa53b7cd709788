//! `inspect` on a player's folder.

use std::path::Path;

use indicatif::HumanBytes;
use save_core::Escaped;
use save_core::file::ReadOptions;
use save_core::store::{Shelf, SlotOptions, Slots};
use serde_json::{Value, json};

use super::survey::{Game, Save, Survey};
use super::untouched::Untouched;
use crate::report::{BOLD, GREEN, Report, YELLOW};
use crate::table::Table;
use crate::{facts, files};

/// Of each list.
const MOST_ROWS: usize = 8;

const SHELVES: [(Option<Shelf>, &str, &str); 4] = [
    (None, "slots", "Slots, in the order of the game's menu"),
    (Some(Shelf::Backups), "backups", "Backups"),
    (Some(Shelf::Trash), "trash", "Trash: deleted saves, and damaged ones that were saved over"),
    (Some(Shelf::Kept), "kept", "Kept: losers of conflicts, and originals from before a migration"),
];

pub fn run(path: &Path, options: &ReadOptions, all: bool, as_json: bool) -> Result<Report, String> {
    let mut profiles = files::step("checking", path, || survey_profiles(path, options))?;
    profiles.retain(|(_, survey)| !survey.saves.is_empty() || !survey.playthroughs.is_empty());
    if profiles.is_empty() {
        let inner = path.join("saves");
        let advice =
            if inner.is_dir() { format!("; try {}", files::name(&inner)) } else { "".into() };
        return Err(format!("{}: the folder holds no saves{advice}", files::name(path)));
    }
    if as_json {
        let profiles = profiles.iter().map(|(name, survey)| to_json(name.as_deref(), survey));
        return Ok(Report::json(&json!({"profiles": Value::from_iter(profiles)})));
    }
    let mut report = Report::default();
    for (name, survey) in &profiles {
        if let Some(name) = name {
            report.line(format!("{BOLD}== Profile {name:?} =={BOLD:#}\n"));
        }
        print_survey(&mut report, survey, all);
        report.line("");
    }
    report.line("Only the game knows whether it has the versions and mods that a save needs.");
    Ok(report)
}

/// The folder's own saves, which have no name, and then each profile.
fn survey_profiles(
    path: &Path,
    options: &ReadOptions,
) -> save_core::Result<Vec<(Option<String>, Survey)>> {
    let options = SlotOptions { read: options.clone(), ..Default::default() };
    let slots = Slots::new(Untouched::new(path)?).with_options(options);
    let mut surveys = vec![(None, Survey::take(&slots, path)?)];
    for name in slots.profiles()? {
        let survey = Survey::take(&slots.profile(&name)?, path)?;
        surveys.push((Some(name), survey));
    }
    Ok(surveys)
}

fn print_survey(report: &mut Report, survey: &Survey, all: bool) {
    let verdict = match survey.continuation.save {
        Some(at) => format!("{GREEN}{}{GREEN:#}", Escaped(&survey.saves[at].label())),
        None => format!("{YELLOW}nothing{YELLOW:#}"),
    };
    report.line(format!("{BOLD}Continue loads{BOLD:#} {verdict}"));
    print_sentences(report, &survey.continuation.reasons, all);

    // A save that only lacks its key says so in its state.
    let faulty = survey.saves.iter().filter(|save| save.state != "locked");
    let problems =
        faulty.filter_map(|it| Some(format!("{}: {}", it.label(), it.problem.as_ref()?)));
    for (heading, sentences) in
        [("Problems", &problems.collect()), ("Conflicts", &survey.conflicts)]
    {
        if !Vec::is_empty(sentences) {
            report.line(format!("\n{BOLD}{heading}{BOLD:#}"));
            print_sentences(report, sentences, all);
        }
    }
    for (shelf, _, heading) in SHELVES {
        let saves = Vec::from_iter(survey.saves.iter().filter(|save| save.shelf == shelf));
        if !saves.is_empty() {
            report.line(format!("\n{BOLD}{heading}{BOLD:#}"));
            save_table(&saves, &survey.playthroughs, all).print(report, MOST_ROWS);
        }
    }
    if !survey.playthroughs.is_empty() {
        report.line(format!("\n{BOLD}Playthroughs{BOLD:#}"));
        playthrough_table(&survey.playthroughs, all).print(report, MOST_ROWS);
    }
}

/// A sentence is never cut, since its end gives the cause.
fn print_sentences(report: &mut Report, sentences: &[String], all: bool) {
    let shown = if all { sentences.len() } else { sentences.len().min(MOST_ROWS) };
    for sentence in &sentences[..shown] {
        report.line(format!("  {}", Escaped(sentence)));
    }
    if shown < sentences.len() {
        report.line(format!("  and {} more; --all lists them", sentences.len() - shown));
    }
}

fn save_table(saves: &[&Save], games: &[Game], all: bool) -> Table<7> {
    let headings = ["file", "state", ">game", "saved at", ">played", ">size", "name"];
    let mut table = Table::new(headings, all);
    for save in saves {
        let state = save.kind().map_or(save.state.into(), |it| format!("{}, {it}", save.state));
        let playthrough = save.lineage().map(|lineage| lineage.playthrough);
        let game = games.iter().position(|game| Some(game.id) == playthrough);
        let meta = save.meta.as_ref();
        table.row([
            save.label(),
            state,
            game.map(|at| (at + 1).to_string()).unwrap_or_default(),
            meta.map(facts::saved_at).unwrap_or_default(),
            meta.map(facts::play_time).unwrap_or_default(),
            HumanBytes(save.size).to_string(),
            meta.map(|meta| meta.name.clone()).unwrap_or_default(),
        ]);
    }
    table
}

fn playthrough_table(games: &[Game], all: bool) -> Table<7> {
    let headings = [">game", "playthrough", ">slots", ">others", "last saved", ">played", "name"];
    let mut table = Table::new(headings, all);
    for (game, number) in games.iter().zip(1..) {
        let latest = game.latest.as_ref();
        table.row([
            format!("{number}"),
            format!("{}{}", game.id, if game.is_erased { ", erased" } else { "" }),
            game.slots.to_string(),
            game.archived.to_string(),
            latest.map(facts::saved_at).unwrap_or_default(),
            latest.map(facts::play_time).unwrap_or_default(),
            latest.map(|meta| meta.name.clone()).unwrap_or_default(),
        ]);
    }
    table
}

fn to_json(profile: Option<&str>, survey: &Survey) -> Value {
    let playthrough = |game: &Game| {
        json!({
            "playthrough": game.id.to_string(),
            "slots": game.slots,
            "archived": game.archived,
            "erased": game.is_erased,
        })
    };
    let loaded = survey.continuation.save.map(|at| &survey.saves[at]);
    let mut object = json!({
        "profile": profile,
        "continue": {
            "slot": loaded.map(|save| &save.slot),
            "file": loaded.map(|save| &save.file),
            "reasons": survey.continuation.reasons,
        },
        "conflicts": survey.conflicts,
        "playthroughs": Value::from_iter(survey.playthroughs.iter().map(playthrough)),
    });
    for (shelf, member, _) in SHELVES {
        let saves = survey.saves.iter().filter(|save| save.shelf == shelf);
        object[member] = saves.map(save_to_json).collect();
    }
    object
}

fn save_to_json(save: &Save) -> Value {
    let meta = save.meta.as_ref();
    json!({
        "file": save.file,
        "slot": save.slot,
        "state": save.state,
        "kind": save.kind(),
        "problem": save.problem,
        "bytes": save.size,
        "name": meta.map(|meta| &meta.name),
        "saved_at": meta.and_then(|it| Some(humantime::format_rfc3339(it.saved_at?).to_string())),
        "play_time_seconds": meta.map(|meta| meta.play_time.as_secs_f64()),
        "playthrough": save.lineage().map(|lineage| lineage.playthrough.to_string()),
        "revision": save.lineage().map(|lineage| lineage.revision.to_string()),
    })
}
