//! `savetool rescue` on saves with every kind of damage. The game loads each result.
//!
//! It is a program of its own, since slots judge saves by whatever game is linked with them.

mod advice;
mod game;
mod moved;
#[path = "../runner.rs"]
#[allow(dead_code, reason = "it has more than these tests need")]
mod runner;
mod torn;

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use game::{Game, Judge};
use runner::*;
use save_core::file::{self, Key, ReadOptions, WriteOptions};
use save_core::parallel::Threads;
use save_core::store::{SlotOptions, Slots};
use save_core::{ErrorKind, Snapshot};
use serde_json::Value;

const PAGE: usize = 4096;

type Damage = fn(&mut Vec<u8>);

/// A game that was saved to the slot `saves/a.save`.
struct Saved {
    folder: Folder,
    key: Option<Key>,
    bytes: Vec<u8>,
    judge: Judge,
}

impl Saved {
    fn plain(rooms: u32) -> Self {
        Self::new(Game::new(rooms), SlotOptions::default(), &[])
    }

    /// The game is saved once, and again after each of `steps`.
    fn new(mut game: Game, options: SlotOptions, steps: &[fn(&mut Game)]) -> Self {
        let folder = Folder::new();
        folder.write("key", "6b".repeat(32));
        let key = options.write.key.clone();
        let slots = Slots::in_dir(folder.0.path().join("saves")).unwrap().with_options(options);
        slots.save("a", &game.snapshot()).unwrap();
        for step in steps {
            step(&mut game);
            slots.save("a", &game.snapshot()).unwrap();
        }
        let original = slots.read("a").unwrap().snapshot.to_bytes().unwrap();
        let judge = game.judge(Snapshot::from_bytes(&original).unwrap());
        Self { bytes: folder.read("saves/a.save"), folder, key, judge }
    }

    fn run(&self, command: &str) -> Run {
        let key = if self.key.is_some() { "--key-file key" } else { "" };
        self.folder.run(&format!("{command} {key}"))
    }

    /// Puts a damaged copy into the slot. Returns the report, or `None` if nothing could be written.
    fn rescue(&self, damage: impl FnOnce(&mut Vec<u8>)) -> Option<Value> {
        let mut bytes = self.bytes.clone();
        damage(&mut bytes);
        self.folder.write("saves/a.save", &bytes);
        let run = self.run("rescue saves/a.save -o out.save --force --json");
        if run.status == 2 {
            let says = |words| run.errors.contains(words);
            assert!(says("damaged") || says("ends after"), "{}", run.errors);
            return None;
        }
        assert!(run.status < 2, "{}", run.errors);
        let report = json(&run.out);
        assert_eq!(run.status == 0, lost(&report).is_empty());
        Some(report)
    }

    fn output(&self) -> Snapshot {
        let options = ReadOptions { keys: Vec::from_iter(self.key.clone()), ..Default::default() };
        Snapshot::from_bytes_with(self.folder.read("out.save"), &options).unwrap()
    }

    /// Asserts that the last rescue has lost just what its `report` lists.
    fn check(&self, report: &Value) {
        if lost(report).is_empty() {
            assert!(self.output().to_bytes().unwrap() == self.judge.original.to_bytes().unwrap());
        } else {
            // Shown if the check fails.
            println!("{:?}", summary(report));
            self.judge.check(&self.output(), lost(report));
        }
    }

    /// Damages the file at `step`s, and in between until it has met each different outcome. Checks
    /// those, and returns all the kinds of loss.
    fn sweep(&self, step: usize, damage: &dyn Fn(&mut Vec<u8>, usize)) -> BTreeSet<String> {
        let mut seen = BTreeSet::new();
        let mut outcome_at = |at| {
            let Some(report) = self.rescue(|bytes| damage(bytes, at)) else {
                return vec!["everything".to_owned()];
            };
            if seen.insert(summary(&report)) {
                self.check(&report);
            }
            summary(&report)
        };
        let mut kinds = BTreeSet::new();
        let mut before = (0, outcome_at(0));
        let last = self.bytes.len() - 1;
        let mut ahead =
            Vec::from_iter((step..last).step_by(step).chain([last]).map(|at| (at, None)));
        ahead.reverse();
        while let Some((at, known)) = ahead.pop() {
            let outcome = known.unwrap_or_else(|| outcome_at(at));
            if outcome != before.1 && at - before.0 > 24 {
                ahead.extend([(at, Some(outcome)), (before.0.midpoint(at), None)]);
            } else {
                kinds.extend(before.1);
                before = (at, outcome);
            }
        }
        kinds.extend(before.1);
        kinds
    }

    /// The oldest first.
    fn packs(&self) -> Vec<PathBuf> {
        let folder = self.folder.0.path().join("saves/packs");
        let packs = file::read_meta(&self.bytes).unwrap().packs;
        packs.iter().map(|pack| folder.join(pack.name())).collect()
    }
}

fn encrypted() -> SlotOptions {
    SlotOptions::encrypted(Key::from_bytes([b'k'; 32]))
}

fn lost(report: &Value) -> &[Value] {
    report["lost"].as_array().unwrap()
}

/// The kind and the key of each loss, with a run of scenes as one.
fn summary(report: &Value) -> Vec<String> {
    let line = |loss: &Value| {
        let what = [&loss["key"], &loss["built_by"]["prefab"], &loss["built_by"]["scene"]];
        let words = [&loss["kind"]].into_iter().chain(what).filter_map(Value::as_str);
        Vec::from_iter(words).join(" ")
    };
    let mut lines = Vec::from_iter(lost(report).iter().map(line));
    lines.dedup();
    lines
}

fn garble(bytes: &mut [u8], at: usize) {
    bytes.iter_mut().skip(at).take(2).for_each(|byte| *byte = !*byte);
}

fn blank_page(bytes: &mut [u8], at: usize) {
    bytes.iter_mut().skip(at / PAGE * PAGE).take(PAGE).for_each(|byte| *byte = 0);
}

#[track_caller]
fn assert_among(kinds: &BTreeSet<String>, expected: &[&str]) {
    for kind in expected {
        assert!(kinds.contains(*kind), "{kind} is not among {kinds:#?}");
    }
}

#[test]
fn a_flipped_bit_anywhere_is_called_damage_and_is_mended() {
    let mut random = fastrand::Rng::with_seed(1);
    for options in [SlotOptions::default(), encrypted()] {
        let saved = Saved::new(Game::new(4), options, &[]);
        let len = saved.bytes.len();
        // The header, the metadata, the manifest and the scenes, the table, all the rest, the tags.
        let table = saved.bytes.windows(4).position(|mark| mark == b"\xC5SUM").unwrap_or(1500);
        let mut places = vec![0, 9, 10, 40, 64, 120, 250, len - 1];
        places.extend((256..table).step_by(150).chain(table..table + 12));
        places.extend((0..4).map(|_| random.usize(table + 12..table + 60)));
        places.extend((0..8).map(|_| random.usize(table..len)));
        for (number, at) in places.into_iter().enumerate() {
            let flip = 1 << random.u8(..8);
            let report = saved.rescue(|bytes| bytes[at] ^= flip).expect("it is mended");
            assert!(report["complete"] == true && report["mended"] == true, "{at}: {report}");
            assert_eq!(report["unauthenticated"], false);
            saved.check(&report);

            let command = ["inspect", "verify", "export", "diff a.save"][number % 4];
            let run = saved.run(&format!("{command} saves/a.save"));
            let said = run.out + &run.errors;
            assert!(run.status > 0 && said.contains("damaged"), "{at}, {command}: {said}");
            let load = Snapshot::from_bytes(&saved.folder.read("saves/a.save"));
            assert_eq!(load.unwrap_err().kind(), ErrorKind::Corrupt);
        }
    }
}

#[test]
fn flips_in_several_pieces_are_all_mended() {
    let saved = Saved::plain(4);
    let last = saved.bytes.len() - 1;
    let report =
        saved.rescue(|bytes| [20, 270, last / 2, last].iter().for_each(|at| bytes[*at] ^= 4));
    assert_eq!(report.as_ref().unwrap()["complete"], true);
    saved.check(&report.unwrap());
}

#[test]
fn each_piece_is_lost_alone_and_listed_exactly() {
    let kinds = Saved::plain(4).sweep(2000, &|bytes, at| garble(bytes, at));
    let expected = [
        "times",
        "metadata",
        "thumbnail",
        "scene",
        "scenes",
        "everything",
        "component $name",
        "component $part",
        "component rescue.loot",
        "component rescue.table",
        "changes rescue.loot rescue.goblin",
        "changes rescue.loot room/000",
        "changes rescue.target rescue.goblin",
        "baseline rescue.goblin",
        "baseline room/000",
        "resource $scenes",
    ];
    assert_among(&kinds, &expected);
}

#[test]
fn a_file_that_was_cut_short_keeps_what_came_before() {
    let saved = Saved::plain(4);
    let mut rescued = 0;
    for len in (0..saved.bytes.len()).step_by(2500) {
        if let Some(report) = saved.rescue(|bytes| bytes.truncate(len)) {
            saved.check(&report);
            rescued += 1;
        }
    }
    assert!(rescued >= 8, "{rescued}");
}

#[test]
fn a_blank_page_loses_what_was_on_it() {
    for options in [SlotOptions::default(), encrypted()] {
        let saved = Saved::new(Game::new(4), options, &[]);
        let mut rescued = 0;
        for at in (0..saved.bytes.len()).step_by(PAGE) {
            if let Some(report) = saved.rescue(|bytes| blank_page(bytes, at)) {
                saved.check(&report);
                assert_eq!(report["unauthenticated"], saved.key.is_some());
                rescued += 1;
            }
            let load = Snapshot::from_bytes(&saved.folder.read("saves/a.save"));
            assert_eq!(load.unwrap_err().kind(), ErrorKind::Corrupt);
        }
        assert!(rescued >= 5, "{rescued}");
    }
}

/// `ROUNDS` sets how many files are tried.
#[test]
fn damage_of_several_kinds_at_once_is_listed_exactly() {
    let saved = Saved::plain(4);
    for seed in 0..std::env::var("ROUNDS").map_or(12, |rounds| rounds.parse().unwrap()) {
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let mut damaged = saved.bytes.clone();
        for _ in 0..random.usize(2..6) {
            let at = random.usize(256..damaged.len());
            match random.u8(..8) {
                0 => damaged.truncate(at + 1),
                1 => blank_page(&mut damaged, at),
                2 | 3 => damaged[at] ^= 1 << random.u8(..8),
                _ => garble(&mut damaged, at),
            }
        }
        if let Some(report) = saved.rescue(|bytes| bytes.clone_from(&damaged)) {
            saved.check(&report);
        }

        // With checksums that lie, the values may be anything, but the result must be a save.
        file::fix_checksums(&mut damaged);
        saved.folder.write("lying.save", damaged);
        let run = saved.run("rescue lying.save -o out.save --force");
        assert!(run.status == 2 || saved.run("verify out.save").status == 0, "{}", run.errors);
    }
}

#[test]
fn the_world_outlasts_the_header_and_part_of_the_list_of_scenes() {
    let saved = Saved::plain(70);
    let name = |name: &[u8]| saved.bytes.windows(name.len()).rposition(|it| it == name).unwrap();
    let report = saved.rescue(|bytes| bytes[..name(b"\x08room/010")].fill(0)).unwrap();
    assert_eq!(summary(&report), ["times", "metadata", "thumbnail", "scenes", "data_of_scenes"]);
    assert_eq!(lost(&report)[3]["before"], "room/065");
    saved.check(&report);
}

#[test]
fn handles_resources_and_the_data_of_scenes_are_lost_on_their_own() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut text = || String::from_iter((0..2000).map(|_| random.alphanumeric()));
    let (diary, map) = (text(), text());
    let mut ids = Vec::from_iter(0..1500);
    random.shuffle(&mut ids);
    let entity = |id| serde_json::json!({"id": format!("{id}v1"), "components": {"rock": null}});
    let mut save = json(SAMPLE);
    save["entities"].as_array_mut().unwrap().extend(ids.iter().map(|id| entity(id + 2)));
    save["resources"]["diary"] = diary.into();
    save["sections"]["$data:cave"] =
        serde_json::json!({"data_version": 3, "entities": [], "resources": {"map": map}});
    let folder = Folder::new();
    folder.write("b.json", save.to_string());
    folder.ok("import b.json -o b.save");

    let mut bytes = folder.read("b.save");
    // The scene's data comes first. The diary is last, and the handles are before it.
    for at in [1000, bytes.len() - 2200, bytes.len() - 100] {
        garble(&mut bytes, at);
    }
    folder.write("damaged.save", bytes);
    let report = json(&folder.run("rescue damaged.save -o out.save --json").out);
    assert_eq!(summary(&report), ["handles", "resource diary", "scene_data"]);
    let rescued = json(&folder.ok("export out.save"));
    assert_eq!(rescued["resources"], serde_json::json!({"day": 4}));
    assert_eq!(Vec::from_iter(rescued["sections"].as_object().unwrap().keys()), ["cave"]);
    assert_eq!(rescued["entities"].as_array().unwrap().len(), 1502);
    assert_eq!(rescued["entities"][1]["components"]["follows"]["$ref"], "hero");
}

#[test]
fn a_lost_list_of_scenes_says_whose_data_went_with_it() {
    let mut save = json(SAMPLE);
    let section = serde_json::json!({"data_version": 3, "entities": [], "resources": {"map": 1}});
    for room in 0..150 {
        save["sections"][format!("$data:room/{room:03}")] = section.clone();
    }
    let folder = Folder::new();
    folder.write("b.json", save.to_string());
    folder.ok("import b.json -o b.save");
    let rescue = |name: &[u8], flags| {
        let mut bytes = folder.read("b.save");
        let at = bytes.windows(name.len()).position(|it| it == name).unwrap();
        garble(&mut bytes, at);
        folder.write("damaged.save", bytes);
        folder.run(&format!("rescue damaged.save -o out.save -f {flags}")).out
    };
    let middle = r#"[{"kind": "data_of_scenes", "from": "room/063", "before": "room/128"}]"#;
    assert_eq!(json(&rescue(b"room/100", "--json"))["lost"], json(middle));
    let end = r#"[{"kind": "scenes", "from": null, "before": null},
                  {"kind": "data_of_scenes", "from": "room/127", "before": null}]"#;
    assert_eq!(json(&rescue(b"room/140", "--json"))["lost"], json(end));
    let text = rescue(b"room/010", "");
    assert!(text.contains("the data of all scenes before \"room/064\", live or stored"), "{text}");
    assert!(!text.contains("$data"), "{text}");
}

#[test]
fn what_was_carried_out_of_a_scene_stays_out_when_its_baseline_is_lost() {
    let mut game = Game::new(2);
    game.carry_off_from_the_live_room();
    let saved = Saved::new(game, SlotOptions::default(), &[]);
    let mut places = (0..saved.bytes.len()).rev().step_by(500);
    let report = places.find_map(|at| {
        saved.rescue(|bytes| garble(bytes, at)).filter(|it| summary(it) == ["baseline room/000"])
    });
    assert!(report.is_some());
    assert_eq!(game::vases_in_the_live_room(&saved.output()), [true, false]);
}

#[test]
fn a_part_that_was_carried_off_exists_once_when_the_baseline_of_its_prefab_is_lost() {
    let mut game = Game::new(2);
    game.rob_two_goblins();
    let saved = Saved::new(game, SlotOptions::default(), &[]);
    let is_baseline = |report: &Value| summary(report).contains(&"baseline rescue.goblin".into());
    let mut places = (0..saved.bytes.len()).rev().step_by(500);
    let report = places.find_map(|at| saved.rescue(|bytes| garble(bytes, at)).filter(is_baseline));
    assert!(report.is_some());
    assert_eq!(game::robbed_hats(&saved.output()), [[false], [false]]);
}

#[test]
fn a_backup_gives_only_the_pieces_that_are_identical() {
    let saved = Saved::new(Game::new(4), SlotOptions::default(), &[Game::play, |it| it.visit(2)]);
    fs::remove_file(saved.folder.0.path().join("saves/backups/a.2.save")).unwrap();
    let kinds = saved.sweep(4000, &|bytes, at| garble(bytes, at));
    assert_among(&kinds, &["component rescue.mood"]);
    let is_unchanged = |kind: &String| kind.contains("table") || kind.contains("baseline");
    assert!(!kinds.iter().any(is_unchanged), "{kinds:#?}");

    let stored = saved.judge.original.body(Threads::ONE).unwrap().stored.view();
    let [changed, same] = ["room/002", "room/003"].map(|name| {
        let scene = stored.get(name).unwrap().unwrap().bytes().unwrap();
        saved.bytes.windows(scene.len()).position(|bytes| bytes == scene).unwrap()
    });
    let report = saved.rescue(|bytes| [changed, same].iter().for_each(|at| garble(bytes, *at)));
    let report = report.unwrap();
    assert_eq!(lost(&report), [serde_json::json!({"kind": "scene", "name": "room/002"})]);
    saved.check(&report);

    let report = saved.rescue(|bytes| bytes.truncate(bytes.len() - 1000)).unwrap();
    assert_eq!(report["complete"], true);
    assert_eq!(
        PathBuf::from(report["backups_used"][0].as_str().unwrap()).file_name().unwrap(),
        "a.1.save"
    );
    saved.check(&report);

    saved.folder.write("saves/a.save", &saved.bytes[..2000]);
    saved.folder.fails("rescue saves/a.save -o none.save", "a.1.save is whole");
    assert!(!saved.folder.0.path().join("none.save").exists());
}

#[test]
fn damaged_and_missing_packs_lose_their_own_scenes() {
    for options in [SlotOptions::default(), encrypted()] {
        let options = SlotOptions { pack_above: 1500, ..options };
        let saved = Saved::new(Game::new(52), options, &[|game| game.visit(2)]);
        let packs = saved.packs();
        let newest = packs.len() - 1;
        let with_pack = |pack: usize, damage: &dyn Fn(&mut Vec<u8>)| {
            let whole = fs::read(&packs[pack]).unwrap();
            let mut bytes = whole.clone();
            damage(&mut bytes);
            match bytes.is_empty() {
                true => fs::remove_file(&packs[pack]).unwrap(),
                false => fs::write(&packs[pack], bytes).unwrap(),
            }
            let report = saved.rescue(|_| {}).unwrap();
            saved.check(&report);
            fs::write(&packs[pack], whole).unwrap();
            report
        };
        let flipped = with_pack(0, &|bytes| bytes[100] ^= 8);
        assert!(flipped["complete"] == true && flipped["mended"] == true);
        assert_eq!(summary(&with_pack(0, &|bytes| blank_page(bytes, 0))), ["scene"]);
        // The backup has an older room 2, which must not stand in.
        let report = with_pack(newest, &|bytes| garble(bytes, 40));
        assert_eq!(lost(&report), [serde_json::json!({"kind": "scene", "name": "room/002"})]);
        assert!(report["whole_backup"].is_string());
        assert_eq!(summary(&with_pack(newest, &Vec::clear))[0], "scenes");
        assert_eq!(summary(&with_pack(0, &Vec::clear)), ["scene"]);

        // The metadata names the packs.
        let report = saved.rescue(|bytes| garble(bytes, 260)).unwrap();
        assert_eq!(summary(&report), ["metadata"]);
        saved.check(&report);
    }
}

#[test]
fn missing_packs_are_made_good_by_an_export_of_the_same_scenes() {
    let saved = Saved::new(Game::new(52), SlotOptions { pack_above: 0, ..Default::default() }, &[]);
    saved.folder.write("export.save", saved.judge.original.to_bytes().unwrap());
    // With them goes the index, and only its fingerprint says what the scenes were.
    saved.packs().iter().for_each(|pack| fs::remove_file(pack).unwrap());
    let report =
        json(&saved.folder.ok("rescue saves/a.save --backup export.save -o out.save --json"));
    assert_eq!(report["backups_used"][0], "export.save");
    saved.check(&report);
}

#[test]
fn text_that_was_cut_short_or_changed_is_rescued_too() {
    let saved = Saved::plain(4);
    let text = file::to_text(&saved.bytes);
    let (most, rest) = text.split_at(text.len() - 3001);
    for damaged in
        [most.to_owned(), format!("{most}-{}", &rest[1..].replacen(&rest[1..3], "AA", 1))]
    {
        saved.check(&saved.rescue(|bytes| *bytes = damaged.into()).unwrap());
    }
}

#[test]
fn a_save_of_version_0_1_is_mended_if_that_can_be_proved_and_else_is_called_unchecked() {
    let folder = Folder::new();
    let fixture =
        |name| fs::read(format!("{}/../tests/fixtures/{name}", env!("CARGO_MANIFEST_DIR")));
    let mut small = fixture("plain.save").unwrap();
    folder.write("whole.save", &small);
    *small.last_mut().unwrap() ^= 16;
    folder.write("small.save", small);
    assert!(folder.ok("rescue small.save -o out.save").contains("nothing is lost"));
    folder.ok("diff out.save whole.save");

    // The writer of today's format, without its table.
    let saved = Saved::plain(4);
    let (meta, body) = file::read(saved.bytes.clone().into(), &ReadOptions::default()).unwrap();
    let mark = body.windows(4).position(|mark| mark == b"\xC5SUM").unwrap();
    let mut numbers = body[mark + 4..].split_inclusive(|byte| *byte < 0x80);
    let preamble = Vec::from_iter(numbers.by_ref().take(3)).concat();
    let &[table_len] = numbers.next().unwrap() else { panic!("the table is short") };
    let index = mark + 4 + preamble.len() + 1 + usize::from(table_len);
    let parts = [&body[..mark], &preamble, &body[index..]];
    let old = file::write(&meta, &parts, &WriteOptions::default()).unwrap();
    folder.write("backup.save", &old);

    let cut = |bytes: &mut Vec<u8>| bytes.truncate(bytes.len() - 3000);
    let blank = |bytes: &mut Vec<u8>| blank_page(bytes, old.len() / 2);
    for damage in [&cut as &dyn Fn(&mut Vec<u8>), &blank] {
        let mut damaged = old.clone();
        damage(&mut damaged);
        folder.write("old.save", damaged);
        folder.fails("rescue old.save -o out.save -f", "--accept-unchecked");
        let run = folder.run("rescue old.save -o out.save -f --accept-unchecked --json");
        let report = json(&run.out);
        assert!(run.status == 1 && report["unchecked"] == true);
        saved.judge.check(&Snapshot::from_bytes(&folder.read("out.save")).unwrap(), lost(&report));
    }

    let mut garbled = old.clone();
    garble(&mut garbled, old.len() / 2);
    folder.write("old.save", garbled);
    assert!(folder.ok("rescue old.save -o out.save -f --backup backup.save").contains("mended"));
    folder.ok("diff out.save backup.save");
}

#[test]
fn the_list_of_losses_reads_well() {
    let saved = Saved::plain(4);
    saved.folder.write("cut.save", &saved.bytes[..saved.bytes.len() * 2 / 3]);
    let run = saved.folder.run("rescue cut.save -o out.save");
    println!("{}", run.out);
    assert_eq!(run.status, 1);
    for line in [
        "out.save: written, with losses:\n",
        "  component \"rescue.table\" of 60 entities: \"villager-",
        "  resource \"$scenes\" (the flags and counters of all scenes)\n",
        "  the baseline of prefab \"rescue.goblin\": ",
    ] {
        assert!(run.out.contains(line), "{line}");
    }
}

#[test]
fn what_cannot_be_rescued_is_refused_and_nothing_is_overwritten() {
    let folder = Folder::new();
    assert_eq!(folder.ok("rescue a.save -o b.save"), "b.save: written; nothing is lost\n");
    assert_eq!(folder.read("b.save"), folder.read("a.save"));
    folder.fails("rescue a.save -o b.save", "it exists");
    folder.fails("rescue a.save -o ./a.save --force", "it is the damaged save");
    folder.fails("rescue a.save -o -", "name a file");
    folder.fails("rescue a.save -o c.save --backup nowhere.save", "nowhere.save");
    folder.write("picture.png", [&b"\x89PNG\r\n\x1a\n"[..], &[7; 500]].concat());
    folder.fails("rescue picture.png -o c.save", "not a save file");

    folder.write("key", "6b".repeat(32));
    folder.ok("import a.json -o locked.save --key-file key");
    folder.fails("rescue locked.save -o c.save", "--key-file");
    let mut forged = folder.read("locked.save");
    let at = forged.len() - 20;
    forged[at] ^= 1;
    file::fix_checksums(&mut forged);
    folder.write("forged.save", forged);
    folder.fails("rescue forged.save -o c.save --key-file key", "altered");
    assert!(!folder.0.path().join("c.save").exists());
}
