//! Everything that touches DataFusion's planner and operators.

mod cache;
mod coalesce;
mod conform;
mod deal;
mod distribute;
mod errors;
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
mod scan_exec;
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
use datafusion::logical_expr::LogicalPlan;
pub(crate) use deal::{Deal, group_rows, key_bytes};
pub use errors::{EngineResult, explain, external};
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
pub(crate) use views::as_views;

use crate::engine::Engine;

/// A logical plan and the engine that runs it.
#[derive(Clone)]
pub(crate) struct Plan {
    pub engine: Arc<Engine>,
    pub logical: Arc<LogicalPlan>,
}

impl Plan {
    /// Another plan for the same engine.
    fn with_logical(&self, logical: LogicalPlan) -> Self {
        Self { engine: self.engine.clone(), logical: Arc::new(logical) }
    }
}
