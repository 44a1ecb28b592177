//! The entry point: threads, memory and temporary views.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use datafusion::logical_expr::LogicalPlan;
use indexmap::IndexMap;
use parking_lot::Mutex;
use tindra_model::{Error, Result};

use crate::dataset::Replay;
use crate::engine::{Engine, Phase, Progress, ProgressEvent, Recording, Settings, StepGuard, Timings};
use crate::pass::Backend;
use crate::plan::{self, MemorySource, RangeSource, slices};
use crate::remote::Cluster;
use crate::{DataFrame, PARTITION_ROWS};

/// Owns the threads and the memory budget that frames, fits and graphs share. Cloning is cheap.
///
/// Actions block, and may be called from any thread, also inside a tokio runtime.
#[derive(Clone)]
pub struct Session {
    pub(crate) engine: Arc<Engine>,
    /// Apart from the engine, because a view's plan holds the engine.
    pub(crate) views: Arc<Mutex<IndexMap<String, LogicalPlan>>>,
    /// Set while an executor calls a [`DatasetFunction`](crate::DatasetFunction).
    pub(crate) replay: Option<Arc<Replay>>,
}

/// Configures a [`Session`]. No setting changes the result of a fit or of a graph algorithm.
#[derive(Default)]
#[must_use]
pub struct SessionBuilder(Settings);

impl SessionBuilder {
    /// The number of threads. The default is the number of cores.
    pub fn threads(mut self, threads: usize) -> Self {
        self.0.threads = Some(threads);
        self
    }

    /// The bytes that queries, cached partitions and prepared data may hold together.
    /// The default is three quarters of the memory of the machine or of its cgroup.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.0.memory_limit = Some(bytes);
        self
    }

    /// What [`Self::memory_limit`] is unless it is set.
    pub fn default_memory_limit() -> usize {
        crate::engine::default_limit()
    }

    /// How passes run.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.0.backend = backend;
        self
    }

    /// Calls `observer`, from any thread, as long jobs advance.
    pub fn on_progress(mut self, observer: impl Fn(ProgressEvent) + Send + Sync + 'static) -> Self {
        self.0.observer = Some(Arc::new(observer));
        self
    }

    /// Runs all work on a cluster. The other settings are then the driver's.
    #[doc(hidden)]
    pub fn cluster(mut self, cluster: Box<dyn Cluster>) -> Self {
        self.0.cluster = Some(cluster);
        self
    }

    /// Starts the session.
    pub fn build(self) -> Result<Session> {
        Ok(Session { engine: Arc::new(Engine::new(self.0)?), views: Arc::default(), replay: None })
    }
}

impl Session {
    /// A session on all cores of this machine.
    ///
    /// # Panics
    /// If the system cannot start threads. [`Session::builder`] returns an error instead.
    pub fn local() -> Self {
        Self::builder().build().expect("cannot start a session")
    }

    /// A session with other settings.
    pub fn builder() -> SessionBuilder {
        SessionBuilder::default()
    }

    /// The number of threads.
    pub fn threads(&self) -> usize {
        self.engine.threads()
    }

    /// Whether it works on this machine alone.
    pub fn is_local(&self) -> bool {
        self.engine.remote.is_none()
    }

    /// The number of executors, or 1 for a local session.
    pub fn machines(&self) -> Result<usize> {
        self.engine.remote.as_ref().map_or(Ok(1), |remote| Ok(remote.cluster.executors()?.len()))
    }

    /// A frame of named columns of one length; see [`column`](crate::column).
    pub fn from_columns<S: AsRef<str>>(&self, columns: impl IntoIterator<Item = (S, ArrayRef)>) -> Result<DataFrame> {
        let batch = RecordBatch::try_from_iter(columns)?;
        self.from_batches(batch.schema(), [batch])
    }

    /// A frame of Arrow batches, which are not copied.
    pub fn from_batches(&self, schema: SchemaRef, batches: impl IntoIterator<Item = RecordBatch>) -> Result<DataFrame> {
        let (mut partitions, mut rows) = (vec![], PARTITION_ROWS);
        for batch in batches.into_iter().flat_map(slices) {
            if rows >= PARTITION_ROWS {
                partitions.push(vec![]);
                rows = 0;
            }
            rows += batch.num_rows();
            partitions.last_mut().into_iter().for_each(|last: &mut Vec<_>| last.push(batch.clone()));
        }
        self.from_partitions(schema, partitions)
    }

    /// A frame with the given batches in each partition.
    pub fn from_partitions(&self, schema: SchemaRef, partitions: Vec<Vec<RecordBatch>>) -> Result<DataFrame> {
        let columns = |schema: &SchemaRef| -> Vec<_> {
            schema.fields().iter().map(|field| format!("{} {}", field.name(), field.data_type())).collect()
        };
        if let Some(other) = partitions
            .iter()
            .flatten()
            .find(|batch| *batch.schema_ref() != schema && columns(batch.schema_ref()) != columns(&schema))
        {
            let (found, expected) = (columns(other.schema_ref()).join(", "), columns(&schema).join(", "));
            return Err(Error::schema(format!("a batch has the columns ({found}), but the schema says ({expected})")));
        }
        let partitions = partitions.into_iter().map(|batches| batches.into_iter().flat_map(slices).collect()).collect();
        DataFrame::scan(self, Arc::new(MemorySource::new(schema, partitions)))
    }

    /// A frame with the column `id`, which counts from 0 up to but not including `count`.
    pub fn range(&self, count: u64) -> Result<DataFrame> {
        if count > 1 << 48 {
            return Err(Error::parameter(format!("a range has at most 2^48 rows, not {count}")));
        }
        DataFrame::scan(self, Arc::new(RangeSource(count)))
    }

    /// Plans a query over the views that [`DataFrame::create_view`] has named.
    pub fn sql(&self, query: &str) -> Result<DataFrame> {
        let views = self.views.lock().clone();
        DataFrame::new(self, plan::sql::query(&self.engine, &views, query)?)
    }

    /// Reads columns as SQL declares them, such as `"id BIGINT, zip STRING"`.
    pub fn parse_schema(&self, columns: &str) -> Result<Schema> {
        plan::sql::columns(&self.engine, columns)
    }

    /// How many partitions of files and of in-memory frames have been read. Cache hits do not count, and
    /// executors count their own.
    pub fn partitions_read(&self) -> u64 {
        self.engine.partitions_read.load(Ordering::Relaxed)
    }

    /// The wall time so far in each phase.
    pub fn timings(&self) -> Timings {
        self.engine.stopwatch.timings()
    }

    /// Runs `work` and counts its wall time as `phase`, apart from what it counts as other phases.
    pub fn timed<R>(&self, phase: Phase, work: impl FnOnce() -> R) -> R {
        self.engine.stopwatch.wall(phase, work)
    }

    /// Reports a job of about `total` steps until the returned value is dropped.
    pub fn progress(&self, label: &'static str, total: usize) -> Progress {
        self.engine.progress(label, total)
    }

    /// Starts to note the time and the rows of each stage and pass. The same steps are `tracing` spans and events, at
    /// the level `DEBUG` and with the target `tindra::run`.
    pub fn record(&self) -> Recording {
        Recording::start(&self.engine.journal)
    }

    /// Starts a step of a recording, of which whatever runs until it is dropped is a part.
    pub fn step(&self, name: impl FnOnce() -> String) -> Result<StepGuard> {
        self.engine.step(name)
    }

    /// Makes every action that is under way, and every later one until [`Self::resume`], fail soon with
    /// [`ErrorKind::Cancelled`](tindra_model::ErrorKind::Cancelled). Nothing is left half-written. A pass on a cluster
    /// ends first.
    pub fn cancel(&self) {
        self.engine.cancel.set(true);
    }

    /// Lets actions run again after [`Self::cancel`].
    pub fn resume(&self) {
        self.engine.cancel.set(false);
    }

    /// Runs `work` on the session's threads, so that rayon calls inside it use them.
    pub fn install<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        self.engine.pool.install(work)
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("Session").field("threads", &self.threads()).finish_non_exhaustive()
    }
}
