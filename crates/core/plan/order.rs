//! Whether a plan's rows have stable positions, and how to give them some.

use std::sync::Arc;

use arrow::row::{RowConverter, SortField};
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{Column, Result as DfResult};
use datafusion::logical_expr::{Expr, LogicalPlan, Sort, SortExpr};
use tindra_model::Result;

use super::scan::source_of;
use super::{EngineResult, Plan, external_of};

pub(super) fn has_subquery(node: &LogicalPlan) -> bool {
    node.apply_subqueries(|_| Ok(TreeNodeRecursion::Stop)).is_ok_and(|outcome| outcome == TreeNodeRecursion::Stop)
}

/// Whether a node treats each input partition on its own and keeps its order.
fn is_narrow(node: &LogicalPlan) -> bool {
    use LogicalPlan::*;
    match node {
        TableScan(scan) => source_of(scan).is_some(),
        Projection(_) | Filter(_) | SubqueryAlias(_) | Unnest(_) | Union(_) | Values(_) | EmptyRelation(_) => {
            !has_subquery(node)
        }
        _ => false,
    }
}

/// Whether the plan's partitions are those of its sources, so that each can be computed alone, again and again.
pub(super) fn is_partitioned(plan: &LogicalPlan) -> bool {
    let is_live = |node: &LogicalPlan| external_of(node).is_some_and(|table| table.is_live());
    plan.exists(|node| Ok(!is_narrow(node) || is_live(node))).is_ok_and(|wide| !wide)
}

/// Whether the rows come over one connection, in the order that a server chose.
fn is_one_stream(plan: &LogicalPlan) -> bool {
    match plan.inputs().as_slice() {
        [input] => is_narrow(plan) && is_one_stream(input),
        _ => external_of(plan).is_some_and(|table| table.partitions().is_ok_and(|count| count == 1)),
    }
}

/// Whether the plan takes the first rows of its sources, which only reading them in one stream can tell.
pub(super) fn needs_one_lane(plan: &LogicalPlan) -> bool {
    plan.exists(|node| Ok(matches!(node, LogicalPlan::Limit(limit) if is_partitioned(&limit.input)))).unwrap_or(true)
}

/// Whether the user chose the order or the first rows.
fn is_arranged(plan: &LogicalPlan) -> bool {
    match (plan, plan.inputs().as_slice()) {
        (LogicalPlan::Sort(_) | LogicalPlan::Limit(_), _) => true,
        (_, [input]) => is_narrow(plan) && is_arranged(input),
        _ => false,
    }
}

/// Sorts by `keys` and then by every column, which leaves only equal rows tied.
fn sort_fully(input: Arc<LogicalPlan>, mut keys: Vec<SortExpr>, fetch: Option<usize>) -> LogicalPlan {
    let sortable = input
        .schema()
        .iter()
        .filter(|(_, field)| RowConverter::supports_fields(&[SortField::new(field.data_type().clone())]));
    keys.extend(sortable.map(|column| Expr::Column(Column::from(column)).sort(true, true)));
    if keys.is_empty() { Arc::unwrap_or_clone(input) } else { LogicalPlan::Sort(Sort { expr: keys, input, fetch }) }
}

fn canonical(plan: LogicalPlan) -> DfResult<LogicalPlan> {
    match plan {
        _ if is_partitioned(&plan) || is_one_stream(&plan) => Ok(plan),
        LogicalPlan::Sort(sort) => Ok(sort_fully(sort.input, sort.expr, sort.fetch)),
        _ if is_arranged(&plan) => Ok(plan.map_children(|input| canonical(input).map(Transformed::yes))?.data),
        _ => Ok(sort_fully(Arc::new(plan), vec![], None)),
    }
}

impl Plan {
    /// See [`is_partitioned`].
    pub fn is_partitioned(&self) -> bool {
        is_partitioned(&self.logical)
    }

    /// The same rows in an order that no timing affects. An order that the user chose is kept.
    pub fn in_canonical_order(&self) -> Result<Self> {
        Ok(self.with_logical(canonical(LogicalPlan::clone(&self.logical)).engine()?))
    }
}
