//! Work as a node of a plan.

use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, UInt64Array};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result as DfResult, Statistics, internal_datafusion_err};
use datafusion::datasource::memory::MemorySourceConfig;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::{
    DisplayAs, DisplayFormatType, ExecutionPlan, ExecutionPlanProperties, Partitioning, PlanProperties,
};
use futures::StreamExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tindra_model::{Error, ErrorKind, Result};

use super::space::Parcel;
use super::{Live, Remote, Work, Worker, catalog, wire};
use crate::plan::{EngineResult, external};

/// The scheduler copies an order for each task, so a longer one goes to the shared storage.
const MOST_INLINE: usize = 512 << 10;

/// Work, with all that an executor needs to start it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Order {
    pub(super) driver: u64,
    pub(super) tickets: Live,
    pub(super) work: String,
    pub(super) parcel: Parcel,
    #[serde(with = "wire::schema")]
    output: SchemaRef,
    /// About how many rows come out, for choosing the side of a join to hash.
    pub rows: Option<usize>,
    placement: Vec<String>,
}

impl Remote {
    pub fn order<W: Work>(self: &Arc<Self>, work: &W, state: &W::State, output: SchemaRef) -> Result<Order> {
        let (name, parcel) = (catalog::name_of::<W>()?, Parcel::new(self, wire::encode(&(work, state))?, MOST_INLINE)?);
        let (driver, tickets) = (self.cluster.session(), self.tickets.lock().clone());
        Ok(Order { driver, tickets, work: name, parcel, output, rows: None, placement: vec![] })
    }
}

impl Order {
    /// A plan that does this on each partition of another.
    pub fn on(self, input: Arc<dyn ExecutionPlan>) -> Arc<dyn ExecutionPlan> {
        WorkExec::over(Arc::new(self), input, None)
    }

    /// A plan with a task for each executor's id and list of numbers. The numbers are the task's input, because a
    /// scheduler knows how to divide rows in memory between tasks.
    pub fn on_shares(mut self, shares: Vec<(String, Vec<usize>)>) -> Result<Arc<dyn ExecutionPlan>> {
        let (schema, mut partitions) =
            (Arc::new(Schema::new(vec![Field::new("item", DataType::UInt64, false)])), vec![]);
        for (executor, items) in shares {
            let items = UInt64Array::from_iter_values(items.into_iter().map(|item| item as u64));
            partitions.push(vec![RecordBatch::try_new(schema.clone(), vec![Arc::new(items)])?]);
            self.placement.push(executor);
        }
        Ok(self.on(MemorySourceConfig::try_new_exec(&partitions, schema, None).engine()?))
    }
}

/// Hands each partition of its input to a [`Worker`].
pub struct WorkExec {
    order: Arc<Order>,
    input: Arc<dyn ExecutionPlan>,
    worker: Option<Arc<Worker>>,
    properties: Arc<PlanProperties>,
}

impl WorkExec {
    pub(crate) fn over(
        order: Arc<Order>,
        input: Arc<dyn ExecutionPlan>,
        worker: Option<Arc<Worker>>,
    ) -> Arc<dyn ExecutionPlan> {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(order.output.clone()),
            Partitioning::UnknownPartitioning(input.output_partitioning().partition_count()),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Arc::new(Self { order, input, worker, properties: Arc::new(properties) })
    }

    pub(crate) fn order(&self) -> Arc<Order> {
        self.order.clone()
    }

    /// The id of the executor that has each partition's data in memory, if any has.
    pub fn placement(&self) -> &[String] {
        &self.order.placement
    }
}

impl fmt::Debug for WorkExec {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "WorkExec: {}", self.order.work)
    }
}

impl DisplayAs for WorkExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl ExecutionPlan for WorkExec {
    fn name(&self) -> &str {
        "WorkExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn benefits_from_input_partitioning(&self) -> Vec<bool> {
        vec![false]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> DfResult<TreeNodeRecursion>,
    ) -> DfResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Arc<dyn ExecutionPlan>>) -> DfResult<Arc<dyn ExecutionPlan>> {
        Ok(Self::over(self.order.clone(), inputs.remove(0), self.worker.clone()))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> DfResult<SendableRecordBatchStream> {
        let worker = self.worker.clone().ok_or_else(|| internal_datafusion_err!("only an executor does work"))?;
        let (order, mut stream) = (self.order.clone(), self.input.execute(partition, context)?);
        let (mut builder, runtime) =
            (RecordBatchReceiverStreamBuilder::new(self.schema(), 2), tokio::runtime::Handle::current());
        let (sender, threads) = (builder.tx(), worker.engine().runtime().map_err(external)?.handle().clone());
        // The scheduler must see an input's own error, from which it learns that a shuffle's files are lost.
        let input_error = Arc::new(Mutex::new(None));
        let (seen, stopped) = (input_error.clone(), || Error::new(ErrorKind::Cluster, "the task was stopped"));
        let input = std::iter::from_fn(move || {
            Some(runtime.block_on(stream.next())?.map_err(|error| *seen.lock() = Some(error)).map_err(|()| stopped()))
        });
        let work = move || {
            let outcome = worker
                .run(&order, Box::new(input), &mut |batch| sender.blocking_send(Ok(batch)).map_err(|_| stopped()));
            outcome.map_err(|error| input_error.lock().take().unwrap_or_else(|| external(error)))
        };
        builder.spawn_blocking_on(work, &threads);
        Ok(builder.build())
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], args: &StatisticsArgs) -> DfResult<Arc<Statistics>> {
        let num_rows =
            self.order.rows.filter(|_| args.partition().is_none()).map_or(Precision::Absent, Precision::Inexact);
        Ok(Arc::new(Statistics { num_rows, ..Statistics::new_unknown(&self.schema()) }))
    }
}
