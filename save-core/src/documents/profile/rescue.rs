//! Reads a profile that is no longer JSON.
//!
//! The file is written with one value on each line, so each can be read without the brackets,
//! commas and quotes around it, any of which a typo may have taken. A format-1 profile depends on
//! this: it has no ledger, and its backup lacks the last change.

use serde_json::{Value as Json, json};

use super::contents::{HISTORY, SECTIONS};
use crate::text;

pub(super) fn line_by_line(file: &[u8]) -> Json {
    let (text, is_misencoded) = text::decode_lossy(file);
    let mut found = json!({ "achievements": {}, "unlocks": {}, "statistics": {} });
    let mut section = String::new();
    let mut achievement: Option<String> = None;
    for line in with_a_line_for_each_key(&text).split_inclusive('\n') {
        // A file that was cut short may end in half a number.
        if !line.ends_with('\n') || (is_misencoded && line.contains(char::REPLACEMENT_CHARACTER)) {
            continue;
        }
        // If the line that opens an object is lost, its values must not go to the one before.
        if line.trim_start().starts_with('}') {
            achievement = None;
        }
        let Some((key, value)) = split_member(line) else { continue };
        let is_top_level = line.chars().take_while(|c| c.is_whitespace()).count() <= 2;
        let parsed = serde_json::from_str::<Json>(value).ok();
        let is_section = SECTIONS.contains(&key.as_str()) && (is_top_level || value == "{");

        if key == HISTORY {
            found[HISTORY] = value.trim_matches('"').into();
            section.clear();
        } else if is_section {
            if let Some(launches) = parsed.filter(|json| key == "launches" && json.is_number()) {
                found["launches"] = launches;
            }
            section = key;
        } else if value.starts_with('{') && (is_top_level || section != "achievements") {
            // A mod's member, whose keys are no unlocks.
            section.clear();
        } else if section == "unlocks" {
            found["unlocks"][key] = (value != "false").into();
        } else if section == "statistics" {
            if let Some(number) = parsed {
                found["statistics"][key] = number;
            }
        } else if section == "achievements" {
            match (&achievement, key.as_str(), parsed) {
                _ if value.is_empty() || value == "{" => achievement = Some(key),
                (Some(name), "progress", Some(steps)) => found["achievements"][name][key] = steps,
                (Some(name), "unlocked", _) => {
                    found["achievements"][name][key] = (value != "false").into();
                }
                _ => {}
            }
        }
    }
    found
}

/// Breaks up the lines that a typo or a tool has joined, and drops the comments after values.
fn with_a_line_for_each_key(text: &str) -> String {
    let mut lines = String::new();
    for line in text.split_inclusive('\n') {
        if line.trim_start().starts_with(['/', '*']) {
            continue;
        }
        let code = line.split(" //").next().unwrap_or_default();
        let mut copied = 0;
        for (key_end, _) in code.match_indices("\":") {
            let Some(key_start) = code[..key_end].rfind('"') else { continue };
            let before = &code[copied..key_start];
            if !before.trim_start().is_empty() && !before.ends_with('\\') {
                lines += before;
                lines += "\n    ";
                copied = key_start;
            }
        }
        lines += &code[copied..];
        if code.len() < line.len() {
            lines.push('\n');
        }
    }
    lines
}

/// The key and the value of a line like `"knight": true,`.
fn split_member(line: &str) -> Option<(String, &str)> {
    let line = line.trim();
    let mut strings = serde_json::Deserializer::from_str(line).into_iter::<String>();
    let (key, rest) = match strings.next() {
        Some(Ok(key)) => (key, &line[strings.byte_offset()..]),
        _ => {
            let (key, rest) = line.split_once(':')?;
            (key.trim_matches(|c: char| !c.is_alphanumeric()).to_owned(), rest)
        }
    };
    Some((key, rest.trim_matches(|c: char| c.is_whitespace() || ":,}".contains(c))))
}
