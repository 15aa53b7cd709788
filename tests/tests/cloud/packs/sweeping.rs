//! When packs leave the cloud.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use save_hecs::store::{Entry, Pending, Stored};

use super::*;

/// A storage that cannot block, with a clock that is set by hand.
#[derive(Clone, Default)]
pub struct Browser {
    pub files: MemoryStorage,
    day: Arc<AtomicU64>,
}

impl Storage for Browser {
    fn read<'a>(&'a self, key: &'a str) -> Pending<'a, Option<Stored>> {
        self.files.read(key)
    }

    fn write<'a>(&'a self, key: &'a str, bytes: Bytes, expect: Expect) -> Pending<'a, ()> {
        self.files.write(key, bytes, expect)
    }

    fn remove<'a>(&'a self, key: &'a str, expect: Expect) -> Pending<'a, ()> {
        self.files.remove(key, expect)
    }

    fn list<'a>(&'a self, folder: &'a str) -> Pending<'a, Vec<Entry>> {
        self.files.list(folder)
    }

    fn now(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_secs(86_400 * self.day.load(Ordering::Relaxed))
    }
}

fn fail(server: &Server, kind: Call, ending: &'static str) {
    server.before(
        move |call, name| {
            if call == kind && name.ends_with(ending) { Err(outage()) } else { Ok(()) }
        },
    );
}

#[test]
fn deleting_frees_the_packs_that_no_other_save_or_profile_has() {
    let server = Server::default();
    let [a, _] = two_in_step(&server);
    a.slots.copy("slot", "copy").unwrap();
    play(&a.slots, "slot", &[4]);
    let ann = a.slots.profile("Ann").unwrap();
    play(&ann, "slot", &[5]);
    a.cloud.sync(&ann).unwrap();
    a.sync();

    let in_cloud = || [1, 2, 3, 4, 5].map(|seed| has_tiles(&cloud_files(&server), seed));
    a.slots.delete("slot").unwrap();
    a.restarted().sync();
    assert_eq!(in_cloud(), [true, true, true, false, true]);
    a.slots.delete("copy").unwrap();
    a.sync();
    assert_eq!(in_cloud(), [false, false, false, false, true]);
}

#[test]
fn a_game_that_ends_between_a_root_and_its_packs_deletes_them_at_its_next_start() {
    let server = Server::default();
    let [a, _] = two_in_step(&server);
    a.slots.delete("slot").unwrap();
    fail(&server, Call::Delete, ".pack");
    a.cloud.sync(&a.slots).unwrap_err();
    assert_eq!(unnamed_packs(&cloud_files(&server)).len(), 3);
    server.mend();
    a.restarted().sync();
    assert_eq!(unnamed_packs(&cloud_files(&server)), [""; 0]);
    assert!(!a.storage.contents().contains_key("packs/cloud.note"));
}

#[test]
fn packs_wait_two_weeks_for_their_root_unless_their_own_device_gives_it_up() {
    let server = Server::default();
    let [a] = devices(&server);
    let other = Browser::default();
    let left_on_day = |day| {
        other.day.store(day, Ordering::Relaxed);
        Cloud::new(server.clone()).sync(&Slots::new(other.clone())).unwrap();
        [1, 2].map(|seed| has_tiles(&cloud_files(&server), seed))
    };
    fail(&server, Call::Upload, ".sav");
    play(&a.slots, "slot", &[1]);
    a.cloud.sync(&a.slots).unwrap_err();
    assert_eq!(left_on_day(100), [true, false]);

    play(&a.slots, "slot", &[2]);
    a.restarted().cloud.sync(&a.slots).unwrap_err();
    assert_eq!(left_on_day(101), [false, true]);
    server.take_calls();
    assert_eq!(left_on_day(114), [false, true]);
    assert_eq!(server.take_calls(), [Call::List]);
    assert_eq!(left_on_day(115), [false, false]);

    server.mend();
    a.sync();
    assert_eq!(seeds_in_cloud(&server, "slot"), [2]);
}

#[test]
fn only_erased_packs_go_while_a_root_cannot_be_read() {
    let server = Server::default();
    let [a, b] = two_in_step(&server);
    play(&a.slots, "run", &[7]);
    a.sync();
    b.sync();
    let unreadable = "main.other.0000000000000001-0.sav";
    let (_, root) = cloud_files(&server).into_iter().find(|it| it.0.ends_with(".sav")).unwrap();
    server.state().files.insert(unreadable.into(), root.slice(..20));

    a.slots.erase_playthrough(a.slots.playthrough().unwrap()).unwrap();
    play(&a.slots, "slot", &[4]);
    for device in [&a, &b] {
        assert_eq!(device.cloud.sync(&device.slots).unwrap().problems.len(), 1);
        assert!(!has_tiles(&device.storage.contents(), 7));
    }
    assert_eq!([1, 7].map(|seed| has_tiles(&cloud_files(&server), seed)), [true, false]);

    server.state().files.remove(unreadable);
    a.sync();
    assert_eq!(unnamed_packs(&cloud_files(&server)), [""; 0]);
}

#[test]
fn a_playthrough_that_is_erased_while_its_packs_travel_leaves_none() {
    for kind in [Call::Upload, Call::Download] {
        let server = Server::default();
        let [a, b] = devices(&server);
        play(&a.slots, "slot", &[1, 2, 3]);
        let playthrough = a.slots.playthrough().unwrap();
        let device = if kind == Call::Upload { &a } else { &b };
        if kind == Call::Download {
            a.sync();
        }
        let slots = device.slots.clone();
        server.before(move |call, name| {
            if call == kind && name.ends_with(".pack") {
                slots.erase_playthrough(playthrough)?;
            }
            Ok(())
        });
        device.sync();
        for files in [cloud_files(&server), device.storage.contents()] {
            assert!(!files.keys().any(|name| name.ends_with(".pack")), "{:?}", files.keys());
        }
    }
}

#[test]
fn a_root_that_arrives_during_an_upload_keeps_the_packs_that_it_shares() {
    let server = Server::default();
    let [a, b] = two_in_step(&server);
    b.slots.copy("slot", "copy").unwrap();
    play(&a.slots, "slot", &[4, 5, 6]);
    let has_synced = Mutex::new(false);
    server.before(move |call, _| {
        if call == Call::Upload && !std::mem::replace(&mut *has_synced.lock().unwrap(), true) {
            b.sync();
        }
        Ok(())
    });
    a.sync();
    assert_eq!(seeds_in_cloud(&server, "copy"), [1, 2, 3]);
}
