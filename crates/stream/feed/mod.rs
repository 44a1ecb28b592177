//! Where a running query's batches come from.

pub mod folder;
#[cfg(feature = "kafka")]
pub mod kafka;
pub mod socket;

mod parse;

use std::path::Path;
use std::time::Duration;

pub use parse::Reject;
use serde_json::Value;
use tindra_core::DataFrame;
use tindra_model::{Error, Result, storage};

/// The most messages of a batch, unless the user sets a number.
const BATCH_MESSAGES: usize = 1 << 19;
/// The bytes at which a batch of files or of Kafka's messages ends early.
const BATCH_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Folder,
    Socket,
    #[cfg(feature = "kafka")]
    Kafka,
}

pub fn kind(path: &Path) -> Result<Kind> {
    match storage::scheme(path) {
        Some("tcp") => Ok(Kind::Socket),
        #[cfg(feature = "kafka")]
        Some("kafka") => Ok(Kind::Kafka),
        #[cfg(not(feature = "kafka"))]
        Some("kafka") => Err(tindra_core::connect::needs_feature(path, "Kafka", "kafka")),
        None | Some("s3" | "s3a") => Ok(Kind::Folder),
        Some(_) => Err(Error::file(path, "a stream comes from a folder, tcp://host:port or kafka://host:port/topic")),
    }
}

/// What one batch reads.
pub struct Input {
    /// What [`Feed::replay`] needs to read it again.
    pub range: Value,
    pub rows: DataFrame,
    /// The files or messages, malformed ones included.
    pub count: usize,
    pub rejects: Vec<Reject>,
    /// Whether it stopped at our own limit, so that more is waiting.
    pub is_cut: bool,
}

pub enum Polled {
    Batch(Input),
    Idle,
    Ended,
}

/// A source with a position. With `salvages` it sets malformed records aside; without, the first is an error.
pub trait Feed: Send {
    /// What a checkpoint must have been made for.
    fn identity(&self) -> String;

    /// Goes to a position that was saved, or else to the start.
    fn start(&mut self, position: Option<Value>) -> Result<()>;

    /// Where the next batch starts.
    fn position(&self) -> Value;

    /// Makes what has arrived by now the end.
    fn end_here(&mut self) -> Result<()>;

    /// The next batch, if anything arrives within about `wait`.
    fn poll(&mut self, wait: Duration, salvages: bool) -> Result<Polled>;

    /// The batch that followed this position before.
    fn replay(&mut self, range: Value, salvages: bool) -> Result<Input>;
}

/// A position or a range from a checkpoint.
fn restored<T: serde::de::DeserializeOwned>(saved: Value) -> Result<T> {
    serde_json::from_value(saved).map_err(|cause| Error::data(format!("the checkpoint's position is damaged: {cause}")))
}
