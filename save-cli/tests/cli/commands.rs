//! What each command does.

use serde_json::json;

use crate::{Folder, SAMPLE, json};

#[test]
fn inspect_shows_metadata_counts_shares_and_shapes() {
    let folder = Folder::new();
    let text = folder.ok("inspect a.save").split_whitespace().collect::<Vec<_>>().join(" ");
    for part in [
        "name Before the boss",
        "play time 1h 5m",
        "field level 12",
        "world entities: 2, with a StableId: 1",
        "section cave entities: 1",
        r#"health v2 {"current": "u32", "max": "u32"}"#,
        "day (resource)",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    let shares = text.split(' ').filter_map(|word| word.strip_suffix('%')?.parse::<f64>().ok());
    assert!((shares.sum::<f64>() - 100.0).abs() < 0.5);

    let [binary, text] =
        ["a.save", "a.json"].map(|it| json(&folder.ok(&format!("inspect --json {it}"))));
    assert_eq!(binary["meta"]["play_time_seconds"], 3900.0);
    assert_eq!(binary["bytes"], folder.read("a.save").len());
    assert_eq!(binary["world"]["columns"][2]["shape"], json!({"current": "u32", "max": "u32"}));
    assert_eq!((&text["format"], &text["world"]), (&json!("json"), &binary["world"]));
}

#[test]
fn verify_tells_sound_from_damaged_from_unreadable() {
    let folder = Folder::new();
    assert_eq!(folder.ok("verify a.save"), "a.save: ok (entities: 3)\n");
    let mut damaged = folder.read("a.save");
    *damaged.last_mut().unwrap() ^= 1;
    folder.write("damaged.save", &damaged);
    folder.write("cut.save", &damaged[..300]);
    let run = folder.run("verify --json a.json damaged.save cut.save");
    let kinds = [0, 1, 2].map(|at| json(&run.out)[at]["error"].clone());
    assert_eq!((run.status, json!(kinds)), (1, json!([null, "Corrupt", "Truncated"])));
    assert_eq!(folder.run("verify damaged.save missing.save").status, 2);

    // With the checksums made right again, only reading the contents can tell.
    let mut altered = folder.read("a.save");
    // The stored section follows its name, data version and length in the manifest.
    let manifest = altered.windows(6).position(|bytes| bytes == b"\x01\x04cave").unwrap();
    altered[manifest + 10] ^= 0xff;
    save_core::file::fix_checksums(&mut altered);
    let run = folder.pipe("verify -", &altered);
    assert!(run.status == 1 && run.out.contains("cave"), "{}", run.out);
}

#[test]
fn export_and_import_lose_nothing() {
    let folder = Folder::new();
    let text = folder.ok("export a.save");
    let imported = folder.pipe("import - -o -", text.as_bytes()).bytes;
    assert_eq!(imported, folder.read("a.save"));
    assert_eq!(folder.pipe("export -", &imported).out, text);
}

#[test]
fn a_failed_import_names_the_place_and_changes_nothing() {
    let folder = Folder::new();
    let before = folder.read("a.save");
    folder.write("b.json", SAMPLE.replace(": 7,", ": -7,"));
    let message = r#"b.json: component "health", entity "hero", field `current`: line 6 column 72"#;
    folder.fails("import b.json -o a.save --force", message);
    assert_eq!(folder.read("a.save"), before);
}

#[test]
fn diff_lists_fields_and_exits_as_diff_does() {
    let folder = Folder::new();
    assert_eq!(folder.ok("diff a.save a.json"), "");
    folder.write("b.json", SAMPLE.replace(": 7,", ": 9,").replace(": 12", ": 13"));
    let health = "entity \"hero\", component \"health\", field `current`: 7 -> 9\n";
    let run = folder.run("diff a.save b.json");
    assert_eq!(
        (run.status, run.out),
        (1, format!("metadata, field `fields.level`: 12 -> 13\n{health}"))
    );
    assert_eq!(folder.run("diff --no-metadata a.save b.json").out, health);
    assert_eq!(folder.run("diff -n 1 a.save b.json").out.lines().count(), 1);
    let quiet = folder.run("diff -q a.save b.json");
    assert_eq!((quiet.status, &*quiet.out), (1, ""));
    let found = &json(&folder.run("diff --json a.save b.json").out)[1];
    assert_eq!(
        json!([found["key"], found["field"], found["right"]]),
        json!(["health", "current", "9"])
    );
    folder.fails("diff a.save missing.save", "missing.save");

    folder.write("c.json", SAMPLE.replace("1v1", "1v2"));
    folder.ok("diff a.save c.json");
    assert!(folder.run("diff --by handle a.save c.json").out.starts_with("entity 1v1: (present)"));
}

#[test]
fn a_key_or_passphrase_comes_from_a_file() {
    let folder = Folder::new();
    folder.write("right.key", "ab".repeat(32) + "\r\n");
    folder.write("wrong.key", [7; 32]);
    folder.ok("import a.json -o b.save --key-file right.key");
    folder.fails("export b.save", "--key-file");
    folder.fails("export b.save -k wrong.key", "none of the keys");
    folder.fails("export b.save -k a.json", "64 hexadecimal digits");
    assert_eq!(folder.ok("export b.save -k wrong.key -k right.key"), folder.ok("export a.save"));
    folder.ok("diff a.json b.save -k right.key");

    let locked = folder.ok("inspect b.save");
    assert!(locked.contains("Before the boss") && !locked.contains("health v2"));
    assert!(folder.ok("inspect b.save -k right.key").contains("health v2"));
    assert!(folder.ok("verify b.save").contains("checksums only"));
    assert_eq!(folder.run("verify a.save -k right.key").status, 1);

    folder.write("phrase", "\u{feff}open sesame\r\n");
    folder.ok("import a.json -o c.save --passphrase-file phrase");
    let keys = vec![save_core::file::Key::from_passphrase("open sesame")];
    let options = save_core::file::ReadOptions { keys, ..Default::default() };
    save_core::Snapshot::from_bytes_with(folder.read("c.save"), &options).unwrap();
}
