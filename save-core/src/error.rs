//! The one error type, with the place in the save where it arose.

use std::fmt::{self, Display};
use std::io;
use std::sync::Arc;

use crate::field_path;

/// A result whose error is [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for games to branch on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The bytes are not a save of this library.
    Foreign,
    /// The file ends early.
    Truncated,
    /// The file was altered, or contradicts itself.
    Corrupt,
    /// A newer version of this library wrote the file.
    NewerFormat,
    /// A newer version of the game wrote the save or one of its components.
    NewerGame,
    /// The save is larger or nested deeper than the limits allow.
    Limit,
    /// Text such as JSON or a settings file cannot be parsed.
    Syntax,

    /// The registrations contradict each other, or there are none.
    Registry,
    /// A value cannot be written, or could not be read back.
    Unsavable,
    /// A saved value does not fit today's type.
    Mismatch,
    /// Two entities have one `StableId`.
    DuplicateId,
    /// The save holds a different part of the world than the call names.
    Scope,
    /// A handle that the restore needs is in use.
    HandleTaken,
    /// A migration step is missing.
    MigrationGap,
    /// A migration step failed.
    Migration,
    /// One of the game's checks rejected the save.
    Validation,

    /// No such slot, document, prefab, scene or section.
    NotFound,
    /// The name is taken.
    AlreadyExists,
    /// The name cannot be used.
    InvalidName,
    /// Something newer was written in the meantime.
    Conflict,
    /// The disk, the quota or the slot limit is used up.
    Full,
    /// The storage refuses access.
    Denied,
    /// The storage cannot be reached for now.
    Unavailable,
    /// The player's account changed after the request was made.
    ProfileChanged,
    /// Another copy of the game, such as a newer tab, has taken the saves over.
    TakenOver,
    /// A rule of the game forbids the request.
    Refused,
    /// Any other failure of the storage.
    Io,

    /// The file is encrypted, and none of the keys opens it.
    WrongKey,
    /// A key is set, and the file is not encrypted.
    NotEncrypted,

    /// Code of the game panicked.
    Panic,
    /// It needs a Cargo feature that is off, the call cannot honour one of its options, or a
    /// dependency does not behave as this library needs.
    Unsupported,
}

/// A failure, with the slot, component, entity and field it concerns.
///
/// ```
/// use save_hecs::{Error, ErrorKind};
///
/// let error = Error::new(ErrorKind::Mismatch, "expected u8, found 300")
///     .in_field("max")
///     .in_component("health")
///     .in_slot("slot-1");
/// assert_eq!(
///     error.to_string(),
///     r#"slot "slot-1", component "health", field `max`: expected u8, found 300"#
/// );
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    slot: Option<String>,
    component: Option<String>,
    entity: Option<String>,
    /// Innermost step first, as it is collected while the error returns.
    path: Vec<String>,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
    others: Vec<Error>,
}

impl Error {
    /// An error of the given kind.
    #[cold]
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self::with_message(kind, &message)
    }

    /// [`Error::new`], compiled once rather than for each type of message.
    fn with_message(kind: ErrorKind, message: &dyn Display) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.to_string(),
            slot: None,
            component: None,
            entity: None,
            path: Vec::new(),
            source: None,
            others: Vec::new(),
        }))
    }

    /// Runs code of the game, turning a panic into [`ErrorKind::Panic`].
    ///
    /// # Errors
    ///
    /// What `run` returns, or its panic message.
    #[doc(hidden)]
    pub fn catch_panic<T>(run: impl FnOnce() -> Result<T>) -> Result<T> {
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(run))
            .unwrap_or_else(|payload| Err(Self::from_panic(&*payload)))
    }

    fn from_panic(payload: &dyn std::any::Any) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or(payload.downcast_ref::<&str>().copied());
        Self::new(ErrorKind::Panic, format_args!("panicked: {}", text.unwrap_or("no message")))
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The cause, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The slot concerned.
    pub fn slot(&self) -> Option<&str> {
        self.0.slot.as_deref()
    }

    /// The key of the component or resource concerned.
    pub fn component(&self) -> Option<&str> {
        self.0.component.as_deref()
    }

    /// The entity concerned: its `StableId` in quotes, or its handle when it was saved.
    pub fn entity(&self) -> Option<&str> {
        self.0.entity.as_deref()
    }

    /// The path to the field concerned, such as `items[2].count`.
    pub fn field(&self) -> Option<String> {
        let mut path = String::new();
        for step in self.0.path.iter().rev() {
            field_path::push(&mut path, step);
        }
        (!path.is_empty()).then_some(path)
    }

    /// What else is wrong with the same save, such as the other fields that do not fit their
    /// types. The error's text lists these too.
    pub fn others(&self) -> &[Self] {
        &self.0.others
    }

    /// The first of `errors`, with the rest as its [`others`](Self::others).
    ///
    /// # Errors
    ///
    /// Unless there are none.
    #[doc(hidden)]
    pub fn all_of(mut errors: Vec<Self>) -> Result<()> {
        if errors.is_empty() {
            return Ok(());
        }
        let mut first = errors.remove(0);
        first.0.others = errors;
        Err(first)
    }

    /// The reverse of [`Error::all_of`].
    #[doc(hidden)]
    pub fn into_all(mut self) -> Vec<Self> {
        let mut all = std::mem::take(&mut self.0.others);
        all.insert(0, self);
        all
    }

    /// The underlying error, if it is an `E`.
    ///
    /// [`source`](std::error::Error::source) leaves out an error whose text is already in the
    /// message, so that a reporter prints it once. This finds it all the same.
    ///
    /// ```
    /// use std::io;
    ///
    /// let error = save_hecs::Error::from(io::Error::from(io::ErrorKind::TimedOut));
    /// assert_eq!(error.caused_by::<io::Error>().unwrap().kind(), io::ErrorKind::TimedOut);
    /// ```
    pub fn caused_by<E: std::error::Error + 'static>(&self) -> Option<&E> {
        let cause = self.0.source.as_deref()?;
        cause.downcast_ref().or_else(|| cause.downcast_ref::<Self>()?.caused_by())
    }

    /// An error of `kind` for one that the game's code returned, which stays its cause.
    #[doc(hidden)]
    pub fn from_game(kind: ErrorKind, cause: Box<dyn std::error::Error + Send + Sync>) -> Self {
        let mut error = Self::new(kind, &cause);
        error.0.source = Some(cause.into());
        error
    }

    /// Changes the kind.
    #[must_use]
    #[doc(hidden)]
    pub fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Puts what the cause led to in front of it.
    #[must_use]
    #[doc(hidden)]
    pub fn prefixed(mut self, outcome: impl Display) -> Self {
        self.0.message = format!("{outcome}: {}", self.0.message);
        self
    }

    /// Attaches the underlying error.
    #[must_use]
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.0.source = Some(Arc::new(source));
        self
    }

    /// Names the slot, unless one is named.
    #[must_use]
    pub fn in_slot(mut self, slot: &str) -> Self {
        self.0.slot.get_or_insert_with(|| slot.to_owned());
        self
    }

    /// Names the component, unless one is named.
    #[must_use]
    pub fn in_component(mut self, key: &str) -> Self {
        self.0.component.get_or_insert_with(|| key.to_owned());
        self
    }

    /// Names the entity, unless one is named.
    #[must_use]
    #[doc(hidden)]
    pub fn in_entity(mut self, entity: impl Display) -> Self {
        self.0.entity.get_or_insert_with(|| entity.to_string());
        self
    }

    /// Puts a field or variant in front of the path.
    #[cold]
    #[must_use]
    pub fn in_field(mut self, name: &str) -> Self {
        self.0.path.push(name.to_owned());
        self
    }

    /// Puts a position in front of the path.
    #[cold]
    #[must_use]
    #[doc(hidden)]
    pub fn in_element(mut self, index: usize) -> Self {
        self.0.path.push(format!("[{index}]"));
        self
    }
}

/// The error for bytes that contradict themselves.
#[cold]
pub(crate) fn corrupt(what: impl Display) -> Error {
    Error::new(ErrorKind::Corrupt, what)
}

/// Text from a save or a player, shown with its control characters escaped.
pub struct Escaped<'a>(pub &'a str);

impl Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for c in self.0.chars() {
            if is_control(c) {
                c.escape_default().fmt(f)?;
            } else {
                c.fmt(f)?;
            }
        }
        Ok(())
    }
}

/// Whether `c` can command a terminal or reorder the text around it.
pub(crate) fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = [
            self.slot().map(|slot| format!("slot {slot:?}")),
            self.component().map(|key| format!("component {key:?}")),
            self.entity().map(|entity| format!("entity {entity}")),
            self.field().map(|path| format!("field `{path}`")),
        ];
        let place: Vec<String> = place.into_iter().flatten().collect();
        if !place.is_empty() {
            write!(f, "{}: ", Escaped(&place.join(", ")))?;
        }
        Escaped(self.message()).fmt(f)?;
        for other in self.others() {
            write!(f, "; also {other}")?;
        }
        Ok(())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        // Most games print only the message, so it quotes the cause. A reporter that walks the
        // sources as well must not print that a second time.
        let mut source: &dyn std::error::Error = self.0.source.as_deref()?;
        while self.0.message.contains(&source.to_string()) {
            source = source.source()?;
        }
        Some(source)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        use io::ErrorKind::*;
        // `NotFound` stays `Io`: only a backend can say that a slot is absent.
        let kind = match error.kind() {
            StorageFull | QuotaExceeded => ErrorKind::Full,
            PermissionDenied | ReadOnlyFilesystem => ErrorKind::Denied,
            _ => ErrorKind::Io,
        };
        Self::new(kind, &error).with_source(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What a reporter such as anyhow prints: the error, and then each source.
    fn report(error: &Error) -> Vec<String> {
        let chain = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
        chain.map(ToString::to_string).collect()
    }

    #[test]
    fn a_cause_is_reported_once_whether_or_not_the_message_quotes_it() {
        let cause = || io::Error::other("the disk is on fire");
        assert_eq!(report(&cause().into()), ["the disk is on fire"]);

        let quoting = Error::new(ErrorKind::Io, format!("no save: {}", cause()));
        assert_eq!(report(&quoting.with_source(cause())), ["no save: the disk is on fire"]);

        let silent = Error::new(ErrorKind::Io, "no save").with_source(Error::from(cause()));
        assert_eq!(report(&silent), ["no save", "the disk is on fire"]);
        assert_eq!(silent.caused_by::<io::Error>().unwrap().kind(), io::ErrorKind::Other);
    }
}
