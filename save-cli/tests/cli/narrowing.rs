//! Parts of a save: exported, compared and put back.

use serde_json::{Value, json};

use crate::{Folder, json};

const TOWN: &str = r#"{
  "save-hecs": 1,
  "meta": {"name": "Town"},
  "data_version": 0,
  "entities": [
    {"id": "0v1", "name": "hero", "components": {"gold": 1, "pet": {"$ref": "2v1"}}},
    {"id": "1v1", "components": {"gold": 2, "net_id": 42, "$scene": "inn"}},
    {"id": "2v1", "components": {"pet": {"$ref": "9v3"}, "$scene": "inn"}},
    {"components": {"gold": 4, "pet": {"$ref": "hero"}}}
  ],
  "outside": [{"id": "8v1", "state": "unsaved"}, {"id": "9v3", "state": "despawned"}],
  "resources": {"day": 4},
  "sections": {
    "$data:chunk/1": {"data_version": 0, "entities": [], "resources": {"voxels": [1, 2]}},
    "cave": {"data_version": 0, "entities": [{"id": "5v1", "name": "boss", "components": {"gold": 5}}]},
    "chunk/1": {"data_version": 0, "entities": [{"id": "6v1", "components": {"tree": 6}}]}
  }
}"#;

fn town() -> Folder {
    let folder = Folder::new();
    folder.write("town.json", TOWN);
    folder.ok("import town.json -o town.save");
    folder
}

/// Each entity with its keys, each resource and each section, as one line.
fn outline(section: &Value) -> String {
    let keys = |object: &Value| {
        Vec::from_iter(object.as_object().into_iter().flatten().map(|it| it.0.clone()))
    };
    let mut words = Vec::new();
    for entity in section["entities"].as_array().unwrap() {
        let id = entity["id"].as_str().unwrap();
        words.push(format!("{id}({})", keys(&entity["components"]).join(" ")));
    }
    words.extend(keys(&section["resources"]));
    for name in keys(&section["sections"]) {
        words.push(format!("{name}[{}]", outline(&section["sections"][&name])));
    }
    words.join(" ")
}

const PARTS: [(&str, &str); 10] = [
    ("--entity hero", "0v1(gold pet)"),
    ("--entity 2v1 --entity boss", "2v1($scene pet) cave[5v1(gold)]"),
    ("--entity net_id=42 --only gold --only day", "1v1(gold) day"),
    ("--only gold", "0v1(gold) 1v1(gold) #3(gold) cave[5v1(gold)]"),
    ("--only voxels", "$data:chunk/1[voxels]"),
    ("--scene inn", "1v1($scene gold net_id) 2v1($scene pet)"),
    ("--scene chunk/*", "$data:chunk/1[voxels] chunk/1[6v1(tree)]"),
    ("--scene cave --scene inn --only gold", "1v1(gold) cave[5v1(gold)]"),
    ("--live --without $* --without pet", "0v1(gold) 1v1(gold net_id) 2v1() #3(gold) day"),
    ("--scene chunk/1 --without voxels", "$data:chunk/1[] chunk/1[6v1(tree)]"),
];

#[test]
fn an_export_has_what_was_asked_for_and_goes_back_unchanged() {
    let folder = town();
    for (flags, expected) in PARTS {
        let part = folder.ok(&format!("export town.save {flags}"));
        assert_eq!(outline(&json(&part)), expected, "{flags}");
        folder.write("part.json", part);
        folder.ok("import part.json --into town.save -o back.save --force");
        assert_eq!(folder.ok("export back.save"), folder.ok("export town.save"), "{flags}");
    }
    let part = json(&folder.ok("export town.save --entity 2v1"));
    assert_eq!(part["outside"], json!([{"id": "9v3", "state": "despawned"}]));
}

#[test]
fn a_part_is_never_taken_for_a_save() {
    let folder = town();
    folder.ok("export town.save --live -o part.json");
    for line in ["import part.json -o b.save", "inspect part.json", "diff town.save part.json"] {
        folder.fails(line, "only a part of a save");
    }
    let error = save_core::Snapshot::from_bytes(&folder.read("part.json")).unwrap_err();
    assert!(error.to_string().contains("only a part of a save"));
    folder.fails("import part.json --into a.save -o b.save", "a part of another save");
    folder.fails("import town.json --into town.save -o b.save", "it is a whole save");
    assert!(!folder.0.path().join("b.save").exists());
}

#[test]
fn a_name_that_the_save_lacks_is_an_error() {
    let folder = town();
    for (flag, what) in
        [("entity", "entity"), ("only", "key"), ("without", "key"), ("scene", "scene")]
    {
        for command in ["export", "diff town.save", "view -o -"] {
            folder.fails(&format!("{command} town.save --{flag} x"), &format!("no {what} \"x\""));
        }
    }
    folder.fails("export town.save --key gold", "use --only");
}

/// Exports a part, edits it, and writes `part.json`.
fn edit(folder: &Folder, flags: &str, change: impl FnOnce(&mut Value)) {
    let mut part = json(&folder.ok(&format!("export town.save {flags}")));
    change(&mut part);
    folder.write("part.json", part.to_string());
}

const PUT_BACK: &str = "import part.json --into town.save -o edited.save --force";

#[test]
fn an_edited_part_changes_the_save_as_the_same_edit_of_the_whole_does() {
    let folder = town();
    let new = json!({"id": "new", "components": {"pet": {"$ref": "#3"}}});
    edit(&folder, "--entity hero --entity 1v1 --entity 2v1 --entity boss", |part| {
        let [mut hero, _, pet] = [0, 1, 2].map(|at| part["entities"][at].take());
        hero["name"] = json!("heroine");
        hero["components"] = json!({"mana": 3, "pet": {"$ref": "new"}});
        part["entities"] = json!([new, pet, hero]);
        part["sections"]["cave"]["entities"][0]["components"]["gold"] = json!(50);
    });
    folder.ok(PUT_BACK);

    let mut whole = json(&folder.ok("export town.save"));
    whole["entities"][0]["name"] = json!("heroine");
    whole["entities"][0]["components"] = json!({"mana": 3, "pet": {"$ref": "new"}});
    whole["entities"][3]["components"]["pet"] = json!({"$ref": "heroine"});
    whole["entities"].as_array_mut().unwrap().remove(1);
    whole["entities"].as_array_mut().unwrap().push(new);
    whole["sections"]["cave"]["entities"][0]["components"]["gold"] = json!(50);
    folder.write("whole.json", whole.to_string());
    assert_eq!(folder.ok("export edited.save"), folder.ok("export whole.json"));

    edit(&folder, "--scene cave", |part| part["sections"] = json!({}));
    folder.ok(PUT_BACK);
    let found = folder.run("diff town.save edited.save").out;
    assert_eq!(found, "section \"cave\": (present) -> (absent)\n");
}

#[test]
fn an_edit_cannot_destroy_what_the_part_did_not_show() {
    let folder = town();
    let empty = json!({"data_version": 0, "entities": []});
    for (flags, member, value, message) in [
        ("--entity 2v1", "entities", json!([]), r#""pet", entity "hero": it refers to an entity"#),
        ("--only net_id", "entities", json!([]), "only some of its keys"),
        ("--entity boss", "sections", json!({}), "only some of it"),
        ("--entity boss", "entities", json!([{"id": "1v1"}]), r#"two entities have the id "1v1""#),
        ("--entity boss", "entities", json!([{"name": "hero"}]), "two entities have the name"),
        ("--live", "sections", json!({"cave": empty}), "outside this part"),
        ("--live", "data_version", json!(1), "only a whole export"),
        ("--live", "meta", json!({}), "only a whole export"),
    ] {
        edit(&folder, flags, |part| part[member] = value);
        folder.fails(PUT_BACK, message);
    }
}

#[test]
fn a_diff_lists_only_what_was_asked_for() {
    let folder = town();
    let mut later = json(TOWN);
    later["meta"]["name"] = json!("Later");
    later["entities"][0]["components"]["gold"] = json!(10);
    // It has left the inn, and so is selected by the first save alone.
    later["entities"][1]["components"] = json!({"gold": 20, "net_id": 42});
    later["resources"]["day"] = json!(5);
    later["sections"]["cave"]["entities"][0]["components"]["gold"] = json!(50);
    later["sections"].as_object_mut().unwrap().remove("chunk/1");
    folder.write("later.json", later.to_string());
    for (flags, expected) in [
        ("--entity hero", "10"),
        ("--entity boss", "50"),
        ("--only gold", "10 20 50"),
        ("--only tree", "(absent)"),
        ("--scene inn", "(absent) 20"),
        ("--scene cave", "50"),
        ("--live --without gold", "\"Later\" (absent) 5"),
        ("--only pet", ""),
    ] {
        let run = folder.run(&format!("diff town.save later.json {flags}"));
        let mut found = Vec::from_iter(run.out.lines().map(|it| it.rsplit(" -> ").next().unwrap()));
        let mut expected = Vec::from_iter(expected.split_whitespace());
        found.sort();
        expected.sort();
        assert_eq!((run.status, &found), (i32::from(!found.is_empty()), &expected), "{flags}");
    }
}

#[test]
fn a_huge_export_names_its_cause_and_a_part_avoids_it() {
    let folder = Folder::new();
    let mut save = json(TOWN);
    save["entities"][0]["components"]["terrain"] = json!(vec!["grass".repeat(2000); 1100]);
    folder.write("big.json", save.to_string());
    folder.ok("import big.json -o big.save");
    let run = folder.run("export big.save -o whole.json");
    assert!(run.status == 0 && run.errors.contains(r#"--without "terrain""#), "{}", run.errors);

    let part = folder.ok("export big.save --without terrain");
    assert!(part.len() < 3000);
    folder.write("part.json", part.replace(r#""day": 4"#, r#""day": 5"#));
    folder.ok("import part.json --into big.save -o edited.save");
    assert_eq!(folder.run("diff big.save edited.save").out, "resource \"day\": 4 -> 5\n");
}
