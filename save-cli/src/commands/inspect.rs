//! `inspect`.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use indicatif::{HumanBytes, HumanCount};
use save_core::Escaped;
use save_core::file::{Format, Lineage, Meta, PackFile, ReadOptions};
use save_core::snapshot::{ColumnInfo, NAME_KEY, Role};
use save_core::summary::{ColumnSummary, SectionSummary, Summary};
use serde_json::{Value, json};

use crate::files;
use crate::report::{BOLD, Report};

pub fn run(path: &Path, options: &ReadOptions, as_json: bool) -> Result<Report, String> {
    let summary = files::summarise(path, options)?;
    Ok(if as_json { Report::json(&to_json(&summary)) } else { to_text(&summary) })
}

/// The bytes of all sections, which shares are taken of.
fn total(summary: &Summary) -> u64 {
    summary.sections.iter().map(|section| section.bytes).sum()
}

fn named(section: &SectionSummary) -> u64 {
    let names = section.columns.iter().filter(|column| column.info.key == NAME_KEY);
    names.map(|column| column.values).sum()
}

fn lowercase(value: impl std::fmt::Debug) -> String {
    format!("{value:?}").to_lowercase()
}

fn to_text(summary: &Summary) -> Report {
    let mut report = Report::default();
    let encrypted = if summary.encrypted { ", encrypted" } else { "" };
    let file = format!("{}{encrypted}, {}", lowercase(summary.format), HumanBytes(summary.bytes));
    let mut facts = vec![("file".to_owned(), file)];
    facts.extend(meta_facts(&summary.meta));
    facts.extend(summary.sections.iter().map(section_fact));
    let facts = facts.into_iter().filter(|(_, value)| !value.is_empty());
    table(&mut report, facts.map(|(name, value)| [name, value]).collect(), &[]);
    if summary.sections.is_empty() {
        report.line("\nThe rest is encrypted; give its key with --key-file or --passphrase-file.");
        return report;
    }

    let what = if summary.format == Format::Json { "Sizes as a binary save" } else { "Sizes" };
    report.line(format!("\n{BOLD}{what}{BOLD:#}"));
    table(&mut report, sizes(summary), &[1, 2, 3]);
    report.line(format!("\n{BOLD}Shapes{BOLD:#}"));
    let columns = summary.sections.iter().flat_map(|section| &section.columns);
    let mut shapes: Vec<_> = columns.map(|it| [title(&it.info), it.shape.to_string()]).collect();
    shapes.sort();
    shapes.dedup();
    table(&mut report, shapes, &[]);
    report
}

fn meta_facts(meta: &Meta) -> Vec<(String, String)> {
    let play_time = humantime::format_duration(Duration::from_secs(meta.play_time.as_secs()));
    let Lineage { playthrough, revision, automatic, permadeath, .. } = meta.lineage;
    let flags = [(automatic, ", automatic"), (permadeath, ", permadeath")];
    let flags: String = flags.into_iter().filter_map(|(set, flag)| set.then_some(flag)).collect();
    let facts = [
        ("name", Some(meta.name.clone())),
        ("scene", Some(meta.scene.clone())),
        ("saved at", meta.saved_at.map(|at| humantime::format_rfc3339_seconds(at).to_string())),
        ("play time", Some(play_time.to_string())),
        ("game version", Some(meta.game_version.clone())),
        ("data version", Some(meta.data_version.to_string())),
        ("thumbnail", meta.thumbnail.as_ref().map(|it| HumanBytes(it.len() as u64).to_string())),
        ("packs", (!meta.packs.is_empty()).then(|| packs_fact(&meta.packs))),
        ("playthrough", (revision.run != 0).then(|| format!("{playthrough}{flags}"))),
        ("revision", (revision.run != 0).then(|| revision.to_string())),
    ];
    let facts = facts.into_iter().map(|(name, value)| (name.to_owned(), value.unwrap_or_default()));
    let fields = meta.fields.iter().map(|(name, json)| (format!("field {name}"), json.to_owned()));
    facts.chain(fields).collect()
}

fn packs_fact(packs: &[PackFile]) -> String {
    let bytes = packs.iter().fold(0u64, |sum, pack| sum.saturating_add(pack.size));
    format!("{}, of {}, with stored scenes that are not shown here", packs.len(), HumanBytes(bytes))
}

fn section_fact(section: &SectionSummary) -> (String, String) {
    let name = section.name.as_ref().map_or("world".to_owned(), |name| format!("section {name}"));
    let counts = format!(
        "entities: {}, with a StableId: {}, referred to but outside: {}, scope: {}",
        HumanCount(section.entities.into()),
        HumanCount(named(section)),
        HumanCount(section.outside.len() as u64),
        lowercase(section.scope),
    );
    (name, counts)
}

fn title(ColumnInfo { role, key, version, .. }: &ColumnInfo) -> String {
    let role =
        if *role == Role::Component { String::new() } else { format!(" ({})", lowercase(role)) };
    let version = if *version > 1 { format!(" v{version}") } else { String::new() };
    format!("{key}{version}{role}")
}

/// Each key's values and bytes over all sections, the largest first.
fn sizes(summary: &Summary) -> Vec<[String; 4]> {
    let mut sums = BTreeMap::<String, (u64, u64)>::new();
    for column in summary.sections.iter().flat_map(|section| &section.columns) {
        let (values, bytes) = sums.entry(title(&column.info)).or_default();
        (*values, *bytes) = (*values + column.values, *bytes + column.bytes);
    }
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|(_, (_, bytes))| Reverse(*bytes));
    let total = total(summary);
    let rest = total.saturating_sub(sums.iter().map(|(_, (_, bytes))| bytes).sum());
    let row = |title: &str, values: String, bytes: u64| {
        let share = format!("{:.1}%", 100.0 * bytes as f64 / total as f64);
        [title.to_owned(), values, HumanCount(bytes).to_string(), share]
    };
    let mut rows = vec![["key", "values", "bytes", "share"].map(str::to_owned)];
    rows.extend(sums.iter().map(|(title, sum)| row(title, HumanCount(sum.0).to_string(), sum.1)));
    rows.push(row("(handles and index)", String::new(), rest));
    rows
}

/// Lines up the cells, those of the columns in `numeric` to the right.
fn table<const N: usize>(report: &mut Report, rows: Vec<[String; N]>, numeric: &[usize]) {
    const WIDEST: usize = 40;
    let rows: Vec<_> = rows.into_iter().map(|row| row.map(|it| Escaped(&it).to_string())).collect();
    let widths: [usize; N] = std::array::from_fn(|at| {
        rows.iter().map(|row| row[at].chars().count().min(WIDEST)).max().unwrap_or(0)
    });
    for row in rows {
        let cells = row.iter().zip(widths).enumerate().map(|(at, (cell, width))| {
            if numeric.contains(&at) { format!("{cell:>width$}") } else { format!("{cell:width$}") }
        });
        report.line(cells.collect::<Vec<_>>().join("  ").trim_end());
    }
}

fn to_json(summary: &Summary) -> Value {
    let meta = &summary.meta;
    let total = total(summary);
    let parsed = |text: &str| serde_json::from_str(text).unwrap_or(Value::Null);
    let column = |column: &ColumnSummary| {
        json!({
            "key": column.info.key,
            "role": lowercase(column.info.role),
            "version": column.info.version,
            "values": column.values,
            "bytes": column.bytes,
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
        "world": summary.sections.first().map(section),
        "packs": Vec::from_iter(meta.packs.iter().map(|it| json!({"name": it.name(), "bytes": it.size}))),
        "sections": Value::from_iter(summary.sections.iter().skip(1).map(section)),
    })
}
