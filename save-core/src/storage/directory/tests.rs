//! The directory backend on the real file system, with files that players put there.

use std::fs;

use super::DirStorage;
use super::file_names::windows_allows;
use crate::ErrorKind;
use crate::storage::{Expect, Storage, block_on};

fn names(storage: &DirStorage) -> Vec<String> {
    block_on(storage.list("")).unwrap().into_iter().map(|entry| entry.name).collect()
}

#[test]
fn every_listed_name_works_in_every_operation() {
    let folder = tempfile::tempdir().unwrap();
    let storage = DirStorage::new(folder.path()).unwrap();
    for name in
        ["Demo.save", "slot-1 (1).save", "slot-1 - Copy.save", "my.run.save", "old.SAVE", "Я 100%"]
    {
        fs::write(folder.path().join(name), "copied in").unwrap();
        assert!(names(&storage).iter().any(|listed| listed == name));
        let found = block_on(storage.read(name)).unwrap().unwrap();
        assert_eq!(block_on(storage.read_prefix(name, 6)).unwrap().unwrap().bytes, "copied");

        let backup = format!("backups/{name}");
        block_on(storage.copy(name, &found, &backup)).unwrap();
        block_on(storage.write(name, "played".into(), Expect::Tag(found.tag))).unwrap();
        assert_eq!(fs::read(folder.path().join(name)).unwrap(), b"played");
        assert_eq!(block_on(storage.read(&backup)).unwrap().unwrap().bytes, "copied in");

        block_on(storage.remove(name, Expect::Any)).unwrap();
        assert_eq!(names(&storage), ["backups/"]);
    }
}

#[test]
fn a_key_reaches_neither_out_of_the_folder_nor_a_hidden_file() {
    let folder = tempfile::tempdir().unwrap();
    let storage = DirStorage::new(folder.path().join("saves")).unwrap();
    for key in ["", "..", "../a", "a/../b", "/a", "a/", "..\\a", "a\\b", ".save-lock", "a\0"] {
        let error = block_on(storage.write(key, "x".into(), Expect::Any)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidName, "{key:?}");
    }
    fs::write(folder.path().join("saves/._Demo.save"), "what macOS leaves on a stick").unwrap();
    assert!(names(&storage).is_empty());
}

#[test]
fn windows_gets_no_device_stream_or_alias() {
    for name in ["NUL", "con.save", "Com1 .save", "LPT².save", "CONIN$", "c:a", "a.save:b", "a."] {
        assert!(!windows_allows(name), "{name}");
    }
    assert!(windows_allows("console (1).save"));
}

#[cfg(unix)]
mod links {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_write_goes_through_every_link_and_spares_the_backup() {
        let home = tempfile::tempdir().unwrap();
        let [link, middle, real] =
            ["game/a.json", "dotfiles/current", "dotfiles/real"].map(|it| home.path().join(it));
        let storage = DirStorage::new(home.path().join("game")).unwrap();
        fs::create_dir(home.path().join("dotfiles")).unwrap();
        symlink("../dotfiles/current", &link).unwrap();
        symlink(&real, &middle).unwrap();

        block_on(storage.write("a.json", "first".into(), Expect::Absent)).unwrap();
        let first = block_on(storage.read("a.json")).unwrap().unwrap();
        block_on(storage.copy("a.json", &first, "backups/a.json")).unwrap();
        block_on(storage.write("a.json", "second".into(), Expect::Tag(first.tag))).unwrap();

        assert!(link.is_symlink() && middle.is_symlink());
        assert_eq!(fs::read(&real).unwrap(), b"second");
        assert_eq!(fs::read(home.path().join("game/backups/a.json")).unwrap(), b"first");
        assert_eq!(fs::read_dir(home.path().join("dotfiles")).unwrap().count(), 2);

        block_on(storage.remove("a.json", Expect::Any)).unwrap();
        assert!(!link.is_symlink() && real.exists());
    }

    #[test]
    fn a_link_that_leads_nowhere_fails_the_write_and_stays() {
        let folder = tempfile::tempdir().unwrap();
        let storage = DirStorage::new(folder.path()).unwrap();
        for (name, target) in [("circle", "circle"), ("away", "unmounted/file")] {
            symlink(target, folder.path().join(name)).unwrap();
            let error = block_on(storage.write(name, "x".into(), Expect::Any)).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::Io, "{error}");
            assert!(folder.path().join(name).is_symlink());
        }
        assert!(!folder.path().join("unmounted").exists());
    }
}
