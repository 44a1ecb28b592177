//! Tindra's dataset core: the [`Session`], the lazy [`DataFrame`] and [`Dataset`], files, the cache and [passes](pass).

#[doc(hidden)]
pub mod connect;
pub mod expr;
pub mod pass;
#[doc(hidden)]
pub mod remote;

mod dataset;
mod engine;
mod format;
mod frame;
mod plan;
mod read;
mod session;
mod write;

pub use dataset::{Broadcast, Dataset, DatasetFunction, Row};
pub use engine::{Phase, Progress, ProgressEvent, Recording, RunLog, RunStep, StepGuard, Timings, warn};
pub use format::Format;
pub use frame::{Cell, DataFrame, GroupedData, JoinType, MakeSteps, StorageLevel, column, print};
pub use read::{DataFrameReader, ReadOptions};
pub use session::{Session, SessionBuilder};
pub use write::{DataFrameWriter, SaveMode};

/// Rows in a batch, wherever Tindra decides.
pub(crate) const BATCH_ROWS: usize = 8192;
/// Rows in a partition, wherever no file decides.
pub(crate) const PARTITION_ROWS: usize = 16 * BATCH_ROWS;
