//! [`Error`] as serde's error.

use std::fmt::Display;

use super::sightings;
use crate::serde_facts::MISSING;
use crate::{Error, ErrorKind};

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
    sightings::tell_error(error.message());
    error
}
