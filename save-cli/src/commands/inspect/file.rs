//! `inspect` on one save.

use std::path::Path;

use indicatif::{HumanBytes, HumanCount};
use save_core::file::{Format, ReadOptions};
use save_core::snapshot::NAME_KEY;
use save_core::summary::{ColumnSummary, SectionSummary, Summary};
use serde_json::{Value, json};

use crate::facts::{self, lowercase};
use crate::input::Overview;
use crate::report::{BOLD, Report, YELLOW};
use crate::sizes::{self, SceneSize};
use crate::table::Table;

// With these, the report has at most 40 lines.
const MOST_FIELDS: usize = 3;
const MOST_KEYS: usize = 12;
const MOST_SCENES: usize = 3;

pub fn run(path: &Path, options: &ReadOptions, all: bool, as_json: bool) -> Result<Report, String> {
    let overview = Overview::read(path, options)?;
    Ok(if as_json { Report::json(&to_json(&overview)) } else { to_text(&overview, all) })
}

fn named(section: &SectionSummary) -> u64 {
    let names = section.columns.iter().filter(|column| column.info.key == NAME_KEY);
    names.map(|column| column.values).sum()
}

fn to_text(Overview { summary, problems }: &Overview, all: bool) -> Report {
    let mut report = Report::default();
    let mut table = Table::new([], all);
    for (name, value) in facts::of_file(summary) {
        table.row([name, value]);
    }
    let fields = facts::of_fields(&summary.meta);
    let shown = if all || fields.len() <= MOST_FIELDS { fields.len() } else { MOST_FIELDS - 1 };
    for (name, value) in &fields[..shown] {
        table.row([name.clone(), value.clone()]);
    }
    if shown < fields.len() {
        table.row(["other fields".to_owned(), (fields.len() - shown).to_string()]);
    }
    if let Some(world) = summary.sections.first() {
        table.row(["world".to_owned(), describe_world(world)]);
    }
    let scenes = sizes::by_scene(summary);
    if !scenes.is_empty() {
        table.row(["stored scenes".to_owned(), describe_scenes(&scenes)]);
    }
    table.print(&mut report, usize::MAX);
    if summary.sections.is_empty() {
        report.line("\nThe rest is encrypted; give its key with --key-file or --passphrase-file.");
        return report;
    }

    let what = if summary.format == Format::Json { "Keys, as in a binary save" } else { "Keys" };
    report.line(format!("\n{BOLD}{what}{BOLD:#}"));
    keys(summary, all).print(&mut report, MOST_KEYS);
    if !scenes.is_empty() {
        report.line(format!("\n{BOLD}Stored scenes{BOLD:#}"));
        let mut table = Table::new(["scene", ">entities", ">bytes"], all);
        for scene in scenes {
            table.row([scene.name.to_owned(), count(scene.entities), count(scene.bytes)]);
        }
        table.print(&mut report, MOST_SCENES);
    }
    let shown = if all { problems.len() } else { problems.len().min(1) };
    for problem in &problems[..shown] {
        report.line(format!("{YELLOW}Not counted:{YELLOW:#} {problem}"));
    }
    if shown < problems.len() {
        report.line(format!("and {} more; --all lists them", problems.len() - shown));
    }
    report
}

fn count(number: u64) -> String {
    HumanCount(number).to_string()
}

fn describe_world(world: &SectionSummary) -> String {
    format!(
        "entities: {}, with a StableId: {}, referred to but outside: {}, scope: {}",
        count(world.entities.into()),
        count(named(world)),
        count(world.outside.len() as u64),
        lowercase(world.scope),
    )
}

fn describe_scenes(scenes: &[SceneSize<'_>]) -> String {
    format!(
        "{}, entities in them: {}, bytes: {}, only visited: {}",
        count(scenes.len() as u64),
        count(scenes.iter().map(|scene| scene.entities).sum()),
        count(scenes.iter().map(|scene| scene.bytes).sum()),
        count(scenes.iter().filter(|scene| scene.bytes == 0).count() as u64),
    )
}

/// Each key's values and bytes over all sections, the largest first.
fn keys(summary: &Summary, all: bool) -> Table<6> {
    let mut table = Table::new(["key", ">values", ">bytes", ">share", ">unpacked", "shape"], all);
    let total = sizes::total(summary);
    for key in sizes::by_key(summary) {
        let share = format!("{:.1}%", 100.0 * key.bytes as f64 / total as f64);
        let [values, unpacked] = match key.key {
            Some(_) => [count(key.values), HumanBytes(key.unpacked).to_string()],
            None => Default::default(),
        };
        table.row([key.title.clone(), values, count(key.bytes), share, unpacked, key.shape()]);
    }
    table
}

fn to_json(Overview { summary, problems }: &Overview) -> Value {
    let meta = &summary.meta;
    let total = sizes::total(summary);
    let parsed = |text: &str| serde_json::from_str(text).unwrap_or(Value::Null);
    let column = |column: &ColumnSummary| {
        json!({
            "key": column.info.key,
            "role": lowercase(column.info.role),
            "version": column.info.version,
            "values": column.values,
            "bytes": column.bytes,
            "unpacked_bytes": column.unpacked,
            "share": column.bytes as f64 / total as f64,
            "shape": parsed(&column.shape.to_string()),
        })
    };
    let section = |section: &SectionSummary| {
        json!({
            "name": section.name,
            "scope": lowercase(section.scope),
            "data_version": section.data_version,
            "entities": section.entities,
            "named": named(section),
            "outside": section.outside.len(),
            "bytes": section.bytes,
            "columns": Value::from_iter(section.columns.iter().map(column)),
        })
    };
    json!({
        "format": lowercase(summary.format),
        "encrypted": summary.encrypted,
        "bytes": summary.bytes,
        "meta": {
            "name": meta.name,
            "scene": meta.scene,
            "saved_at": meta.saved_at.map(|at| humantime::format_rfc3339(at).to_string()),
            "play_time_seconds": meta.play_time.as_secs_f64(),
            "game_version": meta.game_version,
            "data_version": meta.data_version,
            "fields": Value::from_iter(meta.fields.iter().map(|(name, json)| (name, parsed(json)))),
            "thumbnail_bytes": meta.thumbnail.as_ref().map(|bytes| bytes.len()),
            "playthrough": meta.lineage.playthrough.to_string(),
            "revision": meta.lineage.revision.to_string(),
            "automatic": meta.lineage.automatic,
            "permadeath": meta.lineage.permadeath,
        },
        "problems": problems,
        "world": summary.sections.first().map(section),
        "packs": Vec::from_iter(meta.packs.iter().map(|it| json!({"name": it.name(), "bytes": it.size}))),
        "sections": Value::from_iter(summary.sections.iter().skip(1).map(section)),
    })
}
