//! A scan as a node of a physical plan.

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::{Result as DfResult, Statistics, internal_err};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use serde::{Deserialize, Serialize};
use tindra_model::Result;

use super::{Batches, Reader, Rows, chain, external, run_of};
use crate::remote::{Output, Remote, Site, Ticket, Work, Worker, wire};

pub(super) struct ScanExec {
    rows: Rows,
    partitions: usize,
    lanes: usize,
    /// About how many rows there are.
    size: Option<usize>,
    properties: Arc<PlanProperties>,
}

/// A scan in a plan without a shuffle, on its way to an executor.
#[derive(Serialize, Deserialize)]
pub(super) struct Scanned {
    driver: u64,
    rows: Ticket<Reader>,
    #[serde(with = "wire::schema")]
    schema: SchemaRef,
    counts: [usize; 2],
}

impl Scanned {
    pub fn remake(self, worker: &Arc<Worker>) -> Result<Arc<dyn ExecutionPlan>> {
        let read = Reader::clone(&*worker.site(self.driver)?.get(&self.rows)?);
        Ok(ScanExec::over(Rows::Here(read), self.schema, self.counts, None))
    }
}

/// A scan in a plan that shuffles.
#[derive(Serialize, Deserialize)]
struct ReadLane(Ticket<Reader>);

impl Work for ReadLane {
    type State = ();

    fn run(self, (): (), site: &Site, input: Batches, output: Output) -> Result<()> {
        let read = site.get(&self.0)?;
        Site::items(input)?.into_iter().try_for_each(|partition| read(partition)?.try_for_each(|batch| output(batch?)))
    }
}

crate::register! { work: ReadLane; }

impl ScanExec {
    pub fn over(
        rows: Rows,
        schema: SchemaRef,
        [partitions, lanes]: [usize; 2],
        size: Option<usize>,
    ) -> Arc<dyn ExecutionPlan> {
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(lanes),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        Arc::new(Self { rows, partitions, lanes, size, properties: Arc::new(properties) })
    }

    pub fn described(&self) -> Option<Scanned> {
        let Rows::Away(remote, rows) = &self.rows else { return None };
        Some(Scanned {
            driver: remote.cluster.session(),
            rows: rows.clone(),
            schema: self.schema(),
            counts: [self.partitions, self.lanes],
        })
    }

    /// The same lanes as tasks, each of which reads the partitions of one seat. The scan must outlive them.
    pub fn as_work(&self, remote: &Arc<Remote>, seats: &[String]) -> Result<Arc<dyn ExecutionPlan>> {
        let mut order = remote.order(&ReadLane(self.rows.ticket()), &(), self.schema())?;
        order.rows = self.size;
        order.on_shares(
            (0..self.lanes)
                .map(|lane| (seats[lane].clone(), (lane..self.partitions).step_by(self.lanes).collect()))
                .collect(),
        )
    }
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "ScanExec: partitions={}, lanes={}", self.partitions, self.lanes)
    }
}

impl DisplayAs for ScanExec {
    fn fmt_as(&self, _: DisplayFormatType, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

impl ExecutionPlan for ScanExec {
    fn name(&self) -> &str {
        "ScanExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> DfResult<TreeNodeRecursion>,
    ) -> DfResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, _: Vec<Arc<dyn ExecutionPlan>>) -> DfResult<Arc<dyn ExecutionPlan>> {
        Ok(self)
    }

    fn execute(&self, lane: usize, _: Arc<TaskContext>) -> DfResult<SendableRecordBatchStream> {
        let Rows::Here(read) = self.rows.clone() else { return internal_err!("a driver reads no rows") };
        let batches = chain(run_of(self.partitions, self.lanes, lane).map(move |partition| read(partition)));
        let batches = batches.map(|batch| batch.map_err(external));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), futures::stream::iter(batches))))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], args: &StatisticsArgs) -> DfResult<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.schema());
        if let (Some(rows), None) = (self.size, args.partition()) {
            statistics.num_rows = Precision::Inexact(rows);
        }
        Ok(Arc::new(statistics))
    }
}
