use save_hecs::Bytes;
use save_hecs::file::{self, Key, Meta, ReadOptions, WriteOptions};
use save_hecs::store::{Replace, SlotOptions, SlotStatus};

use crate::*;

fn key(byte: u8) -> Key {
    Key::from_bytes([byte; 32])
}

fn seal(key: &Key, parts: &[&[u8]]) -> Vec<u8> {
    let options = WriteOptions { key: Some(key.clone()), ..Default::default() };
    file::write(&envelope::full_meta(), parts, &options).unwrap()
}

fn open(file: &[u8], keys: &[Key]) -> Result<Bytes> {
    let options = ReadOptions { keys: keys.into(), ..Default::default() };
    let body = |file| file::read(file, &options).map(|(_, body)| body);
    let file = Bytes::copy_from_slice(file);
    // A shared file is decrypted into new memory, and the last owner's in place.
    let (shared, owned) = (body(file.clone()), body(file));
    assert_eq!(shared.as_ref().ok(), owned.as_ref().ok());
    owned
}

fn with_keys(slots: Slots, keys: &[Key]) -> Slots {
    let read = ReadOptions { keys: keys.into(), ..Default::default() };
    slots.with_options(SlotOptions { read, ..Default::default() })
}

#[test]
fn bodies_of_any_length_and_division_come_back() {
    const CHUNK: usize = 128 << 10;
    let mut random = fastrand::Rng::with_seed(2);
    for len in [0, 1, CHUNK - 1, CHUNK, CHUNK + 1, 2 * CHUNK + 77] {
        let mut body = vec![0; len];
        random.fill(&mut body);
        let (first, rest) = body.split_at(random.usize(..=len));
        let (second, third) = rest.split_at(random.usize(..=rest.len()));
        assert_eq!(open(&seal(&key(1), &[first, &[], second, third]), &[key(1)]).unwrap(), body);
    }
}

#[test]
fn each_write_is_fresh_and_hides_the_body() {
    let [first, second] = [(); 2].map(|()| seal(&key(1), &[b"secret treasure"]));
    assert_ne!(first[72..92], second[72..92]);
    assert_ne!(first[first.len() - 31..], second[second.len() - 31..]);
    assert!(!first.windows(6).any(|window| window == b"secret"));
    assert_eq!(file::verify(&first).unwrap(), envelope::full_meta());
    assert_eq!(format!("{:?}", Key::from_passphrase("secret")), "Key { .. }");
}

#[test]
fn a_wrong_key_and_damage_are_different_errors() {
    let good = seal(&key(1), &[b"body"]);
    assert_eq!(kind(open(&good, &[key(2), Key::from_passphrase("x")])), ErrorKind::WrongKey);
    assert_eq!(kind(open(&good, &[])), ErrorKind::WrongKey);
    for at in 0..good.len() {
        let mut bad = good.clone();
        bad[at] ^= 1;
        assert_eq!(kind(open(&bad, &[key(1)])), ErrorKind::Corrupt);
        file::fix_checksums(&mut bad);
        assert!(bad == good || open(&bad, &[key(1)]).is_err(), "byte {at} is not authenticated");
    }
}

#[test]
fn chunks_cannot_change_places() {
    let mut file = seal(&key(1), &[&[0; 256 << 10]]);
    let tags = file.len() - 32;
    file[tags - (256 << 10)..tags].rotate_left(128 << 10);
    file[tags..].rotate_left(16);
    file::fix_checksums(&mut file);
    assert_eq!(kind(open(&file, &[key(1)])), ErrorKind::Corrupt);
}

#[test]
fn a_passphrase_opens_its_files_at_a_capped_cost() {
    let first = seal(&Key::from_passphrase("mellon"), &[b"body"]);
    let again = [Key::from_passphrase("mellon")];
    assert_eq!(open(&first, &again).unwrap(), "body");
    assert_eq!(kind(open(&first, &[Key::from_passphrase("melon")])), ErrorKind::WrongKey);
    assert_eq!(seal(&again[0], &[])[92..116], first[92..116], "the salt is derived only once");
    for cost in [108, 112] {
        let mut greedy = first.clone();
        greedy[cost..cost + 4].fill(0xff);
        file::fix_checksums(&mut greedy);
        assert_eq!(kind(open(&greedy, &again)), ErrorKind::Limit);
    }
}

const COMPOSED: &str = "caf\u{e9} cr\u{e8}me";
const DECOMPOSED: &str = "cafe\u{301} cre\u{300}me";
const MIXED: &str = "cafe\u{301} cr\u{e8}me";

#[test]
fn a_passphrase_is_the_same_however_its_accents_were_typed() {
    let keys = [COMPOSED, DECOMPOSED, MIXED].map(Key::from_passphrase);
    let file = seal(&keys[2], &[b"body"]);
    for typed in &keys {
        assert_eq!(open(&file, &[key(1).with_recovery(typed)]).unwrap(), "body");
    }
    assert_eq!(kind(open(&file, &[Key::from_passphrase("cafe creme")])), ErrorKind::WrongKey);
}

#[test]
fn files_that_version_0_1_sealed_with_a_passphrase_as_typed_still_open() {
    let decomposed = include_bytes!("passphrases/decomposed.save");
    for typed in [COMPOSED, DECOMPOSED] {
        open(decomposed, &[Key::from_passphrase(typed)]).unwrap();
    }
    open(include_bytes!("passphrases/mixed.save"), &[Key::from_passphrase(MIXED)]).unwrap();
}

#[test]
fn a_recovery_key_opens_what_the_main_one_does() {
    let file = seal(&key(1).with_recovery(&key(2)), &[b"body"]);
    for opener in [key(1), key(2), key(3).with_recovery(&key(2))] {
        assert_eq!(open(&file, &[opener]).unwrap(), "body");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_machine_key_needs_a_machine_id() {
    let id = ["/var/lib/dbus/machine-id", "/etc/machine-id"]
        .iter()
        .find_map(|path| std::fs::read_to_string(path).ok());
    if id.is_none_or(|id| id.trim().is_empty()) {
        return assert_eq!(kind(Key::from_machine(&key(2))), ErrorKind::Unavailable);
    }
    let file = seal(&Key::from_machine(&key(2)).unwrap(), &[b"body"]);
    assert_eq!(open(&file, &[Key::from_machine(&key(3)).unwrap()]).unwrap(), "body");
    assert_eq!(open(&file, &[key(2)]).unwrap(), "body");
}

#[test]
fn older_keys_still_open_and_the_first_one_writes() {
    let (storage, slots) = in_memory();
    save(&with_keys(slots.clone(), &[key(1)]), "old", "old");
    let slots = with_keys(slots, &[key(2), key(1)]);
    save(&slots, "new", &name_in(&slots, "old"));
    slots.rename("old", "moved").unwrap();
    for file in ["new.save", "moved.save"] {
        assert!(open(&storage.contents()[file], &[key(2)]).is_ok());
    }
}

#[test]
fn a_locked_save_is_listed_and_left_alone() {
    let (storage, slots) = in_memory();
    save(&slots, "a", "plain backup");
    save(&with_keys(slots.clone(), &[key(1)]), "a", "locked");
    let before = storage.contents();
    for slots in [with_keys(slots.clone(), &[key(2)]), slots] {
        let [info] = &slots.list().unwrap()[..] else { panic!() };
        assert_eq!(
            (info.status(), &*info.meta.as_ref().unwrap().name),
            (SlotStatus::Locked, "locked")
        );
        assert_eq!(kind(slots.load("a")), ErrorKind::WrongKey);
        assert_eq!(kind(slots.load_newest()), ErrorKind::WrongKey);
        assert_eq!(kind(slots.save_with("a", &named(""), &automatic())), ErrorKind::WrongKey);
    }
    assert_eq!(storage.contents(), before);
}

#[test]
fn with_a_key_an_unencrypted_file_needs_an_opt_in() {
    let plain = file::write(&Meta::default(), &[], &WriteOptions::default()).unwrap();
    assert_eq!(kind(open(&plain, &[key(1)])), ErrorKind::NotEncrypted);

    let (storage, slots) = in_memory();
    save(&slots, "a", "plain");
    let mut options = SlotOptions::default();
    options.read.keys = vec![key(1)];
    let strict = slots.clone().with_options(options.clone());
    assert_eq!(kind(strict.load("a")), ErrorKind::NotEncrypted);
    assert_eq!(kind(strict.import("b", plain, Replace::Anything)), ErrorKind::NotEncrypted);

    options.read.allow_unencrypted = true;
    let lenient = slots.with_options(options);
    save(&lenient, "a", &name_in(&lenient, "a"));
    assert_eq!(kind(open(&storage.contents()["a.save"], &[])), ErrorKind::WrongKey);
}

#[test]
fn a_key_file_is_made_once_and_never_beside_encrypted_saves() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("Keys/Game.key");
    let slots = Slots::in_dir(folder.path().join("saves")).unwrap();
    save(&slots, "plain", "");
    let made = Key::from_file_or_generate(&path, &slots).unwrap();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&path.metadata().unwrap()) & 0o777, 0o600);

    let profile = slots.profile("Ada").unwrap();
    save(&with_keys(profile.clone(), &[made]), "a", "secret");
    let profile = with_keys(profile, &[Key::from_file_or_generate(&path, &slots).unwrap()]);
    assert_eq!(name_in(&profile, "a"), "secret");

    profile.delete("a").unwrap();
    std::fs::remove_file(&path).unwrap();
    assert_eq!(kind(Key::from_file_or_generate(&path, &slots)), ErrorKind::WrongKey);
    assert!(!path.exists());
}

#[test]
fn a_key_file_reads_as_editors_leave_it() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("key");
    assert_eq!(kind(Key::from_file(&path)), ErrorKind::NotFound);
    let file = seal(&key(0xab), &[b"body"]);
    let edited = format!("\u{feff}{}\r\n", "AB".repeat(32));
    let utf16 = edited.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for contents in ["ab".repeat(32).into_bytes(), edited.into_bytes(), utf16, vec![0xab; 32]] {
        std::fs::write(&path, contents).unwrap();
        assert_eq!(open(&file, &[Key::from_file(&path).unwrap()]).unwrap(), "body");
    }
    std::fs::write(&path, "ab".repeat(31)).unwrap();
    assert_eq!(kind(Key::from_file_or_generate(&path, &in_memory().1)), ErrorKind::Syntax);
}

#[test]
fn a_mistake_in_a_key_file_is_placed_without_showing_the_key() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("save.key");
    let half = "c0de".repeat(8);
    for (middle, told) in [
        (&b"z"[..], "line 2 column 33: expected a digit"),
        ("\u{200b}".as_bytes(), "line 2 column 33, at U+200B"),
        (b"0", "it has 65 digits"),
        (b"\xe9", "not UTF-8"),
    ] {
        std::fs::write(&path, [b"\n", half.as_bytes(), middle, half.as_bytes()].concat()).unwrap();
        let message = Key::from_file(&path).unwrap_err().to_string();
        assert!(message.contains(told) && !message.contains("c0de"), "{message}");
    }
}
