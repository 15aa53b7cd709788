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
        "stored scenes 1, entities in them: 1",
        "scene entities bytes cave 1",
        "health v2 1",
        r#"8 B {"current": "u32", "max": "u32"}"#,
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
fn inspect_fits_a_screen_however_much_the_save_has() {
    let folder = Folder::new();
    let mut save = json(SAMPLE);
    for number in 0..30_000 {
        save["sections"][format!("chunk/{number}")] =
            json!({"data_version": 3, "scope": "custom", "entities": []});
    }
    for number in 0..50 {
        let components = json!({format!("{}{number}", "long".repeat(30)): {"wide".repeat(40): 1}});
        save["sections"][format!("chunk/{number}")]["entities"] =
            json!([{"components": components}]);
        save["meta"]["fields"][format!("f{number}")] = json!("long".repeat(100));
    }
    folder.write("b.json", save.to_string());
    folder.ok("import b.json -o b.save");
    let text = folder.ok("inspect b.save");
    assert!(text.lines().count() <= 40, "{text}");
    assert!(text.lines().all(|line| line.chars().count() <= 110), "{text}");
    assert!(
        text.contains("30,001, entities in them: 51,") && text.contains("only visited: 29,950")
    );
    assert!(text.contains("and 29,998 more; --all lists them"), "{text}");
    let all = folder.ok("inspect --all b.save");
    assert!(all.contains("chunk/29999") && all.contains(&"wide".repeat(40)) && !all.contains('…'));
}

#[test]
fn import_warns_of_a_key_that_the_saving_game_did_not_know() {
    let folder = Folder::new();
    let mut save = json(SAMPLE);
    save["known_keys"] = json!(["day", "follows", "health", "mana"]);
    save["entities"][1]["components"]["mana"] = json!(3);
    folder.write("b.json", save.to_string());
    folder.ok("import b.json -o b.save");

    save["entities"][1]["components"]["helth"] = json!(3);
    save["sections"]["cave"]["resources"] = json!({"xyz": 1});
    folder.write("c.json", save.to_string());
    let run = folder.run("import c.json -o c.save");
    let lines = Vec::from_iter(run.errors.lines());
    assert_eq!((run.status, lines.len()), (0, 2), "{}", run.errors);
    assert!(lines[0].ends_with(r#"did not know the key "helth"; did you mean "health"?"#));
    assert!(lines[1].contains(r#"did not know the key "xyz""#));
    folder.ok("diff c.json c.save");
}

#[test]
fn diff_pairs_entities_by_a_component() {
    let folder = Folder::new();
    let save = |entities: &[(u32, u32)], leader: usize| {
        let entity = |(at, (id, gold)): (usize, &(u32, u32))| {
            let components = json!({"net_id": {"number": id}, "gold": gold});
            json!({"id": format!("{at}v1"), "components": components})
        };
        let mut entities = Vec::from_iter(entities.iter().enumerate().map(entity));
        entities.push(json!({"components": {"follows": {"$ref": format!("{leader}v1")}}}));
        json!({"save-hecs": 1, "data_version": 0, "entities": entities}).to_string()
    };
    folder.write("b.json", save(&[(9, 1), (10, 2), (11, 3)], 0));
    folder.write("c.json", save(&[(12, 4), (10, 5), (9, 1), (13, 0)], 2));
    assert_eq!(
        folder.run("diff --by-component net_id b.json c.json").out,
        "entity net_id=10, component \"gold\": 2 -> 5
entity net_id=11: (present) -> (absent)
entity net_id=12: (absent) -> (present)
entity net_id=13: (absent) -> (present)
"
    );
    folder.ok("diff --by-component net_id --entity net_id=9 b.json c.json");
    folder.fails("diff --by-component netid b.json c.json", r#"no key "netid" in either save"#);
    folder.fails("diff --by-component follows b.json c.json", "cannot serve as an id");
    folder.write("d.json", save(&[(9, 1), (9, 2)], 0));
    folder.fails("diff --by-component net_id b.json d.json", "of the second save both have");
}

#[test]
fn every_command_reads_the_files_of_format_1() {
    let folder = Folder::new();
    let fixtures = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/fixtures");
    for name in ["carried", "kinds", "metadata", "prefabs", "references", "stored-scene"] {
        folder.write("old.save", std::fs::read(fixtures.join(format!("{name}.save"))).unwrap());
        assert!(folder.ok("inspect old.save").contains("entities: "));
        assert!(folder.ok("view old.save a.save -o -").contains("old.save"));
        folder.ok("export old.save --live -o part.json --force");
        // The data of a missing mod gets a warning.
        assert_eq!(folder.run("import part.json --into old.save -o new.save --force").status, 0);
        assert_eq!(folder.ok("export new.save"), folder.ok("export old.save"), "{name}");
    }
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
