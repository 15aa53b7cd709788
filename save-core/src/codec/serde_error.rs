//! [`Error`] as serde's error, and a way to see the errors that serde swallows.

use std::cell::RefCell;
use std::fmt::Display;

use crate::serde_facts::MISSING;
use crate::{Error, ErrorKind};

thread_local! {
    static WATCHED: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// Runs `load`, and returns the message of every error that a `Deserialize` raised meanwhile.
pub(super) fn watch<R>(load: impl FnOnce() -> R) -> (R, Vec<String>) {
    let outer = WATCHED.replace(Some(Vec::new()));
    let result = load();
    (result, WATCHED.replace(outer).unwrap_or_default())
}

impl serde::ser::Error for Error {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(ErrorKind::Unsavable, message)
    }
}

impl serde::de::Error for Error {
    #[cold]
    fn custom<T: Display>(message: T) -> Self {
        mismatch(&message)
    }

    #[cold]
    fn missing_field(field: &'static str) -> Self {
        let message = format!("{MISSING}{field}`: expected a value or a default, found neither");
        mismatch(&message).in_field(field)
    }
}

#[cold]
pub(super) fn mismatch(message: &dyn Display) -> Error {
    let error = Error::new(ErrorKind::Mismatch, message);
    WATCHED.with_borrow_mut(|watched| {
        if let Some(messages) = watched {
            messages.push(error.message().to_owned());
        }
    });
    error
}
