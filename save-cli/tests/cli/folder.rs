//! `inspect` on a player's folder.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use save_core::Snapshot;
use save_core::file::{self, Key, WriteOptions};
use save_core::store::{Replace, SlotOptions, Slots};
use serde_json::{Value, json};

use crate::{Folder, json};

/// A player whose game keeps its slots in `saves`, with scenes in packs.
struct Player {
    folder: Folder,
    options: SlotOptions,
}

impl Player {
    fn new(options: SlotOptions) -> Self {
        Self { folder: Folder::new(), options: SlotOptions { pack_above: 0, ..options } }
    }

    fn path(&self, file: &str) -> PathBuf {
        self.folder.0.path().join("saves").join(file)
    }

    fn start_game(&self) -> Slots {
        Slots::in_dir(self.path("")).unwrap().with_options(self.options.clone())
    }

    fn save(&self, slots: &Slots, slot: &str, name: &str) {
        let mut snapshot = Snapshot::from_bytes(&self.folder.read("a.save")).unwrap();
        snapshot.meta_mut().name = name.to_owned();
        slots.save(slot, &snapshot).unwrap();
    }

    fn flip_last_bit(&self, file: &Path) {
        let mut bytes = fs::read(file).unwrap();
        *bytes.last_mut().unwrap() ^= 1;
        // A backup may be a second name of the file.
        fs::remove_file(file).unwrap();
        fs::write(file, bytes).unwrap();
    }

    /// The report as text and its first profile as JSON, neither of which may touch the folder.
    fn inspect(&self, flags: &str) -> (String, Value) {
        // Taking the lock would make this file again.
        fs::remove_file(self.path(".save-lock")).ok();
        let before = contents(&self.path(""));
        let text = self.folder.ok(&format!("inspect saves {flags}"));
        let report = json(&self.folder.ok(&format!("inspect saves --json {flags}")));
        assert!(before == contents(&self.path("")), "the folder has changed");
        (text, report["profiles"][0].clone())
    }
}

/// The time and bytes of everything in `path`. A folder's time shows a file that came and went.
fn contents(path: &Path) -> BTreeMap<PathBuf, (SystemTime, Vec<u8>)> {
    let bytes = if path.is_dir() { Vec::new() } else { fs::read(path).unwrap() };
    let mut all =
        BTreeMap::from([(path.to_owned(), (path.metadata().unwrap().modified().unwrap(), bytes))]);
    if path.is_dir() {
        fs::read_dir(path).unwrap().for_each(|it| all.append(&mut contents(&it.unwrap().path())));
    }
    all
}

fn column(rows: &Value, member: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[member].clone()).collect()
}

#[test]
fn it_lists_slots_shelves_playthroughs_and_profiles() {
    let player = Player::new(SlotOptions::default());
    let game = player.start_game();
    player.save(&game, "b", "first game");
    player.save(&game, "gone", "deleted");
    game.delete("gone").unwrap();
    game.new_game().unwrap();
    player.save(&game, "a", "older");
    player.save(&game, "a", "newest\x1b[2J");
    game.import("z", player.folder.read("a.save"), Replace::Nothing).unwrap();
    player.save(&game.profile("Ann").unwrap(), "hers", "of Ann");
    fs::create_dir(player.path("kept")).unwrap();
    fs::copy(player.path("b.save"), player.path("kept/b.77.save")).unwrap();

    let (text, report) = player.inspect("");
    assert_eq!(column(&report["slots"], "file"), json!(["a.save", "b.save", "z.save"]));
    assert_eq!(column(&report["slots"], "kind"), json!([null, null, "imported"]));
    let shelves = ["backups", "trash", "kept"].map(|shelf| column(&report[shelf], "name"));
    assert_eq!(json!(shelves), json!([["older"], ["deleted"], ["first game"]]));
    let games = &report["playthroughs"];
    assert_eq!(games[0]["playthrough"], game.playthrough().unwrap().to_string());
    assert_eq!(json!([games[0]["archived"], games[1]["archived"]]), json!([1, 2]));
    assert!(text.starts_with("Continue loads a.save\n  It was played last.\n"), "{text}");
    assert!(text.contains("Continue loads profiles/%41nn/hers.save") && !text.contains('\x1b'));
    assert!(!text.contains("Problems") && !text.contains("Conflicts"), "{text}");

    fs::create_dir_all(player.folder.0.path().join("empty/saves")).unwrap();
    player.folder.fails("inspect empty", "holds no saves; try empty");
}

#[test]
fn continue_is_what_the_game_loads_as_one_file_after_another_is_damaged() {
    let player = Player::new(SlotOptions::default());
    let game = player.start_game();
    for (slot, name) in [("a", "1"), ("b", "2"), ("a", "3"), ("a", "4")] {
        player.save(&game, slot, name);
    }
    for name in ["4", "3", "2", "1"] {
        let (text, report) = player.inspect("");
        let file = player.path(report["continue"]["file"].as_str().unwrap());
        assert_eq!(file::read_meta(&fs::read(&file).unwrap()).unwrap().name, name, "{text}");
        assert_eq!(player.start_game().load_newest().unwrap().snapshot.meta().name, name);
        assert_eq!(text.contains("A later save is lost"), name != "4", "{text}");
        player.flip_last_bit(&file);
    }
    let (text, report) = player.inspect("");
    assert!(text.starts_with("Continue loads nothing\n  It fails on slot"), "{text}");
    assert_eq!(column(&report["backups"], "state"), json!(["damaged", "damaged"]));
}

#[test]
fn it_explains_why_a_save_with_a_later_time_is_passed_over() {
    let player = Player::new(SlotOptions::default());
    let game = Slots::in_dir(player.path("")).unwrap();
    player.save(&game, "ahead", "1");
    player.save(&game, "last", "2");
    let mut ahead = Snapshot::from_bytes(&fs::read(player.path("ahead.save")).unwrap()).unwrap();
    ahead.meta_mut().saved_at = Some(SystemTime::now() + Duration::from_secs(86_400));
    for file in ["ahead.save", "Copy.save"] {
        fs::write(player.path(file), ahead.to_bytes_with(&WriteOptions::default()).unwrap())
            .unwrap();
    }
    let (text, report) = player.inspect("");
    assert_eq!(report["continue"]["slot"], "last");
    assert!(
        text.contains("earlier in the order of saves") && text.contains("but it was copied in"),
        "{text}"
    );
}

#[test]
fn a_save_of_an_erased_playthrough_is_passed_over_and_stays() {
    let player = Player::new(SlotOptions::default());
    let game = Slots::in_dir(player.path("")).unwrap();
    player.save(&game, "old", "kept");
    let run = game.new_game().unwrap();
    player.save(&game, "run", "erased");
    let put_back = fs::read(player.path("run.save")).unwrap();
    game.erase_playthrough(run).unwrap();
    fs::write(player.path("run.save"), put_back).unwrap();

    let (_, report) = player.inspect("");
    assert_eq!(report["continue"]["slot"], "old");
    assert_eq!(column(&report["slots"], "state"), json!(["good", "erased"]));
    assert_eq!(column(&report["playthroughs"], "erased"), json!([true, false]));
    assert_eq!(game.load_newest().unwrap().slot, "old");
}

#[test]
fn it_shows_both_sides_of_a_conflict() {
    let player = Player::new(SlotOptions::default());
    player.save(&player.start_game(), "a", "common");
    let common = fs::read(player.path("a.save")).unwrap();
    let play_on = |name| {
        let game = player.start_game();
        game.load("a").unwrap();
        player.save(&game, "a", name);
    };
    play_on("laptop");
    fs::rename(player.path("a.save"), player.path("a (conflicted copy).save")).unwrap();
    fs::write(player.path("a.save"), &common).unwrap();
    play_on("desktop");
    // An earlier save of the slot is no rival.
    fs::write(player.path("a - Copy.save"), &common).unwrap();
    player.start_game().copy("a", "a (cloud)").unwrap();

    let (text, report) = player.inspect("");
    assert_eq!(report["conflicts"].as_array().unwrap().len(), 2, "{text}");
    assert!(text.contains("a (conflicted copy).save and a.save went different ways"), "{text}");
    assert!(text.contains(r#"the cloud's side of a conflict over the slot "a""#), "{text}");
}

#[test]
fn an_encrypted_folder_is_checked_without_its_key_and_loaded_with_it() {
    let player = Player::new(SlotOptions::encrypted(Key::from_bytes([b'k'; 32])));
    player.folder.write("key", "6b".repeat(32));
    player.save(&player.start_game(), "a", "secret");
    let (text, report) = player.inspect("");
    assert!(report["slots"][0]["state"] == "locked" && text.contains("--key-file"), "{text}");
    assert_eq!(player.inspect("-k key").1["continue"]["file"], "a.save");

    let pack = fs::read_dir(player.path("packs")).unwrap().next().unwrap().unwrap().path();
    player.flip_last_bit(&pack);
    for flags in ["", "-k key"] {
        assert!(player.inspect(flags).0.contains(".pack is damaged"));
    }
}

#[test]
fn a_slot_whose_file_is_gone_is_listed_with_its_backup() {
    let player = Player::new(SlotOptions::default());
    let game = player.start_game();
    player.save(&game, "a", "1");
    player.save(&game, "a", "2");
    fs::remove_file(player.path("a.save")).unwrap();
    let (text, report) = player.inspect("");
    assert_eq!(report["continue"]["file"], report["backups"][0]["file"]);
    assert!(text.contains("the file is gone"), "{text}");
}

#[test]
fn a_last_played_file_that_is_gone_without_a_backup_is_told() {
    let player = Player::new(SlotOptions::default());
    let game = player.start_game();
    player.save(&game, "a", "1");
    player.save(&game, "b", "2");
    fs::remove_file(player.path("b.save")).unwrap();
    let (text, _) = player.inspect("");
    assert!(text.contains(r#"A later save is lost: slot "b": the file is gone"#), "{text}");
}

#[test]
fn it_says_of_a_damaged_pack_only_what_is_true() {
    let player = Player::new(SlotOptions::default());
    player.save(&player.start_game(), "a", "1");
    let pack = fs::read_dir(player.path("packs")).unwrap().next().unwrap().unwrap().path();
    let whole = fs::read(&pack).unwrap();

    fs::write(&pack, [&[0; 16], &whole[16..]].concat()).unwrap();
    let (text, report) = player.inspect("");
    assert_eq!(report["slots"][0]["state"], "good");
    assert!(text.contains("All its scenes can be read"), "{text}");
    assert!(player.folder.ok("verify saves/a.save").contains("in no part that this save uses"));

    let mut in_a_scene = whole.clone();
    in_a_scene[30] ^= 1;
    fs::write(&pack, in_a_scene).unwrap();
    let (text, report) = player.inspect("");
    assert_eq!(report["slots"][0]["state"], "damaged");
    assert!(text.contains("Some of its scenes cannot be entered"), "{text}");

    fs::write(&pack, &whole[..whole.len() - 20]).unwrap();
    for text in [player.inspect("").0, player.folder.run("verify saves/a.save").out] {
        assert!(text.contains(".pack is damaged: it has") && !text.contains("lacks"), "{text}");
    }
    fs::remove_file(&pack).unwrap();
    assert!(player.inspect("").0.contains("it lacks"));
}
