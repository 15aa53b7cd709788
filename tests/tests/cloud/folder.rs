//! A shared folder as the cloud.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, SystemTime};

use save_hecs::cloud::{Cloud, FolderProvider, Provider};
use save_hecs::store::{MemoryStorage, block_on};
use save_hecs::{ErrorKind, Slots, Snapshot};

fn snapshot(name: &str) -> Snapshot {
    let mut snapshot = Snapshot::default();
    snapshot.meta_mut().name = name.into();
    snapshot
}

fn file_names(folder: &Path) -> Vec<String> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).unwrap() {
        names.push(entry.unwrap().file_name().into_string().unwrap());
    }
    names.sort();
    names
}

#[test]
fn saves_wait_while_the_drive_is_away_and_then_travel() {
    let dir = tempfile::tempdir().unwrap();
    let drive = dir.path().join("drive");
    let cloud = Cloud::new(FolderProvider::new(drive.join("game")));
    let [a, b] = ["a", "b"].map(|name| Slots::in_dir(dir.path().join(name)).unwrap());
    let [a, b] = [a, b].map(|slots| slots.profile("Ann").unwrap());
    let slot = "Я".repeat(36);
    a.save(&slot, &snapshot("save")).unwrap();
    assert_eq!(cloud.sync(&a).unwrap_err().kind(), ErrorKind::Unavailable);
    assert!(!drive.exists());

    fs::create_dir(&drive).unwrap();
    let other_cloud = Cloud::new(FolderProvider::new(drive.join("game")));
    cloud.sync(&a).unwrap();
    other_cloud.sync(&b).unwrap();
    assert_eq!(b.load(&slot).unwrap().snapshot.meta().name, "save");
    b.delete(&slot).unwrap();
    other_cloud.sync(&b).unwrap();
    assert_eq!(cloud.sync(&a).unwrap().deleted, [slot]);
}

#[test]
fn devices_that_share_no_lock_upload_at_once() {
    let shared = tempfile::tempdir().unwrap();
    // Held for ever, as by a device that died with the share's lock.
    let lock = File::create(shared.path().join(".save-lock")).unwrap();
    lock.lock().unwrap();
    std::thread::scope(|scope| {
        for device in 0..4 {
            let provider = FolderProvider::new(shared.path());
            scope.spawn(move || {
                for file in 0..10 {
                    let (name, bytes) = (format!("{device}-{file}"), vec![device; 20_000]);
                    block_on(provider.upload(&name, bytes.clone().into())).unwrap();
                    assert_eq!(block_on(provider.download(&name)).unwrap().unwrap(), bytes);
                }
            });
        }
    });
    assert_eq!(file_names(shared.path()).len(), 4 * 10 + 1);
}

#[test]
fn only_abandoned_temporaries_are_cleared_away() {
    let shared = tempfile::tempdir().unwrap();
    let (now, day) = (SystemTime::now(), Duration::from_secs(86_400));
    for (name, written) in [
        (".save-temporary", now - day),
        ("~syncthing~save-01.tmp", now - day),
        ("~syncthing~save-02.tmp", now + 400 * day),
        ("~syncthing~save-03.tmp", now),
        ("~syncthing~holiday.jpg.tmp", now - day),
    ] {
        File::create(shared.path().join(name)).unwrap().set_modified(written).unwrap();
    }
    assert_eq!(block_on(FolderProvider::new(shared.path()).list()).unwrap(), []);
    assert_eq!(file_names(shared.path()), ["~syncthing~holiday.jpg.tmp", "~syncthing~save-03.tmp"]);
}

#[test]
fn a_save_that_icloud_has_evicted_is_waited_for() {
    let shared = tempfile::tempdir().unwrap();
    let [a, b] = [(); 2].map(|()| Slots::new(MemoryStorage::new()));
    let [cloud_a, cloud_b] = [(); 2].map(|()| Cloud::new(FolderProvider::new(shared.path())));
    a.save("slot", &snapshot("on the Mac")).unwrap();
    cloud_a.sync(&a).unwrap();

    let name = file_names(shared.path()).into_iter().find(|name| name.ends_with(".sav")).unwrap();
    let file = shared.path().join(&name);
    let placeholder = shared.path().join(format!(".{name}.icloud"));
    let bytes = fs::read(&file).unwrap();
    fs::remove_file(&file).unwrap();
    fs::write(&placeholder, "bplist00").unwrap();
    assert_eq!(cloud_b.sync(&b).unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(cloud_a.sync(&a).unwrap_err().kind(), ErrorKind::Unavailable);
    assert!(!file.exists());

    fs::write(&file, bytes).unwrap();
    assert_eq!(cloud_b.sync(&b).unwrap().downloaded, ["slot"]);

    // A revision that is replaced need not come back first.
    fs::remove_file(&file).unwrap();
    a.save("slot", &snapshot("later")).unwrap();
    cloud_a.sync(&a).unwrap();
    assert!(!placeholder.exists());
}
