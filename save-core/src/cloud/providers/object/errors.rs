//! What an object store's failures mean, told without any of its text.
//!
//! `object_store` quotes URLs and response bodies, which can hold tokens and key ids. So
//! its errors are neither passed on nor kept as the source.

use object_store::client::HttpError;
use object_store::{Error as StoreError, RetryError};

use crate::{Error, ErrorKind};

/// The codes of S3 and its clones whose HTTP status would mislead. An expired token and a
/// full bucket both come as 400, and a refusal in a bulk deletion as 200.
const CODES: [(&str, ErrorKind, &str); 11] = [
    ("ExpiredToken", ErrorKind::Denied, "the credentials have expired"),
    ("TokenRefreshRequired", ErrorKind::Denied, "the credentials have expired"),
    ("InvalidToken", ErrorKind::Denied, "the credentials were refused"),
    ("AccessDenied", ErrorKind::Denied, "the credentials do not allow it"),
    ("RequestTimeTooSkewed", ErrorKind::Unavailable, "this device's clock is wrong"),
    ("RequestTimeout", ErrorKind::Unavailable, "the connection stalled"),
    ("InternalError", ErrorKind::Unavailable, "the server failed"),
    ("SlowDown", ErrorKind::Unavailable, "the server is busy"),
    ("QuotaExceeded", ErrorKind::Full, "the quota is used up"),
    ("XMinioAdminBucketQuotaExceeded", ErrorKind::Full, "the quota is used up"),
    ("EntityTooLarge", ErrorKind::Limit, "the save is larger than the server takes"),
];

pub(super) fn without_secrets(verb: &str, error: &StoreError) -> Error {
    let (kind, cause) = explain(error);
    Error::new(kind, format_args!("cannot {verb} the object store: {cause}"))
}

/// Whether the store, or `object_store` on its behalf, says that it has no such operation.
pub(super) fn is_not_implemented(error: &StoreError) -> bool {
    let status = find_cause::<RetryError>(error).and_then(RetryError::status);
    matches!(error, StoreError::NotImplemented { .. } | StoreError::NotSupported { .. })
        || status.is_some_and(|status| status.as_u16() == 501)
}

fn explain(error: &StoreError) -> (ErrorKind, String) {
    // The text holds the response's body, or for one key of a bulk deletion `(code: X)`.
    // That error's type is private, so the text is the only way to its code.
    let text = error.to_string();
    for (code, kind, meaning) in CODES {
        if text.contains(&format!("<Code>{code}</Code>"))
            || text.contains(&format!("(code: {code})"))
        {
            return (kind, format!("{meaning} ({code})"));
        }
    }
    if let Some(status) = find_cause::<RetryError>(error).and_then(RetryError::status) {
        let kind = match status.as_u16() {
            401 | 403 => ErrorKind::Denied,
            413 | 507 => ErrorKind::Full,
            // "Not implemented" will not pass.
            501 => ErrorKind::Io,
            408 | 409 | 429 | 500.. => ErrorKind::Unavailable,
            _ => ErrorKind::Io,
        };
        return (kind, format!("the server answered {status}"));
    }
    if let Some(failure) = find_cause::<HttpError>(error) {
        return (ErrorKind::Unavailable, format!("the request failed ({:?})", failure.kind()));
    }
    match error {
        StoreError::PermissionDenied { .. } | StoreError::Unauthenticated { .. } => {
            (ErrorKind::Denied, "the credentials were refused".to_owned())
        }
        _ => (ErrorKind::Io, "no usable answer; check the endpoint and credentials".to_owned()),
    }
}

fn find_cause<E: std::error::Error + 'static>(error: &StoreError) -> Option<&E> {
    let mut cause: &dyn std::error::Error = error;
    loop {
        if let Some(found) = cause.downcast_ref() {
            return Some(found);
        }
        cause = cause.source()?;
    }
}
