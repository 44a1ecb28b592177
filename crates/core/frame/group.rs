//! Aggregation.

use datafusion::logical_expr::utils::find_aggregate_exprs;
use datafusion::logical_expr::{self as df, LogicalPlanBuilder};
use tindra_model::{Error, Result};

use super::DataFrame;
use crate::expr::{Expr, count_rows};
use crate::plan::EngineResult;
use crate::plan::arithmetic::check_sums;

/// Rows grouped by [`DataFrame::group_by`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupedData {
    frame: DataFrame,
    keys: Vec<Expr>,
}

impl DataFrame {
    /// Groups the rows by the given columns or expressions. Null is a key like any other.
    pub fn group_by<E: Into<Expr>>(&self, keys: impl IntoIterator<Item = E>) -> GroupedData {
        GroupedData { frame: self.clone(), keys: keys.into_iter().map(Into::into).collect() }
    }

    /// One row for each key, with `outputs`, which may be expressions over aggregates.
    pub(super) fn aggregate(&self, keys: Vec<df::Expr>, outputs: Vec<df::Expr>) -> Result<Self> {
        if let Some(output) = outputs.iter().find(|output| find_aggregate_exprs([*output]).is_empty()) {
            let name = output.qualified_name().1;
            return Err(Error::schema(format!(
                "{name:?} is not an aggregate; group by it, or use one such as max or sum"
            )));
        }
        let (key_count, aggregates) = (keys.len(), find_aggregate_exprs(&outputs));
        let grouped =
            LogicalPlanBuilder::new_from_arc(self.plan.logical.clone()).aggregate(keys, aggregates).engine()?;
        let keys = grouped.schema().columns().into_iter().take(key_count).map(df::Expr::Column).collect::<Vec<_>>();
        Self::new(
            &self.session,
            grouped
                .project(keys.into_iter().chain(outputs))
                .and_then(LogicalPlanBuilder::build)
                .and_then(check_sums)
                .engine()?,
        )
    }
}

impl GroupedData {
    /// One row for each group: its keys, then the aggregates.
    pub fn agg(&self, aggregates: impl IntoIterator<Item = Expr>) -> Result<DataFrame> {
        self.frame.aggregate(self.frame.resolve_all(self.keys.clone())?, self.frame.resolve_all(aggregates)?)
    }

    /// One row for each group: its keys, then its size as `count`.
    pub fn count(&self) -> Result<DataFrame> {
        self.agg([count_rows()])
    }
}
