//! A [`Source`] as a DataFusion table.

use std::any::Any;
use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arrow::array::{RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, SchemaRef};
use async_trait::async_trait;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::utils::memory::get_record_batch_memory_size;
use datafusion::common::{Result as DfResult, TableReference};
use datafusion::datasource::{provider_as_source, source_as_provider};
use datafusion::logical_expr::{
    Expr, LogicalPlan, LogicalPlanBuilder, TableProviderFilterPushDown, TableScan, TableType,
};
use datafusion::physical_plan::ExecutionPlan;
use serde::{Deserialize, Serialize};
use tindra_model::{Error, ErrorKind, Result};

use super::prune::pruner;
use super::scan_exec::ScanExec;
use super::{
    Derive, EngineResult, Partitioned, Reader, Rows, Shipped, Source, all_nullable, conform, external, stored,
};
use crate::engine::{Engine, Once, bytes_of};
use crate::remote::wire;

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
    let table = Table { engine: engine.clone(), source, schema, shipped: Once::default() };
    LogicalPlanBuilder::scan(name, provider_as_source(Arc::new(table)), None)
        .and_then(LogicalPlanBuilder::build)
        .engine()
}

/// The source behind a scan, unless it is one of DataFusion's own tables.
pub(super) fn source_of(scan: &TableScan) -> Option<Arc<dyn Source>> {
    let provider = source_as_provider(&scan.source).ok()?;
    (&*provider as &dyn Any).downcast_ref::<Table>().map(|table| table.source.clone())
}

/// In a plan's configuration: the engine that runs it.
pub(super) struct Runner(pub Arc<Engine>);

struct Table {
    engine: Arc<Engine>,
    source: Arc<dyn Source>,
    schema: SchemaRef,
    shipped: Once<Option<Shipped>>,
}

impl Table {
    /// Local sessions can read each other's rows, but a ticket means nothing to another connection.
    fn check_runner(&self, runner: &Arc<Engine>) -> Result<()> {
        if Arc::ptr_eq(runner, &self.engine) || (runner.remote.is_none() && self.engine.remote.is_none()) {
            return Ok(());
        }
        let cause = "frames of two sessions are combined, and one of them is on a cluster; make both with one session";
        Err(Error::new(ErrorKind::Cluster, cause))
    }

    fn open(&self, columns: Vec<usize>, filters: &[Expr], limit: Option<usize>) -> Result<Rows> {
        let Some(remote) = &self.engine.remote else {
            return self.source.narrowed(filters, limit).unwrap_or_else(|| self.source.clone()).open(columns);
        };
        let ship = || match self.source.is_on_driver() {
            true => stored::ship(remote, stored::store(remote, &all_of(&self.engine, &self.source)?)?).map(Some),
            false => self.source.ship(remote).transpose(),
        };
        match self.shipped.get_or_make(ship)? {
            Some(shipped) => shipped.open(columns),
            None => self.source.clone().open(columns),
        }
    }
}

/// All columns of a source, with no plan on top.
pub(super) fn all_of(engine: &Arc<Engine>, source: &Arc<dyn Source>) -> Result<Partitioned> {
    let schema = all_nullable(&source.schema());
    let rows = source.clone().open((0..schema.fields().len()).collect())?;
    let rows = rows.derive(engine, Admit { schema, skipped: vec![], is_counted: false, compacts: false })?;
    Ok(Partitioned { engine: engine.clone(), count: source.partitions()?, rows })
}

/// What every scan does to its source's batches.
#[derive(Serialize, Deserialize)]
struct Admit {
    #[serde(with = "wire::schema")]
    schema: SchemaRef,
    /// For each partition, unless this is empty, whether no row of it can pass the filters.
    skipped: Vec<bool>,
    is_counted: bool,
    compacts: bool,
}

impl Derive for Admit {
    fn derive(self, read: Reader, engine: &Arc<Engine>) -> Reader {
        let engine = engine.clone();
        Arc::new(move |partition| {
            if self.skipped.get(partition) == Some(&true) {
                return Ok(Box::new(std::iter::empty()));
            }
            engine.partitions_read.fetch_add(self.is_counted.into(), Relaxed);
            let (schema, compacts, engine) = (self.schema.clone(), self.compacts, engine.clone());
            Ok(Box::new(read(partition)?.map(move |batch| {
                engine.cancel.check()?;
                let batch = if compacts { compact(batch?)? } else { batch? };
                conform(&schema, batch.columns(), batch.num_rows())
            })))
        })
    }
}

crate::register! { derive: Admit; }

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
        Ok(vec![if self.source.takes_filters() { Inexact } else { Unsupported }; filters.len()])
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&Vec<usize>>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> DfResult<Arc<dyn ExecutionPlan>> {
        if let Some(runner) = state.config().get_extension::<Runner>() {
            self.check_runner(&runner.0).map_err(external)?;
        }
        let columns = projection.cloned().unwrap_or_else(|| (0..self.schema.fields().len()).collect());
        let schema = Arc::new(self.schema.project(&columns)?);
        let partitions = self.source.partitions().map_err(external)?;
        let lanes = state.config().get_extension::<Lanes>();
        let count = lanes.as_ref().map_or(partitions, |lanes| lanes.0.min(partitions)).max(1);
        let skipped = match pruner(state, &self.source, &self.schema, filters) {
            Some(may_match) => {
                self.engine.map_ordered(0..partitions, |partition| Ok(!may_match(partition))).map_err(external)?
            }
            None => vec![],
        };
        let admit =
            Admit { schema: schema.clone(), skipped, is_counted: self.source.is_original(), compacts: lanes.is_some() };
        let rows =
            self.open(columns, filters, limit).and_then(|rows| rows.derive(&self.engine, admit)).map_err(external)?;
        Ok(ScanExec::over(rows, schema, [partitions, count], self.source.rows()))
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
