use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use save_hecs::store::{
    Availability, DirStorage, Entry, Pending, Prefix, Replace, SlotOptions, SlotStatus, Status,
    Stored,
};
use save_hecs::{Bytes, Error};

use crate::*;

fn listed(slots: &Slots) -> Vec<String> {
    slots.list().unwrap().into_iter().map(|info| info.slot).collect()
}

#[test]
fn saves_are_listed_renamed_copied_deleted_and_undeleted() {
    let folder = tempfile::tempdir().unwrap();
    for slots in [in_memory().1, Slots::in_dir(folder.path().join("new/saves")).unwrap()] {
        assert_eq!(kind(slots.load("a")), ErrorKind::NotFound);
        assert_eq!(kind(slots.load_newest()), ErrorKind::NotFound);
        save(&slots, "a", "first");
        save(&slots, "a", "second");
        save(&slots, "z", "third");
        assert_eq!(listed(&slots), ["z", "a"]);

        slots.rename("a", "b").unwrap();
        assert!(!slots.exists("a").unwrap() && slots.exists("b").unwrap());
        assert_eq!(slots.archived(Shelf::Backups).unwrap()[0].info.slot, "b");
        slots.copy("b", "c").unwrap();
        assert_eq!(kind(slots.copy("z", "c")), ErrorKind::AlreadyExists);
        assert_eq!(kind(slots.rename("z", "c")), ErrorKind::AlreadyExists);
        assert_eq!(kind(slots.rename("z", "z")), ErrorKind::AlreadyExists);
        assert_eq!(
            (name_in(&slots, "c"), listed(&slots)),
            ("second".into(), vec!["z".into(), "b".into(), "c".into()])
        );

        slots.delete("b").unwrap();
        assert_eq!(kind(slots.load("b")), ErrorKind::NotFound);
        assert_eq!(kind(slots.delete("b")), ErrorKind::NotFound);
        assert_eq!(names_on(&slots, Shelf::Trash), ["second"]);
        slots.undelete("b").unwrap();
        assert_eq!(name_in(&slots, "b"), "second");
        assert!(names_on(&slots, Shelf::Trash).is_empty());
        assert_eq!(slots.load_newest().unwrap().slot, "z");
    }
}

#[test]
fn a_listing_has_the_metadata_and_the_size() {
    let (storage, slots) = in_memory();
    let now = SystemTime::UNIX_EPOCH + Duration::from_secs(1_900_000_000);
    storage.set_clock(now);
    let mut snapshot = Snapshot::default();
    *snapshot.meta_mut() = envelope::full_meta();
    let saved = slots.save("a", &snapshot).unwrap();
    let [info] = &slots.list().unwrap()[..] else { panic!() };
    assert_eq!(info.size, storage.contents()["a.save"].len() as u64);
    let meta = info.meta.as_ref().unwrap();
    assert_eq!((meta.saved_at, &meta.fields), (Some(now), &snapshot.meta().fields));
    assert_eq!((meta.thumbnail.as_deref(), &*meta.scene), (Some(&b"picture"[..]), "bridge"));
    assert_eq!(meta.lineage, saved.meta.unwrap().lineage);
}

#[test]
fn bad_files_are_listed_with_their_status() {
    let (storage, slots) = in_memory();
    for slot in ["cut", "format", "game", "good", "lost", "lost"] {
        save(&slots, slot, slot);
    }
    cut_short(&storage, "cut.save");
    edit(&storage, "format.save", |bytes| raise_format(bytes));
    block_on(storage.remove("lost.save", Expect::Any)).unwrap();
    put(&storage, "notes.txt", "not ours");
    let too_new = Error::new(ErrorKind::NewerGame, "too new");
    let loadable = move |meta: &save_hecs::file::Meta| {
        if meta.name == "game" { Err(too_new.clone()) } else { Ok(()) }
    };
    let slots =
        slots.with_options(SlotOptions { loadable: Arc::new(loadable), ..Default::default() });

    let list = slots.list().unwrap();
    let found: Vec<_> = list.iter().map(|info| (&*info.slot, info.status())).collect();
    use SlotStatus::*;
    assert_eq!(
        found,
        [("good", Good), ("game", TooNew), ("cut", Damaged), ("format", TooNew), ("lost", Damaged)]
    );
    assert!(list.iter().all(|info| slots.exists(&info.slot).unwrap()));
    assert_eq!(slots.load("cut").unwrap_err().slot(), Some("cut"));
}

#[test]
fn a_storage_that_is_down_is_not_an_empty_one() {
    let (storage, slots) = in_memory();
    storage.set_status(Status { availability: Availability::Unavailable, account: None });
    assert_eq!(kind(slots.list()), ErrorKind::Unavailable);
    assert_eq!(kind(slots.exists("a")), ErrorKind::Unavailable);
    assert_eq!(kind(slots.load("a")), ErrorKind::Unavailable);
    assert_eq!(kind(slots.load_newest()), ErrorKind::Unavailable);
}

/// Counts the bytes that are read, and answers each read only at the second poll.
struct Metered(DirStorage, Arc<AtomicUsize>);

impl Storage for Metered {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        Box::pin(async move {
            Ok(self.read_prefix(key, usize::MAX).await?.map(|whole| Stored::new(whole.bytes)))
        })
    }

    fn read_prefix<'a>(&'a self, key: &'a str, len: usize) -> Pending<'a, Option<Prefix>> {
        Box::pin(async move {
            let mut is_first = true;
            std::future::poll_fn(|context| {
                context.waker().wake_by_ref();
                if std::mem::take(&mut is_first) { std::task::Poll::Pending } else { ().into() }
            })
            .await;
            let prefix = self.0.read_prefix(key, len).await?;
            self.1.fetch_add(prefix.as_ref().map_or(0, |it| it.bytes.len()), Ordering::Relaxed);
            Ok(prefix)
        })
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        self.0.write(key, bytes, expect)
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        self.0.remove(key, expect)
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        self.0.list(folder)
    }
}

#[test]
fn a_listing_reads_only_the_front() {
    let folder = tempfile::tempdir().unwrap();
    let file =
        save_hecs::file::write(sized("big", 10_000).meta(), &[&[0; 1 << 20]], &Default::default());
    std::fs::write(folder.path().join("big.save"), file.unwrap()).unwrap();
    let read = Arc::new(AtomicUsize::new(0));
    let slots = Slots::new(Metered(DirStorage::new(folder.path()).unwrap(), read.clone()));
    assert_eq!(slots.list().unwrap()[0].status(), SlotStatus::Good);
    assert!((10_000..13_000).contains(&read.load(Ordering::Relaxed)));
}

#[test]
fn a_save_reads_only_the_slots_that_have_changed() {
    let folder = tempfile::tempdir().unwrap();
    let file = sized("a player", 1000).to_bytes().unwrap();
    for player in 0..200 {
        std::fs::write(folder.path().join(format!("player-{player}.save")), &file).unwrap();
    }
    let storage = DirStorage::new(folder.path()).unwrap();
    // A file that was written a moment ago has no stamp yet.
    wait_until("all have stamps", || block_on(storage.list(Entry::STAMPS)).unwrap().len() >= 200);
    let read = Arc::new(AtomicUsize::new(0));
    let slots = Slots::new(Metered(storage, read.clone()));
    save(&slots, "world", "first");
    assert!(read.swap(0, Ordering::Relaxed) >= 200 * file.len());
    save(&slots, "world", "second");
    assert!(read.load(Ordering::Relaxed) < file.len());
}

#[test]
fn a_save_sees_at_once_what_another_process_put_in_another_slot() {
    let with_order = |order| {
        let mut snapshot = sized("theirs", 0);
        snapshot.meta_mut().lineage.revision.run = 1;
        snapshot.meta_mut().lineage.order = order;
        snapshot.to_bytes().unwrap()
    };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("theirs.save");
    let memory = MemoryStorage::new();
    let (on_disk, in_memory) = (Slots::in_dir(folder.path()).unwrap(), Slots::new(memory.clone()));
    let observer = DirStorage::new(folder.path()).unwrap();
    let is_stamped = || {
        block_on(observer.list(Entry::STAMPS)).unwrap().iter().any(|it| it.name == "theirs.save")
    };
    for round in 0..12 {
        // The file keeps its size and its inode, and even its time in some rounds.
        let order = (1 << 60) + round * 1000;
        let earlier = std::fs::metadata(&path).and_then(|file| file.modified());
        std::fs::write(&path, with_order(order)).unwrap();
        if cfg!(unix) && round % 3 == 2 {
            std::fs::File::open(&path).unwrap().set_modified(earlier.unwrap()).unwrap();
        }
        if round % 4 < 2 {
            wait_until("the file has a stamp", is_stamped);
        }
        block_on(memory.write("theirs.save", with_order(order).into(), Expect::Any)).unwrap();
        for slots in [&on_disk, &in_memory] {
            let saved = slots.save("ours", &sized("ours", 0)).unwrap();
            assert_eq!(saved.lineage().unwrap().order, order + 1);
        }
    }
}

#[test]
fn newest_stays_right_when_the_clock_is_set_back() {
    let storage = MemoryStorage::new();
    for (slot, seconds) in [("b", 2_000_000_000), ("a", 1_000), ("c", 1_000), ("b", 0)] {
        storage.set_clock(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds));
        save(&Slots::new(storage.clone()), slot, slot);
        assert_eq!(Slots::new(storage.clone()).load_newest().unwrap().slot, slot);
    }
    assert_eq!(listed(&Slots::new(storage)), ["b", "c", "a"]);
}

#[test]
fn any_name_is_its_own_slot_inside_the_folder() {
    let outer = tempfile::tempdir().unwrap();
    let slots = Slots::in_dir(outer.path().join("saves")).unwrap();
    let longest = "я".repeat(36);
    let names = [
        "a/b",
        "a\\b",
        "../x",
        "..",
        ".",
        "/etc/x",
        "CON",
        "con",
        "com1",
        "nul.txt",
        "Sector:01",
        "Сохранение",
        "Save",
        "save",
        "%53ave",
        "save ",
        "save.",
        "save.1",
        "backups",
        "\u{e9}",
        "e\u{301}",
        "a\0\n",
        &longest,
    ];
    for name in names {
        save(&slots, name, "earlier");
        save(&slots, name, name);
    }
    for name in names {
        assert_eq!(name_in(&slots, name), name);
    }
    assert_eq!(BTreeSet::from_iter(listed(&slots)), BTreeSet::from(names.map(String::from)));
    assert_eq!(std::fs::read_dir(outer.path()).unwrap().count(), 1);
    for entry in std::fs::read_dir(outer.path().join("saves")).unwrap() {
        let file = entry.unwrap().file_name().into_string().unwrap();
        assert!(
            file.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'%' | b'.')),
            "{file}"
        );
        assert!(!["con.", "com1.", "nul."].iter().any(|device| file.starts_with(device)));
    }
    for (name, reason) in [("", "empty"), (&*format!("{longest}x"), "at most 72")] {
        let error = slots.save(name, &named("")).unwrap_err();
        assert!(error.kind() == ErrorKind::InvalidName && error.message().contains(reason));
    }
    let storage = DirStorage::new(outer.path().join("saves")).unwrap();
    assert_eq!(
        kind(block_on(storage.write("../x", Bytes::new(), Expect::Any))),
        ErrorKind::InvalidName
    );
    assert_eq!(kind(Slots::for_game("..", "game")), ErrorKind::InvalidName);
}

#[test]
fn the_slot_limit_spares_overwrites_renames_and_autosaves() {
    let slots =
        in_memory().1.with_options(SlotOptions { max_slots: Some(2), ..Default::default() });
    slots.save_with("auto-1", &named(""), &automatic()).unwrap();
    save(&slots, "a", "");
    save(&slots, "b", "");
    assert_eq!(kind(slots.save("c", &named(""))), ErrorKind::Full);
    assert_eq!(kind(slots.copy("auto-1", "c")), ErrorKind::Full);
    save(&slots, "b", "");
    slots.save_with("auto-2", &named(""), &automatic()).unwrap();
    slots.rename("b", "c").unwrap();
}

#[test]
fn profiles_keep_their_slots_apart() {
    let folder = tempfile::tempdir().unwrap();
    for slots in [in_memory().1, Slots::in_dir(folder.path()).unwrap()] {
        for name in ["Ada", "ada", "../.."] {
            save(&slots.profile(name).unwrap(), "a", name);
        }
        assert_eq!(slots.profiles().unwrap(), ["../..", "Ada", "ada"]);
        assert_eq!(name_in(&slots.profile("Ada").unwrap(), "a"), "Ada");
        assert!(slots.list().unwrap().is_empty());
    }
}

#[test]
fn an_exported_file_is_imported_whole_or_not_at_all() {
    let (theirs, ours) = (in_memory().1, in_memory().1);
    save(&theirs, "a", "theirs");
    save(&ours, "a", "ours");
    let file = theirs.export("a").unwrap();
    assert_eq!(kind(ours.import("a", file.slice(..200), Replace::Anything)), ErrorKind::Truncated);
    assert_eq!(kind(ours.import("a", file.clone(), Replace::Nothing)), ErrorKind::AlreadyExists);
    ours.import("b", file, Replace::Nothing).unwrap();
    assert_eq!(name_in(&ours, "b"), "theirs");
}

#[test]
fn a_permadeath_run_has_nothing_to_return_to() {
    let (storage, slots) = in_memory();
    save(&slots, "other", "another game");
    let run = slots.new_game().unwrap();
    slots
        .save_with("run", &named("1"), &SaveOptions { permadeath: true, ..Default::default() })
        .unwrap();
    let slots = Slots::new(storage.clone());
    slots.load("run").unwrap();
    save(&slots, "run", "2");
    slots.delete("run").unwrap();
    save(&slots, "run", "3");
    for shelf in [Shelf::Backups, Shelf::Trash, Shelf::Kept] {
        assert!(names_on(&slots, shelf).is_empty());
    }
    assert_eq!(kind(slots.copy("run", "copy")), ErrorKind::Refused);

    let smuggled = storage.contents()["run.save"].clone();
    slots.erase_playthrough(run).unwrap();
    assert_eq!(kind(slots.save("run", &named("4"))), ErrorKind::Refused);
    assert_eq!(kind(slots.import("run", smuggled.clone(), Replace::Anything)), ErrorKind::Refused);
    put(&storage, "run.save", smuggled);
    assert_eq!((listed(&slots), slots.exists("run").unwrap()), (vec!["other".into()], false));
    assert_eq!(slots.load_newest().unwrap().slot, "other");
    assert!(!storage.contents().contains_key("run.save"));
}

#[test]
fn erasing_a_playthrough_clears_its_backups_and_trash() {
    let (_, slots) = in_memory();
    let first = slots.new_game().unwrap();
    ["a", "a", "b"].iter().for_each(|slot| save(&slots, slot, "first"));
    slots.delete("b").unwrap();
    slots.new_game().unwrap();
    ["c", "c"].iter().for_each(|slot| save(&slots, slot, "second"));
    slots.erase_playthrough(first).unwrap();
    assert_eq!(listed(&slots), ["c"]);
    assert_eq!(
        [names_on(&slots, Shelf::Backups), names_on(&slots, Shelf::Trash)].concat(),
        ["second"]
    );
}
