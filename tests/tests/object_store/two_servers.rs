//! Slots that live in a bucket: takeovers, and requests that are lost, late or refused.

use std::time::Duration;

use save_hecs::cloud::ObjectStorage;
use save_hecs::prelude::*;
use save_hecs::store::{Entry, Expect, Ownership, SlotOptions, Storage, block_on};
use save_hecs::{Bytes, ErrorKind, Result};
use save_tests::finish_load;

use crate::bucket::{Bucket, Fault};

#[derive(Saveable, serde::Serialize, serde::Deserialize)]
#[saveable("gold")]
struct Gold(u32);

fn write(storage: &ObjectStorage, key: &str, value: &'static str) -> Result<()> {
    block_on(storage.write(key, value.into(), Expect::Any))
}

#[track_caller]
fn read(storage: &ObjectStorage, key: &str) -> Bytes {
    block_on(storage.read(key)).unwrap().unwrap().bytes
}

#[track_caller]
fn kind<T: std::fmt::Debug>(outcome: Result<T>) -> ErrorKind {
    outcome.unwrap_err().kind()
}

/// A bucket whose owner has written `old` to the key `a`.
fn begun() -> (Bucket, ObjectStorage) {
    let bucket = Bucket::start();
    let storage = bucket.storage();
    write(&storage, "a", "old").unwrap();
    (bucket, storage)
}

/// The next write of the manifest gets no answer, and nor does the look at what became of it.
fn cut_off(bucket: &Bucket, fault: Fault) {
    bucket.fail("PUT manifest", fault);
    bucket.fail("GET manifest", Fault::Answers(400, "BadRequest"));
}

#[test]
fn conditions_hold_and_a_blob_goes_with_its_last_key() {
    let (bucket, storage) = begun();
    let old = block_on(storage.read("a")).unwrap().unwrap();
    let stale = Expect::Tag(old.tag.clone());
    block_on(storage.copy("a", &old, "backups/a")).unwrap();
    assert_eq!(bucket.blobs().len(), 1);
    block_on(storage.write("a", "newer".into(), stale.clone())).unwrap();
    for failed in [
        block_on(storage.write("a", "x".into(), stale.clone())),
        block_on(storage.write("a", "x".into(), Expect::Absent)),
        block_on(storage.remove("a", stale)),
        block_on(storage.copy("backups/a", &old, "a")),
    ] {
        assert_eq!(kind(failed), ErrorKind::Conflict);
    }
    assert_eq!((read(&storage, "backups/a"), bucket.blobs().len()), ("old".into(), 2));

    block_on(storage.remove("backups/a", Expect::Any)).unwrap();
    assert_eq!(bucket.blobs().len(), 1);
    // The blob that it was read from is gone by now.
    block_on(storage.copy("a", &old, "trash/a")).unwrap();
    let next = bucket.storage();
    assert_eq!([read(&next, "a"), read(&next, "trash/a")], ["newer", "old"]);
    let listed = [("a", 5), ("trash/", 0)].map(|(name, size)| Entry { name: name.into(), size });
    assert_eq!(block_on(next.list("")).unwrap(), listed);
}

#[test]
fn a_range_is_one_ranged_request_and_a_listing_none() {
    let (bucket, storage) = begun();
    write(&storage, "a", "0123456789").unwrap();
    bucket.state().requests.clear();
    for (range, part) in [(2..5, "234"), (8..99, "89"), (10..12, ""), (50..60, "")] {
        assert_eq!(block_on(storage.read_range("a", range)).unwrap().unwrap(), part);
    }
    assert_eq!(block_on(storage.read_prefix("a", 0)).unwrap().unwrap().size, 10);
    assert_eq!(block_on(storage.read_range("absent", 0..1)).unwrap(), None);
    assert_eq!(block_on(storage.list("")).unwrap().len(), 1);
    let blob = &bucket.blobs()[0];
    assert_eq!(bucket.state().requests, ["2-4", "8-9"].map(|it| format!("GET {blob} bytes={it}")));
}

#[test]
fn a_save_takes_as_many_requests_beside_any_number_of_slots() {
    let requests = [1, 12].map(|others| {
        let bucket = Bucket::start();
        let slots = Slots::new(bucket.storage());
        for other in 0..others {
            slots.save(&format!("player-{other}"), &Snapshot::default()).unwrap();
        }
        for _ in 0..6 {
            bucket.state().requests.clear();
            slots.save("world", &Snapshot::default()).unwrap();
        }
        // The probe is looked at only now and then.
        Vec::from_iter(bucket.state().requests.drain(..).filter(|it| it != "GET probe"))
    });
    assert_eq!(requests[0].len(), requests[1].len(), "{requests:#?}");
}

#[test]
fn a_store_that_ignores_or_lacks_conditions_is_refused() {
    for header in ["If-Match", "If-None-Match"] {
        let (bucket, _) = begun();
        let before = bucket.state().objects["manifest"].clone();
        bucket.state().ignores = header;
        let error = Slots::new(bucket.storage()).load("world").unwrap_err();
        assert!(error.kind() == ErrorKind::Unsupported && error.message().contains(header));
        assert_eq!(bucket.state().objects["manifest"], before);
    }
    let bucket = Bucket::start();
    bucket.fail("PUT manifest", Fault::Answers(501, "NotImplemented"));
    assert_eq!(kind(block_on(bucket.storage().start())), ErrorKind::Unsupported);
}

#[test]
fn after_a_takeover_the_first_server_only_reads() {
    let changes: [fn(&ObjectStorage) -> Result<()>; 3] = [
        |first| write(first, "b", "late"),
        |first| block_on(first.remove("a", Expect::Any)),
        |first| block_on(first.copy("a", &block_on(first.read("a"))?.unwrap(), "b")),
    ];
    for change in changes {
        let (bucket, first) = begun();
        let second = bucket.storage();
        assert_eq!(read(&second, "a"), "old");
        assert_eq!(kind(change(&first)), ErrorKind::TakenOver);
        // A service starts its storage again after each outage.
        block_on(first.start()).unwrap();
        assert_eq!(first.ownership(), Ownership::Lost);
        assert_eq!(
            (read(&second, "a"), block_on(second.list("")).unwrap().len()),
            ("old".into(), 1)
        );
        write(&second, "a", "new").unwrap();
        assert_eq!(read(&first, "a"), "new");
    }
}

#[test]
fn a_read_of_what_the_new_owner_has_replaced_shows_the_takeover() {
    let (bucket, first) = begun();
    write(&bucket.storage(), "a", "new").unwrap();
    assert_eq!((read(&first, "a"), first.ownership()), ("new".into(), Ownership::Lost));
}

#[test]
fn a_save_that_meets_the_new_owners_shows_the_takeover() {
    let bucket = Bucket::start();
    let (first, second) = (Slots::new(bucket.storage()), Slots::new(bucket.storage()));
    first.save("world", &Snapshot::default()).unwrap();
    second.load("world").unwrap();
    // Until the first one's save has left the backups too.
    for _ in 0..5 {
        second.save("world", &Snapshot::default()).unwrap();
    }
    assert_eq!(kind(first.save("world", &Snapshot::default())), ErrorKind::TakenOver);
}

#[test]
fn a_scene_whose_pack_the_new_owner_has_deleted_shows_the_takeover() {
    save_hecs::scene!("vault", |_| Ok(()));
    let bucket = Bucket::start();
    let in_packs = SlotOptions { pack_above: 0, ..SlotOptions::default() };
    let slots = Slots::new(bucket.storage()).with_options(in_packs);
    let mut world = hecs::World::new();
    world.set_scene_data("vault", &Gold(7)).unwrap();
    slots.save("world", &world.snapshot().unwrap()).unwrap();

    let next = bucket.storage();
    for pack in block_on(next.list("packs/")).unwrap() {
        block_on(next.remove(&format!("packs/{}", pack.name), Expect::Any)).unwrap();
    }
    let gold = world.scene_data::<Gold>("vault").map(|found| found.map(|gold| gold.0));
    assert_eq!(kind(gold), ErrorKind::TakenOver);
}

#[test]
fn a_takeover_between_any_two_requests_of_a_write_is_safe() {
    for (request, value) in [("PUT blobs", "old"), ("PUT manifest", "old"), ("DELETE", "new")] {
        let (bucket, first) = begun();
        let (hold, second) = (bucket.hold(request), bucket.storage());
        let written = std::thread::scope(|scope| {
            let writing = scope.spawn(|| write(&first, "a", "new"));
            hold.wait();
            assert_eq!(read(&second, "a"), value);
            drop(hold);
            writing.join().unwrap()
        });
        assert_eq!(
            written.err().map(|it| it.kind()),
            (value == "old").then_some(ErrorKind::TakenOver)
        );
        assert_eq!(read(&second, "a"), value);
        assert_eq!((read(&bucket.storage(), "a"), bucket.blobs().len()), (value.into(), 1));
    }
}

#[test]
fn a_takeover_keeps_a_commit_that_gets_in_before_it() {
    let (bucket, first) = begun();
    let (hold, second) = (bucket.hold("PUT manifest"), bucket.storage());
    std::thread::scope(|scope| {
        let reading = scope.spawn(|| read(&second, "a"));
        hold.wait();
        write(&first, "a", "new").unwrap();
        drop(hold);
        assert_eq!(reading.join().unwrap(), "new");
    });
}

#[test]
fn a_server_that_never_pauses_makes_way_for_one_that_loses_every_race() {
    let (bucket, first) = begun();
    let (hold, second) = (bucket.hold("PUT manifest"), bucket.storage());
    std::thread::scope(|scope| {
        scope.spawn(|| block_on(second.start()).unwrap());
        hold.wait();
        // Only a server that is waiting has a reason to read the manifest.
        let waiting = bucket.hold("GET manifest");
        let writing = scope.spawn(|| (0..20).try_for_each(|_| write(&first, "a", "new")));
        waiting.wait();
        drop(hold);
        assert_eq!(read(&second, "a"), "new");
        drop(waiting);
        assert_eq!(kind(writing.join().unwrap()), ErrorKind::TakenOver);
    });
}

#[test]
fn a_slow_search_for_orphans_spares_the_blobs_of_a_later_owner() {
    let (bucket, _) = begun();
    let (hold, slow, last) = (bucket.hold("GET ?"), bucket.storage(), bucket.storage());
    std::thread::scope(|scope| {
        scope.spawn(|| block_on(slow.start()).unwrap());
        hold.wait();
        write(&last, "b", "needed").unwrap();
        drop(hold);
    });
    assert_eq!([read(&last, "a"), read(&last, "b")], ["old", "needed"]);
}

#[test]
fn an_upload_from_before_the_saves_were_taken_back_is_not_committed() {
    let (bucket, storage) = begun();
    let hold = bucket.hold("PUT blobs");
    std::thread::scope(|scope| {
        let writing = scope.spawn(|| write(&storage, "a", "new"));
        hold.wait();
        block_on(storage.take_over()).unwrap();
        drop(hold);
        assert_eq!(kind(writing.join().unwrap()), ErrorKind::TakenOver);
    });
    assert_eq!((read(&storage, "a"), bucket.blobs().len()), ("old".into(), 1));
}

#[test]
fn one_failed_request_costs_nothing() {
    for request in ["PUT probe", "GET manifest", "PUT manifest", "PUT blobs", "DELETE"] {
        for fault in [Fault::LosesReply, Fault::Delayed, Fault::Answers(503, "SlowDown")] {
            let (bucket, mut storage) = begun();
            if matches!(request, "PUT probe" | "GET manifest") {
                storage = bucket.storage();
            }
            bucket.fail(request, fault);
            write(&storage, "a", "new").unwrap();
            bucket.deliver_delayed();
            write(&storage, "b", "more").unwrap();
            assert!(bucket.state().faults.is_empty());
            assert_eq!((bucket.blobs().len(), read(&bucket.storage(), "a")), (2, "new".into()));
        }
    }
}

#[test]
fn a_commit_without_an_answer_is_settled_for_good_by_the_next_read() {
    for (fault, value) in [(Fault::LosesReply, "new"), (Fault::Delayed, "old")] {
        let (bucket, storage) = begun();
        cut_off(&bucket, fault);
        write(&storage, "a", "new").unwrap_err();
        assert_eq!(bucket.blobs().len(), 2, "either may be the one that counts");
        assert_eq!(read(&storage, "a"), value);
        bucket.deliver_delayed();
        assert_eq!(read(&ObjectStorage::standby(bucket.provider()), "a"), value);
        write(&storage, "b", "more").unwrap();
        assert_eq!(bucket.blobs().len(), 2);
    }
}

#[test]
fn a_server_in_doubt_does_not_take_the_saves_back() {
    let (bucket, first) = begun();
    cut_off(&bucket, Fault::LosesReply);
    write(&first, "a", "new").unwrap_err();
    let second = bucket.storage();
    assert_eq!(read(&second, "a"), "new");
    assert_eq!(kind(write(&first, "b", "late")), ErrorKind::TakenOver);
    write(&second, "b", "more").unwrap();
    assert_eq!(read(&second, "a"), "new");
}

#[test]
fn full_is_said_only_of_a_write_that_cannot_take_effect() {
    let (bucket, storage) = begun();
    bucket.fail("PUT manifest", Fault::Answers(403, "QuotaExceeded"));
    assert_eq!(kind(write(&storage, "a", "new")), ErrorKind::Full);
    assert_eq!((read(&storage, "a"), bucket.blobs().len()), ("old".into(), 1));

    bucket.fail("PUT manifest", Fault::Delayed);
    bucket.fail("PUT manifest", Fault::Answers(403, "QuotaExceeded"));
    bucket.fail("PUT manifest", Fault::Answers(403, "QuotaExceeded"));
    assert_eq!(kind(write(&storage, "a", "new")), ErrorKind::Unavailable);
    bucket.deliver_delayed();
    assert_eq!(read(&storage, "a"), "new");
}

#[test]
fn a_manifest_that_is_damaged_or_gone_is_no_empty_world() {
    let (bucket, _) = begun();
    for is_gone in [false, true] {
        if is_gone {
            bucket.state().objects.remove("manifest");
        } else {
            bucket.state().objects.get_mut("manifest").unwrap().0[25] ^= 1;
        }
        let error = block_on(bucket.storage().read("a")).unwrap_err();
        assert!(error.kind() == ErrorKind::Corrupt && error.message().contains("manifest"));
        assert_eq!(bucket.blobs().len(), 1);
    }
}

#[test]
fn a_blob_that_is_gone_is_named_and_its_key_can_be_given_up() {
    let bucket = Bucket::start();
    let slots = Slots::new(bucket.storage());
    slots.save("world", &Snapshot::default()).unwrap();
    let older = bucket.blobs();
    slots.save("world", &Snapshot::default()).unwrap();
    let newest = bucket.blobs().into_iter().find(|blob| !older.contains(blob)).unwrap();
    bucket.state().objects.remove(&newest);
    let error = slots.load("world").unwrap_err();
    assert!(error.kind() == ErrorKind::Corrupt && error.message().contains(&newest), "{error}");

    let storage = bucket.storage();
    block_on(storage.remove("world.save", Expect::Any)).unwrap();
    assert!(Slots::new(storage).load("world").unwrap().fell_back.is_some());
}

#[test]
fn a_standby_writes_nothing_until_it_takes_over() {
    let (bucket, first) = begun();
    let spare = ObjectStorage::standby(bucket.provider());
    write(&first, "a", "new").unwrap();
    bucket.state().requests.clear();
    assert_eq!(read(&spare, "a"), "new");
    assert_eq!(kind(write(&spare, "a", "x")), ErrorKind::TakenOver);
    assert!(bucket.state().requests.iter().all(|request| request.starts_with("GET")));
    block_on(spare.take_over()).unwrap();
    write(&spare, "a", "newest").unwrap();
    assert_eq!(kind(write(&first, "a", "x")), ErrorKind::TakenOver);
}

#[test]
fn the_service_hears_of_a_takeover_and_can_take_the_saves_back() {
    let bucket = Bucket::start();
    let (mut saves, mut world) = (Saves::new(Slots::new(bucket.storage())), hecs::World::new());
    world.spawn((Gold(7),));
    saves.new_game();
    saves.autosave_now(&mut world);
    saves.flush().unwrap();
    assert_eq!(Slots::new(bucket.storage()).list().unwrap().len(), 1);

    saves.autosave_now(&mut world);
    assert_eq!(kind(saves.flush()), ErrorKind::TakenOver);
    let events = saves.update(Duration::ZERO, &mut world);
    assert!(
        events.iter().any(|event| matches!(event, SaveEvent::TakenOver)) && !saves.is_playing()
    );
    saves.take_back();
    finish_load(&mut saves, &mut world);
    saves.autosave_now(&mut world);
    saves.flush().unwrap();
}
