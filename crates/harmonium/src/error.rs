//! The one error type.

use std::fmt::Display;

/// The kind of cause that an [`Error`] has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option is out of range, or options do not go together.
    Options,
    /// A file or the data is absent, damaged, or does not suit the model.
    Input,
    /// A file cannot be written.
    Output,
    /// Training reached parameters that are no longer numbers.
    Diverged,
    /// The observer asked to stop.
    Interrupted,
}

/// A failure, whose message gives the cause and the remedy.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// A value or an [`Error`].
pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Error {
        Error { kind, message: message.to_string() }
    }

    #[doc(hidden)]
    pub fn interrupted() -> Error {
        harmonium_core::Error::Interrupted.into()
    }

    /// Prefixes the message with its subject, such as a file's name.
    pub(crate) fn about(self, subject: impl Display) -> Error {
        Error::new(self.kind, format!("{subject}: {self}"))
    }

    /// The kind of cause that it has.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

#[doc(hidden)]
impl From<harmonium_core::Error> for Error {
    fn from(error: harmonium_core::Error) -> Error {
        use harmonium_core::Error::*;
        let kind = match error {
            Options(_) => ErrorKind::Options,
            Unsuitable(_) | Unable { .. } | Damaged(_) => ErrorKind::Input,
            Diverged { .. } => ErrorKind::Diverged,
            Interrupted => ErrorKind::Interrupted,
        };
        Error::new(kind, error)
    }
}

#[doc(hidden)]
impl From<harmonium_data::Error> for Error {
    fn from(error: harmonium_data::Error) -> Error {
        let kind = match error {
            harmonium_data::Error::Argument(_) => ErrorKind::Options,
            harmonium_data::Error::Output { .. } => ErrorKind::Output,
            harmonium_data::Error::Interrupted => return Error::interrupted(),
            _ => ErrorKind::Input,
        };
        Error::new(kind, error)
    }
}
