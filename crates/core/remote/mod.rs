//! What a session needs to run on other machines, whatever carries its plans there.
//!
//! The driver describes each thing that executors should hold as a recipe, and keeps a ticket for it. An executor makes
//! the thing from the recipe when it first needs it and drops it when the driver drops the ticket, so any executor can
//! do any work, and placement affects only speed. Work is a plan of DataFusion's with a [`WorkExec`] in it.

mod catalog;
mod exchange;
mod exec;
mod functions;
mod letters;
mod space;
mod ticket;
mod worker;

pub mod kinds;
pub(crate) mod wire;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use arrow::array::RecordBatch;
pub use catalog::Entries;
pub(crate) use catalog::{Entry, Output, Recipe, Work};
use datafusion::optimizer::OptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
pub(crate) use exchange::Splitter;
pub(crate) use exec::Order;
pub use exec::WorkExec;
pub use functions::{Library, describe_scalar};
pub use inventory;
pub(crate) use letters::{LETTERS, letters, reply_to_each};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
pub(crate) use space::{Pieces, Space};
pub use ticket::Live;
pub(crate) use ticket::Ticket;
use tindra_model::Result;
pub(crate) use worker::Site;
pub use worker::{Load, Worker};

pub use crate::plan::{EngineResult, config, describe_node, explain, external};

/// A rule of the logical optimiser.
pub type Rule = Arc<dyn OptimizerRule + Send + Sync>;

/// An executor.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    /// Tells it from all others.
    pub id: String,
    /// Its threads.
    pub threads: usize,
    /// The bytes that its cached and prepared partitions may hold.
    pub limit: usize,
}

/// One driver's connection to a cluster.
pub trait Cluster: Send + Sync {
    /// Tells this driver from the others.
    fn session(&self) -> u64;
    /// A folder of this driver's that every machine can reach.
    fn folder(&self) -> &Path;
    /// The executors, at least one, in an order that lasts.
    fn executors(&self) -> Result<Vec<Member>>;
    /// Tells the executors which tickets the driver still has.
    fn keep(&self, tickets: &Live);
    /// These rules, with any that the cluster needs.
    fn rules(&self, rules: Vec<Rule>) -> Vec<Rule>;
    /// Whether it can cut this plan into stages that give the right rows.
    fn accepts(&self, plan: &Arc<dyn ExecutionPlan>) -> bool;
    /// The plan as a [`Worker`] decodes it.
    fn encode(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Vec<u8>>;
    /// All rows of a plan, in the order of its partitions. Any part may be run more than once.
    fn run(&self, plan: Arc<dyn ExecutionPlan>) -> Result<Vec<RecordBatch>>;
}

/// The driver's side.
pub(crate) struct Remote {
    pub cluster: Box<dyn Cluster>,
    tickets: Mutex<Live>,
    spaces: AtomicU64,
}

impl Remote {
    pub fn new(cluster: Box<dyn Cluster>) -> Self {
        Self { cluster, tickets: Mutex::default(), spaces: AtomicU64::new(0) }
    }

    /// An executor's id for each thread of the cluster. Partition `i` belongs to seat `i` modulo their number.
    pub fn seats(&self) -> Result<Vec<String>> {
        let executors = self.cluster.executors()?;
        let most = executors.iter().map(|executor| executor.threads).max().unwrap_or(0);
        let turn = |turn: usize| executors.iter().filter(move |executor| executor.threads > turn);
        Ok((0..most).flat_map(turn).map(|executor| executor.id.clone()).collect())
    }
}

/// Lets executors run these types, which they know by name. See [`kinds`](crate::remote::kinds).
#[doc(hidden)]
#[macro_export]
macro_rules! register {
    ($($kind:ident: $($type:ty),+;)*) => {
        $($($crate::remote::inventory::submit!($crate::remote::kinds::$kind::<$type>());)+)*
    };
}
