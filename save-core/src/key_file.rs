//! Keys that live in a file of their own.
//!
//! These constructors of [`Key`] stand apart from the type because one of them looks into the
//! slots, which lie far above it. Only games call them.

use std::path::Path;

use zeroize::Zeroizing;

use crate::file::Key;
use crate::slots::Slots;
use crate::storage::block_on;
use crate::storage::directory::failed;
use crate::storage::directory::secret_file::SecretFile;
use crate::text::{self, Position};
use crate::{Error, ErrorKind, Result};

const KEY_BYTES: usize = 32;
/// Far more than a key with any white space around it.
const READ_LIMIT: u64 = 4096;

impl Key {
    /// The key in a file of 64 hexadecimal digits, or of exactly 32 bytes.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::NotFound`], or [`ErrorKind::Syntax`] if the file holds anything else.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let Some(bytes) = SecretFile::at(path).read(READ_LIMIT)? else {
            let message = format!("the key file {} does not exist", path.display());
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        if let Ok(key) = <[u8; KEY_BYTES]>::try_from(&bytes[..]) {
            return Ok(Self::from_bytes(key));
        }
        from_hex(&bytes).map(Self::from_bytes).map_err(|error| {
            let path = path.display();
            error.prefixed(format_args!(
                "the key file {path} holds neither 64 hexadecimal digits nor 32 bytes"
            ))
        })
    }

    /// The key in the file at `path`. On the first run it makes a random one, which
    /// only the user can read and which is on disk before this returns.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::WrongKey`] if the file is missing although `slots` has encrypted
    /// saves, and otherwise those of [`Key::from_file`] and of writing.
    pub fn from_file_or_generate(path: impl AsRef<Path>, slots: &Slots) -> Result<Self> {
        let path = path.as_ref();
        let path = &std::path::absolute(path).map_err(failed("use", path))?;
        let file = SecretFile::at(path);
        if !file.exists()? {
            match block_on(slots.as_async().find_encrypted())? {
                None => generate(&file)?,
                // Another copy of the game may have made the key and saved meanwhile.
                Some(_) if file.exists()? => {}
                Some(save) => {
                    let path = path.display();
                    let message = format!(
                        "the key file {path} is missing, and a new key would not open this save"
                    );
                    return Err(Error::new(ErrorKind::WrongKey, message).in_slot(&save.slot));
                }
            }
        }
        // Whoever made the file may have been killed before its name was on disk.
        file.sync_name()?;
        Self::from_file(path)
    }
}

fn generate(file: &SecretFile<'_>) -> Result<()> {
    let secret = Zeroizing::new(Key::random_bytes::<KEY_BYTES>()?);
    let digits = secret.iter().map(|byte| format!("{byte:02x}"));
    let line = Zeroizing::new(digits.chain(["\n".into()]).collect::<String>());
    file.create(line.as_bytes())
}

/// An error says where the mistake is, and quotes nothing of the key.
fn from_hex(file: &[u8]) -> Result<[u8; KEY_BYTES]> {
    let text = Zeroizing::new(text::decode_secret(file)?.into_owned());
    let start = text.len() - text.trim_start().len();
    let mut digits = Zeroizing::new(Vec::new());
    for (offset, c) in text.trim().char_indices() {
        let Some(digit) = c.to_digit(16) else {
            let place = Position::new(&text, start + offset).without_quote();
            return Err(Error::new(ErrorKind::Syntax, "expected a digit").prefixed(place));
        };
        digits.push(digit as u8);
    }
    if digits.len() != 2 * KEY_BYTES {
        return Err(Error::new(ErrorKind::Syntax, format_args!("it has {} digits", digits.len())));
    }
    Ok(std::array::from_fn(|index| digits[2 * index] << 4 | digits[2 * index + 1]))
}
