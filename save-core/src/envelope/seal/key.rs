//! Keys, and how a passphrase becomes one.

use std::fmt;
use std::sync::{Arc, Mutex};

use argon2::{Algorithm, Argon2, Params, Version};
use unicode_normalization::UnicodeNormalization;
use zeroize::Zeroizing;

use crate::parallel::lock;
use crate::{Error, ErrorKind, Result};

const MEMORY_KIB: u32 = 19 << 10;
const PASSES: u32 = 2;
const MAX_MEMORY_KIB: u32 = 128 << 10;
const MAX_PASSES: u32 = 4;
const MAX_CACHED: usize = 1024;

pub(super) type KeyBytes = Zeroizing<[u8; 32]>;

/// What encrypts and opens saves. Cloning is cheap, and `Debug` shows no secret.
///
/// ```
/// use save_hecs::file::{Key, ReadOptions, WriteOptions};
/// use save_hecs::{ErrorKind, Snapshot};
///
/// let key = Key::from_bytes([7; 32]);
/// let writing = WriteOptions { key: Some(key.clone()), ..Default::default() };
/// let file = Snapshot::default().to_bytes_with(&writing)?;
/// assert_eq!(Snapshot::from_bytes(&file).unwrap_err().kind(), ErrorKind::WrongKey);
/// Snapshot::from_bytes_with(file, &ReadOptions { keys: vec![key], ..Default::default() })?;
/// # Ok::<(), save_hecs::Error>(())
/// ```
#[derive(Clone)]
pub struct Key {
    main: Spellings,
    recovery: Option<Spellings>,
}

/// One secret, in each form that may have sealed a file. The first seals new ones.
type Spellings = Arc<[Secret]>;

pub(super) enum Secret {
    Bytes(KeyBytes),
    /// With the keys derived so far, since each takes tens of milliseconds.
    Passphrase(Zeroizing<String>, Mutex<Vec<(Stretch, KeyBytes)>>),
}

/// The inputs of Argon2id besides the passphrase; all zero in a file that has none.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Stretch {
    pub salt: [u8; 16],
    pub memory_kib: u32,
    pub passes: u32,
}

impl Key {
    /// A key of 32 random bytes.
    pub fn from_bytes(bytes: [u8; 32]) -> Self {
        Self { main: Arc::new([Secret::Bytes(bytes.into())]), recovery: None }
    }

    /// A key derived from `passphrase` with Argon2id, when it is first used.
    ///
    /// An accented letter counts the same whether it was typed as one character or as a
    /// letter and a combining accent.
    pub fn from_passphrase(passphrase: &str) -> Self {
        // Version 0.1 sealed with the passphrase as typed: here, or on a device that
        // decomposes accents. A spelling costs nothing until those before it have failed.
        let composed = passphrase.nfc().collect();
        let mut spellings: Vec<Zeroizing<String>> = Vec::new();
        for spelling in [composed, passphrase.to_owned(), passphrase.nfd().collect()] {
            let spelling = Zeroizing::new(spelling);
            if !spellings.contains(&spelling) {
                spellings.push(spelling);
            }
        }
        let secrets = spellings.into_iter().map(|text| Secret::Passphrase(text, Mutex::default()));
        Self { main: secrets.collect(), recovery: None }
    }

    /// A key tied to this installation of the operating system. What it encrypts also
    /// opens with `recovery`, as it must once the machine is replaced.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unavailable`] if the system has no machine id.
    #[cfg(any(target_os = "linux", target_os = "macos", windows))]
    pub fn from_machine(recovery: &Self) -> Result<Self> {
        let id = machine_uid::get().ok().filter(|id| !id.is_empty());
        let id =
            id.ok_or_else(|| Error::new(ErrorKind::Unavailable, "this system has no machine id"))?;
        Ok(Self::from_passphrase(&id).with_recovery(recovery))
    }

    /// A key whose files open with either `self` or `recovery`. A file has room for
    /// two secrets, so a recovery key that either of them had is left out.
    #[must_use]
    pub fn with_recovery(self, recovery: &Self) -> Self {
        Self { recovery: Some(recovery.main.clone()), ..self }
    }

    pub(crate) fn random_bytes<const N: usize>() -> Result<[u8; N]> {
        let mut bytes = [0; N];
        #[cfg(target_family = "wasm")]
        crate::web::fill_random(&mut bytes);
        #[cfg(not(target_family = "wasm"))]
        getrandom::fill(&mut bytes).map_err(|error| {
            Error::new(
                ErrorKind::Unavailable,
                format_args!("the system gives no random bytes: {error}"),
            )
        })?;
        Ok(bytes)
    }

    pub(super) fn secrets_for_writing(&self) -> impl Iterator<Item = &Secret> {
        std::iter::once(&self.main).chain(&self.recovery).map(|spellings| &spellings[0])
    }

    pub(super) fn secrets_for_reading(&self) -> impl Iterator<Item = &Secret> {
        self.main.iter().chain(self.recovery.as_deref().unwrap_or_default())
    }

    /// Reuses a salt that is already derived, so that a player's saves come to share
    /// one and a menu opens them all for the cost of one derivation.
    pub(super) fn stretch_for_writing(&self) -> Result<Stretch> {
        for secret in self.secrets_for_writing() {
            let Secret::Passphrase(_, derived) = secret else { continue };
            for (known, _) in lock(derived).iter() {
                if (known.memory_kib, known.passes) == (MEMORY_KIB, PASSES) {
                    return Ok(*known);
                }
            }
            let salt = Self::random_bytes()?;
            return Ok(Stretch { salt, memory_kib: MEMORY_KIB, passes: PASSES });
        }
        Ok(Stretch::default())
    }
}

impl Secret {
    /// `None` for a passphrase and a file that was written without one.
    pub(super) fn bytes(&self, stretch: Stretch) -> Result<Option<KeyBytes>> {
        let (passphrase, derived) = match self {
            Self::Bytes(bytes) => return Ok(Some(bytes.clone())),
            Self::Passphrase(..) if stretch == Stretch::default() => return Ok(None),
            Self::Passphrase(passphrase, derived) => (passphrase, derived),
        };
        let mut derived = lock(derived);
        if let Some((_, bytes)) = derived.iter().find(|(known, _)| *known == stretch) {
            return Ok(Some(bytes.clone()));
        }
        let bytes = stretch.derive(passphrase)?;
        derived.truncate(MAX_CACHED - 1);
        derived.push((stretch, bytes.clone()));
        Ok(Some(bytes))
    }
}

impl Stretch {
    fn derive(self, passphrase: &str) -> Result<KeyBytes> {
        let Self { salt, memory_kib, passes } = self;
        if memory_kib > MAX_MEMORY_KIB || passes > MAX_PASSES {
            let message = format!(
                "the file asks for {passes} passes over {memory_kib} KiB to derive its key; \
                 the limit is {MAX_PASSES} over {MAX_MEMORY_KIB} KiB"
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let failed = |kind, error| Error::new(kind, format_args!("cannot derive the key: {error}"));
        let params = Params::new(memory_kib, passes, 1, None);
        let params = params.map_err(|error| failed(ErrorKind::Corrupt, error))?;
        let mut bytes = KeyBytes::default();
        Argon2::new(Algorithm::Argon2id, Version::V0x13, params)
            .hash_password_into(passphrase.as_bytes(), &salt, &mut *bytes)
            .map_err(|error| failed(ErrorKind::Limit, error))?;
        Ok(bytes)
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Key").finish_non_exhaustive()
    }
}
