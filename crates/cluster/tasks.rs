//! Ballista's tasks on an executor, wrapped so that their errors arrive whole and their ends are reported at once.

use std::collections::HashMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::error::BallistaError;
use ballista_core::serde::protobuf::{FailedTask, ShuffleWritePartition, failed_task};
use ballista_executor::execution_engine::{DefaultExecutionEngine, ExecutionEngine, QueryStageExecutor};
use datafusion::common::{DataFusionError, Result as DfResult};
use datafusion::execution::TaskContext;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::metrics::MetricsSet;
use datafusion::prelude::SessionConfig;
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use tindra_core::remote::{Live, explain};
use tindra_model::{Error, Result};
use tokio::sync::Notify;

use crate::server::Threads;

/// Ballista passes an error on as text inside its own, so ours goes escaped between two of these.
const FENCE: &str = "~tindra~";

fn fenced(error: &Error) -> String {
    format!("{FENCE}{}{FENCE}", utf8_percent_encode(&serde_json::json!(error).to_string(), NON_ALPHANUMERIC))
}

/// The error of the task that made a job fail, if one did.
pub(crate) fn unfenced(text: &str) -> Option<Error> {
    serde_json::from_str(&percent_decode_str(text.split(FENCE).nth(1)?).decode_utf8().ok()?).ok()
}

/// Our error, from inside those that Ballista has put around it.
fn unwrapped(error: &DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::External(cause) if let Some(BallistaError::DataFusionError(inner)) = cause.downcast_ref() => {
            unwrapped(inner)
        }
        DataFusionError::External(cause) if let Some(BallistaError::ArrowError(inner)) = cause.downcast_ref() => {
            explain(&DataFusionError::Execution(inner.to_string()))
        }
        root => explain(root),
    }
}

#[derive(Clone)]
pub(crate) struct Tasks {
    /// Ballista's own have small stacks and a low priority.
    threads: Arc<Threads>,
    /// Makes the executor ask for work, which is also when it reports.
    pub poll: Arc<Notify>,
    /// The driver of each job that has a folder here.
    folders: Arc<Mutex<HashMap<PathBuf, u64>>>,
}

impl Tasks {
    pub fn new(threads: usize) -> Result<Self> {
        Ok(Self { threads: Arc::new(Threads::new(threads)?), poll: Arc::default(), folders: Arc::default() })
    }

    /// Removes what tasks wrote after their drivers had left.
    pub fn sweep(&self, drivers: &Live) {
        let mut folders = std::mem::take(&mut *self.folders.lock());
        folders.retain(|folder, driver| {
            folder.exists() && !(drivers.has_ended(*driver) && std::fs::remove_dir_all(folder).is_ok())
        });
        self.folders.lock().extend(folders);
    }
}

impl ExecutionEngine for Tasks {
    fn create_query_stage_exec(
        &self,
        job: JobId,
        stage: usize,
        task: usize,
        partitions: Vec<usize>,
        plan: Arc<dyn ExecutionPlan>,
        work_dir: &str,
        config: &SessionConfig,
    ) -> DfResult<Arc<dyn QueryStageExecutor>> {
        let folder = Path::new(work_dir).join(job.as_str());
        let inner = DefaultExecutionEngine::new()
            .create_query_stage_exec(job, stage, task, partitions, plan, work_dir, config)?;
        Ok(Arc::new(Task { inner, folder, tasks: self.clone() }))
    }
}

struct Task {
    inner: Arc<dyn QueryStageExecutor>,
    folder: PathBuf,
    tasks: Tasks,
}

/// Ballista drops a task once its status is ready to send.
impl Drop for Task {
    fn drop(&mut self) {
        self.tasks.poll.notify_one();
    }
}

impl fmt::Display for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(&self.inner, formatter)
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Debug::fmt(&self.inner, formatter)
    }
}

#[async_trait]
impl QueryStageExecutor for Task {
    async fn execute_query_stage(
        &self,
        task: usize,
        context: Arc<TaskContext>,
    ) -> DfResult<Vec<ShuffleWritePartition>> {
        let (inner, driver) = (self.inner.clone(), context.session_id().parse());
        let outcome = self.tasks.threads.spawn(async move { inner.execute_query_stage(task, context).await }).await;
        self.tasks.folders.lock().extend(driver.map(|driver| (self.folder.clone(), driver)));
        outcome.map_err(|cause| DataFusionError::ExecutionJoin(Box::new(cause)))?.map_err(|error| {
            let error = Arc::new(error);
            let reason = FailedTask::from(BallistaError::from(DataFusionError::from(&error))).failed_reason;
            match reason {
                Some(failed_task::FailedReason::ExecutionError(_)) => {
                    DataFusionError::Execution(fenced(&unwrapped(&error)))
                }
                _ => DataFusionError::from(&error),
            }
        })
    }

    fn collect_plan_metrics(&self) -> Vec<MetricsSet> {
        vec![]
    }
}
