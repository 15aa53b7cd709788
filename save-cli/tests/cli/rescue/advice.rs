//! What a rescue says that there is to do, and which backup it offers.

use super::*;

#[test]
fn every_failure_is_called_damage_and_names_the_latest_whole_backup() {
    let saved = Saved::new(Game::new(2), encrypted(), &[Game::play, |game| game.visit(1)]);
    let damages: [(Damage, &str); 6] = [
        (|bytes| garble(bytes, 80), "it is encrypted"),
        (|bytes| garble(bytes, 130), "it is encrypted"),
        (Vec::clear, "ends after 0 of"),
        (|bytes| bytes.truncate(100), "ends after 100 of"),
        (|bytes| bytes[300..].fill(7), "the index of its world"),
        (|bytes| bytes.fill(b'x'), "nothing of a save"),
    ];
    for (damage, reason) in damages {
        let mut bytes = saved.bytes.clone();
        damage(&mut bytes);
        saved.folder.write("saves/a.save", bytes);
        let run = saved.run("rescue saves/a.save --backup saves/backups/a.1.save -o out.save");
        for words in ["damaged", reason, "a.2.save is whole"] {
            assert!(run.status == 2 && run.errors.contains(words), "{words}: {}", run.errors);
        }
    }
}

#[test]
fn no_backup_is_overwritten() {
    let saved = Saved::new(Game::new(2), SlotOptions::default(), &[Game::play]);
    let backup = saved.folder.read("saves/backups/a.1.save");
    saved.folder.fails("rescue saves/a.save -o saves/backups/a.1.save -f", "it is a backup");
    saved.folder.fails("rescue saves/a.save --backup a.save -o ./a.save -f", "it is a backup");
    assert!(saved.folder.read("saves/backups/a.1.save") == backup);
}

#[test]
fn a_save_of_another_playthrough_is_not_offered() {
    let saved = Saved::plain(2);
    saved.folder.write("other.save", Saved::plain(2).bytes);
    let rescue = |at| {
        let mut bytes = saved.bytes.clone();
        garble(&mut bytes, at);
        saved.folder.write("damaged.save", bytes);
        saved.run("rescue damaged.save --backup other.save -o out.save -f").out
    };
    let without_times = rescue(20);
    assert!(without_times.contains("with losses") && !without_times.contains("is whole"));
    let without_metadata = rescue(260);
    assert!(without_metadata.contains("is whole, but may be of another playthrough"));
    assert!(without_metadata.contains("The player must load it from its slot, and then save."));
}
