//! A write that has replaced only a part of the save before it.

use super::*;

/// The bytes of a save, and of the next one after `step`. Their headers and metadata are as long.
fn two_saves(step: fn(&mut Game)) -> (Saved, [Vec<u8>; 2]) {
    let saved = Saved::new(Game::new(4), SlotOptions::default(), &[|_| {}, step]);
    let pair = [saved.folder.read("saves/backups/a.2.save"), saved.bytes.clone()];
    (saved, pair)
}

fn torn(front: &[u8], rest: &[u8], at: usize) -> Vec<u8> {
    [&front[..at], &rest[at..]].concat()
}

fn table_at(bytes: &[u8]) -> usize {
    bytes.windows(4).position(|mark| mark == b"\xC5SUM").unwrap()
}

#[test]
fn a_world_under_the_header_of_another_save_is_reported() {
    let (saved, [old, new]) = two_saves(Game::play);
    for (front, rest) in [(&old, &new), (&new, &old)] {
        let file = torn(front, rest, table_at(rest));
        saved.folder.write("alone.save", &file);
        saved.folder.write("saves/a.save", &file);
        for path in ["alone.save", "saves/a.save"] {
            let run = saved.run(&format!("rescue {path} -o out.save -f --json"));
            assert_eq!((run.status, summary(&json(&run.out))), (1, vec!["world".to_owned()]));
            let mut theirs = Snapshot::from_bytes(rest).unwrap();
            *theirs.meta_mut() = saved.output().meta().clone();
            assert!(theirs.to_bytes().unwrap() == saved.output().to_bytes().unwrap());
        }
    }
    assert!(saved.run("rescue alone.save -o out.save -f").out.contains("interrupted write"));
}

#[test]
fn no_tear_passes_for_a_whole_save_or_mixes_two_worlds() {
    let (saved, [old, new]) = two_saves(|game| {
        game.play();
        game.visit(2);
    });
    let moods = |snapshot: &Snapshot| {
        let body = snapshot.body(Threads::ONE).unwrap();
        let column = body.world.columns.iter().find(|it| it.info.key == "rescue.mood")?;
        Some(column.values(Threads::ONE).unwrap())
    };
    let table = table_at(&new);
    for (front, rest) in [(&old, &new), (&new, &old)] {
        let described = Snapshot::from_bytes(front).unwrap();
        for at in (700..table + 200).step_by(170).chain([PAGE, 3 * PAGE]) {
            saved.folder.write("alone.save", torn(front, rest, at));
            let run = saved.run("rescue alone.save -o out.save -f --json");
            if run.status == 2 {
                continue;
            }
            let report = json(&run.out);
            let is_said = report["may_be_torn"] == true
                || summary(&report).iter().any(|it| it == "world" || it.ends_with("rescue.mood"));
            assert!(is_said || moods(&saved.output()) == moods(&described), "{at}: {report}");
        }
    }
}

#[test]
fn damage_to_what_no_piece_covers_is_mended_and_not_called_a_tear() {
    let saved = Saved::plain(4);
    let opening = saved.bytes.windows(9).position(|it| it == b"\x08room/001").unwrap() - 1;
    for at in [opening, table_at(&saved.bytes) + 4] {
        let report = saved.rescue(|bytes| bytes[at] = 0x7E).unwrap();
        assert!(report["complete"] == true && report["mended"] == true, "{at}: {report}");
        saved.check(&report);
    }
}

#[test]
fn a_backup_that_is_the_same_save_gives_all_of_it() {
    for options in [SlotOptions::default(), encrypted()] {
        let saved = Saved::new(Game::new(4), options, &[]);
        saved.folder.write("copy.save", &saved.bytes);
        // From the metadata to past the table.
        for at in (260..2400).step_by(200) {
            let mut bytes = saved.bytes.clone();
            bytes[at..at + 220].fill(0);
            saved.folder.write("damaged.save", bytes);
            let run = saved.run("rescue damaged.save --backup copy.save -o out.save -f --json");
            assert_eq!(run.status, 0, "{at}: {}{}", run.out, run.errors);
            saved.check(&json(&run.out));
        }
    }
}
