//! JSON that cannot be read is refused with the place and the cause.

use save_hecs::ErrorKind::{self, *};
use save_hecs::Snapshot;
use save_hecs::file::{Limits, ReadOptions};
use save_tests::to_json;

use crate::editing::{edited, sample};

#[track_caller]
fn refused(text: impl AsRef<[u8]>, kind: ErrorKind, parts: &[&str]) {
    let error = Snapshot::from_bytes(text.as_ref()).unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    assert!(parts.iter().all(|part| error.to_string().contains(part)), "{error}");
}

/// Where `part` begins in `text`, as a message gives it.
fn place(text: &str, part: &str) -> String {
    let (at, line) = text.lines().enumerate().find(|(_, line)| line.contains(part)).unwrap();
    format!("line {} column {}", at + 1, line.find(part).unwrap() + 1)
}

#[test]
fn a_syntax_error_gives_line_and_column() {
    let text = edited(": 7,", ": seven,");
    refused(&text, Syntax, &[&place(&text, "seven")]);
    refused(format!("// mine\n{text}"), Syntax, &["line 1 column 1", "`>>// mine`"]);
    refused(&text[..text.find("seven").unwrap()], Truncated, &["line"]);
    refused(edited("\"components\"", "\"componets\""), Syntax, &[">>\"componets\"", "line"]);
    refused(edited("\"scope\": \"all\"", "\"known_keys\": -1.5"), Syntax, &[">>-1.5"]);
}

#[test]
fn a_syntax_error_quotes_the_line_and_points_at_the_character() {
    for (typo, shown) in [
        (": “7”,", "at `“` (U+201C) in `"),
        (": 7,5,", "\"current\": 7,>>5,"),
        (": \u{2212}7,", "at `\u{2212}` (U+2212)"),
        (":\u{a0}7,", "at U+00A0 in `"),
        (": 7\u{200b},", "\"current\": 7>><U+200B>,"),
        (": \"a\tb\",", "\"a>><U+0009>b"),
        (": \"a\nb\",", "at the end of the line"),
        (": \u{1b}[2J\u{202e},", ">><U+001B>[2J<U+202E>,"),
    ] {
        refused(edited(": 7,", typo), Syntax, &[shown]);
    }
    refused(edited("\"scope\"", "\"sco\tpe\""), Syntax, &["`\"sco>><U+0009>pe"]);
}

#[test]
fn a_save_that_was_pasted_badly_is_still_known_as_one() {
    let text = to_json(&sample());
    refused(format!("```json\n{text}```"), Syntax, &["line 1 column 1", "`>>```json`"]);
    refused(format!("Here is my save:\n{text}"), Syntax, &[">>Here is my save:"]);
    refused(format!("\u{200b}{text}"), Syntax, &["at U+200B"]);
    refused(format!("{text}\nThanks!"), Syntax, &[">>Thanks!"]);
    refused(text.replace('"', "”"), Syntax, &["line 2", ">>”save-hecs”"]);

    let unmarked_utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    refused(unmarked_utf16, Syntax, &["at U+0000"]);
    let (before, after) = text.split_once("hero").unwrap();
    let latin_1 = [before.as_bytes(), b"h\xe9ro", after.as_bytes()].concat();
    refused(latin_1, Syntax, &["h>>\u{fffd}ro", "not UTF-8"]);
}

#[test]
fn a_huge_line_is_quoted_only_around_the_mistake() {
    let padding = "\"é\", ".repeat(100_000);
    let text = format!("{{\"save-hecs\": 1, \"known_keys\": [{padding}oops, {padding}]}}");
    let message = Snapshot::from_bytes(text.as_bytes()).unwrap_err().to_string();
    assert!(message.starts_with("line 1 column 500033, at `o` in `..."), "{message}");
    assert!(message.contains("\"é\", >>oops, \"é\"") && message.len() < 200, "{message}");
}

#[test]
fn a_time_takes_an_offset() {
    let saved_at = |time: &str| edited("\"saved_at\": null", &format!("\"saved_at\": \"{time}\""));
    for (time, millis) in [
        ("1970-01-02T00:00:00Z", 86_400_000),
        ("1970-01-02 00:00:00", 86_400_000),
        ("1970-01-02T05:30:00+05:30", 86_400_000),
        ("1970-01-02T05:30:00.25+05:30", 86_400_250),
        ("1970-01-02T05:30:00+0530", 86_400_000),
        ("1970-01-01T16:00:00-08:00", 86_400_000),
    ] {
        let snapshot = Snapshot::from_bytes(saved_at(time).as_bytes()).unwrap();
        let expected = std::time::UNIX_EPOCH + std::time::Duration::from_millis(millis);
        assert_eq!(snapshot.meta().saved_at, Some(expected), "{time}");
    }
    for time in ["1970-01-02T00:00:00.5+99:00", "1970-01-01T00:00:00+01:00", "01/02/2030"] {
        refused(saved_at(time), Mismatch, &["meta.saved_at", time]);
    }
}

#[test]
fn a_value_that_does_not_fit_is_named() {
    for bad in ["-1", "7.5", "4294967296", "1e400", "null", "[7]", "\"many\""] {
        let text = edited(": 7,", &format!(": {bad},"));
        let named = r#"component "health", entity "hero", field `current`"#;
        refused(&text, Mismatch, &[named, "expected u32", &place(&text, &format!("{bad}, \"max"))]);
    }
    refused(edited("0.5", "1e39"), Mismatch, &["items[0].wear", "expected f32, found 1e39"]);
    refused(edited("\"0s\"", "\"long\""), Mismatch, &["meta.play_time", "long"]);
    refused(edited("\"u32\"", "\"int\""), Mismatch, &["health", "\"int\""]);
}

#[test]
fn a_duplicate_key_is_named() {
    let twice = |member: &str| edited(member, &format!("{member}, {member}"));
    refused(twice(r#""current": 7"#), Syntax, &["duplicate key \"current\"", "health", "line"]);
    refused(twice(r#""ai": "Idle""#), Syntax, &["duplicate key \"ai\"", "line"]);
    refused(twice(r#""1": "x""#), Syntax, &["duplicate key \"1\"", "keys"]);
    refused(twice(r#""level": 12"#), Syntax, &["duplicate key \"level\""]);
    refused(twice(r#""scope": "all""#), Syntax, &["duplicate field `scope`"]);
    refused(edited(r#"{"1": "x"}"#, r#"[[1, "x"], [1.0, "y"]]"#), Syntax, &["duplicate key"]);
}

#[test]
fn ids_and_references_must_add_up() {
    let text = edited(r#"{"$ref": "hero"}"#, r#"{"$ref": "hreo"}"#);
    let at = place(&text, "\"hreo\"");
    refused(&text, Mismatch, &["no entity has the id or name \"hreo\"", "Chase.target", &at]);
    refused(edited("\"2v1\"", "\"1v1\""), DuplicateId, &["\"1v1\"", "line"]);
    refused(edited("\"2v1\"", "\"1v2\""), DuplicateId, &["id 1"]);
    refused(edited("\"2v1\"", r#""2v1", "name": "hero""#), DuplicateId, &["\"hero\""]);
    refused(edited("\"2v1\"", "\"hero\""), Mismatch, &["id of one entity and the name of another"]);
}

#[test]
fn other_and_newer_files_are_told_apart() {
    for foreign in [&b"{}"[..], br#"{"entities": [], "data_version": 1}"#, b"{oops", b"{\xff"] {
        refused(foreign, Foreign, &["not a save file"]);
    }
    refused(edited(r#""save-hecs": 1"#, r#""save-hecs": 2, "novel": 1"#), NewerFormat, &["2"]);
    let mut binary = sample().to_bytes().unwrap();
    binary[0] = b'{';
    refused(binary, Corrupt, &["header"]);
}

#[test]
fn limits_hold() {
    for (open, close) in
        [("[", "]"), ("{\"a\": ", "}"), ("{\"$some\": ", "}"), ("{\"$map\": [[0,", "]]}")]
    {
        let deep = format!(r#""deep": {}1{}"#, open.repeat(50_000), close.repeat(50_000));
        refused(edited(r#""ai": "Idle""#, &deep), Limit, &["512 levels"]);
    }
    let options =
        ReadOptions { limits: Limits { entities: 2, ..Limits::default() }, ..Default::default() };
    assert_eq!(Snapshot::from_bytes_with(to_json(&sample()), &options).unwrap_err().kind(), Limit);
}

#[test]
fn no_edit_panics_and_what_is_accepted_can_be_written() {
    let text = to_json(&sample());
    let words = ["null", "{}", "[]", "[[]]", "\"\"", "1", "true", "\"\\ud800\"", "{\"$ref\": 1}"];
    let words = [&words[..], &["{\"$map\": [1]}", "{\"$enum\": {}}", "\"$u8\"", "\"é\""]].concat();
    let starts = text.match_indices(['"', '{', '[', ' ']).map(|(at, _)| at);
    let mut accepted = 0;
    for start in starts.filter(|&at| !text[at..].starts_with("  ")) {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter();
        let Some(Ok(serde::de::IgnoredAny)) = values.next() else { continue };
        for word in &words {
            let changed = [&text[..start], word, &text[start + values.byte_offset()..]].concat();
            if let Ok(snapshot) = Snapshot::from_bytes(changed.as_bytes()) {
                assert!(Snapshot::from_bytes(to_json(&snapshot).as_bytes()).is_ok(), "{changed}");
                accepted += 1;
            }
        }
    }
    assert!(accepted > 50, "{accepted}");
}
