//! A [`Source`] as a DataFusion table.

use std::any::Any;
use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::stats::Precision;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::common::{Result as DfResult, Statistics, TableReference};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableScan, TableType,
};
use datafusion::physical_expr::{EquivalenceProperties, PhysicalExpr};
use datafusion::physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion::physical_plan::statistics::StatisticsArgs;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, Partitioning, PlanProperties};
use tindra_model::{Error, Result};

use super::prune::pruner;
use super::{EngineResult, Reader, Source, all_nullable, chain, conform, external, run_of};
use crate::engine::{Engine, bytes_of};

/// In a plan's configuration: the most streams that a scan may have. Each reads a run of partitions.
pub(super) struct Lanes(pub usize);

/// A plan that reads all of `source`.
pub(crate) fn scan(engine: &Arc<Engine>, source: Arc<dyn Source>) -> Result<LogicalPlan> {
    // DataFusion compares scans by table name, so no two sources may share one.
    static NEXT_ID: AtomicU64 = AtomicU64::new(1);
    scan_as(engine, TableReference::bare(format!("#{}", NEXT_ID.fetch_add(1, Relaxed))), source)
}

pub(super) fn scan_as(engine: &Arc<Engine>, name: TableReference, source: Arc<dyn Source>) -> Result<LogicalPlan> {
    let schema = all_nullable(&source.schema());
    let mut names = HashSet::new();
    if let Some(field) = schema.fields().iter().find(|field| !names.insert(field.name())) {
        let (source, name) = (source.describe(), field.name());
        return Err(Error::schema(format!("{source}: two columns are named {name:?}; rename one")));
    }
    let table = Table { engine: engine.clone(), source, schema };
    LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)
        .and_then(LogicalPlanBuilder::build)
        .engine()
}

/// The source behind a scan, unless it is one of DataFusion's own tables.
pub(super) fn source_of(scan: &TableScan) -> Option<Arc<dyn Source>> {
    let provider = source_as_provider(&scan.source).ok()?;
    (&*provider as &dyn Any).downcast_ref::<Table>().map(|table| table.source.clone())
}

struct Table {
    engine: Arc<Engine>,
    source: Arc<dyn Source>,
    schema: SchemaRef,
}

impl fmt::Debug for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.source.describe())
    }
}

#[async_trait]
impl TableProvider for Table {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(&self, filters: &[&Expr]) -> DfResult<Vec<TableProviderFilterPushDown>> {
        use TableProviderFilterPushDown::{Inexact, Unsupported};
        Ok(vec![if self.source.has_zones() { Inexact } else { Unsupported }; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        _limit: Option<usize>,
    ) -> DfResult<Arc<dyn ExecutionPlan>> {
        let columns = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let schema = Arc::new(self.schema.project(&columns)?);
        let partitions = self.source.partitions().map_err(external)?;
        let lanes = state.config().get_extension::<Lanes>();
        let count = lanes.as_ref().map_or(partitions, |lanes| lanes.0.min(partitions)).max(1);
        let properties = PlanProperties::new(
            EquivalenceProperties::new(schema),
            Partitioning::UnknownPartitioning(count),
            EmissionType::Incremental,
            Boundedness::Bounded,
        );
        let (engine, counted) = (self.engine.clone(), u64::from(self.source.is_original()));
        let read = self.source.clone().open(columns).map_err(external)?;
        let may_match = pruner(state, &self.source, &self.schema, filters);
        Ok(Arc::new(ScanExec {
            read: Arc::new(move |partition| {
                if may_match.as_ref().is_some_and(|may_match| !may_match(partition)) {
                    return Ok(Box::new(std::iter::empty()));
                }
                engine.partitions_read.fetch_add(counted, Relaxed);
                let batches = read(partition)?;
                Ok(if lanes.is_some() { Box::new(batches.map(|batch| batch.and_then(compact))) } else { batches })
            }),
            lanes: (0..count).map(|lane| run_of(partitions, count, lane)).collect(),
            rows: self.source.rows(),
            properties: Arc::new(properties),
        }))
    }
}

/// A slice of a much larger batch as a copy. Sorts and joins would count the whole for each slice.
fn compact(batch: RecordBatch) -> Result<RecordBatch> {
    let has_views = batch.columns().iter().any(|column| *column.data_type() == DataType::Utf8View);
    if has_views || get_record_batch_memory_size(&batch) <= 4 * bytes_of(std::slice::from_ref(&batch)) + (1 << 16) {
        return Ok(batch);
    }
    Ok(take_record_batch(&batch, &UInt32Array::from_iter_values(0..batch.num_rows() as u32))?)
}

struct ScanExec {
    read: Reader,
    lanes: Vec<Range<usize>>,
    rows: Option<usize>,
    properties: Arc<PlanProperties>,
}

impl fmt::Debug for ScanExec {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "ScanExec: partitions={:?}", self.lanes)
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
        let (read, schema) = (self.read.clone(), self.schema());
        let batches = chain(self.lanes[lane].clone().map(move |partition| read(partition))).map(move |batch| {
            batch.and_then(|batch| conform(&schema, batch.columns(), batch.num_rows())).map_err(external)
        });
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), futures::stream::iter(batches))))
    }

    fn statistics_from_inputs(&self, _: &[Arc<Statistics>], args: &StatisticsArgs) -> DfResult<Arc<Statistics>> {
        let mut statistics = Statistics::new_unknown(&self.schema());
        if let (Some(rows), None) = (self.rows, args.partition()) {
            statistics.num_rows = Precision::Inexact(rows);
        }
        Ok(Arc::new(statistics))
    }
}
