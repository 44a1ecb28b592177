//! Where a plan's rows come from.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{Field, SchemaRef};
use datafusion::logical_expr::Expr;
use tindra_model::format::TableVersion;
use tindra_model::{Error, Result};

use super::{Plan, Rows, Shipped, Zones};
use crate::BATCH_ROWS;
use crate::connect::External;
use crate::remote::Remote;

/// The batches of one partition.
pub type Batches = Items<RecordBatch>;

/// Values that are computed as they are asked for.
pub(crate) type Items<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// Several runs of items, each opened when the one before it ends.
pub(crate) fn chain<T: Send + 'static>(runs: impl Iterator<Item = Result<Items<T>>> + Send + 'static) -> Items<T> {
    Box::new(runs.flat_map(|run| run.unwrap_or_else(|error| Box::new([Err(error)].into_iter()))))
}

/// The `nth` of `runs` even runs of the numbers below `count`.
pub(crate) fn run_of(count: usize, runs: usize, nth: usize) -> Range<usize> {
    count * nth / runs..count * (nth + 1) / runs
}

/// The position at which each of these numbers of rows starts.
pub(crate) fn starts(rows: &[usize]) -> Vec<u64> {
    rows.iter().scan(0, |next, &rows| Some(std::mem::replace(next, *next + rows as u64))).collect()
}

/// A batch in slices that are not too long.
pub(crate) fn slices(batch: RecordBatch) -> impl Iterator<Item = RecordBatch> {
    (0..batch.num_rows())
        .step_by(BATCH_ROWS)
        .map(move |start| batch.slice(start, BATCH_ROWS.min(batch.num_rows() - start)))
}

/// Checks a number of partitions that a user asks for.
pub(crate) fn check_partitions(count: usize) -> Result<()> {
    const MOST: usize = 100_000;
    match count {
        1..=MOST => Ok(()),
        _ => Err(Error::parameter(format!("the number of partitions must be from 1 to {MOST}, not {count}"))),
    }
}

/// Reads a partition, on the calling thread.
pub type Reader = Arc<dyn Fn(usize) -> Result<Batches> + Send + Sync>;

/// Rows in partitions that the data fixes: every read gives the same batches in the same order.
///
/// [`Source::partitions`] and [`Source::open`] are called while a plan is compiled, and may run other plans.
/// A [`Reader`] must not, since it runs on a worker.
pub(crate) trait Source: Send + Sync {
    /// What `explain` calls it.
    fn describe(&self) -> String;

    fn schema(&self) -> SchemaRef;

    fn partitions(&self) -> Result<usize>;

    /// About how many rows there are, for choosing the side of a join to hash.
    fn rows(&self) -> Option<usize>;

    /// A reader of these columns.
    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Rows>;

    /// Whether only this machine can read it, so that a cluster needs a copy.
    fn is_on_driver(&self) -> bool {
        false
    }

    /// How executors read it for themselves, unless it is made from a plan and so is on the cluster already.
    fn ship(&self, _remote: &Arc<Remote>) -> Option<Result<Shipped>> {
        None
    }

    /// Whether reading it counts in `Session::partitions_read`.
    fn is_original(&self) -> bool {
        true
    }

    /// Whether [`Source::zones`] or [`Source::narrowed`] can make use of a filter.
    fn takes_filters(&self) -> bool {
        false
    }

    /// The same partitions, perhaps without rows that fail the filters or come after the limit.
    fn narrowed(&self, _filters: &[Expr], _limit: Option<usize>) -> Option<Arc<dyn Source>> {
        None
    }

    /// The table, if this is another system's.
    fn external(&self) -> Option<Arc<dyn External>> {
        None
    }

    /// The versioned tables that the rows come from.
    fn versions(&self) -> Vec<TableVersion> {
        vec![]
    }

    /// What is known of these columns in a partition, without reading it.
    fn zones(&self, _partition: usize, _columns: &[Field]) -> Zones {
        Zones::default()
    }

    /// The same rows with their text as string views, if that is quicker to read.
    fn with_views(&self) -> Option<Arc<dyn Source>> {
        None
    }

    /// If this is a cache, empties it and returns the plan that fills it.
    fn release(&self) -> Option<Plan> {
        None
    }
}

/// Batches that the user handed over.
pub(crate) struct MemorySource {
    schema: SchemaRef,
    partitions: Vec<Vec<RecordBatch>>,
}

impl MemorySource {
    pub fn new(schema: SchemaRef, partitions: Vec<Vec<RecordBatch>>) -> Self {
        Self { schema, partitions }
    }
}

impl Source for MemorySource {
    fn describe(&self) -> String {
        "rows in memory".into()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn partitions(&self) -> Result<usize> {
        Ok(self.partitions.len())
    }

    fn rows(&self) -> Option<usize> {
        Some(self.partitions.iter().flatten().map(RecordBatch::num_rows).sum())
    }

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Rows> {
        Ok(Rows::Here(Arc::new(move |partition| {
            let batches: Vec<_> = self.partitions[partition].iter().map(|batch| Ok(batch.project(&columns)?)).collect();
            Ok(Box::new(batches.into_iter()))
        })))
    }

    fn is_on_driver(&self) -> bool {
        true
    }
}
