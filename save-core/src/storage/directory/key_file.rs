//! Keys that live in a file of their own.

use std::path::Path;

use zeroize::Zeroizing;

use super::atomic::Folder;
use super::file_system::Os;
use super::os_errors::failed;
use crate::file::Key;
use crate::slots::Slots;
use crate::storage::{Expect, block_on};
use crate::{Error, ErrorKind, Result, text};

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
        let fail =
            |kind, cause| Error::new(kind, format_args!("the key file {} {cause}", path.display()));
        let file = folder_of(path).read_file(path, READ_LIMIT)?;
        let bytes = file.ok_or_else(|| fail(ErrorKind::NotFound, "does not exist"))?.bytes;
        let key = <[u8; KEY_BYTES]>::try_from(&bytes[..]).ok().or_else(|| from_hex(&bytes));
        let malformed =
            || fail(ErrorKind::Syntax, "holds neither 64 hexadecimal digits nor 32 bytes");
        key.map(Self::from_bytes).ok_or_else(malformed)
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
        let folder = folder_of(path);
        let is_missing = || folder.read_file(path, 0).map(|found| found.is_none());
        if is_missing()? {
            match block_on(slots.as_async().find_encrypted())? {
                None => generate(&folder, path)?,
                // Another copy of the game may have made the key and saved meanwhile.
                Some(_) if !is_missing()? => {}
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
        match folder.sync_folder(folder.root()) {
            Err(error) if error.kind() != ErrorKind::Denied => Err(error),
            _ => Self::from_file(path),
        }
    }
}

fn folder_of(path: &Path) -> Folder<Os> {
    Folder::new(Os { owner_only: true }, path.parent().unwrap_or(path).to_owned())
}

fn generate(folder: &Folder<Os>, path: &Path) -> Result<()> {
    let secret = Zeroizing::new(Key::random_bytes::<KEY_BYTES>()?);
    let digits = secret.iter().map(|byte| format!("{byte:02x}"));
    let line = Zeroizing::new(digits.chain(["\n".into()]).collect::<String>());
    match folder.change(path, Some(line.as_bytes()), &Expect::Absent) {
        Err(error) if error.kind() == ErrorKind::Conflict => Ok(()),
        outcome => outcome,
    }
}

fn from_hex(file: &[u8]) -> Option<[u8; KEY_BYTES]> {
    let text = Zeroizing::new(text::decode(file).ok()?.into_owned());
    let digits = text.trim().chars().map(|c| c.to_digit(16).map(|digit| digit as u8));
    let digits: [u8; 2 * KEY_BYTES] = digits.collect::<Option<Vec<u8>>>()?.try_into().ok()?;
    Some(std::array::from_fn(|index| digits[2 * index] << 4 | digits[2 * index + 1]))
}
