//! The list of all keys and the blobs that hold their values, and its bytes.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::storage::Tag;
use crate::{Error, ErrorKind, Result};

const MAGIC: &[u8] = b"save-hecs manifest";
const VERSION: u8 = 1;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Manifest {
    /// Random. It lets a writer know its own manifest after a lost reply, and keeps an ETag that
    /// is a hash of the bytes from ever coming back.
    pub id: u64,
    /// The `id` of the manifest with which the present owner took over.
    pub owner: u64,
    /// How many takeovers there have been.
    pub epoch: u64,
    /// How many manifests there have been.
    pub serial: u64,
    pub files: BTreeMap<String, File>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct File {
    pub blob: Blob,
    pub size: u64,
    /// The `serial` of the manifest that gave the key this value.
    pub stamp: u64,
}

/// Names an object that never changes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Blob {
    /// That of the owner who uploaded it.
    pub epoch: u64,
    random: u64,
}

impl Manifest {
    /// The same files, as the manifest that is to replace this one.
    pub fn successor(&self) -> Self {
        Self { id: random(), serial: self.serial.saturating_add(1), ..self.clone() }
    }

    /// [`Self::successor`] under a new owner.
    pub fn taken_over(&self) -> Self {
        let next = self.successor();
        Self { owner: next.id, epoch: self.epoch.saturating_add(1), ..next }
    }

    pub fn encode(&self) -> Bytes {
        let front = [MAGIC, &[VERSION]].concat();
        let mut bytes = postcard::to_extend(self, front).expect("a map can be written to memory");
        bytes.extend(XxHash3_64::oneshot(&bytes).to_le_bytes());
        bytes.into()
    }

    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let damaged = || Error::new(ErrorKind::Corrupt, "the object store's `manifest` is damaged");
        let (checked, checksum) = bytes.split_last_chunk().ok_or_else(damaged)?;
        if XxHash3_64::oneshot(checked).to_le_bytes() != *checksum {
            return Err(damaged());
        }
        match checked.strip_prefix(MAGIC) {
            Some([VERSION, rest @ ..]) => postcard::from_bytes(rest).map_err(|_| damaged()),
            Some([version, ..]) => {
                let message = format!(
                    "the object store's `manifest` has version {version}, and this library reads {VERSION}"
                );
                Err(Error::new(ErrorKind::NewerFormat, message))
            }
            _ => Err(damaged()),
        }
    }
}

impl Blob {
    pub fn new(epoch: u64) -> Self {
        Self { epoch, random: random() }
    }

    /// The reverse of `to_string`.
    pub fn named(name: &str) -> Option<Self> {
        let (epoch, random) = name.split_once('-')?;
        let blob =
            Self { epoch: epoch.parse().ok()?, random: u64::from_str_radix(random, 16).ok()? };
        (blob.to_string() == name).then_some(blob)
    }

    pub fn tag(self) -> Tag {
        Tag(self.to_string())
    }
}

impl fmt::Display for Blob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{:016x}", self.epoch, self.random)
    }
}

pub(super) fn random() -> u64 {
    RandomState::new().hash_one(SystemTime::now())
}
