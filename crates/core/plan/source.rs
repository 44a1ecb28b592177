//! Where a plan's rows come from.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use tindra_model::Result;

/// The batches of one partition.
pub(crate) type Batches = Items<RecordBatch>;

/// Values that are computed as they are asked for.
pub(crate) type Items<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// Several runs of items, each opened when the one before it ends.
pub(crate) fn chain<T: Send + 'static>(runs: impl Iterator<Item = Result<Items<T>>> + Send + 'static) -> Items<T> {
    Box::new(runs.flat_map(|run| run.unwrap_or_else(|error| Box::new([Err(error)].into_iter()))))
}

/// Reads a partition, on the calling thread.
pub(crate) type Reader = Arc<dyn Fn(usize) -> Result<Batches> + Send + Sync>;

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
    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Reader>;

    /// Whether reading it counts in `Session::partitions_read`.
    fn is_original(&self) -> bool {
        true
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

    fn open(self: Arc<Self>, columns: Vec<usize>) -> Result<Reader> {
        Ok(Arc::new(move |partition| {
            let batches: Vec<_> = self.partitions[partition].iter().map(|batch| Ok(batch.project(&columns)?)).collect();
            Ok(Box::new(batches.into_iter()))
        }))
    }
}
