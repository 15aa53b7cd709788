//! The provider's logic, over a stand-in for the Steam client.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::*;
use crate::Snapshot;
use crate::cloud::Cloud;
use crate::slots::Slots;
use crate::storage::{MemoryStorage, block_on};

#[derive(Default)]
struct Client {
    files: BTreeMap<String, Vec<u8>>,
    max_bytes: usize,
    max_files: usize,
    switched_off: bool,
    failing: bool,
}

#[derive(Clone)]
struct StandIn(Arc<Mutex<Client>>);

impl StandIn {
    fn new(max_bytes: usize, max_files: usize) -> Self {
        Self(Arc::new(Mutex::new(Client { max_bytes, max_files, ..Client::default() })))
    }

    fn client(&self) -> std::sync::MutexGuard<'_, Client> {
        self.0.lock().unwrap()
    }
}

/// Steam turns names to lower case.
fn key(name: &CStr) -> String {
    name.to_str().unwrap().to_lowercase()
}

impl RemoteStorage for StandIn {
    fn account(&self) -> Arc<str> {
        "76561197960287930".into()
    }

    fn is_enabled(&self) -> bool {
        !self.client().switched_off
    }

    fn files(&self) -> Option<Vec<Entry>> {
        let client = self.client();
        let sizes = client.files.iter().map(|(name, bytes)| (name, bytes.len() as u64));
        (!client.failing).then(|| Entry::within("", sizes))
    }

    fn size(&self, name: &CStr) -> Option<usize> {
        self.client().files.get(&key(name)).map(Vec::len)
    }

    fn read(&self, name: &CStr, buffer: &mut [u8]) -> usize {
        let client = self.client();
        buffer.copy_from_slice(&client.files[&key(name)]);
        if client.failing { 0 } else { buffer.len() }
    }

    fn write(&self, name: &CStr, bytes: &[u8]) -> bool {
        let has_room = bytes.len() as u64 <= self.room().unwrap().available;
        let mut client = self.client();
        let fits = has_room && client.files.len() < client.max_files && name.count_bytes() < 260;
        if fits {
            client.files.insert(key(name), bytes.to_vec());
        }
        fits
    }

    fn remove(&self, name: &CStr) -> bool {
        let mut client = self.client();
        !client.failing && client.files.remove(&key(name)).is_some()
    }

    fn room(&self) -> Option<Quota> {
        let client = self.client();
        let used: usize = client.files.values().map(Vec::len).sum();
        Some(Quota { total: client.max_bytes as u64, available: (client.max_bytes - used) as u64 })
    }
}

#[test]
fn slots_that_differ_in_case_stay_apart() {
    let steam = StandIn::new(1 << 20, 10);
    let names = ["SAVE".to_owned(), "Save".to_owned(), "Я".repeat(36)];
    let [desk, deck] = [(); 2].map(|()| Slots::new(MemoryStorage::new()));
    for name in &names {
        desk.save(name, &Snapshot::default()).unwrap();
    }
    let report = Cloud::new(steam.clone()).sync(&desk).unwrap();
    assert_eq!(report.quota, steam.room());
    assert_eq!(Cloud::new(steam).sync(&deck).unwrap().downloaded, names);
}

#[test]
fn a_refused_write_names_its_cause() {
    let steam = StandIn::new(10, 1);
    let upload = |name, len| block_on(steam.upload(name, vec![0; len].into()));
    assert_eq!(upload("a", MAX_FILE_BYTES + 1).unwrap_err().kind(), ErrorKind::Limit);
    assert_eq!(upload("a", 11).unwrap_err().kind(), ErrorKind::Full);
    upload("a", 5).unwrap();
    assert!(upload("b", 5).unwrap_err().message().contains("number of files"));
}

#[test]
fn a_failure_is_not_taken_for_absence() {
    let steam = StandIn::new(10, 1);
    assert_eq!(block_on(steam.download("a")).unwrap(), None);
    block_on(steam.delete("a")).unwrap();

    block_on(steam.upload("a", "save".into())).unwrap();
    steam.client().failing = true;
    assert!(block_on(steam.list()).is_err());
    assert!(block_on(steam.download("a")).is_err());
    assert!(block_on(steam.delete("a")).is_err());
}

#[test]
fn nothing_is_uploaded_while_the_player_has_the_cloud_off() {
    let steam = StandIn::new(1 << 20, 10);
    steam.client().switched_off = true;
    let slots = Slots::new(MemoryStorage::new());
    slots.save("slot", &Snapshot::default()).unwrap();
    let error = Cloud::new(steam.clone()).sync(&slots).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(steam.client().files.is_empty());
}
