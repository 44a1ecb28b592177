//! The one error type of every Tindra crate.

use std::fmt;
use std::path::Path;

use arrow::error::ArrowError;
use serde::{Deserialize, Serialize};

/// A result whose error is Tindra's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What an [`Error`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A parameter, option or spec is wrong.
    Parameter,
    /// A column is missing, repeated or of the wrong type.
    Schema,
    /// A value in the data is not allowed.
    Data,
    /// A metric has no value on these rows.
    Undefined,
    /// A file could not be read or written.
    Io,
    /// A saved model is damaged, too new or of an unknown type.
    Format,
    /// A query could not be planned or run.
    Query,
    /// A cluster could not be reached, or cannot run the job.
    Cluster,
    /// Other writers changed a table first.
    Conflict,
    /// The session was cancelled.
    Cancelled,
}

/// A failure, with a message that gives the place, the cause and the way out.
#[derive(Clone, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    names_stage: bool,
}

impl Error {
    /// An error of any kind.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), names_stage: false }
    }

    /// An error of kind [`ErrorKind::Parameter`].
    pub fn parameter(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Parameter, message)
    }

    /// An error of kind [`ErrorKind::Schema`].
    pub fn schema(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Schema, message)
    }

    /// An error of kind [`ErrorKind::Data`].
    pub fn data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    /// A failure to read or write `path`.
    pub fn file(path: &Path, cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Io, format!("{}: {cause}", crate::storage::shown(path)))
    }

    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Puts a place in front of the message.
    pub fn context(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.message))
    }

    /// Names the stage at fault, unless one is named already: a lazy stage fails while a later one runs.
    pub fn in_stage(self, stage: impl fmt::Display) -> Self {
        if self.names_stage { self } else { Self { names_stage: true, ..self.context(stage) } }
    }
}

/// The message alone, since this is what `fn main() -> Result<()>` prints.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        let kind = if matches!(error, ArrowError::IoError(..)) { ErrorKind::Io } else { ErrorKind::Data };
        Self::new(kind, error.to_string())
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::new(ErrorKind::Io, error.to_string())
    }
}
