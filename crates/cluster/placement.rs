//! Gives a task to the executor that has its data in memory, or to any if that one has left.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use ballista_core::JobId;
use ballista_core::serde::protobuf::AvailableVcores;
use ballista_core::serde::scheduler::TaskKey;
use ballista_scheduler::cluster::{BoundTask, DistributionPolicy};
use ballista_scheduler::state::execution_graph::{TaskDescription, create_task_info};
use ballista_scheduler::state::execution_stage::RunningStage;
use ballista_scheduler::state::task_manager::JobInfoCache;
use datafusion::physical_plan::ExecutionPlan;
use tindra_core::remote::WorkExec;

use crate::membership::Membership;

pub(crate) struct Placement(pub Arc<Membership>);

impl std::fmt::Debug for Placement {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}

/// The executor for each partition of a stage, if it wants any.
fn wanted(plan: &Arc<dyn ExecutionPlan>, partitions: usize) -> Option<&[String]> {
    let own =
        plan.downcast_ref::<WorkExec>().map(WorkExec::placement).filter(|placement| placement.len() == partitions);
    own.or_else(|| plan.children().into_iter().find_map(|input| wanted(input, partitions)))
}

/// Records that a task has started, as Ballista's own policies do.
fn start(stage: &mut RunningStage, (job, session): (&JobId, &str), executor: &str, partition: usize) -> BoundTask {
    let key = TaskKey { job_id: job.clone(), stage_id: stage.stage_id, task_id: stage.task_infos.len() };
    let mut info = create_task_info(executor.into(), key.task_id);
    (info.global_input_partition_ids, info.vcores_consumed) = (vec![partition], 1);
    stage.task_infos.push(info);
    let task = TaskDescription {
        session_id: session.into(),
        key,
        stage_attempt_num: stage.stage_attempt_num,
        task_attempt: stage.task_failure_numbers[partition],
        global_input_partition_ids: vec![partition],
        vcores_consumed: 1,
        plan: stage.plan.clone(),
        session_config: stage.session_config.clone(),
    };
    (executor.into(), task)
}

#[async_trait]
impl DistributionPolicy for Placement {
    async fn bind_tasks(
        &self,
        mut offers: Vec<&mut AvailableVcores>,
        jobs: Arc<HashMap<JobId, JobInfoCache>>,
    ) -> datafusion::error::Result<Vec<BoundTask>> {
        let (mut bound, mut has_news, mut jobs) = (vec![], false, Vec::from_iter(jobs.iter()));
        // Ids rise with time, so the oldest job goes first.
        jobs.sort_by_key(|(job, _)| job.as_str());
        for (job, cached) in jobs {
            let (mut graph, mut seen) = (cached.execution_graph.write().await, vec![]);
            let session = graph.session_id().to_owned();
            while let Some(stage) = graph.fetch_running_stage(&seen) {
                let (plan, mut left) = (stage.plan.clone(), vec![]);
                let wanted = wanted(&plan, stage.partitions);
                // Ballista announces a job's first stage, but not a later one that an executor's asking has started.
                let is_unannounced = stage.stage_id > 1 && stage.task_infos.is_empty();
                for partition in stage.pending.next_slice(usize::MAX) {
                    let owner = wanted.map(|wanted| &wanted[partition]).filter(|owner| self.0.has_executor(owner));
                    match offers
                        .iter_mut()
                        .find(|offer| offer.vcores > 0 && owner.is_none_or(|owner| *owner == offer.executor_id))
                    {
                        Some(offer) => {
                            offer.vcores -= 1;
                            self.0.note_job(&session, job);
                            bound.push(start(stage, (job, &session), &offer.executor_id, partition));
                        }
                        None => left.push(partition),
                    }
                }
                has_news |= is_unannounced && !left.is_empty();
                stage.pending.reschedule(left);
                seen.push(stage.stage_id);
            }
        }
        // Announcing when nothing was taken would only have this executor ask again at once.
        if has_news && !bound.is_empty() {
            self.0.announce_work();
        }
        Ok(bound)
    }

    fn name(&self) -> &str {
        "where the data is"
    }
}
