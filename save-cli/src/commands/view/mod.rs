//! `view`: one page with a save's metadata, sizes and entities, and what changed since another.
//!
//! The page is `page.html` with its style, its script and the save's data as JSON. `listing` chooses
//! the entities that fit, `values` spells their components, and `links` finds where each reference
//! leads. The script only ever puts the data into text nodes.

mod links;
mod listing;
mod values;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use indicatif::HumanCount;
use save_core::diff::{Difference, Selection, Subject};
use save_core::file::ReadOptions;
use save_core::parallel::Threads;
use save_core::summary::Summary;
use serde_json::{Value, json};

use super::diff;
use crate::arguments::View;
use crate::input::{Input, Overview};
use crate::output::Output;
use crate::report::{self, Report};
use crate::table::shorten;
use crate::{facts, files, sizes};
use listing::Listing;

const MOST_CHANGES: usize = 50_000;
/// In the treemap. The others are shown as one.
const MOST_SCENES: usize = 300;
/// Of the notes on scenes that cannot be read.
const MOST_PROBLEMS: usize = 5;
/// In characters. Only a string can be longer in a difference.
const LONGEST_CHANGE: usize = 400;

pub fn run(arguments: &View, reading: &ReadOptions) -> Result<Report, String> {
    let output = Output::new(&arguments.output, arguments.force)?;
    let first = Input::read(&arguments.file, reading)?;
    let second = arguments.later.as_ref().map(|path| Input::read(path, reading)).transpose()?;
    let (earlier, shown) = match &second {
        Some(second) => (Some(&first), second),
        None => (None, &first),
    };
    let selection = arguments.narrowing.selection();
    let Overview { summary, problems } = shown.overview()?;
    let mut saves = vec![front(shown, &summary)];
    let mut notes = Vec::new();

    let mut changes = None;
    if let Some(earlier) = earlier {
        saves.insert(0, front(earlier, &earlier.overview()?.summary));
        let mut options = arguments.pairing.options(selection.clone());
        options.limit = Some(MOST_CHANGES + 1);
        let mut found = diff::compare([&earlier.snapshot, &shown.snapshot], &options)?;
        if found.len() > MOST_CHANGES {
            found.truncate(MOST_CHANGES);
            let most = HumanCount(MOST_CHANGES as u64);
            notes.push(format!("Only the first {most} changes are listed; savetool diff has all."));
        }
        changes = Some(found);
    }

    let (listing, entities) = files::step("listing", shown.path, || {
        let body = shown.snapshot.body(Threads::All)?;
        // The comparison has checked it against both saves, of which one may lack what it names.
        if earlier.is_none() {
            selection.check(&[(&body.world, body.stored.view())], Threads::All)?;
        }
        let mut listing = Listing::new(body, &selection, arguments.limit.get())?;
        if let (Some(earlier), Some(changes)) = (earlier, &changes) {
            listing.add_removed(earlier.snapshot.body(Threads::All)?, changes)?;
        }
        let entities = values::spell(&listing)?;
        Ok((listing, entities))
    })?;

    notes.extend(note_on_entities(&listing, &summary, &selection));
    // The summary has met the same damaged scenes, if they lie in packs.
    let problems = if problems.is_empty() { &listing.problems } else { &problems };
    notes.extend(problems.iter().take(MOST_PROBLEMS).map(|it| format!("Left out: {it}.")));
    if problems.len() > MOST_PROBLEMS {
        notes.push(format!("So are {} more scenes.", problems.len() - MOST_PROBLEMS));
    }
    // The terminal hears only of what is missing altogether.
    notes
        .iter()
        .filter(|_| listing.is_full || !problems.is_empty())
        .for_each(|it| report::warn(it));
    if entities.shortened > 0 {
        notes.push(format!(
            "Long values are shortened: {} of them. A search sees only what is shown, and savetool \
             export --entity gives them whole.",
            HumanCount(entities.shortened),
        ));
    }
    let data = json!({
        "saves": saves,
        "notes": notes,
        "keys": keys(&summary),
        "scenes": scenes(&summary),
        "places": listing.places(),
        "titles": entities.titles,
        "changes": changes.map(|it| Value::from_iter(it.iter().map(|it| change(it, &listing)))),
    });
    let page = page(&data, &entities.json);
    output.write_with(shown.path, &|out| Ok(out.write_all(page.as_bytes())?))?;
    Ok(Report::default())
}

fn page(data: &Value, entities: &str) -> String {
    // Inside a script element only `<` can end the text, and in JSON it occurs only in strings.
    let json = format!(r#"{{"save": {data}, "entities": {entities}}}"#).replace('<', r"\u003c");
    format!(
        include_str!("page.html"),
        style = include_str!("page.css"),
        script = include_str!("page.js"),
        json = json,
    )
}

fn front(input: &Input<'_>, summary: &Summary) -> Value {
    let mut facts = facts::of_file(summary);
    facts.retain(|(name, _)| name != "name" && name != "thumbnail");
    let live = summary.sections.first().map_or(0, |world| world.entities);
    facts.push(("live entities".to_owned(), HumanCount(live.into()).to_string()));
    let scenes = sizes::by_scene(summary);
    if !scenes.is_empty() {
        let stored = HumanCount(scenes.iter().map(|scene| scene.entities).sum());
        facts.push(("stored scenes".to_owned(), HumanCount(scenes.len() as u64).to_string()));
        facts.push(("stored entities".to_owned(), stored.to_string()));
    }
    facts.extend(facts::of_fields(&summary.meta));
    // The rest of the path may have the name of whoever passes the page on.
    let file = input.path.file_name().map_or(input.path, AsRef::as_ref);
    json!({
        "file": files::name(file),
        "name": summary.meta.name,
        "facts": facts,
        "thumbnail": summary.meta.thumbnail.as_ref().map(|bytes| BASE64_STANDARD.encode(bytes)),
    })
}

fn note_on_entities(
    listing: &Listing<'_>,
    summary: &Summary,
    selection: &Selection,
) -> Option<String> {
    let total: u64 = summary.sections.iter().map(|section| u64::from(section.entities)).sum();
    let (listed, total) = (HumanCount(listing.entity_count() as u64), HumanCount(total));
    let count = format!("The page lists {listed} of the save's {total} entities");
    if listing.is_full {
        return Some(format!(
            "{count}, as many as fit: the live world's first, then stored scenes by name. \
             savetool view --scene, --entity or --only shows the others."
        ));
    }
    (!selection.is_all()).then(|| format!("{count}, narrowed to {}.", json!(selection)))
}

fn keys(summary: &Summary) -> Value {
    let mut tiles = Vec::new();
    for key in sizes::by_key(summary) {
        tiles.push(json!({
            "title": key.title,
            "search": key.key.as_ref().map(|key| format!("has:{key}")),
            "detail": key.key.as_ref().map(|_| format!("values: {}", HumanCount(key.values))),
            "shape": shorten(&key.shape(), LONGEST_CHANGE),
            "bytes": key.bytes,
            "unpacked": key.unpacked,
        }));
    }
    if let Some(thumbnail) = &summary.meta.thumbnail {
        tiles.push(json!({"title": "(thumbnail)", "bytes": thumbnail.len(), "unpacked": 0}));
    }
    tiles.into()
}

fn scenes(summary: &Summary) -> Value {
    let mut scenes = sizes::by_scene(summary);
    let others = scenes.split_off(scenes.len().min(MOST_SCENES));
    let tile = |title: &str, search: Option<String>, entities: u64, bytes: u64, unpacked: f64| {
        let detail = format!("entities: {}", HumanCount(entities));
        json!({"title": title, "search": search, "detail": detail, "bytes": bytes, "unpacked": unpacked})
    };
    let mut tiles = Vec::new();
    if let Some(world) = summary.sections.first() {
        let unpacked = world.columns.iter().map(|column| column.unpacked as f64).sum();
        let search = Some("is:live".to_owned());
        tiles.push(tile("(live world)", search, world.entities.into(), world.bytes, unpacked));
    }
    for scene in &scenes {
        let search = Some(format!("in:{}", scene.name));
        tiles.push(tile(scene.name, search, scene.entities, scene.bytes, scene.unpacked as f64));
    }
    if !others.is_empty() {
        tiles.push(tile(
            &format!("({} smaller scenes)", HumanCount(others.len() as u64)),
            None,
            others.iter().map(|scene| scene.entities).sum(),
            others.iter().map(|scene| scene.bytes).sum(),
            others.iter().map(|scene| scene.unpacked as f64).sum(),
        ));
    }
    tiles.into()
}

/// The entry that it is in, whose it is, what differs, and the two sides.
fn change(difference: &Difference, listing: &Listing<'_>) -> Value {
    let mut owner = match (&difference.entity, &difference.subject) {
        (Some(entity), _) => entity.clone(),
        (None, Subject::Metadata) => "metadata".to_owned(),
        (None, Subject::Section) => "scene".to_owned(),
        (None, _) => "resources".to_owned(),
    };
    if let Some(section) = &difference.section {
        owner += &if difference.subject == Subject::Section {
            format!(" {section}")
        } else {
            format!(" in {section}")
        };
    }
    let side = |text: &Option<String>| text.as_ref().map(|text| shorten(text, LONGEST_CHANGE));
    json!([
        listing.entry_of(difference),
        owner,
        difference.key(),
        difference.field,
        side(&difference.left),
        side(&difference.right),
    ])
}
