//! What a session's frames share: threads, memory, clocks.

mod budget;
mod cancel;
mod guard;
mod journal;
mod once;
mod parallel;
mod progress;
mod query_pool;
mod query_spill;
mod spill;
mod stopwatch;
mod store;
mod warning;

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

pub(crate) use budget::{Budget, Lease, default_limit};
use datafusion::execution::SessionState;
use datafusion::execution::disk_manager::DiskManagerBuilder;
use datafusion::execution::runtime_env::{RuntimeEnv, RuntimeEnvBuilder};
pub(crate) use guard::guard;
pub(crate) use journal::Journal;
pub use journal::{Recording, RunLog, RunStep, StepGuard};
pub(crate) use once::Once;
pub(crate) use parallel::gather;
pub use progress::{Progress, ProgressEvent};
pub(crate) use spill::{Extent, Spill};
pub use stopwatch::{Phase, Timings};
pub(crate) use store::{Store, Stored, batches_from, batches_to_bytes, bytes_of, from_bytes, to_bytes};
use tindra_model::{Error, Result};
use tokio::runtime::Runtime;
pub use warning::warn;

use crate::pass::Backend;
use crate::plan::EngineResult;
use crate::remote::{Cluster, Remote};

/// The most threads that a session starts.
const MAX_THREADS: usize = 4096;
/// Planning recurses over expressions, and unoptimised builds have large frames.
const STACK_BYTES: usize = 16 << 20;
/// About what reading one sorted run back takes.
const MERGED_RUN_BYTES: usize = 4 << 20;

/// A thread with room for planning.
pub fn thread(name: &str) -> std::thread::Builder {
    std::thread::Builder::new().name(name.into()).stack_size(STACK_BYTES)
}

#[derive(Default)]
pub(crate) struct Settings {
    pub threads: Option<usize>,
    pub memory_limit: Option<usize>,
    pub backend: Backend,
    pub observer: Option<progress::Observer>,
    pub cluster: Option<Box<dyn Cluster>>,
}

pub(crate) struct Engine {
    pub pool: rayon::ThreadPool,
    /// Started by the first plan that shuffles; all others run on `pool`.
    runtime: OnceLock<std::io::Result<Runtime>>,
    pub queries: Arc<RuntimeEnv>,
    /// The functions that expressions may call, which take a while to list.
    pub expressions: OnceLock<Result<SessionState>>,
    pub storage: Arc<Budget>,
    pub backend: Backend,
    pub stopwatch: stopwatch::Stopwatch,
    pub partitions_read: AtomicU64,
    pub journal: Arc<Journal>,
    pub cancel: cancel::Cancel,
    /// The cluster, if this is its driver.
    pub remote: Option<Arc<Remote>>,
    observer: Option<progress::Observer>,
}

impl Engine {
    pub fn new(settings: Settings) -> Result<Self> {
        let threads = settings.threads.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(Error::parameter(format!("threads must be from 1 to {MAX_THREADS}, not {threads}")));
        }
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES);
        let pool = pool.thread_name(|index| format!("tindra-{index}")).build().map_err(std::io::Error::other)?;
        let limit = settings.memory_limit.unwrap_or_else(default_limit);
        // A fixed share for queries means that a full cache can never starve a sort or a join.
        let for_queries = limit / 5 * 2;
        let disk = DiskManagerBuilder::default()
            .with_temp_file_factory(Arc::new(query_spill::QuerySpill::default()))
            .with_max_spill_merge_fan_in((for_queries / threads / MERGED_RUN_BYTES).clamp(8, 256));
        Ok(Self {
            pool,
            runtime: OnceLock::new(),
            queries: RuntimeEnvBuilder::new()
                .with_memory_pool(Arc::new(query_pool::QueryPool::new(for_queries)))
                .with_disk_manager_builder(disk)
                .build_arc()
                .engine()?,
            expressions: OnceLock::new(),
            storage: Arc::new(Budget::new(limit - for_queries)),
            backend: settings.backend,
            stopwatch: stopwatch::Stopwatch::default(),
            partitions_read: AtomicU64::new(0),
            journal: Arc::default(),
            cancel: cancel::Cancel::default(),
            remote: settings.cluster.map(|cluster| Arc::new(Remote::new(cluster))),
            observer: settings.observer,
        })
    }

    pub fn threads(&self) -> usize {
        self.pool.current_num_threads()
    }

    pub fn runtime(&self) -> Result<&Runtime> {
        let start = || {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            builder.worker_threads(self.threads()).thread_stack_size(STACK_BYTES).thread_name("tindra-query").build()
        };
        self.runtime.get_or_init(start).as_ref().map_err(|cause| std::io::Error::other(cause.to_string()).into())
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // Waiting for the runtime would panic inside the user's own.
        if let Some(Ok(runtime)) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}
