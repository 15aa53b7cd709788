//! Saves as text, and what happens to it between two players.

use save_hecs::file::{self, Format, Key, WriteOptions};
use save_hecs::store::{Replace, SlotOptions};

use crate::*;

fn text_of(name: &str) -> String {
    file::to_text(&named(name).to_bytes().unwrap())
}

fn wrapped(text: &str, width: usize, between: &str) -> String {
    let lines = text.as_bytes().chunks(width).map(|line| std::str::from_utf8(line).unwrap());
    Vec::from_iter(lines).join(between)
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

#[test]
fn the_text_is_short_and_has_nothing_that_markdown_reads() {
    let bytes = named("mine").to_bytes().unwrap();
    let text = file::to_text(&bytes);
    assert!(text.len() < bytes.len(), "{text}");
    assert!(text.chars().all(|c| c.is_ascii_alphanumeric() || "+/-".contains(c)), "{text}");
    assert_eq!(file::to_text(b"abc"), "HSAVE1-AFA5L4lhYmM-ENDSAVE");
}

#[test]
fn it_survives_chats_mail_and_editors() {
    let text = text_of("mine");
    let spaced = format!("\u{feff}“{}”\r\n", wrapped(&text, 9, "\u{202f}\u{3000}\u{a0}\r\n"));
    let forms: [Vec<u8>; _] = [
        format!(" \t\n{text}\n\n").into(),
        wrapped(&text, 1, "\n").into(),
        wrapped(&text, 76, "\r\n").into(),
        wrapped(&text, 20, "\u{200b}\u{ad}").into(),
        format!("On Monday, Zoë wrote:\n> {}\n-- \nZoë", wrapped(&text, 60, "\n> ")).into(),
        format!("```text\n{text}\n```").into(),
        format!("'{text}'").into(),
        format!("\u{2014} {}", text.replace('-', "\u{2013}")).into(),
        wrapped(&text, 60, "\n\u{2014} ").into(),
        text.replace('-', "\u{ff0d}\n").into(),
        text.bytes().map(|byte| if byte == b'-' { 0x96 } else { byte }).collect(),
        format!("\"{}\"", wrapped(&text, 60, "\\u001b[0m\\n").replace('-', "\\u2013")).into(),
        format!("{{\\rtf1 {}}}", text.replace('-', "\\endash ")).into(),
        format!("{{\\rtf1 {}}}", text.replace('-', "\\'96")).into(),
        format!("{{\\rtf1 {}}}", wrapped(&text, 60, "\\par\\fi-360 \\'a0")).into(),
        format!("\x1b[2K\x1b[38:5:196m\x1b(B{}\x1b[m\x1b[K{}", &text[..6], &text[6..]).into(),
        text.replace("HSAVE1", "Hsave1").replace("ENDSAVE", "endsave").into(),
        format!("\x1b[1;32mINFO\x1b[0m {}", wrapped(&text, 60, "\x1b[m\n")).into(),
        [b"\xa0\x93", text.as_bytes(), b"\x94\x1a"].concat(),
        utf16(&spaced, u16::to_le_bytes),
        utf16(&spaced, u16::to_be_bytes),
        spaced.into(),
    ];
    for form in forms {
        assert_eq!(Snapshot::from_bytes(&form).unwrap().meta().name, "mine");
        assert_eq!(file::verify(&form).unwrap().name, "mine");
        assert_eq!(file::read_meta(&form).unwrap().name, "mine");
        let (storage, slots) = in_memory();
        slots.import("a", form, Replace::Nothing).unwrap();
        assert_eq!(name_in(&slots, "a"), "mine");
        assert_eq!(storage.contents()["a.save"][0], 0x89);
    }
}

#[test]
fn text_that_was_cut_short_says_so_and_changes_nothing() {
    let text = text_of("mine");
    let (storage, slots) = in_memory();
    for kept in "-ENDSAVE".len()..text.len() {
        let (start, end) = (&text[..kept], &text[text.len() - kept..]);
        for cut in [start.to_owned(), format!("{start}… (2 KB left)"), end.to_owned()] {
            let error = slots.import("a", cut, Replace::Nothing).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Truncated);
            assert!(error.message().contains("cut short"), "{error}");
        }
    }
    assert!(storage.contents().is_empty());
}

#[test]
fn a_changed_or_lost_character_is_damage_in_json_too() {
    let as_json = WriteOptions { format: Format::Json, ..Default::default() };
    for text in [text_of("mine"), file::to_text(&named("mine").to_bytes_with(&as_json).unwrap())] {
        assert_eq!(Snapshot::from_bytes(text.as_bytes()).unwrap().meta().name, "mine");
        for at in "HSAVE1-".len()..text.len() - "-ENDSAVE".len() {
            for instead in ["", if &text[at..=at] == "x" { "y" } else { "x" }] {
                let changed = [&text[..at], instead, &text[at + 1..]].concat();
                assert_eq!(kind(Snapshot::from_bytes(changed.as_bytes())), ErrorKind::Corrupt);
            }
        }
    }
}

#[test]
fn text_whose_case_was_changed_is_damaged_and_not_foreign() {
    let text = text_of("mine");
    for changed in [text.to_lowercase(), text.to_uppercase()] {
        assert_eq!(kind(Snapshot::from_bytes(changed.as_bytes())), ErrorKind::Corrupt);
    }
}

#[test]
fn no_save_is_picked_from_several() {
    let both = format!("{}\n{}", text_of("one"), text_of("two"));
    assert_eq!(kind(Snapshot::from_bytes(both.as_bytes())), ErrorKind::Syntax);

    let outer = named(&text_of("inner"));
    let as_json = WriteOptions { format: Format::Json, ..Default::default() };
    let json = ["\u{feff}".as_bytes(), &outer.to_bytes_with(&as_json).unwrap()].concat();
    assert_eq!(Snapshot::from_bytes(&json).unwrap().meta().name, outer.meta().name);
    let mut damaged = outer.to_bytes().unwrap();
    damaged[0] = b' ';
    assert_eq!(kind(Snapshot::from_bytes(&damaged)), ErrorKind::Corrupt);
}

#[test]
fn an_encrypted_save_stays_encrypted() {
    let locked = || in_memory().1.with_options(SlotOptions::encrypted(Key::from_bytes([7; 32])));
    let (here, there) = (locked(), locked());
    save(&here, "a", "mine");
    let text = file::to_text(&here.export("a").unwrap());
    assert_eq!(kind(Snapshot::from_bytes(text.as_bytes())), ErrorKind::WrongKey);
    there.import("b", text, Replace::Nothing).unwrap();
    assert_eq!(name_in(&there, "b"), "mine");
}

#[test]
fn text_that_a_player_put_into_the_folder_is_a_slot() {
    let (storage, slots) = in_memory();
    put(&storage, "a.save", text_of("mine"));
    assert_eq!(slots.list().unwrap()[0].meta.as_ref().unwrap().name, "mine");
    assert_eq!(slots.load("a").unwrap().snapshot.meta().name, "mine");
    save(&slots, "a", "later");
    assert_eq!(names_on(&slots, Shelf::Backups), ["mine"]);
}

#[test]
fn it_is_found_among_braces_escapes_and_mentions_of_its_marks() {
    let text = text_of("mine");
    let escaped = wrapped(&text, 50, r"\r\n").replace('/', r"\/").replace('A', r"\u0041");
    for form in [
        format!("hi {{name}}, my save-hecs save: {text}"),
        format!(
            r"{{\rtf1\ansi{{\fonttbl\f0 Arial;}}\fs22 {}\par}}",
            wrapped(&text, 50, "\\par\r\n")
        ),
        format!(r#"{{"save": "{text}"}}"#),
        format!(r#"{{"message": "Mine:\n{escaped}"}}"#),
        format!("My HSAVE1- thing is broken: {text}"),
        format!("{text}\nIt goes from HSAVE1- to -ENDSAVE, as you said."),
        format!("{text}\n> You wrote:\n> {}", wrapped(&text, 60, "\n> ")),
    ] {
        assert_eq!(file::verify(form.as_bytes()).expect(&form).name, "mine");
        let slots = in_memory().1;
        slots.import("a", form, Replace::Nothing).unwrap();
        assert_eq!(name_in(&slots, "a"), "mine");
    }
}

#[test]
fn a_whole_save_is_not_picked_beside_a_broken_one() {
    let (whole, other) = (text_of("one"), text_of("two"));
    for broken in [other[..40].to_owned(), [&other[..8], &other[12..]].concat()] {
        for both in [format!("{broken}\n{whole}"), format!("{whole}\n{broken}")] {
            assert_eq!(kind(Snapshot::from_bytes(both.as_bytes())), ErrorKind::Syntax);
        }
    }
}

#[test]
fn a_json_save_is_never_taken_for_the_text_in_one_of_its_strings() {
    let inner = text_of("inner");
    let json = format!(
        r#"{{"meta": {{"name": "{inner}"}}, "data_version": 0, "entities": [], "save-hecs": 1}}"#
    );
    for form in [json.clone().into(), utf16(&format!("\u{feff}{json}"), u16::to_le_bytes)] {
        assert_eq!(Snapshot::from_bytes(&form).unwrap().meta().name, inner);
    }
    for broken in [&json[..json.len() - 20], &json[5..], &format!("// edited\n{json}")] {
        assert!(Snapshot::from_bytes(broken.as_bytes()).is_err(), "{broken}");
    }
}
