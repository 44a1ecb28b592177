//! Streaming queries: frames whose rows keep arriving, run in small batches.
//!
//! [`ReadStream::read_stream`] gives a frame that takes the usual transformations and fitted pipelines, and
//! [`WriteStream::write_stream`] starts it.

mod checkpoint;
mod feed;
#[cfg(feature = "kafka")]
mod kafka;
mod plan;
mod query;
mod read;
mod run;
mod sink;
mod state;
mod write;

pub use query::{StreamProgress, StreamingQuery};
/// The tests start its mock brokers.
#[cfg(feature = "kafka")]
#[doc(hidden)]
pub use rdkafka;
pub use read::{DataStreamReader, ReadStream};
pub use write::{DataStreamWriter, OutputMode, Trigger, WriteStream};
