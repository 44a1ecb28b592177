//! Everything that touches DataFusion's planner and operators.

mod cache;
mod coalesce;
mod conform;
mod deal;
mod distribute;
mod execute;
mod external;
mod function;
mod nodes;
mod optimiser;
mod order;
mod position;
mod prune;
mod range;
mod rows;
mod scan;
mod source;
mod stored;
mod stream;
mod views;

pub(crate) mod arithmetic;
pub(crate) mod portable;
pub(crate) mod seconds;
pub(crate) mod sql;
pub(crate) mod time_window;

use std::sync::Arc;

pub(crate) use cache::{CachedSource, Checkpoint, Keep};
pub(crate) use coalesce::CoalescedSource;
pub use conform::conform;
pub(crate) use conform::{all_nullable, conform_exactly};
use datafusion::error::DataFusionError;
use datafusion::logical_expr::LogicalPlan;
pub(crate) use deal::{Deal, group_rows, key_bytes};
pub use execute::{config, finish};
pub(crate) use external::ExternalSource;
pub use external::external_of;
pub(crate) use function::{Origin, call, describe_call, remake_call};
pub use nodes::describe_node;
pub(crate) use position::PositionedSource;
pub(crate) use prune::{Bounds, Zones};
pub(crate) use range::RangeSource;
pub(crate) use rows::{Derive, Derives, Opener, Partitioned, Rows, Shipped, Visit, Visits};
pub(crate) use scan::scan;
pub use source::{Batches, Reader};
pub(crate) use source::{Items, MemorySource, Source, chain, check_partitions, run_of, slices, starts};
use tindra_model::{Error, ErrorKind, Result};
pub(crate) use views::as_views;

use crate::engine::Engine;

const OUT_OF_MEMORY: &str = "the query needs more memory than it may use";

/// A logical plan and the engine that runs it.
#[derive(Clone)]
pub(crate) struct Plan {
    pub engine: Arc<Engine>,
    pub logical: Arc<LogicalPlan>,
}

/// Carries one of our errors through DataFusion.
pub fn external(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(error))
}

/// A result of DataFusion's.
pub trait EngineResult<T> {
    /// Turns DataFusion's error into ours, recovering one that began as ours.
    fn engine(self) -> Result<T>;
}

impl<T> EngineResult<T> for Result<T, DataFusionError> {
    fn engine(self) -> Result<T> {
        self.map_err(|error| explain(&error))
    }
}

/// See [`EngineResult::engine`].
pub fn explain(error: &DataFusionError) -> Error {
    let root = error.find_root();
    let causes = std::iter::successors(Some(root as &dyn std::error::Error), |cause| {
        // An `io::Error` does not list the error that it wraps as its source.
        cause.downcast_ref::<std::io::Error>().map_or(cause.source(), |io| Some(io.get_ref()?))
    });
    if let Some(ours) = causes.filter_map(|cause| cause.downcast_ref::<Error>()).next() {
        return ours.clone();
    }
    let message = match root {
        DataFusionError::ResourcesExhausted(cause) => {
            format!("{OUT_OF_MEMORY}; raise the memory limit ({cause})")
        }
        DataFusionError::SQL(cause, _) => cause.to_string(),
        _ => root.message().into_owned(),
    };
    Error::new(
        if matches!(root, DataFusionError::SchemaError(..)) { ErrorKind::Schema } else { ErrorKind::Query },
        message,
    )
}
