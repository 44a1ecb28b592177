//! Whether a plan can stream, and the plan of each batch.

use std::sync::Arc;

use datafusion::common::Column;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::logical_expr::{Aggregate, Expr, JoinType, LogicalPlan, Projection};
use tindra_core::DataFrame;
use tindra_core::connect::{EngineResult, from_plan, plan_of};
use tindra_model::{Error, ErrorKind, Result};

use crate::OutputMode;
use crate::read::Unbounded;

/// In the metadata of a column of event times: how late its rows may be, in microseconds.
pub const WATERMARK: &str = "tindra.watermark";

pub fn refusal(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Query, format!("this query cannot stream: {cause}"))
}

/// The streams that a plan scans.
pub fn streams(plan: &LogicalPlan) -> Vec<Arc<Unbounded>> {
    let mut found = vec![];
    let _ = plan.apply_with_subqueries(|node| {
        found.extend(Unbounded::of(node));
        Ok(TreeNodeRecursion::Continue)
    });
    found
}

/// What a node gives.
#[derive(Clone, Copy)]
pub enum Flow<'a> {
    Static,
    /// Rows that each depend on one row of the stream.
    Rows,
    /// What depends on this aggregation of the stream.
    Groups(&'a Aggregate),
}

pub fn flow(node: &LogicalPlan, mode: OutputMode) -> Result<Flow<'_>> {
    use {JoinType::*, LogicalPlan as Node};
    let mut is_in_subquery = false;
    let _ = node.apply_subqueries(|subquery| {
        is_in_subquery |= !streams(subquery).is_empty();
        Ok(TreeNodeRecursion::Continue)
    });
    if is_in_subquery {
        return Err(refusal("a subquery reads the stream; use a join, or foreach_batch"));
    }
    let inputs = node.inputs().into_iter().map(|input| flow(input, mode)).collect::<Result<Vec<_>>>()?;
    let moving: Vec<Flow> = inputs.iter().copied().filter(|input| !matches!(input, Flow::Static)).collect();
    let cause = match (node, moving.as_slice()) {
        _ if Unbounded::of(node).is_some() => return Ok(Flow::Rows),
        (_, []) => return Ok(Flow::Static),
        // The whole result is computed anew each time, so anything may follow.
        (_, &[groups @ Flow::Groups(_)]) if mode == OutputMode::Complete => return Ok(groups),
        (Node::Projection(_) | Node::Filter(_) | Node::SubqueryAlias(_) | Node::Unnest(_), &[input]) => {
            return Ok(input);
        }
        (Node::Aggregate(aggregate), [Flow::Rows]) => return Ok(Flow::Groups(aggregate)),
        (Node::Union(_), _) if inputs.iter().all(|input| matches!(input, Flow::Rows)) => return Ok(Flow::Rows),
        (Node::Join(join), &[input]) => match (join.join_type, inputs[0]) {
            (Inner, _) | (Right | RightSemi | RightAnti | RightMark, Flow::Static) => return Ok(input),
            (Left | LeftSemi | LeftAnti | LeftMark, Flow::Rows | Flow::Groups(_)) => return Ok(input),
            _ => {
                "this join would have to know that a static row never finds a match; make it inner, or keep the stream's rows instead"
            }
        },
        (Node::Join(_), _) => "both sides of a join are the stream; join it with a static frame",
        (Node::Union(_), _) => "a union may hold only unaggregated rows of the stream",
        (Node::Aggregate(_), _) => "it aggregates an aggregation; use the mode complete",
        (Node::Sort(_), _) => "rows without an end cannot be sorted; sort an aggregation in the mode complete",
        (Node::Limit(_), _) => "it has a limit; limit an aggregation in the mode complete, or stop the query",
        (Node::Window(_), _) => "it has a window function over rows; group by window(time, length) instead",
        (Node::Distinct(_), _) => "it removes duplicates; group by those columns, in the mode update",
        _ => "it needs all the rows at once; do that step in foreach_batch",
    };
    Err(refusal(cause))
}

/// `plan`, with the columns of `rows` in place of those of each node that `is_it`.
pub fn with_rows(plan: &LogicalPlan, is_it: impl Fn(&LogicalPlan) -> bool, rows: &DataFrame) -> Result<DataFrame> {
    let replace = |node: LogicalPlan| {
        if !is_it(&node) {
            return Ok(Transformed::no(node));
        }
        let rename = |(new, old): (Column, Column)| Expr::Column(new).alias_qualified(old.relation, old.name);
        let columns = plan_of(rows).schema().columns().into_iter().zip(node.schema().columns()).map(rename).collect();
        let stand_in = Projection::try_new(columns, Arc::new(plan_of(rows).clone()))?;
        Ok(Transformed::new(LogicalPlan::Projection(stand_in), true, TreeNodeRecursion::Jump))
    };
    from_plan(rows.session(), plan.clone().transform_down(replace).engine()?.data)
}

/// `plan` on one batch of its stream.
pub fn on_batch(plan: &LogicalPlan, rows: &DataFrame) -> Result<DataFrame> {
    with_rows(plan, |node| Unbounded::of(node).is_some(), rows)
}
