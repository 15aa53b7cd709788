//! Tests that start this program again as a game.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use crate::*;

const FOLDER: &str = "SAVE_TEST_FOLDER";

/// Runs only `test` in a new process, which finds `folder` in its environment.
fn game(test: &str, folder: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", &format!("processes::{test}"), "--nocapture"]);
    command.env(FOLDER, folder).stdout(Stdio::piped());
    command
}

fn slots_of_child() -> Option<Slots> {
    std::env::var_os(FOLDER).map(|folder| Slots::in_dir(folder).unwrap())
}

fn count(slots: &Slots) -> u32 {
    let loaded = slots.load("a").unwrap();
    assert!(loaded.fell_back.is_none());
    loaded.snapshot.meta().name.parse().unwrap()
}

fn count_up(slots: &Slots) -> Result<u32> {
    let next = count(slots) + 1;
    slots.save("a", &sized(&next.to_string(), 100_000)).map(|_| next)
}

#[test]
fn no_pack_is_deleted_under_the_game_of_another_process() {
    use crate::packs::{Game, options, pack_bytes};

    if let Some(slots) = slots_of_child() {
        let mut game = Game::new(0);
        game.load(&slots.load("a").unwrap().snapshot);
        println!("\nloaded");
        std::io::stdin().read_line(&mut String::new()).unwrap();
        println!("\nfound {}", game.read_all().len());
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let slots = Slots::in_dir(folder.path()).unwrap().with_options(options());
    let storage = save_hecs::store::DirStorage::new(folder.path()).unwrap();
    let mut first = Game::new(1);
    let mut rewrite_all = |times| {
        for _ in 0..times {
            (0..10).for_each(|chunk| first.change(chunk));
            slots.save("a", &first.snapshot()).unwrap();
        }
    };
    rewrite_all(1);
    let once = pack_bytes(&storage);
    let mut command = game("no_pack_is_deleted_under_the_game_of_another_process", folder.path());
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line == "loaded"));

    rewrite_all(8);
    drop(child.stdin.take());
    assert!(lines.any(|line| line == "found 10"));
    assert!(child.wait().unwrap().success());
    rewrite_all(8);
    assert!(pack_bytes(&storage) < 6 * once);
}

#[test]
fn a_kill_at_any_moment_loses_no_reported_save() {
    while let Some(slots) = slots_of_child() {
        println!("\nsaved {}", count_up(&slots).unwrap());
    }
    let folder = tempfile::tempdir().unwrap();
    let slots = Slots::in_dir(folder.path()).unwrap();
    save(&slots, "a", "0");
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..40 {
        let mut child =
            game("a_kill_at_any_moment_loses_no_reported_save", folder.path()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut reports =
            lines.filter_map(|line| line.unwrap().strip_prefix("saved ")?.parse::<u32>().ok());
        let first = reports.next().unwrap();
        std::thread::sleep(Duration::from_micros(random.u64(..30_000)));
        child.kill().unwrap();
        child.wait().unwrap();
        let reported = reports.last().unwrap_or(first);
        assert!((reported..=reported + 1).contains(&count(&slots)));
    }
    count_up(&slots).unwrap();
    assert_eq!(names_on(&slots, Shelf::Backups).len(), 3);
    assert!(!folder.path().join(".save-temporary").exists());
}

#[test]
fn racing_processes_lose_none_of_each_others_saves() {
    const EACH: u32 = 25;
    if let Some(slots) = slots_of_child() {
        for _ in 0..EACH {
            wait_until("this process has won a race", || match count_up(&slots) {
                Ok(_) => true,
                Err(error) if error.kind() == ErrorKind::Conflict => false,
                Err(error) => panic!("{error}"),
            });
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    let slots = Slots::in_dir(folder.path()).unwrap();
    save(&slots, "a", "0");
    let start =
        |_| game("racing_processes_lose_none_of_each_others_saves", folder.path()).spawn().unwrap();
    let children: Vec<Child> = (0..3).map(start).collect();
    for child in children {
        assert!(child.wait_with_output().unwrap().status.success());
    }
    assert_eq!(count(&slots), 3 * EACH);
}

#[test]
#[cfg(target_os = "linux")]
fn a_game_gets_the_platforms_folders() {
    use save_hecs::store::{Documents, Json};

    if std::env::var_os(FOLDER).is_some() {
        save(&Slots::for_game("My Studio", "Game").unwrap(), "slot-1", "");
        Documents::for_game("My Studio", "Game").unwrap().open::<Json>("settings").unwrap();
        return;
    }
    let home = tempfile::tempdir().unwrap();
    let mut child = game("a_game_gets_the_platforms_folders", home.path());
    child.env("HOME", home.path()).env_remove("XDG_DATA_HOME").env_remove("XDG_CONFIG_HOME");
    assert!(child.output().unwrap().status.success());
    assert!(home.path().join(".local/share/My Studio/Game/saves/slot-1.save").exists());
    assert!(home.path().join(".config/My Studio/Game/settings.json").exists());
}
