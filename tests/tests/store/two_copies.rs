use save_hecs::file::Lineage;
use save_hecs::store::Replace;

use crate::*;

fn confirmed() -> SaveOptions {
    SaveOptions { replace: Replace::Anything, ..SaveOptions::default() }
}

fn two_games() -> (Slots, Slots) {
    let (storage, first) = in_memory();
    save(&first, "a", "start");
    let second = Slots::new(storage);
    second.load("a").unwrap();
    (first, second)
}

fn head(slots: &Slots, slot: &str) -> Lineage {
    slots.info(slot).unwrap().unwrap().lineage().unwrap().clone()
}

#[test]
fn a_stale_game_overwrites_only_when_the_player_confirms() {
    let (first, second) = two_games();
    save(&first, "a", "newer");
    second.list().unwrap();
    second.read("a").unwrap();
    assert_eq!(kind(second.save("a", &named("stale"))), ErrorKind::Conflict);
    assert_eq!(name_in(&second, "a"), "newer");

    second.save_with("a", &named("chosen"), &confirmed()).unwrap();
    assert_eq!(names_on(&second, Shelf::Backups), ["newer", "start"]);
    assert_eq!(kind(first.save("a", &named(""))), ErrorKind::Conflict);
    first.load("a").unwrap();
    save(&first, "a", "caught up");
}

#[test]
fn a_stale_game_cannot_autosave_past_the_newer_one() {
    let (first, second) = two_games();
    first.save_with("auto-1", &named("newer"), &automatic()).unwrap();
    assert_eq!(kind(second.save_with("auto-2", &named(""), &automatic())), ErrorKind::Conflict);
    second.save_with("b", &named("chosen"), &confirmed()).unwrap();
    second.save_with("auto-2", &named(""), &automatic()).unwrap();
}

#[test]
fn going_back_to_an_older_save_is_no_conflict() {
    let (first, second) = two_games();
    first.save_with("auto-1", &named("later"), &automatic()).unwrap();
    second.load("a").unwrap();
    second.save_with("auto-1", &named("again"), &automatic()).unwrap();
    assert_eq!(head(&second, "auto-1").parent, Some(head(&second, "a").revision));
}

#[test]
fn a_game_that_found_nothing_does_not_overwrite_what_came_since() {
    for look in [|slots: &Slots| slots.load("a"), Slots::load_newest] {
        let (storage, first) = in_memory();
        assert_eq!(kind(look(&first)), ErrorKind::NotFound);
        save(&Slots::new(storage), "a", "real progress");
        assert_eq!(kind(first.save("a", &named("fresh"))), ErrorKind::Conflict);
    }
}

#[test]
fn a_new_process_saves_over_an_old_slot_as_usual() {
    let (storage, first) = in_memory();
    save(&first, "a", "old");
    save(&Slots::new(storage), "a", "new");
    assert_eq!(names_on(&first, Shelf::Backups), ["old"]);
}

#[test]
fn each_revision_includes_those_before_it_through_a_deletion() {
    let (storage, first) = in_memory();
    save(&first, "a", "start");
    let second = Slots::new(storage.clone());
    let mut history = vec![head(&first, "a")];
    for _ in 0..20 {
        save(&second, "a", "");
        history.push(head(&first, "a"));
    }
    assert_eq!(history[20].ancestors.len(), 1, "one run for each process");
    first.delete("a").unwrap();
    history.push(save_hecs::file::verify(&storage.contents()["deleted/a.mark"]).unwrap().lineage);
    first.undelete("a").unwrap();
    history.push(head(&first, "a"));
    for (later, lineage) in history.iter().enumerate() {
        for (earlier, other) in history.iter().enumerate() {
            assert_eq!(lineage.includes(other.revision), earlier <= later);
        }
    }
}
