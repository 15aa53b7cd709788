//! Stands in for `seal` when the `encryption` feature is off.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{ReadOptions, Sink};
use crate::parallel::Threads;
use crate::{Error, ErrorKind, Result};

/// A key for encrypted saves. Making one needs the `encryption` feature.
#[derive(Clone, Debug)]
pub struct Key(std::convert::Infallible);

/// No file that this build opens has one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum PackKey {}

impl PackKey {
    pub fn generate() -> Result<Self> {
        Err(locked())
    }

    pub fn seal(&self, _: &[u8], _: &mut Vec<u8>) {
        match *self {}
    }

    pub fn open(&self, _: u64, _: &[u8]) -> Option<Bytes> {
        match *self {}
    }
}

pub(super) enum StreamSealer {}

impl StreamSealer {
    pub fn new(_: &mut [u8], key: &Key) -> Result<Self> {
        match key.0 {}
    }

    pub fn seal(&self, _: &dyn Fn(Sink<'_>) -> Result<()>, _: Sink<'_>) -> Result<()> {
        match *self {}
    }
}

pub(super) fn sealed_len(plain_len: u64) -> u64 {
    plain_len
}

pub(super) fn seal(_: &[u8], _: &[&[u8]], key: &Key, _: Threads) -> Result<Vec<u8>> {
    match key.0 {}
}

pub(super) fn open(_: Bytes, _: usize, _: &ReadOptions) -> Result<Bytes> {
    Err(locked())
}

pub(super) fn authenticate(_: &[u8], _: &ReadOptions) -> Result<()> {
    Err(locked())
}

fn locked() -> Error {
    Error::new(ErrorKind::WrongKey, "the file is encrypted, and the `encryption` feature is off")
}
