//! Keeps plans to what Ballista's planner cuts into stages correctly. Given a choice, it would change a join's mode
//! without telling the nodes above, so each job has either no broadcast joins or only those.

use std::sync::Arc;

use ballista_core::config::{
    BALLISTA_BROADCAST_JOIN_THRESHOLD_BYTES, BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK,
    BALLISTA_SHUFFLE_COMPRESSION_CODEC, BallistaConfig,
};
use ballista_core::serde::protobuf::KeyValuePair;
use datafusion::common::JoinType;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::physical_expr::ScalarFunctionExpr;
use datafusion::physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion::physical_plan::joins::{HashJoinExec, NestedLoopJoinExec, PartitionMode};
use datafusion::physical_plan::limit::GlobalLimitExec;
use datafusion::physical_plan::recursive_query::RecursiveQueryExec;
use datafusion::physical_plan::repartition::RepartitionExec;
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::physical_plan::{ExecutionPlan, Partitioning};
use datafusion::prelude::SessionConfig;
use tindra_core::remote::{EngineResult, config};
use tindra_model::Result;

use crate::failure;

type Plan = Arc<dyn ExecutionPlan>;

/// The settings that every job starts from.
pub(crate) fn base_config() -> SessionConfig {
    config(SessionConfig::new().with_target_partitions(1).with_option_extension(BallistaConfig::default()))
        .set_usize(BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, 1)
}

/// Whether each row of the result is decided by one row of the right side, so that tasks can each have a part of it.
fn follows_right(join_type: JoinType) -> bool {
    use JoinType::{Inner, Right, RightAnti, RightMark, RightSemi};
    matches!(join_type, Inner | Right | RightSemi | RightAnti | RightMark)
}

fn has<T: ExecutionPlan>(plan: &Plan, test: impl Fn(&T) -> bool) -> bool {
    plan.exists(|node| Ok(node.downcast_ref::<T>().is_some_and(&test))).unwrap_or(true)
}

fn broadcasts(plan: &Plan) -> bool {
    has(plan, |join: &HashJoinExec| *join.partition_mode() == PartitionMode::CollectLeft)
}

pub(crate) fn accepts(plan: &Plan) -> bool {
    let can_broadcast = |join: &HashJoinExec| {
        let size = StatisticsContext::new().compute(&**join.left(), &StatisticsArgs::new());
        let is_known = size.is_ok_and(|size| size.num_rows.get_value().is_some_and(|&rows| rows > 0));
        *join.partition_mode() == PartitionMode::CollectLeft && follows_right(*join.join_type()) && is_known
    };
    !(broadcasts(plan) && has(plan, |join| !can_broadcast(join)) || has(plan, |_: &RecursiveQueryExec| true))
}

/// Ballista encodes a shuffle's keys without our functions, so the optimiser should have made them columns.
fn has_call(shuffle: &RepartitionExec) -> bool {
    let Partitioning::Hash(keys, _) = shuffle.partitioning() else { return false };
    keys.iter().any(|key| key.exists(|part| Ok(part.is::<ScalarFunctionExpr>())).unwrap_or(true))
}

/// An accepted plan as it is submitted, with its settings.
pub(crate) fn submitted(plan: Plan) -> Result<(Plan, Vec<KeyValuePair>)> {
    if has(&plan, has_call) {
        return Err(failure("a cluster cannot shuffle rows by a function's result; make that a column first"));
    }
    // Such a join gives the unmatched rows of its left side once it has seen all of the right, so one task must.
    let in_one_task = |node: Plan| match node.downcast_ref::<NestedLoopJoinExec>() {
        Some(join) if !follows_right(*join.join_type()) => {
            // Ballista would remove the gathering if nothing required it, as a limit does.
            let gathered = GlobalLimitExec::new(Arc::new(CoalescePartitionsExec::new(join.right().clone())), 0, None);
            let inputs = vec![join.left().clone(), Arc::new(gathered)];
            datafusion::physical_plan::replace_children_if_necessary(node, inputs).map(Transformed::yes)
        }
        _ => Ok(Transformed::no(node)),
    };
    let settings = [
        (BALLISTA_BROADCAST_JOIN_THRESHOLD_BYTES, if broadcasts(&plan) { i64::MAX.to_string() } else { "0".into() }),
        // A pass's results are numbers that hardly compress.
        (
            BALLISTA_SHUFFLE_COMPRESSION_CODEC,
            if has(&plan, |_: &RepartitionExec| true) { "lz4" } else { "none" }.into(),
        ),
    ];
    let settings = settings.map(|(key, value)| KeyValuePair { key: key.into(), value: Some(value) });
    Ok((plan.transform_up(in_one_task).engine()?.data, settings.into()))
}
