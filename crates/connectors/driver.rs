//! What is the same for every database's driver: its limits, its errors, and the thread that it is called on.

use std::fmt::Display;

use tindra_model::{Error, ErrorKind, Result};

use crate::address::Address;

/// The bytes at which a batch ends early.
pub const BATCH_BYTES: usize = 32 << 20;
/// How long a server may take to let us in.
#[cfg(any(feature = "postgres", feature = "mysql", feature = "mongodb"))]
pub const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

/// What a server or its driver reports, with its causes.
#[cfg(any(feature = "postgres", feature = "sqlite", feature = "mongodb"))]
pub fn failure(error: impl std::error::Error) -> Error {
    let causes = std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string);
    let add = |text: String, cause: String| if text.contains(&cause) { text } else { format!("{text}: {cause}") };
    refusal(causes.fold(error.to_string(), add))
}

pub fn refusal(cause: impl Display) -> Error {
    Error::new(ErrorKind::Io, cause.to_string())
}

/// Runs `work` on a thread that is in no runtime, and names the database in its error.
pub fn apart<T: Send>(address: &Address, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let outcome = std::thread::scope(|scope| {
        let worker = tindra_core::connect::thread("tindra-database").spawn_scoped(scope, work)?;
        worker.join().unwrap_or_else(|_| Err(refusal("the database's driver panicked")))
    });
    outcome.map_err(|error| error.context(address.shown()))
}
