//! Keeps a panic in a user's closure from ending the program.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tindra_model::{Error, Result};

/// Runs `work`, turning a panic into an error that names the `culprit`.
pub(crate) fn guard<T>(culprit: impl Display, work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Error::data(format!("{culprit} panicked: {}", cause.unwrap_or("with no message"))))
    })
}
