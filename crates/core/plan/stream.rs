//! Runs a plan that shuffles, on tokio.

use std::sync::Arc;

use datafusion::common::tree_node::TreeNode;
use datafusion::common::{DataFusionError, Result as DfResult};
use datafusion::physical_plan::execute_stream;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::prelude::SessionConfig;
use futures::StreamExt;
use tindra_model::{Error, ErrorKind, Result};

use super::execute::{finish, tidy};
use super::order::needs_one_lane;
use super::scan::Lanes;
use super::{Batches, EngineResult, Plan, external};
use crate::{BATCH_ROWS, PARTITION_ROWS};

/// Batches that may wait for their reader.
const WAITING: usize = PARTITION_ROWS / BATCH_ROWS;

type Outcomes = Box<dyn Iterator<Item = DfResult<arrow::array::RecordBatch>> + Send>;

impl Plan {
    /// The result, computed as it is read. Dropping it cancels the work.
    ///
    /// A hash join cannot spill. If one runs out of memory, which it does before its first rows, the plan starts
    /// again with joins that sort and merge.
    pub(super) fn stream(&self) -> Result<Batches> {
        let (mut batches, hashes) = self.start(true)?;
        let mut first: Vec<_> = batches.by_ref().take(if hashes { WAITING } else { 0 }).collect();
        let is_exhausted =
            |error: &DataFusionError| matches!(error.find_root(), DataFusionError::ResourcesExhausted(_));
        if first.last().is_some_and(|last| last.as_ref().is_err_and(is_exhausted)) {
            (first, batches) = (vec![], self.start(false)?.0);
        }
        Ok(tidy(self.schema(), first.into_iter().chain(batches).map(EngineResult::engine)))
    }

    /// The most streams that a scan should have, given the threads.
    pub(super) fn lanes(&self, threads: usize) -> Result<usize> {
        let mut widest = 1;
        for (_, source) in self.sources()? {
            widest = widest.max(source.partitions()?);
        }
        Ok(if needs_one_lane(&self.logical) { 1 } else { widest.min(threads) })
    }

    /// The running plan, and whether it has a hash join.
    fn start(&self, prefer_hash_join: bool) -> Result<(Outcomes, bool)> {
        let lanes = self.lanes(self.engine.threads())?;
        // The planner merges only when it has several partitions.
        let partitions = if prefer_hash_join { lanes } else { lanes.max(2) };
        let mut config = SessionConfig::new().with_target_partitions(partitions).with_extension(Arc::new(Lanes(lanes)));
        config.options_mut().optimizer.prefer_hash_join = prefer_hash_join;
        let (physical, context) = self.on_views()?.compile(config)?;
        let hashes = physical.exists(|node| Ok(node.is::<HashJoinExec>())).engine()?;

        let (sender, mut receiver) = tokio::sync::mpsc::channel(WAITING);
        let mut task = Some(self.engine.runtime()?.spawn(async move {
            let mut stream = execute_stream(physical, context)?;
            while let Some(batch) = stream.next().await.transpose()?
                && sender.send(batch).await.is_ok()
            {}
            Ok(())
        }));
        let engine = self.engine.clone();
        let batches = std::iter::from_fn(move || {
            // The engine also keeps the runtime alive for the task.
            match finish(engine.cancel.unless_set(receiver.recv())) {
                Ok(Some(batch)) => return Some(Ok(batch)),
                Ok(None) => {}
                Err(cancelled) => return task.take().map(|task| (task.abort(), Err(external(cancelled))).1),
            }
            let stopped = |cause| Err(external(Error::new(ErrorKind::Query, format!("the query stopped: {cause}"))));
            finish(task.take()?).unwrap_or_else(stopped).err().map(Err)
        });
        Ok((Box::new(batches), hashes))
    }
}
