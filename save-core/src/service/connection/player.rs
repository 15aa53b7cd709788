//! Whose saves the service works on, and where they lie.

use std::sync::Arc;

use twox_hash::XxHash3_64;

use super::guard::{Guard, unavailable};
use crate::slots::AsyncSlots;
use crate::storage::{Availability, Expect};
use crate::{Error, ErrorKind, Result};

/// Holds the account that was last reported, for a start without a network.
const LAST_ACCOUNT: &str = "last-account.mark";
/// Holds the account that took over the saves from before the game had a cloud.
const HEIR: &str = "account-heir";

/// An account that the game or a cloud provider reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Account {
    Guest,
    /// By the hash of its id, which may be any text and may be private.
    SignedIn(u64),
}

impl Account {
    pub fn new(id: Option<&str>) -> Self {
        id.map_or(Self::Guest, |id| Self::SignedIn(XxHash3_64::oneshot(id.as_bytes())))
    }

    fn folder(self, heir: Self) -> String {
        match self {
            _ if self == heir => String::new(),
            Self::Guest => "accounts/guest/".into(),
            Self::SignedIn(hash) => format!("accounts/{hash:016x}/"),
        }
    }

    fn to_record(self) -> String {
        match self {
            Self::Guest => "guest\n".into(),
            Self::SignedIn(hash) => format!("{hash:016x}\n"),
        }
    }

    fn from_record(key: &str, record: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(record);
        match text.trim() {
            "guest" => Ok(Self::Guest),
            hash => u64::from_str_radix(hash, 16).map(Self::SignedIn).map_err(|_| {
                let message = format!("the file {key:?} names no account; report one");
                Error::new(ErrorKind::Corrupt, message)
            }),
        }
    }
}

/// The saves that the service is asked to work on.
#[derive(Clone)]
pub(crate) struct Player {
    /// In the chosen profile, on the bare storage.
    pub slots: AsyncSlots,
    /// `None` until one is reported.
    pub account: Option<Account>,
    /// A cloud reported the account. If it is the first ever, the saves that are there become
    /// its own, so that a game which gains a cloud in a patch does not hide them.
    pub inherits: bool,
}

/// A player's saves, on a storage that has started.
#[derive(Clone)]
pub(crate) struct Opened {
    pub slots: AsyncSlots,
    pub account: Account,
    pub guard: Arc<Guard>,
}

impl Opened {
    /// What keeps these saves apart from other players' in a cloud that serves `account`.
    pub fn cloud_scope(&self, account: Option<&str>) -> String {
        let own = self.account.folder(Account::new(account));
        format!("{}{own}", self.guard.account.as_deref().unwrap_or_default())
    }
}

impl Player {
    pub fn is_ready(&self) -> bool {
        self.slots.storage().status().availability == Availability::Ready
    }

    /// Starts the storage, and shows with a read that it answers.
    pub async fn open(&self) -> Result<Opened> {
        let storage = self.slots.storage();
        storage.start().await?;
        if !self.is_ready() {
            return Err(unavailable());
        }
        let record = storage.read(LAST_ACCOUNT).await?;
        let is_first = record.is_none();
        let last =
            record.map_or(Ok(Account::Guest), |it| Account::from_record(LAST_ACCOUNT, &it.bytes));
        let account = self.account.map_or(last.clone(), Ok)?;
        let heir = storage.read(HEIR).await?.map(|it| Account::from_record(HEIR, &it.bytes));
        let inherits = heir.is_none() && self.inherits && is_first;
        let heir = heir.transpose()?.unwrap_or(if inherits { account } else { Account::Guest });
        if last.ok() != Some(account) {
            // A full or read-only store must still load.
            let record = |key| storage.write(key, account.to_record().into(), Expect::Any);
            let recorded = async {
                if inherits {
                    record(HEIR).await?;
                }
                record(LAST_ACCOUNT).await
            };
            match recorded.await {
                Err(error) if error.kind() == ErrorKind::Unavailable => return Err(error),
                Err(error) => log::warn!("could not record the account: {error}"),
                Ok(()) => {}
            }
        }
        #[allow(clippy::arc_with_non_send_sync, reason = "it is both, except on wasm")]
        let guard = Arc::new(Guard::new(storage.clone(), account.folder(heir)));
        Ok(Opened { slots: self.slots.through(guard.clone()), account, guard })
    }
}
