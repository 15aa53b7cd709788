//! The file of a slot whose scenes lie in packs.

use save_core::Snapshot;
use save_core::file::Key;
use save_core::store::{SlotOptions, Slots};

use crate::*;

/// Has the sample in the slot `saves/a.save`, with a backup.
fn with_packs(options: SlotOptions) -> Folder {
    let folder = Folder::new();
    let slots = Slots::in_dir(folder.0.path().join("saves")).unwrap();
    let slots = slots.with_options(SlotOptions { pack_above: 0, ..options });
    let snapshot = Snapshot::from_bytes(&folder.read("a.save")).unwrap();
    slots.save("a", &snapshot).unwrap();
    slots.save("a", &snapshot).unwrap();
    folder
}

#[test]
fn a_slot_and_its_backup_are_read_with_their_packs_and_become_one_file() {
    let folder = with_packs(SlotOptions::default());
    assert!(folder.ok("inspect saves/a.save").contains("packs"));
    for root in ["saves/a.save", "saves/backups/a.1.save"] {
        assert!(folder.ok(&format!("verify {root}")).contains("entities: 3"));
        folder.ok(&format!("import {root} -o whole.save --force"));
        folder.ok("diff whole.save a.save --no-metadata");
        assert!(json(&folder.ok(&format!("export {root}")))["sections"]["cave"].is_object());
    }
    folder.write("copied.save", folder.read("saves/a.save"));
    folder.fails("export copied.save", ".pack");
}

#[test]
fn a_damaged_pack_is_found_with_a_key_and_without() {
    let folder = with_packs(SlotOptions::encrypted(Key::from_bytes([b'k'; 32])));
    folder.write("key", "6b".repeat(32));
    let commands = ["verify saves/a.save", "verify saves/a.save --key-file key"];
    commands.iter().for_each(|command| drop(folder.ok(command)));

    let mut packs = fs::read_dir(folder.0.path().join("saves/packs")).unwrap();
    let pack = packs.next().unwrap().unwrap().path();
    let mut bytes = fs::read(&pack).unwrap();
    bytes[30] ^= 1;
    fs::write(&pack, bytes).unwrap();
    for command in commands {
        let run = folder.run(command);
        assert!(run.status == 1 && run.out.contains(".pack is damaged"), "{}", run.out);
    }
}

#[test]
fn the_scenes_in_encrypted_packs_are_counted_narrowed_and_viewed() {
    let folder = with_packs(SlotOptions::encrypted(Key::from_bytes([b'k'; 32])));
    folder.write("key", "6b".repeat(32));
    assert!(folder.ok("inspect saves/a.save -k key").contains("1, entities in them: 1"));
    let page = crate::view::data(&folder.ok("view saves/a.save -k key -o -"));
    assert_eq!(page["save"]["places"][1][0], "cave");
    folder.fails("view saves/a.save -o -", "--key-file");

    let mut part = json(&folder.ok("export saves/a.save -k key --scene cave"));
    part["sections"]["cave"]["entities"][0]["components"]["gold"] = 5.into();
    folder.write("part.json", part.to_string());
    folder.ok("import part.json --into saves/a.save -k key -o b.save");
    folder.fails("export b.save", "--key-file");
    let found = folder.run("diff saves/a.save b.save -k key --scene cave").out;
    assert_eq!(found, "section \"cave\", entity #0, component \"gold\": (absent) -> 5\n");

    folder.write("alone.save", folder.read("saves/a.save"));
    let alone = folder.ok("inspect alone.save -k key");
    assert!(alone.contains("health v2") && alone.contains("Not counted: "), "{alone}");
}
