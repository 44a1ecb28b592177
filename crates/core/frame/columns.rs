//! Transformations that change the columns.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::common::Column;
use datafusion::logical_expr::utils::{find_aggregate_exprs, find_window_exprs};
use datafusion::logical_expr::{self as df, LogicalPlan, LogicalPlanBuilder, Projection};
use tindra_model::{Error, Result};

use super::{DataFrame, check_distinct};
use crate::expr::{Expr, expr};
use crate::plan::EngineResult;

/// `value` as the column `name`.
pub(super) fn named(name: &str, value: df::Expr) -> df::Expr {
    match &value {
        df::Expr::Column(column) if column.name == name => value,
        _ => value.alias(name),
    }
}

impl DataFrame {
    pub(super) fn project(&self, input: Arc<LogicalPlan>, columns: Vec<df::Expr>) -> Result<Self> {
        check_distinct(columns.iter().map(|column| column.qualified_name().1))?;
        Self::new(&self.session, LogicalPlan::Projection(Projection::try_new(columns, input).engine()?))
    }

    /// Each column as it is.
    pub(super) fn all_columns(&self) -> Vec<df::Expr> {
        self.plan.logical.schema().columns().into_iter().map(df::Expr::Column).collect()
    }

    /// The given columns or expressions. Aggregates alone give one row.
    pub fn select<E: Into<Expr>>(&self, columns: impl IntoIterator<Item = E>) -> Result<Self> {
        let columns = self.resolve_all(columns)?;
        if !find_aggregate_exprs(&columns).is_empty() {
            return self.aggregate(vec![], columns);
        }
        self.project_with_windows(columns)
    }

    /// [`Self::select`] with SQL expressions, such as `"price / area AS rate"`.
    pub fn select_expr<S: Into<String>>(&self, expressions: impl IntoIterator<Item = S>) -> Result<Self> {
        self.select(expressions.into_iter().map(expr))
    }

    pub(super) fn resolve_all<E: Into<Expr>>(&self, columns: impl IntoIterator<Item = E>) -> Result<Vec<df::Expr>> {
        let resolve = |column: E| column.into().resolve_named(self.scope()).map(|(name, value)| named(&name, value));
        columns.into_iter().map(resolve).collect()
    }

    fn project_with_windows(&self, columns: Vec<df::Expr>) -> Result<Self> {
        let windows = find_window_exprs(&columns);
        if windows.is_empty() {
            return self.project(self.plan.logical.clone(), columns);
        }
        let input = LogicalPlanBuilder::window_plan(LogicalPlan::clone(&self.plan.logical), windows).engine()?;
        Self::new(&self.session, df::logical_plan::builder::project(input, columns).engine()?)
    }

    /// Adds a column, or replaces the one of that name.
    pub fn with_column(&self, name: &str, value: Expr) -> Result<Self> {
        let value = value.resolve(self.scope())?;
        if !find_aggregate_exprs([&value]).is_empty() {
            return Err(Error::schema(format!(
                "column {name:?} cannot be an aggregate; use group_by and agg, then join"
            )));
        }
        self.with_resolved_column(name, value)
    }

    pub(super) fn with_resolved_column(&self, name: &str, value: df::Expr) -> Result<Self> {
        // Joining the projection below keeps plans shallow, and keeps an assembled vector in sight of its reader.
        let passes_through = |below: &Projection| {
            let kept: HashSet<&Column> = below.expr.iter().filter_map(df::Expr::try_as_col).collect();
            value.column_refs().is_subset(&kept) && find_window_exprs([&value]).is_empty()
        };
        let below = match &*self.plan.logical {
            LogicalPlan::Projection(below) if passes_through(below) => Some(below),
            _ => None,
        };
        let mut columns = below.map_or_else(|| self.all_columns(), |below| below.expr.clone());
        match self.columns().iter().position(|column| column == name) {
            Some(index) => columns[index] = named(name, value),
            None => columns.push(named(name, value)),
        }
        match below {
            Some(below) => self.project(below.input.clone(), columns),
            None => self.project_with_windows(columns),
        }
    }

    /// Renames a column, which must exist.
    pub fn with_column_renamed(&self, old: &str, new: &str) -> Result<Self> {
        let old = self.scope().column(old)?;
        let rename = |column: df::Expr| if column == old { named(new, column) } else { column };
        self.project(self.plan.logical.clone(), self.all_columns().into_iter().map(rename).collect())
    }

    /// Removes columns, which must exist.
    pub fn drop<S: AsRef<str>>(&self, columns: impl IntoIterator<Item = S>) -> Result<Self> {
        let dropped = columns.into_iter().map(|name| self.scope().column(name.as_ref())).collect::<Result<Vec<_>>>()?;
        let kept = self.all_columns().into_iter().filter(|column| !dropped.contains(column));
        self.project(self.plan.logical.clone(), kept.collect())
    }
}
